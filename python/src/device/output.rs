//! What a kernel prints, on its way to `sys.stdout`.

use std::io::{self, Write};
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

/// Text that any thread may write, and that the caller's passes on. A notebook thus knows which cell it belongs to.
#[derive(Default)]
pub(super) struct Output(Mutex<Vec<u8>>);

impl Output {
    fn text(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text().is_empty()
    }

    /// Passes on the text so far. Writers wait meanwhile, so that a slow reader does not make it pile up.
    pub(super) fn deliver(&self, py: Python) -> PyResult<()> {
        let mut held = self.text();
        let text = mem::take(&mut *held);
        if text.is_empty() {
            return Ok(());
        }
        let stdout = py.import("sys")?.getattr("stdout")?;
        if !stdout.is_none() {
            stdout.call_method1("write", (String::from_utf8_lossy(&text),))?;
            stdout.getattr_opt("flush")?.map(|flush| flush.call0()).transpose()?;
        }
        Ok(())
    }
}

impl Write for &Output {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.text().write(text)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
