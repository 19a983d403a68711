//! Visits the stages from the last to the first, and appends their adjoints to the function.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{AtomicKind, Build as _};
use tegula_dialects::graph::{Define, Read, Reduce, Reshape, Scan, Scatter};
use tegula_ir::{Builder, Ir, Op, Result, Value};

use crate::activity::Activity;
use crate::cotangent::{Cotangent, convert};
use crate::holds_floats;
use crate::nest::{body, box_of, inputs, top, yielded};
use crate::reads::factors;
use crate::sizes::{Equalities, Size, define, define_all, shape};
use crate::sweep::{Frame, Payload, kind_of, weigh};

/// What is known of the stages that have been visited.
pub(crate) struct Reverse {
    pub(crate) activity: Activity,
    pub(crate) equalities: Equalities,
    /// The cotangents of the numbers at the top level.
    pub(crate) top: Frame,
    /// The active reads of each tensor.
    pub(crate) reads: FxHashMap<Value, Vec<Op>>,
    /// What each tensor gets from its other uses, as tensors of its own type.
    pub(crate) parts: FxHashMap<Value, Vec<Value>>,
    /// The cotangent of each tensor.
    pub(crate) totals: FxHashMap<Value, Value>,
    /// For a tensor that a `select` may turn down, how many uses each element has.
    pub(crate) presences: FxHashMap<Value, Value>,
    /// The tensors from which the elements of a reduction or a scatter get their shares.
    pub(crate) weights: FxHashMap<Op, Vec<Value>>,
}

/// Gives the function its new parameters, and has it return the cotangent of the one at `position`.
pub(crate) fn differentiate(ir: &mut Ir, position: usize) -> Result {
    let (block, equalities) = (top(ir), Equalities::take(ir));
    let (parameter, end) = (ir.arguments(block)[position], ir.terminator(block));
    let (results, stages) = (ir.operands(end).to_vec(), ir.ops(block).collect::<Vec<_>>());
    let floats: Vec<Value> = results.iter().copied().filter(|&result| holds_floats(ir.ty(result))).collect();
    let activity = Activity::of(ir, parameter, &floats)?;
    let (top, mut reads, parts, totals, presences, weights): (_, FxHashMap<Value, Vec<Op>>, _, _, _, _) =
        Default::default();
    for op in ir.all::<Read>().into_iter().filter(|&op| activity.has(ir.result(op))) {
        reads.entry(ir.operands(op)[0]).or_default().push(op);
    }
    let mut reverse = Reverse { activity, equalities, top, reads, parts, totals, presences, weights };

    let b = &mut Builder::before(ir, end);
    let given: Vec<Value> = results.iter().map(|&result| reverse.add_parameter(b, result)).collect();
    for result in floats {
        let cotangent = reverse.add_parameter(b, result);
        if b.ty(result).is_tensor() {
            reverse.parts.entry(result).or_default().push(cotangent);
        } else {
            let cotangent = Cotangent::new(b, cotangent);
            reverse.top.add(b, result, cotangent);
        }
    }
    for &stage in stages.iter().rev() {
        b.locate(b.location(stage).clone());
        reverse.visit(b, stage);
    }
    b.locate(b.location(end).clone());
    let answer = reverse.answer(b, parameter);
    b.set_operands(end, &[answer]);
    results.into_iter().zip(given).for_each(|(result, given)| substitute(ir, result, given));
    Ok(())
}

impl Reverse {
    /// A new parameter with the type and the sizes of `like`.
    fn add_parameter(&mut self, b: &mut Builder, like: Value) -> Value {
        let (block, ty) = (top(b), b.ty(like));
        let parameter = b.add_argument(block, ty);
        if ty.is_tensor() {
            for (own, size) in shape(b, parameter).into_iter().zip(shape(b, like)) {
                self.equalities.equate(b, own, size);
            }
        }
        parameter
    }

    fn answer(&self, b: &mut Builder, parameter: Value) -> Value {
        let ty = b.ty(parameter);
        if ty.is_tensor() {
            return self.total(b, parameter, Payload::Cotangent);
        }
        let total = self.top.cotangents.get(&parameter).map(|cotangent| cotangent.settle(b));
        let total = total.unwrap_or_else(|| b.zero(ty));
        convert(b, total, ty)
    }

