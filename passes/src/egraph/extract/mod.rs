//! Putting what an e-graph found back into the IR.
//!
//! The best extraction of a whole graph with sharing is NP-hard, and would reshape expressions for no gain. So the input
//! is the starting point, and it is improved in small steps: an op is replaced only if the new ops cost less than those
//! that die (`ledger`). The result therefore never costs more than the input, under any model.
//!
//! ```text
//! t = a * c                 u = t + b * c   =>   u = (a + b) * c      saves a product, unless `t` stays alive
//! ```
//!
//! Where `t` has other users, they are then tried together, in case they can all give it up.
//!
//! A replacement is found by `search`, among the `forms` of the graph. It adds no `poison`, puts each new op as far out
//! of loops as it can go (`levels`), and keeps the `roles` that affine ops ask of their operands.

mod forms;
mod lanes;
mod ledger;
mod levels;
mod poison;
mod roles;
mod search;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use egg::Id;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tegula_ir::{Builder, Dominance, Ir, Op, Point, Type, Value};

use self::forms::Forms;
use self::ledger::{Bill, Ledger, is_removable};
use self::levels::{Levels, block_of};
use self::roles::Roles;
use self::search::{Offer, Plan, Search, Source};
use super::cost::{CostModel, Operation};
use super::graph::Graph;
use super::node::Head;

/// The most ops that are replaced together.
const GROUP: usize = 8;

/// How many groups are tried for one shared op.
const ATTEMPTS: usize = 2;

/// A value that is about to go.
pub(super) struct Replacement {
    pub(super) old: Value,
    pub(super) new: Value,
    /// The new ops, each after its operands.
    pub(super) built: Vec<(Value, Head)>,
    /// Where several values are replaced together, the first has it all.
    pub(super) saved: u64,
}

/// What is known of one function. It stays true while nothing else edits that function.
pub(super) struct Extractor<'c> {
    costs: &'c dyn CostModel,
    dominance: Arc<Dominance>,
    levels: Levels,
    roles: Roles,
}

/// The extraction from one graph.
struct Session<'a, 'g> {
    forms: Forms<'g>,
    /// In program order, but for the new ones at the end.
    roots: IndexSet<Op, FxBuildHasher>,
    report: &'a mut dyn FnMut(&Ir, &Replacement),
}

/// Why some ops were not replaced.
enum Failure {
    /// Nothing was found for this one.
    Stuck(Op),
    NoGain,
}

impl<'c> Extractor<'c> {
    pub(super) fn new(ir: &Ir, costs: &'c dyn CostModel) -> Self {
        Self { costs, dominance: ir.analysis(), levels: Levels::new(ir, costs), roles: Roles::new(ir) }
    }

    /// Replaces each of `roots`, which are in program order, that has a cheaper form in `graph`. Says whether any had.
    pub(super) fn improve(
        &mut self,
        ir: &mut Ir,
        graph: &Graph,
        roots: &[Op],
        report: &mut dyn FnMut(&Ir, &Replacement),
    ) -> bool {
        let forms = Forms::new(ir, graph, self.costs, &self.levels);
        let roots = roots.iter().copied().filter(|&op| ir.contains(op) && is_removable(ir, op)).collect();
        let mut session = Session { forms, roots, report };
        let mut changed = self.sweep(ir, &mut session);
        for position in 0..session.roots.len() {
            let op = session.roots[position];
            changed |= ir.contains(op) && self.give_up(ir, &mut session, op);
        }
        // An op that has died may have been what kept another's operand alive.
        if changed {
            self.sweep(ir, &mut session);
        }
        changed
    }

    fn sweep(&mut self, ir: &mut Ir, session: &mut Session) -> bool {
        let mut changed = false;
        for position in 0..session.roots.len() {
            let op = session.roots[position];
            if ir.contains(op) {
                self.levels.rehome(ir, op);
                changed |= session.has_choice(ir, op) && self.replace(ir, session, &[op], None).is_ok();
            }
        }
        changed
    }

    /// Replaces all the users of a shared op together, if that pays. A user that needs it is given up in its turn.
    fn give_up(&mut self, ir: &mut Ir, session: &mut Session, shared: Op) -> bool {
        let (mut group, mut lost, mut attempts) = (Vec::new(), vec![shared], 0);
        let mut next = (ir.results(shared).flat_map(|result| ir.uses(result)).nth(1).is_some()).then_some(shared);
        while let Some(op) = next.filter(|_| lost.len() <= GROUP && attempts < ATTEMPTS) {
            group.retain(|&member| member != op);
            for user in ir.results(op).flat_map(|result| ir.users(result)) {
                if group.len() == GROUP || !session.roots.contains(&user) {
                    return false;
                }
                group.extend((!group.contains(&user) && !lost.contains(&user)).then_some(user));
            }
            self.put_in_order(ir, &mut group);
            next = group.iter().copied().find(|&member| !session.has_choice(ir, member));
            if next.is_none() && group.len() > 1 {
                attempts += 1;
                match self.replace(ir, session, &group, Some(shared)) {
                    Ok(()) => return true,
                    Err(Failure::Stuck(member)) => next = Some(member),
                    Err(Failure::NoGain) => {}
                }
            }
            lost.extend(next);
        }
        false
    }

