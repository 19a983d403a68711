//! Proves that a block loops for ever.
//!
//! While a block changes no memory, its state is compared with a snapshot that is renewed at doubling intervals
//! (Brent's cycle detection). Only the registers that steer the loop are compared: those from which the guards and the
//! operands of impure instructions are computed. So a spin that counts its attempts is found too, and one that gives
//! up after some count is not mistaken for a deadlock.

use super::barrier::Waiting;
use super::warp::Path;
use super::{Block, Grid, Mask, Registers, Warp};
use crate::decode::Instruction;
use crate::profile::Counters;

/// Most quiet spells are over sooner, and cost nothing.
const FIRST_SNAPSHOT: u64 = 16;

#[derive(Default)]
pub(super) struct Spin {
    rounds: u64,
    snapshot: Option<Snapshot>,
}

struct Snapshot {
    opened: Mask,
    warps: Vec<(Control, Registers)>,
    counters: Vec<Counters>,
}

type Control = (Vec<Path>, u32, Mask, Waiting, (Mask, Mask));

pub(super) struct Cycle {
    /// Whether another block could still end it.
    pub reads_global: bool,
}

fn control(warp: &Warp) -> Control {
    (warp.paths.clone(), warp.unfair_slices, warp.carry, warp.waiting.clone(), warp.rendezvous.state())
}

impl Spin {
    /// Is told of each round that has changed no memory.
    pub fn observe(&mut self, block: &Block, warps: &[Warp], grid: &Grid, counters: &[Counters]) -> Option<Cycle> {
        self.rounds += 1;
        let cycle = self.snapshot.as_ref().and_then(|snapshot| snapshot.cycle(block, warps, grid, counters));
        if self.rounds >= FIRST_SNAPSHOT && self.rounds.is_power_of_two() {
            let warps = warps.iter().map(|warp| (control(warp), warp.registers.clone())).collect();
            self.snapshot = Some(Snapshot { opened: block.barriers.opened, warps, counters: counters.to_vec() });
        }
        cycle
    }
}

impl Snapshot {
    fn cycle(&self, block: &Block, warps: &[Warp], grid: &Grid, counters: &[Counters]) -> Option<Cycle> {
        let pairs = || self.warps.iter().zip(warps);
        if self.opened != block.barriers.opened || pairs().any(|((then, _), warp)| *then != control(warp)) {
            return None;
        }
        let code = || grid.functions.iter().flat_map(|function| function.code.clone()).map(|pc| pc as usize);
        let has_run = |&pc: &usize| counters[pc].warp_instructions != self.counters[pc].warp_instructions;
        let executed: Vec<_> = code().filter(has_run).map(|pc| &grid.program.code[pc]).collect();
        let is_same = |row| pairs().all(|((_, then), warp)| then.row(row) == warp.registers.row(row));
        let reads_global = || code().any(|pc| counters[pc].global_sectors != self.counters[pc].global_sectors);
        all_steering_rows(&executed, grid.rows, is_same).then(|| Cycle { reads_global: reads_global() })
    }
}

/// Whether `test` holds of every row that the effects of `executed` depend on.
fn all_steering_rows(executed: &[&Instruction], rows: u32, test: impl Fn(u32) -> bool) -> bool {
    let mut steers = vec![false; rows as usize];
    let mut pending = executed.to_vec();
    loop {
        let before = pending.len();
        pending.reverse();
        let mut holds = true;
        pending.retain(|instruction| {
            let matters = !instruction.is_pure || instruction.writes.iter().any(|&row| steers[row as usize]);
            if matters {
                // What it writes only under a guard may keep its old value, so the guard matters as well.
                for row in instruction.reads.iter().copied().chain(instruction.guard.map(|guard| guard.row)) {
                    holds = holds && (std::mem::replace(&mut steers[row as usize], true) || test(row));
                }
            }
            !matters
        });
        if !holds || pending.len() == before {
            return holds;
        }
    }
}
