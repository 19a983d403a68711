//! Gives each stage its buffers and its loops.
//!
//! A reduction carries its values round its loops. But if a definition is nothing but one reduction, it accumulates in
//! its own buffer, in a perfect nest whose loops a schedule may put in any order:
//!
//! ```text
//! for i, j      product_init: product[i, j] = 0
//! for i, j, k   product:      product[i, j] = product[i, j] + a[i, k] * b[k, j]
//! ```
//!
//! Ops are lowered from the last to the first, so that a value is replaced only after all that refers to it is built.

use rustc_hash::FxHashMap;
use tegula_dialects::affine::{self, Applied, Span};
use tegula_dialects::arith::{self, AtomicKind, Build as _, FastMath};
use tegula_dialects::graph::{Define, Load, Read, Reduce};
use tegula_dialects::memref;
use tegula_dialects::scf::Build as _;
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, AffineMap, Attr, Builder, DYNAMIC, Ir, Mapping, Name, Op, Region, Type, Value};
use tegula_loops::sets::Index;

use super::bounds::Bounds;
use super::intervals::Range;
use super::memory::{Homes, overwritten};
use super::names::{NAME, Namer, loop_names};
use super::{is_graph, reads, updated};
use crate::fast_math::allow;

/// The most bytes that a stage at the top level of a function takes from the stack.
const STACK_BYTES: usize = 1 << 10;

/// Where a tensor or a field is.
pub(super) struct Buffer {
    pub(super) memref: Value,
    /// The index of the element that is first in it.
    pub(super) origin: Vec<Index>,
    /// What schedules call the statement that writes it, if one does.
    pub(super) name: Name,
}

/// Replaces every `graph` op. It gives the allocations that it has added.
pub(super) fn emit(ir: &mut Ir, bounds: &Bounds, homes: &Homes) -> Vec<Op> {
    let (buffers, names, updates, allocations) = Default::default();
    let mut emitter = Emitter { bounds, buffers, names, updates, allocations };
    let ops: Vec<Op> = ir.all_ops().into_iter().filter(|&op| is_graph(ir, op)).collect();
    for &op in &ops {
        if let Some(Load { memref }) = ir.get(op) {
            let origin = vec![0.into(); ir.ty(memref).rank()];
            emitter.buffers.insert(ir.result(op), Buffer { memref, origin, name: Name::new("") });
        } else if let Some(define) = ir.get(op) {
            emitter.allocate(&mut Builder::before(ir, op), op, &define, homes);
        } else if updated(ir, op).is_some() {
            emitter.allocate_update(&mut Builder::before(ir, op), op, homes);
        }
    }
    for &op in ops.iter().rev() {
        let b = &mut Builder::before(ir, op);
        if let Some(read) = b.get::<Read>(op) {
            reads::lower(b, op, &read, &emitter.buffers[&read.source], bounds);
        } else if let Some(reduce) = b.get(op) {
            emitter.reduce(b, op, &reduce);
        } else if let Some(define) = b.get(op) {
            emitter.define(b, op, &define);
        } else if let Some(scan) = b.get(op) {
            emitter.scan(b, op, &scan);
        } else if let Some(scatter) = b.get(op) {
            emitter.scatter(b, op, &scatter);
        } else if b.is::<Load>(op) {
            b.erase(op);
        }
    }
    emitter.allocations
}

/// The named loops and stores that are not directly in such a loop, in order.
pub(super) fn outermost(ir: &Ir) -> Vec<Op> {
    let is_named = |op| (ir.is::<affine::For>(op) || ir.is::<affine::Store>(op)) && ir.attr(op, NAME).is_some();
    ir.all_ops().into_iter().filter(|&op| is_named(op) && !ir.parent_op(op).is_some_and(is_named)).collect()
}

pub(super) struct Emitter<'a> {
    pub(super) bounds: &'a Bounds,
    pub(super) buffers: FxHashMap<Value, Buffer>,
    pub(super) names: Namer,
    /// The definitions that accumulate in their buffers, each with the loop that does so once it is built.
    updates: FxHashMap<Op, Option<Op>>,
    allocations: Vec<Op>,
}

