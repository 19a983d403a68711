//! Powers, roots and remainders.
//!
//! `exp(y log x)` magnifies the error of the logarithm by up to 750, so that is worked out to more bits than the
//! result has: in `f64` for an `f32`, and as a sum of two floats for an `f64`.

use tegula_dialects::arith::SIToFP;
use tegula_ir::Type;

use super::coefficients::ATANH_TAIL;
use super::exponential::{exp, exp_of_sum, exp2};
use super::formula::{Float, Integer, Mask, Operand, Precise, power_of_two};
use super::logarithm::{decompose, log, log2, with_limits};

/// The number `high + low`, where `low` is about as small as the rounding error of `high`.
#[derive(Clone, Copy)]
struct Pair<'f> {
    high: Float<'f>,
    low: Float<'f>,
}

impl<'f> Pair<'f> {
    /// `large + small`, exactly. `large` is zero or has at least the exponent of `small`.
    fn sum(large: Float<'f>, small: Float<'f>) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    fn plus(self, smaller: Self) -> Self {
        let sum = Self::sum(self.high, smaller.high);
        Self { low: sum.low + (self.low + smaller.low), ..sum }
    }

    fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        let error = self.high.fma(other.high, -high);
        Self { high, low: self.high.fma(other.low, self.low.fma(other.high, error)) }
    }
}

/// The logarithm of a positive and finite `f64`, from `log(1 + f) = 2 atanh(s)` with `s = f / (2 + f)`.
fn precise_log(x: Float) -> Pair {
    let constant = |Precise(high, low)| Pair { high: high.like(x), low: low.like(x) };
    let (exponent, f) = decompose(x);
    let divisor = Pair::sum(2.0.like(x), f);
    let inverse = 1.0 / divisor.high;
    let high = f * inverse;
    let s = Pair { high, low: (-high).fma(divisor.low, (-high).fma(divisor.high, f)) * inverse };
    let (square, zero) = (s.times(s), 0.0.like(x));
    let tail = Pair { high: square.high * square.high.evaluate(&ATANH_TAIL), low: zero };
    let cubic = s.times(square).times(constant(Precise(2.0 / 3.0, 3.700743415417188e-17)).plus(tail));
    let reduced = Pair { high: s.high * 2.0, low: s.low * 2.0 }.plus(cubic);
    constant(Precise::LN_2).times(Pair { high: exponent, low: zero }).plus(reduced)
}

/// `|x|` to the power of the `f64` `y`.
fn magnitude<'f>(x: Float<'f>, y: Float<'f>) -> Float<'f> {
    let size = x.abs();
    let power = if x.is_single() {
        exp(log(size.convert(Type::F64)) * y)
    } else {
        let Pair { high, low } = precise_log(size);
        let product = with_limits(size, high) * y;
        let tail = low.fma(y, high.fma(y, -product));
        exp_of_sum(product, product.abs().lt(1000.0).select(tail, 0.0.like(x)))
    };
    (y.eq(0.0) | size.eq(1.0)).select(1.0, power.convert(x.element()))
}

fn is_integer(x: Float) -> Mask {
    x.round_to_even().eq(x)
}

pub(super) fn powf<'f>(x: Float<'f>, y: Float<'f>) -> Float<'f> {
    let size = magnitude(x, y.convert(Type::F64));
    let half = y * 0.5;
    let signed = (is_integer(y) & half.round_to_even().ne(half)).select(size.copysign(x), size);
    let is_complex = x.lt(0.0) & x.gt(f64::NEG_INFINITY) & y.round_to_even().ne(y);
    is_complex.select(f64::NAN, signed)
}

pub(super) fn fpowi<'f>(x: Float<'f>, power: Integer<'f>) -> Float<'f> {
    let size = magnitude(x, power.resize(Type::I64).cast(SIToFP::new, Type::F64));
    power.has(1).select(size.copysign(x), size)
}

/// Squares and multiplies, once for each bit of the power.
pub(super) fn ipowi<'f>(base: Integer<'f>, power: Integer<'f>) -> Integer<'f> {
    // To a negative power, every base but 1 and -1 gives zero.
    let vanishes = power.lt(0) & base.ne(1) & base.ne(-1);
    let product = (0..base.width()).rev().fold(1.like(base), |product, bit| {
        let square = product * product;
        power.has(1 << bit).select(square * base, square)
    });
    vanishes.select(0, product)
}

pub(super) fn rsqrt(x: Float) -> Float {
    1.0 / x.sqrt()
}

/// A rough root, and one step of Newton's method.
pub(super) fn cbrt(x: Float) -> Float {
    let rough = exp2(log2(x.abs()) * (1.0 / 3.0)).copysign(x);
    let root = (x / (rough * rough) - rough).fma(1.0 / 3.0, rough);
    (x + x).eq(x).select(x, root)
}

/// Long division in `f64`, 50 bits at a time. Each step takes away a rounded multiple of the scaled divisor, and its
/// result is small enough to be exact.
pub(super) fn remf<'f>(x: Float<'f>, y: Float<'f>) -> Float<'f> {
    const STEP: i64 = 50;
    let (dividend, divisor) = (x.abs().convert(Type::F64), y.abs().convert(Type::F64));
    let mut divisors = vec![divisor];
    for scaled in 0..(2 * x.bias() + x.fraction_bits()) / STEP {
        divisors.push(divisors[scaled as usize] * power_of_two(STEP));
    }
    let remainder = divisors.into_iter().rev().fold(dividend, |remainder, divisor| {
        let quotient = (remainder / divisor).round_to_even();
        // A scaled divisor may be infinite.
        quotient.eq(0.0).select(remainder, (-quotient).fma(divisor, remainder))
    });
    remainder.lt(0.0).select(remainder + divisor, remainder).convert(x.element()).copysign(x)
}
