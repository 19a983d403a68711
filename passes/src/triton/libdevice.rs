//! Calls of NVIDIA's libdevice, as `math` and `arith` ops. A fast approximation gets the accurate function.

use std::f64::consts::FRAC_1_SQRT_2;

use tegula_dialects::arith::{self, Build, FloatPredicate, IntPredicate};
use tegula_dialects::{math, tt};
use tegula_ir::{Builder, Match, Pattern, Result, Rewrite, Type, Value, bail, ensure, patterns};

use super::expand::{clamp_numbers, high_product};

pub(super) fn patterns() -> Vec<Pattern<'static>> {
    patterns![call]
}

/// Builds a function of the operands, with a result of the type.
type Function = fn(&mut Builder, &[Value], Type) -> Value;

macro_rules! unary {
    ($op:path) => {
        |b, x, _| b.value(<$op>::new(x[0]))
    };
}

macro_rules! binary {
    ($op:path) => {
        |b, x, _| b.value(<$op>::new(x[0], x[1]))
    };
}

macro_rules! cast {
    ($op:path) => {
        |b, x, ty| b.value(<$op>::new(x[0], ty))
    };
}

/// A unary op, and then a cast.
macro_rules! then {
    ($op:path, $cast:path) => {
        |b, x, ty| {
            let value = b.value(<$op>::new(x[0]));
            b.value(<$cast>::new(value, ty))
        }
    };
}

/// Each function's names, without `__nv_`, `fast_` and the `f` of single precision; and its operands and result, with
/// `f` for floats and `i` for integers.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str, Function)] = &[
    ("exp", "ff", unary!(math::Exp)), ("exp2", "ff", unary!(math::Exp2)), ("expm1", "ff", unary!(math::ExpM1)),
    ("log", "ff", unary!(math::Log)), ("log2", "ff", unary!(math::Log2)), ("log10", "ff", unary!(math::Log10)),
    ("log1p", "ff", unary!(math::Log1p)), ("erf", "ff", unary!(math::Erf)), ("erfc", "ff", unary!(math::Erfc)),
    ("sin", "ff", unary!(math::Sin)), ("cos", "ff", unary!(math::Cos)), ("tan", "ff", unary!(math::Tan)),
    ("asin", "ff", unary!(math::Asin)), ("acos", "ff", unary!(math::Acos)), ("atan", "ff", unary!(math::Atan)),
    ("sinh", "ff", unary!(math::Sinh)), ("cosh", "ff", unary!(math::Cosh)), ("tanh", "ff", unary!(math::Tanh)),
    ("asinh", "ff", unary!(math::Asinh)), ("acosh", "ff", unary!(math::Acosh)), ("atanh", "ff", unary!(math::Atanh)),
    ("floor", "ff", unary!(math::Floor)), ("ceil", "ff", unary!(math::Ceil)), ("trunc", "ff", unary!(math::Trunc)),
    ("round", "ff", unary!(math::Round)), ("rint nearbyint", "ff", unary!(math::RoundEven)),
    ("sqrt fsqrt_rn dsqrt_rn", "ff", unary!(math::Sqrt)), ("rsqrt frsqrt_rn", "ff", unary!(math::Rsqrt)),
    ("cbrt", "ff", unary!(math::Cbrt)), ("fabs", "ff", unary!(math::AbsF)), ("abs llabs", "ii", unary!(math::AbsI)),
    ("pow", "fff", binary!(math::PowF)), ("atan2", "fff", binary!(math::Atan2)), ("fmod", "fff", binary!(arith::RemF)),
    ("copysign", "fff", binary!(math::CopySign)), ("fdivide fdiv_rn ddiv_rn", "fff", binary!(arith::DivF)),
    ("fadd_rn dadd_rn", "fff", binary!(arith::AddF)), ("fsub_rn dsub_rn", "fff", binary!(arith::SubF)),
    ("fmul_rn dmul_rn", "fff", binary!(arith::MulF)),
    ("fma fma_rn fmaf_rn", "ffff", |b, x, _| b.value(math::Fma::new(x[0], x[1], x[2]))),
    ("isnan isnand", "fi", then!(math::IsNaN, arith::ExtUI)), ("isinf isinfd", "fi", then!(math::IsInf, arith::ExtUI)),
    ("finite isfinited", "fi", then!(math::IsFinite, arith::ExtUI)),
    ("llrint float2int_rn float2ll_rn double2int_rn double2ll_rn", "fi", then!(math::RoundEven, arith::FPToSI)),
    ("float2int_rd float2ll_rd double2int_rd double2ll_rd", "fi", then!(math::Floor, arith::FPToSI)),
    ("float2int_ru float2ll_ru double2int_ru double2ll_ru", "fi", then!(math::Ceil, arith::FPToSI)),
    ("float2int_rz float2ll_rz double2int_rz double2ll_rz", "fi", cast!(arith::FPToSI)),
    ("float2uint_rn float2ull_rn double2uint_rn double2ull_rn", "fi", then!(math::RoundEven, arith::FPToUI)),
    ("float2uint_rd float2ull_rd double2uint_rd double2ull_rd", "fi", then!(math::Floor, arith::FPToUI)),
    ("float2uint_ru float2ull_ru double2uint_ru double2ull_ru", "fi", then!(math::Ceil, arith::FPToUI)),
    ("float2uint_rz float2ull_rz double2uint_rz double2ull_rz", "fi", cast!(arith::FPToUI)),
    ("llround", "fi", then!(math::Round, arith::FPToSI)), ("double2float_rn", "ff", cast!(arith::TruncF)),
    ("int2float_rn int2double_rn ll2float_rn ll2double_rn", "if", cast!(arith::SIToFP)),
    ("uint2float_rn uint2double_rn ull2float_rn ull2double_rn", "if", cast!(arith::UIToFP)),
    ("float_as_int float_as_uint double_as_longlong", "fi", cast!(arith::Bitcast)),
    ("int_as_float uint_as_float longlong_as_double", "if", cast!(arith::Bitcast)),
    ("popc popcll", "ii", |b, x, ty| { let count = b.value(math::CtPop::new(x[0])); b.cast_int(count, ty) }),
    ("clz clzll", "ii", |b, x, ty| { let count = b.value(math::Ctlz::new(x[0])); b.cast_int(count, ty) }),
    ("umulhi umul64hi", "iii", |b, x, _| high_product(b, x[0], x[1])), ("mulhi mul64hi", "iii", signed_high_product),
    ("frcp_rn drcp_rn", "ff", |b, x, ty| { let one = b.float(ty, 1.0); b.divf(one, x[0]) }),
    ("exp10", "ff", |b, x, ty| { let ten = b.float(ty, 10.0); b.value(math::PowF::new(ten, x[0])) }),
    ("powi", "fif", |b, x, ty| { let n = b.value(arith::SIToFP::new(x[1], ty)); b.value(math::PowF::new(x[0], n)) }),
    ("ffs ffsll", "ii", first_set_bit), ("brev brevll", "ii", reverse_bits), ("signbit signbitd", "fi", sign_bit),
    ("normcdf", "ff", normal_distribution), ("hypot", "fff", hypotenuse), ("ldexp scalbn", "fif", scale),
    ("nextafter", "fff", next_after), ("saturate", "ff", saturate),
];