    fn visit(&mut self, b: &mut Builder, stage: Op) {
        let active: Vec<Value> = b.results(stage).filter(|&result| self.activity.has(result)).collect();
        let Some(&first) = active.first() else { return };
        if b.ty(first).is_tensor() {
            for &tensor in &active {
                self.totals.insert(tensor, self.total(b, tensor, Payload::Cotangent));
            }
            if b.is::<Define>(stage) {
                self.prepare_define(b, stage, &active);
            } else {
                let (operand, part) = self.whole_adjoint(b, stage, self.totals[&first]);
                self.parts.entry(operand).or_default().push(part);
            }
        }
        let mut top = std::mem::take(&mut self.top);
        self.step(b, &mut top, stage);
        self.top = top;
    }

    /// The tensor that `stage` takes whole, and what it passes to that.
    fn whole_adjoint(&mut self, b: &mut Builder, stage: Op, cotangent: Value) -> (Value, Value) {
        if let Some(scan) = b.get(stage) {
            return crate::scan::adjoint(b, &scan, b.result(stage), cotangent);
        }
        if let Some(scatter) = b.get(stage) {
            return self.prepare_scatter(b, stage, &scatter, cotangent);
        }
        let Reshape { source, .. } = b.get(stage).expect("other ops on tensors were expanded or refused");
        let (_, sizes) = Size::split(&shape(b, source));
        (source, b.value(Reshape { source: cotangent, sizes, result: b.ty(source) }))
    }

    /// Stores what would otherwise be computed again for each read in the body.
    fn prepare_define(&mut self, b: &mut Builder, stage: Op, active: &[Value]) {
        for (result, element) in b.results(stage).zip(yielded(b, stage)) {
            let is_optional = self.activity.is_optional(result) && !self.parts.contains_key(&result);
            if active.contains(&result) && is_optional && !is_contraction(b, element) {
                self.presences.insert(result, self.total(b, result, Payload::Presence));
            }
        }
        let sizes = box_of(b, stage).expect("fields were inlined");
        for op in b.ops(body(b, stage)).filter(|&op| b.is::<Reduce>(op)).collect::<Vec<_>>() {
            if b.results(op).any(|result| self.activity.has(result)) && kind_of(b, op) != AtomicKind::AddF {
                let weights = define_all(b, &sizes, |b, index| {
                    let frame = self.enter(b, &self.top, stage, index);
                    weigh(b, &frame, op)
                });
                self.weights.insert(op, weights);
            }
        }
    }
}

/// Whether `element` is a sum of products of two reads, whose adjoint is worth more than a guard against infinities.
fn is_contraction(ir: &Ir, element: Value) -> bool {
    let sum = ir.def::<Reduce>(element).filter(|reduce| reduce.kind == Some(AtomicKind::AddF));
    sum.and_then(|sum| factors(ir, ir.yielded(sum.body)[0])).is_some_and(|factors| factors.len() == 2)
}

/// Has the gradient use a result that it is given, in place of computing it.
fn substitute(ir: &mut Ir, result: Value, given: Value) {
    let Some(op) = ir.defining_op(result).filter(|_| ir.constant(result).is_none()) else { return };
    // A reduction that stood alone was lifted into a tensor with no axes.
    let lifted =
        ir.get::<Read>(op).filter(|read| read.map.results().is_empty()).and_then(|it| ir.defining_op(it.source));
    if is_fragile(ir, lifted.unwrap_or(op)) {
        return;
    }
    ir.replace_uses(result, given);
    if let Some(stage) = lifted {
        let (old, new) = (ir.operands(op)[0], define(&mut Builder::before(ir, stage), &[], |_, _| given));
        ir.replace_uses(old, new);
    }
}

/// Whether the adjoint of `stage` looks for its results among elements that come from a sum. A sum that is computed
/// again may be rounded otherwise, and then no element would match.
fn is_fragile(ir: &Ir, stage: Op) -> bool {
    let kinds = |op| std::iter::once(op).chain(ir.walk(op)).filter_map(|inner| combining_kind(ir, inner));
    let is_rounded = |kind| matches!(kind, AtomicKind::AddF | AtomicKind::MulF);
    if !kinds(stage).any(|kind| kind.is_float() && !is_rounded(kind)) {
        return false;
    }
    let (mut pending, mut seen) = (vec![stage], FxHashSet::default());
    while let Some(op) = pending.pop() {
        if kinds(op).any(is_rounded) {
            return true;
        }
        pending.extend(inputs(ir, op).into_iter().filter_map(|it| ir.defining_op(it)).filter(|&it| seen.insert(it)));
    }
    false
}

fn combining_kind(ir: &Ir, op: Op) -> Option<AtomicKind> {
    let kind = ir.get::<Reduce>(op).and_then(|reduce| reduce.kind);
    kind.or_else(|| ir.get::<Scan>(op).map(|scan| scan.kind)).or_else(|| ir.get::<Scatter>(op).map(|it| it.kind))
}
