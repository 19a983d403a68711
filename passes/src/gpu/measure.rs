//! Noting on each access what the block analysis proves about its addresses, so that later passes need no analysis.
//!
//! ```text
//! %live = arith.cmpi slt, %columns, %n {simt.run = array<i64: 0, 16>}
//! %x = tile.load %pointers mask %live {simt.run = array<i64: 0, 4>, simt.strides = array<i64: 1>}
//! ```

use tegula_dialects::arith::CmpI;
use tegula_dialects::simt::Hint;
use tegula_ir::{Ir, Op, Result, pass};

use super::coalesce::{self, Run};
use super::strides::Stepper;
use super::{Target, rules};
use crate::analysis::BlockFacts;

/// Notes on each access the longest vectors that it can use, and the constant distances between its addresses; and on each
/// comparison, how many neighbours have one answer. The hints have then served, and are removed.
#[pass("simt-measure-accesses")]
pub(super) fn measure_accesses(
    ir: &mut Ir,
    /// The GPU, which decides how long a vector can be updated atomically.
    #[default("sm_80")]
    target: Target,
) -> Result {
    let facts = ir.analysis::<BlockFacts>();
    let (mut stepper, mut runs, mut strides) = (Stepper::new(ir, &facts), Vec::new(), Vec::new());
    for op in ir.all_ops() {
        if rules::is_access(ir, op) {
            runs.extend(coalesce::longest_run(ir, op, &facts, target).map(|run| (op, run)));
            strides.push((op, stepper.strides(ir.operands(op)[0], coalesce::mask(ir, op))));
        } else {
            runs.extend(constant_run(ir, op, &facts, &mut stepper).map(|run| (op, run)));
        }
    }
    runs.into_iter().for_each(|(op, run)| run.set(ir, op));
    strides.into_iter().for_each(|(op, strides)| strides.record(ir, op));
    for op in ir.all::<Hint>() {
        let source = ir.operands(op)[0];
        ir.replace(op, &[source]);
    }
    Ok(())
}

/// The longest run in which the first answer of a comparison can stand for all.
fn constant_run(ir: &Ir, op: Op, facts: &BlockFacts, stepper: &mut Stepper) -> Option<Run> {
    let (CmpI { lhs, rhs, .. }, answers) = (ir.get(op)?, facts.of(ir.result(op)));
    let axes = (0..ir.ty(lhs).rank()).filter(|&axis| stepper.is_regular(lhs, axis) && stepper.is_regular(rhs, axis));
    // Where both sides are constant too, the registers already hold the same values.
    let sides = |axis| facts.of(lhs).constancy(axis).min(facts.of(rhs).constancy(axis));
    let runs = axes.filter(|&axis| answers.constancy(axis) > sides(axis));
    runs.map(|axis| Run { axis, length: answers.constancy(axis) as u32 }).max_by_key(|run| run.length)
}
