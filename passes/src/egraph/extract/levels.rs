//! How often each block runs, and how far out of its loops an op can go.
//!
//! An op's *home* is the outermost block that it could be moved to: it leaves loops whose values it does not use, and
//! never leaves a branch. Every op is costed at its home, whether or not it has been moved there. So a rewrite gets no
//! credit for what `loop-invariant-code-motion` would do anyway, and an op is moved only when a new one needs it to be.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Ir, Op, Point, Region, Traits, Value};

use crate::egraph::cost::CostModel;

/// The most times that a block is taken to run. It keeps sums of costs times frequencies exact in 128 bits.
pub(super) const MOST_RUNS: u64 = 1 << 48;

#[derive(Clone, Copy)]
struct Level {
    /// How many regions are around the block.
    depth: u32,
    frequency: u64,
    /// The loop whose body this is, if a pure op may leave it.
    exit: Option<Op>,
}

pub(super) struct Levels {
    blocks: FxHashMap<Block, Level>,
    /// The homes of the ops that are not at theirs.
    homes: FxHashMap<Op, Block>,
}

impl Levels {
    pub(super) fn new(ir: &Ir, costs: &dyn CostModel) -> Self {
        let mut levels = Self { blocks: FxHashMap::default(), homes: FxHashMap::default() };
        for op in [ir.root()].into_iter().chain(ir.walk(ir.root())) {
            levels.rehome(ir, op);
            ir.regions(op).iter().for_each(|&region| levels.add_region(ir, costs, op, region));
        }
        levels
    }

    fn add_region(&mut self, ir: &Ir, costs: &dyn CostModel, owner: Op, region: Region) {
        let around = ir.parent_block(owner).and_then(|block| self.blocks.get(&block));
        let (depth, frequency) = around.map_or((0, 1), |level| (level.depth + 1, level.frequency));
        let repeat = ir.as_loop(owner).filter(|repeat| repeat.repeated().contains(&region));
        let trips = match &repeat {
            Some(repeat) => costs.trips(repeat.trip_count(ir)),
            None if around.is_none() || ir.as_choice(owner).is_some() => 1,
            // Such as the body of a reduction.
            None => costs.trips(None),
        };
        let cyclic = blocks_in_cycles(ir, region);
        for &block in ir.blocks(region) {
            let rounds = if cyclic.contains(&block) { costs.trips(None) } else { 1 };
            let frequency = frequency.saturating_mul(trips).saturating_mul(rounds).min(MOST_RUNS);
            let exit = (repeat.is_some() && trips > 0 && rounds > 0 && block == ir.entry(region)).then_some(owner);
            self.blocks.insert(block, Level { depth, frequency, exit });
        }
    }

    pub(super) fn depth(&self, block: Block) -> u32 {
        self.blocks[&block].depth
    }

    pub(super) fn frequency(&self, block: Block) -> u64 {
        self.blocks[&block].frequency
    }

    pub(super) fn home(&self, ir: &Ir, op: Op) -> Block {
        self.homes.get(&op).copied().unwrap_or_else(|| block_of(ir, op))
    }

    pub(super) fn home_of_value(&self, ir: &Ir, value: Value) -> Block {
        let home = ir.defining_op(value).and_then(|op| self.homes.get(&op).copied());
        home.or_else(|| ir.defining_block(value)).expect("a value in use is in a block")
    }

    /// The outermost of `op` and its loops that a pure op can go before, if its operands' homes are at most so deep.
    pub(super) fn outermost(&self, ir: &Ir, mut op: Op, operand_depth: u32) -> Op {
        while let Some(&Level { depth, exit: Some(holder), .. }) = self.blocks.get(&block_of(ir, op))
            && depth > operand_depth
        {
            op = holder;
        }
        op
    }

    /// Finds the op's home from those of its operands, which a replacement may have taken further out.
    pub(super) fn rehome(&mut self, ir: &Ir, op: Op) {
        let is_in_loop = ir.parent_block(op).and_then(|block| self.blocks.get(&block)?.exit).is_some();
        if !is_in_loop || !ir.has(op, Traits::Pure) || ir.has(op, Traits::Terminator) || !ir.regions(op).is_empty() {
            return;
        }
        // A block that is not known yet is written later, and holds the op back.
        let depth = |&value| self.blocks.get(&self.home_of_value(ir, value)).map_or(u32::MAX, |level| level.depth);
        let outermost = self.outermost(ir, op, ir.operands(op).iter().map(depth).max().unwrap_or(0));
        if outermost != op {
            self.homes.insert(op, block_of(ir, outermost));
        }
    }

    /// Moves the op that makes `value` to its home, with what it needs, unless it is at most `depth` deep already.
    pub(super) fn lift(&mut self, ir: &mut Ir, value: Value, depth: u32) {
        let Some(op) = ir.defining_op(value).filter(|&op| self.depth(block_of(ir, op)) > depth) else { return };
        let home = self.homes.remove(&op).expect("an op is placed no further out than its operands' homes");
        for operand in ir.operands(op).to_vec() {
            recurse(|| self.lift(ir, operand, self.depth(home)));
        }
        let holder = ir.ancestor_in(home, op).expect("an op's home is around it");
        ir.move_op(op, Point::Before(holder));
    }
}

pub(super) fn block_of(ir: &Ir, op: Op) -> Block {
    ir.parent_block(op).expect("only the root is in no block")
}

fn blocks_in_cycles(ir: &Ir, region: Region) -> FxHashSet<Block> {
    let blocks = ir.blocks(region);
    // Nothing jumps to an entry block.
    if blocks.len() < 2 {
        return FxHashSet::default();
    }
    let successors = |block| ir.last_op(block).map_or(&[][..], |last| ir.successors(last));
    let mut graph = DiGraph::<Block, ()>::new();
    let nodes: FxHashMap<Block, _> = blocks.iter().map(|&block| (block, graph.add_node(block))).collect();
    for &block in blocks {
        for successor in successors(block) {
            graph.add_edge(nodes[&block], nodes[successor], ());
        }
    }
    let cycles =
        kosaraju_scc(&graph).into_iter().filter(|part| part.len() > 1 || graph.contains_edge(part[0], part[0]));
    cycles.flatten().map(|node| graph[node]).collect()
}
