//! The persistent threads that run a grid, or a parallel loop.
//!
//! A launch posts its job in the mailbox of each worker that it wants, and starts on it itself. When the work has run
//! out it takes back what was not picked up, so it never waits for a worker that is still asleep or has no core. The
//! child of a `fork` starts workers of its own.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

use super::placement::{self, Placement};
use super::signals;

/// How long a thread polls before it gives up its core. Waking it again costs about as much.
const SPIN: Duration = Duration::from_micros(100);

/// A chunk is this fraction of one thread's share of what is left, so even the first leaves room to even things out.
const CHUNKS_PER_SHARE: u64 = 4;

pub(super) const STACK_BYTES: usize = 64 << 20;

/// More threads than this cannot help on any machine.
const MOST_THREADS: usize = 1024;

/// What a process has of its own. Finding it takes no lock, which a `fork` could leave locked.
#[derive(Default)]
struct Pool {
    /// Zero until it is asked for.
    cores: AtomicUsize,
    workers: Mutex<Vec<Worker>>,
}

impl Pool {
    fn get() -> &'static Self {
        crate::per_process::per_process!(Pool)
    }

    fn cores(&self) -> usize {
        if self.cores.load(Ordering::Relaxed) == 0 {
            self.cores.store(thread::available_parallelism().map_or(1, usize::from), Ordering::Relaxed);
        }
        self.cores.load(Ordering::Relaxed)
    }
}

/// Hands out `0..count` in contiguous chunks that shrink: few at first, for locality, and single items at the end.
#[repr(align(128))]
pub(super) struct Chunks {
    next: AtomicU64,
    count: u64,
    threads: u64,
}

impl Chunks {
    /// The chunks for at most `limit` threads.
    pub(super) fn new(count: u64, limit: Option<NonZeroUsize>) -> Self {
        Self { next: AtomicU64::new(0), count, threads: useful_threads(count, limit) as u64 }
    }

    pub(super) fn threads(&self) -> usize {
        self.threads as usize
    }

    pub(super) fn take(&self) -> Option<Range<u64>> {
        let end = |start: u64| start + ((self.count - start) / (self.threads * CHUNKS_PER_SHARE)).max(1);
        let advance = |start| (start < self.count).then(|| end(start));
        self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok().map(|start| start..end(start))
    }
}

/// Calls `work` on up to `threads` threads, which between them must take all the chunks of `0..count`.
fn share(count: u64, threads: Option<NonZeroUsize>, work: &(dyn Fn(&Chunks) + Sync)) {
    let chunks = Chunks::new(count, threads);
    run(chunks.threads(), &|_| work(&chunks));
}

/// How many threads to put on `count` items: at least one, and at most `limit` or one for each core.
pub(super) fn useful_threads(count: u64, limit: Option<NonZeroUsize>) -> usize {
    (limit.map_or_else(|| Pool::get().cores(), usize::from).min(MOST_THREADS) as u64).min(count).max(1) as usize
}

/// Calls `work(0)` here, and offers `work(1)` to `work(threads - 1)` each to its own worker, which may never come.
pub(super) fn run(threads: usize, work: &(dyn Fn(usize) + Sync)) {
    with_crew(threads, work, |crew| {
        crew.call();
        work(0);
    });
}

/// Calls `lead`, which chooses if and when `work(1)` to `work(threads - 1)` are offered to the workers.
pub(super) fn with_crew(threads: usize, work: &(dyn Fn(usize) + Sync), lead: impl FnOnce(&Crew)) {
    let job = Job { work, core: (threads > 1).then(placement::current_core).flatten() };
    lead(&Crew { job: &job, wanted: Cell::new(threads - 1), posted: Cell::new(None) });
    drain_stores();
}

/// On x86-64 a store that goes past the caches is not ordered by a later release, as any other is.
fn drain_stores() {
    // SAFETY: every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// The workers that may help with a job.
pub(super) struct Crew<'a> {
    job: &'a Job<'a>,
    /// How many are yet to be offered it.
    wanted: Cell<usize>,
    posted: Cell<Option<Posted>>,
}

impl Crew<'_> {
    /// Offers them the job, unless that has been done.
    pub(super) fn call(&self) {
        // If another launch has the workers, the cores are busy anyway.
        let Some(mut workers) = (self.wanted.get() > 0).then(|| Pool::get().workers.try_lock().ok()).flatten() else {
            return;
        };
        let wanted = self.wanted.take();
        let missing = workers.len() + 1..=wanted;
        workers.extend(missing.map_while(Worker::start));
        for worker in workers.iter().take(wanted) {
            worker.mailbox.0.store(ptr::from_ref(self.job).cast_mut().cast(), Ordering::Release);
            worker.thread.unpark();
        }
        self.posted.set(Some(Posted { workers, count: wanted }));
    }

    /// Ends the offer, and waits for those that took it.
    pub(super) fn dismiss(&self) {
        self.wanted.set(0);
        self.posted.take();
    }
}

