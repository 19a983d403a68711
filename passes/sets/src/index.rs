//! Quasi-affine expressions in one normal form: a constant plus multiples of distinct atoms, in order.
//!
//! ```
//! use tegula_sets::{Index, Var};
//!
//! let (i, j) = (Index::from(Var(0)), Index::from(Var(1)));
//! assert_eq!((i.clone() * 8 + j.clone() + 9).floor_div(8), i + (j + 1).floor_div(8) + 1);
//! ```

use std::ops::{Add, Mul, Neg, Sub};

/// An integer unknown: a loop's index, or a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

/// What an [`Index`] is a sum of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A variable.
    Var(Var),
    /// The floor of a quotient, whose divisor is at least 2.
    Quotient(Index, i64),
    /// What that leaves, which is never negative.
    Remainder(Index, i64),
    /// The least of two or more.
    Min(Vec<Index>),
    /// The greatest of two or more.
    Max(Vec<Index>),
}

/// A quasi-affine expression with `min` and `max`. Its sums and products wrap, as the `affine` dialect's do.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

impl Atom {
    /// The expressions directly inside it.
    pub fn operands(&self) -> &[Index] {
        match self {
            Self::Var(_) => &[],
            Self::Quotient(dividend, _) | Self::Remainder(dividend, _) => std::slice::from_ref(dividend),
            Self::Min(choices) | Self::Max(choices) => choices,
        }
    }

    /// The same operation on what `change` makes of each operand.
    pub fn map(&self, mut change: impl FnMut(&Index) -> Index) -> Index {
        match self {
            Self::Var(var) => (*var).into(),
            Self::Quotient(dividend, divisor) => change(dividend).floor_div(*divisor),
            Self::Remainder(dividend, divisor) => change(dividend).modulo(*divisor),
            Self::Min(choices) => Index::least(choices.iter().map(change)),
            Self::Max(choices) => Index::greatest(choices.iter().map(change)),
        }
    }

    /// Whether `var` occurs in it.
    pub fn uses(&self, var: Var) -> bool {
        *self == Self::Var(var) || self.operands().iter().any(|operand| operand.uses(var))
    }
}

impl Index {
    /// Each atom with its coefficient, which is not zero.
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    /// The constant part.
    pub fn offset(&self) -> i64 {
        self.constant
    }

    /// The value, if there are no atoms.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The variable, if it is nothing more.
    pub fn as_var(&self) -> Option<Var> {
        if let ([(Atom::Var(var), 1)], 0) = (&self.terms[..], self.constant) { Some(*var) } else { None }
    }

    /// Whether `var` occurs in it.
    pub fn uses(&self, var: Var) -> bool {
        self.terms.iter().any(|(atom, _)| atom.uses(var))
    }

    /// The variables that occur in it, in order.
    pub fn vars(&self) -> Vec<Var> {
        let inside = |(atom, _): &(Atom, i64)| match atom {
            Atom::Var(var) => vec![*var],
            _ => atom.operands().iter().flat_map(Self::vars).collect(),
        };
        let mut vars: Vec<Var> = self.terms.iter().flat_map(inside).collect();
        vars.sort_unstable();
        vars.dedup();
        vars
    }

    /// How much it grows when `var` grows by one, unless that varies.
    pub fn stride(&self, var: Var) -> Option<i64> {
        let mut using = self.terms.iter().filter(|(atom, _)| atom.uses(var));
        using.try_fold(0, |_, (atom, coefficient)| matches!(atom, Atom::Var(_)).then_some(*coefficient))
    }

    /// Replaces each variable for which `value` gives an expression.
    pub fn substitute(&self, value: &dyn Fn(Var) -> Option<Self>) -> Self {
        let replaced = |atom: &Atom| match atom {
            Atom::Var(var) => value(*var).unwrap_or_else(|| (*var).into()),
            _ => atom.map(|operand| operand.substitute(value)),
        };
        self.terms.iter().fold(self.constant.into(), |sum: Self, (atom, times)| sum + replaced(atom) * *times)
    }

    /// Replaces one variable.
    pub fn with(&self, var: Var, value: &Self) -> Self {
        self.substitute(&|other| (other == var).then(|| value.clone()))
    }

