//! Spreading the layouts that some ops would like over the others.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::simt::MmaWait;
use tegula_dialects::tile::{Load, Transpose};
use tegula_ir::{Op, Value};

use super::super::coalesce::Run;
use super::super::dots::{Product, Unit};
use super::super::encoding::THREAD_ELEMENT_LIMIT;
use super::super::rules::{self, Need};
use super::default_layout;
use super::graph::Graph;
use crate::layout::Layout;

/// The most proposals that one node is part of, which keeps the work linear.
const PROPOSAL_LIMIT: usize = 12;

/// Layouts for some nodes, between which hardly a conversion is needed.
type Proposal = Vec<(usize, Layout)>;

pub(super) struct Proposals {
    /// The first layout proposed for each node.
    pub(super) first: Vec<Layout>,
    /// None of them moves a node that is pinned.
    pub(super) all: Vec<Proposal>,
    pub(super) staged: FxHashMap<Value, usize>,
}

impl Proposals {
    pub(super) fn new(graph: &Graph, products: &FxHashMap<Op, Layout>, runs: &FxHashMap<Op, Run>) -> Self {
        let (ir, count) = (graph.ir, graph.nodes.len());
        let (pinned, staged, all) = Default::default();
        let mut spreader = Spreader { graph, pinned, staged, offers: vec![Vec::new(); count], all };
        let ops = || (0..count).filter_map(|node| Some((node, graph.op(node)?)));
        let mut seeds: Proposal = ops().filter_map(|(node, op)| Some((node, products.get(&op)?.clone()))).collect();
        for (node, layout) in seeds.clone() {
            let product = graph.op(node).and_then(|op| Product::of(ir, op)).expect("it was listed as a product");
            spreader.pin_product(node, &product, &layout, runs);
            // What is computed for a factor might as well be computed in its fragments.
            for (tile, need) in graph.needs(node, &layout) {
                let producer = graph.producer(tile).filter(|&producer| graph.gives_own(producer));
                seeds.extend(producer.zip(need.in_registers().cloned()));
            }
        }
        seeds.extend(
            ops().filter_map(|(node, op)| Some((node, runs.get(&op)?.layout(&graph.shape(node), graph.warps)))),
        );
        seeds.into_iter().for_each(|(node, layout)| spreader.spread(node, layout));
        for node in 0..count {
            if spreader.offers[node].is_empty() {
                let pinned = spreader.pinned.get(&node).cloned();
                spreader.spread(node, pinned.unwrap_or_else(|| default_layout(&graph.shape(node), graph.warps)));
            }
        }
        let Spreader { offers, all, staged, .. } = spreader;
        let first = |(node, offers): (usize, Vec<Layout>)| {
            offers.into_iter().next().unwrap_or_else(|| default_layout(&graph.shape(node), graph.warps))
        };
        Self { first: offers.into_iter().enumerate().map(first).collect(), all, staged }
    }
}

struct Spreader<'a> {
    graph: &'a Graph<'a>,
    pinned: FxHashMap<usize, Layout>,
    staged: FxHashMap<Value, usize>,
    /// The layouts that have been proposed for each node.
    offers: Vec<Vec<Layout>>,
    all: Vec<Proposal>,
}

impl Spreader<'_> {
    /// Pins a product, and the loads of its factors. A tile in flight cannot be converted, so its wait is pinned too.
    fn pin_product(&mut self, node: usize, product: &Product, layout: &Layout, runs: &FxHashMap<Op, Run>) {
        let (graph, ir) = (self.graph, self.graph.ir);
        let is_wait = |&user: &usize| graph.op(user).is_some_and(|op| ir.is::<MmaWait>(op));
        let waits = graph.consumers(product.result).iter().copied().filter(is_wait);
        self.pinned.extend(waits.chain([node]).map(|node| (node, layout.clone())));
        for &factor in product.factors.iter().filter(|_| product.unit != Unit::Thread) {
            let path: Vec<Value> = std::iter::successors(Some(factor), |&tile| self.sole_source(tile)).collect();
            let load = path.last().and_then(|&loaded| ir.defining_op(loaded)).filter(|&op| ir.is::<Load>(op));
            if let Some(run) = load.and_then(|load| runs.get(&load)) {
                self.stage(&path, run);
            }
        }
    }

    /// The one tile that does not float among those that `tile` is computed from, element by element.
    fn sole_source(&self, tile: Value) -> Option<Value> {
        let ir = self.graph.ir;
        let is_simple = |&op: &Op| rules::keeps_layout(ir, op) || rules::relabels(ir, op);
        let op = ir.defining_op(tile).filter(is_simple).filter(|_| self.graph.is_fixed(tile))?;
        let mut sources = ir.operands(op).iter().copied().filter(|&operand| self.graph.is_fixed(operand));
        sources.next().filter(|_| sources.next().is_none())
    }

    /// Pins the load at the end of `path` to its coalesced layout, and with it the transposes that follow it.
    fn stage(&mut self, path: &[Value], run: &Run) {
        let (graph, mut tiles) =
            (self.graph, path.iter().rev().filter_map(|&tile| Some((tile, self.graph.producer(tile)?))));
        let Some((mut tile, mut node)) = tiles.next() else { return };
        let (mut layout, mut axis) = (run.layout(&graph.shape(node), graph.warps), run.axis);
        loop {
            self.pinned.insert(node, layout.clone());
            self.staged.insert(tile, axis);
            let Some((next, Transpose { order, .. })) =
                tiles.next().and_then(|next| Some((next, graph.ir.def(next.0)?)))
            else {
                return;
            };
            axis = order.iter().position(|&source| source == axis).expect("verified to be a permutation");
            ((tile, node), layout) = (next, layout.transposed(&order));
        }
    }

    /// Proposes `layout` for a node, and for all others what suits that, nearest first.
    fn spread(&mut self, seed: usize, layout: Layout) {
        if self.offers[seed].contains(&layout) {
            return;
        }
        let (graph, mut pending) = (self.graph, VecDeque::from([(seed, layout)]));
        let (mut reached, mut proposal) = (FxHashSet::default(), Proposal::new());
        while let Some((node, own)) = pending.pop_front() {
            let is_open =
                self.pinned.get(&node).map_or(own.registers().len() <= THREAD_ELEMENT_LIMIT, |pinned| *pinned == own);
            if !is_open || self.offers[node].len() >= PROPOSAL_LIMIT || !reached.insert(node) {
                continue;
            }
            for (tile, need) in graph.needs(node, &own) {
                if let (Some(producer), Need::Registers(layout)) = (graph.producer(tile), need) {
                    pending.extend(
                        (graph.gives_own(producer) && !reached.contains(&producer)).then_some((producer, layout)),
                    );
                }
            }
            let given = graph.gives(node, &own);
            for tile in graph.outputs(node) {
                let consumers = graph.consumers(tile).iter().filter(|consumer| !reached.contains(consumer));
                pending
                    .extend(consumers.filter_map(|&consumer| Some((consumer, graph.follows(consumer, tile, &given)?))));
            }
            self.offers[node].push(own.clone());
            proposal.push((node, own));
        }
        self.all.push(proposal);
    }
}
