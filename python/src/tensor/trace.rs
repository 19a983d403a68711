//! Traced functions, and running one on PyTorch's tensors where they are.

use std::path::PathBuf;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tegula_tensor::{Device, Input, Result, Tensor as Value, embedding};

use super::export::{Lent, copied};
use super::host::call_back;
use super::import::Foreign;
use super::{DType, Tensor, convert, handles, released, values};
use crate::arguments::{Array, Stream, cuda_interface};

/// A function whose kernels have been compiled for inputs of certain types, shapes and strides.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Traced {
    traced: tegula_tensor::Traced,
    device: Device,
    /// Only if it was traced for PyTorch.
    stand_ins: Option<Vec<StandIn>>,
}

/// What an input must be like.
struct StandIn {
    dtype: tegula_tensor::DType,
    shape: Vec<usize>,
    strides: Vec<isize>,
}

impl StandIn {
    fn new(input: &Value) -> Self {
        Self { dtype: input.dtype(), shape: input.shape().to_vec(), strides: input.strides().to_vec() }
    }

    fn admits(&self, given: &Foreign) -> bool {
        let agrees = |axis: usize| self.shape[axis] == 1 || self.strides[axis] == given.strides[axis];
        let is_alike = self.dtype == given.dtype && self.shape[..] == given.shape[..];
        is_alike && (self.shape.contains(&0) || (0..self.shape.len()).all(agrees))
    }
}

type Description<'py> = (Bound<'py, DType>, Vec<usize>, Option<Vec<isize>>);

fn input((dtype, shape, strides): &Description) -> PyResult<Input> {
    match strides {
        None => Ok(Input::new(dtype.get().0, shape)),
        Some(strides) if strides.len() == shape.len() => Ok(Input::strided(dtype.get().0, shape, strides)),
        Some(strides) => Err(PyValueError::new_err(format!("the shape {shape:?} cannot have the strides {strides:?}"))),
    }
}

#[pymethods]
impl Traced {
    /// Calls `function` once, with a list of stand-ins for the `inputs`. No strides mean those of a row-major array.
    #[new]
    #[pyo3(signature = (inputs, device, function, for_torch=false))]
    fn new(py: Python, inputs: Vec<Description>, device: &str, function: Py<PyAny>, for_torch: bool) -> PyResult<Self> {
        let (inputs, device) = (inputs.iter().map(input).collect::<PyResult<Vec<_>>>()?, convert::device(py, device)?);
        let mut stand_ins = None;
        let record = |inputs: &[Value]| {
            let outputs = call_back(|py| {
                let outputs = function.bind(py).call1((handles(inputs.to_vec()),))?;
                Ok(values(&outputs.extract::<Vec<Bound<Tensor>>>()?))
            })?;
            if !for_torch {
                return Ok(outputs);
            }
            stand_ins = Some(inputs.iter().map(StandIn::new).collect());
            embedding::set_apart(&outputs)
        };
        let traced = released(py, || tegula_tensor::trace(&inputs, device, record))?;
        Ok(Self { traced, device, stand_ins })
    }

    /// How many kernels a run launches.
    #[getter]
    fn launches(&self) -> usize {
        self.traced.launches()
    }

    fn run(&self, py: Python, inputs: Vec<Bound<Tensor>>) -> PyResult<Vec<Tensor>> {
        let inputs = values(&inputs);
        released(py, move || self.traced.run(&inputs)).map(handles)
    }

    /// Writes it with its weights as a bundle, which has code for each of `targets`, or else for its own device.
    fn export(&self, py: Python, path: PathBuf, targets: Vec<String>) -> PyResult<()> {
        released(py, || self.traced.export(path, &targets.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Runs it on PyTorch's tensors and gives new row-major ones, unless some input is not as it was traced. Nothing is
    /// copied, except to and from the simulator, whose tensors PyTorch has on the CPU.
    fn run_torch<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Vec<Bound<'py, PyAny>>>> {
        static ADOPT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let Some(inputs) = self.borrowed(&inputs)? else { return Ok(None) };
        let stream = self.other_stream(py)?;
        stream.into_iter().try_for_each(|(gpu, stream)| cuda_interface::wait(py, gpu, 0, stream))?;
        let outputs = released(py, || self.run_foreign(inputs));
        stream.into_iter().try_for_each(|(gpu, stream)| cuda_interface::wait(py, gpu, stream, 0))?;
        let adopt = ADOPT.import(py, "torch._C", "_from_dlpack")?;
        outputs?.into_iter().map(|output| adopt.call1((output.legacy(py)?,))).collect::<PyResult<_>>().map(Some)
    }
}

impl Traced {
    fn borrowed(&self, inputs: &[Bound<PyAny>]) -> PyResult<Option<Vec<Foreign>>> {
        let stand_ins =
            self.stand_ins.as_ref().ok_or_else(|| PyValueError::new_err("it was not traced for PyTorch"))?;
        let home = if self.device == Device::Sim { Device::Cpu } else { self.device };
        let borrow = |(input, stand_in): (&Bound<PyAny>, &StandIn)| {
            let array = Array::common(input)?;
            let foreign = Foreign::from(array.ok_or_else(|| PyTypeError::new_err("an input is not a tensor"))?);
            Ok((foreign.device == home && stand_in.admits(&foreign)).then_some(foreign))
        };
        if inputs.len() == stand_ins.len() { inputs.iter().zip(stand_ins).map(borrow).collect() } else { Ok(None) }
    }

    /// The GPU and PyTorch's current stream, unless that is the default one, which programs run on.
    fn other_stream(&self, py: Python) -> PyResult<Option<(u32, u64)>> {
        let Device::Cuda(gpu) = self.device else { return Ok(None) };
        Ok(Some((gpu, Stream::default().on(py, gpu)?)).filter(|&(_, stream)| stream != 0))
    }

    fn run_foreign(&self, inputs: Vec<Foreign>) -> Result<Vec<Lent>> {
        let inputs: Vec<Value> = inputs.into_iter().map(|input| input.on(self.device)).collect::<Result<_>>()?;
        let lend = |output: Value| match self.device {
            Device::Sim => Lent::as_it_is(copied(&output, Device::Cpu)?),
            _ => Lent::as_it_is(output),
        };
        self.traced.run(&inputs)?.into_iter().map(lend).collect()
    }
}
