//! Rewrites of `memref` ops.
//!
//! Most move what is known into types. An op with a constant size gets a static type, followed by a `memref.cast` back
//! to the old one, and the ops that use a cast then read through it:
//!
//! ```mlir
//! %m = memref.alloc(%c4) : memref<?xf32>       %m = memref.alloc() : memref<4xf32>
//! memref.store %x, %m[%i] : memref<?xf32>  =>  memref.store %x, %m[%i] : memref<4xf32>
//! ```

use tegula_ir::{Builder, Canonicalize, DYNAMIC, Ir, Match, Op, OpDef, Rewrite, Type, Value, Verify};

use super::*;
use crate::arith::Build as _;
use crate::arith::canonicalize::canonicalizers;
use crate::mixed::Mixed;

canonicalizers! {
    Load | Dealloc | Prefetch | DmaWait | GenericAtomicRmw => [skip_first_cast]
    Store | AtomicRmw => [skip_second_cast]
    Dim => [skip_first_cast, read_size_from_shape]
    Rank | ExtractAlignedPointerAsIndex => [skip_first_cast]
    Alloc | Alloca => [erase_if_never_read, allocate_statically]
    Realloc => [reallocate_statically]
    Copy => [erase_idle_copy, copy_without_casts]
    Cast => [cast_once]
    MemorySpaceCast => [change_space_once]
    SubView => [specialize_subview]
    ReinterpretCast => [reassemble, reinterpret_origin, specialize_reinterpretation]
    View => [view_whole, view_statically, skip_first_cast]
    Transpose => [transpose_once]
    ExpandShape => [expand_once]
    CollapseShape => [collapse_once]
    ExtractStridedMetadata => [use_static_metadata, extract_before_cast]
}

/// What `value` is a cast of, if that is ranked, or else `value` itself.
fn uncast(ir: &Ir, value: Value) -> Value {
    ir.def(value).map(|cast: Cast| cast.source).filter(|&source| ir.ty(source).is_memref()).unwrap_or(value)
}

/// Makes the memref at `position` what it is a cast of, for an op to which its exact type does not matter.
pub(crate) fn skip_cast(m: Match, position: usize) -> Rewrite {
    let (op, memref) = (m.op(), m.operands(m.op())[position]);
    let source = uncast(&m, memref);
    let keeps_an_axis = m.ty(source).rank() > 0 || !m.is::<Dim>(op);
    m.require(source != memref && keeps_an_axis && (!m.is::<View>(op) || is_row_major(m.ty(source))))?;
    m.edit(|b| b.set_operand(op, position, source))
}

fn skip_first_cast<T>(m: Match, _: &T) -> Rewrite {
    skip_cast(m, 0)
}

fn skip_second_cast<T>(m: Match, _: &T) -> Rewrite {
    skip_cast(m, 1)
}

/// Edits the matched op, whose result may get another type. Its users then see it through a cast to the old one.
fn retype<T: OpDef>(m: Match, edit: impl FnOnce(&mut T)) -> Rewrite {
    let (op, source) = (m.op(), m.result());
    let result = m.ty(source);
    m.edit(|b| {
        b.update(op, edit);
        if b.ty(source) != result {
            let cast = Builder::after(b, op).build(Cast { source, result });
            let seen = b.result(cast);
            b.replace_uses_if(source, seen, |_, used| used.op != cast);
        }
    })
}

/// The type with the constants among its dynamic `sizes` taken in, and the sizes that are left.
fn with_constant_sizes(ir: &Ir, ty: Type, sizes: &[Value]) -> Option<(Type, Vec<Value>)> {
    let (shape, left) = Mixed(ty.shape(), sizes).absorb_constants(ir, |size| size >= 0);
    (left.len() < sizes.len()).then(|| (relaid(ty, shape, layout(ty).cloned()), left))
}

fn erase_if_never_read<T>(m: Match, _: &T) -> Rewrite {
    let (op, buffer) = (m.op(), m.result());
    let is_blind = |user| m.is::<Dealloc>(user) || (m.is::<Store>(user) && m.operands(user)[0] != buffer);
    m.require(m.users(buffer).all(is_blind))?;
    let doomed: Vec<Op> = m.users(buffer).chain([op]).collect();
    m.edit(|b| doomed.into_iter().for_each(|op| b.erase(op)))
}

fn allocate_statically<T>(m: Match, _: &T) -> Rewrite {
    if let Some(alloc) = m.get::<Alloc>(m.op()) {
        let simpler = with_constant_sizes(&m, alloc.result, &alloc.sizes)?;
        return retype(m, |op: &mut Alloc| (op.result, op.sizes) = simpler);
    }
    let alloca: Alloca = m.get(m.op())?;
    let simpler = with_constant_sizes(&m, alloca.result, &alloca.sizes)?;
    retype(m, |op: &mut Alloca| (op.result, op.sizes) = simpler)
}

