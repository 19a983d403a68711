//! Following a tile in shared memory back to its buffer, and a buffer on to the ops that touch it.
//!
//! ```text
//! %ring = simt.ring                   has the buffer
//! %tile = simt.slot %ring[%i]         a part of it
//! %turned = tile.transpose %tile      the same bytes, under other coordinates
//! %sum = simt.mma_async .., %turned   reads them, until
//! simt.mma_wait %sum pending 0
//! ```

use tegula_dialects::simt::{self, MmaAsync, MmaWait, Slot};
use tegula_dialects::tile::{Reshape, Transpose};
use tegula_ir::{Ir, Op, Type, Value};

use super::encoding::{element_bytes, is_shared, layout_of, shape_of};
use crate::layout::Layout;

/// The size of an `mbarrier`.
pub(super) const SIGNAL_BYTES: u32 = 8;

/// The hardware's swizzles repeat after this many bytes, and go by addresses and not by offsets.
pub(super) const SWIZZLE_ALIGNMENT: u32 = 1024;

/// Whether values of the type are in shared memory.
pub(super) fn is_stored(ty: Type) -> bool {
    is_shared(ty) || simt::ring_parts(ty).is_some() || simt::signal_count(ty).is_some()
}

/// The room that a tile takes in shared memory, with its padding.
pub(super) fn tile_bytes(tile: Type) -> u32 {
    (element_bytes(tile) << shape_of(tile).bits()).next_multiple_of(16)
}

/// The room that a ring or its signals take.
pub(super) fn ring_bytes(ty: Type) -> Option<u32> {
    let slots = simt::ring_parts(ty).map(|(slots, tile)| slots.saturating_mul(tile_bytes(tile)).min(1 << 30));
    slots.or_else(|| Some((simt::signal_count(ty)? * SIGNAL_BYTES).next_multiple_of(16)))
}

/// What the address of the op's buffer must be a multiple of.
pub(super) fn alignment(ir: &Ir, op: Op) -> u32 {
    let tile = ir.results(op).map(|result| ir.ty(result)).map(|ty| simt::ring_parts(ty).map_or(ty, |(_, tile)| tile));
    tile.filter(|&ty| is_shared(ty)).map(|ty| tile_bytes(ty).min(SWIZZLE_ALIGNMENT)).max().unwrap_or(16)
}

/// The layout in which the result of a transpose or a reshape is where its source is in `layout`.
pub(super) fn relabelled(ir: &Ir, op: Op, layout: &Layout) -> Option<Layout> {
    match ir.get::<Transpose>(op) {
        Some(transpose) => Some(layout.transposed(&transpose.order)),
        None => layout.reshaped(&shape_of(ir.get::<Reshape>(op)?.result)),
    }
}

/// Whether the op gives a shared tile that is in the buffer of its first operand.
pub(super) fn is_alias(ir: &Ir, op: Op) -> bool {
    let layout = |value| Some(ir.ty(value)).filter(|&ty| is_shared(ty)).map(|ty| layout_of(ty, 1));
    let keeps_bytes = || Some(layout(ir.result(op))? == relabelled(ir, op, &layout(ir.operands(op)[0])?)?);
    ir.is::<Slot>(op) || ((ir.is::<Transpose>(op) || ir.is::<Reshape>(op)) && keeps_bytes() == Some(true))
}

/// The op that has the buffer of a stored value.
pub(super) fn owner(ir: &Ir, value: Value) -> Option<Op> {
    let source = |&op: &Op| is_alias(ir, op).then(|| ir.defining_op(ir.operands(op)[0]))?;
    std::iter::successors(ir.defining_op(value), source).last()
}

/// The ops at which the buffer of the op's result is still in use.
pub(super) fn holders(ir: &Ir, op: Op) -> Vec<Op> {
    let mut values: Vec<Value> = ir.results(op).filter(|&result| is_stored(ir.ty(result))).collect();
    let mut holders = Vec::new();
    while let Some(value) = values.pop() {
        for user in ir.users(value) {
            holders.push(user);
            if is_alias(ir, user) {
                values.push(ir.result(user));
            } else if ir.is::<MmaAsync>(user) {
                holders.extend(finishers(ir, user));
            }
        }
    }
    holders
}

/// The waits that may be the one to finish an asynchronous product: those up to the first that surely does.
pub(super) fn finishers(ir: &Ir, product: Op) -> Vec<Op> {
    let within = |op| std::iter::once(op).chain(ir.walk(op)).filter(|&op| ir.is::<MmaWait>(op));
    let (mut waits, mut op) = (Vec::new(), product);
    loop {
        while let Some(next) = ir.next_op(op) {
            waits.extend(within(next));
            if ir.get::<MmaWait>(next).is_some_and(|wait| wait.pending == 0) {
                return waits;
            }
            op = next;
        }
        let Some(parent) = ir.parent_op(op) else { return waits };
        if ir.as_loop(parent).is_some() || !ir.successors(op).is_empty() {
            waits.extend(within(parent));
        }
        op = parent;
    }
}
