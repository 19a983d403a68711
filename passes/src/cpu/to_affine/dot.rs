//! `tile.dot`, as packing nests around a [microkernel](super::microkernel).
//!
//! The left operand is packed once, row-major. The right one is packed a panel of columns at a time, just before the
//! panel is used, so it is contiguous and still in the first-level cache while every block of rows passes over it.
//! Whatever computes an operand (a masked read, a transposition, a widening) is fused into its packing.

use tegula_dialects::arith::{self, Build as _};
use tegula_dialects::tile;
use tegula_ir::{AffineExpr, Builder, Op, Type, Value};

use super::Lowering;
use super::lookahead::prefetch;
use super::microkernel::{Block, Blocking, Matrix};
use super::nest::{Index, Scope};
use super::scratch::{Buffer, linearize};

/// Converts a number, or a vector of them, to another width. Integers are signed.
pub(super) fn resize(b: &mut Builder, value: Value, element: Type) -> Value {
    let (from, to) = (b.ty(value), b.ty(value).with_element(element));
    match from.element().width().cmp(&element.width()) {
        _ if from == to => value,
        _ if !element.is_float() => b.cast_int(value, to),
        std::cmp::Ordering::Less => b.value(arith::ExtF::new(value, to)),
        _ => b.value(arith::TruncF::new(value, to)),
    }
}

impl Lowering {
    pub(super) fn dot(&mut self, b: &mut Builder, op: Op, dot: &tile::Dot) {
        let result = b.result(op);
        let total = self.destination(b, result, &[dot.acc], &[dot.lhs, dot.rhs]);
        let start = self.splat_of(b, dot.acc);
        if start.is_none() {
            self.copy(b, dot.acc, total);
        }
        let element = total.tile.element();
        // No CPU that we target multiplies 16-bit floats faster than 32-bit ones.
        let working = if element.is_float() && element.width() == Some(16) { Type::F32 } else { element };
        let lhs = self.pack_lhs(b, dot.lhs, working);
        let (batch, &[rows, columns]) = total.tile.shape().split_last_chunk().expect("a dot gives a matrix");
        let upcoming = if batch.is_empty() { self.upcoming(b, op, &[dot.lhs, dot.rhs]) } else { Vec::new() };
        let depth = lhs.tile.shape()[batch.len() + 1];
        Scope::default().repeat(b, 0..batch.first().copied().unwrap_or(1), 1, |b, scope, member| {
            let within = |index: &Index| [&[member.clone()][..batch.len()], index].concat();
            let matrix = |buffer: Buffer, row: &AffineExpr, column: &AffineExpr| Matrix {
                memref: buffer.memref,
                corner: linearize(buffer.tile.shape(), &within(&[row.clone(), column.clone()])),
                stride: buffer.tile.shape()[batch.len() + 1],
            };
            for panels in Blocking::new(self.vectors, working, columns) {
                let upcoming = if panels.columns.start == 0 { &upcoming[..] } else { &[] };
                let panel = self.allocate(b, Type::tensor(&[depth, panels.width()], working));
                scope.repeat(b, panels.columns.clone(), panels.width(), |b, scope, column| {
                    self.nest(b, scope, panel.tile.shape(), &[dot.rhs], &|b, scope, index| {
                        let source = within(&[index[0].clone(), index[1].clone() + column.clone()]);
                        let value = self.element(b, scope, dot.rhs, &source);
                        let value = resize(b, value, working);
                        panel.store(b, scope, index, value);
                    });
                    for (range, height) in panels.row_blocks(rows) {
                        scope.repeat(b, range, height, |b, scope, row| {
                            let (number, blocks) = panels.number(rows, &row, &column);
                            let number = scope.value(b, &number);
                            let block = Block {
                                lhs: matrix(lhs, &row, &0.into()),
                                rhs: Matrix { memref: panel.memref, corner: 0.into(), stride: panels.width() },
                                total: matrix(total, &row, &column),
                                start,
                                depth,
                                rows: height,
                            };
                            block.emit(b, scope, &panels, |b| prefetch(b, upcoming, number, blocks));
                        });
                    }
                });
            }
        });
        self.buffers.insert(result, total);
    }

    /// The scalar that every element of a fused tile is, if it is a splat.
    fn splat_of(&self, b: &mut Builder, tile: Value) -> Option<Value> {
        let op = self.plan.fused_op(b, tile)?;
        let is_splat = b.is::<tile::Splat>(op) || b.constant(tile).is_some_and(|attr| attr.as_bits().is_some());
        let corner = vec![0.into(); b.ty(tile).rank()];
        is_splat.then(|| self.element(b, &mut Scope::default(), tile, &corner))
    }

    fn pack_lhs(&self, b: &mut Builder, lhs: Value, working: Type) -> Buffer {
        let ty = b.ty(lhs).with_element(working);
        // A buffer is flat, so a reshape of a stored tile is packed already.
        let source = self.plan.fused_op(b, lhs).and_then(|op| b.get::<tile::Reshape>(op)).map_or(lhs, |op| op.source);
        if let Some(&buffer) = self.buffers.get(&source).filter(|buffer| buffer.tile.element() == working) {
            return Buffer { tile: ty, ..buffer };
        }
        let packed = self.allocate(b, ty);
        self.nest(b, &Scope::default(), ty.shape(), &[lhs], &|b, scope, index| {
            let value = self.element(b, scope, lhs, index);
            let value = resize(b, value, working);
            packed.store(b, scope, index, value);
        });
        packed
    }
}
