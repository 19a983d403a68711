//! One thread of a kernel in the interpreter, and the ways in which it waits for the others.
//!
//! Each has a real thread, used as a coroutine: only the one that holds the memory runs, and it hands the memory back to
//! the [scheduler](super::launch) when it has to wait.

use std::any::Any;
use std::mem::take;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use tegula_ir::interp::{Datum, Machine, Memory, Scalar};
use tegula_ir::{Diagnostic, Env, Ir, Op, Result, bail};

use super::WARP_SIZE;
use crate::llvm::{Access, Device};

/// Threads that run an op together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    Warp,
    /// Four warps, the first at a multiple of four.
    Warpgroup,
    /// The whole block. Meeting it is a barrier, which orders memory.
    Block,
}

impl Group {
    /// The number of members, in a block of `threads`.
    pub(super) fn size(self, threads: usize) -> usize {
        match self {
            Self::Warp => WARP_SIZE as usize,
            Self::Warpgroup => 4 * WARP_SIZE as usize,
            Self::Block => threads,
        }
    }
}

/// What each member of a group brought to a meeting, in order.
pub(crate) type Gathered = Arc<[Vec<Scalar>]>;

/// Why a thread has stopped.
pub(super) enum Wait {
    Meeting {
        op: Op,
        group: Group,
        sent: Vec<Scalar>,
    },
    /// For something that another thread must do. If it `is_retry`, the thread has done nothing since it last stopped.
    Poll {
        op: Op,
        is_retry: bool,
    },
    End,
}

/// What the ops of one block keep between them, by type.
pub(super) type BlockStates = Vec<Box<dyn Any + Send>>;

/// The part of a machine that the running thread holds.
pub(super) struct Baton {
    memory: Memory,
    output: String,
    fuel: u64,
    states: BlockStates,
}

impl Baton {
    pub(super) fn take(machine: &mut Machine) -> Self {
        let states = take(machine.state());
        Self { memory: take(&mut machine.memory), output: take(&mut machine.output), fuel: machine.fuel, states }
    }

    pub(super) fn give(self, machine: &mut Machine) {
        (machine.memory, machine.output, machine.fuel) = (self.memory, self.output, self.fuel);
        *machine.state() = self.states;
    }
}

pub(super) struct Resume {
    pub(super) baton: Baton,
    pub(super) block: [u32; 3],
    pub(super) shared: u64,
    pub(super) gathered: Gathered,
}

pub(super) struct Pause {
    pub(super) baton: Baton,
    pub(super) accesses: Vec<Access>,
    pub(super) wait: Result<Wait>,
}

/// One thread of a block, as the state of its machine.
pub(crate) struct Thread {
    pub(crate) number: u32,
    pub(super) block: [u32; 3],
    pub(super) grid: [u32; 3],
    /// Nothing is sent in place of a pause when the thread goes, so that its panic cannot leave the scheduler waiting.
    pub(super) pause: Sender<Option<Pause>>,
    pub(super) resumed: Receiver<Resume>,
}

impl Thread {
    /// The thread that is running an op.
    pub(crate) fn of<'a>(env: &'a mut Env) -> Result<&'a Self> {
        let name = env.ir.name(env.op());
        let Some(thread) = env.machine.state::<Option<Self>>() else {
            bail!("`{name}` can run only in a kernel launch")
        };
        Ok(thread)
    }

    /// Stops until the whole `group` is at the running op, and gives what each member `sent`.
    pub(crate) fn gather(env: &mut Env, group: Group, sent: Vec<Scalar>) -> Result<Gathered> {
        Self::wait(env, Wait::Meeting { op: env.op(), group, sent })
    }

    /// Lets the other threads run until `is_done` holds. If it never can, the launch ends with a deadlock.
    pub(crate) fn poll(env: &mut Env, mut is_done: impl FnMut(&mut Env) -> Result<bool>) -> Result {
        let mut is_retry = false;
        while !is_done(env)? {
            Self::wait(env, Wait::Poll { op: env.op(), is_retry })?;
            is_retry = true;
        }
        Ok(())
    }

    /// The `T` that all the threads of the block share. In each block it starts as the default.
    pub(crate) fn block_state<'a, T: Any + Default + Send>(env: &'a mut Env) -> &'a mut T {
        let states = env.machine.state::<BlockStates>();
        if !states.iter().any(|state| state.is::<T>()) {
            states.push(Box::new(T::default()));
        }
        states.iter_mut().find_map(|state| state.downcast_mut()).expect("it was added if missing")
    }

    fn wait(env: &mut Env, wait: Wait) -> Result<Gathered> {
        Self::of(env)?;
        Self::pause(env.machine, Ok(wait));
        Self::resume(env.machine).ok_or_else(|| Diagnostic::new("the launch has ended"))
    }

    pub(super) fn run(self, module: &Ir, kernel: &Ir, arguments: &[Datum]) {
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

    fn resume(machine: &mut Machine) -> Option<Gathered> {
        let thread = machine.state::<Option<Self>>().as_mut()?;
        let Resume { baton, block, shared, gathered } = thread.resumed.recv().ok()?;
        thread.block = block;
        baton.give(machine);
        *machine.state() = Some(Device { shared, accesses: Vec::new() });
        Some(gathered)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.pause.send(None).ok();
    }
}
