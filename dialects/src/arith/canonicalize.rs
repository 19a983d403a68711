//! Rewrites that need a new op. Each shortens a chain or makes an op cheaper.
//!
//! A new integer op has no overflow flags: `(x + 1) - 1` may not wrap where `x + 1` does, and the reverse.

use tegula_ir::interp::Int;
use tegula_ir::{Attr, Canonicalize, Ir, Match, OpDef, Rewrite, Value};

use super::fold::{float, int, is_int, operands_of};
use super::*;

/// Implements [`Canonicalize`] from patterns, which are tried in turn.
macro_rules! canonicalizers {
    ($($($op:ident)|+ => $patterns:tt)+) => { $($(canonicalizers!(@one $op $patterns);)+)+ };
    (@one $op:ident [$($pattern:expr),+]) => {
        impl Canonicalize for $op {
            fn canonicalize(self, mut m: Match) -> Rewrite {
                $(if let done @ Some(_) = $pattern(m.attempt(), &self) { return done })+
                None
            }
        }
    };
}

pub(crate) use canonicalizers;

canonicalizers! {
    AddI | SubI => [merge_offsets]
    AndI | OrI => [merge_constants, meet_complement, combine_before_extending]
    MulI | MinSI | MaxSI | MinUI | MaxUI => [merge_constants]
    XOrI => [merge_constants, negate_comparison, combine_before_extending]
    AddUIExtended | MulSIExtended | MulUIExtended => [drop_unused_half]
    CmpF => [compare_as_integer]
    CmpI => [compare_with_constant_last, compare_before_extending]
    Select => [select_on_negation, select_twice, select_negation]
    ExtSI | ExtUI => [extend_once]
    TruncI => [truncate_once]
    ExtF => [widen_once]
    Bitcast => [bitcast_once]
    IndexCast => [cast_before_extending]
    IndexCastUI => [cast_before_adding_zeros]
    AddF => [add_negation]
    SubF => [subtract_negation]
    MulF => [cancel_negations]
    DivF => [divide_by_power_of_two, cancel_negations]
}

/// `offset + base`, or `offset - base`.
struct Offset {
    base: Value,
    is_negated: bool,
    offset: i64,
}

impl Offset {
    fn of(ir: &Ir, value: Value) -> Option<Self> {
        let form = |base, is_negated, constant, sign: i64| {
            Some(Self { base, is_negated, offset: int(ir, constant)?.signed().wrapping_mul(sign) })
        };
        if let Some([lhs, rhs]) = operands_of::<AddI>(ir, value) {
            return form(lhs, false, rhs, 1);
        }
        let [lhs, rhs] = operands_of::<SubI>(ir, value)?;
        form(lhs, false, rhs, -1).or_else(|| form(rhs, true, lhs, 1))
    }
}

/// `(x + 1) + 2` is `x + 3`, and likewise with a subtraction in either place.
fn merge_offsets<T>(m: Match, _: &T) -> Rewrite {
    let outer = Offset::of(&m, m.result())?;
    let inner = Offset::of(&m, outer.base).filter(|inner| precedes(&m, inner.base, outer.base))?;
    let offset = outer.offset.wrapping_add(if outer.is_negated { inner.offset.wrapping_neg() } else { inner.offset });
    let ty = m.ty(inner.base);
    m.rewrite(|b| {
        let offset = b.int(ty, offset);
        vec![if inner.is_negated == outer.is_negated { b.addi(inner.base, offset) } else { b.subi(offset, inner.base) }]
    })
}

/// Whether `source`, an operand of the op that gives `middle`, is not defined at or after it in the same block. That
/// can be only in unreachable code and graph regions, where shortening a chain that is a cycle would never end.
fn precedes(ir: &Ir, source: Value, middle: Value) -> bool {
    let Some((source, middle)) = ir.defining_op(source).zip(ir.defining_op(middle)) else { return true };
    ir.parent_block(source) != ir.parent_block(middle) || ir.is_before(source, middle)
}

