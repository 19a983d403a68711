//! The ops, with their meaning and their folds.

use tegula::ir::constraint::I32;
use tegula::ir::interp::Datum;
use tegula::ir::{Env, Eval, Evaluated, Fold, Folded, Ir, Op, Result, Type, Value, Verify, ensure, op};

use crate::types::{Coefficients, POLYNOMIAL, terms};

/// A polynomial that is known.
///
/// ```mlir
/// %0 = poly.constant #poly.coefficients<1, 2> : !poly.poly<4>
/// ```
#[op("poly.constant", Pure)]
#[syntax("$coefficients attr-dict `:` type($result)")]
pub struct Constant {
    pub coefficients: Coefficients,
    #[result]
    #[ty(POLYNOMIAL)]
    pub result: Type,
}

impl Verify for Constant {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(Some(self.coefficients.0.len()) <= terms(self.result), "has more coefficients than {}", self.result);
        Ok(())
    }
}

impl Eval for Constant {
    fn eval(&self, env: &mut Env) -> Evaluated {
        polynomial(env, |power| self.coefficients.get(power))
    }
}

/// The sum of two polynomials.
///
/// ```mlir
/// %2 = poly.add %0, %1 : !poly.poly<4>
/// ```
#[op("poly.add", Total, Commutative, result = lhs)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($result)")]
pub struct Add {
    #[ty(POLYNOMIAL)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

impl Eval for Add {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (lhs, rhs) = (env.other::<Coefficients>(self.lhs)?, env.other::<Coefficients>(self.rhs)?);
        polynomial(env, |power| lhs.get(power).wrapping_add(rhs.get(power)))
    }
}

impl Fold for Add {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        drop_identity(ir, 0, self.lhs, self.rhs)
    }
}

/// The product of two polynomials, without the powers that its type has no room for.
///
/// ```mlir
/// %2 = poly.mul %0, %1 : !poly.poly<4>
/// ```
#[op("poly.mul", Total, Commutative, result = lhs)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($result)")]
pub struct Mul {
    #[ty(POLYNOMIAL)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

impl Eval for Mul {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (lhs, rhs) = (env.other::<Coefficients>(self.lhs)?, env.other::<Coefficients>(self.rhs)?);
        polynomial(env, |power| {
            (0..=power).map(|left| lhs.get(left).wrapping_mul(rhs.get(power - left))).fold(0, i32::wrapping_add)
        })
    }
}

impl Fold for Mul {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        drop_identity(ir, 1, self.lhs, self.rhs)
    }
}

/// The value of a polynomial at a point.
///
/// ```mlir
/// %1 = poly.at %0[%x] : !poly.poly<4>
/// ```
#[op("poly.at", Total, result = point)]
#[syntax("$polynomial `[` $point `]` attr-dict `:` type($polynomial)")]
pub struct At {
    #[ty(POLYNOMIAL)]
    pub polynomial: Value,
    #[ty(I32)]
    pub point: Value,
}

impl Eval for At {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let Coefficients(coefficients) = env.other(self.polynomial)?;
        env.bits([self.point], |[x]| {
            Some(coefficients.iter().rfold(0, |sum: u64, &next| sum.wrapping_mul(x).wrapping_add(next as u64)))
        })
    }
}

/// The result of the op that is running, from its coefficient for each power.
fn polynomial(env: &Env, coefficient: impl Fn(usize) -> i32) -> Evaluated {
    let terms = terms(env.result_type()).expect("the verifier has checked the type");
    Ok(Datum::other(Coefficients((0..terms).map(coefficient).collect())).into())
}

/// The other operand, if one is the constant `identity`.
fn drop_identity(ir: &Ir, identity: i32, lhs: Value, rhs: Value) -> Option<Folded> {
    let is_identity = |value| ir.def::<Constant>(value).is_some_and(|constant| constant.coefficients.is(identity));
    [(lhs, rhs), (rhs, lhs)].into_iter().find(|&(_, other)| is_identity(other)).map(|(kept, _)| kept.into())
}
