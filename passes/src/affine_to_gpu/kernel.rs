//! Writing a planned nest as a tile kernel: its loops and branches.
//!
//! All lanes run in step. What would be a branch for some of them is a mask, and so are the bounds of a loop that
//! differ between them.

use std::collections::BTreeMap;

use tegula_dialects::arith::{AtomicKind, Build as _};
use tegula_dialects::scf::{self, Build as _};
use tegula_dialects::tile::{self, NumPrograms, ProgramId};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Builder, Ir, Type, Value};
use tegula_loops::sets::Index;
use tegula_loops::tree::{BufferId, Condition, Guard, Loop, Mode, Node};

use super::lanes::{Axes, Axis, Frame, Lanes, on_device};
use super::locals::tile_dimensions;
use super::plan::Plan;
use super::reductions::Pending;
use crate::contractions::Inputs;

/// One reason for which a lane may be idle.
#[derive(Clone, Copy)]
pub(super) struct Mask {
    pub(super) lanes: Lanes,
    /// Whether it is the bounds of one axis, and leaves some lane of it live. What does not depend on that axis can
    /// then ignore it.
    pub(super) is_bound: bool,
}

/// What a value that changes as the kernel runs stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Slot {
    Local(BufferId),
    /// Each lane's share of the [`Pending`] reduction with this number.
    Partial(usize),
    /// Which lanes have added to it.
    Reached(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Register {
    /// A tile that has a shape of its own counts as having no axes.
    pub(super) lanes: Lanes,
    /// The axes around its owner.
    pub(super) axes: Axes,
    /// How many masks are around its owner.
    pub(super) masks: usize,
}

pub(super) struct Writer<'a> {
    /// The function that the nest was lifted from.
    pub(super) host: &'a Ir,
    pub(super) plan: &'a Plan,
    pub(super) inputs: &'a Inputs,
    pub(super) frame: Frame,
    pub(super) masks: Vec<Mask>,
    pub(super) registers: BTreeMap<Slot, Register>,
    pub(super) pending: Vec<Pending<'a>>,
}

/// Builds what one block does.
pub(super) fn write(b: &mut Builder, host: &Ir, plan: &Plan, inputs: &Inputs) {
    let mut frame = Frame::default();
    frame.variables.extend(inputs.variables.iter().map(|(&var, &value)| (var, Lanes::from(value))));
    for (axis, spread) in plan.grid.iter().enumerate().filter_map(|(axis, spread)| Some((axis, spread.as_ref()?))) {
        let id = b.value(ProgramId { axis });
        frame.variables.insert(spread.id, b.cast_int(id, Type::I64).into());
    }
    let (masks, registers, pending) = Default::default();
    Writer { host, plan, inputs, frame, masks, registers, pending }.nodes(b, &plan.program.body);
}

fn at_least(index: Index, bound: Index) -> Condition {
    Condition::non_negative(index - bound)
}

impl<'a> Writer<'a> {
    fn nodes(&mut self, b: &mut Builder, nodes: &'a [Node]) {
        for node in nodes {
            let location = match node {
                Node::Loop(Loop { location, .. }) | Node::Guard(Guard { location, .. }) => location,
                Node::Statement(statement) => &statement.location,
            };
            let outer = b.locate(location.clone());
            recurse(|| match node {
                Node::Loop(inner) if inner.mode == Mode::Threads => self.threads(b, inner),
                Node::Loop(inner @ Loop { mode: Mode::Blocks(axis), .. }) => self.blocks(b, inner, (*axis).into()),
                Node::Loop(inner) => self.deferring_reductions(b, inner, |this, b| this.serial(b, inner)),
                Node::Guard(guard) => self.guard(b, guard),
                Node::Statement(statement) => self.statement(b, statement),
            });
            b.locate(outer);
        }
    }

    /// The mask of something that depends on `axes`, and the axes that it then depends on.
    pub(super) fn live(&self, b: &mut Builder, axes: Axes, since: usize) -> (Option<Lanes>, Axes) {
        let masks = &self.masks[since.min(self.masks.len())..];
        let axes = masks.iter().filter(|mask| !mask.is_bound).fold(axes, |axes, mask| axes | mask.lanes.axes);
        let needed = masks.iter().map(|mask| mask.lanes).filter(|mask| mask.axes & !axes == 0);
        (self.frame.fold(b, AtomicKind::AndI, needed), axes)
    }

