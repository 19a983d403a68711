//! Interval arithmetic whose ends are expressions in symbols.
//!
//! With `x` in `0..w` and `r` in `0..3`, `2 * x - r` is at least `-2` and at most `2 * w - 2`.

use tegula_loops::sets::{Atom, Index, Set, Var};

use super::unknowns::{Unknown, Unknowns, is_small};

/// The integers from `lower` up to, but not including, `upper`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Range {
    pub(super) lower: Index,
    pub(super) upper: Index,
}

impl Range {
    pub(super) fn below(size: Index) -> Self {
        Self { lower: 0.into(), upper: size }
    }

    pub(super) fn extent(&self) -> Index {
        self.upper.clone() - self.lower.clone()
    }
}

/// One end of an interval.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Least,
    Greatest,
}

impl End {
    /// The choice that is furthest towards this end, without those that `facts` rule out.
    pub(super) fn of(self, choices: impl IntoIterator<Item = Index>, facts: &Set) -> Index {
        let all = if self == Self::Least {
            Index::least(choices).min_choices()
        } else {
            Index::greatest(choices).max_choices()
        };
        let sign = if self == Self::Least { -1 } else { 1 };
        let beats = |a: &Index, b: &Index| facts.implies(&((a.clone() - b.clone()) * sign));
        let mut kept: Vec<Index> = Vec::new();
        for choice in all {
            if !kept.iter().any(|other| beats(other, &choice)) {
                kept.retain(|other| !beats(&choice, other));
                kept.push(choice);
            }
        }
        if self == Self::Least { Index::least(kept) } else { Index::greatest(kept) }
    }

    pub(super) fn opposite(self) -> Self {
        if self == Self::Least { Self::Greatest } else { Self::Least }
    }
}

/// The indices around an op, outermost first. The range of one may depend on those before it.
#[derive(Clone, Default)]
pub(super) struct Domain(pub(super) Vec<(Var, Range)>);

impl Domain {
    /// The points of the domain at which `facts` hold.
    pub(super) fn points(&self, facts: &Set) -> Set {
        let mut points = facts.clone();
        self.0.iter().for_each(|(var, range)| points.require_steps(*var, &range.lower, &range.upper, 1));
        points
    }

    /// A bound, in symbols, that `index` does not pass anywhere in the domain.
    pub(super) fn bound(&self, unknowns: &Unknowns, index: &Index, end: End) -> Option<Index> {
        let add = |sum: Index, (atom, times): &(Atom, i64)| {
            Some(sum + self.bound_atom(unknowns, atom, if *times > 0 { end } else { end.opposite() })? * *times)
        };
        index.terms().iter().try_fold(index.offset().into(), add).filter(is_small)
    }

    fn bound_atom(&self, unknowns: &Unknowns, atom: &Atom, end: End) -> Option<Index> {
        let whole = Index::from(atom.clone());
        if unknowns.is_fixed(&whole) {
            return Some(whole);
        }
        let (combine, needs_all): (fn(Vec<Index>) -> Index, _) = match atom {
            Atom::Var(var) => {
                let (_, Range { lower, upper }) = self.0.iter().find(|(other, _)| other == var)?;
                return self.bound(unknowns, &if end == End::Least { lower.clone() } else { upper.clone() - 1 }, end);
            }
            Atom::Quotient(dividend, divisor) => return Some(self.bound(unknowns, dividend, end)?.floor_div(*divisor)),
            Atom::Remainder(_, divisor) => return Some(if end == End::Least { 0 } else { divisor - 1 }.into()),
            Atom::Min(_) => (Index::least, end == End::Least),
            Atom::Max(_) => (Index::greatest, end == End::Greatest),
        };
        let bounds: Vec<Index> =
            atom.operands().iter().filter_map(|choice| self.bound(unknowns, choice, end)).collect();
        let is_enough = if needs_all { bounds.len() == atom.operands().len() } else { !bounds.is_empty() };
        is_enough.then(|| combine(bounds))
    }

    /// Whether `index` reaches both its bounds, unless the domain is empty. It does in a box, if it is monotonic in
    /// each index and names none twice.
    pub(super) fn is_exact(&self, unknowns: &Unknowns, index: &Index) -> bool {
        let (mut seen, mut pending) = (Vec::new(), vec![index]);
        while let Some(index) = pending.pop() {
            for (atom, _) in index.terms().iter().filter(|(atom, _)| !unknowns.is_fixed(&atom.clone().into())) {
                match atom {
                    Atom::Var(var) if matches!(unknowns.get(*var), Unknown::Loop(_)) && !seen.contains(var) => {
                        seen.push(*var)
                    }
                    Atom::Var(_) | Atom::Remainder(..) => return false,
                    _ => pending.extend(atom.operands()),
                }
            }
        }
        true
    }
}
