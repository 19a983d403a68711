//! `bf16` on a CPU. Most have no instructions for it, and LLVM would round each lane by calling a function.

use std::cell::RefCell;

use tegula_dialects::arith::{ExtF, ExtUI, Rounding, TruncF};
use tegula_ir::{Builder, Ir, Op, Type};

use super::formula::{Float, Integer};

/// Makes a conversion from `bf16`, or one from `f32` to the nearest `bf16`, out of integer ops.
pub(super) fn expand_conversion(ir: &mut Ir, op: Op) {
    let element = |value| ir.ty(value).element();
    let is_widening = ir.get::<ExtF>(op).is_some_and(|cast| element(cast.operand) == Type::BF16);
    let is_narrowing = ir.get::<TruncF>(op).is_some_and(|cast| {
        (element(cast.operand), cast.result.element()) == (Type::F32, Type::BF16)
            && cast.rounding.is_none_or(|rounding| rounding == Rounding::ToNearestEven)
    });
    if (is_widening || is_narrowing) && super::has_static_shape(ir, op) {
        let (operand, result) = (ir.operands(op)[0], element(ir.result(op)));
        let builder = RefCell::new(Builder::before(ir, op));
        let x = Float::new(&builder, operand);
        let converted = if is_widening { widen(x).convert(result) } else { narrow(x) };
        builder.borrow_mut().replace(op, &[converted.value]);
    }
}

fn widen(x: Float) -> Float {
    let bits: Integer = x.bits().cast(ExtUI::new, Type::I32);
    (bits << 16).reinterpret(Type::F32)
}

/// Adds just under half a unit, and one more to an odd number, so that ties go to even. That could carry a NaN over
/// into infinity, so a NaN is made quiet instead.
fn narrow(x: Float) -> Float {
    let bits = x.bits();
    let rounded = x.ne(x).select(bits | 1 << 22, bits + 0x7FFF + (bits >> 16 & 1));
    (rounded >> 16).resize(Type::I16).reinterpret(Type::BF16)
}
