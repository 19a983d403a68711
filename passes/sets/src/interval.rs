//! Runs of consecutive integers.

use std::fmt;

/// The integers between two bounds, inclusive. It prints as `3`, `1..=7`, `1..`, `..=-1` or `..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    /// The lower bound, if there is one.
    pub least: Option<i64>,
    /// The upper bound, if there is one.
    pub greatest: Option<i64>,
}

impl Interval {
    /// Every integer.
    pub const ALL: Self = Self { least: None, greatest: None };
    pub(crate) const ZERO: Self = Self::between(0, 0);
    pub(crate) const NON_NEGATIVE: Self = Self::at_least(0);

    /// From `least` to `greatest`.
    pub const fn between(least: i64, greatest: i64) -> Self {
        Self { least: Some(least), greatest: Some(greatest) }
    }

    /// From `least` upwards.
    pub const fn at_least(least: i64) -> Self {
        Self { least: Some(least), greatest: None }
    }

    /// Its one member, if it has no other.
    pub fn as_constant(self) -> Option<i64> {
        self.least.filter(|_| self.least == self.greatest)
    }

    /// Whether `value` is in it.
    pub fn contains(self, value: i64) -> bool {
        self.least.is_none_or(|least| least <= value) && self.greatest.is_none_or(|greatest| value <= greatest)
    }

    /// The smallest interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.zip(other.greatest).map(|(a, b)| a.max(b)) }
    }

    /// What is in both, unless nothing is.
    pub(crate) fn intersect(self, other: Self) -> Option<Self> {
        let (least, greatest) = (self.least.max(other.least), self.greatest.into_iter().chain(other.greatest).min());
        least.zip(greatest).is_none_or(|(least, greatest)| least <= greatest).then_some(Self { least, greatest })
    }

    /// What `times * x + offset` can be for `x` in it. A bound that overflows is lost.
    pub(crate) fn image(self, times: i64, offset: i64) -> Self {
        let image = |bound: Option<i64>| bound?.checked_mul(times)?.checked_add(offset);
        let (least, greatest) = if times > 0 { (self.least, self.greatest) } else { (self.greatest, self.least) };
        Self { least: image(least), greatest: image(greatest) }
    }

    /// What `x` can be if `times * x + offset` is in it. A bound that overflows is lost, and the bounds may cross.
    pub(crate) fn preimage(self, times: i64, offset: i64) -> Self {
        let Self { least, greatest } = match offset.checked_neg() {
            Some(negated) if times > 0 => self.image(1, negated),
            _ if times > 0 => Self::ALL,
            _ => self.image(-1, offset),
        };
        let divisor = times.abs();
        if divisor == 1 {
            return Self { least, greatest };
        }
        Self {
            least: least.map(|least| least.div_euclid(divisor) + i64::from(least % divisor != 0)),
            greatest: greatest.map(|greatest| greatest.div_euclid(divisor)),
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.least, self.greatest) {
            (Some(least), Some(greatest)) if least == greatest => write!(f, "{least}"),
            (Some(least), Some(greatest)) => write!(f, "{least}..={greatest}"),
            (Some(least), None) => write!(f, "{least}.."),
            (None, Some(greatest)) => write!(f, "..={greatest}"),
            (None, None) => f.write_str(".."),
        }
    }
}
