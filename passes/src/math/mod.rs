//! `expand-math`: elementary functions as inline arithmetic.
//!
//! Every expansion is branch-free and elementwise, so one formula serves scalars, vectors and tensors, and it holds
//! over the whole range. `docs/math.md` has the error bounds, and the tests read them from there.
//!
//! ```mlir
//! %y = math.rsqrt %x : vector<8xf16>
//! // becomes
//! %0 = arith.extf %x : vector<8xf16> to vector<8xf32>
//! %1 = math.sqrt %0 : vector<8xf32>
//! %2 = arith.divf %one, %1 : vector<8xf32>
//! %y = arith.truncf %2 : vector<8xf32> to vector<8xf16>
//! ```

mod bfloat;
mod coefficients;
mod exponential;
mod formula;
mod gpu;
mod logarithm;
mod power;
#[cfg(test)]
mod tests;
mod trigonometry;

use std::cell::RefCell;

use tegula_dialects::{arith, math};
use tegula_ir::{Builder, Diagnostic, Ir, Op, OpDef, OpInfo, OptionValue, Result, Type, ops, pass};

use self::formula::{Float, Integer, Mask};

/// The kind of device that expanded code will run on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Cpu,
    Gpu,
}

impl OptionValue for Target {
    fn parse(text: &str) -> Result<Self> {
        match text {
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            _ => Err(Diagnostic::new(format!("expected `cpu` or `gpu`, found `{text}`"))),
        }
    }

    fn placeholder() -> String {
        "cpu|gpu".into()
    }
}

/// Expands `math` ops and `arith.remf` into inline, branch-free arithmetic.
///
/// Ops that are instructions, such as `math.sqrt` and `math.fma`, stay. For a CPU it also computes `bf16` in `f32`.
/// For a GPU, the flag `afn` picks the approximate instructions.
#[pass("expand-math")]
pub(crate) fn expand_math(
    ir: &mut Ir,
    /// The device: a CPU can leave some ops to the C library, and a GPU has none.
    #[default("cpu")]
    target: Target,
) -> Result {
    expand(ir, target)
}

