//! The rules, arranged for matching: by the op at their root, and by whether they make terms grow.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tegula_ir::{OpInfo, Traits};

use super::domain::moves;
use super::node::Kind;
use super::rule::{Flags, Head, Pattern, Rule, RuleSet, Site};

/// A summary of what a class holds, against which a site is tested before its nodes are. Ops may share a bit.
pub(super) type Contents = u64;

pub(super) const CONSTANT: Contents = 1;
const ELEMENTWISE: Contents = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Rules that build fewer ops than they match, or as many if that is one or if they move a splat, a transpose or
    /// the like. They soon run out of things to do.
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
    /// For each phase.
    pub(super) rules: [Vec<Candidate>; 2],
}

pub(super) struct Candidate {
    pub(super) rule: usize,
    /// Of the classes of the first two operands.
    needs: [Contents; 2],
}

impl Candidate {
    pub(super) fn suits(&self, [first, second]: [Contents; 2], commutes: bool) -> bool {
        let [left, right] = self.needs;
        (left & !first | right & !second == 0) || (commutes && left & !second | right & !first == 0)
    }
}

pub(super) struct Rulebook<'r> {
    pub(super) entries: Vec<Entry<'r>>,
    /// The rules by the op at their root, or by nothing if that is any elementwise op.
    by_root: FxHashMap<Option<&'static OpInfo>, Vec<usize>>,
    bits: FxHashMap<&'static OpInfo, Contents>,
}

impl<'r> Rulebook<'r> {
    pub(super) fn new(rules: &'r RuleSet) -> Self {
        let mut book = Self { entries: Vec::new(), by_root: FxHashMap::default(), bits: FxHashMap::default() };
        for (position, rule) in rules.iter().enumerate() {
            let entry = book.entry(rule);
            let root =
                if let Pattern::Op(Head::Named(info, _), _) = rule.sites()[0].pattern { Some(info) } else { None };
            book.by_root.entry(root).or_default().push(position);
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
        let sinks = ops.iter().any(|op| matches!(op.head, Head::Named(info, _) if moves(info)));
        let shrinks = rule.built_ops() < ops.len() + usize::from(sinks || ops.len() == 1);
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
        let mut rules = [Vec::new(), Vec::new()];
        for &rule in [Some(kind.info), None].iter().filter_map(|root| self.by_root.get(root)).flatten() {
            let entry = &self.entries[rule];
            if let Some(root) = entry.ops.first()
                && root.accepts(kind)
                && entry.rule.admits(0, kind.ty().element())
            {
                let needs = [0, 1].map(|position| root.operands.get(position).map_or(0, |operand| operand.needs));
                rules[entry.phase as usize].push(Candidate { rule, needs });
            }
        }
        let elementwise = if kind.info.has(Traits::Elementwise) { ELEMENTWISE } else { 0 };
        Candidates {
            contents: self.bits.get(kind.info).copied().unwrap_or(0) | elementwise,
            withheld: (Flags::carried_by(kind.info) & Flags::PERMISSIONS).without(kind.flags),
            rules,
        }
    }

    /// Whether a cone with these flags could find anything that a window would not.
    pub(super) fn has_use_for(&self, flags: Flags) -> bool {
        flags.contains(Flags::NSW)
            || self.entries.iter().any(|entry| entry.needs_flags && flags.contains(entry.rule.flags()))
    }
}

impl OpSite<'_> {
    pub(super) fn accepts(&self, kind: &Kind) -> bool {
        self.head.accepts(kind.info, &kind.attrs) && kind.flags.contains(self.flags)
    }
}
