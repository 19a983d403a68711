//! The types of elements. Each has one object, so they are compared by identity.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tegula::runtime::DType as Element;
use tegula_tensor::embedding::dtype_name;

use crate::arguments::DTYPES;

/// The type of a tensor's elements, such as `tegula.float32`.
#[pyclass(frozen, module = "tegula")]
pub(crate) struct DType(pub(super) Element);

impl DType {
    pub(super) fn of(py: Python<'_>, element: Element) -> PyResult<Bound<'_, Self>> {
        let found = Self::all(py)?.iter().find(|dtype| dtype.get().0 == element);
        Ok(found.expect("a tensor has no other type").bind(py).clone())
    }

    fn all(py: Python<'_>) -> PyResult<&Vec<Py<Self>>> {
        static ALL: PyOnceLock<Vec<Py<DType>>> = PyOnceLock::new();
        ALL.get_or_try_init(py, || DTYPES.iter().map(|&(_, element)| Py::new(py, Self(element))).collect())
    }
}

#[pymethods]
impl DType {
    /// The type that has this `name`.
    #[staticmethod]
    fn named(py: Python, name: &str) -> PyResult<Py<Self>> {
        let found = Self::all(py)?.iter().find(|dtype| dtype.get().name() == name);
        found.map(|dtype| dtype.clone_ref(py)).ok_or_else(|| PyValueError::new_err(format!("no dtype is `{name}`")))
    }

    /// What the array API calls it.
    #[getter]
    fn name(&self) -> String {
        dtype_name(self.0)
    }

    /// The bytes of one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.size()
    }

    /// As in NumPy: `b` for bool, `i` and `u` for signed and unsigned integers, and `f` for floats.
    #[getter]
    fn kind(&self) -> char {
        match self.0 {
            Element::Bool => 'b',
            element if element.is_float() => 'f',
            element if element.is_unsigned() => 'u',
            _ => 'i',
        }
    }

    fn __repr__(&self) -> String {
        format!("tegula.{}", self.name())
    }

    /// It is pickled by name, and is its own copy.
    fn __reduce__(&self) -> String {
        self.name()
    }
}
