//! The formulas that use a GPU's own approximate instructions, which take one scalar `f32`.
//!
//! An op with the flag `afn` becomes little more than the instruction. Without it, the error bounds of the portable
//! formulas still hold, but for the instruction's own error.

use std::cell::RefCell;
use std::f64::consts::LOG2_E;

use tegula_dialects::arith::{self, CmpF, FastMath, FloatPredicate, MaximumF, MinimumF, Select};
use tegula_dialects::llvm::{Approximation, CallIntrinsic};
use tegula_dialects::math;
use tegula_ir::{Attr, Builder, Ir, Op, OpDef, OpInfo, Type};

use super::Formula::{self, Binary, Unary};
use super::exponential::{ERF_SHAPE, TANH_SHAPE, saturating};
use super::formula::{Float, Mask, Operand, Precise};
use crate::fast_math;

/// What `afn` allows.
static ROUGH: &[(&OpInfo, Formula)] = &[
    (math::Exp::INFO, Unary(|x| call(Approximation::FlushedExp2, [x * LOG2_E]))),
    (math::Exp2::INFO, Unary(|x| call(Approximation::FlushedExp2, [x]))),
    (math::Sqrt::INFO, Unary(|x| call(Approximation::Sqrt, [x]))),
    (math::Rsqrt::INFO, Unary(|x| call(Approximation::Rsqrt, [x]))),
    (arith::DivF::INFO, Binary(|x, y| call(Approximation::Divide, [x, y]))),
];

static CLOSE: &[(&OpInfo, Formula)] = &[
    (math::Exp::INFO, Unary(exp)),
    (math::Exp2::INFO, Unary(|x| call(Approximation::Exp2, [x]))),
    (math::Erf::INFO, Unary(|x| saturating(x, ERF_SHAPE, bounded_ratio))),
    (math::Tanh::INFO, Unary(|x| saturating(x, TANH_SHAPE, bounded_ratio))),
];

/// The GPU's own formula for the op, if it has one.
pub(super) fn formula(ir: &Ir, op: Op) -> Option<Formula> {
    let find = |table: &[(&OpInfo, Formula)]| table.iter().find(|(kind, _)| *kind == ir.info(op)).map(|entry| entry.1);
    let formula = find(ROUGH).filter(|_| fast_math::flags(ir, op).contains(FastMath::AFN)).or_else(|| find(CLOSE))?;
    [Type::F32, Type::F16, Type::BF16].contains(&ir.ty(ir.result(op))).then_some(formula)
}

fn call<const N: usize>(function: Approximation, operands: [Float; N]) -> Float {
    operands[0].build(CallIntrinsic::approximate(function, &operands.map(|operand| operand.value)))
}

/// Rounding `x log2 e` alone would cost up to 64 ULP, so what it loses is multiplied back.
fn exp(x: Float) -> Float {
    let x = x.clamp((-128.0).like(x), 128.0.like(x));
    let (power, (high, low)) = (x * LOG2_E, Precise::LN_2.split(-1.0, x));
    call(Approximation::Exp2, [power]) * (power.fma(low, power.fma(high, x)) + 1.0)
}

fn bounded_ratio<'f>(numerator: Float<'f>, denominator: Float<'f>) -> Float<'f> {
    call(Approximation::BoundedDivide, [numerator, denominator])
}

/// Makes a conversion between a float and an `i1` out of a comparison or a select. LLVM's PTX for the first tests
/// whether the float is zero, and for the second it may lose the sign.
pub(super) fn expand_bit_conversion(ir: &mut Ir, op: Op) {
    let is_bit = |value| ir.ty(value).element() == Type::I1;
    let to_bit = (ir.is::<arith::FPToSI>(op) || ir.is::<arith::FPToUI>(op)) && is_bit(ir.result(op));
    let from_bit = ir.is::<arith::SIToFP>(op) && is_bit(ir.operands(op)[0]);
    if !(to_bit || from_bit) || !super::has_static_shape(ir, op) {
        return;
    }
    let (operand, ty) = (ir.operands(op)[0], ir.ty(ir.result(op)));
    let builder = RefCell::new(Builder::before(ir, op));
    let converted = if to_bit {
        Float::new(&builder, operand).abs().ge(1.0).value
    } else {
        let zero = Float::new(&builder, builder.borrow_mut().value(arith::Constant { value: Attr::bits(ty, 0) }));
        Mask::new(&builder, operand).select(-1.0, zero).value
    };
    builder.borrow_mut().replace(op, &[converted]);
}

/// The formulas bound a number by a comparison and a select, as suits x86. A GPU has one instruction for that, which is
/// the same unless the bound is zero or NaN.
pub(super) fn fuse_bound(ir: &mut Ir, op: Op) -> Option<()> {
    let select: Select = ir.get(op).filter(|_| ir.ty(ir.result(op)) == Type::F32)?;
    let CmpF { predicate, lhs: number, rhs: bound, .. } = ir.def(select.condition)?;
    let limit = f32::from_bits(ir.constant(bound)?.as_bits()? as u32);
    let is_bound = ir.operands(op)[1..] == [bound, number] && limit.abs() > 0.0;
    let b = &mut Builder::before(ir, op);
    let fused = match predicate {
        FloatPredicate::Ogt if is_bound => b.value(MinimumF::new(number, bound)),
        FloatPredicate::Olt if is_bound => b.value(MaximumF::new(number, bound)),
        _ => return None,
    };
    b.replace(op, &[fused]);
    Some(())
}
