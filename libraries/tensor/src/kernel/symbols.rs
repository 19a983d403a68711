//! The sizes of a kernel. Those that its structure makes equal become one, and loops that run through memory as one
//! loop would are merged, so that `x + y` is one kernel of one loop at any rank.
//!
//! Two loops are merged by giving the inner one the product of their sizes, and the outer one a size of 1. A loop of
//! that size is then left out.

use rustc_hash::FxHashMap;

use crate::definition::Extent;

/// One size. Equal ones have one [`root`](Symbols::root).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Symbol(usize);

#[derive(Clone)]
pub(super) struct Facts {
    parent: Symbol,
    pub(super) value: i64,
    /// Whether it is compiled in.
    pub(super) is_fixed: bool,
    /// Whether its loops must stay as they are.
    is_pinned: bool,
    pub(super) is_loop: bool,
}

#[derive(Default)]
pub(super) struct Symbols {
    facts: Vec<Facts>,
    /// By the member that has them.
    known: FxHashMap<(usize, Extent), Symbol>,
    /// Loops that start together.
    pub(super) boxes: Vec<Vec<Symbol>>,
    /// All the loops around some statement.
    pub(super) nests: Vec<Vec<Symbol>>,
    /// For each array in memory, the stride that goes with each symbol.
    pub(super) arrays: Vec<Vec<(Symbol, isize)>>,
}

impl Symbols {
    /// That of an extent of a member, which is `value` now.
    pub(super) fn add(&mut self, member: usize, extent: Extent, value: i64) -> Symbol {
        *self.known.entry((member, extent)).or_insert_with(|| {
            let (parent, is_fixed) = (Symbol(self.facts.len()), matches!(extent, Extent::Fixed(_)));
            self.facts.push(Facts { parent, value, is_fixed, is_pinned: is_fixed, is_loop: false });
            parent
        })
    }

    pub(super) fn root(&self, mut symbol: Symbol) -> Symbol {
        while self.facts[symbol.0].parent != symbol {
            symbol = self.facts[symbol.0].parent;
        }
        symbol
    }

    pub(super) fn facts(&self, symbol: Symbol) -> &Facts {
        &self.facts[self.root(symbol).0]
    }

    fn facts_mut(&mut self, symbol: Symbol) -> &mut Facts {
        let root = self.root(symbol);
        &mut self.facts[root.0]
    }

    pub(super) fn pin(&mut self, symbol: Symbol) {
        self.facts_mut(symbol).is_pinned = true;
    }

    /// Makes the two one, if they are equal. A loop may also run through just a part of an axis.
    pub(super) fn tie(&mut self, a: Symbol, b: Symbol) {
        let (first, second) = (self.root(a), self.root(b));
        if self.facts(a).value != self.facts(b).value {
            return [a, b].into_iter().for_each(|symbol| self.pin(symbol));
        }
        let (kept, other) = if first.0 < second.0 { (first, second) } else { (second, first) };
        let Facts { is_fixed, is_pinned, .. } = self.facts[other.0];
        self.facts[other.0].parent = kept;
        self.facts[kept.0].is_fixed |= is_fixed;
        self.facts[kept.0].is_pinned |= is_pinned;
    }

    /// Merges what loops it can. Nothing may be tied after this.
    pub(super) fn merge_loops(&mut self) {
        let roots = |lists: &[Vec<Symbol>]| -> Vec<Vec<Symbol>> {
            lists.iter().map(|list| list.iter().map(|&symbol| self.root(symbol)).collect()).collect()
        };
        (self.boxes, self.nests) = (roots(&self.boxes), roots(&self.nests));
        for nest in self.nests.clone() {
            (1..nest.len()).filter(|&at| nest[..at].contains(&nest[at])).for_each(|at| self.pin(nest[at]));
            nest.into_iter().for_each(|symbol| self.facts_mut(symbol).is_loop = true);
        }
        for loops in self.boxes.clone() {
            // In a transposed array, the loops that follow each other in memory are not neighbours here.
            let pairs = loops.iter().rev().flat_map(|&inner| loops.iter().rev().map(move |&outer| (outer, inner)));
            for (outer, inner) in pairs {
                if outer != inner && self.can_merge(outer, inner) {
                    self.facts[inner.0].value *= std::mem::replace(&mut self.facts[outer.0].value, 1);
                }
            }
        }
    }

    fn can_merge(&self, outer: Symbol, inner: Symbol) -> bool {
        let is_free = |symbol| !self.facts(symbol).is_pinned && self.facts(symbol).value > 1;
        let stride = |array: &[(Symbol, isize)], wanted| -> isize {
            array.iter().filter(|&&(symbol, _)| self.root(symbol) == wanted).map(|&(_, stride)| stride).sum()
        };
        let size = self.facts(inner).value as isize;
        is_free(outer)
            && is_free(inner)
            && self.boxes.iter().all(|loops| loops.contains(&outer) == loops.contains(&inner))
            && self.arrays.iter().all(|array| stride(array, outer) == stride(array, inner) * size)
    }

    /// Whether the kernel has no loops of this size.
    pub(super) fn is_unit(&self, symbol: Symbol) -> bool {
        self.facts(symbol).value == 1
    }

    /// The most loops of run-time sizes around any statement.
    pub(super) fn depth(&self) -> usize {
        let is_dynamic = |&&symbol: &&Symbol| !self.is_unit(symbol) && !self.facts(symbol).is_fixed;
        self.nests.iter().map(|nest| nest.iter().filter(is_dynamic).count()).max().unwrap_or(0)
    }
}
