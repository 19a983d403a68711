//! Scans.
//!
//! Going up, each bit of the axis pairs neighbouring groups and gives their total. Coming down, each group gets a
//! *carry*, the combination of all that is before it: the earlier of a pair has the pair's carry, and the later has that
//! and the earlier's total. So the work is linear in a thread's registers, and there is at most one exchange between
//! warps. The first group's carry is the combiner's identity if that is known, and is otherwise skipped.

use tegula_dialects::tile::Scan;
use tegula_ir::{Builder, Op, Result, Value};

use super::combine::{Tiles, elements, is_padded};
use super::thread::select;
use super::{Distributor, Registers};
use crate::layout::{Input, Layout};

impl Distributor<'_> {
    pub(super) fn scan(&mut self, b: &mut Builder, op: Op, scan: &Scan) -> Result<Registers> {
        let layout = self.layout(scan.sources[0]);
        let mut results: Tiles = scan.sources.iter().map(|source| self.values[source].clone()).collect();
        let bits = layout.shape().mask(scan.axis);
        let carries = self.carries(b, (op, scan), &layout, &results, bits)?;
        for (register, index) in layout.registers().enumerate() {
            let (carry, own) = (elements(&carries, register), elements(&results, register));
            let (has_carry, is_element) =
                (self.has_carry(b, scan, &layout, index, bits), self.thread.is_element(b, &layout, index));
            let applies = self.thread.both(b, is_element, has_carry);
            let combined = self.combine(b, scan.combiner, [&carry, &own], applies, &own)?;
            results.iter_mut().zip(combined).for_each(|(tile, value)| tile[register] = value);
        }
        Ok(results.concat())
    }

    /// The carry of each of the groups that have these `totals`, and that differ in `bits`.
    fn carries(
        &mut self,
        b: &mut Builder,
        (op, scan): (Op, &Scan),
        layout: &Layout,
        totals: &Tiles,
        bits: u32,
    ) -> Result<Tiles> {
        let (bit, kind) = (bits & bits.wrapping_neg(), self.kind(scan.combiner));
        if bit == 0 {
            let Some(kind) = kind else { return Ok(totals.clone()) };
            return Ok(vec![vec![self.thread.constant(b, kind.identity(b.ty(totals[0][0]))); totals[0].len()]]);
        } else if layout.bases(Input::Warp).support() & bit != 0 {
            let (gathered, totals) = self.fetch_across_warps(b, op, layout.clone(), totals.clone(), bit, bits);
            let carries = self.carries(b, (op, scan), &gathered, &totals, bits)?;
            return Ok(carries.iter().map(|tile| self.fetch(b, tile, &gathered, layout, false)).collect());
        }
        let is_ordered = kind.is_none() || is_padded(layout) || layout.bases(Input::Lane).position(bit).is_none();
        let (halves, pairs) = (self.halves(b, layout, totals, bit, is_ordered), layout.cleared(bit));
        let sums = self.merge(b, scan.combiner, &pairs, bit, &halves, scan.reverse)?;
        let outer = self.carries(b, (op, scan), &pairs, &sums, bits ^ bit)?;
        // Out of order, the second half is the partner's, which for the later lane is the earlier.
        let (earlier, mut carries) = (&halves[usize::from(scan.reverse || !is_ordered)], totals.clone());
        for (register, index) in layout.registers().enumerate() {
            let [carry, total] = [&outer, earlier].map(|tiles| elements(tiles, pairs.register_of(index)));
            let (is_later, has_pair) =
                (self.is_on_side(b, layout, index, bit, !scan.reverse), self.thread.is_element(b, &pairs, index | bit));
            let (is_later, has_carry) =
                (self.thread.both(b, has_pair, is_later), self.has_carry(b, scan, &pairs, index & !bit, bits ^ bit));
            let may_start = b.constant_int(is_later) != Some(0);
            let otherwise: Registers = (carry.iter().zip(&total))
                .map(|(&carry, &total)| if may_start { select(b, has_carry, carry, total) } else { carry })
                .collect();
            let applies = self.thread.both(b, is_later, has_carry);
            let combined = self.combine(b, scan.combiner, [&carry, &total], applies, &otherwise)?;
            carries.iter_mut().zip(combined).for_each(|(tile, value)| tile[register] = value);
        }
        Ok(carries)
    }

    /// Whether the group that the thread holds at `index`, of those that differ in `bits`, has a carry to use.
    fn has_carry(&mut self, b: &mut Builder, scan: &Scan, layout: &Layout, index: u32, bits: u32) -> Value {
        let (shape, [no, yes]) = (layout.shape(), [false, true].map(|truth| self.thread.truth(b, truth)));
        let (start, threads) =
            (shape.coordinate(index, scan.axis), layout.threads().map(|basis| shape.coordinate(basis, scan.axis)));
        if self.kind(scan.combiner).is_some() {
            yes
        } else if bits == 0 {
            no
        } else if scan.reverse {
            let length = shape.coordinate(bits & bits.wrapping_neg(), scan.axis);
            self.thread.is_below(b, threads, shape.sizes()[scan.axis].saturating_sub(start + length))
        } else {
            let is_first = self.thread.is_below(b, threads, u32::from(start == 0));
            select(b, is_first, no, yes)
        }
    }

    /// Whether `bit` of the index that the thread holds at `index` is `set`.
    fn is_on_side(&mut self, b: &mut Builder, layout: &Layout, index: u32, bit: u32, set: bool) -> Value {
        let truths = [false, true].map(|truth| self.thread.truth(b, truth));
        let side = &mut |_: &mut Builder, own: u32| truths[usize::from(((index | own) & bit != 0) == set)];
        self.thread.choose(b, &layout.threads().map(|basis| basis & bit), side)
    }
}
