//! Comparing expressions by their structure and the bounds of the loops around them.
//!
//! Inside `for i in 0..n`, `min(i + 8, n) - i` is at most 8 by the first choice, and `i - n` is at most -1 by putting
//! the last index for `i`. This is incomplete, but it takes the nests of `min` and `max` that tiles and clamps make in
//! its stride, and each of those doubles the work of an exact method.

use tegula_sets::{Atom, Index, Var};

use super::{Span, Window};
use crate::tree::{Loop, Path, Program, Variable};

/// How many expressions one comparison may look at.
const FUEL: u32 = 400;

/// What is known of the variables at one place in a program.
#[derive(Clone, Debug)]
pub struct Scope {
    /// The loops around it, outermost first.
    loops: Vec<(Var, Span)>,
    /// The symbols that are not negative.
    sizes: Vec<Var>,
}

impl Scope {
    /// What is known where the node at `path` starts.
    pub fn around(program: &Program, path: &Path) -> Self {
        let sizes = program.variables.iter().enumerate().filter(|(_, kind)| matches!(kind, Variable::Size(..)));
        let mut scope = Self { loops: Vec::new(), sizes: sizes.map(|(number, _)| Var(number as u32)).collect() };
        program.loops_around(path).into_iter().for_each(|(_, inner)| scope.enter(inner));
        scope
    }

    /// What is known in the body of the loop at `path`.
    pub fn inside(program: &Program, path: &Path) -> Self {
        Self::around(program, &path.child(0, 0))
    }

    pub(crate) fn enter(&mut self, inner: &Loop) {
        self.loops.push((inner.var, Span::of_loop(inner)));
    }

    pub(crate) fn leave(&mut self) -> Span {
        self.loops.pop().expect("a loop was entered").1
    }

    /// How many loops are around the place.
    pub(crate) fn depth(&self) -> usize {
        self.loops.len()
    }

    /// A constant that `index` is never above, if one is found.
    pub fn most(&self, index: &Index) -> Option<i64> {
        self.ceiling(index, None, &mut { FUEL })
    }

    /// Whether `a` is shown never to be above `b`.
    pub fn is_at_most(&self, a: &Index, b: &Index) -> bool {
        a == b || self.ceiling(&(a.clone() - b.clone()), Some(0), &mut { FUEL }).is_some()
    }

    /// The same value, without the choices of `min` and `max` that are never taken.
    pub fn simplify(&self, index: &Index) -> Index {
        let compound = index.terms().iter().filter(|(atom, _)| !matches!(atom, Atom::Var(_)));
        compound.fold(index.clone(), |sum, (atom, times)| {
            let operands = atom.operands().iter().map(|operand| self.simplify(operand));
            let simple = match atom {
                Atom::Min(_) => self.least(operands),
                Atom::Max(_) => self.greatest(operands),
                _ => atom.map(|operand| self.simplify(operand)),
            };
            sum + (simple - atom.clone()) * *times
        })
    }

    /// [`Index::least`] of those that may be the least.
    pub(crate) fn least(&self, choices: impl IntoIterator<Item = Index>) -> Index {
        Index::least(undominated(Index::least(choices).min_choices(), |a, b| self.is_at_most(a, b)))
    }

    /// [`Index::greatest`] of those that may be the greatest.
    pub(crate) fn greatest(&self, choices: impl IntoIterator<Item = Index>) -> Index {
        Index::greatest(undominated(Index::greatest(choices).max_choices(), |a, b| self.is_at_most(b, a)))
    }

    /// A span that holds both.
    pub(crate) fn hull(&self, a: Span, b: Span) -> Span {
        if a == b { a } else { Span { start: self.least([a.start, b.start]), end: self.greatest([a.end, b.end]) } }
    }

    /// What is in both.
    pub(crate) fn overlap(&self, a: Span, b: Span) -> Span {
        Span { start: self.greatest([a.start, b.start]), end: self.least([a.end, b.end]) }
    }

    /// An expression that `index` is never above, or else never below, in the variables of the outer `depth` loops.
    pub(crate) fn extreme(&self, index: &Index, depth: usize, greatest: bool) -> Index {
        let inner = self.loops[depth..].iter().rev();
        let bound = inner.fold(index.clone(), |index, (var, range)| range.extreme(&index, *var, greatest));
        Self { loops: self.loops[..depth].to_vec(), sizes: self.sizes.clone() }.simplify(&bound)
    }

    /// A size that `count` is never above: a constant if one is found, and otherwise in symbols alone.
    pub fn size(&self, count: &Index) -> Index {
        match self.most(count) {
            Some(most) => most.max(0).into(),
            None => {
                let outside = Self { loops: Vec::new(), sizes: self.sizes.clone() };
                outside.greatest([self.extreme(count, 0, true), 0.into()])
            }
        }
    }

