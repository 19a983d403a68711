//! Accesses to memrefs, as address arithmetic.
//!
//! After this pass a kernel reaches all memory through `llvm.load` and `llvm.store`, whether it began as a view or as a
//! tile of pointers, and so does a loop that a schedule has marked. The vectoriser then has one kind of access to
//! understand, and an outlined loop needs only numbers and pointers from outside.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::{affine, llvm, memref, tile, vector};
use tegula_ir::builtin::UnrealizedConversionCast;
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, DYNAMIC, Ir, Op, Point, Result, Type, TypeKind, Use, Value, pass};
use tegula_loops::marks::PREFETCH;

use super::marks::{is_for_cores, vector_lanes};
use super::{SCRATCH, alignment};
use crate::convert::lower_affine::{expand, is_affine};

/// Turns accesses into pointer loads and stores: those to the memrefs that `tile-to-affine` made, and those in loops
/// whose `schedule.mode` is `cores` or `vector`.
#[pass("lower-buffers")]
pub(crate) fn lower_buffers(ir: &mut Ir) -> Result {
    for op in ir.all_ops() {
        if ir.contains(op) && (ir.is::<tile::Buffer>(op) || is_scratch_in_use(ir, op)) {
            lower_buffer(ir, op)?;
        }
    }
    lower_marked_loops(ir);
    // The vectoriser follows addresses through arithmetic alone. An affine op needs its operands to stay affine.
    for op in ir.all::<affine::Apply>().into_iter().rev() {
        let (apply, result): (affine::Apply, _) = (ir.get(op).expect("listed as one"), ir.result(op));
        let expanded = expand(&mut Builder::before(ir, op), &apply.map, &apply.operands)[0];
        ir.replace_uses_if(result, expanded, |ir, Use { op, .. }| !is_affine(ir, op));
        if !ir.is_used(result) {
            ir.erase(op);
        }
    }
    Ok(())
}

/// Whether the type is that of a number which memory holds in a whole number of bytes, or of an `i1`.
pub(super) fn is_addressable(ty: Type) -> bool {
    (ty.is_int_or_index() || ty.is_float()) && matches!(ty.width(), Some(1 | 8 | 16 | 32 | 64))
}

/// The address from which the offset of a memref counts.
pub(crate) fn start_of(b: &mut Builder, source: Value) -> Value {
    let address = b.value(memref::ExtractAlignedPointerAsIndex { source });
    let operand = b.cast_int(address, Type::I64);
    b.value(llvm::IntToPtr { operand, result: llvm::ptr() })
}

/// Where the elements of a memref are.
#[derive(Clone)]
struct Layout {
    base: Value,
    /// The position of the first element, if that is not at `base`.
    offset: Option<Value>,
    strides: Vec<Value>,
}

impl Layout {
    /// The position of an element, counted from `base`.
    fn position(&self, b: &mut Builder, indices: &[Value]) -> Value {
        let first = self.offset.unwrap_or_else(|| b.index(0));
        indices.iter().zip(&self.strides).fold(first, |sum, (&index, &stride)| {
            let step = b.muli(index, stride);
            b.addi(sum, step)
        })
    }
}

/// Each number of a list, or the next of `dynamic` where it is not known.
fn materialize(b: &mut Builder, numbers: &[i64], dynamic: &[Value]) -> Option<Vec<Value>> {
    let mut dynamic = dynamic.iter().copied();
    numbers.iter().map(|&number| if number == DYNAMIC { dynamic.next() } else { Some(b.index(number)) }).collect()
}

fn is_scratch_in_use(ir: &Ir, op: Op) -> bool {
    ir.is::<memref::Alloca>(op)
        && ir.attr(op, SCRATCH).is_some()
        && ir.users(ir.result(op)).any(|user| !ir.is::<UnrealizedConversionCast>(user))
}

