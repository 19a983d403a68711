//! Asynchronous copies: each thread's share of a tile of pointers, and one thread's bulk copies of a view.

use tegula_dialects::arith::{self, Build, IntPredicate};
use tegula_dialects::gpu::{TensorMap, WARP_SIZE};
use tegula_dialects::scf::Build as _;
use tegula_dialects::simt::{self, Await, BulkRead, BulkWrite, CopyTile, Expect};
use tegula_dialects::tile::View;
use tegula_dialects::{llvm, nvvm, ptx};
use tegula_ir::{Builder, Op, Result, Type, Value};

use super::super::buffers::{SIGNAL_BYTES, is_alias, tile_bytes};
use super::super::coalesce::Run;
use super::super::encoding::{self, element_bytes, is_shared, layout_of};
use super::super::maps::{DISTANCE_FIELDS, Mapped};
use super::super::pipeline::{keeps_run, runs_once};
use super::shared::{Buffer, Vector};
use super::thread::{guarded, reinterpret};
use super::{Distributor, Registers, plain};

/// A coordinate that is outside the map of one element that stands in for an empty view, and is aligned on any axis.
const OUTSIDE: u32 = 256;

/// The operands of the copy of one box.
struct Piece {
    map: Value,
    coordinates: Vec<Value>,
    buffer: Value,
}

