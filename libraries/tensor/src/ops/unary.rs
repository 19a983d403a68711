//! Elementwise ops of one operand. Those that give fractions take integers as `f32`.

use super::elementwise::{ANY, BITS, NUMBERS, arithmetic, elementwise, function, predicate};
use crate::define::Expr;
use crate::dispatch::declare;
use crate::types::floating;
use crate::{DType, Result, Tensor};

fn rounded(x: &Tensor, round: impl for<'b> FnOnce(Expr<'b>) -> Expr<'b>) -> Result<Tensor> {
    arithmetic([x], ANY, |[x]| if x.dtype().is_float() { round(x) } else { x })
}

declare!(
    /// The magnitude.
    pub fn abs(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], ANY, |[x]| x.abs())
    }

    /// The angle, from 0 to π, that has this cosine.
    pub fn acos(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.acos())
    }

    /// The inverse of `cosh`.
    pub fn acosh(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.acosh())
    }

    /// The angle, within ±π/2, that has this sine.
    pub fn asin(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.asin())
    }

    /// The inverse of `sinh`.
    pub fn asinh(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.asinh())
    }

    /// The angle, within ±π/2, that has this tangent.
    pub fn atan(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.atan())
    }

    /// The inverse of `tanh`.
    pub fn atanh(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.atanh())
    }

    /// Flips each bit.
    pub fn bitwise_invert(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], BITS, |[x]| !x)
    }

    /// The cube root.
    pub fn cbrt(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.cbrt())
    }

    /// Rounds up to a whole number.
    pub fn ceil(x: &Tensor) -> Result<Tensor> {
        rounded(x, |x| x.ceil())
    }

    /// The cosine of an angle in radians.
    pub fn cos(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.cos())
    }

    /// The hyperbolic cosine.
    pub fn cosh(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.cosh())
    }

    /// The error function.
    pub fn erf(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.erf())
    }

    /// `1 - erf(x)`, accurate for large `x`.
    pub fn erfc(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.erfc())
    }

    /// e to the power of `x`.
    pub fn exp(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.exp())
    }

    /// 2 to the power of `x`.
    pub fn exp2(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.exp2())
    }

    /// `exp(x) - 1`, accurate near zero.
    pub fn expm1(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.expm1())
    }

    /// Rounds down to a whole number.
    pub fn floor(x: &Tensor) -> Result<Tensor> {
        rounded(x, |x| x.floor())
    }

    /// Whether it is neither NaN nor an infinity.
    pub fn isfinite(x: &Tensor) -> Result<Tensor> {
        elementwise([x], [floating(x.dtype())], DType::Bool, |[x]| x.abs().lt(f64::INFINITY))
    }

    /// Whether it is an infinity.
    pub fn isinf(x: &Tensor) -> Result<Tensor> {
        elementwise([x], [floating(x.dtype())], DType::Bool, |[x]| x.abs().eq(f64::INFINITY))
    }

    /// Whether it is NaN.
    pub fn isnan(x: &Tensor) -> Result<Tensor> {
        predicate([x], |[x]| x.is_nan())
    }

    /// The natural logarithm.
    pub fn log(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.log())
    }

    /// The logarithm to base 10.
    pub fn log10(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.log10())
    }

    /// `log(1 + x)`, accurate near zero.
    pub fn log1p(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.log1p())
    }

    /// The logarithm to base 2.
    pub fn log2(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.log2())
    }

    /// Whether it is zero.
    pub fn logical_not(x: &Tensor) -> Result<Tensor> {
        elementwise([x], [DType::Bool], DType::Bool, |[x]| !x)
    }

    /// `-x`.
    pub fn negative(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], NUMBERS, |[x]| -x)
    }

    /// `+x`.
    pub fn positive(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], NUMBERS, |[x]| x)
    }

    /// `1 / x`.
    pub fn reciprocal(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| 1.0 / x)
    }

    /// Rounds to the nearest whole number, with ties to even.
    pub fn round(x: &Tensor) -> Result<Tensor> {
        rounded(x, |x| x.round())
    }

    /// The reciprocal of the square root.
    pub fn rsqrt(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.rsqrt())
    }

    /// -1, 0 or 1; or NaN.
    pub fn sign(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], ANY, |[x]| {
            let sign = x.gt(0).select(x.like(1), x.lt(0).select(x.like(-1), 0));
            x.is_nan().select(x.like(f64::NAN), sign)
        })
    }

    /// Whether it is negative, as -0 is.
    pub fn signbit(x: &Tensor) -> Result<Tensor> {
        predicate([x], |[x]| if x.dtype().is_float() { x.like(1).copysign(x) } else { x }.lt(0))
    }

    /// The sine of an angle in radians.
    pub fn sin(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.sin())
    }

    /// The hyperbolic sine.
    pub fn sinh(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.sinh())
    }

    /// The square root.
    pub fn sqrt(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.sqrt())
    }

    /// `x * x`.
    pub fn square(x: &Tensor) -> Result<Tensor> {
        arithmetic([x], NUMBERS, |[x]| x * x)
    }

    /// The tangent of an angle in radians.
    pub fn tan(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.tan())
    }

    /// The hyperbolic tangent.
    pub fn tanh(x: &Tensor) -> Result<Tensor> {
        function([x], |[x]| x.tanh())
    }

    /// Rounds toward zero to a whole number.
    pub fn trunc(x: &Tensor) -> Result<Tensor> {
        rounded(x, |x| x.trunc())
    }
);
