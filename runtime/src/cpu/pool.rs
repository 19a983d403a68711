//! The persistent threads that run a grid, or a parallel loop.
//!
//! A launch posts its job in the mailbox of each worker that it wants, and starts on it itself. When the work has run
//! out it takes back what was not picked up, so it never waits for a worker that is still asleep or has no core. The
//! same lets the child of a `fork`, which has no workers, finish alone.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, ptr};

use super::placement::{self, Placement};

/// How long a thread polls before it gives up its core. Waking it again costs about as much.
const SPIN: Duration = Duration::from_micros(100);

/// A chunk is this fraction of one thread's share of what is left, so even the first leaves room to even things out.
const CHUNKS_PER_SHARE: u64 = 4;

const STACK_BYTES: usize = 64 << 20;

/// More threads than this cannot help on any machine.
const MOST_THREADS: usize = 1024;

static CORES: LazyLock<NonZeroUsize> = LazyLock::new(|| thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
static WORKERS: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// Hands out `0..count` in contiguous chunks that shrink: few at first, for locality, and single items at the end.
#[repr(align(128))]
pub(super) struct Chunks {
    next: AtomicU64,
    count: u64,
    threads: u64,
}

impl Chunks {
    pub(super) fn take(&self) -> Option<Range<u64>> {
        let end = |start: u64| start + ((self.count - start) / (self.threads * CHUNKS_PER_SHARE)).max(1);
        let advance = |start| (start < self.count).then(|| end(start));
        self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok().map(|start| start..end(start))
    }
}

/// Calls `work` on up to `threads` threads, which between them must take all the chunks of `0..count`.
pub(super) fn share(count: u64, threads: Option<NonZeroUsize>, work: &(dyn Fn(&Chunks) + Sync)) {
    let threads = useful_threads(count, threads);
    let chunks = Chunks { next: AtomicU64::new(0), count, threads: threads as u64 };
    run(threads, &|_| work(&chunks));
}

/// How many threads to put on `count` items: at least one, and at most `limit` or one for each core.
pub(super) fn useful_threads(count: u64, limit: Option<NonZeroUsize>) -> usize {
    (limit.unwrap_or(*CORES).get().min(MOST_THREADS) as u64).min(count).max(1) as usize
}

/// Calls `work(0)` here, and offers `work(1)` to `work(threads - 1)` each to its own worker, which may never come.
pub(super) fn run(threads: usize, work: &(dyn Fn(usize) + Sync)) {
    // If another launch has the workers, the cores are busy anyway.
    let Some(mut workers) = (threads > 1).then(|| WORKERS.try_lock().ok()).flatten() else { return work(0) };
    let missing = workers.len() + 1..threads;
    workers.extend(missing.map_while(Worker::start));

    let job = Job { work, core: placement::current_core() };
    let posted = Posted(&workers[..workers.len().min(threads - 1)]);
    for worker in posted.0 {
        worker.mailbox.0.store((&raw const job).cast_mut().cast(), Ordering::Release);
        worker.thread.unpark();
    }
    work(0);
}

/// Leaves the workers that [`share`] would use polling for a job, unless they take too long to come.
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
                inbox.0.store(EMPTY, Ordering::Release);
            }
        };
        let handle = thread::Builder::new().name("tegula-worker".into()).stack_size(STACK_BYTES).spawn(serve).ok()?;
        Some(Self { mailbox, thread: handle.thread().clone() })
    }
}

/// The workers that were offered a job. Once this is dropped, none of them can touch it.
struct Posted<'a>(&'a [Worker]);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        for Worker { mailbox, .. } in self.0 {
            mailbox.take(EMPTY);
            wait(|| (mailbox.0.load(Ordering::Acquire) == EMPTY).then_some(()), thread::yield_now);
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