impl Distributor<'_> {
    /// Emits an op on rings or signals, if it is one.
    pub(super) fn copy_op(&mut self, b: &mut Builder, op: Op) -> Result<Option<Registers>> {
        let ir = self.ir;
        macro_rules! lower {
            ($($kind:ty => |$fields:pat_param| $lowering:expr,)*) => {$(
                if let Some($fields) = ir.get::<$kind>(op) {
                    return Ok(Some($lowering));
                }
            )*};
        }
        let fence = nvvm::ProxyFence { kind: nvvm::Proxy::AsyncShared, space: Some(nvvm::SharedSpace::Block) };
        lower! {
            View => |_| Vec::new(),
            simt::Window => |window| self.flattened(&[window.pointer]),
            simt::Ring => |_| vec![self.own_buffer(b, op)],
            simt::Slot => |slot| vec![self.entry(b, slot.ring, slot.slot)],
            CopyTile => |copy| self.copy(b, op, &copy)?,
            simt::Commit => |_| b.values(nvvm::CommitCopies {}),
            simt::Wait => |wait| b.values(nvvm::WaitCopies { pending: wait.pending as i32 }),
            simt::Signals => |signals| self.signals(b, op, signals.result)?,
            Expect => |_| self.bulk_reads(b, op)?,
            BulkRead => |_| self.bulk_reads(b, op)?,
            Await => |wait| self.wait(b, &wait),
            simt::Release => |release| self.release(b, release.signals)?,
            BulkWrite => |write| self.bulk_write(b, op, &write)?,
            simt::Fence => |_| b.values(fence),
        }
        Ok(is_alias(ir, op).then(|| self.flattened(&ir.operands(op)[..1])))
    }

    fn own_buffer(&mut self, b: &mut Builder, op: Op) -> Value {
        self.thread.buffer(b, encoding::offset(self.ir, op).expect("checked to have a buffer"))
    }

    fn moved(&mut self, b: &mut Builder, address: Value, bytes: u32) -> Value {
        let bytes = self.thread.int(b, bytes);
        b.value(llvm::GetElementPtr::new(b, address, bytes, Type::I8))
    }

    /// The address of a slot of a ring, or of its signal.
    fn entry(&mut self, b: &mut Builder, entries: Value, slot: Value) -> Value {
        let size = simt::ring_parts(self.ir.ty(entries)).map_or(SIGNAL_BYTES, |(_, tile)| tile_bytes(tile));
        let size = self.thread.int(b, size);
        let offset = b.muli(self.register(slot, 0), size);
        b.value(llvm::GetElementPtr::new(b, self.register(entries, 0), offset, Type::I8))
    }

    fn copy(&mut self, b: &mut Builder, op: Op, copy: &CopyTile) -> Result<Registers> {
        let (_, tile) = simt::ring_parts(self.ir.ty(copy.ring)).expect("verified to be a ring");
        let (held, stored) = (self.layout(copy.pointer), layout_of(tile, 1));
        let run = Run::recorded(self.ir, op, &held).unwrap_or(Run { axis: 0, length: 1 });
        let size = (run.length * element_bytes(tile)) as usize;
        let is_masked_alike = copy.mask.is_none_or(|mask| self.layout(mask) == held);
        if !matches!(size, 4 | 8 | 16) || held.is_shared() || !is_masked_alike || !keeps_run(&stored, run) {
            return Err(self.ir.error(op, "a copy must move runs of 4, 8 or 16 bytes, which its ring keeps together"));
        }
        let buffer =
            Buffer { address: self.entry(b, copy.ring, copy.slot), element: tile.element(), offsets: stored.inverse() };
        let is_first = self.thread.lacks(b, held.threads().free_bits());
        Ok(guarded(b, is_first, &[], |b| {
            for Vector { index, registers } in self.global_vectors(op, &held) {
                let (destination, destination_offset) = self.shared_address(b, &buffer, &held.threads(), index, None);
                let (source, source_offset) = self.global_address(op, copy.pointer, index);
                let mut predicate = self.thread.is_element(b, &held, index);
                if let Some(mask) = copy.mask {
                    predicate = self.thread.both(b, predicate, self.register(mask, registers[0]));
                }
                b.build(ptx::CopyAsync { size, source, source_offset, destination, destination_offset, predicate });
            }
            Vec::new()
        }))
    }

    /// Has one thread run `build`. It is the same thread each time.
    fn by_one_thread(
        &mut self,
        b: &mut Builder,
        build: impl FnOnce(&mut Self, &mut Builder) -> Result,
    ) -> Result<Registers> {
        let (is_first_warp, mut outcome) = (self.thread.lacks(b, (self.resources.warps - 1) * WARP_SIZE), Ok(()));
        // `ptxas` knows that an elected lane is alone, and so needs no loop to make its operands uniform.
        let is_elected = b.value(nvvm::Elect {});
        let is_chosen = b.andi(is_elected, is_first_warp);
        b.if_then(is_chosen, |b| outcome = build(self, b));
        outcome.map(|()| Vec::new())
    }

    fn each_signal(&mut self, b: &mut Builder, first: Value, signals: Type) -> Registers {
        (0..simt::signal_count(signals).unwrap_or(0)).map(|slot| self.moved(b, first, slot * SIGNAL_BYTES)).collect()
    }

    fn signals(&mut self, b: &mut Builder, op: Op, ty: Type) -> Result<Registers> {
        let (first, count) = (self.own_buffer(b, op), self.thread.int(b, 1));
        self.by_one_thread(b, |this, b| {
            this.each_signal(b, first, ty)
                .into_iter()
                .for_each(|barrier| _ = b.build(nvvm::MbarrierInit { barrier, count }));
            Ok(())
        })?;
        Ok(vec![first])
    }

    fn release(&mut self, b: &mut Builder, signals: Value) -> Result<Registers> {
        self.by_one_thread(b, |this, b| {
            let barriers = this.each_signal(b, this.register(signals, 0), this.ir.ty(signals));
            barriers.into_iter().for_each(|barrier| _ = b.build(nvvm::MbarrierInvalidate { barrier }));
            Ok(())
        })
    }

    fn wait(&mut self, b: &mut Builder, wait: &Await) -> Registers {
        let barrier = self.entry(b, wait.signals, wait.slot);
        b.values(ptx::MbarrierWait { barrier, parity: self.register(wait.parity, 0) })
    }

    /// Emits a row of announcements and bulk reads at its first op, so that they share one branch.
    fn bulk_reads(&mut self, b: &mut Builder, first: Op) -> Result<Registers> {
        let ir = self.ir;
        let is_member = |&op: &Op| ir.is::<Expect>(op) || ir.is::<BulkRead>(op);
        if ir.previous_op(first).is_some_and(|op| is_member(&op)) {
            return Ok(Vec::new());
        }
        self.by_one_thread(b, |this, b| {
            for op in std::iter::successors(Some(first), |&op| ir.next_op(op)).take_while(is_member) {
                b.locate(plain(ir.location(op)));
                if let Some(Expect { signals, slot, bytes }) = ir.get(op) {
                    let (barrier, bytes) = (this.entry(b, signals, slot), this.thread.int(b, bytes as u32));
                    b.build(nvvm::MbarrierExpect { barrier, bytes });
                } else if let Some(read) = ir.get(op) {
                    this.bulk_read(b, op, &read)?;
                }
            }
            Ok(())
        })
    }

    fn bulk_read(&mut self, b: &mut Builder, op: Op, read: &BulkRead) -> Result {
        let (_, tile) = simt::ring_parts(self.ir.ty(read.ring)).expect("verified to be a ring");
        let [slot, barrier] = [read.ring, read.signals].map(|entries| self.entry(b, entries, read.slot));
        for Piece { map, coordinates, buffer } in self.pieces(b, op, &read.offsets, tile, slot)? {
            b.build(ptx::BulkLoad { map, coordinates, buffer, barrier });
        }
        Ok(())
    }

    fn bulk_write(&mut self, b: &mut Builder, op: Op, write: &BulkWrite) -> Result<Registers> {
        self.by_one_thread(b, |this, b| {
            let (tile, start) = (this.ir.ty(write.value), this.register(write.value, 0));
            for Piece { map, coordinates, buffer } in this.pieces(b, op, &write.offsets, tile, start)? {
                b.build(ptx::BulkStore { buffer, map, coordinates });
            }
            // In a loop, the next write may be of the same elements.
            b.build(ptx::BulkDrain { read: runs_once(this.ir, op) });
            Ok(())
        })
    }

    /// The boxes of a bulk copy between the op's view and the `tile` at `buffer`.
    fn pieces(&mut self, b: &mut Builder, op: Op, offsets: &[Value], tile: Type, buffer: Value) -> Result<Vec<Piece>> {
        let view = self.ir.def::<View>(self.ir.operands(op)[0]).filter(|_| is_shared(tile));
        let Some((mapped, view)) = view.and_then(|view| Some((Mapped::new(self.ir, &view, tile)?, view))) else {
            return Err(self.ir.error(op, "the host cannot build a tensor map for this view and this layout"));
        };
        let (first, map) = (self.corner(b, &view, &mapped, offsets), self.map_parameter(b, &mapped.map));
        let bytes = tile_bytes(tile) / mapped.corners.len() as u32;
        let piece = |(number, corner): (u32, &Vec<u32>)| {
            let mut coordinates = first.clone();
            for (coordinate, &step) in coordinates.iter_mut().zip(corner) {
                let step = self.thread.int(b, step);
                *coordinate = b.addi(*coordinate, step);
            }
            Piece { map, coordinates, buffer: self.moved(b, buffer, number * bytes) }
        };
        Ok((0..).zip(&mapped.corners).map(piece).collect())
    }

    /// The parameter for a map, which is added if the kernel does not have it yet.
    fn map_parameter(&mut self, b: &mut Builder, map: &TensorMap) -> Value {
        if let Some(&(_, known)) = self.maps.iter().find(|(other, _)| other == map) {
            return known;
        }
        let entry = self.blocks[&self.ir.entry(self.ir.function_body().expect("a kernel has a body"))];
        let parameter = b.add_argument(entry, llvm::ptr());
        self.maps.push((map.clone(), parameter));
        parameter
    }

    /// The coordinates in the map of the tile at `offsets`.
    fn corner(&mut self, b: &mut Builder, view: &View, mapped: &Mapped, offsets: &[Value]) -> Registers {
        let mut coordinates: Registers =
            mapped.axes.iter().map(|&axis| narrow(b, self.register(offsets[axis], 0))).collect();
        let (zero, mut is_empty) = (self.thread.zero(b, Type::I64), self.thread.truth(b, false));
        for &size in &view.shape {
            let is_flat = b.cmpi(IntPredicate::Sle, self.register(size, 0), zero);
            is_empty = b.ori(is_empty, is_flat);
        }
        // Any one coordinate can take the box outside, but those of an empty view's base may be poison.
        let mut exposed = coordinates.len() - 1;
        if let Some(origin) = mapped.origin {
            let [base, origin] =
                [view.base, origin].map(|pointer| reinterpret(b, self.register(pointer, 0), Type::I64));
            let distance = b.subi(base, origin);
            exposed += 1;
            for (lowest, bits) in DISTANCE_FIELDS {
                let [places, mask] = [lowest.into(), (1 << bits) - 1].map(|number| b.int(Type::I64, number));
                let shifted = b.shrui(distance, places);
                let field = b.andi(shifted, mask);
                coordinates.push(b.cast_int(field, Type::I32));
            }
        }
        let outside = self.thread.int(b, OUTSIDE);
        coordinates[exposed..].iter_mut().for_each(|coordinate| *coordinate = b.select(is_empty, outside, *coordinate));
        coordinates
    }
}

/// An offset in 32 bits. One that does not fit stays outside every map.
fn narrow(b: &mut Builder, offset: Value) -> Value {
    if b.def::<arith::ExtSI>(offset).is_some_and(|widened| b.ty(widened.operand).width() <= Some(32)) {
        return b.cast_int(offset, Type::I32);
    }
    let [least, greatest] = [-TensorMap::SIZE_LIMIT, TensorMap::SIZE_LIMIT].map(|bound| b.int(Type::I64, bound));
    let raised = b.maxsi(offset, least);
    let clamped = b.minsi(raised, greatest);
    b.cast_int(clamped, Type::I32)
}
