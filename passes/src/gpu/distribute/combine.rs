//! Reductions and scans.
//!
//! Both take the bits of their axis one at a time. Each step pairs the totals of the groups that differ in one bit, and
//! combines them. The pair is in two registers, or in two lanes that swap by a shuffle; at the first bit that lies
//! across warps, all such bits are fetched into registers through shared memory. A scan also adds the earlier group's
//! total to each element of the later one.
//!
//! A combiner has no known identity, so padding cannot be given one. Instead, a step is skipped where the higher group
//! starts in the padding, and so holds nothing else.

use tegula_dialects::tile::{Reduce, Scan};
use tegula_ir::{Builder, Op, Region, Result, Traits, Value};

use super::super::scratch::combining_order;
use super::thread::{guarded, select};
use super::{Distributor, Registers};
use crate::layout::{Input, Layout};

/// The registers of each of an op's sources.
type Tiles = Vec<Registers>;

fn elements(tiles: &[Registers], register: usize) -> Registers {
    tiles.iter().map(|tile| tile[register]).collect()
}

impl Distributor<'_> {
    pub(super) fn reduce(&mut self, b: &mut Builder, op: Op, reduce: &Reduce) -> Result<Registers> {
        let (mut layout, order) = combining_order(self.ir, op, self.resources.warps).expect("a reduction combines");
        let mut totals: Tiles = reduce.sources.iter().map(|source| self.values[source].clone()).collect();
        // Lanes that hold copies of a total must agree on its bits, so they all combine in one order unless it is moot.
        let is_padded = !layout.shape().sizes().iter().all(|size| size.is_power_of_two());
        let is_ordered = is_padded || !self.is_symmetric(reduce.combiner);
        for (step, &bit) in order.iter().enumerate() {
            (layout, totals) = self.fetch_across_warps(b, op, layout, totals, bit, order[step..].iter().sum());
            let halves = self.halves(b, &layout, &totals, bit, is_ordered);
            layout = layout.cleared(bit);
            totals = self.merge(b, reduce.combiner, &layout, bit, &halves, false)?;
        }
        Ok(totals.concat())
    }

    pub(super) fn scan(&mut self, b: &mut Builder, op: Op, scan: &Scan) -> Result<Registers> {
        let (whole, order) = combining_order(self.ir, op, self.resources.warps).expect("a scan combines");
        let mut results: Tiles = scan.sources.iter().map(|source| self.values[source].clone()).collect();
        let (mut layout, mut totals) = (whole.clone(), results.clone());
        for (step, &bit) in order.iter().enumerate() {
            (layout, totals) = self.fetch_across_warps(b, op, layout, totals, bit, order[step..].iter().sum());
            let halves = self.halves(b, &layout, &totals, bit, true);
            layout = layout.cleared(bit);
            let groups = whole.cleared(order[..=step].iter().sum());
            // The bits that choose among the totals' registers, but that the thread's own number gives.
            let fetched = whole.threads().map(|basis| basis & layout.bases(Input::Register).support());
            for (register, index) in whole.registers().enumerate() {
                let is_later = self.is_on_side(b, &whole, index, bit, !scan.reverse);
                let is_element = self.thread.is_element(b, &whole, index);
                let has_partner = self.thread.is_element(b, &groups, index & groups.support() | bit);
                let applies =
                    [is_element, has_partner].into_iter().fold(is_later, |all, one| self.thread.both(b, all, one));
                let mut total = |tile: &Registers| {
                    self.thread.choose(b, &fetched, &mut |_, own| tile[layout.register_of(index | own)])
                };
                let (earlier, own): (Registers, _) =
                    (halves[usize::from(scan.reverse)].iter().map(&mut total).collect(), elements(&results, register));
                let combined = self.combine(b, scan.combiner, [&earlier, &own], applies, &own)?;
                results.iter_mut().zip(combined).for_each(|(tile, value)| tile[register] = value);
            }
            totals = self.merge(b, scan.combiner, &layout, bit, &halves, scan.reverse)?;
        }
        Ok(results.concat())
    }

    /// Whether `bit` of the index that the thread holds at `index` is `set`.
    fn is_on_side(&mut self, b: &mut Builder, layout: &Layout, index: u32, bit: u32, set: bool) -> Value {
        let truths = [false, true].map(|truth| self.thread.truth(b, truth));
        let side = &mut |_: &mut Builder, own: u32| truths[usize::from(((index | own) & bit != 0) == set)];
        self.thread.choose(b, &layout.threads().map(|basis| basis & bit), side)
    }

    /// If `bit` lies across warps, gives each thread the elements that the other warps hold along all of `bits`.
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
        let registers =
            from.bases(Input::Register).columns().chain(warps.columns().filter(|basis| basis & bits != 0)).collect();
        let to = Layout::distributed(
            from.shape().clone(),
            registers,
            from.bases(Input::Lane).clone(),
            warps.map(|basis| basis & !bits),
        );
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
        let mut pair = |&own: &Value| {
            let other = self.thread.shuffle(b, own, partner);
            (select(b, is_low, own, other), select(b, is_low, other, own))
        };
        let halves: (Tiles, Tiles) =
            tiles.iter().map(|tile| tile.iter().map(&mut pair).collect::<(Registers, Registers)>()).collect();
        halves.into()
    }

    /// Combines the two `halves`, which are in `layout`: the low one first, unless in `reverse`.
    fn merge(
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
    fn combine(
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

    /// Whether the combiner is one commutative op on its two arguments.
    fn is_symmetric(&self, combiner: Region) -> bool {
        let ir = self.ir;
        let (&[left, right], &[result]) = (ir.arguments(ir.entry(combiner)), ir.yielded(combiner)) else {
            return false;
        };
        let takes_both = |op| ir.operands(op) == [left, right] || ir.operands(op) == [right, left];
        ir.defining_op(result).is_some_and(|op| ir.has(op, Traits::Commutative) && takes_both(op))
    }
}
