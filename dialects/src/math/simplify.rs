//! Identities and rewrites of `math` ops. All of them are exact.

use tegula_ir::{Canonicalize, Fold, Folded, Ir, Match, Rewrite};

use super::{AbsF, AbsI, Ceil, CopySign, FPowI, Floor, Fma, PowF, Round, RoundEven, Trunc};
use crate::arith::canonicalize::canonicalizers;
use crate::arith::fold::{folds, int, is_float};
use crate::arith::{AddF, MulF};

folds! { ir;
    AbsF | AbsI | Ceil | Floor | Round | RoundEven | Trunc: { operand } => [ir.def::<Self>(operand).map(|_| operand)]
    CopySign: { lhs, rhs } => [(lhs == rhs).then_some(lhs)]
    PowF: { lhs, rhs } => [is_float(ir, rhs, 1.0).then_some(lhs)]
    FPowI: { lhs, rhs } => [int(ir, rhs).filter(|power| power.signed() == 1).map(|_| lhs)]
}

canonicalizers! {
    PowF => [square]
    FPowI => [square_by_integer]
    Fma => [multiply_by_one]
}

fn square(m: Match, power: &PowF) -> Rewrite {
    m.require(is_float(&m, power.rhs, 2.0))?;
    m.replace_with(MulF { lhs: power.lhs, rhs: power.lhs, fastmath: power.fastmath })
}

fn square_by_integer(m: Match, power: &FPowI) -> Rewrite {
    m.require(int(&m, power.rhs)?.signed() == 2)?;
    m.replace_with(MulF { lhs: power.lhs, rhs: power.lhs, fastmath: power.fastmath })
}

fn multiply_by_one(m: Match, fma: &Fma) -> Rewrite {
    m.require(is_float(&m, fma.b, 1.0))?;
    m.replace_with(AddF { lhs: fma.a, rhs: fma.c, fastmath: fma.fastmath })
}
