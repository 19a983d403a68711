//! Sets are held against brute force: every point of a small box is tried.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::{Index, Interval, Set, Var};

/// The box reaches this far from zero along each of three variables.
const RADIUS: i64 = 4;

#[derive(Clone, Debug)]
enum Condition {
    NonNegative(Index),
    Zero(Index),
    Any(Vec<Index>),
    Steps(Var, Index, Index, i64),
}

type Point = [i64; 3];

fn at(index: &Index, point: Point) -> i64 {
    index.evaluate(&|var| point[var.0 as usize])
}

fn x(number: u32) -> Index {
    Var(number).into()
}

impl Condition {
    fn holds(&self, point: Point) -> bool {
        match self {
            Self::NonNegative(index) => at(index, point) >= 0,
            Self::Zero(index) => at(index, point) == 0,
            Self::Any(indices) => indices.iter().any(|index| at(index, point) >= 0),
            Self::Steps(var, lower, upper, step) => {
                (at(lower, point)..at(upper, point)).step_by(*step as usize).any(|own| own == point[var.0 as usize])
            }
        }
    }
}

/// The part of the box where the conditions hold, as a set and as its points.
fn both_ways(conditions: &[Condition]) -> (Set, Vec<Point>) {
    let mut set = Set::default();
    (0..3).for_each(|var| set.require_steps(Var(var), &(-RADIUS).into(), &(RADIUS + 1).into(), 1));
    for condition in conditions {
        match condition {
            Condition::NonNegative(index) => set.require(index),
            Condition::Zero(index) => set.require_zero(index),
            Condition::Any(indices) => set.require_any(indices),
            Condition::Steps(var, lower, upper, step) => set.require_steps(*var, lower, upper, *step),
        }
    }
    let side = || -RADIUS..=RADIUS;
    let points = side().flat_map(|a| side().flat_map(move |b| side().map(move |c| [a, b, c])));
    (set, points.filter(|&point| conditions.iter().all(|condition| condition.holds(point))).collect())
}

fn linear(steepest: i64) -> BoxedStrategy<Index> {
    let coefficient = prop_oneof![Just(0), -steepest..=steepest];
    let sum = |(times, offset): (Vec<i64>, i64)| {
        (0..).zip(times).fold(offset.into(), |sum: Index, (var, times)| sum + x(var) * times)
    };
    (vec(coefficient, 3), -6..=6i64).prop_map(sum).boxed()
}

fn quasi_affine() -> BoxedStrategy<Index> {
    let nested = linear(3).prop_recursive(2, 4, 2, |inner| {
        let atom = prop_oneof![
            (inner.clone(), 2..6i64).prop_map(|(index, divisor)| index.floor_div(divisor)),
            (inner.clone(), 2..6i64).prop_map(|(index, divisor)| index.modulo(divisor)),
            vec(inner.clone(), 2).prop_map(Index::least),
            vec(inner, 2).prop_map(Index::greatest),
        ];
        (atom, -2..=2i64, linear(1)).prop_map(|(atom, times, rest)| atom * times + rest)
    });
    nested.boxed()
}

fn conditions(index: BoxedStrategy<Index>, most: usize) -> impl Strategy<Value = Vec<Condition>> {
    let steps = (0..3u32, index.clone(), index.clone(), 1..4i64);
    let condition = prop_oneof![
        4 => index.clone().prop_map(Condition::NonNegative),
        1 => index.clone().prop_map(Condition::Zero),
        1 => vec(index, 0..3).prop_map(Condition::Any),
        1 => steps.prop_map(|(var, lower, upper, step)| Condition::Steps(Var(var), lower, upper, step)),
    ];
    vec(condition, 0..=most)
}

