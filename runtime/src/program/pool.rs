//! The blocks that memory is made of, which are kept once freed.
//!
//! A fresh block of the host's has all its pages to fault in, and freeing one of a GPU's waits for the GPU. Sizes are
//! rounded up to classes, and within a class the last block to be freed is the first to be used again.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What every block is aligned to.
pub(crate) const ALIGNMENT: usize = 64;

/// The most that a pool keeps.
const KEPT_BLOCKS: usize = 4096;
const KEPT_BYTES: usize = 2 << 30;

/// What the pool of a place holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The size of the blocks that are in use.
    pub bytes_in_use: usize,
    /// The size of those that are kept to be used again.
    pub bytes_kept: usize,
    /// How many times so far a block had to be allocated, since none was kept.
    pub fresh_allocations: usize,
}

pub(super) struct Block {
    pub(super) address: u64,
    pub(super) capacity: usize,
    /// On the host, what the address points into.
    pub(super) _storage: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Pool {
    kept: Mutex<Kept>,
    bytes_in_use: AtomicUsize,
    fresh_allocations: AtomicUsize,
}

#[derive(Default)]
struct Kept {
    /// By capacity, each with the time of its freeing, oldest first.
    classes: BTreeMap<usize, VecDeque<(u64, Block)>>,
    time: u64,
    blocks: usize,
    bytes: usize,
}

impl Pool {
    /// The host's. The child of a `fork` starts one of its own, since its parent's may have been locked.
    pub(super) fn of_host() -> &'static Self {
        crate::per_process::per_process!(Pool)
    }

    /// The newest block that is kept of this capacity, or else what `allocate` gives.
    pub(super) fn take<E>(&self, capacity: usize, allocate: impl FnOnce() -> Result<Block, E>) -> Result<Block, E> {
        let kept = self.kept().remove(capacity, VecDeque::pop_back);
        let count = |_: &Block| _ = self.fresh_allocations.fetch_add(1, Ordering::Relaxed);
        let block = kept.map_or_else(|| allocate().inspect(count), Ok)?;
        self.bytes_in_use.fetch_add(capacity, Ordering::Relaxed);
        Ok(block)
    }

    /// Takes a block back, and gives those that are now too many to keep.
    pub(super) fn give_back(&self, block: Block) -> Vec<Block> {
        // A block may have come from the pool of this process's parent.
        self.bytes_in_use.update(Ordering::Relaxed, Ordering::Relaxed, |bytes| bytes.saturating_sub(block.capacity));
        if block.capacity > KEPT_BYTES {
            return vec![block];
        }
        let mut kept = self.kept();
        kept.add(block);
        kept.shrink_to(KEPT_BLOCKS, KEPT_BYTES)
    }

    /// Gives up all that is kept.
    pub(super) fn drain(&self) -> Vec<Block> {
        self.kept().shrink_to(0, 0)
    }

    /// The addresses of all that is kept, which a GPU frees when it closes.
    pub(crate) fn close(&self) -> impl Iterator<Item = u64> {
        self.drain().into_iter().map(|block| block.address)
    }

    pub(super) fn usage(&self) -> Usage {
        Usage {
            bytes_in_use: self.bytes_in_use.load(Ordering::Relaxed),
            bytes_kept: self.kept().bytes,
            fresh_allocations: self.fresh_allocations.load(Ordering::Relaxed),
        }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Class = VecDeque<(u64, Block)>;

impl Kept {
    fn add(&mut self, block: Block) {
        (self.time, self.blocks, self.bytes) = (self.time + 1, self.blocks + 1, self.bytes + block.capacity);
        self.classes.entry(block.capacity).or_default().push_back((self.time, block));
    }

    fn remove(&mut self, capacity: usize, pop: fn(&mut Class) -> Option<(u64, Block)>) -> Option<Block> {
        let (_, block) = pop(self.classes.get_mut(&capacity)?)?;
        (self.blocks, self.bytes) = (self.blocks - 1, self.bytes - capacity);
        Some(block)
    }

    /// Gives the oldest blocks, until no more than this is left.
    fn shrink_to(&mut self, blocks: usize, bytes: usize) -> Vec<Block> {
        let mut removed = Vec::new();
        while self.blocks > blocks || self.bytes > bytes {
            self.classes.retain(|_, class| !class.is_empty());
            let oldest = self.classes.iter().min_by_key(|(_, class)| class[0].0).map(|(&capacity, _)| capacity);
            removed.extend(oldest.and_then(|capacity| self.remove(capacity, VecDeque::pop_front)));
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(pool: &Pool, capacity: usize, fresh: u64) -> Block {
        pool.take(capacity, || Ok::<_, ()>(Block { address: fresh, capacity, _storage: Vec::new() })).unwrap()
    }

    #[test]
    fn the_last_block_freed_is_the_first_to_be_used_again() {
        let pool = Pool::default();
        for block in [take(&pool, 64, 1), take(&pool, 64, 2), take(&pool, 128, 3)] {
            assert!(pool.give_back(block).is_empty());
        }
        assert_eq!([4, 5, 6].map(|fresh| take(&pool, 64, fresh).address), [2, 1, 6]);
        assert_eq!(pool.usage(), Usage { bytes_in_use: 192, bytes_kept: 128, fresh_allocations: 4 });
    }

    #[test]
    fn the_oldest_blocks_go_when_too_much_is_kept() {
        let pool = Pool::default();
        let free = |capacity, address| {
            let block = Block { address, capacity, _storage: Vec::new() };
            pool.give_back(block).iter().map(|block| block.address).collect::<Vec<_>>()
        };
        assert!(free(KEPT_BYTES / 2, 1).is_empty() && free(KEPT_BYTES / 4, 2).is_empty());
        assert_eq!([free(KEPT_BYTES + 1, 3), free(KEPT_BYTES / 2, 4)], [[3], [1]]);
        assert_eq!((0..KEPT_BLOCKS).flat_map(|_| free(64, 5)).collect::<Vec<_>>(), [2, 4]);
        assert_eq!((pool.close().count(), pool.usage().bytes_kept), (KEPT_BLOCKS, 0));
    }
}
