//! Algebra on polynomials, by equality saturation.

use tegula::ir::{Ir, PassContext, Result, Type, pass};
use tegula::passes::egraph::{CostModel, Operation, RuleSet, Saturation, Target};

use crate::ops::{Add, At, Mul};
use crate::types::terms;

const RULES: &str = "
factor: poly.add(poly.mul(a, b), poly.mul(a, c)) => poly.mul(a, poly.add(b, c))
regroup: poly.add(poly.add(a, b), c) => poly.add(a, poly.add(b, c))
add-first: poly.at(a, x) + poly.at(b, x) => poly.at(poly.add(a, b), x)
";

/// Counts the operations on coefficients.
struct Coefficients;

impl CostModel for Coefficients {
    fn cost(&self, op: &Operation) -> u64 {
        let terms = op.operands.first().and_then(|&ty| terms(ty)).unwrap_or(1) as u64;
        let steps = match op {
            _ if op.is::<Add>() => terms,
            _ if op.is::<At>() => 2 * terms,
            _ if op.is::<Mul>() => terms * terms,
            _ => return Target::Generic.cost(op),
        };
        steps * Target::Generic.addition(Type::I32)
    }
}

/// Simplifies polynomials together with the integers around them.
#[pass("poly-simplify", module)]
pub(crate) fn simplify(ir: &mut Ir, context: &PassContext) -> Result {
    let mut rules = RuleSet::shipped_sets(["integer"])?;
    rules.extend(RuleSet::parse(context.registry(), RULES, "poly.rules")?)?;
    Saturation::new(&rules).costs(&Coefficients).run(ir, context)
}
