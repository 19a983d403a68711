//! Identities that need no new op, one a line. Constant operands are folded by running the op, so none is here.
//!
//! Each may turn poison into a number, and never the reverse. The traps are in the floats: `x + 0.0` is not `x` for
//! -0, `x * 0.0` is not 0 for NaN, and `maxnumf(x, -inf)` is not `x` for NaN. A commutative op has its constant on the
//! right by the time that it is folded.

use tegula_ir::constraint::bool_like;
use tegula_ir::interp::Int;
use tegula_ir::{Attr, Fold, Folded, Ir, OpDef, Type, Value, truncate};

use super::*;
use crate::ub::Poison;

/// Implements [`Fold`] from rules, of which the first that gives something wins.
macro_rules! folds {
    ($ir:ident; $($($op:ident)|+: $fields:tt => $rules:tt)+) => { $($(folds!(@one $ir $op $fields $rules);)+)+ };
    (@one $ir:ident $op:ident {$($field:ident),+} [$($rule:expr),+ $(,)?]) => {
        impl Fold for $op {
            #[allow(unused_variables, reason = "some rules look at no other op")]
            fn fold(&self, $ir: &Ir) -> Option<Folded> {
                let Self { $($field,)+ .. } = *self;
                $(if let Some(folded) = $rule { return Some(folded.into()) })+
                None
            }
        }
    };
}

pub(crate) use folds;

