//! Ops that read or update the places that other tensors pick. An update gives a new tensor.

use super::places::{Places, Subscript, combination, conformed, resolved, unshared};
use super::{add, broadcast_shapes, cumulative_sum, expand, maximum, minimum, multiply, nonzero, reshaped, r#where};
use crate::autograd::depending_on;
use crate::define::Combine;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::{DType, ErrorKind, Result, Tensor, trace};

fn is_mask(index: &Tensor) -> bool {
    index.dtype() == DType::Bool
}

fn check_mask(x: &Tensor, axis: usize, mask: &Tensor) -> Result<()> {
    let (own, whole) = (mask.shape(), x.shape());
    let fits = mask.rank() > 0 && whole.get(axis..axis + mask.rank()) == Some(own);
    ensure!(fits, Index, "a mask of shape {own:?} does not fit the shape {whole:?} from axis {axis} on");
    Ok(())
}

/// The places that each axis of `x` is read at, unless it is read whole.
fn for_each_axis(x: &Tensor, indices: &[Option<Tensor>], mode: &str) -> Result<Vec<Option<Tensor>>> {
    let mut picks = Vec::new();
    for index in indices {
        ensure!(picks.len() < x.rank(), Index, "there are too many indices for the shape {:?}", x.shape());
        match index {
            Some(mask) if is_mask(mask) => {
                check_mask(x, picks.len(), mask)?;
                picks.extend(nonzero(mask)?.into_iter().map(Some));
            }
            Some(index) => picks.push(Some(resolved(index, x, picks.len(), mode)?)),
            None => picks.push(None),
        }
    }
    picks.resize(x.rank(), None);
    Ok(picks)
}

fn advanced(x: &Tensor, indices: &[Option<Tensor>], mode: &str) -> Result<Places> {
    let picks = for_each_axis(x, indices, mode)?;
    let (picked, whole): (Vec<usize>, Vec<usize>) = (0..x.rank()).partition(|&axis| picks[axis].is_some());
    let common = broadcast_shapes(&picks.iter().flatten().map(Tensor::shape).collect::<Vec<_>>())
        .map_err(|error| crate::Error::new(ErrorKind::Index, error.to_string()))?;
    let are_neighbours = picked.windows(2).all(|pair| pair[0] + 1 == pair[1]);
    let start = picked.first().copied().filter(|_| are_neighbours).unwrap_or(0);
    let mut shape: Vec<usize> = whole.iter().map(|&axis| x.shape()[axis]).collect();
    shape.splice(start..start, common.iter().copied());

    let trailing = vec![1; whole.len() - start];
    let subscript = |(axis, pick): (usize, &Option<Tensor>)| match pick {
        Some(pick) => reshaped(pick, &[pick.shape(), &trailing].concat()).map(Subscript::At),
        None => {
            let place = whole.partition_point(|&other| other < axis);
            Ok(Subscript::Along(if place < start { place } else { place + common.len() }))
        }
    };
    Ok(Places { shape, subscripts: picks.iter().enumerate().map(subscript).collect::<Result<_>>()? })
}

/// An update through one mask, of the same values wherever it is true, needs no count of those places.
fn masked_update(
    x: &Tensor,
    indices: &[Option<Tensor>],
    values: &Tensor,
    combine: Option<Combine>,
) -> Result<Option<Tensor>> {
    let given: Vec<_> = indices.iter().enumerate().filter_map(|(axis, index)| Some((axis, index.as_ref()?))).collect();
    let &[(axis, mask)] = &given[..] else { return Ok(None) };
    if !is_mask(mask) || indices.len() - 1 + mask.rank() > x.rank() {
        return Ok(None);
    }
    check_mask(x, axis, mask)?;
    let (before, after) = (&x.shape()[..axis], &x.shape()[axis + mask.rank()..]);
    if values.shape().iter().rev().nth(after.len()).is_some_and(|&count| count != 1) {
        return Ok(None);
    }
    let values = conformed(values, x, &[before, &[1], after].concat())?;
    let values = reshaped(&values, &[before, &vec![1; mask.rank()], after].concat())?;
    let updated = match combine {
        None => values,
        Some(Combine::Sum) => add(x, &values)?,
        Some(Combine::Product) => multiply(x, &values)?,
        Some(Combine::Max) => maximum(x, &values)?,
        Some(Combine::Min) => minimum(x, &values)?,
    };
    r#where(&reshaped(mask, &[mask.shape(), &vec![1; after.len()]].concat())?, &updated, x).map(Some)
}

fn check_rank(x: &Tensor, indices: &Tensor) -> Result<()> {
    let (own, whole) = (indices.shape(), x.shape());
    ensure!(own.len() == whole.len(), Value, "the indices {own:?} need as many axes as the shape {whole:?}");
    Ok(())
}

/// The places of [`gather`] and [`scatter`].
fn within(x: &Tensor, indices: &Tensor, axis: isize, mode: &str) -> Result<Places> {
    check_rank(x, indices)?;
    let (axis, own, whole) = (x.axis(axis)?, indices.shape(), x.shape());
    let fits = (0..x.rank()).all(|other| other == axis || own[other] <= whole[other]);
    ensure!(fits, Value, "the indices {own:?} may exceed the shape {whole:?} only along axis {axis}");
    Ok(Places::along(axis, &resolved(indices, x, axis, mode)?))
}

/// `x` and the places of `indices`, which are broadcast together apart from `axis`.
fn aligned(x: &Tensor, indices: &Tensor, axis: isize, mode: &str) -> Result<(Tensor, Places)> {
    check_rank(x, indices)?;
    let axis = x.axis(axis)?;
    let with = |shape: &[usize], size: usize| [&shape[..axis], &[size], &shape[axis + 1..]].concat();
    let common = broadcast_shapes(&[&with(x.shape(), 1), &with(indices.shape(), 1)])?;
    let indices = expand(&resolved(indices, x, axis, mode)?, &with(&common, indices.shape()[axis]))?;
    Ok((expand(x, &with(&common, x.shape()[axis]))?, Places::along(axis, &indices)))
}

declare!(
    /// What is at `indices` along an axis, or else among all the elements. Their axes stand where that one stood.
    ///
    /// | `mode` | A negative index | One that is out of range |
    /// |---|---|---|
    /// | `raise` | Counts from the end | Is an error |
    /// | `strict` | Is an error | Is an error |
    /// | `wrap` | Counts from the end | Goes round |
    /// | `clip` | Is 0 | Is the last |
    pub fn take(x: &Tensor, indices: &Tensor, axis: Option<isize>, mode: &str) -> Result<Tensor> {
        let x = &if axis.is_some() { x.clone() } else { reshaped(x, &[x.size()])? };
        let axis = x.axis(axis.unwrap_or(0))?;
        Places::across(x.shape(), axis, &resolved(indices, x, axis, mode)?)?.gather(x)
    }

    /// `x`, updated with `values` where [`take`] would read. To `combine` is to `assign`, where the last update to a
    /// place wins, or to `add`, `multiply`, or keep the `min` or the `max`.
    pub fn put(
        x: &Tensor,
        indices: &Tensor,
        values: &Tensor,
        axis: Option<isize>,
        combine: &str,
        mode: &str,
    ) -> Result<Tensor> {
        let into = &if axis.is_some() { x.clone() } else { reshaped(x, &[x.size()])? };
        let axis = into.axis(axis.unwrap_or(0))?;
        let places = Places::across(into.shape(), axis, &resolved(indices, into, axis, mode)?)?;
        reshaped(&places.scatter(into, values, combination(combine)?)?, x.shape())
    }

    /// For each line along `axis`, its elements at that line of `indices`. The other axes broadcast.
    pub fn take_along_axis(x: &Tensor, indices: &Tensor, axis: isize, mode: &str) -> Result<Tensor> {
        let (x, places) = aligned(x, indices, axis, mode)?;
        places.gather(&x)
    }

    /// `x`, updated as by [`put`] where [`take_along_axis`] would read.
    pub fn put_along_axis(
        x: &Tensor,
        indices: &Tensor,
        values: &Tensor,
        axis: isize,
        combine: &str,
        mode: &str,
    ) -> Result<Tensor> {
        let (into, places) = aligned(x, indices, axis, mode)?;
        let (own, whole) = (indices.shape(), x.shape());
        ensure!(into.shape() == whole, Value, "the indices {own:?} do not broadcast to the shape {whole:?}");
        places.scatter(x, values, combination(combine)?)
    }

    /// As [`take_along_axis`], but the result has the shape of `indices`, which may cover just a corner of `x`.
    pub fn gather(x: &Tensor, indices: &Tensor, axis: isize, mode: &str) -> Result<Tensor> {
        within(x, indices, axis, mode)?.gather(x)
    }

    /// `x`, updated as by [`put`] where [`gather`] would read.
    pub fn scatter(
        x: &Tensor,
        indices: &Tensor,
        values: &Tensor,
        axis: isize,
        combine: &str,
        mode: &str,
    ) -> Result<Tensor> {
        within(x, indices, axis, mode)?.scatter(x, values, combination(combine)?)
    }

    /// NumPy's advanced indexing. Each index is integers for an axis, a mask for some axes, or `None` for a whole axis.
    /// They are broadcast together. Their axes come first, unless those that they stand for are neighbours.
    pub fn index(x: &Tensor, indices: &[Option<Tensor>], mode: &str) -> Result<Tensor> {
        advanced(x, indices, mode)?.gather(x)
    }

    /// `x`, updated as by [`put`] where [`index`] would read.
    pub fn index_put(
        x: &Tensor,
        indices: &[Option<Tensor>],
        values: &Tensor,
        combine: &str,
        mode: &str,
    ) -> Result<Tensor> {
        let combine = combination(combine)?;
        let by_places = || advanced(x, indices, mode)?.scatter(x, values, combine);
        masked_update(x, indices, values, combine)?.map_or_else(by_places, Ok)
    }

    /// `x`, with the next of `values` wherever `mask` is true. Both are gone through in row-major order.
    pub fn masked_scatter(x: &Tensor, mask: &Tensor, values: &Tensor) -> Result<Tensor> {
        ensure!(is_mask(mask), Type, "the mask must have bools");
        let mask = conformed(mask, &super::zeros(&[], Some(DType::Bool), x.device())?, x.shape())?;
        let values = reshaped(&conformed(values, x, values.shape())?, &[values.size()])?;
        let before = cumulative_sum(&reshaped(&mask, &[x.size()])?, Some(0), None, true)?;
        let count = values.size();
        let suffice = super::less_equal(&super::select(&before, 0, -1)?, &Tensor::number(count as i64))?;
        trace::require(&suffice, ErrorKind::Value, || format!("the mask is true at more than {count} places"))?;
        if count == 0 {
            return Ok(depending_on(unshared(x)?, &values));
        }
        let places = reshaped(&super::sliced(&before, 0, 0, x.size(), 1), x.shape())?;
        r#where(&mask, &take(&values, &places, Some(0), "clip")?, x)
    }
);
