//! Arrays in host memory.

#![allow(unsafe_code, reason = "the standard collections cannot allocate zeroed memory fallibly")]

use std::alloc::{self, Layout};
use std::{fmt, ptr};

use crate::{DType, Result, error};

pub(crate) const ALIGNMENT: usize = 256;

/// From this size on, huge pages save more in address translation than they waste. NumPy draws the same line.
pub(crate) const HUGE_PAGES_FROM: usize = 4 << 20;

/// A dense row-major array of little-endian elements. One that it allocates is aligned to 256 bytes.
pub struct Buffer {
    dtype: DType,
    shape: Vec<usize>,
    /// The elements, with [`ALIGNMENT`] bytes to spare.
    memory: Box<[u8]>,
}

impl Buffer {
    /// An array of zeros, unless there is no memory for it.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let memory = byte_count(dtype, shape).and_then(|bytes| allocate(bytes.checked_add(ALIGNMENT)?));
        let memory = memory.ok_or_else(|| error!("not enough memory for an array of {dtype} of shape {shape:?}"))?;
        Ok(Self { dtype, shape: shape.to_vec(), memory })
    }

    /// An array with a copy of `bytes`.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        if byte_count(dtype, shape) != Some(bytes.len()) {
            return Err(error!("{} bytes do not make an array of {dtype} of shape {shape:?}", bytes.len()));
        }
        let mut buffer = Self::zeros(dtype, shape)?;
        buffer.bytes_mut().copy_from_slice(bytes);
        Ok(buffer)
    }

    /// A copy, unless there is no memory for it.
    pub fn try_clone(&self) -> Result<Self> {
        Self::from_bytes(self.dtype, &self.shape, self.bytes())
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its size along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance between neighbours along each axis, in elements.
    pub fn strides(&self) -> Vec<usize> {
        let mut strides = vec![1; self.shape.len()];
        for axis in (1..self.shape.len()).rev() {
            strides[axis - 1] = strides[axis] * self.shape[axis];
        }
        strides
    }

    /// Its elements.
    pub fn bytes(&self) -> &[u8] {
        &self.memory[self.elements()]
    }

    /// Its elements, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let elements = self.elements();
        &mut self.memory[elements]
    }

    fn elements(&self) -> std::ops::Range<usize> {
        let start = self.memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        start..start + self.memory.len() - ALIGNMENT
    }
}

impl PartialEq for Buffer {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, &self.shape, self.bytes()) == (other.dtype, &other.shape, other.bytes())
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Buffer").field("dtype", &self.dtype).field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// The size of an array, unless that or one of its strides overflows.
pub(crate) fn byte_count(dtype: DType, shape: &[usize]) -> Option<usize> {
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &size| bytes.checked_mul(size.max(1)))?;
    Some(if shape.contains(&0) { 0 } else { bytes })
}

/// Asks for no alignment, since only then does the allocator hand out fresh pages without clearing them again.
pub(crate) fn allocate(bytes: usize) -> Option<Box<[u8]>> {
    let layout = Layout::array::<u8>(bytes).ok().filter(|layout| layout.size() > 0)?;
    // SAFETY: the layout is not empty, and is the one with which a box of that many bytes is freed.
    let mut memory = unsafe {
        let start = ptr::NonNull::new(alloc::alloc_zeroed(layout))?;
        Box::from_raw(ptr::slice_from_raw_parts_mut(start.as_ptr(), bytes))
    };
    if bytes >= HUGE_PAGES_FROM {
        advise_huge_pages(&mut memory);
    }
    Some(memory)
}

#[cfg(target_os = "linux")]
pub(crate) fn advise_huge_pages(memory: &mut [u8]) {
    // SAFETY: the range is within `memory`, and this advice changes no contents. A kernel may refuse it.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let before_page = memory.as_ptr().addr().wrapping_neg() % page;
        let pages = &mut memory[before_page..];
        libc::madvise(pages.as_mut_ptr().cast(), pages.len(), libc::MADV_HUGEPAGE);
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages(_: &mut [u8]) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_zero() {
        for shape in [&[][..], &[0, 3], &[5, 7], &[1 << 20]] {
            let buffer = Buffer::zeros(DType::F32, shape).unwrap();
            assert_eq!(buffer.bytes().as_ptr().addr() % 256, 0);
            assert_eq!(buffer.bytes(), vec![0; 4 * shape.iter().product::<usize>()]);
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(Buffer::zeros(DType::F64, &[1 << 40, 1 << 40]).is_err());
        assert!(Buffer::zeros(DType::F64, &[1 << 58]).is_err());
    }
}
