//! Prefetching what the next iteration of a loop will read, while a dot keeps the multipliers busy.
//!
//! The rows of a tile are far apart in memory and each is only a few cache lines long, so the hardware does not see
//! them coming. The compiler can: it works out the next iteration's address from the loop's own arithmetic.

use tegula_dialects::arith::Build as _;
use tegula_dialects::{llvm, scf};
use tegula_ir::{Builder, Mapping, Op, Type, Value};

use super::Lowering;
use crate::cpu::{alignment, recompute};

const CACHE_LINE: i64 = 64;

/// The most cache lines that one register block asks for. More would fill the queue of misses and stall it.
const LINES_A_BLOCK: i64 = 48;

/// The matrix that a `tile.read` will cover next time round.
pub(super) struct Upcoming {
    corner: Value,
    element: Type,
    rows: i64,
    row_stride: Value,
    row_bytes: i64,
}

impl Lowering {
    /// What the reads under `tiles` will cover in the next iteration of the `scf.for` that `op` is directly in.
    pub(super) fn upcoming(&self, b: &mut Builder, op: Op, tiles: &[Value]) -> Vec<Upcoming> {
        let Some((holder, repeat)) = b.parent_op(op).and_then(|holder| Some((holder, b.get::<scf::For>(holder)?)))
        else {
            return Vec::new();
        };
        let (mut next, mut current, variable) = (Mapping::default(), Mapping::default(), repeat.induction_variable(b));
        next.insert(variable, b.addi(variable, repeat.step));
        let arguments = b.arguments(b.entry(repeat.body)).to_vec();
        current.zip(&arguments, &arguments);
        for (&carried, yielded) in arguments[1..].iter().zip(b.yielded(repeat.body).to_vec()) {
            if b.ty(carried).width().is_some()
                && let Some(value) = recompute(b, holder, yielded, &mut current)
            {
                next.insert(carried, value);
            }
        }
        let reads = self.windows_under(b, tiles);
        let upcoming = |read: Op| {
            let (window, shape) = (&self.windows[&read], b.ty(b.result(read)).shape());
            let along = window.contiguous.unwrap_or(shape.len() - 1);
            let across = (0..shape.len()).rfind(|&axis| axis != along && shape[axis] > 1)?;
            let corner = recompute(b, holder, window.corner, &mut next).filter(|&corner| corner != window.corner)?;
            let (element, row_stride) = (window.element, window.strides[across]);
            Some(Upcoming {
                corner,
                element,
                rows: shape[across],
                row_stride,
                row_bytes: shape[along] * alignment(element),
            })
        };
        reads.into_iter().filter_map(upcoming).collect()
    }
}

/// Prefetches the share of each matrix that falls to register block number `block`, an `index`, of `blocks`.
pub(super) fn prefetch(b: &mut Builder, matrices: &[Upcoming], block: Value, blocks: i64) {
    let share =
        |matrix: &Upcoming| ((matrix.rows + blocks - 1) / blocks, (matrix.row_bytes + CACHE_LINE - 1) / CACHE_LINE);
    if matrices.iter().map(share).map(|(rows, lines)| rows * lines).sum::<i64>() > LINES_A_BLOCK {
        return;
    }
    let block = b.cast_int(block, Type::I64);
    for matrix in matrices {
        let (rows, lines) = share(matrix);
        let (count, last) = (b.int(Type::I64, rows), b.int(Type::I64, matrix.rows - rows));
        let first = b.muli(block, count);
        let first = b.minsi(first, last);
        let offset = b.muli(first, matrix.row_stride);
        let mut row = advance(b, matrix.corner, offset, matrix.element);
        for _ in 0..rows {
            for line in 0..lines {
                let offset = b.int(Type::I64, line * CACHE_LINE);
                let address = advance(b, row, offset, Type::I8);
                // Into the second-level cache: the first is full of the panel.
                b.build(llvm::Prefetch { hint: 2, ..llvm::Prefetch::read(address) });
            }
            row = advance(b, row, matrix.row_stride, matrix.element);
        }
    }
}

fn advance(b: &mut Builder, base: Value, offset: Value, element: Type) -> Value {
    let address = llvm::GetElementPtr::new(b, base, offset, element);
    b.value(address)
}
