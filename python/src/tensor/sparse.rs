//! Sparse matrices.

use pyo3::prelude::*;
use tegula_tensor::Argument;

use super::{DType, Tensor, convert, released};

type Object<'py> = Bound<'py, PyAny>;

/// A sparse matrix in compressed rows. `tegula.sparse.csr_matrix` makes one.
#[pyclass(frozen, module = "tegula.sparse")]
pub(crate) struct Csr(pub(super) tegula_tensor::Csr);

impl Csr {
    /// Calls an op on this matrix, and then on `rest`.
    fn apply<'py>(&self, py: Python<'py>, op: &str, rest: &[Argument]) -> PyResult<Object<'py>> {
        let arguments = [&[Argument::Csr(self.0.clone())], rest].concat();
        convert::object(py, released(py, move || tegula_tensor::call(op, &arguments))?)
    }

    /// An operator, where this matrix `is_first` or else second. A NumPy array goes to its device.
    fn operate<'py>(&self, op: &str, other: &Object<'py>, is_first: bool) -> PyResult<Object<'py>> {
        let py = other.py();
        if !convert::is_operand(other)? {
            return Ok(py.NotImplemented().into_bound(py));
        }
        let other = convert::argument(other, &[Bound::new(py, self.data())?.into_any()], 0)?;
        let own = Argument::Csr(self.0.clone());
        let arguments = if is_first { [own, other] } else { [other, own] };
        convert::object(py, released(py, move || tegula_tensor::call(op, &arguments))?)
    }
}

#[pymethods]
impl Csr {
    /// How many rows and columns it has.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    /// How many elements it stores.
    #[getter]
    fn nnz(&self) -> usize {
        self.0.values().size()
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, DType>> {
        DType::of(py, self.0.values().dtype())
    }

    /// Where it is.
    #[getter]
    fn device(&self) -> String {
        self.0.values().device().to_string()
    }

    /// Its stored elements, a row after another.
    #[getter]
    fn data(&self) -> Tensor {
        self.0.values().clone().into()
    }

    /// The column of each stored element.
    #[getter]
    fn indices(&self) -> Tensor {
        self.0.columns().clone().into()
    }

    /// Where each row's elements start, and then where the last row's end.
    #[getter]
    fn indptr(&self) -> Tensor {
        self.0.offsets().clone().into()
    }

    /// The matrix with its rows as columns. It takes a sort of the stored elements.
    #[getter(T)]
    fn transposed<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.apply(py, "matrix_transpose", &[])
    }

    /// All its elements, as a tensor.
    fn to_dense<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.apply(py, "to_dense", &[])
    }

    /// The same matrix on another device.
    fn to_device<'py>(&self, py: Python<'py>, device: &str) -> PyResult<Object<'py>> {
        self.apply(py, "to_device", &[Argument::Device(convert::device(py, device)?)])
    }

    fn __matmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.operate("matmul", other, true)
    }

    fn __rmatmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.operate("matmul", other, false)
    }

    fn __mul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.operate("multiply", other, true)
    }

    fn __rmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.operate("multiply", other, false)
    }

    fn __truediv__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.operate("divide", other, true)
    }

    fn __neg__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.apply(py, "negative", &[])
    }

    fn __repr__(&self) -> String {
        let dtype = tegula_tensor::embedding::dtype_name(self.0.values().dtype());
        format!("Csr(shape={:?}, nnz={}, dtype={dtype}, device='{}')", self.shape(), self.nnz(), self.device())
    }

    /// It has NumPy's operators leave the work to ours.
    #[classattr]
    fn __array_ufunc__(py: Python) -> Py<PyAny> {
        py.None()
    }
}
