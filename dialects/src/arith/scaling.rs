//! Conversions between floats that also apply a shared scale, as the microscaling (MX) formats have.

use tegula_ir::constraint::FLOAT_LIKE;
use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::float::format;
use super::{ExtF, FastMath, Rounding, TruncF};

/// Widens a float, and multiplies it by the power of two that the exponent of `scale` gives.
///
/// ```mlir
/// %2 = arith.scaling_extf %0, %1 : f16, f32 to f32
/// ```
#[op("arith.scaling_extf", Pure, Elementwise)]
#[syntax(
    "$operand `,` $scale (`fastmath` `` $fastmath^)? attr-dict `:` type($operand) `,` type($scale) `to` type($result)"
)]
pub struct ScalingExtF {
    #[ty(FLOAT_LIKE)]
    pub operand: Value,
    #[ty(FLOAT_LIKE)]
    pub scale: Value,
    #[result]
    #[ty(FLOAT_LIKE)]
    pub result: Type,
    pub fastmath: Option<FastMath>,
}

/// Divides a float by the power of two that the exponent of `scale` gives, and narrows it.
///
/// ```mlir
/// %2 = arith.scaling_truncf %0, %1 : f32, f32 to f16
/// ```
#[op("arith.scaling_truncf", Pure, Elementwise)]
#[syntax(
    "$operand `,` $scale ($rounding^)? (`fastmath` `` $fastmath^)? attr-dict
     `:` type($operand) `,` type($scale) `to` type($result)"
)]
pub struct ScalingTruncF {
    #[ty(FLOAT_LIKE)]
    pub operand: Value,
    #[ty(FLOAT_LIKE)]
    pub scale: Value,
    #[result]
    #[ty(FLOAT_LIKE)]
    pub result: Type,
    #[attr("roundingmode")]
    pub rounding: Option<Rounding>,
    pub fastmath: Option<FastMath>,
}

impl Verify for ScalingExtF {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        verify_scale(ir.ty(self.operand), ir.ty(self.scale))?;
        ExtF::new(self.operand, self.result).verify(ir, op)
    }
}

impl Verify for ScalingTruncF {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        verify_scale(ir.ty(self.operand), ir.ty(self.scale))?;
        TruncF::new(self.operand, self.result).verify(ir, op)
    }
}

fn verify_scale(operand: Type, scale: Type) -> Result {
    let fits = scale.is_float() || operand.with_element(scale.element()) == scale;
    ensure!(fits, "needs a scale of the shape of {operand}, but has {scale}");
    Ok(())
}

/// The scale as an `f8E8M0FNU`, which is just the exponent of an `f32`.
fn power_of_two(scale: f64) -> f64 {
    match ((scale as f32).to_bits() >> 23) as u8 {
        u8::MAX => f64::NAN,
        exponent => libm::ldexp(1.0, i32::from(exponent) - 127),
    }
}

impl Eval for ScalingExtF {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let to = format(self.result);
        env.floats([self.operand, self.scale], |[x, scale]| x * to.decode(to.encode(power_of_two(scale))))
    }
}

impl Eval for ScalingTruncF {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (from, to) = (format(env.ir.ty(self.operand)), format(self.result));
        let (round, rounding) = (|x| from.decode(from.encode(x)), self.rounding.unwrap_or(Rounding::ToNearestEven));
        env.floats([self.operand, self.scale], |[x, scale]| {
            to.decode(rounding.narrow(round(x / round(power_of_two(scale))), to))
        })
    }
}
