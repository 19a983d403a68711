//! Global memory, and the layout of the generic address space.
//!
//! Each buffer lies in the middle of a slot of 64 GiB of its own. An address thus names its buffer without a search,
//! and a stray one never lands in another buffer. Slot 0 holds null and the windows on shared and local memory, and
//! slot 1 the parameters of the running kernel.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use crate::fault::{Fault, FaultKind};

const SLOT_BITS: u32 = 36;
/// Aligned to 256 bytes as the driver's buffers are, and to no more.
const START_IN_SLOT: u64 = (1 << (SLOT_BITS - 1)) + 256;
const LARGEST_BUFFER: u64 = (1 << SLOT_BITS) - START_IN_SLOT;
const SLOTS: usize = 1 << (63 - SLOT_BITS);

/// The generic address of shared address 0.
pub(crate) const SHARED_WINDOW: u64 = 1 << 32;
/// The generic address of local address 0.
pub(crate) const LOCAL_WINDOW: u64 = 2 << 32;
/// The address of the running kernel's parameters, both generic and in their own space.
pub(crate) const PARAMETERS: u64 = (1 << SLOT_BITS) + START_IN_SLOT;

/// The global memory of a simulated GPU.
pub struct Memory {
    slots: Vec<Option<Box<Buffer>>>,
    /// The addresses of the variables of each module that has run here, by the module's identity.
    pub(crate) modules: FxHashMap<u64, Vec<u64>>,
}

/// Blocks on several host threads share a buffer, so it is made of atomic words.
pub(crate) struct Buffer {
    name: String,
    pub start: u64,
    pub bytes: u64,
    pub writable: bool,
    words: Vec<AtomicU32>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

impl Memory {
    /// A memory with no buffers.
    pub fn new() -> Self {
        Self { slots: vec![None, None], modules: FxHashMap::default() }
    }

    /// Makes a buffer of zeros, and gives its address, a multiple of 256. Faults call it by `name`.
    pub fn allocate(&mut self, name: &str, bytes: usize) -> Result<u64, Fault> {
        if self.slots.len() == SLOTS {
            return Err(Fault::new(FaultKind::Limit, format!("no addresses are left after {SLOTS} buffers")));
        }
        let start = ((self.slots.len() as u64) << SLOT_BITS) + START_IN_SLOT;
        self.slots.push(Some(Buffer::new(name, start, bytes)?));
        Ok(start)
    }

    /// Frees the buffer that starts at `address`. Its addresses are never used again.
    pub fn free(&mut self, address: u64) -> Result<(), Fault> {
        let slot = self.slots.get_mut((address >> SLOT_BITS) as usize);
        let freed = slot.and_then(|slot| slot.take_if(|buffer| buffer.start == address));
        freed.map(drop).ok_or_else(|| Fault::new(FaultKind::OutOfBounds, format!("no buffer starts at {address:#x}")))
    }

    /// Copies from `address` to the host.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.for_host(address, bytes.len(), false)?.read(address, bytes);
        Ok(())
    }

    /// Copies from the host to `address`.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.for_host(address, bytes.len(), true)?.write(address, bytes);
        Ok(())
    }

    fn for_host(&self, address: u64, bytes: usize, writing: bool) -> Result<&Buffer, Fault> {
        self.find(address, bytes, writing)
            .ok_or_else(|| Fault::new(FaultKind::OutOfBounds, self.explain(address, bytes, writing)))
    }

    pub(crate) fn set_parameters(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let mut buffer = Buffer::new("the kernel's parameters", PARAMETERS, bytes.len())?;
        buffer.write(PARAMETERS, bytes);
        buffer.writable = false;
        self.slots[1] = Some(buffer);
        Ok(())
    }

    pub(crate) fn make_read_only(&mut self, address: u64) {
        if let Some(Some(buffer)) = self.slots.get_mut((address >> SLOT_BITS) as usize) {
            buffer.writable = false;
        }
    }

    fn nearest(&self, address: u64) -> Option<&Buffer> {
        self.slots.get((address >> SLOT_BITS) as usize)?.as_deref()
    }

    /// The buffer that allows this access.
    #[inline]
    pub(crate) fn find(&self, address: u64, bytes: usize, writing: bool) -> Option<&Buffer> {
        self.nearest(address).filter(|buffer| buffer.holds(address, bytes) && (buffer.writable || !writing))
    }

    /// Why [`Self::find`] found nothing.
    #[cold]
    pub(crate) fn explain(&self, address: u64, bytes: usize, writing: bool) -> String {
        let access = format!("a {} of {bytes} bytes", if writing { "write" } else { "read" });
        let Some(buffer) = self.nearest(address) else {
            let place = match (address >> SLOT_BITS) as usize {
                0 if address < SHARED_WINDOW => "is null or no global address",
                0 => "is not in global memory",
                slot if slot < self.slots.len() => "is in a buffer that has been freed",
                _ => "is in no buffer",
            };
            return format!("{access} at {address:#x}, which {place}");
        };
        let offset = address.wrapping_sub(buffer.start) as i64;
        if buffer.holds(address, bytes) {
            format!("{access} at offset {offset} of {}, which is read-only", buffer.name)
        } else {
            format!("{access} at offset {offset} of {}, which has {} bytes", buffer.name, buffer.bytes)
        }
    }
}

