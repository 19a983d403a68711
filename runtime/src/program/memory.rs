//! Bytes on the host or on a GPU.
//!
//! All work on a GPU's memory is queued on its default stream, so a block can be used again as soon as it is freed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, ptr, slice};

use super::pool::{ALIGNMENT, Block, Pool, Usage};
use crate::cpu::size_class;
use crate::gpu::{Allocation, Device, Stream};
use crate::{Buffer, Result, buffer, error};

/// Addresses that differ by a multiple of this compete for the same sets of the first cache.
const CACHE_WAY: usize = 4096;

/// How much further into a way each large block starts than the one before it.
const STAGGER: usize = 11 * ALIGNMENT;

/// Where memory is, and where a program runs. A GPU is equal only to its own clones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// This machine's processor.
    Host,
    /// A GPU or the simulator.
    Gpu(Device),
}

impl Place {
    /// The counters of its pool.
    pub fn usage(&self) -> Usage {
        self.pool().usage()
    }

    /// Frees the blocks that its pool keeps.
    pub fn trim(&self) {
        self.release(self.pool().drain());
    }

    fn pool(&self) -> &Pool {
        match self {
            Self::Host => Pool::of_host(),
            Self::Gpu(device) => device.pool(),
        }
    }

    fn take(&self, bytes: usize) -> Result<Block> {
        let capacity = match self {
            // With no bytes to spare, it finds each access past the end.
            Self::Gpu(device) if device.properties().is_simulated => bytes,
            _ => size_class(bytes).unwrap_or(usize::MAX),
        };
        let allocate = || self.allocate(capacity).map_err(|cause| error!("not enough memory for {bytes} bytes{cause}"));
        self.pool().take(capacity, || allocate().inspect_err(|_| self.trim()).or_else(|_| allocate()))
    }

    /// A failure gives what there is to add to a message.
    fn allocate(&self, capacity: usize) -> Result<Block, String> {
        static BLOCKS: AtomicUsize = AtomicUsize::new(0);
        if let Self::Gpu(device) = self {
            let address = device.allocate_block(capacity).map_err(|cause| format!(" on {self}: {cause}"))?;
            return Ok(Block { address, capacity, _storage: Vec::new() });
        }
        let number = if capacity >= 4 * CACHE_WAY { BLOCKS.fetch_add(1, Ordering::Relaxed) } else { 0 };
        let stagger = number.wrapping_mul(STAGGER) % CACHE_WAY;
        let storage = capacity.checked_add(ALIGNMENT + stagger).and_then(buffer::allocate);
        let mut storage = storage.ok_or_else(String::new)?.into_vec();
        let address = storage.as_mut_ptr().expose_provenance().next_multiple_of(ALIGNMENT) + stagger;
        Ok(Block { address: address as u64, capacity, _storage: storage })
    }

    fn release(&self, blocks: Vec<Block>) {
        if let Self::Gpu(device) = self {
            blocks.iter().for_each(|block| device.free_block(block.address));
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if let Self::Gpu(device) = self { &device.properties().name } else { "the host" })
    }
}

/// Bytes at a place. Clones share them, and the last to be dropped, on any thread, gives them back.
#[derive(Clone)]
pub struct Memory(Arc<Held>);

struct Held {
    place: Place,
    address: u64,
    bytes: usize,
    /// Unless it is borrowed.
    block: Option<Block>,
    _owner: Option<Box<dyn Send + Sync>>,
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            self.place.release(self.place.pool().give_back(block));
        }
    }
}

impl Memory {
    /// Memory from the pool, aligned to 64, that holds whatever it last did.
    pub(super) fn new(place: &Place, bytes: usize) -> Result<Self> {
        let block = place.take(bytes)?;
        Ok(Self(Held { place: place.clone(), address: block.address, bytes, block: Some(block), _owner: None }.into()))
    }

