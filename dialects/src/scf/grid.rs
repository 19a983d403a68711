//! The boxes of points that parallel loops run through.

use std::ops::Range;

use tegula_ir::interp::{Data, Datum};
use tegula_ir::{Env, Result, ensure};

/// Visits each combination of one index from every axis, in row-major order.
pub(crate) fn for_each_point(
    axes: &[impl Iterator<Item = Datum> + Clone],
    mut visit: impl FnMut(&[Datum]) -> Result,
) -> Result {
    // Stepping through the outer axes of an empty box would run no op, so no step limit would end it.
    if axes.iter().any(|axis| axis.clone().next().is_none()) {
        return Ok(());
    }
    // An odometer: `point` holds an index from each of the first few of `rest`.
    let (mut point, mut rest) = (Data::new(), axes.to_vec());
    loop {
        if let Some(axis) = rest.get_mut(point.len()) {
            if let Some(index) = axis.next() {
                point.push(index);
                continue;
            }
            *axis = axes[point.len()].clone();
        } else {
            visit(&point)?;
        }
        if point.pop().is_none() {
            return Ok(());
        }
    }
}

/// The indices of a range at a positive step, from last to first if `backwards`.
pub(crate) fn axis(
    Range { start, end }: Range<i64>,
    step: u64,
    backwards: bool,
) -> impl Iterator<Item = Datum> + Clone {
    let count = if start < end { end.abs_diff(start).div_ceil(step) } else { 0 };
    let trips = (0..count).map(move |trip| if backwards { count - 1 - trip } else { trip });
    trips.map(move |trip| Datum::from((start as u64).wrapping_add(trip * step)))
}

/// The indices along each axis of a parallel loop, from its lower bound, upper bound and step.
pub(super) fn axes(
    env: &mut Env,
    [lower, upper, steps]: [&[i64]; 3],
) -> Result<Vec<impl Iterator<Item = Datum> + Clone + use<>>> {
    let backwards = env.machine.choices.runs_backwards();
    let each = |((&lower, &upper), &step): ((&i64, &i64), &i64)| {
        ensure!(step > 0, "the loop's step is {step}, which is not positive");
        Ok(axis(lower..upper, step as u64, backwards))
    };
    lower.iter().zip(upper).zip(steps).map(each).collect()
}

/// The number of indices along one axis, if enough of its lower bound, upper bound and step is known.
pub(super) fn extent([lower, upper, step]: [Option<i64>; 3]) -> Option<u64> {
    let (lower, upper) = (lower?, upper?);
    if upper <= lower { Some(0) } else { Some(upper.abs_diff(lower).div_ceil(step.filter(|&step| step > 0)? as u64)) }
}

/// The number of points in a box of these extents.
pub(super) fn volume(extents: &[Option<u64>]) -> Option<u64> {
    if extents.contains(&Some(0)) {
        return Some(0);
    }
    extents.iter().try_fold(1u64, |count, &extent| count.checked_mul(extent?))
}