fn lower_buffer(ir: &mut Ir, op: Op) -> Result {
    let memref = ir.result(op);
    let accesses: Vec<Op> = ir.users(memref).collect();
    let mut b = Builder::after(ir, op);
    let (base, dynamic) = match b.get::<tile::Buffer>(op) {
        Some(buffer) => (buffer.base, buffer.strides),
        None => (b.value(UnrealizedConversionCast { inputs: vec![memref], outputs: vec![llvm::ptr()] }), Vec::new()),
    };
    let strides = b.ty(memref).strides().filter(|(_, offset)| *offset == 0);
    let strides = strides.and_then(|(strides, _)| materialize(&mut b, &strides, &dynamic));
    let Some(strides) = strides.filter(|_| b.ty(base) == llvm::ptr()) else {
        return Err(ir.error(op, format!("a buffer of type {} over {} cannot be lowered", ir.ty(memref), ir.ty(base))));
    };
    let layout = Layout { base, offset: None, strides };
    for access in accesses {
        if accessed(ir, access) != Some(memref) {
            return Err(ir.error(access, format!("`{}` of a tile's buffer cannot be lowered", ir.name(access))));
        }
        let element = ir.ty(memref).element();
        lower_access(ir, access, element, &layout, None);
    }
    if ir.is::<tile::Buffer>(op) {
        ir.erase(op);
    }
    Ok(())
}

fn lower_marked_loops(ir: &mut Ir) {
    let mut layouts = Layouts::default();
    for holder in ir.all_ops() {
        if !ir.contains(holder) || !(is_for_cores(ir, holder) || vector_lanes(ir, holder).is_some()) {
            continue;
        }
        for op in ir.walk(holder).filter(|&op| ir.as_access(op).is_some()).collect::<Vec<_>>() {
            let Some(memref) = accessed(ir, op).filter(|&memref| is_plain(ir.ty(memref))) else { continue };
            let (element, layout) = (ir.ty(memref).element(), layouts.of(ir, memref, op));
            let ahead = prefetch_distance(ir, op, memref);
            lower_access(ir, op, in_memory(element), &layout, ahead);
        }
    }
}

/// How many bytes beyond an access to prefetch, if it is a vector loop's load from a parameter that asks for that.
fn prefetch_distance(ir: &Ir, access: Op, memref: Value) -> Option<i64> {
    let position = ir.arguments(ir.entry(ir.function_body()?)).iter().position(|&parameter| parameter == memref)?;
    let bytes = ir.parameter_attr(position, PREFETCH)?.as_int()?;
    let is_in_lanes = ir.ancestors(access).any(|holder| vector_lanes(ir, holder).is_some());
    (bytes != 0 && is_in_lanes && ir.results(access).next().is_some()).then_some(bytes)
}

/// Whether a memref holds plain numbers in ordinary memory, at strides.
fn is_plain(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { space: None, .. }) && is_addressable(ty.element()) && ty.strides().is_some()
}

/// The type that memory holds an element as. A vector of `i1` would be packed into bits.
fn in_memory(element: Type) -> Type {
    match element {
        _ if element == Type::I1 => Type::I8,
        _ if element == Type::INDEX => Type::I64,
        _ => element,
    }
}

/// The layouts of plain memrefs, each worked out once, where its memref is defined.
#[derive(Default)]
struct Layouts(FxHashMap<Value, Layout>);

impl Layouts {
    fn of(&mut self, ir: &mut Ir, memref: Value, user: Op) -> Layout {
        if let Some(known) = self.0.get(&memref) {
            return known.clone();
        }
        let point = match ir.defining_op(memref) {
            Some(op) => Point::After(op),
            None => Point::Start(ir.defining_block(memref).expect("an argument has a block")),
        };
        let location = ir.location(user).clone();
        let b = &mut Builder::new(ir, point, location);
        let layout = recurse(|| self.of_view(b, memref, user)).unwrap_or_else(|| from_descriptor(b, memref));
        self.0.insert(memref, layout.clone());
        layout
    }