fn call(m: Match, op: tt::ExternElementwise) -> Rewrite {
    match find(&op.symbol, &m.types(&op.sources), op.result) {
        Ok(function) => m.rewrite(|b| vec![function(b, &op.sources, op.result)]),
        Err(error) => m.refuse(error.message()),
    }
}

/// Calls the function of libdevice that has the name `symbol`, with or without `__nv_`.
pub fn libdevice(b: &mut Builder, symbol: &str, operands: &[Value], result: Type) -> Result<Value> {
    Ok(find(symbol, &b.types(operands), result)?(b, operands, result))
}

fn find(symbol: &str, operands: &[Type], result: Type) -> Result<Function> {
    let name = symbol.trim_start_matches("__nv_").trim_start_matches("fast_");
    let named = |name: &str| FUNCTIONS.iter().find(|(names, ..)| names.split(' ').any(|known| known == name));
    let Some(&(_, signature, function)) = named(name).or_else(|| named(name.strip_suffix('f')?)) else {
        bail!("the library function `{symbol}` is not supported")
    };
    let letter = |ty: &Type| match ty.element() {
        _ if ty.shape() != result.shape() => '?',
        element if element == Type::F32 || element == Type::F64 => 'f',
        element if element == Type::I32 || element == Type::I64 => 'i',
        _ => '?',
    };
    let fits = operands.iter().chain([&result]).map(letter).eq(signature.chars());
    ensure!(fits, "these are not the operand and result types of `{symbol}`");
    Ok(function)
}

fn width(ty: Type) -> u32 {
    ty.element().width().unwrap_or(64)
}

fn bits_of(b: &mut Builder, value: Value) -> Value {
    b.value(arith::Bitcast::new(value, b.ty(value).with_element(Type::int(width(b.ty(value))))))
}

