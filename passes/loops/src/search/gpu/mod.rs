//! Schedules for a GPU: what there is to decide, and what it costs.

mod cost;
mod space;
#[cfg(test)]
mod tests;

use crate::tree::Loop;

/// A GPU, as the autoscheduler sees it. It is both a [`Space`](super::Space) and a [`CostModel`](super::CostModel).
///
/// The default is about an A100.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gpu {
    /// How many multiprocessors share the blocks.
    pub multiprocessors: u32,
    /// Their cycles in a second.
    pub clock: f64,
    /// The bytes that its memory moves in a second.
    pub bandwidth: f64,
    /// What a launch costs, however little it does.
    pub launch_seconds: f64,
}

impl Default for Gpu {
    fn default() -> Self {
        Self { multiprocessors: 108, clock: 1.41e9, bandwidth: 1.55e12, launch_seconds: 4e-6 }
    }
}

/// The most lanes that a block runs at once.
const MOST_LANES: i64 = 4096;

/// The lanes that a `threads` loop over `inner` would take, if a constant bounds it.
fn lanes(inner: &Loop) -> Option<i64> {
    inner.most_trips().map(|most| (most.clamp(1, 2 * MOST_LANES) as u64).next_power_of_two() as i64)
}
