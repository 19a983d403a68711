//! Tensor descriptors become views.
//!
//! A view cannot be carried round a loop, but a descriptor can. So each is taken apart into scalars: its base, its
//! padding, its sizes and its strides. Control flow passes those on, and a view is made where it is used. Meanwhile a
//! *bundle*, an `unrealized_conversion_cast` from the scalars, stands in for the descriptor.

use tegula_dialects::arith::{Build, IntPredicate, Select};
use tegula_dialects::tile::{self, Ordering, RmwKind, Scope};
use tegula_dialects::{scf, tt, ub};
use tegula_ir::builtin::UnrealizedConversionCast as Bundle;
use tegula_ir::{Builder, Ir, Match, Op, Pattern, Point, Result, Rewrite, Signedness, Type, TypeKind, Value, patterns};

use super::{along, spread, zero};

pub(super) fn patterns() -> Vec<Pattern<'static>> {
    let mut patterns = patterns![make, unassigned, select, load, store, reduce, gather, scatter];
    patterns.push(Pattern::any(pass_on));
    patterns
}

pub(super) fn refuse_parameters(kernel: &Ir) -> Result {
    let (parameters, results) = kernel.function_type().unwrap_or_default();
    if parameters.iter().chain(results).any(|&ty| is_descriptor(ty)) {
        let error = kernel.error(kernel.root(), "a tensor descriptor that is made on the host is not supported");
        return Err(error.help("pass a pointer, and call `tl.make_tensor_descriptor` in the kernel"));
    }
    Ok(())
}

/// Whether the op takes or gives a descriptor, and is no bundle.
pub(super) fn is_passed_on(ir: &Ir, op: Op) -> bool {
    let mut values = ir.operands(op).iter().copied().chain(ir.results(op));
    values.any(|value| is_descriptor(ir.ty(value))) && !ir.is::<Bundle>(op)
}

pub(super) fn erase_bundles(ir: &mut Ir) {
    for op in ir.all::<Bundle>() {
        if ir.is_dead(op) {
            ir.erase(op);
        }
    }
}

fn is_descriptor(ty: Type) -> bool {
    tt::block_of(ty).is_some()
}

/// The types of the scalars that make up a descriptor. Any other type is its own only part.
fn part_types(ty: Type) -> Vec<Type> {
    let Some(block) = tt::block_of(ty) else { return vec![ty] };
    let element = block.element();
    let element = if element.is_float() { element } else { Type::int(element.width().unwrap_or(64)) };
    [vec![tile::ptr(element), element], vec![Type::I64; 2 * block.rank()]].concat()
}

fn parts(ir: &Ir, value: Value) -> Option<Vec<Value>> {
    if !is_descriptor(ir.ty(value)) {
        return Some(vec![value]);
    }
    Some(ir.def::<Bundle>(value)?.inputs).filter(|parts| ir.types(parts) == part_types(ir.ty(value)))
}

/// Makes a value of each of `types` from the parts of them all.
fn assemble(b: &mut Builder, types: &[Type], parts: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut parts = parts.into_iter();
    let one = |&ty: &Type| {
        let inputs: Vec<Value> = parts.by_ref().take(part_types(ty).len()).collect();
        if is_descriptor(ty) { b.value(Bundle { inputs, outputs: vec![ty] }) } else { inputs[0] }
    };
    types.iter().map(one).collect()
}

fn make(m: Match, op: tt::MakeDescriptor) -> Rewrite {
    let element = tile::pointee(m.ty(op.base))?;
    m.rewrite(|b| {
        let padding = if op.padding == tt::Padding::Nan { b.float(element, f64::NAN) } else { b.zero(element) };
        let parts = [vec![op.base, padding], widen(b, &op.shape), op.strides].concat();
        assemble(b, &[op.result], parts)
    })
}

fn unassigned(m: Match, op: ub::Poison) -> Rewrite {
    m.require(is_descriptor(op.result))?;
    m.rewrite(|b| {
        let parts: Vec<Value> = part_types(op.result).into_iter().map(|ty| zero(b, ty)).collect();
        assemble(b, &[op.result], parts)
    })
}

