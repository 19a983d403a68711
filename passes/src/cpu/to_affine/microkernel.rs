//! The register-blocked inner loop of a matrix product.
//!
//! A block of the result stays in vector registers for the whole depth. Each step loads one row of the panel,
//! broadcasts one element for each row of the block, and does one fused multiply-add a register. The block is as large
//! as the registers allow: 6 rows of 2 vectors with AVX2's 16, and 6 rows of 4 with the 32 of AVX-512 and NEON.

use std::ops::Range;

use tegula_dialects::affine::{self, Build as _};
use tegula_dialects::arith::Build as _;
use tegula_dialects::vector;
use tegula_ir::{AffineExpr, AffineOperator, Builder, Type, Value};

use super::dot::resize;
use super::nest::Scope;
use crate::cpu::Vectors;

/// More rows than this make the code longer but no faster.
const MOST_ROWS: i64 = 12;

/// A run of equal panels of columns, and the shape of the register block for them.
pub(super) struct Blocking {
    pub(super) columns: Range<i64>,
    vector: Type,
    vectors: i64,
    rows: i64,
}

impl Blocking {
    /// Covers `columns` with the widest panels, then with ever narrower ones for what is left.
    pub(super) fn new(target: Vectors, element: Type, columns: i64) -> Vec<Self> {
        let (mut runs, mut done, mut lanes) = (Vec::new(), 0, target.lanes(element));
        let registers = i64::from(target.registers);
        while done < columns {
            let vectors = ((columns - done) / lanes).min(registers / 8);
            if vectors == 0 {
                lanes /= 2;
                continue;
            }
            let end = columns - (columns - done) % (lanes * vectors);
            // Besides the block, a step needs registers for the panel's row and for one broadcast.
            let rows = ((registers - vectors - 1) / vectors).min(MOST_ROWS);
            runs.push(Self { columns: done..end, vector: Type::vector(&[lanes], element), vectors, rows });
            done = end;
        }
        runs
    }

    fn lanes(&self) -> i64 {
        self.vector.shape()[0]
    }

    /// The columns in one panel.
    pub(super) fn width(&self) -> i64 {
        self.lanes() * self.vectors
    }

    /// Splits `rows` into the fewest blocks, of two heights that differ by one, so that none is too short to keep the
    /// multipliers busy. Each item is a range of rows and the height of its blocks.
    pub(super) fn row_blocks(&self, rows: i64) -> [(Range<i64>, i64); 2] {
        let blocks = (rows + self.rows - 1) / self.rows;
        let (short, tall_rows) = (rows / blocks, rows % blocks * (rows / blocks + 1));
        [(0..tall_rows, short + 1), (tall_rows..rows, short)]
    }

    /// The number of the block at `row` and `column`, in the order that they run, and how many blocks there are.
    pub(super) fn number(&self, rows: i64, row: &AffineExpr, column: &AffineExpr) -> (AffineExpr, i64) {
        let divide = |at: &AffineExpr, by: i64| AffineExpr::binary(AffineOperator::FloorDiv, at.clone(), by.into());
        let [(_, tall), _] = self.row_blocks(rows);
        let in_a_panel = (rows / tall).max(1);
        let number = divide(&(column.clone() - self.columns.start), self.width()) * in_a_panel + divide(row, tall);
        (number, (self.columns.end - self.columns.start) / self.width() * in_a_panel)
    }
}

/// A row-major matrix inside a flat buffer.
pub(super) struct Matrix {
    pub(super) memref: Value,
    pub(super) corner: AffineExpr,
    pub(super) stride: i64,
}

impl Matrix {
    fn at(&self, row: impl Into<AffineExpr>, column: impl Into<AffineExpr>) -> AffineExpr {
        self.corner.clone() + row.into() * self.stride + column
    }
}

/// `total += lhs * rhs` for one register block.
pub(super) struct Block {
    pub(super) lhs: Matrix,
    pub(super) rhs: Matrix,
    pub(super) total: Matrix,
    /// The scalar to start every sum from, in place of what `total` holds.
    pub(super) start: Option<Value>,
    pub(super) depth: i64,
    pub(super) rows: i64,
}

impl Block {
    /// Emits the block. `meanwhile` emits what should overlap with its arithmetic.
    pub(super) fn emit(
        &self,
        b: &mut Builder,
        scope: &Scope,
        blocking: &Blocking,
        meanwhile: impl FnOnce(&mut Builder),
    ) {
        let (vector, held) = (blocking.vector, b.ty(self.total.memref).element());
        let columns = || (0..blocking.vectors).map(|position| position * blocking.lanes());
        let places = (0..self.rows).flat_map(|row| columns().map(move |column| self.total.at(row, column)));
        let places: Vec<Value> = places.map(|place| scope.value(b, &place)).collect();
        let first = |&place: &Value| {
            let first = match self.start {
                Some(source) => b.value(vector::Broadcast { source, result: vector.with_element(held) }),
                None => b.value(vector::Load::new(self.total.memref, vec![place], vector.with_element(held))),
            };
            resize(b, first, vector.element())
        };
        let inits: Vec<Value> = places.iter().map(first).collect();
        meanwhile(b);
        let sums = b.affine_for(0..self.depth, 1, &inits, |b, variable, sums| {
            let (scope, step) = scope.enter(variable);
            let right = |column| {
                let place = scope.value(b, &self.rhs.at(step.clone(), column));
                b.value(vector::Load::new(self.rhs.memref, vec![place], vector))
            };
            let rights: Vec<Value> = columns().map(right).collect();
            let mut next = Vec::new();
            for (row, sums) in (0..).zip(sums.chunks(rights.len())) {
                let (map, indices) = scope.map(vec![self.lhs.at(row as i64, step.clone())]);
                let source = b.value(affine::Load { memref: self.lhs.memref, indices, map });
                let left = b.value(vector::Broadcast { source, result: vector });
                next.extend(rights.iter().zip(sums).map(|(&right, &sum)| multiply_add(b, left, right, sum)));
            }
            next
        });
        for (sum, place) in sums.into_iter().zip(places) {
            let value = resize(b, sum, held);
            b.build(vector::Store::new(value, self.total.memref, vec![place]));
        }
    }
}

pub(crate) fn multiply_add(b: &mut Builder, lhs: Value, rhs: Value, acc: Value) -> Value {
    if b.ty(acc).element().is_float() {
        return b.value(vector::Fma { lhs, rhs, acc });
    }
    let product = b.muli(lhs, rhs);
    b.addi(acc, product)
}
