//! The identities of wrapping integers.
//!
//! Both sides of a rule are equal on all numbers. They may differ on poison, as `A - A` and `0` do: `improve` sees to
//! that. A commutative operator matches either way round, and constants fold by themselves.

#![allow(clippy::eq_op, clippy::erasing_op, reason = "these operators build terms")]

use std::sync::LazyLock;

use tegula_ir::Type;

use super::term::Term;

pub(super) const VARIABLES: usize = 3;
pub(super) const CONSTANTS: usize = 2;

const A: Term = Term::Variable(0);
const B: Term = Term::Variable(1);
const C: Term = Term::Variable(2);
const K: Term = Term::Constant(0);
const L: Term = Term::Constant(1);
const LOG2_K: Term = Term::Log2;
const ZERO: Term = Term::Literal(0);
const ONE: Term = Term::Literal(1);

fn splat(scalar: Term) -> Term {
    Term::Splat(Box::new(scalar))
}

/// `from => to`, where the guard holds for the type and the bits of `K`.
#[derive(Debug)]
pub(super) struct Rule {
    pub(super) from: Term,
    pub(super) to: Term,
    pub(super) guard: Option<fn(Type, u64) -> bool>,
}

macro_rules! rules {
    ($($from:expr => $to:expr $(, if $guard:expr)?;)*) => {
        LazyLock::new(|| vec![$(Rule { from: $from, to: $to.into(), guard: None $(.or(Some($guard as _)))? }),*])
    };
}

/// On tiles, a quotient or a remainder is left for the analyses of addresses to read.
fn scalar_power_of_two(ty: Type, k: u64) -> bool {
    ty == ty.element() && k.is_power_of_two()
}

/// The rules that lead towards smaller terms.
pub(super) static SHRINKING: LazyLock<Vec<Rule>> = rules! {
    A + 0 => A;
    A - 0 => A;
    A - A => 0;
    (A + B) - B => A;
    (A - B) + B => A;
    (A - B) - A => ZERO - B;
    A - (A - B) => B;
    A - (A + B) => ZERO - B;
    (A + B) - (A + C) => B - C;
    !A + 1 => ZERO - A;

    A * 0 => 0;
    A * 1 => A;
    A * -1 => ZERO - A;
    A + A => A * 2;
    A << K => A * (ONE << K);
    A * B + A * C => A * (B + C);
    A * B - A * C => A * (B - C);
    A * K + A => A * (K + 1);
    A * K - A => A * (K - 1);
    A - A * K => A * (ONE - K);

    A >> 0 => A;
    A / K => A >> LOG2_K, if scalar_power_of_two;
    A % K => A & (K - 1), if scalar_power_of_two;
    (A / K) * K + A % K => A;

    A & 0 => 0;
    A & -1 => A;
    A & A => A;
    A & !A => 0;
    A | 0 => A;
    A | -1 => -1;
    A | A => A;
    A | !A => -1;
    A ^ 0 => A;
    A ^ A => 0;
    (A ^ B) ^ B => A;
    (A ^ B) ^ (A ^ C) => B ^ C;
    A & (A | B) => A;
    A | (A & B) => A;
    !A & !B => !(A | B);
    !A | !B => !(A & B);
    (A & B) | (A & C) => A & (B | C);
    (A & B) ^ (A & C) => A & (B ^ C);
    (A | B) & (A | C) => A | (B & C);
    (A & B) + (A | B) => A + B;
    (A | B) - (A & B) => A ^ B;
    (A | B) ^ (A & B) => A ^ B;

    splat(A) + splat(B) => splat(A + B);
    splat(A) - splat(B) => splat(A - B);
    splat(A) * splat(B) => splat(A * B);
    splat(A) & splat(B) => splat(A & B);
    splat(A) + K => splat(A + K);
    splat(A) * K => splat(A * K);
};

/// The rules that only rearrange, so that the others can apply. They are what fills an e-graph.
pub(super) static REARRANGING: LazyLock<Vec<Rule>> = rules! {
    (A + B) + C => A + (B + C);
    (A - B) + C => (A + C) - B;
    (A + B) - C => A + (B - C);
    (A - B) - C => A - (B + C);
    A - (B + C) => (A - B) - C;
    A - (B - C) => (A + C) - B;
    (A * B) * C => A * (B * C);
    (A + K) * L => A * L + K * L;
    (A & B) & C => A & (B & C);
    (A | B) | C => A | (B | C);
    (A ^ B) ^ C => A ^ (B ^ C);
};
