//! Builds a matrix in parallel, in one pass, without knowing the lengths of its rows.
//!
//! Threads take runs of rows in order and write each into a small buffer, which stays in cache. Whoever finishes the
//! run that is next in line appends it to the result, along with any that were waiting for it. So no thread waits for
//! another, the result's pages are touched once, and who computed a row makes no difference.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Csr, NONE};

/// About how many entries are read for one run of rows.
const RUN_WORK: usize = 1 << 15;

/// A run of rows that is being written.
#[derive(Default)]
pub(crate) struct Part<T = f64> {
    ends: Vec<usize>,
    length: usize,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Copy + Default> Part<T> {
    /// Space for the next row, of at most `most` entries. It holds stale data.
    #[inline(always)]
    pub fn room(&mut self, most: usize) -> (&mut [u32], &mut [T]) {
        let end = self.length + most;
        if end > self.columns.len() {
            self.grow(end);
        }
        (&mut self.columns[self.length..end], &mut self.values[self.length..end])
    }

    #[cold]
    fn grow(&mut self, end: usize) {
        self.columns.resize(end + 1024, 0);
        self.values.resize(end + 1024, T::default());
    }

    /// Ends a row, which has the first `count` entries of the room.
    #[inline(always)]
    pub fn end_row(&mut self, count: usize) {
        self.length += count;
        self.ends.push(self.length);
    }

    /// Writes a row of one entry.
    #[inline(always)]
    pub fn single(&mut self, column: u32, value: T) {
        let (columns, values) = self.room(1);
        (columns[0], values[0]) = (column, value);
        self.end_row(1);
    }
}

/// The runs that are finished but not yet appended.
struct Queue<T> {
    /// The result, unless a thread is appending to it.
    result: Option<Csr<T>>,
    next: usize,
    waiting: BTreeMap<usize, Part<T>>,
    spare: Vec<Part<T>>,
}

/// Builds a matrix from `items` calls of `write`, each of which adds the next row or rows.
///
/// `work` is about how many entries all the calls read. Each thread gets one `scratch`, and what a call writes must not
/// depend on what earlier calls left there.
pub(crate) fn build<T: Copy + Default + Send, S>(
    shape: [usize; 2],
    items: usize,
    work: usize,
    scratch: impl Fn() -> S + Sync,
    write: impl Fn(&mut S, usize, &mut Part<T>) + Sync,
) -> Csr<T> {
    let mut starts = Vec::with_capacity(shape[0] + 1);
    starts.push(0);
    let result = Some(Csr { width: shape[1], starts, columns: Vec::new(), values: Vec::new() });
    let queue = Mutex::new(Queue { result, next: 0, waiting: BTreeMap::new(), spare: Vec::new() });
    let run_length = items.div_ceil((work + items) / RUN_WORK + 1).max(1);
    let (runs, taken) = (items.div_ceil(run_length), AtomicUsize::new(0));
    let take = || Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|&run| run < runs);
    let worker = || {
        let (mut state, mut part) = (None, Part::default());
        while let Some(run) = take() {
            let state = state.get_or_insert_with(&scratch);
            for item in run * run_length..items.min((run + 1) * run_length) {
                write(state, item, &mut part);
            }
            part = hand_in(&queue, run, part, shape[0]);
        }
    };
    rayon::in_place_scope(|scope| {
        (1..runs.min(rayon::current_num_threads())).for_each(|_| scope.spawn(|_| worker()));
        worker();
    });
    let result = queue.into_inner().ok().and_then(|queue| queue.result).expect("the last thread puts the result back");
    assert_eq!(result.height(), shape[0], "every row is written once");
    result
}

/// The same with a call for each row, and no scratch.
pub(crate) fn build_rows<T: Copy + Default + Send>(
    shape: [usize; 2],
    work: usize,
    write: impl Fn(usize, &mut Part<T>) + Sync,
) -> Csr<T> {
    build(shape, shape[0], work, || (), |(), row, part| write(row, part))
}

/// The matrix with `value` in one column of each row, or in none where the column is [`NONE`].
pub(crate) fn assignment<T: Copy + Default + Send + Sync>(columns: &[u32], width: usize, value: T) -> Csr<T> {
    build_rows([columns.len(), width], columns.len(), |row, part| match columns[row] {
        NONE => part.end_row(0),
        column => part.single(column, value),
    })
}

/// Queues a run, appends all that are next in line, and returns an empty buffer.
fn hand_in<T: Copy + Default>(queue: &Mutex<Queue<T>>, run: usize, part: Part<T>, height: usize) -> Part<T> {
    let lock = || queue.lock().expect("nothing panics while the queue is locked");
    let mut guard = lock();
    guard.waiting.insert(run, part);
    if let Some(mut result) = guard.result.take() {
        let mut next = guard.next;
        while let Some(mut part) = guard.waiting.remove(&next) {
            drop(guard);
            append(&mut result, &mut part, height);
            next += 1;
            guard = lock();
            guard.spare.push(part);
        }
        (guard.result, guard.next) = (Some(result), next);
    }
    guard.spare.pop().unwrap_or_default()
}

/// Moves a run's rows to the end of a matrix that will have `height` rows.
fn append<T: Copy>(result: &mut Csr<T>, part: &mut Part<T>, height: usize) {
    let offset = result.entries();
    result.starts.extend(part.ends.drain(..).map(|end| offset + end));
    let needed = offset + part.length;
    if needed > result.columns.capacity() {
        // Spare capacity is never touched, so it is cheaper than a copy. The bound is for a dense row that comes early.
        let expected = needed as f64 * (1.0 + 1.5 * (height - result.height()) as f64 / result.height() as f64);
        let capacity = (expected as usize).min(4 * needed + 32 * height);
        result.columns.reserve(capacity - offset);
        result.values.reserve(capacity - offset);
    }
    result.columns.extend_from_slice(&part.columns[..part.length]);
    result.values.extend_from_slice(&part.values[..part.length]);
    part.length = 0;
}
