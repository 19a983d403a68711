//! Sets of integer points, described by quasi-affine conditions.
//!
//! ```
//! use tegula_sets::{Index, Interval, Set, Var};
//!
//! // i runs through 0, 8, ... below n, and j from i to min(i + 8, n).
//! let [n, i, j] = [0, 1, 2].map(|number| Index::from(Var(number)));
//! let mut set = Set::default();
//! set.require_steps(Var(1), &0.into(), &n, 8);
//! set.require_steps(Var(2), &i, &Index::least([i.clone() + 8, n.clone()]), 1);
//!
//! assert_eq!(set.range(&(j.clone().floor_div(8) * 8 - i)), Some(Interval::between(0, 0)));
//! assert!(set.implies(&(n - 1)));
//! ```
//!
//! A quotient, a remainder, a `min` or a `max` becomes a hidden unknown with linear constraints. A `min` that only
//! bounds something from above needs no more than that. Any other also needs a *choice*: it equals one of its operands.

use crate::linear::{Column, Linear};
use crate::system::{Solved, Stop, System, Work};
use crate::{Atom, Index, Interval, Var};

/// The values of variables that meet some conditions. The default has none, and so holds every point.
///
/// Expressions are read over all the integers, without wrapping. Answers are exact unless a coefficient overflows or a
/// question takes too much work, and then the set is taken to be larger than it is.
#[derive(Clone, Debug, Default)]
pub struct Set {
    /// What each column stands for. Nothing, if it is hidden.
    columns: Vec<Option<Var>>,
    /// The dividend and the divisor of each column that is a quotient.
    quotients: Vec<(Linear, i64, Column)>,
    system: System,
    /// In each list, some form is not negative.
    choices: Vec<Vec<Linear>>,
    is_contradictory: bool,
}

/// How a linear form may differ from the expression that it stands for. It can always be equal.
#[derive(Clone, Copy, PartialEq)]
enum Slack {
    Below,
    None,
    Above,
}

impl Slack {
    /// What is left for a term with this coefficient.
    fn of_term(self, times: i64) -> Self {
        match self {
            Self::Below if times < 0 => Self::Above,
            Self::Above if times < 0 => Self::Below,
            _ => self,
        }
    }
}

impl Set {
    /// Keeps the points where `index` is not negative.
    pub fn require(&mut self, index: &Index) {
        let form = self.flatten(index, Slack::Below);
        self.add(form, Interval::NON_NEGATIVE);
    }

    /// Keeps the points where `index` is zero.
    pub fn require_zero(&mut self, index: &Index) {
        let form = self.flatten(index, Slack::None);
        self.add(form, Interval::ZERO);
    }

    /// Keeps the points where at least one of `indices` is not negative.
    pub fn require_any(&mut self, indices: &[Index]) {
        if let [only] = indices {
            return self.require(only);
        }
        let forms: Option<Vec<_>> = indices.iter().map(|index| self.flatten(index, Slack::Below)).collect();
        self.choices.extend(forms);
    }

    /// Keeps the points where `var` is one of `lower`, `lower + step` and so on, below `upper`.
    pub fn require_steps(&mut self, var: Var, lower: &Index, upper: &Index, step: i64) {
        let var = Linear::column(self.column(var));
        let lower = self.flatten(lower, if step == 1 { Slack::Above } else { Slack::None });
        let offset = lower.and_then(|lower| var.plus(-1, &lower));
        if step != 1 {
            let steps = Linear::column(self.hidden_column());
            self.add(offset.as_ref().and_then(|offset| offset.plus(-step, &steps)), Interval::ZERO);
        }
        self.add(offset, Interval::NON_NEGATIVE);
        let upper = self.flatten(upper, Slack::Below);
        self.add(upper.and_then(|upper| upper.plus(-1, &var)), Interval::at_least(1));
    }

    /// Keeps the points that are in `other` once its variables are renamed. No two may get the same name.
    pub fn intersect(&mut self, other: &Self, rename: &dyn Fn(Var) -> Var) {
        let place = |var: &Option<Var>| match var {
            Some(var) => self.column(rename(*var)),
            None => self.hidden_column(),
        };
        let columns: Vec<Column> = other.columns.iter().map(place).collect();
        for constraint in &other.system.constraints {
            self.add(Some(constraint.form.moved(&columns)), constraint.bounds);
        }
        let moved = |choice: &Vec<Linear>| choice.iter().map(|form| form.moved(&columns)).collect();
        self.choices.extend(other.choices.iter().map(moved));
        self.is_contradictory |= other.is_contradictory;
    }

    /// The variables that its conditions name.
    pub fn vars(&self) -> Vec<Var> {
        self.columns.iter().flatten().copied().collect()
    }

    /// Whether it is proved to have no point.
    pub fn is_empty(&self) -> bool {
        self.is_contradictory || find_point(&self.system, &self.choices, &mut Work::new()) == Err(Stop::Empty)
    }

    /// Whether `index` is proved not to be negative at any point.
    pub fn implies(&self, index: &Index) -> bool {
        let mut against = self.clone();
        let form = against.flatten(index, Slack::Above);
        against.add(form, Interval { least: None, greatest: Some(-1) });
        against.is_empty()
    }

    /// Bounds on `index` over the set, or nothing if it is found to be empty. They may be loose where there are strides.
    pub fn range(&self, index: &Index) -> Option<Interval> {
        let mut set = self.clone();
        let objective = set.flatten(index, Slack::None);
        if set.is_contradictory {
            return None;
        }
        let Some(objective) = objective else { return Some(Interval::ALL) };
        range(&set.system, &set.choices, &objective, &mut Work::new())
    }

