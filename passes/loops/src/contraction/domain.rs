//! The iterations of a nest, as a box and the conditions that cut it down.
//!
//! ```text
//! for i in 0..n                      box:        0 <= i < n - 1,  1 <= k < n
//!   for k in i + 1..n          =>    conditions: k - i - 1 >= 0
//! ```
//!
//! Both come from Fourier–Motzkin elimination. Coefficients other than 1 and -1 are refused, which makes it exact over
//! the integers: the box is tight, and an element that meets a matrix's conditions is one that the nest uses.

use tegula_ir::{Result, bail, ensure};
use tegula_sets::{Index, Var};

use super::{Axis, Nest, Role};
use crate::tree::Loop;

/// The most constraints that an elimination may leave.
const MOST_CONSTRAINTS: usize = 64;

/// What is known of the loops whose bounds are tied to others. The rest need no constraints.
pub(super) struct Domain {
    coupled: Vec<Var>,
    /// None of these is negative.
    constraints: Vec<Index>,
}

impl Domain {
    pub(super) fn new(nest: &Nest) -> Result<Self> {
        let is_tied = |inner: &&&Loop| nest.loops.iter().any(|by| inner.lower.uses(by.var) || inner.upper.uses(by.var));
        let mut constraints: Vec<Index> = nest.loops.iter().filter(is_tied).flat_map(|inner| bounds(inner)).collect();
        for condition in nest.guards.iter().flat_map(|guard| &guard.conditions) {
            constraints.push(condition.index.clone());
            constraints.extend(condition.is_equality.then(|| -condition.index.clone()));
        }
        let is_coupled = |inner: &&Loop| constraints.iter().any(|constraint| constraint.uses(inner.var));
        let coupled: Vec<&Loop> = nest.loops.iter().copied().filter(is_coupled).collect();
        for inner in &coupled {
            ensure!(inner.step == 1, "the loop `{}` has a step, and is tied to another loop", inner.name);
            constraints.extend(bounds(inner));
        }
        Ok(Self { coupled: coupled.iter().map(|inner| inner.var).collect(), constraints: tidy(constraints) })
    }

    /// The constraints on the variables that are kept, for there to be values of the others.
    fn project(&self, is_kept: impl Fn(Var) -> bool) -> Result<Vec<Index>> {
        let mut constraints = self.constraints.clone();
        for &var in self.coupled.iter().rev().filter(|&&var| !is_kept(var)) {
            let [lowers, uppers, mut rest] = sort_by_side(constraints, var)?;
            rest.extend(lowers.iter().flat_map(|lower| uppers.iter().map(|upper| upper.clone() - lower.clone())));
            constraints = tidy(rest);
            ensure!(constraints.len() <= MOST_CONSTRAINTS, "the bounds of the loops are too intricate");
        }
        Ok(constraints)
    }

    pub(super) fn axis(&self, inner: &Loop, role: Role) -> Result<Axis> {
        let is_coupled = self.coupled.contains(&inner.var);
        let (lower, upper) = if is_coupled {
            let [lowers, uppers, _] = sort_by_side(self.project(|var| var == inner.var)?, inner.var)?;
            ensure!(!lowers.is_empty() && !uppers.is_empty(), "the loop `{}` has no bounds of its own", inner.name);
            (Index::greatest(lowers), Index::least(uppers) + 1)
        } else {
            (inner.lower.clone(), inner.upper.clone())
        };
        let extent = (upper - lower.clone()).ceil_div(inner.step);
        Ok(Axis { name: inner.name, var: inner.var, role, lower, step: inner.step, extent, is_coupled })
    }

    /// What the box leaves unsaid about the axes with some roles.
    pub(super) fn conditions(&self, axes: &[Axis], has: impl Fn(Role) -> bool) -> Result<Vec<Index>> {
        let mut constraints = self.project(|var| axes.iter().any(|axis| axis.var == var && has(axis.role)))?;
        constraints.retain(|constraint| is_cut(constraint, axes));
        Ok(constraints)
    }

    pub(super) fn preconditions(&self, axes: &[Axis]) -> Result<Vec<Index>> {
        let others = axes.iter().filter(|axis| !axis.is_coupled).map(|axis| axis.extent.clone() - 1);
        Ok(tidy(self.project(|_| false)?.into_iter().chain(others).collect()))
    }

    /// Whether the depth is tied to a row or a column. A bound that ties it to both belongs to neither factor.
    pub(super) fn is_ragged(&self, axes: &[Axis]) -> Result<bool> {
        let mut is_ragged = false;
        for constraint in self.constraints.iter().filter(|constraint| is_cut(constraint, axes)) {
            let has = |role| axes.iter().any(|axis| axis.role == role && constraint.uses(axis.var));
            let [row, column, depth] = [Role::Row, Role::Column, Role::Depth].map(has);
            ensure!(!(row && column && depth), "one bound ties the depth to both a row and a column");
            is_ragged |= depth && (row || column);
        }
        Ok(is_ragged)
    }
}

fn bounds(inner: &Loop) -> impl Iterator<Item = Index> {
    let lowers = inner.lower.max_choices().into_iter().map(|lower| -lower + inner.var);
    lowers.chain(inner.upper.min_choices().into_iter().map(|upper| upper - inner.var - 1))
}

/// The least and the greatest values that `constraints` allow `var`, and the constraints that do not mention it.
fn sort_by_side(constraints: Vec<Index>, var: Var) -> Result<[Vec<Index>; 3]> {
    let [mut lowers, mut uppers, mut rest] = [const { Vec::new() }; 3];
    for constraint in constraints {
        match constraint.stride(var) {
            Some(1) => lowers.push(Index::from(var) - constraint),
            Some(-1) => uppers.push(constraint + var),
            Some(0) => rest.push(constraint),
            _ => bail!("a bound has a multiple, a quotient or a remainder of another loop's index"),
        }
    }
    Ok([lowers, uppers, rest])
}

/// Drops the constraints that always hold, and those that differ from another only by being looser.
fn tidy(mut constraints: Vec<Index>) -> Vec<Index> {
    constraints.retain(|constraint| constraint.as_constant().is_none_or(|constant| constant < 0));
    constraints.sort_unstable();
    constraints.dedup_by(|later, earlier| later.terms() == earlier.terms());
    constraints
}

/// Whether `constraint` may fail somewhere in the box.
fn is_cut(constraint: &Index, axes: &[Axis]) -> bool {
    let used: Vec<&Axis> = axes.iter().filter(|axis| constraint.uses(axis.var)).collect();
    let least = used.iter().fold(constraint.clone(), |least, axis| {
        let is_rising = constraint.stride(axis.var) > Some(0);
        least.with(axis.var, &if is_rising { axis.lower.clone() } else { axis.lower.clone() + axis.extent.clone() - 1 })
    });
    used.len() > 1 && least.as_constant().is_none_or(|least| least < 0)
}
