//! Why two terms are equal.
//!
//! Saturation only keeps a log of its unions. They are made again in a second e-graph, which has egg's explanations
//! turned on. So asking for an explanation cannot change the result, and not asking costs nothing.

use std::rc::Rc;

use egg::{EGraph, Id, Symbol, TreeTerm};
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::{Ir, Traits, Value};

use super::graph::Graph;
use super::node::{ConstantId, Head, Node};

/// A term, over those that made the classes of the first graph.
pub(super) enum Term {
    Class(Id),
    Node(Head, Vec<Term>),
}

impl Term {
    pub(super) fn constant(id: ConstantId) -> Self {
        Self::Node(Head::Constant(id), Vec::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// A rule, by its position among all of them.
    Rule(usize),
    Folding,
    Ranges,
    Counting,
    Forwarding,
}

/// A reason, and whether the proof goes from its right side to its left.
pub(super) type Step = (Reason, bool);

/// The unions of a graph, in batches that each end with a rebuild.
#[derive(Default)]
pub(super) struct Log {
    unions: Vec<(Term, Term, Reason)>,
    rebuilds: Vec<usize>,
}

impl Log {
    pub(super) fn equal(&mut self, left: Term, right: Term, reason: Reason) {
        self.unions.push((left, right, reason));
    }

    pub(super) fn rebuilt(&mut self) {
        self.rebuilds.push(self.unions.len());
    }

    fn batches(&self) -> impl Iterator<Item = &[(Term, Term, Reason)]> {
        let ends = self.rebuilds.iter().copied().chain([self.unions.len()]);
        ends.scan(0, |start, end| Some(&self.unions[std::mem::replace(start, end)..end]))
    }

    /// The reasons of the last batch that has any.
    pub(super) fn latest(&self) -> impl Iterator<Item = Reason> {
        self.batches().filter(|batch| !batch.is_empty()).last().into_iter().flatten().map(|union| union.2)
    }
}

pub(super) struct Explainer<'g> {
    graph: &'g Graph,
    proofs: EGraph<Node, ()>,
    /// The term of each id of the first graph.
    terms: Vec<Id>,
    /// The terms of the values that extraction has built.
    built: FxHashMap<Value, Id>,
    reasons: FxHashMap<Symbol, Reason>,
}

impl<'g> Explainer<'g> {
    /// Replays the log of a graph that has one.
    pub(super) fn new(graph: &'g Graph) -> Self {
        let proofs = EGraph::default().with_explanations_enabled().without_explanation_length_optimization();
        let mut explainer = Self { graph, proofs, terms: Vec::new(), built: <_>::default(), reasons: <_>::default() };
        for node in graph.classes.nodes() {
            let term = explainer.add(node.head, node.children.iter().map(|&id| explainer.term_of(id)).collect());
            explainer.terms.push(term);
        }
        for batch in graph.classes.analysis.log.iter().flat_map(Log::batches) {
            batch.iter().for_each(|(left, right, reason)| explainer.replay(left, right, *reason));
            explainer.proofs.rebuild();
        }
        explainer
    }

    /// Learns of a value that has been built for a node.
    pub(super) fn define(&mut self, ir: &Ir, value: Value, head: Head) {
        let operands = ir.defining_op(value).map_or(&[][..], |op| ir.operands(op));
        if let Some(children) = operands.iter().map(|&operand| self.value(operand)).collect() {
            let term = self.add(head, children);
            self.built.insert(value, term);
        }
    }

    pub(super) fn between_values(&mut self, old: Value, new: Value) -> Vec<Step> {
        self.value(old).zip(self.value(new)).map_or_else(Vec::new, |(old, new)| self.between(old, new))
    }

    pub(super) fn between_constants(&mut self, a: ConstantId, b: ConstantId) -> Vec<Step> {
        let [a, b] = [a, b].map(|id| self.term(&Term::constant(id)));
        self.between(a, b)
    }

    fn between(&mut self, from: Id, to: Id) -> Vec<Step> {
        if !self.proofs.clean {
            self.proofs.rebuild();
        }
        if self.proofs.find(from) != self.proofs.find(to) {
            return Vec::new();
        }
        let explanation = self.proofs.explain_id_equivalence(from, to);
        // Proofs share their parts, and flattening one would spell each out wherever it is used.
        let mut pending: Vec<&Rc<TreeTerm<Node>>> = explanation.explanation_trees.iter().rev().collect();
        let (mut steps, mut seen) = (Vec::new(), FxHashSet::default());
        while let Some(tree) = pending.pop() {
            if seen.insert(Rc::as_ptr(tree)) {
                let rules = [(tree.forward_rule, false), (tree.backward_rule, true)].into_iter();
                steps.extend(rules.filter_map(|(rule, is_reversed)| Some((*self.reasons.get(&rule?)?, is_reversed))));
                pending.extend(tree.child_proofs.iter().flatten().rev());
            }
        }
        steps
    }

    fn term_of(&self, id: Id) -> Id {
        self.terms[usize::from(id)]
    }

    fn value(&self, value: Value) -> Option<Id> {
        self.graph.values.get(&value).map(|&id| self.term_of(id)).or_else(|| self.built.get(&value).copied())
    }

    fn term(&mut self, term: &Term) -> Id {
        match term {
            Term::Class(id) => self.term_of(*id),
            Term::Node(head, operands) => {
                let children = operands.iter().map(|operand| self.term(operand)).collect();
                self.add(*head, children)
            }
        }
    }

    /// egg pairs operands by position in a proof, so here both orders are nodes. Swapping them is not worth a mention.
    fn add(&mut self, head: Head, children: Vec<Id>) -> Id {
        let node = |children: &[Id]| Node { children: children.into(), ..Node::leaf(head) };
        let term = self.proofs.add_uncanonical(node(&children));
        if let (Head::Op(id), &[first, second]) = (head, &children[..])
            && self.graph.kind(id).info.has(Traits::Commutative)
        {
            let swapped = self.proofs.add_uncanonical(node(&[second, first]));
            self.proofs.union_trusted(term, swapped, "commutativity");
        }
        term
    }

    fn replay(&mut self, left: &Term, right: &Term, reason: Reason) {
        let (left, right, label) = (self.term(left), self.term(right), Symbol::from(format!("{reason:?}")));
        self.reasons.insert(label, reason);
        self.proofs.union_trusted(left, right, label);
    }
}
