//! The layouts in which accesses to global memory are cheapest.
//!
//! A warp's access costs least when neighbouring lanes touch neighbouring addresses, and each moves a whole vector.

use rustc_hash::FxHashMap;
use tegula_dialects::gpu::WARP_SIZE;
use tegula_dialects::tile::{self, Atomic, Load, Store};
use tegula_ir::{Attr, AttrValue, Ir, Op, Type, Value};

use super::conversions::means;
use super::encoding::{element_bytes, shape_of};
use super::{Target, rules};
use crate::analysis::BlockFacts;
pub(super) use crate::layout::VECTOR_BYTES;
use crate::layout::{Input, Layout, Shape};

/// The least that global memory moves at once.
pub(super) const SECTOR_BYTES: u32 = 32;

/// On an access or a comparison: the axis and length of its [`Run`].
const RUN: &str = "simt.run";

/// An access's addresses are consecutive, or at least close, along `axis`. Each aligned `length` of them are one aligned vector, and are
/// all masked alike. In a comparison, they all have one answer.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) axis: usize,
    pub(super) length: u32,
}

impl Run {
    /// The best layout for the access.
    pub(super) fn layout(self, shape: &Shape, warps: u32) -> Layout {
        let mut order: Vec<usize> = (0..shape.rank()).rev().collect();
        order.sort_by_key(|&axis| axis != self.axis);
        let length = self.length.min((1 << shape.bits()) / (warps * WARP_SIZE)).max(1);
        let per_thread: Vec<u32> = (0..shape.rank()).map(|axis| if axis == self.axis { length } else { 1 }).collect();
        Layout::blocked(shape, &order, &per_thread, warps)
    }

    /// Notes on the access how much of this run a thread holds in `layout`.
    pub(super) fn record(self, ir: &mut Ir, op: Op, layout: &Layout) {
        match self.length.min(layout.contiguity(self.axis)) {
            1 => ir.set_attr(op, RUN, None),
            length => Self { length, ..self }.set(ir, op),
        }
    }

    pub(super) fn set(self, ir: &mut Ir, op: Op) {
        ir.set_attr(op, RUN, Attr::int_array(Type::I64, [self.axis as i64, self.length.into()]));
    }

    /// As much of the op's run as a thread holds in `layout`.
    pub(super) fn recorded(ir: &Ir, op: Op, layout: &Layout) -> Option<Self> {
        Self::of(ir, op).map(|run| Self { length: run.length.min(layout.contiguity(run.axis)), ..run })
    }

    /// The bits of an index in which one thread's elements of a run differ, whether or not they are neighbours.
    pub(super) fn in_registers(self, layout: &Layout) -> u32 {
        let (shape, held) = (layout.shape(), layout.bases(Input::Register).support());
        ((self.length - 1) << shape.shift(self.axis)) & shape.mask(self.axis) & held
    }

    /// The run that is noted on the op, if it is one that the op can have.
    pub(super) fn of(ir: &Ir, op: Op) -> Option<Self> {
        let [axis, length] = Vec::<usize>::from_attr(ir.attr(op, RUN)?)?[..] else { return None };
        let longest = if rules::is_access(ir, op) { longest_vector(ir, op, Target::Sm90) } else { u32::MAX };
        let fits =
            axis < ir.ty(*ir.operands(op).first()?).rank() && length.is_power_of_two() && length <= longest as usize;
        fits.then_some(Self { axis, length: length as u32 })
    }
}

/// The run of each access among `ops` that is worth a layout of its own: one with an element for every thread, and with
/// consecutive addresses along some axis. An access that has not been measured gets a run that suits every target.
pub(super) fn runs(ir: &Ir, ops: &[Op], warps: u32) -> FxHashMap<Op, Run> {
    let is_wide = |op: Op| 1 << shape_of(ir.ty(ir.operands(op)[0])).bits() >= warps * WARP_SIZE;
    let run = |op| Run::of(ir, op).or_else(|| longest_run(ir, op, &ir.analysis::<BlockFacts>(), Target::Sm80));
    let accesses = ops.iter().copied().filter(|&op| rules::is_access(ir, op) && is_wide(op));
    accesses.filter_map(|op| Some((op, run(op)?))).collect()
}

pub(super) fn mask(ir: &Ir, access: Op) -> Option<Value> {
    let of_atomic = || ir.get::<Atomic>(access)?.mask;
    ir.get::<Load>(access).and_then(|load| load.mask).or_else(|| ir.get::<Store>(access)?.mask).or_else(of_atomic)
}

/// The run of an access, if its addresses are consecutive along some axis.
pub(super) fn longest_run(ir: &Ir, op: Op, facts: &BlockFacts, target: Target) -> Option<Run> {
    let (ty, pointers) = (ir.ty(ir.operands(op)[0]), facts.of(ir.operands(op)[0]));
    let axis =
        (0..ty.rank()).max_by_key(|&axis| pointers.contiguity(axis)).filter(|&axis| pointers.contiguity(axis) > 1)?;
    let bytes = u64::from(element_bytes(tile::pointee(ty.element())?));
    let is_one_vector = |&length: &u64| {
        pointers.contiguity(axis).is_multiple_of(length)
            && pointers.alignment(axis, length) >= length * bytes
            && mask(ir, op).is_none_or(|mask| facts.of(mask).constancy(axis).is_multiple_of(length))
    };
    let lengths = (1..=longest_vector(ir, op, target).ilog2()).map(|bits| 1 << bits);
    Some(Run { axis, length: lengths.rev().find(is_one_vector).unwrap_or(1) as u32 })
}

/// The most elements that one instruction of an access can take.
fn longest_vector(ir: &Ir, op: Op, target: Target) -> u32 {
    let element = tile::pointee(ir.ty(ir.operands(op)[0]).element()).expect("verified to be a pointer");
    let is_plain = matches!(ir.get(op), Some(Load { volatile: false, ordering: None, .. }))
        || matches!(ir.get(op), Some(Store { ordering: None, .. }));
    match ir.get::<Atomic>(op) {
        Some(atomic) => target.longest_atomic(atomic.kind, element).unwrap_or(1) as u32,
        None if is_plain && means(element, false).vectors => VECTOR_BYTES / element_bytes(element),
        None => 1,
    }
}
