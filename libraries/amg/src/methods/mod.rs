//! Methods that are set up for a matrix. Each holds the others that it uses as [`Stage`]s, so they nest freely.

mod building;
mod chebyshev;
mod coloured;
mod krylov;
mod multigrid;
mod stationary;
mod watch;

use tegula_base::Result;

pub(crate) use self::building::{Builder, Problem};
pub(crate) use self::multigrid::Transfers;
use self::stationary::Diagonal;
pub(crate) use self::watch::{DIVERGENCE, Goal, Watch};
use crate::algebra::{Guess, System};
use crate::config::Stop;
use crate::device::Vector;

/// The order of a sweep. One after a coarse correction mirrors the one before, so that a cycle is symmetric.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Forwards,
    Backwards,
}

/// An iterative method.
pub(crate) trait Iterate: Send + Sync {
    /// Improves `x` for as long as `watch` says, or until the method can do no more.
    fn iterate(&self, b: &Vector, x: Guess, order: Order, watch: &mut Watch) -> Result<Guess>;

    /// What it applies to each residual, if it is a Krylov method.
    fn preconditioner(&self) -> Option<&Stage> {
        None
    }

    /// What an iteration multiplies the residual by, if that is a diagonal matrix.
    fn diagonal(&self) -> Option<&Diagonal> {
        None
    }
}

/// A method, and how long it runs inside another.
pub(crate) struct Stage {
    system: System,
    pub(crate) method: Box<dyn Iterate>,
    iterations: usize,
    stop: Option<Stop>,
}

impl Stage {
    /// Improves `x` with so many times its own iterations.
    fn improve(&self, b: &Vector, x: Guess, times: usize, order: Order) -> Result<Guess> {
        let goal = self.stop.map(|stop| self.goal(stop, b, &x)).transpose()?;
        self.method.iterate(b, x, order, &mut Watch::new(self.iterations.saturating_mul(times), goal))
    }

    /// What it makes of `b`, from zero.
    pub(crate) fn solve(&self, b: &Vector) -> Result<Vector> {
        self.system.or_zeros(self.improve(b, None, 1, Order::Forwards)?, b)
    }

    fn goal(&self, stop: Stop, b: &Vector, x: &Guess) -> Result<Goal> {
        let rhs = self.system.norm(stop.norm, b)?;
        let initial = if x.is_some() { self.system.norm(stop.norm, &self.system.residual(b, x)?)? } else { rhs };
        Ok(Goal { norm: stop.norm, initial, target: stop.target(rhs, initial) })
    }

    fn diagonal(&self) -> Option<&Diagonal> {
        self.method.diagonal().filter(|_| self.iterations == 1 && self.stop.is_none())
    }
}
