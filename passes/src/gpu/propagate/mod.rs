//! Choosing layouts so that ops and conversions cost the least.
//!
//! Products, and the loads that feed tensor cores, are *pinned* to their best layouts. From each of those and from each
//! wide access, the layout that it would like is [spread](proposals) over all that it can reach with no conversion, which
//! gives a *proposal*. Each op starts in the first layout proposed for it. Then the proposals are [weighed](weigh) in
//! turn: a minimum [cut] finds the ops that should adopt one, given what each op and each conversion would [cost].
//!
//! So a conversion ends up outside a loop, on the narrow side of a cast, or nowhere if an access can as well be done in
//! its neighbour's layout. Any choice is correct, since a conversion mends each mismatch.

mod cost;
mod cut;
mod graph;
mod proposals;
mod weigh;

use rustc_hash::FxHashMap;
use tegula_ir::{Channel, Ir, Op, Value};

use self::graph::{Graph, Node};
use self::proposals::Proposals;
use self::weigh::Scales;
use super::coalesce::Run;
use super::dots::order_from;
use super::rules::Need;
use crate::layout::{Layout, Shape};

/// One proposal may make another worth adopting, so each is weighed again, up to this many times in all.
const ROUNDS: usize = 3;

/// The most nodes in one cut, whose time grows with their square. A larger proposal is weighed in parts.
const CUT_LIMIT: usize = 1024;

/// The layouts of one kernel.
pub(super) struct Choices {
    /// The ops whose results float, in order.
    pub(super) floating: Vec<Op>,
    /// The own layout of each other op that has tiles.
    pub(super) ops: Vec<(Op, Layout)>,
    /// The layout of each tile that control flow carries.
    pub(super) channels: Vec<(Channel, Layout)>,
    /// The tiles that go from global memory straight to shared memory, each with the axis that is contiguous in both.
    pub(super) staged: FxHashMap<Value, usize>,
}

/// Chooses layouts for `ops`, which list each definition before its uses, given those of the `products`.
pub(super) fn choose(
    ir: &Ir,
    ops: &[Op],
    products: &FxHashMap<Op, Layout>,
    runs: &FxHashMap<Op, Run>,
    warps: u32,
) -> Choices {
    let graph = Graph::new(ir, ops, warps);
    let Proposals { first, all, staged } = Proposals::new(&graph, products, runs);
    let mut scales = Scales::new(&graph, runs, &staged, first);
    for _ in 0..ROUNDS {
        if all.iter().flat_map(|proposal| proposal.chunks(CUT_LIMIT)).filter(|part| scales.weigh(part)).count() == 0 {
            break;
        }
    }
    let (layouts, mut ops, mut channels) = (scales.into_layouts(), Vec::new(), Vec::new());
    for (node, layout) in graph.nodes.into_iter().zip(layouts) {
        match node {
            Node::Op(op) => ops.push((op, layout)),
            Node::Channel(channel) => channels.push((channel, layout)),
        }
    }
    Choices { floating: graph.floating, ops, channels, staged }
}

/// The layout of a tile that nothing has a wish for: neighbouring threads hold neighbouring elements.
fn default_layout(shape: &Shape, warps: u32) -> Layout {
    Layout::blocked(shape, &order_from(shape, shape.rank() - 1), &vec![1; shape.rank()], warps)
}

/// The layout in which a floating tile is computed for an op that has a `need`.
pub(super) fn floating_layout(shape: &Shape, need: &Need, warps: u32) -> Layout {
    need.in_registers().cloned().unwrap_or_else(|| default_layout(shape, warps))
}
