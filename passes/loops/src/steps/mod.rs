//! The steps that schedules are made of. Each proves that it keeps the program's meaning, or says why it declines.

pub(crate) mod bounds;
pub(crate) mod buffers;
mod compute_at;
pub(crate) mod copy;
mod cover;
pub(crate) mod distribute;
mod expand;
mod fuse;
mod inline;
pub(crate) mod legality;
pub(crate) mod merge;
pub(crate) mod modes;
pub(crate) mod pack;
mod partition;
pub(crate) mod reorder;
pub(crate) mod skew;
mod slide;
pub(crate) mod split;
pub(crate) mod split_reduction;
mod stage;
#[cfg(test)]
mod storage_tests;
pub(crate) mod store_at;
mod terms;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod triangle;
pub(crate) mod unroll;

use tegula_ir::{Name, Result};

use crate::contraction::Contraction;
use crate::tree::{LoopName, Mode, Program};

/// One change to a program's loops. The comment on each is its line in a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each step's comment describes its fields")]
pub enum Step {
    /// `split S.i 32 io`: puts a new loop `io` around `i`, which then runs through 32 iterations at a time.
    Split { at: LoopName, factor: u32, outer: Name },
    /// `reorder S k i j`: puts these loops, outermost first, in the places that they hold in a perfect nest. It
    /// also swaps the two loops of a triangular nest that has statements on its diagonal.
    Reorder { statement: Name, order: Vec<Name> },
    /// `fuse S.i j ij`: makes `i`, and the loop `j` that is its whole body, into one loop `ij`.
    Fuse { outer: LoopName, inner: Name, fused: Name },
    /// `merge S.i T.i 1`: moves the body of a later loop into an earlier one beside it, 1 iteration behind.
    Merge { first: LoopName, second: LoopName, lag: u32 },
    /// `distribute S.i`: gives `S`, with whatever cannot be parted from it, its own copy of `i` and the loops inside.
    Distribute { at: LoopName },
    /// `skew S.j i 2`: adds 2 times the index of the outer loop `i` to that of `j`.
    Skew { at: LoopName, by: Name, factor: i64 },
    /// `partition S.x`: cuts off the ends of `x` where clamps and conditions matter, so that the rest has none.
    Partition { at: LoopName },
    /// `inline B`: works out an element of the local buffer `B` wherever it is read.
    Inline { buffer: Name },
    /// `compute-at B S.y`: in each iteration of `y`, works out and keeps just the part of `B` that it reads.
    ComputeAt { buffer: Name, at: LoopName },
    /// `store-at B S.y`: gives each iteration of `y` its own copy of the part of `B` that it uses.
    StoreAt { buffer: Name, at: LoopName },
    /// `expand B S.i`: gives `B` a new first dimension, with a place for each iteration of `i`.
    Expand { buffer: Name, at: LoopName },
    /// `pack B S.k P 1 0`: before `k` starts, copies what it uses of `B` to a dense buffer `P`, with the dimensions in
    /// this order.
    Pack { buffer: Name, at: LoopName, packed: Name, order: Vec<usize> },
    /// `split-reduction S.k P`: gives each iteration of `k` its own partial result in `P`, and combines them after.
    SplitReduction { at: LoopName, partial: Name },
    /// `vectorize S.j 8`: runs `j` in vectors of 8 lanes, with a masked tail.
    Vectorize { at: LoopName, lanes: u32 },
    /// `unroll S.k 4`: repeats the body 4 times.
    Unroll { at: LoopName, factor: u32 },
    /// `unroll-jam S.i 4`: repeats the body 4 times, and merges the copies of the loops inside it.
    UnrollJam { at: LoopName, factor: u32 },
    /// `parallelize S.i`: shares `i` among the cores of a CPU.
    Parallelize { at: LoopName },
    /// `blocks S.i x`: runs each iteration of `i` in a block of a GPU's grid, along the axis `x`, `y` or `z`.
    Blocks { at: LoopName, axis: u8 },
    /// `threads S.j`: shares `j`, whose iterations a constant bounds, among the threads of a block.
    Threads { at: LoopName },
    /// `contract S.i`: computes the nest from `i` inwards, a sum of matrix products, with `tile.dot`.
    Contract { at: LoopName },
}

impl Step {
    /// The loop and the mode that it gives it, if that is all that it does.
    fn mark(&self) -> Option<(LoopName, Mode)> {
        Some(match *self {
            Self::Vectorize { at, lanes } => (at, Mode::Vector(lanes)),
            Self::Unroll { at, factor } => (at, Mode::Unrolled(factor)),
            Self::UnrollJam { at, factor } => (at, Mode::Jammed(factor)),
            Self::Parallelize { at } => (at, Mode::Cores),
            Self::Blocks { at, axis } => (at, Mode::Blocks(axis)),
            Self::Threads { at } => (at, Mode::Threads),
            _ => return None,
        })
    }
}

impl Program {
    /// Takes `step`, or says what stands in its way and changes nothing.
    pub fn apply(&mut self, step: &Step) -> Result {
        match step.mark() {
            Some((at, mode)) => modes::mark(self, &self.find_loop(at)?, mode),
            None => self.attempt(|program| program.restructure(step)),
        }
    }

    /// Keeps what `change` makes of the program only if it succeeds, and every loop's mode is still legal.
    pub(crate) fn attempt<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut changed = self.clone();
        let result = change(&mut changed)?;
        modes::prove_again(&mut changed, self)?;
        *self = changed;
        Ok(result)
    }

    fn restructure(&mut self, step: &Step) -> Result {
        match *step {
            Step::Split { at, factor, outer } => split::split(self, &self.find_loop(at)?, factor, outer),
            Step::Reorder { statement, ref order } => reorder::reorder(self, statement, order),
            Step::Fuse { outer, inner, fused } => fuse::fuse(self, &self.find_loop(outer)?, inner, fused),
            Step::Merge { first, second, lag } => {
                merge::merge(self, &self.find_loop(first)?, &self.find_loop(second)?, lag).map(drop)
            }
            Step::Distribute { at } => distribute::distribute(self, &self.find_loop(at)?, at.statement),
            Step::Skew { at, by, factor } => skew::skew(self, &self.find_loop(at)?, by, factor),
            Step::Contract { at } => {
                let path = self.find_loop(at)?;
                let path = Contraction::find_fused(self, &path)?.separate(self, &path)?;
                modes::mark(self, &path, Mode::Contraction)
            }
            Step::Inline { buffer } => inline::inline(self, self.find_buffer(buffer)?),
            Step::ComputeAt { buffer, at } => {
                compute_at::compute_at(self, self.find_buffer(buffer)?, &self.find_loop(at)?)
            }
            Step::StoreAt { buffer, at } => store_at::store_at(self, self.find_buffer(buffer)?, &self.find_loop(at)?),
            Step::Expand { buffer, at } => expand::expand(self, self.find_buffer(buffer)?, &self.find_loop(at)?),
            Step::Pack { buffer, at, packed, ref order } => {
                pack::pack(self, self.find_buffer(buffer)?, &self.find_loop(at)?, packed, order)
            }
            Step::SplitReduction { at, partial } => {
                split_reduction::split_reduction(self, &self.find_loop(at)?, partial)
            }
            Step::Partition { at } => partition::partition(self, &self.find_loop(at)?),
            _ => unreachable!("the other steps are marks"),
        }
    }
}
