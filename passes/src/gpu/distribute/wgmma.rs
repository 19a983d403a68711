//! A matrix product on each warpgroup's tensor cores.
//!
//! One instruction adds to 64 rows of up to 256 sums, and reads its factors from shared memory through descriptors. The
//! hardware undoes the swizzle itself, so moving on to another block or step only adds that block's plain offset to the
//! descriptor. Nothing but the instructions stands between the fence and the commit, so `ptxas` issues them back to back.

use tegula_dialects::arith::{self, Build};
use tegula_dialects::llvm;
use tegula_dialects::nvvm::{MmaType, WgmmaCommit};
use tegula_dialects::ptx::{Descriptor, Wgmma, WgmmaFence, WgmmaWait};
use tegula_dialects::simt::{MmaAsync, MmaWait};
use tegula_ir::{Attr, Builder, Op, Result, Traits, Type, Use, Value};

use super::super::Target;
use super::super::dots::{Product, WARPGROUP_WARPS};
use super::super::encoding::element_bytes;
use super::mma::corners;
use super::{Distributor, Registers, words};
use crate::layout::{
    Fragment, Input, LANE_BITS, Layout, MMA_COLUMNS, MMA_DEPTH_BYTES, MMA_ROWS, Matrix, Panels, Shape, Side,
};

/// A factor that a warpgroup reads from shared memory.
struct Described {
    side: Side,
    shape: Shape,
    /// The start field for the warpgroup's first element.
    start: Value,
    /// The other fields.
    fields: Descriptor,
    /// From an index to its offset in bytes.
    offsets: Matrix,
    /// If its rows do not run along the sum, the elements in one.
    transposed: Option<u32>,
}

impl Described {
    /// The descriptor for the instruction at `step` on the block at `corner` of `sums`.
    fn at(&self, b: &mut Builder, sums: &Shape, corner: u32, step: u32) -> Value {
        let start = self.offsets.apply(self.side.term(&self.shape, sums, corner, step));
        let rest = b.int(Type::I64, Descriptor { start, ..self.fields }.encode() as i64);
        b.addi(self.start, rest)
    }
}

