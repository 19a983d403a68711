//! Makes arithmetic total. Triton's kernels compute on masked lanes too, where a divisor may be zero, a shift too long
//! or a float no number, and then discard the result, perhaps by multiplying it by zero. So none of these may trap or
//! give poison. Constants that are safe need no guard, and a splat is guarded as a scalar.

use tegula_dialects::arith::{self, Build, IntPredicate};
use tegula_dialects::tile;
use tegula_ir::{Builder, Ir, Op, Value};

use super::expand::clamp_numbers;
use super::spread;

pub(super) fn make_total(ir: &mut Ir) {
    for op in ir.all_ops() {
        let b = &mut Builder::before(ir, op);
        match () {
            () if b.is::<arith::DivSI>(op) || b.is::<arith::RemSI>(op) => guard_division(b, op, true),
            () if b.is::<arith::DivUI>(op) || b.is::<arith::RemUI>(op) => guard_division(b, op, false),
            () if b.is::<arith::ShLI>(op) || b.is::<arith::ShRUI>(op) || b.is::<arith::ShRSI>(op) => guard_shift(b, op),
            () if b.is::<arith::FPToSI>(op) => saturate(b, op, true),
            () if b.is::<arith::FPToUI>(op) => saturate(b, op, false),
            () => {}
        }
    }
}

/// Applies elementwise `compute` to `value`, beneath any splat or broadcast.
fn on_distinct(b: &mut Builder, value: Value, compute: &dyn Fn(&mut Builder, Value) -> Value) -> Value {
    if let Some(splat) = b.def::<tile::Splat>(value) {
        let scalar = compute(b, splat.value);
        return spread(b, scalar, splat.result);
    }
    let Some(broadcast) = b.def::<tile::Broadcast>(value) else { return compute(b, value) };
    let thin = compute(b, broadcast.source);
    b.value(tile::Broadcast::new(b, thin, broadcast.result.shape()))
}

fn constant(ir: &Ir, value: Value) -> Option<i64> {
    ir.constant(ir.def::<tile::Splat>(value).map_or(value, |splat| splat.value))?.as_int()
}

/// Makes a quotient divide by 1 in place of 0 and -1. One by -1 then gets its sign from the dividend.
fn guard_division(b: &mut Builder, op: Op, is_signed: bool) {
    let &[dividend, divisor] = b.operands(op) else { return };
    if constant(b, divisor).is_some_and(|divisor| divisor != 0 && !(is_signed && divisor == -1)) {
        return;
    }
    let is_remainder = b.is::<arith::RemSI>(op) || b.is::<arith::RemUI>(op);
    let safe = on_distinct(b, divisor, &|b, divisor| {
        if let Some(width @ 2..=64) = b.ty(divisor).element().width().filter(|_| is_remainder) {
            return safe_modulus(b, divisor, width, is_signed);
        }
        let one = b.int(b.ty(divisor), 1);
        if !is_signed {
            return b.value(arith::MaxUI::new(divisor, one));
        }
        let next = b.addi(divisor, one);
        let traps = b.cmpi(IntPredicate::Ule, next, one);
        b.select(traps, one, divisor)
    });
    b.set_operand(op, 1, safe);
    if b.is::<arith::DivSI>(op) {
        let sign = on_distinct(b, divisor, &|b, divisor| {
            let [minus_one, one] = [-1, 1].map(|sign| b.int(b.ty(divisor), sign));
            let negates = b.cmpi(IntPredicate::Eq, divisor, minus_one);
            b.select(negates, minus_one, one)
        });
        let signed = b.muli(dividend, sign);
        b.set_operand(op, 0, signed);
    }
}

/// A modulus that gives the same remainders as `divisor` and is neither 0 nor -1. A power of two that divides the
/// divisor divides it too, short of the very largest, which is what shows that remainders come in runs.
fn safe_modulus(b: &mut Builder, divisor: Value, width: u32, is_signed: bool) -> Value {
    let [zero, large] = [0, 1 << (width - 2)].map(|number| b.int(b.ty(divisor), number));
    let mut magnitude = divisor;
    if is_signed {
        let negated = b.subi(zero, divisor);
        magnitude = b.maxsi(divisor, negated);
    }
    let is_zero = b.cmpi(IntPredicate::Eq, divisor, zero);
    b.select(is_zero, large, magnitude)
}

/// Makes a shift by the width or more move every bit out, as it does on a GPU.
fn guard_shift(b: &mut Builder, op: Op) {
    let &[value, amount] = b.operands(op) else { return };
    let last = i64::from(b.ty(value).element().width().unwrap_or(64)) - 1;
    if constant(b, amount).is_some_and(|amount| (0..=last).contains(&amount)) {
        return;
    }
    let clamped = on_distinct(b, amount, &|b, amount| {
        let last = b.int(b.ty(amount), last);
        b.value(arith::MinUI::new(amount, last))
    });
    b.set_operand(op, 1, clamped);
    if !b.is::<arith::ShRSI>(op) {
        let (fits, nothing) = (b.cmpi(IntPredicate::Eq, amount, clamped), b.zero(b.ty(value)));
        let kept = b.select(fits, value, nothing);
        b.set_operand(op, 0, kept);
    }
}

/// Clamps a float to the range of the integer that it becomes.
fn saturate(b: &mut Builder, op: Op, is_signed: bool) {
    let (value, result) = (b.operands(op)[0], b.ty(b.result(op)).element());
    let (Some(format), Some(width)) = (b.ty(value).element().float_kind(), result.width()) else { return };
    let bound = f64::from(width - u32::from(is_signed)).exp2();
    // The float before the bound, which is the largest finite one if the bound is out of the format's range.
    let high = format.decode(format.encode(bound) - 1);
    let low =
        if is_signed { if format.decode(format.encode(bound)).is_finite() { -bound } else { -high } } else { 0.0 };
    let [low, high] = [low, high].map(|limit| b.float(b.ty(value), limit));
    let clamped = clamp_numbers(b, value, low, high);
    b.set_operand(op, 0, clamped);
}
