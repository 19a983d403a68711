//! A pattern, and a pass that applies it.

use tegula::ir::{Ir, Match, Result, Rewrite, pass, patterns};

use crate::ops::{Add, Mul};

/// `a * b + a * c` becomes `a * (b + c)`, whichever side `a` is on.
fn factor_sum(m: Match, add: Add) -> Rewrite {
    let (left, right): (Mul, Mul) = (m.def(add.lhs)?, m.def(add.rhs)?);
    m.require(m.has_one_use(add.lhs) && m.has_one_use(add.rhs))?;
    let orders = |mul: &Mul| [(mul.lhs, mul.rhs), (mul.rhs, mul.lhs)];
    let (common, lhs, rhs) = orders(&left).into_iter().find_map(|(common, lhs)| {
        orders(&right).into_iter().find(|&(other, _)| other == common).map(|(_, rhs)| (common, lhs, rhs))
    })?;
    m.rewrite(|b| {
        let sum = b.value(Add { lhs, rhs });
        b.values(Mul { lhs: common, rhs: sum })
    })
}

/// Takes common factors out of sums of products, to save multiplications.
#[pass("poly-factor")]
pub(crate) fn factor(ir: &mut Ir) -> Result {
    ir.apply_greedily(patterns![factor_sum])
}
