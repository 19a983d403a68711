//! Finds that a value which a loop carries is only ever combined with others, in an order that is free.
//!
//! Each lane can then keep a partial result of its own, and the loop's body needs no change. The accumulator is followed
//! forwards, through chains, branches and inner loops, to where the loop yields it:
//!
//! ```text
//! %a = math.fma %x, %y, %sum fastmath<reassoc>
//! %b = arith.subf %a, %z fastmath<reassoc>
//! %c = arith.select %wanted, %b, %a
//! affine.yield %c
//! ```

use indexmap::IndexSet;
use tegula_dialects::arith::{self, AtomicKind, FastMath};
use tegula_dialects::{math, scf};
use tegula_ir::{Ir, Op, Use, Value};

use crate::fast_math;

/// A value that a loop carries, and which can be split among lanes.
pub(super) struct Reduction {
    /// What combines partial results.
    pub(super) kind: AtomicKind,
    /// The ops that the accumulator goes through.
    pub(super) combiners: Vec<Op>,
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

    /// Whether combining a value twice is the same as combining it once.
    pub(super) fn is_idempotent(&self) -> bool {
        use AtomicKind::{AddF, AddI, MulF, MulI, XOrI};
        !matches!(self.kind, AddF | AddI | MulF | MulI | XOrI)
    }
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
