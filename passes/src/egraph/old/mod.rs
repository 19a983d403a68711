//! Equality saturation: finding cheaper forms of an expression without having to choose an order for the rules.
//!
//! ```text
//! (y + (x + z)) - y - z   =>   x           x * 3 - (x << 1)   =>   x
//! ```
//!
//! A window of pure ops enters an e-graph (`graph`), where the `rules` add every equal form that fits a budget of
//! counts. Then each op in turn is replaced if one of its forms costs less than the ops that it makes dead (`improve`).
//! So the result never costs more than the input, and an expression that cannot be improved keeps its shape.
//!
//! Moving elementwise ops across tile shapes always pays, so those rules are plain patterns (`tiles`).

mod graph;
mod improve;
mod rules;
mod term;
#[cfg(test)]
mod tests;
mod tiles;

use tegula_ir::{Dominance, Ir, Op, Result, Traits, pass};

use self::graph::Graph;

/// How many ops share an e-graph. With the work on each bounded, the pass is linear in the size of a function.
const WINDOW: usize = 256;

/// Simplifies integer, bit and tile algebra by equality saturation.
#[pass("egraph")]
pub fn egraph(
    ir: &mut Ir,
    /// The most rounds of applying every rule.
    #[default(8)]
    max_iterations: u32,
    /// The most nodes that an e-graph may have for each op in it.
    #[default(24)]
    nodes_per_op: u16,
) -> Result {
    ir.apply_greedily(tiles::patterns())?;
    let dominance = ir.analysis::<Dominance>();
    // In unreachable code, ops may use each other in a cycle.
    let is_reachable = |op| ir.parent_block(op).is_some_and(|block| dominance.is_reachable(ir, block));
    let ops: Vec<Op> = ir.walk(ir.root()).filter(|&op| is_expression(ir, op) && is_reachable(op)).collect();
    for window in ops.chunks(WINDOW) {
        let mut graph = Graph::new(ir, window);
        graph.saturate(max_iterations, usize::from(nodes_per_op) * window.len());
        improve::improve(ir, &dominance, &graph, window);
    }
    ir.apply_greedily(tiles::patterns())
}

/// Whether the op's one result follows from its operands alone. An unregistered op may not order what it holds.
fn is_expression(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::NoEffects)
        && !ir.operands(op).is_empty()
        && ir.results(op).len() == 1
        && ir.regions(op).is_empty()
        && ir.parent_op(op).is_some_and(|parent| ir.info(parent).is_registered())
}
