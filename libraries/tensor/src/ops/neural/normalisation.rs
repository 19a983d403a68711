//! Ops that bring a tensor to a mean of 0 and a variance of 1, and then multiply it by a weight and add a bias.
//!
//! The variance is taken about the mean, in a second pass, so a large mean costs it no accuracy.

use super::softmax::along;
use super::{float_type, in_floats};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::ops::elementwise::function;
use crate::ops::{add, cast, expand, mean, multiply, reshaped, square, subtract};
use crate::types::working;
use crate::{Result, Tensor};

fn inverse_deviation(variance: &Tensor, eps: f64) -> Result<Tensor> {
    function([variance, &Tensor::number(eps)], |[variance, eps]| (variance + eps).rsqrt())
}

/// `x * factor * weight + bias`, which must have the shape of `x`.
fn rescaled(x: &Tensor, factor: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>) -> Result<Tensor> {
    weight.into_iter().chain(bias).try_for_each(|operand| expand(operand, x.shape()).map(drop))?;
    let standard = multiply(x, factor)?;
    let weighted = weight.map_or_else(|| Ok(standard.clone()), |weight| multiply(&standard, weight))?;
    bias.map_or_else(|| Ok(weighted.clone()), |bias| add(&weighted, bias))
}

/// A vector with an element for each channel of `x`, if there is one, shaped to broadcast against that.
fn by_channel(vector: Option<&Tensor>, x: &Tensor, name: &str) -> Result<Option<Tensor>> {
    ensure!(x.rank() >= 2, Value, "needs an axis for the batch and one for channels, not the shape {:?}", x.shape());
    vector.map(|vector| along(vector, x, 1, name)).transpose()
}

declare!(
    /// Normalises along some axes. `weight` and `bias` broadcast to the shape of `x`.
    ///
    /// It gives the result, and then the mean, the variance and `1 / sqrt(variance + eps)`. Those keep the axes, with a
    /// size of 1, and have at least 32 bits.
    pub fn standardize(
        x: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        axis: &[isize],
        eps: f64,
    ) -> Result<[Tensor; 4]> {
        let dtype = float_type(x, [weight, bias])?;
        let x = cast(x, working(dtype))?;
        let centre = mean(&x, Some(axis), true)?;
        let centred = subtract(&x, &centre)?;
        let variance = mean(&square(&centred)?, Some(axis), true)?;
        let factor = inverse_deviation(&variance, eps)?;
        Ok([cast(&rescaled(&centred, &factor, weight, bias)?, dtype)?, centre, variance, factor])
    }

    /// The result of [`standardize`] alone.
    pub fn layer_norm(
        x: &Tensor,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        axis: &[isize],
        eps: f64,
    ) -> Result<Tensor> {
        standardize(x, weight, bias, axis, eps).map(|[result, ..]| result)
    }

    /// `x / sqrt(mean(x²) + eps) * weight`, with the mean along some axes.
    pub fn rms_norm(x: &Tensor, weight: Option<&Tensor>, axis: &[isize], eps: f64) -> Result<Tensor> {
        in_floats(x, [weight], |x| {
            rescaled(x, &inverse_deviation(&mean(&square(x)?, Some(axis), true)?, eps)?, weight, None)
        })
    }

    /// Normalises each group of channels in each item of `x`, which is (batch, channels, ...). `weight` and `bias` have
    /// an element for each channel.
    pub fn group_norm(
        x: &Tensor,
        groups: usize,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        eps: f64,
    ) -> Result<Tensor> {
        let (weight, bias, shape) = (by_channel(weight, x, "weight")?, by_channel(bias, x, "bias")?, x.shape());
        let channels = shape[1];
        ensure!(
            groups > 0 && channels.is_multiple_of(groups),
            Value,
            "{channels} channels do not make {groups} groups"
        );
        let grouped =
            |vector: Option<Tensor>| vector.map(|it| reshaped(&it, &[groups, channels / groups, 1])).transpose();
        let x = reshaped(x, &[shape[0], groups, channels / groups, shape[2..].iter().product()])?;
        reshaped(&layer_norm(&x, grouped(weight)?.as_ref(), grouped(bias)?.as_ref(), &[2, 3], eps)?, shape)
    }

    /// Normalises each channel of `x`, which is (batch, channels, ...), by `mean` and `variance`, or with neither by
    /// the batch's own. Those, `weight` and `bias` have an element for each channel.
    pub fn batch_norm(
        x: &Tensor,
        mean: Option<&Tensor>,
        variance: Option<&Tensor>,
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        eps: f64,
    ) -> Result<Tensor> {
        ensure!(mean.is_some() == variance.is_some(), Value, "needs both `mean` and `variance`, or neither");
        let (weight, bias) = (by_channel(weight, x, "weight")?, by_channel(bias, x, "bias")?);
        let (weight, bias) = (weight.as_ref(), bias.as_ref());
        let Some((mean, variance)) = by_channel(mean, x, "mean")?.zip(by_channel(variance, x, "variance")?) else {
            let axes: Vec<isize> = (0..x.rank() as isize).filter(|&axis| axis != 1).collect();
            return layer_norm(x, weight, bias, &axes, eps);
        };
        in_floats(x, [Some(&mean), Some(&variance), weight, bias], |x| {
            rescaled(&subtract(x, &mean)?, &inverse_deviation(&cast(&variance, x.dtype())?, eps)?, weight, bias)
        })
    }
);
