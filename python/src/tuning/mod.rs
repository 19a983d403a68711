//! The native side of `autotune` and `do_bench`. The search and its records are those of `tegula tune`.

mod clock;
mod snapshot;

use std::num::NonZeroUsize;

use pyo3::exceptions::{PyException, PyOSError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;
use tegula::embedding;
use tegula::runtime::Cache;

pub(crate) use self::clock::{GpuClock, note_launch, take_launches};
pub(crate) use self::snapshot::Snapshot;
use crate::arguments::{Array, Place, Stream, name_of};
use crate::device::{self, Device};
use crate::launch;

/// Tuples that nest deeper are refused by the launch.
const DEPTH_LIMIT: u32 = 64;

/// What a winner holds for: the value of each `keyed` parameter, the element type of each array, and last the device.
///
/// A parameter is given by its position and name. If it is an array, its value is the number of elements that it spans.
/// Every launch of a tuned kernel comes through here.
#[pyfunction]
pub(crate) fn tuning_key<'py>(
    keyed: &Bound<'py, PyTuple>,
    arguments: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyTuple>> {
    let (py, mut key, mut gpu, mut of_tensors) = (keyed.py(), SmallVec::<[_; 16]>::new(), None, None);
    for parameter in keyed {
        let (position, name): (usize, Bound<PyString>) = parameter.extract()?;
        let value =
            if position < arguments.len() { arguments.get_item(position).ok() } else { keywords.get_item(name)? };
        key.push(value.map_or_else(|| Ok(py.None().into_bound(py)), |value| hashable(value, 0))?);
    }
    for value in arguments.iter().chain(keywords.iter().map(|(_, value)| value)) {
        each_array(&value, 0, &mut |array| {
            key.push(PyString::new(py, name_of(array.dtype)).into_any());
            match array.place {
                Place::Gpu(ordinal) => gpu = ordinal.or(gpu).or(Some(0)),
                Place::Tensor(device) => of_tensors = Some(device.into()),
                _ => {}
            }
            Ok(())
        })?;
    }
    let device = match of_tensors.map_or_else(|| launch::device(gpu), Ok)? {
        Device::Cpu => intern!(py, "cpu").clone(),
        Device::Interp => intern!(py, "interp").clone(),
        Device::Sim(capability) => PyString::new(py, &format!("sim:sm_{capability}")),
        Device::Cuda(ordinal) => PyString::new(py, &format!("cuda:{ordinal}")),
    };
    key.push(device.into_any());
    PyTuple::new(py, key)
}

/// Whether it is quickly seen to hold no array. Asking a grid's function for one would take longer than all the rest.
fn is_plain(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyFloat>()
        || value.is_none()
        || value.is_instance_of::<PyString>()
        || value.is_callable()
}

/// The items of a tuple or a list, if it is one.
fn items<'py>(value: &Bound<'py, PyAny>, depth: u32) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
    let is_sequence = value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>();
    (is_sequence && depth < DEPTH_LIMIT).then(|| value.extract()).transpose()
}

/// The array that `value` is or describes, if any. The launch says what is wrong with one that cannot be read.
fn array<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
    static DESCRIPTOR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let (py, stream) = (value.py(), Stream::default());
    let read = || match Array::common(value)? {
        None if value.is_instance(DESCRIPTOR.import(
            py,
            "tegula.tools.tensor_descriptor",
            "TensorDescriptor",
        )?)? =>
        {
            Array::any(&value.getattr(intern!(py, "base"))?, stream)
        }
        None => Array::any(value, stream),
        array => Ok(array),
    };
    read().or_else(|error| if error.is_instance_of::<PyException>(py) { Ok(None) } else { Err(error) })
}

fn each_array<'py>(
    value: &Bound<'py, PyAny>,
    depth: u32,
    visit: &mut impl FnMut(Array<'py>) -> PyResult<()>,
) -> PyResult<()> {
    if is_plain(value) {
        Ok(())
    } else if let Some(items) = items(value, depth)? {
        items.iter().try_for_each(|item| each_array(item, depth + 1, visit))
    } else {
        array(value)?.map_or(Ok(()), visit)
    }
}

fn hashable(value: Bound<PyAny>, depth: u32) -> PyResult<Bound<PyAny>> {
    let py = value.py();
    if is_plain(&value) {
        Ok(value)
    } else if let Some(items) = items(&value, depth)? {
        let items: Vec<_> = items.into_iter().map(|item| hashable(item, depth + 1)).collect::<PyResult<_>>()?;
        Ok(PyTuple::new(py, items)?.into_any())
    } else {
        let elements = |array: &Array| (array.span.end - array.span.start) / array.dtype.size() as u64;
        Ok(array(&value)?.map_or(value, |array| PyInt::new(py, elements(&array)).into_any()))
    }
}

/// Finds the fastest of `count` candidates, and gives its position and the seconds of each.
///
/// `time(position, seconds)` runs one at least once and for about so long, and gives the seconds of its fastest run.
#[pyfunction]
pub(crate) fn race(count: NonZeroUsize, time: &Bound<PyAny>) -> PyResult<(usize, Vec<f64>)> {
    let standings = embedding::race(count, |position, span| time.call1((position, span.as_secs_f64()))?.extract())?;
    Ok((standings.winner, standings.seconds))
}

/// The record of which of `count` configurations has won, on a GPU or on the CPU. `TEGULA_NO_CACHE` turns it off.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Memo(Option<embedding::Memo>);

#[pymethods]
impl Memo {
    #[new]
    fn new(
        py: Python,
        gpu: Option<u32>,
        kernel: String,
        description: &str,
        key: Vec<String>,
        count: usize,
    ) -> PyResult<Self> {
        let machine = match gpu {
            Some(ordinal) => device::gpu::open(py, ordinal)?.properties().name.clone(),
            None => embedding::Memo::processor(device::threads(py)?),
        };
        Ok(Self((!Cache::is_turned_off()).then(|| embedding::Memo::new(machine, kernel, description, key, count))))
    }

    /// The position of the winner, if one is remembered. A record that cannot be used is a `ValueError`.
    fn recall(&self) -> PyResult<Option<usize>> {
        let recalled = self.0.as_ref().map_or(Ok(None), embedding::Memo::recall);
        recalled.map_err(|error| PyValueError::new_err(error.message().to_owned()))
    }

    fn keep(&self, position: usize, seconds: f64) -> PyResult<()> {
        let kept = self.0.as_ref().map_or(Ok(()), |memo| memo.keep(position, seconds));
        kept.map_err(|error| PyOSError::new_err(error.message().to_owned()))
    }
}
