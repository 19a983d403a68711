//! The register blocks, and how a block of the result is covered with them.
//!
//! A *strip* is 6 rows or 4, which between them make up any even number, so at most one row is padding. A *panel* is
//! as many columns as the registers then hold, and where that is four vectors the last may be half as wide.

use tegula_dialects::arith::Build as _;
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, vector};
use tegula_ir::{Builder, Type, Value};
use tegula_loops::tree::Access;

use super::line::Range;
use super::numbers::{Numbers as _, advance, choose};
use super::pack::Rows;
use super::stream::{Cursor, Stream};
use super::{Block, Panels};
use crate::contractions::arithmetic::number;
use crate::cpu::to_affine::multiply_add;

/// The heights of strips.
pub(super) const TALL: i64 = 6;
const SHORT: i64 = 4;

/// Where the elements of a row of the left operand are, counted from its first.
#[derive(Clone, Copy)]
pub(super) enum Steps {
    /// This many elements apart.
    Stride(Value),
    /// At the `i64` offsets in a table.
    Table(Value),
}

/// A block of the left operand.
pub(super) enum Left<'a> {
    /// In its own buffer, where the steps count from the position `first` of the depth.
    InPlace { access: &'a Access, first: Value, steps: Steps },
    /// In scratch memory, with these many elements between rows and between steps.
    Packed { start: Value, row: Value, step: Value },
}

/// The strips of some rows. The tall ones come first.
#[derive(Clone, Copy)]
pub(super) struct Strips {
    rows: Value,
    tall: Value,
    pub(super) count: Value,
}

impl Strips {
    pub(super) fn new(b: &mut Builder, rows: Value) -> Self {
        let count = b.over_up(rows, TALL);
        let covered = b.times(count, SHORT);
        let left = b.minus(rows, covered);
        let left = b.most(left, 0);
        Self { rows, tall: b.over_up(left, TALL - SHORT), count }
    }

    pub(super) fn range(self, b: &mut Builder, strip: Value) -> Range {
        let (passed, tall_before) = (b.times(strip, SHORT), b.least(strip, self.tall));
        let more = b.times(tall_before, TALL - SHORT);
        let (start, is_tall) = (b.plus(passed, more), b.is_less(strip, self.tall));
        let (height, left) = (choose(b, is_tall, TALL, SHORT), b.minus(self.rows, start));
        Range { start, count: b.least(height, left) }
    }
}

/// `sums += left * right` for one strip and one block of the depth.
pub(super) struct Strip<'a> {
    pub(super) panels: &'a Panels<'a>,
    /// The first element of each row of the left operand, and where its others are.
    pub(super) left: (Vec<Value>, Steps),
    pub(super) right: Rows,
    pub(super) sums: Rows,
    pub(super) depth: Value,
    /// Whether `sums` holds those of earlier blocks.
    pub(super) has_sums: Value,
    pub(super) stream: Option<&'a Stream>,
}

impl Left<'_> {
    /// Where each row of a strip of `block` is. Its last row stands in for any that are missing.
    pub(super) fn rows(&self, b: &mut Builder, panels: &Panels, block: &Block, strip: Range) -> (Vec<Value>, Steps) {
        let last = b.minus(strip.count, 1);
        let start = |row| {
            let row = b.least(row, last);
            let row = b.plus(strip.start, row);
            match *self {
                Self::InPlace { access, first, .. } => {
                    let position = b.plus(block.rows.start, row);
                    let place = panels.rows.enter(b, &block.place, position);
                    let place = panels.depth.enter(b, &place, first);
                    panels.address(b, &place, access)
                }
                Self::Packed { start, row: pitch, .. } => Rows { start, pitch, element: panels.element }.at(b, row, 0),
            }
        };
        let steps = match *self {
            Self::InPlace { steps, .. } => steps,
            Self::Packed { step, .. } => Steps::Stride(step),
        };
        ((0..TALL).map(start).collect(), steps)
    }
}

