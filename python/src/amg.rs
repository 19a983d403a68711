//! The Python face of `tegula-amg`. Formats and the classes of methods are the business of `tegula/amg`.

use std::error::Error as _;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tegula_amg::config::{Config, Stop};
use tegula_amg::{Csr, DType, Error, ErrorKind, Options, Solver, Status, amgx, market, on_workers};

use crate::arguments::Plain;
use crate::tensor::{exception, released};

type Bytes<'py> = Bound<'py, PyBytes>;

/// A checked copy of a sparse matrix.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct AmgMatrix(Arc<Csr>);

#[pymethods]
impl AmgMatrix {
    /// `starts` and `columns` are both `int32` or both `int64`, and `values` are `float64`.
    #[new]
    fn new(py: Python, shape: [usize; 2], starts: Plain, columns: Plain, values: Plain) -> PyResult<Self> {
        fn copy<I: Copy + Sync + Into<i64>>(
            py: Python,
            shape: [usize; 2],
            starts: &[I],
            columns: &[I],
            values: &[f64],
        ) -> PyResult<Csr> {
            let refusal = |cause: tegula_amg::MatrixError| Error::new(ErrorKind::Value, cause.to_string());
            released(py, || on_workers(|| Csr::from_compressed(shape, starts, columns, values))?.map_err(refusal))
        }
        let matrix = match starts.elements::<i32>() {
            Ok(starts) => copy(py, shape, starts, columns.elements()?, values.elements()?),
            Err(_) => copy::<i64>(py, shape, starts.elements()?, columns.elements()?, values.elements()?),
        };
        Ok(Self(Arc::new(matrix?)))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn entries(&self) -> usize {
        self.0.entries()
    }

    /// The starts as `int64`, the columns as `int32`, and the values.
    fn parts<'py>(&self, py: Python<'py>) -> (Bytes<'py>, Bytes<'py>, Bytes<'py>) {
        let (starts, columns, values) = self.0.parts();
        (bytes(py, starts), bytes(py, columns), bytes(py, values))
    }
}

/// A method that is set up for a matrix.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct AmgSolver(Solver);

#[pymethods]
impl AmgSolver {
    #[new]
    fn new(
        py: Python,
        matrix: &AmgMatrix,
        config: &str,
        near_nullspace: Option<Plain>,
        block: Option<usize>,
        device: &str,
        single: bool,
    ) -> PyResult<Self> {
        let (config, mut options): (Config, _) = (serde_json::from_str(config).map_err(misread)?, Options::default());
        options.device = device.parse().map_err(|error| exception(py, error))?;
        options.near_nullspace = near_nullspace.as_ref().map(Plain::elements).transpose()?.unwrap_or_default().to_vec();
        (options.dtype, options.block) = (if single { DType::F32 } else { DType::F64 }, block);
        released(py, || Solver::new(matrix.0.clone(), &config, &options)).map(Self)
    }

    /// Improves `x`, which is not `b`, and gives the status and the residuals.
    fn solve(
        &self,
        py: Python,
        b: Plain,
        mut x: Plain,
        iterations: Option<usize>,
        stop: Option<&str>,
    ) -> PyResult<(&'static str, Vec<f64>)> {
        let stop: Option<Stop> = stop.map(serde_json::from_str).transpose().map_err(misread)?;
        let (b, x) = (b.elements()?, x.elements_mut()?);
        let outcome = released(py, || self.0.solve_within(b, x, iterations, stop))?;
        let status = match outcome.status {
            Status::Converged => "converged",
            Status::Stalled => "stalled",
            Status::Diverged => "diverged",
            _ => "not_converged",
        };
        Ok((status, outcome.residuals))
    }

    fn precondition(&self, py: Python, b: Plain, mut x: Plain) -> PyResult<()> {
        let (b, x) = (b.elements()?, x.elements_mut()?);
        released(py, || self.0.precondition(b, x))
    }

    fn updated(&self, py: Python, matrix: &AmgMatrix) -> PyResult<Self> {
        released(py, || self.0.updated(matrix.0.clone())).map(Self)
    }

    #[getter]
    fn levels(&self) -> Vec<(usize, usize)> {
        self.0.levels().to_vec()
    }

    #[getter]
    fn description(&self) -> String {
        self.0.to_string()
    }
}

/// What a configuration of AmgX's comes to, as JSON.
#[pyfunction]
pub(crate) fn amgx_configuration(py: Python, text: &str) -> PyResult<String> {
    serde_json::to_string(&amgx::Configuration::parse(text).map_err(|error| exception(py, error))?).map_err(misread)
}

/// The matrix, the right-hand side, the solution and the size of a block.
type Market<'py> = (AmgMatrix, Option<Bytes<'py>>, Option<Bytes<'py>>, Option<usize>);

/// What a Matrix Market file holds. Vectors are `float64`.
#[pyfunction]
pub(crate) fn read_market(py: Python<'_>, path: PathBuf) -> PyResult<Market<'_>> {
    let refusal = |error: Error| match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(cause) => io::Error::new(cause.kind(), cause.to_string()).into(),
        None => exception(py, error),
    };
    let system = released(py, || on_workers(|| market::read(&path)))?.map_err(refusal)?;
    let [rhs, solution] = [system.rhs, system.solution].map(|vector| vector.map(|vector| bytes(py, &vector)));
    Ok((AmgMatrix(Arc::new(system.matrix)), rhs, solution, system.block))
}

fn bytes<'py>(py: Python<'py>, elements: &[impl bytemuck::Pod]) -> Bytes<'py> {
    PyBytes::new(py, bytemuck::cast_slice(elements))
}

fn misread(cause: serde_json::Error) -> PyErr {
    PyValueError::new_err(format!("a solver's configuration is wrong: {cause}"))
}
