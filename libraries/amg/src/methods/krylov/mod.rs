//! Krylov methods. All are preconditioned on the right, so the residual that they track is the system's own.
//!
//! One that breaks down returns what it has. The outermost is then started again from the true residual.

mod biconjugate;
mod conjugate;
mod gmres;
mod idr;

use tegula_base::{Result, ensure};

pub(super) use self::conjugate::conjugate_gradients;
use super::{Iterate, Order, Problem, Stage, Watch};
use crate::algebra::{Guess, System};
use crate::config::{self, KrylovVariant};
use crate::device::Vector;

/// IDR(s) keeps three vectors for each.
const MOST_SHADOWS: usize = 64;

pub(super) struct Krylov {
    variant: KrylovVariant,
    preconditioner: Stage,
    restart: usize,
    /// For IDR, orthonormal vectors.
    shadows: Vec<Vector>,
}

/// A solve that is under way.
pub(super) struct Run<'a> {
    pub(super) system: &'a System,
    pub(super) precondition: &'a dyn Fn(&Vector) -> Result<Vector>,
    pub(super) x: Vector,
    pub(super) r: Vector,
    pub(super) watch: &'a mut Watch,
}

impl Run<'_> {
    /// Takes a step along `direction`, whose product is `image`, and gives the norm of the residual.
    fn advance(&mut self, step: f64, direction: &Vector, image: &Vector) -> Result<f64> {
        self.system.advance([&mut self.x, &mut self.r], step, [direction, image], self.watch.norm())
    }

    /// The preconditioned `vector`, and the product of that.
    fn direction(&self, vector: &Vector) -> Result<(Vector, Vector)> {
        let direction = (self.precondition)(vector)?;
        let image = self.system.matrix.product(&direction)?;
        Ok((direction, image))
    }
}

/// `None` is a breakdown.
fn quotient(dividend: f64, divisor: f64) -> Option<f64> {
    Some(dividend / divisor).filter(|quotient| quotient.is_normal())
}

impl Krylov {
    pub(super) fn new(problem: &Problem, settings: &config::Krylov, preconditioner: Stage) -> Result<Self> {
        let config::Krylov { variant, restart, shadows, .. } = *settings;
        ensure!(restart > 0, Value, "GMRES must take 1 iteration or more before it restarts");
        ensure!(
            (1..=MOST_SHADOWS).contains(&shadows),
            Value,
            "IDR takes from 1 to {MOST_SHADOWS} shadows, not {shadows}"
        );
        let shadows = idr::shadows(problem, if variant == KrylovVariant::Idr { shadows } else { 0 })?;
        Ok(Self { variant, preconditioner, restart, shadows })
    }
}

impl Iterate for Krylov {
    fn iterate(&self, b: &Vector, x: Guess, _: Order, watch: &mut Watch) -> Result<Guess> {
        if !watch.goes_on() {
            return Ok(x);
        }
        let (system, precondition) = (&self.preconditioner.system, &|r: &Vector| self.preconditioner.solve(r));
        let mut run = Run { system, precondition, r: system.residual(b, &x)?, x: system.or_zeros(x, b)?, watch };
        match self.variant {
            KrylovVariant::Cg => conjugate_gradients(&mut run, false, false)?,
            KrylovVariant::FlexibleCg => conjugate_gradients(&mut run, true, false)?,
            KrylovVariant::CgOrGmres => {
                conjugate_gradients(&mut run, false, true)?;
                gmres::solve(&mut run, b, self.restart, true)?;
            }
            KrylovVariant::Gmres => gmres::solve(&mut run, b, self.restart, false)?,
            KrylovVariant::Fgmres => gmres::solve(&mut run, b, self.restart, true)?,
            KrylovVariant::Bicgstab => biconjugate::stabilised(&mut run)?,
            KrylovVariant::Cgs => biconjugate::squared(&mut run)?,
            KrylovVariant::Idr => idr::solve(&mut run, &self.shadows)?,
        }
        Ok(Some(run.x))
    }

    fn preconditioner(&self) -> Option<&Stage> {
        Some(&self.preconditioner)
    }
}
