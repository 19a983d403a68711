//! Noting on each access what the block analysis proves about its addresses, so that later passes need no analysis.
//!
//! ```text
//! %live = arith.cmpi slt, %columns, %n {simt.run = array<i64: 0, 16>}
//! %x = tile.load %pointers mask %live {simt.run = array<i64: 0, 4>, simt.strides = array<i64: 1>}
//! ```

use tegula_dialects::arith::CmpI;
use tegula_dialects::tile;
use tegula_ir::{Ir, Op, Result, pass};

use super::coalesce::{self, Run, SECTOR_BYTES};
use super::encoding::element_bytes;
use super::strides::Stepper;
use super::{Target, rules};
use crate::analysis::BlockFacts;
use crate::triton::drop_hints;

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
            let run = coalesce::longest_run(ir, op, &facts, target)
                .or_else(|| sparse_run(ir, op, &mut stepper))
                .or_else(|| likely_run(ir, op, &facts, &mut stepper));
            runs.extend(run.map(|run| (op, run)));
            strides.push((op, stepper.strides(ir.operands(op)[0], coalesce::mask(ir, op))));
        } else {
            runs.extend(constant_run(ir, op, &facts, &mut stepper).map(|run| (op, run)));
        }
    }
    runs.into_iter().for_each(|(op, run)| run.set(ir, op));
    strides.into_iter().for_each(|(op, strides)| strides.record(ir, op));
    drop_hints(ir)
}

/// For an access that goes backwards or skips elements, the axis along which neighbours still share sectors.
fn sparse_run(ir: &Ir, op: Op, stepper: &mut Stepper) -> Option<Run> {
    let (pointers, ty) = (ir.operands(op)[0], ir.ty(ir.operands(op)[0]));
    let per_sector = u64::from(SECTOR_BYTES / element_bytes(tile::pointee(ty.element())?));
    let distances = (0..ty.rank()).filter_map(|axis| Some((stepper.distance(pointers, axis)?, axis)));
    let (_, axis) = distances.filter(|(distance, _)| (1..per_sector).contains(distance)).min()?;
    Some(Run { axis, length: 1 })
}

/// For an access whose strides are known only at run time, the last such axis: most arrays are in row-major order.
fn likely_run(ir: &Ir, op: Op, facts: &BlockFacts, stepper: &mut Stepper) -> Option<Run> {
    let (pointers, shape) = (ir.operands(op)[0], ir.ty(ir.operands(op)[0]).shape());
    let varies = |&axis: &usize| facts.of(pointers).constancy(axis) < shape[axis] as u64;
    let axis = (0..shape.len()).filter(varies).rfind(|&axis| stepper.distance(pointers, axis).is_none())?;
    (!stepper.is_gathered(pointers, axis)).then_some(Run { axis, length: 1 })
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
