//! Functions of floats.

use tegula_ir::constraint::{FLOAT_LIKE, INT_LIKE, bool_like};
use tegula_ir::{Env, Eval, Evaluated, FloatKind, Flow, Ir, Op, Result, Value, Verify, ensure, op, sign_extend};

use crate::arith::{FastMath, float_ops, format, is_normal, maximum, minimum, sign_bit};

float_ops! {
    "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" "%0" {operand}
    /// Clears the sign bit.
    AbsF "math.absf" on_bits(|[x], format| x & !sign_bit(format));
    /// Rounds up to an integer.
    Ceil "math.ceil" on_floats(|[x]| x.ceil());
    /// Rounds down to an integer.
    Floor "math.floor" on_floats(|[x]| x.floor());
    /// Rounds to the nearest integer, with ties away from zero.
    Round "math.round" on_floats(|[x]| x.round());
    /// Rounds to the nearest integer, with ties to even.
    RoundEven "math.roundeven" on_floats(|[x]| x.round_ties_even());
    /// Rounds toward zero to an integer.
    Trunc "math.trunc" on_floats(|[x]| x.trunc());
    /// The square root, correctly rounded.
    Sqrt "math.sqrt" on_floats(|[x]| x.sqrt());
    /// The reciprocal of the square root.
    Rsqrt "math.rsqrt" on_floats(|[x]| x.sqrt().recip());
    /// The cube root.
    Cbrt "math.cbrt" on_floats(|[x]| libm::cbrt(x));
    /// e to the power of the operand.
    Exp "math.exp" on_floats(|[x]| libm::exp(x));
    /// 2 to the power of the operand.
    Exp2 "math.exp2" on_floats(|[x]| libm::exp2(x));
    /// `exp(x) - 1`, accurate near zero.
    ExpM1 "math.expm1" on_floats(|[x]| libm::expm1(x));
    /// The natural logarithm.
    Log "math.log" on_floats(|[x]| libm::log(x));
    /// The logarithm to base 2.
    Log2 "math.log2" on_floats(|[x]| libm::log2(x));
    /// The logarithm to base 10.
    Log10 "math.log10" on_floats(|[x]| libm::log10(x));
    /// `log(1 + x)`, accurate near zero.
    Log1p "math.log1p" on_floats(|[x]| libm::log1p(x));
    /// The error function.
    Erf "math.erf" on_floats(|[x]| libm::erf(x));
    /// `1 - erf(x)`, accurate where that is small.
    Erfc "math.erfc" on_floats(|[x]| libm::erfc(x));
    /// The sine of an angle in radians.
    Sin "math.sin" on_floats(|[x]| libm::sin(x));
    /// The cosine of an angle in radians.
    Cos "math.cos" on_floats(|[x]| libm::cos(x));
    /// The tangent of an angle in radians.
    Tan "math.tan" on_floats(|[x]| libm::tan(x));
    /// The inverse sine.
    Asin "math.asin" on_floats(|[x]| libm::asin(x));
    /// The inverse cosine.
    Acos "math.acos" on_floats(|[x]| libm::acos(x));
    /// The inverse tangent.
    Atan "math.atan" on_floats(|[x]| libm::atan(x));
    /// The hyperbolic sine.
    Sinh "math.sinh" on_floats(|[x]| libm::sinh(x));
    /// The hyperbolic cosine.
    Cosh "math.cosh" on_floats(|[x]| libm::cosh(x));
    /// The hyperbolic tangent.
    Tanh "math.tanh" on_floats(|[x]| libm::tanh(x));
    /// The inverse hyperbolic sine.
    Asinh "math.asinh" on_floats(|[x]| libm::asinh(x));
    /// The inverse hyperbolic cosine.
    Acosh "math.acosh" on_floats(|[x]| if x < 1.0 { f64::NAN } else { libm::acosh(x) });
    /// The inverse hyperbolic tangent.
    Atanh "math.atanh" on_floats(|[x]| libm::atanh(x));
}

float_ops! {
    "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" "%0, %1" {lhs, rhs}
    /// The first operand with the sign bit of the second.
    CopySign "math.copysign" on_bits(|[x, y], format| x & !sign_bit(format) | y & sign_bit(format));
    /// The first operand to the power of the second, with the special cases of C's `pow`.
    PowF "math.powf" on_floats(|[x, y]| libm::pow(x, y));
    /// The angle, from -pi to pi, of the point whose y is the first operand and whose x is the second.
    Atan2 "math.atan2" on_floats(|[y, x]| libm::atan2(y, x));
}

float_ops! {
    "$a `,` $b `,` $c (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" "%0, %1, %2" {a, b, c}
    /// `a * b + c`, rounded once.
    Fma "math.fma" on_bits(fused_multiply_add);
}

