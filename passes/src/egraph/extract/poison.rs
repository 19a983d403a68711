//! Which values a replacement may be made of.
//!
//! The members of a class are equal as numbers but not as poison: `(a + b) - b` is poison when `b` is, and `a` is not.
//! So a replacement reads only elements whose poison already reaches the root, and what harmless ops make of those.

use egg::Id;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tegula_dialects::arith::Select;
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Ir, Op, Traits, Value};

use super::described;
use super::forms::Forms;
use super::lanes::{Bound, Lanes};
use crate::egraph::cost::Operation;
use crate::egraph::domain::Domain;
use crate::egraph::rule::Flags;

/// How many ops above the root are looked at, and how many above all the values that are asked about.
const HORIZON: usize = 128;

pub(super) struct Poison<'a> {
    ir: &'a Ir,
    forms: &'a Forms<'a>,
    root: Value,
    /// Elements that make the root poison if they are. The walk that finds them goes only as far as a question needs.
    strict: FxHashMap<Value, SmallVec<[Lanes; 1]>>,
    reached: Vec<(Value, Lanes)>,
    walked: usize,
    /// The permissions of the ops that have been walked.
    permitted: Flags,
    /// The conditions of selects, by the numbers that guards know them by.
    conditions: IndexSet<(Id, Lanes), FxBuildHasher>,
    answers: FxHashMap<(Value, Lanes), bool>,
}

impl<'a> Poison<'a> {
    pub(super) fn new(ir: &'a Ir, forms: &'a Forms<'a>, root: Value) -> Self {
        let (strict, walked, permitted, conditions, answers) = Default::default();
        let reached = vec![(root, Lanes::of_root(ir.ty(root)))];
        Self { ir, forms, root, strict, reached, walked, permitted, conditions, answers }
    }

    /// Walks up from the root until `holds` does, and says whether it came to that.
    fn walk_until(&mut self, holds: impl Fn(&Self) -> bool) -> bool {
        while !holds(self) {
            let Some((value, lanes)) = self.reached.get(self.walked).filter(|_| self.walked < HORIZON).cloned() else {
                return false;
            };
            self.walked += 1;
            let Some(op) = self.ir.defining_op(value) else { continue };
            self.permitted = self.permitted | Flags::of(self.ir.attrs(op)) & Flags::PERMISSIONS;
            for (operand, lanes) in self.operands(op, &lanes, Bound::Surely) {
                let known = self.strict.entry(operand).or_default();
                if !known.contains(&lanes) {
                    known.push(lanes.clone());
                    self.reached.push((operand, lanes));
                }
            }
        }
        true
    }

    /// Whether these lanes of a value that equals a part of the root are poison only where the root is.
    pub(super) fn allows(&mut self, value: Value, lanes: &Lanes) -> bool {
        let ir = self.ir;
        let is_number = ir.constant(value).is_some_and(|constant| constant.ty().is_some());
        if is_number || self.walk_until(|poison| poison.is_strict(value, lanes)) {
            return true;
        }
        let key = (value, lanes.clone());
        if let Some(&known) = self.answers.get(&key) {
            return known;
        }
        let Some(op) = ir.defining_op(value).filter(|_| self.answers.len() < HORIZON) else { return false };
        self.answers.insert(key.clone(), false);
        let answer = (self.repeats_root(value, op) && *lanes == Lanes::of_root(ir.ty(value)))
            || (makes_no_poison(ir, op) && self.permits(Flags::of(ir.attrs(op))) && {
                let operands = self.operands(op, lanes, Bound::Possibly);
                operands.into_iter().all(|(operand, lanes)| recurse(|| self.allows(operand, &lanes)))
            });
        self.answers.insert(key, answer);
        answer
    }

    /// Whether an op with these flags may have a part in the replacement. One that makes a promise never may.
    pub(super) fn permits(&mut self, flags: Flags) -> bool {
        Flags::PERMISSIONS.contains(flags) && self.walk_until(|poison| poison.permitted.contains(flags))
    }

