//! A graph as the matcher reads it: flat lists of just the nodes that rules may match, and which of them are worth it.
//!
//! Most of what fills an e-graph is rearrangements of forms that are already known to be pointless. Once `(x + y) - y`
//! is in the class of `x`, regrouping it gives `x + (y - y)`, `(x - y) + y`, and so on without end. Such a node has an
//! operand that is no smaller than the whole, and is called a *detour*. Growing rules match none, and keep to the
//! classes that the graph's outputs reach without one. Constants have no size, so `x * (1 / y)` is no detour to `x /
//! y`.

use std::ops::Range;

use egg::Id;
use smallvec::SmallVec;
use tegula_ir::Type;

use super::graph::Graph;
use super::node::{ConstantId, Head, KindId};
use super::rule::Known;
use super::rulebook::{CONSTANT, Candidates, Contents, Phase};

/// How far down changes are followed. A deeper rule is always tried.
const REACH: usize = 4;

/// How many times the nodes are gone over for the sizes of classes, which start as upper bounds.
const SIZINGS: usize = 3;

pub(super) struct Class {
    pub(super) id: Id,
    pub(super) ty: Type,
    pub(super) constant: Option<ConstantId>,
    pub(super) bits: Option<u64>,
    pub(super) known: Known,
    pub(super) contents: Contents,
    /// Whether rules may start here.
    pub(super) is_searched: bool,
    /// Those that rules may match, and then the ops that they may not.
    nodes: Range<usize>,
    opaque: Range<usize>,
    size: f64,
    /// When it, or a class up to so many steps below it, last changed.
    changed: [u32; REACH],
}

pub(super) struct Node {
    pub(super) kind: KindId,
    pub(super) commutes: bool,
    pub(super) is_detour: bool,
    /// Positions among the classes.
    pub(super) children: SmallVec<[u32; 4]>,
}

pub(super) struct Snapshot {
    /// In the order of their ids, so that most come after their operands.
    pub(super) classes: Vec<Class>,
    nodes: Vec<Node>,
}

impl Snapshot {
    pub(super) fn new(graph: &Graph, candidates: &[Candidates], phase: Phase) -> Self {
        let mut classes: Vec<_> = graph.classes.classes().collect();
        classes.sort_unstable_by_key(|class| class.id);
        let mut positions = vec![0; graph.capacity()];
        classes.iter().zip(0..).for_each(|(class, position)| positions[usize::from(class.id)] = position);
        let mut snapshot = Self { classes: Vec::with_capacity(classes.len()), nodes: Vec::new() };
        classes.iter().for_each(|class| snapshot.add(graph, class, candidates, &positions));
        snapshot.measure();
        for (position, _) in classes.iter().enumerate().filter(|(_, class)| !class.data.is_joined) {
            snapshot.mark_detours(position);
        }
        let position = |id| positions[usize::from(graph.classes.find(id))];
        snapshot.reach(match phase {
            Phase::Growing => graph.outputs.iter().copied().map(position).collect(),
            // Extraction may be unable to use a class's best form, and then the ops that are there stay.
            Phase::Shrinking => graph.values.values().copied().map(position).collect(),
        });
        snapshot.follow_changes();
        snapshot
    }

    pub(super) fn class(&self, position: u32) -> &Class {
        &self.classes[position as usize]
    }

    pub(super) fn nodes(&self, class: &Class) -> &[Node] {
        &self.nodes[class.nodes.clone()]
    }

    /// When anything that a rule of each depth can see from this node last changed.
    pub(super) fn last_changes(&self, class: &Class, node: &Node) -> [u32; REACH] {
        let below = |depth: usize| node.children.iter().map(move |&child| self.class(child).changed[depth]);
        std::array::from_fn(|depth| below(depth).fold(class.changed[0], u32::max))
    }

    fn add(&mut self, graph: &Graph, class: &EClass, candidates: &[Candidates], positions: &[u32]) {
        let (data, first, mut opaque) = (class.data, self.nodes.len(), SmallVec::<[Node; 1]>::new());
        let bits = data.constant.and_then(|id| graph.tables().constant(id).as_bits());
        let mut contents = if bits.is_some() { CONSTANT } else { 0 };
        for node in class.iter() {
            let Head::Op(kind) = node.head else { continue };
            let children = node.children.iter().map(|&child| positions[usize::from(child)]).collect();
            let own = Node { kind, commutes: node.commutes, is_detour: false, children };
            if graph.is_interpreted(node) && graph.kind(kind).results.len() == 1 {
                contents |= candidates[kind.0 as usize].contents;
                self.nodes.push(own);
            } else {
                opaque.push(own);
            }
        }
        let nodes = first..self.nodes.len();
        self.nodes.extend(opaque);
        let (opaque, changed) = (nodes.end..self.nodes.len(), [data.changed; REACH]);
        let (id, ty, constant, known, size) = (class.id, data.ty, data.constant, data.known, data.size);
        let is_searched = false;
        self.classes.push(Class { id, ty, constant, bits, known, contents, is_searched, nodes, opaque, size, changed });
    }

    fn all_nodes(&self, position: usize) -> Range<usize> {
        self.classes[position].nodes.start..self.classes[position].opaque.end
    }

    fn size(&self, node: &Node) -> f64 {
        node.children.iter().fold(1.0, |size, &child| size + self.class(child).size)
    }

    fn measure(&mut self) {
        for _ in 0..SIZINGS {
            let mut changed = false;
            for position in 0..self.classes.len() {
                let known = self.classes[position].size;
                let least =
                    self.nodes[self.all_nodes(position)].iter().map(|node| self.size(node)).fold(known, f64::min);
                self.classes[position].size = least;
                changed |= least < known;
            }
            if !changed {
                break;
            }
        }
    }

    fn mark_detours(&mut self, position: usize) {
        let whole = self.classes[position].size;
        for node in self.all_nodes(position) {
            let own = &self.nodes[node];
            // Trees that share a lot are so large that one more op is lost in rounding, and their smallest form is
            // none.
            let is_detour = own.children.iter().any(|&child| self.class(child).size >= whole) && self.size(own) > whole;
            self.nodes[node].is_detour = is_detour;
        }
    }

    fn reach(&mut self, mut pending: Vec<u32>) {
        while let Some(position) = pending.pop() {
            if !std::mem::replace(&mut self.classes[position as usize].is_searched, true) {
                let nodes = self.nodes[self.all_nodes(position as usize)].iter().filter(|node| !node.is_detour);
                pending.extend(nodes.flat_map(|node| &node.children));
            }
        }
    }

    fn follow_changes(&mut self) {
        for depth in 1..REACH {
            for position in 0..self.classes.len() {
                let class = &self.classes[position];
                let below = self.nodes(class).iter().flat_map(|node| &node.children);
                let changes = below.map(|&child| self.class(child).changed[depth - 1]);
                self.classes[position].changed[depth] = changes.fold(class.changed[0], u32::max);
            }
        }
    }
}

type EClass = egg::EClass<super::node::Node, super::classes::Class>;
