//! The class `Tensor`, apart from its operators and DLPack.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::call::PyCallArgs;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::{MutexExt, PyOnceLock};
use pyo3::types::{PyByteArray, PyFloat, PyInt, PyIterator, PyTuple};
use tegula::runtime::DType as Element;
use tegula_tensor::{Result, Tensor as Value, embedding, ops};

use super::convert::{self, ARRAYS};
use super::{DType, handles, released, value};

/// An array whose type, shape and device are run-time values. `asarray` makes one.
///
/// An op checks its arguments at once, but runs only when a result is read. No op changes a tensor's elements:
/// `x += y` and `x[i] = y` make this object stand for new ones, and leave its views as they were.
#[pyclass(frozen, weakref, module = "tegula")]
pub(crate) struct Tensor(Mutex<Value>);

impl From<Value> for Tensor {
    fn from(value: Value) -> Self {
        Self(Mutex::new(value))
    }
}

impl Tensor {
    fn lock(&self, py: Python) -> MutexGuard<'_, Value> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// What it stands for now.
    pub(crate) fn value(&self, py: Python) -> Value {
        self.lock(py).clone()
    }

    /// Makes it stand for `value`, whatever that is.
    pub(crate) fn replace(&self, py: Python, value: Value) {
        // Freeing a borrowed array runs its owner's code, which must find nothing locked.
        let old = std::mem::replace(&mut *self.lock(py), value);
        drop(old);
    }

    /// Makes it stand for `new`, which must be alike. A variable stays one.
    pub(crate) fn assign(&self, py: Python, new: &Value) -> PyResult<()> {
        let mut own = self.value(py);
        own.assign(new).map_err(|error| super::host::exception(py, error))?;
        self.replace(py, own);
        Ok(())
    }

    /// Computes it, and has `work` change it while this handle is all that holds it.
    pub(super) fn change<T: Send>(&self, py: Python, work: impl FnOnce(&mut Value) -> Result<T> + Send) -> PyResult<T> {
        self.with(py, |value| tegula_tensor::evaluate(&[value]))?;
        released(py, || work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Has the library work on it.
    pub(super) fn with<T: Send>(&self, py: Python, work: impl FnOnce(&Value) -> Result<T> + Send) -> PyResult<T> {
        let value = self.value(py);
        released(py, move || work(&value))
    }

    fn leading_size(&self, py: Python) -> PyResult<usize> {
        let size = self.lock(py).shape().first().copied();
        size.ok_or_else(|| PyTypeError::new_err("a tensor with no axes has no length and no items"))
    }
}

/// The strides that a kernel or another library sees: its own if they are plain, and otherwise those of a row-major
/// copy. An axis that is never stepped along has the stride that it would in a row-major array.
pub(crate) fn visible_strides(value: &Value) -> Vec<isize> {
    let (is_plain, mut strides, mut next) = (embedding::is_plain(value), value.strides().to_vec(), 1_isize);
    for (stride, &size) in strides.iter_mut().zip(value.shape()).rev() {
        *stride = if is_plain && *stride != 0 { *stride } else { next };
        next = stride.saturating_mul(size.max(1) as isize);
    }
    strides
}

/// Whether its [visible strides](visible_strides) are those of a row-major array.
pub(crate) fn looks_row_major(value: &Value) -> bool {
    !embedding::is_plain(value) || super::is_row_major(value.shape(), value.strides())
}

/// Calls the part of a method that is written in Python.
fn delegate<'py>(py: Python<'py>, name: &str, arguments: impl PyCallArgs<'py>) -> PyResult<Bound<'py, PyAny>> {
    py.import(ARRAYS)?.call_method1(name, arguments)
}

fn subscripts(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = MODULE.get_or_try_init(py, || py.import("tegula._tensor.subscripts").map(Bound::unbind))?;
    Ok(module.bind(py).clone())
}

#[pymethods]
impl Tensor {
    /// The size of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let shape = self.lock(py).shape().to_vec();
        PyTuple::new(py, shape)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self, py: Python) -> usize {
        self.lock(py).rank()
    }

    /// The number of elements.
    #[getter]
    fn size(&self, py: Python) -> usize {
        self.lock(py).size()
    }

    /// The type of its elements.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, DType>> {
        let element = self.lock(py).dtype();
        DType::of(py, element)
    }

    /// Where it is: `cpu`, `sim` or `cuda:N`.
    #[getter]
    fn device(&self, py: Python) -> String {
        self.lock(py).device().to_string()
    }

