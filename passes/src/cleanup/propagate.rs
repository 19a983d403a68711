//! Replacing the values that an analysis has shown to be constants.

use tegula_dialects::arith::{RemSI, RemUI};
use tegula_ir::{Attr, Builder, Definition, Ir, Point, Registry, Traits, Value, pass};

use crate::analysis::{BlockFacts, Constancy, Lattice, Solution, defined_values};

/// Sparse conditional constant propagation: replaces each value that is the same on every path that can run.
///
/// It leaves the branches that it has decided for `canonicalize` to remove.
#[pass("sccp", isolated)]
pub fn sccp(ir: &mut Ir, registry: &Registry) {
    let constants = Solution::<Constancy>::new(ir);
    replace_constants(ir, registry, |_, value| constants.of(value)?.attr().cloned());
}

/// Replaces the integers and comparisons whose range has one value, and the remainders that change nothing.
#[pass("int-range-optimizations", isolated)]
pub fn optimize_ranges(ir: &mut Ir, registry: &Registry) {
    let facts = ir.analysis::<BlockFacts>();
    for op in ir.all_ops() {
        if let (true, &[dividend, divisor]) = (ir.is::<RemSI>(op) || ir.is::<RemUI>(op), ir.operands(op)) {
            let (dividends, divisors) = (facts.of(dividend).range(), facts.of(divisor).range());
            if *dividends.start() >= 0 && dividends.end() < divisors.start() && dividend != ir.result(op) {
                ir.replace(op, &[dividend]);
            }
        }
    }
    replace_constants(ir, registry, |ir, value| {
        let ty = ir.ty(value);
        let is_tile = (ty.is_vector() || ty.is_tensor()) && ty.element_count().is_some();
        let is_number = ty.element().is_int_or_index() && (is_tile || ty == ty.element());
        facts.of(value).as_int().filter(|_| is_number).map(|only| Attr::int(ty, only))
    });
}

/// Builds each constant where its value was defined, and erases the ops that are then dead.
fn replace_constants(ir: &mut Ir, registry: &Registry, constant: impl Fn(&Ir, Value) -> Option<Attr>) {
    let mut values: Vec<Value> = defined_values(ir).filter(|&value| ir.constant(value).is_none()).collect();
    // Users go first, so that no constant is built for an op that is about to die.
    values.reverse();
    let mut emptied = Vec::new();
    for value in values {
        let Some(attr) = constant(ir, value) else { continue };
        let (point, op) = match ir.definition(value) {
            Definition::Result(op, _) => (Point::Before(op), op),
            Definition::Argument(block, _) => (Point::Start(block), ir.block_owner(block).expect("it is in the IR")),
        };
        if ir.is_used(value) {
            let (ty, location) = (ir.ty(value), ir.location(op).clone());
            let Some(new) = registry.materialize(&mut Builder::new(ir, point, location), &attr, ty) else {
                continue;
            };
            ir.replace_uses(value, new);
        }
        if ir.has(op, Traits::NoEffects) && ir.regions(op).is_empty() && ir.is_dead(op) && emptied.last() != Some(&op) {
            ir.set_operands(op, &[]);
            emptied.push(op);
        }
    }
    emptied.into_iter().for_each(|op| ir.erase(op));
}
