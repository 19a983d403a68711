//! Simplifying the regions that have several blocks.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::cf::Br;
use tegula_ir::{Block, Channel, Ir, Point, Region, Use};

/// The regions with more than one block, each after those inside it.
fn branching_regions(ir: &Ir) -> Vec<Region> {
    let regions = [ir.root()].into_iter().chain(ir.walk(ir.root())).flat_map(|op| ir.regions(op));
    let mut regions: Vec<Region> = regions.copied().filter(|&region| ir.blocks(region).len() > 1).collect();
    regions.reverse();
    regions
}

fn successors(ir: &Ir, block: Block) -> &[Block] {
    ir.successors(ir.terminator(block))
}

/// The blocks that the entry leads to, each after at least one of its predecessors.
fn reachable(ir: &Ir, region: Region) -> Vec<Block> {
    let mut order = vec![ir.entry(region)];
    let mut seen = FxHashSet::default();
    let mut done = 0;
    while let Some(&block) = order.get(done) {
        order.extend(successors(ir, block).iter().filter(|&&next| seen.insert(next)));
        done += 1;
    }
    order
}

/// Says whether there were any.
pub(super) fn erase_unreachable(ir: &mut Ir) -> bool {
    let mut changed = false;
    for region in branching_regions(ir) {
        let live: FxHashSet<Block> = reachable(ir, region).into_iter().collect();
        let dead: Vec<Block> = ir.blocks(region).iter().copied().filter(|block| !live.contains(block)).collect();
        changed |= !dead.is_empty();
        ir.erase_blocks(&dead);
    }
    changed
}

/// Leaves only the blocks that can be reached, each after those that dominate it, so that a walk meets every value
/// before its uses.
pub(crate) fn order_blocks(ir: &mut Ir) {
    erase_unreachable(ir);
    for region in branching_regions(ir) {
        for (position, block) in reachable(ir, region).into_iter().enumerate() {
            if ir.blocks(region)[position] != block {
                ir.move_block(block, region, position);
            }
        }
    }
}

/// Joins each block to its only predecessor, where that has no other successor. Says whether any was joined.
pub(super) fn merge_straight_lines(ir: &mut Ir) -> bool {
    let mut changed = false;
    for region in branching_regions(ir) {
        let mut predecessors = FxHashMap::<Block, usize>::default();
        for &next in ir.blocks(region).iter().flat_map(|&block| successors(ir, block)) {
            *predecessors.entry(next).or_default() += 1;
        }
        let mut emptied = Vec::new();
        for block in reachable(ir, region) {
            while let Some(jump) = ir.last_op(block)
                && let Some(Br { target, arguments }) = ir.get(jump)
                && predecessors[&target] == 1
            {
                ir.erase(jump);
                for (parameter, argument) in ir.arguments(target).to_vec().into_iter().zip(arguments) {
                    ir.replace_uses(parameter, argument);
                }
                while let Some(op) = ir.first_op(target) {
                    ir.move_op(op, Point::End(block));
                }
                emptied.push(target);
            }
        }
        changed |= !emptied.is_empty();
        ir.erase_blocks(&emptied);
    }
    changed
}

/// A channel for each argument of each block that only known branches jump to.
pub(super) fn argument_channels(ir: &Ir) -> Vec<Channel> {
    let mut all = Vec::new();
    for region in branching_regions(ir) {
        let unfed = |&argument| Channel { sources: Vec::new(), targets: vec![argument] };
        let targets = &ir.blocks(region)[1..];
        let mut channels: FxHashMap<Block, Vec<Channel>> =
            targets.iter().map(|&block| (block, ir.arguments(block).iter().map(unfed).collect())).collect();
        for op in ir.blocks(region).iter().map(|&block| ir.terminator(block)) {
            let Some(branch) = ir.as_branch(op) else {
                ir.successors(op).iter().for_each(|target| drop(channels.remove(target)));
                continue;
            };
            for (successor, target) in ir.successors(op).iter().enumerate() {
                let fed = channels.get_mut(target).into_iter().flatten().zip(branch.passed(successor));
                fed.for_each(|(channel, position)| channel.sources.push(Use { op, position }));
            }
        }
        all.extend(targets.iter().filter_map(|block| channels.remove(block)).flatten());
    }
    all
}
