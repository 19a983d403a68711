//! Ops that only change strides. They cost nothing, apart from a reshape that strides cannot express.

use super::{cast, copy, sum};
use crate::autograd::{self, Pullback};
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::layout::Layout;
use crate::tensor::{checked_count, resolve_axes};
use crate::{Result, Tensor, record};

/// A view of `x`. `adjoint` gets the view's cotangent and the shape of `x`.
pub(crate) fn view(
    x: &Tensor,
    layout: Layout,
    adjoint: impl Fn(&Tensor, &[usize]) -> Result<Tensor> + Send + Sync + 'static,
) -> Tensor {
    let rule = move |at: Pullback| adjoint(&at.cotangents[0], at.inputs[0].shape());
    autograd::track(std::slice::from_ref(x), vec![x.view.with_layout(layout)], rule).remove(0)
}

/// The shape that all of these broadcast to.
pub(crate) fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Vec<usize>> {
    let mut all = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (whole, &size) in all.iter_mut().rev().zip(shape.iter().rev()).filter(|(_, size)| **size != 1) {
            let listed = || shapes.iter().map(|shape| format!("{shape:?}")).collect::<Vec<_>>().join(" and ");
            ensure!(*whole == 1 || *whole == size, Value, "the shapes {} do not broadcast together", listed());
            *whole = size;
        }
    }
    Ok(all)
}

/// As [`broadcast_to`], whatever users have registered.
pub(crate) fn expand(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    if x.shape() == shape {
        return Ok(x.clone());
    }
    let fits = broadcast_shapes(&[x.shape(), shape]).is_ok_and(|both| both == shape);
    ensure!(fits, Value, "the shape {:?} does not broadcast to {shape:?}", x.shape());
    checked_count(shape)?;
    Ok(view(x, x.view.layout.broadcast(shape), sum_to))
}

/// Adds `x` up along the axes that a broadcast of `shape` would add or stretch.
pub(crate) fn sum_to(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let added = x.rank() - shape.len();
    let axes: Vec<isize> = (0..x.rank())
        .filter(|&axis| axis < added || shape[axis - added] != x.shape()[axis])
        .map(|axis| axis as isize)
        .collect();
    reshaped(&cast(&sum(x, Some(&axes), None, false)?, x.dtype())?, shape)
}

/// As [`reshape`], to a shape that is known to have as many elements.
pub(crate) fn reshaped(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    checked_count(shape)?;
    match x.view.layout.reshaped(shape) {
        _ if x.shape() == shape => Ok(x.clone()),
        Some(layout) => Ok(view(x, layout, reshaped)),
        None => reshaped(&copy(x)?, shape),
    }
}

/// As [`permute_dims`], with an order that is known to be one.
pub(crate) fn permuted(x: &Tensor, order: &[usize]) -> Tensor {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
    view(x, x.view.layout.permuted(order), move |cotangent, _| Ok(permuted(cotangent, &inverse)))
}

/// The `count` places of an axis from `start` on, `step` apart. They must be in range.
pub(crate) fn sliced(x: &Tensor, axis: usize, start: usize, count: usize, step: isize) -> Tensor {
    let adjoint = move |cotangent: &Tensor, shape: &[usize]| spread(cotangent, axis, shape[axis], start, step);
    view(x, x.view.layout.sliced(axis, start, count, step), adjoint)
}

/// The tensor with `size` places along `axis` whose slice is `x`, and which is zero elsewhere.
pub(crate) fn spread(x: &Tensor, axis: usize, size: usize, start: usize, step: isize) -> Result<Tensor> {
    let count = x.shape()[axis];
    if step < 0 && count > 0 {
        let first = start - (count - 1) * step.unsigned_abs();
        return spread(&sliced(x, axis, count - 1, count, -1), axis, size, first, -step);
    }
    if count == size {
        return Ok(x.clone());
    }
    let step = if count > 1 { step as i64 } else { 1 };
    record::graph(|b| {
        let (x, start) = (b.input(x), b.offset(start as i64));
        let mut sizes = x.sizes();
        sizes[axis] = b.size(size);
        b.define(&sizes, |index| {
            let (mut there, along) = (index.to_vec(), index[axis] - start);
            there[axis] = if step == 1 { along } else { along.floor_div(step) };
            let element = x.at_or(&there, b.constant(x.dtype(), 0));
            if step == 1 { element } else { along.modulo(step).eq(0).select(element, 0) }
        })
    })
}

/// Where a slice starts, and how many places it has, as Python has them.
pub(crate) fn slice_bounds(size: usize, start: Option<isize>, stop: Option<isize>, step: isize) -> Result<[usize; 2]> {
    ensure!(step != 0, Value, "the step of a slice cannot be 0");
    let (size, lowest) = (size as isize, if step < 0 { -1 } else { 0 });
    let bound = |place: isize| (if place < 0 { place + size } else { place }).clamp(lowest, size + lowest);
    let (first, last) = if step < 0 { (size - 1, -1) } else { (0, size) };
    let (start, stop) = (start.map_or(first, bound), stop.map_or(last, bound));
    let count = (((stop - start) * step.signum()).max(0) as usize).div_ceil(step.unsigned_abs());
    Ok([if count == 0 { 0 } else { start as usize }, count])
}

