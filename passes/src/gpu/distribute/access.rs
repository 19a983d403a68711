//! Loads, stores and atomics on global memory.
//!
//! Padding never touches memory. Of the threads that hold copies of a lane, all do a plain load, but only the first does
//! anything else, and it passes the result to the others through shared memory.

use tegula_dialects::arith::{AtomicKind, Build, IntPredicate};
use tegula_dialects::llvm::{self, AtomicOp};
use tegula_dialects::scf;
use tegula_dialects::tile::{self, Ordering, RmwKind, Scope};
use tegula_ir::{Builder, Op, Type, Value};

use super::super::coalesce::Run;
use super::super::scratch::{buffer_bytes, is_single_owner};
use super::shared::{Vector, in_order, vectors};
use super::thread::{guarded, reinterpret};
use super::{Distributor, Registers, scalar_type};
use crate::layout::Matrix;

impl Distributor<'_> {
    /// Emits `access` for each vector that the thread must touch, with its address, and collects the op's result.
    /// `other` is what the lanes that are masked off give.
    fn access(
        &mut self,
        b: &mut Builder,
        op: Op,
        mask: Option<Value>,
        other: Option<Value>,
        access: impl Fn(&mut Builder, &Vector, Value) -> Registers,
    ) -> Registers {
        let (ir, layout, pointer) = (self.ir, self.own_layout(op), self.ir.operands(op)[0]);
        let element = scalar_type(tile::pointee(ir.ty(pointer).element()).expect("verified to be a pointer"));
        let steps = |run: Run| Matrix::identity(run.length.ilog2()).map(|step| step << layout.shape().shift(run.axis));
        let run = Run::recorded(ir, op, &layout).filter(|_| !is_single_owner(ir, op));
        let vectors = vectors(&layout, &run.map(steps).unwrap_or_default(), element);
        let (has_result, mut elements) = (ir.results(op).len() > 0, Vec::new());
        for vector in &vectors {
            let mut is_live = match has_result && !is_single_owner(ir, op) {
                true => self.thread.is_element(b, &layout, vector.index),
                false => self.thread.is_owner(b, &layout, vector.index),
            };
            if let Some(mask) = mask {
                is_live = self.thread.both(b, is_live, self.register(mask, vector.registers[0]));
            }
            let zero = self.thread.zero(b, element);
            let registers = vector.registers.iter().filter(|_| has_result);
            let others: Registers =
                registers.map(|&register| other.map_or(zero, |other| self.register(other, register))).collect();
            let address = self.register(pointer, vector.registers[0]);
            elements.extend(guarded(b, is_live, &others, |b| access(b, vector, address)));
        }
        in_order(&vectors, elements)
    }

    /// Gives the result of an access to the threads that hold copies of it.
    fn share_result(&mut self, b: &mut Builder, op: Op, result: Registers) -> Registers {
        let layout = self.own_layout(op);
        if buffer_bytes(self.ir, op, self.resources.warps) == 0 {
            result
        } else {
            self.exchange(b, op, &layout, &layout, &[result]).concat()
        }
    }

    pub(super) fn load(&mut self, b: &mut Builder, op: Op, load: &tile::Load) -> Registers {
        let element = scalar_type(self.ir.ty(self.ir.result(op)));
        let (volatile, ordering) = (load.volatile, load.ordering.map(llvm_ordering));
        let loaded = self.access(b, op, load.mask, load.other, |b, vector, address| {
            let (ty, alignment) = vector.ty(element);
            let syncscope = ordering.and(syncscope(Scope::Device));
            let packed =
                b.value(llvm::Load { volatile, ordering, syncscope, ..llvm::Load::new(address, ty, alignment) });
            vector.unpack(b, packed)
        });
        self.share_result(b, op, loaded)
    }

    pub(super) fn store(&mut self, b: &mut Builder, op: Op, store: &tile::Store) -> Registers {
        let (values, ordering) = (self.flattened(&[store.value]), store.ordering.map(llvm_ordering));
        self.access(b, op, store.mask, None, |b, vector, address| {
            let (packed, alignment) = (vector.pack(b, &values), vector.ty(b.ty(values[0])).1);
            let syncscope = ordering.and(syncscope(Scope::Device));
            b.values(llvm::Store { ordering, syncscope, ..llvm::Store::new(packed, address, alignment) })
        })
    }

    /// LLVM 22 drops the ordering and the scope of an `atomicrmw` on its way to PTX. So fences give the ordering, and an
    /// update that the whole system must see as one is a loop of compare-and-swap.
    pub(super) fn atomic(&mut self, b: &mut Builder, op: Op, atomic: &tile::Atomic) -> Registers {
        let values = self.flattened(&[atomic.value]);
        fence(b, atomic.ordering, Ordering::Release, atomic.scope);
        let old = self.access(b, op, atomic.mask, None, |b, vector, address| {
            let value = values[vector.registers[0]];
            if atomic.scope == Scope::System {
                return vec![update_by_swapping(b, atomic.kind, address, value)];
            }
            let (kind, ordering) = (update(atomic.kind, b.ty(value)).0, llvm::Ordering::Monotonic);
            b.values(llvm::AtomicRmw { kind, address, value, ordering, syncscope: syncscope(atomic.scope) })
        });
        fence(b, atomic.ordering, Ordering::Acquire, atomic.scope);
        self.share_result(b, op, old)
    }

    pub(super) fn compare_and_swap(&mut self, b: &mut Builder, op: Op, swap: &tile::CompareAndSwap) -> Registers {
        let [expected, values] = [swap.expected, swap.value].map(|tile| self.flattened(&[tile]));
        let old = self.access(b, op, None, None, |b, vector, address| {
            let register = vector.registers[0];
            vec![compare_and_swap(b, address, [expected[register], values[register]], swap.ordering, swap.scope).0]
        });
        self.share_result(b, op, old)
    }
}

