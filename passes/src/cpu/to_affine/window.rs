//! The part of a view that one `tile.read` or `tile.write` covers: a memref of the tile's shape, and the bounds within
//! which its elements exist. The view's own offsets could not index it, since an `scf.for` index is no affine symbol.

use tegula_dialects::arith::{Build as _, IntPredicate};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{affine, llvm, tile};
use tegula_ir::{Builder, DYNAMIC, Ir, Op, Result, Type, Value};

use super::Lowering;
use super::nest::{Index, Scope};
use super::scratch::{from_memory, in_memory, to_memory};
use crate::cpu::alignment;

pub(super) struct Window {
    pub(super) element: Type,
    /// The address of the first element, and the `i64` strides.
    pub(super) corner: Value,
    pub(super) strides: Vec<Value>,
    memref: Value,
    /// The same memory, with a last stride that is not known until run time taken to be one.
    whole_memref: Value,
    /// Each `(axis, predicate, bound)` that an element's index must meet. Those that always hold are left out.
    bounds: Vec<(usize, IntPredicate, Value)>,
    /// Whether all elements meet the bounds and `whole_memref` is right, unless that is always so.
    pub(super) is_whole: Option<Value>,
    /// The axis to make the innermost loop.
    pub(super) contiguous: Option<usize>,
}

/// The last axis of a tile along which the view is known to be contiguous.
pub(super) fn contiguous_axis(ir: &Ir, view: &tile::View, shape: &[i64]) -> Option<usize> {
    (0..shape.len()).rfind(|&axis| shape[axis] > 1 && ir.constant_int(view.strides[axis]) == Some(1))
}

impl Lowering {
    pub(super) fn open_window(&self, b: &mut Builder, op: Op) -> Result<Window> {
        let (view, offsets, tile) = match b.get::<tile::Write>(op) {
            Some(write) => (write.view, write.offsets, b.ty(write.value)),
            None => {
                b.get::<tile::Read>(op).map(|read| (read.view, read.offsets, read.result)).expect("a read or a write")
            }
        };
        let Some(view) = b.def::<tile::View>(view) else {
            let error = b.error(op, "a view that is carried or selected cannot be compiled");
            return Err(error.help("make it with `tile.view` where it is used"));
        };
        let (shape, held) = (tile.shape(), in_memory(tile.element()));
        let mut start = b.int(Type::I64, 0);
        for (&offset, &stride) in offsets.iter().zip(&view.strides) {
            let step = b.muli(offset, stride);
            start = b.addi(start, step);
        }
        let corner = llvm::GetElementPtr::new(b, view.base, start, held);
        let corner = b.value(corner);
        let (bounds, mut conditions) = bounds(b, &view, &offsets, shape);
        let memref = strided(b, corner, shape, held, &view.strides);
        let mut window = Window {
            element: tile.element(),
            corner,
            strides: view.strides.clone(),
            memref,
            whole_memref: memref,
            bounds,
            is_whole: None,
            contiguous: contiguous_axis(b, &view, shape),
        };
        let last = shape.iter().rposition(|&size| size > 1).filter(|_| window.contiguous.is_none());
        if let Some(last) = last.filter(|&last| b.constant_int(view.strides[last]).is_none()) {
            let mut strides = view.strides.clone();
            strides[last] = b.int(Type::I64, 1);
            conditions.push(b.cmpi(IntPredicate::Eq, view.strides[last], strides[last]));
            window.whole_memref = strided(b, corner, shape, held, &strides);
        }
        window.is_whole = conditions.into_iter().reduce(|all, next| b.andi(all, next));
        Ok(window)
    }
}

fn strided(b: &mut Builder, base: Value, shape: &[i64], element: Type, strides: &[Value]) -> Value {
    let known: Vec<i64> = strides.iter().map(|&stride| b.constant_int(stride).unwrap_or(DYNAMIC)).collect();
    let dynamic = strides.iter().zip(&known).filter(|(_, known)| **known == DYNAMIC);
    let strides = dynamic.map(|(&stride, _)| b.cast_int(stride, Type::INDEX)).collect();
    b.value(tile::Buffer { base, sizes: Vec::new(), strides, result: Type::strided_memref(shape, element, &known, 0) })
}

