//! Python's numbers, and the types that they have in a kernel.

use half::{bf16, f16};
use pyo3::exceptions::PyOverflowError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use tegula::runtime::{DType, Scalar};

use super::{name_of, numpy, refusal};

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Bool(bool),
    /// One that 64 bits hold, with a sign or without.
    Int(i128),
    Float(f64),
}

impl Number {
    /// Reads a `bool`, an `int` or a `float`, or an object of a class that derives from one.
    pub(crate) fn builtin(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        Ok(if let Ok(truth) = object.cast::<PyBool>() {
            Some(Self::Bool(truth.is_true()))
        } else if object.is_instance_of::<PyInt>() {
            let value = object.extract::<i64>().map(i128::from).or_else(|_| object.extract::<u64>().map(i128::from));
            Some(Self::Int(value.map_err(|_| PyOverflowError::new_err("it does not fit in 64 bits"))?))
        } else {
            object.is_instance_of::<PyFloat>().then(|| object.extract().map(Self::Float)).transpose()?
        })
    }

    /// Reads a scalar of NumPy's as the Python number of the same value.
    pub(crate) fn numpy(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        if numpy::is_scalar(object)? {
            Self::builtin(&object.call_method0(intern!(object.py(), "item"))?)
        } else {
            Ok(None)
        }
    }

    /// Its type where no annotation gives one.
    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(value) if i32::try_from(value).is_ok() => DType::I32,
            Self::Int(value) if i64::try_from(value).is_ok() => DType::I64,
            Self::Int(_) => DType::U64,
            Self::Float(_) => DType::F32,
        }
    }

    /// A float is rounded, but an integer must fit.
    pub(crate) fn to_scalar(self, dtype: DType) -> PyResult<Scalar> {
        let bits = match (self, dtype) {
            (Self::Bool(truth), _) => return Self::Int(truth.into()).to_scalar(dtype),
            (Self::Int(value), _) if dtype.is_float() => return Self::Float(value as f64).to_scalar(dtype),
            (Self::Int(value), DType::Bool) => (value != 0).into(),
            (Self::Int(value), _) => {
                let lowest = if dtype.is_unsigned() { 0 } else { -1i128 << (dtype.bits() - 1) };
                if !(lowest..lowest + (1 << dtype.bits())).contains(&value) {
                    let reason = format!("{value} does not fit in {}", name_of(dtype));
                    return Err(PyOverflowError::new_err(reason));
                }
                value as u64
            }
            (Self::Float(value), DType::F16) => f16::from_f64(value).to_bits().into(),
            (Self::Float(value), DType::BF16) => bf16::from_f64(value).to_bits().into(),
            (Self::Float(value), DType::F32) => (value as f32).to_bits().into(),
            (Self::Float(value), DType::F64) => value.to_bits(),
            (Self::Float(_), _) => return Err(refusal(format!("it is a float, but annotated as {}", name_of(dtype)))),
        };
        Ok(Scalar::from_bits(dtype, bits))
    }
}