/// `(x * 2) * 3` is `x * (2 * 3)`, for any associative op.
fn merge_constants<T: OpDef>(m: Match, _: &T) -> Rewrite {
    let [inner, second] = operands_of::<T>(&m, m.result())?;
    let [base, first] = operands_of::<T>(&m, inner)?;
    m.require(int(&m, first).is_some() && int(&m, second).is_some() && precedes(&m, base, inner))?;
    let kind = AtomicKind::of(&m, m.op())?;
    m.rewrite(|b| {
        let merged = kind.combine(b, first, second);
        vec![kind.combine(b, base, merged)]
    })
}

/// `x`, if `value` is `x` with every bit flipped.
pub(crate) fn complement(ir: &Ir, value: Value) -> Option<Value> {
    ir.def::<XOrI>(value).filter(|xor| is_int(ir, xor.rhs, -1) && precedes(ir, xor.lhs, value)).map(|xor| xor.lhs)
}

/// `x & !x` has no bit set, and `x | !x` has them all.
fn meet_complement<T: OpDef>(m: Match, _: &T) -> Rewrite {
    let [lhs, rhs] = operands_of::<T>(&m, m.result())?;
    m.require(complement(&m, lhs) == Some(rhs) || complement(&m, rhs) == Some(lhs))?;
    let (ty, bits) = (m.ty(lhs), if m.is::<OrI>(m.op()) { -1 } else { 0 });
    m.rewrite(|b| vec![b.int(ty, bits)])
}

/// A bitwise op on two like extensions is one extension of the op.
fn combine_before_extending<T: OpDef>(m: Match, _: &T) -> Rewrite {
    let wide = operands_of::<T>(&m, m.result())?;
    let ((lhs, is_signed), (rhs, is_rhs_signed)) = (extension(&m, wide[0])?, extension(&m, wide[1])?);
    m.require(m.ty(lhs) == m.ty(rhs) && is_signed == is_rhs_signed && wide.iter().all(|&value| m.has_one_use(value)))?;
    let (kind, ty) = (AtomicKind::of(&m, m.op())?, m.ty(m.result()));
    m.rewrite(|b| {
        let narrow = kind.combine(b, lhs, rhs);
        vec![if is_signed { b.value(ExtSI::new(narrow, ty)) } else { b.value(ExtUI::new(narrow, ty)) }]
    })
}

/// If nothing needs the bits that would wrap, the plain op will do.
fn drop_unused_half<T>(m: Match, _: &T) -> Rewrite {
    let (op, results, operands) = (m.op(), m.results(m.op()).to_vec(), m.operands(m.op()).to_vec());
    m.require(!m.is_used(results[1]))?;
    let kind = if m.is::<AddUIExtended>(op) { AtomicKind::AddI } else { AtomicKind::MulI };
    m.edit(|b| {
        let low = kind.combine(b, operands[0], operands[1]);
        b.replace_uses(results[0], low);
        b.erase(op);
    })
}

/// Comparing a constant with an integer that was converted exactly needs no floats: `(float)x < 2.5` is `x <= 2`.
fn compare_as_integer(m: Match, compare: &CmpF) -> Rewrite {
    let signed = m.def::<SIToFP>(compare.lhs).map(|cast| (cast.operand, true));
    let (source, is_signed) = signed.or_else(|| m.def::<UIToFP>(compare.lhs).map(|cast| (cast.operand, false)))?;
    let (bound, ty) = (float(&m, compare.rhs).filter(|bound| !bound.is_nan())?, m.ty(source));
    let digits = ty.element().width()?.checked_sub(is_signed.into())?;
    m.require(digits <= format(m.ty(compare.rhs)).precision())?;
    let (lowest, highest) = (if is_signed { -(1i64 << digits) } else { 0 }, (1i64 << digits) - 1);
    let [below, equal, above] = [-1.0, 0.0, 1.0].map(|x| compare.predicate.holds(x, 0.0));
    let outcomes = match () {
        () if bound < lowest as f64 => [above; 3],
        () if bound > highest as f64 => [below; 3],
        () => [below, if bound.fract() == 0.0 { equal } else { below }, above],
    };
    use IntPredicate::*;
    let candidates = if is_signed { [Eq, Ne, Slt, Sle, Sgt, Sge] } else { [Eq, Ne, Ult, Ule, Ugt, Uge] };
    let number = |bits| Int { bits, width: 8 };
    let predicate = candidates.into_iter().find(|each| [0, 1, 2].map(|x| each.holds(number(x), number(1))) == outcomes);
    let result = m.ty(m.result());
    m.rewrite(|b| {
        let Some(predicate) = predicate else { return vec![b.int(result, outcomes[0].into())] };
        let bound = b.int(ty, bound.floor() as i64);
        vec![b.cmpi(predicate, source, bound)]
    })
}

