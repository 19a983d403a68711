//! The graphs in which flags count.
//!
//! `(x * 2) / 2` with `nsw` may become `x`, but the two are not equal: one is poison more often. So rules that need a
//! flag run in a *cone*, the graph of one root and of ops that it is computed from, which serves only that root.
//!
//! - In a cone of integers, the poison of every op reaches the root. So a promise is a fact: it is kept, or the root is
//!   poison and anything may replace it. Elements only spread, so each of the root's rests on one element of each op.
//! - In a cone of floats, every op that computes has fast-math flags. Any other is a leaf, and stays exact.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tegula_ir::{Ir, Op, Traits};

use super::domain::{Domain, counterpart, moves, spreads};
use super::known::{is_tracked, limits};
use super::rule::{Flags, Known};
use super::survey::Survey;

/// The most ops in a cone, and the most cones that an op is in. They keep the work linear.
const OPS: usize = 48;
const VISITS: u8 = 4;

pub(super) struct Cone {
    /// Each after its operands, and the root last.
    pub(super) ops: Vec<Op>,
    /// The root, and the ops whose results only it sees. They may be replaced.
    pub(super) own: Vec<Op>,
    /// The flags that count.
    pub(super) flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Integers,
    Floats,
}

fn flags(ir: &Ir, op: Op) -> Flags {
    Flags::of(ir.attrs(op))
}

/// The kind of cone that the op may be inside.
fn family(ir: &Ir, op: Op) -> Option<Family> {
    let (info, operands) = (ir.info(op), ir.operands(op));
    let first = ir.ty(*operands.first().filter(|_| ir.results(op).len() == 1 && ir.regions(op).is_empty())?);
    if first.element().is_float() {
        return (moves(info) || (Domain::of(info) == Domain::Everywhere && !flags(ir, op).is_empty()))
            .then_some(Family::Floats);
    }
    let ty = ir.ty(ir.result(op));
    // Changing what is poison anyway must not make a division trap.
    let fixed = |position: usize| ir.constant_int(operands[position]).map_or(limits(ty), Known::exactly);
    let is_strict = match Domain::of(info) {
        Domain::Shift => true,
        Domain::Everywhere => info.has(Traits::Total),
        domain => domain.contains_poison(ty, fixed),
    };
    let keeps_places = counterpart(info).has(Traits::Elementwise) || spreads(info);
    let are_integers = is_tracked(ty) && operands.iter().all(|&operand| is_tracked(ir.ty(operand)));
    (are_integers && keeps_places && is_strict).then_some(Family::Integers)
}

/// The cones of a function. They are found one at a time, since the IR changes between them.
#[derive(Default)]
pub(super) struct Cones {
    /// The ops that may be roots, each after its operands.
    roots: Vec<Op>,
    /// The ops that have been some cone's own.
    served: FxHashSet<Op>,
    visits: FxHashMap<Op, u8>,
}

impl Cones {
    pub(super) fn new(ir: &Ir, survey: &Survey) -> Self {
        let mut flagged = IndexSet::<Op, FxBuildHasher>::default();
        for &op in survey.scopes.iter().flatten() {
            let mut operands = ir.operands(op).iter().filter_map(|&operand| ir.defining_op(operand));
            let inherits = |family| family == Family::Integers && operands.any(|op| flagged.contains(&op));
            if (!flagged.is_empty() || !flags(ir, op).is_empty())
                && family(ir, op).is_some_and(|family| !flags(ir, op).is_empty() || { inherits }(family))
            {
                flagged.insert(op);
            }
        }
        Self { roots: flagged.into_iter().filter(|&op| !spreads(ir.info(op))).collect(), ..Self::default() }
    }

    /// The next whose flags, taken together, `are_useful`.
    pub(super) fn next(&mut self, ir: &Ir, survey: &Survey, are_useful: impl Fn(Flags) -> bool) -> Option<Cone> {
        while let Some(root) = self.roots.pop() {
            if ir.contains(root) && !self.served.contains(&root) {
                let ops = self.gather(ir, survey, root);
                if are_useful(ops.iter().fold(Flags::NONE, |all, &op| all | flags(ir, op))) {
                    return Some(self.cone(ir, ops));
                }
            }
        }
        None
    }

    /// The ops nearest to the root, each after its operands.
    fn gather(&mut self, ir: &Ir, survey: &Survey, root: Op) -> Vec<Op> {
        let kin = (family(ir, root), survey.scope_of(ir, root));
        let (mut inside, mut done) = (vec![root], 0);
        while let Some(&user) = inside.get(done) {
            for op in ir.operands(user).iter().filter_map(|&operand| ir.defining_op(operand)) {
                if inside.len() < OPS && !inside.contains(&op) && (family(ir, op), survey.scope_of(ir, op)) == kin {
                    let visits = self.visits.entry(op).or_default();
                    inside.extend((*visits < VISITS).then_some(op));
                    *visits = VISITS.min(*visits + 1);
                }
            }
            done += 1;
        }
        let mut ordered = Vec::new();
        place(ir, root, &mut inside, &mut ordered);
        ordered
    }

    fn cone(&mut self, ir: &Ir, ops: Vec<Op>) -> Cone {
        let mut own = Vec::new();
        for &op in ops.iter().rev() {
            if own.is_empty() || ir.users(ir.result(op)).all(|user| own.contains(&user)) {
                own.push(op);
            }
        }
        own.reverse();
        self.served.extend(&own);
        // Where elements mix, one of the root's may rest on an element that its own promises say nothing of.
        let keeps_places = |&op: &Op| counterpart(ir.info(op)).has(Traits::Elementwise) || spreads(ir.info(op));
        let promises = if ops.iter().all(keeps_places) { Flags::PROMISES } else { Flags::NONE };
        Cone { ops, own, flags: Flags::PERMISSIONS | promises }
    }
}

/// Moves `op` from `waiting` to `ordered`, after its operands.
fn place(ir: &Ir, op: Op, waiting: &mut Vec<Op>, ordered: &mut Vec<Op>) {
    let Some(position) = waiting.iter().position(|&other| other == op) else { return };
    waiting.swap_remove(position);
    let operands = ir.operands(op).iter().filter_map(|&operand| ir.defining_op(operand));
    operands.for_each(|operand| place(ir, operand, waiting, ordered));
    ordered.push(op);
}
