//! The range and the divisor of an integer class.
//!
//! Ranges and powers of two come from the transfer functions of [`BlockFacts`](crate::analysis::BlockFacts). Other
//! divisors are added here. They survive only where nothing wraps:
//!
//! ```text
//! i in 0..=99        i * 48 in 0..=4752, a multiple of 48        x * 48, for any x, a multiple of 16
//! ```

use smallvec::SmallVec;
use tegula_dialects::arith::{self, IntPredicate};
use tegula_dialects::index;
use tegula_ir::{Attr, AttrValue, Name, OpDef, OpInfo, Traits, Type};

use super::domain::{counterpart, is, moves};
use super::node::Kind;
use super::rule::{Flags, Known};
use crate::analysis::{Facts, arithmetic};

/// Whether `ty` is a scalar, or a tile or vector whose size is fixed.
pub(super) fn is_static(ty: Type) -> bool {
    ty == ty.element() || ((ty.is_tensor() || ty.is_vector()) && ty.element_count().is_some())
}

/// Whether a [`Known`] can describe the elements of `ty`.
pub(super) fn is_tracked(ty: Type) -> bool {
    ty.element().is_int_or_index() && matches!(ty.element().width(), Some(1..=64)) && is_static(ty)
}

/// What holds for any element of `ty`.
pub(super) fn limits(ty: Type) -> Known {
    let spare = 64 - ty.element().width().unwrap_or(64).clamp(1, 64);
    Known { min: i64::MIN >> spare, max: i64::MAX >> spare, divisor: 1 }
}

pub(super) fn from_facts(facts: &Facts) -> Known {
    let (min, max) = facts.range().into_inner();
    if min == max { Known::exactly(min) } else { Known { min, max, divisor: facts.divisibility() } }
}

pub(super) fn gcd(mut a: u128, mut b: u128) -> u128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// What both say together, unless no number fits that.
pub(super) fn meet(a: Known, b: Known) -> Option<Known> {
    if a == b {
        return Some(a);
    }
    let (x, y) = (u128::from(a.divisor), u128::from(b.divisor));
    let divisor = if x == y || x == 1 || y == 1 { x * y / x.min(y).max(1) } else { x * y / gcd(x, y) };
    multiples(a.min.max(b.min).into(), a.max.min(b.max).into(), divisor)
}

/// The multiples of `divisor` between two bounds that fit 64 bits, if there are any.
fn multiples(min: i128, max: i128, divisor: u128) -> Option<Known> {
    let (min, max) = match i128::try_from(divisor) {
        Ok(1) => (min, max),
        Ok(step @ 2..) => (min + (-min).rem_euclid(step), max - max.rem_euclid(step)),
        _ => (min.max(0), max.min(0)),
    };
    (min <= max).then(|| match min == max {
        true => Known::exactly(min as i64),
        false => Known { min: min as i64, max: max as i64, divisor: divisor as u64 },
    })
}

/// What holds for a result of a tracked type, given its operands' types, which are tracked too, and their facts.
pub(super) fn transfer(kind: &Kind, operands: &[(Type, Known)]) -> Known {
    let ty = kind.ty().element();
    let info = if is!(kind.info, index::Cmp) { arith::CmpI::INFO } else { counterpart(kind.info) };
    if moves(info) {
        return operands[0].1;
    }
    if !info.has(Traits::Elementwise) || kind.results.len() != 1 {
        return limits(ty);
    }
    let scalar = |&(ty, x): &(Type, Known)| Facts::scalar(ty.element(), x.min..=x.max, x.divisor.trailing_zeros());
    let facts: SmallVec<[Facts; 3]> = operands.iter().map(scalar).collect();
    let shared = from_facts(&arithmetic(info, predicate(kind.info, &kind.attrs), ty, &facts));
    let own = match *operands {
        [(_, x), (_, y)] => of_two(info, kind.flags, ty, x, y),
        [(_, x)] => of_cast(info, kind.flags, ty, x),
        [_, (_, x), (_, y)] if is!(info, arith::Select) => multiple_of(ty, gcd(x.divisor.into(), y.divisor.into())),
        _ => None,
    };
    own.and_then(|own| meet(shared, own)).unwrap_or(shared)
}

