//! Vector loads and stores: contiguous where the address is known or found to be, and gathers and scatters otherwise.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, vector};
use tegula_ir::{Builder, Ir, Op, Type, Value};

use super::clamps::Interior;
use super::lookups::Lookup;
use super::spaced::Spaced;
use super::strides::Stride;
use super::widen::Widener;
use crate::cpu::{CACHE_LINE, alignment};

/// Where the lanes of an access are.
#[derive(Clone, Copy)]
enum Addresses {
    /// One after another, from this pointer.
    Contiguous(Value),
    /// At this vector of pointers.
    Scattered(Value),
}

/// The lanes of an access that are active, and those whose elements are then used. All are, unless there is a mask.
#[derive(Clone, Copy)]
struct Lanes {
    mask: Option<Value>,
    wanted: Option<Value>,
}

/// Builds one access, with a mask if it has one, and gives its results.
type Emit<'a> = dyn Fn(&mut Builder, Addresses, Option<Value>) -> Vec<Value> + 'a;

impl Widener<'_> {
    pub(super) fn load(&self, b: &mut Builder, op: Op, load: &llvm::Load, mask: Option<Value>) -> Value {
        if let Some(spaced) = self.spaced(load.address, load.result) {
            return spaced.load(b, mask);
        }
        if let Some(lookup) = Lookup::find(self, b, op, load).filter(|_| mask.is_none()) {
            return lookup.load(self, b);
        }
        let (ty, align) = (self.vector_type(load.result), alignment(load.result));
        let lanes = Lanes { mask, wanted: self.selector(b, b.result(op)) };
        self.access(b, load.address, load.result, lanes, &[ty], &|b, addresses, mask| {
            let loaded = match (addresses, mask) {
                (Addresses::Contiguous(first), None) => b.value(llvm::Load::new(first, ty, align)),
                (Addresses::Contiguous(first), Some(mask)) => {
                    let off = self.zeros(b, load.result);
                    b.value(llvm::MaskedLoad::new(first, mask, off, align))
                }
                (Addresses::Scattered(each), _) => {
                    let (mask, off) = (self.or_all(b, mask), self.zeros(b, load.result));
                    b.value(llvm::MaskedGather::new(each, mask, off, align))
                }
            };
            vec![loaded]
        })[0]
    }

    pub(super) fn store(&self, b: &mut Builder, store: &llvm::Store, mask: Option<Value>) {
        let (element, value) = (b.ty(store.value), self.vector(b, store.value));
        if let Some(spaced) = self.spaced(store.address, element) {
            return spaced.store(b, value, mask);
        }
        let align = alignment(element);
        self.access(b, store.address, element, Lanes { mask, wanted: None }, &[], &|b, addresses, mask| match (
            addresses, mask,
        ) {
            (Addresses::Contiguous(first), None) if store.nontemporal => stream(b, value, first, align),
            (Addresses::Contiguous(first), None) => b.values(llvm::Store::new(value, first, align)),
            (Addresses::Contiguous(first), Some(mask)) => b.values(llvm::MaskedStore::new(value, first, mask, align)),
            (Addresses::Scattered(each), _) => {
                let mask = self.or_all(b, mask);
                b.values(llvm::MaskedScatter::new(value, each, mask, align))
            }
        });
    }

    /// Prefetches each cache line of lanes that are close together. It is only a hint, so for others the first lane will
    /// do, or none.
    pub(super) fn prefetch(&self, b: &mut Builder, prefetch: llvm::Prefetch) {
        if !self.has_first_lane(prefetch.address) {
            return;
        }
        let step = self.strides.of(prefetch.address).step().filter(|step| (1..CACHE_LINE).contains(step));
        let first = self.scalars.get(prefetch.address);
        b.build(llvm::Prefetch { address: first, ..prefetch });
        for offset in (CACHE_LINE..step.unwrap_or(0) * self.lanes).step_by(CACHE_LINE as usize) {
            let offset = b.int(Type::I64, offset);
            let address = b.value(llvm::GetElementPtr::new(b, first, offset, Type::I8));
            b.build(llvm::Prefetch { address, ..prefetch });
        }
    }

    /// The condition under which a `select` takes a value, if that is its only use, as with a constant boundary.
    fn selector(&self, ir: &Ir, value: Value) -> Option<Value> {
        let select: arith::Select = ir.get(ir.users(value).next().filter(|_| ir.has_one_use(value))?)?;
        self.vectors.get(&select.condition).copied().filter(|_| select.true_value == value)
    }

    /// The lanes of an address that are close together, but not consecutive.
    fn spaced(&self, address: Value, element: Type) -> Option<Spaced> {
        let Stride::Linear(step) = self.strides.of(address) else { return None };
        let is_candidate = step != alignment(element) && element != Type::I1 && self.has_first_lane(address);
        Spaced::new(self.scalars.get(address), step, self.lanes, element).filter(|_| is_candidate)
    }

    fn access(
        &self,
        b: &mut Builder,
        address: Value,
        element: Type,
        lanes: Lanes,
        results: &[Type],
        emit_for: &Emit,
    ) -> Vec<Value> {
        let (mask, emit) = (lanes.mask, |b: &mut Builder, addresses| emit_for(b, addresses, lanes.mask));
        let (stride, size) = (self.strides.of(address), alignment(element));
        let first = (stride.step() == Some(size) && self.has_first_lane(address)).then(|| self.scalars.get(address));
        // Active neighbours are never a wrap apart, but a first lane that is masked off may be on the other side of one.
        if let Some(first) = first.filter(|_| !(mask.is_some() && matches!(stride, Stride::Widened(_)))) {
            return emit(b, Addresses::Contiguous(first));
        }
        if let Some(interior) = (stride == Stride::Varying).then(|| Interior::find(self, b, address, size)).flatten() {
            // Working the lanes out again here leaves the first copy dead, and so off the usual path.
            let at_edge = |b: &mut Builder| {
                let mut edge = self.clone();
                interior.ops.iter().for_each(|&op| edge.op(b, op, mask));
                let each = edge.vector(b, address);
                let Some(needed) = lanes.wanted.map(|wanted| self.within(b, mask, wanted)).or(mask) else {
                    return emit(b, Addresses::Scattered(each));
                };
                // The lanes that pass the edge are often just those that nothing needs.
                let needed = b.value(llvm::Freeze { operand: needed });
                let first = b.value(llvm::Freeze { operand: interior.first });
                let strays = self.differences(b, first, each, size);
                let strays = self.within(b, Some(needed), strays);
                let strays = b.value(llvm::Freeze { operand: strays });
                let (is_scattered, along) = (self.any(b, strays), Addresses::Contiguous(first));
                b.if_else(
                    is_scattered,
                    results,
                    |b| emit(b, Addresses::Scattered(each)),
                    |b| emit_for(b, along, Some(needed)),
                )
            };
            return b.if_else(interior.holds, results, |b| emit(b, Addresses::Contiguous(interior.first)), at_edge);
        }
        let each = self.vector(b, address);
        let (first, each, is_scattered) = match first {
            Some(first) => (first, each, wraps(b, first, each, size)),
            None if stride == Stride::Varying => self.strays(b, each, size),
            None => return emit(b, Addresses::Scattered(each)),
        };
        b.if_else(
            is_scattered,
            results,
            |b| emit(b, Addresses::Scattered(each)),
            |b| emit(b, Addresses::Contiguous(first)),
        )
    }

    /// The first address, all of them, and whether they are not consecutive.
    ///
    /// Run-time strides and offsets that wrap round are nearly always consecutive, and a test is far cheaper than a
    /// gather. Freezing keeps a lane that is masked off from making the test poison.
    fn strays(&self, b: &mut Builder, each: Value, size: i64) -> (Value, Value, Value) {
        let each = b.value(llvm::Freeze { operand: each });
        let first = vector::Extract::at(b, each, &[0]);
        let first = b.value(first);
        let strays = self.differences(b, first, each, size);
        (first, each, self.any(b, strays))
    }

    /// The lanes of `each` that are not where they would be if all followed on from `first`.
    fn differences(&self, b: &mut Builder, first: Value, each: Value, size: i64) -> Value {
        let start = b.value(llvm::PtrToInt { operand: first, result: Type::I64 });
        let (expected, actual) =
            (self.ramp(b, start, size), b.value(llvm::PtrToInt { operand: each, result: self.vector_type(Type::I64) }));
        b.cmpi(IntPredicate::Ne, actual, expected)
    }

    fn or_all(&self, b: &mut Builder, mask: Option<Value>) -> Value {
        mask.unwrap_or_else(|| b.int(self.vector_type(Type::I1), 1))
    }

    fn zeros(&self, b: &mut Builder, element: Type) -> Value {
        let zero = crate::cpu::zero(b, element);
        self.broadcast(b, zero)
    }
}

