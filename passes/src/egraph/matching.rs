//! Finding where the left sides of rules are in a graph.
//!
//! The search runs on a [`Snapshot`], which holds in flat lists just the nodes that rules may match. It tries at each
//! node only the rules whose root is that op, and only if something within their reach is new.

use std::ops::Range;

use egg::Id;
use smallvec::SmallVec;
use tegula_ir::Type;

use super::classes::Kinds;
use super::graph::Graph;
use super::node::{ConstantId, Head, KindId};
use super::rule::{Known, Pattern};
use super::rulebook::{CONSTANT, Candidates, Contents, Entry, Operand, Phase, Rulebook};

/// How far down changes are followed. A deeper rule is always tried.
const REACH: usize = 4;

/// How many nodes the search may look at for one class, and how many matches it may keep.
const STEPS: u32 = 4096;
const MATCHES: u32 = 128;

pub(super) struct Class {
    pub(super) id: Id,
    pub(super) ty: Type,
    pub(super) constant: Option<ConstantId>,
    pub(super) bits: Option<u64>,
    pub(super) known: Known,
    contents: Contents,
    nodes: Range<usize>,
    /// When it, or a class up to so many steps below it, last changed.
    changed: [u32; REACH],
}

struct Node {
    kind: KindId,
    commutes: bool,
    children: SmallVec<[u32; 4]>,
}

pub(super) struct Snapshot {
    pub(super) classes: Vec<Class>,
    nodes: Vec<Node>,
}

impl Snapshot {
    pub(super) fn new(graph: &Graph, candidates: &[Candidates]) -> Self {
        let mut positions = vec![0; graph.capacity()];
        graph.classes().zip(0..).for_each(|(id, position)| positions[usize::from(id)] = position);
        let mut snapshot = Self { classes: Vec::with_capacity(graph.classes().len()), nodes: Vec::new() };
        for class in graph.classes.classes() {
            let (data, first) = (class.data, snapshot.nodes.len());
            let bits = data.constant.and_then(|id| graph.tables().constant(id).as_bits());
            let mut contents = if bits.is_some() { CONSTANT } else { 0 };
            for node in class.iter().filter(|node| graph.is_interpreted(node)) {
                let Head::Op(kind) = node.head else { continue };
                if graph.kind(kind).results.len() == 1 {
                    let children = node.children.iter().map(|&child| positions[usize::from(child)]).collect();
                    snapshot.nodes.push(Node { kind, commutes: node.commutes, children });
                    contents |= candidates[kind.0 as usize].contents;
                }
            }
            let (nodes, changed) = (first..snapshot.nodes.len(), [data.changed; REACH]);
            let (id, ty, constant, known) = (class.id, data.ty, data.constant, data.known);
            snapshot.classes.push(Class { id, ty, constant, bits, known, contents, nodes, changed });
        }
        snapshot.follow_changes();
        snapshot
    }

    fn follow_changes(&mut self) {
        for depth in 1..REACH {
            for position in 0..self.classes.len() {
                let class = &self.classes[position];
                let below = self.nodes[class.nodes.clone()].iter().flat_map(|node| &node.children);
                let changes = below.map(|&child| self.classes[child as usize].changed[depth - 1]);
                self.classes[position].changed[depth] = changes.fold(class.changed[0], u32::max);
            }
        }
    }

    /// When anything that a rule of each depth can see from this node last changed.
    fn last_changes(&self, class: &Class, node: &Node) -> [u32; REACH] {
        let below = |depth: usize| node.children.iter().map(move |&child| self.classes[child as usize].changed[depth]);
        std::array::from_fn(|depth| below(depth).fold(class.changed[0], u32::max))
    }
}

/// What stands at a site: a class of the snapshot, and at the site of an op the kind of its node.
#[derive(Clone, Copy, Default)]
pub(super) struct Bound {
    pub(super) class: u32,
    pub(super) kind: KindId,
}

pub(super) struct Match {
    pub(super) rule: usize,
    /// How many came before it in its class.
    pub(super) rank: u32,
    /// Where its sites are in [`Matches::bounds`].
    pub(super) sites: Range<usize>,
}

#[derive(Default)]
pub(super) struct Matches {
    pub(super) found: Vec<Match>,
    pub(super) bounds: Vec<Bound>,
}

/// Which matches are wanted.
#[derive(Clone, Copy)]
pub(super) struct Query {
    pub(super) phase: Phase,
    pub(super) uses_flags: bool,
    /// Those that have not changed since before this time are known.
    pub(super) since: u32,
}

