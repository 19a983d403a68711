//! Sets a configuration up for a matrix.

use std::sync::Arc;

use rayon::prelude::*;
use tegula_amg_setup::{Csr, NearNullspace};
use tegula_base::{Result, ensure, error};

use super::chebyshev::Chebyshev;
use super::coloured::Coloured;
use super::krylov::Krylov;
use super::multigrid::{Multigrid, Transfers};
use super::stationary::{Diagonal, Identity, Inverse, Stationary, Sweep};
use super::{Iterate, Stage};
use crate::algebra::{System, Whole};
use crate::config::{Config, Method, RelaxationVariant};
use crate::device::{Machine, Sliced, Vector};
use crate::workers;

/// A matrix that methods are set up for.
#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) matrix: Arc<Csr>,
    pub(crate) system: System,
    pub(crate) near_nullspace: Option<Arc<NearNullspace>>,
    pub(crate) is_symmetric: bool,
    /// Weights for the rows and the problem that they make, if that is [the better](crate::balance) for multigrid.
    pub(crate) balanced: Option<Arc<(Vector, Problem)>>,
    /// Those of the user's matrix, of which this may be a coarsening.
    pub(super) finest_rows: usize,
}

/// What relaxations need to know of a row.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub(super) diagonal: f64,
    /// The sum of them.
    pub(super) magnitudes: f64,
}

impl Problem {
    pub(crate) fn new(machine: &Machine, matrix: Arc<Csr>, is_symmetric: bool) -> Result<Self> {
        let sliced = Arc::new(Sliced::new(machine, &matrix)?);
        let system = System { machine: machine.clone(), matrix: sliced, reduction: Arc::new(Whole) };
        Ok(Self { finest_rows: matrix.shape()[0], matrix, system, near_nullspace: None, is_symmetric, balanced: None })
    }

    pub(crate) fn for_multigrid(&self) -> &Self {
        self.balanced.as_ref().map_or(self, |balanced| &balanced.1)
    }

    pub(crate) fn rows(&self) -> usize {
        self.matrix.shape()[0]
    }

    pub(super) fn is_finest(&self) -> bool {
        self.rows() == self.finest_rows
    }

    /// One for each row. A method that `divides` by the diagonal gets an error for a zero there; but not in a row that
    /// says nothing, or in a coarse matrix, whose unknown is then left alone.
    pub(super) fn summaries(&self, divides: Option<&str>) -> Result<Vec<Summary>> {
        let summary = |row: usize| {
            let (columns, values) = self.matrix.row(row);
            let diagonal = columns.iter().position(|&column| column as usize == row).map_or(0.0, |own| values[own]);
            Summary { diagonal, magnitudes: values.iter().map(|value| value.abs()).sum() }
        };
        let rows: Vec<_> = workers::run(|| (0..self.rows()).into_par_iter().with_min_len(4096).map(summary).collect())?;
        let fault = |method| Some((method, rows.iter().position(|row| row.diagonal == 0.0 && row.magnitudes > 0.0)?));
        match divides.filter(|_| self.is_finest()).and_then(fault) {
            Some((method, row)) => Err(error!(
                Value,
                "the matrix has a zero on its diagonal, in row {row}, which {method} cannot take. GMRES can, with no \
                 preconditioner or with L1 Jacobi, and so can dense LU"
            )),
            None => Ok(rows),
        }
    }

    /// The same numbers on every device.
    pub(super) fn random_vector(&self, seed: u64) -> Result<Vector> {
        let mut random = fastrand::Rng::with_seed(seed);
        self.system.machine.upload((0..self.rows()).map(|_| random.f64() - 0.5))
    }
}

/// The hierarchies of one solver, in the order in which it builds them.
#[derive(Default)]
pub(crate) struct Builder {
    /// Those of an earlier matrix, to be used again.
    pub(super) kept: std::vec::IntoIter<Transfers>,
    pub(crate) made: Vec<Transfers>,
    /// The rows and entries of each coarser level of the first.
    pub(crate) levels: Vec<(usize, usize)>,
}

impl Builder {
    pub(crate) fn reusing(kept: Vec<Transfers>) -> Self {
        Self { kept: kept.into_iter(), ..Self::default() }
    }

    /// Sets up a configuration whose [defaults](crate::defaults) have been chosen.
    pub(crate) fn stage(&mut self, config: &Config, problem: &Problem) -> Result<Stage> {
        config.stop.iter().try_for_each(|stop| stop.check())?;
        let method = match &config.method {
            Method::Automatic => unreachable!("defaults are chosen first"),
            Method::Identity => stationary(problem, Identity),
            Method::DenseLu => stationary(problem, Inverse::new(problem)?),
            Method::Relaxation(settings) => {
                let weight = settings.weight;
                ensure!(
                    weight > 0.0 && weight.is_finite(),
                    Value,
                    "a relaxation's weight must be above 0, not {weight}"
                );
                match settings.variant {
                    RelaxationVariant::Jacobi => stationary(problem, Diagonal::jacobi(problem, weight)?),
                    RelaxationVariant::L1Jacobi => stationary(problem, Diagonal::l1_jacobi(problem, weight)?),
                    _ => stationary(problem, Coloured::new(problem, *settings)?),
                }
            }
            Method::Chebyshev(settings) => {
                stationary(problem, Chebyshev::new(problem, settings, self.stage(&settings.preconditioner, problem)?)?)
            }
            Method::Krylov(settings) => {
                Box::new(Krylov::new(problem, settings, self.stage(&settings.preconditioner, problem)?)?)
            }
            Method::Multigrid(settings) => stationary(problem, Multigrid::new(self, problem, settings)?),
        };
        Ok(Stage {
            system: problem.system.clone(),
            method,
            iterations: config.iterations.unwrap_or(1),
            stop: config.stop,
        })
    }
}

fn stationary(problem: &Problem, sweep: impl Sweep + 'static) -> Box<dyn Iterate> {
    Box::new(Stationary(problem.system.clone(), sweep))
}
