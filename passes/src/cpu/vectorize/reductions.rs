//! Finds that a value which a loop carries is only ever combined with others, in an order that is free.
//!
//! Each lane can then keep a partial result of its own, and the loop's body needs no change. The accumulator is
//! followed forwards, through chains, branches and inner loops, to where the loop yields it:
//!
//! ```text
//! %a = math.fma %x, %y, %sum fastmath<reassoc>
//! %b = arith.subf %a, %z fastmath<reassoc>
//! %c = arith.select %wanted, %b, %a
//! affine.yield %c
//! ```

use std::iter::successors;

use indexmap::IndexSet;
use tegula_dialects::arith::{self, AtomicKind, FastMath};
use tegula_dialects::{affine, math, scf, vector};
use tegula_ir::{Builder, Ir, Op, Type, Use, Value};

use super::reduce_lanes;
use crate::fast_math;

/// A value that a loop carries, and which can be split among lanes.
pub(super) struct Reduction {
    /// What combines partial results.
    pub(super) kind: AtomicKind,
    /// The ops that the accumulator goes through.
    combiners: Vec<Op>,
}

impl Reduction {
    /// The reduction that is the carried value `slot` of the loop `holder`, if it is one.
    pub(super) fn find(ir: &Ir, holder: Op, slot: usize) -> Option<Self> {
        let body = ir.regions(holder)[0];
        let mut partials: IndexSet<Value> = [ir.arguments(ir.entry(body))[1 + slot]].into();
        // What must turn out to be partial results too, since they take the place of one.
        let mut alternatives = vec![ir.yielded(body)[slot]];
        let (mut kinds, mut combiners) = (Vec::new(), Vec::new());
        let mut next = 0;
        while let Some(&partial) = partials.get_index(next) {
            next += 1;
            for used in ir.uses(partial) {
                if ir.parent_op(used.op) == Some(holder) && ir.next_op(used.op).is_none() {
                    (used.position == slot).then_some(())?;
                } else if let Some((sources, targets)) = merged(ir, used) {
                    alternatives.extend(sources);
                    partials.extend(targets);
                } else {
                    kinds.push(combines(ir, used)?);
                    combiners.push(used.op);
                    // A second way to the same op would count the accumulator twice.
                    partials.insert(ir.result(used.op)).then_some(())?;
                }
            }
        }
        let kind = *kinds.first()?;
        (kinds.iter().all(|&other| other == kind) && alternatives.iter().all(|value| partials.contains(value)))
            .then_some(Self { kind, combiners })
    }

    /// Makes the loop `holder` take and give this reduction as a vector of partial results. So do the loops around it
    /// that only pass it on, and its lanes are then combined once, after them all.
    pub(super) fn carry_in_lanes(&self, ir: &mut Ir, holder: Op, slot: usize, lanes: i64) {
        // A partial sum may overflow where no running total does.
        self.combiners.iter().for_each(|&op| ir.set_attr(op, "overflowFlags", None));
        let carriers: Vec<_> = successors(Some((holder, slot)), |&(op, slot)| passed_on_by(ir, op, slot)).collect();
        let ty = Type::vector(&[lanes], ir.result_types(holder)[slot]);
        for &(op, slot) in &carriers {
            ir.set_type(ir.results(op).to_vec()[slot], ty);
            if op != holder {
                ir.set_type(ir.arguments(ir.entry(ir.regions(op)[0]))[1 + slot], ty);
            }
        }
        let &(outermost, slot) = carriers.last().expect("there is the loop itself");
        let position = ir.operands(outermost).len() - ir.results(outermost).len() + slot;
        let (init, result) = (ir.operands(outermost)[position], ir.results(outermost).to_vec()[slot]);
        let first = self.neutral(&mut Builder::before(ir, outermost), init, ty);
        ir.set_operand(outermost, position, first);
        let (uses, b): (Vec<Use>, _) = (ir.uses(result).collect(), &mut Builder::after(ir, outermost));
        let total = reduce_lanes(b, self.kind, result);
        let total = if self.is_idempotent() { total } else { self.kind.combine(b, init, total) };
        uses.into_iter().for_each(|Use { op, position }| b.set_operand(op, position, total));
    }

