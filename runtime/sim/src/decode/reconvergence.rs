//! The order in which divergent lanes run, so that they meet again where hardware would join them.
//!
//! Instructions are ranked in a weak topological order: each comes after all that lead to it, except by a loop's back
//! edge, and each loop is contiguous. The lanes at the lowest rank run first. So lanes that skip an `if` or leave a
//! loop wait there for the rest, however the compiler has laid out the blocks.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

use super::{Instruction, Step};

/// Loops nested deeper keep the order of the text, which costs only convergence.
const DEEPEST_LOOP: usize = 16;

/// Sets `rank` and `is_join` in one function, whose first instruction has the index `start`.
pub(super) fn rank(code: &mut [Instruction], start: u32) {
    let successors = |pc: usize| -> Vec<usize> {
        let (targets, falls): (&[u32], _) = match &code[pc].step {
            Step::Act(_) | Step::Call(_) => (&[], true),
            Step::Branch(target) => (std::slice::from_ref(target), false),
            Step::Switch(_, targets) => (targets, false),
            Step::Return | Step::Exit => (&[], false),
        };
        let next = (falls || code[pc].guard.is_some()).then_some(pc + 1);
        targets.iter().map(|target| (target - start) as usize).chain(next).collect()
    };
    let mut leaders: Vec<_> = (0..code.len()).filter(|&pc| !matches!(code[pc].step, Step::Act(_))).collect();
    leaders = leaders.into_iter().flat_map(|pc| successors(pc).into_iter().chain([0, pc + 1])).collect();
    leaders.sort_unstable();
    leaders.dedup();
    let blocks: Vec<_> = leaders.windows(2).map(|pair| pair[0]..pair[1]).collect();
    let block_of = |pc: usize| leaders.partition_point(|&leader| leader < pc);
    let edges: Vec<Vec<_>> =
        blocks.iter().map(|block| successors(block.end - 1).into_iter().map(block_of).collect()).collect();

    let mut order = Vec::new();
    arrange((0..blocks.len()).collect(), &edges, 0, &mut order);
    for (rank, pc) in order.into_iter().flat_map(|block| blocks[block].clone()).enumerate() {
        code[pc].rank = rank as u32;
    }
    blocks.iter().for_each(|block| code[block.start].is_join = true);
}

/// Appends `blocks` to `order`, ignoring the edges back to the first of them.
fn arrange(blocks: Vec<usize>, edges: &[Vec<usize>], depth: usize, order: &mut Vec<usize>) {
    if blocks.len() <= 1 || depth > DEEPEST_LOOP {
        return order.extend(blocks);
    }
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: FxHashMap<_, _> = blocks.iter().map(|&block| (block, graph.add_node(block))).collect();
    for block in &blocks {
        for target in edges[*block].iter().filter(|&&target| target != blocks[0]).filter_map(|to| nodes.get(to)) {
            graph.add_edge(nodes[block], *target, ());
        }
    }
    let mut is_entered = vec![false; blocks.len()];
    for mut component in kosaraju_scc(&graph).into_iter().rev() {
        // A loop's header is the block that an earlier component leads to.
        component.sort_by_key(|node| (!is_entered[node.index()], graph[*node]));
        component.iter().flat_map(|&node| graph.neighbors(node)).for_each(|next| is_entered[next.index()] = true);
        arrange(component.iter().map(|&node| graph[node]).collect(), edges, depth + 1, order);
    }
}
