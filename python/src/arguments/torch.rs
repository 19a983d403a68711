//! PyTorch's tensors. They are read through DLPack, but not through `__dlpack__`, which takes microseconds and refuses
//! a tensor that requires a gradient.

#![allow(unsafe_code, reason = "it calls PyTorch's C function")]

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use pyo3::{ffi, intern};

use super::dlpack::{self, Exchange};
use super::{ARGUMENTS, Array, if_imported, refusal};

struct Torch {
    tensor: Py<PyType>,
    parameter: Py<PyAny>,
    /// Older releases lack it.
    exchange: Option<Exchange>,
    is_negated: Py<PyAny>,
    /// `torch._C`.
    native: Py<PyAny>,
    cuda: Py<PyAny>,
}

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();

impl Torch {
    /// PyTorch, if the program has imported it.
    fn get(py: Python<'_>) -> PyResult<Option<&Self>> {
        if TORCH.get(py).is_none()
            && let Some(parameter) = if_imported(intern!(py, "torch.nn"), "Parameter")?
        {
            let torch = py.import("torch")?;
            let tensor = torch.getattr("Tensor")?;
            let found = Self {
                parameter: parameter.unbind(),
                exchange: Exchange::of(&tensor),
                is_negated: tensor.getattr("is_neg")?.unbind(),
                native: torch.getattr("_C")?.unbind(),
                cuda: py.import("torch.cuda")?.into_any().unbind(),
                tensor: tensor.cast_into::<PyType>()?.unbind(),
            };
            _ = TORCH.set(py, found);
        }
        Ok(TORCH.get(py))
    }

    fn owns(&self, object: &Bound<PyAny>) -> bool {
        // SAFETY: both are live objects, and the second is a type.
        unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), self.tensor.as_ptr().cast()) != 0 }
    }
}

pub(super) fn read<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
    let py = object.py();
    let Some(torch) = Torch::get(py)?.filter(|torch| torch.owns(object)) else { return Ok(None) };
    let class = object.get_type();
    if !(class.is(&torch.tensor) || class.is(&torch.parameter))
        || torch.is_negated.call1(py, (object,))?.is_truthy(py)?
    {
        check(object)?;
    }
    let array = match torch.exchange {
        // SAFETY: it is a tensor.
        Some(exchange) => unsafe { exchange.read(object) },
        None => (torch.native.bind(py).call_method1(intern!(py, "_to_dlpack"), (object,)))
            .and_then(|capsule| dlpack::from_capsule(&capsule, object)),
    };
    array.map(Some).or_else(|error| check(object).and(Err(error)))
}

/// Refuses a tensor whose values are not simply those in its memory.
fn check(tensor: &Bound<PyAny>) -> PyResult<()> {
    static FAULT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let fault: Option<String> = FAULT.import(tensor.py(), ARGUMENTS, "fault_of_tensor")?.call1((tensor,))?.extract()?;
    fault.map_or(Ok(()), |fault| Err(refusal(fault)))
}

impl Array<'_> {
    /// Whether it is a tensor in pinned memory, which PyTorch describes as the host's.
    pub(crate) fn is_pinned_tensor(&self) -> PyResult<bool> {
        let py = self.owner.py();
        let is_tensor = TORCH.get(py).is_some_and(|torch| torch.owns(&self.owner));
        Ok(is_tensor && self.owner.call_method0(intern!(py, "is_pinned"))?.is_truthy()?)
    }
}

/// The handle of this thread's stream on a GPU, if PyTorch has started to use CUDA.
pub(super) fn current_stream(py: Python, gpu: u32) -> PyResult<Option<u64>> {
    match Torch::get(py)? {
        Some(torch) if torch.cuda.call_method0(py, intern!(py, "is_initialized"))?.is_truthy(py)? => {
            torch.native.call_method1(py, intern!(py, "_cuda_getCurrentRawStream"), (gpu,))?.extract(py).map(Some)
        }
        _ => Ok(None),
    }
}