/// `!(a < b)` is `a >= b`.
fn negate_comparison(m: Match, _: &XOrI) -> Rewrite {
    let compare: CmpI = m.def(complement(&m, m.result())?)?;
    m.replace_with(CmpI { predicate: compare.predicate.negated(), ..compare })
}

fn compare_with_constant_last(m: Match, compare: &CmpI) -> Rewrite {
    m.require(m.constant(compare.lhs).is_some() && m.constant(compare.rhs).is_none())?;
    m.replace_with(CmpI::new(compare.predicate.swapped(), compare.rhs, compare.lhs))
}

/// Extending the sign keeps both orders, and extending with zeros keeps the unsigned one.
fn compare_before_extending(m: Match, compare: &CmpI) -> Rewrite {
    let ((lhs, is_signed), (rhs, is_rhs_signed)) = (extension(&m, compare.lhs)?, extension(&m, compare.rhs)?);
    m.require(m.ty(lhs) == m.ty(rhs) && is_signed == is_rhs_signed && (is_signed || !compare.predicate.is_signed()))?;
    m.replace_with(CmpI::new(compare.predicate, lhs, rhs))
}

/// `!c ? a : b` is `c ? b : a`.
fn select_on_negation(m: Match, select: &Select) -> Rewrite {
    let condition = complement(&m, select.condition)?;
    m.replace_with(Select::new(condition, select.false_value, select.true_value))
}

/// `c ? (c ? a : b) : d` is `c ? a : d`, and likewise in the other arm.
fn select_twice(m: Match, select: &Select) -> Rewrite {
    let skip = |arm, pick: fn(Select) -> Value| {
        let picked = m.def::<Select>(arm).filter(|inner| inner.condition == select.condition).map(pick);
        picked.filter(|&picked| precedes(&m, picked, arm)).unwrap_or(arm)
    };
    let yes = skip(select.true_value, |inner| inner.true_value);
    let no = skip(select.false_value, |inner| inner.false_value);
    m.require((yes, no) != (select.true_value, select.false_value))?;
    m.replace_with(Select::new(select.condition, yes, no))
}

/// `c ? false : true` is `!c`.
fn select_negation(m: Match, select: &Select) -> Rewrite {
    m.require(m.ty(select.condition) == m.ty(select.true_value))?;
    m.require(is_int(&m, select.true_value, 0) && is_int(&m, select.false_value, 1))?;
    m.replace_with(XOrI::new(select.condition, select.false_value))
}

/// The integer that `value` extends, and whether it does so by its sign.
fn extension(ir: &Ir, value: Value) -> Option<(Value, bool)> {
    let signed = ir.def::<ExtSI>(value).map(|inner| (inner.operand, true));
    signed.or_else(|| ir.def::<ExtUI>(value).map(|inner| (inner.operand, false)))
}

/// Replaces the matched cast with one from `source`.
fn resize(m: Match, source: Value, is_signed: bool) -> Rewrite {
    let ty = m.ty(m.result());
    m.require(m.ty(source) != ty)?;
    let adds_zeros = !is_signed && m.ty(source).element().width() < ty.element().width();
    m.rewrite(|b| vec![if adds_zeros { b.value(ExtUI::new(source, ty)) } else { b.cast_int(source, ty) }])
}

