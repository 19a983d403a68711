//! Which values a replacement may be made of.
//!
//! The members of a class are equal as numbers but not as poison: `(a + b) - b` is poison when `b` is, and `a` is not.
//! So a replacement reads only elements whose poison already reaches the root, and what harmless ops make of those.

use egg::Id;
use rustc_hash::FxHashMap;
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
const HORIZON: usize = 256;

pub(super) struct Poison<'a> {
    ir: &'a Ir,
    forms: &'a Forms<'a>,
    root: Value,
    /// The elements that make the root poison if they are.
    strict: FxHashMap<Value, SmallVec<[Lanes; 1]>>,
    /// The permissions of the ops that the root is computed by.
    permitted: Flags,
    answers: FxHashMap<(Value, Lanes), bool>,
}

impl<'a> Poison<'a> {
    pub(super) fn new(ir: &'a Ir, forms: &'a Forms<'a>, root: Value) -> Self {
        let (strict, answers) = Default::default();
        let mut poison = Self { ir, forms, root, strict, permitted: Flags::NONE, answers };
        let (mut reached, mut done) = (vec![(root, Lanes::of_root(ir.ty(root)))], 0);
        while done < reached.len().min(HORIZON) {
            let (value, lanes) = reached[done].clone();
            done += 1;
            let Some(op) = ir.defining_op(value) else { continue };
            poison.permitted = poison.permitted | Flags::of(ir.attrs(op)) & Flags::PERMISSIONS;
            for (operand, lanes) in poison.operands(op, &lanes, Bound::Surely) {
                let known = poison.strict.entry(operand).or_default();
                if !known.contains(&lanes) {
                    known.push(lanes.clone());
                    reached.push((operand, lanes));
                }
            }
        }
        poison
    }

    /// Whether these lanes of a value that equals a part of the root are poison only where the root is.
    pub(super) fn allows(&mut self, value: Value, lanes: &Lanes) -> bool {
        let ir = self.ir;
        if self.is_strict(value, lanes) || ir.constant(value).is_some_and(|constant| constant.ty().is_some()) {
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
    pub(super) fn permits(&self, flags: Flags) -> bool {
        self.permitted.contains(flags)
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

    fn operands(&self, op: Op, lanes: &Lanes, bound: Bound) -> SmallVec<[(Value, Lanes); 3]> {
        let operands = self.ir.operands(op);
        let condition = operands.first().and_then(|&first| self.forms.class_of(first));
        described(self.ir, op, |op| {
            let lanes = |position| self.operand_lanes(op, condition, position, lanes, bound);
            operands.iter().enumerate().filter_map(|(position, &operand)| Some((operand, lanes(position)?))).collect()
        })
    }

    /// As [`Lanes::of_operand`], and an arm of a select counts where it is chosen. `first` is the class of the op's
    /// first operand. [Possibly](Bound::Possibly) gives nothing only for an arm that is never chosen.
    pub(super) fn operand_lanes(
        &self,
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
        // A guard speaks of the root's elements, so the condition's must be in step with them.
        let is_in_step = *lanes == Lanes::of_root(self.ir.ty(self.root));
        match first {
            Some(condition) if lanes.guard.is_none() && (is_in_step || op.operands[0].rank() == 0) => {
                reached.guard = Some((condition, side));
                Some(reached)
            }
            _ => (bound == Bound::Possibly).then_some(reached),
        }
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