folds! { ir;
    AddI: { lhs, rhs } => [
        is_int(ir, rhs, 0).then_some(lhs),
        minuend(ir, lhs, rhs),
        minuend(ir, rhs, lhs),
    ]
    SubI: { lhs, rhs } => [
        is_int(ir, rhs, 0).then_some(lhs),
        (lhs == rhs).then(|| splat(ir.ty(lhs), 0)).flatten(),
        other_operand::<AddI>(ir, lhs, rhs),
        ir.def::<SubI>(rhs).filter(|inner| inner.lhs == lhs).map(|inner| inner.rhs),
    ]
    MulI: { lhs, rhs } => [is_int(ir, rhs, 1).then_some(lhs), is_int(ir, rhs, 0).then_some(rhs)]
    DivSI | CeilDivSI | FloorDivSI: { lhs, rhs } => [
        is_int(ir, rhs, 1).then_some(lhs),
        other_factor(ir, lhs, rhs, Overflow::NSW),
    ]
    DivUI | CeilDivUI: { lhs, rhs } => [is_int(ir, rhs, 1).then_some(lhs), other_factor(ir, lhs, rhs, Overflow::NUW)]
    RemSI | RemUI: { lhs, rhs } => [
        (is_int(ir, rhs, 1) || lhs == rhs).then(|| splat(ir.ty(lhs), 0)).flatten(),
        ir.def::<Self>(lhs).filter(|inner| inner.rhs == rhs).map(|_| lhs),
    ]
    ShLI | ShRSI | ShRUI: { lhs, rhs } => [(is_int(ir, rhs, 0) || is_int(ir, lhs, 0)).then_some(lhs)]
    XOrI: { lhs, rhs } => [
        is_int(ir, rhs, 0).then_some(lhs),
        (lhs == rhs).then(|| splat(ir.ty(lhs), 0)).flatten(),
        other_operand::<XOrI>(ir, lhs, rhs),
        other_operand::<XOrI>(ir, rhs, lhs),
    ]
    AndI: { lhs, rhs } => [lattice::<Self>(ir, lhs, rhs, AtomicKind::AndI, AtomicKind::OrI)]
    OrI: { lhs, rhs } => [lattice::<Self>(ir, lhs, rhs, AtomicKind::OrI, AtomicKind::AndI)]
    MinSI: { lhs, rhs } => [lattice::<Self>(ir, lhs, rhs, AtomicKind::MinS, AtomicKind::MaxS)]
    MaxSI: { lhs, rhs } => [lattice::<Self>(ir, lhs, rhs, AtomicKind::MaxS, AtomicKind::MinS)]
    MinUI: { lhs, rhs } => [lattice::<Self>(ir, lhs, rhs, AtomicKind::MinU, AtomicKind::MaxU)]
    MaxUI: { lhs, rhs } => [lattice::<Self>(ir, lhs, rhs, AtomicKind::MaxU, AtomicKind::MinU)]

    NegF: { operand } => [ir.def::<NegF>(operand).map(|inner| inner.operand)]
    AddF: { lhs, rhs, fastmath } => [is_zero(ir, rhs, -0.0, fastmath).then_some(lhs)]
    SubF: { lhs, rhs, fastmath } => [is_zero(ir, rhs, 0.0, fastmath).then_some(lhs)]
    MulF: { lhs, rhs, fastmath } => [
        is_float(ir, rhs, 1.0).then_some(lhs),
        (fastmath.contains(FastMath::NNAN | FastMath::NSZ) && is_zero(ir, rhs, 0.0, fastmath)).then_some(rhs),
    ]
    DivF: { lhs, rhs } => [is_float(ir, rhs, 1.0).then_some(lhs)]
    MinNumF | MaxNumF: { lhs, rhs } => [(lhs == rhs || float(ir, rhs).is_some_and(f64::is_nan)).then_some(lhs)]
    MinimumF: { lhs, rhs } => [(lhs == rhs || is_float(ir, rhs, f64::INFINITY)).then_some(lhs)]
    MaximumF: { lhs, rhs } => [(lhs == rhs || is_float(ir, rhs, f64::NEG_INFINITY)).then_some(lhs)]

    CmpI: { predicate, lhs, rhs } => [
        decide(ir, predicate, lhs, rhs).and_then(|holds| truth(ir, lhs, holds)),
        (predicate == IntPredicate::Ne && is_int(ir, rhs, 0)).then(|| unextended(ir, lhs)),
    ]
    CmpF: { predicate, lhs, rhs } => [{
        let is_decided = matches!(predicate, FloatPredicate::False | FloatPredicate::True)
            || [lhs, rhs].iter().any(|&operand| float(ir, operand).is_some_and(f64::is_nan));
        is_decided.then(|| truth(ir, lhs, predicate.holds(f64::NAN, 0.0))).flatten()
    }]
    Select: { condition, true_value, false_value } => [
        (true_value == false_value || is_int(ir, condition, 1)).then_some(true_value),
        is_int(ir, condition, 0).then_some(false_value),
        ir.def::<Poison>(false_value).map(|_| true_value),
        ir.def::<Poison>(true_value).map(|_| false_value),
        (is_int(ir, true_value, 1) && is_int(ir, false_value, 0)).then_some(condition),
        pick_among_compared(ir, condition, true_value, false_value),
    ]

    // A fold to a value of another type is ignored, so these need not check that the round trip is complete.
    TruncI: { operand } => [Some(unextended(ir, operand))]
    TruncF: { operand } => [ir.def::<ExtF>(operand).map(|inner| inner.operand)]
    Bitcast: { operand } => [Some(operand)]
    IndexCast | IndexCastUI: { operand } => [{
        let width = |value| ir.ty(value).element().width();
        ir.def::<Self>(operand).map(|inner| inner.operand).filter(|&source| width(source) <= width(operand))
    }]
}

/// The value of an integer constant or splat of at most 64 bits.
pub(crate) fn int(ir: &Ir, value: Value) -> Option<Int> {
    let element = ir.ty(value).element();
    let width = element.width().filter(|&width| element.is_int_or_index() && width <= 64)?;
    Some(Int { bits: ir.constant(value)?.as_bits()?, width })
}

pub(crate) fn is_int(ir: &Ir, value: Value, expected: i64) -> bool {
    int(ir, value).is_some_and(|int| int.bits == truncate(expected as u64, int.width))
}

/// The value of a float constant or splat.
pub(crate) fn float(ir: &Ir, value: Value) -> Option<f64> {
    ir.constant(value)?.as_float()
}

/// Compares bits, so that the two zeros differ.
pub(crate) fn is_float(ir: &Ir, value: Value, expected: f64) -> bool {
    float(ir, value).is_some_and(|float| float.to_bits() == expected.to_bits())
}