    /// Room for a part of a dimension whose size is `whole`.
    pub fn window(&self, part: &Span, whole: &Index) -> Window {
        // An origin without the clamp of the start keeps subscripts linear, and is taken if it costs no room.
        let mut origins = part.start.max_choices();
        if origins.len() > 1 {
            origins.push(part.start.clone());
        }
        let sized =
            origins.into_iter().filter_map(|origin| Some((self.most(&(part.end.clone() - origin.clone()))?, origin)));
        let window = match sized.min_by_key(|(size, _)| *size) {
            Some((size, origin)) => Window { origin, size: size.max(0).into() },
            None => Window { origin: part.start.clone(), size: self.size(&part.extent()) },
        };
        if self.is_at_most(whole, &window.size) { Window { origin: 0.into(), size: whole.clone() } } else { window }
    }

    /// A constant bound from above: the first found that is at most `goal`, or without one the least found.
    fn ceiling(&self, index: &Index, goal: Option<i64>, fuel: &mut u32) -> Option<i64> {
        if let Some(constant) = index.as_constant() {
            return meeting(goal, constant);
        }
        *fuel = fuel.checked_sub(1)?;
        let with = |atom: &Atom, times: i64, value: Index| index.clone() + (value - atom.clone()) * times;
        let choices = index.terms().iter().filter(|(atom, _)| matches!(atom, Atom::Min(_) | Atom::Max(_)));
        let (greatest, least): (Vec<_>, Vec<_>) =
            choices.partition(|(atom, times)| matches!(atom, Atom::Max(_)) == (*times > 0));
        if let Some((atom, times)) = greatest.first() {
            let mut each = atom.operands().iter().map(|choice| with(atom, *times, choice.clone()));
            return each.try_fold(i64::MIN, |most, choice| Some(most.max(self.ceiling(&choice, goal, fuel)?)));
        }
        if !least.is_empty() {
            // Any one choice is a bound. Which to make first matters only if it uncovers another.
            let is_nested = |atom: &Atom| atom.operands().iter().any(|operand| !is_linear(operand));
            let nested: Vec<_> = least.iter().copied().filter(|(atom, _)| is_nested(atom)).collect();
            let atoms = if nested.is_empty() { &least[..1] } else { &nested[..] };
            let each = atoms
                .iter()
                .flat_map(|(atom, times)| atom.operands().iter().map(|choice| with(atom, *times, choice.clone())));
            let mut bounds = each.filter_map(|choice| self.ceiling(&choice, goal, fuel));
            return if goal.is_some() { bounds.next() } else { bounds.min() };
        }
        match index.terms().iter().find(|(atom, _)| !matches!(atom, Atom::Var(_))) {
            Some((atom @ Atom::Remainder(_, divisor), times)) => {
                self.ceiling(&with(atom, *times, Index::from(if *times > 0 { divisor - 1 } else { 0 })), goal, fuel)
            }
            Some((atom @ Atom::Quotient(dividend, divisor), times)) => {
                // `divisor * quotient` is the dividend less a remainder.
                let rest = with(atom, *times, 0.into());
                let is_small = |number: i64| number.unsigned_abs() < 1 << 30;
                let numbers = [&rest, dividend]
                    .into_iter()
                    .flat_map(|part| part.terms().iter().map(|term| term.1).chain([part.offset()]));
                numbers.chain([*divisor, *times, goal.unwrap_or(0)]).all(is_small).then_some(())?;
                let scaled = rest * *divisor + (dividend.clone() - if *times > 0 { 0 } else { divisor - 1 }) * *times;
                Some(self.ceiling(&scaled, goal.map(|goal| (goal + 1) * divisor - 1), fuel)?.div_euclid(*divisor))
            }
            _ => self.linear_ceiling(index, goal, fuel),
        }
    }

    fn linear_ceiling(&self, index: &Index, goal: Option<i64>, fuel: &mut u32) -> Option<i64> {
        if let Some((var, range)) = self.loops.iter().rev().find(|(var, _)| index.uses(*var)) {
            return self.ceiling(&range.extreme(index, *var, true), goal, fuel);
        }
        let falls =
            |(atom, times): &(Atom, i64)| *times < 0 && matches!(atom, Atom::Var(var) if self.sizes.contains(var));
        let by_sizes = index.terms().iter().all(falls).then_some(index.offset());
        // The loops around are running, so none of them is empty.
        let by_loops = self.loops.iter().filter_map(|(_, range)| (index.clone() + range.extent() - 1).as_constant());
        meeting(goal, by_loops.chain(by_sizes).min()?)
    }
}

fn meeting(goal: Option<i64>, bound: i64) -> Option<i64> {
    goal.is_none_or(|goal| bound <= goal).then_some(bound)
}

fn is_linear(index: &Index) -> bool {
    index.terms().iter().all(|(atom, _)| matches!(atom, Atom::Var(_)))
}

/// Those of `choices` that no other that is kept `beats`.
fn undominated(choices: Vec<Index>, beats: impl Fn(&Index, &Index) -> bool) -> Vec<Index> {
    let mut kept: Vec<Index> = Vec::new();
    for choice in choices {
        if !kept.iter().any(|other| beats(other, &choice)) {
            kept.retain(|other| !beats(&choice, other));
            kept.push(choice);
        }
    }
    kept
}