    pub(super) fn masked(&mut self, mask: Option<Lanes>, is_bound: bool, body: impl FnOnce(&mut Self)) {
        let depth = self.masks.len();
        self.masks.extend(mask.map(|lanes| Mask { lanes, is_bound }));
        body(self);
        self.masks.truncate(depth);
    }

    fn iteration(&mut self, b: &mut Builder, inner: &'a Loop) {
        for &local in &inner.locals {
            let buffer = self.plan.program.buffer(local);
            let shape: Vec<i64> = tile_dimensions(buffer).into_iter().flatten().map(|(_, size)| size).collect();
            let lanes = b.zero(tile::shaped(&shape, on_device(buffer.element))).into();
            let register = Register { lanes, axes: self.frame.all(), masks: self.masks.len() };
            self.registers.insert(Slot::Local(local), register);
        }
        self.nodes(b, &inner.body);
        self.registers.retain(|slot, _| !matches!(slot, Slot::Local(local) if inner.locals.contains(local)));
    }

    fn blocks(&mut self, b: &mut Builder, inner: &'a Loop, axis: usize) {
        let spread = self.plan.grid[axis].as_ref().expect("the plan has an axis for each `blocks` loop");
        let first = self.frame.index(b, &(inner.lower.clone() + Index::from(spread.id) * inner.step));
        if spread.is_exact {
            self.frame.variables.insert(inner.var, first);
            return self.iteration(b, inner);
        }
        let (count, step) = (b.value(NumPrograms { axis }), b.int(Type::I64, inner.step));
        let count = b.cast_int(count, Type::I64);
        let range = [first.value, self.frame.index(b, &inner.upper).value, b.muli(count, step)];
        self.repeat(b, inner, range, |this, b, index| {
            this.frame.variables.insert(inner.var, index.into());
            this.iteration(b, inner);
        });
    }

    fn threads(&mut self, b: &mut Builder, inner: &'a Loop) {
        let (threads, lane) = (self.plan.threads[&inner.var], Index::from(inner.var));
        let is_uniform = self.frame.axes_of(&inner.lower) | self.frame.axes_of(&inner.upper) == 0;
        let starts = inner.lower.max_choices().into_iter().filter(|start| start.as_constant().is_none_or(|at| at > 0));
        let cuts = |end: &Index| end.as_constant().is_none_or(|at| at < threads.size);
        let ends = inner.upper.min_choices().into_iter().filter(cuts).map(|end| at_least(end - 1, lane.clone()));
        let conditions: Vec<Condition> = starts.map(|start| at_least(lane.clone(), start)).chain(ends).collect();
        let run = |this: &mut Self, b: &mut Builder| {
            this.frame.enter(b, Axis { var: inner.var, size: threads.size });
            let mask = this.frame.holds(b, &conditions);
            this.masked(mask, is_uniform, |this| this.iteration(b, inner));
            this.frame.axes.pop();
        };
        if threads.is_inhabited || !is_uniform {
            return run(self, b);
        }
        let has_any = self.frame.holds(b, &[at_least(inner.upper.clone() - 1, inner.lower.clone())]);
        let slots = self.changed_by(&inner.body);
        self.branch(b, has_any.expect("there is a condition").value, &slots, |this, b, side| {
            if side == 0 {
                run(this, b);
            }
        });
    }

    /// Lanes whose ranges slide past each other count their own iterations. In a triangle they share one index, so that
    /// their accesses stay neighbours.
    fn serial(&mut self, b: &mut Builder, inner: &'a Loop) {
        let extents = (inner.upper.clone() - inner.lower.clone()).min_choices();
        let slides = self.frame.axes_of(&inner.lower) != 0
            && (inner.step > 1 || extents.iter().any(|extent| self.frame.axes_of(extent) == 0));
        let origin = if slides { inner.lower.clone() } else { Index::default() };
        let (start, ends) =
            (inner.lower.clone() - origin.clone(), (inner.upper.clone() - origin.clone()).min_choices());
        let (shared, varying): (Vec<_>, Vec<_>) = ends.iter().cloned().partition(|end| self.frame.axes_of(end) == 0);
        let end = Index::least(if slides && !shared.is_empty() { shared } else { ends });
        let [first, last] =
            [(&start, AtomicKind::MinS), (&end, AtomicKind::MaxS)].map(|(at, kind)| self.among(b, at, kind));
        let range = [first, last, b.int(Type::I64, inner.step)];

        let count = Index::from(inner.var);
        let mut conditions: Vec<_> = varying.into_iter().map(|end| at_least(end - 1, count.clone())).collect();
        conditions.extend((self.frame.axes_of(&start) != 0).then(|| at_least(count.clone(), start)));
        self.repeat(b, inner, range, |this, b, index| {
            this.frame.variables.insert(inner.var, index.into());
            let (mask, index) = (this.frame.holds(b, &conditions), this.frame.index(b, &(count + origin)));
            this.frame.variables.insert(inner.var, index);
            this.masked(mask, false, |this| this.iteration(b, inner));
        });
    }

