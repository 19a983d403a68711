//! Loop-invariant code motion.

use tegula_ir::{Effect, Ir, Loop, Op, Point, Traits, pass};

/// Moves the ops that give the same result in every iteration to just before their loop.
///
/// One that may trap moves only if the loop is sure to reach it, and a read only if the loop also writes nothing.
#[pass("loop-invariant-code-motion")]
pub fn hoist_invariants(ir: &mut Ir) {
    // Inner loops go first, so that what leaves one may leave the next.
    for op in ir.all_ops().into_iter().rev() {
        if let Some(repeat) = ir.as_loop(op) {
            hoist_from(ir, op, &*repeat);
        }
    }
}

fn hoist_from(ir: &mut Ir, holder: Op, repeat: &dyn Loop) {
    let is_read = |effect| matches!(effect, Effect::Read(_));
    let mut is_reached = repeat.trip_count(ir).is_some_and(|trips| trips > 0);
    let keeps_memory = is_reached && ir.all_effects(holder, is_read);
    for region in repeat.repeated() {
        let Some(&entry) = ir.blocks(region).first() else { continue };
        for op in ir.ops(entry).collect::<Vec<_>>() {
            // A branch or a loop is not speculated even if its contents could be: its condition may be poison.
            let may_move = || {
                (ir.has(op, Traits::Pure) && ir.is_speculatable(op))
                    || (is_reached && ir.all_effects(op, |effect| keeps_memory && is_read(effect)))
            };
            if !ir.has(op, Traits::Terminator) && is_invariant(ir, op, holder) && may_move() {
                ir.move_op(op, Point::Before(holder));
            } else {
                // An assertion may be what keeps the ops after it from trapping.
                is_reached = is_reached && ir.all_effects(op, |effect| effect != Effect::Output);
            }
        }
    }
}

/// Whether `op`, which is directly inside `holder`, uses nothing else that `holder` defines.
fn is_invariant(ir: &Ir, op: Op, holder: Op) -> bool {
    let mut used = [op].into_iter().chain(ir.walk(op)).flat_map(|user| ir.operands(user));
    used.all(|&value| ir.defining_block(value).and_then(|block| ir.block_owner(block)) != Some(holder))
}
