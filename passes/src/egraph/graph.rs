//! An e-graph of some of a function's ops.

use egg::{EGraph, Id};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tegula_ir::{Attr, Type, Value};

use super::classes::{Knowledge, Tables};
use super::domain::Domain;
use super::explain::{Log, Reason, Term};
use super::known::{is_tracked, meet};
use super::node::{ConstantId, Head, Kind, KindId, Node};
use super::rule::Known;

/// A value that control flow forwards, and that equals its sources if they all turn out equal.
pub(super) struct Join {
    pub(super) target: Id,
    /// The first can be computed where the target is defined.
    pub(super) sources: SmallVec<[Id; 2]>,
}

pub(crate) struct Graph {
    pub(super) classes: EGraph<Node, Knowledge>,
    /// The node that each value entered as.
    pub(super) values: IndexMap<Value, Id, FxBuildHasher>,
    pub(super) joins: Vec<Join>,
    /// The values that ops outside the graph use.
    pub(super) outputs: Vec<Id>,
}

/// What extraction reads. Every id that these give is canonical, as are the children of nodes.
impl Graph {
    pub(crate) fn classes(&self) -> impl ExactSizeIterator<Item = Id> + '_ {
        self.classes.classes().map(|class| class.id)
    }

    /// One more than the largest id.
    pub(crate) fn capacity(&self) -> usize {
        self.classes.nodes().len()
    }

    /// A constant's class has no other node.
    pub(crate) fn nodes(&self, class: Id) -> &[Node] {
        &self.classes[class].nodes
    }

    pub(crate) fn ty(&self, class: Id) -> Type {
        self.classes[class].data.ty
    }

    /// The constant that the class is. `arith.constant` can make it.
    pub(crate) fn constant(&self, class: Id) -> Option<&Attr> {
        self.classes[class].data.constant.map(|id| self.tables().constant(id))
    }

    pub(crate) fn kind(&self, id: KindId) -> &Kind {
        self.tables().kind(id)
    }

    /// Each value that entered, after those that it is computed from.
    pub(crate) fn values(&self) -> impl Iterator<Item = (Value, Id)> + '_ {
        self.values.iter().map(|(&value, &id)| (value, self.classes.find(id)))
    }

    pub(crate) fn class_of(&self, value: Value) -> Option<Id> {
        self.values.get(&value).map(|&id| self.classes.find(id))
    }

    /// Whether a new op for the node can neither trap nor make poison, given a fresh constant for a constant class.
    pub(crate) fn is_total(&self, node: &Node) -> bool {
        let Head::Op(id) = node.head else { return true };
        let ty = self.kind(id).ty();
        self.is_interpreted(node) && self.tables().domain(id).contains_poison(ty, |at| self.known(node.children[at]))
    }
}

impl Graph {
    pub(super) fn new(tables: Tables, is_logged: bool) -> Self {
        let knowledge = Knowledge { tables, log: is_logged.then(Log::default), ..Knowledge::default() };
        Self { classes: EGraph::new(knowledge), values: IndexMap::default(), joins: Vec::new(), outputs: Vec::new() }
    }

    pub(super) fn into_tables(self) -> Tables {
        self.classes.analysis.tables
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.classes.analysis.tables
    }

    pub(super) fn known(&self, class: Id) -> Known {
        self.classes[class].data.known
    }

    /// Whether the node is an op that gives a number for all the numbers that its operands may be.
    pub(super) fn is_interpreted(&self, node: &Node) -> bool {
        let Head::Op(id) = node.head else { return false };
        let (kind, domain) = (self.kind(id), self.tables().domain(id));
        kind.regions.is_none()
            && (domain == Domain::Everywhere
                || (is_tracked(kind.ty()) && domain.contains(kind.ty(), |at| self.known(node.children[at]))))
    }

    pub(super) fn intern(&mut self, kind: Kind) -> KindId {
        self.classes.analysis.tables.intern(kind)
    }

    pub(super) fn intern_constant(&mut self, constant: Attr) -> ConstantId {
        self.classes.analysis.tables.intern_constant(constant)
    }

    pub(super) fn add_op(&mut self, id: KindId, children: SmallVec<[Id; 4]>) -> Id {
        self.classes.add_uncanonical(Node::op(id, self.kind(id), children))
    }

    pub(super) fn add_constant(&mut self, id: ConstantId) -> Id {
        self.classes.add_uncanonical(Node::leaf(Head::Constant(id)))
    }

    pub(super) fn add_leaf(&mut self, value: Value, ty: Type) -> Id {
        self.classes.analysis.leaf_type = Some(ty);
        self.classes.add_uncanonical(Node::leaf(Head::Leaf(value)))
    }

    /// Tells a class of a tracked type what is known of it from elsewhere.
    pub(super) fn learn(&mut self, class: Id, known: Known) {
        let own = self.classes[class].data;
        if let Some(known) = meet(own.known, known).filter(|&known| known != own.known) {
            let mut data = self.classes.analysis.class(own.ty, own.constant, known);
            data.size = own.size;
            self.classes.analysis.is_pinned = data.constant.is_some();
            self.classes.set_analysis_data(class, data);
        }
    }

    /// Merges two classes for a reason other than a rule. Says whether they were apart.
    pub(super) fn equate(&mut self, a: Id, b: Id, reason: Reason) -> bool {
        if let Some(log) = &mut self.classes.analysis.log {
            log.equal(Term::Class(a), Term::Class(b), reason);
        }
        self.classes.union(a, b)
    }

    /// Merges each target with its sources, if those that are not the target itself are equal. Says whether any was.
    pub(super) fn join(&mut self) -> bool {
        let mut joins = std::mem::take(&mut self.joins);
        let mut changed = false;
        joins.retain(|Join { target, sources }| {
            let [own, first] = [*target, sources[0]].map(|id| self.classes.find(id));
            // A constant may come from knowing which edges are taken, and then says nothing of the other sources.
            if self.classes[own].data.constant.is_some() {
                return false;
            }
            let are_equal = sources.iter().all(|&source| [own, first].contains(&self.classes.find(source)));
            self.classes[own].data.is_joined |= are_equal;
            changed |= are_equal && self.equate(*target, sources[0], Reason::Forwarding);
            !are_equal
        });
        self.joins = joins;
        changed
    }

    pub(super) fn rebuild(&mut self) {
        self.classes.rebuild();
        self.classes.analysis.log.iter_mut().for_each(Log::rebuilt);
    }
}
