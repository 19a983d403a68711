//! Reductions that lanes share.
//!
//! Each lane folds its values into a partial result of its own, for as long as nothing else looks at the accumulator.
//! The lanes then meet once:
//!
//! ```text
//! for ko in 0..n step 256                 partial = 0
//!   threads k in ko..ko + 256       =>    for ko in 0..n step 256: partial += x[ko + lanes]
//!     sum[] += x[k]                       sum[] += tile.reduce(partial)
//! ```

use tegula_dialects::arith::{AtomicKind, Build as _};
use tegula_dialects::tile;
use tegula_ir::{Builder, Type};
use tegula_loops::dependence::Reduction;
use tegula_loops::sets::{Index, Var};
use tegula_loops::tree::{Access, Action, BufferId, Loop, Mode, Node, Statement, Term};

use super::kernel::{Mask, Register, Slot, Writer};
use super::lanes::{Axes, Axis, Frame, Lanes, on_device};
use super::locals::{own_elements, owns};

/// A reduction whose lanes have not met yet.
pub(super) struct Pending<'a> {
    statement: &'a Statement,
    target: &'a Access,
    reduction: Reduction,
    /// The axes between the place where they will and the statement.
    inner: Vec<Axis>,
}

impl<'a> Pending<'a> {
    fn new(statement: &'a Statement, inner: Vec<Axis>) -> Option<Self> {
        Some(Self { statement, target: statement.target()?, reduction: reorderable(statement)?, inner })
    }

    pub(super) fn is_of(&self, statement: &Statement) -> bool {
        std::ptr::eq(self.statement, statement)
    }

    /// The statement's terms. The identity of a minimum or a maximum is not finite, so those lose their promises.
    fn terms(&self) -> Vec<Term> {
        let mut terms = self.statement.terms.clone();
        if !matches!(self.reduction.kind, AtomicKind::AddF | AtomicKind::MulF) {
            for link in &self.reduction.chain {
                if let Term::Apply(operation, _) = &mut terms[link.0 as usize] {
                    operation.attrs.retain(|(name, _)| name.as_str() != "fastmath");
                }
            }
        }
        terms
    }
}

/// The reduction that a statement is, if it goes to an affine element in any order.
pub(super) fn reorderable(statement: &Statement) -> Option<Reduction> {
    statement.target()?.indices()?;
    statement.reduction().filter(|reduction| reduction.may_reorder)
}

impl<'a> Writer<'a> {
    /// Runs `body`, which writes the serial loop `inner`, and only then finishes the reductions that can wait.
    pub(super) fn deferring_reductions(
        &mut self,
        b: &mut Builder,
        inner: &'a Loop,
        body: impl FnOnce(&mut Self, &mut Builder),
    ) {
        let (before, mut found) = (self.pending.len(), Vec::new());
        self.find_steady(&inner.body, &mut vec![inner.var], &mut Vec::new(), &mut found);
        for pending in found {
            if self.can_wait(&pending, inner) {
                self.start(b, pending);
            }
        }
        body(self, b);
        while self.pending.len() > before {
            self.finish(b, false);
        }
    }

    /// Finds the reductions whose target does not move with a serial loop, and is a different element in each lane that
    /// it does move with.
    fn find_steady(
        &self,
        nodes: &'a [Node],
        serial: &mut Vec<Var>,
        axes: &mut Vec<Axis>,
        found: &mut Vec<Pending<'a>>,
    ) {
        for node in nodes {
            let depths = (serial.len(), axes.len());
            match node {
                Node::Loop(inner) if inner.mode == Mode::Threads => {
                    axes.push(Axis { var: inner.var, size: self.plan.threads[&inner.var].size });
                }
                Node::Loop(inner) => serial.push(inner.var),
                Node::Guard(_) => {}
                Node::Statement(statement) => {
                    let is_steady = |index: &&Index| {
                        let moving: Vec<Var> =
                            axes.iter().map(|axis| axis.var).filter(|&var| index.uses(var)).collect();
                        let is_distinct = moving.len() < 2 && moving.iter().all(|&var| index.stride(var).is_some());
                        is_distinct && !serial.iter().any(|&var| index.uses(var))
                    };
                    let pending = Pending::new(statement, axes.clone());
                    found.extend(pending.filter(|each| each.target.indices().iter().flatten().all(is_steady)));
                }
            }
            node.bodies().iter().for_each(|body| self.find_steady(body, serial, axes, found));
            serial.truncate(depths.0);
            axes.truncate(depths.1);
        }
    }

