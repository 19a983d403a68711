//! Working out a loop's bounds from conditions on its index.
//!
//! Solved for `i`, the condition `i - 2 * j >= 0` gives the lower bound `2 * j`; solved for `j`, it gives the upper
//! bound `i floordiv 2 + 1`. A condition such as `i mod 3 - j >= 0` bounds no `i`, and has to be a guard.

use tegula_ir::{Diagnostic, Location, Result};
use tegula_sets::{Atom, Index, Var};

use crate::tree::{Condition, Guard, Loop, Node, Path, Program};

/// The largest number in a bound that steps compute with. Sums of a few such do not overflow.
const MOST_BOUND: u64 = 1 << 60;

/// What a condition says about an index.
pub(super) enum Bound {
    /// It is at least this.
    Lower(Index),
    /// It is below this.
    Upper(Index),
}

/// Refuses a loop with a number in its bounds so large that new bounds made from them might wrap.
pub(super) fn require_headroom(of: &Loop) -> Result {
    fn fits(index: &Index) -> bool {
        let term_fits =
            |(atom, times): &(Atom, i64)| times.unsigned_abs() <= MOST_BOUND && atom.operands().iter().all(fits);
        index.offset().unsigned_abs() <= MOST_BOUND && index.terms().iter().all(term_fits)
    }
    if fits(&of.lower) && fits(&of.upper) && of.step.unsigned_abs() <= MOST_BOUND {
        return Ok(());
    }
    Err(Diagnostic::new(format!("a bound or the step of `{}` is more than the limit of 2^60", of.name)))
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
    let exact = |choices: Vec<Index>| choices.iter().map(|choice| without_rounding(program, path, choice)).collect();
    // Where a strided loop starts, rounding is what shows later steps the remainder of its index.
    let lowers = if inner.step == 1 { exact(inner.lower.max_choices()) } else { inner.lower.max_choices() };
    let (lower, upper) = (tightest(lowers, 1), tightest(exact(inner.upper.min_choices()), -1));
    let inner = program.loop_at_mut(path);
    (inner.lower, inner.upper) = (Index::greatest(lower), Index::least(upper));
}

/// `index`, with `x` for `x floordiv 8 * 8` wherever the loops around `path` make `x` a multiple of 8.
fn without_rounding(program: &Program, path: &Path, index: &Index) -> Index {
    let term = |(atom, times): &(Atom, i64)| {
        if let Atom::Quotient(dividend, by) = atom {
            let varying = dividend.clone() - dividend.offset();
            if times % by == 0 && program.proves(path, &Condition::zero(varying.clone().modulo(*by))) {
                return varying * (times / by) + dividend.offset().div_euclid(*by).wrapping_mul(*times);
            }
        }
        Index::from(atom.clone()) * *times
    };
    index.terms().iter().map(term).fold(index.offset().into(), |sum: Index, term| sum + term)
}