float_ops! {
    "$value `to` ` ` `[` $min `,` $max `]` (`fastmath` `` $fastmath^)? attr-dict `:` type($result)"
    "%0 to [%1, %2]" {value, min, max}
    /// `maximumf(minimumf(value, max), min)`.
    ClampF "math.clampf" on_floats(|[value, min, max]| maximum(minimum(value, max), min));
}

/// `a * b + c` on the bits of three floats, rounded once.
pub(crate) fn fused_multiply_add(operands: [u64; 3], format: FloatKind) -> u64 {
    let [a, b, c] = operands.map(|bits| format.decode(bits));
    if format == FloatKind::F64 {
        return a.mul_add(b, c).to_bits();
    }
    // The product is exact in `f64`. An inexact sum is moved to its odd neighbour, so that it cannot look like a tie.
    let product = a * b;
    let sum = product + c;
    let from_c = sum - product;
    let error = (product - (sum - from_c)) + (c - from_c);
    format.encode(match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    })
}

/// A float to the power of a signed integer.
///
/// ```mlir
/// %2 = math.fpowi %0, %1 : f32, i32
/// ```
#[op("math.fpowi", Total, Elementwise, result = lhs)]
#[syntax("$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs) `,` type($rhs)")]
pub struct FPowI {
    #[ty(FLOAT_LIKE)]
    pub lhs: Value,
    #[ty(INT_LIKE)]
    pub rhs: Value,
    #[attr(default)]
    pub fastmath: FastMath,
}

impl FPowI {
    /// The op with no flags.
    pub fn new(lhs: Value, rhs: Value) -> Self {
        Self { lhs, rhs, fastmath: FastMath::NONE }
    }
}

impl Verify for FPowI {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (base, power) = (ir.ty(self.lhs), ir.ty(self.rhs));
        ensure!(base.with_element(power.element()) == power, "needs operands of one shape, not {base} and {power}");
        Ok(())
    }
}

impl Eval for FPowI {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (format, width) = (format(env.result_type()), env.ir.ty(self.rhs).element().width().unwrap_or(64));
        ensure!(width <= 64, "powers of more than 64 bits cannot be run");
        env.bits([self.lhs, self.rhs], |[base, power]| {
            let base = format.decode(base);
            // A large power loses its parity as a float.
            let sign = if power & 1 == 1 { base } else { 1.0 };
            let result = format.encode(libm::pow(base.abs(), sign_extend(power, width) as f64).copysign(sign));
            (self.fastmath.admits(base) && self.fastmath.admits(format.decode(result))).then_some(result)
        })
    }
}

/// The sine and the cosine of one angle in radians.
///
/// ```mlir
/// %sin, %cos = math.sincos %0 : f32
/// ```
#[op("math.sincos", Total, Elementwise, sin = operand, cos = operand)]
#[syntax("$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand)")]
pub struct SinCos {
    #[ty(FLOAT_LIKE)]
    pub operand: Value,
    #[attr(default)]
    pub fastmath: FastMath,
}

impl Eval for SinCos {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Self { operand, fastmath } = *self;
        match (Sin { operand, fastmath }.eval(env)?, Cos { operand, fastmath }.eval(env)?) {
            (Flow::Next(sin), Flow::Next(cos)) => Ok(Flow::Next(sin.into_iter().chain(cos).collect())),
            _ => unreachable!("an elementwise op does not jump"),
        }
    }
}

macro_rules! classes {
    ($(#[$doc:meta] $op:ident $name:literal $test:expr;)+) => {$(
        #[$doc]
        #[doc = concat!("\n ```mlir\n %1 = ", $name, " %0 : f32\n ```")]
        #[op($name, Total, Elementwise, result = bool_like(operand))]
        #[syntax("$operand attr-dict `:` type($operand)")]
        pub struct $op {
            #[ty(FLOAT_LIKE)]
            pub operand: Value,
            #[attr(default)]
            pub fastmath: FastMath,
        }

        impl $op {
            /// The op with no flags.
            pub fn new(operand: Value) -> Self {
                Self { operand, fastmath: FastMath::NONE }
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let test: fn(f64, FloatKind) -> bool = $test;
                self.fastmath.on_bits(env, [self.operand], |[x], format| test(format.decode(x), format).into())
            }
        }
    )+};
}

classes! {
    /// Whether a float is NaN.
    IsNaN "math.isnan" |x, _| x.is_nan();
    /// Whether a float is infinite.
    IsInf "math.isinf" |x, _| x.is_infinite();
    /// Whether a float is neither NaN nor infinite.
    IsFinite "math.isfinite" |x, _| x.is_finite();
    /// Whether a float is finite, and neither zero nor subnormal.
    IsNormal "math.isnormal" is_normal;
}