fn is_zero(ir: &Ir, value: Value, zero: f64, fastmath: FastMath) -> bool {
    is_float(ir, value, zero) || (fastmath.contains(FastMath::NSZ) && is_float(ir, value, -zero))
}

/// A splat, unless the shape is dynamic.
fn splat(ty: Type, bits: u64) -> Option<Attr> {
    ty.element_count().map(|_| Attr::bits(ty, bits))
}

fn truth(ir: &Ir, compared: Value, holds: bool) -> Option<Attr> {
    splat(bool_like(ir.ty(compared))?, holds.into())
}

/// `a`, if `difference` is `a - subtrahend`.
fn minuend(ir: &Ir, difference: Value, subtrahend: Value) -> Option<Value> {
    ir.def::<SubI>(difference).filter(|inner| inner.rhs == subtrahend).map(|inner| inner.lhs)
}

/// The operands of the binary op `T`, if one defines `value`.
pub(super) fn operands_of<T: OpDef>(ir: &Ir, value: Value) -> Option<[Value; 2]> {
    ir.operands(ir.defining_op(value).filter(|&op| ir.is::<T>(op))?).try_into().ok()
}

/// `a`, if `value` is `T(a, known)` or `T(known, a)`.
fn other_operand<T: OpDef>(ir: &Ir, value: Value, known: Value) -> Option<Value> {
    let [lhs, rhs] = operands_of::<T>(ir, value)?;
    if rhs == known { Some(lhs) } else { (lhs == known).then_some(rhs) }
}

fn other_factor(ir: &Ir, product: Value, known: Value, promise: Overflow) -> Option<Value> {
    ir.def::<MulI>(product).filter(|inner| inner.flags.contains(promise))?;
    other_operand::<MulI>(ir, product, known)
}

/// The laws of `and`, `or`, `min` and `max`: each is idempotent, and is absorbed by the identity of its dual.
fn lattice<T: OpDef>(ir: &Ir, lhs: Value, rhs: Value, kind: AtomicKind, dual: AtomicKind) -> Option<Value> {
    let is_identity_of =
        |kind: AtomicKind| int(ir, rhs).is_some() && ir.constant(rhs) == Some(&kind.identity(ir.ty(rhs)));
    if lhs == rhs || is_identity_of(kind) || other_operand::<T>(ir, lhs, rhs).is_some() {
        return Some(lhs);
    }
    (is_identity_of(dual) || other_operand::<T>(ir, rhs, lhs).is_some()).then_some(rhs)
}

/// What a comparison gives whatever `lhs` is. An order that treats both ends of the range alike treats all of it so.
fn decide(ir: &Ir, predicate: IntPredicate, lhs: Value, rhs: Value) -> Option<bool> {
    if lhs == rhs {
        let any = Int { bits: 0, width: 1 };
        return Some(predicate.holds(any, any));
    }
    let bound = int(ir, rhs).filter(|_| !matches!(predicate, IntPredicate::Eq | IntPredicate::Ne))?;
    let lowest = if predicate.is_signed() { 1 << bound.width.checked_sub(1)? } else { 0u64 };
    let holds_at = |bits| predicate.holds(Int { bits: truncate(bits, bound.width), ..bound }, bound);
    (holds_at(lowest) == holds_at(lowest.wrapping_sub(1))).then(|| holds_at(lowest))
}

/// The integer that `value` is an extension of, or else `value` itself.
fn unextended(ir: &Ir, value: Value) -> Value {
    let signed = ir.def::<ExtSI>(value).map(|inner| inner.operand);
    signed.or_else(|| ir.def::<ExtUI>(value).map(|inner| inner.operand)).unwrap_or(value)
}

/// `a == b ? a : b` is `b`, and `a != b ? a : b` is `a`.
fn pick_among_compared(ir: &Ir, condition: Value, yes: Value, no: Value) -> Option<Value> {
    other_operand::<CmpI>(ir, condition, yes).filter(|&other| other == no)?;
    match ir.def::<CmpI>(condition)?.predicate {
        IntPredicate::Eq => Some(no),
        IntPredicate::Ne => Some(yes),
        _ => None,
    }
}
