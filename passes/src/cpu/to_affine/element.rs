//! The scalar code for one element of a tile. Ops that only move elements change the position and emit nothing.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::{llvm, tile, ub, vector};
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, Attr, Builder, DYNAMIC, Ir, Op, Traits, Type, Value, row_major_strides};

use super::nest::{Index, Scope, long_axes};
use super::scratch::linearize;
use super::{Lowering, is_tile};

/// Whether [`Lowering::compute`] can work out one element of the op's result on its own.
pub(super) fn is_fusible(ir: &Ir, op: Op) -> bool {
    use tile::{Broadcast, Gather, Join, Load, Range, Read, Reshape, Slice, Splat, Split, Transpose};
    let is_dense = || ir.has(op, Traits::Constant) && matches!(ir.attr(op, "value"), Some(Attr::Dense(..)));
    (ir.has(op, Traits::Elementwise) && ir.has(op, Traits::NoEffects) && ir.regions(op).is_empty())
        || is_any!(ir, op, Range | Splat | Broadcast | Reshape | Transpose | Slice | Join | Split | Gather)
        || is_any!(ir, op, Load | Read | tile::Offset | tile::Cast | ub::Poison)
        || is_dense()
}

/// Whether this is a `tile` op with a scalar result, which [`Lowering::scalar`] replaces.
pub(super) fn needs_scalar_lowering(ir: &Ir, op: Op) -> bool {
    is_any!(ir, op, tile::Offset | tile::Cast | tile::Load | tile::Extract)
}

/// Whether two shapes differ only in axes of size one.
pub(super) fn only_adds_unit_axes(from: Type, to: Type) -> bool {
    let long = |ty: Type| ty.shape().iter().filter(|&&size| size != 1);
    long(from).eq(long(to))
}

impl Lowering {
    /// The element of `tile` at `index`. A scalar is its own element.
    pub(super) fn element(&self, b: &mut Builder, scope: &mut Scope, tile: Value, index: &Index) -> Value {
        if !is_tile(b, tile) {
            return tile;
        }
        let key = (tile, index.to_vec());
        if let Some(&known) = scope.known.get(&key) {
            return known;
        }
        let value = match self.buffers.get(&tile) {
            Some(buffer) => buffer.load(b, scope, index),
            None => recurse(|| self.compute(b, scope, tile, index)),
        };
        scope.known.insert(key, value);
        value
    }

    /// The elements of several tiles at one position.
    pub(super) fn elements(&self, b: &mut Builder, scope: &mut Scope, tiles: &[Value], index: &Index) -> Vec<Value> {
        tiles.iter().map(|&tile| self.element(b, scope, tile, index)).collect()
    }

    pub(super) fn scalar(&self, b: &mut Builder, op: Op) -> Value {
        let result = b.result(op);
        self.compute(b, &mut Scope::default(), result, &[])
    }

    /// Works out an element from the operands of the op that defines it, under that op's location.
    pub(super) fn compute(&self, b: &mut Builder, scope: &mut Scope, tile: Value, index: &Index) -> Value {
        let op = b.defining_op(tile).expect("a block argument has a buffer");
        if let Some((source, index)) = moved(b, op, tile, index) {
            return self.element(b, scope, source, &index);
        }
        let location = b.location(op).clone();
        let outer = b.locate(location);
        let value = self.emit(b, scope, op, tile, index);
        b.locate(outer);
        value
    }

    fn emit(&self, b: &mut Builder, scope: &mut Scope, op: Op, tile: Value, index: &Index) -> Value {
        let ty = b.ty(tile);
        if let Some(range) = b.get::<tile::Range>(op) {
            let position = scope.value(b, &(linearize(ty.shape(), index) + range.start));
            b.cast_int(position, ty.element())
        } else if let Some(attr) = b.constant(tile).filter(|attr| attr.ty().is_some()).cloned() {
            constant(b, scope, &attr, ty, index)
        } else if let Some(reshape) = b.get::<tile::Reshape>(op) {
            self.buffers[&reshape.source].load_flat(b, scope, linearize(ty.shape(), index))
        } else if let Some(join) = b.get::<tile::Join>(op) {
            let (side, index) = index.split_last().expect("a join has an axis of two");
            let (side, zero) = (scope.value(b, side), b.index(0));
            let is_left = b.cmpi(IntPredicate::Eq, side, zero);
            let both = self.elements(b, scope, &[join.lhs, join.rhs], index);
            b.select(is_left, both[0], both[1])
        } else if let Some(gather) = b.get(op) {
            self.gather(b, scope, &gather, index)
        } else if let Some(read) = b.get::<tile::Read>(op) {
            self.windows[&op].read(b, scope, index, read.padding)
        } else if let Some(load) = b.get(op) {
            self.load(b, scope, &load, ty.element(), index)
        } else {
            let operands = b.operands(op).to_vec();
            let operands = self.elements(b, scope, &operands, index);
            self.elementwise(b, op, tile, &operands)
        }
    }