/// The unsigned product's high half, less each factor whose partner is negative.
fn signed_high_product(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let (unsigned, top) = (high_product(b, x[0], x[1]), b.int(ty, i64::from(width(ty)) - 1));
    [(x[0], x[1]), (x[1], x[0])].into_iter().fold(unsigned, |high, (factor, partner)| {
        let sign = b.shrsi(partner, top);
        let excess = b.andi(factor, sign);
        b.subi(high, excess)
    })
}

fn saturate(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let [low, high] = [0.0, 1.0].map(|end| b.float(ty, end));
    clamp_numbers(b, x[0], low, high)
}

fn first_set_bit(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let [zero, one] = [0, 1].map(|number| b.int(b.ty(x[0]), number));
    let (zeros, is_empty) = (b.value(math::Cttz::new(x[0])), b.cmpi(IntPredicate::Eq, x[0], zero));
    let place = b.addi(zeros, one);
    let place = b.select(is_empty, zero, place);
    b.cast_int(place, ty)
}

/// Swaps neighbouring bits, then pairs, then nibbles, and so on.
fn reverse_bits(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    (0..width(ty).ilog2()).map(|level| 1 << level).fold(x[0], |word, run| {
        let (mask, run) = (b.int(ty, (u64::MAX / ((1 << run) + 1)) as i64), b.int(ty, run));
        let (low, high) = (b.andi(word, mask), b.shrui(word, run));
        let (raised, lowered) = (b.shli(low, run), b.andi(high, mask));
        b.ori(raised, lowered)
    })
}

fn sign_bit(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let bits = bits_of(b, x[0]);
    let zero = b.zero(b.ty(bits));
    let is_set = b.cmpi(IntPredicate::Slt, bits, zero);
    b.value(arith::ExtUI::new(is_set, ty))
}

fn normal_distribution(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let [factor, half] = [-FRAC_1_SQRT_2, 0.5].map(|number| b.float(ty, number));
    let scaled = b.mulf(x[0], factor);
    let twice = b.value(math::Erfc::new(scaled));
    b.mulf(twice, half)
}

/// `large * sqrt(1 + (small / large)^2)`, which overflows only if the answer does.
fn hypotenuse(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let [first, second] = [x[0], x[1]].map(|side| b.value(math::AbsF::new(side)));
    let (large, small) = (b.value(arith::MaximumF::new(first, second)), b.value(arith::MinNumF::new(first, second)));
    let (ratio, one) = (b.divf(small, large), b.float(ty, 1.0));
    // This turns the NaN of 0 / 0 and of inf / inf into 1.
    let ratio = b.value(arith::MinNumF::new(ratio, one));
    let square = b.value(math::Fma::new(ratio, ratio, one));
    let root = b.value(math::Sqrt::new(square));
    b.mulf(large, root)
}

/// `x * 2^n`, by three factors that are each a normal float.
fn scale(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let (bias, fraction) = if width(ty) == 32 { (127, 23) } else { (1023, 52) };
    let integers = ty.with_element(Type::int(width(ty)));
    let [low, high, fraction] = [1 - bias, bias, fraction].map(|number| b.int(integers, number));
    let (mut scaled, mut left) = (x[0], b.cast_int(x[1], integers));
    for _ in 0..3 {
        let raised = b.maxsi(left, low);
        let step = b.minsi(raised, high);
        let exponent = b.addi(step, high);
        let bits = b.shli(exponent, fraction);
        let factor = b.value(arith::Bitcast::new(bits, ty));
        (scaled, left) = (b.mulf(scaled, factor), b.subi(left, step));
    }
    scaled
}

/// Floats of one sign are ordered as their bits are, so the next one is a step of those.
fn next_after(b: &mut Builder, x: &[Value], ty: Type) -> Value {
    let (from, to, zero) = (x[0], x[1], b.zero(ty));
    let (is_zero, signed_zero) = (b.cmpf(FloatPredicate::Oeq, from, zero), b.value(math::CopySign::new(zero, to)));
    let start = b.select(is_zero, signed_zero, from);
    let bits = bits_of(b, start);
    let [none, up, down] = [0, 1, -1].map(|step| b.int(b.ty(bits), step));
    let (rises, is_negative) = (b.cmpf(FloatPredicate::Olt, from, to), b.cmpi(IntPredicate::Slt, bits, none));
    let grows = b.xori(rises, is_negative);
    let step = b.select(grows, up, down);
    let bits = b.addi(bits, step);
    let (stepped, differ) = (b.value(arith::Bitcast::new(bits, ty)), b.cmpf(FloatPredicate::One, from, to));
    let same_or_nan = b.value(arith::MaximumF::new(from, to));
    b.select(differ, stepped, same_or_nan)
}
