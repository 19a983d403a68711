//! Places in a tensor that are picked by other tensors. Every gather and scatter comes down to these.

use super::elementwise::{INTEGERS, elementwise, fitted};
use super::{cast, expand, max, reduce, reshaped, sliced, r#where};
use crate::autograd::depending_on;
use crate::define::{Body, Combine, Expr, Size};
use crate::error::{ensure, error};
use crate::types::{self, working};
use crate::{DType, ErrorKind, Result, Tensor, record, trace};

/// Where each place is along one axis of the tensor.
pub(crate) enum Subscript {
    /// As far as it is itself along this axis of the places.
    Along(usize),
    /// At these integers, which broadcast to the shape of the places.
    At(Tensor),
}

/// An array of places.
pub(crate) struct Places {
    pub(crate) shape: Vec<usize>,
    /// One for each axis of the tensor.
    pub(crate) subscripts: Vec<Subscript>,
}

impl Places {
    /// Those that are at `indices` along `axis`, and run along the other axes as `indices` does.
    pub(crate) fn along(axis: usize, indices: &Tensor) -> Self {
        let subscript = |own| if own == axis { Subscript::At(indices.clone()) } else { Subscript::Along(own) };
        Self { shape: indices.shape().to_vec(), subscripts: (0..indices.rank()).map(subscript).collect() }
    }

    /// All that a tensor of `shape` has at `indices` along `axis`. The axes of `indices` stand where that one stood.
    pub(crate) fn across(shape: &[usize], axis: usize, indices: &Tensor) -> Result<Self> {
        let (before, after) = (&shape[..axis], &shape[axis + 1..]);
        let aligned = reshaped(indices, &[indices.shape(), &vec![1; after.len()]].concat())?;
        let later = (0..after.len()).map(|later| Subscript::Along(axis + indices.rank() + later));
        let subscripts = (0..axis).map(Subscript::Along).chain([Subscript::At(aligned)]).chain(later).collect();
        Ok(Self { shape: [before, indices.shape(), after].concat(), subscripts })
    }

    /// The elements of `x` there. They must be in range.
    pub(crate) fn gather(&self, x: &Tensor) -> Result<Tensor> {
        let subscripts = self.expanded()?;
        record::graph(|b| {
            let x = b.input(x);
            b.define(&self.sizes(b), |index| x.at(&locate(b, &subscripts, index)))
        })
    }

    /// `x`, with `values` combined with what is there, or else in its stead. A place outside `x` gets nothing.
    pub(crate) fn scatter(&self, x: &Tensor, values: &Tensor, combine: Option<Combine>) -> Result<Tensor> {
        let (values, subscripts) = (conformed(values, x, &self.shape)?, self.expanded()?);
        if values.size() == 0 {
            return Ok(depending_on(unshared(x)?, &values));
        }
        let dtype = if combine.is_some() { working(x.dtype()) } else { x.dtype() };
        let into = cast(x, dtype)?;
        let updated = record::graph(|b| {
            let (into, values) = (b.input(&into), b.input(&values));
            let update = |index: &[_]| [vec![values.at(index).cast(dtype)], locate(b, &subscripts, index)].concat();
            b.scatter(combine, into, &values.sizes(), update)
        })?;
        cast(&updated, x.dtype())
    }

    /// A tensor of `shape` that has the sum of the `values` that go to each place.
    pub(crate) fn accumulate(&self, shape: &[usize], values: &Tensor) -> Result<Tensor> {
        self.scatter(&super::zeros(shape, Some(values.dtype()), values.device())?, values, Some(Combine::Sum))
    }

    fn sizes<'b>(&self, b: &'b Body) -> Vec<Size<'b>> {
        self.shape.iter().map(|&size| b.size(size)).collect()
    }

    fn expanded(&self) -> Result<Vec<Subscript>> {
        let expanded = |subscript: &Subscript| match subscript {
            &Subscript::Along(axis) => Ok(Subscript::Along(axis)),
            Subscript::At(indices) => expand(indices, &self.shape).map(Subscript::At),
        };
        self.subscripts.iter().map(expanded).collect()
    }
}

