//! What an instruction sees while it runs: its warp, its block, global memory and its counters.

use super::{Actor, Block, Grid, Lanes, Mask, Register, Value, Warp, lanes};
use crate::decode::{Address, Instruction};
use crate::fault::FaultKind;
use crate::memory::Buffer;
use crate::profile::Counters;

/// Why an instruction did not complete.
#[derive(Debug)]
pub(crate) enum Stop {
    /// It is tried again later, and counted once. The text ends the sentence "it waits for ...".
    Wait(&'static str),
    /// It is tried again once the rest of its warp has come to it.
    Converge,
    /// It is tried again when it is this block's turn to synchronise through global memory.
    Turn,
    Fault(Box<Report>),
}

/// A [`crate::Fault`] whose sites are still numbers.
#[derive(Debug)]
pub(crate) struct Report {
    pub kind: FaultKind,
    pub message: String,
    /// Each is a thread of the block and an instruction.
    pub sites: Vec<(u32, u32)>,
}

pub(crate) type Outcome<T = ()> = Result<T, Stop>;

impl Stop {
    #[cold]
    pub fn fault(kind: FaultKind, thread: u32, pc: u32, message: impl Into<String>) -> Self {
        Self::Fault(Box::new(Report { kind, message: message.into(), sites: vec![(thread, pc)] }))
    }

    /// Adds another thread that took part in the fault.
    pub fn and(mut self, thread: u32, pc: u32) -> Self {
        if let Self::Fault(report) = &mut self {
            report.sites.push((thread, pc));
        }
        self
    }
}

pub(crate) struct Context<'a> {
    pub warp: &'a mut Warp,
    pub block: &'a mut Block,
    pub grid: &'a Grid<'a>,
    /// The lanes that execute the instruction: never none.
    pub active: Mask,
    /// The index of the instruction in the module.
    pub pc: u32,
    /// By instruction.
    pub(super) counters: &'a mut [Counters],
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub fn get<T: Value>(&self, register: Register) -> Lanes<T> {
        self.warp.registers.get(register)
    }

    /// Writes the active lanes.
    #[inline(always)]
    pub fn set<T: Value>(&mut self, register: Register, values: &Lanes<T>) {
        self.warp.registers.set(register, self.active, values);
    }

    /// The address of each lane. One with a 32-bit base wraps at 32 bits.
    #[inline(always)]
    pub fn addresses(&self, address: Address) -> Lanes<u64> {
        let width = if address.base.bits > 32 { u64::MAX } else { u32::MAX.into() };
        let mut addresses = self.get::<u64>(address.base);
        addresses.iter_mut().for_each(|base| *base = base.wrapping_add_signed(address.offset) & width);
        addresses
    }

    pub fn instruction(&self) -> &'a Instruction {
        &self.grid.program.code[self.pc as usize]
    }

    /// The index in the block of one of this warp's threads.
    #[inline]
    pub fn thread(&self, lane: usize) -> u32 {
        32 * self.warp.index + lane as u32
    }

    pub fn first_lane(&self) -> usize {
        self.active.trailing_zeros() as usize % 32
    }

    /// The counters of this instruction.
    #[inline]
    pub fn counters(&mut self) -> &mut Counters {
        &mut self.counters[self.pc as usize]
    }

    #[cold]
    pub fn fault(&self, kind: FaultKind, lane: usize, message: impl Into<String>) -> Stop {
        Stop::fault(kind, self.thread(lane), self.pc, message)
    }

    /// For `.aligned` instructions: waits until every lane that has not exited is active.
    #[inline]
    pub fn converge(&self) -> Outcome {
        if self.active == self.warp.live { Ok(()) } else { Err(Stop::Converge) }
    }

    /// As [`Self::converge`], for instructions in which each of the 32 lanes has a part.
    #[inline]
    pub fn whole_warp(&self) -> Outcome {
        self.converge()?;
        if self.active == super::ALL {
            return Ok(());
        }
        let message = "the instruction needs all 32 threads of a warp, but some have exited or do not exist";
        Err(self.fault(FaultKind::DivergentBarrier, self.first_lane(), message))
    }

    /// The value of an operand that all active lanes must agree on.
    pub fn uniform(&self, register: Register, what: &str) -> Outcome<u64> {
        let values = self.get::<u64>(register);
        let first = values[self.first_lane()];
        match lanes(self.active).find(|&lane| values[lane] != first) {
            Some(lane) => Err(self.fault(FaultKind::Undefined, lane, format!("the warp disagrees on {what}"))),
            None => Ok(first),
        }
    }

    /// Says that the instruction looked for something that another thread may change, so that a loop around it lets
    /// the others run.
    #[inline]
    pub fn poll(&mut self) {
        self.warp.polled = true;
    }

    /// Says that state outside registers and memory has changed, so that a loop around this is no deadlock.
    #[inline]
    pub fn progress(&mut self) {
        self.block.changes += 1;
    }

    /// `alignment` is a power of two.
    #[inline]
    pub fn check_alignment(&self, lane: usize, address: u64, alignment: usize) -> Outcome {
        if address & (alignment as u64 - 1) == 0 {
            return Ok(());
        }
        let message = format!("address {address:#x} is not a multiple of {alignment}");
        Err(self.fault(FaultKind::Misaligned, lane, message))
    }

    /// Some lanes of this warp at this instruction, as the maker of an access to shared memory.
    #[inline]
    pub fn actor(&self, lanes: Mask) -> Actor {
        Actor { warp: self.warp.index as u8, lanes, pc: self.pc, ..Actor::default() }
    }

    /// The buffer that allows an access to global memory.
    #[inline]
    pub fn buffer(&self, lane: usize, address: u64, bytes: usize, writing: bool) -> Outcome<&'a Buffer> {
        let memory = self.grid.memory;
        let outside = || self.fault(FaultKind::OutOfBounds, lane, memory.explain(address, bytes, writing));
        memory.find(address, bytes, writing).ok_or_else(outside)
    }

    /// Checks bounds, but neither checks alignment nor counts.
    pub fn read_global(&self, lane: usize, address: u64, bytes: &mut [u8]) -> Outcome {
        self.buffer(lane, address, bytes.len(), false)?.read(address, bytes);
        Ok(())
    }

    /// Checks bounds, but neither checks alignment nor counts.
    pub fn write_global(&mut self, lane: usize, address: u64, bytes: &[u8]) -> Outcome {
        let changed = self.buffer(lane, address, bytes.len(), true)?.write(address, bytes);
        self.block.global_changes += u64::from(changed);
        Ok(())
    }

    /// Comes before any effect of an atomic or volatile access to global memory. Blocks make those in a fixed order.
    #[inline]
    pub fn take_turn(&mut self) -> Outcome {
        self.block.global_polls += u64::from(self.block.has_turn);
        if self.block.has_turn { Ok(()) } else { Err(Stop::Turn) }
    }
}