declare!(
    /// The same elements, in row-major order, in another shape. One size may be -1, for whatever is left.
    pub fn reshape(x: &Tensor, shape: &[isize]) -> Result<Tensor> {
        let refusal = || error!(Value, "a tensor of shape {:?} cannot take the shape {shape:?}", x.shape());
        let known: Vec<usize> = shape.iter().filter_map(|&size| size.try_into().ok()).collect();
        let (count, open) = (checked_count(&known)?, shape.iter().filter(|&&size| size == -1).count());
        let left = if open == 1 { x.size().checked_div(count).ok_or_else(refusal)? } else { 1 };
        if open > 1 || known.len() + open != shape.len() || count * left != x.size() {
            return Err(refusal());
        }
        reshaped(x, &shape.iter().map(|&size| size.try_into().unwrap_or(left)).collect::<Vec<_>>())
    }

    /// Repeats `x` along new leading axes, and along those of size 1.
    pub fn broadcast_to(x: &Tensor, shape: &[usize]) -> Result<Tensor> {
        expand(x, shape)
    }

    /// Each tensor, broadcast to the shape that they all broadcast to.
    pub fn broadcast_arrays(arrays: &[Tensor]) -> Result<Vec<Tensor>> {
        let shape = broadcast_shapes(&arrays.iter().map(Tensor::shape).collect::<Vec<_>>())?;
        arrays.iter().map(|x| expand(x, &shape)).collect()
    }

    /// The tensor whose axis `i` is `axes[i]` of `x`.
    pub fn permute_dims(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
        ensure!(axes.len() == x.rank(), Value, "{axes:?} is not an order of {} axes", x.rank());
        Ok(permuted(x, &x.axes(Some(axes))?))
    }

    /// Moves some axes to other places. The rest keep their order.
    pub fn moveaxis(x: &Tensor, source: &[isize], destination: &[isize]) -> Result<Tensor> {
        ensure!(source.len() == destination.len(), Value, "{source:?} and {destination:?} differ in length");
        let (source, destination) = (x.axes(Some(source))?, x.axes(Some(destination))?);
        let mut rest = (0..x.rank()).filter(|axis| !source.contains(axis));
        let moved_to = |place: usize| destination.iter().position(|&to| to == place).map(|at| source[at]);
        Ok(permuted(x, &(0..x.rank()).filter_map(|place| moved_to(place).or_else(|| rest.next())).collect::<Vec<_>>()))
    }

    /// Swaps the last two axes.
    pub fn matrix_transpose(x: &Tensor) -> Result<Tensor> {
        ensure!(x.rank() >= 2, Value, "needs two axes or more, not the shape {:?}", x.shape());
        moveaxis(x, &[-1], &[-2])
    }

    /// Adds axes of size 1, which have these places in the result.
    pub fn expand_dims(x: &Tensor, axis: &[isize]) -> Result<Tensor> {
        let (mut shape, mut axes) = (x.shape().to_vec(), resolve_axes(axis, x.rank() + axis.len())?);
        axes.sort_unstable();
        axes.into_iter().for_each(|axis| shape.insert(axis, 1));
        reshaped(x, &shape)
    }

    /// Removes axes of size 1: these, or all.
    pub fn squeeze(x: &Tensor, axis: Option<&[isize]>) -> Result<Tensor> {
        let (axes, shape) = (x.axes(axis)?, x.shape());
        let are_units = axis.is_none() || axes.iter().all(|&axis| shape[axis] == 1);
        ensure!(are_units, Value, "the axes {axes:?} of the shape {shape:?} are not all of size 1");
        let kept = (0..x.rank()).filter(|axis| !axes.contains(axis) || shape[*axis] != 1);
        reshaped(x, &kept.map(|axis| shape[axis]).collect::<Vec<_>>())
    }

    /// Reverses the order along some axes.
    pub fn flip(x: &Tensor, axis: Option<&[isize]>) -> Result<Tensor> {
        let reverse = |x: Tensor, axis: usize| sliced(&x, axis, x.shape()[axis].saturating_sub(1), x.shape()[axis], -1);
        Ok(x.axes(axis)?.into_iter().fold(x.clone(), reverse))
    }

    /// `x[start:stop:step]` along one axis, as Python has it.
    pub fn slice(x: &Tensor, axis: isize, start: Option<isize>, stop: Option<isize>, step: isize) -> Result<Tensor> {
        let axis = x.axis(axis)?;
        let [start, count] = slice_bounds(x.shape()[axis], start, stop, step)?;
        Ok(sliced(x, axis, start, count, step))
    }

    /// What is at one place of an axis, without that axis. A negative `index` counts from the end.
    pub fn select(x: &Tensor, axis: isize, index: isize) -> Result<Tensor> {
        let (position, mut shape) = (x.axis(axis)?, x.shape().to_vec());
        let size = shape.remove(position) as isize;
        ensure!((-size..size).contains(&index), Index, "the index {index} is outside axis {position}, of size {size}");
        reshaped(&sliced(x, position, index.rem_euclid(size) as usize, 1, 1), &shape)
    }

    /// What is at each place of an axis.
    pub fn unstack(x: &Tensor, axis: isize) -> Result<Vec<Tensor>> {
        (0..x.shape()[x.axis(axis)?]).map(|index| select(x, axis, index as isize)).collect()
    }
);
