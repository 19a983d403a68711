//! A module of IR that Python holds.

use pyo3::prelude::*;
use tegula::ir::Ir;

/// A module of IR, which never changes. Its `str` is its text.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Module(pub(crate) Ir);

#[pymethods]
impl Module {
    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
