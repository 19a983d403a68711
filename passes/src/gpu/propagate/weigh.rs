//! Finding the nodes that should adopt a proposal.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::{Op, Value};

use super::super::coalesce::Run;
use super::super::rules::Need;
use super::cost;
use super::cut::Questions;
use super::graph::{Graph, Needs};
use crate::layout::Layout;

/// A node in one layout.
struct State {
    own: Layout,
    gives: Layout,
    needs: Needs,
    work: u64,
}

/// The layouts so far.
pub(super) struct Scales<'a> {
    graph: &'a Graph<'a>,
    runs: &'a FxHashMap<Op, Run>,
    staged: &'a FxHashMap<Value, usize>,
    states: Vec<State>,
}

impl<'a> Scales<'a> {
    pub(super) fn new(
        graph: &'a Graph<'a>,
        runs: &'a FxHashMap<Op, Run>,
        staged: &'a FxHashMap<Value, usize>,
        layouts: Vec<Layout>,
    ) -> Self {
        let mut scales = Self { graph, runs, staged, states: Vec::new() };
        scales.states = layouts.into_iter().enumerate().map(|(node, own)| scales.state(node, own)).collect();
        scales
    }

    pub(super) fn into_layouts(self) -> Vec<Layout> {
        self.states.into_iter().map(|state| state.own).collect()
    }

    fn state(&self, node: usize, own: Layout) -> State {
        let graph = self.graph;
        let work = match graph.op(node) {
            Some(op) => graph.frequency(op) * cost::work(graph.ir, op, &own, self.runs.get(&op)),
            None => cost::elements(&own),
        };
        State { gives: graph.gives(node, &own), needs: graph.needs(node, &own), work, own }
    }

    /// Adopts the best part of a proposal, and says whether that was any of it.
    pub(super) fn weigh(&mut self, proposal: &[(usize, Layout)]) -> bool {
        let differing = proposal.iter().filter(|(node, own)| self.states[*node].own != *own);
        let mut others: BTreeMap<usize, State> =
            differing.map(|(node, own)| (*node, self.state(*node, own.clone()))).collect();
        let mut answers = self.questions(&others).answer().into_iter();
        others.retain(|_, _| answers.next() == Some(true));
        // The cut counts a conversion once for each op that needs it, so the true cost has the last word.
        let (nodes, before): (Vec<usize>, _) =
            (others.keys().copied().collect(), self.cost_around(others.keys().copied()));
        self.swap(&mut others);
        let is_better = self.cost_around(nodes.into_iter()) < before;
        if !is_better {
            self.swap(&mut others);
        }
        is_better
    }

    fn swap(&mut self, others: &mut BTreeMap<usize, State>) {
        others.iter_mut().for_each(|(&node, other)| std::mem::swap(&mut self.states[node], other));
    }

    /// For each node of `others`, in order, whether it should be in that state.
    fn questions(&self, others: &BTreeMap<usize, State>) -> Questions {
        let (graph, mut questions) = (self.graph, Questions::new(others.len()));
        let numbers: FxHashMap<usize, usize> = others.keys().copied().zip(0..).collect();
        let options = |node: usize| [&self.states[node], others.get(&node).unwrap_or(&self.states[node])];
        let mut links = BTreeSet::new();
        for (&node, other) in others {
            questions.add(numbers[&node], options(node).map(|state| state.work));
            links.extend(other.needs.iter().map(|&(tile, _)| (tile, node)));
            for tile in graph.outputs(node) {
                links.extend(graph.consumers(tile).iter().map(|&consumer| (tile, consumer)));
            }
        }
        for (tile, consumer) in links {
            let producer = graph.producer(tile).expect("only a tile that a node gives is needed");
            let costs = options(producer).map(|from| options(consumer).map(|to| self.conversions(tile, from, [to])));
            match (numbers.get(&producer), numbers.get(&consumer)) {
                (Some(&first), Some(&second)) => questions.add_pair(first, second, costs),
                (Some(&first), None) => questions.add(first, [costs[0][0], costs[1][0]]),
                (None, Some(&second)) => questions.add(second, costs[0]),
                (None, None) => {}
            }
        }
        questions
    }

    /// The cost of giving `tile` from its producer to the `consumers`.
    fn conversions<'s>(&self, tile: Value, producer: &State, consumers: impl IntoIterator<Item = &'s State>) -> u64 {
        let needs = consumers.into_iter().flat_map(|consumer| &consumer.needs);
        let distinct: FxHashSet<&Need> = needs.filter(|(needed, _)| *needed == tile).map(|(_, need)| need).collect();
        let (ty, is_staged) = (self.graph.ir.ty(tile), self.staged.contains_key(&tile));
        let once: u64 = distinct.into_iter().map(|need| cost::conversion(ty, &producer.gives, need, is_staged)).sum();
        once * self.graph.frequency_of(tile)
    }

    /// The cost of some nodes, and of all conversions of the tiles that they take and give.
    fn cost_around(&self, nodes: impl Iterator<Item = usize>) -> u64 {
        let (graph, mut tiles, mut total) = (self.graph, FxHashSet::default(), 0);
        for node in nodes {
            total += self.states[node].work;
            tiles.extend(self.states[node].needs.iter().map(|&(tile, _)| tile).chain(graph.outputs(node)));
        }
        let conversions = |tile| {
            let consumers = graph.consumers(tile).iter().map(|&consumer| &self.states[consumer]);
            Some(self.conversions(tile, &self.states[graph.producer(tile)?], consumers))
        };
        total + tiles.into_iter().filter_map(conversions).sum::<u64>()
    }
}
