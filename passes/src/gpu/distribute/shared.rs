//! Reading and writing shared memory, with the instructions that a [`Transfer`] finds.

use tegula_dialects::arith::Build;
use tegula_dialects::{gpu, llvm, ptx};
use tegula_ir::{Builder, Op, Type, Value};

use super::super::conversions::means;
use super::super::encoding::{self, element_bytes};
use super::super::scratch::part_bytes;
use super::{Distributor, Registers, scalar_type, thread, words};
use crate::layout::{Instruction, Layout, Matrix, Staging, Transfer};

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

/// Groups the registers of `layout` into vectors, in which `steps` takes an element's position to its index.
pub(super) fn vectors(layout: &Layout, steps: &Matrix) -> Vec<Vector> {
    let members = |index| (0..1 << steps.bits()).map(|step| layout.register_of(index | steps.apply(step))).collect();
    let firsts = layout.registers().filter(|index| index & steps.support() == 0);
    firsts.map(|index| Vector { index, registers: members(index) }).collect()
}

impl Vector {
    /// The vector's elements among a tile's `registers`.
    pub(super) fn among(&self, registers: &[Value]) -> Registers {
        self.registers.iter().map(|&register| registers[register]).collect()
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

    /// The address of the element at `index`, xor-ed with the thread's image under `threads`, and with `shift` xor-ed into
    /// its offset. It is a pointer, which many indices share, and a number of bytes for the instruction to add.
    pub(super) fn shared_address(
        &mut self,
        b: &mut Builder,
        buffer: &Buffer,
        threads: &Matrix,
        index: u32,
        shift: Option<Bits>,
    ) -> (Value, i32) {
        let scale = element_bytes(buffer.element).ilog2();
        let threads = threads.map(|index| buffer.offsets.apply(index) << scale);
        let (mut start, mut varying) = (self.thread.image(b, &threads), threads.support());
        if let Some(Bits { value, support }) = shift {
            let places = self.thread.int(b, scale);
            let bytes = b.shli(value, places);
            (start, varying) = (b.xori(start, bytes), varying | support << scale);
        }
        // Only the bits that vary at run time need an exclusive or. The others are added, which is free in an address.
        let offset = buffer.offsets.apply(index) << scale;
        if offset & varying != 0 {
            let flipped = self.thread.int(b, offset & varying);
            start = b.xori(start, flipped);
        }
        (b.value(llvm::GetElementPtr::new(b, buffer.address, start, Type::I8)), (offset & !varying) as i32)
    }

    /// Writes a tile's `registers` from the warps in which `by` is true. Lanes that hold copies all write them.
    pub(super) fn write(&mut self, b: &mut Builder, buffer: &Buffer, layout: &Layout, registers: &[Value], by: Value) {
        let transfer = Transfer::best(layout, &buffer.offsets, means(buffer.element, self.target.has_stmatrix()), 0);
        let Instruction::Matrices { transposed } = transfer.instruction else {
            return self.write_vectors(b, buffer, layout, registers, by);
        };
        thread::guarded(b, by, &[], |b| {
            for vector in vectors(layout, &transfer.members) {
                let (address, offset) = self.shared_address(b, buffer, &transfer.addresses, vector.index, None);
                let values = words::pack(b, &vector.among(registers));
                b.build(ptx::StoreMatrices { address, offset, transposed, values });
            }
            Vec::new()
        });
    }

    /// Writes a tile's `registers` from the threads in which `by` is true.
    fn write_vectors(&mut self, b: &mut Builder, buffer: &Buffer, layout: &Layout, registers: &[Value], by: Value) {
        let transfer = Transfer::best(layout, &buffer.offsets, means(buffer.element, false), 0);
        for vector in vectors(layout, &transfer.members) {
            let place = self.shared_address(b, buffer, &transfer.addresses, vector.index, None);
            words::store(b, place, by, &vector.among(registers));
        }
    }

    /// Reads the registers of `layout`, which may hold only part of the tile, with `shift` xor-ed into every offset.
    pub(super) fn read(&mut self, b: &mut Builder, buffer: &Buffer, layout: &Layout, shift: Option<Bits>) -> Registers {
        self.read_at(b, buffer, layout, 0, shift)
    }

    /// [Reads](Self::read) with `origin` xor-ed into every index.
    pub(super) fn read_at(
        &mut self,
        b: &mut Builder,
        buffer: &Buffer,
        layout: &Layout,
        origin: u32,
        shift: Option<Bits>,
    ) -> Registers {
        let (element, foreign) =
            (buffer.element, buffer.offsets.apply(origin) | shift.map_or(0, |shift| shift.support));
        let transfer = Transfer::best(layout, &buffer.offsets, means(element, true), foreign);
        let (vectors, length) = (vectors(layout, &transfer.members), 1 << transfer.members.bits());
        let read = |vector: &Vector| {
            let (address, offset) = self.shared_address(b, buffer, &transfer.addresses, vector.index ^ origin, shift);
            let Instruction::Matrices { transposed } = transfer.instruction else {
                return words::load(b, (address, offset), element, length);
            };
            let count = words::per_word(element);
            let results = vec![words::vector_type(element, count); length / count];
            let loaded = b.values(ptx::LoadMatrices { address, offset, transposed, results });
            words::unpack(b, &loaded)
        };
        in_order(&vectors, vectors.iter().flat_map(read))
    }

    /// Passes `tiles` through the op's scratch space, from the first holder of each element in one layout to all its
    /// holders in another. They share one barrier.
    pub(super) fn exchange(
        &mut self,
        b: &mut Builder,
        op: Op,
        from: &Layout,
        to: &Layout,
        tiles: &[Registers],
    ) -> Vec<Registers> {
        let mut offset = encoding::offset(self.ir, op).expect("checked to have a buffer");
        let (is_first, mut buffers) = (self.thread.lacks(b, from.threads().free_bits()), Vec::new());
        for tile in tiles {
            let element = b.ty(tile[0]);
            let staging = Staging::between((from, means(element, false)), (to, means(element, true)), u32::MAX);
            let buffer = Buffer { address: self.thread.buffer(b, offset), element, offsets: staging.offsets };
            offset += part_bytes(from, element);
            self.write_vectors(b, &buffer, from, tile, is_first);
            buffers.push(buffer);
        }
        b.build(gpu::Barrier {});
        buffers.iter().map(|buffer| self.read(b, buffer, to, None)).collect()
    }
}
