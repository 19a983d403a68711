//! What ops and conversions cost in a layout, in rough issue slots of one warp.

use tegula_dialects::tile::{self, Reduce, Scan};
use tegula_ir::{Ir, Op, Type};

use super::super::coalesce::{Run, SECTOR_BYTES};
use super::super::conversions::shuffle_cost;
use super::super::encoding::element_bytes;
use super::super::rules::{self, Need};
use crate::layout::{Input, LANE_BITS, Layout};

/// Each sector that an access touches. They are what a kernel runs out of first.
const SECTOR: u64 = 4;

/// An access to global memory, with its address and its mask.
const ACCESS: u64 = 2;

/// One word of each thread, to or from shared memory or through a shuffle.
const WORD: u64 = 2;

/// The barriers around an exchange between warps.
const BARRIERS: u64 = 32;

pub(super) fn elements(layout: &Layout) -> u64 {
    layout.registers().len() as u64
}

fn words(ty: Type, layout: &Layout) -> u64 {
    (elements(layout) * u64::from(element_bytes(ty))).div_ceil(4)
}

/// What the op itself costs in the layout `own`. An access has its `run`, if it has one.
pub(super) fn work(ir: &Ir, op: Op, own: &Layout, run: Option<&Run>) -> u64 {
    let combined = ir.get::<Reduce>(op).map(|reduce| reduce.axis).or_else(|| ir.get::<Scan>(op).map(|scan| scan.axis));
    if let Some(axis) = combined {
        combining(own, axis)
    } else if rules::is_access(ir, op) {
        let pointee = tile::pointee(ir.ty(ir.operands(op)[0]).element()).expect("verified to be a pointer");
        access(own, element_bytes(pointee), run)
    } else if rules::relabels(ir, op) {
        0
    } else {
        elements(own)
    }
}

fn combining(layout: &Layout, axis: usize) -> u64 {
    let steps = |input| u64::from((layout.bases(input).support() & layout.shape().mask(axis)).count_ones());
    let (totals, across_warps) = (elements(layout) >> steps(Input::Register), steps(Input::Warp));
    let exchange = if across_warps == 0 { 0 } else { BARRIERS + ((WORD * totals) << across_warps) };
    elements(layout) + totals * steps(Input::Lane) * (WORD + 1) + exchange
}

fn access(layout: &Layout, bytes: u32, run: Option<&Run>) -> u64 {
    let shape = layout.shape();
    // A tile with too few elements for a run is taken to be in row-major order, and any other to be scattered.
    let is_narrow = shape.bits() < LANE_BITS + layout.bases(Input::Warp).bits();
    let row_major = (0..shape.rank()).rfind(|&axis| is_narrow && shape.sizes()[axis] > 1);
    let axis = run.map(|run| run.axis).or(row_major);
    let in_one_sector = axis.map_or(0, |axis| ((SECTOR_BYTES / bytes - 1) << shape.shift(axis)) & shape.mask(axis));
    let length = run.map_or(1, |run| run.length.min(layout.contiguity(run.axis)));
    let sectors = 1 << (layout.bases(Input::Lane).support() & !in_one_sector).count_ones();
    elements(layout) / u64::from(length) * (ACCESS + SECTOR * sectors)
}

/// What it costs to give a `ty` that is `held` in one layout to an op that has a `need`. A tile that `is_staged` gets to
/// shared memory for nothing, since it is copied there in place of being loaded.
pub(super) fn conversion(ty: Type, held: &Layout, need: &Need, is_staged: bool) -> u64 {
    if need.in_registers() == Some(held) {
        return 0;
    }
    let write = if is_staged { 0 } else { WORD * words(ty, held) + BARRIERS };
    let through_shared = |to: &Layout| write + WORD * words(ty, to);
    // A staged tile is never in registers to be shuffled. Even renaming registers counts, so that ties leave no conversion.
    let moved = |to: &Layout| match shuffle_cost(held, to, ty).filter(|_| !is_staged) {
        Some(shuffles) => through_shared(to).min(u64::from(shuffles) + 1),
        None => through_shared(to),
    };
    match need {
        Need::Registers(to) => moved(to),
        Need::Shared => write,
        Need::Factor(factor) => factor.in_registers().map_or_else(|| through_shared(&factor.fragments), moved),
    }
}