    /// The same partial results in more lanes.
    pub(super) fn spread(&self, b: &mut Builder, partials: Value, lanes: i64) -> Value {
        let ty = b.ty(partials);
        let (filler, present) = (self.neutral(b, partials, ty), ty.shape()[0]);
        let picks = (0..lanes).map(|lane| if lane < present { lane } else { present + lane % present });
        if lanes == present { partials } else { b.value(vector::Shuffle::new(b, partials, filler, picks.collect())) }
    }

    /// A vector that adds nothing to `so_far`. The identity of a maximum would be poison under `nnan` or `ninf`.
    fn neutral(&self, b: &mut Builder, so_far: Value, ty: Type) -> Value {
        match self.is_idempotent() {
            true => b.value(vector::Broadcast { source: so_far, result: ty }),
            false => b.value(arith::Constant { value: self.kind.identity(ty) }),
        }
    }

    /// Whether combining a value twice is the same as combining it once.
    fn is_idempotent(&self) -> bool {
        use AtomicKind::{AddF, AddI, MulF, MulI, XOrI};
        !matches!(self.kind, AddF | AddI | MulF | MulI | XOrI)
    }
}

/// The loop around `op`, and its slot, if all that it does with that slot is to pass it through `op`.
fn passed_on_by(ir: &Ir, op: Op, slot: usize) -> Option<(Op, usize)> {
    let (init, result) = (ir.get::<affine::For>(op)?.inits[slot], ir.results(op).get(slot)?);
    let parent = ir.parent_op(op)?;
    let body = ir.get::<affine::For>(parent)?.body;
    let slot = ir.arguments(ir.entry(body))[1..].iter().position(|&carried| carried == init)?;
    (ir.has_one_use(init) && ir.has_one_use(result) && ir.yielded(body)[slot] == result).then_some((parent, slot))
}

/// If the use only passes a value on: all the values that may take its place, and those that they become.
fn merged(ir: &Ir, Use { op, position }: Use) -> Option<(Vec<Value>, Vec<Value>)> {
    if ir.is::<arith::Select>(op) && position > 0 {
        return Some((ir.operands(op)[1..].to_vec(), vec![ir.result(op)]));
    }
    let (holder, slot) = match ir.get::<scf::For>(op) {
        Some(inner) => (op, position.checked_sub(ir.operands(op).len() - inner.inits.len())?),
        None => (ir.parent_op(op).filter(|_| ir.is::<scf::Yield>(op))?, position),
    };
    let mut sources: Vec<Value> = ir.regions(holder).iter().map(|&region| ir.yielded(region)[slot]).collect();
    let mut targets = vec![ir.results(holder).get(slot)?];
    if let Some(inner) = ir.get::<scf::For>(holder) {
        sources.push(inner.inits[slot]);
        targets.push(inner.carried(ir)[slot]);
    }
    Some((sources, targets))
}

/// The kind of reduction that the use is a step of, if its order is free.
fn combines(ir: &Ir, Use { op, position }: Use) -> Option<AtomicKind> {
    let kind = match position {
        0 if ir.is::<arith::SubI>(op) => AtomicKind::AddI,
        0 if ir.is::<arith::SubF>(op) => AtomicKind::AddF,
        2 if ir.is::<math::Fma>(op) => AtomicKind::AddF,
        _ => AtomicKind::of(ir, op)?,
    };
    let rounds = matches!(kind, AtomicKind::AddF | AtomicKind::MulF);
    (!rounds || fast_math::flags(ir, op).contains(FastMath::REASSOC)).then_some(kind)
}
