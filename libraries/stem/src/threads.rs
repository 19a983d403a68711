//! Sharing frames among threads, for work that is not one kernel.

use std::sync::Mutex;
use std::{panic, thread};

use tegula::runtime::program;
use tegula_base::{Result, host, lock};

/// How many threads the host may use.
pub(crate) fn count() -> Result<usize> {
    Ok(program::threads()?.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from))
}

/// Does `work` for each item, with a scratch for each thread. The first error stops them all.
pub(crate) fn for_each<T, S>(
    items: impl ExactSizeIterator<Item = T> + Send,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<()> + Sync,
) -> Result<()> {
    let others = count()?.min(items.len()).saturating_sub(1);
    let items = Mutex::new(Some(items));
    let take_part = || {
        let (mut scratch, next) = (scratch(), || lock(&items).as_mut()?.next());
        std::iter::from_fn(next).try_for_each(|item| work(&mut scratch, item)).inspect_err(|_| *lock(&items) = None)
    };
    thread::scope(|scope| {
        let others: Vec<_> = (0..others).map(|_| scope.spawn(take_part)).collect();
        take_part()?;
        others.into_iter().try_for_each(|other| other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })?;
    host::poll()
}
