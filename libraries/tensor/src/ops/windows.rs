//! Views whose axes cut across those of the tensor. They may show an element more than once.

use super::places::{Places, Subscript};
use super::{reshaped, view};
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::layout::Layout;
use crate::tensor::checked_count;
use crate::{DType, Device, Result, Tensor, record};

/// Where a view is along one axis of its tensor: at `start`, plus its own places along some axes, each times a step.
#[derive(Clone)]
struct Line {
    start: usize,
    steps: Vec<(usize, isize)>,
}

impl Line {
    fn plain(axis: usize) -> Self {
        Self { start: 0, steps: vec![(axis, 1)] }
    }

    fn subscript(&self, shape: &[usize], device: Device) -> Result<Subscript> {
        if let (0, &[(axis, 1)]) = (self.start, &self.steps[..]) {
            return Ok(Subscript::Along(axis));
        }
        let size = |axis: usize| if self.steps.iter().any(|&(own, _)| own == axis) { shape[axis] } else { 1 };
        let places = record::graph_on(Some(device), |b| {
            vec![b.define(&(0..shape.len()).map(|axis| b.size(size(axis))).collect::<Vec<_>>(), |index| {
                let terms = self.steps.iter().map(|&(axis, step)| index[axis] * b.offset(step as i64));
                terms.fold(b.offset(self.start as i64), |sum, term| sum + term).cast(DType::I64)
            })]
        });
        Ok(Subscript::At(places?.remove(0)))
    }
}

/// The view of `shape` that has a line for each axis of `x`. They must stay in range.
fn skewed(x: &Tensor, shape: Vec<usize>, lines: Vec<Line>) -> Result<Tensor> {
    checked_count(&shape)?;
    let (mut offset, mut strides) = (x.view.layout.offset, vec![0_isize; shape.len()]);
    for (line, &stride) in lines.iter().zip(x.strides()).filter(|_| !shape.contains(&0)) {
        offset = offset.wrapping_add_signed(line.start as isize * stride);
        line.steps
            .iter()
            .filter(|&&(axis, _)| shape[axis] > 1)
            .for_each(|&(axis, step)| strides[axis] += step * stride);
    }
    Ok(view(x, Layout::new(offset, shape, strides), move |cotangent, whole| {
        let subscripts = lines.iter().map(|line| line.subscript(cotangent.shape(), cotangent.device()));
        let places = Places { shape: cotangent.shape().to_vec(), subscripts: subscripts.collect::<Result<_>>()? };
        places.accumulate(whole, cotangent)
    }))
}

declare!(
    /// The elements whose place along `axis2` is `offset` more than that along `axis1`. They are the last axis.
    pub fn diagonal(x: &Tensor, offset: isize, axis1: isize, axis2: isize) -> Result<Tensor> {
        let pair = x.axes(Some(&[axis1, axis2]))?;
        let (mut shape, mut lines) = (Vec::new(), vec![Line::plain(x.rank() - 2); x.rank()]);
        for axis in (0..x.rank()).filter(|axis| !pair.contains(axis)) {
            lines[axis] = Line::plain(shape.len());
            shape.push(x.shape()[axis]);
        }
        lines[pair[usize::from(offset > 0)]].start = offset.unsigned_abs();
        shape.extend(pair.iter().map(|&axis| x.shape()[axis].saturating_sub(lines[axis].start)).min());
        skewed(x, shape, lines)
    }

    /// The tensor whose element at `index` is the one at `offset + index · strides` in the row-major order of `x`.
    pub fn as_strided(x: &Tensor, shape: &[usize], strides: &[isize], offset: usize) -> Result<Tensor> {
        ensure!(shape.len() == strides.len(), Value, "the shape {shape:?} does not go with the strides {strides:?}");
        let is_empty = checked_count(shape)? == 0;
        let reaches = || shape.iter().zip(strides).map(|(&size, &stride)| (size as i128 - 1) * stride as i128);
        let lowest = offset as i128 + reaches().filter(|&reach| reach < 0).sum::<i128>();
        let highest = offset as i128 + reaches().filter(|&reach| reach > 0).sum::<i128>();
        let fits = is_empty || (lowest >= 0 && highest < x.size() as i128);
        ensure!(fits, Index, "the view reaches from {lowest} to {highest}, but there are {} elements", x.size());
        let line = Line { start: offset, steps: strides.iter().copied().enumerate().collect() };
        skewed(&reshaped(x, &[x.size()])?, shape.to_vec(), vec![line])
    }

    /// The windows of `size` places along an axis, which start `step` apart. Each runs along a new last axis.
    pub fn sliding_windows(x: &Tensor, size: usize, axis: isize, step: usize) -> Result<Tensor> {
        ensure!(step > 0, Value, "the step cannot be 0");
        let (axis, mut shape) = (x.axis(axis)?, x.shape().to_vec());
        let too_long = || error!(Value, "a window of {size} does not fit axis {axis} of the shape {:?}", x.shape());
        shape[axis] = shape[axis].checked_sub(size).ok_or_else(too_long)? / step + 1;
        shape.push(size);
        let mut lines: Vec<Line> = (0..x.rank()).map(Line::plain).collect();
        lines[axis].steps = vec![(axis, step as isize), (x.rank(), 1)];
        skewed(x, shape, lines)
    }
);
