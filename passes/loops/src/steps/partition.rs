//! `partition`: cuts a loop in three, so that the middle part needs no clamps and no guards.
//!
//! ```text
//! for x in 0..n                               for x in 0..min(1, n)
//!   S: b[x] = a[max(x - 1, 0)]                  S_1: b[x] = a[0] + a[min(x + 1, n - 1)]
//!           + a[min(x + 1, n - 1)]            for x in 1..n - 1
//!                                               S: b[x] = a[x - 1] + a[x + 1]
//!                                             for x in max(1, n - 1)..n
//!                                               S_2: b[x] = a[x - 1] + a[n - 1]
//! ```
//!
//! Each comparison that moves with `x` has one outcome on a half-line of it, whatever the loops inside do. The steady part
//! is where all of them have the outcome that they have in most iterations.

use std::cell::RefCell;
use std::sync::Arc;

use tegula_ir::{Attr, Diagnostic, Result};
use tegula_sets::{Atom, Index, Var};

use super::buffers::round_up;
use super::copy::Copier;
use crate::region::{Scope, Span};
use crate::tree::{Condition, Loop, Mode, Node, Path, Program, Term};

/// In a loop of unknown length, what holds for no more iterations than this is taken to be an edge.
const LONGEST_EDGE: i64 = 16;

pub(crate) fn partition(program: &mut Program, at: &Path) -> Result {
    let whole = program.loop_at(at).clone();
    let outside = Scope::around(program, at);
    let range = Span { start: whole.lower.clone(), end: whole.upper.clone() };
    let mut steady = Steady {
        var: whole.var,
        scope: Scope::inside(program, at),
        outside: &outside,
        range,
        cuts: RefCell::default(),
    };
    let body = steady.nodes(&whole.body);
    if body == whole.body {
        let message = format!("no clamp or condition in `{}` is decided by its index", whole.name);
        return Err(Diagnostic::new(message).at(&whole.location));
    }
    let Steady { range, cuts, .. } = steady;
    let middle = cuts.into_inner().into_iter().fold(range, |range, cut| outside.overlap(range, cut));
    let start = outside.greatest([whole.lower.clone(), round_up(middle.start, &whole)]);
    let resume = outside.greatest([start.clone(), round_up(middle.end.clone(), &whole)]);

    let mut copier = Copier::new(program);
    let mut edge = |lower: Index, upper: Index| {
        (!outside.is_at_most(&upper, &lower)).then(|| {
            // The edges are short, so copies of the body and vectors would only add code.
            let is_wide = matches!(whole.mode, Mode::Unrolled(_) | Mode::Jammed(_) | Mode::Vector(_));
            let mut edge =
                Loop { lower, upper, mode: if is_wide { Mode::Serial } else { whole.mode }, ..whole.clone() };
            edge.body = copier.copy(program, &whole.body, &mut edge.locals);
            Node::from(edge)
        })
    };
    let before = edge(whole.lower.clone(), outside.least([start.clone(), whole.upper.clone()]));
    let after = edge(resume, whole.upper.clone());
    let steady = Loop { lower: start, upper: middle.end, body, ..whole };
    program.splice(at, before.into_iter().chain([steady.into()]).chain(after));
    Ok(())
}

/// Simplifies a loop's body, and gathers where that is right.
struct Steady<'a> {
    var: Var,
    range: Span,
    outside: &'a Scope,
    /// What is known at the node that is being simplified.
    scope: Scope,
    cuts: RefCell<Vec<Span>>,
}

