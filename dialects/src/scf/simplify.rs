//! Rewrites of `scf.if` that look at its neighbours and at its condition.

use tegula_ir::{Builder, Ir, Match, Op, Point, Region, Rewrite, Type, Use, Value};

use super::{If, Yield};
use crate::arith::Build as _;
use crate::arith::canonicalize::complement;

/// How many uses of a condition are looked at. Each branch on it would otherwise look at all the others.
const INSPECTED_USES: usize = 64;

/// `if !c { a } else { b }` is `if c { b } else { a }`.
pub(super) fn branch_on_negation(m: Match, branch: &If) -> Rewrite {
    let (condition, otherwise) = (complement(&m, branch.condition)?, branch.arm(&m, false)?);
    m.rewrite(|b| {
        let (then_region, else_region) = (b.take_region(otherwise), b.take_region(branch.then_region));
        b.values(If { condition, then_region, else_region, results: branch.results.clone() })
    })
}

/// Inside an arm, the condition is known.
pub(super) fn use_known_condition(m: Match, branch: &If) -> Rewrite {
    let known = |used: Use| {
        let is_inside =
            |holds: &bool| branch.arm(&m, *holds).and_then(|arm| m.ancestor_in(m.entry(arm), used.op)).is_some();
        [true, false].into_iter().find(is_inside).map(|holds| (used, holds))
    };
    let uses: Vec<(Use, bool)> = m.uses(branch.condition).take(INSPECTED_USES).filter_map(known).collect();
    m.require(!uses.is_empty())?;
    m.edit(|b| {
        for (used, holds) in uses {
            let constant = b.int(Type::I1, holds.into());
            b.set_operand(used.op, used.position, constant);
        }
    })
}

/// Two branches in a row on one condition are one, whose arms run those of both.
pub(super) fn merge_with_previous(m: Match, second: &If) -> Rewrite {
    let (op, previous) = (m.op(), m.previous_op(m.op())?);
    let first: If = m.get(previous).filter(|first: &If| first.condition == second.condition)?;
    let is_plain = |op| m.attrs(op).is_empty();
    m.require(is_plain(op) && is_plain(previous))?;
    m.edit(|b| {
        let [then_region, else_region] = [true, false].map(|holds| {
            let arms = [first.arm(b, holds), second.arm(b, holds)];
            if arms == [None, None] { b.new_region() } else { join(b, previous, arms) }
        });
        let results = [&*first.results, &second.results].concat();
        let values = b.values(If { condition: first.condition, then_region, else_region, results });
        let (early, late) = values.split_at(first.results.len());
        b.replace(op, late);
        b.replace(previous, early);
    })
}

/// One region with the ops of both arms, which yields what both did. The first arm is one of the op `first`.
fn join(b: &mut Builder, first: Op, [early, late]: [Option<Region>; 2]) -> Region {
    if let Some((early, late)) = early.zip(late) {
        let is_late = |ir: &Ir, used: Use| ir.ancestor_in(ir.entry(late), used.op).is_some();
        let pairs: Vec<(Value, Value)> = b.results(first).zip(b.yielded(early).iter().copied()).collect();
        pairs.into_iter().for_each(|(result, yielded)| b.replace_uses_if(result, yielded, is_late));
    }
    // The first arm is taken whole, so that merging a long run of branches moves each op once.
    let (region, rest) = if let Some(early) = early { (early, late) } else { (late.expect("one arm is there"), None) };
    let region = b.take_region(region);
    if let Some(rest) = rest {
        let exit = b.terminator(b.entry(region));
        let more = b.at(Point::Before(exit)).inline_body(rest, &[]);
        b.update(exit, |exit: &mut Yield| exit.operands.extend(more));
    }
    region
}
