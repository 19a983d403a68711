//! The buffers of stored tiles. Each is a flat, row-major `memref.alloca`, so a reshape is only another index.

use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::{affine, memref};
use tegula_ir::{AffineExpr, Attr, Builder, Point, Type, Value, row_major_strides};

use super::Lowering;
use super::lookahead::prefetch_rows;
use super::nest::{Index, Scope, long_axes};

/// A scratch buffer, seen as a tile.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Buffer {
    pub(super) memref: Value,
    pub(super) tile: Type,
}

/// The row-major position of an element.
pub(super) fn linearize(shape: &[i64], index: &[AffineExpr]) -> AffineExpr {
    index.iter().zip(row_major_strides(shape)).fold(0.into(), |sum: AffineExpr, (at, stride)| sum + at.clone() * stride)
}

/// The type that memory holds an element as. A vector of `i1` is packed into bits, so those take a byte each.
pub(super) fn in_memory(element: Type) -> Type {
    if element == Type::I1 { Type::I8 } else { element }
}

pub(super) fn from_memory(b: &mut Builder, held: Value, element: Type) -> Value {
    if b.ty(held) == element {
        return held;
    }
    let zero = b.zero(Type::I8);
    b.cmpi(arith::IntPredicate::Ne, held, zero)
}

pub(super) fn to_memory(b: &mut Builder, value: Value) -> Value {
    if b.ty(value) == Type::I1 { b.value(arith::ExtUI::new(value, Type::I8)) } else { value }
}

impl Buffer {
    pub(super) fn load(self, b: &mut Builder, scope: &Scope, index: &[AffineExpr]) -> Value {
        self.load_flat(b, scope, linearize(self.tile.shape(), index))
    }

    pub(super) fn load_flat(self, b: &mut Builder, scope: &Scope, position: AffineExpr) -> Value {
        let (map, indices) = scope.map(vec![position]);
        let held = b.value(affine::Load { memref: self.memref, indices, map });
        from_memory(b, held, self.tile.element())
    }

    /// Loads from a position that is not affine.
    pub(super) fn load_at(self, b: &mut Builder, position: Value) -> Value {
        let held = b.value(memref::Load::new(self.memref, &[position]));
        from_memory(b, held, self.tile.element())
    }

    pub(super) fn store(self, b: &mut Builder, scope: &Scope, index: &[AffineExpr], value: Value) {
        let (map, indices) = scope.map(vec![linearize(self.tile.shape(), index)]);
        let value = to_memory(b, value);
        b.build(affine::Store { value, memref: self.memref, indices, map });
    }
}

impl Lowering {
    /// Declares a buffer for a tile of this type.
    pub(super) fn allocate(&self, b: &mut Builder, tile: Type) -> Buffer {
        let result = Type::memref(&[tile.shape().iter().product()], in_memory(tile.element()));
        let alloca = memref::Alloca { alignment: Some(64), ..memref::Alloca::new(result) };
        let op = b.at(Point::Start(self.entry)).build(alloca);
        b.set_attr(op, crate::cpu::SCRATCH, Attr::Unit);
        Buffer { memref: b.result(op), tile }
    }

    /// Emits the nest of a stored tile that a fusible op defines.
    pub(super) fn store(&mut self, b: &mut Builder, tile: Value) {
        let buffer = self.destination(b, tile, &[tile], &[]);
        // Only a nest that is slow by itself can hide a prefetch. Otherwise it is left to overlap with a write.
        let is_slow = self.expression(b, &[tile]).into_iter().any(|op| crate::math::is_expanded(b, op));
        let op = b.defining_op(tile).expect("a fusible op defines the tile");
        let rows = if is_slow { self.take_rows(b, op, buffer.tile.shape()) } else { Vec::new() };
        let matrices =
            if long_axes(buffer.tile.shape()).len() > 1 { self.take_matrices(b, op, is_slow) } else { Vec::new() };
        self.nest_ahead(b, &Scope::default(), buffer.tile.shape(), &[tile], &matrices, &|b, scope, index: &Index| {
            prefetch_rows(b, scope, &rows, index);
            let value = self.compute(b, scope, tile, index);
            buffer.store(b, scope, index, value);
        });
        self.buffers.insert(tile, buffer);
    }

    /// Records that a result is in `buffer`. A scalar is read back at once.
    pub(super) fn bind(&mut self, b: &mut Builder, result: Value, buffer: Buffer) {
        if super::is_tile(b, result) {
            self.buffers.insert(result, buffer);
        } else {
            let scalar = buffer.load(b, &Scope::default(), &[]);
            b.replace_uses(result, scalar);
        }
    }

    /// Emits a nest that copies a tile into a buffer, unless it is there already.
    pub(super) fn copy(&self, b: &mut Builder, tile: Value, buffer: Buffer) {
        if self.buffers.get(&tile) != Some(&buffer) {
            self.nest(b, &Scope::default(), buffer.tile.shape(), &[tile], &|b, scope, index: &Index| {
                let value = self.element(b, scope, tile, index);
                buffer.store(b, scope, index, value);
            });
        }
    }
}
