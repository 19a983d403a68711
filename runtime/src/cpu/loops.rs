//! Parallel loops of compiled code.
//!
//! Each thread owns the same contiguous share of a loop every time it runs, so a stencil finds its rows in that core's
//! cache. It works through its share from the front, and then helps the others from the back of theirs, which evens out
//! a triangular loop and a thread that starts late:
//!
//! ```text
//! | thread 0 ─►            | thread 1 ─►      ◄─ thread 0 |
//! ```

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::program::{self, Session};
use super::{pool, signals};

/// Each share is handed out in at most this many pieces. That bounds both the imbalance and the traffic between cores.
const PIECES: u64 = 64;

/// A thread takes this fraction of the pieces that are left in a share.
const FRACTION: u64 = 4;

/// Runs the iterations `begin..end` of a loop, given the address of what it uses from outside.
type Body = unsafe extern "C" fn(record: usize, begin: u64, end: u64);

/// Runs the iterations `0..count` of a loop on the launch's threads.
pub(super) unsafe extern "C" fn share_loop(body: Body, record: usize, count: u64) {
    // SAFETY: compiled code passes a body with its record, and has proved the iterations independent. Nothing here
    // needs dropping, and the session outlasts its code.
    unsafe {
        let (run, session) = (|range: Range<u64>| body(record, range.start, range.end), program::session());
        // A worker that is running part of a loop has no session, and may use only itself.
        match session.map(|session| (session, signals::shielded(|| pool::useful_threads(count, session.threads)))) {
            _ if count == 0 => {}
            None | Some((_, 1)) => run(0..count),
            Some((session, threads)) => {
                signals::shielded(|| share(count, threads, session, &run));
                // The code after the loop must not see it half done.
                if session.has_failed() {
                    signals::leave();
                }
            }
        }
    }
}

/// `run` must be as fit to be interrupted as compiled code is.
unsafe fn share(count: u64, threads: usize, session: &Session, run: &(dyn Fn(Range<u64>) + Sync)) {
    let boundary = |thread: usize| (u128::from(count) * thread as u128 / threads as u128) as u64;
    let shares: Vec<Share> = (0..threads).map(|thread| Share::new(boundary(thread)..boundary(thread + 1))).collect();
    pool::run(threads, &|thread| {
        let mut take_all = || {
            for owner in (thread..threads).chain(0..thread) {
                while let Some(range) = shares[owner].take(owner == thread) {
                    run(range);
                }
            }
        };
        // SAFETY: between the runs there is only counting.
        let mut take_part = || unsafe { session.run_code(&mut take_all) };
        if thread == 0 { take_part() } else { session.as_worker(take_part) }
    });
}

/// The iterations that one thread owns. It has its cache lines to itself.
#[repr(align(128))]
struct Share {
    iterations: Range<u64>,
    /// The iterations in each piece but the last.
    piece: u64,
    /// The first piece that is left in the high half, and the end of those that are left in the low half.
    left: AtomicU64,
}

impl Share {
    fn new(iterations: Range<u64>) -> Self {
        let count = iterations.end - iterations.start;
        let piece = count.div_ceil(PIECES).max(1);
        Self { iterations, piece, left: AtomicU64::new(count.div_ceil(piece)) }
    }

    fn take(&self, from_front: bool) -> Option<Range<u64>> {
        let mut taken = 0..0;
        let shrink = |left: u64| {
            let (first, end) = (left >> 32, left & u64::from(u32::MAX));
            let count = (end - first).div_ceil(FRACTION);
            taken = if from_front { first..first + count } else { end - count..end };
            (count > 0).then(|| if from_front { left + (count << 32) } else { left - count })
        };
        self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, shrink).ok()?;
        let Range { start, end } = self.iterations;
        let at = |piece: u64| start + piece.saturating_mul(self.piece).min(end - start);
        Some(at(taken.start)..at(taken.end))
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::{io, iter, thread};

    use super::*;

    fn share(count: u64, limit: Option<NonZeroUsize>, run: &(dyn Fn(Range<u64>) + Sync)) {
        // SAFETY: the session is not watched, so nothing is interrupted.
        unsafe {
            super::share(count, pool::useful_threads(count, limit), &Session::new(&mut io::sink(), limit, false), run)
        }
    }

    #[test]
    fn every_iteration_runs_once_even_when_loops_race_or_nest() {
        let launch = |count: u64, threads| {
            let runs: Vec<_> = (0..count * 3).map(|_| AtomicU64::new(0)).collect();
            share(count, NonZeroUsize::new(threads), &|outer| {
                assert!(!outer.is_empty());
                share(3, NonZeroUsize::new(threads), &|inner| {
                    let positions = inner.flat_map(|column| outer.clone().map(move |row| row * 3 + column));
                    positions.for_each(|position| _ = runs[position as usize].fetch_add(1, Ordering::Relaxed));
                });
            });
            assert!(runs.into_iter().all(|times| times.into_inner() == 1));
        };
        thread::scope(|scope| {
            for threads in [0, 1, 5] {
                scope.spawn(move || (0..300).chain([100_001]).for_each(|count| launch(count, threads)));
            }
        });
    }

    #[test]
    fn the_owner_and_a_helper_meet_in_the_middle_of_any_share() {
        let share = Share::new(7..u64::MAX);
        let (mut front, mut back) = (7, u64::MAX);
        for from_front in iter::repeat_n([true, false], PIECES as usize).flatten() {
            match share.take(from_front) {
                Some(range) if from_front => front = (range.start == front).then_some(range.end).unwrap(),
                Some(range) => back = (range.end == back).then_some(range.start).unwrap(),
                None => {}
            }
        }
        assert_eq!(front, back);
    }
}