fn reallocate_statically(m: Match, realloc: &Realloc) -> Rewrite {
    let (result, _) = with_constant_sizes(&m, realloc.result, realloc.size.as_slice())?;
    retype(m, |op: &mut Realloc| (op.result, op.size) = (result, None))
}

fn view_whole(m: Match, view: &View) -> Rewrite {
    m.require(m.ty(view.source) == view.result && view.sizes.is_empty() && m.constant_int(view.byte_shift)? == 0)?;
    m.replace(&[view.source])
}

/// A size of a reshaped memref is an element of its shape, as that was when it was reshaped.
fn read_size_from_shape(m: Match, dim: &Dim) -> Rewrite {
    let (op, reshaping) = (m.op(), m.defining_op(dim.source)?);
    let shape = m.get::<Reshape>(reshaping)?.shape;
    // An axis that is not there gives poison, but reading its size would be out of bounds.
    let axis = m.constant_int(dim.index).filter(|axis| (0..m.ty(shape).shape()[0]).contains(axis))?;
    m.require(m.ty(shape).element() == Type::INDEX && m.parent_block(op) == m.parent_block(reshaping))?;
    m.edit(|b| {
        let mut early = Builder::before(b, reshaping);
        let axis = early.index(axis);
        let size = early.value(Load::new(shape, &[axis]));
        b.replace(op, &[size]);
    })
}

fn view_statically(m: Match, view: &View) -> Rewrite {
    let simpler = with_constant_sizes(&m, view.result, &view.sizes)?;
    retype(m, |op: &mut View| (op.result, op.sizes) = simpler)
}

fn erase_idle_copy(m: Match, copy: &Copy) -> Rewrite {
    let is_empty = |memref| m.ty(memref).shape().contains(&0);
    m.require(copy.source == copy.target || is_empty(copy.source) || is_empty(copy.target))?;
    m.erase()
}

fn copy_without_casts(m: Match, copy: &Copy) -> Rewrite {
    let (source, target) = (uncast(&m, copy.source), uncast(&m, copy.target));
    m.require((source, target) != (copy.source, copy.target) && Copy { source, target }.verify(&m, m.op()).is_ok())?;
    m.update(|op: &mut Copy| *op = Copy { source, target })
}

fn cast_once(m: Match, cast: &Cast) -> Rewrite {
    let source = uncast(&m, cast.source);
    m.require(source != cast.source && (!cast.result.is_memref() || may_cast(m.ty(source), cast.result)))?;
    m.update(|op: &mut Cast| op.source = source)
}

fn change_space_once(m: Match, cast: &MemorySpaceCast) -> Rewrite {
    let inner: MemorySpaceCast = m.def(cast.source)?;
    m.update(|op: &mut MemorySpaceCast| op.source = inner.source)
}

/// Whether `first` says all that `second` does about the sizes, strides and offset.
fn says_as_much(first: Type, second: Type) -> bool {
    let numbers = |ty: Type| ty.strides().map(|(strides, offset)| [ty.shape(), &strides, &[offset]].concat());
    let Some((first, second)) = numbers(first).zip(numbers(second)) else { return false };
    first.iter().zip(second).all(|(&known, other)| known == other || other == DYNAMIC)
}

fn specialize_subview(m: Match, view: &SubView) -> Rewrite {
    let source = Some(uncast(&m, view.source)).filter(|&source| says_as_much(m.ty(source), m.ty(view.source)));
    let mut simpler = SubView { source: source.unwrap_or(view.source), ..view.with_constants(&m) };
    m.require(simpler.source != view.source || simpler.static_lists() != view.static_lists())?;
    let (full, kept) = (simpler.full_type(&m)?, view.kept_axes(view.full_type(&m)?)?);
    let (strides, offset) = full.strides().filter(|_| view.result.strides().is_some())?;
    let keep = |numbers: &[i64]| kept.iter().map(|&axis| numbers[axis]).collect::<Vec<_>>();
    simpler.result = strided(full, keep(full.shape()), &keep(&strides), offset);
    m.require(simpler.verify(&m, m.op()).is_ok() && may_cast(simpler.result, view.result))?;
    retype(m, |op: &mut SubView| *op = simpler)
}

/// Putting a view back together from its metadata gives the view.
fn reassemble(m: Match, view: &ReinterpretCast) -> Rewrite {
    let op = m.defining_op(view.source)?;
    let source = m.get::<ExtractStridedMetadata>(op)?.source;
    let (ty, (strides, offset)) = (m.ty(source), m.ty(source).strides()?);
    let own = m.results(op).skip(1).zip([&[offset], ty.shape(), &strides].concat());
    let mut pairs = view.lists().into_iter().flat_map(Mixed::entries).zip(own);
    let is_known = |value, known| known != DYNAMIC && m.constant_int(value) == Some(known);
    m.require(pairs.all(|((number, value), (own, known))| {
        value.map_or(number == known, |value| value == own || is_known(value, known))
    }))?;
    m.require(may_cast(ty, view.result))?;
    m.replace_with(Cast { source, result: view.result })
}

