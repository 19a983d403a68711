//! Loads through pointers, and the ops that are there for their effect: stores, writes, atomics, prints and asserts.

use tegula_dialects::llvm::{self, AtomicOp};
use tegula_dialects::tile::{self, RmwKind};
use tegula_dialects::{arith, cf};
use tegula_ir::{Builder, Ir, Op, Type, Value};

use super::lookahead::prefetch_rows;
use super::nest::{Index, Scope, long_axes, loop_order};
use super::scratch::{from_memory, in_memory, to_memory};
use super::window::{guarded, when};
use super::{Lowering, is_tile, streams};

/// Whether [`Lowering::side_effect`] handles the op. A print of scalars stays as it is, for `lower-launch`.
pub(super) fn is_side_effect(ir: &Ir, op: Op) -> bool {
    use tile::{Assert, Atomic, Barrier, CompareAndSwap, Print, Store, Write};
    is_any!(ir, op, Store | Write | Atomic | CompareAndSwap | Barrier | Assert)
        || (ir.is::<Print>(op) && ir.operands(op).iter().any(|&value| is_tile(ir, value)))
}

impl Lowering {
    pub(super) fn load(&self, b: &mut Builder, scope: &mut Scope, load: &tile::Load, ty: Type, index: &Index) -> Value {
        let address = self.element(b, scope, load.pointer, index);
        let [mask, other] = [load.mask, load.other].map(|tile| tile.map(|tile| self.element(b, scope, tile, index)));
        let ordering = load.ordering.map(|ordering| match ordering {
            tile::Ordering::Relaxed | tile::Ordering::Release => llvm::Ordering::Monotonic,
            _ => llvm::Ordering::Acquire,
        });
        guarded(b, mask, ty, other, |b| {
            let plain = llvm::Load::new(address, in_memory(ty), crate::cpu::alignment(ty));
            let held = b.value(llvm::Load { volatile: load.volatile, ordering, ..plain });
            from_memory(b, held, ty)
        })
    }

    /// Emits the nest of an op that [`is_side_effect`]. One thread runs a whole program, so a barrier needs none.
    pub(super) fn side_effect(&mut self, b: &mut Builder, op: Op) {
        let (operands, top) = (b.operands(op).to_vec(), Scope::default());
        let shape =
            operands.iter().map(|&value| b.ty(value).shape()).max_by_key(|shape| shape.len()).unwrap_or_default();
        if let Some(write) = b.get::<tile::Write>(op) {
            self.write(b, op, write.value, shape);
        } else if let Some(store) = b.get::<tile::Store>(op) {
            self.nest(b, &top, shape, &operands, &|b, scope, index| self.store_element(b, scope, &store, index));
        } else if let Some(result) = b.results(op).next() {
            let ty = b.ty(result);
            let buffer = self.allocate(b, ty);
            top.loops(b, shape, &long_axes(shape), false, &|b, scope, index| {
                let operands = self.elements(b, scope, &operands, index);
                let old = atomic(b, op, &operands);
                buffer.store(b, scope, index, old);
            });
            self.bind(b, result, buffer);
        } else if !operands.is_empty() {
            top.loops(b, shape, &long_axes(shape), false, &|b, scope, index| {
                let values = self.elements(b, scope, &operands, index);
                match (b.get::<tile::Assert>(op), b.get::<tile::Print>(op)) {
                    (Some(assert), _) => b.build(cf::Assert { condition: values[0], message: assert.message }),
                    (_, print) => b.build(tile::Print { values, ..print.expect("no other op is left") }),
                };
            });
        }
    }

    fn write(&mut self, b: &mut Builder, op: Op, tile: Value, shape: &[i64]) {
        let rows = self.take_rows(b, op, shape);
        let window = &self.windows[&op];
        let (axes, ty) = (loop_order(shape, window.contiguous), b.ty(tile));
        let is_stream = self.streams.contains(&op).then(|| streams::is_large(b, op, window, ty));
        let accesses = [self.windows_under(b, &[tile]), vec![op]].concat();
        self.versions(b, &Scope::default(), &accesses, axes.len(), &|b, scope| {
            scope.loops(b, shape, &axes, true, &|b, scope, index| {
                prefetch_rows(b, scope, &rows, index);
                window.write(b, scope, index, is_stream, |b, scope| self.element(b, scope, tile, index));
            });
        });
    }

    fn store_element(&self, b: &mut Builder, scope: &mut Scope, store: &tile::Store, index: &Index) {
        let mask = store.mask.map(|mask| self.element(b, scope, mask, index));
        let ordering = store.ordering.map(|ordering| match ordering {
            tile::Ordering::Relaxed | tile::Ordering::Acquire => llvm::Ordering::Monotonic,
            _ => llvm::Ordering::Release,
        });
        when(b, mask, |b| {
            let parts = self.elements(b, &mut scope.clone(), &[store.pointer, store.value], index);
            let value = to_memory(b, parts[1]);
            let plain = llvm::Store::new(value, parts[0], crate::cpu::alignment(b.ty(value)));
            b.build(llvm::Store { ordering, ..plain });
        });
    }
}

/// One lane of a `tile.atomic` or a compare-and-swap, on that lane's operands. It gives the old value.
fn atomic(b: &mut Builder, op: Op, operands: &[Value]) -> Value {
    let (address, ty) = (operands[0], b.ty(operands[1]));
    if let Some(atomic) = b.get::<tile::Atomic>(op) {
        let kind = match atomic.kind {
            RmwKind::Add if ty.is_float() => AtomicOp::AddF,
            RmwKind::Add => AtomicOp::Add,
            RmwKind::And => AtomicOp::And,
            RmwKind::Or => AtomicOp::Or,
            RmwKind::Xor => AtomicOp::Xor,
            RmwKind::MaxS => AtomicOp::MaxS,
            RmwKind::MinS => AtomicOp::MinS,
            RmwKind::MaxU => AtomicOp::MaxU,
            RmwKind::MinU => AtomicOp::MinU,
            RmwKind::Exchange => AtomicOp::Exchange,
        };
        let update =
            llvm::AtomicRmw { kind, address, value: operands[1], ordering: ordering(atomic.ordering), syncscope: None };
        return guarded(b, operands.get(2).copied(), ty, None, |b| b.value(update));
    }
    let swap: tile::CompareAndSwap = b.get(op).expect("only atomics have both an effect and a result");
    let bits = Type::int(ty.width().expect("an atomic is on numbers"));
    let cast = |b: &mut Builder, value, to| if ty == bits { value } else { b.value(arith::Bitcast::new(value, to)) };
    let (expected, value) = (cast(b, operands[1], bits), cast(b, operands[2], bits));
    let pair = b.value(llvm::CmpXchg::new(address, expected, value, ordering(swap.ordering), None));
    let old = llvm::ExtractValue::new(b, pair, 0);
    let old = b.value(old);
    cast(b, old, ty)
}

fn ordering(ordering: tile::Ordering) -> llvm::Ordering {
    match ordering {
        tile::Ordering::Relaxed => llvm::Ordering::Monotonic,
        tile::Ordering::Acquire => llvm::Ordering::Acquire,
        tile::Ordering::Release => llvm::Ordering::Release,
        tile::Ordering::AcquireRelease => llvm::Ordering::AcquireRelease,
    }
}
