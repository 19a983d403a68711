//! The steps that schedules are made of. Each proves that it keeps the program's meaning, or says why it declines.

use tegula_ir::Name;

use crate::tree::LoopName;

/// One change to a program's loops. The comment on each is its line in a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each step's comment describes its fields")]
pub enum Step {
    /// `split S.i 32 io`: puts a new loop `io` around `i`, which then runs through 32 iterations at a time.
    Split { at: LoopName, factor: u32, outer: Name },
    /// `reorder S k i j`: puts these loops, outermost first, in the places that they hold in a perfect nest.
    Reorder { statement: Name, order: Vec<Name> },
    /// `fuse S.i j ij`: makes `i`, and the loop `j` that is its whole body, into one loop `ij`.
    Fuse { outer: LoopName, inner: Name, fused: Name },
    /// `merge S.i T.i 1`: moves the body of a later loop into an earlier one beside it, 1 iteration behind.
    Merge { first: LoopName, second: LoopName, lag: u32 },
    /// `distribute S.i`: gives `S`, with whatever cannot be parted from it, its own copy of `i` and the loops inside.
    Distribute { at: LoopName },
    /// `skew S.j i 2`: adds 2 times the index of the outer loop `i` to that of `j`.
    Skew { at: LoopName, by: Name, factor: i64 },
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
