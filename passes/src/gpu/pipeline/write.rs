//! Stores to views as bulk copies.
//!
//! That pays where the tile would go through shared memory anyway, on its way to a layout that coalesces: the threads
//! then neither read it back, nor work out addresses and masks. The hardware takes no negative coordinate, so the store
//! is kept for those.

use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::simt::{self, BulkWrite, Convert, Window};
use tegula_dialects::tile::{Store, View};
use tegula_ir::{Builder, Ir, Op, Type, Value};

use super::super::encoding::{element_bytes, is_shared, shape_of, with_layout};
use super::super::maps::Mapped;
use super::super::scratch::buffer_bytes;
use super::memory::Memory;
use crate::analysis::BlockFacts;
use crate::layout::Panels;

pub(super) struct BulkStore {
    store: Op,
    /// The tile in shared memory.
    tile: Type,
}

impl BulkStore {
    pub(super) fn new(ir: &Ir, op: Op, warps: u32, memory: &Memory, facts: &BlockFacts) -> Option<Self> {
        let Store { pointer, value, ordering: None, .. } = ir.get(op)? else { return None };
        let (window, held) = (ir.def::<Window>(pointer)?, Some(ir.ty(value)).filter(|&ty| simt::holds_numbers(ty))?);
        let (view, conversion) = (ir.def::<View>(window.view)?, ir.defining_op(value)?);
        let moves_far =
            !is_shared(ir.ty(ir.get::<Convert>(conversion)?.source)) && buffer_bytes(ir, conversion, warps) > 0;
        let (shape, bytes) = (shape_of(held), element_bytes(held));
        let mut order: Vec<usize> = (0..shape.rank()).rev().collect();
        order.sort_by_key(|&axis| ir.constant_int(view.strides[axis]) != Some(1));
        let tile = with_layout(held, &Panels::widest(&shape, &order, bytes)?.layout(&shape, bytes));
        let mapped = Mapped::new(ir, &view, tile)?;
        // The hardware clips a row only to a multiple of 16 bytes.
        let is_exact = mapped.is_aligned(facts, &view, &window.offsets) && mapped.is_whole(facts, view.shape[order[0]]);
        (moves_far && is_exact && memory.is_left_to(op, pointer)).then_some(Self { store: op, tile })
    }

    pub(super) fn apply(&self, ir: &mut Ir) {
        let store: Store = ir.get(self.store).expect("it was a store");
        let (Some(Window { view, offsets, .. }), Some(Convert { source, result })) =
            (ir.def(store.pointer), ir.def(store.value))
        else {
            return;
        };
        let b = &mut Builder::before(ir, self.store);
        let value = if b.ty(source) == self.tile { source } else { b.value(Convert { source, result: self.tile }) };
        let limit = b.int(Type::I64, BulkWrite::OFFSET_LIMIT);
        let each: Vec<Value> = offsets.iter().map(|&offset| b.cmpi(IntPredicate::Ule, offset, limit)).collect();
        let is_in_reach = each.into_iter().reduce(|all, next| b.andi(all, next)).expect("a tile has an axis");
        let by_threads = |b: &mut Builder| {
            let value = b.value(Convert { source: value, result });
            b.place(self.store);
            b.update(self.store, |store: &mut Store| store.value = value);
            Vec::new()
        };
        let after = tegula_ir::Point::Before(b.next_op(self.store).expect("a block ends in a terminator"));
        b.at(after).if_else(is_in_reach, &[], |b| b.values(BulkWrite { view, offsets, value }), by_threads);
    }
}
