//! NumPy's row-major arrays as slices, for the libraries that read and fill them where they are.

#![allow(unsafe_code, reason = "it borrows the memory of Python's arrays")]

use std::slice;

use pyo3::prelude::*;
use tegula::runtime::{DType, Element};

use super::{numpy, refusal};
use crate::tensor::is_row_major;

/// A row-major array on the host, which needs no GIL. The package gives each to one call at a time.
pub(crate) struct Plain {
    dtype: DType,
    address: u64,
    bytes: usize,
    is_writable: bool,
    _keeper: Box<dyn Send + Sync>,
}

impl<'py> FromPyObject<'_, 'py> for Plain {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = numpy::read(&object)?.ok_or_else(|| refusal("it is not a NumPy array"))?;
        let (dtype, address, is_writable) = (array.dtype, array.address, array.is_writable);
        let (shape, strides): (Vec<usize>, Vec<isize>) =
            array.axes.iter().map(|&(size, bytes)| (size as usize, bytes as isize / dtype.size() as isize)).unzip();
        if !is_row_major(&shape, &strides) {
            return Err(refusal("it is not row-major"));
        }
        let bytes = dtype.size() * shape.iter().product::<usize>();
        Ok(Self { dtype, address, bytes, is_writable, _keeper: array.into_keeper() })
    }
}

impl Plain {
    pub(crate) fn elements<T: Element>(&self) -> PyResult<&[T]> {
        match self.bytes / size_of::<T>() {
            _ if self.dtype != T::DTYPE => Err(refusal(format!("it holds {}, not {}", self.dtype, T::DTYPE))),
            0 => Ok(&[]),
            // SAFETY: the keeper keeps so many elements, and an array that is not aligned was refused when it was read.
            count => Ok(unsafe { slice::from_raw_parts(self.address as *const T, count) }),
        }
    }

    pub(crate) fn elements_mut<T: Element + bytemuck::Pod>(&mut self) -> PyResult<&mut [T]> {
        if self.elements::<T>()?.is_empty() { Ok(&mut []) } else { self.bytes_mut().map(bytemuck::cast_slice_mut) }
    }

    pub(crate) fn bytes_mut(&mut self) -> PyResult<&mut [u8]> {
        match self.bytes {
            _ if !self.is_writable => Err(refusal("it is read-only")),
            0 => Ok(&mut []),
            // SAFETY: the keeper keeps the bytes, and the package gives an array to be filled to nothing else.
            bytes => Ok(unsafe { slice::from_raw_parts_mut(self.address as *mut u8, bytes) }),
        }
    }
}
