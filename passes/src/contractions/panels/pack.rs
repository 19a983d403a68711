//! Bringing blocks of the operands to where the register blocks read them.
//!
//! An operand is always worked out in the direction of its memory. The right one is wanted a row of columns at a time,
//! so if it runs along the depth it is transposed in registers. The left one is read a scalar at a time, so either
//! direction will do, and a plain load is not copied at all.

use tegula_dialects::arith::Build as _;
use tegula_dialects::scf::Build as _;
use tegula_dialects::{llvm, tile};
use tegula_ir::{Builder, Type, Value};
use tegula_loops::contraction::Matrix;
use tegula_loops::tree::Access;

use super::line::{Line, Range};
use super::numbers::{Count, Numbers as _, advance, each};
use super::registers::{Left, Steps};
use super::{Block, Panels, Scratch};
use crate::contractions::arithmetic::number;
use crate::contractions::frame::Frame;
use crate::contractions::kernel::multiply_out;
use crate::contractions::place::Place;
use crate::cpu::vectorize::{first_lanes, transpose};

/// A matrix in memory whose rows are dense, and `pitch` elements apart.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) start: Value,
    pub(super) pitch: Value,
    pub(super) element: Type,
}

impl Rows {
    pub(super) fn at(self, b: &mut Builder, row: impl Count, column: impl Count) -> Value {
        let offset = b.times(row, self.pitch);
        let row = advance(b, self.start, offset, self.element);
        advance(b, row, column, self.element)
    }

    /// The part of it from this row and column on.
    pub(super) fn from(self, b: &mut Builder, row: impl Count, column: impl Count) -> Self {
        Self { start: self.at(b, row, column), ..self }
    }
}