    fn is_strict(&self, value: Value, lanes: &Lanes) -> bool {
        let Some(known) = self.strict.get(&value) else { return false };
        let guards = || known.iter().filter(|known| known.include(lanes)).map(|known| known.guard);
        let has = |guard| guards().any(|known| known == guard);
        has(None) || has(lanes.guard) || guards().flatten().any(|(condition, side)| has(Some((condition, !side))))
    }

    /// Whether `op` is the root's op over again, with no flag that the root lacks. Nothing need be known of such an op.
    fn repeats_root(&self, value: Value, op: Op) -> bool {
        let ir = self.ir;
        let Some(root) = ir.defining_op(self.root).filter(|&root| ir.info(root) == ir.info(op)) else { return false };
        let is_swapped = || ir.has(op, Traits::Commutative) && ir.operands(op).iter().rev().eq(ir.operands(root));
        self.forms.class_of(value) == self.forms.class_of(self.root)
            && ir.results(op).position(|own| own == value) == ir.results(root).position(|own| own == self.root)
            && (ir.operands(op) == ir.operands(root) || is_swapped())
            && ir.attrs(op).iter().all(|attr| ir.attrs(root).contains(attr))
    }

    fn operands(&mut self, op: Op, lanes: &Lanes, bound: Bound) -> SmallVec<[(Value, Lanes); 3]> {
        let operands = self.ir.operands(op);
        let condition = operands.first().and_then(|&first| self.forms.class_of(first));
        described(self.ir, op, |op| {
            let mut lanes = |position| self.operand_lanes(op, condition, position, lanes, bound);
            operands.iter().enumerate().filter_map(|(position, &operand)| Some((operand, lanes(position)?))).collect()
        })
    }

    /// As [`Lanes::of_operand`], and an arm of a select counts where it is chosen. `first` is the class of the op's
    /// first operand. [Possibly](Bound::Possibly) gives nothing only for an arm that is never chosen.
    pub(super) fn operand_lanes(
        &mut self,
        op: &Operation,
        first: Option<Id>,
        position: usize,
        lanes: &Lanes,
        bound: Bound,
    ) -> Option<Lanes> {
        let mut reached = lanes.of_operand(op, position, bound)?;
        if !op.is::<Select>() || position == 0 {
            return Some(reached);
        }
        let side = position == 1;
        if let Some(known) = first.and_then(|condition| self.forms.graph.constant(condition)?.as_bits()) {
            return ((known == 1) == side).then_some(reached);
        }
        let chosen = first.zip(lanes.of_operand(op, 0, Bound::Surely)).filter(|_| lanes.guard.is_none());
        match chosen.and_then(|(class, lanes)| self.condition(class, lanes)) {
            Some(condition) => reached.guard = Some((condition, side)),
            None if bound == Bound::Surely => return None,
            None => {}
        }
        Some(reached)
    }

    /// The number of a condition, if one element of it decides for each of the root's. Spreading it changes nothing.
    fn condition(&mut self, mut class: Id, mut lanes: Lanes) -> Option<usize> {
        while let Some(form) = self.forms.spreading(class) {
            (class, lanes) = (form.node.children[0], lanes.of_operand(&self.forms.operation(form), 0, Bound::Surely)?);
        }
        lanes.is_exact().then(|| self.conditions.insert_full((class, lanes)).0)
    }
}

/// Whether an op that has run made no poison of its own, flags apart.
fn makes_no_poison(ir: &Ir, op: Op) -> bool {
    match Domain::of(ir.info(op)) {
        // Where a division is not defined it traps.
        Domain::Everywhere | Domain::SignedDivision | Domain::UnsignedDivision => true,
        Domain::Shift => {
            let (places, width) = (ir.operands(op)[1], ir.ty(ir.result(op)).element().width().unwrap_or(0));
            ir.constant(places).and_then(Attr::as_bits).is_some_and(|places| places < width.into())
        }
        Domain::Unknown => false,
    }
}
