//! Timing work on a GPU, and knowing whether a function has put any there.

#![allow(unsafe_code, reason = "it uses the caller's stream")]

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use tegula::ir::Diagnostic;
use tegula::runtime::gpu::{self, Allocation};

use crate::arguments::Stream;
use crate::device::{self, Device};
use crate::error::Failure;

/// How many times the size of a GPU's cache is written to empty it.
const CACHE_SIZES: usize = 4;

/// The greatest of these over the launches since it was last taken: a GPU's number, or one of the two below.
static LAUNCHES: AtomicI64 = AtomicI64::new(NONE);
const ON_HOST: i64 = -1;
const NONE: i64 = -2;

pub(crate) fn note_launch(device: Device) {
    let place = if let Device::Cuda(ordinal) = device { ordinal.into() } else { ON_HOST };
    // Nearly every launch only reads, so threads do not contend.
    if LAUNCHES.load(Relaxed) < place {
        LAUNCHES.fetch_max(place, Relaxed);
    }
}

/// Whether any kernel has been launched since the last call, and on which GPU, if one has been on a GPU.
#[pyfunction]
pub(crate) fn take_launches() -> (bool, Option<u32>) {
    let place = LAUNCHES.swap(NONE, Relaxed);
    (place != NONE, place.try_into().ok())
}

/// Times calls by events on a stream: the one given, or else PyTorch's current one, or else the default.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct GpuClock {
    stream: gpu::Stream,
    sweep: Allocation,
}

#[pymethods]
impl GpuClock {
    #[new]
    fn new(py: Python, gpu: u32, stream: Option<u64>) -> PyResult<Self> {
        let stream = stream_on(py, gpu, Stream(stream))?;
        let bytes = CACHE_SIZES * stream.device().properties().cache_bytes;
        Ok(Self { sweep: stream.device().allocate("what empties the cache", bytes).map_err(gpu_error)?, stream })
    }

    /// The seconds of the work that `call` queues. The GPU first empties its cache, which also keeps it busy while
    /// the host makes the call, so the cost of launching is not counted.
    fn time(&self, call: &Bound<PyAny>) -> PyResult<f64> {
        let start = self.stream.fill(&self.sweep, 0).and_then(|()| self.stream.record()).map_err(gpu_error)?;
        call.call0()?;
        call.py().detach(|| self.stream.record()?.seconds_since(&start)).map_err(gpu_error)
    }
}

pub(super) fn stream_on(py: Python, gpu: u32, stream: Stream) -> PyResult<gpu::Stream> {
    let (device, handle) = (device::gpu::open(py, gpu)?, stream.on(py, gpu)?);
    // SAFETY: it is PyTorch's stream on that GPU, the default one, or one that the caller gives to the launch too.
    Ok(unsafe { device.borrow_stream(handle) })
}

pub(super) fn gpu_error(error: gpu::Error) -> PyErr {
    Python::attach(|py| Failure::LaunchError.raise(py, &Diagnostic::new(error.to_string())))
}
