//! How the cotangent of a product, a maximum or a minimum is shared among the elements that were combined.
//!
//! The elements are first *tallied*: the ties are counted, or the zeros are counted and the rest multiplied. The
//! tallies and the cotangent give a few *weights*, from which each element's share follows without a loop.

use tegula_dialects::arith::AtomicKind;
use tegula_ir::{Builder, Value};

use crate::algebra::{Term, with_terms};
use crate::cotangent::{convert, widen};
use crate::rules::Partial;

/// The kind of each tally.
pub(crate) fn tallies(kind: AtomicKind) -> &'static [AtomicKind] {
    if kind == AtomicKind::MulF { &[AtomicKind::MulF, AtomicKind::AddF] } else { &[AtomicKind::AddF] }
}

/// Whether an element is one that a maximum or a minimum came from.
pub(crate) fn is_tie<'a>(kind: AtomicKind, element: Term<'a>, result: Term<'a>) -> Term<'a> {
    match kind {
        AtomicKind::MaximumF | AtomicKind::MinimumF => element.equals(result) | element.is_nan(),
        _ => element.equals(result),
    }
}

/// What an element adds to each tally.
pub(crate) fn tally(b: &mut Builder, kind: AtomicKind, element: Value, result: Value) -> Vec<Value> {
    let values = [widen(b, element), widen(b, result)];
    with_terms(b, &values, |terms| {
        let (x, r) = (terms[0], terms[1]);
        match kind {
            AtomicKind::MulF => vec![x.but(1.0, x.equals(0.0)).value, x.count(x.equals(0.0)).value],
            _ => vec![x.count(is_tie(kind, x, r)).value],
        }
    })
}

pub(crate) fn weights(b: &mut Builder, kind: AtomicKind, cotangent: Value, tallies: &[Value]) -> Vec<Value> {
    let cotangent = convert(b, cotangent, b.ty(tallies[0]));
    with_terms(b, &[cotangent, tallies[0]], |terms| match kind {
        AtomicKind::MulF => vec![(terms[0] * terms[1]).value, tallies[1]],
        _ => vec![(terms[0] / terms[1]).value],
    })
}

pub(crate) fn share(b: &mut Builder, kind: AtomicKind, element: Value, result: Value, weights: &[Value]) -> Partial {
    let values = [&[widen(b, element), widen(b, result)], weights].concat();
    with_terms(b, &values, |terms| match *terms {
        // The product of the others is zero unless this element accounts for all the zeros.
        [x, _, product, zeros] => (product / x.but(1.0, x.equals(0.0))).when(zeros.equals(x.count(x.equals(0.0)))),
        [x, r, each] => each.when(is_tie(kind, x, r)),
        _ => unreachable!("there is a weight for each tally"),
    })
}