impl Buffer {
    fn new(name: &str, start: u64, bytes: usize) -> Result<Box<Self>, Fault> {
        let mut words = Vec::new();
        if bytes as u64 > LARGEST_BUFFER || words.try_reserve_exact(bytes.div_ceil(4)).is_err() {
            return Err(Fault::new(FaultKind::Limit, format!("cannot allocate {bytes} bytes for {name}")));
        }
        words.resize_with(bytes.div_ceil(4), AtomicU32::default);
        Ok(Box::new(Self { name: name.to_owned(), start, bytes: bytes as u64, writable: true, words }))
    }

    #[inline]
    pub fn holds(&self, address: u64, bytes: usize) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset <= self.bytes && bytes as u64 <= self.bytes - offset
    }

    /// The word that holds `address`, which must be in the buffer.
    #[inline]
    fn word(&self, address: u64) -> &AtomicU32 {
        &self.words_from(address)[0]
    }

    #[inline]
    pub fn words_from(&self, address: u64) -> &[AtomicU32] {
        &self.words[((address - self.start) / 4) as usize..]
    }

    #[inline]
    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        let (head, rest) = bytes.split_at_mut(bytes.len().min(address.wrapping_neg() as usize % 4));
        let (whole, tail) = rest.as_chunks_mut::<4>();
        let middle = address + head.len() as u64;
        let end = middle + 4 * whole.len() as u64;
        for (chunk, word) in whole.iter_mut().zip(self.words_from(middle)) {
            *chunk = word.load(Relaxed).to_le_bytes();
        }
        for (byte, at) in head.iter_mut().zip(address..).chain(tail.iter_mut().zip(end..)) {
            *byte = self.word(at).load(Relaxed).to_le_bytes()[at as usize % 4];
        }
    }

    /// Gives whether any byte changed.
    pub fn write(&self, address: u64, bytes: &[u8]) -> bool {
        let (head, rest) = bytes.split_at(bytes.len().min(address.wrapping_neg() as usize % 4));
        let (whole, tail) = rest.as_chunks::<4>();
        let middle = address + head.len() as u64;
        let end = middle + 4 * whole.len() as u64;
        let mut changed = false;
        for (&chunk, word) in whole.iter().zip(self.words_from(middle)) {
            changed |= word.load(Relaxed) != u32::from_le_bytes(chunk);
            word.store(u32::from_le_bytes(chunk), Relaxed);
        }
        for (&byte, at) in head.iter().zip(address..).chain(tail.iter().zip(end..)) {
            changed |= self.write_part(at, byte.into(), 0xff);
        }
        changed
    }

    /// Writes the low bits of `value` that `mask` selects, and leaves the rest of their word to whichever block owns
    /// it. Gives whether they changed.
    #[inline]
    pub fn write_part(&self, address: u64, value: u32, mask: u32) -> bool {
        let (word, shift) = (self.word(address), 8 * (address % 4));
        let flips = (word.load(Relaxed) ^ (value << shift)) & (mask << shift);
        if flips != 0 {
            word.update(Relaxed, Relaxed, |old| old & !(mask << shift) | (value & mask) << shift);
        }
        flips != 0
    }
}
