//! The outermost loop, which makes a status honest.
//!
//! A method is only ever asked for a correction. The host works out the true residual in `f64`, from the user's own
//! matrix, and the method runs again for as long as that misses the tolerance and still falls. Usually once is enough.
//! Further rounds mend the drift of a recurrence, a breakdown, and the rounding of `f32`.

use std::borrow::Cow;

use tegula_base::Result;

use crate::config::{Norm, Stop};
use crate::device::{Machine, Vector};
use crate::methods::{DIVERGENCE, Goal, Order, Problem, Stage, Watch};
use crate::workers;

/// A round ends once its residual has fallen by this factor, beyond which it says little about the true one.
const DEPTH_IN_F64: f64 = 1e-13;
const DEPTH_IN_F32: f64 = 1e-5;

/// A round after the first aims at least this far down, and the solve has stalled unless it gets this far.
const AIM: f64 = 0.25;
const PROGRESS: f64 = 0.9;

/// How a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The true residual meets the tolerance.
    Converged,
    /// The iterations ran out.
    NotConverged,
    /// More iterations would not help: the tolerance is below rounding, there is no solution, or the method broke down.
    Stalled,
    /// The residual grew without bound. The solution is as it was before that.
    Diverged,
}

/// What a solve did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// How it ended.
    pub status: Status,
    /// The norm of the residual at first, and after each iteration. The last is the true one of the solution.
    pub residuals: Vec<f64>,
}

pub(crate) fn solve(
    problem: &Problem,
    stage: &Stage,
    b: &[f64],
    x: &mut [f64],
    iterations: usize,
    stop: Stop,
) -> Result<Outcome> {
    let (machine, rhs) = (&problem.system.machine, measure(stop.norm, b));
    let residual = |x: &[f64]| workers::run(|| problem.matrix.residual(b, x));
    // Zero is then exact, and no iteration would reach a part of it.
    x.iter_mut().for_each(|value| *value = if rhs == 0.0 { 0.0 } else { rounded(machine, *value) });
    let mut r = if measure(Norm::L1, x) == 0.0 { Cow::Borrowed(b) } else { residual(x)?.into() };
    let mut residuals = vec![measure(stop.norm, &r)];
    let target = stop.target(rhs, residuals[0]);
    let status = loop {
        let (done, norm) = (residuals.len() - 1, residuals[residuals.len() - 1]);
        if !norm.is_finite() {
            break Status::Diverged;
        } else if norm <= target {
            break Status::Converged;
        } else if done == iterations {
            break Status::NotConverged;
        }
        let (scale, depth) = (scale(norm), if machine.is_single() { DEPTH_IN_F32 } else { DEPTH_IN_F64 });
        let aim = target.clamp(depth * norm, if done == 0 { norm } else { AIM * norm });
        let mut watch =
            Watch::new(iterations - done, Some(Goal { norm: stop.norm, initial: norm * scale, target: aim * scale }));
        let correction = stage.method.iterate(&upload(machine, &r, scale)?, None, Order::Forwards, &mut watch)?;
        residuals.extend(watch.into_history().into_iter().map(|residual| residual / scale));

        let mut next = x.to_vec();
        correction.iter().try_for_each(|correction| add(machine, &mut next, correction, scale))?;
        r = residual(&next)?.into();
        let (reached, last) = (measure(stop.norm, &r), residuals.len() - 1);
        let has_diverged = reached.is_nan() || reached > DIVERGENCE * norm || residuals[last] > DIVERGENCE * norm;
        let has_stalled = last < iterations && reached > target && reached >= PROGRESS * norm;
        let is_kept = !has_diverged && (!has_stalled || reached < norm);
        residuals[last] = if is_kept { reached } else { norm };
        if is_kept {
            x.copy_from_slice(&next);
        }
        if has_diverged || has_stalled {
            break if has_diverged { Status::Diverged } else { Status::Stalled };
        }
    };
    Ok(Outcome { status, residuals })
}

/// Adds one application of the preconditioner to `x`.
pub(crate) fn precondition(problem: &Problem, stage: &Stage, b: &[f64], x: &mut [f64]) -> Result<()> {
    let (machine, scale) = (&problem.system.machine, scale(measure(Norm::Max, b)));
    let b = upload(machine, b, scale)?;
    let correction = match stage.method.preconditioner() {
        Some(preconditioner) => Some(preconditioner.solve(&b)?),
        None => stage.method.iterate(&b, None, Order::Forwards, &mut Watch::new(1, None))?,
    };
    correction.iter().try_for_each(|correction| add(machine, x, correction, scale))
}

/// A power of two that brings a residual near 1, so that no dot product overflows. It changes no digit.
fn scale(norm: f64) -> f64 {
    if norm == 0.0 || (1e-6..1e6).contains(&norm) { 1.0 } else { (-norm.log2().round()).clamp(-1000.0, 1000.0).exp2() }
}

fn upload(machine: &Machine, vector: &[f64], scale: f64) -> Result<Vector> {
    machine.upload(vector.iter().map(|value| value * scale))
}

fn add(machine: &Machine, x: &mut [f64], correction: &Vector, scale: f64) -> Result<()> {
    let factor = scale.recip();
    machine.download(correction, |row, change| {
        x.get_mut(row).into_iter().for_each(|value| *value = rounded(machine, *value + change * factor))
    })
}

/// The residual is of the solution that the user gets.
fn rounded(machine: &Machine, value: f64) -> f64 {
    if machine.is_single() { f64::from(value as f32) } else { value }
}

/// It is NaN if an element is, and overflows only if it must.
fn measure(norm: Norm, vector: &[f64]) -> f64 {
    let greatest = || {
        vector
            .iter()
            .fold(0.0, |most: f64, value| if value.abs() > most || value.is_nan() { value.abs() } else { most })
    };
    match norm {
        Norm::L1 => total(vector, f64::abs),
        Norm::Max => greatest(),
        Norm::L2 => match total(vector, |value| value * value) {
            square @ 1e-200..1e200 => square.sqrt(),
            _ => {
                let scale = scale(greatest());
                total(vector, |value| (value * scale).powi(2)).sqrt() / scale
            }
        },
    }
}

/// Several sums run side by side, so that none waits for its last add.
fn total(vector: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let ((chunks, rest), mut sums) = (vector.as_chunks::<8>(), [0.0; 8]);
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.into_iter().chain(rest.iter().copied().map(term)).sum()
}
