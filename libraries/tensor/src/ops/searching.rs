//! Ops that find places. One whose result's size depends on the data computes that at the call, and cannot be traced.

use tegula::dialects::graph::Boundary;

use super::elementwise::fitted;
use super::places::{Places, holds_everywhere, unshared};
use super::{
    argsort, cast, concat, cumulative_sum, diff, expand, floor_divide, full, greater_equal, indices_along, not_equal,
    ones, remainder, reshaped, select, sliced, subtract, take, r#where, zeros,
};
use crate::define::Expr;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::tensor::checked_count;
use crate::types::{self, Kind, result_type, working};
use crate::{DType, ErrorKind, Result, Tensor, record, trace};

/// How many halvings of a search one kernel does.
const HALVINGS: usize = 6;

/// The last of some running totals, which start with 0.
fn final_count(totals: &Tensor) -> Result<usize> {
    ensure!(!totals.view.node.is_symbolic, Value, "its result's size depends on the data, so it cannot be traced");
    Ok(types::integer(select(totals, 0, -1)?.item()?) as usize)
}

/// The places where a vector of bools is true.
fn true_places(mask: &Tensor) -> Result<Tensor> {
    let before = cumulative_sum(mask, Some(0), None, true)?;
    let found = zeros(&[final_count(&before)?], Some(DType::I64), mask.device())?;
    let slots = r#where(mask, &sliced(&before, 0, 0, mask.size(), 1), &Tensor::number(-1))?;
    Places::along(0, &slots).scatter(&found, &indices_along(mask.shape(), 0, mask.device())?, None)
}

/// For runs that follow each other from `starts` on, which run each of `total` places is in.
pub(crate) fn run_numbers(starts: &Tensor, total: usize) -> Result<Tensor> {
    let marks = Places::along(0, starts).accumulate(&[total], &ones(&[], Some(DType::I64), starts.device())?)?;
    subtract(&cumulative_sum(&marks, Some(0), None, false)?, &Tensor::number(1))
}

/// The order of [`sort`](super::sort).
fn precedes<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (a, b) = (a.cast(working(a.dtype())), b.cast(working(b.dtype())));
    if a.dtype().is_float() { a.lt(b) | (b.is_nan() & !a.is_nan()) } else { a.lt(b) }
}

/// Moves each of `found` on by `stride`, by half of that, and so on, wherever all that it passes comes before its key.
fn advance(rows: &Tensor, keys: &Tensor, found: &Tensor, stride: usize, is_right: bool) -> Result<Tensor> {
    record::graph(|b| {
        let (rows, keys, found, stride) = (b.input(rows), b.input(keys), b.input(found), b.offset(stride as i64));
        let length = rows.size(1).expr();
        b.define(&keys.sizes(), |index| {
            // The edge keeps one pass from being fused with the next, which would make a kernel for each length.
            let (key, start) = (keys.at(index), found.at_within(index, Boundary::Clamp));
            let mut place = start.cast(DType::Index);
            for halving in 0..HALVINGS {
                let further = (place + (stride >> halving)).min(length);
                let last = rows.at(&[index[0], (further - 1).max(0)]);
                let passes = if is_right { !precedes(key, last) } else { precedes(last, key) };
                place = passes.select(further, place);
            }
            place.cast(DType::I64)
        })
    })
}

/// Each place of `axis`, as many times over as `count` says.
fn repeat_evenly(x: &Tensor, axis: usize, count: usize) -> Result<Tensor> {
    let (mut shape, mut result) = (x.shape().to_vec(), x.shape().to_vec());
    shape.insert(axis + 1, 1);
    let single = reshaped(x, &shape)?;
    shape[axis + 1] = count;
    checked_count(&shape)?;
    result[axis] *= count;
    unshared(&reshaped(&expand(&single, &shape)?, &result)?)
}

