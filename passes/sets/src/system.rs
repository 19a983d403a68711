//! Conjunctions of linear constraints over the integers, decided by Pugh's Omega test.
//!
//! A constraint keeps a form in an interval. Its coefficients have no common factor and its form occurs once, so
//! rounding, equalities and plain contradictions all show up as it is added:
//!
//! ```text
//! 2x - 2y >= 1     is kept as     x - y in 1..
//! y - x >= -1      makes that     x - y in 1..=1, an equality
//! ```
//!
//! Equalities are solved by changes of unknowns. Then Fourier–Motzkin elimination takes away one unknown at a time.
//! That is exact if all its lower or all its upper bounds have a coefficient of one, as they nearly always do in loop
//! nests. If not, the integer points lie between a *real* and a *dark* shadow, and the gap is searched plane by plane.

use smallvec::SmallVec;

use crate::Interval;
use crate::linear::{Column, Linear};

/// How many constraints one question may look at. That takes a few milliseconds.
const WORK_LIMIT: usize = 1 << 20;

/// Why an operation ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// There is no integer solution.
    Empty,
    /// A number overflowed, or the work ran out.
    Unknown,
}

pub(crate) type Solved<T = ()> = Result<T, Stop>;

/// What is left of the [`WORK_LIMIT`].
pub(crate) struct Work(usize);

impl Work {
    pub fn new() -> Self {
        Self(WORK_LIMIT)
    }

