//! The cheapest answers to many questions of yes or no, where some pairs of answers have a cost together.
//!
//! Each question is a node between a source and a sink, and the side of a cut that it falls on is its answer. If no pair
//! gains from disagreeing, the costs are the capacities of edges, and the minimum cut is the best choice.

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::algo::dinics;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

pub(super) struct Questions {
    /// For each question, what yes costs more than no.
    leanings: Vec<i64>,
    /// What it costs to answer the first with no and the second with yes.
    splits: Vec<(usize, usize, u64)>,
}

impl Questions {
    pub(super) fn new(count: usize) -> Self {
        Self { leanings: vec![0; count], splits: Vec::new() }
    }

    /// Adds the cost of no and of yes.
    pub(super) fn add(&mut self, question: usize, [no, yes]: [u64; 2]) {
        self.leanings[question] += yes as i64 - no as i64;
    }

    /// Adds `costs[first's answer][second's answer]`. If disagreeing is the cheaper, it is taken to be only as cheap.
    pub(super) fn add_pair(&mut self, first: usize, second: usize, [[neither, latter], [former, both]]: [[u64; 2]; 2]) {
        self.add(first, [neither, former]);
        self.add(second, [former, both]);
        self.splits.push((first, second, (latter + former).saturating_sub(neither + both)));
    }

    /// The cheapest answers, with yes only where it is needed.
    pub(super) fn answer(&self) -> Vec<bool> {
        let count = self.leanings.len();
        let (source, sink, mut network) = (NodeIndex::new(count), NodeIndex::new(count + 1), DiGraph::<(), u64>::new());
        (0..count + 2).for_each(|_| _ = network.add_node(()));
        for (question, &leaning) in self.leanings.iter().enumerate().filter(|&(_, &leaning)| leaning != 0) {
            let (from, to) =
                if leaning > 0 { (source, NodeIndex::new(question)) } else { (NodeIndex::new(question), sink) };
            network.add_edge(from, to, leaning.unsigned_abs());
        }
        for &(first, second, cost) in self.splits.iter().filter(|&&(first, second, cost)| first != second && cost > 0) {
            network.add_edge(NodeIndex::new(first), NodeIndex::new(second), cost);
        }
        let flows = dinics(&network, source, sink).1;
        // The sink's side is what could still send it more.
        let (mut answers, mut pending) = (vec![false; count + 2], vec![sink]);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut answers[node.index()], true) {
                let unfilled =
                    network.edges_directed(node, Incoming).filter(|edge| flows[edge.id().index()] < *edge.weight());
                let reversible = network.edges_directed(node, Outgoing).filter(|edge| flows[edge.id().index()] > 0);
                pending.extend(unfilled.map(|edge| edge.source()).chain(reversible.map(|edge| edge.target())));
            }
        }
        answers.truncate(count);
        answers
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    const COUNT: usize = 7;

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_other_answers_are_cheaper(
            own in vec([0..20u64, 0..20u64], COUNT),
            pairs in vec((0..COUNT, 0..COUNT, [[0..9u64, 0..30u64], [0..30u64, 0..9u64]]), 0..16),
        ) {
            let pairs: Vec<_> = pairs.into_iter().filter(|(_, _, [[a, b], [c, d]])| b + c >= a + d).collect();
            let mut questions = Questions::new(COUNT);
            own.iter().enumerate().for_each(|(question, &costs)| questions.add(question, costs));
            pairs.iter().for_each(|&(first, second, costs)| questions.add_pair(first, second, costs));
            let cost = |answers: usize| {
                let joint = pairs.iter().map(|(first, second, costs)| costs[answers >> first & 1][answers >> second & 1]);
                (0..COUNT).map(|question| own[question][answers >> question & 1]).chain(joint).sum::<u64>()
            };
            let found: usize = questions.answer().iter().enumerate().map(|(bit, &yes)| usize::from(yes) << bit).sum();
            prop_assert_eq!(Some(cost(found)), (0..1 << COUNT).map(cost).min());
        }
    }
}
