//! Runs both sides of an instance on a case, and judges what they give.

use std::cell::OnceCell;

use fastrand::Rng;
use tegula_ir::interp::{Data, Datum, Machine, Scalar};
use tegula_ir::{Diagnostic, Result, Traits, Type};

use super::instance::{Instance, carrier};
use super::rounding::{self, Exactness};
use super::side::{Side, is_refusal};
use crate::egraph::rule::{Flags, Head, Pattern, Step, Workspace};

/// How many nudged runs may be made to explain one difference.
const NUDGED_RUNS: usize = 48;

/// What the left side gives and what the right does, or their undefined behaviour.
pub(super) type Results = [Result<Datum>; 2];

pub(super) enum Outcome {
    /// The rule does not apply.
    Inapplicable,
    /// It applies, but there is nothing to compare: the left side is poison, or a permission allows any result.
    Void,
    Agrees,
    Differs(Results),
    /// The interpreter cannot run a side.
    Refused(Diagnostic),
}

/// The functions of an instance. They are apart from its [`Trial`], whose machine borrows them.
pub(super) struct Sides {
    left: Side,
    /// As it was first built. It seldom changes, but for its constants.
    right: OnceCell<Side>,
}

impl Sides {
    pub(super) fn new(instance: &Instance) -> Self {
        Self { left: Side::left(instance), right: OnceCell::new() }
    }
}

pub(super) struct Trial<'a> {
    pub(super) instance: &'a Instance<'a>,
    sides: &'a Sides,
    machine: Machine<'a>,
    workspace: &'a mut Workspace,
}

impl<'a> Trial<'a> {
    pub(super) fn new(instance: &'a Instance<'a>, sides: &'a Sides, workspace: &'a mut Workspace) -> Self {
        Self { instance, sides, machine: Machine::new(&sides.left.function), workspace }
    }

    pub(super) fn applies(&mut self, case: &[u64]) -> bool {
        self.instance.right(case, self.workspace).is_some()
    }

    pub(super) fn run(&mut self, case: &[u64]) -> Outcome {
        let Self { instance, sides, .. } = *self;
        let Some(steps) = instance.right(case, self.workspace) else { return Outcome::Inapplicable };
        let usual = sides.right.get_or_init(|| Side::right(instance, steps.clone()));
        if usual.serves(&steps) {
            return Comparison { instance, case, sides: [&sides.left, usual], steps: &steps }.judge(&mut self.machine);
        }
        let own = Side::right(instance, steps.clone());
        Comparison { instance, case, sides: [&sides.left, &own], steps: &steps }.judge(&mut Machine::new(&own.function))
    }
}

struct Comparison<'a, 'ir> {
    instance: &'a Instance<'a>,
    case: &'a [u64],
    sides: [&'ir Side; 2],
    /// The right side, with this case's constants.
    steps: &'a [Step],
}

impl<'ir> Comparison<'_, 'ir> {
    fn run(&self, machine: &mut Machine<'ir>, mut nudges: Option<&mut Rng>) -> [Result<Data>; 2] {
        let [left, right] = self.sides;
        [(left, left.steps()), (right, self.steps)].map(|(side, steps)| {
            side.run(machine, steps, |site| self.instance.datum(site, self.case), nudges.as_deref_mut())
        })
    }

    fn judge(&self, machine: &mut Machine<'ir>) -> Outcome {
        let runs = self.run(machine, None);
        if let Some(error) = runs.iter().filter_map(|run| run.as_ref().err()).find(|error| is_refusal(error)) {
            return Outcome::Refused(error.clone());
        }
        let outcome = match &runs {
            [Ok(left), Ok(right)] => self.compare(machine, [left, right]),
            [Err(_), _] if self.has_partial_any_op() => Some(Outcome::Void),
            _ => None,
        };
        outcome.unwrap_or_else(|| Outcome::Differs(runs.map(|run| run.map(|values| last(&values).clone()))))
    }

    /// An any-op variable ranges over ops that may trap, too. That is no fault of the rule, if it adds no trap.
    fn has_partial_any_op(&self) -> bool {
        self.instance.rule.sites().iter().zip(&self.instance.operators).any(|(site, operator)| {
            matches!(site.pattern, Pattern::Op(Head::Elementwise(_), _))
                && operator.as_ref().is_some_and(|(info, _)| !info.has(Traits::Pure))
        })
    }