    /// The distance between neighbours along each axis, in elements, as a kernel or another library sees it. They get
    /// a row-major copy of a tensor that repeats or reverses its elements.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, visible_strides(&self.value(py)))
    }

    /// Its `strides`, or that of one axis, as PyTorch gives them.
    #[pyo3(signature = (axis=None))]
    fn stride<'py>(&self, py: Python<'py>, axis: Option<isize>) -> PyResult<Bound<'py, PyAny>> {
        let strides = self.strides(py)?.into_any();
        axis.map_or_else(|| Ok(strides.clone()), |axis| strides.get_item(axis))
    }

    /// The transpose of a matrix.
    #[getter(T)]
    fn transpose(&self, py: Python) -> PyResult<Self> {
        match self.ndim(py) {
            2 => self.matrix_transpose(py),
            rank => Err(PyValueError::new_err(format!("`T` needs two axes, not {rank}: use `mT` or `permute_dims`"))),
        }
    }

    /// The transpose of each matrix in its last two axes.
    #[getter(mT)]
    fn matrix_transpose(&self, py: Python) -> PyResult<Self> {
        self.with(py, ops::matrix_transpose).map(Self::from)
    }

    /// The same elements on another device, which computes them.
    #[pyo3(signature = (device, /, *, stream=None))]
    fn to_device(&self, py: Python, device: &str, stream: Option<Bound<PyAny>>) -> PyResult<Self> {
        if stream.is_some() {
            return Err(PyValueError::new_err("`stream` must be None, since tensors use a GPU's default stream"));
        }
        let device = convert::device(py, device)?;
        self.with(py, |value| ops::to_device(value, device)).map(Self::from)
    }

    /// Whether it is a variable or depends on one.
    #[getter]
    fn requires_grad(&self, py: Python) -> bool {
        self.lock(py).requires_grad()
    }

    /// The sum of a variable's gradients so far. Set it to None to start again.
    #[getter]
    fn grad(&self, py: Python) -> PyResult<Option<Self>> {
        self.with(py, |value| Ok(value.grad().map(Self::from)))
    }

    #[setter]
    fn set_grad(&self, py: Python, grad: Option<Bound<Self>>) -> PyResult<()> {
        let grad = grad.as_ref().map(value);
        self.with(py, |value| value.set_grad(grad.as_ref()))
    }

    /// Adds its gradient to the `grad` of each variable that it depends on. Unless it is one number, it needs a
    /// `cotangent` of its own shape, and the gradient is that of the sum of their products.
    #[pyo3(signature = (cotangent=None))]
    fn backward(&self, py: Python, cotangent: Option<Bound<Self>>) -> PyResult<()> {
        let cotangent = cotangent.as_ref().map(value);
        self.with(py, |value| value.backward(cotangent.as_ref()))
    }

    /// The same elements, through which no gradient passes.
    fn detach(&self, py: Python) -> Self {
        self.lock(py).detach().into()
    }

    /// The same elements as a new variable.
    fn _variable(&self, py: Python) -> PyResult<Self> {
        self.with(py, Value::variable).map(Self::from)
    }

    /// Whether it depends on an input of a trace, and so has no elements.
    #[getter]
    fn _is_symbolic(&self, py: Python) -> bool {
        embedding::is_symbolic(&self.lock(py))
    }

    /// Its elements in row-major order.
    fn _bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        let buffer = self.with(py, Value::to_buffer)?;
        PyByteArray::new_with(py, buffer.bytes().len(), |bytes| {
            bytes.copy_from_slice(buffer.bytes());
            Ok(())
        })
    }

    /// Its only element, as a Python number.
    fn item<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::scalar(py, self.with(py, Value::item)?)
    }

    /// Its elements, as nested lists of Python numbers.
    fn tolist<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        delegate(this.py(), "to_numpy", (this,))?.call_method0("tolist")
    }

    fn __bool__(&self, py: Python) -> PyResult<bool> {
        self.item(py)?.is_truthy()
    }

    fn __int__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.get_type::<PyInt>().call1((self.item(py)?,))
    }

    fn __float__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.get_type::<PyFloat>().call1((self.item(py)?,))
    }

    fn __index__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let value = self.value(py);
        if value.rank() > 0 || value.dtype().is_float() || value.dtype() == Element::Bool {
            return Err(PyTypeError::new_err(format!("only one integer with no axes is an index, not {value:?}")));
        }
        self.item(py)
    }

    fn __format__<'py>(this: &Bound<'py, Self>, format: &str) -> PyResult<Bound<'py, PyAny>> {
        match format {
            "" => this.str().map(Bound::into_any),
            _ => this.get().item(this.py())?.call_method1("__format__", (format,)),
        }
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        delegate(this.py(), "describe", (this,))
    }

    /// By identity, so that an optimiser can keep its state in a dictionary.
    fn __hash__(this: &Bound<Self>) -> usize {
        this.as_ptr().addr().rotate_right(4)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        delegate(this.py(), "pickled", (this,))
    }

    fn __len__(&self, py: Python) -> PyResult<usize> {
        self.leading_size(py)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.leading_size(py)?;
        handles(self.with(py, |value| ops::unstack(value, 0))?).into_pyobject(py)?.try_iter()
    }

    fn __getitem__<'py>(this: &Bound<'py, Self>, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        subscripts(this.py())?.call_method1(intern!(this.py(), "getitem"), (this, key))
    }

    fn __setitem__(this: &Bound<Self>, key: &Bound<PyAny>, elements: &Bound<PyAny>) -> PyResult<()> {
        let new = subscripts(this.py())?.call_method1(intern!(this.py(), "setitem"), (this, key, elements))?;
        this.get().assign(this.py(), &new.cast::<Self>()?.get().with(this.py(), embedding::unshared)?)
    }

    /// It has NumPy's operators leave the work to ours.
    #[classattr]
    fn __array_priority__() -> f64 {
        1000.0
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        delegate(this.py(), "to_numpy", (this, dtype, copy))
    }

    #[pyo3(signature = (*, api_version=None))]
    fn __array_namespace__<'py>(&self, py: Python<'py>, api_version: Option<&str>) -> PyResult<Bound<'py, PyAny>> {
        delegate(py, "namespace", (api_version,))
    }
}
