//! Choosing what multiplies each `tile.dot`, and when its result is waited for.
//!
//! A warpgroup's product is the fastest, so it is taken wherever it fits. Then comes a warp's, and last the loop of
//! multiply-adds. A product that does not get the target's best says why, in its attribute `simt.slower`.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{Build, ExtF, TruncF};
use tegula_dialects::simt::{self, Mma, MmaAsync, MmaWait};
use tegula_dialects::tile::{Dot, Load, Precision, Transpose};
use tegula_ir::{AttrValue, Builder, Ir, Op, Point, Result, Type, Value, pass};

use super::coalesce::{self, Run};
use super::dots::{WARPGROUP_WARPS, reads_factor};
use super::encoding::{check_tiles, element_bytes, shape_of};
use super::{Target, warps};
use crate::layout::{MMA_COLUMNS, MMA_DEPTH_BYTES, MMA_ROWS};

const SLOWER: &str = "simt.slower";

/// Tensor cores are about this many times as fast as multiply-adds, so they may waste all but this share of their work.
const SPEEDUP: u32 = 16;

/// Moves each `tile.dot` that can use tensor cores onto them. One that cannot have the target's fastest instructions gets
/// the reason as its attribute `simt.slower`.
#[pass("simt-select-tensor-cores")]
pub(super) fn select_tensor_cores(
    ir: &mut Ir,
    /// The GPU.
    #[default("sm_80")]
    target: Target,
    /// The warps in a block, if they are not left to `simt-assign-layouts`.
    num_warps: Option<u32>,
) -> Result {
    let dots = ir.all::<Dot>();
    if dots.is_empty() {
        return Ok(());
    }
    check_tiles(ir)?;
    let runs = coalesce::runs(ir, &ir.all::<Load>(), 1);
    for op in dots {
        let dot: Dot = ir.get(op).expect("only dots were listed");
        if let Some(reason) = against_tensor_cores(ir, &dot) {
            ir.set_attr(op, SLOWER, reason.to_attr());
            continue;
        }
        let reason = against_warpgroups(ir, &dot, num_warps.unwrap_or(warps::FEWEST), &runs);
        let b = &mut Builder::before(ir, op);
        let (lhs, rhs, narrow) = (dot.lhs, dot.rhs, b.ty(dot.acc));
        let acc = resized(b, dot.acc, sum_type(b.ty(lhs).element(), narrow.element()));
        let sums = if target == Target::Sm90 && reason.is_none() {
            let flying = b.value(MmaAsync { lhs, rhs, acc });
            b.value(MmaWait { tiles: vec![flying], pending: 0 })
        } else {
            let product = b.build(Mma { lhs, rhs, acc });
            b.set_attr(product, SLOWER, reason.filter(|_| target == Target::Sm90).map(|reason| reason.to_attr()));
            b.result(product)
        };
        let result = resized(b, sums, narrow.element());
        b.replace(op, &[result]);
    }
    Ok(())
}

/// The type that tensor cores would add up in, for a dot that asks for `sum`. It may be a more exact one.
fn sum_type(operand: Type, sum: Type) -> Type {
    match sum {
        _ if simt::multiplies(operand, sum) || sum.width() > Some(32) => sum,
        _ if sum.is_float() => Type::F32,
        _ => Type::I32,
    }
}

fn resized(b: &mut Builder, tile: Value, element: Type) -> Value {
    let (from, to) = (b.ty(tile), b.ty(tile).with_element(element));
    match from.element().width() < element.width() {
        _ if from == to => tile,
        _ if !element.is_float() => b.cast_int(tile, to),
        true => b.value(ExtF::new(tile, to)),
        false => b.value(TruncF::new(tile, to)),
    }
}

/// M, N and K, and the K of one instruction.
fn sizes(ir: &Ir, dot: &Dot) -> [u32; 4] {
    let last_two = |tile| *shape_of(ir.ty(tile)).sizes().last_chunk::<2>().expect("verified to be matrices");
    let ([rows, depth], [_, columns]) = (last_two(dot.lhs), last_two(dot.rhs));
    [rows, columns, depth, MMA_DEPTH_BYTES / element_bytes(ir.ty(dot.lhs))]
}

fn against_tensor_cores(ir: &Ir, dot: &Dot) -> Option<String> {
    let (operand, sum) = (ir.ty(dot.lhs).element(), ir.ty(dot.acc).element());
    if !simt::multiplies(operand, sum_type(operand, sum)) {
        return Some(format!("no tensor-core instruction is used for {operand} with {sum} sums"));
    } else if operand == Type::F32 && dot.precision != Precision::Tf32 {
        return Some("tensor cores would cut f32 to tf32, which this dot's precision does not allow".into());
    }
    let [rows, columns, depth, step] = sizes(ir, dot);
    let used = rows.min(MMA_ROWS) * columns.min(MMA_COLUMNS) * depth.min(step);
    (used * SPEEDUP < MMA_ROWS * MMA_COLUMNS * step)
        .then(|| format!("{rows}x{columns}x{depth} fills too little of a {MMA_ROWS}x{MMA_COLUMNS}x{step} instruction"))
}