/// Two extensions are the first one, unless the second puts zeros above copies of the sign.
fn extend_once<T>(m: Match, _: &T) -> Rewrite {
    let (middle, is_outer_signed) = extension(&m, m.result())?;
    let (source, is_signed) = extension(&m, middle)?;
    m.require(is_outer_signed || !is_signed)?;
    resize(m, source, is_signed)
}

fn truncate_once(m: Match, truncation: &TruncI) -> Rewrite {
    let truncated = m.def::<TruncI>(truncation.operand).map(|inner| (inner.operand, true));
    let (source, is_signed) = truncated.or_else(|| extension(&m, truncation.operand))?;
    resize(m, source, is_signed)
}

/// Widening is exact, so two steps are one. Two narrowings are not, since each rounds.
fn widen_once(m: Match, widening: &ExtF) -> Rewrite {
    let inner: ExtF = m.def(widening.operand)?;
    m.replace_with(ExtF::new(inner.operand, widening.result))
}

fn bitcast_once(m: Match, cast: &Bitcast) -> Rewrite {
    let inner: Bitcast = m.def(cast.operand)?;
    m.require(precedes(&m, inner.operand, cast.operand))?;
    m.replace_with(Bitcast::new(inner.operand, cast.result))
}

fn cast_before_extending(m: Match, cast: &IndexCast) -> Rewrite {
    let inner: ExtSI = m.def(cast.operand)?;
    m.replace_with(IndexCast::new(inner.operand, cast.result))
}

fn cast_before_adding_zeros(m: Match, cast: &IndexCastUI) -> Rewrite {
    let inner: ExtUI = m.def(cast.operand)?;
    m.replace_with(IndexCastUI::new(inner.operand, cast.result))
}

/// `-a * -b` is `a * b`, and likewise for a quotient.
fn cancel_negations<T: OpDef>(m: Match, _: &T) -> Rewrite {
    let plain = |value| m.def::<NegF>(value).map(|inner| inner.operand).filter(|&inner| precedes(&m, inner, value));
    let (op, [lhs, rhs]) = (m.op(), operands_of::<T>(&m, m.result())?);
    let operands = [plain(lhs)?, plain(rhs)?];
    m.edit(|b| b.set_operands(op, &operands))
}

/// `a + -b` is `a - b`.
fn add_negation(m: Match, add: &AddF) -> Rewrite {
    let negation: NegF = m.def(add.rhs).filter(|inner: &NegF| precedes(&m, inner.operand, add.rhs))?;
    m.replace_with(SubF { lhs: add.lhs, rhs: negation.operand, fastmath: add.fastmath })
}

/// `a - -b` is `a + b`.
fn subtract_negation(m: Match, subtract: &SubF) -> Rewrite {
    let negation: NegF = m.def(subtract.rhs).filter(|inner: &NegF| precedes(&m, inner.operand, subtract.rhs))?;
    m.replace_with(AddF { lhs: subtract.lhs, rhs: negation.operand, fastmath: subtract.fastmath })
}

/// `x / 4.0` is exactly `x * 0.25`. The reciprocal must be normal, since a subnormal factor is slow.
fn divide_by_power_of_two(m: Match, divide: &DivF) -> Rewrite {
    let (divisor, ty) = (float(&m, divide.rhs)?, m.ty(divide.rhs));
    let (reciprocal, format) = (Attr::float(ty, divisor.recip()), format(ty));
    let is_power_of_two = divisor.is_normal() && divisor.to_bits() << 12 == 0;
    m.require(is_power_of_two && is_normal(reciprocal.as_float()?, format))?;
    m.rewrite(|b| {
        let rhs = b.value(Constant { value: reciprocal });
        vec![b.value(MulF { lhs: divide.lhs, rhs, fastmath: divide.fastmath })]
    })
}