    /// Sees through a view, so that one which is made inside a loop does not keep a memref there.
    fn of_view(&mut self, b: &mut Builder, memref: Value, user: Op) -> Option<Layout> {
        let view: memref::SubView = b.def(memref)?;
        let (source, result) = (b.ty(view.source), view.result);
        // Where several axes of one element could have been dropped, only their index of zero is ever used.
        let mut sizes = result.shape().iter().peekable();
        let is_kept: Vec<bool> = view.static_sizes.iter().map(|size| sizes.next_if_eq(&size).is_some()).collect();
        if sizes.next().is_some() || !is_plain(source) {
            return None;
        }
        let whole = self.of(b, view.source, user);
        let offsets = materialize(b, &view.static_offsets, &view.offsets)?;
        let steps = materialize(b, &view.static_strides, &view.strides)?;
        let kept = whole.strides.iter().zip(steps).zip(is_kept).filter(|&(_, is_kept)| is_kept);
        let strides = kept.map(|((&stride, step), _)| b.muli(stride, step)).collect();
        Some(Layout { base: whole.base, offset: Some(whole.position(b, &offsets)), strides })
    }
}

fn from_descriptor(b: &mut Builder, source: Value) -> Layout {
    let ty = b.ty(source);
    let (strides, offset) = ty.strides().expect("a plain memref has strides");
    let axes = vec![Type::INDEX; ty.rank()];
    let base = Type::memref(&[], ty.element());
    let held = b.values(memref::ExtractStridedMetadata {
        source,
        base,
        offset: Type::INDEX,
        sizes: axes.clone(),
        strides: axes,
    });
    let mut choose = |number, held| if number == DYNAMIC { held } else { b.index(number) };
    let offset = (offset != 0).then(|| choose(offset, held[1]));
    let strides = strides.into_iter().zip(&held[2 + ty.rank()..]).map(|(stride, &held)| choose(stride, held)).collect();
    Layout { base: start_of(b, source), offset, strides }
}

/// The memref that a load or a store goes to.
fn accessed(ir: &Ir, op: Op) -> Option<Value> {
    let is_load = ir.is::<affine::Load>(op) || ir.is::<memref::Load>(op) || ir.is::<vector::Load>(op);
    let is_store = ir.is::<affine::Store>(op) || ir.is::<memref::Store>(op) || ir.is::<vector::Store>(op);
    (is_load || is_store).then(|| ir.operands(op)[usize::from(is_store)])
}

/// Lowers a load or a store of memory whose elements are of type `held`.
fn lower_access(ir: &mut Ir, op: Op, held: Type, layout: &Layout, ahead: Option<i64>) {
    let mut b = Builder::before(ir, op);
    let loaded = b.results(op).next().map(|result| b.ty(result));
    let operands = b.operands(op)[if loaded.is_some() { 1 } else { 2 }..].to_vec();
    let map = b.get::<affine::Load>(op).map(|load| load.map).or_else(|| Some(b.get::<affine::Store>(op)?.map));
    let indices = map.map(|map| expand(&mut b, &map, &operands)).unwrap_or(operands);
    let position = layout.position(&mut b, &indices);
    let position = b.cast_int(position, Type::I64);
    let address = b.value(llvm::GetElementPtr::new(&b, layout.base, position, held));
    if let Some(bytes) = ahead {
        let bytes = b.int(Type::I64, bytes);
        let later = b.value(llvm::GetElementPtr::new(&b, address, bytes, Type::I8));
        b.build(llvm::Prefetch::read(later));
    }
    let replacement = match loaded {
        Some(ty) => {
            let value = b.value(llvm::Load::new(address, ty.with_element(held), alignment(held)));
            vec![convert(&mut b, value, ty.element())]
        }
        None => {
            let value = b.operands(op)[0];
            let value = convert(&mut b, value, held);
            b.values(llvm::Store::new(value, address, alignment(held)))
        }
    };
    ir.replace(op, &replacement);
}

/// Converts between an element and the type that memory holds it as.
fn convert(b: &mut Builder, value: Value, element: Type) -> Value {
    match b.ty(value) {
        ty if ty.element() == element => value,
        ty if ty.element() == Type::I1 => b.value(arith::ExtUI::new(value, ty.with_element(element))),
        _ => b.cast_int(value, element),
    }
}
