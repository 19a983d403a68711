//! The state that the warps of a block share.

use super::Grid;
use super::barrier::Barriers;
use super::order::Order;
use super::shared::Shared;
use crate::asynchronous::BlockState;

#[derive(Default)]
pub(crate) struct Block {
    pub shared: Shared,
    pub order: Order,
    pub asynchronous: BlockState,
    /// Whether every warp has just tried to run, and none could.
    pub is_stalled: bool,
    /// The instructions that it has executed.
    pub steps: u64,
    /// What it has printed.
    pub output: Vec<u8>,
    /// Counts the changes to its state outside registers, and those that it has made to global memory.
    pub changes: u64,
    pub global_changes: u64,
    /// Counts its atomic and volatile accesses to global memory.
    pub(super) global_polls: u64,
    pub(super) has_turn: bool,
    pub(super) barriers: Barriers,
}

impl Block {
    /// Starts again as another block, in the same allocations.
    pub(super) fn reset(&mut self, grid: &Grid) {
        let (shared, order) = (std::mem::take(&mut self.shared), std::mem::take(&mut self.order));
        *self = Self { shared, order, ..Self::default() };
        self.shared.reset(&grid.shared);
        self.order.reset(grid.warps() as usize);
        self.barriers.live = super::ALL >> (32 - grid.warps());
    }
}