fn locate<'b>(b: &'b Body, subscripts: &[Subscript], index: &[Expr<'b>]) -> Vec<Expr<'b>> {
    let locate = |subscript: &Subscript| match subscript {
        &Subscript::Along(axis) => index[axis],
        Subscript::At(indices) => b.input(indices).at(index).cast(DType::Index),
    };
    subscripts.iter().map(locate).collect()
}

/// `values` as they would be written into a part of `x` of this shape. Leading axes of size 1 may be to spare.
pub(crate) fn conformed(values: &Tensor, x: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let (dtype, device) = (x.dtype(), record::device_of([x, values])?);
    let values = if values.is_number() { fitted(values, dtype, device)? } else { cast(values, dtype)? };
    let extra = values.rank().saturating_sub(shape.len());
    let spare = values.shape()[..extra].iter().take_while(|&&size| size == 1).count();
    expand(&reshaped(&values, &values.shape()[spare..])?, shape)
}

/// `x`, or a copy if others may write it. It is for a result that happens to need no kernel.
pub(crate) fn unshared(x: &Tensor) -> Result<Tensor> {
    if x.view.node.is_lent() { super::copy(x) } else { Ok(x.clone()) }
}

/// How an update that is named so is combined with what it finds.
pub(crate) fn combination(name: &str) -> Result<Option<Combine>> {
    match name {
        "assign" => Ok(None),
        "add" => Ok(Some(Combine::Sum)),
        "multiply" => Ok(Some(Combine::Product)),
        "min" => Ok(Some(Combine::Min)),
        "max" => Ok(Some(Combine::Max)),
        _ => Err(error!(Value, "`combine` must be assign, add, multiply, min or max, not `{name}`")),
    }
}

/// A user's `indices` along an axis of `x`, as places from 0 on. [`take`](super::take) says what each `mode` does.
pub(crate) fn resolved(indices: &Tensor, x: &Tensor, axis: usize, mode: &str) -> Result<Tensor> {
    let is_signed = !types::require(indices.dtype(), INTEGERS)?.is_unsigned();
    let indices = indices.converted(DType::I64, record::device_of([x, indices])?)?;
    let size = x.shape()[axis] as i64;
    let (operands, dtypes) = ([&indices, &Tensor::number(size)], [DType::I64; 2]);
    match mode {
        "raise" if is_signed => {
            check_range(&indices, axis, -size, size)?;
            elementwise(operands, dtypes, DType::I64, |[index, size]| index.lt(0).select(index + size, index))
        }
        "raise" | "strict" => check_range(&indices, axis, 0, size).map(|()| indices.clone()),
        "wrap" | "clip" if size == 0 && indices.size() > 0 => Err(error!(Index, "axis {axis} has no elements")),
        "wrap" => elementwise(operands, dtypes, DType::I64, |[index, size]| index.modulo(size)),
        "clip" => elementwise(operands, dtypes, DType::I64, |[index, size]| index.min(size - 1).max(0)),
        _ => Err(error!(Value, "`mode` must be raise, strict, wrap or clip, not `{mode}`")),
    }
}

/// Whether all of `x`, which has bools, is true.
pub(crate) fn holds_everywhere(x: &Tensor) -> Result<Tensor> {
    reduce(x, Combine::Product, &x.axes(None)?)
}

fn check_range(indices: &Tensor, axis: usize, lowest: i64, size: i64) -> Result<()> {
    let complaint = |index: Option<i128>| match index {
        Some(index) => format!("the index {index} is outside axis {axis}, of size {size}"),
        None => format!("an index is outside axis {axis}, of size {size}"),
    };
    if indices.size() == 0 {
        return Ok(());
    }
    if let Some(index) = indices.view.as_constant().map(types::integer) {
        ensure!((lowest.into()..size.into()).contains(&index), Index, "{}", complaint(Some(index)));
        return Ok(());
    }
    let repeated = (0..indices.rank()).filter(|&axis| indices.strides()[axis] == 0);
    let indices = &repeated.fold(indices.clone(), |indices, axis| sliced(&indices, axis, 0, 1, 1));
    let fits = || {
        record::graph(|b| {
            let (indices, lowest, size) = (b.input(indices), b.offset(lowest), b.offset(size));
            b.define(&indices.sizes(), |index| {
                let place = indices.at(index).cast(DType::Index);
                place.ge(lowest) & place.lt(size)
            })
        })
    };
    let culprit = || max(&r#where(&fits()?, &Tensor::number(i64::MIN), indices)?, None, false)?.item();
    // Nothing holds the bools by the time that they are needed, so they are never stored.
    let holds = holds_everywhere(&fits()?)?;
    trace::require(&holds, ErrorKind::Index, || complaint(culprit().ok().map(types::integer)))
}
