//! Moving tiles through shared memory, and from one layout to another.

use tegula_dialects::arith::Build;
use tegula_dialects::{gpu, llvm, simt, vector};
use tegula_ir::{Builder, Op, Result, Type, Value};

use super::super::coalesce::VECTOR_BYTES;
use super::super::encoding::{self, element_bytes};
use super::super::scratch::part_bytes;
use super::{Distributor, Registers, scalar_type, thread};
use crate::layout::{Conversion, Input, Layout, Matrix, Route};

/// A tile in shared memory.
pub(super) struct Buffer {
    pub(super) address: Value,
    pub(super) element: Type,
    /// From the index of an element to its offset.
    pub(super) offsets: Matrix,
}

/// A number that is known only at run time, with the bits that it may have.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    pub(super) value: Value,
    pub(super) support: u32,
}

/// The registers that one instruction moves.
pub(super) struct Vector {
    /// The index of the first element.
    pub(super) index: u32,
    pub(super) registers: Vec<usize>,
}

/// Groups the registers of `layout` into vectors, in which `steps` takes an element's position to its index. A vector is
/// as long as `steps` and the `element` type allow.
pub(super) fn vectors(layout: &Layout, steps: &Matrix, element: Type) -> Vec<Vector> {
    let is_packable = element != Type::I1 && llvm::address_space(element).is_none();
    let limit = if is_packable { VECTOR_BYTES / element_bytes(element) } else { 1 };
    let steps: Matrix = steps.columns().take(limit.ilog2() as usize).collect();
    let members = |index| (0..1 << steps.bits()).map(|step| layout.register_of(index | steps.apply(step))).collect();
    let firsts = layout.registers().filter(|index| index & steps.support() == 0);
    firsts.map(|index| Vector { index, registers: members(index) }).collect()
}

impl Vector {
    /// The type to move, and its size, which is also its alignment.
    pub(super) fn ty(&self, element: Type) -> (Type, i64) {
        let length = self.registers.len() as i64;
        (
            if length == 1 { element } else { Type::vector(&[length], element) },
            length * i64::from(element_bytes(element)),
        )
    }

    /// The vector's elements among a tile's `registers`, as one value.
    pub(super) fn pack(&self, b: &mut Builder, registers: &[Value]) -> Value {
        let elements: Registers = self.registers.iter().map(|&register| registers[register]).collect();
        let result = self.ty(b.ty(elements[0])).0;
        if let [only] = elements[..] { only } else { b.value(vector::FromElements { elements, result }) }
    }

    /// The elements of a value of the vector's [type](Self::ty).
    pub(super) fn unpack(&self, b: &mut Builder, packed: Value) -> Registers {
        let length = self.registers.len() as i64;
        let extract = |position| b.value(vector::Extract::at(b, packed, &[position]));
        if length == 1 { vec![packed] } else { (0..length).map(extract).collect() }
    }
}

/// A tile's registers in order, from the elements of each of its `vectors`.
pub(super) fn in_order(vectors: &[Vector], elements: impl IntoIterator<Item = Value>) -> Registers {
    let mut placed: Vec<(&usize, Value)> = vectors.iter().flat_map(|vector| &vector.registers).zip(elements).collect();
    placed.sort_by_key(|&(register, _)| register);
    placed.into_iter().map(|(_, value)| value).collect()
}

