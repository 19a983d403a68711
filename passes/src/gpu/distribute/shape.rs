//! The ops that make tiles and rearrange them. Most only rename registers; the rest read from shared memory.

use tegula_dialects::arith::{self, Build};
use tegula_dialects::llvm;
use tegula_dialects::tile::{Broadcast, Gather, Join, Range, Reshape, Slice, Split};
use tegula_ir::{Attr, Builder, Op, Result, Type, Value, row_major_strides};

use super::super::encoding::element_bytes;
use super::{Distributor, Registers, thread};
use crate::layout::Matrix;

/// The most elements of a constant that is not a splat. Each costs every thread a select.
const TABLE_LIMIT: usize = 1 << 12;

impl Distributor<'_> {
    pub(super) fn constant(&mut self, b: &mut Builder, op: Op, value: &Attr) -> Result<Registers> {
        let (ty, layout) = (self.ir.ty(self.ir.result(op)), self.own_layout(op));
        let elements = match value {
            Attr::Number(..) => return Ok(vec![self.thread.constant(b, value.clone())]),
            Attr::Dense(_, elements) if ty.is_tensor() && elements.len() <= TABLE_LIMIT => elements,
            _ => {
                return Err(self.ir.error(
                    op,
                    format!("on a GPU, a constant is a number, a splat, or a tile of at most {TABLE_LIMIT} elements"),
                ));
            }
        };
        let table: Registers =
            elements.iter().map(|&bits| self.thread.constant(b, Attr::bits(ty.element(), bits))).collect();
        if let [only] = table[..] {
            return Ok(vec![only; layout.registers().len()]);
        }
        let (shape, strides) = (layout.shape(), row_major_strides(ty.shape()));
        let position =
            |index| (0..shape.rank()).map(|axis| shape.coordinate(index, axis) as usize * strides[axis] as usize).sum();
        let element = |index| table[if shape.contains(index) { position(index) } else { 0 }];
        Ok(layout
            .registers()
            .map(|index| self.thread.choose(b, &layout.threads(), &mut |_, own| element(index | own)))
            .collect())
    }

    pub(super) fn range(&mut self, b: &mut Builder, op: Op, range: &Range) -> Registers {
        let (layout, ty) = (self.own_layout(op), range.result.element());
        let first = self.thread.image(b, &layout.threads());
        let first = b.cast_int(first, ty);
        let element = |index: u32| {
            let step = self.thread.constant(b, Attr::int(ty, range.start.wrapping_add(index.into())));
            b.addi(first, step)
        };
        layout.registers().map(element).collect()
    }

    pub(super) fn broadcast(&self, op: Op, broadcast: &Broadcast) -> Registers {
        let (from, to) = (self.layout(broadcast.source), self.own_layout(op));
        let source = |index| from.register_of(from.shape().index(|axis| to.shape().coordinate(index, axis)));
        to.registers().map(|index| self.register(broadcast.source, source(index))).collect()
    }

    pub(super) fn join(&mut self, b: &mut Builder, op: Op, join: &Join) -> Registers {
        let (from, to) = (self.layout(join.lhs), self.own_layout(op));
        let element = |index: u32| {
            let pair = [join.lhs, join.rhs].map(|tile| self.register(tile, from.register_of(index >> 1)));
            self.thread.choose(b, &to.threads().map(|basis| basis & 1), &mut |_, own| pair[(index & 1 | own) as usize])
        };
        to.registers().map(element).collect()
    }

    pub(super) fn split(&mut self, b: &mut Builder, op: Op, split: &Split) -> Registers {
        let tiles = vec![self.flattened(&[split.source])];
        let (layout, tiles) = self.fetch_across_warps(b, op, self.own_layout(op), tiles, 1, 1);
        self.halves(b, &layout, &tiles, 1, true).map(|half| half.concat()).concat()
    }

    pub(super) fn reshape(&mut self, b: &mut Builder, op: Op, reshape: &Reshape) -> Registers {
        if !self.layout(reshape.source).is_shared() {
            return self.flattened(&[reshape.source]);
        }
        let (from, to) = (self.ir.ty(reshape.source).shape(), reshape.result.shape());
        self.pick(b, op, reshape.source, |b, _, coordinates| {
            let mut position = b.zero(Type::I32);
            for (&coordinate, &size) in coordinates.iter().zip(to) {
                let size = b.int(Type::I32, size);
                let scaled = b.muli(position, size);
                position = b.addi(scaled, coordinate);
            }
            let coordinate = |(stride, &size)| {
                let [stride, size] = [stride, size].map(|number| b.int(Type::I32, number));
                let rows = b.value(arith::DivUI::new(position, stride));
                b.value(arith::RemUI::new(rows, size))
            };
            row_major_strides(from).into_iter().zip(from).map(coordinate).collect()
        })
    }

    pub(super) fn slice(&mut self, b: &mut Builder, op: Op, slice: &Slice) -> Registers {
        self.pick(b, op, slice.source, |b, _, coordinates| {
            let moved = |(&coordinate, &offset)| {
                let offset = b.int(Type::I32, offset);
                b.addi(coordinate, offset)
            };
            coordinates.iter().zip(&slice.offsets).map(moved).collect()
        })
    }

    pub(super) fn gather(&mut self, b: &mut Builder, op: Op, gather: &Gather) -> Registers {
        let indices = self.flattened(&[gather.indices]);
        self.pick(b, op, gather.source, |b, register, coordinates| {
            let mut coordinates = coordinates.to_vec();
            coordinates[gather.axis] = b.cast_int(indices[register], Type::I32);
            coordinates
        })
    }

    /// Fills each register of the op's result from the shared tile `source`, at the coordinates that `locate` gives for
    /// the register and its own coordinates. They wrap at the padded sizes, so no read leaves the buffer.
    fn pick(
        &mut self,
        b: &mut Builder,
        op: Op,
        source: Value,
        locate: impl Fn(&mut Builder, usize, &[Value]) -> Registers,
    ) -> Registers {
        let (layout, buffer, stored) = (self.own_layout(op), self.buffer(source), self.layout(source));
        let along = |axis| {
            Matrix::identity(stored.shape().axis_bits(axis))
                .map(|bit| buffer.offsets.apply(bit << stored.shape().shift(axis)))
        };
        let element = |(register, index)| {
            let own: Registers =
                (0..layout.shape().rank()).map(|axis| self.thread.coordinate(b, &layout, index, axis)).collect();
            let mut offset = self.thread.int(b, 0);
            for (axis, coordinate) in locate(b, register, &own).into_iter().enumerate() {
                let part = thread::apply(b, &along(axis), coordinate);
                offset = b.xori(offset, part);
            }
            let (is_element, zero) = (self.thread.is_element(b, &layout, index), self.thread.int(b, 0));
            let offset = thread::select(b, is_element, offset, zero);
            let address = b.value(llvm::GetElementPtr::new(b, buffer.address, offset, buffer.element));
            b.value(llvm::Load::new(address, buffer.element, element_bytes(buffer.element).into()))
        };
        layout.registers().enumerate().map(element).collect()
    }
}
