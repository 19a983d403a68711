//! Runs a body again at some index: forwards for its values, and then backwards for their cotangents.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AtomicKind, Build as _, Constant, ExtF, FloatPredicate, Select, TruncF};
use tegula_dialects::graph::{Define, Read, Reduce};
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Mapping, Op, Type, Value};

use crate::algebra::with_terms;
use crate::cotangent::{Cotangent, convert, widen, working};
use crate::nest::{body, box_of, loops, yielded};
use crate::reverse::Reverse;
use crate::rules::{Partial, rule};
use crate::shares;
use crate::sizes::{Size, plus, read, reduce, shape};
use crate::subscripts::places;

/// One run of a body. Both tables are by the values of the original.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    pub(crate) values: Mapping,
    pub(crate) index: Vec<Value>,
    /// It has those of the numbers that the body captures, too.
    pub(crate) cotangents: FxHashMap<Value, Cotangent>,
    /// A value of an inner body, and a simpler one that it equals.
    known: Option<(Value, Value)>,
}

/// What is summed over the uses of a value.
#[derive(Clone, Copy)]
pub(crate) enum Payload {
    Cotangent,
    /// How many of them no `select` turns down.
    Presence,
}

impl Frame {
    /// The top level, for runs in which `old` is known to be `new`.
    pub(crate) fn knowing(old: Value, new: Value) -> Self {
        Self { known: Some((old, new)), ..Self::default() }
    }

    /// Runs the body of `op` forwards, inside this frame. What a definition has stored is read, not computed again.
    pub(crate) fn replay(&self, b: &mut Builder, op: Op, index: &[Value]) -> Self {
        let (block, mut values) = (body(b, op), self.values.clone());
        values.zip(b.arguments(block), index);
        let stored: Vec<(Value, Value)> =
            if b.is::<Define>(op) { yielded(b, op).into_iter().zip(b.results(op)).collect() } else { Vec::new() };
        for inner in b.ops(block).filter(|&inner| inner != b.terminator(block)).collect::<Vec<_>>() {
            b.clone_op(inner, &mut values);
            let is_cheap = b.is::<Read>(inner) || b.is::<Constant>(inner);
            for &(element, tensor) in &stored {
                if !is_cheap && b.defining_op(element) == Some(inner) {
                    values.insert(element, read(b, tensor, index));
                }
            }
            if let Some((old, new)) = self.known.filter(|&(old, _)| b.defining_op(old) == Some(inner)) {
                values.insert(old, new);
            }
        }
        Self { values, index: index.to_vec(), cotangents: FxHashMap::default(), known: self.known }
    }

    pub(crate) fn add(&mut self, b: &mut Builder, value: Value, more: Cotangent) {
        let total = match self.cotangents.get(&value) {
            Some(earlier) => earlier.plus(b, &more),
            None => more,
        };
        self.cotangents.insert(value, total);
    }

    pub(crate) fn payload(&self, b: &mut Builder, value: Value, payload: Payload) -> Value {
        let cotangent = self.cotangents.get(&value).expect("an active value has a cotangent");
        match payload {
            Payload::Cotangent => cotangent.settle(b),
            Payload::Presence => cotangent.presence(b),
        }
    }

    fn size(&self, size: Size) -> Size {
        size.dynamic().map_or(size, |value| Size::Dynamic(self.values.get(value)))
    }
}

/// A way in from a frame to the innermost of some nested bodies.
#[derive(Clone, Copy)]
pub(crate) struct Descent<'a> {
    pub(crate) path: &'a [Op],
    /// For each loop of those, its index, or nothing to combine over it. That of a ragged loop may be out of range.
    pub(crate) index: &'a [Option<Value>],
    pub(crate) kind: fn(Type) -> AtomicKind,
}

