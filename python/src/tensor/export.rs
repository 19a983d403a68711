//! Lending tensors to other libraries, through DLPack.

#![allow(unsafe_code, reason = "it makes DLPack's structures")]

use std::ffi::{CStr, c_void};
use std::ptr;

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use tegula::runtime::DType;
use tegula_tensor::embedding::{self, Loan};
use tegula_tensor::{Device, Result, Tensor as Value};

use super::Tensor;
use super::handle::visible_strides;
use crate::arguments::cuda_interface;
use crate::arguments::dlpack::{self, DataType, IS_COPIED, Legacy, VERSION, Versioned};

/// A tensor that has been lent.
pub(super) struct Lent {
    loan: Loan,
    dtype: DType,
    device: Device,
    /// The shape, and then the strides.
    axes: Vec<i64>,
}

impl Lent {
    /// Lends `value`, which is first given memory of its own if anything else needs it to stay as it is.
    pub(super) fn safely(value: &mut Value) -> Result<Self> {
        embedding::lend(value).map(|loan| Self::new(value, loan))
    }

    /// Lends a plain tensor's memory, which nothing else may need.
    pub(super) fn as_it_is(mut value: Value) -> Result<Self> {
        match value.size() {
            0 => Self::safely(&mut value),
            _ => embedding::expose(&value).map(|loan| Self::new(&value, loan)),
        }
    }

    fn new(value: &Value, loan: Loan) -> Self {
        let strides = visible_strides(value).into_iter().map(|stride| stride as i64);
        let axes = value.shape().iter().map(|&size| size as i64).chain(strides).collect();
        Self { loan, dtype: value.dtype(), device: value.device(), axes }
    }

    /// The capsule that every version of the protocol takes.
    pub(super) fn legacy(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let managed = Legacy { tensor: self.described(), context: ptr::null_mut(), deleter: Some(delete) };
        capsule(py, managed, self)
    }

    fn versioned(self, py: Python<'_>, flags: u64) -> PyResult<Bound<'_, PyAny>> {
        let (tensor, context) = (self.described(), ptr::null_mut());
        capsule(py, Versioned { version: VERSION, context, deleter: Some(delete), flags, tensor }, self)
    }

    /// It points into `axes`, which stay where they are when this is moved.
    fn described(&self) -> dlpack::Tensor {
        let (shape, strides) = self.axes.split_at(self.axes.len() / 2);
        dlpack::Tensor {
            data: self.loan.address() as *mut c_void,
            device: described_device(self.device),
            rank: shape.len() as i32,
            dtype: DataType::from(self.dtype),
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            byte_offset: 0,
        }
    }
}

/// Either of DLPack's managed tensors.
trait Managed {
    /// That of a capsule that no consumer has taken.
    const NAME: &CStr;
}

impl Managed for Legacy {
    const NAME: &CStr = c"dltensor";
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
}

/// A consumer is given its address, as that of the first field.
#[repr(C)]
struct Parcel<M>(M, Lent);

fn capsule<M: Managed>(py: Python<'_>, managed: M, lent: Lent) -> PyResult<Bound<'_, PyAny>> {
    let parcel = Box::into_raw(Box::new(Parcel(managed, lent)));
    // SAFETY: the name lasts for ever, and the parcel is the capsule's unless that could not be made.
    unsafe {
        let capsule = ffi::PyCapsule_New(parcel.cast(), M::NAME.as_ptr(), Some(delete_unless_taken::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(parcel.cast::<M>()))
    }
}

/// It may be called on any thread, with the GIL or without.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: the protocol calls it once, with what `capsule` has made.
    drop(unsafe { Box::from_raw(managed.cast::<Parcel<M>>()) });
}

unsafe extern "C" fn delete_unless_taken<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: it is a capsule, and still has its parcel if it has its first name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}

fn described_device(device: Device) -> dlpack::Device {
    match device {
        Device::Cpu => dlpack::Device { kind: dlpack::CPU, number: 0 },
        Device::Cuda(ordinal) => dlpack::Device { kind: dlpack::CUDA, number: ordinal as i32 },
        _ => dlpack::Device { kind: dlpack::EXTENSION, number: 0 },
    }
}

/// The device that a consumer asks for, or else the tensor's own.
fn destination(own: Device, asked: Option<(i32, i32)>) -> PyResult<Device> {
    match asked {
        None if own != Device::Sim => Ok(own),
        Some((dlpack::CPU, 0)) => Ok(Device::Cpu),
        Some((dlpack::CUDA, ordinal @ 0..)) => Ok(Device::Cuda(ordinal as u32)),
        None | Some((dlpack::EXTENSION, _)) => Err(PyBufferError::new_err(
            "no other library can reach the simulator's memory: ask for the CPU, or use `to_device(\"cpu\")`",
        )),
        Some(other) => Err(PyBufferError::new_err(format!("a tensor cannot be moved to DLPack's device {other:?}"))),
    }
}

/// The stream that must wait for the default one, on which all our work is queued.
fn waiting_stream(device: Device, stream: Option<i64>) -> PyResult<Option<u64>> {
    match (device, stream) {
        (_, None | Some(-1)) | (Device::Cuda(_), Some(1)) => Ok(None),
        (Device::Cuda(_), Some(handle @ 2..)) => Ok(Some(handle as u64)),
        (_, Some(other)) => Err(PyValueError::new_err(format!("DLPack has no stream {other} on {device}"))),
    }
}

#[pymethods]
impl Tensor {
    /// Computes it, and lends its memory. While the loan lasts, each op on it runs at once, so that a write through the
    /// other library changes this tensor and no result.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let own = self.value(py).device();
        let device = destination(own, dl_device)?;
        let (waiting, is_copied) = (waiting_stream(device, stream)?, device != own || copy == Some(true));
        let lent = match (is_copied, copy) {
            (false, _) => self.change(py, Lent::safely)?,
            (true, Some(false)) => {
                return Err(PyBufferError::new_err(format!("a tensor on {own} gets to {device} only as a copy")));
            }
            (true, _) => self.with(py, |value| Lent::safely(&mut copied(value, device)?))?,
        };
        if let (Device::Cuda(gpu), Some(waiting)) = (device, waiting) {
            cuda_interface::wait(py, gpu, waiting, 0)?;
        }
        match max_version {
            Some((major, _)) if major >= VERSION.major => lent.versioned(py, if is_copied { IS_COPIED } else { 0 }),
            _ => lent.legacy(py),
        }
    }

    fn __dlpack_device__(&self, py: Python) -> (i32, i32) {
        let device = described_device(self.value(py).device());
        (device.kind, device.number)
    }
}

pub(super) fn copied(value: &Value, device: Device) -> Result<Value> {
    match value.device() {
        Device::Cuda(_) if value.device() == device => tegula_tensor::ops::copy(&value.detach()),
        _ => Value::from_buffer(&value.to_buffer()?, device),
    }
}
