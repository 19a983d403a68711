//! Prefetching the next block of the right operand, at the pace at which this one is used.
//!
//! Packing alone would wait for memory and leave the multipliers idle, and then memory would idle while they work.

use tegula_dialects::llvm;
use tegula_ir::{Builder, Type, Value};

use super::Panels;
use super::line::Range;
use super::numbers::{Numbers as _, advance, choose};
use crate::contractions::place::Place;

const CACHE_LINE: i64 = 64;

/// The bytes that are asked for at once.
const PIECE: i64 = 4 * CACHE_LINE;

/// The number of a run of a [`Stream`], and how many of its bytes have been asked for.
pub(super) type Cursor = [Value; 2];

/// Equal runs of memory, at equal distances.
pub(super) struct Stream {
    start: Value,
    last_run: Value,
    /// The bytes from one run to the next, and in each.
    pitch: Value,
    length: Value,
    /// The steps of a register block between one piece and the next.
    pub(super) interval: Value,
}

impl Stream {
    /// The stream of a box of the right operand, over so many steps, if its addresses are plain to see.
    pub(super) fn new(
        b: &mut Builder,
        panels: &Panels,
        place: &Place,
        [columns, depth]: [Range; 2],
        steps: Value,
    ) -> Option<Self> {
        let (access, axes) = (panels.right.main?, [panels.columns.only_axis()?, panels.depth.only_axis()?]);
        let place = panels.columns.enter(b, place, columns.start);
        let place = panels.depth.enter(b, &place, depth.start);
        let (axis, runs, length) =
            if panels.right.is_along_depth { (axes[0], columns, depth) } else { (axes[1], depth, columns) };
        let stride = panels.stride(b, access, axis);
        let (pitch, length) = (b.times(stride, panels.right.bytes), b.times(length.count, panels.right.bytes));
        let pieces = b.over_up(length, PIECE);
        let pieces = b.times(pieces, runs.count);
        let pieces = b.most(pieces, 1);
        let interval = b.over(steps, pieces);
        let (interval, last_run) = (b.most(interval, 1), b.minus(runs.count, 1));
        Some(Self { start: panels.address(b, &place, access), last_run, pitch, length, interval })
    }

    /// Asks for the piece at a cursor, and gives the next one. At the end it stays in the last run.
    pub(super) fn fetch(&self, b: &mut Builder, [run, done]: Cursor) -> Cursor {
        let offset = b.times(run, self.pitch);
        let offset = b.plus(offset, done);
        let piece = advance(b, self.start, offset, Type::I8);
        for line in 0..PIECE / CACHE_LINE {
            let address = advance(b, piece, line * CACHE_LINE, Type::I8);
            b.build(llvm::Prefetch { hint: 2, ..llvm::Prefetch::read(address) });
        }
        let (done, next) = (b.plus(done, PIECE), b.plus(run, 1));
        let (goes_on, next) = (b.is_less(done, self.length), b.least(next, self.last_run));
        [choose(b, goes_on, run, next), choose(b, goes_on, done, 0)]
    }
}
