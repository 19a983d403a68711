//! Work that is in flight in this process, so that threads which want the same thing make it once.

use std::collections::BTreeMap;
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tegula_ir::Result;
use tegula_runtime::cache::Key;

use super::product::Product;

/// A key and a process: the child of a fork inherits the flights, but not the threads that would land them.
type Label = ([u8; 32], u32);

/// What the first thread made, unless it failed.
type Arrival = OnceLock<Option<Arc<Product>>>;

fn flights() -> MutexGuard<'static, BTreeMap<Label, Arc<Arrival>>> {
    static FLIGHTS: Mutex<BTreeMap<Label, Arc<Arrival>>> = Mutex::new(BTreeMap::new());
    FLIGHTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends a flight, even if its thread panics.
struct Landing(Label);

impl Drop for Landing {
    fn drop(&mut self) {
        flights().remove(&self.0).inspect(|arrival| drop(arrival.set(None)));
    }
}

/// Calls `make`, unless another thread is doing so for `key` and succeeds. A failure is not shared, since it may be
/// down to that thread's pool.
pub(super) fn share(key: &Key, make: impl FnOnce() -> Result<Product>) -> Result<Arc<Product>> {
    let (label, own) = ((*key.as_bytes(), process::id()), Arc::default());
    let first = flights().entry(label).or_insert_with(|| Arc::clone(&own)).clone();
    if Arc::ptr_eq(&first, &own) {
        let _landing = Landing(label);
        return make().map(Arc::new).inspect(|product| drop(own.set(Some(product.clone()))));
    }
    // The first thread's passes need rayon's threads, and one of those may be the first thread, further up its stack.
    let may_wait = rayon::current_thread_index().is_none();
    may_wait.then(|| first.wait().clone()).flatten().map_or_else(|| make().map(Arc::new), Ok)
}