fn select(m: Match, op: Select) -> Rewrite {
    let (yes, no, ty) = (parts(&m, op.true_value)?, parts(&m, op.false_value)?, m.ty(op.true_value));
    m.rewrite(|b| {
        let parts: Vec<Value> = yes.into_iter().zip(no).map(|(yes, no)| b.select(op.condition, yes, no)).collect();
        assemble(b, &[ty], parts)
    })
}

/// Rebuilds an `scf` op with parts in place of each descriptor among its operands, results and block arguments.
fn pass_on(m: Match) -> Rewrite {
    let op = m.op();
    m.require(m.info(op).dialect() == scf::DIALECT.name() && m.regions(op).iter().all(|&r| m.blocks(r).len() < 2))?;
    let (mut state, results) = (m.state(op), m.result_types(op));
    state.operands = m.operands(op).iter().map(|&value| parts(&m, value)).collect::<Option<Vec<_>>>()?.concat().into();
    let flatten = |types: &[Type]| types.iter().flat_map(|&ty| part_types(ty)).collect::<Vec<_>>();
    state.results = flatten(&results).into();
    m.rewrite(|b| {
        state.regions.clear();
        for old in b.regions(op).to_vec() {
            let region = b.new_region();
            if let Some(&body) = b.blocks(old).first() {
                let types = b.types(b.arguments(body));
                let block = b.add_block(region, &flatten(&types));
                let parts = b.arguments(block).to_vec();
                let arguments = assemble(&mut b.at(Point::End(block)), &types, parts);
                b.inline_block(body, Point::End(block), &arguments);
            }
            state.regions.push(region);
        }
        let rebuilt = b.create(state);
        assemble(b, &results, b.results(rebuilt))
    })
}

fn widen(b: &mut Builder, values: &[Value]) -> Vec<Value> {
    values.iter().map(|&value| b.cast_int(value, Type::I64)).collect()
}

struct Descriptor {
    padding: Value,
    view: tile::View,
}

impl Descriptor {
    /// The descriptor in `value`, if it has `rank` axes.
    fn of(ir: &Ir, value: Value, rank: usize) -> Option<Self> {
        let parts = parts(ir, value).filter(|parts| parts.len() == 2 + 2 * rank)?;
        let (shape, strides) = parts[2..].split_at(rank);
        // Triton asks that a descriptor's base and strides be aligned, on every target.
        let view = tile::View { aligned: true, ..tile::View::new(ir, parts[0], shape.to_vec(), strides.to_vec()) };
        Some(Self { padding: parts[1], view })
    }

    /// The pointers to a tile whose elements are at `places` along each axis, and which of them are inside.
    fn locate(&self, b: &mut Builder, places: &[Value], tile: Type) -> (Value, Option<Value>) {
        let (mut pointer, mut mask) = (spread(b, self.view.base, tile), None);
        for (axis, &place) in places.iter().enumerate() {
            let line = b.ty(place);
            let [size, stride] = [self.view.shape[axis], self.view.strides[axis]].map(|scalar| spread(b, scalar, line));
            let (start, steps) = (b.zero(line), b.muli(place, stride));
            let (after, before) = (b.cmpi(IntPredicate::Sge, place, start), b.cmpi(IntPredicate::Slt, place, size));
            let inside = b.andi(after, before);
            let [offset, inside] = [steps, inside].map(|line| along(b, line, axis, tile.shape()));
            pointer = b.value(tile::Offset { pointer, offset });
            mask = Some(mask.map_or(inside, |mask| b.andi(mask, inside)));
        }
        (pointer, mask)
    }

    fn locate_rows(&self, b: &mut Builder, rows: Value, column: Value, tile: Type) -> (Value, Option<Value>) {
        let places = [b.cast_int(rows, Type::I64), consecutive(b, column, tile.shape()[1])];
        self.locate(b, &places, tile)
    }
}

