//! Circular functions and their inverses.
//!
//! An angle is reduced to whole quarter turns and a rest within `pi / 4` of zero. That is accurate for every float:
//! the leading digits of `2 / pi` add only whole turns to a large angle, so selects pick the digits that matter.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use tegula_dialects::arith::{ExtUI, UIToFP};
use tegula_ir::Type;

use super::coefficients::{ASIN, ATAN, COS, SIN, TWO_OVER_PI_RANGES, TWO_OVER_PI_WORDS};
use super::formula::{Float, Integer, Operand, Precise, power_of_two};

/// The size of an angle, as quarter turns (of which two bits count) and the sine and cosine of the rest.
struct Angle<'f> {
    quarters: Integer<'f>,
    sine: Float<'f>,
    cosine: Float<'f>,
}

impl<'f> Angle<'f> {
    fn of(x: Float<'f>) -> Self {
        let (quarters, rest) = if x.is_single() { reduce_single(x.abs()) } else { reduce_double(x.abs()) };
        let square = rest * rest;
        Self { quarters, sine: rest.odd(&SIN), cosine: square.evaluate(&COS).fma(square, 1.0) }
    }

    /// The sine of `quarters` plus the rest.
    fn sine_at(&self, quarters: Integer<'f>) -> Float<'f> {
        quarters.has(1).select(self.cosine, self.sine).flip_sign(quarters << (quarters.width() - 2))
    }
}

/// Multiplies by `2 / pi` in `f64`, with two terms that depend on the range of `x`.
fn reduce_single(x: Float) -> (Integer, Float) {
    let wide = x.convert(Type::F64);
    let [(_, high, low), larger @ ..] = TWO_OVER_PI_RANGES;
    let (high, low) = larger.into_iter().fold((high.like(wide), low.like(wide)), |below, (start, high, low)| {
        let is_reached = wide.ge(power_of_two(start.into()));
        (is_reached.select(high, below.0), is_reached.select(low, below.1))
    });
    let shifted = wide.fma(high, wide.shifter());
    let rest = wide.fma(low, wide.fma(high, wide.shifter() - shifted));
    (shifted.bits().resize(Type::I32), (rest * FRAC_PI_2).convert(Type::F32))
}

/// The 192 bits of `2 / pi` that start `offset` bits into its table.
fn digits_from(offset: Integer) -> [Integer; 3] {
    let mut words: Vec<_> = TWO_OVER_PI_WORDS.iter().map(|&word| (word as i64).like(offset)).collect();
    for step in [16, 8, 4, 2, 1] {
        let is_skipped = offset.has(64 * step as i64);
        let pick = |n: usize| words.get(n + step).map_or(words[n], |&later| is_skipped.select(later, words[n]));
        words = (0..step + 3).map(pick).collect();
    }
    let places = offset & 63;
    let spare = 63 - places;
    std::array::from_fn(|n| words[n] << places | words[n + 1] >> 1 >> spare)
}

/// Payne and Hanek's reduction: multiplies the significand by `2 / pi` in fixed point, with 126 bits of fraction.
fn reduce_double(x: Float) -> (Integer, Float) {
    let bits = x.bits();
    let significand = bits & ((1 << 52) - 1) | 1 << 52;
    let [first, second, third] = digits_from((bits >> 52) - (1075 - 62));
    let middle = significand * second;
    let low = middle + significand.multiply_high(third);
    let carry: Integer = low.lt_unsigned(middle).cast(ExtUI::new, Type::I64);
    let high = significand * first + significand.multiply_high(second) + carry;

    // The fraction is signed. Its magnitude is converted in pieces, of which the first is exact.
    let sign = (high << 2).shift_right_signed(63);
    let (upper, lower) = ((high << 2 | low >> 62) ^ sign, low << 2 ^ sign);
    let [head, next, last]: [Float; 3] = [upper & !0x7FF, upper & 0x7FF, lower].map(|n| n.cast(UIToFP::new, Type::F64));
    let (unit, unit_low) = Precise::FRAC_PI_2.split(power_of_two(-64), x);
    let rest = head.fma(unit, head.fma(unit_low, last.fma(power_of_two(-64), next) * unit)).flip_sign(sign);

    let is_small = x.lt(FRAC_PI_4);
    // Adding `0 x` makes NaN of an angle that is not finite.
    (is_small.select(0, (high >> 62) - sign), is_small.select(x, x.fma(0.0, rest)))
}

pub(super) fn sin(x: Float) -> Float {
    let angle = Angle::of(x);
    angle.sine_at(angle.quarters).flip_sign(x.bits())
}

pub(super) fn cos(x: Float) -> Float {
    let angle = Angle::of(x);
    angle.sine_at(angle.quarters + 1)
}

pub(super) fn tan(x: Float) -> Float {
    let Angle { quarters, sine, cosine } = Angle::of(x);
    let is_odd = quarters.has(1);
    (is_odd.select(-cosine, sine) / is_odd.select(sine, cosine)).flip_sign(x.bits())
}

/// `quarters * pi / 2 - angle`, for one or two quarters.
fn back_from(quarters: f64, angle: Float) -> Float {
    let (high, low) = Precise::FRAC_PI_2.split(quarters, angle);
    high - (angle - low)
}

/// `asin(|x|)` up to a half. Beyond, where that is steep, half of `acos(|x|)`.
fn arc(x: Float) -> Float {
    let size = x.abs();
    size.gt(0.5).select(size.fma(-0.5, 0.5).sqrt(), size).odd(&ASIN)
}

pub(super) fn asin(x: Float) -> Float {
    let arc = arc(x);
    x.abs().gt(0.5).select(back_from(1.0, arc * 2.0), arc).copysign(x)
}

pub(super) fn acos(x: Float) -> Float {
    let arc = arc(x);
    let doubled = arc * 2.0;
    x.gt(0.5).select(doubled, x.lt(-0.5).select(back_from(2.0, doubled), back_from(1.0, arc.copysign(x))))
}

pub(super) fn atan(x: Float) -> Float {
    let size = x.abs();
    let is_steep = size.gt(1.0);
    let angle = is_steep.select(1.0 / size, size).odd(&ATAN);
    is_steep.select(back_from(1.0, angle), angle).copysign(x)
}

pub(super) fn atan2<'f>(y: Float<'f>, x: Float<'f>) -> Float<'f> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let slope = is_steep.select(run, rise) / is_steep.select(rise, run);
    // Two zeros or two infinities have no quotient.
    let angle = rise.eq(run).select(rise.eq(0.0).select(rise, 1.0.like(x)), slope).odd(&ATAN);
    let acute = is_steep.select(back_from(1.0, angle), angle);
    x.bits().lt(0).select(back_from(2.0, acute), acute).copysign(y)
}
