//! Scaled dot-product attention: a product, a softmax into which the scale and the masks fuse, and a product.

use super::float_type;
use super::softmax::Exponentials;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::ops::elementwise::elementwise;
use crate::ops::{add, cast, dropped, expand, indices_along, matmul, matrix_transpose, multiply, reshaped, r#where};
use crate::types::{Kind, require, working};
use crate::{DType, Result, Tensor};

/// As [`matmul`], but each head on the right may serve a group of those on the left. A group is then just more rows.
fn grouped_product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    match (left.shape(), right.shape()) {
        (&[ref batch @ .., heads, rows, depth], &[.., groups, _, _]) if 1 < groups && groups < heads => {
            ensure!(heads.is_multiple_of(groups), Value, "{heads} heads of queries do not make {groups} groups");
            let product = matmul(&reshaped(left, &[batch, &[groups, heads / groups * rows, depth]].concat())?, right)?;
            let (batch, last) = product.shape().split_at(product.rank() - 3);
            reshaped(&product, &[batch, &[heads, rows, last[2]]].concat())
        }
        _ => matmul(left, right),
    }
}

fn masked(scores: &Tensor, mask: &Tensor) -> Result<Tensor> {
    let mask = expand(&mask.converted(mask.dtype(), scores.device())?, scores.shape())?;
    match require(mask.dtype(), &[Kind::Bool, Kind::Float])? {
        DType::Bool => r#where(&mask, scores, &Tensor::number(f64::NEG_INFINITY)),
        _ => add(scores, &cast(&mask, scores.dtype())?),
    }
}

/// Hides from each query the keys that come after its own place.
fn causal(scores: &Tensor) -> Result<Tensor> {
    let (places, dtype) = (|back| indices_along(scores.shape(), scores.rank() - back, scores.device()), scores.dtype());
    elementwise([scores, &places(2)?, &places(1)?], [dtype, DType::I64, DType::I64], dtype, |[score, query, key]| {
        key.le(query).select(score, f64::NEG_INFINITY)
    })
}

declare!(
    /// `softmax(query @ keyᵀ * scale + mask) @ value`, for operands that are (..., heads, length, features).
    ///
    /// Leading axes broadcast, and a head of `key` or `value` may serve several neighbouring heads of `query`. A `mask`
    /// of bools is true where a query may see a key. With `is_causal`, query `i` sees keys 0 to `i`. A query that sees
    /// none gives zeros. `scale` is by default one over the root of the number of features.
    pub fn attention(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        mask: Option<&Tensor>,
        is_causal: bool,
        scale: Option<f64>,
    ) -> Result<Tensor> {
        attention_with_logsumexp(query, key, value, mask, is_causal, scale).map(|[result, _]| result)
    }

    /// [`attention`], and the `logsumexp` of each query's scores. That has at least 32 bits, and is 0 if it sees no
    /// key.
    pub fn attention_with_logsumexp(
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        mask: Option<&Tensor>,
        is_causal: bool,
        scale: Option<f64>,
    ) -> Result<[Tensor; 2]> {
        let (queries, keys, values) = (query.shape(), key.shape(), value.shape());
        let do_fit = matches!((queries, keys, values), ([.., _, a], [.., b, c], [.., d, _]) if a == c && b == d);
        ensure!(do_fit, Value, "queries of shape {queries:?}, keys of {keys:?} and values of {values:?} do not fit");
        let dtype = float_type(query, [Some(key), Some(value)])?;
        let wide = |x: &Tensor| cast(x, working(dtype));
        let scale = scale.unwrap_or((queries[queries.len() - 1].max(1) as f64).sqrt().recip());

        let products = grouped_product(&wide(query)?, &matrix_transpose(&wide(key)?)?)?;
        let scores = multiply(&products, &Tensor::number(scale))?;
        let scores = mask.map_or_else(|| Ok(scores.clone()), |mask| masked(&scores, mask))?;
        let (last, scores) = (scores.rank() - 1, if is_causal { causal(&scores)? } else { scores });
        let steps = Exponentials::of_masked(&scores, last)?;
        let result = cast(&grouped_product(&steps.shares()?, &wide(value)?)?, dtype)?;
        Ok([result, dropped(&steps.logsumexp()?, &[last], false)?])
    }
);
