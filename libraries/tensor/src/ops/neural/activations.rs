//! The activations of neural networks. A finite input has a finite gradient, however large it is.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::define::Expr;
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::ops::elementwise::{NUMBERS, arithmetic, function};
use crate::{Result, Tensor};

/// `exp(-|x|)`, which cannot overflow. At 0 it has the slope of its right side, where `abs` would give none.
fn decay(x: Expr) -> Expr {
    x.lt(0).select(x, -x).exp()
}

fn logistic(x: Expr) -> Expr {
    let small = decay(x);
    x.lt(0).select(small, 1) / (small + 1)
}

fn gelu_by_tanh(x: Expr) -> Expr {
    // Beyond this `tanh` is exactly ±1, and the slope of the cube could overflow.
    const FLAT: f64 = 10.0;
    let capped = x.gt(FLAT).select(x.like(FLAT), x);
    let near = capped.lt(-FLAT).select(x.like(-FLAT), capped);
    let angle = near * (near * near * 0.044715 + 1) * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
    x * 0.5 * (angle.tanh() + 1)
}

declare!(
    /// 0 where `x` is not positive, and `x` elsewhere. The gradient at 0 is 0.
    pub fn relu(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], NUMBERS, |[x]| x.le(0).select(x.like(0), x))
    }

    /// `x` where it is positive, and `negative_slope * x` elsewhere.
    pub fn leaky_relu(x: &Tensor, negative_slope: &Tensor) -> Result<Tensor> {
        function([x, negative_slope], |[x, slope]| x.gt(0).select(x, x * slope))
    }

    /// `scale` times: `x` where it is positive, and `alpha * expm1(input_scale * x)` elsewhere.
    pub fn elu(x: &Tensor, alpha: f64, scale: f64, input_scale: f64) -> Result<Tensor> {
        let [alpha, scale, input_scale] = [alpha, scale, input_scale].map(Tensor::number);
        function([x, &alpha, &scale, &input_scale], |[x, alpha, scale, input_scale]| {
            x.gt(0).select(x, (x * input_scale).expm1() * alpha) * scale
        })
    }

    /// `1 / (1 + exp(-x))`.
    pub fn sigmoid(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| logistic(x))
    }

    /// `x * sigmoid(x)`.
    pub fn silu(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x * logistic(x))
    }

    /// `x` times the chance that a standard normal number is below it. `approximate` is "none" or "tanh".
    pub fn gelu(x: &Tensor, approximate: &str) -> Result<Tensor> {
        match approximate {
            "none" => function([x], |[x]| x * 0.5 * ((x * FRAC_1_SQRT_2).erf() + 1)),
            "tanh" => function([x], |[x]| gelu_by_tanh(x)),
            other => Err(error!(Value, "`approximate` must be \"none\" or \"tanh\", not {other:?}")),
        }
    }

    /// `log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`.
    pub fn softplus(x: &Tensor, beta: f64, threshold: f64) -> Result<Tensor> {
        ensure!(beta != 0.0, Value, "`beta` cannot be 0");
        function([x, &Tensor::number(beta), &Tensor::number(threshold)], |[x, beta, threshold]| {
            let scaled = x * beta;
            scaled.gt(threshold).select(x, (scaled.ge(0).select(scaled, 0) + decay(scaled).log1p()) / beta)
        })
    }

    /// `x`, but no less than `min` and then no more than `max`. The gradient of `x` at a bound is 0.
    pub fn hardtanh(x: &Tensor, min: &Tensor, max: &Tensor) -> Result<Tensor> {
        arithmetic([x, min, max], NUMBERS, |[x, min, max]| {
            let raised = x.le(min).select(min, x);
            raised.ge(max).select(max, raised)
        })
    }
);