/// Leaves the workers that `count` items would get polling for a job, unless they take too long to come.
pub(super) fn wake(count: u64, threads: Option<NonZeroUsize>) {
    const PATIENCE: Duration = Duration::from_millis(2);
    let (start, awake) = (Instant::now(), AtomicU64::new(0));
    share(count, threads, &|chunks| {
        awake.fetch_add(1, Ordering::Relaxed);
        while awake.load(Ordering::Relaxed) < chunks.threads && start.elapsed() < PATIENCE {
            hint::spin_loop();
        }
    });
}

struct Job<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    /// That of the thread which launches.
    core: Option<usize>,
}

/// Holds [`EMPTY`], the address of a [`Job`], or [`WORKING`]. It has its cache lines to itself.
#[repr(align(128))]
struct Mailbox(AtomicPtr<()>);

const EMPTY: *mut () = ptr::null_mut();
const WORKING: *mut () = ptr::without_provenance_mut(1);

impl Mailbox {
    /// Takes the job, if one is waiting, and leaves `replacement`.
    fn take(&self, replacement: *mut ()) -> Option<*mut ()> {
        let swap = |content| (content != EMPTY && content != WORKING).then_some(replacement);
        self.0.fetch_update(Ordering::Acquire, Ordering::Relaxed, swap).ok()
    }
}

struct Worker {
    mailbox: Arc<Mailbox>,
    thread: Thread,
}

impl Worker {
    fn start(number: usize) -> Option<Self> {
        let mailbox = Arc::new(Mailbox(AtomicPtr::new(EMPTY)));
        let inbox = Arc::clone(&mailbox);
        let serve = move || {
            let mut placement = Placement::default();
            loop {
                let job = wait(|| inbox.take(WORKING), thread::park);
                // SAFETY: `Posted` keeps the launch, and so the job, from ending while the mailbox says `WORKING`.
                let Job { work, core } = unsafe { job.cast::<Job>().read() };
                core.inspect(|&core| placement.avoid(core));
                work(number);
                drain_stores();
                inbox.0.store(EMPTY, Ordering::Release);
            }
        };
        let handle = thread::Builder::new().name("tegula-worker".into()).stack_size(STACK_BYTES).spawn(serve).ok()?;
        Some(Self { mailbox, thread: handle.thread().clone() })
    }
}

/// The workers that were offered a job. Once this is dropped, none of them can touch it.
struct Posted {
    workers: MutexGuard<'static, Vec<Worker>>,
    count: usize,
}

impl Drop for Posted {
    fn drop(&mut self) {
        let rest = || {
            thread::yield_now();
            signals::catch_up();
        };
        for Worker { mailbox, .. } in self.workers.iter().take(self.count) {
            mailbox.take(EMPTY);
            wait(|| (mailbox.0.load(Ordering::Acquire) == EMPTY).then_some(()), rest);
        }
    }
}

/// Polls until there is a value: at full speed for [`SPIN`], and after that with a `rest` between tries.
fn wait<T>(poll: impl Fn() -> Option<T>, rest: fn()) -> T {
    let start = Instant::now();
    loop {
        match poll() {
            Some(value) => return value,
            None if start.elapsed() < SPIN => hint::spin_loop(),
            None => rest(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn every_item_is_taken_once_even_when_launches_race() {
        let launch = |count: u64, threads| {
            let taken: Vec<_> = (0..count).map(|_| AtomicU64::new(0)).collect();
            share(count, NonZeroUsize::new(threads), &|chunks| {
                for item in iter::from_fn(|| chunks.take()).flatten() {
                    taken[item as usize].fetch_add(1, Ordering::Relaxed);
                }
            });
            assert!(taken.into_iter().all(|times| times.into_inner() == 1));
        };
        thread::scope(|scope| {
            for threads in [0, 1, 5] {
                scope.spawn(move || (0..300).chain([100_000]).for_each(|count| launch(count, threads)));
            }
        });
    }

    #[test]
    fn chunks_are_few_and_end_in_single_items() {
        let chunks = Chunks { next: AtomicU64::new(0), count: 100_000, threads: 2 };
        let sizes: Vec<_> = iter::from_fn(|| chunks.take()).map(Iterator::count).collect();
        assert!(sizes.len() < 100 && sizes.is_sorted_by(|a, b| a >= b) && sizes.ends_with(&[1; 8]), "{sizes:?}");
    }
}
