//! The sizes of the blocks, as arithmetic that runs once the product's own are known.
//!
//! A block of the right operand stays in the second-level cache while all the rows of a task pass over it. With few
//! rows the time goes in fetching that operand, so its blocks are smaller, and long in the direction of its memory.

use tegula_ir::{Builder, Value};

use super::line::Range;
use super::numbers::{Count, Numbers as _, choose};
use super::registers::TALL;

/// The most bytes in a packed block of either operand, and in a block of sums.
const BLOCK_BYTES: i64 = 256 << 10;

/// Up to this many rows count as few.
const FEW_ROWS: i64 = 48;

/// Columns are cut at multiples of this many bytes, which is a whole number of panels.
pub(super) const COLUMN_BYTES: i64 = 256;

/// The most of those in a block.
const MOST_COLUMN_UNITS: i64 = 8;

/// The depth is cut at multiples of this, which is a whole number of vectors.
const DEPTH_UNIT: i64 = 16;

/// The most depth in a block of a right operand that runs along the depth.
const DEPTH_ALONG: i64 = 512;

/// The same for one that runs along the columns: with few rows, and with many.
const DEPTH_ACROSS: [i64; 2] = [64, 256];

/// The most rows in a block, and the fewest that are cut off only to give a core some work.
const MOST_ROWS: i64 = 1536;
const LEAST_ROWS: i64 = 24;

/// It takes this many multiply-adds to repay another core. Packing and writing count as this many rows and steps.
const WORK_FOR_A_CORE: i64 = 1 << 18;
const OVERHEAD: i64 = 16;

/// A line, cut into one or more nearly equal blocks of whole units.
#[derive(Clone, Copy)]
pub(super) struct Split {
    extent: Value,
    unit: i64,
    units: Value,
    pub(super) blocks: Value,
}

impl Split {
    /// The fewest blocks of at most `most` positions each.
    fn new(b: &mut Builder, extent: Value, unit: i64, most: impl Count) -> Self {
        let (units, each) = (b.over_up(extent, unit), b.over(most, unit));
        let (units, each) = (b.most(units, 1), b.most(each, 1));
        Self { extent, unit, units, blocks: b.over_up(units, each) }
    }

    pub(super) fn range(self, b: &mut Builder, block: Value) -> Range {
        let [start, end] = [block, b.plus(block, 1)].map(|block| {
            let scaled = b.times(block, self.units);
            let units = b.over(scaled, self.blocks);
            b.times(units, self.unit)
        });
        let end = b.least(end, self.extent);
        Range { start, count: b.minus(end, start) }
    }

    /// A whole number of units that no block is longer than.
    pub(super) fn longest(self, b: &mut Builder) -> Value {
        let units = b.over_up(self.units, self.blocks);
        b.times(units, self.unit)
    }
}

/// What the sizes depend on, besides the product's own.
pub(super) struct Givens {
    pub(super) element_bytes: i64,
    pub(super) cores: i64,
    pub(super) packs_left: bool,
    pub(super) is_right_along_depth: bool,
}

/// How a product is cut up. A task is one block of the rows and one of the columns, in one batch.
pub(super) struct Sizes {
    pub(super) rows: Split,
    pub(super) columns: Split,
    pub(super) depth: Split,
    pub(super) tasks: Value,
    /// How many runs of tasks are worth sharing among the cores.
    pub(super) runs: Value,
}

impl Sizes {
    pub(super) fn new(b: &mut Builder, [batches, height, width, length]: [Value; 4], givens: &Givens) -> Self {
        let (block, unit) = (BLOCK_BYTES / givens.element_bytes, COLUMN_BYTES / givens.element_bytes);
        let has_many_rows = b.is_less(FEW_ROWS, height);
        let [shallow, deep] = if givens.is_right_along_depth { [DEPTH_ALONG; 2] } else { DEPTH_ACROSS };
        let deepest = choose(b, has_many_rows, deep, shallow);
        let depth = Split::new(b, length, DEPTH_UNIT, deepest);

        let (room, deepest) = (choose(b, has_many_rows, block, block / 2), depth.longest(b));
        let widest = b.over(room, deepest);
        let widest = b.least(widest, MOST_COLUMN_UNITS * unit);
        let mut columns = Split::new(b, width, unit, widest);

        // With one block of depth, no sums are kept beyond those of a strip.
        let (keeps_sums, widest) = (b.is_less(1, depth.blocks), columns.longest(b));
        let per_row = choose(b, keeps_sums, widest, block / MOST_ROWS);
        let per_row = if givens.packs_left { b.most(per_row, deepest) } else { per_row };
        let tallest = b.over(block, per_row);
        let mut rows = Split::new(b, height, TALL, tallest);

        // Cutting the columns finer costs least, since nothing is then packed twice.
        let some_batches = b.most(batches, 1);
        let cores = b.over_up(givens.cores, some_batches);
        let (wanted, possible) = (b.over_up(cores, columns.units), b.over(height, LEAST_ROWS));
        let wanted = b.least(wanted, possible);
        rows.blocks = b.most(rows.blocks, wanted);
        let wanted = b.over_up(cores, rows.blocks);
        let even = b.round_up(columns.blocks, wanted);
        columns.blocks = b.least(even, columns.units);

        let mut product = |counts: &[Value]| counts[1..].iter().fold(counts[0], |all, &next| b.times(all, next));
        let (elements, tasks) = (product(&[batches, height, width]), product(&[batches, rows.blocks, columns.blocks]));
        let is_empty = b.is_less(elements, 1);
        let tasks = choose(b, is_empty, 0, tasks);
        let factors = [b.plus(height, OVERHEAD), b.plus(length, OVERHEAD), width];
        let work = factors.into_iter().fold(batches, |all, next| b.times(all, next));
        let worthwhile = b.over(work, WORK_FOR_A_CORE);
        let worthwhile = b.most(worthwhile, 1);
        Self { rows, columns, depth, tasks, runs: b.least(tasks, worthwhile) }
    }
}
