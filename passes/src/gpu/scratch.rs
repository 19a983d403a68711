//! The buffers that ops need in shared memory.
//!
//! A conversion to a shared layout has its result there. Some other ops have *scratch* space, which they write, wait at
//! a barrier, and read again: a conversion that shuffles do not suit; a reduction, a scan or a split across warps; and an
//! atomic whose result many threads hold.

use tegula_dialects::simt::Convert;
use tegula_dialects::tile::{Load, Reduce, Scan, Split, Store};
use tegula_ir::{Ir, Op, Type};

use super::buffers::{is_alias, ring_bytes};
use super::coalesce::VECTOR_BYTES;
use super::encoding::{element_bytes, is_shared, layout_of};
use super::{conversions, rules};
use crate::layout::{Input, Layout};

/// The size of the op's buffer, which is zero if it has none.
pub(super) fn buffer_bytes(ir: &Ir, op: Op, warps: u32) -> u32 {
    let results = ir.result_types(op);
    if let Some(Convert { source, result }) = ir.get(op).filter(|_| !is_shared(results[0])) {
        let [from, to] = [ir.ty(source), result].map(|ty| layout_of(ty, warps));
        return if from.is_shared() { 0 } else { conversions::scratch_bytes(&from, &to, result) };
    } else if let Some(bytes) = results.first().and_then(|&ty| ring_bytes(ty)) {
        return bytes;
    } else if is_alias(ir, op) {
        return 0;
    }
    let exchanged = match results[..] {
        [ty] if is_shared(ty) => Some(layout_of(ty, warps)),
        [ty] if is_single_owner(ir, op) => {
            Some(layout_of(ty, warps)).filter(|layout| layout.threads().free_bits() != 0 && ir.is_used(ir.result(op)))
        }
        _ => combining_order(ir, op, warps).and_then(|(layout, order)| {
            let across_warps = order.iter().position(|bit| layout.bases(Input::Warp).support() & bit != 0)?;
            Some(layout.cleared(order[..across_warps].iter().sum()))
        }),
    };
    let parts = if ir.is::<Split>(op) { 1 } else { results.len() };
    exchanged.map_or(0, |layout| results.iter().take(parts).map(|&ty| part_bytes(&layout, ty)).sum())
}

/// The room for the elements that `layout` holds of one tile.
pub(super) fn part_bytes(layout: &Layout, ty: Type) -> u32 {
    (element_bytes(ty) << layout.support().count_ones()).next_multiple_of(VECTOR_BYTES)
}

/// Whether the op is an access whose result depends on when it runs, so that copies of a lane must not each do it.
pub(super) fn is_single_owner(ir: &Ir, op: Op) -> bool {
    let is_plain_load = ir.get::<Load>(op).is_some_and(|load| !load.volatile && load.ordering.is_none());
    rules::is_access(ir, op) && !is_plain_load && !ir.is::<Store>(op)
}

/// For a reduction, a scan or a split, the layout of its sources and the bits of its axis in the order that it combines them. A
/// scan must go from neighbours outwards, whereas a reduction does first what is cheapest.
fn combining_order(ir: &Ir, op: Op, warps: u32) -> Option<(Layout, Vec<u32>)> {
    let axis = (ir.get::<Reduce>(op).map(|reduce| reduce.axis))
        .or_else(|| ir.get::<Scan>(op).map(|scan| scan.axis))
        .or_else(|| ir.get::<Split>(op).map(|split| split.lhs.rank()))?;
    let layout = layout_of(ir.ty(ir.operands(op)[0]), warps);
    let shape = layout.shape();
    let mut order: Vec<u32> = (0..shape.axis_bits(axis)).map(|bit| 1 << (shape.shift(axis) + bit)).collect();
    if ir.is::<Reduce>(op) {
        order.sort_by_key(|bit| Input::ALL.iter().position(|&input| layout.bases(input).support() & bit != 0));
    }
    Some((layout, order))
}
