//! Runs the blocks of a grid on several host threads, with the result that one thread would give.
//!
//! Blocks affect each other only through atomic and volatile accesses to global memory. A block runs freely up to its
//! first such access, and then waits for its *turn*, which comes when all earlier blocks have finished or are parked.
//! A block that polls in vain is parked, and the next one starts. Parked blocks are run again, in order, when no block
//! is left to start or the GPU could hold no more; if none of them can then get on, that is a deadlock.
//!
//! What blocks print is written in their order, and as soon as no earlier one can print any more.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::resident::{Pause, Resident};
use super::{Block, Grid, Outcome, Stop};
use crate::fault::{Fault, FaultKind};
use crate::profile::{Counters, Profile};

/// The rounds that a block may at first poll in vain before it is parked.
const PATIENCE: u64 = 8;
/// The most that the registers of parked blocks may take on the host.
const MOST_PARKED_BYTES: u64 = 8 << 30;
/// Output beyond this is dropped, as it is when the driver's buffer is full.
pub(crate) const MOST_OUTPUT_BYTES: usize = 64 << 20;

struct Scheduler<'a> {
    grid: &'a Grid<'a>,
    next: AtomicU64,
    /// The first block that has faulted. Later ones are abandoned.
    faulted: AtomicU64,
    state: Mutex<State>,
    turned: Condvar,
    stop: &'a AtomicBool,
    output: Mutex<&'a mut (dyn Write + Send)>,
}

#[derive(Default)]
struct State {
    /// The block whose turn it is, and the later ones that have passed without needing theirs.
    turn: u64,
    passed: BTreeSet<u64>,
    waiters: usize,
    parked: Vec<Resident>,
    fault: Option<Fault>,
    /// The first block that has been parked, and so may print again after its turn.
    first_parked: Option<u64>,
    /// What is yet to be written, by block.
    outputs: BTreeMap<u64, Vec<u8>>,
    output_bytes: usize,
    written_bytes: usize,
}

pub(crate) fn run(grid: &Grid, output: &mut (dyn Write + Send), stop: &AtomicBool) -> Result<Profile, Fault> {
    let (next, state, turned) = Default::default();
    let (faulted, output) = (AtomicU64::new(u64::MAX), Mutex::new(output as &mut (dyn Write + Send)));
    let scheduler = Scheduler { grid, next, faulted, state, turned, stop, output };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let workers = if grid.launch.threads == 0 { cores() } else { grid.launch.threads.min(1024) };
    let mut counters = std::thread::scope(|scope| {
        // If the host has no more threads to give, fewer do the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || scheduler.work()).ok();
        let helpers: Vec<_> = (1..grid.blocks().min(workers as u64)).map_while(spawn).collect();
        let mut total = scheduler.work();
        for helper in helpers {
            let counters = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            total.iter_mut().zip(counters).for_each(|(total, counters)| *total += counters);
        }
        total
    });
    scheduler.resume_parked(&mut counters, 0);

    let mut state = scheduler.lock();
    scheduler.write(&mut state, u64::MAX);
    let stopped = stop.load(Relaxed).then(|| Fault::new(FaultKind::Stopped, "the host ended the launch"));
    state.fault.take().or(stopped).map_or_else(|| Ok(profile(grid, &counters)), Err)
}

fn profile(grid: &Grid, counters: &[Counters]) -> Profile {
    let mut profile = Profile::default();
    let code: Vec<_> = grid.program.code.iter().zip(counters).filter(|(_, own)| own.warp_instructions > 0).collect();
    let position = |index: usize| code[index].0.origin.positions.map(|(_, outermost)| (outermost.file, outermost.line));
    let mut sum = Counters::default();
    for (index, &(instruction, &own)) in code.iter().enumerate() {
        sum += own;
        let origin = instruction.origin;
        if index + 1 == code.len() || position(index).is_none() || position(index) != position(index + 1) {
            let line = origin.positions.map(|(_, outermost)| grid.source.source_line(outermost));
            profile.add(line.unwrap_or_else(|| grid.source.ptx_line(origin.at)), std::mem::take(&mut sum));
        }
    }
    profile
}