/// Gives the old value, and whether it was the expected one.
fn compare_and_swap(
    b: &mut Builder,
    address: Value,
    values: [Value; 2],
    ordering: Ordering,
    scope: Scope,
) -> (Value, Value) {
    let ty = b.ty(values[0]);
    let [expected, value] = values.map(|value| reinterpret(b, value, Type::int(ty.width().unwrap_or(64))));
    let pair = b.value(llvm::CmpXchg::new(address, expected, value, llvm_ordering(ordering), syncscope(scope)));
    let [old, matched] = [0, 1].map(|field| b.value(llvm::ExtractValue::new(b, pair, field)));
    (reinterpret(b, old, ty), matched)
}

fn update_by_swapping(b: &mut Builder, kind: RmwKind, address: Value, value: Value) -> Value {
    let ty = b.ty(value);
    let before = b.region(&[ty], |b, guess| {
        let new = update(kind, ty).1.map_or(value, |kind| kind.combine(b, guess[0], value));
        let (old, matched) = compare_and_swap(b, address, [guess[0], new], Ordering::Relaxed, Scope::System);
        let no = b.zero(Type::I1);
        let condition = b.cmpi(IntPredicate::Eq, matched, no);
        b.build(scf::Condition { condition, arguments: vec![old] });
    });
    let after = b.region(&[ty], |b, old| _ = b.build(scf::Yield { operands: old.to_vec() }));
    let first_guess = b.zero(ty);
    b.value(scf::While { inits: vec![first_guess], before, after, results: vec![ty] })
}

/// The fence for the `half` of `ordering` that releases or acquires, if it has that half.
fn fence(b: &mut Builder, ordering: Ordering, half: Ordering, scope: Scope) {
    if ordering == half || ordering == Ordering::AcquireRelease {
        b.build(llvm::Fence { ordering: llvm::Ordering::AcquireRelease, syncscope: syncscope(scope) });
    }
}

fn syncscope(scope: Scope) -> Option<String> {
    match scope {
        Scope::Program => Some("block".into()),
        Scope::Device => Some("device".into()),
        Scope::System => None,
    }
}

fn llvm_ordering(ordering: Ordering) -> llvm::Ordering {
    match ordering {
        Ordering::Relaxed => llvm::Ordering::Monotonic,
        Ordering::Acquire => llvm::Ordering::Acquire,
        Ordering::Release => llvm::Ordering::Release,
        Ordering::AcquireRelease => llvm::Ordering::AcquireRelease,
    }
}

/// An update of a `ty` as an instruction and, unless it is an exchange, as arithmetic.
fn update(kind: RmwKind, ty: Type) -> (AtomicOp, Option<AtomicKind>) {
    match kind {
        RmwKind::Add if ty.is_float() => (AtomicOp::AddF, Some(AtomicKind::AddF)),
        RmwKind::Add => (AtomicOp::Add, Some(AtomicKind::AddI)),
        RmwKind::And => (AtomicOp::And, Some(AtomicKind::AndI)),
        RmwKind::Or => (AtomicOp::Or, Some(AtomicKind::OrI)),
        RmwKind::Xor => (AtomicOp::Xor, Some(AtomicKind::XOrI)),
        RmwKind::MaxS => (AtomicOp::MaxS, Some(AtomicKind::MaxS)),
        RmwKind::MinS => (AtomicOp::MinS, Some(AtomicKind::MinS)),
        RmwKind::MaxU => (AtomicOp::MaxU, Some(AtomicKind::MaxU)),
        RmwKind::MinU => (AtomicOp::MinU, Some(AtomicKind::MinU)),
        RmwKind::Exchange => (AtomicOp::Exchange, None),
    }
}
