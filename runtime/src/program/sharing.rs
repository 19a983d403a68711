//! How many threads a step gets.
//!
//! Code is compiled once for all sizes, so a loop that is marked for the cores may turn out to be tiny, and waking a
//! thread would then take longer than the loop. Between what is surely tiny and what is surely not, a step goes by how
//! long its kernel last took alone on about as much data.

use std::env;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::{Result, error};

/// Fewer elements than this are never shared.
pub(super) const FEW: usize = 1 << 10;

/// From [`FEW`] on, so many doublings are timed. More elements than that are always shared.
const DOUBLINGS: usize = 7;

/// A step that takes one thread less than this is not worth sharing.
const BRIEF: Duration = Duration::from_micros(20);

/// A time shrinks by this fraction whenever it leads to sharing, so one that was only bad luck is taken again.
const FORGETTING: u64 = 16;

/// The most threads that a launch may use, if `TEGULA_THREADS` says.
pub fn threads() -> Result<Option<NonZeroUsize>> {
    let Some(value) = env::var_os("TEGULA_THREADS").filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy();
    value
        .trim()
        .parse()
        .map(Some)
        .map_err(|_| error!("TEGULA_THREADS is `{value}`, but must be a whole number above 0"))
}

/// The nanoseconds that a kernel last took on one thread, for each doubling of its data.
#[derive(Default)]
pub(super) struct Durations([AtomicU64; DOUBLINGS]);

impl Durations {
    /// Calls `launch` with the most threads that it should use on so many `elements`, which is one or the `limit`.
    pub(super) fn share<T>(
        &self,
        elements: usize,
        limit: Option<NonZeroUsize>,
        launch: impl FnOnce(Option<NonZeroUsize>) -> T,
    ) -> T {
        let alone = Some(NonZeroUsize::MIN);
        let Some(doubling) = (elements / FEW).checked_ilog2() else { return launch(alone) };
        let Some(duration) = self.0.get(doubling as usize) else { return launch(limit) };
        let known = duration.load(Relaxed);
        if known > BRIEF.as_nanos() as u64 {
            duration.store(known - known / FORGETTING, Relaxed);
            return launch(limit);
        }
        let (start, outcome) = (Instant::now(), launch(alone));
        duration.store(start.elapsed().as_nanos() as u64, Relaxed);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_that_is_large_or_was_slow_is_shared() {
        let durations = Durations::default();
        let is_shared = |elements| durations.share(elements, None, |threads| threads.is_none());
        assert_eq!([0, FEW - 1, FEW, FEW << DOUBLINGS].map(is_shared), [false, false, false, true]);
        durations.0[2].store(2 * BRIEF.as_nanos() as u64, Relaxed);
        assert!(!is_shared(2 * FEW));
        assert_eq!((0..100).position(|_| !is_shared(4 * FEW)), Some(11));
    }
}
