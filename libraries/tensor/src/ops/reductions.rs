//! Ops that combine the elements along some axes. With `keepdims`, those stay with a size of 1.

use super::elementwise::{elementwise, function};
use super::{cast, divide, reshaped, square, subtract};
use crate::define::Combine;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::types::{self, Kind, floating, working};
use crate::{DType, Result, Tensor, record};

/// Combines `x` along `axes`, in its own type. They stay, with a size of 1.
pub(crate) fn reduce(x: &Tensor, combine: Combine, axes: &[usize]) -> Result<Tensor> {
    let is_reduced = |axis: &usize| axes.contains(axis);
    let kept: Vec<usize> = (0..x.rank()).map(|axis| if is_reduced(&axis) { 1 } else { x.shape()[axis] }).collect();
    if kept == x.shape() {
        return Ok(x.clone());
    }
    let result = record::graph(|b| {
        let x = b.input(x);
        let (inner, outer): (Vec<usize>, Vec<usize>) = (0..kept.len()).partition(is_reduced);
        let sizes = |axes: &[usize]| axes.iter().map(|&axis| x.size(axis)).collect::<Vec<_>>();
        b.define(&sizes(&outer), |place| {
            b.reduce(combine, &sizes(&inner), |step| {
                let mut index = place.to_vec();
                inner.iter().zip(step).for_each(|(&axis, &step)| index.insert(axis, step));
                x.at(&index)
            })
        })
    })?;
    reshaped(&result, &kept)
}

/// `x`, without `axes` unless they are to be kept.
pub(crate) fn dropped(x: &Tensor, axes: &[usize], keepdims: bool) -> Result<Tensor> {
    let kept = (0..x.rank()).filter(|axis| keepdims || !axes.contains(axis));
    reshaped(x, &kept.map(|axis| x.shape()[axis]).collect::<Vec<_>>())
}

/// The type of a sum or a product of `dtype`, unless another is asked for.
pub(crate) fn total_type(dtype: DType) -> DType {
    match types::kind(dtype) {
        Kind::Float => dtype,
        _ if dtype.is_unsigned() => DType::U64,
        _ => DType::I64,
    }
}

fn total(x: &Tensor, combine: Combine, axis: Option<&[isize]>, dtype: DType, keepdims: bool) -> Result<Tensor> {
    let (axes, wide) = (x.axes(axis)?, cast(&cast(x, dtype)?, working(dtype))?);
    dropped(&cast(&reduce(&wide, combine, &axes)?, dtype)?, &axes, keepdims)
}

fn check_not_empty(x: &Tensor, axes: &[usize]) -> Result<()> {
    let empty = axes.iter().find(|&&axis| x.shape()[axis] == 0);
    ensure!(
        empty.is_none(),
        Value,
        "axis {} of the shape {:?} has no elements to choose from",
        empty.unwrap_or(&0),
        x.shape()
    );
    Ok(())
}

fn extreme(x: &Tensor, combine: Combine, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
    check_not_empty(x, &x.axes(axis)?)?;
    total(x, combine, axis, x.dtype(), keepdims)
}

/// Two plain reductions run in vectors, which one that carried a value and its place would not.
fn place_of_extreme(x: &Tensor, combine: Combine, axis: Option<isize>, keepdims: bool) -> Result<Tensor> {
    let Some(axis) = axis else {
        let place = place_of_extreme(&reshaped(x, &[x.size()])?, combine, Some(0), false)?;
        return reshaped(&place, &vec![1; if keepdims { x.rank() } else { 0 }]);
    };
    let (x, position) = (&x.detach(), x.axis(axis)?);
    let best = extreme(x, combine, Some(&[axis]), true)?;
    let places = super::indices_along(x.shape(), position, x.device())?;
    let dtypes = [x.dtype(), x.dtype(), DType::I64];
    let candidates = elementwise([x, &best, &places], dtypes, DType::I64, |[x, best, place]| {
        (x.eq(best) | x.is_nan()).select(place, i64::MAX)
    })?;
    dropped(&reduce(&candidates, Combine::Min, &[position])?, &[position], keepdims)
}

/// The sum along `axes` over their number of elements, less `correction`.
fn average(x: &Tensor, axes: &[usize], correction: f64) -> Result<Tensor> {
    let count: usize = axes.iter().map(|&axis| x.shape()[axis]).product();
    divide(&reduce(x, Combine::Sum, axes)?, &Tensor::number((count as f64 - correction).max(0.0)))
}