    pub fn spend(&mut self, amount: usize) -> Solved {
        // Going through even a tiny system costs something.
        self.0 = self.0.saturating_sub(amount + 8);
        if self.0 == 0 { Err(Stop::Unknown) } else { Ok(()) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    /// It has no constant, no common factor, and a positive first coefficient.
    pub form: Linear,
    pub bounds: Interval,
}

impl Constraint {
    /// The forms that it keeps from being negative.
    pub fn inequalities(&self) -> impl Iterator<Item = Solved<Linear>> {
        let above = self.bounds.least.map(|least| self.form.image(1, least.checked_neg()?));
        let below = self.bounds.greatest.map(|greatest| self.form.image(-1, greatest));
        above.into_iter().chain(below).map(|form| form.ok_or(Stop::Unknown))
    }
}

/// The bounds of a column in one direction.
#[derive(Clone, Copy, Default)]
struct Side {
    count: usize,
    /// Whether some have a coefficient other than one.
    is_scaled: bool,
}

/// A column's lower bounds, and its upper bounds, each as a form that is not negative.
type Bounds = [SmallVec<[Linear; 4]>; 2];

#[derive(Clone, Debug, Default)]
pub(crate) struct System {
    pub constraints: Vec<Constraint>,
}

impl System {
    /// Requires `form` to be within `bounds`. A bound that overflows is lost, which only adds solutions.
    pub fn add(&mut self, mut form: Linear, bounds: Interval) -> Solved {
        if form.terms.is_empty() {
            return if bounds.contains(form.constant) { Ok(()) } else { Err(Stop::Empty) };
        }
        let bounds = bounds.preimage(form.remove_factor(), std::mem::take(&mut form.constant));
        match self.constraints.iter_mut().find(|known| known.form.terms == form.terms) {
            Some(known) => known.bounds = known.bounds.intersect(bounds).ok_or(Stop::Empty)?,
            None => {
                let bounds = bounds.intersect(Interval::ALL).ok_or(Stop::Empty)?;
                self.constraints.push(Constraint { form, bounds });
            }
        }
        Ok(())
    }

    /// A copy in which `form` is within `bounds`.
    pub fn with(&self, form: &Linear, bounds: Interval, work: &mut Work) -> Solved<Self> {
        work.spend(self.constraints.len())?;
        let mut copy = self.clone();
        copy.add(form.clone(), bounds).map(|()| copy)
    }

    /// Succeeds if there is an integer solution.
    pub fn solve(mut self, work: &mut Work) -> Solved {
        loop {
            self.solve_equalities(&mut Linear::default(), work)?;
            let Some((column, is_exact)) = self.cheapest_column(|_| true) else { return Ok(()) };
            if !is_exact {
                return self.solve_between_shadows(column, work);
            }
            self.eliminate(column, work)?;
        }
    }

    /// Bounds on `objective` over the solutions. They are attained unless an elimination was inexact.
    pub fn range(mut self, mut objective: Linear, work: &mut Work) -> Solved<Interval> {
        loop {
            self.solve_equalities(&mut objective, work)?;
            let free = self.cheapest_column(|column| objective.coefficient(column) == 0);
            match (free, objective.pivot()) {
                (_, None) => return self.solve(work).map(|()| Interval::ZERO.image(1, objective.constant)),
                (Some((column, true)), _) => self.eliminate(column, work)?,
                (_, Some(pivot)) if objective.terms.len() > 1 => {
                    self.shift(pivot.0, &objective.reduction(pivot), &mut objective, work)?;
                }
                (Some((column, false)), _) => self.eliminate(column, work)?,
                (None, Some((_, times))) => {
                    let bounds = self.constraints.first().map_or(Interval::ALL, |last| last.bounds);
                    return Ok(bounds.image(times, objective.constant));
                }
            }
        }
    }

    /// Leaves the real shadow on the columns that are not `hidden`.
    pub fn project(&mut self, hidden: impl Fn(Column) -> bool, work: &mut Work) -> Solved {
        while let Some((column, _)) = self.cheapest_column(&hidden) {
            self.eliminate(column, work)?;
        }
        Ok(())
    }

    /// Takes away every equality and an unknown for each, while `objective` keeps its value.
    fn solve_equalities(&mut self, objective: &mut Linear, work: &mut Work) -> Solved {
        loop {
            let equalities = self.constraints.iter().filter_map(|constraint| {
                Some((constraint.bounds.as_constant()?, &constraint.form, constraint.form.pivot()?))
            });
            // Each reduction makes the least pivot smaller, so one comes down to one.
            let Some((value, form, (column, pivot))) = equalities.min_by_key(|(.., (_, pivot))| pivot.abs()) else {
                return Ok(());
            };
            let change = match pivot {
                1 | -1 => value.checked_mul(pivot).and_then(|value| form.image(-pivot, value)).ok_or(Stop::Unknown)?,
                _ => form.reduction((column, pivot)),
            };
            self.shift(column, &change, objective, work)?;
        }
    }

    /// Puts `column + change` in place of `column`.
    fn shift(&mut self, column: Column, change: &Linear, objective: &mut Linear, work: &mut Work) -> Solved {
        let shifted = |form: &Linear| form.plus(form.coefficient(column), change).ok_or(Stop::Unknown);
        *objective = shifted(objective)?;
        for Constraint { form, bounds } in self.remove(column) {
            work.spend(self.constraints.len())?;
            self.add(shifted(&form)?, bounds)?;
        }
        Ok(())
    }

    /// Takes out the constraints on `column`.
    fn remove(&mut self, column: Column) -> Vec<Constraint> {
        self.constraints.extract_if(.., |constraint| constraint.form.coefficient(column) != 0).collect()
    }

    /// The column to eliminate next, and whether that is exact.
    fn cheapest_column(&self, may_go: impl Fn(Column) -> bool) -> Option<(Column, bool)> {
        let mut census: SmallVec<[[Side; 2]; 48]> = SmallVec::new();
        for Constraint { form, bounds } in &self.constraints {
            for &(column, times) in &form.terms {
                if column >= census.len() {
                    census.resize(column + 1, Default::default());
                }
                for (bound, side) in [(bounds.least, times < 0), (bounds.greatest, times > 0)] {
                    let side = &mut census[column][usize::from(side)];
                    side.count += usize::from(bound.is_some());
                    side.is_scaled |= bound.is_some() && times.abs() != 1;
                }
            }
        }
        let costs = census.iter().enumerate().filter_map(|(column, [lower, upper])| {
            let cost = (lower.is_scaled && upper.is_scaled, lower.count * upper.count, column);
            (lower.count + upper.count > 0 && may_go(column)).then_some(cost)
        });
        costs.min().map(|(is_inexact, _, column)| (column, !is_inexact))
    }

    /// Takes out the constraints on `column`, as its bounds.
    fn remove_bounds(&mut self, column: Column, work: &mut Work) -> Solved<Bounds> {
        work.spend(self.constraints.len())?;
        let mut bounds = Bounds::default();
        for form in self.remove(column).iter().flat_map(Constraint::inequalities) {
            let form = form?;
            bounds[usize::from(form.coefficient(column) < 0)].push(form);
        }
        Ok(bounds)
    }

    /// Replaces the constraints on `column` by their real shadow.
    fn eliminate(&mut self, column: Column, work: &mut Work) -> Solved {
        let bounds = self.remove_bounds(column, work)?;
        self.add_shadow(column, &bounds, false, work)
    }

    /// Requires each lower bound to be below each upper bound: in a dark shadow, by enough to hold an integer.
    fn add_shadow(&mut self, column: Column, [lowers, uppers]: &Bounds, is_dark: bool, work: &mut Work) -> Solved {
        for (lower, upper) in lowers.iter().flat_map(|lower| uppers.iter().map(move |upper| (lower, upper))) {
            work.spend(self.constraints.len())?;
            let (a, b) = (lower.coefficient(column), -upper.coefficient(column));
            let room = if is_dark { (a - 1).checked_mul(b - 1) } else { Some(0) };
            let (form, room) = Linear::combine(b, lower, a, upper).zip(room).ok_or(Stop::Unknown)?;
            self.add(form, Interval::at_least(room))?;
        }
        Ok(())
    }

    /// Solves a system from which `column` cannot be eliminated exactly.
    fn solve_between_shadows(self, column: Column, work: &mut Work) -> Solved {
        let mut rest = self.clone();
        let bounds = rest.remove_bounds(column, work)?;
        let mut solve_shadow = |is_dark| {
            let mut shadow = rest.clone();
            shadow.add_shadow(column, &bounds, is_dark, work)?;
            shadow.solve(work)
        };
        match solve_shadow(true) {
            Err(Stop::Empty) => solve_shadow(false)?,
            found => return found,
        }
        // A solution outside the dark shadow is close to one of the lower bounds.
        let steepest = bounds[1].iter().map(|upper| -upper.coefficient(column)).max().unwrap_or(1);
        for lower in &bounds[0] {
            let times = lower.coefficient(column);
            for slack in 0..times - times / steepest - i64::from(times % steepest != 0) {
                match self.with(lower, Interval::between(slack, slack), work).and_then(|plane| plane.solve(work)) {
                    Err(Stop::Empty) => {}
                    found => return found,
                }
            }
        }
        Err(Stop::Empty)
    }
}
