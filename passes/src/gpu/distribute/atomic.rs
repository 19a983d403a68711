//! Atomic updates of global memory. Most are one instruction for each vector, with the op's own ordering and scope.

use tegula_dialects::arith::{AtomicKind, Build, IntPredicate};
use tegula_dialects::llvm::{self, AtomicOp};
use tegula_dialects::tile::{self, Ordering, RmwKind, Scope};
use tegula_dialects::{ptx, scf};
use tegula_ir::{Builder, Op, Type, Value};

use super::access::Part;
use super::thread::{guarded, reinterpret};
use super::{Distributor, Registers, words};

impl Distributor<'_> {
    pub(super) fn atomic(&mut self, b: &mut Builder, op: Op, atomic: &tile::Atomic) -> Registers {
        let (&tile::Atomic { kind, ordering, scope, .. }, values) = (atomic, self.flattened(&[atomic.value]));
        let Some(longest) = self.target.longest_atomic(kind, self.accessed(op)) else {
            return self.emulated_atomic(b, op, atomic);
        };
        self.access(b, op, atomic.mask, |b, Part { vector, place: (address, offset), is_live }| {
            let (offsets, mut old) = ((offset..).step_by(longest * words::size(b.ty(values[0])) as usize), Vec::new());
            for (part, offset) in vector.among(&values).chunks(longest).zip(offsets) {
                let values = words::pack(b, part);
                old.extend(b.values(ptx::Atomic {
                    kind,
                    ordering,
                    scope,
                    address,
                    offset,
                    predicate: is_live,
                    values,
                }));
            }
            words::unpack(b, &old)
        })
    }

    /// An update of narrow elements that PTX lacks. LLVM makes it from one of a whole word, but drops the ordering and the
    /// scope. So fences give the ordering, and an update that the whole system must see as one is a loop here.
    fn emulated_atomic(&mut self, b: &mut Builder, op: Op, atomic: &tile::Atomic) -> Registers {
        let (values, zero) = (self.flattened(&[atomic.value]), self.thread.zero(b, self.accessed(op)));
        fence(b, atomic.ordering, Ordering::Release, atomic.scope);
        let old = self.access(b, op, atomic.mask, |b, part| {
            each_element(b, &part, zero, |b, register, address| {
                let value = values[register];
                if atomic.scope == Scope::System {
                    return update_by_swapping(b, atomic.kind, address, value);
                }
                let (kind, ordering) = (update(atomic.kind, b.ty(value)).0, llvm::Ordering::Monotonic);
                b.value(llvm::AtomicRmw { kind, address, value, ordering, syncscope: syncscope(atomic.scope) })
            })
        });
        fence(b, atomic.ordering, Ordering::Acquire, atomic.scope);
        old
    }

    pub(super) fn compare_and_swap(&mut self, b: &mut Builder, op: Op, swap: &tile::CompareAndSwap) -> Registers {
        let [expected, values] = [swap.expected, swap.value].map(|tile| self.flattened(&[tile]));
        let zero = self.thread.zero(b, self.accessed(op));
        self.access(b, op, None, |b, part| {
            each_element(b, &part, zero, |b, register, address| {
                compare_and_swap(b, address, [expected[register], values[register]], swap.ordering, swap.scope).0
            })
        })
    }
}

/// What `update` gives for the register and the address of each element of a live part, and otherwise `zero`.
fn each_element(
    b: &mut Builder,
    part: &Part,
    zero: Value,
    update: impl Fn(&mut Builder, usize, Value) -> Value,
) -> Registers {
    let (registers, (base, first)) = (&part.vector.registers, part.place);
    guarded(b, part.is_live, &vec![zero; registers.len()], |b| {
        let offsets = (first..).step_by(words::size(b.ty(zero)) as usize);
        let element = |(&register, offset)| {
            let address = words::displaced(b, (base, offset));
            update(b, register, address)
        };
        registers.iter().zip(offsets).map(element).collect()
    })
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

pub(super) fn syncscope(scope: Scope) -> Option<String> {
    match scope {
        Scope::Program => Some("block".into()),
        Scope::Device => Some("device".into()),
        Scope::System => None,
    }
}

pub(super) fn llvm_ordering(ordering: Ordering) -> llvm::Ordering {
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
