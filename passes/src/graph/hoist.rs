//! Gathers sizes, checks and allocations before the first stage of each block, so that the nests stand side by side
//! and a schedule can move one into another.

use rustc_hash::FxHashSet;
use tegula_ir::{Ir, Op, Point, Type};

/// Moves what it can to before the first of `stages` in each block: the ops of `setup`, and arithmetic that is safe
/// anywhere. `stages` are in program order.
pub(super) fn hoist(ir: &mut Ir, stages: &[Op], setup: &[Op]) {
    let (setup, mut blocks) = (FxHashSet::from_iter(setup), FxHashSet::default());
    for &first in stages {
        let Some(block) = ir.parent_block(first).filter(|&block| blocks.insert(block)) else { continue };
        let later = std::iter::successors(Some(first), |&op| ir.next_op(op));
        let candidates: Vec<Op> = later.flat_map(|op| std::iter::once(op).chain(ir.walk(op))).collect();
        for op in candidates {
            let is_ready = |&value| match ir.defining_op(value) {
                Some(definer) => ir.ancestor_in(block, definer).is_none_or(|holder| ir.is_before(holder, first)),
                None => ir
                    .defining_block(value)
                    .and_then(|own| ir.block_owner(own))
                    .is_none_or(|owner| ir.ancestor_in(block, owner).is_none()),
            };
            let is_setup = setup.contains(&op) && ir.parent_block(op) == Some(block);
            if op != first && (is_setup || is_arithmetic(ir, op)) && ir.operands(op).iter().all(is_ready) {
                ir.move_op(op, Point::Before(first));
            }
        }
    }
}

fn is_arithmetic(ir: &Ir, op: Op) -> bool {
    let is_number = |ty: Type| ty.is_int_or_index() || ty.is_float();
    let gives_numbers = ir.results(op).len() > 0 && ir.result_types(op).into_iter().all(is_number);
    gives_numbers && ir.regions(op).is_empty() && ir.is_speculatable(op)
}
