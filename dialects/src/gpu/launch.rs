//! Running a kernel in the interpreter.
//!
//! Of the threads that can go on, the lowest always does. So each warp runs up to the next barrier before the next warp
//! starts, which is a legal schedule that shows a missing barrier at once, and is the same on every run.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::mpsc::{Receiver, Sender, channel};

use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{Diagnostic, Ir, Op, Result};

use super::built_map::with_maps;
use super::coroutine::{Baton, BlockStates, Gathered, Group, Pause, Resume, Thread, Wait};
use super::{Resources, WARP_SIZE, races};
use crate::llvm::Access;

/// Runs `kernel`, a `gpu.func`, on each block of `grid` in turn, with the memory, output and fuel of `machine`. It
/// builds the kernel's tensor maps, which are not among the `arguments`.
pub fn launch(machine: &mut Machine, kernel: &Ir, arguments: &[Datum], grid: [u32; 3]) -> Result {
    let Some(resources) = Resources::of(kernel) else {
        return Err(
            kernel.error(kernel.root(), "a kernel can be run only if its `nvvm.reqntid` is a row of whole warps")
        );
    };
    let arguments = &with_maps(kernel, arguments).map_err(|error| error.at(kernel.location(kernel.root())))?;
    let module = machine.module;
    std::thread::scope(|scope| {
        let (pause, paused) = channel();
        let mut resumers = Vec::new();
        for number in 0..resources.warps * WARP_SIZE {
            let (resume, resumed) = channel();
            let thread = Thread { number, block: [0; 3], grid, pause: pause.clone(), resumed };
            let spawned =
                std::thread::Builder::new().spawn_scoped(scope, move || thread.run(module, kernel, arguments));
            spawned.map_err(|error| Diagnostic::new(format!("cannot start a thread of the kernel: {error}")))?;
            resumers.push(resume);
        }
        let mut scheduler =
            Scheduler { machine, kernel, resumers, paused, block: [0; 3], shared: 0, accesses: Vec::new() };
        let [columns, rows, layers] = grid;
        let mut blocks = (0..layers).flat_map(|z| (0..rows).flat_map(move |y| (0..columns).map(move |x| [x, y, z])));
        blocks.try_for_each(|block| scheduler.run_block(block, resources.shared_bytes))
    })
}

struct Scheduler<'a, 'ir> {
    machine: &'a mut Machine<'ir>,
    kernel: &'a Ir,
    resumers: Vec<Sender<Resume>>,
    paused: Receiver<Option<Pause>>,
    block: [u32; 3],
    shared: u64,
    /// What each thread has touched since the last barrier.
    accesses: Vec<(u32, Access)>,
}

impl Scheduler<'_, '_> {
    fn run_block(&mut self, block: [u32; 3], shared_bytes: u32) -> Result {
        self.block = block;
        self.shared = self.machine.memory.allocate("shared memory", shared_bytes as usize)?;
        self.machine.state::<BlockStates>().clear();
        let ended = self.run_threads();
        // A race is the likely cause of whatever else went wrong.
        races::check(self.kernel, &take(&mut self.accesses)).and(ended)?;
        self.machine.memory.free(self.shared).map(drop)
    }

    fn run_threads(&mut self) -> Result {
        let threads = 0..self.resumers.len();
        let mut waits: Vec<Wait> = threads.clone().map(|_| Wait::End).collect();
        let mut ready: BTreeMap<usize, Gathered> =
            threads.clone().map(|thread| (thread, Gathered::default())).collect();
        loop {
            let mut has_moved = false;
            while let Some((thread, gathered)) = ready.pop_first() {
                waits[thread] = self.run_thread(thread, gathered)?;
                has_moved |= !matches!(waits[thread], Wait::Poll { is_retry: true, .. });
                ready.extend(self.meet(&mut waits, thread)?);
            }
            let polling = threads.clone().filter(|&thread| matches!(waits[thread], Wait::Poll { .. }));
            ready.extend(polling.map(|thread| (thread, Gathered::default())));
            if ready.is_empty() || !has_moved {
                return self.check_ended(&waits);
            }
        }
    }

    /// If `thread` is the last to reach a meeting, gives its members with what they brought.
    fn meet(&mut self, waits: &mut [Wait], thread: usize) -> Result<Vec<(usize, Gathered)>> {
        let Wait::Meeting { op, group, .. } = waits[thread] else { return Ok(Vec::new()) };
        let size = group.size(waits.len());
        let first = thread - thread % size;
        if !(first..first + size).rev().all(|member| is_at(waits.get(member), op)) {
            return Ok(Vec::new());
        } else if group == Group::Block {
            races::check(self.kernel, &take(&mut self.accesses))?;
        }
        let leave = |wait: &mut Wait| match std::mem::replace(wait, Wait::End) {
            Wait::Meeting { sent, .. } => sent,
            _ => unreachable!("every member is at the meeting"),
        };
        let gathered: Gathered = waits[first..first + size].iter_mut().map(leave).collect();
        Ok((first..first + size).map(|member| (member, gathered.clone())).collect())
    }

    fn run_thread(&mut self, thread: usize, gathered: Gathered) -> Result<Wait> {
        let resume = Resume { baton: Baton::take(self.machine), block: self.block, shared: self.shared, gathered };
        let paused = self.resumers[thread].send(resume).ok().and_then(|()| self.paused.recv().ok()?);
        let Pause { baton, accesses, wait } = paused.expect("a thread lives as long as its launch");
        baton.give(self.machine);
        self.accesses.extend(accesses.into_iter().map(|access| (thread as u32, access)));
        let place = || format!("in thread {thread} of block {:?}", self.block);
        wait.map_err(|error| error.note(self.kernel.location(self.kernel.root()), place()))
    }

    /// When no thread can go on, one that has not ended would hang. The narrowest wait is blamed.
    fn check_ended(&self, waits: &[Wait]) -> Result {
        let waiting = waits.iter().enumerate().filter_map(|(thread, wait)| match *wait {
            Wait::Meeting { op, group, .. } => Some((group.size(waits.len()), thread, op)),
            Wait::Poll { op, .. } => Some((1, thread, op)),
            Wait::End => None,
        });
        let Some((size, thread, op)) = waiting.min_by_key(|&(size, ..)| size) else { return Ok(()) };
        let (name, first, lanes) = (self.kernel.name(op), thread - thread % size, WARP_SIZE as usize);
        let is_absent = |&member: &usize| !is_at(waits.get(member), op);
        let message = match (first..first + size).find(is_absent).filter(|_| size > 1) {
            None => format!("deadlock: thread {thread} waits at this `{name}` for ever"),
            Some(absent) if absent % lanes == 0 && (absent..absent + lanes).all(|member| is_absent(&member)) => {
                format!("divergent `{name}`: warp {} does not reach it", absent / lanes)
            }
            Some(absent) => format!("divergent `{name}`: lane {} does not reach it", absent % lanes),
        };
        Err(self.kernel.error(op, message))
    }
}

fn is_at(wait: Option<&Wait>, meeting: Op) -> bool {
    matches!(wait, Some(&Wait::Meeting { op, .. }) if op == meeting)
}
