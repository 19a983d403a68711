//! Objects that stand in for a PyTorch tensor by having a `data_ptr` and a `dtype`, which is all that Triton asks.

use pyo3::intern;
use pyo3::prelude::*;

use super::{ARGUMENTS, Array, Place, dtype_named};

pub(super) fn read<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
    let py = object.py();
    if !(object.hasattr(intern!(py, "data_ptr"))? && object.hasattr(intern!(py, "dtype"))?) {
        return Ok(None);
    }
    let (element, address, axes, gpu): (String, u64, Vec<(i64, i64)>, Option<u32>) =
        py.import(ARGUMENTS)?.call_method1(intern!(py, "memory_of"), (object,))?.extract()?;
    let dtype = dtype_named(&element)?;
    let axes = axes.into_iter().map(|(count, stride)| (count, stride.saturating_mul(dtype.size() as i64)));
    Array::new(object, dtype, address, axes, gpu.map_or(Place::Host, |gpu| Place::Gpu(Some(gpu)))).map(Some)
}
