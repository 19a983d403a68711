//! Python's objects as the arguments of ops, and back.

use half::{bf16, f16};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString, PyTuple};
use tegula::runtime::{DType as Element, Scalar};
use tegula_tensor::{Argument, Device, Tensor as Value};

use super::{Csr, DType, Tensor, host, value};
use crate::arguments::{Number, numpy};

/// Lists that nest deeper are refused, so that one which holds itself is.
const DEPTH_LIMIT: u32 = 16;

/// The arguments of one call. A NumPy array is copied to the device of the first tensor among them.
pub(super) fn arguments<'py>(objects: impl Iterator<Item = Bound<'py, PyAny>>) -> PyResult<Vec<Argument>> {
    let objects: Vec<_> = objects.collect();
    objects.iter().map(|object| argument(object, &objects, 0)).collect()
}

/// `object`, which is or is within one of `all` the arguments.
pub(super) fn argument(object: &Bound<PyAny>, all: &[Bound<PyAny>], depth: u32) -> PyResult<Argument> {
    Ok(if let Ok(tensor) = object.cast::<Tensor>() {
        Argument::Tensor(value(tensor))
    } else if object.is_none() {
        Argument::None
    } else if let Some(number) = number(object)? {
        number
    } else if let Ok(dtype) = object.cast::<DType>() {
        Argument::DType(dtype.get().0)
    } else if let Ok(text) = object.cast::<PyString>() {
        Argument::Text(text.to_str()?.to_owned())
    } else if let Ok(matrix) = object.cast::<Csr>() {
        Argument::Csr(matrix.get().0.clone())
    } else if is_list(object) && depth < DEPTH_LIMIT {
        Argument::List(object.try_iter()?.map(|item| argument(&item?, all, depth + 1)).collect::<PyResult<_>>()?)
    } else if numpy::is_array(object)? {
        static COPY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let device = all.iter().find_map(|other| device_within(other, 0)).unwrap_or_default().to_string();
        let copy = COPY.import(object.py(), ARRAYS, "from_numpy")?.call1((object, object.py().None(), device))?;
        Argument::Tensor(value(copy.cast()?))
    } else {
        let class = object.get_type().fully_qualified_name()?;
        return Err(PyTypeError::new_err(format!(
            "an op cannot take a `{class}`: make a tensor with `tegula.asarray`, and name a type as `tegula.float32`"
        )));
    })
}

/// The Python side of this module.
pub(super) const ARRAYS: &str = "tegula._tensor.arrays";

fn is_list(object: &Bound<PyAny>) -> bool {
    object.is_instance_of::<PyTuple>() || object.is_instance_of::<PyList>()
}

fn device_within(object: &Bound<PyAny>, depth: u32) -> Option<Device> {
    match object.cast::<Tensor>() {
        Ok(tensor) => Some(value(tensor).device()),
        Err(_) if depth > 0 || !is_list(object) => None,
        Err(_) => object.try_iter().ok()?.find_map(|item| device_within(&item.ok()?, depth + 1)),
    }
}

/// A scalar of NumPy's is a plain number too.
fn number(object: &Bound<PyAny>) -> PyResult<Option<Argument>> {
    let too_long = |_| PyOverflowError::new_err("an integer does not fit in 64 bits: pass it as a float");
    let builtin = Number::builtin(object).map_err(too_long)?;
    let number = builtin.map_or_else(|| Number::numpy(object), |number| Ok(Some(number)))?;
    Ok(number.map(|number| match number {
        Number::Bool(truth) => Argument::Bool(truth),
        Number::Float(real) => Argument::Float(real),
        Number::Int(whole) => {
            whole.try_into().map_or_else(|_| Argument::Tensor(Value::number(whole as u64)), Argument::Integer)
        }
    }))
}

/// Whether an operator takes it beside a tensor.
pub(super) fn is_operand(object: &Bound<PyAny>) -> PyResult<bool> {
    let is_ours = object.is_instance_of::<Tensor>() || object.is_instance_of::<Csr>();
    Ok(is_ours || number(object)?.is_some() || numpy::is_array(object)?)
}

/// A tensor, or a number as one.
pub(super) fn operand(object: &Bound<PyAny>) -> PyResult<Value> {
    match argument(object, &[], 0)? {
        Argument::Tensor(tensor) => Ok(tensor),
        Argument::Bool(truth) => Ok(Value::number(truth)),
        Argument::Integer(whole) => Ok(Value::number(whole)),
        Argument::Float(real) => Ok(Value::number(real)),
        _ => Err(PyTypeError::new_err(format!("{object:?} is not a tensor or a number"))),
    }
}

pub(super) fn device(py: Python, name: &str) -> PyResult<Device> {
    name.parse().map_err(|error| host::exception(py, error))
}

/// A list becomes a tuple, and a device its name.
pub(super) fn object(py: Python<'_>, argument: Argument) -> PyResult<Bound<'_, PyAny>> {
    match argument {
        Argument::Tensor(tensor) => Tensor::from(tensor).into_bound_py_any(py),
        Argument::Bool(truth) => truth.into_bound_py_any(py),
        Argument::Integer(whole) => whole.into_bound_py_any(py),
        Argument::Float(real) => real.into_bound_py_any(py),
        Argument::Text(text) => text.into_bound_py_any(py),
        Argument::DType(dtype) => DType::of(py, dtype).map(Bound::into_any),
        Argument::Device(device) => device.to_string().into_bound_py_any(py),
        Argument::Csr(matrix) => Csr(matrix).into_bound_py_any(py),
        Argument::List(items) => tuple(py, items).map(Bound::into_any),
        _ => Ok(py.None().into_bound(py)),
    }
}

pub(super) fn tuple(py: Python<'_>, arguments: Vec<Argument>) -> PyResult<Bound<'_, PyTuple>> {
    PyTuple::new(py, arguments.into_iter().map(|argument| object(py, argument)).collect::<PyResult<Vec<_>>>()?)
}

/// The `bool`, `int` or `float` of the same value.
pub(super) fn scalar(py: Python<'_>, number: Scalar) -> PyResult<Bound<'_, PyAny>> {
    let (bits, unused) = (number.bits(), 64 - number.dtype().bits());
    match number.dtype() {
        Element::Bool => (bits != 0).into_bound_py_any(py),
        Element::F16 => f16::from_bits(bits as u16).to_f64().into_bound_py_any(py),
        Element::BF16 => bf16::from_bits(bits as u16).to_f64().into_bound_py_any(py),
        Element::F32 => f32::from_bits(bits as u32).into_bound_py_any(py),
        Element::F64 => f64::from_bits(bits).into_bound_py_any(py),
        dtype if dtype.is_unsigned() => bits.into_bound_py_any(py),
        _ => ((bits << unused) as i64 >> unused).into_bound_py_any(py),
    }
}
