//! A block's shared memory, with every access checked for bounds, initialisation and races.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::shadow::{CELL, Cell, Ordinary};
use super::{Actor, Clock, Context, Outcome, Stop};
use crate::fault::FaultKind;

/// Where a kernel's shared variables lie.
#[derive(Default)]
pub(crate) struct SharedLayout {
    regions: Vec<(Range<u64>, String)>,
}

impl SharedLayout {
    /// As on hardware, which keeps the first kilobyte for itself. It also makes null an error.
    const START: u64 = 1024;
    /// Lies between variables, to catch overruns without moving any to other banks.
    const GAP: u64 = 128;

    /// Adds a variable, and gives its address.
    pub fn add(&mut self, name: String, bytes: u64, alignment: u64) -> u64 {
        let start = self.regions.last().map_or(Self::START, |(last, _)| last.end + Self::GAP);
        let start = start.next_multiple_of(alignment);
        self.regions.push((start..start + bytes, name));
        start
    }

    pub fn end(&self) -> u64 {
        self.regions.last().map_or(0, |(last, _)| last.end)
    }

    #[inline]
    fn nearest(&self, address: u64) -> Option<&(Range<u64>, String)> {
        match &self.regions[..] {
            [only] => Some(only),
            regions => regions.get(regions.partition_point(|(range, _)| range.start <= address).saturating_sub(1)),
        }
    }

    #[inline]
    fn holds(&self, address: u64, bytes: usize) -> bool {
        let is_inside = |range: &Range<u64>| range.contains(&address) && bytes as u64 <= range.end - address;
        self.nearest(address).is_some_and(|(range, _)| is_inside(range))
    }

