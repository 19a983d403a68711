//! `__cuda_array_interface__`, the dictionary by which Numba and others describe an array on a GPU.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tegula::ir::Diagnostic;

use super::{Array, Place, dtype_of_kind, packed, refusal, unsupported};
use crate::device;
use crate::error::Failure;

const LATEST_VERSION: u32 = 3;

pub(super) fn read<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
    let Some(interface) = object.getattr_opt(intern!(object.py(), "__cuda_array_interface__"))? else {
        return Ok(None);
    };
    let interface = interface.cast_into::<PyDict>()?;
    let optional = |key| PyResult::Ok(interface.get_item(key)?.filter(|value| !value.is_none()));
    let required =
        |key| optional(key)?.ok_or_else(|| refusal(format!("its `__cuda_array_interface__` has no `{key}`")));
    let version: u32 = required("version")?.extract()?;
    if version > LATEST_VERSION {
        let reason = format!("its `__cuda_array_interface__` is of version {version}, later than {LATEST_VERSION}");
        return Err(refusal(reason));
    }
    if optional("mask")?.is_some() {
        return Err(refusal("it is a masked array"));
    }
    let code: String = required("typestr")?.extract()?;
    let dtype = match *code.as_bytes() {
        [b'<' | b'|' | b'=', kind, size @ b'1'..=b'8'] => dtype_of_kind(kind, usize::from(size - b'0')),
        _ => None,
    };
    let dtype = dtype.ok_or_else(|| unsupported(format_args!("`{code}`")))?;
    let (address, read_only): (u64, Bound<PyAny>) = required("data")?.extract()?;
    let shape: Vec<i64> = required("shape")?.extract()?;
    let axes: Vec<_> = match optional("strides")? {
        Some(strides) => shape.iter().copied().zip(strides.extract::<Vec<i64>>()?).collect(),
        None => packed(&shape, dtype).collect(),
    };
    let array = Array::new(object, dtype, address, axes, Place::Gpu(None))?;
    let stream = optional("stream")?.map(|stream| stream.extract()).transpose()?;
    Ok(Some(Array { is_writable: !read_only.is_truthy()?, stream, ..array }))
}

/// Makes what `consumer` gets next wait for what `producer` has now. Both are streams of that GPU.
#[allow(unsafe_code, reason = "the interface gives a stream as its handle")]
pub(crate) fn wait(py: Python, gpu: u32, consumer: u64, producer: u64) -> PyResult<()> {
    let gpu = device::gpu::open(py, gpu)?;
    // SAFETY: the interface promises that the stream lasts as long as the array does.
    let [consumer, producer] = [consumer, producer].map(|handle| unsafe { gpu.borrow_stream(handle) });
    let waited = producer.record().and_then(|event| consumer.wait_for(&event));
    waited.map_err(|error| Failure::LaunchError.raise(py, &Diagnostic::new(error.to_string())))
}
