//! Copies of arrays, to undo what the runs of a tuner write.

#![allow(unsafe_code, reason = "it reads and writes the memory of Python's arrays")]

use std::ops::Range;
use std::{ptr, slice};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use tegula::runtime::gpu::{self, Allocation};

use super::clock::{gpu_error, stream_on};
use super::each_array;
use crate::arguments::{Array, Place, Stream};
use crate::tensor::Tensor;

/// The bytes of each writable array in one argument. They are those of its span, all of which a kernel can reach.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Snapshot {
    value: Py<PyAny>,
    copies: Vec<Saved>,
    /// Each of Tegula's own tensors, and what it stood for.
    tensors: Vec<(Py<Tensor>, tegula_tensor::Tensor)>,
}

struct Saved {
    span: Range<u64>,
    /// The default stream of a GPU that may be at work on the array, on any stream.
    stream: Option<gpu::Stream>,
    bytes: Bytes,
}

enum Bytes {
    Host(Vec<u8>),
    Gpu(Allocation),
}

#[pymethods]
impl Snapshot {
    /// Saves the arrays in `value`, for launches on `gpu` if on any, which can write to pinned memory too.
    #[new]
    fn new(value: Bound<PyAny>, gpu: Option<u32>) -> PyResult<Self> {
        let (mut copies, mut tensors) = (Vec::new(), Vec::new());
        each_array(&value, 0, &mut |array| {
            if let Ok(tensor) = array.owner.cast::<Tensor>() {
                tensors.push((tensor.clone().unbind(), tensor.get().value(value.py())));
            } else if array.is_writable && !array.span.is_empty() {
                copies.push(Saved::new(value.py(), &array, gpu)?);
            }
            Ok(())
        })?;
        Ok(Self { value: value.unbind(), copies, tensors })
    }

    /// Puts the bytes back. It runs no handler of a signal, so Ctrl-C cannot leave an array half restored.
    fn restore(&self, py: Python) -> PyResult<()> {
        self.tensors.iter().for_each(|(tensor, value)| tensor.get().replace(py, value.clone()));
        // The arrays are read again, since a hook may have given one other memory, and freed what it had.
        each_array(self.value.bind(py), 0, &mut |array| {
            let saved = self.copies.iter().find(|saved| saved.span == array.span && array.is_writable);
            // SAFETY: `array` keeps that span alive, and is writable.
            saved.map_or(Ok(()), |saved| unsafe { saved.put_back() }.map_err(gpu_error))
        })
    }
}

impl Saved {
    fn new(py: Python, array: &Array, gpu: Option<u32>) -> PyResult<Self> {
        let (span, size) = (array.span.clone(), (array.span.end - array.span.start) as usize);
        let home = if let Place::Gpu(ordinal) = array.place { Some(ordinal.unwrap_or(0)) } else { None };
        let stream = home.or(gpu).map(|gpu| stream_on(py, gpu, Stream(Some(0)))).transpose()?;
        stream.iter().try_for_each(|stream| stream.device().synchronize()).map_err(gpu_error)?;
        let no_room = || PyMemoryError::new_err(format!("no room to save an array of {size} bytes while tuning"));
        let bytes = if let Some(stream) = stream.as_ref().filter(|_| home.is_some()) {
            let copy = stream.device().allocate("a saved array", size).map_err(|_| no_room())?;
            // SAFETY: the span is memory of that GPU, which lasts as long as `array`.
            let memory = unsafe { stream.device().borrow_memory(span.start, size) };
            stream.copy(&copy, &memory).and_then(|()| stream.synchronize()).map_err(gpu_error)?;
            Bytes::Gpu(copy)
        } else {
            let mut copy = Vec::new();
            copy.try_reserve_exact(size).map_err(|_| no_room())?;
            // SAFETY: the span is memory of the host, which lasts as long as `array`.
            copy.extend_from_slice(unsafe { slice::from_raw_parts(span.start as *const u8, size) });
            Bytes::Host(copy)
        };
        Ok(Self { span, stream, bytes })
    }

    /// # Safety
    /// The span must still be writable memory.
    unsafe fn put_back(&self) -> gpu::Result {
        // After a kernel's fault the host's arrays can still be restored.
        let idle = self.stream.iter().try_for_each(|stream| stream.device().synchronize());
        // SAFETY: the caller vouches for the span, which is as long as the copy.
        unsafe {
            match (&self.bytes, &self.stream) {
                (Bytes::Host(copy), _) => {
                    ptr::copy_nonoverlapping(copy.as_ptr(), self.span.start as *mut u8, copy.len())
                }
                (Bytes::Gpu(copy), Some(stream)) => {
                    stream.copy(&stream.device().borrow_memory(self.span.start, copy.bytes()), copy)?;
                    stream.synchronize()?;
                }
                (Bytes::Gpu(_), None) => unreachable!("a copy on a GPU was made on a stream"),
            }
        }
        idle
    }
}