impl Panels<'_> {
    /// The `!llvm.ptr` to the element that `access` names at `place`.
    pub(super) fn address(&self, b: &mut Builder, place: &Place, access: &Access) -> Value {
        let source = Frame::scalar(place, &self.contraction.statement).pointers(b, access);
        let operand = b.value(tile::Cast { source, result: Type::I64 });
        b.value(llvm::IntToPtr { operand, result: llvm::ptr() })
    }

    /// How many elements apart neighbours along an axis are, in a linear access.
    pub(super) fn stride(&self, b: &mut Builder, access: &Access, axis: usize) -> Value {
        Frame::scalar(&self.origin, &self.contraction.statement).stride(b, access, axis).expect("it is linear")
    }

    /// Works out a box of one operand, with a row of `to` for each position of `slow`.
    fn copy(&self, b: &mut Builder, place: &Place, side: Matrix, [slow, fast]: [(&Line, Range); 2], to: Rows) {
        let product = &self.contraction.products[0];
        let (factors, is_negated) =
            if side == Matrix::Left { (&product.left, product.is_negated) } else { (&product.right, false) };
        each(b, 0, slow.1.count, 1, |b, row| {
            let position = b.plus(slow.1.start, row);
            let place = slow.0.enter(b, place, position);
            fast.0.in_lanes(b, &place, fast.1, self.lanes, |b, place, column| {
                let mut frame = Frame::scalar(place, &self.contraction.statement);
                let value = multiply_out(b, &mut frame, factors, is_negated, self.element);
                let address = to.at(b, row, column);
                self.store(b, value, address);
            });
        });
    }

    /// Packs a block of the right operand. What pads its last panel is zero, or a copy of its last column.
    pub(super) fn pack_right(&self, b: &mut Builder, block: &Block, depth: Range, scratch: &Scratch) {
        let padded = b.round_up(block.columns.count, self.narrow);
        if self.right.is_along_depth {
            return each(b, 0, padded, self.lanes, |b, column| {
                let to = scratch.right.from(b, 0, column);
                let last = b.minus(block.columns.count, 1);
                let first = b.least(column, last);
                let left = b.minus(block.columns.count, first);
                let columns = Range { start: b.plus(block.columns.start, first), count: b.least(left, self.lanes) };
                let source = self.right_columns(b, &block.place, columns, depth, scratch);
                self.transpose_lines(b, source, [columns.count, depth.count], to);
            });
        }
        let is_ragged = b.is_less(block.columns.count, padded);
        b.if_then(is_ragged, |b| {
            let (last, zero) = (b.minus(padded, self.narrow), b.zero(Type::vector(&[self.narrow], self.element)));
            each(b, 0, depth.count, 1, |b, step| {
                let address = scratch.right.at(b, step, last);
                self.store(b, zero, address);
            });
        });
        self.copy(
            b,
            &block.place,
            Matrix::Right,
            [(&self.depth, depth), (&self.columns, block.columns)],
            scratch.right,
        );
    }

    /// A few columns of the right operand, each as a dense row: where they are if they are so already.
    fn right_columns(&self, b: &mut Builder, place: &Place, columns: Range, depth: Range, scratch: &Scratch) -> Rows {
        if let (Some(access), Some(across), Some(along)) =
            (self.right.whole, self.columns.only_axis(), self.depth.only_axis())
        {
            let step = self.stride(b, access, along);
            if b.constant_int(step) == Some(1) {
                let place = self.columns.enter(b, place, columns.start);
                let place = self.depth.enter(b, &place, depth.start);
                let (start, pitch) = (self.address(b, &place, access), self.stride(b, access, across));
                return Rows { start, pitch, element: self.element };
            }
        }
        self.copy(b, place, Matrix::Right, [(&self.columns, columns), (&self.depth, depth)], scratch.lines);
        scratch.lines
    }

    /// Transposes up to a vector's worth of rows, a square at a time.
    fn transpose_lines(&self, b: &mut Builder, source: Rows, [rows, length]: [Value; 2], to: Rows) {
        let (last, zero) = (b.minus(rows, 1), b.zero(self.vector()));
        let start = |line| {
            let row = b.least(line, last);
            source.at(b, row, 0)
        };
        let starts: Vec<Value> = (0..self.lanes).map(start).collect();
        each(b, 0, length, self.lanes, |b, step| {
            let left = b.minus(length, step);
            let mask = first_lanes(b, left, self.lanes);
            let line = |&start: &Value| {
                let address = advance(b, start, step, self.element);
                b.value(llvm::MaskedLoad::new(address, mask, zero, self.bytes()))
            };
            let lines = starts.iter().map(line).collect();
            let mut address = to.at(b, step, 0);
            for line in transpose(b, lines) {
                self.store(b, line, address);
                address = advance(b, address, to.pitch, self.element);
            }
        });
    }

    /// Makes a block of the left operand ready to read.
    pub(super) fn prepare_left(&self, b: &mut Builder, block: &Block, depth: Range, scratch: &Scratch) -> Left<'_> {
        let Some(access) = self.left.whole else {
            let (rows, depth, one) = ((&self.rows, block.rows), (&self.depth, depth), number(b, 1));
            let (ranges, [row, step]) = match self.left.is_along_depth {
                true => ([rows, depth], [scratch.left.pitch, one]),
                false => ([depth, rows], [one, scratch.left.pitch]),
            };
            self.copy(b, &block.place, Matrix::Left, ranges, scratch.left);
            return Left::Packed { start: scratch.left.start, row, step };
        };
        if let Some(axis) = self.depth.only_axis() {
            return Left::InPlace { access, first: depth.start, steps: Steps::Stride(self.stride(b, access, axis)) };
        }
        each(b, 0, depth.count, 1, |b, step| {
            let position = b.plus(depth.start, step);
            let place = self.depth.enter(b, &block.place, position);
            let offset = self.depth.axes.iter().fold(number(b, 0), |sum, &(axis, _)| {
                let stride = self.stride(b, access, axis);
                let distance = b.times(place.span(axis).first, stride);
                b.plus(sum, distance)
            });
            let address = advance(b, scratch.offsets, step, Type::I64);
            self.store(b, offset, address);
        });
        Left::InPlace { access, first: number(b, 0), steps: Steps::Table(scratch.offsets) }
    }
}
