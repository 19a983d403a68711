//! The rules, arranged for matching: by the op at their root, and by whether they make terms grow.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_ir::{OpInfo, Traits};

use super::node::Kind;
use super::rule::{Flags, Head, Pattern, Rule, RuleSet, Site};

/// A summary of what a class holds, against which a site is tested before its nodes are. Ops may share a bit.
pub(super) type Contents = u64;

pub(super) const CONSTANT: Contents = 1;
const ELEMENTWISE: Contents = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Rules that leave fewer ops than they match, or at most one. They soon run out of things to do.
    Shrinking,
    /// The rest, such as associativity. They open the way for the others, and they are what fills a graph.
    Growing,
}

/// An op on the left side of a rule.
pub(super) struct OpSite<'r> {
    pub(super) site: usize,
    pub(super) head: &'r Head,
    pub(super) flags: Flags,
    pub(super) operands: SmallVec<[Operand; 3]>,
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) site: usize,
    /// Whether the site is reached here first. Elsewhere it must hold the same class.
    pub(super) binds: bool,
    pub(super) needs: Contents,
}

pub(super) struct Entry<'r> {
    pub(super) rule: &'r Rule,
    pub(super) sites: &'r [Site],
    /// Each before its operands.
    pub(super) ops: Vec<OpSite<'r>>,
    /// How many ops deep the left side is.
    pub(super) depth: usize,
    pub(super) phase: Phase,
    pub(super) needs_flags: bool,
}

/// The rules that may match at a node of one kind.
pub(super) struct Candidates {
    pub(super) contents: Contents,
    /// The permissions that a node of this kind withholds from what is built in its place.
    pub(super) withheld: Flags,
    pub(super) rules: Vec<usize>,
}

pub(super) struct Rulebook<'r> {
    pub(super) entries: Vec<Entry<'r>>,
    /// The rules whose left side is no op.
    pub(super) unrooted: Vec<usize>,
    bits: FxHashMap<&'static OpInfo, Contents>,
}

impl<'r> Rulebook<'r> {
    pub(super) fn new(rules: &'r RuleSet) -> Self {
        let mut book = Self { entries: Vec::new(), unrooted: Vec::new(), bits: FxHashMap::default() };
        for (position, rule) in rules.iter().enumerate() {
            let entry = book.entry(rule);
            book.unrooted.extend(entry.ops.is_empty().then_some(position));
            book.entries.push(entry);
        }
        book
    }

    fn entry(&mut self, rule: &'r Rule) -> Entry<'r> {
        let (sites, mut ops) = (rule.sites(), Vec::new());
        let mut depths: Vec<Option<usize>> = vec![None; sites.len()];
        for (site, Site { pattern, flags, .. }) in sites.iter().enumerate() {
            let Pattern::Op(head, operands) = pattern else { continue };
            let depth = depths[site].unwrap_or(0) + 1;
            let operand = |&site: &usize| {
                let earlier = depths[site];
                depths[site] = earlier.max(Some(depth));
                Operand { site, binds: earlier.is_none(), needs: self.needs(&sites[site].pattern) }
            };
            ops.push(OpSite { site, head, flags: *flags, operands: operands.iter().map(operand).collect() });
        }
        let shrinks = rule.built_ops() < ops.len() || (rule.built_ops(), ops.len()) == (1, 1);
        let phase = if shrinks { Phase::Shrinking } else { Phase::Growing };
        let depth = depths.into_iter().flatten().max().unwrap_or(0);
        Entry { rule, sites, ops, depth, phase, needs_flags: !rule.flags().is_empty() }
    }

    fn needs(&mut self, pattern: &Pattern) -> Contents {
        let next = 4 << (self.bits.len() % (Contents::BITS as usize - 2));
        match pattern {
            Pattern::Variable(_) => 0,
            Pattern::Constant(_) | Pattern::Literal(_) => CONSTANT,
            Pattern::Op(Head::Elementwise(_), _) => ELEMENTWISE,
            Pattern::Op(Head::Named(info, _), _) => *self.bits.entry(info).or_insert(next),
        }
    }

    pub(super) fn candidates(&self, kind: &Kind) -> Candidates {
        let suits = |entry: &Entry| {
            entry.ops.first().is_some_and(|root| root.accepts(kind)) && entry.rule.admits(0, kind.ty().element())
        };
        let elementwise = if kind.info.has(Traits::Elementwise) { ELEMENTWISE } else { 0 };
        Candidates {
            contents: self.bits.get(kind.info).copied().unwrap_or(0) | elementwise,
            withheld: (Flags::carried_by(kind.info) & Flags::PERMISSIONS).without(kind.flags),
            rules: (0..self.entries.len()).filter(|&position| suits(&self.entries[position])).collect(),
        }
    }
}

impl OpSite<'_> {
    pub(super) fn accepts(&self, kind: &Kind) -> bool {
        self.head.accepts(kind.info, &kind.attrs) && kind.flags.contains(self.flags)
    }
}
