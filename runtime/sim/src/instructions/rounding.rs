//! Floating-point arithmetic in any format and rounding mode. Results are computed exactly, and rounded once.

use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rounding {
    Nearest,
    /// To nearest, with ties away from zero.
    Away,
    Zero,
    Down,
    Up,
}

pub(super) const ROUNDINGS: [(&str, Rounding); 4] =
    [("rn", Rounding::Nearest), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];

/// The bits of a format's exponent and of its fraction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Format(u32, u32);

/// `significand * 2^exponent`. If it is inexact, the lowest bit is set and far below any that rounding keeps.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    /// `value` is finite.
    fn of(value: f64) -> Self {
        let (field, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
        let significand = u128::from(fraction | u64::from(field != 0) << 52);
        Self { negative: value.is_sign_negative(), significand, exponent: field.max(1) - 1075 }
    }

    /// The same number, which is not zero, with `bit` as the highest of its significand.
    fn widened(self, bit: u32) -> Self {
        let shift = bit - self.significand.ilog2();
        Self { significand: self.significand << shift, exponent: self.exponent - shift as i32, ..self }
    }

    fn times(self, other: Self) -> Self {
        let (negative, exponent) = (self.negative != other.negative, self.exponent + other.exponent);
        Self { negative, significand: self.significand * other.significand, exponent }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let mut sum = match (self.significand, other.significand) {
            (0, _) => other,
            (_, 0) => self,
            _ => {
                let mut terms = [self.widened(125), other.widened(125)];
                terms.sort_by_key(|term| (term.exponent, term.significand));
                let ([small, large], shift) = (terms, (terms[1].exponent - terms[0].exponent).min(127));
                let part = small.significand >> shift | u128::from(small.significand & ((1 << shift) - 1) != 0);
                let is_sum = small.negative == large.negative;
                Self { significand: if is_sum { large.significand + part } else { large.significand - part }, ..large }
            }
        };
        if sum.significand == 0 && self.negative != other.negative {
            sum.negative = rounding == Rounding::Down;
        }
        sum
    }
}

impl Format {
    const E4M3: Self = Self(4, 3);

    /// The format of a floating-point type, or of each half of a packed one. `tf32` is without its padding.
    pub fn of(ty: Type) -> Self {
        match ty.element() {
            Type::E4M3 => Self::E4M3,
            Type::E5M2 => Self(5, 2),
            Type::F16 => Self(5, 10),
            Type::BF16 => Self(8, 7),
            Type::TF32 => Self(8, 10),
            Type::F32 => Self(8, 23),
            _ => Self(11, 52),
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.0 + self.1)
    }

    /// The NaN that the GPU's arithmetic gives.
    pub fn nan(self) -> u64 {
        if self.0 == 11 { 0xfff8 << 48 } else { self.sign() - 1 }
    }

    /// The magnitude just above the largest finite one: infinity, or in `e4m3` NaN.
    fn overflow(self) -> u64 {
        if self == Self::E4M3 { 0x7f } else { self.sign() - (1 << self.1) }
    }

