//! Checked memory.
//!
//! A pointer is a plain 64-bit number, so tiles of pointers and casts to integers need nothing special. Allocations
//! are 2^40 bytes apart, so the top bits of a stray address still say which one it was derived from.

use std::cell::{Cell, RefCell};

use super::Scalar;
use crate::limits::INTERPRETER_BUFFER_BYTES;
use crate::{Diagnostic, Result, Type, bail, ensure, truncate};

const SPACING_BITS: u32 = 40;
const MIDDLE: u64 = 1 << (SPACING_BITS - 1);

struct Allocation {
    name: String,
    bytes: Vec<u8>,
    /// Which bytes are uninitialised or hold poison. It is empty for a caller's buffer, which may never hold poison.
    poisoned: Vec<bool>,
    is_live: bool,
    reach: Cell<usize>,
}

/// An access that missed its buffer, from which a caller can tell how large the buffer should have been.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overrun {
    /// The address of the buffer.
    pub base: u64,
    /// The indices into a memref, or else the one position, in units of the access.
    pub indices: Vec<i64>,
}

/// A live buffer as it is now.
#[non_exhaustive]
pub struct Contents<'a> {
    /// The address of its first byte.
    pub start: u64,
    /// Its bytes.
    pub bytes: &'a [u8],
    /// Which of them are uninitialised or hold poison. It is empty for an [imported](Memory::import) buffer.
    pub poisoned: &'a [bool],
    /// Where the furthest access so far has ended.
    pub reach: usize,
}

/// A read or a write of one scalar.
#[derive(Clone, Copy)]
pub(super) struct Logged {
    pub address: u64,
    pub size: usize,
    pub writes: bool,
}

/// Every buffer of a run.
#[derive(Default)]
pub struct Memory {
    allocations: Vec<Allocation>,
    /// How many more bytes may be allocated, read or written, if that is bounded.
    budget: Cell<Option<usize>>,
    /// Whether a parallel loop is running, so that accesses go in the log.
    pub(super) is_logging: bool,
    /// The accesses that are yet to be checked for conflicts.
    pub(super) log: RefCell<Vec<Logged>>,
}

impl Memory {
    /// Makes it an error to allocate, read and write more than `bytes` in all from now on.
    pub fn limit_traffic(&mut self, bytes: usize) {
        self.budget.set(Some(bytes));
    }

    /// How much of that limit is left, if there is one.
    pub fn traffic_left(&self) -> Option<usize> {
        self.budget.get()
    }

    #[inline]
    fn spend(&self, bytes: usize) -> Result {
        if let Some(budget) = self.budget.get() {
            ensure!(bytes <= budget, "the run is over its memory limit");
            self.budget.set(Some(budget - bytes));
        }
        Ok(())
    }

    /// Makes an uninitialised buffer, and gives its address. `name` says in errors what it is.
    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<u64> {
        let limit = INTERPRETER_BUFFER_BYTES;
        ensure!(bytes <= limit, "a buffer of {bytes} bytes is over the interpreter's buffer size limit of {limit}");
        self.spend(bytes)?;
        self.add(name, vec![0; bytes], vec![true; bytes])
    }

    /// Makes a buffer that starts with these contents, and may come to hold poison.
    pub fn allocate_with(&mut self, name: &str, bytes: Vec<u8>) -> Result<u64> {
        let poisoned = vec![false; bytes.len()];
        self.spend(bytes.len())?;
        self.add(name, bytes, poisoned)
    }

