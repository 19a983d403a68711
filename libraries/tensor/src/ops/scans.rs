//! Running totals along an axis. A vector needs no `axis`.

use super::{cast, pad, reshaped, total_type};
use crate::define::Combine;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::types::working;
use crate::{DType, Result, Tensor, record};

fn only_axis(x: &Tensor, axis: Option<isize>) -> Result<usize> {
    ensure!(axis.is_some() || x.rank() == 1, Value, "needs an axis for the shape {:?}", x.shape());
    x.axis(axis.unwrap_or(0))
}

/// The axes on either side are merged, or left out if they have one place, so that a few kernels serve every rank.
fn scan(x: &Tensor, combine: Combine, axis: usize, dtype: DType) -> Result<Tensor> {
    let merged = |sizes: &[usize]| Some(sizes.iter().product::<usize>()).filter(|&count| count != 1);
    let (before, after) = (merged(&x.shape()[..axis]), merged(&x.shape()[axis + 1..]));
    let flat = reshaped(x, &[before.as_slice(), &[x.shape()[axis]], after.as_slice()].concat())?;
    let totals = record::graph(|b| {
        let x = b.input(&flat);
        let terms = b.define(&x.sizes(), |index| x.at(index).cast(dtype).cast(working(dtype)));
        b.scan(combine, terms, before.is_some().into())
    })?;
    cast(&reshaped(&totals, x.shape())?, dtype)
}

fn running(x: &Tensor, combine: Combine, axis: Option<isize>, dtype: Option<DType>, initial: bool) -> Result<Tensor> {
    ensure!(dtype != Some(DType::Index), Type, "a tensor cannot be of type index; use int64");
    let axis = only_axis(x, axis)?;
    let totals = scan(x, combine, axis, dtype.unwrap_or(total_type(x.dtype())))?;
    if !initial {
        return Ok(totals);
    }
    let widths: Vec<[isize; 2]> = (0..x.rank()).map(|own| [(own == axis).into(), 0]).collect();
    pad(&totals, &widths, "constant", Some(&Tensor::number(combine == Combine::Product)))
}

declare!(
    /// The sum so far at each place, after a 0 if it is to `include_initial`. Integers default to 64 bits.
    pub fn cumulative_sum(
        x: &Tensor,
        axis: Option<isize>,
        dtype: Option<DType>,
        include_initial: bool,
    ) -> Result<Tensor> {
        running(x, Combine::Sum, axis, dtype, include_initial)
    }

    /// The product so far at each place, after a 1 if it is to `include_initial`.
    pub fn cumulative_prod(
        x: &Tensor,
        axis: Option<isize>,
        dtype: Option<DType>,
        include_initial: bool,
    ) -> Result<Tensor> {
        running(x, Combine::Product, axis, dtype, include_initial)
    }

    /// The greatest element so far at each place, or NaN once there has been one. The latest tie gets the gradient.
    pub fn cumulative_max(x: &Tensor, axis: Option<isize>) -> Result<Tensor> {
        scan(x, Combine::Max, only_axis(x, axis)?, x.dtype())
    }

    /// The least element so far at each place, or NaN once there has been one. The latest tie gets the gradient.
    pub fn cumulative_min(x: &Tensor, axis: Option<isize>) -> Result<Tensor> {
        scan(x, Combine::Min, only_axis(x, axis)?, x.dtype())
    }
);
