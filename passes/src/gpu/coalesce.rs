//! The layouts in which accesses to global memory are cheapest.
//!
//! A warp's access costs least when neighbouring lanes touch neighbouring addresses, and each moves a whole vector.

use rustc_hash::FxHashMap;
use tegula_dialects::gpu::WARP_SIZE;
use tegula_dialects::tile::{self, Load, Store};
use tegula_ir::{Attr, AttrValue, Ir, Op, Type};

use super::encoding::{element_bytes, shape_of};
use super::rules;
use crate::analysis::BlockFacts;
use crate::layout::{Input, Layout, Shape};

/// The most that one instruction moves for one thread.
pub(super) const VECTOR_BYTES: u32 = 16;

/// On an access: the axis and length of its [`Run`].
const RUN: &str = "simt.run";

/// An access's addresses are consecutive along `axis`. Each aligned `length` of them are one aligned vector, and are
/// all masked alike.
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

    /// Whether each lane goes on along the axis where the one before it stops. That is good enough to spare a conversion.
    pub(super) fn is_coalesced_in(self, layout: &Layout) -> bool {
        let (shape, held) = (layout.shape(), layout.contiguity(self.axis));
        let next_lane = shape.coordinate(layout.bases(Input::Lane).apply(1), self.axis);
        next_lane == held || held >= shape.sizes()[self.axis]
    }

    /// Notes on the access how much of this run a thread holds in `layout`.
    pub(super) fn record(self, ir: &mut Ir, op: Op, layout: &Layout) {
        let length = self.length.min(layout.contiguity(self.axis));
        ir.set_attr(op, RUN, (length > 1).then(|| Attr::int_array(Type::I64, [self.axis as i64, length.into()])));
    }

    /// The run that was recorded on an access in `layout`.
    pub(super) fn recorded(ir: &Ir, op: Op, layout: &Layout) -> Option<Self> {
        let [axis, length] = Vec::<usize>::from_attr(ir.attr(op, RUN)?)?[..] else { return None };
        let fits =
            axis < layout.shape().rank() && length.is_power_of_two() && length <= layout.contiguity(axis) as usize;
        fits.then_some(Self { axis, length: length as u32 })
    }
}

/// The run of each access among `ops` that is worth a layout of its own: one with an element for every thread, and with
/// consecutive addresses along some axis.
pub(super) fn runs(ir: &Ir, ops: &[Op], warps: u32) -> FxHashMap<Op, Run> {
    let facts = ir.analysis::<BlockFacts>();
    let is_wide = |op: Op| 1 << shape_of(ir.ty(ir.operands(op)[0])).bits() >= warps * WARP_SIZE;
    let accesses = ops.iter().copied().filter(|&op| rules::is_access(ir, op) && is_wide(op));
    accesses.filter_map(|op| Some((op, longest_run(ir, op, &facts)?))).collect()
}

fn longest_run(ir: &Ir, op: Op, facts: &BlockFacts) -> Option<Run> {
    let (ty, pointers) = (ir.ty(ir.operands(op)[0]), facts.of(ir.operands(op)[0]));
    let axis =
        (0..ty.rank()).max_by_key(|&axis| pointers.contiguity(axis)).filter(|&axis| pointers.contiguity(axis) > 1)?;
    let mask = match (ir.get(op), ir.get(op)) {
        (Some(Load { mask, volatile: false, ordering: None, .. }), _)
        | (_, Some(Store { mask, ordering: None, .. })) => mask,
        _ => return Some(Run { axis, length: 1 }),
    };
    let bytes = u64::from(element_bytes(tile::pointee(ty.element())?));
    let is_one_vector = |&length: &u64| {
        pointers.contiguity(axis).is_multiple_of(length)
            && pointers.alignment(axis, length) >= length * bytes
            && mask.is_none_or(|mask| facts.of(mask).constancy(axis).is_multiple_of(length))
    };
    let lengths = (1..).map(|bits| 1 << bits).take_while(|length| length * bytes <= VECTOR_BYTES.into());
    Some(Run { axis, length: lengths.filter(is_one_vector).last().unwrap_or(1) as u32 })
}