impl Reverse {
    /// What `leaf` gives in the innermost frame, combined over the loops that have no index.
    pub(crate) fn descend(
        &self,
        b: &mut Builder,
        frame: &Frame,
        descent: Descent,
        leaf: &dyn Fn(&mut Builder, &Frame) -> Value,
    ) -> Value {
        let Some((&op, path)) = descent.path.split_first() else { return leaf(b, frame) };
        let own = loops(b, &[op]);
        let (given, index) = descent.index.split_at(own.len());
        let mut sizes: Vec<Size> =
            own.iter().zip(given).filter(|(_, given)| given.is_none()).map(|(it, _)| frame.size(it.size)).collect();
        // A reduction of one turn or none keeps the body from running out of range, with no branch.
        for (ragged, place) in
            own.iter().zip(given).filter_map(|(it, &place)| Some((it, place.filter(|_| it.is_ragged)?)))
        {
            let (is_inside, once, never) = (frame.size(ragged.size).contains(b, place), b.index(1), b.index(0));
            sizes.push(Size::Dynamic(b.select(is_inside, once, never)));
        }
        reduce(b, descent.kind, &sizes, |b, free| {
            let mut free = free.iter().copied();
            let places: Vec<Value> = given.iter().filter_map(|place| place.or_else(|| free.next())).collect();
            let inner = recurse(|| self.enter(b, frame, op, &places));
            self.descend(b, &inner, Descent { path, index, ..descent }, leaf)
        })
    }

    /// Runs the body of `op` both ways, inside `outer`.
    pub(crate) fn enter(&self, b: &mut Builder, outer: &Frame, op: Op, index: &[Value]) -> Frame {
        let mut frame = outer.replay(b, op, index);
        if b.is::<Define>(op) {
            self.seed_define(b, &mut frame, op);
        } else if b.is::<Reduce>(op) {
            self.seed_reduce(b, outer, &mut frame, op);
        } else {
            self.seed_scatter(b, &mut frame, op);
        }
        for inner in b.ops(body(b, op)).collect::<Vec<_>>().into_iter().rev() {
            self.step(b, &mut frame, inner);
        }
        frame
    }

    fn seed_define(&self, b: &mut Builder, frame: &mut Frame, op: Op) {
        for (result, element) in b.results(op).zip(yielded(b, op)) {
            let Some(&tensor) = self.totals.get(&result) else { continue };
            let value = read(b, tensor, &frame.index);
            let mut seed = Cotangent::new(b, value);
            if let Some(&presence) = self.presences.get(&result) {
                let count = read(b, presence, &frame.index);
                seed = seed.only_if(is_positive(b, count), true);
            }
            frame.add(b, element, seed);
        }
    }

    fn seed_reduce(&self, b: &mut Builder, outer: &Frame, frame: &mut Frame, op: Op) {
        let (result, element) = (b.result(op), yielded(b, op)[0]);
        let Some(cotangent) = outer.cotangents.get(&result) else { return };
        let kind = kind_of(b, op);
        if kind == AtomicKind::AddF {
            return frame.add(b, element, cotangent.clone());
        }
        let weights = match self.weights.get(&op) {
            Some(tensors) => tensors.iter().map(|&tensor| read(b, tensor, &outer.index)).collect(),
            None => weigh(b, outer, op),
        };
        let share = shares::share(b, kind, frame.values.get(element), outer.values.get(result), &weights);
        frame.add(b, element, cotangent.then(share));
    }

