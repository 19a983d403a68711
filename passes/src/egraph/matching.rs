//! Finding where the left sides of rules are in a graph.
//!
//! At each node of a [`Snapshot`], the search tries only the rules whose root is that op, whose operands' classes hold
//! what the rule needs there, and within whose reach something is new.

use std::ops::Range;

use super::classes::Kinds;
use super::node::KindId;
use super::rule::Pattern;
use super::rulebook::{CONSTANT, Candidates, Entry, Operand, Phase, Rulebook};
use super::snapshot::{Class, Node, Snapshot};

/// How many nodes the search may look at for one class, and how many matches it may keep.
const STEPS: u32 = 4096;
const MATCHES: u32 = 128;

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
    /// Shrinking rules do, so that a form that a growing rule leaves untidy, or adds to open the way, is not wasted.
    follows_detours: bool,
    rule: usize,
    steps: u32,
    rank: u32,
}

impl<'a> Search<'a> {
    pub(super) fn new(book: &'a Rulebook, snapshot: &'a Snapshot, kinds: &'a Kinds) -> Self {
        let bound = vec![Bound::default(); book.entries.iter().map(|entry| entry.sites.len()).max().unwrap_or(1)];
        Self {
            book,
            snapshot,
            kinds,
            bound,
            matches: Matches::default(),
            follows_detours: false,
            rule: 0,
            steps: 0,
            rank: 0,
        }
    }

    pub(super) fn run(mut self, candidates: &[Candidates], query: Query) -> Matches {
        let Self { book, snapshot, .. } = self;
        let is_wanted = |entry: &Entry| query.uses_flags || !entry.needs_flags;
        let follows_detours = query.phase == Phase::Shrinking;
        self.follows_detours = follows_detours;
        for (class, position) in snapshot.classes.iter().zip(0..).filter(|(class, _)| class.is_searched) {
            (self.steps, self.rank, self.bound[0].class) = (STEPS, 0, position);
            for node in snapshot.nodes(class).iter().filter(|node| follows_detours || !node.is_detour) {
                let changes = snapshot.last_changes(class, node);
                let contents = |operand| node.children.get(operand).map_or(0, |&child| snapshot.class(child).contents);
                let held = [contents(0), contents(1)];
                for candidate in &candidates[node.kind.0 as usize].rules[query.phase as usize] {
                    if candidate.suits(held, node.commutes) {
                        let entry = &book.entries[candidate.rule];
                        let changed = changes.get(entry.depth.saturating_sub(1));
                        if is_wanted(entry) && changed.is_none_or(|&changed| changed >= query.since) {
                            self.rule = candidate.rule;
                            self.enter(entry, 0, node);
                        }
                    }
                }
            }
        }
        self.matches
    }

    /// Tries each node that may stand at this op of the rule, whose class is bound, and then the ops after it.
    fn descend(&mut self, entry: &Entry, position: usize) {
        let Some(op) = entry.ops.get(position) else { return self.keep(entry) };
        let snapshot = self.snapshot;
        for node in snapshot.nodes(snapshot.class(self.bound[op.site].class)) {
            if self.steps == 0 {
                return;
            }
            self.steps -= 1;
            if (self.follows_detours || !node.is_detour) && op.accepts(&self.kinds[node.kind.0 as usize]) {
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
        let class = self.snapshot.class(position);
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
