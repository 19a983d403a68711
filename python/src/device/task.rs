//! Work on a thread of its own, for which Python waits without the GIL.
//!
//! The work owns all that it uses. So if a signal's handler raises, the caller tells it to stop and does not wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use pyo3::prelude::*;

use super::fork;
use super::output::Output;

/// That of the command-line tools, whatever the caller's is.
const STACK_BYTES: usize = 256 << 20;

/// How often the caller prints, and runs the handlers of signals.
const PATIENCE: Duration = Duration::from_millis(20);

/// What the work shares with its caller.
#[derive(Default)]
pub(super) struct Task {
    /// Raised once nobody waits for the result.
    pub(super) stop: Arc<AtomicBool>,
    pub(super) output: Output,
}

/// Does some of the compiler's work without the GIL, on a large stack. If a signal's handler raises, so does this.
pub(crate) fn blocking<T: Send + 'static>(py: Python, work: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    run(py, |_| fork::held_off(work))
}

/// As [`blocking`], for work that [holds off forks](fork) itself where it must.
pub(super) fn run<T: Send + 'static>(py: Python, work: impl FnOnce(&Arc<Task>) -> T + Send + 'static) -> PyResult<T> {
    let (task, (sender, mut receiver)) = (Arc::<Task>::default(), mpsc::channel());
    let (shared, builder) = (task.clone(), thread::Builder::new().name("tegula-task".into()).stack_size(STACK_BYTES));
    let thread = builder.spawn(move || _ = sender.send(work(&shared)))?;
    loop {
        let receiver = &mut receiver;
        let received = py.detach(move || receiver.recv_timeout(PATIENCE));
        let attended = task.output.deliver(py).and_then(|()| py.check_signals());
        attended.inspect_err(|_| task.stop.store(true, Ordering::Relaxed))?;
        match received {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => panic::resume_unwind(thread.join().expect_err("it sent nothing")),
        }
    }
}
