//! The Python face of `tegula-tensor`.
//!
//! That library's tensors are values. Python's [`Tensor`] is a handle of one, and whatever seems to change a tensor
//! only makes its handle stand for another value. Any op may compile or run, so each is called [without the GIL](host).

mod convert;
mod dtype;
mod export;
mod handle;
mod host;
mod import;
mod operators;
mod registration;
mod sparse;
mod trace;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tegula_tensor::{Tensor as Value, Tracking, embedding};

pub(crate) use self::dtype::DType;
pub(crate) use self::handle::{Tensor, looks_row_major, visible_strides};
pub(crate) use self::host::{call_back, exception, released};
pub(crate) use self::import::{Foreign, copy_array, share_array};
pub(crate) use self::registration::Registration;
pub(crate) use self::sparse::Csr;
pub(crate) use self::trace::Traced;

/// Calls an op by its name, with all its arguments.
#[pyfunction]
#[pyo3(signature = (name, /, *arguments))]
pub(crate) fn call<'py>(name: &str, arguments: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
    let (py, arguments) = (arguments.py(), convert::arguments(arguments.iter())?);
    convert::object(py, released(py, move || tegula_tensor::call(name, &arguments))?)
}

/// The name and the parameters of each of Tegula's own ops.
#[pyfunction]
pub(crate) fn signatures() -> Vec<(&'static str, &'static [&'static str])> {
    embedding::signatures()
}

/// The type in which an elementwise op on these tensors and numbers works.
#[pyfunction]
pub(crate) fn result_type<'py>(py: Python<'py>, operands: Vec<Bound<PyAny>>) -> PyResult<Bound<'py, DType>> {
    let operands: Vec<Value> = operands.iter().map(convert::operand).collect::<PyResult<_>>()?;
    DType::of(py, tegula_tensor::result_type(&references(&operands)).map_err(|error| host::exception(py, error))?)
}

/// Computes tensors together.
#[pyfunction]
pub(crate) fn evaluate(py: Python, tensors: Vec<Bound<Tensor>>) -> PyResult<()> {
    let tensors = values(&tensors);
    released(py, move || tegula_tensor::evaluate(&references(&tensors)))
}

/// For each of `inputs`, the gradient of the sum of the `outputs`, each times its cotangent.
#[pyfunction]
pub(crate) fn gradients(
    py: Python,
    outputs: Vec<(Bound<Tensor>, Option<Bound<Tensor>>)>,
    inputs: Vec<Bound<Tensor>>,
) -> PyResult<Vec<Tensor>> {
    let outputs: Vec<_> = outputs.iter().map(|(output, seed)| (value(output), seed.as_ref().map(value))).collect();
    let inputs = values(&inputs);
    let found = released(py, move || {
        let outputs: Vec<_> = outputs.iter().map(|(output, seed)| (output, seed.as_ref())).collect();
        tegula_tensor::gradients(&outputs, &references(&inputs))?.iter().map(embedding::unshared).collect()
    });
    Ok(handles(found?))
}

/// Says whether this thread's ops are to keep what their gradients need, and gives what was so before.
#[pyfunction]
pub(crate) fn set_tracking(is_on: bool) -> bool {
    Tracking::replace(is_on)
}

/// How many kernels this process has made of recorded ops, and how many it has launched.
#[pyfunction]
pub(crate) fn statistics(py: Python) -> PyResult<(usize, usize)> {
    released(py, || Ok(tegula_tensor::statistics())).map(|counts| (counts.kernels, counts.launches))
}

pub(crate) fn is_row_major(shape: &[usize], strides: &[isize]) -> bool {
    let step = |next: isize, (&size, &stride): (&usize, &isize)| {
        (size == 1 || stride == next).then(|| next.saturating_mul(size as isize))
    };
    shape.contains(&0) || shape.iter().zip(strides).rev().try_fold(1, step).is_some()
}

fn value(handle: &Bound<Tensor>) -> Value {
    handle.get().value(handle.py())
}

fn values(handles: &[Bound<Tensor>]) -> Vec<Value> {
    handles.iter().map(value).collect()
}

fn handles(values: Vec<Value>) -> Vec<Tensor> {
    values.into_iter().map(Tensor::from).collect()
}

fn references(values: &[Value]) -> Vec<&Value> {
    values.iter().collect()
}
