//! The memory of `memref.alloc`.
//!
//! The C library gives large blocks back to the system, so each run would fault all their pages in again, which can
//! take longer than the work done in them. Here each thread keeps the blocks that it frees, to reuse for like sizes.
//!
//! ```text
//! | padding | Block | the buffer, aligned to 64 |
//! ```

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::{ptr, slice};

use super::signals::shielded;
use crate::buffer::{HUGE_PAGES_FROM, advise_huge_pages};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// The most that a thread keeps.
const KEPT_BLOCKS: usize = 64;
const KEPT_BYTES: usize = 1 << 30;

/// Addresses that differ by a multiple of this compete for the same sets of the first cache.
const CACHE_WAY: usize = 4096;

/// How much further into a way each large buffer starts than the one before it.
const STAGGER: usize = 11 * ALIGNMENT;

/// What precedes a buffer.
#[derive(Clone, Copy)]
struct Block {
    start: *mut u8,
    layout: Layout,
    buffer: *mut u8,
    capacity: usize,
}

impl Block {
    fn new(capacity: usize, alignment: usize) -> Option<Self> {
        thread_local!(static COLOUR: Cell<usize> = const { Cell::new(0) });
        let stagger = if capacity >= CACHE_WAY { COLOUR.replace((COLOUR.get() + STAGGER) % CACHE_WAY) } else { 0 };
        let padding = (size_of::<Self>() + stagger).checked_next_multiple_of(alignment)?;
        let layout = Layout::from_size_align(capacity.checked_add(padding)?, alignment).ok()?;
        // SAFETY: the layout is not empty, the padding has room for the block, and advice reads no memory.
        unsafe {
            let start = ptr::NonNull::new(alloc::alloc(layout))?.as_ptr();
            let block = Self { start, layout, buffer: start.add(padding), capacity };
            block.buffer.cast::<Self>().sub(1).write(block);
            if capacity >= HUGE_PAGES_FROM {
                advise_huge_pages(slice::from_raw_parts_mut(block.buffer, capacity));
            }
            Some(block)
        }
    }

    /// Gives back a block that nothing uses.
    unsafe fn release(self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) }
    }
}

/// The blocks that a thread has freed, oldest first.
struct Kept {
    blocks: Vec<Block>,
    bytes: usize,
}

thread_local!(static KEPT: RefCell<Kept> = const { RefCell::new(Kept { blocks: Vec::new(), bytes: 0 }) });

impl Kept {
    /// The newest block that fits, which is the likeliest to be in cache.
    fn take(&mut self, capacity: usize, alignment: usize) -> Option<Block> {
        let fits = |block: &Block| block.capacity == capacity && block.layout.align() == alignment;
        let block = self.blocks.remove(self.blocks.iter().rposition(fits)?);
        self.bytes -= capacity;
        Some(block)
    }

    fn shrink_to(&mut self, blocks: usize, bytes: usize) {
        while self.blocks.len() > blocks || self.bytes > bytes {
            let oldest = self.blocks.remove(0);
            self.bytes -= oldest.capacity;
            // SAFETY: a block is kept only once it has been freed.
            unsafe { oldest.release() };
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.shrink_to(0, 0);
    }
}

/// Rounds a size up by at most an eighth, so that buffers of nearly the same size can share a block.
pub(crate) fn size_class(bytes: usize) -> Option<usize> {
    bytes.max(1).checked_next_multiple_of((1 << bytes.max(1).ilog2() >> 3).max(ALIGNMENT))
}

/// C's `aligned_alloc`.
pub(super) extern "C" fn allocate_aligned(alignment: usize, bytes: usize) -> *mut u8 {
    let alignment = alignment.max(ALIGNMENT);
    let find = |capacity| {
        KEPT.with_borrow_mut(|kept| kept.take(capacity, alignment)).or_else(|| Block::new(capacity, alignment))
    };
    // SAFETY: its callers up to the compiled code own nothing.
    unsafe { shielded(|| size_class(bytes).and_then(find).map_or(ptr::null_mut(), |block| block.buffer)) }
}

/// C's `malloc`.
pub(super) extern "C" fn allocate(bytes: usize) -> *mut u8 {
    allocate_aligned(ALIGNMENT, bytes)
}

/// C's `calloc`.
pub(super) extern "C" fn allocate_zeros(count: usize, size: usize) -> *mut u8 {
    let buffer = count.checked_mul(size).map_or(ptr::null_mut(), |bytes| allocate(bytes));
    if !buffer.is_null() {
        // SAFETY: the buffer has that many bytes.
        unsafe { buffer.write_bytes(0, count * size) };
    }
    buffer
}

/// C's `free`.
pub(super) unsafe extern "C" fn free(buffer: *mut u8) {
    if buffer.is_null() {
        return;
    }
    // SAFETY: compiled code frees only what it has allocated, which its block precedes.
    let block = unsafe { buffer.cast::<Block>().sub(1).read() };
    let keep = |kept: &mut Kept| {
        kept.blocks.push(block);
        kept.bytes += block.capacity;
        kept.shrink_to(KEPT_BLOCKS, KEPT_BYTES);
    };
    // SAFETY: compiled code calls this directly.
    unsafe { shielded(|| KEPT.with_borrow_mut(keep)) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_buffer_serves_the_next_of_its_size_and_is_cleared_on_request() {
        let (first, second) = (allocate(100_000), allocate(100_000));
        assert!(first != second && first.addr() % ALIGNMENT == 0 && second.addr() % ALIGNMENT == 0);
        // SAFETY: each buffer is used within its size, and freed once.
        unsafe {
            first.write_bytes(7, 100_000);
            free(first);
            let again = allocate_zeros(100_001, 1);
            assert!(again == first && slice::from_raw_parts(again, 100_001).iter().all(|&byte| byte == 0));
            [again, second, allocate(0), ptr::null_mut()].into_iter().for_each(|buffer| free(buffer));
        }
    }

    #[test]
    fn what_is_kept_is_bounded_and_what_cannot_be_had_is_null() {
        let buffers: Vec<_> = (0..3 * KEPT_BLOCKS).map(|size| allocate_aligned(256, size * 100)).collect();
        assert!(buffers.iter().all(|buffer| buffer.addr() % 256 == 0));
        // SAFETY: each is freed once.
        buffers.into_iter().for_each(|buffer| unsafe { free(buffer) });
        assert_eq!(KEPT.with_borrow(|kept| kept.blocks.len()), KEPT_BLOCKS);
        assert!([allocate(usize::MAX), allocate(1 << 62), allocate_zeros(1 << 40, 1 << 40)] == [ptr::null_mut(); 3]);
    }
}
