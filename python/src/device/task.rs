//! Work on a thread of its own, for which Python waits without the GIL.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{io, mem, panic, thread};

use pyo3::prelude::*;

const STACK_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Task {
    pub(super) stop: Arc<AtomicBool>,
    printed: Mutex<Vec<u8>>,
}

impl Write for &Task {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.printed.lock().unwrap().write(text)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Does some of the compiler's work without the GIL, on a large stack. If a signal's handler raises, so does this.
pub(crate) fn blocking<T: Send + 'static>(py: Python, work: impl FnOnce() -> T + Send + 'static) -> PyResult<T> {
    run(py, |_| work())
}

pub(super) fn run<T: Send + 'static>(py: Python, work: impl FnOnce(&Task) -> T + Send + 'static) -> PyResult<T> {
    let (task, (sender, mut receiver)) = (Arc::<Task>::default(), mpsc::channel());
    let shared = task.clone();
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = sender.send(work(&shared)))?;
    loop {
        let receiver = &mut receiver;
        let received = py.detach(move || receiver.recv_timeout(Duration::from_millis(20)));
        let printed = mem::take(&mut *task.printed.lock().unwrap());
        print(py, &printed)
            .and_then(|()| py.check_signals())
            .inspect_err(|_| task.stop.store(true, Ordering::Relaxed))?;
        match received {
            Ok(result) => return Ok(result),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => panic::resume_unwind(thread.join().unwrap_err()),
        }
    }
}

pub(super) fn print(py: Python, text: &[u8]) -> PyResult<()> {
    if !text.is_empty() {
        py.import("sys")?.getattr("stdout")?.call_method1("write", (String::from_utf8_lossy(text),))?;
    }
    Ok(())
}
