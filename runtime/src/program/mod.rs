//! Launches that are strung together, with the memory between them.
//!
//! A [`Program`] is a list of steps over [`Slot`]s. Building one takes neither memory nor a device. A run takes each
//! temporary from a pool just before its first step, and gives it back after its last, so the next finds it in cache:
//!
//! ```text
//! x = input     w = weight     t, u, y = temporary
//! t = product(x, w)            takes a block
//! u = softmax(t)               takes another, and gives back t's
//! y = product(u, w)            takes t's again
//! output y
//! ```
//!
//! Each view is checked against its slot when its step is added, and each input when the program runs. As everywhere,
//! a kernel is trusted to keep within what it is given.

#![allow(unsafe_code, reason = "kernels are given the addresses of memory")]

mod code;
mod launch;
mod memory;
mod pool;
mod run;
mod sharing;
mod view;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::code::Executable;
pub(crate) use self::launch::Launch;
pub use self::memory::{Memory, Place};
pub use self::pool::Usage;
pub(crate) use self::pool::{ALIGNMENT, Pool};
pub use self::sharing::threads;
pub use self::view::{Operand, View};
use crate::{Error, Result, error};

/// Some memory of one [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot(usize);

/// Where a slot's memory comes from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Input,
    Weight(Memory),
    Temporary,
}

#[derive(Clone, Debug)]
pub(crate) struct Storage {
    pub(crate) origin: Origin,
    pub(crate) bytes: usize,
    /// What its kernels take its address to be a multiple of.
    alignment: usize,
    /// The position of the last step that needs it, or [`KEPT`].
    last_step: usize,
}

/// The last step of an output.
const KEPT: usize = usize::MAX;

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Launch(Launch),
    Copy { to: Slot, from: Slot },
    Check { flag: Slot, message: String },
}

/// Steps that make outputs of inputs and weights. Any number of threads may run it at once.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) slots: Vec<Storage>,
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<Slot>,
    /// The first misuse of a method that cannot fail, which each run reports.
    flaw: Option<Error>,
}

impl Program {
    /// The next of the inputs that a run is given, which must have at least so many bytes. It is only read.
    pub fn input(&mut self, bytes: usize) -> Slot {
        self.add_slot(Origin::Input, bytes)
    }

    /// Memory that is the same for each run. It is only read.
    pub fn weight(&mut self, memory: Memory) -> Slot {
        let bytes = memory.bytes();
        self.add_slot(Origin::Weight(memory), bytes)
    }

    /// Memory for steps to write. It is not cleared.
    pub fn temporary(&mut self, bytes: usize) -> Slot {
        self.add_slot(Origin::Temporary, bytes)
    }

    /// Adds a step that copies all the bytes of `from` to the start of the temporary `to`.
    pub fn copy(&mut self, to: Slot, from: Slot) {
        let checked = self.storage(to).and_then(|target| match (&target.origin, self.storage(from)?.bytes) {
            (Origin::Temporary, bytes) if bytes <= target.bytes => Ok(()),
            (Origin::Temporary, bytes) => Err(error!("a copy of {bytes} bytes does not fit in {}", target.bytes)),
            _ => Err(error!("a copy can only go to a temporary")),
        });
        if self.passes(checked) && to != from {
            self.add_step(Step::Copy { to, from });
        }
    }

    /// Adds a step at which a run fails with `message`, unless the first byte of `flag` is 1.
    pub fn check(&mut self, flag: Slot, message: String) {
        let checked = self.storage(flag).and_then(|storage| match storage.bytes {
            0 => Err(error!("the flag of a check has no bytes")),
            _ => Ok(()),
        });
        if self.passes(checked) {
            self.add_step(Step::Check { flag, message });
        }
    }

    /// Makes `slot` the next of what a run gives.
    pub fn output(&mut self, slot: Slot) {
        if self.passes(self.storage(slot).map(drop)) {
            self.slots[slot.0].last_step = KEPT;
            self.outputs.push(slot);
        }
    }

    /// The number of kernels that a run launches.
    pub fn launches(&self) -> usize {
        self.executables().count()
    }

    /// The code of each launch.
    pub fn executables(&self) -> impl Iterator<Item = &Arc<Executable>> {
        self.steps.iter().filter_map(|step| if let Step::Launch(launch) = step { Some(&launch.code) } else { None })
    }

    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Storage> {
        self.slots.iter().filter(|storage| matches!(storage.origin, Origin::Input))
    }

    pub(crate) fn storage(&self, slot: Slot) -> Result<&Storage> {
        self.slots.get(slot.0).ok_or_else(|| error!("the program has no slot {}", slot.0))
    }

    pub(crate) fn check_flaws(&self) -> Result<()> {
        self.flaw.clone().map_or(Ok(()), Err)
    }

    /// The same program, with what `replace` gives for each weight, which must be of the same size.
    pub(crate) fn map_weights(mut self, mut replace: impl FnMut(&Memory) -> Result<Memory>) -> Result<Self> {
        for storage in &mut self.slots {
            if let Origin::Weight(memory) = &mut storage.origin {
                *memory = replace(memory)?;
            }
        }
        Ok(self)
    }

    fn passes(&mut self, check: Result<()>) -> bool {
        check.map_err(|flaw| _ = self.flaw.get_or_insert(flaw)).is_ok()
    }

    fn add_slot(&mut self, origin: Origin, bytes: usize) -> Slot {
        self.slots.push(Storage { origin, bytes, alignment: 1, last_step: 0 });
        Slot(self.slots.len() - 1)
    }

    fn add_step(&mut self, step: Step) {
        let position = self.steps.len();
        for slot in step.slots() {
            let last_step = &mut self.slots[slot.0].last_step;
            *last_step = position.max(*last_step);
        }
        self.steps.push(step);
    }
}

impl Step {
    /// The slots that it uses, some perhaps twice.
    fn slots(&self) -> impl Iterator<Item = Slot> {
        let (own, words) = match *self {
            Self::Launch(ref launch) => ([None; 2], &launch.words[..]),
            Self::Copy { to, from } => ([Some(to), Some(from)], &[][..]),
            Self::Check { flag, .. } => ([Some(flag), None], &[][..]),
        };
        own.into_iter().flatten().chain(words.iter().filter_map(|word| word.slot()))
    }
}
