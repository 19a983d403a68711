//! Products of matrices and vectors.

use super::elementwise::NUMBERS;
use super::{broadcast_shapes, cast, expand, moveaxis, multiply, permuted, reshaped, sum};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::types::{require, result_type, working};
use crate::{Result, Tensor, record};

/// The product of each pair of matrices along equal leading axes.
fn products(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    let (row, dtype) = (left.rank() - 2, working(left.dtype()));
    let wide = record::graph(|b| {
        let (left, right) = (b.input(left), b.input(right));
        let sizes = [&left.sizes()[..=row], &[right.size(row + 1)]].concat();
        b.define(&sizes, |index| {
            b.sum(&[left.size(row + 1)], |step| {
                let first = left.at(&[&index[..=row], step].concat());
                first.cast(dtype) * right.at(&[&index[..row], step, &index[row + 1..]].concat()).cast(dtype)
            })
        })
    })?;
    cast(&wide, left.dtype())
}

fn promoted(x1: &Tensor, x2: &Tensor) -> Result<[Tensor; 2]> {
    let dtype = require(result_type(&[x1, x2])?, NUMBERS)?;
    Ok([cast(x1, dtype)?, cast(x2, dtype)?])
}

declare!(
    /// The matrix product over the last two axes. The others broadcast. A vector is taken as a row on the left, and as
    /// a column on the right.
    pub fn matmul(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        let ([left, right], (a, b)) = (promoted(x1, x2)?, (x1.shape(), x2.shape()));
        let depth = a.last().filter(|&depth| Some(depth) == b.get(b.len().saturating_sub(2)));
        ensure!(depth.is_some(), Value, "the shapes {a:?} and {b:?} do not make a product");
        let (depth, rows, columns) = (a[a.len() - 1], &a[..a.len() - 1], &b[(b.len() - 1).max(1)..]);
        let (height, width) = (rows.last().copied(), columns.first().copied().unwrap_or(1));
        // With one matrix on the right, the batch is more rows, and that matrix's gradient is one product too.
        if b.len() <= 2 {
            let flat = reshaped(&left, &[rows.iter().product(), depth])?;
            return reshaped(&products(&flat, &reshaped(&right, &[depth, width])?)?, &[rows, columns].concat());
        }
        let batch = broadcast_shapes(&[&a[..a.len().saturating_sub(2)], &b[..b.len() - 2]])?;
        let left = expand(&left, &[&batch[..], &[height.unwrap_or(1), depth]].concat())?;
        let result = products(&left, &expand(&right, &[&batch[..], &[depth, width]].concat())?)?;
        reshaped(&result, &[&batch[..], height.as_slice(), columns].concat())
    }

    /// The sum of the products along one axis, which counts among those of the broadcast operands.
    pub fn vecdot(x1: &Tensor, x2: &Tensor, axis: isize) -> Result<Tensor> {
        let ([left, right], (a, b)) = (promoted(x1, x2)?, (x1.shape(), x2.shape()));
        let rank = a.len().max(b.len());
        let from_end = crate::tensor::resolve_axis(axis, rank)? as isize - rank as isize;
        let is_alike = a[x1.axis(from_end)?] == b[x2.axis(from_end)?];
        ensure!(is_alike, Value, "the shapes {a:?} and {b:?} differ along axis {axis}");
        let wide = multiply(&cast(&left, working(left.dtype()))?, &right)?;
        cast(&sum(&wide, Some(&[axis]), Some(wide.dtype()), false)?, left.dtype())
    }

    /// The sum of the products along pairs of axes. The other axes of `x1` come first, and then those of `x2`.
    pub fn tensordot(x1: &Tensor, x2: &Tensor, axes1: &[isize], axes2: &[isize]) -> Result<Tensor> {
        let (first, second) = (x1.axes(Some(axes1))?, x2.axes(Some(axes2))?);
        let sizes = |x: &Tensor, axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).collect::<Vec<_>>();
        let (a, b) = (sizes(x1, &first), sizes(x2, &second));
        ensure!(a == b, Value, "the axes that are summed have the sizes {a:?} and {b:?}");
        let matrix = |x: &Tensor, summed: &[usize]| -> Result<(Tensor, Vec<usize>)> {
            let rest: Vec<usize> = (0..x.rank()).filter(|axis| !summed.contains(axis)).collect();
            let shape = [sizes(x, &rest).iter().product(), a.iter().product()];
            Ok((reshaped(&permuted(x, &[&rest, summed].concat()), &shape)?, sizes(x, &rest)))
        };
        let ((left, rows), (right, columns)) = (matrix(x1, &first)?, matrix(x2, &second)?);
        reshaped(&matmul(&left, &moveaxis(&right, &[0], &[1])?)?, &[rows, columns].concat())
    }
);