    /// Memory from the pool of `place`, aligned to 64, with a copy of `bytes`.
    pub fn copy_of(place: &Place, bytes: &[u8]) -> Result<Self> {
        let memory = Self::new(place, bytes.len())?;
        match memory.on_gpu() {
            Some((stream, allocation)) => stream.upload(&allocation, 0, bytes)?,
            // SAFETY: the block is large enough, and nothing else has it.
            None => unsafe { memory.pointer().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) },
        }
        Ok(memory)
    }

    /// Memory from the pool of `place`, aligned to 64, with what `fill` writes. That is given bytes of any value.
    pub fn filled(place: &Place, bytes: usize, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        let memory = Self::new(&Place::Host, bytes)?;
        // SAFETY: the block is large enough and was cleared when it was made, and nothing else has it.
        fill(unsafe { slice::from_raw_parts_mut(memory.pointer(), bytes) });
        memory.to(place)
    }

    /// Memory that lasts as long as `owner`. A program copies it first if a kernel needs more alignment than it has.
    ///
    /// # Safety
    /// The bytes must be at `place` until `owner` is dropped, and on a GPU until the work that was queued on its
    /// default stream by then is done. Nothing may change them while they are read.
    pub unsafe fn borrow(place: &Place, address: u64, bytes: usize, owner: Box<dyn Send + Sync>) -> Self {
        Self(Held { place: place.clone(), address, bytes, block: None, _owner: Some(owner) }.into())
    }

    /// Some of the bytes of `buffer`, with no copy.
    pub(crate) fn within(buffer: &Arc<Buffer>, range: Range<usize>) -> Self {
        let bytes = &buffer.bytes()[range];
        // SAFETY: a buffer that is shared cannot be changed.
        unsafe {
            Self::borrow(&Place::Host, bytes.as_ptr().expose_provenance() as u64, bytes.len(), Box::new(buffer.clone()))
        }
    }

    /// Some of its bytes, with no copy.
    pub fn part(&self, range: Range<usize>) -> Result<Self> {
        if range.start > range.end || range.end > self.bytes() {
            return Err(error!("the bytes {range:?} are not within memory of {}", self.bytes()));
        }
        // SAFETY: the bytes are its own, and the clone keeps them.
        Ok(unsafe {
            Self::borrow(self.place(), self.address() + range.start as u64, range.len(), Box::new(self.clone()))
        })
    }

    /// Fills `into` with the bytes from `offset` on. On a GPU this waits for the work that is queued.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<()> {
        let (count, bytes) = (into.len(), self.bytes());
        if offset.checked_add(count).is_none_or(|end| end > bytes) {
            return Err(error!("{count} bytes at the offset {offset} do not fit in memory of {bytes}"));
        }
        if let Some(contents) = self.on_host() {
            into.copy_from_slice(&contents[offset..][..count]);
        } else if let Some((stream, allocation)) = self.on_gpu() {
            stream.download(&allocation, offset, into)?;
        }
        Ok(())
    }

    /// A copy at the same place.
    pub fn duplicate(&self) -> Result<Self> {
        let copy = Self::new(self.place(), self.bytes())?;
        // SAFETY: nothing else has the copy.
        unsafe { copy.overwrite(self) }.map(|()| copy)
    }

    /// The same bytes at `place`: these if they are there already, and otherwise a copy.
    pub fn to(&self, place: &Place) -> Result<Self> {
        if self.place() == place {
            return Ok(self.clone());
        } else if let Some(contents) = self.on_host() {
            return Self::copy_of(place, contents);
        }
        let copy = Self::new(&Place::Host, self.bytes())?;
        // SAFETY: the block is large enough and was cleared when it was made, and nothing else has it.
        self.read(0, unsafe { slice::from_raw_parts_mut(copy.pointer(), copy.bytes()) })?;
        copy.to(place)
    }

    /// The address of its first byte, at its place.
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Where it is.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// Whether no clone of it exists.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Copies as much of `from` as fits to its start.
    ///
    /// # Safety
    /// It must be from the pool of `from`'s place, and nothing may be reading it.
    pub(super) unsafe fn overwrite(&self, from: &Self) -> Result<()> {
        let count = self.bytes().min(from.bytes());
        // SAFETY: both have so many bytes, and the caller vouches for the rest.
        unsafe {
            match self.on_gpu() {
                Some((stream, to)) => stream.copy(&to, &stream.device().borrow_memory(from.address(), count))?,
                None => self.pointer().copy_from_nonoverlapping(from.pointer(), count),
            }
        }
        Ok(())
    }

    /// Its bytes, if it is on the host.
    pub fn on_host(&self) -> Option<&[u8]> {
        // SAFETY: the bytes last as long as it does, and only a run writes any, to memory that it has not given out.
        (*self.place() == Place::Host).then(|| unsafe { slice::from_raw_parts(self.pointer(), self.bytes()) })
    }

    fn on_gpu(&self) -> Option<(Stream, Allocation)> {
        let Place::Gpu(device) = self.place() else { return None };
        // SAFETY: the bytes are the device's, and are used again only by later work on the same stream.
        Some(unsafe { (device.borrow_stream(0), device.borrow_memory(self.address(), self.bytes())) })
    }

    /// The owner of no bytes may give null for their address, which a slice must not have.
    fn pointer(&self) -> *mut u8 {
        if self.bytes() == 0 { ptr::dangling_mut() } else { ptr::with_exposed_provenance_mut(self.address() as usize) }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes at {:#x} on {}", self.bytes(), self.address(), self.place())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(memory: &Memory) -> Vec<u8> {
        let mut bytes = vec![0; memory.bytes()];
        memory.read(0, &mut bytes).map(|()| bytes).unwrap()
    }

    #[test]
    fn bytes_of_any_number_go_to_any_place_and_back() {
        let places = [Place::Host, Place::Gpu(Device::simulator(80)), Place::Gpu(Device::simulator(80))];
        for (from, to) in places.iter().flat_map(|from| places.iter().map(move |to| (from, to))) {
            for size in [0, 1, 65, 20_000] {
                let bytes: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
                let moved = Memory::copy_of(from, &bytes).unwrap().duplicate().unwrap().to(to).unwrap();
                assert!(moved.is_unique() && moved.address().is_multiple_of(64) && moved.place() == to);
                assert_eq!(contents(&moved), bytes);
                assert!(moved.read(size, &mut [0]).is_err() && moved.read(usize::MAX, &mut [0]).is_err());
            }
        }
        assert_eq!(places[1].usage().bytes_in_use, 0);
    }

    #[test]
    fn a_part_has_those_bytes_and_outlives_the_whole() {
        for place in [Place::Host, Place::Gpu(Device::simulator(80))] {
            let part = Memory::copy_of(&place, &[1, 2, 3, 4]).unwrap().part(1..3).unwrap();
            assert_eq!(contents(&part), [2, 3]);
            assert!(part.part(1..3).is_err());
        }
    }

    #[test]
    fn too_much_memory_is_an_error() {
        for place in [Place::Host, Place::Gpu(Device::simulator(80))] {
            for bytes in [1 << 60, usize::MAX] {
                let error = Memory::new(&place, bytes).unwrap_err().0;
                assert!(error.starts_with(&format!("not enough memory for {bytes} bytes")), "{error}");
            }
        }
    }

    #[test]
    fn borrowed_memory_keeps_its_owner_until_its_last_clone_is_dropped() {
        let buffer = Arc::new(Buffer::from_slice(&[3], &[1u8, 2, 3]).unwrap());
        let memory = Memory::within(&buffer, 1..3);
        let clone = memory.clone();
        assert!(!memory.is_unique());
        drop(memory);
        assert_eq!((contents(&clone), Arc::strong_count(&buffer)), (vec![2, 3], 2));
        std::thread::spawn(|| drop(clone)).join().unwrap();
        assert_eq!(Arc::strong_count(&buffer), 1);
    }
}