/// Stores a vector past the caches, if it is as aligned as that needs.
fn stream(b: &mut Builder, value: Value, first: Value, align: i64) -> Vec<Value> {
    const NEEDED: i64 = 16;
    let address = b.value(llvm::PtrToInt { operand: first, result: Type::I64 });
    let (low, zero) = (b.int(Type::I64, NEEDED - 1), b.zero(Type::I64));
    let excess = b.andi(address, low);
    let is_aligned = b.cmpi(IntPredicate::Eq, excess, zero);
    let streamed = llvm::Store { nontemporal: true, ..llvm::Store::new(value, first, NEEDED) };
    b.if_else(is_aligned, &[], |b| b.values(streamed), |b| b.values(llvm::Store::new(value, first, align)))
}

/// Whether addresses that are consecutive but for a wrap have one. The two ends tell.
fn wraps(b: &mut Builder, first: Value, each: Value, size: i64) -> Value {
    let steps = b.ty(each).shape()[0] - 1;
    let last = vector::Extract::at(b, each, &[steps]);
    let last = b.value(last);
    are_not_apart(b, first, last, steps * size)
}

/// Whether `last` is anywhere but so many bytes after `first`.
pub(super) fn are_not_apart(b: &mut Builder, first: Value, last: Value, bytes: i64) -> Value {
    let [start, end] = [first, last].map(|operand| b.value(llvm::PtrToInt { operand, result: Type::I64 }));
    let (distance, expected) = (b.subi(end, start), b.int(Type::I64, bytes));
    let operand = b.cmpi(IntPredicate::Ne, distance, expected);
    b.value(llvm::Freeze { operand })
}