impl Steady<'_> {
    fn nodes(&mut self, nodes: &[Node]) -> Vec<Node> {
        nodes.iter().flat_map(|node| self.node(node)).collect()
    }

    fn node(&mut self, node: &Node) -> Vec<Node> {
        let mut node = node.clone();
        match &mut node {
            Node::Loop(inner) => {
                (inner.lower, inner.upper) = (self.index(&inner.lower), self.index(&inner.upper));
                self.scope.enter(inner);
                inner.body = self.nodes(&inner.body);
                self.scope.leave();
            }
            Node::Guard(guard) => match self.conditions(&guard.conditions) {
                None => return self.nodes(&guard.bodies[1]),
                Some(left) if left.is_empty() => return self.nodes(&guard.bodies[0]),
                Some(left) => {
                    (guard.conditions, guard.bodies) = (left, guard.bodies.each_ref().map(|body| self.nodes(body)))
                }
            },
            Node::Statement(statement) => {
                let statement = Arc::make_mut(statement);
                statement.map_indices(&|index| self.index(index));
                for term in &mut statement.terms {
                    if let Term::Holds(conditions) = term {
                        *term = match self.conditions(conditions) {
                            Some(left) if !left.is_empty() => Term::Holds(left),
                            outcome => Term::Constant(Attr::bool(outcome.is_some())),
                        };
                    }
                }
            }
        }
        vec![node]
    }

    /// Those of the conditions that are left to test, unless one fails.
    fn conditions(&self, conditions: &[Condition]) -> Option<Vec<Condition>> {
        let mut left = Vec::new();
        for each in conditions {
            let index = self.index(&each.index);
            let below = -index.clone() - 1;
            let outcome = match each.is_equality {
                // It fails on both sides of one iteration, and the steady part is on one of them.
                true => self.decide([below, index.clone() - 1], true).map(|_| false),
                false => self.decide([below, index.clone()], true),
            };
            match outcome {
                Some(true) => {}
                Some(false) => return None,
                None => left.push(Condition { index, ..*each }),
            }
        }
        Some(left)
    }

    fn index(&self, index: &Index) -> Index {
        let compound = index.terms().iter().filter(|(atom, _)| !matches!(atom, Atom::Var(_)));
        compound.fold(index.clone(), |sum, (atom, times)| {
            let operands = atom.operands().iter().map(|operand| self.index(operand));
            let simple = match atom {
                Atom::Min(_) => Index::least(self.choose(operands, 1)),
                Atom::Max(_) => Index::greatest(self.choose(operands, -1)),
                Atom::Remainder(dividend, divisor) => self.unwrapped(self.index(dividend), *divisor),
                _ => atom.map(|operand| self.index(operand)),
            };
            sum + (simple - atom.clone()) * *times
        })
    }

    /// The choices that may be the least in the steady part, after multiplying by `sign`.
    fn choose(&self, choices: impl Iterator<Item = Index>, sign: i64) -> Vec<Index> {
        let mut kept: Vec<Index> = Vec::new();
        for choice in choices {
            // With nothing else to go by, a clamp is idle: the choice that rises with the loop is taken.
            let contest = |old: &Index| {
                let excess = (choice.clone() - old.clone()) * sign;
                self.decide([-excess.clone(), excess], self.slope(old) >= self.slope(&choice))
            };
            match kept.iter().enumerate().find_map(|(position, old)| Some((position, contest(old)?))) {
                Some((_, true)) => {}
                Some((position, false)) => kept[position] = choice,
                None => kept.push(choice),
            }
        }
        kept
    }

    /// A remainder, which is its dividend in the steady part if it wraps round only at the edges.
    fn unwrapped(&self, dividend: Index, divisor: i64) -> Index {
        let whole = self.outside.most(&self.range.extent());
        // The normal form has taken the constant modulo the divisor, so `x - 1` may be written `x + divisor - 1`.
        let inside = [dividend.clone(), dividend.clone() - divisor].into_iter().find_map(|value| {
            let cut =
                self.outside.overlap(self.where_holds(&value)?, self.where_holds(&(-value.clone() + (divisor - 1)))?);
            let count = self.outside.most(&cut.extent())?;
            (count > whole? / 2).then_some((value, cut))
        });
        let Some((value, cut)) = inside else { return dividend.modulo(divisor) };
        self.cuts.borrow_mut().push(cut);
        value
    }

    /// 2 if an expression rises with the loop's index, 1 if it moves otherwise, and 0 if it stays.
    fn slope(&self, index: &Index) -> u8 {
        let start = self.scope.extreme(index, self.outside.depth() + 1, false);
        let next = start.with(self.var, &(Index::from(self.var) + 1));
        if start.uses(self.var) { 1 + u8::from(self.scope.is_at_most(&start, &next)) } else { 0 }
    }

    /// Cuts the steady part so that one of two expressions is at least zero in it, and says whether that is the second.
    fn decide(&self, sides: [Index; 2], expected: bool) -> Option<bool> {
        let cuts = [self.where_holds(&sides[0])?, self.where_holds(&sides[1])?];
        let count = |side: bool| self.outside.most(&cuts[usize::from(side)].extent());
        let is_edge = match (count(expected), count(!expected)) {
            (Some(usual), Some(other)) => usual < other,
            (usual, _) => usual.is_some_and(|usual| usual <= LONGEST_EDGE),
        };
        let outcome = expected != is_edge;
        self.cuts.borrow_mut().push(cuts[usize::from(outcome)].clone());
        Some(outcome)
    }

    /// Iterations throughout which `index` is at least zero, if the loop's index decides that.
    fn where_holds(&self, index: &Index) -> Option<Span> {
        let least = self.scope.extreme(index, self.outside.depth() + 1, false);
        let mut each = least.min_choices().into_iter().map(|choice| self.solve(choice));
        each.try_fold(self.range.clone(), |range, cut| Some(self.outside.overlap(range, cut?)))
    }

    fn solve(&self, index: Index) -> Option<Span> {
        let mut moving = index.terms().iter().filter(|(atom, _)| atom.uses(self.var));
        let (Some((atom, times)), None) = (moving.next(), moving.next()) else { return None };
        let rest = index.clone() - Index::from(atom.clone()) * *times;
        let size = times.checked_abs()?;
        // The least value that the atom may have, or else the one after the greatest.
        let limit = if *times > 0 { (-rest).ceil_div(size) } else { rest.floor_div(size) + 1 };
        match atom {
            Atom::Var(_) if *times > 0 => Some(Span { start: limit, ..self.range.clone() }),
            Atom::Var(_) => Some(Span { end: limit, ..self.range.clone() }),
            Atom::Quotient(dividend, divisor) if *times > 0 => self.solve(dividend.clone() - limit * *divisor),
            Atom::Quotient(dividend, divisor) => self.solve(limit * *divisor - dividend.clone() - 1),
            _ => None,
        }
    }
}