/// The bounds on a tile's indices, and for each the condition that the whole tile meets it.
fn bounds(
    b: &mut Builder,
    view: &tile::View,
    offsets: &[Value],
    shape: &[i64],
) -> (Vec<(usize, IntPredicate, Value)>, Vec<Value>) {
    let (mut bounds, mut conditions) = (Vec::new(), Vec::new());
    for (axis, (&offset, &size)) in offsets.iter().zip(shape).enumerate() {
        let zero = b.int(Type::I64, 0);
        let (known_offset, known_extent) = (b.constant_int(offset), b.constant_int(view.shape[axis]));
        let has_start = known_offset.is_some_and(|offset| offset >= 0);
        let has_end =
            known_offset.zip(known_extent).is_some_and(|(offset, extent)| offset.saturating_add(size) <= extent);
        let sides = [(has_start, IntPredicate::Sge, zero, 0), (has_end, IntPredicate::Slt, view.shape[axis], size - 1)];
        for (_, predicate, edge, furthest) in sides.into_iter().filter(|side| !side.0) {
            let bound = b.subi(edge, offset);
            let (bound, furthest) = (b.cast_int(bound, Type::INDEX), b.index(furthest));
            conditions.push(b.cmpi(predicate, furthest, bound));
            // Clamped to the tile, a bound fits 32 bits, and a vector of indices compares in one instruction.
            let (low, high) = (b.index(0), b.index(size));
            let bound = b.maxsi(bound, low);
            let bound = b.minsi(bound, high);
            bounds.push((axis, predicate, b.cast_int(bound, Type::I32)));
        }
    }
    (bounds, conditions)
}

impl Window {
    /// Whether the element exists, unless it is sure to.
    fn guard(&self, b: &mut Builder, scope: &Scope, index: &Index) -> Option<Value> {
        let mut guard = None;
        for &(axis, predicate, bound) in self.bounds.iter().filter(|_| !scope.is_whole) {
            let at = scope.value(b, &index[axis]);
            let at = b.cast_int(at, Type::I32);
            let holds = b.cmpi(predicate, at, bound);
            guard = Some(guard.map_or(holds, |earlier| b.andi(earlier, holds)));
        }
        guard
    }

    /// Whether being whole makes a run-time stride known.
    pub(super) fn guesses_stride(&self) -> bool {
        self.memref != self.whole_memref
    }

    fn memref_in(&self, scope: &Scope) -> Value {
        if scope.is_whole { self.whole_memref } else { self.memref }
    }

    pub(super) fn read(&self, b: &mut Builder, scope: &Scope, index: &Index, padding: Option<Value>) -> Value {
        let guard = self.guard(b, scope, index);
        guarded(b, guard, self.element, padding, |b| {
            let (map, indices) = scope.map(index.to_vec());
            let held = b.value(affine::Load { memref: self.memref_in(scope), indices, map });
            from_memory(b, held, self.element)
        })
    }

    /// Where the elements along `axis` end, which is at most `size`, as an `i64`.
    pub(super) fn length(&self, b: &mut Builder, axis: usize, size: i64) -> Value {
        match self.bounds.iter().find(|bound| (bound.0, bound.1) == (axis, IntPredicate::Slt)) {
            Some(&(_, _, end)) => b.cast_int(end, Type::I64),
            None => b.int(Type::I64, size),
        }
    }

    /// Stores what `value` gives, which runs only for an element that exists. Where `is_stream` holds, the window is
    /// one row, and the store need not be cached.
    pub(super) fn write(
        &self,
        b: &mut Builder,
        scope: &mut Scope,
        index: &Index,
        is_stream: Option<Value>,
        value: impl FnOnce(&mut Builder, &mut Scope) -> Value,
    ) {
        let guard = self.guard(b, scope, index);
        when(b, guard, |b| {
            let mut scope = scope.clone();
            let value = value(b, &mut scope);
            let (value, (map, indices)) = (to_memory(b, value), scope.map(index.to_vec()));
            let plain = affine::Store { value, memref: self.memref_in(&scope), indices, map };
            let Some((is_stream, axis)) = is_stream.zip(self.contiguous) else {
                b.build(plain);
                return;
            };
            let stream = |b: &mut Builder| {
                let (position, held) = (scope.value(b, &index[axis]), b.ty(value));
                let position = b.cast_int(position, Type::I64);
                let address = b.value(llvm::GetElementPtr::new(b, self.corner, position, held));
                b.values(llvm::Store { nontemporal: true, ..llvm::Store::new(value, address, alignment(held)) })
            };
            b.if_else(is_stream, &[], stream, |b| b.values(plain));
        });
    }
}

/// What `value` gives where `guard` holds or is absent, and `otherwise` or zero elsewhere.
pub(super) fn guarded(
    b: &mut Builder,
    guard: Option<Value>,
    ty: Type,
    otherwise: Option<Value>,
    value: impl FnOnce(&mut Builder) -> Value,
) -> Value {
    let Some(guard) = guard else { return value(b) };
    let otherwise = otherwise.unwrap_or_else(|| crate::cpu::zero(b, ty));
    b.if_else(guard, &[ty], |b| vec![value(b)], |_| vec![otherwise])[0]
}

/// Runs `body` where `guard` holds or is absent.
pub(super) fn when(b: &mut Builder, guard: Option<Value>, body: impl FnOnce(&mut Builder)) {
    match guard {
        Some(guard) => b.if_then(guard, body),
        None => body(b),
    }
}
