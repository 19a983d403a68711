//! Tensors of other libraries' arrays.

#![allow(unsafe_code, reason = "it borrows the memory of Python's arrays")]

use std::ops::Range;

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use smallvec::SmallVec;
use tegula::runtime::DType;
use tegula::runtime::program::{self, Memory};
use tegula_tensor::{Device, Result, Tensor as Value, embedding, ops};

use super::{Tensor, convert, is_row_major, released};
use crate::arguments::{Array, Place, Stream, cuda_interface};

/// An [`Array`] that needs no GIL.
pub(crate) struct Foreign {
    pub(crate) dtype: DType,
    pub(crate) shape: SmallVec<[usize; 4]>,
    /// In elements.
    pub(super) strides: SmallVec<[isize; 4]>,
    pub(super) device: Device,
    span: Range<u64>,
    keeper: Box<dyn Send + Sync>,
}

impl From<Array<'_>> for Foreign {
    fn from(array: Array) -> Self {
        let (dtype, span) = (array.dtype, array.span.clone());
        let shape = array.axes.iter().map(|&(size, _)| size.max(0) as usize).collect();
        let strides = array.axes.iter().map(|&(_, bytes)| bytes as isize / dtype.size() as isize).collect();
        let device = if let Place::Gpu(gpu) = array.place { Device::Cuda(gpu.unwrap_or(0)) } else { Device::Cpu };
        Self { dtype, shape, strides, device, span, keeper: array.into_keeper() }
    }
}

impl Foreign {
    /// An array that will only be read.
    pub(crate) fn read(object: &Bound<PyAny>) -> PyResult<Self> {
        read(object).map(Self::from)
    }

    /// A tensor with the same strides on `device`: on the array's own memory if that is there, or else on a copy.
    pub(crate) fn on(self, device: Device) -> Result<Value> {
        let bytes = (self.span.end - self.span.start) as usize;
        // SAFETY: the keeper keeps the span, and the library reads a borrowed tensor only while an op is being called.
        let memory = unsafe { Memory::borrow(&self.device.place()?, self.span.start, bytes, self.keeper) };
        let memory = if device == self.device { memory } else { memory.to(&device.place()?)? };
        embedding::borrow(memory, device, self.dtype, &self.shape, &self.strides)
    }

    /// A row-major tensor on `device`, which is complete when this returns.
    fn copied(self, device: Device) -> Result<Value> {
        let (home, bytes) = (self.device, (self.span.end - self.span.start) as usize);
        if bytes == 0 {
            return Value::from_bytes(self.dtype, &self.shape, &[], device);
        } else if home == Device::Cpu && is_row_major(&self.shape, &self.strides) {
            // SAFETY: the span is the host's memory, which the keeper keeps.
            let bytes = unsafe { std::slice::from_raw_parts(self.span.start as *const u8, bytes) };
            return Value::from_bytes(self.dtype, &self.shape, bytes, device);
        }
        let shared = self.on(home)?;
        match home.place()? {
            program::Place::Gpu(gpu) if device == home => {
                let copy = ops::copy(&shared)?;
                gpu.synchronize().map_err(tegula::runtime::Error::from)?;
                Ok(copy)
            }
            _ => Value::from_buffer(&shared.to_buffer()?, device),
        }
    }
}

/// Reads an array, and has the default stream of its GPU wait until it has been made.
fn read<'py>(object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let py = object.py();
    let refusal = |reason: &dyn std::fmt::Display| {
        let class = object.get_type().fully_qualified_name()?;
        Err(PyTypeError::new_err(format!("cannot make a tensor of a `{class}`: {reason}")))
    };
    let array = match Array::any(object, Stream(Some(0))) {
        Ok(Some(array)) if !matches!(array.place, Place::Nowhere | Place::Tensor(_)) => array,
        Ok(_) => return refusal(&"it is not an array"),
        Err(error) if error.is_instance_of::<PyTypeError>(py) => return refusal(error.value(py)),
        Err(error) => return Err(error),
    };
    if let Place::Gpu(gpu) = array.place {
        let gpu = gpu.unwrap_or(0);
        let producer = Stream(array.stream).on(py, gpu)?;
        (producer != 0).then(|| cuda_interface::wait(py, gpu, 0, producer)).transpose()?;
    }
    Ok(array)
}

/// A tensor with a copy of an array, on `device` or else on the array's own.
#[pyfunction]
pub(crate) fn copy_array(array: &Bound<PyAny>, device: Option<&str>) -> PyResult<Tensor> {
    let (py, foreign) = (array.py(), Foreign::read(array)?);
    let device = device.map_or(Ok(foreign.device), |name| convert::device(py, name))?;
    released(py, move || foreign.copied(device)).map(Tensor::from)
}

/// A tensor on the memory of an array, which must be on `device` if that is given. A refusal is a `BufferError`.
#[pyfunction]
pub(crate) fn share_array(array: &Bound<PyAny>, device: Option<&str>) -> PyResult<Tensor> {
    let (py, array) = (array.py(), read(array)?);
    // The tensor could be lent on, to a library that would write to it.
    if !array.is_writable {
        return Err(PyBufferError::new_err("a read-only array cannot be shared, only copied"));
    }
    let foreign = Foreign::from(array);
    let (home, device) = (foreign.device, device.map(|name| convert::device(py, name)).transpose()?);
    if let Some(device) = device.filter(|&device| device != home) {
        return Err(PyBufferError::new_err(format!("an array on {home} cannot be shared with {device}, only copied")));
    }
    released(py, move || foreign.on(home)).map(Tensor::from)
}
