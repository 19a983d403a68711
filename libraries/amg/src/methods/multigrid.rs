//! A hierarchy of matrices, and cycles through it.
//!
//! A smoother leaves an error that varies slowly, and so can be found on a coarser level, where the same is done again.

use std::sync::Arc;

use tegula_amg_setup::{Csr, NearNullspace, coarsen, galerkin};
use tegula_base::Result;

use super::krylov::{Run, conjugate_gradients};
use super::stationary::{MOST_DENSE_ROWS, Sweep};
use super::{Builder, Order, Problem, Stage, Watch};
use crate::algebra::{Guess, Operator, System};
use crate::config::{self, Cycle, Method};
use crate::device::{Sliced, Vector};
use crate::workers;

/// A level that cannot be coarsened has few strong entries, so beyond this size smoothing is the quicker way to solve it.
const MOST_STALLED_ROWS: usize = 512;

/// The steps of conjugate gradients on each level of a Krylov cycle.
const KRYLOV_STEPS: usize = 2;

/// How each level of a hierarchy maps to the next. It outlasts a change in the matrix's values.
#[derive(Clone, Default)]
pub(crate) struct Transfers(Vec<Arc<Transfer>>);

struct Transfer {
    restriction: Map,
    prolongation: Map,
    /// That of the coarser level.
    near_nullspace: Option<Arc<NearNullspace>>,
}

struct Map {
    on_host: Csr,
    on_device: Sliced,
}

pub(super) struct Multigrid {
    /// What the rows of the finest level have been multiplied by.
    weights: Option<Vector>,
    levels: Vec<Level>,
    /// What solves the last level, and how many times.
    last: (Stage, usize),
    cycle: Cycle,
    sweeps: [usize; 2],
    scales_correction: bool,
}

struct Level {
    smoother: Stage,
    transfer: Arc<Transfer>,
    coarser: System,
}

impl Multigrid {
    pub(super) fn new(builder: &mut Builder, finest: &Problem, settings: &config::Multigrid) -> Result<Self> {
        let smoother = settings.smoother.as_deref().expect("defaults are chosen first");
        let (kept, number) = (builder.kept.next(), builder.made.len());
        builder.made.push(Transfers::default());
        let (mut levels, mut problem) = (Vec::new(), finest.for_multigrid().clone());
        while levels.len() + 1 < settings.max_levels && problem.rows() > settings.coarse_rows {
            // It comes first, as it may refuse the matrix.
            let (own_smoother, made) = (builder.stage(smoother, &problem)?, &mut builder.made[number].0);
            let step = match &kept {
                Some(kept) => kept.0.get(levels.len()).map(|transfer| transfer.again(&problem)).transpose()?,
                None => Transfer::new(&problem, settings)?,
            };
            let Some((transfer, matrix)) = step else {
                if problem.rows() > MOST_STALLED_ROWS && is_dense(settings) || settings.coarse_solver.is_none() {
                    return Ok(Self::of(finest, levels, (own_smoother, settings.coarsest_sweeps), settings));
                }
                break;
            };
            made.push(transfer.clone());
            if number == 0 {
                builder.levels.push((matrix.shape()[0], matrix.entries()));
            }
            let coarser = Problem::new(&problem.system.machine, Arc::new(matrix), problem.is_symmetric)?;
            problem = Problem {
                near_nullspace: transfer.near_nullspace.clone(),
                finest_rows: problem.finest_rows,
                ..coarser
            };
            levels.push(Level { smoother: own_smoother, transfer, coarser: problem.system.clone() });
        }
        let last = match &settings.coarse_solver {
            Some(solver) if problem.rows() <= MOST_DENSE_ROWS || !is_dense(settings) => {
                (builder.stage(solver, &problem)?, 1)
            }
            _ => (builder.stage(smoother, &problem)?, settings.coarsest_sweeps),
        };
        Ok(Self::of(finest, levels, last, settings))
    }

    fn of(finest: &Problem, levels: Vec<Level>, last: (Stage, usize), settings: &config::Multigrid) -> Self {
        let config::Multigrid { cycle, sweeps, scales_correction, .. } = *settings;
        let weights = finest.balanced.as_ref().map(|balanced| balanced.0.clone());
        Self { weights, levels, last, cycle, sweeps, scales_correction }
    }

