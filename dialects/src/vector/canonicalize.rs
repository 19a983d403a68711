//! The dialect's canonicalizations. An op under a `vector.mask` must stay the only op there, so it is only edited.

use tegula_ir::constraint::lane;
use tegula_ir::{Attr, Canonicalize, DYNAMIC, Ir, Match, Point, Rewrite, Type, Value};

use super::create::can_broadcast;
use super::mask::is_masked;
use super::memory::is_contiguous;
use super::shape::axes;
use super::trace::{find_elements, shorten};
use super::transfer::{Transfer, spanned};
use super::{BitCast, Broadcast, CompressStore, ConstantMask, CreateMask, ExpandLoad, Extract, ExtractStridedSlice};
use super::{FromElements, Gather, Insert, InsertStridedSlice, Interleave, Load, Mask, MaskedLoad, MaskedStore};
use super::{Scatter, ShapeCast, Shuffle, Store, ToElements, TransferRead, TransferWrite, Transpose};
use crate::arith::{Build, Constant};
use crate::memref::canonicalize::skip_cast;

macro_rules! first_of {
    ($($rule:expr),+) => { None$(.or_else(|| $rule))+ };
}

/// Implements [`Canonicalize`] by trying patterns in turn.
macro_rules! canonicalize {
    ($($($op:ty),+ => |$m:ident, $this:pat_param| $rules:tt;)+) => {$($(
        impl Canonicalize for $op {
            fn canonicalize(self, mut $m: Match) -> Rewrite {
                let $this = &self;
                first_of! $rules
            }
        }
    )+)+};
}

canonicalize! {
    ExtractStridedSlice, InsertStridedSlice, Interleave, Shuffle => |m, _| [shorten(m.attempt()), keep_splat(m)];
    Broadcast => |m, op| [keep_splat(m.attempt()), shorten(m.attempt()), merge_broadcasts(m, op.source)];
    ShapeCast => |m, op| [shorten(m.attempt()), keep_splat(m.attempt()), merge_shape_casts(m, op)];
    Transpose => |m, op| [shorten(m.attempt()), keep_splat(m.attempt()), merge_transposes(m, op)];
    FromElements => |m, _| [shorten(m.attempt()), keep_splat(m)];
    Extract => |m, op| [op.make_static(m.attempt()), shorten(m.attempt()), keep_splat(m.attempt()), merge_extracts(m, op)];
    Insert => |m, op| [op.make_static(m.attempt()), shorten(m.attempt()), keep_splat(m)];
    ToElements => |m, op| [find_elements(m.attempt(), op)];
    BitCast => |m, op| [merge_bitcasts(m.attempt(), op)];
    CreateMask => |m, op| [fix_bounds(m.attempt(), op)];
    ConstantMask => |m, _| [fill_mask(m.attempt())];
    Mask => |m, op| [unmask(m.attempt(), op)];
    Load => |m, _| [skip_cast(m.attempt(), 0)];
    Store => |m, _| [skip_cast(m.attempt(), 1)];
    MaskedLoad => |m, op| [
        skip_read(m.attempt(), op.mask, op.other),
        load_whole(m.attempt(), op.mask, op.memref, &op.indices, op.alignment),
        skip_cast(m, 0)
    ];
    ExpandLoad => |m, op| [
        skip_read(m.attempt(), op.mask, op.other),
        load_whole(m, op.mask, op.memref, &op.indices, op.alignment)
    ];
    MaskedStore, CompressStore => |m, op| [
        skip_write(m.attempt(), op.mask, op.memref),
        store_whole(m, op.mask, Store { alignment: op.alignment, ..Store::new(op.value, op.memref, op.indices.clone()) })
    ];
    Gather => |m, op| [skip_read(m.attempt(), op.mask, op.other)];
    Scatter => |m, op| [skip_write(m.attempt(), op.mask, op.base)];
    TransferRead => |m, op| [
        forward_write(m.attempt(), op),
        tighten(&m, op.transfer()).and_then(|tight| m.attempt().update(|op: &mut Self| (op.in_bounds.0, op.mask) = tight)),
        m.require(m.ty(op.base).is_memref()).and_then(|()| skip_cast(m, 0))
    ];
    TransferWrite => |m, op| [
        skip_overwritten(m.attempt(), op),
        drop_write_back(m.attempt(), op),
        tighten(&m, op.transfer(&m)).and_then(|tight| m.attempt().update(|op: &mut Self| (op.in_bounds.0, op.mask) = tight)),
        m.require(m.ty(op.base).is_memref()).and_then(|()| skip_cast(m, 1))
    ];
}

