//! Products of a sparse matrix and a dense one. Each of them, and each gradient, takes a step for each stored element
//! and dense column.

use super::Csr;
use crate::autograd::{self, Pullback};
use crate::define::{Combine, Size};
use crate::error::ensure;
use crate::ops::{self, cast, moveaxis, reshaped, sliced};
use crate::types::{Kind, require, result_type, working};
use crate::{DType, Result, Tensor, record};

/// `matrix @ dense`, a row at a time.
fn along_rows(matrix: &Csr, dense: &Tensor) -> Result<Tensor> {
    let inputs = record::settled(&[matrix.values.clone(), dense.clone()])?;
    let [starts, ends] = [0, 1].map(|first| sliced(&matrix.offsets, 0, first, matrix.shape[0], 1));
    let product = record::graph(|b| {
        let (values, dense) = (b.input(&inputs[0].detach()), b.input(&inputs[1].detach()));
        let (starts, ends, columns) = (b.input(&starts), b.input(&ends), b.input(&matrix.columns));
        b.define(&[&starts.sizes(), &dense.sizes()[1..]].concat(), |index| {
            let [start, end] = [starts, ends].map(|bounds| bounds.at(&index[..1]).cast(DType::Index));
            b.sum(&[Size::computed(end - start)], |step| {
                let column = columns.at(&[start + step[0]]).cast(DType::Index);
                values.at(&[start + step[0]]) * dense.at(&[&[column], &index[1..]].concat())
            })
        })
    })?;
    // The transform would run each row for as long as the longest.
    let pattern = matrix.with_values(Tensor::number(0));
    let rule = move |at: Pullback| match at.input {
        0 => sampled(&pattern, &at.cotangents[0], &at.inputs[1]),
        _ => down_columns(&pattern.with_values(at.inputs[0].clone()), &at.cotangents[0]),
    };
    Ok(autograd::track(&inputs, vec![product.view.clone()], rule).remove(0))
}

/// `matrix.T @ dense`, a stored element at a time.
fn down_columns(matrix: &Csr, dense: &Tensor) -> Result<Tensor> {
    let zeros = ops::zeros(&[&matrix.shape[1..], &dense.shape()[1..]].concat(), Some(dense.dtype()), dense.device())?;
    record::graph(|b| {
        let (zeros, values, dense) = (b.input(&zeros), b.input(&matrix.values), b.input(dense));
        let places = [b.input(&matrix.rows), b.input(&matrix.columns)];
        b.scatter(Some(Combine::Sum), zeros, &[&values.sizes(), &dense.sizes()[1..]].concat(), |index| {
            let [row, column] = places.map(|places| places.at(&index[..1]).cast(DType::Index));
            let term = values.at(&index[..1]) * dense.at(&[&[row], &index[1..]].concat());
            [&[term, column], &index[1..]].concat()
        })
    })
}

/// What `left @ right.T` has where `pattern` has its stored elements.
fn sampled(pattern: &Csr, left: &Tensor, right: &Tensor) -> Result<Tensor> {
    record::graph(|b| {
        let (left, right) = (b.input(left), b.input(right));
        let places = [b.input(&pattern.rows), b.input(&pattern.columns)];
        b.define(&places[0].sizes(), |index| {
            let [row, column] = places.map(|places| places.at(index).cast(DType::Index));
            let term = |step: &[_]| left.at(&[&[row], step].concat()) * right.at(&[&[column], step].concat());
            if left.sizes().len() == 1 { term(&[]) } else { b.sum(&left.sizes()[1..], term) }
        })
    })
}

/// `matrix @ dense` if the matrix `is_first`, and else `dense @ matrix`.
pub(super) fn product(matrix: &Csr, dense: &Tensor, is_first: bool) -> Result<Tensor> {
    let [height, width] = matrix.shape;
    let (depth, left, axis) = if is_first {
        (width, height, dense.rank().saturating_sub(2))
    } else {
        (height, width, dense.rank().max(1) - 1)
    };
    let [a, b] = if is_first { [&matrix.shape, dense.shape()] } else { [dense.shape(), &matrix.shape] };
    ensure!(dense.shape().get(axis) == Some(&depth), Value, "the shapes {a:?} and {b:?} do not make a product");
    let dtype = require(result_type(&[&matrix.values, dense])?, &[Kind::Integer, Kind::Float])?;
    let widened = |x: &Tensor| cast(&cast(x, dtype)?, working(dtype));

    // The summed axis goes first, and all the others become one.
    let (matrix, dense) = (matrix.with_values(widened(&matrix.values)?), moveaxis(dense, &[axis as isize], &[0])?);
    let others = &dense.shape()[1..];
    let merged = Some(others.iter().product::<usize>()).filter(|&count| count != 1);
    let flat = widened(&reshaped(&dense, &[&[depth], merged.as_slice()].concat())?)?;
    // Rows are read whole and in no order, so their elements had better be side by side.
    let flat = if flat.strides().get(1).is_some_and(|stride| stride.abs() > 1) { ops::copy(&flat)? } else { flat };
    let product = if is_first { along_rows(&matrix, &flat)? } else { down_columns(&matrix, &flat)? };
    moveaxis(&reshaped(&cast(&product, dtype)?, &[&[left], others].concat())?, &[0], &[axis as isize])
}
