//! `log` and the functions that are made from it.
//!
//! With `x = 2^e (1 + f)` and `1 + f` within a factor of `sqrt 2` of 1, `log(x)` is `e ln 2 + log(1 + f)`. `f` is exact,
//! and a polynomial in it needs no division.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use tegula_dialects::arith::SIToFP;
use tegula_ir::Type;

use super::coefficients::LOG1P;
use super::formula::{Float, Operand, Precise, power_of_two};

/// `e` and `f`, for a positive and finite `x`.
pub(super) fn decompose(x: Float) -> (Float, Float) {
    let places = x.fraction_bits();
    let is_subnormal = x.lt(power_of_two(1 - x.bias()));
    let bits = is_subnormal.select(x * power_of_two(places), x).bits();
    let exponent = (bits - x.bits_of(FRAC_1_SQRT_2)).shift_right_signed(places);
    let significand = (bits - (exponent << places)).reinterpret(x.element());
    let exponent: Float = exponent.resize(Type::I32).cast(SIToFP::new, x.element());
    (is_subnormal.select(exponent - places as f64, exponent), significand - 1.0)
}

/// `log(1 + f)`.
fn near_zero(f: Float) -> Float {
    (f.evaluate(&LOG1P) * f).fma(f, f)
}

/// `regular`, but what any logarithm gives where `x` is not positive and finite.
pub(super) fn with_limits<'f>(x: Float<'f>, regular: Float<'f>) -> Float<'f> {
    let not_positive = x.eq(0.0).select(f64::NEG_INFINITY, f64::NAN.like(x));
    x.gt(0.0).select(x.eq(f64::INFINITY).select(x, regular), not_positive)
}

pub(super) fn log(x: Float) -> Float {
    let (exponent, f) = decompose(x);
    with_limits(x, exponent.fma(LN_2, near_zero(f)))
}

pub(super) fn log2(x: Float) -> Float {
    let (exponent, f) = decompose(x);
    with_limits(x, near_zero(f).fma(LOG2_E, exponent))
}

pub(super) fn log10(x: Float) -> Float {
    let ((exponent, f), (high, low)) = (decompose(x), Precise(LOG10_2, -2.8037281277851704e-18).split(1.0, x));
    with_limits(x, exponent.fma(high, near_zero(f).fma(LOG10_E, exponent * low)))
}

pub(super) fn log1p(x: Float) -> Float {
    let sum = x + 1.0;
    let (exponent, f) = decompose(sum);
    let lost = (x - (sum - 1.0)) / sum;
    with_limits(sum, exponent.fma(LN_2, near_zero(f) + lost)).copysign(x)
}

/// `log1p(argument)`, but `log(2 x)` where `x` is so large that they agree and `argument` might have overflowed.
fn log1p_or_doubled<'f>(argument: Float<'f>, x: Float<'f>) -> Float<'f> {
    let is_large = x.gt(power_of_two(x.fraction_bits()));
    let logarithm = log1p(is_large.select(x, argument));
    is_large.select(logarithm + LN_2, logarithm)
}

pub(super) fn asinh(x: Float) -> Float {
    let size = x.abs();
    log1p_or_doubled(size.fma(size / (x.fma(x, 1.0).sqrt() + 1.0), size), size).copysign(x)
}

pub(super) fn acosh(x: Float) -> Float {
    let excess = x - 1.0;
    x.lt(1.0).select(f64::NAN, log1p_or_doubled(excess + excess.fma(excess, excess * 2.0).sqrt(), x))
}

pub(super) fn atanh(x: Float) -> Float {
    let size = x.abs();
    (log1p(size * 2.0 / (1.0 - size)) * 0.5).copysign(x)
}
