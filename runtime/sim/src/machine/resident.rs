//! A block with its warps, run in rounds of one slice each.

use super::barrier::BARRIER;
use super::spin::Spin;
use super::warp::{Path, State};
use super::{ALL, Block, Context, Grid, Outcome, Stop, Warp};
use crate::asynchronous;
use crate::fault::FaultKind;
use crate::profile::Counters;

#[derive(Default)]
pub(super) struct Resident {
    /// Its place in the grid's order.
    pub number: u64,
    pub block: Block,
    warps: Vec<Warp>,
    /// The warp whose slice comes next.
    next: usize,
}

/// Why a block has stopped running, if it has not faulted.
pub(super) enum Pause {
    Finished,
    /// It is about to synchronise through global memory.
    NeedsTurn,
    /// It seems to wait for another block.
    Polling,
    /// It loops for ever unless another block changes global memory.
    Stuck,
    /// An earlier block has faulted, or the launch was stopped.
    Abandoned,
}

/// How many times longer a block may poll if it changes global memory as it does so.
const BUSY_PATIENCE: u64 = 64;

impl Resident {
    pub fn start(&mut self, grid: &Grid, number: u64) {
        (self.number, self.next) = (number, 0);
        self.block.reset(grid);
        self.warps.resize_with(grid.warps() as usize, Warp::default);
        let kernel = grid.functions[0];
        for (warp, index) in self.warps.iter_mut().zip(0..) {
            let live = ALL >> (32 * (index + 1u32)).saturating_sub(grid.threads);
            let paths = vec![Path { pc: kernel.code.start, lanes: live, frames: Vec::new(), state: State::Ready }];
            *warp = Warp { index, live, paths, registers: std::mem::take(&mut warp.registers), ..Warp::default() };
            grid.preset(warp, number);
            warp.enter(kernel, live, 0);
        }
    }

    /// Runs until the block ends or pauses. It may poll global memory for `patience` rounds in vain, and it is
    /// abandoned unless it `goes_on` before each.
    pub fn run(
        &mut self,
        grid: &Grid,
        counters: &mut [Counters],
        patience: u64,
        goes_on: &dyn Fn(&mut Block) -> bool,
    ) -> Outcome<Pause> {
        let mut spin = Spin::default();
        let (mut polling, mut in_vain) = (0, 0);
        while goes_on(&mut self.block) {
            let Block { steps, changes, global_changes, global_polls, .. } = self.block;
            let is_whole_round = self.next == 0;
            match self.round(grid, counters) {
                Err(Stop::Turn) => return Ok(Pause::NeedsTurn),
                outcome => outcome?,
            }
            if self.block.barriers.live == 0 {
                return asynchronous::finish(&mut self.block, &mut self.warps).map(|()| Pause::Finished);
            }
            let is_quiet = (changes, global_changes) == (self.block.changes, self.block.global_changes);
            let is_stalled = is_whole_round && is_quiet && steps == self.block.steps && self.block.barriers.opened == 0;
            if std::mem::replace(&mut self.block.is_stalled, is_stalled) && is_stalled {
                return Err(self.deadlock(grid));
            }
            if !is_quiet {
                spin = Spin::default();
            } else if !is_stalled && let Some(cycle) = spin.observe(&self.block, &self.warps, grid, counters) {
                return if cycle.reads_global { Ok(Pause::Stuck) } else { Err(self.deadlock(grid)) };
            }
            if global_polls != self.block.global_polls {
                polling += 1;
                in_vain = if global_changes == self.block.global_changes { in_vain + 1 } else { 0 };
                if in_vain >= patience || polling >= patience.saturating_mul(BUSY_PATIENCE) {
                    return Ok(Pause::Polling);
                }
            }
        }
        Ok(Pause::Abandoned)
    }

    fn round(&mut self, grid: &Grid, counters: &mut [Counters]) -> Outcome {
        while let Some(warp) = self.warps.get_mut(self.next) {
            Context { warp, block: &mut self.block, grid, active: 0, pc: 0, counters }.run_slice()?;
            self.next += 1;
        }
        self.next = 0;
        Ok(())
    }

    /// Says where the threads are that cannot go on, the most telling first.
    pub fn deadlock(&self, grid: &Grid) -> Stop {
        const MOST_SITES: usize = 4;
        let mut stuck: Vec<_> = (self.warps.iter())
            .flat_map(|warp| warp.paths.iter().map(|path| (32 * warp.index + path.lanes.trailing_zeros(), path)))
            .collect();
        stuck.sort_by_key(|(_, path)| match path.state {
            State::Yielded | State::Ready => (0, path.pc),
            State::Converging => (1, path.pc),
            State::Waiting(reason) => (2 + u8::from(reason == BARRIER), path.pc),
        });
        stuck.dedup_by_key(|(_, path)| path.pc);
        let (thread, path) = stuck[0];
        let (kind, message) = match path.state {
            State::Converging if self.block.is_stalled => {
                (FaultKind::DivergentBarrier, "only some lanes of a warp reach this aligned instruction".to_owned())
            }
            State::Waiting(reason) if self.block.is_stalled => {
                (FaultKind::Deadlock, format!("a thread waits for ever for {reason}"))
            }
            _ => (FaultKind::Deadlock, "a loop spins on what can never change".to_owned()),
        };
        let first =
            Stop::fault(kind, thread, path.pc, message + &asynchronous::explain_deadlock(&self.block, &grid.shared));
        stuck.iter().take(MOST_SITES).skip(1).fold(first, |stop, (thread, path)| stop.and(*thread, path.pc))
    }
}