/// Builds the inside of a nest from its indices and the carried values, and gives the next of those.
type Body<'a> = dyn FnMut(&mut Builder, &[Value], &[Value]) -> Vec<Value> + 'a;

impl Emitter<'_> {
    /// Whether a definition's results are those of a reduction with affine loops.
    fn accumulates(&self, ir: &Ir, define: &Define) -> bool {
        let yielded = ir.yielded(define.body);
        ir.defining_op(yielded[0]).is_some_and(|op| {
            let has_loops =
                |ranges: &Vec<Range>| !ranges.is_empty() && ranges.iter().all(|range| self.is_affine(range));
            ir.is::<Reduce>(op)
                && ir.parent_block(op) == Some(ir.entry(define.body))
                && ir.results(op).to_vec() == yielded
                && yielded.iter().all(|&result| ir.has_one_use(result))
                && self.bounds.boxes.get(&op).is_some_and(has_loops)
        })
    }

    fn is_affine(&self, range: &Range) -> bool {
        range.upper.min_choices().iter().all(|choice| self.bounds.unknowns.is_affine(choice))
    }

    fn allocate(&mut self, b: &mut Builder, op: Op, define: &Define, homes: &Homes) {
        if self.accumulates(b, define) {
            self.updates.insert(op, None);
        }
        let origin: Vec<Index> = self.bounds.boxes[&op].iter().map(|range| range.lower.clone()).collect();
        for (position, result) in b.results(op).enumerate() {
            if !homes.contains_key(&result) && !b.is_used(result) && !self.updates.contains_key(&op) {
                continue;
            }
            let name =
                self.names.claim(define.names.get(position).or(define.names.get(0)).map_or("stage", Name::as_str));
            let element = b.ty(b.yielded(define.body)[position]);
            let memref = homes.get(&result).copied().unwrap_or_else(|| self.new_buffer(b, op, element, name));
            self.buffers.insert(result, Buffer { memref, origin: origin.clone(), name });
        }
    }

    /// Finds the buffer of a scan or a scatter.
    fn allocate_update(&mut self, b: &mut Builder, op: Op, homes: &Homes) {
        let (result, own) = (b.result(op), b.name(op).rsplit('.').next().unwrap_or_default());
        let (name, ty) = (self.names.claim(b.attr(op, NAME).and_then(Attr::as_str).unwrap_or(own)), b.ty(result));
        let taken_over = || overwritten(b, op, homes).map(|operand| self.buffers[&operand].memref);
        let memref = homes.get(&result).copied().or_else(taken_over);
        let memref = memref.unwrap_or_else(|| self.new_buffer(b, op, ty.element(), name));
        self.buffers.insert(result, Buffer { memref, origin: vec![0.into(); ty.rank()], name });
    }

    fn new_buffer(&mut self, b: &mut Builder, stage: Op, element: Type, name: Name) -> Value {
        let extents = &self.bounds.extents[&stage];
        let shape: Vec<i64> = extents.iter().map(|extent| extent.as_constant().unwrap_or(DYNAMIC)).collect();
        let dynamic = extents.iter().filter(|extent| extent.as_constant().is_none());
        let (ty, sizes) =
            (Type::memref(&shape, element), dynamic.map(|size| self.bounds.unknowns.value(b, size)).collect());
        let block = b.parent_block(stage).expect("a stage is in a block");
        let bytes = ty.element_count().zip(element.bytes()).map(|(count, bytes)| count.saturating_mul(bytes));
        let is_entry = b.function_body().is_some_and(|body| b.entry(body) == block);
        let allocation = if is_entry && bytes.is_some_and(|bytes| bytes <= STACK_BYTES) {
            b.build(memref::Alloca::new(ty))
        } else {
            let allocation = b.build(memref::Alloc { sizes, ..memref::Alloc::new(ty) });
            let (memref, end) = (b.result(allocation), b.terminator(block));
            Builder::before(b, end).build(memref::Dealloc { memref });
            allocation
        };
        b.set_attr(allocation, NAME, Attr::string(&name));
        self.allocations.push(allocation);
        b.result(allocation)
    }

    /// Builds a loop for each range, around `body`.
    pub(super) fn nest(
        &self,
        b: &mut Builder,
        loops: &[(&Range, Name)],
        outer: &[Value],
        inits: &[Value],
        body: &mut Body,
    ) -> Vec<Value> {
        let Some((&(range, name), inner)) = loops.split_first() else { return body(b, outer, inits) };
        let mut rest = |b: &mut Builder, index, carried: &[Value]| {
            recurse(|| self.nest(b, inner, &[outer, &[index]].concat(), carried, body))
        };
        let unknowns = &self.bounds.unknowns;
        if !self.is_affine(range) {
            let (lower, upper, step) = (unknowns.value(b, &range.lower), unknowns.value(b, &range.upper), b.index(1));
            return b.for_loop(lower, upper, step, inits, rest);
        }
        let (lower, upper) =
            (unknowns.applied(b, &range.lower.max_choices()), unknowns.applied(b, &range.upper.min_choices()));
        let region = b.region(&[vec![Type::INDEX], b.types(inits)].concat(), |b, arguments| {
            let operands = rest(b, arguments[0], &arguments[1..]);
            b.build(affine::Yield { operands });
        });
        let op = b.build(affine::For::new(Span { lower, upper, step: 1 }, inits.to_vec(), region));
        b.set_attr(op, NAME, Attr::string(&name));
        b.results(op).to_vec()
    }

    /// The subscripts of the element of `buffer` at `index`.
    fn subscripts(&self, b: &mut Builder, buffer: &Buffer, index: &[Value]) -> Applied {
        let origin = self.bounds.unknowns.applied(b, &buffer.origin);
        let results =
            origin.map.results().iter().enumerate().map(|(axis, start)| AffineExpr::Dim(axis) - start.clone());
        let map = AffineMap::new(index.len(), origin.map.symbols(), results.collect());
        Applied { map, operands: [index, &origin.operands].concat() }
    }

    pub(super) fn load(&self, b: &mut Builder, buffer: &Buffer, index: &[Value]) -> Value {
        let Applied { map, operands } = self.subscripts(b, buffer, index);
        b.value(affine::Load { memref: buffer.memref, indices: operands, map })
    }

    pub(super) fn store(&self, b: &mut Builder, value: Value, buffer: &Buffer, index: &[Value], name: Name) {
        let Applied { map, operands } = self.subscripts(b, buffer, index);
        let store = b.build(affine::Store { value, memref: buffer.memref, indices: operands, map });
        b.set_attr(store, NAME, Attr::string(&name));
    }

    fn reduce(&mut self, b: &mut Builder, op: Op, reduce: &Reduce) {
        let start = |b: &mut Builder, kind, ty| b.value(arith::Constant { value: Reduce::start(kind, ty) });
        let starts = reduce.kind.map(|kind| reduce.results.iter().map(|&ty| start(b, kind, ty)).collect());
        let (starts, loops) = (starts.unwrap_or_else(|| reduce.inits.clone()), loops_of(b, op, self.bounds));
        let is_yielded = |define: &Define| b.results(op).to_vec() == b.yielded(define.body);
        let holder = b.parent_op(op).filter(|holder| self.updates.contains_key(holder));
        let Some((stage, define)) = holder.and_then(|holder| Some((holder, b.get(holder).filter(is_yielded)?))) else {
            let results = self.nest(b, &loops, &[], &starts, &mut |b, index, totals| {
                let elements = b.inline_body(reduce.body, index);
                combine(b, reduce, totals, &elements)
            });
            return b.replace(op, &results);
        };
        let buffers: Vec<&Buffer> = b.results(stage).map(|result| &self.buffers[&result]).collect();
        let outer = b.arguments(b.entry(define.body)).to_vec();
        self.nest(b, &loops, &[], &[], &mut |b, index, _| {
            let elements = b.inline_body(reduce.body, index);
            let totals: Vec<Value> = buffers.iter().map(|buffer| self.load(b, buffer, &outer)).collect();
            for (total, buffer) in combine(b, reduce, &totals, &elements).into_iter().zip(&buffers) {
                self.store(b, total, buffer, &outer, buffer.name);
            }
            Vec::new()
        });
        self.updates.insert(stage, b.previous_op(op));
        // The definition now yields what its buffers start from.
        b.replace(op, &starts);
    }

    fn define(&mut self, b: &mut Builder, op: Op, define: &Define) {
        let (loops, update) = (loops_of(b, op, self.bounds), self.updates.get(&op).copied().flatten());
        let results =
            b.results(op).enumerate().filter_map(|(position, result)| Some((position, self.buffers.get(&result)?)));
        let mut name =
            |buffer: &Buffer| update.map_or(buffer.name, |_| self.names.claim(&format!("{}_init", buffer.name)));
        let targets: Vec<_> = results.map(|(position, buffer)| (position, buffer, name(buffer))).collect();
        self.nest(b, &loops, &[], &[], &mut |b, index, _| {
            let elements = match update {
                Some(update) => copy_without(b, define.body, index, update),
                None => b.inline_body(define.body, index),
            };
            targets.iter().for_each(|&(position, buffer, name)| self.store(b, elements[position], buffer, index, name));
            Vec::new()
        });
        if update.is_some() {
            self.nest(b, &loops, &[], &[], &mut |b, index, _| {
                b.inline_body(define.body, index);
                Vec::new()
            });
        }
        b.erase(op);
    }
}

