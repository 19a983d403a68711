//! Sparse linear forms with checked arithmetic. An operation that would overflow gives nothing.

use std::cmp::Ordering;

use smallvec::{SmallVec, smallvec};

/// The number of an unknown in its [`Set`](crate::Set).
pub(crate) type Column = usize;

/// A constant plus multiples of unknowns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Linear {
    /// In order of column. No coefficient is zero, and each can be negated.
    pub terms: SmallVec<[(Column, i64); 4]>,
    pub constant: i64,
}

impl Linear {
    pub fn column(column: Column) -> Self {
        Self { terms: smallvec![(column, 1)], constant: 0 }
    }

    pub fn constant(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub fn coefficient(&self, column: Column) -> i64 {
        self.terms.iter().find(|term| term.0 == column).map_or(0, |term| term.1)
    }

    /// The term whose coefficient is nearest to zero.
    pub fn pivot(&self) -> Option<(Column, i64)> {
        self.terms.iter().copied().min_by_key(|(_, times)| times.abs())
    }

    /// `self + times * other`.
    pub fn plus(&self, times: i64, other: &Self) -> Option<Self> {
        Self::combine(1, self, times, other)
    }

    /// `times * self + offset`.
    pub fn image(&self, times: i64, offset: i64) -> Option<Self> {
        Self::constant(offset).plus(times, self)
    }

    /// `a * x + b * y`.
    pub fn combine(a: i64, x: &Self, b: i64, y: &Self) -> Option<Self> {
        let mix = |x: i64, y: i64| a.checked_mul(x)?.checked_add(b.checked_mul(y)?);
        let mut sum = Self::constant(mix(x.constant, y.constant)?);
        let (mut left, mut right) = (&x.terms[..], &y.terms[..]);
        while !left.is_empty() || !right.is_empty() {
            let [first, second] = [left, right].map(|terms| terms.first().copied().unwrap_or((Column::MAX, 0)));
            let (column, times) = match first.0.cmp(&second.0) {
                Ordering::Less => (first.0, mix(first.1, 0)?),
                Ordering::Equal => (first.0, mix(first.1, second.1)?),
                Ordering::Greater => (second.0, mix(0, second.1)?),
            };
            (left, right) = (&left[usize::from(first.0 == column)..], &right[usize::from(second.0 == column)..]);
            if times.checked_neg()? != 0 {
                sum.terms.push((column, times));
            }
        }
        Some(sum)
    }

    /// The same form over other columns. `columns` gives no two the same place.
    pub fn moved(&self, columns: &[Column]) -> Self {
        let mut moved = self.clone();
        moved.terms.iter_mut().for_each(|term| term.0 = columns[term.0]);
        moved.terms.sort_unstable();
        moved
    }

    /// Divides the terms by their greatest common divisor, signed so that the first is positive, and gives it.
    pub fn remove_factor(&mut self) -> i64 {
        let sign = self.terms.first().map_or(1, |term| term.1.signum());
        let factor = sign * self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1.abs())).max(1);
        if factor != 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= factor);
        }
        factor
    }

    /// A step of Euclid's algorithm: what to add to the pivot's column so that each other coefficient of this form
    /// becomes its remainder by the pivot's. That change of unknowns maps the integer points one to one.
    pub fn reduction(&self, (column, pivot): (Column, i64)) -> Self {
        let others = self.terms.iter().filter(|term| term.0 != column);
        let quotients = others.map(|&(other, times)| (other, -(times / pivot))).filter(|term| term.1 != 0);
        Self { terms: quotients.collect(), constant: 0 }
    }
}

fn gcd(mut a: i64, mut b: i64) -> i64 {
    while b != 0 && a != 1 {
        (a, b) = (b, a % b);
    }
    a
}