pub(super) struct Search<'a> {
    book: &'a Rulebook<'a>,
    snapshot: &'a Snapshot,
    kinds: &'a Kinds,
    bound: Vec<Bound>,
    matches: Matches,
    rule: usize,
    steps: u32,
    rank: u32,
}

impl<'a> Search<'a> {
    pub(super) fn new(book: &'a Rulebook, snapshot: &'a Snapshot, kinds: &'a Kinds) -> Self {
        let bound = vec![Bound::default(); book.entries.iter().map(|entry| entry.sites.len()).max().unwrap_or(1)];
        Self { book, snapshot, kinds, bound, matches: Matches::default(), rule: 0, steps: 0, rank: 0 }
    }

    pub(super) fn run(mut self, candidates: &[Candidates], query: Query) -> Matches {
        let Self { book, snapshot, .. } = self;
        let is_wanted = |entry: &Entry| entry.phase == query.phase && (query.uses_flags || !entry.needs_flags);
        for (class, position) in snapshot.classes.iter().zip(0..) {
            (self.steps, self.rank, self.bound[0].class) = (STEPS, 0, position);
            for node in &snapshot.nodes[class.nodes.clone()] {
                let changes = snapshot.last_changes(class, node);
                for &rule in &candidates[node.kind.0 as usize].rules {
                    let entry = &book.entries[rule];
                    let changed = changes.get(entry.depth.saturating_sub(1));
                    if is_wanted(entry) && changed.is_none_or(|&changed| changed >= query.since) {
                        self.rule = rule;
                        self.enter(entry, 0, node);
                    }
                }
            }
            for &rule in book.unrooted.iter().filter(|_| class.changed[0] >= query.since) {
                let entry = &book.entries[rule];
                if is_wanted(entry) && is_leaf_match(&entry.sites[0].pattern, class) {
                    self.rule = rule;
                    self.descend(entry, 0);
                }
            }
        }
        self.matches
    }

    /// Tries each node that may stand at this op of the rule, whose class is bound, and then the ops after it.
    fn descend(&mut self, entry: &Entry, position: usize) {
        let Some(op) = entry.ops.get(position) else { return self.keep(entry) };
        let snapshot = self.snapshot;
        for node in &snapshot.nodes[snapshot.classes[self.bound[op.site].class as usize].nodes.clone()] {
            if self.steps == 0 {
                return;
            }
            self.steps -= 1;
            if op.accepts(&self.kinds[node.kind.0 as usize]) {
                self.enter(entry, position, node);
            }
        }
    }

    fn enter(&mut self, entry: &Entry, position: usize, node: &Node) {
        let op = &entry.ops[position];
        if op.operands.len() != node.children.len() {
            return;
        }
        self.bound[op.site].kind = node.kind;
        if op.operands.iter().zip(&node.children).all(|(operand, &child)| self.bind(entry, operand, child)) {
            self.descend(entry, position + 1);
        }
        if node.commutes
            && node.children[0] != node.children[1]
            && self.bind(entry, &op.operands[0], node.children[1])
            && self.bind(entry, &op.operands[1], node.children[0])
        {
            self.descend(entry, position + 1);
        }
    }

    fn bind(&mut self, entry: &Entry, operand: &Operand, position: u32) -> bool {
        if !operand.binds {
            return self.bound[operand.site].class == position;
        }
        let class = &self.snapshot.classes[position as usize];
        self.bound[operand.site] = Bound { class: position, kind: KindId::default() };
        class.contents & operand.needs == operand.needs
            && (operand.needs != CONSTANT || is_leaf_match(&entry.sites[operand.site].pattern, class))
    }

    fn keep(&mut self, entry: &Entry) {
        let Matches { found, bounds } = &mut self.matches;
        if self.rank == MATCHES {
            self.steps = 0;
            return;
        }
        found.push(Match { rule: self.rule, rank: self.rank, sites: bounds.len()..bounds.len() + entry.sites.len() });
        bounds.extend_from_slice(&self.bound[..entry.sites.len()]);
        self.rank += 1;
    }
}

fn is_leaf_match(pattern: &Pattern, class: &Class) -> bool {
    match pattern {
        Pattern::Literal(literal) => class.bits.is_some() && class.bits == literal.bits(class.ty.element()),
        Pattern::Constant(_) => class.bits.is_some(),
        _ => true,
    }
}
