//! Sets a configuration up for a matrix.

use std::sync::Arc;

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

/// A matrix that methods are set up for.
#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) matrix: Arc<Csr>,
    pub(crate) system: System,
    pub(crate) near_nullspace: Option<Arc<NearNullspace>>,
    pub(crate) is_symmetric: bool,
    /// How many coarsenings it is from the user's.
    pub(super) depth: usize,
}

impl Problem {
    pub(crate) fn new(machine: &Machine, matrix: Arc<Csr>, is_symmetric: bool) -> Result<Self> {
        let sliced = Arc::new(Sliced::new(machine, &matrix)?);
        let system = System { machine: machine.clone(), matrix: sliced, reduction: Arc::new(Whole) };
        Ok(Self { matrix, system, near_nullspace: None, is_symmetric, depth: 0 })
    }

    pub(crate) fn rows(&self) -> usize {
        self.matrix.shape()[0]
    }

    /// The diagonal, for a `method` that divides by it. A zero is no fault in a row that says nothing, or in a coarse
    /// matrix, whose unknown is then left alone.
    pub(super) fn diagonal(&self, method: &str) -> Result<Vec<f64>> {
        let diagonal = self.matrix.diagonal();
        let is_fault = |&row: &usize| diagonal[row] == 0.0 && self.matrix.row(row).1.iter().any(|&value| value != 0.0);
        match (0..diagonal.len()).find(is_fault) {
            Some(row) if self.depth == 0 => Err(error!(
                Value,
                "the matrix has a zero on its diagonal, in row {row}, which {method} cannot take. GMRES can, with no \
                 preconditioner or with L1 Jacobi, and so can dense LU"
            )),
            _ => Ok(diagonal),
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
