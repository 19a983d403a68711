//! The threads of the set-up phase.
//!
//! They are not rayon's global pool, which the child of a `fork` would wait on for ever.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::{mem, process};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tegula::runtime::program;
use tegula_base::{Result, error, host, lock};

/// The process that a pool is in, and the limit that it was made for.
type Key = (u32, Option<NonZeroUsize>);

/// Does `work`, which may use rayon, on as many threads as `TEGULA_THREADS` allows.
pub fn run<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    host::poll()?;
    Ok(pool((process::id(), program::threads()?))?.install(work))
}

fn pool(key: Key) -> Result<Arc<ThreadPool>> {
    static LAST: Mutex<Option<(Key, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut last = lock(&LAST);
    if let Some((_, pool)) = last.as_ref().filter(|(own, _)| *own == key) {
        return Ok(pool.clone());
    }
    let built = ThreadPoolBuilder::new().num_threads(key.1.map_or(0, NonZeroUsize::get)).build();
    let pool = Arc::new(built.map_err(|cause| error!(Run, "cannot start threads: {cause}"))?);
    // A parent's threads are not here to be told to end.
    mem::forget(last.replace((key, pool.clone())).filter(|((process, _), _)| *process != key.0));
    Ok(pool)
}