    pub(super) fn elementwise(&self, b: &mut Builder, op: Op, tile: Value, operands: &[Value]) -> Value {
        let element = b.ty(tile).element();
        if b.is::<tile::Offset>(op) {
            let offset = b.cast_int(operands[1], Type::I64);
            let address = llvm::GetElementPtr::new(b, operands[0], offset, self.pointees[&op]);
            return b.value(address);
        }
        if b.is::<tile::Cast>(op) {
            return match b.ty(operands[0]) {
                source if source == element => operands[0],
                source if source.is_int() => b.value(llvm::IntToPtr { operand: operands[0], result: element }),
                _ => b.value(llvm::PtrToInt { operand: operands[0], result: element }),
            };
        }
        let mut state = b.state(op);
        state.operands = operands.into();
        state.results.iter_mut().for_each(|ty| *ty = ty.element());
        let position = b.results(op).position(|result| result == tile).expect("the op defines the tile");
        let scalar = b.create(state);
        b.results(scalar).get(position).expect("the copy has as many results")
    }

    fn gather(&self, b: &mut Builder, scope: &mut Scope, gather: &tile::Gather, index: &Index) -> Value {
        let buffer = self.buffers[&gather.source];
        let shape = buffer.tile.shape();
        let wanted = self.element(b, scope, gather.indices, index);
        let wanted = b.cast_int(wanted, Type::INDEX);
        // An index that is out of range gives some element, so that lanes which are later masked off cannot fault.
        let last = b.index(shape[gather.axis] - 1);
        let wanted = b.value(arith::MinUI::new(wanted, last));
        let mut row = index.to_vec();
        row[gather.axis] = 0.into();
        let (start, stride) = (scope.value(b, &linearize(shape, &row)), b.index(row_major_strides(shape)[gather.axis]));
        let step = b.muli(wanted, stride);
        let position = b.addi(start, step);
        buffer.load_at(b, position)
    }
}

/// Where an element comes from, if `op` only moves it.
fn moved(ir: &Ir, op: Op, tile: Value, index: &Index) -> Option<(Value, Vec<AffineExpr>)> {
    let source = *ir.operands(op).first()?;
    let shape = ir.ty(source).shape();
    let mut from: Vec<AffineExpr> = vec![0.into(); shape.len()];
    if ir.is::<tile::Broadcast>(op) {
        long_axes(shape).into_iter().for_each(|axis| from[axis] = index[axis].clone());
    } else if ir.is::<tile::Reshape>(op) && only_adds_unit_axes(ir.ty(source), ir.ty(tile)) {
        let axes = long_axes(shape).into_iter().zip(long_axes(ir.ty(tile).shape()));
        axes.for_each(|(theirs, ours)| from[theirs] = index[ours].clone());
    } else if let Some(transpose) = ir.get::<tile::Transpose>(op) {
        transpose.order.iter().zip(index).for_each(|(&axis, at)| from[axis] = at.clone());
    } else if let Some(slice) = ir.get::<tile::Slice>(op) {
        from = index.iter().zip(slice.offsets).map(|(at, offset)| at.clone() + offset).collect();
    } else if ir.is::<tile::Split>(op) {
        from = index.iter().cloned().chain([i64::from(ir.results(op).next() != Some(tile)).into()]).collect();
    } else if ir.is::<tile::Join>(op) {
        let (side, rest) = index.split_last()?;
        return Some((ir.operands(op)[side.as_constant()? as usize], rest.to_vec()));
    } else if !ir.is::<tile::Splat>(op) && !ir.is::<tile::Extract>(op) {
        return None;
    }
    Some((source, from))
}

fn constant(b: &mut Builder, scope: &Scope, attr: &Attr, ty: Type, index: &Index) -> Value {
    match attr {
        Attr::Dense(_, elements) if elements.len() > 1 => {
            let table = Attr::Dense(Type::vector(&[elements.len() as i64], ty.element()), elements.clone());
            let (table, position) =
                (b.value(arith::Constant { value: table }), scope.value(b, &linearize(ty.shape(), index)));
            b.value(vector::Extract {
                source: table,
                indices: vec![position],
                position: vec![DYNAMIC],
                result: ty.element(),
            })
        }
        _ => {
            b.value(arith::Constant { value: Attr::bits(ty.element(), attr.as_bits().expect("a splat has one value")) })
        }
    }
}
