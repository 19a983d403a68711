//! `exp` and the functions that are made from it.
//!
//! With `x = 2 m ln 2 + r`, `exp(x)` is `exp(r) * 2^m * 2^m`. Reducing by `2 ln 2` rather than `ln 2` costs two more
//! terms, but `2^m` is then always a normal float that one shift makes, and the two multiplications overflow and
//! underflow just as the result should. No lane needs to be fixed afterwards.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::Div;

use super::coefficients::{ERF, ERF_RATIO, ERFC, EXP, EXP2, EXPM1, SINH, TANH_RATIO};
use super::formula::{Float, Polynomial, Precise};

/// Brings `x`, in units of which `octave` doubles the result, into the range where `2^m` can be made. Where the result
/// is zero it picks the `m` whose power has all bits zero, since a product that underflows is slow on many CPUs.
fn confine(x: Float, octave: f64) -> Float {
    let (bias, fraction_bits) = (x.bias() as f64, x.fraction_bits() as f64);
    let vanishes = x.lt(-(bias + fraction_bits + 0.01) * octave);
    vanishes.select(-2.0 * bias * octave, x.at_most((bias + 3.0) * octave))
}

/// The power of two whose biased exponent is in the low bits of `shifted`.
fn scale_from(shifted: Float) -> Float {
    (shifted.bits() << shifted.fraction_bits()).reinterpret(shifted.element())
}

/// `r` and `2^m`, for a confined `x`.
fn reduce(x: Float) -> (Float, Float) {
    let shifter = x.shifter() + x.bias() as f64;
    let shifted = x.fma(LOG2_E / 2.0, shifter);
    let (m, (high, low)) = (shifted - shifter, Precise::LN_2.split(-2.0, x));
    (m.fma(low, m.fma(high, x)), scale_from(shifted))
}

fn near_one<'f>(r: Float<'f>, polynomial: &Polynomial) -> Float<'f> {
    r.evaluate(polynomial).fma(r, 1.0)
}

pub(super) fn exp(x: Float) -> Float {
    let (r, scale) = reduce(confine(x, LN_2));
    near_one(r, &EXP) * scale * scale
}

/// `exp(x + tail)`, where `tail` is tiny.
pub(super) fn exp_of_sum<'f>(x: Float<'f>, tail: Float<'f>) -> Float<'f> {
    let (r, scale) = reduce(confine(x, LN_2));
    near_one(r + tail, &EXP) * scale * scale
}

pub(super) fn exp2(x: Float) -> Float {
    let x = confine(x, 1.0);
    let shifter = 2.0 * (x.shifter() + x.bias() as f64);
    let shifted = x + shifter;
    let scale = scale_from(shifted);
    near_one(x - (shifted - shifter), &EXP2) * scale * scale
}

pub(super) fn expm1(x: Float) -> Float {
    let (r, scale) = reduce(x.at_least(-40.0).at_most((x.bias() + 3) as f64 * LN_2));
    let inverse = (2 * x.bits_of(1.0) - scale.bits()).reinterpret(x.element());
    let reduced = (r.evaluate(&EXPM1) * r).fma(r, r);
    (reduced.fma(scale, scale - inverse) * scale).copysign(x)
}

/// `exp(|x|) / 2`, which is finite for a little longer than `exp` is.
fn half_exp(x: Float) -> Float {
    let (r, scale) = reduce(x.abs().at_most((x.bias() + 3) as f64 * LN_2));
    near_one(r, &EXP) * (scale * 0.5) * scale
}

pub(super) fn cosh(x: Float) -> Float {
    let half = half_exp(x);
    half + 0.25 / half
}

pub(super) fn sinh(x: Float) -> Float {
    let half = half_exp(x);
    x.abs().lt(1.0).select(x.odd(&SINH), half - 0.25 / half).copysign(x)
}

/// An odd function of an `f32`, as the polynomials of `x P(x^2) / Q(x^2)` and the `x` by which it has reached 1.
pub(super) type Saturation = ([&'static [f32]; 2], f64);

pub(super) const TANH_SHAPE: Saturation = (TANH_RATIO, 9.0);
pub(super) const ERF_SHAPE: Saturation = (ERF_RATIO, 3.92);

/// Past the limit the ratio is held, so the product grows into the clamp.
pub(super) fn saturating<'f>(
    x: Float<'f>,
    ([numerator, denominator], limit): Saturation,
    divide: fn(Float<'f>, Float<'f>) -> Float<'f>,
) -> Float<'f> {
    let square = (x * x).at_most(limit * limit);
    (divide(square.horner(numerator), square.horner(denominator)) * x).at_most(1.0).at_least(-1.0)
}

pub(super) fn tanh(x: Float) -> Float {
    if x.is_single() {
        return saturating(x, TANH_SHAPE, Div::div);
    }
    let growth = expm1(x.abs().at_most(20.0) * 2.0);
    (growth / (growth + 2.0)).copysign(x)
}

pub(super) fn erf(x: Float) -> Float {
    if x.is_single() {
        return saturating(x, ERF_SHAPE, Div::div);
    }
    let near_zero = (x * x).evaluate(&ERF).fma(x, x);
    x.abs().lt(1.0).select(near_zero, (1.0 - upper_tail(x)).copysign(x))
}

pub(super) fn erfc(x: Float) -> Float {
    let tail = upper_tail(x);
    x.lt(0.0).select(2.0 - tail, tail)
}

/// `erfc(|x|)`. The rounding error of `x^2` is carried along, since `exp` magnifies it.
fn upper_tail(x: Float) -> Float {
    let x = x.abs().at_most(28.0);
    let factor = ((x - 3.0) / (x + 3.0)).evaluate(&ERFC) / x.fma(2.0, 1.0);
    let exponent = -x * x;
    exp_of_sum(exponent, (-x).fma(x, -exponent)) * factor
}
