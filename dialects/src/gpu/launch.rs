//! Running a kernel in the interpreter, with a real thread for each of a block's threads.
//!
//! The threads are coroutines: only the one that holds the memory runs, and it hands the memory back when it reaches a
//! barrier, a shuffle or its end. Each warp runs up to the next barrier before the next warp starts, which is a legal
//! schedule that shows a missing barrier at once, and is the same on every run.

use std::mem::take;
use std::sync::mpsc::{Receiver, Sender, channel};

use tegula_ir::interp::{Datum, Machine, Memory, Scalar};
use tegula_ir::{Diagnostic, Env, Ir, Op, Result, bail};

use super::{Resources, WARP_SIZE, races};
use crate::llvm::{Access, Device};

/// Runs `kernel`, a `gpu.func`, on each block of `grid` in turn, with the memory, output and fuel of `machine`.
pub fn launch(machine: &mut Machine, kernel: &Ir, arguments: &[Datum], grid: [u32; 3]) -> Result {
    let Some(resources) = Resources::of(kernel) else {
        return Err(
            kernel.error(kernel.root(), "a kernel can be run only if its `nvvm.reqntid` is a row of whole warps")
        );
    };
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

/// Why a thread has stopped.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Barrier(Op),
    Shuffle { op: Op, value: Scalar, lane: u32 },
    End,
}

impl Wait {
    fn op(self) -> Option<Op> {
        if let Self::Barrier(op) | Self::Shuffle { op, .. } = self { Some(op) } else { None }
    }
}

/// The part of a machine that the running thread holds.
struct Baton {
    memory: Memory,
    output: String,
    fuel: u64,
}

impl Baton {
    fn take(machine: &mut Machine) -> Self {
        Self { memory: take(&mut machine.memory), output: take(&mut machine.output), fuel: machine.fuel }
    }

    fn give(self, machine: &mut Machine) {
        (machine.memory, machine.output, machine.fuel) = (self.memory, self.output, self.fuel);
    }
}

struct Resume {
    baton: Baton,
    block: [u32; 3],
    shared: u64,
    received: Scalar,
}

struct Pause {
    baton: Baton,
    accesses: Vec<Access>,
    wait: Result<Wait>,
}

/// One thread of a block, as the state of its machine.
pub(super) struct Thread {
    pub(super) number: u32,
    pub(super) block: [u32; 3],
    pub(super) grid: [u32; 3],
    /// Nothing is sent in place of a pause when the thread goes, so that its panic cannot leave the scheduler waiting.
    pause: Sender<Option<Pause>>,
    resumed: Receiver<Resume>,
}

impl Thread {
    /// The thread that is running an op.
    pub(super) fn of<'a>(env: &'a mut Env) -> Result<&'a Self> {
        let name = env.ir.name(env.op());
        let Some(thread) = env.machine.state::<Option<Self>>() else {
            bail!("`{name}` can run only in a kernel launch")
        };
        Ok(thread)
    }

    /// Stops until the other threads have caught up, and gives what a shuffle sent.
    pub(super) fn wait(env: &mut Env, wait: Wait) -> Result<Scalar> {
        Self::of(env)?;
        Self::pause(env.machine, Ok(wait));
        Self::resume(env.machine).ok_or_else(|| Diagnostic::new("the launch has ended"))
    }

    fn run(self, module: &Ir, kernel: &Ir, arguments: &[Datum]) {
        let mut machine = Machine::new(module);
        *machine.state() = Some(self);
        while Self::resume(&mut machine).is_some() {
            let ended = machine.call(kernel, arguments);
            Self::pause(&mut machine, ended.map(|_| Wait::End));
        }
    }

    fn pause(machine: &mut Machine, wait: Result<Wait>) {
        let accesses = machine.state::<Option<Device>>().take().map_or_else(Vec::new, |device| device.accesses);
        let pause = Pause { baton: Baton::take(machine), accesses, wait };
        // The scheduler is gone if another thread has failed.
        machine.state::<Option<Self>>().as_ref().and_then(|thread| thread.pause.send(Some(pause)).ok());
    }

    fn resume(machine: &mut Machine) -> Option<Scalar> {
        let thread = machine.state::<Option<Self>>().as_mut()?;
        let Resume { baton, block, shared, received } = thread.resumed.recv().ok()?;
        thread.block = block;
        baton.give(machine);
        *machine.state() = Some(Device { shared, accesses: Vec::new() });
        Some(received)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.pause.send(None).ok();
    }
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
        loop {
            let firsts = (0..self.resumers.len() as u32).step_by(WARP_SIZE as usize);
            let waits = firsts.map(|first| self.run_warp(first)).collect::<Result<Vec<_>>>();
            // A race is the likely cause of whatever else went wrong.
            races::check(self.kernel, &take(&mut self.accesses))?;
            if self.meeting(&waits?, "warp")?.is_none() {
                return self.machine.memory.free(self.shared).map(drop);
            }
        }
    }

    /// Runs the warp of thread `first` up to a barrier or its end.
    fn run_warp(&mut self, first: u32) -> Result<Wait> {
        let mut received = vec![Scalar::POISON; WARP_SIZE as usize];
        loop {
            let waits: Vec<Wait> =
                (first..).zip(received).map(|(thread, sent)| self.run_thread(thread, sent)).collect::<Result<_>>()?;
            self.meeting(&waits, "lane")?;
            let shuffle = |wait| if let Wait::Shuffle { value, lane, .. } = wait { Some((value, lane)) } else { None };
            let Some(sent) = waits.iter().copied().map(shuffle).collect::<Option<Vec<_>>>() else {
                return Ok(waits[0]);
            };
            received = sent.iter().map(|&(_, lane)| sent[lane as usize].0).collect();
        }
    }

    fn run_thread(&mut self, thread: u32, received: Scalar) -> Result<Wait> {
        let resume = Resume { baton: Baton::take(self.machine), block: self.block, shared: self.shared, received };
        let paused = self.resumers[thread as usize].send(resume).ok().and_then(|()| self.paused.recv().ok()?);
        let Pause { baton, accesses, wait } = paused.expect("a thread lives as long as its launch");
        baton.give(self.machine);
        self.accesses.extend(accesses.into_iter().map(|access| (thread, access)));
        let place = || format!("in thread {thread} of block {:?}", self.block);
        wait.map_err(|error| error.note(self.kernel.location(self.kernel.root()), place()))
    }

    /// The op that all of `waits` are at, or nothing if they have all ended. Anything else would hang.
    fn meeting(&self, waits: &[Wait], member: &str) -> Result<Option<Op>> {
        let Some(op) = waits.iter().find_map(|wait| wait.op()) else { return Ok(None) };
        let Some(absent) = waits.iter().position(|wait| wait.op() != Some(op)) else { return Ok(Some(op)) };
        Err(self.kernel.error(op, format!("divergent `{}`: {member} {absent} does not reach it", self.kernel.name(op))))
    }
}
