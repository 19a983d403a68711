//! The box of a buffer that a part of a program uses, by interval arithmetic on [`Index`] expressions.
//!
//! ```text
//! for yo in 0..h step 32
//!   for y in yo..min(yo + 32, h)
//!     for x in 0..w
//!       S: out[y, x] = b[max(y - 1, 0), x] + b[y + 1, x]
//! ```
//!
//! The loop `y` reads `b[max(yo - 1, 0)..min(yo + 32, h) + 1, 0..w]`. Wherever `yo` is, that fits in a [`Window`] of 34
//! rows from `yo - 1`. A box holds every element that is used, and may hold more: it ignores guards and strides, and it
//! need not be empty when a loop is.

mod scope;
#[cfg(test)]
mod tests;

use tegula_sets::{Atom, Index, Var};

pub use self::scope::Scope;
use crate::tree::{Access, Action, BufferId, Loop, Node, Path, Program, Statement};

/// The integers from `start` up to, and without, `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first.
    pub start: Index,
    /// The one after the last.
    pub end: Index,
}

/// Room for a [`Span`] that moves as loops run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Where it begins, which moves with the span.
    pub origin: Index,
    /// How long it is, in symbols alone.
    pub size: Index,
}

/// Which accesses a region counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Loads.
    Read,
    /// Stores.
    Written,
    /// Both.
    Any,
}

impl Span {
    /// The values that a loop's index takes, and those between them.
    pub fn of_loop(inner: &Loop) -> Self {
        let trips = if inner.step == 1 { None } else { inner.trips().filter(|&trips| trips > 0) };
        let end = trips.map(|trips| inner.lower.clone() + (trips - 1).wrapping_mul(inner.step) + 1);
        Self { start: inner.lower.clone(), end: end.unwrap_or_else(|| inner.upper.clone()) }
    }

    /// How many integers it holds, or a negative number for some empty ones.
    pub fn extent(&self) -> Index {
        self.end.clone() - self.start.clone()
    }

    /// Whether `var` occurs in either bound.
    pub fn uses(&self, var: Var) -> bool {
        self.start.uses(var) || self.end.uses(var)
    }

    /// An expression without `var` that `index` is never above, or else never below, while `var` is in the span.
    pub(crate) fn extreme(&self, index: &Index, var: Var, greatest: bool) -> Index {
        let moving: Vec<_> = index.terms().iter().filter(|(atom, _)| atom.uses(var)).collect();
        // Terms that move together, as in `min(i + 8, n) - i`, cancel only inside the choice.
        if (2..=4).contains(&moving.len())
            && let Some((atom, times)) = moving.iter().find(|(atom, _)| matches!(atom, Atom::Min(_) | Atom::Max(_)))
        {
            let rest = index.clone() - Index::from(atom.clone()) * *times;
            let choices = atom.operands().iter().map(|choice| choice.clone() * *times + rest.clone());
            let choices = choices.map(|choice| self.extreme(&choice, var, greatest));
            let is_least = matches!(atom, Atom::Min(_)) == (*times > 0);
            return if is_least { Index::least(choices) } else { Index::greatest(choices) };
        }
        moving.into_iter().fold(index.clone(), |sum, (atom, times)| {
            let greatest = greatest == (*times > 0);
            let bound = match atom {
                Atom::Var(_) if greatest => self.end.clone() - 1,
                Atom::Var(_) => self.start.clone(),
                Atom::Remainder(_, divisor) => Index::from(if greatest { divisor - 1 } else { 0 }),
                _ => atom.map(|operand| self.extreme(operand, var, greatest)),
            };
            sum + (bound - atom.clone()) * *times
        })
    }
}

impl Program {
    /// A box that holds what one run of the node at `path` uses of `buffer`, unless it has no such access.
    pub fn region(&self, path: &Path, buffer: BufferId, usage: Usage) -> Option<Vec<Span>> {
        self.region_of(std::slice::from_ref(self.node(path)), Scope::around(self, path), buffer, usage)
    }

    /// The same for one iteration of the loop at `path`.
    pub fn iteration_region(&self, path: &Path, buffer: BufferId, usage: Usage) -> Option<Vec<Span>> {
        self.region_of(&self.loop_at(path).body, Scope::inside(self, path), buffer, usage)
    }

    fn region_of(&self, nodes: &[Node], scope: Scope, buffer: BufferId, usage: Usage) -> Option<Vec<Span>> {
        let sizes = &self.buffer(buffer).sizes;
        let found = Search { scope, buffer, rank: sizes.len(), usage }.nodes(nodes)?;
        let whole = |size: &Index| Span { start: 0.into(), end: size.clone() };
        Some(found.into_iter().zip(sizes).map(|(side, size)| side.unwrap_or_else(|| whole(size))).collect())
    }
}

/// A span for each dimension, or nothing where data decides the subscript.
type Sides = Vec<Option<Span>>;

struct Search {
    scope: Scope,
    buffer: BufferId,
    rank: usize,
    usage: Usage,
}

impl Search {
    fn nodes<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>) -> Option<Sides> {
        let parts: Vec<Sides> = nodes.into_iter().filter_map(|node| self.node(node)).collect();
        parts.into_iter().reduce(|a, b| self.union(a, b))
    }

    fn node(&mut self, node: &Node) -> Option<Sides> {
        match node {
            Node::Statement(statement) => self.statement(statement),
            Node::Guard(guard) => self.nodes(guard.bodies.iter().flatten()),
            Node::Loop(inner) => {
                self.scope.enter(inner);
                let sides = self.nodes(&inner.body);
                let range = self.scope.leave();
                let sweep = |side: Span| match side.uses(inner.var) {
                    false => side,
                    true => Span {
                        start: self.scope.simplify(&range.extreme(&side.start, inner.var, false)),
                        end: self.scope.simplify(&range.extreme(&side.end, inner.var, true)),
                    },
                };
                Some(sides?.into_iter().map(|side| side.map(sweep)).collect())
            }
        }
    }

    fn statement(&self, statement: &Statement) -> Option<Sides> {
        let (reads, writes) = (self.usage != Usage::Written, self.usage != Usage::Read);
        if let Action::Opaque { reads: read, writes: written, .. } = &statement.action
            && (reads && read.contains(&self.buffer) || writes && written.contains(&self.buffer))
        {
            return Some(vec![None; self.rank]);
        }
        let accesses = statement.loads().filter(|_| reads).chain(stores(statement).filter(|_| writes));
        let accesses: Vec<&Access> = accesses.filter(|access| access.buffer == self.buffer).collect();
        let side = |dimension: usize| {
            let indices = accesses.iter().map(|access| access.subscripts[dimension].as_affine());
            let mut indices: Vec<&Index> = indices.collect::<Option<_>>()?;
            indices.sort_unstable();
            indices.dedup();
            let indices = indices.into_iter().cloned();
            Some(Span { start: self.scope.least(indices.clone()), end: self.scope.greatest(indices) + 1 })
        };
        (!accesses.is_empty()).then(|| (0..self.rank).map(side).collect())
    }

    fn union(&self, a: Sides, b: Sides) -> Sides {
        a.into_iter().zip(b).map(|(a, b)| Some(self.scope.hull(a?, b?))).collect()
    }
}

/// The elements that a statement writes by subscripts.
pub(crate) fn stores(statement: &Statement) -> impl Iterator<Item = &Access> {
    let outputs = if let Action::Opaque { outputs, .. } = &statement.action { &outputs[..] } else { &[] };
    statement.target().into_iter().chain(outputs.iter().flatten())
}