/// What every lane of a value is.
#[derive(PartialEq)]
enum Splat {
    Bits(u64),
    Scalar(Value),
}

fn splat(ir: &Ir, value: Value) -> Option<Splat> {
    let bits = ir.constant(value).and_then(Attr::as_bits).map(Splat::Bits);
    let scalar = ir.def::<Broadcast>(value).map_or(value, |broadcast| broadcast.source);
    bits.or((!ir.ty(scalar).is_vector()).then_some(Splat::Scalar(scalar)))
}

/// However lanes that are all alike are moved, they stay so. Unlike tracing, this holds for vectors of any size.
fn keep_splat(m: Match) -> Rewrite {
    let (op, result) = (m.op(), m.ty(m.result()));
    let count = if m.is::<Extract>(op) {
        1
    } else if m.is::<Insert>(op) {
        2
    } else {
        m.operands(op).len()
    };
    let (&first, rest) = m.operands(op)[..count].split_first()?;
    let common =
        splat(&m, first).filter(|common| rest.iter().all(|&other| splat(&m, other).as_ref() == Some(common)))?;
    match common {
        Splat::Bits(bits) if result.element().is_computable() && lane(result).width().is_some() => {
            m.replace_with(Constant { value: Attr::bits(result, bits) })
        }
        Splat::Scalar(source) if !result.is_vector() => m.replace(&[source]),
        Splat::Scalar(source) if !m.is::<Broadcast>(op) => m.replace_with(Broadcast { source, result }),
        _ => None,
    }
}

/// Takes the result straight from what `operand` broadcasts. The op must add or drop only leading axes.
fn merge_broadcasts(m: Match, operand: Value) -> Rewrite {
    let (source, result) = (m.def::<Broadcast>(operand)?.source, m.ty(m.result()));
    m.require(source != operand && can_broadcast(m.ty(source), result))?;
    m.replace_with(Broadcast { source, result })
}

fn merge_shape_casts(m: Match, op: &ShapeCast) -> Rewrite {
    let source = m.def::<ShapeCast>(op.source).filter(|inner| inner.source != op.source)?.source;
    m.replace_with(ShapeCast { source, result: op.result })
}

fn merge_bitcasts(m: Match, op: &BitCast) -> Rewrite {
    let source = m.def::<BitCast>(op.source).filter(|inner| inner.source != op.source)?.source;
    m.replace_with(BitCast { source, result: op.result })
}

fn merge_transposes(m: Match, op: &Transpose) -> Rewrite {
    let inner = m.def::<Transpose>(op.source).filter(|inner| inner.source != op.source)?;
    let permutation = op.permutation.iter().map(|&axis| inner.permutation[axis]).collect();
    m.replace_with(Transpose { source: inner.source, permutation, result: op.result })
}

fn merge_extracts(m: Match, op: &Extract) -> Rewrite {
    let Some(inner) = m.def::<Extract>(op.source) else { return merge_broadcasts(m, op.source) };
    m.require(inner.source != op.source && inner.position.len() + inner.result.rank() == m.ty(inner.source).rank())?;
    let (indices, position) =
        ([&inner.indices[..], &op.indices].concat(), [&inner.position[..], &op.position].concat());
    m.replace_with(Extract { source: inner.source, indices, position, result: op.result })
}

fn fix_bounds(m: Match, op: &CreateMask) -> Rewrite {
    let known: Vec<_> = op.bounds.iter().map(|&bound| m.constant_int(bound)).collect();
    let bounds = if known.iter().flatten().any(|&bound| bound <= 0) {
        vec![0; known.len()]
    } else {
        let sizes = op.result.shape().iter().chain([&1]);
        m.require(!op.result.is_scalable())?;
        known.iter().zip(sizes).map(|(&bound, &size)| Some(bound?.min(size))).collect::<Option<_>>()?
    };
    m.replace_with(ConstantMask { bounds, result: op.result })
}

/// The value of every lane of a mask, if they are known to be alike.
fn uniform(ir: &Ir, mask: Value) -> Option<bool> {
    let Some(ConstantMask { bounds, result }) = ir.def(mask) else { return Some(ir.constant(mask)?.as_bits()? != 0) };
    (bounds[0] == 0 || result.rank() == 0 || bounds == result.shape()).then_some(bounds[0] != 0)
}

