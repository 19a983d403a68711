//! The steps that reductions, scans and splits share.
//!
//! They take the bits of their axis one at a time. Each step pairs the totals of the groups that differ in one bit. The
//! pair is in two registers, or in two lanes that swap by a shuffle; at the first bit that lies across warps, all such
//! bits are brought into each warp through shared memory.
//!
//! A combiner may have no known identity, so padding cannot be given one. Instead, a step is skipped where the higher
//! group starts in the padding, and so holds nothing else.

use tegula_dialects::arith::AtomicKind;
use tegula_dialects::gpu::ShuffleMode;
use tegula_ir::{Builder, Op, Region, Result, Value};

use super::thread::{guarded, select};
use super::{Distributor, Registers};
use crate::layout::{Input, Layout, Matrix};

/// How many bits of the warp a thread reads into its registers, as one vector. Idle lanes take any others.
const BITS_READ: usize = 2;

/// The registers of each of an op's sources.
pub(super) type Tiles = Vec<Registers>;

pub(super) fn elements(tiles: &[Registers], register: usize) -> Registers {
    tiles.iter().map(|tile| tile[register]).collect()
}

pub(super) fn is_padded(layout: &Layout) -> bool {
    !layout.shape().sizes().iter().all(|size| size.is_power_of_two())
}

impl Distributor<'_> {
    /// If `bit` lies across warps, gives each warp the elements that the other warps hold along all of `bits`.
    pub(super) fn fetch_across_warps(
        &mut self,
        b: &mut Builder,
        op: Op,
        from: Layout,
        tiles: Tiles,
        bit: u32,
        bits: u32,
    ) -> (Layout, Tiles) {
        let warps = from.bases(Input::Warp);
        if warps.support() & bit == 0 {
            return (from, tiles);
        }
        let mut fetched: Vec<u32> = warps.columns().filter(|basis| basis & bits != 0).collect();
        let mut take = |lane| if lane == 0 && fetched.len() > BITS_READ { fetched.pop().unwrap_or(0) } else { lane };
        let lanes = from.bases(Input::Lane).map(&mut take);
        let registers = from.bases(Input::Register).beside(&Matrix::from_iter(fetched));
        let to = Layout::distributed(from.shape().clone(), registers, lanes, warps.map(|basis| basis & !bits));
        let tiles = self.exchange(b, op, &from, &to, &tiles);
        (to, tiles)
    }

    /// The elements whose index lacks `bit`, and those whose index has it, each in the layout without that bit. It lies in
    /// registers or lanes. Unless `is_ordered`, some lanes get the two the other way round.
    pub(super) fn halves(
        &mut self,
        b: &mut Builder,
        layout: &Layout,
        tiles: &[Registers],
        bit: u32,
        is_ordered: bool,
    ) -> [Tiles; 2] {
        let Some(lane) = layout.bases(Input::Lane).position(bit) else {
            let rest = layout.cleared(bit);
            let half =
                |tile: &Registers, side| rest.registers().map(|index| tile[layout.register_of(index | side)]).collect();
            return [0, bit].map(|side| tiles.iter().map(|tile| half(tile, side)).collect());
        };
        let partner = self.thread.int(b, 1 << lane);
        let is_low = if is_ordered { self.thread.lacks(b, 1 << lane) } else { self.thread.truth(b, true) };
        let mut pairs = |tile: &Registers| {
            let others = self.thread.shuffle_all(b, ShuffleMode::Xor, tile, partner);
            let pair = |(&own, other)| (select(b, is_low, own, other), select(b, is_low, other, own));
            tile.iter().zip(others).map(pair).collect::<(Registers, Registers)>()
        };
        let halves: (Tiles, Tiles) = tiles.iter().map(&mut pairs).collect();
        halves.into()
    }

    /// Combines the two `halves`, which are in `layout`: the low one first, unless in `reverse`.
    pub(super) fn merge(
        &mut self,
        b: &mut Builder,
        combiner: Region,
        layout: &Layout,
        bit: u32,
        halves: &[Tiles; 2],
        reverse: bool,
    ) -> Result<Tiles> {
        let mut totals = halves[0].clone();
        for (register, index) in layout.registers().enumerate() {
            let [low, high] = halves.each_ref().map(|half| elements(half, register));
            let has_high = self.thread.is_element(b, layout, index | bit);
            let combined =
                self.combine(b, combiner, if reverse { [&high, &low] } else { [&low, &high] }, has_high, &low)?;
            totals.iter_mut().zip(combined).for_each(|(tile, value)| tile[register] = value);
        }
        Ok(totals)
    }

    /// The combiner on `operands` where it `applies`, and `otherwise` elsewhere.
    pub(super) fn combine(
        &mut self,
        b: &mut Builder,
        combiner: Region,
        operands: [&[Value]; 2],
        applies: Value,
        otherwise: &[Value],
    ) -> Result<Registers> {
        let (ir, mut outcome) = (self.ir, Ok(()));
        let block = ir.entry(combiner);
        let may_always_run = b.constant_int(applies).is_none() && ir.ops(block).all(|op| ir.is_speculatable(op));
        let may_run = if may_always_run { self.thread.truth(b, true) } else { applies };
        let combined = guarded(b, may_run, otherwise, |b| {
            self.bind(ir.arguments(block), operands.concat());
            outcome = ir.ops(block).filter(|&op| op != ir.terminator(block)).try_for_each(|op| self.combiner_op(b, op));
            if outcome.is_ok() { self.flattened(ir.yielded(combiner)) } else { otherwise.to_vec() }
        });
        let chosen = |(value, &other)| if may_always_run { select(b, applies, value, other) } else { value };
        outcome.map(|()| combined.into_iter().zip(otherwise).map(chosen).collect())
    }

    /// Each thread runs a combiner on values of its own, so it cannot hold an op that threads do together.
    fn combiner_op(&mut self, b: &mut Builder, op: Op) -> Result {
        let ir = self.ir;
        let has_tiles =
            |&op: &Op| ir.operands(op).iter().copied().chain(ir.results(op)).any(|value| ir.ty(value).is_tensor());
        match std::iter::once(op).chain(ir.walk(op)).find(has_tiles) {
            Some(op) => Err(ir.error(op, "on a GPU, a combiner can compute only on scalars")),
            None => self.op(b, op),
        }
    }

    /// The combiner's op, if it is just one well-known and commutative op on its two arguments.
    pub(super) fn kind(&self, combiner: Region) -> Option<AtomicKind> {
        let (ir, block) = (self.ir, self.ir.entry(combiner));
        let (&[left, right], &[result]) = (ir.arguments(block), ir.yielded(combiner)) else { return None };
        let takes_both = |&op: &Op| ir.operands(op) == [left, right] || ir.operands(op) == [right, left];
        AtomicKind::of(ir, ir.defining_op(result).filter(takes_both).filter(|_| ir.ops(block).count() == 2)?)
    }
}