/// Applies `statistic` to `x` as floats that are fit to work in.
fn statistic(
    x: &Tensor,
    axis: Option<&[isize]>,
    keepdims: bool,
    statistic: impl FnOnce(&Tensor, &[usize]) -> Result<Tensor>,
) -> Result<Tensor> {
    let (axes, dtype) = (x.axes(axis)?, floating(x.dtype()));
    dropped(&cast(&statistic(&cast(x, working(dtype))?, &axes)?, dtype)?, &axes, keepdims)
}

fn variance(x: &Tensor, axes: &[usize], correction: f64) -> Result<Tensor> {
    average(&square(&subtract(x, &average(x, axes, 0.0)?)?)?, axes, correction)
}

declare!(
    /// The sum, in any order. By default, integers are added in 64 bits.
    pub fn sum(x: &Tensor, axis: Option<&[isize]>, dtype: Option<DType>, keepdims: bool) -> Result<Tensor> {
        total(x, Combine::Sum, axis, dtype.unwrap_or(total_type(x.dtype())), keepdims)
    }

    /// The product, in any order. By default, integers are multiplied in 64 bits.
    pub fn prod(x: &Tensor, axis: Option<&[isize]>, dtype: Option<DType>, keepdims: bool) -> Result<Tensor> {
        total(x, Combine::Product, axis, dtype.unwrap_or(total_type(x.dtype())), keepdims)
    }

    /// The greatest element, or NaN if there is one. Ties share the gradient.
    pub fn max(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        extreme(x, Combine::Max, axis, keepdims)
    }

    /// The least element, or NaN if there is one. Ties share the gradient.
    pub fn min(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        extreme(x, Combine::Min, axis, keepdims)
    }

    /// Whether no element is zero.
    pub fn all(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        total(x, Combine::Product, axis, DType::Bool, keepdims)
    }

    /// Whether some element is not zero.
    pub fn any(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        total(x, Combine::Sum, axis, DType::Bool, keepdims)
    }

    /// How many elements are not zero.
    pub fn count_nonzero(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        total(&cast(x, DType::Bool)?, Combine::Sum, axis, DType::I64, keepdims)
    }

    /// The first place that has the greatest element, or NaN: along one axis, or among all in row-major order.
    pub fn argmax(x: &Tensor, axis: Option<isize>, keepdims: bool) -> Result<Tensor> {
        place_of_extreme(x, Combine::Max, axis, keepdims)
    }

    /// The first place that has the least element, or NaN: along one axis, or among all in row-major order.
    pub fn argmin(x: &Tensor, axis: Option<isize>, keepdims: bool) -> Result<Tensor> {
        place_of_extreme(x, Combine::Min, axis, keepdims)
    }

    /// The mean. That of no elements is NaN.
    pub fn mean(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        statistic(x, axis, keepdims, |x, axes| average(x, axes, 0.0))
    }

    /// The sum of the squared distances from the mean, over their number less `correction`.
    pub fn var(x: &Tensor, axis: Option<&[isize]>, correction: f64, keepdims: bool) -> Result<Tensor> {
        statistic(x, axis, keepdims, |x, axes| variance(x, axes, correction))
    }

    /// The square root of [`var`]. Where that is 0, so is its gradient.
    pub fn std(x: &Tensor, axis: Option<&[isize]>, correction: f64, keepdims: bool) -> Result<Tensor> {
        statistic(x, axis, keepdims, |x, axes| {
            function([&variance(x, axes, correction)?], |[spread]| {
                let varies = spread.ne(0);
                varies.select(varies.select(spread, 1).sqrt(), 0)
            })
        })
    }

    /// `log(sum(exp(x)))`, with no overflow on the way.
    pub fn logsumexp(x: &Tensor, axis: Option<&[isize]>, keepdims: bool) -> Result<Tensor> {
        statistic(x, axis, keepdims, |x, axes| {
            let highest = reduce(&x.detach(), Combine::Max, axes)?;
            let shift = function([&highest], |[x]| x.abs().lt(f64::INFINITY).select(x, 0))?;
            let total = reduce(&function([x, &shift], |[x, shift]| (x - shift).exp())?, Combine::Sum, axes)?;
            function([&total, &shift], |[total, shift]| total.log() + shift)
        })
    }
);
