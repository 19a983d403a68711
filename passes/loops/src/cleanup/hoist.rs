//! Moving stores and arithmetic out of the loops that do not change them.

use tegula_dialects::affine::{For, Parallel};
use tegula_ir::{Effect, Ir, Op, Point, Traits};

use super::uses::{Uses, children, surround};
use super::{is_fence, is_temporary};
use crate::lift::is_harmless;
use crate::tree::{Mode, Node, Path, Program, Statement, Term};

/// Moves each statement that does the same in every iteration, and is alone in touching its target, before its loop.
pub(super) fn stores(program: &mut Program) {
    stores_inside(program, &Path::default());
}

/// Inner loops go first, so that what leaves one may leave the next.
fn stores_inside(program: &mut Program, holder: &Path) {
    for path in children(program, holder) {
        stores_inside(program, &path);
        let Some(inner) = program.node(&path).as_loop() else { continue };
        let uses = Uses::new(program, &path);
        let is_movable = |node: &Node| matches!(node, Node::Statement(it) if is_invariant(program, &uses, it));
        let (moved, left): (Vec<Node>, Vec<Node>) = inner.body.iter().cloned().partition(is_movable);
        if !moved.is_empty() {
            let entry = uses.entry;
            let is_emptied = left.is_empty();
            program.loop_at_mut(&path).body = left;
            let path = surround(program, &path, entry, moved, Vec::new());
            if is_emptied {
                program.splice(&path, []);
            }
        }
    }
}

fn is_invariant(program: &Program, uses: &Uses, statement: &Statement) -> bool {
    let is_unchanging = |term: &Term| match term {
        Term::Index(index) => uses.is_invariant(index),
        Term::Holds(conditions) => conditions.iter().all(|condition| uses.is_invariant(&condition.index)),
        Term::Load(element, _) => {
            uses.is_fixed(element) && !uses.of(element).any(|it| it.writes) && !uses.has_rival(program, element, false)
        }
        _ => true,
    };
    statement.target().is_some_and(|target| {
        let mut own = uses.of(target);
        !is_temporary(program, target)
            && uses.is_fixed(target)
            && own.next().is_some_and(|it| !it.is_pinned)
            && own.next().is_none()
            && statement.terms.iter().all(is_unchanging)
            && !uses.has_rival(program, target, true)
    })
}

/// Moves each op with no effects out of the affine loops that do not change its operands. One that may trap moves only
/// if the loop is sure to reach it.
pub(super) fn arithmetic(ir: &mut Ir) {
    for holder in ir.all_ops().into_iter().rev() {
        if !(ir.is::<For>(holder) || ir.is::<Parallel>(holder)) || is_fence(Mode::of(ir, holder)) {
            continue;
        }
        let block = ir.entry(ir.regions(holder)[0]);
        let mut is_reached = ir.as_loop(holder).and_then(|repeat| repeat.trip_count(ir)).is_some_and(|trips| trips > 0);
        for op in ir.ops(block).collect::<Vec<Op>>() {
            let is_plain =
                ir.has(op, Traits::NoEffects) && ir.regions(op).is_empty() && !ir.has(op, Traits::Terminator);
            let is_invariant = ir.operands(op).iter().all(|&operand| ir.defining_block(operand) != Some(block));
            if is_invariant && (is_harmless(ir, op) || (is_plain && is_reached)) {
                ir.move_op(op, Point::Before(holder));
            } else {
                // An assertion may be what keeps the ops after it from trapping.
                is_reached = is_reached && ir.all_effects(op, |effect| effect != Effect::Output);
            }
        }
    }
}
