//! Parallel work that survives a `fork`.

use std::process;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Runs `work`, which uses rayon. The child of a `fork` inherits rayon's pool but none of its threads, and would wait
/// for them for ever, so there `work` gets one thread of its own.
pub fn with_threads<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    if rayon::current_thread_index().is_some() {
        return work();
    }
    let this = process::id();
    match OWNER.compare_exchange(0, this, Relaxed, Relaxed) {
        Err(owner) if owner != this => {
            rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started").install(work)
        }
        _ => work(),
    }
}
