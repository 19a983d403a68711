//! Passing between Python and the tensor library, in both directions.
//!
//! The library runs without the GIL, and holds forks off meanwhile. It may take the GIL at any time, for a signal's
//! handler or to free a borrowed array. So no thread may wait, with the GIL, for anything that the library has locked.

use std::error::Error as _;

use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tegula::Compiler;
use tegula::runtime::cpu;
use tegula::service::Pool;
use tegula_tensor::{Error, ErrorKind, Result, embedding};

use crate::device::{self, fork};
use crate::error::Failure;

struct Package(Pool);

impl embedding::Host for Package {
    fn compile(&self, compiler: Compiler, work: &mut dyn FnMut(&Compiler)) {
        work(&compiler.with_pool(self.0.clone()));
    }

    fn poll(&self) -> Result<()> {
        let handled = device::is_main_thread().then(|| Python::try_attach(|py| py.check_signals()));
        handled.flatten().unwrap_or(Ok(())).map_err(Error::other)
    }
}

/// Does some of the library's work.
pub(crate) fn released<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    static HOSTED: PyOnceLock<()> = PyOnceLock::new();
    HOSTED.get_or_try_init(py, || {
        cpu::handle_signals();
        device::pool(py).map(|pool| embedding::set_host(Package(pool)))
    })?;
    py.detach(|| fork::holding(true, work)).map_err(|error| exception(py, error))
}

/// Runs a user's code for the library. That code may fork, or wait for a thread that does.
pub(crate) fn call_back<T>(work: impl for<'py> FnOnce(Python<'py>) -> PyResult<T>) -> Result<T> {
    fork::holding(false, || Python::attach(work).map_err(Error::other))
}

pub(crate) fn exception(py: Python, error: Error) -> PyErr {
    if let Some(raised) = error.source().and_then(|source| source.downcast_ref::<PyErr>()) {
        return raised.clone_ref(py);
    }
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Value => PyValueError::new_err(message),
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        _ => Failure::EvaluationError.with_text(py, message),
    }
}
