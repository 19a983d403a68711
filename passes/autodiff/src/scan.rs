//! The adjoint of `graph.scan`.

use tegula_dialects::arith::{AtomicKind, Build as _};
use tegula_dialects::graph::Scan;
use tegula_ir::{Builder, Type, Value};

use crate::algebra::{Term, with_terms};
use crate::cotangent::{convert, widen, working};
use crate::shares::is_tie;
use crate::sizes::{Size, define, read, shape};
use crate::spread::scatter;

/// The source of `scan`, and what it gets from the cotangent of `result`.
pub(crate) fn adjoint(b: &mut Builder, scan: &Scan, result: Value, cotangent: Value) -> (Value, Value) {
    let sizes = shape(b, scan.source);
    let part = match scan.kind {
        AtomicKind::AddF => sum_back(b, scan, cotangent),
        AtomicKind::MulF => product(b, scan, &sizes, result, cotangent),
        _ => extremum(b, scan, &sizes, result, cotangent),
    };
    let element = b.ty(scan.source).element();
    let narrow = |b: &mut Builder, index: &[Value]| {
        let wide = read(b, part, index);
        convert(b, wide, element)
    };
    (scan.source, if b.ty(part).element() == element { part } else { define(b, &sizes, narrow) })
}

/// For each place, the sum over the results that it is part of.
fn sum_back(b: &mut Builder, scan: &Scan, source: Value) -> Value {
    b.value(Scan { source, kind: AtomicKind::AddF, reverse: !scan.reverse, ..*scan })
}

/// `formula` on each element of some tensors, in their working type.
fn map<const N: usize>(
    b: &mut Builder,
    sizes: &[Size],
    tensors: [Value; N],
    formula: impl for<'a> FnOnce([Term<'a>; N]) -> Term<'a>,
) -> Value {
    define(b, sizes, |b, index| {
        let elements = tensors.map(|tensor| read(b, tensor, index)).map(|element| widen(b, element));
        with_terms(b, &elements, |terms| formula(std::array::from_fn(|position| terms[position])).value)
    })
}

/// An element that is not zero is divided out of each result. The first zero gets the products of the others, for as
/// long as it is the only one, and later zeros get nothing.
fn product(b: &mut Builder, scan: &Scan, sizes: &[Size], result: Value, cotangent: Value) -> Value {
    let source = map(b, sizes, [scan.source], |[x]| x.count(x.equals(0.0)));
    let zeros = b.value(Scan { source, kind: AtomicKind::AddF, ..*scan });
    let source = map(b, sizes, [scan.source], |[x]| x.but(1.0, x.equals(0.0)));
    let others = b.value(Scan { source, ..*scan });
    let terms = map(b, sizes, [cotangent, result], |[g, r]| g * r);
    let ordinary = sum_back(b, scan, terms);
    let terms =
        map(b, sizes, [cotangent, others, zeros], |[g, others, zeros]| (g * others).but(0.0, zeros.not_equal(1.0)));
    let lone = sum_back(b, scan, terms);
    map(b, sizes, [scan.source, ordinary, lone], |[x, ordinary, lone]| (ordinary / x).but(lone, x.equals(0.0)))
}

/// Each result passes its cotangent to the latest element that equals it, as in PyTorch's `cummax`.
fn extremum(b: &mut Builder, scan: &Scan, sizes: &[Size], result: Value, cotangent: Value) -> Value {
    let (kind, nowhere) =
        if scan.reverse { (AtomicKind::MinS, sizes[scan.axis]) } else { (AtomicKind::MaxS, Size::Static(-1)) };
    let source = define(b, sizes, |b, index| {
        let values = [read(b, scan.source, index), read(b, result, index)];
        let is_record = with_terms(b, &values, |terms| is_tie(scan.kind, terms[0], terms[1]).value);
        let nowhere = nowhere.value(b);
        let place = b.select(is_record, index[scan.axis], nowhere);
        b.cast_int(place, Type::I64)
    });
    let records = b.value(Scan { source, kind, ..*scan });
    let zeros = define(b, sizes, |b, _| b.zero(working(b.ty(result).element())));
    scatter(b, AtomicKind::AddF, zeros, sizes, |b, index| {
        let (value, record) = (read(b, cotangent, index), read(b, records, index));
        let mut update = [&[widen(b, value)], index].concat();
        update[1 + scan.axis] = b.cast_int(record, Type::INDEX);
        update
    })
}
