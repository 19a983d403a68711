//! Working out a loop's bounds from conditions on its index.
//!
//! Solved for `i`, the condition `i - 2 * j >= 0` gives the lower bound `2 * j`; solved for `j`, it gives the upper
//! bound `i floordiv 2 + 1`. A condition such as `i mod 3 - j >= 0` bounds no `i`, and has to be a guard.

use tegula_ir::Location;
use tegula_sets::{Atom, Index, Var};

use crate::tree::{Condition, Guard, Loop, Node, Path, Program};

/// What a condition says about an index.
pub(super) enum Bound {
    /// It is at least this.
    Lower(Index),
    /// It is below this.
    Upper(Index),
}

/// Nodes that run `body` only if all the conditions hold.
pub(super) fn guarded(conditions: Vec<Condition>, body: Vec<Node>, location: &Location) -> Vec<Node> {
    if conditions.is_empty() {
        return body;
    }
    vec![Node::Guard(Guard { conditions, bodies: [body, Vec::new()], location: location.clone() })]
}

/// Expressions that are all at least zero just when a loop's index is between its bounds.
pub(crate) fn slacks(of: &Loop) -> Vec<Index> {
    let (above, below) = (Index::from(of.var) - of.lower.clone(), of.upper.clone() - of.var - 1);
    above.min_choices().into_iter().chain(below.min_choices()).collect()
}

/// The bound on `var` that is the same as `slack >= 0`, if there is one.
pub(super) fn solve(slack: &Index, var: Var) -> Option<Bound> {
    let mut using = slack.terms().iter().filter(|(atom, _)| atom.uses(var));
    let (Some((atom, times)), None) = (using.next(), using.next()) else { return None };
    let (rest, size) = (slack.clone() - Index::from(atom.clone()) * *times, times.checked_abs()?);
    let bound = if *times > 0 { Bound::Lower((-rest).ceil_div(size)) } else { Bound::Upper(rest.floor_div(size) + 1) };
    match (atom, bound) {
        (Atom::Var(_), bound) => Some(bound),
        (Atom::Quotient(dividend, by), Bound::Lower(least)) => solve(&(dividend.clone() - least * *by), var),
        (Atom::Quotient(dividend, by), Bound::Upper(end)) => solve(&(end * *by - dividend.clone() - 1), var),
        _ => None,
    }
}

/// An expression without the index of `over` that `index` is never above in that loop, or else never below.
pub(crate) fn extreme(index: &Index, over: &Loop, upward: bool) -> Index {
    let of = |atom: &Atom, upward: bool| match atom {
        _ if !atom.uses(over.var) => atom.clone().into(),
        Atom::Var(_) if upward => over.upper.clone() - 1,
        Atom::Var(_) => over.lower.clone(),
        Atom::Remainder(_, by) => Index::from(if upward { by - 1 } else { 0 }),
        Atom::Quotient(dividend, by) => {
            let dividend = extreme(dividend, over, upward);
            // The choice stays outermost, where a loop's bound can have it.
            if upward {
                Index::least(dividend.min_choices().into_iter().map(|choice| choice.floor_div(*by)))
            } else {
                Index::greatest(dividend.max_choices().into_iter().map(|choice| choice.floor_div(*by)))
            }
        }
        Atom::Min(_) | Atom::Max(_) => atom.map(|choice| extreme(choice, over, upward)),
    };
    let terms = index.terms().iter().map(|(atom, times)| of(atom, upward == (*times > 0)) * *times);
    terms.fold(index.offset().into(), |sum: Index, term| sum + term)
}

/// Drops each choice in the bounds of the loop at `path` that the loops around it show another to be as tight as.
pub(super) fn prune(program: &mut Program, path: &Path) {
    let tightest = |mut choices: Vec<Index>, sign: i64| {
        for at in (0..choices.len()).rev() {
            let choice = choices.remove(at);
            let covers =
                |other: &Index| program.proves(path, &Condition::non_negative((other.clone() - choice.clone()) * sign));
            if !choices.iter().any(covers) {
                choices.insert(at, choice);
            }
        }
        choices
    };
    let inner = program.loop_at(path);
    let (lower, upper) = (tightest(inner.lower.max_choices(), 1), tightest(inner.upper.min_choices(), -1));
    let inner = program.loop_at_mut(path);
    (inner.lower, inner.upper) = (Index::greatest(lower), Index::least(upper));
}