    /// Names an address for a message.
    pub fn describe(&self, address: u64) -> String {
        match self.nearest(address) {
            Some((range, name)) => format!("offset {} of {name}", address.wrapping_sub(range.start) as i64),
            None => format!("shared address {address:#x}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Shared {
    bytes: Vec<u8>,
    cells: Vec<Cell>,
    /// What atomic writes have released, by address.
    pub released: FxHashMap<u64, Clock>,
}

impl Shared {
    pub(super) fn reset(&mut self, layout: &SharedLayout) {
        let cells = (layout.end() as usize).div_ceil(CELL);
        self.bytes.clear();
        self.bytes.resize(cells * CELL, 0);
        self.cells.iter_mut().for_each(Cell::clear);
        self.cells.resize_with(cells, Cell::default);
        self.released.clear();
    }

    /// The latest ordinary accesses to the aligned 16 bytes that hold `address`.
    #[inline]
    pub fn last_ordinary(&self, address: u64) -> Ordinary {
        self.cells.get(address as usize / CELL).map_or_else(Ordinary::default, |cell| cell.ordinary)
    }
}

/// Cuts a range of addresses where cells end.
#[inline(always)]
fn pieces(mut start: usize, bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let end = start + bytes;
    std::iter::from_fn(move || {
        let piece = start..end.min((start / CELL + 1) * CELL);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// The bytes of its cell that a piece covers.
#[inline(always)]
fn byte_mask(piece: &Range<usize>) -> u16 {
    (((1u32 << piece.len()) - 1) << (piece.start % CELL)) as u16
}

/// A bit for each byte that is not zero.
#[inline(always)]
fn nonzero_bytes(bits: u128) -> u16 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let half = |bits: u64| (((((bits & LOW) + LOW) | bits) & !LOW).wrapping_mul(0x0002_0408_1020_4081) >> 56) as u16;
    half(bits as u64) | half((bits >> 64) as u64) << 8
}

impl Context<'_> {
    /// Reads any number of bytes. It neither checks alignment nor counts.
    #[inline]
    pub fn read_shared(&mut self, actor: Actor, address: u64, bytes: usize) -> Outcome<&[u8]> {
        self.check_shared_bounds(actor, address, bytes, "read")?;
        let (shared, order) = (&mut self.block.shared, &self.block.order);
        for piece in pieces(address as usize, bytes) {
            if let Err(hazard) = shared.cells[piece.start / CELL].read(actor, byte_mask(&piece), order) {
                return Err(hazard.report(actor, "read", piece.start / CELL * CELL, &self.grid.shared, order));
            }
        }
        Ok(&shared.bytes[address as usize..][..bytes])
    }

    /// Writes any number of bytes. It neither checks alignment nor counts.
    #[inline]
    pub fn write_shared(&mut self, actor: Actor, address: u64, bytes: &[u8]) -> Outcome {
        self.check_shared_bounds(actor, address, bytes.len(), "write")?;
        let (shared, order) = (&mut self.block.shared, &self.block.order);
        for piece in pieces(address as usize, bytes.len()) {
            let (old, new) = (&mut shared.bytes[piece.clone()], &bytes[piece.start - address as usize..]);
            let mut changed = 0;
            for (index, (old, &new)) in old.iter_mut().zip(new).enumerate() {
                changed |= u16::from(std::mem::replace(old, new) != new) << (piece.start % CELL + index);
            }
            self.block.changes += u64::from(changed != 0);
            if let Err(hazard) = shared.cells[piece.start / CELL].write(actor, byte_mask(&piece), changed, order) {
                return Err(hazard.report(actor, "write", piece.start / CELL * CELL, &self.grid.shared, order));
            }
        }
        Ok(())
    }

    /// As [`Self::read_shared`] for an aligned access of at most 16 bytes, which it pads with zeros.
    #[inline(always)]
    pub fn load_shared(&mut self, actor: Actor, address: u64, bytes: usize) -> Outcome<[u8; CELL]> {
        self.check_shared_bounds(actor, address, bytes, "read")?;
        let (shared, order) = (&mut self.block.shared, &self.block.order);
        let (cell, within) = (address as usize / CELL, address as usize % CELL);
        if let Err(hazard) = shared.cells[cell].read(actor, byte_mask(&(within..within + bytes)), order) {
            return Err(hazard.report(actor, "read", cell * CELL, &self.grid.shared, order));
        }
        let whole = u128::from_le_bytes(shared.bytes.as_chunks().0[cell]);
        Ok((whole >> (8 * within) & u128::MAX >> (128 - 8 * bytes)).to_le_bytes())
    }

    /// As [`Self::write_shared`] for an aligned access of at most 16 bytes, which are the first of `value`.
    #[inline(always)]
    pub fn store_shared(&mut self, actor: Actor, address: u64, bytes: usize, value: [u8; CELL]) -> Outcome {
        self.check_shared_bounds(actor, address, bytes, "write")?;
        let (shared, order) = (&mut self.block.shared, &self.block.order);
        let (cell, within) = (address as usize / CELL, address as usize % CELL);
        let whole = &mut shared.bytes.as_chunks_mut::<CELL>().0[cell];
        let old = u128::from_le_bytes(*whole);
        let flips =
            ((old >> (8 * within) ^ u128::from_le_bytes(value)) & u128::MAX >> (128 - 8 * bytes)) << (8 * within);
        *whole = (old ^ flips).to_le_bytes();
        self.block.changes += u64::from(flips != 0);
        let outcome =
            shared.cells[cell].write(actor, byte_mask(&(within..within + bytes)), nonzero_bytes(flips), order);
        outcome.map_err(|hazard| hazard.report(actor, "write", cell * CELL, &self.grid.shared, order))
    }

    /// `access` is a noun for the message.
    #[inline]
    pub fn check_shared_bounds(&self, actor: Actor, address: u64, bytes: usize, access: &str) -> Outcome {
        if self.grid.shared.holds(address, bytes) { Ok(()) } else { Err(self.outside(actor, address, bytes, access)) }
    }

    #[cold]
    fn outside(&self, actor: Actor, address: u64, bytes: usize, access: &str) -> Stop {
        let layout = &self.grid.shared;
        let size = match layout.nearest(address) {
            Some((range, _)) => format!("which has {} bytes", range.end - range.start),
            None => "but the block has no shared memory".to_owned(),
        };
        let message = format!("a {access} of {bytes} bytes at {}, {size}", layout.describe(address));
        Stop::fault(FaultKind::OutOfBounds, actor.thread(), actor.pc, message)
    }
}