impl Scheduler<'_> {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One host thread's share of the blocks. Gives what it counted, by instruction.
    fn work(&self) -> Vec<Counters> {
        let mut counters = vec![Counters::default(); self.grid.program.code.len()];
        let mut resident = Resident::default();
        // A block that has been taken must pass, since later ones may wait for their turn.
        while !self.stop.load(Relaxed) {
            let number = self.next.fetch_add(1, Relaxed);
            if number >= self.grid.blocks().min(self.faulted.load(Relaxed)) {
                break;
            }
            resident.start(self.grid, number);
            let mut pause = self.run(&mut resident, &mut counters, PATIENCE);
            if matches!(pause, Pause::NeedsTurn | Pause::Stuck) {
                self.await_turn(number);
                resident.block.has_turn = true;
                pause = self.run(&mut resident, &mut counters, PATIENCE);
            }
            if matches!(pause, Pause::Polling | Pause::Stuck) {
                self.park(std::mem::take(&mut resident), &mut counters);
            }
            self.pass(number);
        }
        counters
    }

    /// Runs a block, and deals with its end or its fault.
    fn run(&self, resident: &mut Resident, counters: &mut [Counters], patience: u64) -> Pause {
        let number = resident.number;
        let goes_on = |block: &mut Block| {
            self.collect_output(number, block);
            self.faulted.load(Relaxed) >= number && !self.stop.load(Relaxed)
        };
        let outcome = resident.run(self.grid, counters, patience, &goes_on);
        self.settle(resident, outcome)
    }

    fn collect_output(&self, number: u64, block: &mut Block) {
        if !block.output.is_empty() {
            let state = &mut *self.lock();
            let text = state.outputs.entry(number).or_default();
            block.output.truncate(MOST_OUTPUT_BYTES - text.len());
            state.output_bytes += block.output.len();
            text.append(&mut block.output);
            while state.output_bytes > MOST_OUTPUT_BYTES && state.outputs.len() > 1 {
                state.output_bytes -= state.outputs.pop_last().map_or(0, |(_, text)| text.len());
            }
            self.write(state, state.first_parked.unwrap_or(state.turn));
        }
    }

    /// Writes what the blocks up to `last` have printed, but nothing after the block that has faulted.
    fn write(&self, state: &mut State, last: u64) {
        let is_due = |number: u64| number <= last.min(self.faulted.load(Relaxed));
        while let Some(text) = state.outputs.first_entry().filter(|first| is_due(*first.key())).map(|it| it.remove()) {
            let kept = &text[..text.len().min(MOST_OUTPUT_BYTES - state.written_bytes)];
            state.output_bytes -= text.len();
            state.written_bytes += kept.len();
            if let Err(error) = self.output.lock().unwrap_or_else(PoisonError::into_inner).write_all(kept) {
                state
                    .fault
                    .get_or_insert(Fault::new(FaultKind::Limit, format!("cannot write the kernel's output: {error}")));
            }
        }
    }

    fn settle(&self, resident: &mut Resident, outcome: Outcome<Pause>) -> Pause {
        let number = resident.number;
        self.collect_output(number, &mut resident.block);
        outcome.unwrap_or_else(|stop| {
            let Stop::Fault(report) = stop else { unreachable!("a block handles its own waits") };
            let mut state = self.lock();
            if self.faulted.fetch_min(number, Relaxed) > number {
                state.fault = Some(self.grid.locate(*report, number));
            }
            Pause::Abandoned
        })
    }

    fn await_turn(&self, number: u64) {
        let mut state = self.lock();
        state.waiters += 1;
        let waited = self.turned.wait_while(state, |state| state.turn != number);
        waited.unwrap_or_else(PoisonError::into_inner).waiters -= 1;
    }

    fn pass(&self, number: u64) {
        let state = &mut *self.lock();
        state.passed.insert(number);
        while state.passed.remove(&state.turn) {
            state.turn += 1;
        }
        self.write(state, state.first_parked.unwrap_or(state.turn));
        if state.waiters > 0 {
            self.turned.notify_all();
        }
    }

    /// Parks the block whose turn it is, and makes room for the next.
    fn park(&self, resident: Resident, counters: &mut [Counters]) {
        let bytes = 128 * u64::from(self.grid.rows * self.grid.warps()) + 16 * self.grid.shared_bytes;
        let room = self.grid.resident_blocks().min(MOST_PARKED_BYTES / bytes.max(1)).max(1);
        self.lock().first_parked.get_or_insert(resident.number);
        self.lock().parked.push(resident);
        self.resume_parked(counters, room as usize - 1);
    }

    /// Runs the parked blocks until at most `most` are left.
    fn resume_parked(&self, counters: &mut [Counters], most: usize) {
        let mut parked = std::mem::take(&mut self.lock().parked);
        let mut patience = PATIENCE;
        while parked.len() > most && self.faulted.load(Relaxed) == u64::MAX {
            let (mut has_changed, mut all_stuck) = (false, true);
            parked.retain_mut(|resident| {
                let before = resident.block.global_changes;
                let pause = self.run(resident, counters, patience);
                has_changed |= resident.block.global_changes != before;
                all_stuck &= matches!(pause, Pause::Stuck);
                matches!(pause, Pause::Polling | Pause::Stuck)
            });
            if all_stuck && !has_changed {
                let deadlock = parked[0].deadlock(self.grid);
                self.settle(&mut parked[0], Err(deadlock));
            }
            // Proving a block stuck takes it longer than parking it.
            patience = if has_changed { PATIENCE } else { patience.saturating_mul(2) };
        }
        self.lock().parked = parked;
    }
}