    /// The exponent of the lowest bit of a subnormal number.
    fn lowest_exponent(self) -> i32 {
        2 - (1 << (self.0 - 1)) - self.1 as i32
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.1).contains(&(bits & (self.sign() - 1)))
    }

    /// A subnormal number becomes a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// An infinity becomes the largest finite number. `bits` is not the result of a NaN.
    pub fn clamp_to_finite(self, bits: u64) -> u64 {
        bits & self.sign() | (bits & (self.sign() - 1)).min(self.overflow() - 1)
    }

    /// Clamps to [0, 1], and NaN to 0.
    pub fn saturate(self, bits: u64) -> u64 {
        let value = self.value(bits);
        if value > 0.0 { self.round(value.min(1.0), Rounding::Nearest) } else { 0 }
    }

    /// A negative number becomes 0.
    pub fn rectify(self, bits: u64) -> u64 {
        if bits & self.sign() != 0 && !self.value(bits).is_nan() { 0 } else { bits }
    }

    pub fn value(self, bits: u64) -> f64 {
        if self.0 == 11 {
            return f64::from_bits(bits);
        }
        let magnitude = bits & (self.sign() - 1);
        let (field, fraction) = (magnitude >> self.1, magnitude & ((1 << self.1) - 1));
        let value = if magnitude < self.overflow() {
            let exponent = self.lowest_exponent() + field.max(1) as i32 - 1;
            (fraction | u64::from(field != 0) << self.1) as f64 * f64::from_bits(((exponent + 1023) as u64) << 52)
        } else if fraction == 0 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & self.sign() != 0 { -value } else { value }
    }

    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match value {
            _ if value.is_nan() => self.nan(),
            f64::INFINITY => self.overflow(),
            f64::NEG_INFINITY => self.overflow() | self.sign(),
            _ => self.round_exact(Exact::of(value), rounding),
        }
    }

    pub fn round_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round_exact(Exact { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }, rounding)
    }

    fn round_exact(self, exact: Exact, rounding: Rounding) -> u64 {
        let sign = if exact.negative { self.sign() } else { 0 };
        if exact.significand == 0 {
            return sign;
        }
        let Exact { significand, exponent, .. } = exact.widened(126);
        let last_place = (exponent + 126 - self.1 as i32).max(self.lowest_exponent());
        let (kept, rest) = match last_place - exponent {
            shift @ ..128 => ((significand >> shift) as u64, significand << (128 - shift)),
            _ => (0, 1),
        };
        let is_outwards = rounding == if exact.negative { Rounding::Down } else { Rounding::Up };
        let (is_bumped, largest) = match rounding {
            Rounding::Nearest => (rest > 1 << 127 || (rest == 1 << 127 && kept & 1 == 1), self.overflow()),
            Rounding::Away => (rest >= 1 << 127, self.overflow()),
            _ if is_outwards => (rest != 0, self.overflow()),
            _ => (false, self.overflow() - 1),
        };
        // The leading bit of `kept` carries into the exponent's field.
        let magnitude =
            (((last_place - self.lowest_exponent()) as u128) << self.1) + u128::from(kept + u64::from(is_bumped));
        sign | magnitude.min(largest.into()) as u64
    }

    /// `a * b + c`. With `b = 1` it adds.
    pub fn multiply_add(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.round(a.mul_add(b, c), rounding);
        }
        self.round_exact(Exact::of(a).times(Exact::of(b)).plus(Exact::of(c), rounding), rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) {
            return self.round(a * b, rounding);
        }
        self.round_exact(Exact::of(a).times(Exact::of(b)), rounding)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
            return self.round(a / b, rounding);
        }
        let (a, b) = (Exact::of(a).widened(126), Exact::of(b).widened(52));
        let significand = (a.significand / b.significand) | u128::from(a.significand % b.significand != 0);
        let (negative, exponent) = (a.negative != b.negative, a.exponent - b.exponent);
        self.round_exact(Exact { negative, significand, exponent }, rounding)
    }

    pub fn square_root(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.round(a.sqrt(), rounding);
        }
        let a = Exact::of(a).widened(124);
        let a = a.widened(124 + (a.exponent & 1) as u32);
        let root = a.significand.isqrt();
        let significand = root | u128::from(root * root != a.significand);
        self.round_exact(Exact { negative: false, significand, exponent: a.exponent / 2 }, rounding)
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::*;
    use super::*;

    /// Numbers of all sizes, often with few bits so that sums cancel and tie.
    fn sample(random: &mut fastrand::Rng) -> f64 {
        let (lowest, count) = [(0, 4), (1000, 46), (1020, 6), (870, 40), (0, 2048)][random.usize(..5)];
        let exponent = lowest + random.u64(..count);
        f64::from_bits(random.u64(..) & (1 << 63 | ((1 << 52) - 1)) & u64::MAX << random.u32(0..53) | exponent << 52)
    }

    #[test]
    fn nearest_is_the_host_and_the_others_bracket_it() {
        let (mut random, double) = (fastrand::Rng::with_seed(1), Format::of(Type::F64));
        for _ in 0..100_000 {
            let [a, b, c] = [(); 3].map(|()| sample(&mut random));
            let cases: [(f64, &dyn Fn(Rounding) -> u64); 5] = [
                (a.mul_add(b, c), &|rounding| double.multiply_add(a, b, c, rounding)),
                (a + c, &|rounding| double.multiply_add(a, 1.0, c, rounding)),
                (a * b, &|rounding| double.multiply(a, b, rounding)),
                (a / b, &|rounding| double.divide(a, b, rounding)),
                (a.sqrt(), &|rounding| double.square_root(a, rounding)),
            ];
            for (host, ours) in cases.into_iter().filter(|(host, _)| !host.is_nan()) {
                assert_eq!(ours(Nearest), host.to_bits(), "{a:e} {b:e} {c:e}");
                let [down, up, zero] = [Down, Up, Zero].map(|rounding| f64::from_bits(ours(rounding)));
                assert!(down <= host && host <= up && up <= down.next_up(), "{a:e} {b:e} {c:e}");
                assert_eq!(zero.abs(), down.abs().min(up.abs()));
            }
            assert!(a.is_nan() || Format::of(Type::F32).round(a, Nearest) == (a as f32).to_bits().into());
        }
    }

    #[test]
    fn every_narrow_value_survives_a_round_trip() {
        for ty in [Type::E4M3, Type::E5M2, Type::F16, Type::BF16] {
            let format = Format::of(ty);
            for bits in (0..1 << ty.bits()).filter(|&bits| !format.value(bits).is_nan()) {
                assert_eq!(format.round(format.value(bits), Zero), bits, "{ty}");
                assert!(ty != Type::F16 || format.value(bits) == half::f16::from_bits(bits as u16).to_f64());
            }
        }
        assert_eq!(Format::E4M3.value(0x7e), 448.0);
    }
}
