//! Reductions.
//!
//! A reduction combines along the bits of its axis: first those in registers, then those in lanes, and last, after one
//! exchange through shared memory, those in warps. A bit in lanes takes one of three steps:
//!
//! - `redux.sync` does all five at once, for the usual reductions of integers.
//! - A *fold* serves several rows. Each lane hands half its registers to its partner, so half the work is left for the
//!   next step. The rows end up spread over the lanes, and are gathered at the very end.
//! - A *butterfly* gives both lanes the total of each register.

use tegula_dialects::arith::{AtomicKind, Build};
use tegula_dialects::gpu::ShuffleMode;
use tegula_dialects::nvvm::{Redux, ReduxKind};
use tegula_dialects::tile::Reduce;
use tegula_ir::{Builder, Op, Region, Result, Type, Value};

use super::combine::{Tiles, is_padded};
use super::thread::select;
use super::{Distributor, Registers};
use crate::layout::{Input, Layout, Swap};

/// With fewer steps in lanes than this, gathering the rows again costs what folding them saves.
const FOLDED_STEPS: u32 = 3;

impl Distributor<'_> {
    pub(super) fn reduce(&mut self, b: &mut Builder, op: Op, reduce: &Reduce) -> Result<Registers> {
        let (combiner, mut layout) = (reduce.combiner, self.layout(reduce.sources[0]));
        let mut totals: Tiles = reduce.sources.iter().map(|source| self.values[source].clone()).collect();
        let mut bits = layout.shape().mask(reduce.axis);
        let result = layout.cleared(bits);
        let [in_lanes, in_warps] = [Input::Lane, Input::Warp].map(|input| layout.bases(input).support() & bits);
        // Padding is skipped only in the higher of two groups, so with it the two must never change places.
        let is_ordered = is_padded(&layout);
        let folds = !is_ordered && (in_warps != 0 || in_lanes.count_ones() >= FOLDED_STEPS);
        let mut copies_differ = false;
        while let Some((input, bit)) = next_bit(&layout, bits) {
            let spare = layout.bases(Input::Register).columns().last().filter(|_| folds);
            let kind = self
                .redux_kind(combiner)
                .filter(|_| !is_ordered && layout.bases(Input::Lane).columns().all(|lane| lane & bits != 0));
            match (input, kind, spare) {
                (Input::Warp, ..) => {
                    (layout, totals) = self.fetch_across_warps(b, op, layout, totals, bit, bits);
                    copies_differ = false;
                }
                (Input::Lane, Some(kind), _) => {
                    totals[0].iter_mut().for_each(|total| *total = redux(b, kind, *total));
                    layout = layout.cleared(in_lanes);
                }
                (Input::Lane, _, Some(register)) => {
                    let swap =
                        Swap { lane: layout.bases(Input::Lane).position(bit).expect("it is in lanes"), register };
                    let halves = self.fold(b, &layout, &totals, swap);
                    layout = swap.applied(&layout).cleared(bit);
                    totals = self.merge(b, combiner, &layout, bit, &halves, false)?;
                }
                _ => {
                    let halves = self.halves(b, &layout, &totals, bit, is_ordered);
                    copies_differ |= input == Input::Lane && !is_ordered && self.kind(combiner).is_none();
                    layout = layout.cleared(bit);
                    totals = self.merge(b, combiner, &layout, bit, &halves, false)?;
                }
            }
            bits &= layout.support();
        }
        // Lanes that hold copies must agree on every bit, or a branch on a total could diverge.
        Ok(totals.iter().flat_map(|tile| self.fetch(b, tile, &layout, &result, copies_differ)).collect())
    }

    /// What each lane keeps of `tiles`, and what it gets in return for the rest.
    fn fold(&mut self, b: &mut Builder, layout: &Layout, tiles: &Tiles, swap: Swap) -> [Tiles; 2] {
        let (is_low, partner) = (self.thread.lacks(b, 1 << swap.lane), self.thread.int(b, 1 << swap.lane));
        let [low, high] = self.halves(b, layout, tiles, swap.register, true);
        let fold = |(low, high): (&Registers, &Registers)| {
            let pair = |(&low, &high)| (select(b, is_low, low, high), select(b, is_low, high, low));
            let (kept, sent): (Registers, Registers) = low.iter().zip(high).map(pair).collect();
            (kept, self.thread.shuffle_all(b, ShuffleMode::Xor, &sent, partner))
        };
        low.iter().zip(&high).map(fold).collect::<(Tiles, Tiles)>().into()
    }

    fn redux_kind(&self, combiner: Region) -> Option<ReduxKind> {
        let ty = self.ir.ty(self.ir.yielded(combiner)[0]);
        Some(match self.kind(combiner).filter(|_| ty.width().is_some_and(|width| width <= 32))? {
            AtomicKind::AddI => ReduxKind::Add,
            AtomicKind::AndI => ReduxKind::And,
            AtomicKind::OrI => ReduxKind::Or,
            AtomicKind::XOrI => ReduxKind::Xor,
            AtomicKind::MaxS => ReduxKind::MaxS,
            AtomicKind::MinS => ReduxKind::MinS,
            AtomicKind::MaxU => ReduxKind::MaxU,
            AtomicKind::MinU => ReduxKind::MinU,
            _ => return None,
        })
    }
}

/// The cheapest of `bits` to combine along, and where it lies.
fn next_bit(layout: &Layout, bits: u32) -> Option<(Input, u32)> {
    let lowest = |input| Some((input, layout.bases(input).columns().filter(|basis| basis & bits != 0).min()?));
    Input::ALL.into_iter().find_map(lowest)
}

/// Sign extension keeps both the signed and the unsigned order, so it suits every kind.
fn redux(b: &mut Builder, kind: ReduxKind, value: Value) -> Value {
    let (wide, members) = (b.cast_int(value, Type::I32), b.int(Type::I32, -1));
    let total = b.value(Redux { kind, value: wide, members });
    b.cast_int(total, b.ty(value))
}
