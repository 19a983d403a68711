//! The bytes that one bulk copy moves, and the moving of them.

use std::ops::Range;

use super::reduce::Reduction;
use super::{Fill, Swizzle, TensorElement, device_map, mbarrier};
use crate::fault::FaultKind;
use crate::machine::{Actor, Context, Outcome};

/// What one thread's copy moves. In shared memory the rows follow one another, and are then swizzled.
pub(super) struct Plan {
    /// For each row, the part that exists in global memory: its address there, and its bytes in the row.
    rows: Vec<(u64, Range<usize>)>,
    row_bytes: usize,
    pub element: TensorElement,
    swizzle: Swizzle,
    fill: Fill,
    shared_alignment: usize,
}

impl Plan {
    pub fn of_bytes(context: &Context, lane: usize, address: u64, bytes: usize) -> Outcome<Self> {
        context.check_alignment(lane, address, 16)?;
        if !bytes.is_multiple_of(16) {
            let message = format!("a bulk copy of {bytes} bytes, which is not a multiple of 16");
            return Err(context.fault(FaultKind::Misaligned, lane, message));
        }
        let (element, swizzle, fill) = (TensorElement::U8, Swizzle::None, Fill::Zero);
        Ok(Self { rows: vec![(address, 0..bytes)], row_bytes: bytes, element, swizzle, fill, shared_alignment: 16 })
    }

    pub fn of_box(context: &Context, lane: usize, map: u64, corner: &[i32], storing: bool) -> Outcome<Self> {
        let map = device_map::fetch(context, lane, map)?;
        let (rank, row_bytes, start) =
            (map.sizes.len(), map.row_bytes(), i64::from(corner[0]) * map.element.bytes() as i64);
        let (kind, message) = if rank != corner.len() {
            (FaultKind::Undefined, format!("a copy of rank {} names a tensor map of rank {rank}", corner.len()))
        } else if start % 16 != 0 {
            (FaultKind::Misaligned, format!("a box starts {start} bytes into its rows, which is not a multiple of 16"))
        } else if storing && corner.iter().any(|&coordinate| coordinate < 0) {
            (FaultKind::Undefined, format!("a bulk store has a negative coordinate in {corner:?}"))
        } else if map.box_bytes() > 1 << 18 {
            (FaultKind::OutOfBounds, format!("a box of {} bytes is larger than shared memory", map.box_bytes()))
        } else if map.swizzle != Swizzle::None && row_bytes < map.swizzle.width() as usize {
            (FaultKind::Limit, "the simulator does not support a box that is narrower than its swizzle".to_owned())
        } else {
            let (rows, element, swizzle, fill) = (map.rows(corner).collect(), map.element, map.swizzle, map.fill);
            return Ok(Self { rows, row_bytes, element, swizzle, fill, shared_alignment: 128 });
        };
        Err(context.fault(kind, lane, message))
    }

    fn bytes(&self) -> usize {
        self.rows.len() * self.row_bytes
    }

    /// Checks the side in shared memory, counts both sides, and gives the actor of the accesses to shared memory.
    fn begin(&self, context: &mut Context, lane: usize, shared: u64, access: &str) -> Outcome<Actor> {
        context.check_alignment(lane, shared, self.shared_alignment)?;
        let actor = context.actor(1 << lane).within(context.block.order.begin_operation()).through_async_proxy();
        context.check_shared_bounds(actor, shared, self.bytes(), access)?;
        let present = self.rows.iter().filter(|(_, part)| !part.is_empty());
        let mut sectors: Vec<u64> =
            present.flat_map(|(at, part)| at / 32..at.saturating_add(part.len() as u64).div_ceil(32)).collect();
        sectors.sort_unstable();
        sectors.dedup();
        context.counters().global_sectors += sectors.len() as u64;
        context.counters().shared_wavefronts += self.bytes().div_ceil(128) as u64;
        Ok(actor)
    }

    /// The shared address of each 16 bytes.
    fn cells(&self, shared: u64) -> impl Iterator<Item = u64> {
        (shared as u32..).step_by(16).map(|address| self.swizzle.apply(address).into())
    }

    pub fn load(&self, context: &mut Context, lane: usize, shared: u64, barrier: u64) -> Outcome {
        let actor = self.begin(context, lane, shared, "write")?;
        // The NaN is one in every float type.
        let mut data = if self.fill == Fill::Nan { [0xf7, 0x7f] } else { [0; 2] }.repeat(self.bytes() / 2);
        for (index, (address, part)) in self.rows.iter().enumerate().filter(|(_, (_, part))| !part.is_empty()) {
            let row = &mut data[index * self.row_bytes..][part.clone()];
            context.read_global(lane, *address, row)?;
            context.watch_bulk(actor, *address, row.len(), false)?;
            if matches!(self.element, TensorElement::TF32 | TensorElement::TF32Ftz) {
                row.as_chunks_mut().0.iter_mut().for_each(round_to_tf32);
            }
        }
        for (cell, &bytes) in self.cells(shared).zip(data.as_chunks().0) {
            context.write_async(actor, cell, bytes)?;
        }
        mbarrier::update(context, lane, barrier, |barrier, order| {
            if let Some(operation) = actor.operation {
                order.complete_on(operation, actor.lanes, barrier.signal, &mut barrier.gathered);
            }
            barrier.unwaited = Some((actor, barrier.phase));
            barrier.receive(self.bytes() as u64)
        })
    }

    pub fn store(&self, context: &mut Context, lane: usize, shared: u64, reduction: Option<Reduction>) -> Outcome {
        if let Some(reduction) = reduction.filter(|reduction| !reduction.takes(self.element)) {
            let message = format!("there is no bulk reduction {reduction:?} of {:?} elements", self.element);
            return Err(context.fault(FaultKind::Undefined, lane, message));
        }
        let reader = self.begin(context, lane, shared, "read")?;
        let writer = Actor { strong: reduction.is_some(), ..reader.within(context.block.order.begin_operation()) };
        for (index, (address, part)) in self.rows.iter().enumerate().filter(|(_, (_, part))| !part.is_empty()) {
            // The hardware clips in whole cells, so it overwrites what follows a row that ends inside one.
            let mut row = Vec::with_capacity(self.row_bytes);
            for cell in self.cells(shared + (index * self.row_bytes) as u64).take(part.len().div_ceil(16)) {
                row.extend(context.read_async(reader, cell)?);
            }
            if let Some(reduction) = reduction {
                let terms = row.clone();
                context.read_global(lane, *address, &mut row)?;
                reduction.combine(self.element, &mut row, &terms);
            }
            context.write_global(lane, *address, &row)?;
            context.watch_bulk(writer, *address, row.len(), true)?;
        }
        let stores = &mut context.warp.asynchronous.stores;
        for (groups, actor) in [(&mut stores.reads, reader), (&mut stores.writes, writer)] {
            actor.operation.into_iter().for_each(|operation| groups.add(operation, actor.lanes));
        }
        stores.last = reader;
        Ok(())
    }
}

/// To the nearest, with ties to even.
fn round_to_tf32(bytes: &mut [u8; 4]) {
    let bits = u32::from_le_bytes(*bytes);
    if f32::from_bits(bits).is_finite() {
        *bytes = ((bits + 0xfff + (bits >> 13 & 1)) & !0x1fff).to_le_bytes();
    }
}
