//! Loads and stores on global memory.
//!
//! Each vector is one predicated instruction, with the address and the mask of its first element. Along an axis with a
//! known [stride](Strides), a thread's vectors share one pointer and differ in the instruction's offset.
//!
//! Padding never touches memory. Of the threads that hold copies of a lane, all do a plain load, but only the first does
//! anything else, and it passes the result to the others through shared memory.

use tegula_dialects::llvm;
use tegula_dialects::tile::{self, Scope};
use tegula_ir::{Builder, Op, Type, Value};

use super::super::coalesce::Run;
use super::super::encoding::element_bytes;
use super::super::scratch::{buffer_bytes, is_single_owner};
use super::super::strides::Strides;
use super::atomic::{llvm_ordering, syncscope};
use super::shared::{Vector, in_order, vectors};
use super::thread::guarded;
use super::{Distributor, Registers, scalar_type, words};
use crate::layout::{Layout, Matrix};

/// One instruction's part of an access.
pub(super) struct Part<'a> {
    pub(super) vector: &'a Vector,
    /// A pointer, and a number of bytes past it.
    pub(super) place: (Value, i32),
    pub(super) is_live: Value,
}

impl Distributor<'_> {
    /// The type of what an access reads or writes.
    pub(super) fn accessed(&self, op: Op) -> Type {
        scalar_type(tile::pointee(self.ir.ty(self.ir.operands(op)[0]).element()).expect("verified to be a pointer"))
    }

    /// The vectors of an access in `layout`.
    pub(super) fn global_vectors(&self, op: Op, layout: &Layout) -> Vec<Vector> {
        let steps = |run: Run| Matrix::identity(run.length.ilog2()).map(|step| step << layout.shape().shift(run.axis));
        vectors(layout, &Run::recorded(self.ir, op, layout).map(steps).unwrap_or_default())
    }

    /// The address of the element of an access at `index`, wherever it is not masked off: one of its `pointers`, and a
    /// number of bytes past that.
    pub(super) fn global_address(&self, op: Op, pointers: Value, index: u32) -> (Value, i32) {
        let (layout, strides) = (self.layout(pointers), Strides::recorded(self.ir, op));
        let bytes = tile::pointee(self.ir.ty(pointers).element()).map_or(1, element_bytes);
        let (base, offset) = strides.split(layout.shape(), index, bytes).unwrap_or((index, 0));
        (self.register(pointers, layout.register_of(base)), offset)
    }

    /// Emits `access` for each vector that the thread may have to touch, and gives every thread the op's result.
    pub(super) fn access(
        &mut self,
        b: &mut Builder,
        op: Op,
        mask: Option<Value>,
        mut access: impl FnMut(&mut Builder, Part) -> Registers,
    ) -> Registers {
        let (ir, layout) = (self.ir, self.own_layout(op));
        let (vectors, mut elements) = (self.global_vectors(op, &layout), Vec::new());
        for vector in &vectors {
            let mut is_live = match ir.results(op).len() > 0 && !is_single_owner(ir, op) {
                true => self.thread.is_element(b, &layout, vector.index),
                false => self.thread.is_owner(b, &layout, vector.index),
            };
            if let Some(mask) = mask {
                is_live = self.thread.both(b, is_live, self.register(mask, vector.registers[0]));
            }
            let place = self.global_address(op, ir.operands(op)[0], vector.index);
            elements.extend(access(b, Part { vector, place, is_live }));
        }
        let result = in_order(&vectors, elements);
        match buffer_bytes(ir, op, self.resources.warps) {
            0 => result,
            _ => self.exchange(b, op, &layout, &layout, &[result]).concat(),
        }
    }

    pub(super) fn load(&mut self, b: &mut Builder, op: Op, load: &tile::Load) -> Registers {
        let (element, volatile, ordering) = (self.accessed(op), load.volatile, load.ordering.map(llvm_ordering));
        let zeros = vec![self.thread.zero(b, element); self.own_layout(op).registers().len()];
        let others = load.other.map_or(zeros, |other| self.flattened(&[other]));
        self.access(b, op, load.mask, |b, Part { vector, place, is_live }| {
            if !volatile && ordering.is_none() {
                return words::load_if(b, place, is_live, &vector.among(&others));
            }
            guarded(b, is_live, &vector.among(&others), |b| {
                let (address, syncscope) = (words::displaced(b, place), ordering.and(syncscope(Scope::Device)));
                let plain = llvm::Load::new(address, element, words::size(element));
                b.values(llvm::Load { volatile, ordering, syncscope, ..plain })
            })
        })
    }

    pub(super) fn store(&mut self, b: &mut Builder, op: Op, store: &tile::Store) -> Registers {
        let (values, ordering) = (self.flattened(&[store.value]), store.ordering.map(llvm_ordering));
        self.access(b, op, store.mask, |b, Part { vector, place, is_live }| {
            if ordering.is_none() {
                words::store(b, place, is_live, &vector.among(&values));
                return Vec::new();
            }
            guarded(b, is_live, &[], |b| {
                let (value, address) = (values[vector.registers[0]], words::displaced(b, place));
                let plain = llvm::Store::new(value, address, words::size(b.ty(value)));
                b.values(llvm::Store { ordering, syncscope: syncscope(Scope::Device), ..plain })
            })
        })
    }
}
