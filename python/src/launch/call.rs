//! A call's arguments, taken apart into what the code is specialised on and what it is given when it runs.

use pyo3::exceptions::{PyException, PyOverflowError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString, PyType};
use smallvec::SmallVec;
use tegula::ir::Diagnostic;
use tegula::runtime::{DType, Scalar};

use super::key::{DIVISOR, Key, Token, is_constexpr};
use super::signature::{Parameter, Signature};
use crate::arguments::{Array, Number, Place, Stream, cuda_interface, name_of, refusal};
use crate::device::Device;
use crate::error::Failure;

/// What a parameter of the compiled kernel gets.
pub(super) enum Operand<'py> {
    Scalar(Scalar),
    /// With the parameter of the Python function that it came in.
    Array(Array<'py>, &'py Parameter),
}

pub(super) struct Call<'py> {
    pub(super) key: Key,
    pub(super) operands: SmallVec<[Operand<'py>; 16]>,
    pub(super) stream: Stream,
}

impl<'py> Call<'py> {
    pub(super) fn new(stream: Stream) -> Self {
        Self { key: Key::default(), operands: SmallVec::new(), stream }
    }

    pub(super) fn read(&mut self, signature: &'py Signature, values: &[Bound<'py, PyAny>]) -> PyResult<()> {
        for (parameter, value) in signature.parameters.iter().zip(values) {
            let read =
                if parameter.is_constexpr { self.key.constant(value, 0) } else { self.value(parameter, value, 0) };
            read.map_err(|error| blame(value.py(), error, signature, parameter))?;
        }
        Ok(())
    }

    fn value(&mut self, parameter: &'py Parameter, value: &Bound<'py, PyAny>, depth: u32) -> PyResult<()> {
        static DESCRIPTOR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static DTYPE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = value.py();
        if let Some(number) = Number::builtin(value)? {
            self.number(parameter, number)
        } else if value.is_none() || value.is_instance_of::<PyString>() {
            self.key.constant(value, depth)
        } else if let Some(array) = Array::common(value)? {
            self.array(parameter, array)
        } else if value.is_instance_of::<PyList>() {
            Err(refusal("it is a list: pass an array for data, or a tuple for several arguments"))
        } else if let Some(items) = self.key.sequence(value, depth)? {
            items.iter().try_for_each(|item| self.value(parameter, &item, depth + 1))
        } else if let Some(number) = Number::numpy(value)? {
            self.number(parameter, number)
        } else if value.is_instance(DESCRIPTOR.import(py, "tegula.tools.tensor_descriptor", "TensorDescriptor")?)? {
            self.descriptor(parameter, value)
        } else if let Some(array) = Array::any(value, self.stream)? {
            self.array(parameter, array)
        } else if is_constexpr(value)?
            || value.is_callable()
            || value.is_instance(DTYPE.import(py, "tegula.language", "dtype")?)?
        {
            self.key.constant(value, depth)
        } else {
            Err(refusal(format!(
                "its type, `{}`, is not an array, a number or a tuple: annotate a constant's parameter `tl.constexpr`",
                value.get_type().fully_qualified_name()?
            )))
        }
    }

    fn number(&mut self, parameter: &Parameter, number: Number) -> PyResult<()> {
        if parameter.is_pointer {
            return Err(refusal("it is a number, but annotated as a pointer"));
        }
        let is_one = matches!(number, Number::Int(1)) && !parameter.do_not_specialize;
        match parameter.dtype {
            None if is_one => self.key.tokens.push(Token::Int(1)),
            Some(dtype) if is_one && is_integer(dtype) => {
                self.key.tokens.push(Token::One(dtype));
                self.operands.push(Operand::Scalar(Scalar::from_bits(dtype, 1)));
            }
            dtype => self.scalar(parameter, number, dtype.unwrap_or(number.dtype()))?,
        }
        Ok(())
    }

    fn scalar(&mut self, parameter: &Parameter, number: Number, dtype: DType) -> PyResult<()> {
        let scalar = number.to_scalar(dtype)?;
        let is_multiple = is_integer(dtype) && is_known_multiple(parameter, scalar.bits());
        self.key.tokens.push(Token::Scalar { dtype, is_multiple });
        self.operands.push(Operand::Scalar(scalar));
        Ok(())
    }

    fn array(&mut self, parameter: &'py Parameter, array: Array<'py>) -> PyResult<()> {
        let array = match parameter.dtype {
            Some(dtype) if parameter.is_pointer => array.reinterpreted(dtype)?,
            Some(dtype) => return Err(refusal(format!("it is an array, but annotated as {}", name_of(dtype)))),
            None => array,
        };
        let is_multiple = is_known_multiple(parameter, array.address);
        self.key.tokens.push(Token::Pointer { dtype: array.dtype, is_const: parameter.is_const, is_multiple });
        self.operands.push(Operand::Array(array, parameter));
        Ok(())
    }

    /// Its sizes are `int32` and its strides `int64`, whatever their values. The code relies on what is checked here.
    fn descriptor(&mut self, parameter: &'py Parameter, descriptor: &Bound<'py, PyAny>) -> PyResult<()> {
        let py = descriptor.py();
        let base = Array::any(&descriptor.getattr(intern!(py, "base"))?, self.stream)?;
        let base = base.ok_or_else(|| refusal("its `base` is not an array"))?;
        let shape: Vec<i64> = descriptor.getattr(intern!(py, "shape"))?.extract()?;
        let strides: Vec<i64> = descriptor.getattr(intern!(py, "strides"))?.extract()?;
        let Some((1, outer)) = strides.split_last() else {
            return Err(refusal(format!("the last of its strides, {strides:?}, must be 1")));
        };
        let steps = outer.iter().map(|&stride| (stride as u64).wrapping_mul(base.dtype.size() as u64));
        if !steps.chain([base.address]).all(|bytes| bytes.is_multiple_of(DIVISOR.into())) {
            return Err(refusal(format!(
                "its address, and each stride but the last, must be multiples of {DIVISOR} bytes"
            )));
        }
        if shape.iter().any(|&size| size < 0) {
            return Err(refusal(format!("its shape, {shape:?}, has a negative size")));
        }
        self.key.tokens.push(Token::Descriptor);
        self.array(parameter, base)?;
        for (count, numbers, dtype) in [(shape.len(), &shape[..], DType::I32), (strides.len(), outer, DType::I64)] {
            self.key.tokens.push(Token::Tuple(count));
            numbers.iter().try_for_each(|&number| self.scalar(parameter, Number::Int(number.into()), dtype))?;
        }
        // The last stride.
        self.key.tokens.push(Token::Int(1));
        let constants = [intern!(py, "block_shape"), intern!(py, "padding")];
        constants.into_iter().try_for_each(|field| self.key.constant(&descriptor.getattr(field)?, 0))
    }

    /// Each array, with its position among the operands.
    pub(super) fn arrays(&self) -> impl Iterator<Item = (usize, &Array<'py>, &'py Parameter)> + Clone {
        self.operands.iter().enumerate().filter_map(|(position, operand)| match operand {
            Operand::Array(array, parameter) => Some((position, array, *parameter)),
            Operand::Scalar(_) => None,
        })
    }

    /// The device of the arrays, if any is one of Tegula's own tensors. All the others must then be tensors on it.
    pub(super) fn device_of_tensors(&self, py: Python) -> PyResult<Option<tegula_tensor::Device>> {
        let first = self.arrays().find_map(|(_, array, parameter)| match array.place {
            Place::Tensor(device) => Some((device, parameter)),
            _ => None,
        });
        let Some((device, first)) = first else { return Ok(None) };
        for (_, array, parameter) in self.arrays() {
            let other = match array.place {
                Place::Tensor(other) if other != device => format!("on {other}"),
                Place::Tensor(_) | Place::Nowhere => continue,
                _ => "another kind of array".to_owned(),
            };
            let message = format!("`{}` is a tensor on {device}, but `{}` is {other}", first.name, parameter.name);
            let advice = format!("make each a tensor on one device, with `tegula.asarray(x, device=\"{device}\")`");
            return Err(Failure::LaunchError.raise(py, &Diagnostic::new(message).help(advice)));
        }
        Ok(Some(device))
    }

    /// The GPU that the arrays are on, if any is on one. All the others must then be within its reach.
    pub(super) fn gpu(&mut self, py: Python) -> PyResult<Option<u32>> {
        let on_gpu = self.arrays().filter_map(|(_, array, parameter)| match array.place {
            Place::Gpu(gpu) => Some((gpu, parameter)),
            _ => None,
        });
        let Some((gpu, first)) = on_gpu.min_by_key(|(gpu, _)| gpu.is_none()) else { return Ok(None) };
        let gpu = gpu.unwrap_or(0);
        for operand in &mut self.operands {
            let Operand::Array(array, parameter) = operand else { continue };
            let place = match array.place {
                Place::Gpu(Some(other)) if other != gpu => format!("cuda:{other}"),
                Place::Host if !array.span.is_empty() && !array.is_pinned_tensor()? => "the CPU".to_owned(),
                Place::Nowhere => continue,
                _ => {
                    array.place = Place::Gpu(Some(gpu));
                    continue;
                }
            };
            let message = format!("`{}` is on cuda:{gpu}, but `{}` is on {place}", first.name, parameter.name);
            let advice = "a kernel runs where its arrays are, so put them all on one device";
            return Err(Failure::LaunchError.raise(py, &Diagnostic::new(message).help(advice)));
        }
        Ok(Some(gpu))
    }

    /// The stream to launch on, which has been made to wait for those that the arrays are still being made on.
    pub(super) fn ready_stream(&self, py: Python, device: Device) -> PyResult<u64> {
        let of_arrays = || self.arrays().find_map(|(_, array, _)| array.place.gpu());
        let Some(gpu) = (if let Device::Cuda(gpu) = device { Some(gpu) } else { of_arrays() }) else { return Ok(0) };
        let stream = self.stream.on(py, gpu)?;
        let mut producers = self.arrays().filter_map(|(_, array, _)| array.stream).filter(|&other| other != stream);
        producers.try_for_each(|producer| cuda_interface::wait(py, gpu, stream, producer))?;
        Ok(stream)
    }
}

fn is_integer(dtype: DType) -> bool {
    !dtype.is_float() && dtype != DType::Bool
}

fn is_known_multiple(parameter: &Parameter, value: u64) -> bool {
    !parameter.do_not_specialize && !parameter.do_not_specialize_on_alignment && value.is_multiple_of(DIVISOR.into())
}

/// Says which argument an error is about.
fn blame(py: Python, error: PyErr, signature: &Signature, parameter: &Parameter) -> PyErr {
    // After its first line, an error from PyTorch has a stack of C++ frames.
    let text = error.value(py).to_string();
    let reason = text.lines().next().unwrap_or_default();
    let message = format!("cannot pass `{}` to `{}`: {reason}", parameter.name, signature.name);
    if error.is_instance_of::<PyOverflowError>(py) {
        PyOverflowError::new_err(message)
    } else if error.is_instance_of::<PyException>(py) {
        let blamed = PyTypeError::new_err(message);
        // Only an error from the argument's own code has a traceback.
        blamed.set_cause(py, error.traceback(py).map(|_| error));
        blamed
    } else {
        error
    }
}
