//! Writing layouts into a kernel's types.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::gpu::{Resources, WARP_SIZE};
use tegula_dialects::{func, simt};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Block, Builder, Definition, Ir, Mapping, Op, Point, Region, Result, Use, Value, pass};

use super::coalesce::{self, VECTOR_BYTES};
use super::encoding::{check_size, check_tiles, element_bytes, layout_of, shape_of, tiles, with_layout};
use super::propagate::{self, default_layout};
use super::rules::{self, Need};
use crate::layout::Layout;

/// With more elements of one tile than this, a thread soon runs out of registers.
const COMFORTABLE_ELEMENTS: u32 = 64;

/// Gives each tile of a kernel a layout, copies index arithmetic into each layout that uses it, and converts the other
/// tiles where they are needed in a second one.
#[pass("simt-assign-layouts")]
pub(super) fn assign_layouts(
    ir: &mut Ir,
    /// The warps in a block: a power of two up to 32. By default 4, or more if a tile is large.
    num_warps: Option<u32>,
) -> Result {
    let is_due = ir.is::<func::Func>(ir.root()) && Resources::of(ir).is_none();
    let Some(body) = ir.function_body().filter(|_| is_due) else { return Ok(()) };
    check_tiles(ir)?;
    let warps = choose_warps(ir, num_warps)?;
    let mut ops = Vec::new();
    list_reachable(ir, body, &mut ops);
    let runs = coalesce::runs(ir, &ops, warps);
    let choices = propagate::choose(ir, &ops, &runs, warps);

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

    let mut supplier = Supplier { warps, floating, supplied: FxHashMap::default() };
    for (Use { op, position }, need) in needs {
        let supplied = supplier.supply(ir, ir.operands(op)[position], &need);
        ir.set_operand(op, position, supplied);
    }
    choices.floating.into_iter().rev().for_each(|op| ir.erase(op));
    Resources { warps, shared_bytes: 0 }.set(ir);
    Ok(())
}

fn choose_warps(ir: &Ir, asked: Option<u32>) -> Result<u32> {
    let padded = |value| 1usize << shape_of(ir.ty(value)).bits();
    let largest = tiles(ir).max_by_key(|&(value, _)| padded(value));
    let wanted = largest.map_or(0, |(value, _)| padded(value)) / (WARP_SIZE * COMFORTABLE_ELEMENTS) as usize;
    let warps = asked.unwrap_or(wanted.clamp(4, Resources::WARP_LIMIT as usize) as u32);
    if !warps.is_power_of_two() || warps > Resources::WARP_LIMIT {
        return Err(ir.error(ir.root(), format!("the number of warps must be 1, 2, 4, 8, 16 or 32, not {warps}")));
    }
    if let Some((value, op)) = largest {
        check_size(ir, op, ir.ty(value), padded(value) / (warps * WARP_SIZE) as usize)?;
    }
    Ok(warps)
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

fn set_layout(ir: &mut Ir, values: &[Value], layout: &Layout) {
    for &value in values {
        if ir.ty(value).is_tensor() {
            ir.set_type(value, with_layout(ir.ty(value), layout));
            if let (Some(Attr::Dense(_, elements)), Some(op)) = (ir.constant(value).cloned(), ir.defining_op(value)) {
                ir.set_attr(op, "value", Attr::Dense(ir.ty(value), elements));
            }
        }
    }
}

/// Provides tiles in the layouts that their users need. Each copy is made once, right after the original.
struct Supplier {
    warps: u32,
    floating: FxHashSet<Op>,
    supplied: FxHashMap<(Value, Need), Value>,
}

impl Supplier {
    fn supply(&mut self, ir: &mut Ir, value: Value, need: &Need) -> Value {
        let key = (value, need.clone());
        if let Some(&known) = self.supplied.get(&key) {
            return known;
        }
        let supplied = match (need, ir.defining_op(value).filter(|op| self.floating.contains(op))) {
            (Need::Registers(layout), Some(op)) => recurse(|| self.copy(ir, op, layout)),
            (Need::Registers(layout), None) => self.move_to(ir, value, layout),
            (Need::Shared, Some(_)) => {
                let held =
                    self.supply(ir, value, &Need::Registers(default_layout(&shape_of(ir.ty(value)), self.warps)));
                self.share(ir, held)
            }
            (Need::Shared, None) => self.share(ir, value),
        };
        self.supplied.insert(key, supplied);
        supplied
    }

    fn copy(&mut self, ir: &mut Ir, op: Op, layout: &Layout) -> Value {
        let copy = Builder::after(ir, op).clone_op(op, &mut Mapping::default());
        for (position, need) in rules::needs(ir, op, layout) {
            let operand = self.supply(ir, ir.operands(op)[position], &need);
            ir.set_operand(copy, position, operand);
        }
        set_layout(ir, &[ir.result(copy)], layout);
        ir.result(copy)
    }

    fn move_to(&mut self, ir: &mut Ir, value: Value, layout: &Layout) -> Value {
        let held = layout_of(ir.ty(value), self.warps);
        if held == *layout {
            return value;
        }
        convert(ir, value, layout)
    }

    fn share(&self, ir: &mut Ir, value: Value) -> Value {
        let (held, bytes) = (layout_of(ir.ty(value), self.warps), element_bytes(ir.ty(value)));
        let order = held.order();
        let vector = held.contiguity(order[0]).min(VECTOR_BYTES / bytes);
        convert(ir, value, &Layout::swizzled(held.shape(), &order, vector, bytes))
    }
}

fn convert(ir: &mut Ir, source: Value, layout: &Layout) -> Value {
    let result = with_layout(ir.ty(source), layout);
    let (point, op) = match ir.definition(source) {
        Definition::Result(op, _) => (Point::After(op), op),
        Definition::Argument(block, _) => (Point::Start(block), ir.terminator(block)),
    };
    Builder::before(ir, op).at(point).value(simt::Convert { source, result })
}
