//! How many warps a block has, and what fits in their registers.
//!
//! Most tiles can be spilled, which is only slow. Sums cannot, in any useful sense: each step of a product touches them
//! all. So a kernel is refused if the sums that are live together do not fit.

use rustc_hash::FxHashMap;
use tegula_dialects::gpu::{Resources, WARP_SIZE};
use tegula_dialects::simt::MmaWait;
use tegula_ir::{Diagnostic, Ir, Op, Result, Type, Value};

use super::dots::{self, Product, Unit};
use super::encoding::{THREAD_ELEMENT_LIMIT, check_size, element_bytes, shape_of, tiles};
use crate::layout::{Layout, MMA_ROWS};

/// The fewest warps that a block has by default: one for each of a multiprocessor's schedulers.
pub(super) const FEWEST: u32 = 4;

/// With more warps than this, a thread has fewer registers. Tensor cores gain more from registers than from warps.
const MOST_WITH_ALL_REGISTERS: u32 = 8;

const THREAD_REGISTERS: u32 = 255;
const BLOCK_REGISTERS: u32 = 1 << 16;

/// With more elements of one tile than this, a thread soon runs out of registers.
const COMFORTABLE_ELEMENTS: u64 = 64;

/// The registers that a thread gives to the sums of tensor cores by default.
const COMFORTABLE_SUMS: u64 = 128;

/// The registers that even the barest product needs beside its sums.
const LEAST_OTHERS: u32 = 24;

/// The registers that a loop of products needs beside its sums, if it is not to spill.
const USUAL_OTHERS: u32 = 80;

/// The number of warps: those `asked` for, or as many as suit the kernel.
pub(super) fn choose(ir: &Ir, asked: Option<u32>) -> Result<u32> {
    let largest = tiles(ir).max_by_key(|&(value, _)| padded(ir, value));
    let elements = largest.map_or(0, |(value, _)| padded(ir, value));
    let own = || ir.attr(ir.root(), super::NUM_WARPS)?.as_int()?.try_into().ok();
    let warps = asked.or_else(own).unwrap_or_else(|| suited(ir, elements));
    if !warps.is_power_of_two() || warps > Resources::WARP_LIMIT {
        return Err(ir.error(ir.root(), format!("the number of warps must be 1, 2, 4, 8, 16 or 32, not {warps}")));
    }
    if let Some((value, op)) = largest {
        check_size(ir, op, ir.ty(value), (elements / u64::from(warps * WARP_SIZE)) as usize)?;
    }
    Ok(warps)
}

fn padded(ir: &Ir, tile: Value) -> u64 {
    1 << shape_of(ir.ty(tile)).bits()
}

/// The warps that hold `total` things with no more than `each` in a thread.
fn holding(total: u64, each: u64) -> u32 {
    total.div_ceil(each * u64::from(WARP_SIZE)).next_power_of_two().clamp(FEWEST.into(), Resources::WARP_LIMIT.into())
        as u32
}

fn suited(ir: &Ir, largest: u64) -> u32 {
    let products: Vec<Product> = Product::all(ir).into_iter().filter(|product| product.unit != Unit::Thread).collect();
    if products.is_empty() {
        return holding(largest, COMFORTABLE_ELEMENTS);
    }
    let chained = dots::chained(ir, &products);
    let wanted = |product: &Product| {
        let sums: u64 = live_with(ir, product, &products).map(|other| padded(ir, other.acc)).sum();
        if !chained.contains(&product.op) {
            return holding(sums, COMFORTABLE_SUMS);
        }
        // Each warp of a chain reads all of the right factors for itself, unless a warpgroup does so for four.
        let fewest = holding(sums, (THREAD_REGISTERS - USUAL_OTHERS).into());
        if product.unit == Unit::Warp {
            return fewest;
        }
        // A chain also holds a factor, and would rather fill its registers than have more warps than it has rows for.
        let shape = shape_of(ir.ty(product.acc));
        let with_rows = (1 << (shape.bits() - shape.axis_bits(shape.rank() - 1))) / MMA_ROWS;
        let roomy = holding(sums + padded(ir, product.factors[0]) / 2, COMFORTABLE_SUMS);
        roomy.min(with_rows).max(fewest)
    };
    let warps = products.iter().map(wanted).fold(holding(largest, COMFORTABLE_SUMS), u32::max);
    warps.min(MOST_WITH_ALL_REGISTERS).max(holding(largest, THREAD_ELEMENT_LIMIT as u64))
}

