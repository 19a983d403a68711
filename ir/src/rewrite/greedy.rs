//! Applying patterns until none matches.
//!
//! A sweep visits every op in order, and again each op that the IR's journal says an edit has touched. A pattern may
//! look further than the journal reaches, so sweeps repeat until one changes nothing.

use super::constants::ConstantPool;
use super::pattern::PatternSet;
use super::worklist::Worklist;
use super::{Budget, Match, Pattern, take_journal, with_journal};
use crate::{Builder, Folded, Ir, Op, Registry, Result, Traits};

/// The driver that applies patterns and erases dead ops until nothing changes.
///
/// It works inside the root of one [`Ir`], and like [`Ir::walk`] it does not enter the functions of a module.
pub struct Greedy<'a> {
    patterns: PatternSet<'a>,
    canonicalizing: Option<&'a Registry>,
}

impl Ir {
    /// Applies the patterns and erases dead ops until nothing changes. See [`Greedy`].
    pub fn apply_greedily<'a>(&mut self, patterns: impl IntoIterator<Item = Pattern<'a>>) -> Result {
        Greedy::new(patterns).apply(self)
    }
}

impl<'a> Greedy<'a> {
    /// A driver that tries the patterns in this order.
    pub fn new(patterns: impl IntoIterator<Item = Pattern<'a>>) -> Self {
        let mut driver = Self { patterns: PatternSet::default(), canonicalizing: None };
        driver.patterns.extend(patterns);
        driver
    }

    /// Before it tries the patterns, the driver also folds each op, runs its own canonicalizer, moves a constant to
    /// the right of a commutative op, and keeps one copy of each constant in the entry block.
    pub fn canonicalizing(mut self, registry: &'a Registry) -> Self {
        self.canonicalizing = Some(registry);
        self
    }

    /// Runs the driver. It fails only if the patterns never settle.
    pub fn apply(&self, ir: &mut Ir) -> Result {
        let mut budget = Budget::new(ir);
        with_journal(ir, |ir| {
            while self.sweep(ir, &mut budget)? {}
            Ok(())
        })
    }

    /// Says whether anything changed.
    fn sweep(&self, ir: &mut Ir, budget: &mut Budget) -> Result<bool> {
        let (mut worklist, mut constants) = (Worklist::default(), ConstantPool::default());
        ir.walk(ir.root()).for_each(|op| worklist.push(ir, op));
        let mut changed = false;
        while let Some(op) = worklist.pop(ir) {
            if ir.is_dead(op) {
                ir.erase(op);
                changed = true;
            } else if self.canonicalizing.is_some() && ir.has(op, Traits::Constant) && constants.share(ir, op) {
                changed = true;
            } else {
                let (name, location) = (ir.name(op), ir.location(op).clone());
                if self.rewrite(ir, op) {
                    budget.spend(name, &location)?;
                    changed = true;
                    revisit_edited(ir, op, &mut worklist);
                }
            }
            revisit_touched(ir, &mut worklist);
        }
        Ok(changed)
    }

    fn rewrite(&self, ir: &mut Ir, op: Op) -> bool {
        self.canonicalizing.is_some_and(|registry| canonicalize(registry, ir, op))
            || self.patterns.apply(ir, op).is_some_and(|rewritten| rewritten.changed())
    }
}

/// An op that was rewritten in place may match again, and so may its users.
fn revisit_edited(ir: &Ir, op: Op, worklist: &mut Worklist) {
    if ir.contains(op) {
        worklist.push(ir, op);
        ir.results(op).flat_map(|result| ir.users(result)).for_each(|user| worklist.push(ir, user));
    }
}

fn revisit_touched(ir: &mut Ir, worklist: &mut Worklist) {
    for op in take_journal(ir) {
        if !ir.contains(op) {
            continue;
        }
        worklist.push(ir, op);
        // A sole user is cheap to follow. Following them all would be quadratic, so the next sweep finds the rest.
        let mut results = ir.results(op);
        if let (Some(result), None) = (results.next(), results.next())
            && ir.has_one_use(result)
        {
            ir.users(result).for_each(|user| worklist.push(ir, user));
        }
    }
}

fn canonicalize(registry: &Registry, ir: &mut Ir, op: Op) -> bool {
    let own = ir.info(op).hooks.canonicalize;
    move_constant_right(ir, op)
        || fold(registry, ir, op)
        || own.and_then(|own| own(Match::new(ir, op))).is_some_and(|rewritten| rewritten.changed())
}

fn move_constant_right(ir: &mut Ir, op: Op) -> bool {
    let &[lhs, rhs] = ir.operands(op) else { return false };
    let swap = ir.has(op, Traits::Commutative) && ir.constant(lhs).is_some() && ir.constant(rhs).is_none();
    if swap {
        ir.set_operands(op, &[rhs, lhs]);
    }
    swap
}

fn fold(registry: &Registry, ir: &mut Ir, op: Op) -> bool {
    if ir.has(op, Traits::Constant) {
        return false;
    }
    let Some(folded) = ir.fold(op) else { return false };
    let (mut values, mut made) = (Vec::new(), Vec::new());
    for (result, folded) in ir.results(op).zip(folded) {
        let ty = ir.ty(result);
        values.push(match folded {
            Folded::Value(value) => Some(value),
            Folded::Constant(constant) => {
                let value = registry.materialize(&mut Builder::before(ir, op), &constant, ty);
                made.extend(value.and_then(|value| ir.defining_op(value)));
                value
            }
        });
    }
    let values: Option<Vec<_>> = values.into_iter().collect();
    let replaced = values.and_then(|values| Match::new(ir, op).replace(&values)).is_some();
    if !replaced {
        // Left to die, these would count as a change in every sweep.
        made.into_iter().for_each(|constant| ir.erase(constant));
    }
    replaced
}