/// The predicate of an op that compares integers.
pub(super) fn predicate(info: &OpInfo, attrs: &[(Name, Attr)]) -> Option<IntPredicate> {
    let named = |wanted| attrs.iter().find(|(name, _)| name.as_str() == wanted).map(|(_, attr)| attr);
    if is!(info, index::Cmp) {
        return IntPredicate::from_keyword(index::Predicate::from_attr(named("pred")?)?.keyword());
    }
    is!(info, arith::CmpI).then(|| IntPredicate::from_attr(named("predicate")?))?
}

fn multiple_of(ty: Type, divisor: u128) -> Option<Known> {
    multiples(limits(ty).min.into(), limits(ty).max.into(), divisor)
}

/// The facts of an exact result, if the op gives that: because it fits, or because it is poison where it does not.
fn unwrapped(flags: Flags, ty: Type, (min, max): (i128, i128), divisor: u128) -> Option<Known> {
    let (least, greatest) = (i128::from(limits(ty).min), i128::from(limits(ty).max));
    let is_exact = flags.contains(Flags::NSW) || (least <= min && max <= greatest);
    is_exact.then(|| multiples(min.max(least), max.min(greatest), divisor))?
}

fn of_cast(info: &OpInfo, flags: Flags, ty: Type, x: Known) -> Option<Known> {
    let keeps_sign = is!(info, arith::ExtSI | arith::TruncI | arith::IndexCast)
        || (is!(info, arith::ExtUI | arith::IndexCastUI) && x.min >= 0);
    keeps_sign.then(|| unwrapped(flags, ty, (x.min.into(), x.max.into()), x.divisor.into()))?
}

fn of_two(info: &OpInfo, flags: Flags, ty: Type, x: Known, y: Known) -> Option<Known> {
    let ([a, b], [c, d]) = ([x.min, x.max].map(i128::from), [y.min, y.max].map(i128::from));
    let (of_x, of_y) = (u128::from(x.divisor), u128::from(y.divisor));
    let are_natural = a >= 0 && c >= 0;
    let product = |c: i128, d: i128, factor: u128| {
        let corners = [a * c, a * d, b * c, b * d];
        unwrapped(flags, ty, (corners.into_iter().min()?, corners.into_iter().max()?), of_x * factor)
    };
    let quotient = |by: i128| (by > 0 && of_x % by as u128 == 0).then(|| multiple_of(ty, of_x / by as u128))?;
    let power = || (c == d && (0..ty.width()?.min(63).into()).contains(&c)).then(|| 1i128 << c);
    if is!(info, arith::AddI) {
        unwrapped(flags, ty, (a + c, b + d), gcd(of_x, of_y))
    } else if is!(info, arith::SubI) {
        unwrapped(flags, ty, (a - d, b - c), gcd(of_x, of_y))
    } else if is!(info, arith::MulI) {
        product(c, d, of_y)
    } else if is!(info, arith::ShLI) {
        power().and_then(|factor| product(factor, factor, factor as u128))
    } else if is!(info, arith::ShRSI) || (is!(info, arith::ShRUI) && are_natural) {
        quotient(power()?)
    } else if is!(info, arith::DivSI | arith::FloorDivSI | arith::CeilDivSI)
        || (is!(info, arith::DivUI | arith::CeilDivUI) && are_natural)
    {
        quotient(if c == d { c } else { 0 })
    } else if is!(info, arith::RemSI) || (is!(info, arith::RemUI) && are_natural) {
        let divides = c == d && c != 0 && of_x % of_y == 0;
        multiple_of(ty, if divides { 0 } else { gcd(of_x, of_y) })
    } else if is!(info, arith::MinSI | arith::MaxSI | arith::MinUI | arith::MaxUI) {
        multiple_of(ty, gcd(of_x, of_y))
    } else {
        None
    }
}
