//! Writes that go past the caches.
//!
//! A plain store first reads its line from memory. For an output that is too large to stay in cache that is a waste, of
//! a third of a copy's traffic. How large it is depends on the launch, so each program works that out:
//!
//! ```text
//! if row >= 1 KiB and row * programs * trips >= 12 MiB { store nontemporal } else { store }
//! ```
//!
//! Other cores may see such stores out of order, until the runtime's fence at the end of the launch.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::{scf, tile};
use tegula_ir::{Builder, Effect, Ir, Op, Type, Value};

use super::nest::long_axes;
use super::window::{Window, contiguous_axis};
use crate::analysis::Origins;
use crate::cpu::alignment;

/// The ends of a row share their lines with plain stores, which is slow.
const LEAST_ROW_BYTES: i64 = 1024;

/// With an input as large, this fills what a program can count on of the last cache.
const LEAST_BYTES: i64 = 12 << 20;

/// The writes of long rows to buffers that the function never reads, if it is a kernel of a grid.
pub(super) fn candidates(ir: &Ir, origins: &Origins) -> FxHashSet<Op> {
    let mut read = FxHashSet::default();
    for op in ir.walk(ir.root()) {
        let is_ordered = is_any!(ir, op, tile::Atomic | tile::CompareAndSwap | tile::Barrier)
            || ir.get::<tile::Store>(op).is_some_and(|store| store.ordering.is_some());
        let Some(effects) = ir.own_effects(op).filter(|_| !is_ordered) else { return FxHashSet::default() };
        for effect in effects {
            if let Effect::Read(pointer) = effect {
                read.insert(pointer.and_then(|pointer| origins.parameter(pointer)));
            }
        }
    }
    let is_candidate = |&op: &Op| {
        let tile::Write { view, value, .. } = ir.get(op).expect("it is listed as one");
        let (ty, is_unread) = (ir.ty(value), origins.parameter(view).is_some_and(|own| !read.contains(&Some(own))));
        let is_row = |axis: usize| long_axes(ty.shape()) == [axis] && ty.shape()[axis] * size(ty) >= LEAST_ROW_BYTES;
        is_unread && ir.def(view).and_then(|view| contiguous_axis(ir, &view, ty.shape())).is_some_and(is_row)
    };
    if read.contains(&None) || ir.all::<tile::ProgramId>().is_empty() {
        FxHashSet::default()
    } else {
        ir.all::<tile::Write>().into_iter().filter(is_candidate).collect()
    }
}

/// The bytes of a number, and 0 for anything else.
fn size(tile: Type) -> i64 {
    if tile.element().is_float() || tile.element().is_int() { alignment(tile.element()) } else { 0 }
}

/// Whether the launch writes so much through the candidate `op` that it should go past the caches.
pub(super) fn is_large(b: &mut Builder, op: Op, window: &Window, tile: Type) -> Value {
    let axis = window.contiguous.expect("a candidate is a row");
    let (elements, size) = (window.length(b, axis, tile.shape()[axis]), b.int(Type::I64, size(tile)));
    let row = b.muli(elements, size);
    let mut factors: Vec<Value> = (0..3).map(|axis| b.value(tile::NumPrograms { axis })).collect();
    let loops: Vec<scf::For> = b.ancestors(op).filter_map(|holder| b.get(holder)).collect();
    for scf::For { lower, upper, step, .. } in loops {
        let distance = b.subi(upper, lower);
        factors.push(b.value(arith::CeilDivUI::new(distance, step)));
    }
    // A product that wraps changes only the speed.
    let total = factors.into_iter().fold(row, |total, factor| {
        let factor = b.cast_int(factor, Type::I64);
        b.muli(total, factor)
    });
    let [is_long, is_large] = [(row, LEAST_ROW_BYTES), (total, LEAST_BYTES)].map(|(bytes, least)| {
        let least = b.int(Type::I64, least);
        b.cmpi(IntPredicate::Sge, bytes, least)
    });
    b.andi(is_long, is_large)
}
