//! Finding the iterations of a loop in which no boundary matters, and what its body comes to there.

use std::cell::RefCell;

use tegula_sets::{Atom, Index, Var};

use crate::region::{Scope, Span};
use crate::steps::buffers::{users, writes};
use crate::tree::{BufferId, Condition, Node, Path, Program, Storage};

/// In a loop of unknown length, what holds for no more iterations than this is taken to be an edge.
const LONGEST_EDGE: i64 = 16;

/// Simplifies a loop's body, and gathers where that is right.
pub(super) struct Steady<'a> {
    program: &'a Program,
    var: Var,
    range: Span,
    outside: Scope,
    /// What is known at the node that is being simplified.
    scope: Scope,
    cuts: RefCell<Vec<Span>>,
}

impl<'a> Steady<'a> {
    /// A simpler body for the loop at `path`, and the indices for which it does the same.
    pub(super) fn find(program: &'a Program, path: &Path) -> (Vec<Node>, Span) {
        let whole = program.loop_at(path);
        let range = Span { start: whole.lower.clone(), end: whole.upper.clone() };
        let (outside, scope) = (Scope::around(program, path), Scope::inside(program, path));
        let mut steady = Self { program, var: whole.var, range, outside, scope, cuts: RefCell::default() };
        let body = steady.nodes(&whole.body);
        let Self { range, outside, cuts, .. } = steady;
        (body, cuts.into_inner().into_iter().fold(range, |range, cut| outside.overlap(range, cut)))
    }

    /// Whether subscripts may be trusted to tell apart what is written in a buffer. A memref whose elements overlap has
    /// computed subscripts for that very reason.
    pub(super) fn has_distinct_elements(&self, buffer: BufferId) -> bool {
        self.program.buffer(buffer).storage == Storage::Local
            || !users(self.program, buffer).iter().any(|(_, user)| writes(user, buffer))
    }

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
            Node::Statement(statement) => return vec![self.statement(statement).into()],
        }
        vec![node]
    }

    /// Those of the conditions that are left to test, unless one fails.
    pub(super) fn conditions(&self, conditions: &[Condition]) -> Option<Vec<Condition>> {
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

    /// What an expression comes to in the steady part.
    pub(super) fn index(&self, index: &Index) -> Index {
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
        // The normal form has taken the constant modulo the divisor, so `x - 1` may be written `x + divisor - 1`.
        let mut values = [dividend.clone(), dividend.clone() - divisor].into_iter();
        values.find(|value| self.keeps_within(value, &divisor.into())).unwrap_or_else(|| dividend.modulo(divisor))
    }

    /// Whether `value` is in `0..size` in most iterations. If so, the steady part is cut to those.
    pub(super) fn keeps_within(&self, value: &Index, size: &Index) -> bool {
        // A short period is a pattern, and no boundary.
        let is_short = |period: i64| self.outside.most(&self.range.extent()).is_none_or(|whole| period < whole / 2);
        if size.as_constant().is_some_and(is_short) {
            return false;
        }
        let margins = [value.clone(), size.clone() - value.clone() - 1];
        let cuts = margins.map(|margin| self.usual_side([-margin.clone() - 1, margin], true));
        let [Some((true, from)), Some((true, to))] = cuts else { return false };
        self.cuts.borrow_mut().extend([from, to]);
        true
    }

    /// 2 if an expression rises with the loop's index, 1 if it moves otherwise, and 0 if it stays.
    fn slope(&self, index: &Index) -> u8 {
        let start = self.scope.extreme(index, self.outside.depth() + 1, false);
        let next = start.with(self.var, &(Index::from(self.var) + 1));
        if start.uses(self.var) { 1 + u8::from(self.scope.is_at_most(&start, &next)) } else { 0 }
    }

    /// Cuts the steady part so that one of two expressions is at least zero in it, and says whether that is the second.
    fn decide(&self, sides: [Index; 2], expected: bool) -> Option<bool> {
        let (outcome, cut) = self.usual_side(sides, expected)?;
        self.cuts.borrow_mut().push(cut);
        Some(outcome)
    }

    /// Whether the second of two expressions is more often at least zero than the first, and where the winner is.
    fn usual_side(&self, sides: [Index; 2], expected: bool) -> Option<(bool, Span)> {
        let cuts = [self.where_holds(&sides[0])?, self.where_holds(&sides[1])?];
        let count = |side: bool| self.outside.most(&cuts[usize::from(side)].extent());
        let is_edge = match (count(expected), count(!expected)) {
            (Some(usual), Some(other)) => usual < other,
            (usual, _) => usual.is_some_and(|usual| usual <= LONGEST_EDGE),
        };
        let outcome = expected != is_edge;
        Some((outcome, cuts[usize::from(outcome)].clone()))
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
