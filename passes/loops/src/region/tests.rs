//! Bounds against brute force. The regions of whole nests are checked on every access in the tests of the storage steps.

use fastrand::Rng;
use tegula_ir::Location;
use tegula_sets::{Index, Var};

use super::{Scope, Span};
use crate::tree::{Loop, Mode, Path, Program, Variable};

fn expression(random: &mut Rng, vars: u32, depth: u32) -> Index {
    let (kind, number) = (if depth == 0 { 0 } else { random.u32(..7) }, random.i64(2..5));
    let mut operand = || expression(random, vars, depth.saturating_sub(1));
    match kind {
        1 => Index::least([operand(), operand()]),
        2 => Index::greatest([operand(), operand()]),
        3 => operand().floor_div(number),
        4 => operand().modulo(number),
        5 => operand() - operand(),
        _ => Index::from(Var(random.u32(..vars))) * random.i64(-1..3) + random.i64(-4..5),
    }
}

fn nest(ranges: &[(Index, Index, i64)]) -> Scope {
    let program = Program { variables: vec![Variable::Loop; 3], ..Program::default() };
    let mut scope = Scope::around(&program, &Path::default());
    for (number, (lower, upper, step)) in ranges.iter().cloned().enumerate() {
        let (var, location) = (Var(number as u32 + 1), Location::Unknown);
        scope.enter(&Loop {
            name: "i".into(),
            var,
            lower,
            upper,
            step,
            mode: Mode::Serial,
            locals: vec![],
            body: vec![],
            location,
        });
    }
    scope
}

#[test]
fn bounds_hold_at_every_point() {
    let mut bounded = 0;
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let ranges =
            [1, 2].map(|vars| (expression(random, vars, 1), expression(random, vars, 1) + 4, random.i64(1..4)));
        let (scope, index) = (nest(&ranges), expression(random, 3, 3));
        let (most, simple) = (scope.most(&index), scope.simplify(&index));
        let [low, high] = [false, true].map(|greatest| scope.extreme(&index, 0, greatest));
        let is_negative = scope.is_at_most(&index, &(-1).into());
        bounded += usize::from(most.is_some());
        let mut points: Vec<Vec<i64>> = (-4..7).map(|symbol| vec![symbol]).collect();
        for (lower, upper, step) in &ranges {
            let deeper = |point: Vec<i64>| {
                let [lower, upper] = [lower, upper].map(|bound| bound.evaluate(&|var| point[var.0 as usize]));
                (lower..upper).step_by(*step as usize).map(move |next| [&point[..], &[next]].concat())
            };
            points = points.into_iter().flat_map(deeper).collect();
        }
        for point in points {
            let [value, simple, low, high] =
                [&index, &simple, &low, &high].map(|each| each.evaluate(&|var| point[var.0 as usize]));
            assert!(value == simple && (low..=high).contains(&value), "seed {seed} at {point:?}");
            assert!(most.is_none_or(|most| value <= most) && (value < 0 || !is_negative), "seed {seed} at {point:?}");
        }
    }
    assert!(bounded > 300, "only {bounded} expressions were bounded");
}

#[test]
fn a_clamped_tile_fits_a_window_with_a_linear_origin() {
    let (size, tile) = (Index::from(Var(0)), Index::from(Var(1)));
    let scope = nest(&[(0.into(), size.clone(), 32)]);
    let clamp = |index: Index| scope.simplify(&Index::greatest([Index::least([index, size.clone() - 1]), 0.into()]));
    let window = scope.window(&Span { start: clamp(tile.clone() - 1), end: clamp(tile.clone() + 32) + 1 }, &size);
    assert_eq!((window.origin, window.size), (tile - 1, 34.into()));
}

#[test]
fn halving_a_tile_halves_its_window() {
    let (size, tile) = (Index::from(Var(0)), Index::from(Var(1)));
    let part = Span { start: tile.clone().floor_div(2), end: (tile + 31).floor_div(2) + 1 };
    assert_eq!(nest(&[(0.into(), size.clone(), 32)]).window(&part, &size).size, 17.into());
}
