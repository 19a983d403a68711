//! A block's sixteen barriers.
//!
//! A warp arrives once all its lanes have. Threads that have exited are not waited for. PTX leaves an aligned barrier
//! undefined unless all threads reach that one instruction, so a thread that exits without it is a fault, with one
//! exception that hardware and CUDA allow: an early return, which skips the whole rest of the kernel.

use super::{ALL, Clock, Context, Mask, Outcome, Stop};
use crate::decode::Step;
use crate::fault::FaultKind;

/// One execution of `bar` or `barrier`.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub barrier: u64,
    /// Without one, the whole block takes part.
    pub threads: Option<u64>,
    pub is_aligned: bool,
    pub waits: bool,
    /// The lanes whose predicate is true, for `bar.red`.
    pub votes: Mask,
}

/// How many threads voted true at a barrier, and how many voted.
type Tally = (u32, u32);

/// A warp's side of a barrier.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Waiting {
    /// The lanes that have come to it and have not gone on.
    present: Mask,
    barrier: u64,
    votes: Mask,
    has_arrived: bool,
    /// The lanes that are free to go on, and what they are told.
    released: Mask,
    tally: Tally,
}

#[derive(Default)]
pub(super) struct Barriers {
    barriers: [Barrier; 16],
    /// The warps that have not exited.
    pub live: Mask,
    /// The warps whose barrier has opened since they last ran, and what each is to be told.
    pub opened: Mask,
    messages: [(Tally, Option<Clock>); 32],
    /// A thread that has exited other than by an early return, and its last instruction.
    exited: Option<(u32, u32)>,
    returned: Option<(u32, u32)>,
}

#[derive(Default)]
struct Barrier {
    arrived: Mask,
    waiting: Mask,
    tally: Tally,
    clock: Clock,
    /// The first arrival, with its thread and instruction.
    first: Option<(Arrival, u32, u32)>,
}