    /// The least or the greatest that `index` is in any live lane.
    fn among(&self, b: &mut Builder, index: &Index, kind: AtomicKind) -> Value {
        let lanes = self.frame.index(b, index);
        if lanes.axes == 0 {
            return lanes.value;
        }
        // Half of the range, so that the distance between two bounds cannot wrap.
        let neutral = Attr::int(Type::I64, if kind == AtomicKind::MinS { i64::MAX / 2 } else { i64::MIN / 2 });
        let (neutral, mask) = (self.frame.constant(b, &neutral, 0), self.live(b, lanes.axes, 0).0);
        let Lanes { value, axes } = self.frame.select(b, mask, lanes, neutral);
        Frame::reduce(b, &[(kind, value)], axes, axes)[0].value
    }

    fn guard(&mut self, b: &mut Builder, guard: &'a Guard) {
        let Some(holds) = self.frame.holds(b, &guard.conditions) else { return self.nodes(b, &guard.bodies[0]) };
        if holds.axes == 0 {
            let slots = self.changed_by(guard.bodies.iter().flatten());
            return self.branch(b, holds.value, &slots, |this, b, side| this.nodes(b, &guard.bodies[side]));
        }
        self.masked(Some(holds), false, |this| this.nodes(b, &guard.bodies[0]));
        if !guard.bodies[1].is_empty() {
            let all = b.int(b.ty(holds.value), -1);
            let fails = Lanes { value: b.xori(holds.value, all), ..holds };
            self.masked(Some(fails), false, |this| this.nodes(b, &guard.bodies[1]));
        }
    }

    /// An `scf.for` over `range` that carries what `inner` changes.
    fn repeat(
        &mut self,
        b: &mut Builder,
        inner: &Loop,
        range: [Value; 3],
        body: impl FnOnce(&mut Self, &mut Builder, Value),
    ) {
        let slots = self.changed_by(&inner.body);
        let inits = self.read(b, &slots);
        let results = b.for_loop(range[0], range[1], range[2], &inits, |b, index, carried| {
            self.write(&slots, carried);
            body(self, b, index);
            self.read(b, &slots)
        });
        self.write(&slots, &results);
    }

    /// An `scf.if` that gives what the slots become on each side.
    fn branch(
        &mut self,
        b: &mut Builder,
        condition: Value,
        slots: &[Slot],
        side: impl Fn(&mut Self, &mut Builder, usize),
    ) {
        let before = self.read(b, slots);
        let [then_region, else_region] = [0, 1].map(|which| {
            b.region(&[], |b, _| {
                self.write(slots, &before);
                side(self, b, which);
                let operands = self.read(b, slots);
                b.build(scf::Yield { operands });
            })
        });
        let results = b.values(scf::If { condition, then_region, else_region, results: b.types(&before) });
        self.write(slots, &results);
    }

    /// The registers that are live now, and that `nodes` may change.
    fn changed_by<'n>(&self, nodes: impl IntoIterator<Item = &'n Node>) -> Vec<Slot> {
        let statements: Vec<_> = nodes.into_iter().flat_map(Node::statements).collect();
        let is_changed = |slot: &Slot| match *slot {
            Slot::Local(local) => statements.iter().any(|each| each.outputs().any(|to| to.buffer == local)),
            Slot::Partial(at) | Slot::Reached(at) => statements.iter().any(|each| self.pending[at].is_of(each)),
        };
        self.registers.keys().copied().filter(is_changed).collect()
    }

    fn read(&self, b: &mut Builder, slots: &[Slot]) -> Vec<Value> {
        let registers = slots.iter().map(|slot| self.registers[slot]);
        registers.map(|register| self.frame.spread(b, register.lanes, register.axes)).collect()
    }

    pub(super) fn write(&mut self, slots: &[Slot], values: &[Value]) {
        for (slot, &value) in slots.iter().zip(values) {
            self.registers.entry(*slot).and_modify(|register| register.lanes = Lanes { value, axes: register.axes });
        }
    }
}