    /// The buffer that `address` is derived from, unless there is none or it was freed.
    pub fn contents(&self, address: u64) -> Option<Contents<'_>> {
        let allocation = self.allocations.get(((address >> SPACING_BITS) as usize).checked_sub(1)?)?;
        let Allocation { bytes, poisoned, reach, is_live, .. } = allocation;
        let start = address >> SPACING_BITS << SPACING_BITS | MIDDLE;
        is_live.then(|| Contents { start, bytes, poisoned, reach: reach.get() })
    }

    /// The `count` bytes at `address`, for the caller to fill. None of them is poison any more.
    pub fn overwrite(&mut self, address: u64, count: usize) -> Result<&mut [u8]> {
        let (position, offset) = self.locate(address, count, "write")?;
        let Allocation { bytes, poisoned, .. } = &mut self.allocations[position];
        poisoned.get_mut(offset..offset + count).unwrap_or_default().fill(false);
        Ok(&mut bytes[offset..offset + count])
    }

    /// Takes in a buffer that the caller will read afterwards, so that storing poison in it is an error.
    pub fn import(&mut self, name: &str, bytes: Vec<u8>) -> Result<u64> {
        self.add(name, bytes, Vec::new())
    }

    fn add(&mut self, name: &str, bytes: Vec<u8>, poisoned: Vec<bool>) -> Result<u64> {
        let limit = (1 << (63 - SPACING_BITS)) - 1;
        ensure!(self.allocations.len() < limit, "the run is over the interpreter's limit of {limit} allocations");
        self.allocations.push(Allocation {
            name: name.to_owned(),
            bytes,
            poisoned,
            is_live: true,
            reach: Cell::new(0),
        });
        Ok((self.allocations.len() as u64) << SPACING_BITS | MIDDLE)
    }

    /// Ends the life of the buffer that starts at `address`, and gives its contents.
    pub fn free(&mut self, address: u64) -> Result<Vec<u8>> {
        let (position, offset) = self.locate(address, 0, "free")?;
        let allocation = &mut self.allocations[position];
        ensure!(offset == 0, "free of an address inside {}", allocation.name);
        (allocation.is_live, allocation.poisoned) = (false, Vec::new());
        Ok(std::mem::take(&mut allocation.bytes))
    }

    /// Reads a scalar of type `ty`. Uninitialised memory gives poison.
    pub fn load(&self, address: u64, ty: Type) -> Result<Scalar> {
        let (size, width) = scalar_size(ty)?;
        let (position, offset) = self.locate(address, size, "read")?;
        self.record(Logged { address, size, writes: false });
        let Allocation { bytes, poisoned, .. } = &self.allocations[position];
        if poisoned.get(offset..offset + size).is_some_and(|flags| flags.contains(&true)) {
            return Ok(Scalar::POISON);
        }
        let mut word = [0; 8];
        word[..size].copy_from_slice(&bytes[offset..offset + size]);
        Ok(truncate(u64::from_le_bytes(word), width).into())
    }

    /// Writes a scalar of type `ty`.
    pub fn store(&mut self, address: u64, ty: Type, value: Scalar) -> Result {
        let (size, _) = scalar_size(ty)?;
        let (position, offset) = self.locate(address, size, "write")?;
        self.record(Logged { address, size, writes: true });
        let Allocation { name, bytes, poisoned, .. } = &mut self.allocations[position];
        match poisoned.get_mut(offset..offset + size) {
            Some(flags) => flags.fill(value.bits().is_none()),
            None => {
                ensure!(value.bits().is_some(), "use of poison: it is stored to element {} of {name}", offset / size)
            }
        }
        bytes[offset..offset + size].copy_from_slice(&value.bits().unwrap_or(0).to_le_bytes()[..size]);
        Ok(())
    }

    #[inline]
    fn record(&self, access: Logged) {
        if self.is_logging {
            self.log.borrow_mut().push(access);
        }
    }

    /// The element that `access` reached, in words.
    pub(super) fn describe(&self, Logged { address, size, .. }: Logged) -> String {
        let name = &self.allocations[(address >> SPACING_BITS) as usize - 1].name;
        format!("element {} of {name}", (truncate(address, SPACING_BITS) - MIDDLE) / size.max(1) as u64)
    }

    /// The allocation that holds all of an access, and the offset in it.
    fn locate(&self, address: u64, size: usize, verb: &str) -> Result<(usize, usize)> {
        let position = ((address >> SPACING_BITS) as usize).wrapping_sub(1);
        let Some(Allocation { name, bytes, is_live, reach, .. }) = self.allocations.get(position) else {
            bail!("out-of-bounds {verb}: the address {address:#x} is in no buffer")
        };
        ensure!(*is_live, "{verb} of {name} after it was freed");
        let offset = truncate(address, SPACING_BITS) as i64 - MIDDLE as i64;
        if offset < 0 || offset as usize + size > bytes.len() {
            let (element, count) = (offset.div_euclid(size.max(1) as i64), bytes.len() / size.max(1));
            let error =
                Diagnostic::new(format!("out-of-bounds {verb}: element {element} of {name}, which has {count}"));
            return Err(error.caused_by(Overrun { base: address.wrapping_sub(offset as u64), indices: vec![element] }));
        }
        reach.set(reach.get().max(offset as usize + size));
        self.spend(size)?;
        Ok((position, offset as usize))
    }
}

fn scalar_size(ty: Type) -> Result<(usize, u32)> {
    let Some(size) = ty.bytes().zip(ty.width()).filter(|&(_, width)| width <= 64 && ty.is_computable()) else {
        bail!("memory accesses of type {ty} cannot be run")
    };
    Ok(size)
}