/// A reinterpretation sees only the buffer, so it need not go through another view of it.
fn reinterpret_origin(m: Match, view: &ReinterpretCast) -> Rewrite {
    let op = m.defining_op(view.source)?;
    m.require(
        m.is::<Cast>(op) || m.is::<ReinterpretCast>(op) || m.is::<SubView>(op) || m.is::<ExtractStridedMetadata>(op),
    )?;
    let origin = m.operands(op)[0];
    m.update(|view: &mut ReinterpretCast| view.source = origin)
}

fn specialize_reinterpretation(m: Match, view: &ReinterpretCast) -> Rewrite {
    let mut simpler = view.with_constants(&m);
    let [offset, sizes, strides] = simpler.static_lists();
    let is_static = !offset.iter().chain(sizes).chain(strides).any(|&number| number == DYNAMIC);
    let is_described = view.result.shape() == sizes && view.result.strides() == Some((strides.to_vec(), offset[0]));
    if is_static && is_described && m.ty(view.source) == view.result {
        return m.replace(&[view.source]);
    }
    m.require(simpler.static_lists() != view.static_lists() && view.result.strides().is_some())?;
    simpler.result = strided(view.result, sizes.to_vec(), strides, offset[0]);
    m.require(may_cast(simpler.result, view.result))?;
    retype(m, |op: &mut ReinterpretCast| *op = simpler)
}

/// Whether a cast between two strided types is one that upstream's stricter rule takes too.
fn may_cast(from: Type, to: Type) -> bool {
    let Some(((strides, offset), (own_strides, own_offset))) = from.strides().zip(to.strides()) else { return false };
    may_agree(from.shape(), to.shape()) && may_agree(&strides, &own_strides) && may_agree(&[offset], &[own_offset])
}

fn transpose_once(m: Match, outer: &Transpose) -> Rewrite {
    let inner: Transpose = m.def(outer.source)?;
    let axes = outer.axes()?.into_iter().map(|axis| inner.permutation.results()[axis].clone()).collect();
    let permutation = tegula_ir::AffineMap::new(outer.result.rank(), 0, axes);
    m.update(|op: &mut Transpose| (op.source, op.permutation) = (inner.source, permutation))
}

/// The groups of `fine`, joined as `coarse` joins them, if all three `types` are row-major.
fn compose(coarse: &Reassociation, fine: &Reassociation, types: [Type; 3]) -> Option<Reassociation> {
    let join = |groups: &std::ops::Range<usize>| fine.0[groups.start].start..fine.0[groups.end - 1].end;
    types.into_iter().all(|ty| layout(ty).is_none()).then(|| Reassociation(coarse.0.iter().map(join).collect()))
}

fn expand_once(m: Match, outer: &ExpandShape) -> Rewrite {
    let inner: ExpandShape = m.def(outer.source)?;
    let types = [m.ty(inner.source), inner.result, outer.result];
    let reassociation = compose(&inner.reassociation, &outer.reassociation, types)?;
    m.update(|op: &mut ExpandShape| (op.source, op.reassociation) = (inner.source, reassociation))
}

fn collapse_once(m: Match, outer: &CollapseShape) -> Rewrite {
    let inner: CollapseShape = m.def(outer.source)?;
    let types = [m.ty(inner.source), inner.result, outer.result];
    let reassociation = compose(&outer.reassociation, &inner.reassociation, types)?;
    m.update(|op: &mut CollapseShape| (op.source, op.reassociation) = (inner.source, reassociation))
}

fn use_static_metadata(m: Match, extract: &ExtractStridedMetadata) -> Rewrite {
    let ty = m.ty(extract.source);
    let (strides, offset) = ty.strides()?;
    let numbers = m.results(m.op()).skip(1).zip([&[offset], ty.shape(), &strides].concat());
    let known: Vec<(Value, i64)> = numbers.filter(|&(value, number)| number != DYNAMIC && m.is_used(value)).collect();
    m.require(!known.is_empty())?;
    m.edit(|b| {
        for (value, number) in known {
            let constant = b.index(number);
            b.replace_uses(value, constant);
        }
    })
}

fn extract_before_cast(m: Match, extract: &ExtractStridedMetadata) -> Rewrite {
    m.require(m.ty(uncast(&m, extract.source)).strides().is_some())?;
    skip_cast(m, 0)
}