impl Distributor<'_> {
    pub(super) fn wgmma(&mut self, b: &mut Builder, op: Op) -> Result<Registers> {
        let (product, layout, ty) = self.on_tensor_cores(op)?;
        let (shape, widest) = (layout.shape(), self.columns_of_warpgroup(&product, &layout)?);
        let corners = corners(&layout, shape.index(|axis| [widest - 1, MMA_ROWS - 1, 0][shape.rank() - 1 - axis]));
        let [lhs, rhs] = Side::BOTH.map(|side| self.describe(b, &product, side, &layout));
        let (rhs, steps) = (rhs.expect("checked to be in panels"), self.steps(&product));
        // For each step, each block's left operand.
        let lefts = steps.clone().map(|step| match &lhs {
            Some(lhs) => corners.iter().map(|&corner| vec![lhs.at(b, shape, corner, step)]).collect(),
            None => self.fragments(b, &product, Side::Left, step, &corners, false),
        });
        let lefts: Vec<Vec<Registers>> = lefts.collect();
        let words = if lhs.is_some() { Vec::new() } else { lefts.concat().concat() };

        let (mut sums, element) = (self.flattened(&[product.acc]), self.ir.ty(product.acc).element());
        let is_zero = sums.iter().all(|&sum| b.constant(sum).and_then(Attr::as_bits) == Some(0));
        let fenced = b.values(WgmmaFence { sums: if is_zero { Vec::new() } else { sums.clone() }, words });
        sums[..fenced.len()].copy_from_slice(&fenced);
        let granule = rhs.transposed.unwrap_or(if ty == MmaType::S8 { 2 * MMA_COLUMNS } else { MMA_COLUMNS });
        for (block, &corner) in corners.iter().enumerate() {
            let registers = block_registers(&layout, corner, widest, granule);
            let mut held: Registers = registers.iter().filter(|_| !is_zero).map(|&register| sums[register]).collect();
            for (step, lefts) in steps.clone().zip(&lefts) {
                let instruction = Wgmma {
                    ty,
                    lhs: lefts[block].clone(),
                    lhs_transposed: lhs.as_ref().is_some_and(|lhs| lhs.transposed.is_some()),
                    rhs: rhs.at(b, shape, corner, step),
                    rhs_transposed: rhs.transposed.is_some(),
                    sums: held,
                    results: vec![element; registers.len()],
                };
                held = b.values(instruction);
            }
            registers.into_iter().zip(held).for_each(|(register, sum)| sums[register] = sum);
        }
        b.build(WgmmaCommit {});
        Ok(sums)
    }

    /// A factor in registers may be among the tiles, as the words that a product reads.
    pub(super) fn wgmma_wait(&mut self, b: &mut Builder, op: Op, wait: &MmaWait) -> Result<Registers> {
        let (ir, types) = (self.ir, self.carried_types(&wait.tiles));
        if self.target != Target::Sm90 {
            return Err(ir.error(op, format!("{} has no asynchronous products", self.target.name())));
        } else if !types.iter().all(|&ty| words::size(ty) == 4) {
            return Err(ir.error(op, "a wait can take only tiles that fill registers of 32 bits"));
        }
        let held = self.carried(b, &wait.tiles).into_iter();
        let sums = held.map(|word| if b.ty(word).is_vector() { words::to_bits(b, word) } else { word }).collect();
        let is_work = |before| !ir.is::<MmaAsync>(before) && !ir.is::<MmaWait>(before);
        let is_product = |&tile: &Value| ir.def::<MmaAsync>(tile).is_some();
        let pinned = wait.tiles.iter().any(is_product) && ir.previous_op(op).is_some_and(is_work);
        let finished = b.values(WgmmaWait { sums, pending: wait.pending, pinned }).into_iter().zip(types);
        let finished: Registers = finished.map(|(bits, ty)| words::from_bits(b, bits, ty.element())).collect();
        Ok(words::unpack(b, &finished))
    }

    /// The most columns that one instruction can have, once the product is found to suit warpgroups.
    fn columns_of_warpgroup(&self, product: &Product, layout: &Layout) -> Result<u32> {
        let (ir, shape, last) = (self.ir, layout.shape(), layout.shape().rank() - 1);
        let (warps, depth) = (layout.bases(Input::Warp), ir.ty(product.factors[0]).shape()[last] as u32);
        let rows = Matrix::identity(WARPGROUP_WARPS.ilog2()).map(|warp| (warp * MMA_ROWS) << shape.shift(last - 1));
        let has_rows =
            shape.sizes()[last - 1] > 2 * MMA_ROWS && warps.columns().take(rows.bits() as usize).eq(rows.columns());
        let columns = 1 << (shape.mask(last) & !warps.support()).trailing_ones();
        let is_whole = (depth * element_bytes(ir.ty(product.factors[0]))).is_multiple_of(MMA_DEPTH_BYTES);
        let may_take = |at: Use| {
            ir.is::<MmaWait>(at.op)
                || ir.has(at.op, Traits::Terminator)
                || ir.as_loop(at.op).is_some()
                || (ir.is::<MmaAsync>(at.op) && at.position == 2)
        };
        let problem = if self.target != Target::Sm90 {
            format!("{} has no asynchronous products", self.target.name())
        } else if !has_rows || columns < MMA_COLUMNS || !is_whole {
            "an asynchronous product needs four warps on 64 rows, 8 columns, and a multiple of 32 bytes of depth".into()
        } else if let Some(at) = ir.uses(product.result).find(|&at| !may_take(at)) {
            format!("`{}` takes the result of this product before a `simt.mma_wait`", ir.name(at.op))
        } else {
            return Ok(Wgmma::COLUMN_LIMIT.min(columns));
        };
        Err(ir.error(product.op, problem))
    }

    /// The factor on `side`, if it is in shared memory.
    fn describe(&mut self, b: &mut Builder, product: &Product, side: Side, sums: &Layout) -> Option<Described> {
        let tile = product.factors[side as usize];
        let (stored, bytes) = (self.layout(tile), element_bytes(self.ir.ty(tile)));
        let Panels { order, row_bytes } = product.factor(self.ir, side, sums).panels(&stored)?;
        let (shape, offsets) = (stored.shape().clone(), stored.inverse().map(|offset| offset * bytes));
        let panel_stride = offsets.apply(shape.index(|axis| if axis == order[0] { row_bytes / bytes } else { 0 }));
        let fields = Descriptor { start: 0, row_bytes, group_stride: Panels::PERIOD * row_bytes, panel_stride };

        let within = (LANE_BITS + WARPGROUP_WARPS.ilog2()) as usize;
        let by_warpgroup =
            |(bit, index)| if bit < within { 0 } else { offsets.apply(side.term(&shape, sums.shape(), index, 0)) };
        let own = self.thread.uniform_image(b, &sums.threads().columns().enumerate().map(by_warpgroup).collect());
        let address = b.value(llvm::PtrToInt { operand: self.buffer(tile).address, result: Type::I32 });
        let [mask, shift] =
            [Descriptor::ADDRESS_MASK, Descriptor::ADDRESS_SHIFT].map(|number| self.thread.int(b, number));
        let address = b.addi(address, own);
        let kept = b.andi(address, mask);
        let start = b.shrui(kept, shift);
        let start = b.value(arith::ExtUI::new(start, Type::I64));
        let transposed = (order[0] != side.axes(&shape).0).then_some(row_bytes / bytes);
        Some(Described { side, shape, start, fields, offsets, transposed })
    }
}

/// The registers of the block of sums at `corner`, in the instruction's order. It is `widest` columns wide, less any
/// whole `granule`s of padding.
fn block_registers(layout: &Layout, corner: u32, widest: u32, granule: u32) -> Vec<usize> {
    let (shape, last) = (layout.shape(), layout.shape().rank() - 1);
    let columns = widest.min((shape.sizes()[last] - shape.coordinate(corner, last)).next_multiple_of(granule));
    let members = Fragment::of_sums().indices(shape);
    let indices =
        (0..columns).step_by(MMA_COLUMNS as usize).flat_map(|column| members.iter().map(move |index| index | column));
    indices.map(|index| layout.register_of(corner | index)).collect()
}
