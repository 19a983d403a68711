//! Schedules for a CPU: what there is to decide, and what it costs.

mod cost;
mod space;

/// A processor, as the autoscheduler sees it. It is both a [`Space`](super::Space) and a
/// [`CostModel`](super::CostModel).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cpu {
    /// The width of a vector register.
    pub vector_bits: u32,
    /// How many vector registers a core has.
    pub vector_registers: u32,
    /// How many cores share the work.
    pub cores: u32,
    /// The bytes in a core's own two caches, and in the cache that all share.
    pub caches: [u64; 3],
}

impl Default for Cpu {
    fn default() -> Self {
        Self { vector_bits: 256, vector_registers: 16, cores: 8, caches: [32 << 10, 512 << 10, 16 << 20] }
    }
}
