//! Exact arithmetic on sets of integers. A result holds every value that members of the operands can give, and is a
//! single value if they are. Nothing is the answer where some members have none, or where 128 bits are too few.
//!
//! ```text
//! x in 0..=40 by 8        x * 2 + 16 in 16..=96 by 16        x % 4 is 0        x % 16 in 0..=15 by 8
//! ```

use super::pattern::Known;

/// The multiples of `divisor` from `min` to `max`. Only zero is a multiple of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) min: i128,
    pub(super) max: i128,
    divisor: u128,
}

pub(super) fn gcd(mut a: u128, mut b: u128) -> u128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl From<i128> for Span {
    fn from(value: i128) -> Self {
        Self { min: value, max: value, divisor: value.unsigned_abs() }
    }
}

impl From<Known> for Span {
    fn from(known: Known) -> Self {
        Self::new(known.min.into(), known.max.into(), known.divisor.into())
    }
}

impl Span {
    fn new(min: i128, max: i128, divisor: u128) -> Self {
        if min == max { min.into() } else { Self { min, max, divisor } }
    }

    pub(super) fn single(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    /// For a function that, with either operand fixed, only rises or only falls.
    fn corners(self, other: Self, divisor: u128, apply: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let [a, b] = [apply(self.min, other.min)?, apply(self.min, other.max)?];
        let [c, d] = [apply(self.max, other.min)?, apply(self.max, other.max)?];
        Some(Self::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d), divisor))
    }

    fn has_zero(self) -> bool {
        self.min <= 0 && 0 <= self.max
    }

    pub(super) fn add(self, other: Self) -> Option<Self> {
        self.corners(other, gcd(self.divisor, other.divisor), i128::checked_add)
    }

    pub(super) fn subtract(self, other: Self) -> Option<Self> {
        self.corners(other, gcd(self.divisor, other.divisor), i128::checked_sub)
    }

    pub(super) fn multiply(self, other: Self) -> Option<Self> {
        self.corners(other, self.divisor.checked_mul(other.divisor).unwrap_or(1), i128::checked_mul)
    }

    /// Rounds toward zero.
    pub(super) fn divide(self, other: Self) -> Option<Self> {
        if other.has_zero() {
            return None;
        }
        let is_exact = other.single().is_some() && self.divisor.is_multiple_of(other.divisor);
        self.corners(other, if is_exact { self.divisor / other.divisor } else { 1 }, i128::checked_div)
    }

    /// It has the dividend's sign.
    pub(super) fn remainder(self, other: Self) -> Option<Self> {
        let quotient = self.divide(other)?;
        if other.single().is_some() && self.divisor.is_multiple_of(other.divisor) {
            return Some(0.into());
        }
        if quotient.single().is_some() && other.single().is_some() {
            return self.subtract(quotient.multiply(other)?);
        }
        let most = other.magnitude()?.max - 1;
        Some(Self::new(self.min.clamp(-most, 0), self.max.clamp(0, most), gcd(self.divisor, other.divisor)))
    }

    fn power_of_two(self) -> Option<Self> {
        (0 <= self.min && self.max < 127).then(|| Self::new(1 << self.min, 1 << self.max, 1 << self.min))
    }

    pub(super) fn shift_left(self, places: Self) -> Option<Self> {
        self.multiply(places.power_of_two()?)
    }

    /// Rounds down.
    pub(super) fn shift_right(self, places: Self) -> Option<Self> {
        self.corners(places.power_of_two()?, 1, i128::checked_div_euclid)
    }

    /// How many low bits are zero in every member.
    fn zeros(self) -> u32 {
        self.divisor.trailing_zeros().min(127)
    }

    /// Any result of `|` or `^`: it needs no more bits than its operands.
    fn bitwise(self, other: Self, zeros: u32, apply: fn(i128, i128) -> i128) -> Self {
        if let Some((a, b)) = self.single().zip(other.single()) {
            return apply(a, b).into();
        }
        let (min, max) = (self.min.min(other.min), self.max.max(other.max));
        let ones = i128::MAX.checked_shr(max.max(!min).leading_zeros() - 1).unwrap_or(0);
        Self::new(if min < 0 { !ones } else { 0 }, ones, 1 << zeros)
    }

    pub(super) fn and(self, other: Self) -> Self {
        let zeros = self.zeros().max(other.zeros());
        let any = self.bitwise(other, zeros, |a, b| a & b);
        match [self, other].iter().filter(|span| span.min >= 0).map(|span| span.max).min() {
            Some(max) if any.single().is_none() => Self::new(0, max >> zeros << zeros, 1 << zeros),
            _ => any,
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        self.bitwise(other, self.zeros().min(other.zeros()), |a, b| a | b)
    }

    pub(super) fn xor(self, other: Self) -> Self {
        self.bitwise(other, self.zeros().min(other.zeros()), |a, b| a ^ b)
    }

    pub(super) fn magnitude(self) -> Option<Self> {
        let (a, b) = (self.min.checked_abs()?, self.max.checked_abs()?);
        Some(Self::new(if self.has_zero() { 0 } else { a.min(b) }, a.max(b), self.divisor))
    }

    pub(super) fn least(self, other: Self) -> Self {
        Self::new(self.min.min(other.min), self.max.min(other.max), gcd(self.divisor, other.divisor))
    }

    pub(super) fn greatest(self, other: Self) -> Self {
        Self::new(self.min.max(other.min), self.max.max(other.max), gcd(self.divisor, other.divisor))
    }

    /// The low `width` bits, read as unsigned.
    pub(super) fn unsigned(self, width: u32) -> Self {
        let (ones, divisor) = ((1 << width) - 1, 1 << self.zeros().min(width));
        match (self.min >> width, self.max >> width) {
            (0, 0) => self,
            (first, last) if first == last => Self::new(self.min & ones, self.max & ones, divisor),
            _ => Self::new(0, ones + 1 - divisor as i128, divisor),
        }
    }

    /// Whether every member is below every member of `other`, or none is below any.
    pub(super) fn is_below(self, other: Self) -> Option<bool> {
        (self.max < other.min || self.min >= other.max).then_some(self.max < other.min)
    }

    pub(super) fn equals(self, other: Self) -> Option<bool> {
        let is_apart = self.max < other.min || other.max < self.min;
        (is_apart || (self.single().is_some() && self == other)).then_some(!is_apart)
    }

    pub(super) fn is_within(self, min: i128, max: i128) -> Option<bool> {
        let is_outside = self.max < min || max < self.min;
        (is_outside || (min <= self.min && self.max <= max)).then_some(!is_outside)
    }
}