    /// Nothing, if the difference between the sides is not allowed.
    fn compare(&self, machine: &mut Machine<'ir>, values: [&Data; 2]) -> Option<Outcome> {
        let (ty, flags) = (carrier(self.instance.types[0]).element(), self.instance.flags());
        let [left, right] = values.map(|values| last(values).lanes());
        (left.len() == right.len()).then_some(())?;
        let differing: Vec<usize> = (0..left.len()).filter(|&at| !refines(left[at], right[at], ty, flags)).collect();
        if differing.is_empty() {
            return Some(if left.iter().all(|&lane| lane == Scalar::POISON) { Outcome::Void } else { Outcome::Agrees });
        }
        if !rounding::is_loose(flags) || differing.iter().any(|&at| right[at] == Scalar::POISON) {
            return None;
        }
        let exactness = self.sides[0].exactness(values[0]).max(self.sides[1].exactness(values[1]));
        if exactness == Exactness::OutOfRange {
            return Some(Outcome::Void);
        }
        let is_open = |&at: &usize| !self.is_allowed_outright([left[at], right[at]], exactness, values);
        let mut open: Vec<_> = differing.into_iter().filter(is_open).map(|at| (at, [0.0; 2])).collect();
        if exactness == Exactness::Exact && !open.is_empty() && !self.has_rounded_constant() {
            return None;
        }
        let mut random = Rng::with_seed(0);
        for _ in 0..NUDGED_RUNS {
            if open.is_empty() {
                break;
            }
            let [Ok(new_left), Ok(new_right)] = self.run(machine, Some(&mut random)) else {
                return Some(Outcome::Void);
            };
            open.retain_mut(|(at, moved)| {
                moved[0] = distance(left[*at], last(&new_left).lane(*at), ty).max(moved[0]);
                moved[1] = distance(right[*at], last(&new_right).lane(*at), ty).max(moved[1]);
                let gap = distance(left[*at], right[*at], ty);
                // Zeros of two signs are no distance apart, and no nudge explains them.
                gap == 0.0 || gap > 2.0 * (moved[0] + moved[1])
            });
        }
        open.is_empty().then_some(Outcome::Agrees)
    }

    /// Whether the right side has a float constant that could be a rounded one, which a zero or a 2 could not.
    fn has_rounded_constant(&self) -> bool {
        let has_constants = self.instance.rule.sites().iter().any(|site| matches!(site.pattern, Pattern::Constant(_)));
        let may_be_rounded = |step: &Step| match *step {
            Step::Constant(ty, bits) => ty.element().float_kind().map(|kind| kind.decode(bits)).is_some_and(|value| {
                value.is_finite() && value != 0.0 && (has_constants || (value * 256.0).fract() != 0.0)
            }),
            _ => false,
        };
        rounding::frees_constants(self.instance.flags()) && self.steps.iter().any(may_be_rounded)
    }

    /// A zero that comes of rounding has no reliable sign, and regrouping may change where two infinities meet.
    fn is_allowed_outright(&self, lanes: [Scalar; 2], exactness: Exactness, values: [&Data; 2]) -> bool {
        let Some(kind) = carrier(self.instance.types[0]).element().float_kind() else { return false };
        let [left, right] = lanes.map(|lane| kind.decode(lane.bits().unwrap_or(0)));
        let has_infinity = || (0..2).any(|side| self.sides[side].has_infinity(values[side]));
        left == right && exactness == Exactness::Rounded
            || self.instance.flags().contains(Flags::REASSOC)
                && (left.is_nan() && right.is_infinite() || left.is_infinite() && right.is_nan())
                && has_infinity()
    }
}

fn last(values: &Data) -> &Datum {
    values.last().expect("a side has a result")
}

/// Whether `right` may stand for `left` with no rounding. All NaNs are alike.
fn refines(left: Scalar, right: Scalar, ty: Type, flags: Flags) -> bool {
    match (left.bits(), right.bits()) {
        (None, _) => true,
        _ if left == right => true,
        (Some(left), Some(right)) => ty.float_kind().is_some_and(|kind| {
            let (left, right) = (kind.decode(left), kind.decode(right));
            left.is_nan() && right.is_nan() || left == right && flags.contains(Flags::NSZ)
        }),
        (Some(_), None) => false,
    }
}

/// How far apart two results are. It is infinite between unlike things, such as a number and NaN, or true and false.
fn distance(first: Scalar, second: Scalar, ty: Type) -> f64 {
    match (first.bits(), second.bits(), ty.float_kind()) {
        _ if refines(first, second, ty, Flags::NSZ) => 0.0,
        (Some(first), Some(second), Some(kind)) => {
            Some((kind.decode(first) - kind.decode(second)).abs()).filter(|gap| !gap.is_nan()).unwrap_or(f64::INFINITY)
        }
        _ => f64::INFINITY,
    }
}
