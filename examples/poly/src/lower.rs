//! The lowering to `arith` and `vector`, in which a polynomial is the vector of its coefficients.
//!
//! Types change before any pattern runs, so the patterns see vectors.

use tegula::dialects::arith::{self, Build};
use tegula::dialects::vector::{Extract, FromElements};
use tegula::ir::{Attr, Builder, Conversion, Ir, Match, Result, Rewrite, Type, Value, pass, patterns};

use crate::ops::{Add, At, Constant, Mul};
use crate::types::terms;

/// Turns polynomials into vectors of coefficients.
#[pass("convert-poly-to-vector", module)]
pub(crate) fn lower(ir: &mut Ir) -> Result {
    Conversion::new()
        .types(|ty| Some(Type::vector(&[terms(ty)? as i64], Type::I32)))
        .illegal_dialect("poly")
        .patterns(patterns![lower_constant, lower_add, lower_mul, lower_at])
        .apply(ir)
}

fn lower_constant(m: Match, Constant { coefficients, result }: Constant) -> Rewrite {
    let bits: Vec<_> = (0..result.element_count()?).map(|power| u64::from(coefficients.get(power) as u32)).collect();
    m.replace_with(arith::Constant { value: Attr::dense(result, &bits) })
}

fn lower_add(m: Match, add: Add) -> Rewrite {
    m.replace_with(arith::AddI::new(add.lhs, add.rhs))
}

fn lower_mul(m: Match, mul: Mul) -> Rewrite {
    m.rewrite(|b| {
        let (lhs, rhs) = (coefficients(b, mul.lhs), coefficients(b, mul.rhs));
        let mut elements = vec![b.zero(Type::I32); lhs.len()];
        for (power, &left) in lhs.iter().enumerate() {
            for (sum, &right) in elements[power..].iter_mut().zip(&rhs) {
                let product = b.muli(left, right);
                *sum = b.addi(*sum, product);
            }
        }
        let result = b.ty(mul.lhs);
        b.values(FromElements { elements, result })
    })
}

/// Horner's rule.
fn lower_at(m: Match, at: At) -> Rewrite {
    m.rewrite(|b| {
        let value = coefficients(b, at.polynomial).into_iter().rev().reduce(|sum, next| {
            let scaled = b.muli(sum, at.point);
            b.addi(scaled, next)
        });
        Vec::from_iter(value)
    })
}

fn coefficients(b: &mut Builder, vector: Value) -> Vec<Value> {
    let extracts: Vec<_> = (0..b.ty(vector).shape()[0]).map(|power| Extract::at(b, vector, &[power])).collect();
    extracts.into_iter().map(|extract| b.value(extract)).collect()
}
