//! The variables outside a kernel whose values were compiled into it.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::key::Key;

/// A dictionary or a closure's cell, the variable's name, and the value that was read.
#[derive(FromPyObject)]
pub(super) struct Global(Py<PyAny>, Py<PyString>, Py<PyAny>);

impl Global {
    /// Whether it has that value still, or a constant that cannot be told from it.
    pub(super) fn is_unchanged(&self, py: Python) -> PyResult<bool> {
        let Self(home, name, then) = self;
        let now = match home.bind(py).cast::<PyDict>() {
            Ok(namespace) => namespace.get_item(name)?,
            Err(_) => home.bind(py).getattr(intern!(py, "cell_contents")).ok(),
        };
        Ok(now.is_some_and(|now| now.is(then) || are_alike(&now, then.bind(py)).unwrap_or(false)))
    }

    pub(super) fn traverse(&self, visit: &PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.0)?;
        visit.call(&self.2)
    }
}

fn are_alike(first: &Bound<PyAny>, second: &Bound<PyAny>) -> PyResult<bool> {
    let [mut ours, mut theirs] = [Key::default(), Key::default()];
    ours.constant(first, 0)?;
    theirs.constant(second, 0)?;
    ours.equals(first.py(), &theirs)
}
