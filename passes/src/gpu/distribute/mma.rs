//! A matrix product on each warp's tensor cores.
//!
//! The product goes along the sum one instruction's depth at a time. Each step takes its fragments of the two factors,
//! from registers or from shared memory, and then multiplies them into every block of 16x8 sums that the warp has. What
//! lies beyond the true depth counts as zero, and a block that is all padding is left out.

use rustc_hash::FxHashMap;
use tegula_dialects::llvm;
use tegula_dialects::nvvm::{MmaSync, MmaType};
use tegula_ir::{Builder, Op, Result, Value};

use super::super::dots::Product;
use super::super::encoding::{element_bytes, shape_of};
use super::{Distributor, Registers, thread, words};
use crate::layout::{Fragment, Layout, MMA_DEPTH_BYTES, Matrix, Side};

impl Distributor<'_> {
    pub(super) fn mma(&mut self, b: &mut Builder, op: Op) -> Result<Registers> {
        let (product, layout, ty) = self.on_tensor_cores(op)?;
        let (shape, mut sums) = (layout.shape(), self.flattened(&[product.acc]));
        let members = Fragment::of_sums().indices(shape);
        let corners = corners(&layout, members.iter().fold(0, |all, index| all | index));
        let registers =
            |corner: u32| members.iter().map(move |index| corner | index).map(|index| layout.register_of(index));
        let pack =
            |&corner: &u32| words::pack(b, &registers(corner).map(|register| sums[register]).collect::<Registers>());
        let mut blocks: Vec<Registers> = corners.iter().map(pack).collect();
        for step in self.steps(&product) {
            let fragments =
                Side::BOTH.map(|side| self.fragments(b, &product, side, step, &corners, ty == MmaType::F16));
            for (block, sums) in blocks.iter_mut().enumerate() {
                let operands = [fragments[0][block].clone(), fragments[1][block].clone(), std::mem::take(sums)];
                let added = b.value(MmaSync::new(b, ty, operands));
                *sums = llvm::fields(b, added);
            }
        }
        for (&corner, block) in corners.iter().zip(&blocks) {
            registers(corner).zip(words::unpack(b, block)).for_each(|(register, sum)| sums[register] = sum);
        }
        Ok(sums)
    }

    /// The product that `op` is, the layout of its sums, and the type of its factors.
    pub(super) fn on_tensor_cores(&self, op: Op) -> Result<(Product, Layout, MmaType)> {
        let product = Product::of(self.ir, op).expect("only products are multiplied");
        let (layout, element) = (self.layout(product.acc), self.ir.ty(product.factors[0]).element());
        if !layout.holds_sums() {
            return Err(self.ir.error(op, "tensor cores cannot keep their sums in this layout"));
        }
        Ok((product, layout, MmaType::of(element).expect("verified to suit tensor cores")))
    }

    /// Where along the sum each instruction starts.
    pub(super) fn steps(&self, product: &Product) -> impl Iterator<Item = u32> + Clone + use<> {
        let ty = self.ir.ty(product.factors[0]);
        (0..ty.shape()[ty.rank() - 1] as u32).step_by((MMA_DEPTH_BYTES / element_bytes(ty)) as usize)
    }

    /// For the block of sums at each of `corners`, the words that the instruction at `step` takes of a factor. They are
    /// integers, unless they stay `as_vectors`.
    pub(super) fn fragments(
        &mut self,
        b: &mut Builder,
        product: &Product,
        side: Side,
        step: u32,
        corners: &[u32],
        as_vectors: bool,
    ) -> Vec<Registers> {
        let (tile, sums) = (product.factors[side as usize], self.layout(product.acc));
        let (shape, bytes) = (shape_of(self.ir.ty(tile)), element_bytes(self.ir.ty(tile)));
        let (whole, fragment) = (sums.operand(side, &shape, bytes), Fragment::of_operand(side, bytes));
        let along_sum = |step| side.term(&shape, sums.shape(), 0, step);
        let (part, origin) = (whole.cleared(along_sum(!(MMA_DEPTH_BYTES / bytes - 1))), along_sum(step));
        let held: Registers = match self.layout(tile).is_shared() {
            true => self.read_at(b, &self.buffer(tile), &part, origin, None),
            false => part.registers().map(|index| self.register(tile, whole.register_of(index | origin))).collect(),
        };
        let axis = side.axes(&shape).0;
        let (depths, left) = (fragment.along(&shape, axis), shape.sizes()[axis] - step);
        let mut made = FxHashMap::<u32, Registers>::default();
        let mut make = |first: u32| {
            let elements = fragment.indices(&shape).into_iter().map(|index| held[part.register_of(first | index)]);
            let elements = self.within_depth(b, elements, &depths, left);
            let packed = words::pack(b, &elements);
            if as_vectors { packed } else { packed.into_iter().map(|word| words::to_bits(b, word)).collect() }
        };
        let firsts = corners.iter().map(|&corner| side.term(&shape, sums.shape(), corner, 0));
        firsts.map(|first| made.entry(first).or_insert_with(|| make(first)).clone()).collect()
    }

    /// A fragment's `elements`, with zero for each that is `left` or more along the sum.
    fn within_depth(
        &mut self,
        b: &mut Builder,
        elements: impl Iterator<Item = Value>,
        [by_register, by_lane]: &[Matrix; 2],
        left: u32,
    ) -> Registers {
        let keep = |(position, element): (u32, Value)| {
            let is_term = self.thread.is_below(b, by_lane.clone(), left.saturating_sub(by_register.apply(position)));

            let zero = self.thread.zero(b, b.ty(element));
            thread::select(b, is_term, element, zero)
        };
        (0..).zip(elements).map(keep).collect()
    }
}

/// The first index of each block of sums that a thread has, unless it is all padding. A block spans the bits `within`.
pub(super) fn corners(layout: &Layout, within: u32) -> Vec<u32> {
    layout.registers().filter(|&index| index & within == 0 && layout.shape().contains(index)).collect()
}