    /// Whether nothing else in `inner` touches the accumulator, and keeping partial results would gain something.
    fn can_wait(&self, pending: &Pending, inner: &Loop) -> bool {
        let buffer = pending.target.buffer;
        let is_it = |other: &BufferId| *other == buffer || self.plan.program.buffer(buffer).overlaps.contains(other);
        let accesses = inner.body.iter().flat_map(Node::statements).flat_map(|statement| {
            let anywhere = if let Action::Opaque { reads, .. } = &statement.action { &reads[..] } else { &[] };
            statement.loads().chain(statement.outputs()).map(|access| access.buffer).chain(anywhere.iter().copied())
        });
        let is_plain_value = |register: &Register| {
            let kept = register.axes.count_ones() as usize + self.dimensions(pending.target).len();
            kept == self.frame.axes.len() + pending.inner.len()
        };
        accesses.filter(is_it).count() == 2
            && !inner.locals.contains(&buffer)
            && !inner.body.iter().any(|node| owns(node, buffer))
            && !self.registers.get(&Slot::Local(buffer)).is_some_and(is_plain_value)
            && !self.pending.iter().any(|other| other.is_of(pending.statement))
    }

    /// Writes `statement` if it is a reduction that lanes share or that is pending, and says whether it is.
    pub(super) fn accumulate(&mut self, b: &mut Builder, statement: &'a Statement) -> bool {
        if let Some(number) = self.pending.iter().position(|pending| pending.is_of(statement)) {
            self.add(b, number);
            return true;
        }
        let Some(pending) = Pending::new(statement, Vec::new()) else { return false };
        let is_shared = self.kept_axes(pending.target) != self.frame.all();
        if is_shared {
            self.start(b, pending);
            self.add(b, self.pending.len() - 1);
            self.finish(b, self.masks.iter().all(|mask| mask.is_bound));
        }
        is_shared
    }

    /// The axes along which `target` is a different element.
    fn kept_axes(&self, target: &Access) -> Axes {
        let Some(register) = self.registers.get(&Slot::Local(target.buffer)) else {
            return target.indices().iter().flatten().fold(0, |axes, index| axes | self.frame.axes_of(index));
        };
        let order = own_elements(&self.dimensions(target), target, &self.frame.axes);
        order.iter().flatten().fold(register.axes, |axes, axis| axes | 1 << axis)
    }

    fn start(&mut self, b: &mut Builder, pending: Pending<'a>) {
        let shape: Vec<i64> = self.frame.axes.iter().chain(&pending.inner).map(|axis| axis.size).collect();
        let element = on_device(self.plan.program.buffer(pending.target.buffer).element);
        let identity = pending.reduction.kind.identity(element).as_bits().expect("an identity is a number");
        let number = self.pending.len();
        for (slot, ty, bits) in [(Slot::Partial(number), element, identity), (Slot::Reached(number), Type::I1, 0)] {
            let lanes = b.int(tile::shaped(&shape, ty), bits as i64).into();
            self.registers.insert(slot, Register { lanes, axes: 0, masks: 0 });
        }
        self.pending.push(pending);
    }

    fn add(&mut self, b: &mut Builder, number: usize) {
        let (pending, axes) = (&self.pending[number], self.frame.all());
        let Action::Store(_, stored) = pending.statement.action else { unreachable!("a reduction is a store") };
        let slots = [Slot::Partial(number), Slot::Reached(number)];
        let [partial, reached] = slots.map(|slot| Lanes { value: self.registers[&slot].lanes.value, axes });
        let terms = self.terms(b, &pending.terms(), Some((pending.reduction.accumulator, partial)));
        let mask = self.live(b, axes, 0).0;
        let partial = self.frame.select(b, mask, terms[stored.0 as usize], partial);
        let live = mask.unwrap_or_else(|| b.int(Type::I1, 1).into());
        let reached = self.frame.map(b, &[reached, live], |b, x| b.ori(x[0], x[1]));
        self.write(&slots, &[partial.value, reached.value]);
    }

    /// Folds the partial results of the last pending reduction into its target. An element of memory that no lane has
    /// reached is not touched, since it may not exist. If `masks_tell`, the present masks say which those are.
    fn finish(&mut self, b: &mut Builder, masks_tell: bool) {
        let Pending { statement, target, reduction: Reduction { kind, .. }, inner } =
            self.pending.pop().expect("a reduction is pending");
        let (outer, depth, number) = (b.locate(statement.location.clone()), self.frame.axes.len(), self.pending.len());
        inner.into_iter().for_each(|axis| self.frame.enter(b, axis));
        let [partial, reached] = [Slot::Partial(number), Slot::Reached(number)]
            .map(|slot| self.registers.remove(&slot).expect("it has been started").lanes.value);
        let sources = [(kind, partial), (AtomicKind::OrI, reached)];
        let count = if masks_tell || self.registers.contains_key(&Slot::Local(target.buffer)) { 1 } else { 2 };
        let totals = Frame::reduce(b, &sources[..count], self.frame.all(), !self.kept_axes(target));

        let masks = self.masks.clone();
        if !masks_tell {
            self.masks = totals[1..].iter().map(|&lanes| Mask { lanes, is_bound: false }).collect();
        }
        let old = self.load(b, target, &[]);
        let new = self.frame.map(b, &[old, totals[0]], |b, x| kind.combine(b, x[0], x[1]));
        self.store(b, target, &[], new);
        self.masks = masks;
        self.frame.axes.truncate(depth);
        b.locate(outer);
    }
}
