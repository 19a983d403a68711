//! Python's functions as entries of the dispatch table.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tegula_tensor::{Argument, Kernel, Layout, Tensor as Value};

use super::host::call_back;
use super::{Tensor, convert, released, value};

/// An entry of the table, which stays there until it is removed.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Registration(tegula_tensor::Registration);

#[pymethods]
impl Registration {
    /// `forward(*arguments)` gives the result, or `NotImplemented`. `backward(cotangent, result, *arguments)` gives a
    /// cotangent or None for each tensor among the arguments.
    #[new]
    fn new(
        py: Python,
        name: &str,
        device: Option<&str>,
        layout: &str,
        forward: Py<PyAny>,
        backward: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let device = device.map(|name| convert::device(py, name)).transpose()?;
        let layout = match layout {
            "strided" => Layout::Strided,
            "csr" => Layout::Csr,
            _ => {
                return Err(PyValueError::new_err(format!("there is no layout `{layout}`; there are strided and csr")));
            }
        };
        let mut kernel = Kernel::new(move |arguments| call_back(|py| result(forward.bind(py), arguments)));
        if let Some(backward) = backward {
            kernel = kernel.with_gradient(move |arguments, result, cotangent| {
                call_back(|py| {
                    cotangents(backward.bind(py), [&[cotangent.clone(), result.clone()], arguments].concat())
                })
            });
        }
        released(py, || Ok(Self(tegula_tensor::register(name, device, layout, kernel))))
    }

    fn remove(&self, py: Python) -> PyResult<()> {
        released(py, || {
            self.0.remove();
            Ok(())
        })
    }
}

fn result(forward: &Bound<PyAny>, arguments: &[Argument]) -> PyResult<Option<Argument>> {
    let result = forward.call1(convert::tuple(forward.py(), arguments.to_vec())?)?;
    (!result.is(forward.py().NotImplemented())).then(|| convert::argument(&result, &[], 0)).transpose()
}

fn cotangents(backward: &Bound<PyAny>, arguments: Vec<Argument>) -> PyResult<Vec<Option<Value>>> {
    let found = backward.call1(convert::tuple(backward.py(), arguments)?)?;
    if let Ok(only) = found.cast::<Tensor>() {
        return Ok(vec![Some(value(only))]);
    }
    let all: Vec<Option<Bound<Tensor>>> = found.extract().map_err(|_| {
        PyTypeError::new_err("a gradient must give a tensor or None for each tensor among the op's arguments")
    })?;
    Ok(all.iter().map(|cotangent| cotangent.as_ref().map(value)).collect())
}
