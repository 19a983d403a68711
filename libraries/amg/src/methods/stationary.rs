//! Methods that do the same at each iteration, and the simplest of them.

use tegula_amg_setup::coarsest_inverse;
use tegula_base::{Result, ensure};

use super::building::Summary;
use super::{Iterate, Order, Problem, Watch};
use crate::algebra::{Guess, System};
use crate::device::{Sliced, Vector};
use crate::workers;

/// The most rows that get dense factors, whose cost grows with the cube.
pub(super) const MOST_DENSE_ROWS: usize = 2048;

/// One iteration of such a method.
pub(super) trait Sweep: Send + Sync {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, order: Order) -> Result<Guess>;

    /// As [`Iterate::diagonal`].
    fn diagonal(&self) -> Option<&Diagonal> {
        None
    }
}

pub(super) struct Stationary<S>(pub(super) System, pub(super) S);

impl<S: Sweep> Iterate for Stationary<S> {
    fn iterate(&self, b: &Vector, mut x: Guess, order: Order, watch: &mut Watch) -> Result<Guess> {
        let Self(system, method) = self;
        while watch.goes_on() && !watch.has_levelled() {
            x = method.sweep(system, b, x, order)?;
            match watch.has_goal() {
                true => watch.record(system.norm(watch.norm(), &system.residual(b, &x)?)?)?,
                false => watch.count()?,
            }
        }
        Ok(x)
    }

    fn diagonal(&self) -> Option<&Diagonal> {
        self.1.diagonal()
    }
}

/// Adds the residual.
pub(super) struct Identity;

impl Sweep for Identity {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, _: Order) -> Result<Guess> {
        system.add(&x, 1.0, &system.residual(b, &x)?).map(Some)
    }
}

/// Adds the residual times a diagonal matrix.
pub(crate) struct Diagonal {
    factors: Vector,
    weight: f64,
    /// No eigenvalue of its product with the matrix is larger, by Gershgorin's discs.
    pub(super) bound: f64,
    /// Whether the greatest is known to be near that.
    pub(super) is_bound_close: bool,
}

impl Diagonal {
    pub(super) fn jacobi(problem: &Problem, weight: f64) -> Result<Self> {
        let (rows, factor) = (problem.summaries(Some("Jacobi"))?, |row: &Summary| reciprocal(row.diagonal));
        let bound = rows.iter().map(|row| row.magnitudes * factor(row).abs()).fold(0.0, f64::max);
        let factors = problem.system.machine.upload(rows.iter().map(factor))?;
        // A discretised diffusion comes near the bound of 2. Its coarser matrices do not.
        Ok(Self { factors, weight, bound: weight * bound, is_bound_close: problem.is_finest() && bound < 2.01 })
    }

    pub(super) fn l1_jacobi(problem: &Problem, weight: f64) -> Result<Self> {
        let factor = |row: Summary| reciprocal(row.magnitudes).copysign(row.diagonal + 0.0);
        let factors = problem.system.machine.upload(problem.summaries(None)?.into_iter().map(factor))?;
        Ok(Self { factors, weight, bound: weight, is_bound_close: true })
    }

    /// Adds `weight` of a sweep's correction, in one pass.
    pub(super) fn step(&self, system: &System, b: &Vector, x: &Guess, weight: f64) -> Result<Vector> {
        match x {
            Some(x) => system.matrix.relax(b, x, weight * self.weight, &self.factors),
            None => system.machine.scale(weight * self.weight, &self.factors, b),
        }
    }
}

impl Sweep for Diagonal {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, _: Order) -> Result<Guess> {
        self.step(system, b, &x, 1.0).map(Some)
    }

    fn diagonal(&self) -> Option<&Diagonal> {
        Some(self)
    }
}

/// It is 0 for 0, so an unknown with no equation is left alone.
pub(super) fn reciprocal(number: f64) -> f64 {
    if number == 0.0 { 0.0 } else { number.recip() }
}

/// The inverse that LU factors give. A product with it is parallel, as their triangular solves are not.
pub(super) struct Inverse(Sliced);

impl Inverse {
    pub(super) fn new(problem: &Problem) -> Result<Self> {
        let rows = problem.rows();
        ensure!(
            rows <= MOST_DENSE_ROWS,
            Value,
            "dense LU takes at most {MOST_DENSE_ROWS} rows, but the matrix has {rows}"
        );
        let values = workers::run(|| coarsest_inverse(&problem.matrix, problem.finest_rows))?;
        let starts: Vec<usize> = (0..=rows).map(|row| row * rows).collect();
        let columns: Vec<u32> = (0..rows).flat_map(|_| 0..rows as u32).collect();
        Sliced::of_rows(&problem.system.machine, rows, &starts, &columns, &values).map(Self)
    }
}

impl Sweep for Inverse {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, _: Order) -> Result<Guess> {
        system.add_product(&x, 1.0, &self.0, &system.residual(b, &x)?).map(Some)
    }
}
