//! Taking known branches, and jumping past blocks that only jump.

use tegula_ir::{Block, Canonicalize, Ir, Match, Rewrite, Type, Value};

use super::{Br, CondBr, Switch};
use crate::arith::{Build as _, fold::int};

/// How many blocks that only jump are looked through at once. A longer chain is taken for a cycle.
const LONGEST_CHAIN: usize = 64;

/// The jump that is all of `block`, if the block's arguments go nowhere else.
fn only_jump(ir: &Ir, block: Block) -> Option<Br> {
    let op = ir.first_op(block)?;
    ir.get(op).filter(|_| ir.arguments(block).iter().flat_map(|&value| ir.users(value)).all(|user| user == op))
}

/// Where a jump leads, if that is past blocks that do nothing else.
fn shortcut(ir: &Ir, jump: &Br) -> Option<Br> {
    let follow = |jump: &Br| {
        let Br { target, arguments } = only_jump(ir, jump.target)?;
        let parameters = ir.arguments(jump.target);
        let given =
            |value: Value| parameters.iter().position(|&own| own == value).map_or(value, |at| jump.arguments[at]);
        Some(Br { target, arguments: arguments.into_iter().map(given).collect() })
    };
    let (hops, last) = std::iter::successors(follow(jump), follow).take(LONGEST_CHAIN).enumerate().last()?;
    (hops + 1 < LONGEST_CHAIN).then_some(last)
}

/// Takes the shortcut of each jump that has one, and says whether any had.
fn shorten<'a>(ir: &Ir, jumps: impl IntoIterator<Item = &'a mut Br>) -> bool {
    jumps.into_iter().filter_map(|jump| shortcut(ir, jump).map(|shorter| *jump = shorter)).count() > 0
}

impl Canonicalize for Br {
    fn canonicalize(self, m: Match) -> Rewrite {
        let shorter = shortcut(&m, &self)?;
        m.replace_with(shorter)
    }
}

impl Canonicalize for CondBr {
    fn canonicalize(self, m: Match) -> Rewrite {
        let (mut yes, mut no) = (self.taken(true), self.taken(false));
        if let Some(condition) = m.constant_int(self.condition) {
            return m.replace_with(if condition != 0 { yes } else { no });
        }
        if yes.target == no.target && are_selectable(&m, &yes.arguments, &no.arguments) {
            return m.rewrite(|b| {
                let pick = |(yes, no)| if yes == no { yes } else { b.select(self.condition, yes, no) };
                let arguments = yes.arguments.into_iter().zip(no.arguments).map(pick).collect();
                b.values(Br { target: yes.target, arguments })
            });
        }
        m.require(shorten(&m, [&mut yes, &mut no]))?;
        m.update(|op: &mut Self| {
            (op.true_target, op.true_arguments) = (yes.target, yes.arguments);
            (op.false_target, op.false_arguments) = (no.target, no.arguments);
        })
    }
}

/// Whether the lists differ only in numbers. A `select` of buffers would hide from analyses where they come from.
fn are_selectable(ir: &Ir, first: &[Value], second: &[Value]) -> bool {
    let is_number = |ty: Type| tegula_ir::constraint::lane(ty).width().is_some();
    first.iter().zip(second).all(|(&a, &b)| a == b || is_number(ir.ty(a)))
}

impl Canonicalize for Switch {
    fn canonicalize(self, m: Match) -> Rewrite {
        let (mut default, mut cases) = (self.default(), self.cases());
        if let Some(flag) = int(&m, self.flag) {
            return m.replace_with(self.taken(flag.bits));
        }
        let is_shorter = shorten(&m, cases.iter_mut().map(|case| &mut case.1).chain([&mut default]));
        // A case that repeats a value is never taken, and must not come to light when the first one goes.
        let mut seen = std::collections::BTreeSet::new();
        cases.retain(|(value, jump)| seen.insert(*value) && *jump != default);
        if cases.is_empty() {
            return m.replace_with(default);
        }
        m.require(is_shorter || cases.len() < self.case_targets.len())?;
        let simpler = Self::new(&m, self.flag, default, &cases);
        m.replace_with(simpler)
    }
}