/// The innermost loop around an op.
pub(super) fn loop_around(ir: &Ir, op: Op) -> Option<Op> {
    ir.ancestors(op).find(|&outer| outer != op && ir.as_loop(outer).is_some())
}

/// The product itself, and the others whose sums its loop carries from each iteration to the next.
fn live_with<'a>(ir: &'a Ir, product: &'a Product, all: &'a [Product]) -> impl Iterator<Item = &'a Product> {
    let around = loop_around(ir, product.op);
    let is_carried = move |other: &&Product| {
        other.op != product.op
            && around.is_some()
            && loop_around(ir, other.op) == around
            && is_yielded(ir, other, product)
    };
    std::iter::once(product).chain(all.iter().filter(is_carried))
}

/// Whether the product's result ends its block, and is not what `except` adds to.
fn is_yielded(ir: &Ir, product: &Product, except: &Product) -> bool {
    let finished =
        |tile: Value| ir.users(tile).find(|&user| ir.is::<MmaWait>(user)).map_or(tile, |wait| ir.result(wait));
    let ends_block = ir.users(finished(product.result)).any(|user| ir.next_op(user).is_none());
    ends_block && product.acc != finished(except.result)
}

/// The most registers that a thread can have.
pub(super) fn register_limit(warps: u32) -> u32 {
    THREAD_REGISTERS.min(BLOCK_REGISTERS / (warps * WARP_SIZE))
}

/// The registers that a thread needs for the elements that it holds of a `ty` in `layout`.
pub(super) fn registers(ty: Type, layout: &Layout) -> u32 {
    let elements = layout.registers().filter(|&index| layout.shape().contains(index)).count() as u32;
    (elements * element_bytes(ty)).div_ceil(4)
}

/// The registers that are left beside the sums of each product.
pub(super) struct Budget {
    limit: u32,
    sums: FxHashMap<Op, u32>,
    /// What each loop holds of factors that do not change in it.
    held: FxHashMap<Op, u32>,
}

impl Budget {
    /// Refuses a kernel whose sums, in the given `layouts`, do not fit.
    pub(super) fn new(ir: &Ir, layouts: &FxHashMap<Op, Layout>, warps: u32) -> Result<Self> {
        let (products, limit) = (Product::all(ir), register_limit(warps));
        let mut budget = Self { limit, sums: FxHashMap::default(), held: FxHashMap::default() };
        for product in &products {
            let own = |other: &Product| registers(ir.ty(other.acc), &layouts[&other.op]);
            let sums: u32 = live_with(ir, product, &products).map(own).sum();
            if sums + LEAST_OTHERS > limit {
                return Err(too_many(ir, product.op, sums, warps, limit));
            }
            let most = budget.sums.entry(loop_around(ir, product.op).unwrap_or(product.op)).or_default();
            *most = sums.max(*most);
        }
        Ok(budget)
    }

    /// Sets `registers` aside throughout a loop of products, if it can spare them.
    pub(super) fn reserve(&mut self, around: Op, registers: u32) -> bool {
        let held = self.held.entry(around).or_default();
        let fits = self.sums.get(&around).is_some_and(|sums| sums + *held + registers + USUAL_OTHERS <= self.limit);
        *held += if fits { registers } else { 0 };
        fits
    }
}

fn too_many(ir: &Ir, op: Op, sums: u32, warps: u32, limit: u32) -> Diagnostic {
    let message = format!(
        "with {warps} warps, each thread needs at least {} registers here, {sums} of them for sums, but can have only {limit}",
        sums + LEAST_OTHERS
    );
    let fits = |&more: &u32| sums * warps / more + LEAST_OTHERS <= register_limit(more);
    let more = (warps.ilog2() + 1..=Resources::WARP_LIMIT.ilog2()).map(|bits| 1 << bits).find(fits);
    ir.error(op, message).help(match more {
        Some(more) => format!("use {more} warps, or smaller tiles"),
        None => format!("use smaller tiles: a whole block has {BLOCK_REGISTERS} registers"),
    })
}
