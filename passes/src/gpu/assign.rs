//! Writing layouts into a kernel's types.

use rustc_hash::FxHashSet;
use tegula_dialects::gpu::Resources;
use tegula_dialects::{arith, func, simt};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Block, Builder, Ir, Op, Region, Result, Use, Value, pass};

use super::encoding::{check_tiles, is_shared, shape_of, tiles, with_layout};
use super::rules::{self, Need};
use super::supply::Supplier;
use super::warps::{self, Budget};
use super::{coalesce, dots, propagate};
use crate::layout::Layout;

/// Gives each tile of a kernel a layout, copies index arithmetic into each layout that uses it, and converts the other
/// tiles where they are needed in a second one.
#[pass("simt-assign-layouts")]
pub(super) fn assign_layouts(
    ir: &mut Ir,
    /// The warps in a block: a power of two up to 32. By default 4, or more if a tile or the sums of tensor cores are large.
    num_warps: Option<u32>,
) -> Result {
    if let Some(resources) = Resources::of(ir) {
        return stage_constants(ir, resources.warps);
    }
    let is_due = ir.is::<func::Func>(ir.root()) && !super::is_host(ir);
    let Some(body) = ir.function_body().filter(|_| is_due) else { return Ok(()) };
    check_tiles(ir)?;
    let warps = warps::choose(ir, num_warps)?;
    let mut ops = Vec::new();
    list_reachable(ir, body, &mut ops);
    let products = dots::layouts(ir, warps);
    let budget = Budget::new(ir, &products, warps)?;
    let runs = coalesce::runs(ir, &ops, warps);
    let choices = propagate::choose(ir, &ops, &products, &runs, warps);

    let mut needs = Vec::new();
    for (op, own) in &choices.ops {
        needs.extend(rules::needs(ir, *op, own).into_iter().map(|(position, need)| (Use { op: *op, position }, need)));
        set_layout(ir, &ir.results(*op).to_vec(), &rules::gives(ir, *op, own));
        if let Some(run) = runs.get(op) {
            run.record(ir, *op, own);
        }
    }
    for (channel, layout) in &choices.channels {
        needs.extend(channel.sources.iter().map(|&source| (source, Need::Registers(layout.clone()))));
        set_layout(ir, &channel.targets, layout);
    }
    let floating = choices.floating.iter().copied().collect();
    refuse_unknown(ir, &ops, &floating, &needs)?;

    let mut supplier = Supplier::new(warps, floating, choices.staged, budget);
    for (Use { op, position }, need) in needs {
        let supplied = supplier.supply(ir, ir.operands(op)[position], &need, op);
        ir.set_operand(op, position, supplied);
    }
    choices.floating.into_iter().rev().for_each(|op| ir.erase(op));
    Resources { warps, shared_bytes: 0 }.set(ir);
    Ok(())
}

/// In a kernel that has had its layouts for a while, folding may have left a constant in shared memory. It gets a
/// layout in registers, and a conversion again.
fn stage_constants(ir: &mut Ir, warps: u32) -> Result {
    check_tiles(ir)?;
    for op in ir.all::<arith::Constant>() {
        let (source, result) = (ir.result(op), ir.ty(ir.result(op)));
        if is_shared(result) {
            let (rank, uses) = (result.shape().len(), ir.uses(source).collect::<Vec<_>>());
            let order: Vec<usize> = (0..rank).rev().collect();
            set_layout(ir, &[source], &Layout::blocked(&shape_of(result), &order, &vec![1; rank], warps));
            let staged = Builder::after(ir, op).value(simt::Convert { source, result });
            uses.into_iter().for_each(|Use { op, position }| ir.set_operand(op, position, staged));
        }
    }
    Ok(())
}

/// The blocks of a region that can be reached, each after those that dominate it.
pub(super) fn reachable_blocks(ir: &Ir, region: Region) -> Vec<Block> {
    let mut blocks: Vec<Block> = ir.blocks(region).iter().copied().take(1).collect();
    let (mut seen, mut next): (FxHashSet<Block>, _) = (blocks.iter().copied().collect(), 0);
    while let Some(&block) = blocks.get(next) {
        let successors = ir.last_op(block).map_or(&[][..], |last| ir.successors(last));
        blocks.extend(successors.iter().filter(|&&successor| seen.insert(successor)));
        next += 1;
    }
    blocks
}

/// Lists the ops of a region with each definition before its uses, and erases the blocks that cannot be reached.
fn list_reachable(ir: &mut Ir, region: Region, ops: &mut Vec<Op>) {
    let blocks = reachable_blocks(ir, region);
    let kept: FxHashSet<Block> = blocks.iter().copied().collect();
    let lost: Vec<Block> = ir.blocks(region).iter().copied().filter(|block| !kept.contains(block)).collect();
    ir.erase_blocks(&lost);
    for op in blocks.into_iter().flat_map(|block| ir.ops(block)).collect::<Vec<_>>() {
        ops.push(op);
        ir.regions(op).to_vec().into_iter().for_each(|inner| recurse(|| list_reachable(ir, inner, ops)));
    }
}

/// Refuses an op with a tile that neither a rule nor a channel accounts for.
fn refuse_unknown(ir: &Ir, ops: &[Op], floating: &FxHashSet<Op>, needs: &[(Use, Need)]) -> Result {
    let known: FxHashSet<(Op, usize)> = needs.iter().map(|(at, _)| (at.op, at.position)).collect();
    let takes_unknown = |&op: &Op| {
        let mut operands = ir.operands(op).iter().enumerate();
        operands.any(|(position, &value)| ir.ty(value).is_tensor() && !known.contains(&(op, position)))
    };
    let gives_unknown = tiles(ir).filter(|&(value, _)| simt::layout(ir.ty(value)).is_none()).map(|(_, op)| op);
    match ops.iter().copied().filter(takes_unknown).chain(gives_unknown).find(|op| !floating.contains(op)) {
        Some(op) => Err(ir.error(op, format!("`{}` on tiles has no GPU lowering", ir.name(op)))),
        None => Ok(()),
    }
}

pub(super) fn set_layout(ir: &mut Ir, values: &[Value], layout: &Layout) {
    for &value in values {
        if ir.ty(value).is_tensor() {
            ir.set_type(value, with_layout(ir.ty(value), layout));
            if let (Some(Attr::Dense(_, elements)), Some(op)) = (ir.constant(value).cloned(), ir.defining_op(value)) {
                ir.set_attr(op, "value", Attr::Dense(ir.ty(value), elements));
            }
        }
    }
}