impl Strip<'_> {
    /// Emits the register blocks for so many rows and columns, and gives the stream's cursor after them.
    pub(super) fn emit(&self, b: &mut Builder, rows: Value, columns: Value, cursor: &[Value]) -> Vec<Value> {
        let (wide, narrow, types) = (self.panels.wide, self.panels.narrow, b.types(cursor));
        let is_tall = b.is_less(SHORT, rows);
        let panel = |b: &mut Builder, column: Value, width: i64, cursor: &[Value]| {
            let of = |height: i64| move |b: &mut Builder| self.block(b, column, [height, width], cursor);
            b.if_else(is_tall, &types, of(TALL), of(SHORT))
        };
        let padded = b.round_up(columns, narrow);
        let over = b.rest(padded, wide);
        let (start, end, step) = (number(b, 0), b.minus(padded, over), number(b, wide));
        let cursor = b.for_loop(start, end, step, cursor, |b, column, cursor| panel(b, column, wide, cursor));
        if narrow == wide {
            return cursor;
        }
        let has_more = b.is_less(end, padded);
        b.if_else(has_more, &types, |b| panel(b, end, narrow, &cursor), |_| cursor.clone())
    }

    /// Emits one register block.
    fn block(&self, b: &mut Builder, column: Value, [height, width]: [i64; 2], cursor: &[Value]) -> Vec<Value> {
        let (panels, vector) = (self.panels, self.panels.vector());
        let (right, sums) = (self.right.from(b, 0, column), self.sums.from(b, 0, column));
        let columns: Vec<i64> = (0..width).step_by(panels.lanes as usize).collect();
        let places = (0..height).flat_map(|row| columns.iter().map(move |&column| (row, column)));
        let places: Vec<Value> = places.map(|(row, column)| sums.at(b, row, column)).collect();
        let inits = b.if_else(
            self.has_sums,
            &vec![vector; places.len()],
            |b| places.iter().map(|&place| panels.load(b, place, vector)).collect(),
            |b| vec![b.zero(vector); places.len()],
        );
        let (start, one) = (number(b, 0), number(b, 1));
        let steps = |b: &mut Builder, start: Value, end: Value, sums: &[Value]| {
            b.for_loop(start, end, one, sums, |b, step, sums| self.step(b, right, &columns, step, sums))
        };
        let results = match self.stream {
            None => [cursor, &steps(b, start, self.depth, &inits)].concat(),
            Some(stream) => {
                b.for_loop(start, self.depth, stream.interval, &[cursor, &inits].concat(), |b, first, all| {
                    let (cursor, sums): (&Cursor, _) = all.split_first_chunk().expect("the cursor comes first");
                    let (cursor, end) = (stream.fetch(b, *cursor), b.plus(first, stream.interval));
                    let end = b.least(end, self.depth);
                    [&cursor[..], &steps(b, first, end, sums)].concat()
                })
            }
        };
        let (cursor, totals) = results.split_at(cursor.len());
        totals.iter().zip(places).for_each(|(&total, place)| panels.store(b, total, place));
        cursor.to_vec()
    }

    /// Adds one row of a panel, times one element of each left row, to the sums.
    fn step(&self, b: &mut Builder, right: Rows, columns: &[i64], step: Value, sums: &[Value]) -> Vec<Value> {
        let (panels, vector) = (self.panels, self.panels.vector());
        let load = |&column: &i64| {
            let address = right.at(b, step, column);
            panels.load(b, address, vector)
        };
        let rights: Vec<Value> = columns.iter().map(load).collect();
        let offset = match self.left.1 {
            Steps::Stride(stride) => b.times(step, stride),
            Steps::Table(table) => {
                let address = advance(b, table, step, Type::I64);
                b.value(llvm::Load::new(address, Type::I64, 8))
            }
        };
        let mut next = Vec::new();
        for (&row, sums) in self.left.0.iter().zip(sums.chunks(rights.len())) {
            let address = advance(b, row, offset, panels.element);
            let source = panels.load(b, address, panels.element);
            let left = b.value(vector::Broadcast { source, result: vector });
            next.extend(rights.iter().zip(sums).map(|(&right, &sum)| multiply_add(b, left, right, sum)));
        }
        next
    }
}
