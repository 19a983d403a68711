//! Calls, and the local memory that holds their frames.
//!
//! Each function has rows of registers of its own, so a call saves nothing unless it is recursive.

use super::warp::{Path, State};
use super::{Context, GARBAGE, Mask, Outcome, Warp, lanes};
use crate::decode::{Call, FUNCTIONS, Function, Preset, Slot, Step};
use crate::fault::FaultKind;
use crate::instructions::Builtin;

/// The most local memory that a thread can have.
pub(crate) const LOCAL_BYTES: u32 = 512 << 10;
/// The first local address, which is not null.
const START: u32 = 1 << 16;
const DEEPEST_CALL: usize = 1024;

#[derive(Clone, PartialEq)]
pub(super) struct Frame {
    function: u32,
    /// The instruction that called it.
    call: u32,
    /// Offsets in local memory: the top of the stack before the call, and the frame.
    top: u32,
    base: u32,
    /// Whether the function's registers are saved on the stack, after the frame.
    is_recursive: bool,
}

/// Each lane's stack.
#[derive(Default)]
pub(crate) struct Local([Vec<u8>; 32]);

impl Local {
    /// The bytes at a local address, if they are on the stack.
    #[inline]
    pub fn bytes(&mut self, lane: usize, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.0[lane].get_mut(address.checked_sub(START.into())? as usize..)?.get_mut(..bytes)
    }

    #[cold]
    pub fn explain(&self, lane: usize, address: u64, bytes: usize) -> String {
        let (offset, size) = (address.wrapping_sub(START.into()) as i64, self.0[lane].len());
        format!("an access of {bytes} bytes at offset {offset} of the thread's local memory, which has {size} bytes")
    }
}

impl Warp {
    /// Gives `members` a frame for `function` at the offset `base`.
    pub(super) fn enter(&mut self, function: &Function, members: Mask, base: u32) {
        for lane in lanes(members) {
            self.local.0[lane].resize((base + function.frame_bytes) as usize, (GARBAGE >> 24) as u8);
        }
        for &(register, preset) in &function.presets {
            if let Preset::Frame(offset) = preset {
                self.registers.set(register, members, &[offset.wrapping_add((START + base).into()); 32]);
            }
        }
    }

    fn read_slot(&self, slot: Slot, lane: usize, base: u32) -> Vec<u8> {
        match slot {
            Slot::Register(register) => {
                register.rows().flat_map(|row| self.registers.row(row)[lane].to_le_bytes()).collect()
            }
            Slot::Frame { offset, bytes } => self.local.0[lane][(base + offset) as usize..][..bytes as usize].to_vec(),
        }
    }

    fn write_slot(&mut self, slot: Slot, lane: usize, base: u32, mut value: Vec<u8>) {
        value.resize(slot.bytes().next_multiple_of(4), 0);
        match slot {
            Slot::Register(register) => self.restore(register.rows(), lane, &value),
            Slot::Frame { offset, bytes } => {
                self.local.0[lane][(base + offset) as usize..][..bytes as usize]
                    .copy_from_slice(&value[..slot.bytes()]);
            }
        }
    }

    fn restore(&mut self, rows: std::ops::Range<u32>, lane: usize, bytes: &[u8]) {
        for (row, &word) in rows.zip(bytes.as_chunks().0) {
            self.registers.row_mut(row)[lane] = u32::from_le_bytes(word);
        }
    }
}

impl Path {
    fn frame_base(&self) -> u32 {
        self.frames.last().map_or(0, |frame| frame.base)
    }
}