fn against_warpgroups(ir: &Ir, dot: &Dot, warps: u32, runs: &FxHashMap<Op, Run>) -> Option<String> {
    let [rows, columns, depth, step] = sizes(ir, dot);
    let (operand, least_rows) = (ir.ty(dot.lhs).element(), WARPGROUP_WARPS * MMA_ROWS);
    let is_across = |axis| axis + 2 != ir.ty(dot.rhs).rank();
    Some(if warps < WARPGROUP_WARPS {
        format!("wgmma needs at least {WARPGROUP_WARPS} warps")
    } else if rows.next_power_of_two() < least_rows || columns.next_power_of_two() < MMA_COLUMNS {
        format!("{rows}x{columns} sums are fewer than wgmma's {least_rows}x{MMA_COLUMNS}")
    } else if depth % step != 0 {
        format!("wgmma needs a depth that is a multiple of {step}, not {depth}")
    } else if ir.ty(dot.acc).element() == Type::F16 {
        "wgmma is used only with sums of 32 bits".into()
    } else if operand == Type::F32 && contiguous_axis(ir, dot.rhs, runs).is_some_and(is_across) {
        // Bytes are worth transposing on their way to shared memory, since `mma.sync` would read them one by one.
        format!("wgmma cannot transpose {operand}, and the right operand is not contiguous along K")
    } else {
        return None;
    })
}

/// The axis along which a tile was contiguous in memory, if it comes straight from there.
fn contiguous_axis(ir: &Ir, tile: Value, runs: &FxHashMap<Op, Run>) -> Option<usize> {
    let (mut tile, mut axes) = (tile, Vec::from_iter(0..ir.ty(tile).rank()));
    while let Some(Transpose { source, order, .. }) = ir.def(tile) {
        (tile, axes) = (source, axes.iter().map(|&axis| order[axis]).collect());
    }
    let run = runs.get(&ir.defining_op(tile)?)?;
    axes.iter().position(|&axis| axis == run.axis)
}

/// Moves each `simt.mma_wait` down its block to the first op that needs a finished tile, or a factor that the product
/// holds in registers, so that what lies between overlaps the product. A tile that is only added to by the next product
/// needs no wait.
#[pass("simt-sink-waits")]
pub(super) fn sink_waits(ir: &mut Ir) -> Result {
    for op in ir.all::<MmaWait>().into_iter().rev() {
        let MmaWait { tiles, mut pending } = ir.get(op).expect("only waits were listed");
        let (&[flying], Some(block)) = (&tiles[..], ir.parent_block(op)) else { continue };
        let users: Vec<Op> = ir.users(ir.result(op)).filter_map(|user| ir.ancestor_in(block, user)).collect();
        let mut place = ir.next_op(op).expect("a block ends with a terminator");
        let is_reader = |op| ir.def(flying).is_some_and(|product| reads_factor(ir, op, &product));
        let stops = |op| users.contains(&op) || holds_products(ir, op) || is_reader(op);
        while let Some(next) = ir.next_op(place).filter(|_| !stops(place)) {
            pending += usize::from(ir.is::<MmaAsync>(place));
            place = next;
        }
        let is_read_later = || std::iter::successors(Some(place), |&op| ir.next_op(op)).any(is_reader);
        if users == [place] && goes_on(ir, flying, ir.result(op), place) && !is_read_later() {
            ir.replace(op, &[flying]);
        } else {
            ir.move_op(op, Point::Before(place));
            ir.update(op, |wait: &mut MmaWait| wait.pending = pending);
        }
    }
    Ok(())
}

/// Whether the op is a loop, which would keep buffers from reuse for long, or starts an unknown number of products.
fn holds_products(ir: &Ir, op: Op) -> bool {
    ir.as_loop(op).is_some() || ir.walk(op).any(|inner| ir.is::<MmaAsync>(inner))
}

/// Whether `next` adds to the `finished` tile by instructions of the shape that made it, which the hardware keeps in order.
fn goes_on(ir: &Ir, flying: Value, finished: Value, next: Op) -> bool {
    let (Some(first), Some(second)) = (ir.def::<MmaAsync>(flying), ir.get::<MmaAsync>(next)) else { return false };
    let is_unpadded = shape_of(ir.ty(flying)).sizes().iter().all(|size| size.is_power_of_two());
    let is_alike = ir.ty(first.lhs).element() == ir.ty(second.lhs).element();
    second.acc == finished && ir.has_one_use(finished) && is_unpadded && is_alike
}
