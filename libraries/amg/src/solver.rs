//! A method that is set up for a matrix.

use std::fmt;
use std::sync::Arc;

use tegula_amg_setup::{Csr, NearNullspace};
use tegula_base::{DType, Device, Result, ensure, error};

use crate::balance::symmetrised;
use crate::config::{Config, Stop};
use crate::defaults::Traits;
use crate::device::Machine;
use crate::methods::{Builder, Problem, Stage, Transfers};
use crate::refinement::{self, Outcome};
use crate::workers;

/// The most iterations of the outermost method, unless its configuration says.
const ITERATIONS: usize = 1000;

/// Where and how a solver works, besides its method.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where it solves. The set-up is always the host's.
    pub device: Device,
    /// The type of its arithmetic and its solutions: `F64`, which is the default, or `F32`.
    pub dtype: DType,
    /// Vectors that the matrix nearly annihilates, such as the rigid motions of an elastic body. All the vectors'
    /// elements for one row are side by side. By default there are none.
    pub near_nullspace: Vec<f64>,
    /// The unknowns of each node, for smoothed aggregation. By default that is found from the pattern.
    pub block: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self { device: Device::Cpu, dtype: DType::F64, near_nullspace: Vec::new(), block: None }
    }
}

/// A method that is set up for a matrix. Any number of threads may use it at once. It prints as its methods.
pub struct Solver {
    /// With every default chosen.
    config: Config,
    problem: Problem,
    stage: Stage,
    transfers: Vec<Transfers>,
    levels: Vec<(usize, usize)>,
}

impl Solver {
    /// Sets `config` up for a square matrix.
    pub fn new(matrix: impl Into<Arc<Csr>>, config: &Config, options: &Options) -> Result<Self> {
        let (machine, matrix) = (Machine::new(options.device, options.dtype)?, matrix.into());
        let [rows, columns] = matrix.shape();
        ensure!(rows == columns, Value, "the matrix must be square, but has {rows} rows and {columns} columns");
        let near_nullspace = near_nullspace(&matrix, options)?.map(Arc::new);
        let problem = problem(&machine, matrix, near_nullspace)?;
        let traits = workers::run(|| Traits::of(&problem))?;
        Self::build(traits.complete(config), problem, Builder::default())
    }

    /// A solver for a matrix of the same shape. It keeps this one's methods and interpolations, so is quicker to make,
    /// and is as good if the values have not changed much.
    pub fn updated(&self, matrix: impl Into<Arc<Csr>>) -> Result<Self> {
        let (matrix, own) = (matrix.into(), self.problem.matrix.shape());
        ensure!(
            matrix.shape() == own,
            Value,
            "the matrix has the shape {:?}, but the solver is for {own:?}",
            matrix.shape()
        );
        let problem = problem(&self.problem.system.machine, matrix, self.problem.near_nullspace.clone())?;
        Self::build(self.config.clone(), problem, Builder::reusing(self.transfers.clone()))
    }

    fn build(config: Config, problem: Problem, mut builder: Builder) -> Result<Self> {
        builder.levels.push((problem.rows(), problem.matrix.entries()));
        let stage = builder.stage(&config, &problem)?;
        Ok(Self { config, problem, stage, transfers: builder.made, levels: builder.levels })
    }

    /// The rows and the entries of each level's matrix, from the finest.
    pub fn levels(&self) -> &[(usize, usize)] {
        &self.levels
    }

    /// Improves `x` until it solves `A x = b`, as far as the configuration asks. Failing to is no error.
    pub fn solve(&self, b: &[f64], x: &mut [f64]) -> Result<Outcome> {
        self.solve_within(b, x, None, None)
    }

    /// As [`solve`](Self::solve), with other limits than the configuration's.
    pub fn solve_within(
        &self,
        b: &[f64],
        x: &mut [f64],
        iterations: Option<usize>,
        stop: Option<Stop>,
    ) -> Result<Outcome> {
        let stop = stop.or(self.config.stop).unwrap_or_default();
        stop.check()?;
        self.check("the right-hand side", b)?;
        self.check("the first guess", x)?;
        refinement::solve(
            &self.problem,
            &self.stage,
            b,
            x,
            iterations.or(self.config.iterations).unwrap_or(ITERATIONS),
            stop,
        )
    }

    /// Sets `x` to what the preconditioner makes of `b`, or one iteration if the method has no preconditioner.
    pub fn precondition(&self, b: &[f64], x: &mut [f64]) -> Result<()> {
        x.fill(0.0);
        self.check("the vector", b)?;
        self.check("the result", x)?;
        refinement::precondition(&self.problem, &self.stage, b, x)
    }

    fn check(&self, what: &str, vector: &[f64]) -> Result<()> {
        let rows = self.problem.rows();
        ensure!(vector.len() == rows, Value, "{what} has {} elements, but the matrix has {rows} rows", vector.len());
        match vector.iter().position(|value| !value.is_finite()) {
            Some(row) => Err(error!(Value, "{what} has {} in row {row}, but must be finite", vector[row])),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Solver {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.config.fmt(f)
    }
}

fn problem(machine: &Machine, matrix: Arc<Csr>, near_nullspace: Option<Arc<NearNullspace>>) -> Result<Problem> {
    if let Some(greatest) = beyond_range(machine, &matrix) {
        return Err(error!(Value, "the matrix's greatest magnitude is {greatest:e}, which is out of the range of f32"));
    }
    let make = |matrix: Arc<Csr>| {
        let mut problem = Problem::new(machine, matrix.clone(), workers::run(|| matrix.is_symmetric())?)?;
        problem.near_nullspace = near_nullspace.clone();
        Result::<_>::Ok(problem)
    };
    let mut problem = make(matrix)?;
    if !problem.is_symmetric
        && let Some((weights, scaled)) = workers::run(|| symmetrised(&problem.matrix))?
        && beyond_range(machine, &scaled).is_none()
    {
        problem.balanced = Some(Arc::new((machine.upload(weights.into_iter())?, make(Arc::new(scaled))?)));
    }
    Ok(problem)
}

/// The greatest magnitude in a matrix, if the machine's numbers cannot hold it.
fn beyond_range(machine: &Machine, matrix: &Csr) -> Option<f64> {
    let greatest = || matrix.parts().2.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    machine.is_single().then(greatest).filter(|&greatest| greatest != 0.0 && !(greatest as f32).is_normal())
}

fn near_nullspace(matrix: &Csr, Options { near_nullspace, block, .. }: &Options) -> Result<Option<NearNullspace>> {
    let rows = matrix.shape()[0];
    let values = match *block {
        _ if rows == 0 => return Ok(None),
        _ if !near_nullspace.is_empty() => near_nullspace.clone(),
        // Each unknown of a node is taken to be smooth by itself.
        Some(block @ 2..) if rows.is_multiple_of(block) => {
            (0..rows * block).map(|at| f64::from(u8::from(at / block % block == at % block))).collect()
        }
        Some(block @ (0 | 2..)) => return Err(error!(Value, "blocks of {block} unknowns do not divide {rows} rows")),
        _ => return Ok(None),
    };
    let checked = workers::run(|| NearNullspace::new(matrix, values.len().div_ceil(rows), values, *block))?;
    checked.map(Some).map_err(|cause| error!(Value, "{cause}"))
}