declare!(
    /// For each axis, the places along it of the elements that are not zero, in row-major order.
    pub fn nonzero(x: &Tensor) -> Result<Vec<Tensor>> {
        ensure!(x.rank() > 0, Value, "needs an axis or more");
        let mut rest = true_places(&reshaped(&cast(&x.detach(), DType::Bool)?, &[x.size()])?)?;
        let mut places = Vec::new();
        for size in x.shape()[1..].iter().rev().map(|&size| Tensor::number(size as i64)) {
            places.push(remainder(&rest, &size)?);
            rest = floor_divide(&rest, &size)?;
        }
        Ok([rest].into_iter().chain(places.into_iter().rev()).collect())
    }

    /// Where each of `x2` would go in `x1`, which is sorted, or would be in the order `sorter`: on the `left` or the
    /// `right` of its equals. If `x1` has several rows, each is searched for that row of `x2`.
    pub fn searchsorted(x1: &Tensor, x2: &Tensor, side: &str, sorter: Option<&Tensor>) -> Result<Tensor> {
        ensure!(["left", "right"].contains(&side), Value, "`side` must be left or right, not `{side}`");
        let (last, device) = (x1.axis(-1)?, record::device_of([x1, x2])?);
        let (leading, length, shape) = (&x1.shape()[..last], x1.shape()[last], x2.shape());
        let are_alike = last == 0 || (x2.rank() == x1.rank() && shape.starts_with(leading));
        ensure!(are_alike, Value, "the shapes {:?} and {shape:?} differ before their last axes", x1.shape());
        ensure!(sorter.is_none_or(|order| order.shape() == x1.shape()), Value, "`sorter` needs the shape of `x1`");
        if x2.size() == 0 {
            return zeros(shape, Some(DType::I64), device);
        }
        // A plain number must not wrap round to fit the type that it is sought among.
        let dtype = result_type(&[x1, x2])?;
        let dtype = if x2.is_number() && fitted(x2, dtype, device).is_err() { DType::I64 } else { dtype };
        let sorted = sorter.map_or_else(|| Ok(x1.clone()), |order| super::gather(x1, order, -1, "strict"))?;
        let count = leading.iter().product();
        let rows = reshaped(&cast(&sorted.detach(), dtype)?, &[count, length])?;
        let keys = reshaped(&x2.detach().converted(dtype, device)?, &[count, x2.size() / count])?;
        let mut found = zeros(keys.shape(), Some(DType::I64), device)?;
        let mut stride = (length + 1).next_power_of_two() / 2;
        while stride > 0 {
            found = advance(&rows, &keys, &found, stride, side == "right")?;
            stride >>= HALVINGS;
        }
        reshaped(&found, shape)
    }

    /// Each place of an axis, or else each element, `repeats` times over: one count, or one for each. If their sum is
    /// given as `total`, it is checked rather than waited for.
    pub fn repeat(x: &Tensor, repeats: &Tensor, axis: Option<isize>, total: Option<usize>) -> Result<Tensor> {
        const NEGATIVE: &str = "a count cannot be negative";
        types::require(repeats.dtype(), &[Kind::Integer])?;
        let x = &if axis.is_some() { x.clone() } else { reshaped(x, &[x.size()])? };
        let axis = x.axis(axis.unwrap_or(0))?;
        if let Some(count) = repeats.view.as_constant().filter(|_| repeats.rank() == 0 && total.is_none()) {
            ensure!(types::integer(count) >= 0, Value, "{NEGATIVE}");
            return repeat_evenly(x, axis, types::integer(count) as usize);
        }
        let counts = expand(&repeats.converted(DType::I64, x.device())?, &x.shape()[axis..=axis])?;
        let are_counts = holds_everywhere(&greater_equal(&counts, &Tensor::number(0))?)?;
        trace::require(&are_counts, ErrorKind::Value, || NEGATIVE.into())?;
        let starts = cumulative_sum(&counts, Some(0), None, true)?;
        if let Some(total) = total {
            let agrees = super::equal(&select(&starts, 0, -1)?, &Tensor::number(total as i64))?;
            trace::require(&agrees, ErrorKind::Value, || format!("the counts do not add up to {total}"))?;
        }
        let sources = run_numbers(&starts, total.map_or_else(|| final_count(&starts), Ok)?)?;
        take(x, &sources, Some(axis as isize), "clip")
    }

    /// The distinct elements in rising order; the first place of each, in row-major order; which of them each element
    /// is; and how many there are of each. No two NaNs are the same.
    pub fn unique_all(x: &Tensor) -> Result<[Tensor; 4]> {
        let (flat, count, device) = (reshaped(x, &[x.size()])?, x.size(), x.device());
        let order = argsort(&flat, 0, false)?;
        let (sorted, pairs) = (Places::along(0, &order).gather(&flat.detach())?, count.saturating_sub(1));
        let differs = not_equal(&sliced(&sorted, 0, 1, pairs, 1), &sliced(&sorted, 0, 0, pairs, 1))?;
        let is_first = concat(&[ones(&[count.min(1)], Some(DType::Bool), device)?, differs], Some(0))?;
        let starts = true_places(&is_first)?;
        let firsts = Places::along(0, &starts).gather(&order)?;
        let numbers = subtract(&cumulative_sum(&is_first, Some(0), None, false)?, &Tensor::number(1))?;
        let inverse = Places::along(0, &order).accumulate(&[count], &numbers)?;
        let end = full(&[1], &Tensor::number(count as i64), None, device)?;
        let counts = diff(&starts, 0, 1, None, Some(&end))?;
        Ok([Places::along(0, &firsts).gather(&flat)?, firsts, reshaped(&inverse, x.shape())?, counts])
    }
);
