//! When a method stops.

use tegula_base::{Result, host};

use crate::config::Norm;

/// A residual that has grown by this factor will not come back with any digits left.
pub(crate) const DIVERGENCE: f64 = 1e12;

/// The iterations that one run of a method has left, and the residuals that it has seen.
pub(crate) struct Watch {
    left: usize,
    /// Without one, residuals need not be measured.
    goal: Option<Goal>,
    history: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub(crate) norm: Norm,
    /// The norm at the start, and that which is enough.
    pub(crate) initial: f64,
    pub(crate) target: f64,
}

impl Watch {
    pub(crate) fn new(iterations: usize, goal: Option<Goal>) -> Self {
        Self { left: iterations, goal, history: Vec::new() }
    }

    pub(crate) fn has_goal(&self) -> bool {
        self.goal.is_some()
    }

    pub(crate) fn norm(&self) -> Norm {
        self.goal.map_or(Norm::L2, |goal| goal.norm)
    }

    /// Whether a residual of this norm is enough. None is below 0.
    pub(crate) fn accepts(&self, residual: f64) -> bool {
        residual <= self.goal.map_or(0.0, |goal| goal.target)
    }

    /// Whether there is to be another iteration.
    pub(crate) fn goes_on(&self) -> bool {
        let initial = self.goal.map(|goal| goal.initial);
        let ceiling = initial.map_or(f64::MAX, |initial| initial * DIVERGENCE);
        let latest = self.history.last().copied().or(initial);
        self.left > 0 && latest.is_none_or(|latest| !self.accepts(latest) && latest <= ceiling)
    }

    /// Ends an iteration whose residual was not measured.
    pub(crate) fn count(&mut self) -> Result<()> {
        self.left -= 1;
        // An inner method ends soon, and asking the host may take a lock.
        if self.has_goal() || self.left % 64 == 63 { host::poll() } else { Ok(()) }
    }

    /// Ends an iteration that left a residual of this norm.
    pub(crate) fn record(&mut self, residual: f64) -> Result<()> {
        self.history.push(residual);
        self.count()
    }

    /// Whether the residual fell, and has since stayed level, as it does once rounding has the last word.
    pub(crate) fn has_levelled(&self) -> bool {
        const SPAN: usize = 5;
        let Some((before, recent)) = self.history.split_last_chunk::<SPAN>() else { return false };
        let (Some(&reference), Some(goal)) = (before.last(), self.goal) else { return false };
        let is_level = |&residual: &f64| (0.5 * reference..2.0 * reference).contains(&residual);
        reference < 0.5 * goal.initial && recent.iter().all(is_level) && recent[SPAN - 1] >= reference
    }

    pub(crate) fn into_history(self) -> Vec<f64> {
        self.history
    }
}
