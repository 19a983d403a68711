//! Moving a tile from one layout to another.
//!
//! Within a warp, [swaps](Swap) trade bits of the register for bits of the lane, and one more shuffle for each register
//! puts the lanes in order. Otherwise, or where that [costs more](conversions), the tile passes through shared memory.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::Build;
use tegula_dialects::gpu::{self, ShuffleMode};
use tegula_dialects::simt;
use tegula_ir::{Builder, Op, Result, Value};

use super::super::{conversions, encoding};
use super::shared::{Buffer, in_order, vectors};
use super::thread::{guarded, select};
use super::{Distributor, Registers, scalar_type, words};
use crate::layout::{Conversion, Input, LANE_BITS, Layout, Matrix, Route, Swap};

impl Distributor<'_> {
    pub(super) fn convert(&mut self, b: &mut Builder, op: Op, convert: &simt::Convert) -> Result<Registers> {
        let (from, to) = (self.layout(convert.source), self.layout(self.ir.result(op)));
        let (registers, element) = (self.flattened(&[convert.source]), scalar_type(convert.result));
        match (from.is_shared(), to.is_shared(), encoding::offset(self.ir, op)) {
            (true, false, _) => Ok(self.read(b, &self.buffer(convert.source), &to, None)),
            (false, true, Some(offset)) => {
                let buffer = Buffer { address: self.thread.buffer(b, offset), element, offsets: to.inverse() };
                let is_first = self.is_first_warp(b, &from);
                self.write(b, &buffer, &from, &registers, is_first);
                Ok(vec![buffer.address])
            }
            (false, false, Some(offset)) if conversions::scratch_bytes(&from, &to, element) > 0 => {
                Ok(self.stage(b, offset, &registers, &from, &to))
            }
            (false, false, _) => Ok(self.rearrange(b, &registers, &from, &to)),
            _ => Err(self.ir.error(op, "this conversion must be made in two: to registers, and from them")),
        }
    }

    /// Whether the thread's warp is the first of those that hold the same elements.
    fn is_first_warp(&mut self, b: &mut Builder, layout: &Layout) -> Value {
        self.thread.lacks(b, layout.bases(Input::Warp).free_bits() << LANE_BITS)
    }

    /// Passes a tile through the scratch space at `offset`.
    fn stage(&mut self, b: &mut Builder, offset: u32, old: &[Value], from: &Layout, to: &Layout) -> Registers {
        let element = b.ty(old[0]);
        let staging = conversions::staging(from, to, element, self.target.has_stmatrix());
        let buffer = Buffer { address: self.thread.buffer(b, offset), element, offsets: staging.offsets };
        let (is_first, bits) = (self.is_first_warp(b, from), staging.rounds.support());
        let mut new = vec![self.thread.zero(b, element); to.registers().len()];
        for origin in (0..1 << staging.rounds.bits()).map(|round| staging.rounds.apply(round)) {
            let [(writer, sources, writes), (reader, targets, reads)] = [from, to].map(|layout| {
                let (part, warps) = (layout.cleared(bits), layout.threads().map(|basis| basis & bits));
                let registers: Vec<usize> = part.registers().map(|index| layout.register_of(index | origin)).collect();
                (part, registers, self.thread.has_image(b, &warps, origin & warps.support()))
            });
            if origin != 0 {
                b.build(gpu::Barrier {});
            }
            let (written, writes): (Registers, _) =
                (sources.iter().map(|&source| old[source]).collect(), self.thread.both(b, is_first, writes));
            self.write(b, &buffer, &writer, &written, writes);
            b.build(gpu::Barrier {});
            let earlier: Registers = targets.iter().map(|&target| new[target]).collect();
            let read = guarded(b, reads, &earlier, |b| self.read(b, &buffer, &reader, None));
            targets.into_iter().zip(read).for_each(|(target, value)| new[target] = value);
        }
        new
    }

    /// Carries out a conversion in which no element leaves its warp. Narrow elements that stay together go as one word.
    fn rearrange(&mut self, b: &mut Builder, old: &[Value], from: &Layout, to: &Layout) -> Registers {
        let (element, conversion) = (b.ty(old[0]), Conversion::between(from, to));
        if conversion.route() < Route::Warp && conversion.register_by_thread.support() == 0 {
            return self.fetch(b, old, from, to, false);
        }
        let steps = Matrix::from_iter(conversions::packed_bits(from, to, element));
        let mut words: Registers = vectors(from, &steps).iter().map(|word| words::join(b, &word.among(old))).collect();
        let (mut layout, target) = (from.cleared(steps.support()), to.cleared(steps.support()));
        while let Some(swap) = Swap::towards(&layout, &target) {
            let (is_low, partner) = (self.thread.lacks(b, 1 << swap.lane), self.thread.int(b, 1 << swap.lane));
            for pair in vectors(&layout, &Matrix::from_iter([swap.register])) {
                let [low, high] = [0, 1].map(|side| pair.registers[side]);
                let sent = select(b, is_low, words[high], words[low]);
                let received = self.thread.shuffle(b, ShuffleMode::Xor, sent, partner);
                (words[low], words[high]) =
                    (select(b, is_low, words[low], received), select(b, is_low, received, words[high]));
            }
            layout = swap.applied(&layout);
        }
        let words = self.fetch(b, &words, &layout, &target, false);
        in_order(&vectors(to, &steps), words::unpack(b, &words))
    }

    /// Fills each register of `to` from a thread of the same warp that has the element in `from`. If `copies_differ`, it
    /// is always the first such thread. Where lanes want different registers, they fetch them all and select one.
    pub(super) fn fetch(
        &mut self,
        b: &mut Builder,
        old: &[Value],
        from: &Layout,
        to: &Layout,
        copies_differ: bool,
    ) -> Registers {
        let (conversion, free) = (Conversion::between(from, to), from.bases(Input::Lane).free_bits());
        let shuffles = conversion.route() == Route::Warp || (copies_differ && free != 0);
        let thread_bits = || (0..from.threads().bits()).map(|bit| 1u32 << bit);
        let is_lane = |bit: u32| bit >> LANE_BITS == 0;
        let lanes: Matrix = thread_bits()
            .map(|bit| (bit ^ conversion.partner_by_thread.apply(bit)) & !free & (gpu::WARP_SIZE - 1))
            .collect();
        // A partner is in the same warp, so it can make the choices that the warp decides.
        let [by_lane, by_warp]: [Matrix; 2] = [true, false].map(|wanted| {
            thread_bits()
                .map(|bit| if is_lane(bit) == wanted { conversion.register_by_thread.apply(bit) } else { 0 })
                .collect()
        });
        let mut known = FxHashMap::default();
        let mut option = |this: &mut Self, b: &mut Builder, source: u32, partner: u32| {
            *known.entry((source, partner)).or_insert_with(|| {
                let sent = this.thread.choose(b, &by_warp, &mut |_, own| old[(source ^ own) as usize]);
                if !shuffles {
                    return sent;
                }
                let (first, flipped) = (this.thread.image(b, &lanes), this.thread.int(b, partner));
                let lane = b.xori(first, flipped);
                this.thread.shuffle(b, ShuffleMode::Index, sent, lane)
            })
        };
        let register = |register| {
            let (source, partner) = (conversion.register.apply(register), conversion.partner.apply(register));
            let options: FxHashMap<u32, Value> = (0..gpu::WARP_SIZE)
                .map(|lane| by_lane.apply(lane))
                .map(|own| (own, option(self, b, source ^ own, partner)))
                .collect();
            self.thread.choose(b, &by_lane, &mut |_, own| options[&own])
        };
        (0..1 << conversion.register.bits()).map(register).collect()
    }
}