    /// Puts each op after those that it can see.
    fn put_in_order(&self, ir: &Ir, ops: &mut [Op]) {
        let results: Vec<Value> = ops.iter().flat_map(|&op| ir.results(op)).collect();
        ops.sort_by_cached_key(|&op| {
            results.iter().filter(|&&result| self.dominance.dominates(ir, result, op)).count()
        });
    }

    /// Replaces all of `roots` or none.
    fn replace(
        &mut self,
        ir: &mut Ir,
        session: &mut Session,
        roots: &[Op],
        given_up: Option<Op>,
    ) -> Result<(), Failure> {
        let mut plan = Plan::new(Ledger::new(ir, roots, |op| self.cost(ir, op)), given_up);
        let mut offers = Vec::new();
        for &root in roots {
            for value in ir.results(root).filter(|&value| ir.is_used(value)) {
                let offer = Search::run(ir, self, &session.forms, &mut plan, value).ok_or(Failure::Stuck(root))?;
                plan.ledger.paid = plan.ledger.paid | offer.bill;
                offers.push((root, value, offer));
            }
        }
        if offers.is_empty() {
            return Err(Failure::NoGain);
        }
        let built = self.commit(ir, &session.forms, &plan, &offers, session.report);
        erase_dead(ir, roots);
        for (class, value, op) in built.into_iter().filter(|&(.., op)| ir.contains(op)) {
            session.forms.add(ir, class, value);
            session.roots.extend((!ir.operands(op).is_empty()).then_some(op));
        }
        Ok(())
    }

    /// Builds the offers and redirects the uses of the roots. It gives what it built.
    fn commit(
        &mut self,
        ir: &mut Ir,
        forms: &Forms,
        plan: &Plan,
        offers: &[(Op, Value, Offer)],
        report: &mut dyn FnMut(&Ir, &Replacement),
    ) -> Vec<(Id, Value, Op)> {
        let (mut values, mut done, mut all) = (FxHashMap::default(), Bill::default(), Vec::new());
        let mut saved = u64::try_from(plan.ledger.saving()).unwrap_or(u64::MAX);
        for &(root, old, offer) in offers {
            let mut built = Vec::new();
            for (item, step) in offer.bill.beyond(done).filter_map(|item| Some((item, plan.step(item)?))) {
                let operands: Vec<Value> =
                    step.operands.iter().map(|&source| self.fetch(ir, &values, source, step.before)).collect();
                let location = ir.location(root).clone();
                let value =
                    forms.build(&mut Builder::new(ir, Point::Before(step.before), location), step.form, &operands);
                self.roles.add(ir, block_of(ir, step.before), value, &operands);
                values.insert(Source::New(item), value);
                built.push((value, step.form.node.head));
                all.extend(ir.defining_op(value).map(|op| (step.class, value, op)));
            }
            let new = self.fetch(ir, &values, offer.source, root);
            report(ir, &Replacement { old, new, built, saved: std::mem::take(&mut saved) });
            ir.replace_uses(old, new);
            values.insert(Source::Old(old), new);
            done = done | offer.bill;
        }
        all
    }

    /// The value for a source, moved out of any loop that `user` is not in.
    fn fetch(&mut self, ir: &mut Ir, values: &FxHashMap<Source, Value>, source: Source, user: Op) -> Value {
        let value = match (values.get(&source), source) {
            (Some(&value), _) | (None, Source::Old(value)) => value,
            (None, Source::New(_)) => unreachable!("a step is entered after its operands"),
        };
        self.levels.lift(ir, value, self.levels.depth(block_of(ir, user)));
        value
    }

    fn cost(&self, ir: &Ir, op: Op) -> u128 {
        let frequency = self.levels.frequency(self.levels.home(ir, op));
        u128::from(described(ir, op, |op| self.costs.cost(op))) * u128::from(frequency)
    }
}

impl Session<'_, '_> {
    /// An op with no choice can only be improved through its operands, and they are roots themselves.
    fn has_choice(&self, ir: &Ir, op: Op) -> bool {
        ir.results(op).filter_map(|result| self.forms.class_of(result)).any(|class| self.forms.has_choice(class))
    }
}

fn described<T>(ir: &Ir, op: Op, read: impl FnOnce(&Operation) -> T) -> T {
    let operands: SmallVec<[Type; 4]> = ir.operands(op).iter().map(|&value| ir.ty(value)).collect();
    let results: SmallVec<[Type; 2]> = ir.results(op).map(|value| ir.ty(value)).collect();
    read(&Operation::new(ir.info(op), ir.attrs(op), &operands, &results))
}

/// Erases the replaced ops, and all that only they kept alive.
fn erase_dead(ir: &mut Ir, replaced: &[Op]) {
    let mut pending = replaced.to_vec();
    while let Some(op) = pending.pop() {
        if ir.contains(op) && ir.results(op).all(|result| !ir.is_used(result)) && is_removable(ir, op) {
            let operands = [op].into_iter().chain(ir.walk(op)).flat_map(|user| ir.operands(user));
            pending.extend(operands.filter_map(|&operand| ir.defining_op(operand)));
            ir.erase(op);
        }
    }
}
