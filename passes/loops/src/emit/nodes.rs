//! Loops, branches and local buffers.

use rustc_hash::FxHashMap;
use tegula_dialects::affine::{For, If, Span, Yield};
use tegula_dialects::memref::{Alloc, Alloca, Dealloc};
use tegula_ir::{Builder, DYNAMIC, IntegerSet, Op, Point, Region, Type, Value};
use tegula_sets::Index;

use super::bounds::{binds, choices, constraints};
use super::carried::is_value;
use super::{Emitter, parallel};
use crate::marks;
use crate::tree::{BufferId, Guard, Loop, Mode, Node, Writes};

/// The largest local buffer that goes on the stack, in bytes.
const MOST_ON_STACK: i64 = 64 << 10;

/// Every buffer whose elements the node names, with repeats.
fn buffers_in(node: &Node) -> impl Iterator<Item = BufferId> {
    let accesses = node.statements().into_iter().flat_map(|statement| statement.loads().chain(statement.outputs()));
    accesses.map(|access| access.buffer)
}

impl Emitter<'_> {
    /// Writes the nodes. Each local buffer lives from the first that uses it to the last.
    pub(super) fn body(&mut self, b: &mut Builder, locals: &[BufferId], nodes: &[Node]) {
        locals.iter().for_each(|local| _ = self.contents.remove(local));
        let arrays = locals.iter().filter(|&&id| !is_value(self.program, id));
        let mut lives: FxHashMap<BufferId, Option<(usize, usize)>> = arrays.map(|&id| (id, None)).collect();
        for (position, node) in nodes.iter().enumerate().filter(|_| !locals.is_empty()) {
            for buffer in buffers_in(node) {
                lives.entry(buffer).and_modify(|life| life.get_or_insert((position, position)).1 = position);
            }
        }
        let mut events = vec![(Vec::new(), Vec::new()); nodes.len()];
        for local in locals {
            if let Some((first, last)) = lives.remove(local).flatten() {
                events[first].0.push(*local);
                events[last].1.push(*local);
            }
        }
        for (node, (born, dead)) in nodes.iter().zip(events) {
            born.into_iter().for_each(|local| self.allocate(b, local));
            self.node(b, node);
            for memref in dead.into_iter().filter_map(|local| self.contents.remove(&local)) {
                if b.def::<Alloc>(memref).is_some() {
                    b.build(Dealloc { memref });
                }
            }
        }
    }

    fn allocate(&mut self, b: &mut Builder, local: BufferId) {
        let buffer = self.program.buffer(local);
        let shape: Vec<i64> =
            buffer.sizes.iter().map(|size| size.as_constant().map_or(DYNAMIC, |size| size.max(0))).collect();
        // A size such as `n - 2` is below zero where the loops that use the buffer do not run.
        let clamp = |size: &Index| {
            if size.as_var().is_some() { size.clone() } else { Index::greatest([size.clone(), 0.into()]) }
        };
        let dynamic = buffer.sizes.iter().filter(|size| size.as_constant().is_none());
        let sizes: Vec<Value> = dynamic.map(|size| self.index(b, &clamp(size))).collect();
        let lanes = buffer.element.element_count().unwrap_or(1);
        let element = buffer.element.element().bytes().unwrap_or(8).saturating_mul(lanes) as i64;
        let result = Type::memref(&shape, buffer.element);
        // The stack grows with each `memref.alloca` that is run, unless a later pass takes it out of its loop.
        let is_once = matches!(b.point(), Point::Before(op) if b.parent_op(op) == Some(b.root()));
        let room = if is_once || self.function.is_scheduled { MOST_ON_STACK } else { element };
        let bytes = shape.iter().fold(element, |bytes, &size| bytes.saturating_mul(size));
        let op = match sizes.is_empty() && bytes <= room {
            true => b.build(Alloca::new(result)),
            false => b.build(Alloc { sizes, ..Alloc::new(result) }),
        };
        let default = marks::numbered("b", self.allocations);
        self.allocations += usize::from(buffer.name == default);
        self.name(b, op, buffer.name, default);
        self.contents.insert(local, b.result(op));
    }

    fn node(&mut self, b: &mut Builder, node: &Node) {
        let (carried, op) = match node {
            Node::Statement(statement) => {
                self.statement(b, statement);
                return self.forget(&Writes::of(std::slice::from_ref(node)));
            }
            Node::Loop(inner) => (self.carried.by(node), self.repeat(b, inner, &self.carried.by(node))),
            Node::Guard(guard) => (self.carried.by(node), self.branch(b, guard, &self.carried.by(node))),
        };
        self.contents.extend(carried.into_iter().zip(op));
        // A load that was shared across a loop would be a statement of its own when it is next lifted.
        self.loaded.clear();
    }

    /// A region that runs the nodes and yields `carried`. `enter` is given its arguments.
    fn region(
        &mut self,
        b: &mut Builder,
        types: &[Type],
        (locals, nodes): (&[BufferId], &[Node]),
        carried: &[BufferId],
        enter: impl FnOnce(&mut Self, &[Value]),
    ) -> Region {
        let (outside, computed) = (self.contents.clone(), self.computed.len());
        self.loaded.clear();
        let region = b.region(types, |b, arguments| {
            enter(self, arguments);
            self.body(b, locals, nodes);
            let operands = carried.iter().map(|&temporary| self.held(b, temporary)).collect();
            b.build(Yield { operands });
        });
        self.contents = outside;
        self.computed.truncate(computed);
        region
    }

    fn repeat(&mut self, b: &mut Builder, inner: &Loop, carried: &[BufferId]) -> Vec<Value> {
        b.locate(inner.location.clone());
        let (lower, upper) =
            (self.applied(b, &choices(&inner.lower, false)), self.applied(b, &choices(&inner.upper, true)));
        let inits: Vec<Value> = carried.iter().map(|&temporary| self.held(b, temporary)).collect();
        let (types, depth) = ([vec![Type::INDEX], b.types(&inits)].concat(), self.depth);
        self.depth += usize::from(!binds(inner));
        let body = self.region(b, &types, (&inner.locals, &inner.body), carried, |this, arguments| {
            this.counters.insert(inner.var, arguments[0]);
            this.contents.extend(carried.iter().copied().zip(arguments[1..].iter().copied()));
        });
        self.depth = depth;
        let span = Span { lower, upper, step: inner.step };
        let is_parallel = match inner.mode {
            Mode::Independent => true,
            Mode::Cores | Mode::Blocks(_) => carried.is_empty(),
            _ => false,
        };
        let (op, results): (Op, _) =
            is_parallel.then(|| parallel::build(b, &span, &inits, body)).flatten().unwrap_or_else(|| {
                let op = b.build(For::new(span, inits, body));
                (op, b.results(op).collect())
            });
        if is_parallel || !matches!(inner.mode, Mode::Cores | Mode::Blocks(_)) {
            inner.mode.mark(b, op);
        }
        if !binds(inner) {
            self.name(b, op, inner.name, marks::loop_name(depth));
        }
        results
    }

    fn branch(&mut self, b: &mut Builder, guard: &Guard, carried: &[BufferId]) -> Vec<Value> {
        b.locate(guard.location.clone());
        let all =
            guard.conditions.iter().flat_map(|it| constraints(it).into_iter().map(|index| (index, it.is_equality)));
        let always = guard.conditions.is_empty().then(|| (Index::default(), true));
        let (indices, is_equality): (Vec<Index>, Vec<bool>) = all.chain(always).unzip();
        let applied = self.applied(b, &indices);
        let then_region = self.region(b, &[], (&[], &guard.bodies[0]), carried, |_, _| {});
        let else_region = match guard.bodies[1].is_empty() && carried.is_empty() {
            true => b.new_region(),
            false => self.region(b, &[], (&[], &guard.bodies[1]), carried, |_, _| {}),
        };
        let results = carried.iter().map(|&temporary| self.program.buffer(temporary).element).collect();
        let condition = IntegerSet::new(applied.map, is_equality);
        b.values(If { operands: applied.operands, condition, then_region, else_region, results })
    }
}
