//! Choosing how a tile gets from one layout of registers to another: by shuffles, or through shared memory.
//!
//! The choice is the same for every target, so that a conversion's scratch space is too.

use tegula_dialects::{llvm, tile};
use tegula_ir::Type;

use super::encoding::element_bytes;
use crate::layout::{Conversion, Input, LANE_BITS, Layout, Means, Route, Staging, Swap, VECTOR_BYTES};

/// The most scratch space that a conversion takes. A larger tile passes through it in rounds.
const SCRATCH_LIMIT: u32 = 32 << 10;

/// What the barriers of one round and the arithmetic for its addresses cost, in instructions.
const ROUND_COST: u32 = 16;

/// What moves the elements of `ty`, given whether matrices may.
pub(super) fn means(ty: Type, matrices: bool) -> Means {
    let element = ty.element();
    let is_pointer = tile::pointee(element).is_some() || llvm::address_space(element).is_some();
    Means { element_bytes: element_bytes(ty), vectors: element != Type::I1 && !is_pointer, matrices }
}

/// The way through shared memory for a tile of type `ty`.
pub(super) fn staging(from: &Layout, to: &Layout, ty: Type, stores_matrices: bool) -> Staging {
    Staging::between((from, means(ty, stores_matrices)), (to, means(ty, true)), SCRATCH_LIMIT)
}

/// The scratch space of a conversion, which is zero if shuffles are cheaper.
pub(super) fn scratch_bytes(from: &Layout, to: &Layout, ty: Type) -> u32 {
    match shuffle_cost(from, to, ty) {
        Some(cost) if cost == 0 || cost <= staging_cost(from, to, ty) => 0,
        _ => (element_bytes(ty) << from.shape().bits()).clamp(VECTOR_BYTES, SCRATCH_LIMIT),
    }
}

fn staging_cost(from: &Layout, to: &Layout, ty: Type) -> u32 {
    let staging = staging(from, to, ty, false);
    staging.cost + (ROUND_COST << staging.rounds.bits())
}

/// The bits of an index that count the elements within a word, where those can travel together.
pub(super) fn packed_bits(from: &Layout, to: &Layout, ty: Type) -> Vec<u32> {
    let (means, registers) = (means(ty, false), from.bases(Input::Register).columns());
    let common = registers.filter(|&basis| to.bases(Input::Register).position(basis).is_some());
    common.take(if means.vectors { means.bits_within(4) } else { 0 }).collect()
}

/// The selects, shuffles and wavefronts that a conversion takes a warp, if no element leaves its warp.
pub(super) fn shuffle_cost(from: &Layout, to: &Layout, ty: Type) -> Option<u32> {
    if Conversion::between(from, to).route() == Route::Shared {
        return None;
    }
    let packed = packed_bits(from, to, ty).iter().sum();
    let (mut from, to, mut cost) = (from.cleared(packed), to.cleared(packed), 0);
    while let Some(swap) = Swap::towards(&from, &to) {
        cost += 5 * from.registers().len() as u32 / 2;
        from = swap.applied(&from);
    }
    let rest = Conversion::between(&from, &to);
    let deciding =
        |bits: std::ops::Range<u32>| bits.filter(|&bit| rest.register_by_thread.apply(1 << bit) != 0).count();
    let (selects, shuffles) = ((1 << deciding(0..from.threads().bits())) - 1, 1 << deciding(0..LANE_BITS));
    cost += to.registers().len() as u32 * (selects + if rest.route() == Route::Warp { 2 * shuffles } else { 0 });
    Some(cost * element_bytes(ty).div_ceil(4))
}