    /// The number that it stands for.
    pub fn evaluate(&self, value: &dyn Fn(Var) -> i64) -> i64 {
        let of = |atom: &Atom| match atom {
            Atom::Var(var) => value(*var),
            Atom::Quotient(dividend, divisor) => dividend.evaluate(value).div_euclid(*divisor),
            Atom::Remainder(dividend, divisor) => dividend.evaluate(value).rem_euclid(*divisor),
            Atom::Min(choices) => choices.iter().map(|choice| choice.evaluate(value)).fold(i64::MAX, i64::min),
            Atom::Max(choices) => choices.iter().map(|choice| choice.evaluate(value)).fold(i64::MIN, i64::max),
        };
        self.terms.iter().fold(self.constant, |sum, (atom, times)| sum.wrapping_add(of(atom).wrapping_mul(*times)))
    }

    /// `(whole, rest)` such that it equals `whole * divisor + rest`.
    fn divide(self, divisor: i64) -> (Self, Self) {
        assert!(divisor > 0, "an index is divided only by a positive number");
        let (mut whole, rest): (Vec<_>, Vec<_>) = self.terms.into_iter().partition(|(_, times)| times % divisor == 0);
        whole.iter_mut().for_each(|(_, times)| *times /= divisor);
        (
            Self { terms: whole, constant: self.constant.div_euclid(divisor) },
            Self { terms: rest, constant: self.constant.rem_euclid(divisor) },
        )
    }

    /// The quotient by a positive number, rounded down.
    pub fn floor_div(self, divisor: i64) -> Self {
        let (whole, rest) = self.divide(divisor);
        if rest.terms.is_empty() { whole } else { whole + Atom::Quotient(rest, divisor) }
    }

    /// The quotient by a positive number, rounded up.
    pub fn ceil_div(self, divisor: i64) -> Self {
        (self + (divisor - 1)).floor_div(divisor)
    }

    /// The remainder by a positive number.
    pub fn modulo(self, divisor: i64) -> Self {
        let (_, rest) = self.divide(divisor);
        if rest.terms.is_empty() { rest } else { Atom::Remainder(rest, divisor).into() }
    }

    /// The least of one or more.
    pub fn least(choices: impl IntoIterator<Item = Self>) -> Self {
        let mut choices: Vec<Self> = choices.into_iter().flat_map(|choice| choice.min_choices()).collect();
        choices.sort_unstable();
        choices.dedup_by(|later, earlier| later.terms == earlier.terms);
        Self::choice(choices, Atom::Min)
    }

    /// The greatest of one or more.
    pub fn greatest(choices: impl IntoIterator<Item = Self>) -> Self {
        let mut choices: Vec<Self> = choices.into_iter().flat_map(|choice| choice.max_choices()).collect();
        choices.sort_unstable_by(|a, b| b.cmp(a));
        choices.dedup_by(|later, earlier| later.terms == earlier.terms);
        Self::choice(choices, Atom::Max)
    }

    fn choice(mut choices: Vec<Self>, atom: fn(Vec<Self>) -> Atom) -> Self {
        assert!(!choices.is_empty(), "there is something to choose from");
        if choices.len() == 1 { choices.swap_remove(0) } else { atom(choices).into() }
    }

    /// The expressions that it is the least of, such as `a + 1` and `b + 1` for `min(a, b) + 1`; or else itself.
    pub fn min_choices(&self) -> Vec<Self> {
        self.choices(true)
    }

    /// The expressions that it is the greatest of; or else itself.
    pub fn max_choices(&self) -> Vec<Self> {
        self.choices(false)
    }

    fn choices(&self, least: bool) -> Vec<Self> {
        let distributes = |(atom, times): &&(Atom, i64)| match atom {
            Atom::Min(_) => (*times > 0) == least,
            Atom::Max(_) => (*times > 0) != least,
            _ => false,
        };
        let Some((atom, times)) = self.terms.iter().find(distributes) else { return vec![self.clone()] };
        let rest = self.clone() - Self::from(atom.clone()) * *times;
        atom.operands().iter().flat_map(|choice| (choice.clone() * *times + rest.clone()).choices(least)).collect()
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self { terms: vec![(atom, 1)], constant: 0 }
    }
}

impl From<Var> for Index {
    fn from(var: Var) -> Self {
        Atom::Var(var).into()
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other: Self = other.into();
        for (atom, times) in other.terms {
            match self.terms.binary_search_by(|(own, _)| own.cmp(&atom)) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.wrapping_add(times),
                Err(at) => self.terms.insert(at, (atom, times)),
            }
        }
        self.terms.retain(|(_, times)| *times != 0);
        Self { terms: self.terms, constant: self.constant.wrapping_add(other.constant) }
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        self.terms.iter_mut().for_each(|(_, times)| *times = times.wrapping_mul(factor));
        self.terms.retain(|(_, times)| *times != 0);
        Self { terms: self.terms, constant: self.constant.wrapping_mul(factor) }
    }
}

impl Neg for Index {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}