impl Context<'_> {
    pub(super) fn call(&mut self, call: &Call, path: &mut Path) -> Outcome {
        let index = self.callee(call, path)?;
        let callee = &self.grid.program.functions[index as usize];
        let arguments = |warp: &Warp, lane| -> Vec<_> {
            call.arguments.iter().map(|&slot| warp.read_slot(slot, lane, path.frame_base())).collect()
        };
        if let Some(builtin) = Builtin::named(&callee.name, callee.arguments.len()).filter(|_| callee.code.is_empty()) {
            for lane in lanes(self.active) {
                let result = builtin.call(self, lane, &arguments(self.warp, lane))?.to_le_bytes();
                call.results
                    .iter()
                    .for_each(|&slot| self.warp.write_slot(slot, lane, path.frame_base(), result.into()));
            }
            path.pc += 1;
            return Ok(());
        }

        let top = self.warp.local.0[self.first_lane()].len() as u32;
        let base = top.next_multiple_of(callee.frame_alignment);
        let is_recursive = path.frames.iter().any(|frame| frame.function == index);
        let saved = if is_recursive { callee.rows.clone() } else { 0..0 };
        if path.frames.len() == DEEPEST_CALL || base + callee.frame_bytes + 4 * saved.len() as u32 > LOCAL_BYTES {
            let message = format!("stack overflow: a thread has {LOCAL_BYTES} bytes, for at most {DEEPEST_CALL} calls");
            return Err(self.fault(FaultKind::Limit, self.first_lane(), message));
        }
        let before: Vec<_> = lanes(self.active)
            .map(|lane| {
                let registers = saved.clone().flat_map(|row| self.warp.registers.row(row)[lane].to_le_bytes());
                (lane, arguments(self.warp, lane), registers.collect::<Vec<_>>())
            })
            .collect();
        self.warp.enter(callee, self.active, base);
        for (lane, values, registers) in before {
            self.warp.local.0[lane].extend(registers);
            callee
                .arguments
                .iter()
                .zip(values)
                .for_each(|(&slot, value)| self.warp.write_slot(slot, lane, base, value));
        }
        path.frames.push(Frame { function: index, call: self.pc, top, base, is_recursive });
        path.pc = callee.code.start;
        Ok(())
    }

    /// The function that the first lane calls. Lanes that call another are left to try again.
    fn callee(&mut self, call: &Call, path: &mut Path) -> Outcome<u32> {
        let Some(pointer) = call.pointer else { return Ok(call.function) };
        let addresses = self.get::<u64>(pointer);
        let address = addresses[self.first_lane()];
        let others = lanes(self.active).filter(|&lane| addresses[lane] != address).fold(0, |all, lane| all | 1 << lane);
        self.warp.add(Path { lanes: others, state: State::Ready, ..path.clone() });
        self.active &= !others;
        path.lanes = self.active;

        let index = address.wrapping_sub(FUNCTIONS) / 16;
        let callee = self.grid.program.functions.get(index as usize).filter(|_| address.is_multiple_of(16));
        let complaint = match callee {
            Some(callee) if self.grid.functions.iter().any(|&known| std::ptr::eq(known, callee)) => {
                call.mismatch(callee)
            }
            _ => Some(format!("{address:#x} is not the address of a function")),
        };
        complaint.map_or(Ok(index as u32), |message| Err(self.fault(FaultKind::Undefined, self.first_lane(), message)))
    }

    pub(super) fn return_from(&mut self, path: &mut Path) {
        let frame = path.frames.pop().expect("only a function returns, and only a call enters one");
        let program = self.grid.program;
        let callee = &program.functions[frame.function as usize];
        let Step::Call(call) = &program.code[frame.call as usize].step else { unreachable!("frames come from calls") };
        for lane in lanes(self.active) {
            let values: Vec<_> =
                callee.results.iter().map(|&slot| self.warp.read_slot(slot, lane, frame.base)).collect();
            if frame.is_recursive {
                let saved = self.warp.local.0[lane].split_off((frame.base + callee.frame_bytes) as usize);
                self.warp.restore(callee.rows.clone(), lane, &saved);
            }
            self.warp.local.0[lane].truncate(frame.top as usize);
            for (&slot, value) in call.results.iter().zip(values) {
                self.warp.write_slot(slot, lane, path.frame_base(), value);
            }
        }
        path.pc = frame.call + 1;
    }
}
