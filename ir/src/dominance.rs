//! Which definitions are sure to have run before a use.
//!
//! Each region of several blocks gets a dominator tree, numbered by a depth-first walk: one block dominates another
//! if its interval of numbers holds the other's. Regions of one block, which are most, cost nothing.

use rustc_hash::FxHashMap;

use crate::dominators::immediate_dominators;
use crate::{Analysis, Block, Definition, Ir, Op, Region, Traits, Value};

/// The dominator trees of an [`Ir`]. Get it from [`Ir::analysis`].
pub struct Dominance {
    /// Each reachable block of a region that has several.
    nodes: FxHashMap<Block, Node>,
}

#[derive(Default)]
struct Node {
    children: Vec<Block>,
    entered: u32,
    left: u32,
}

impl Analysis for Dominance {
    fn compute(ir: &Ir) -> Self {
        let mut dominance = Self { nodes: FxHashMap::default() };
        let regions = [ir.root()].into_iter().chain(ir.walk(ir.root())).flat_map(|op| ir.regions(op));
        regions.filter(|&&region| ir.blocks(region).len() > 1).for_each(|&region| dominance.add_tree(ir, region));
        dominance
    }
}

impl Dominance {
    fn add_tree(&mut self, ir: &Ir, region: Region) {
        let blocks = ir.blocks(region);
        let positions: FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
        let successors = |position: usize| {
            let targets = ir.last_op(blocks[position]).map_or(&[][..], |last| ir.successors(last));
            targets.iter().filter_map(|target| positions.get(target).copied())
        };
        for (&block, parent) in blocks.iter().zip(immediate_dominators(blocks.len(), successors)) {
            if let Some(parent) = parent {
                self.nodes.entry(blocks[parent]).or_default().children.push(block);
            }
        }
        let (mut clock, mut pending) = (0, vec![(blocks[0], false)]);
        while let Some((block, is_leaving)) = pending.pop() {
            let node = self.nodes.entry(block).or_default();
            clock += 1;
            if is_leaving {
                node.left = clock;
            } else {
                node.entered = clock;
                pending.push((block, true));
                pending.extend(node.children.iter().map(|&child| (child, false)));
            }
        }
    }

    /// The blocks whose nearest dominator is `block`.
    pub fn children(&self, block: Block) -> &[Block] {
        self.nodes.get(&block).map_or(&[], |node| &node.children)
    }

    /// Whether a path leads to the block from the entry of its region.
    pub fn is_reachable(&self, ir: &Ir, block: Block) -> bool {
        self.nodes.contains_key(&block) || ir.parent_region(block).is_none_or(|region| ir.entry(region) == block)
    }

    /// Whether every path to `second` goes through `first`, which is in the same region.
    pub fn block_dominates(&self, first: Block, second: Block) -> bool {
        match (self.nodes.get(&first), self.nodes.get(&second)) {
            (Some(first), Some(second)) => first.entered <= second.entered && second.left <= first.left,
            (None, Some(_)) => false,
            (_, None) => true,
        }
    }

    /// Whether `user` may have `value` as an operand.
    pub fn dominates(&self, ir: &Ir, value: Value, user: Op) -> bool {
        let Some(home) = ir.defining_block(value) else { return false };
        let region = ir.parent_region(home);
        let mut holders = ir.ancestors(user).filter_map(|op| Some((op, ir.parent_block(op)?)));
        let Some((user, block)) = holders.find(|&(_, block)| block == home || ir.parent_region(block) == region) else {
            return false;
        };
        match ir.definition(value) {
            _ if block != home => self.block_dominates(home, block),
            Definition::Argument(..) => true,
            Definition::Result(definer, _) => ir.is_before(definer, user) || is_unordered(ir, home),
        }
    }
}

/// Whether a use may come first in this block. An unregistered op's single block might be such a one.
fn is_unordered(ir: &Ir, block: Block) -> bool {
    let is_alone = || ir.parent_region(block).is_some_and(|region| ir.blocks(region).len() == 1);
    let allows = |op| ir.has(op, Traits::GraphRegions) || !ir.info(op).is_registered();
    ir.block_owner(block).is_some_and(allows) && is_alone()
}