    /// Expressions in the variables that `keep` accepts, none of which is negative at any point: the set's shadow, by
    /// Fourier–Motzkin elimination. It leaves out strides and choices. There is nothing if the set is found to be empty.
    pub fn project(&self, keep: &dyn Fn(Var) -> bool) -> Option<Vec<Index>> {
        let kept = |column: Column| self.columns[column].filter(|&var| keep(var));
        let mut shadow = self.system.clone();
        if self.is_contradictory
            || shadow.project(|column| kept(column).is_none(), &mut Work::new()) == Err(Stop::Empty)
        {
            return None;
        }
        // Where the work ran out, some constraints still name other variables.
        let as_index = |form: Linear| {
            let add = |sum: Index, &(column, times): &(Column, i64)| Some(sum + Index::from(kept(column)?) * times);
            form.terms.iter().try_fold(form.constant.into(), add)
        };
        let forms = shadow.constraints.iter().flat_map(|constraint| constraint.inequalities());
        Some(forms.flatten().filter_map(as_index).collect())
    }

    /// Requires `form` to be within `bounds`, unless it overflowed.
    fn add(&mut self, form: Option<Linear>, bounds: Interval) {
        self.is_contradictory |= form.is_some_and(|form| self.system.add(form, bounds) == Err(Stop::Empty));
    }

    fn column(&mut self, var: Var) -> Column {
        self.columns.iter().position(|known| *known == Some(var)).unwrap_or_else(|| {
            self.columns.push(Some(var));
            self.columns.len() - 1
        })
    }

    fn hidden_column(&mut self) -> Column {
        self.columns.push(None);
        self.columns.len() - 1
    }

    /// A linear form for `index`, over hidden columns where it needs them.
    fn flatten(&mut self, index: &Index, slack: Slack) -> Option<Linear> {
        index.terms().iter().try_fold(Linear::constant(index.offset()), |sum, (atom, times)| {
            let form = match atom {
                Atom::Var(var) => Linear::column(self.column(*var)),
                Atom::Quotient(dividend, divisor) => self.divide(dividend, *divisor)?.0,
                Atom::Remainder(dividend, divisor) => self.divide(dividend, *divisor)?.1,
                Atom::Min(operands) => self.extreme(operands, 1, slack.of_term(*times))?,
                Atom::Max(operands) => self.extreme(operands, -1, slack.of_term(*times))?,
            };
            sum.plus(*times, &form)
        })
    }

    /// The quotient and the remainder.
    fn divide(&mut self, dividend: &Index, divisor: i64) -> Option<(Linear, Linear)> {
        let dividend = self.flatten(dividend, Slack::None)?;
        let known = self.quotients.iter().find(|known| known.0 == dividend && known.1 == divisor).map(|known| known.2);
        let column = known.unwrap_or_else(|| self.hidden_column());
        let remainder = dividend.plus(-divisor, &Linear::column(column))?;
        if known.is_none() {
            self.quotients.push((dividend, divisor, column));
            self.add(Some(remainder.clone()), Interval::between(0, divisor - 1));
        }
        Some((Linear::column(column), remainder))
    }

    /// The least of the operands if `sign` is 1, and the greatest if it is -1.
    fn extreme(&mut self, operands: &[Index], sign: i64, slack: Slack) -> Option<Linear> {
        let extreme = Linear::column(self.hidden_column());
        let margins =
            operands.iter().map(|operand| Linear::combine(sign, &self.flatten(operand, slack)?, -sign, &extreme));
        let margins: Vec<Linear> = margins.collect::<Option<_>>()?;
        if slack.of_term(sign) != Slack::Below {
            self.choices.extend(margins.iter().map(|margin| margin.image(-1, 0)).collect::<Option<Vec<_>>>());
        }
        if slack.of_term(sign) != Slack::Above {
            margins.into_iter().for_each(|margin| self.add(Some(margin), Interval::NON_NEGATIVE));
        }
        Some(extreme)
    }
}

/// Succeeds if `system` has a solution that meets all the `choices`.
fn find_point(system: &System, choices: &[Vec<Linear>], work: &mut Work) -> Solved {
    system.clone().solve(work)?;
    let Some((choice, rest)) = choices.split_last() else { return Ok(()) };
    let mut outcomes =
        choice.iter().map(|form| find_point(&system.with(form, Interval::NON_NEGATIVE, work)?, rest, work));
    outcomes.find(|outcome| *outcome != Err(Stop::Empty)).unwrap_or(Err(Stop::Empty))
}

/// Bounds on `objective` over the solutions of `system` that meet all the `choices`, unless there are none.
fn range(system: &System, choices: &[Vec<Linear>], objective: &Linear, work: &mut Work) -> Option<Interval> {
    let loose = match system.clone().range(objective.clone(), work) {
        Ok(loose) => loose,
        Err(stop) => return (stop == Stop::Unknown).then_some(Interval::ALL),
    };
    let Some((choice, rest)) = choices.split_last() else { return Some(loose) };
    let parts = choice.iter().filter_map(|form| match system.with(form, Interval::NON_NEGATIVE, work) {
        Ok(part) => range(&part, rest, objective, work),
        Err(stop) => (stop == Stop::Unknown).then_some(Interval::ALL),
    });
    parts.reduce(Interval::hull)?.intersect(loose)
}