impl Distributor<'_> {
    /// The buffer of a tile that has a shared layout.
    pub(super) fn buffer(&self, tile: Value) -> Buffer {
        Buffer {
            address: self.register(tile, 0),
            element: scalar_type(self.ir.ty(tile)),
            offsets: self.layout(tile).inverse(),
        }
    }

    /// The address of each vector that the thread has in `layout`, with `shift` xor-ed into every offset.
    fn locate(
        &mut self,
        b: &mut Builder,
        buffer: &Buffer,
        layout: &Layout,
        shift: Option<Bits>,
    ) -> (Vec<Vector>, Registers) {
        let (threads, registers) = (layout.threads().then(&buffer.offsets), layout.bases(Input::Register));
        let shifted = shift.map_or(0, |shift| shift.support);
        let run_bits = layout.contiguity_in(&buffer.offsets).ilog2().min(shifted.trailing_zeros());
        let step = |bit: u32| registers.columns().find(|&basis| buffer.offsets.apply(basis) == 1 << bit);
        let vectors = vectors(layout, &(0..run_bits).filter_map(step).collect(), buffer.element);
        let first = self.thread.image(b, &threads);
        let first = shift.map_or(first, |shift| b.xori(first, shift.value));
        // Only the bits that vary at run time need an exclusive or. The others are added, which is free in an address.
        let varying = threads.support() | shifted;
        let mut address = |vector: &Vector| {
            let offset = buffer.offsets.apply(vector.index);
            let [flipped, added] = [offset & varying, offset & !varying].map(|bits| self.thread.int(b, bits));
            let start = b.xori(first, flipped);
            [start, added]
                .into_iter()
                .fold(buffer.address, |base, by| b.value(llvm::GetElementPtr::new(b, base, by, buffer.element)))
        };
        let addresses = vectors.iter().map(&mut address).collect();
        (vectors, addresses)
    }

    /// Threads that hold copies all write them, which is no race and needs no branch.
    fn write(&mut self, b: &mut Builder, buffer: &Buffer, layout: &Layout, registers: &[Value], by: Value) {
        let (vectors, addresses) = self.locate(b, buffer, layout, None);
        thread::guarded(b, by, &[], |b| {
            for (vector, address) in vectors.iter().zip(addresses) {
                let packed = vector.pack(b, registers);
                b.build(llvm::Store::new(packed, address, vector.ty(buffer.element).1));
            }
            Vec::new()
        });
    }

    pub(super) fn read(&mut self, b: &mut Builder, buffer: &Buffer, layout: &Layout, shift: Option<Bits>) -> Registers {
        let (vectors, addresses) = self.locate(b, buffer, layout, shift);
        let read = |(vector, address): (&Vector, Value)| {
            let (ty, alignment) = vector.ty(buffer.element);
            let packed = b.value(llvm::Load::new(address, ty, alignment));
            vector.unpack(b, packed)
        };
        in_order(&vectors, vectors.iter().zip(addresses).flat_map(read))
    }

    /// Passes `tiles` through the op's scratch space, from the first holder of each element in one layout to all its
    /// holders in another.
    pub(super) fn exchange(
        &mut self,
        b: &mut Builder,
        op: Op,
        from: &Layout,
        to: &Layout,
        tiles: &[Registers],
    ) -> Vec<Registers> {
        // The buffer is in the order that its readers have it, so that they read whole vectors.
        let order: Matrix =
            to.bases(Input::Register).beside(&to.threads()).columns().filter(|&basis| basis != 0).collect();
        let offsets =
            Matrix::identity(to.shape().bits()).map(|bit| order.position(bit).map_or(0, |position| 1 << position));
        let mut offset = encoding::offset(self.ir, op).expect("checked to have a buffer");
        let (is_first, mut buffers) = (self.thread.lacks(b, from.threads().free_bits()), Vec::new());
        for tile in tiles {
            let buffer =
                Buffer { address: self.thread.buffer(b, offset), element: b.ty(tile[0]), offsets: offsets.clone() };
            offset += part_bytes(from, buffer.element);
            self.write(b, &buffer, from, tile, is_first);
            buffers.push(buffer);
        }
        b.build(gpu::Barrier {});
        buffers.iter().map(|buffer| self.read(b, buffer, to, None)).collect()
    }

    pub(super) fn convert(&mut self, b: &mut Builder, op: Op, convert: &simt::Convert) -> Result<Registers> {
        let (from, to) = (self.layout(convert.source), self.layout(self.ir.result(op)));
        let registers = self.flattened(&[convert.source]);
        match (from.is_shared(), to.is_shared(), encoding::offset(self.ir, op)) {
            (true, false, _) => Ok(self.read(b, &self.buffer(convert.source), &to, None)),
            (false, true, Some(offset)) => {
                let buffer = Buffer {
                    address: self.thread.buffer(b, offset),
                    element: scalar_type(convert.result),
                    offsets: to.inverse(),
                };
                let everyone = self.thread.truth(b, true);
                self.write(b, &buffer, &from, &registers, everyone);
                Ok(vec![buffer.address])
            }
            (false, false, _) if Conversion::between(&from, &to).route() != Route::Shared => {
                Ok(self.permute(b, &registers, &Conversion::between(&from, &to)))
            }
            _ => Err(self.ir.error(op, "this conversion must be made in two: to a shared layout, and from it")),
        }
    }

    /// Carries out a conversion in which no element leaves its warp.
    fn permute(&mut self, b: &mut Builder, old: &[Value], conversion: &Conversion) -> Registers {
        let (by_thread, width) =
            (self.thread.image(b, &conversion.partner_by_thread), self.thread.int(b, gpu::WARP_SIZE));
        let fetch = |register| {
            let mut partner = self.thread.int(b, conversion.partner.apply(register));
            if conversion.partner_by_thread.support() != 0 {
                partner = b.xori(by_thread, partner);
            }
            let source = conversion.register.apply(register);
            let option =
                &mut |b: &mut Builder, own: u32| thread::shuffle(b, old[(source ^ own) as usize], partner, width);
            self.thread.choose(b, &conversion.register_by_thread, option)
        };
        (0..1 << conversion.register.bits()).map(fetch).collect()
    }
}