/// Three coefficients and a constant, which may be near the ends of `i64`.
fn huge() -> impl Strategy<Value = [i64; 4]> {
    let number = prop_oneof![
        -2..=2i64,
        i64::MIN..i64::MIN + 3,
        i64::MAX - 2..=i64::MAX,
        any::<i64>(),
        any::<i32>().prop_map(i64::from)
    ];
    [number.clone(), number.clone(), number.clone(), number]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn emptiness_is_exact_with_steep_coefficients(conditions in conditions(linear(9), 6)) {
        let (set, points) = both_ways(&conditions);
        prop_assert_eq!(set.is_empty(), points.is_empty());
    }

    #[test]
    fn implication_is_exact_with_quotients_and_extremes(conditions in conditions(quasi_affine(), 2), index in quasi_affine()) {
        let (set, points) = both_ways(&conditions);
        prop_assert_eq!(set.is_empty(), points.is_empty());
        prop_assert_eq!(set.implies(&index), points.iter().all(|&point| at(&index, point) >= 0));
    }

    #[test]
    fn ranges_hold_every_value(conditions in conditions(quasi_affine(), 3), index in quasi_affine()) {
        let (set, points) = both_ways(&conditions);
        let range = set.range(&index);
        prop_assert!(points.iter().all(|&point| range.is_some_and(|range| range.contains(at(&index, point)))));
    }

    #[test]
    fn ranges_of_differences_are_tight(bounds in vec((0..3u32, 0..3u32, -3..6i64), 0..5), first in 0..3u32, second in 0..3u32) {
        let conditions: Vec<_> = bounds.into_iter().map(|(a, b, gap)| Condition::NonNegative(x(a) - x(b) + gap)).collect();
        let ((set, points), index) = (both_ways(&conditions), x(first) - x(second));
        let values = points.iter().map(|&point| Interval::between(at(&index, point), at(&index, point)));
        prop_assert_eq!(set.range(&index), values.reduce(Interval::hull));
    }

    #[test]
    fn projections_hold_every_point(conditions in conditions(quasi_affine(), 3), gone in 0..3u32) {
        let (set, points) = both_ways(&conditions);
        let Some(shadow) = set.project(&|var| var != Var(gone)) else {
            prop_assert!(points.is_empty());
            return Ok(());
        };
        prop_assert!(shadow.iter().all(|index| !index.uses(Var(gone)) && points.iter().all(|&point| at(index, point) >= 0)));
    }

    #[test]
    fn intersection_renames(first in conditions(quasi_affine(), 1), second in conditions(quasi_affine(), 2)) {
        let ((mut set, points), (other, others)) = (both_ways(&first), both_ways(&second));
        set.intersect(&other, &|var| Var((var.0 + 1) % 3));
        prop_assert_eq!(set.is_empty(), !others.iter().any(|&[a, b, c]| points.contains(&[c, a, b])));
    }

    #[test]
    fn overflow_loses_no_point(forms in vec(huge(), 1..5)) {
        let (mut set, mut points) = both_ways(&[]);
        let index = |[a, b, c, offset]: [i64; 4]| x(0) * a + x(1) * b + x(2) * c + offset;
        let exact = |form: [i64; 4], [a, b, c]: Point| (0..4).map(|at| i128::from(form[at]) * i128::from([a, b, c, 1][at])).sum::<i128>();
        for &form in &forms[1..] {
            set.require(&index(form));
            points.retain(|&point| exact(form, point) >= 0);
        }
        prop_assert!(points.is_empty() || !set.is_empty());
        let range = set.range(&index(forms[0]));
        let mut values = points.iter().filter_map(|&point| i64::try_from(exact(forms[0], point)).ok());
        prop_assert!(values.all(|value| range.is_some_and(|range| range.contains(value))));
    }
}

/// The example from Pugh's paper, whose real shadow has points and whose dark shadow has none.
#[test]
fn a_polygon_between_the_integers_is_empty() {
    let mut set = Set::default();
    for (form, least, greatest) in [(x(0) * 11 + x(1) * 13, 27, 45), (x(0) * 7 - x(1) * 9, -10, 4)] {
        set.require(&(form.clone() - least));
        set.require(&(-form + greatest));
    }
    assert!(set.is_empty());
}

#[test]
fn unbounded_sets_keep_their_strides() {
    let mut set = Set::default();
    set.require_steps(Var(1), &x(0), &x(3), 6);
    set.require_steps(Var(2), &(x(0) + 2), &x(3), 6);
    set.require(&(x(2) - x(1) - 3));
    assert_eq!(set.range(&(x(2) - x(1))), Some(Interval::at_least(8)));
    assert_eq!(set.range(&x(0)), Some(Interval::ALL));
}

#[test]
fn a_projection_turns_a_triangle_round() {
    let mut set = Set::default();
    set.require_steps(Var(1), &0.into(), &x(0), 1);
    set.require_steps(Var(2), &0.into(), &x(1), 1);
    assert_eq!(set.project(&|var| var != Var(1)), Some(vec![x(2), x(0) - 1, x(0) - x(2) - 2]));
}

/// Twelve pigeons in eleven holes take more branches than a question is allowed.
#[test]
fn a_hard_question_is_given_up() {
    let mut set = Set::default();
    for pigeon in 0..12 {
        set.require_steps(Var(pigeon), &0.into(), &11.into(), 1);
        (0..pigeon).for_each(|other| set.require_any(&[x(pigeon) - x(other) - 1, x(other) - x(pigeon) - 1]));
    }
    assert!(!set.is_empty());
    assert_eq!(set.range(&x(0)), Some(Interval::between(0, 10)));
}