fn expand(ir: &mut Ir, target: Target) -> Result {
    for op in ir.all::<math::SinCos>() {
        let Some(math::SinCos { operand, fastmath }) = ir.get(op) else { continue };
        let mut b = Builder::before(ir, op);
        let both = [b.value(math::Sin { operand, fastmath }), b.value(math::Cos { operand, fastmath })];
        ir.replace(op, &both);
    }
    for op in ir.all_ops() {
        match Formula::of(ir, op, target) {
            Some(_) if target == Target::Cpu && is_left_to_libm(ir, op) => {}
            Some(formula) => formula.replace(ir, op)?,
            None if target == Target::Cpu && is_bfloat_arithmetic(ir, op) => compute_in_single(ir, op),
            None => {}
        }
    }
    match target {
        Target::Cpu => ir.all_ops().into_iter().for_each(|op| bfloat::expand_conversion(ir, op)),
        Target::Gpu => {
            ir.all::<arith::Select>().into_iter().for_each(|op| _ = gpu::fuse_bound(ir, op));
            ir.all_ops().into_iter().for_each(|op| gpu::expand_bit_conversion(ir, op));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Formula {
    Unary(for<'f> fn(Float<'f>) -> Float<'f>),
    Binary(for<'f> fn(Float<'f>, Float<'f>) -> Float<'f>),
    Class(for<'f> fn(Float<'f>, f64) -> Mask<'f>),
    Clamp,
    FloatToInteger,
    IntegerToInteger,
}

macro_rules! formulas {
    ($($op:ty => $formula:expr,)+) => {
        static FORMULAS: &[(&OpInfo, Formula)] = {
            use Formula::*;
            &[$((<$op>::INFO, $formula)),+]
        };
    };
}

formulas! {
    math::Exp => Unary(exponential::exp),
    math::Exp2 => Unary(exponential::exp2),
    math::ExpM1 => Unary(exponential::expm1),
    math::Sinh => Unary(exponential::sinh),
    math::Cosh => Unary(exponential::cosh),
    math::Tanh => Unary(exponential::tanh),
    math::Erf => Unary(exponential::erf),
    math::Erfc => Unary(exponential::erfc),
    math::Log => Unary(logarithm::log),
    math::Log2 => Unary(logarithm::log2),
    math::Log10 => Unary(logarithm::log10),
    math::Log1p => Unary(logarithm::log1p),
    math::Asinh => Unary(logarithm::asinh),
    math::Acosh => Unary(logarithm::acosh),
    math::Atanh => Unary(logarithm::atanh),
    math::Sin => Unary(trigonometry::sin),
    math::Cos => Unary(trigonometry::cos),
    math::Tan => Unary(trigonometry::tan),
    math::Asin => Unary(trigonometry::asin),
    math::Acos => Unary(trigonometry::acos),
    math::Atan => Unary(trigonometry::atan),
    math::Atan2 => Binary(trigonometry::atan2),
    math::Rsqrt => Unary(power::rsqrt),
    math::Cbrt => Unary(power::cbrt),
    math::PowF => Binary(power::powf),
    arith::RemF => Binary(power::remf),
    math::FPowI => FloatToInteger,
    math::IPowI => IntegerToInteger,
    math::IsNaN => Class(|x, _| x.ne(x)),
    math::IsInf => Class(|x, _| x.abs().eq(f64::INFINITY)),
    math::IsFinite => Class(|x, _| x.abs().lt(f64::INFINITY)),
    math::IsNormal => Class(|x, least_normal| x.abs().ge(least_normal) & x.abs().lt(f64::INFINITY)),
    math::ClampF => Clamp,
}

impl Formula {
    fn of(ir: &Ir, op: Op, target: Target) -> Option<Self> {
        let portable = || FORMULAS.iter().find(|(kind, _)| *kind == ir.info(op)).map(|&(_, formula)| formula);
        (target == Target::Gpu).then(|| gpu::formula(ir, op)).flatten().or_else(portable)
    }

    fn replace(self, ir: &mut Ir, op: Op) -> Result {
        let is_unusual = |&operand| !ir.ty(operand).is_computable();
        if !has_static_shape(ir, op) || ir.operands(op).iter().any(is_unusual) {
            let message = format!("`{}` can be expanded only on static shapes of common number types", ir.name(op));
            return Err(ir.error(op, message));
        }
        let operands = ir.operands(op).to_vec();
        let element = ir.ty(operands[0]).element();
        let builder = RefCell::new(Builder::before(ir, op));
        let working = if element == Type::F64 { Type::F64 } else { Type::F32 };
        let float = |n: usize| Float::new(&builder, operands[n]).convert(working);
        let integer = |n: usize| Integer::new(&builder, operands[n]);
        let value = match self {
            Self::Unary(formula) => formula(float(0)).convert(element).value,
            Self::Binary(formula) => formula(float(0), float(1)).convert(element).value,
            Self::Clamp => float(0).clamp(float(1), float(2)).convert(element).value,
            Self::Class(test) => {
                let format = element.float_kind().expect("only floats have classes");
                test(float(0), format.decode(1 << (format.precision() - 1))).value
            }
            Self::FloatToInteger => power::fpowi(float(0), integer(1)).convert(element).value,
            Self::IntegerToInteger => power::ipowi(integer(0), integer(1)).value,
        };
        builder.borrow_mut().replace(op, &[value]);
        Ok(())
    }
}

/// Whether the op becomes a formula of many instructions.
pub(crate) fn is_expanded(ir: &Ir, op: Op) -> bool {
    matches!(Formula::of(ir, op, Target::Cpu), Some(Formula::Unary(_) | Formula::Binary(_)))
}

/// A constant needs a static shape.
fn has_static_shape(ir: &Ir, op: Op) -> bool {
    ir.ty(ir.result(op)).element_count().is_some()
}

/// To cover the whole range without a branch, these take far more steps than the C library takes for ordinary inputs.
fn is_left_to_libm(ir: &Ir, op: Op) -> bool {
    let is_circular = ir.is::<math::Sin>(op) || ir.is::<math::Cos>(op) || ir.is::<math::Tan>(op);
    ir.is::<arith::RemF>(op) || (is_circular && ir.ty(ir.result(op)).element() == Type::F64)
}

/// Whether the op is on `bf16`, and gives the same if it is done in `f32` and rounded again.
fn is_bfloat_arithmetic(ir: &Ir, op: Op) -> bool {
    use arith::{AddF, CmpF, DivF, MaxNumF, MaximumF, MinNumF, MinimumF, MulF, SubF};
    use math::{Ceil, Floor, Round, RoundEven, Sqrt, Trunc};
    static KINDS: &[&OpInfo] = ops![
        AddF, SubF, MulF, DivF, CmpF, MinNumF, MaxNumF, MinimumF, MaximumF, Sqrt, Ceil, Floor, Round, RoundEven, Trunc
    ];
    KINDS.contains(&ir.info(op)) && ir.ty(ir.operands(op)[0]).element() == Type::BF16
}

fn compute_in_single(ir: &mut Ir, op: Op) {
    let (mut state, ty) = (ir.state(op), ir.ty(ir.result(op)));
    let mut b = Builder::before(ir, op);
    for operand in &mut state.operands {
        let single = b.ty(*operand).with_element(Type::F32);
        *operand = b.value(arith::ExtF::new(*operand, single));
    }
    let is_float = ty.element().is_float();
    if is_float {
        state.results[0] = ty.with_element(Type::F32);
    }
    let widened = b.create(state);
    let result = b.result(widened);
    let result = if is_float { b.value(arith::TruncF::new(result, ty)) } else { result };
    b.replace(op, &[result]);
}