fn fill_mask(m: Match) -> Rewrite {
    let (is_set, ty) = (uniform(&m, m.result())?, m.ty(m.result()));
    m.rewrite(|b| vec![b.int(ty, is_set.into())])
}

fn unmask(m: Match, op: &Mask) -> Rewrite {
    let (masked, yielded) = (op.masked(&m), m.yielded(op.body).to_vec());
    m.require(uniform(&m, op.mask) == Some(true) || (masked.is_none() && op.passthru.is_none()))?;
    let place = Point::Before(m.op());
    m.rewrite(|b| {
        masked.into_iter().for_each(|masked| b.move_op(masked, place));
        yielded
    })
}

fn skip_read(m: Match, mask: Value, other: Value) -> Rewrite {
    m.require(!uniform(&m, mask)? && !is_masked(&m, m.op()))?;
    m.replace(&[other])
}

fn skip_write(m: Match, mask: Value, base: Value) -> Rewrite {
    m.require(!uniform(&m, mask)?)?;
    if m.ty(base).is_tensor() { m.replace(&[base]) } else { m.erase() }
}

fn load_whole(m: Match, mask: Value, memref: Value, indices: &[Value], alignment: Option<i64>) -> Rewrite {
    let result = m.ty(m.result());
    m.require(uniform(&m, mask)? && is_contiguous(m.ty(memref), result))?;
    m.replace_with(Load { alignment, ..Load::new(memref, indices.to_vec(), result) })
}

fn store_whole(m: Match, mask: Value, store: Store) -> Rewrite {
    m.require(uniform(&m, mask)? && is_contiguous(m.ty(store.memref), m.ty(store.value)))?;
    m.replace_with(store)
}

/// The `in_bounds` and mask of a transfer, if more axes are known to be in bounds or its mask is set everywhere.
fn tighten(ir: &Ir, transfer: Transfer) -> Option<(Vec<bool>, Option<Value>)> {
    let (sizes, axes, mut in_bounds) =
        (ir.ty(transfer.base).shape(), axes(transfer.vector), vec![true; transfer.in_bounds.len()]);
    for (dim, axis) in spanned(transfer.map) {
        let start = ir.constant_int(transfer.indices[dim]).filter(|&start| start >= 0 && sizes[dim] != DYNAMIC);
        let fits = start.is_some_and(|start| axes[axis].size <= sizes[dim] - start) && !axes[axis].is_scalable;
        in_bounds[axis] = transfer.in_bounds[axis] || fits;
    }
    let mask = transfer.mask.filter(|&mask| uniform(ir, mask) != Some(true));
    (in_bounds != transfer.in_bounds || mask != transfer.mask).then_some((in_bounds, mask))
}

/// Whether every lane is moved, and unchanged.
fn is_total(transfer: Transfer, base: Type) -> bool {
    transfer.mask.is_none() && !transfer.in_bounds.contains(&false) && base.element() == transfer.vector.element()
}

/// The write that made a tensor, if it moves the same lanes to the same places as `transfer`.
fn same_write(ir: &Ir, transfer: Transfer) -> Option<TransferWrite> {
    let write = ir.def::<TransferWrite>(transfer.base).filter(|write| write.base != transfer.base)?;
    (Transfer { base: transfer.base, ..write.transfer(ir) } == transfer).then_some(write)
}

fn forward_write(m: Match, read: &TransferRead) -> Rewrite {
    m.require(is_total(read.transfer(), m.ty(read.base)) && !is_masked(&m, m.op()))?;
    let value = same_write(&m, read.transfer())?.value;
    m.replace(&[value])
}

fn skip_overwritten(m: Match, write: &TransferWrite) -> Rewrite {
    let base = same_write(&m, write.transfer(&m)).filter(|_| !is_masked(&m, m.op()))?.base;
    m.update(|op: &mut TransferWrite| op.base = base)
}

/// Drops a write of what was just read from the same place.
fn drop_write_back(m: Match, write: &TransferWrite) -> Rewrite {
    let (read, reader) = (m.def::<TransferRead>(write.value)?, m.defining_op(write.value)?);
    m.require(read.transfer() == write.transfer(&m) && !is_masked(&m, m.op()))?;
    if write.result.is_some() {
        return m.replace(&[write.base]);
    }
    m.require(m.next_op(reader) == Some(m.op()))?;
    m.erase()
}
