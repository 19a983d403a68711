//! Forks, which `multiprocessing` and data loaders make at any moment.
//!
//! Whatever handles IR takes locks, such as the interner's, which a child would inherit locked for ever. A thread that
//! has the GIL is safe, since Python forks with the GIL. Any other holds forks off, and `os.fork` waits for it.
//!
//! This is not `pthread_atfork`, which would also make the start of a back end wait for the compile that needs it.

use std::cell::Cell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

static GATE: RwLock<()> = RwLock::new(());

thread_local!(static FORKING: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) });

/// Holds forks off until it is dropped. Its thread must not wait for one that has yet to take its own.
pub(super) type Hold = RwLockReadGuard<'static, ()>;

pub(super) fn hold_off() -> Hold {
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn held_off<T>(work: impl FnOnce() -> T) -> T {
    let _hold = hold_off();
    work()
}

/// Does `work` with this thread holding forks off, or not holding them off. Calls may nest. It must not have the GIL.
pub(crate) fn holding<T>(is_held: bool, work: impl FnOnce() -> T) -> T {
    thread_local!(static HELD: Cell<Option<Hold>> = const { Cell::new(None) });
    fn replace(is_held: bool) -> bool {
        let old = HELD.take();
        let was_held = old.is_some();
        HELD.set(is_held.then(|| old.unwrap_or_else(hold_off)));
        was_held
    }
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            replace(self.0);
        }
    }

    let _restore = Restore(replace(is_held));
    work()
}

/// Has Python tell us of each fork.
pub(crate) fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let (py, before, after) = (module.py(), wrap_pyfunction!(before, module)?, wrap_pyfunction!(after, module)?);
    let hooks = [("before", &before), ("after_in_parent", &after), ("after_in_child", &after)];
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks.into_py_dict(py)?)).map(drop)
}

#[pyfunction]
fn before(py: Python) {
    py.detach(|| FORKING.set(Some(GATE.write().unwrap_or_else(PoisonError::into_inner))));
}

#[pyfunction]
fn after() {
    FORKING.take();
}