    /// Passes the cotangent of `op` to the numbers that it uses.
    pub(crate) fn step(&self, b: &mut Builder, frame: &mut Frame, op: Op) {
        if box_of(b, op).is_some() {
            return self.step_loops(b, frame, op);
        }
        let result = b.results(op).next().filter(|&result| self.activity.has(result));
        let Some((result, cotangent)) = result.and_then(|it| Some((it, frame.cotangents.get(&it)?.clone()))) else {
            return;
        };
        let operands = b.operands(op).to_vec();
        let passed = if let Some(Select { condition, true_value, false_value }) = b.get(op) {
            let branch = |wanted| cotangent.clone().only_if(frame.values.get(condition), wanted);
            vec![(true_value, branch(true)), (false_value, branch(false))]
        } else if b.is::<ExtF>(op) || b.is::<TruncF>(op) {
            vec![(operands[0], cotangent)]
        } else if let Some(rule) = rule(b, op) {
            let mut values = vec![convert(b, cotangent.value, working(b.ty(result)))];
            values.extend([result].iter().chain(&operands).map(|&value| widen(b, frame.values.get(value))));
            let partials = with_terms(b, &values, rule.partials).into_iter();
            operands.into_iter().zip(partials.map(|partial: Partial| cotangent.then(partial))).collect()
        } else if let Some(read @ Read { fill: Some(fill), .. }) = b.get(op) {
            let read = Read { indices: read.indices.iter().map(|&it| frame.values.get(it)).collect(), ..read };
            let index = places(b, &read);
            vec![(fill, cotangent.only_if(is_inside(b, read.source, &index), false))]
        } else {
            Vec::new()
        };
        for (operand, cotangent) in passed.into_iter().filter(|&(operand, _)| self.activity.has(operand)) {
            frame.add(b, operand, cotangent);
        }
    }

    /// A number that a body captures gets the sum of what each turn passes to it.
    fn step_loops(&self, b: &mut Builder, frame: &mut Frame, op: Op) {
        let index = vec![None; loops(b, &[op]).len()];
        for value in self.activity.captured(b, op) {
            let descent = Descent { path: &[op], index: &index, kind: plus };
            let total = |b: &mut Builder, payload| {
                self.descend(b, frame, descent, &|b, inner| inner.payload(b, value, payload))
            };
            let sum = total(b, Payload::Cotangent);
            let mut cotangent = Cotangent::new(b, sum);
            if self.activity.is_optional(value) && b.defining_op(value).is_some_and(|it| !b.is::<Read>(it)) {
                let count = total(b, Payload::Presence);
                cotangent = cotangent.only_if(is_positive(b, count), true);
            }
            frame.add(b, value, cotangent);
        }
    }
}

fn is_positive(b: &mut Builder, count: Value) -> Value {
    let zero = b.zero(b.ty(count));
    b.cmpf(FloatPredicate::Ogt, count, zero)
}

/// Whether `tensor` has an element at `index`.
pub(crate) fn is_inside(b: &mut Builder, tensor: Value, index: &[Value]) -> Value {
    let each: Vec<Value> = shape(b, tensor).into_iter().zip(index).map(|(size, &at)| size.contains(b, at)).collect();
    each.into_iter().reduce(|all, one| b.andi(all, one)).unwrap_or_else(|| b.int(Type::I1, 1))
}

pub(crate) fn kind_of(b: &Builder, reduce: Op) -> AtomicKind {
    b.get::<Reduce>(reduce).and_then(|reduce| reduce.kind).expect("an active reduction has a kind")
}

/// The [weights](shares::weights) of a reduction that is not a sum.
pub(crate) fn weigh(b: &mut Builder, outer: &Frame, op: Op) -> Vec<Value> {
    let (kind, result, element) = (kind_of(b, op), b.result(op), yielded(b, op)[0]);
    let sizes: Vec<Size> = loops(b, &[op]).iter().map(|it| outer.size(it.size)).collect();
    let (shape, sizes) = Size::split(&sizes);
    let tally = |(position, &combine): (usize, &AtomicKind)| {
        let tally = Reduce::new(b, combine, &shape, &sizes, |b, index| {
            let element = outer.replay(b, op, index).values.get(element);
            vec![shares::tally(b, kind, element, outer.values.get(result))[position]]
        });
        b.value(tally)
    };
    let tallies: Vec<Value> = shares::tallies(kind).iter().enumerate().map(tally).collect();
    shares::weights(b, kind, outer.cotangents[&result].value, &tallies)
}
