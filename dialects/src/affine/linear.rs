//! Collecting the like terms of an affine expression: `d0 + s0 * 2 - d0 - s0` is `s0`.
//!
//! Only the laws of sums and products are used, since they hold when those wrap. `(d0 * 3) floordiv 3` is not `d0`.

use indexmap::IndexMap;
use tegula_ir::{AffineExpr, AffineOperator};

/// The expression with its like terms collected, if that makes it smaller. It recurses, so it is for small ones.
pub(super) fn collected(expr: &AffineExpr) -> AffineExpr {
    let (mut terms, mut constant) = (IndexMap::new(), 0);
    collect(expr, 1, &mut terms, &mut constant);
    let sum = terms.into_iter().fold(AffineExpr::from(0), |sum, (term, factor)| sum + term * factor) + constant;
    if size(&sum) < size(expr) { sum } else { expr.clone() }
}

/// Adds `expr * factor` to the sum of `terms` and `constant`.
fn collect(expr: &AffineExpr, factor: i64, terms: &mut IndexMap<AffineExpr, i64>, constant: &mut i64) {
    let term = match expr {
        AffineExpr::Constant(number) => return *constant = constant.wrapping_add(number.wrapping_mul(factor)),
        AffineExpr::Binary(operator, sides) => match (operator, sides.1.as_constant()) {
            (AffineOperator::Add, _) => {
                return [&sides.0, &sides.1].into_iter().for_each(|side| collect(side, factor, terms, constant));
            }
            (AffineOperator::Mul, Some(more)) => return collect(&sides.0, factor.wrapping_mul(more), terms, constant),
            _ => AffineExpr::binary(*operator, collected(&sides.0), collected(&sides.1)),
        },
        leaf => leaf.clone(),
    };
    let total = terms.entry(term).or_default();
    *total = total.wrapping_add(factor);
}

fn size(expr: &AffineExpr) -> usize {
    if let AffineExpr::Binary(_, sides) = expr { 1 + size(&sides.0) + size(&sides.1) } else { 1 }
}