/// The ranges and names of the loops of a stage or a reduction.
pub(super) fn loops_of<'a>(ir: &Ir, op: Op, bounds: &'a Bounds) -> Vec<(&'a Range, Name)> {
    bounds.boxes[&op].iter().zip(loop_names(ir, op)).collect()
}

/// Copies all of a body but one op, and gives what it yields.
fn copy_without(b: &mut Builder, body: Region, arguments: &[Value], left_out: Op) -> Vec<Value> {
    let (block, mut mapping) = (b.entry(body), Mapping::default());
    mapping.zip(b.arguments(block), arguments);
    let ops: Vec<Op> = b.ops(block).filter(|&op| op != left_out && op != b.terminator(block)).collect();
    ops.into_iter().for_each(|op| _ = b.clone_op(op, &mut mapping));
    b.yielded(body).iter().map(|&value| mapping.get(value)).collect()
}

/// Builds the combiner. The order of a reduction is unspecified, which flags now say: on each op that combines a total
/// with an element and nothing more, and on a product that such an op adds.
fn combine(b: &mut Builder, reduce: &Reduce, totals: &[Value], elements: &[Value]) -> Vec<Value> {
    let pairs = totals.iter().zip(elements);
    let results = match reduce.kind {
        Some(kind) => pairs.clone().map(|(&total, &element)| kind.combine(b, total, element)).collect(),
        None => b.inline_body(reduce.combiner, &[totals, elements].concat()),
    };
    for (&result, (&total, &element)) in results.iter().zip(pairs) {
        let is_plain = |&op: &Op| b.operands(op) == [total, element] || b.operands(op) == [element, total];
        let Some(op) = b.defining_op(result).filter(is_plain) else { continue };
        let kind = AtomicKind::of(b, op);
        let product = b.defining_op(element).filter(|&op| kind == Some(AtomicKind::AddF) && b.is::<arith::MulF>(op));
        if matches!(kind, Some(AtomicKind::AddF | AtomicKind::MulF)) {
            allow(b, op, FastMath::REASSOC | FastMath::CONTRACT);
        }
        if let Some(product) = product.filter(|_| b.has_one_use(element)) {
            allow(b, product, FastMath::CONTRACT);
        }
    }
    results
}