/// `count` integers from `start` on, as `i64`.
fn consecutive(b: &mut Builder, start: Value, count: i64) -> Value {
    let (start, steps) = (b.cast_int(start, Type::I64), b.value(tile::Range::new(count, Type::I64)));
    let start = spread(b, start, b.ty(steps));
    b.addi(start, steps)
}

fn load(m: Match, op: tt::DescriptorLoad) -> Rewrite {
    let Descriptor { padding, view } = Descriptor::of(&m, op.descriptor, op.indices.len())?;
    let shape = tt::block_of(m.ty(op.descriptor))?.shape();
    m.rewrite(|b| {
        let (view, offsets) = (b.value(view), widen(b, &op.indices));
        let result = Type::tensor(shape, op.result.element());
        let source = b.value(tile::Read { view, offsets, padding: Some(padding), result });
        // Triton folds a reshape that drops leading axes of size 1 into the load.
        if result == op.result { vec![source] } else { b.values(tile::Reshape { source, result: op.result }) }
    })
}

/// `value` in the shape of the descriptor's blocks, which may have more leading axes of size 1.
fn as_block(b: &mut Builder, value: Value, block: Type) -> Value {
    if b.ty(value).shape() == block.shape() { value } else { b.value(tile::Reshape::new(b, value, block.shape())) }
}

fn store(m: Match, op: tt::DescriptorStore) -> Rewrite {
    let (descriptor, block) =
        (Descriptor::of(&m, op.descriptor, op.indices.len())?, tt::block_of(m.ty(op.descriptor))?);
    m.rewrite(|b| {
        let (view, offsets, value) = (b.value(descriptor.view), widen(b, &op.indices), as_block(b, op.value, block));
        b.values(tile::Write { view, offsets, value })
    })
}

fn reduce(m: Match, op: tt::DescriptorReduce) -> Rewrite {
    let (descriptor, block) =
        (Descriptor::of(&m, op.descriptor, op.indices.len())?, tt::block_of(m.ty(op.descriptor))?);
    let is_unsigned = matches!(block.element().kind(), TypeKind::Integer { signedness: Signedness::Unsigned, .. });
    let kind = match (op.kind, is_unsigned) {
        (tt::ReduceKind::Add, _) => RmwKind::Add,
        _ if block.element().is_float() => return m.refuse("floats can only be added"),
        (tt::ReduceKind::Min, true) => RmwKind::MinU,
        (tt::ReduceKind::Min, false) => RmwKind::MinS,
        (tt::ReduceKind::Max, true) => RmwKind::MaxU,
        (tt::ReduceKind::Max, false) => RmwKind::MaxS,
        (tt::ReduceKind::And, _) => RmwKind::And,
        (tt::ReduceKind::Or, _) => RmwKind::Or,
        (tt::ReduceKind::Xor, _) => RmwKind::Xor,
    };
    m.rewrite(|b| {
        let places: Vec<Value> =
            op.indices.iter().zip(block.shape()).map(|(&at, &size)| consecutive(b, at, size)).collect();
        let ((pointer, mask), value) = (descriptor.locate(b, &places, block), as_block(b, op.value, block));
        b.build(tile::Atomic { kind, pointer, value, mask, ordering: Ordering::Relaxed, scope: Scope::Device });
        Vec::new()
    })
}

fn gather(m: Match, op: tt::DescriptorGather) -> Rewrite {
    let descriptor = Descriptor::of(&m, op.descriptor, 2).filter(|_| op.result.rank() == 2)?;
    m.rewrite(|b| {
        let (pointer, mask) = descriptor.locate_rows(b, op.rows, op.column, op.result);
        let other = spread(b, descriptor.padding, op.result);
        b.values(tile::Load::new(pointer, mask, Some(other)))
    })
}

fn scatter(m: Match, op: tt::DescriptorScatter) -> Rewrite {
    let descriptor = Descriptor::of(&m, op.descriptor, 2).filter(|_| m.ty(op.value).rank() == 2)?;
    m.rewrite(|b| {
        let (pointer, mask) = descriptor.locate_rows(b, op.rows, op.column, b.ty(op.value));
        b.values(tile::Store::new(pointer, op.value, mask))
    })
}