impl Context<'_> {
    /// Arrives at a barrier, and if it waits gives the votes once the barrier has opened.
    pub fn barrier(&mut self, arrival: Arrival) -> Outcome<Tally> {
        let waiting = &mut self.warp.waiting;
        let newcomers = self.active & !waiting.present & !waiting.released;
        if newcomers != 0 {
            if arrival.is_aligned {
                self.converge_at_barrier()?;
            }
            if self.warp.waiting.present != 0 && self.warp.waiting.barrier != arrival.barrier {
                let message = "the lanes of one warp wait at different barriers";
                return Err(self.fault(FaultKind::DivergentBarrier, self.first_lane(), message));
            }
            let waiting = &mut self.warp.waiting;
            (waiting.present, waiting.barrier) = (waiting.present | newcomers, arrival.barrier);
            waiting.votes |= arrival.votes & newcomers;
        }
        if self.warp.waiting.present == self.warp.live && !self.warp.waiting.has_arrived {
            self.arrive(arrival)?;
        }
        self.collect_opening();
        let waiting = &mut self.warp.waiting;
        if self.active & !waiting.released != 0 {
            return Err(Stop::Wait(BARRIER));
        }
        waiting.released &= !self.active;
        Ok(waiting.tally)
    }

    fn converge_at_barrier(&self) -> Outcome {
        if self.instruction().guard.is_some() && self.warp.paths.is_empty() && self.active != self.warp.live {
            let message = "only some lanes of a warp have the barrier's predicate set";
            return Err(self.fault(FaultKind::DivergentBarrier, self.first_lane(), message));
        }
        self.converge()
    }

    fn arrive(&mut self, arrival: Arrival) -> Outcome {
        self.check_arrival(arrival)?;
        let (own, thread) = (1 << self.warp.index, self.thread(self.first_lane()));
        let barrier = &mut self.block.barriers.barriers[arrival.barrier as usize];
        barrier.first.get_or_insert((arrival, thread, self.pc));
        barrier.arrived |= own;
        barrier.tally.0 += std::mem::take(&mut self.warp.waiting.votes).count_ones();
        barrier.tally.1 += self.warp.live.count_ones();
        if arrival.threads.is_some() {
            self.block.order.release(self.warp.index, self.warp.live, &mut barrier.clock);
        }
        if arrival.waits {
            barrier.waiting |= own;
            self.warp.waiting.has_arrived = true;
        } else {
            self.warp.waiting = Waiting { released: self.warp.live, ..Waiting::default() };
            self.block.changes += 1;
        }
        self.open_if_complete(arrival.barrier as usize)
    }

    fn check_arrival(&self, arrival: Arrival) -> Outcome {
        let fault = |kind, message: String| Err(self.fault(kind, self.first_lane(), message));
        let Some(barrier) = self.block.barriers.barriers.get(arrival.barrier as usize) else {
            return fault(FaultKind::Undefined, format!("there is no barrier {}: a block has 16", arrival.barrier));
        };
        if let Some(threads) = arrival.threads.filter(|&threads| threads == 0 || threads % 32 != 0) {
            return fault(FaultKind::Undefined, format!("a barrier's {threads} threads are no multiple of 32"));
        }
        let Some((first, thread, pc)) = barrier.first else { return Ok(()) };
        let complaint = if barrier.arrived >> self.warp.index & 1 != 0 {
            "a warp arrives twice before the barrier opens"
        } else if first.threads != arrival.threads {
            "warps disagree on how many threads the barrier has"
        } else if arrival.threads.is_none() && (arrival.is_aligned || first.is_aligned) && pc != self.pc {
            "the warps of a block are at different aligned barriers"
        } else {
            return Ok(());
        };
        fault(FaultKind::DivergentBarrier, complaint.to_owned()).map_err(|stop: Stop| stop.and(thread, pc))
    }

    fn open_if_complete(&mut self, index: usize) -> Outcome {
        let barriers = &mut self.block.barriers;
        let barrier = &mut barriers.barriers[index];
        let Some((first, thread, pc)) = barrier.first else { return Ok(()) };
        let has_all = barriers.live & !barrier.arrived == 0;
        if !first.threads.map_or(has_all, |threads| 32 * u64::from(barrier.arrived.count_ones()) >= threads) {
            return Ok(());
        }
        // A return that skips nothing but the barrier is a conditional barrier.
        let is_last = matches!(self.grid.program.code[pc as usize + 1].step, Step::Exit);
        if let Some((absent, exit)) = barriers.exited.or(barriers.returned.filter(|_| is_last))
            && first.threads.is_none()
            && first.is_aligned
        {
            let message = "some threads of the block have gone past this barrier and exited";
            return Err(Stop::fault(FaultKind::DivergentBarrier, thread, pc, message).and(absent, exit));
        }
        let barrier = std::mem::take(barrier);
        let is_whole = first.threads.is_none() || barrier.waiting == ALL >> (32 - self.grid.warps());
        if is_whole {
            self.block.order.sync_block();
        }
        barriers.opened |= barrier.waiting;
        for warp in super::lanes(barrier.waiting) {
            barriers.messages[warp] = (barrier.tally, (!is_whole).then(|| barrier.clock.clone()));
        }
        Ok(())
    }

    fn collect_opening(&mut self) {
        let (barriers, own) = (&mut self.block.barriers, 1 << self.warp.index);
        if barriers.opened & own != 0 {
            barriers.opened &= !own;
            let (tally, clock) = std::mem::take(&mut barriers.messages[self.warp.index as usize]);
            clock.iter().for_each(|clock| self.block.order.acquire(self.warp.index, self.warp.live, clock));
            self.warp.waiting = Waiting { released: self.warp.live, tally, ..Waiting::default() };
        }
    }

    /// The active lanes have exited.
    pub(super) fn leave_barriers(&mut self) -> Outcome {
        let late = self.active & !self.warp.returned_early;
        let witness =
            (self.thread(if late != 0 { late.trailing_zeros() as usize } else { self.first_lane() }), self.pc);
        let barriers = &mut self.block.barriers;
        if late != 0 { &mut barriers.exited } else { &mut barriers.returned }.get_or_insert(witness);
        if self.warp.live != 0 {
            return Ok(());
        }
        barriers.live &= !(1 << self.warp.index);
        (0..16).try_for_each(|index| self.open_if_complete(index))
    }
}

/// What a thread at a barrier waits for.
pub(super) const BARRIER: &str = "the other threads of a barrier";