    fn visit(&self, depth: usize, cycle: Cycle, b: &Vector, x: Guess) -> Result<Guess> {
        let Some(Level { smoother, transfer, coarser }) = self.levels.get(depth) else { return self.finish(b, x) };
        let mut x = smoother.improve(b, x, self.sweeps[0], Order::Forwards)?;
        let restricted = transfer.restriction.on_device.product(&smoother.system.residual(b, &x)?)?;
        if let Some(correction) = self.correction(depth + 1, cycle, &restricted)? {
            let weight = if self.scales_correction { least_energy(coarser, &restricted, &correction)? } else { 1.0 };
            x = Some(smoother.system.add_product(&x, weight, &transfer.prolongation.on_device, &correction)?);
        }
        smoother.improve(b, x, self.sweeps[1], Order::Backwards)
    }

    /// Solves the last level. Sweeps come in mirrored halves, as on the others.
    fn finish(&self, b: &Vector, x: Guess) -> Result<Guess> {
        let (solver, times) = &self.last;
        let x = solver.improve(b, x, times.div_ceil(2), Order::Forwards)?;
        solver.improve(b, x, times / 2, Order::Backwards)
    }

    fn correction(&self, depth: usize, cycle: Cycle, b: &Vector) -> Result<Guess> {
        let visit = |cycle, x| self.visit(depth, cycle, b, x);
        match cycle {
            _ if depth == self.levels.len() => visit(cycle, None),
            Cycle::V => visit(cycle, None),
            Cycle::W => visit(cycle, visit(cycle, None)?),
            Cycle::F => visit(Cycle::V, visit(cycle, None)?),
            Cycle::Cg | Cycle::Cgf => {
                let system = &self.levels[depth - 1].coarser;
                let precondition = |r: &Vector| system.or_zeros(self.visit(depth, cycle, r, None)?, r);
                let watch = &mut Watch::new(KRYLOV_STEPS, None);
                let mut run =
                    Run { system, precondition: &precondition, x: system.or_zeros(None, b)?, r: b.clone(), watch };
                conjugate_gradients(&mut run, cycle == Cycle::Cgf, false).map(|()| Some(run.x))
            }
        }
    }
}

impl Sweep for Multigrid {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, _: Order) -> Result<Guess> {
        let weighted = self.weights.as_ref().map(|weights| system.machine.scale(1.0, weights, b)).transpose()?;
        self.visit(0, self.cycle, weighted.as_ref().unwrap_or(b), x)
    }
}

fn is_dense(settings: &config::Multigrid) -> bool {
    settings.coarse_solver.as_ref().is_some_and(|solver| solver.method == Method::DenseLu)
}

/// The multiple of `x` that is nearest to the solution in the matrix's own norm, within safe limits.
fn least_energy(system: &System, b: &Vector, x: &Vector) -> Result<f64> {
    let dots = system.dots(x, &[b, &system.matrix.product(x)?])?;
    Ok(Some(dots[0] / dots[1]).filter(|weight| weight.is_finite()).map_or(1.0, |weight| weight.clamp(0.25, 4.0)))
}

impl Transfer {
    /// It comes with the coarser matrix, if the problem can be coarsened.
    fn new(problem: &Problem, settings: &config::Multigrid) -> Result<Option<(Arc<Self>, Csr)>> {
        let (coarsening, near) =
            (settings.coarsening.as_ref().expect("defaults are chosen first"), problem.near_nullspace.as_deref());
        let Some((level, near)) = workers::run(|| coarsen(&problem.matrix, coarsening, near, problem.is_symmetric))?
        else {
            return Ok(None);
        };
        let map = |on_host| Sliced::new(&problem.system.machine, &on_host).map(|on_device| Map { on_host, on_device });
        let (restriction, prolongation) = (map(level.restriction)?, map(level.prolongation)?);
        Ok(Some((Arc::new(Self { restriction, prolongation, near_nullspace: near.map(Arc::new) }), level.matrix)))
    }

    /// The same transfer, with the coarser matrix that it makes of another problem.
    fn again(self: &Arc<Self>, problem: &Problem) -> Result<(Arc<Self>, Csr)> {
        let matrix = workers::run(|| galerkin(&self.restriction.on_host, &problem.matrix, &self.prolongation.on_host))?;
        Ok((self.clone(), matrix))
    }
}
