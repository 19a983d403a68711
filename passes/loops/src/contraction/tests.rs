use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::steps::Step;
use crate::testing::{check, program};

/// A function with one nest. Each loop is such as `i = 0 to 8`, and `body` works out `%next` from `%old`.
fn function(loops: &[&str], target: &str, body: &str) -> String {
    let headers: String = loops.iter().map(|header| format!("affine.for %{header} {{\n")).collect();
    let body = body.replace("!fast", "fastmath<reassoc,contract> : f32");
    format!(
        "!m = memref<24x24xf32>
        #same = affine_map<(d) -> (d)>
        #next = affine_map<(d) -> (d + 1)>
        func.func @f(%a: !m, %b: !m, %c: !m, %alpha: f32, %n: index) {{
          {headers}
            %old = affine.load {target} : !m
            {body}
            affine.store %next, {target} : !m
          {}
          return
        }}",
        "}".repeat(loops.len())
    )
}

/// A nest for `target += left * right`.
fn product(loops: &[&str], target: &str, left: &str, right: &str) -> String {
    let body = format!(
        "%x = affine.load {left} : !m
         %y = affine.load {right} : !m
         %xy = arith.mulf %x, %y !fast
         %next = arith.addf %old, %xy !fast"
    );
    function(loops, target, &body)
}

/// The product of `%a` and itself into `%c`, with `after` just outside the loop that it sums over.
fn followed_by(after: &str) -> Result<Contraction> {
    let text = product(&CUBE, "%c[%i, %j]", "%a[%i, %k]", "%a[%k, %j]").replace("}}}", &format!("}} {after} }}}}"));
    Contraction::find_fused(&program(&text), &Path::default().child(0, 0))
}

#[test]
fn statements_beside_a_sum_keep_to_their_own_elements() {
    let copy = |from: &str, to: &str| followed_by(&format!("%v = affine.load {from} : !m\naffine.store %v, {to} : !m"));
    assert_eq!(copy("%c[%i, %j]", "%b[%j, %i]").unwrap().after.len(), 1);
    for (from, to, reason) in [
        ("%c[%j, %i]", "%b[%i, %j]", "may use another"),
        ("%c[%i, %j]", "%a[%i, %j]", "may use another"),
        ("%c[%i, %j]", "%b[%i, 0]", "the same element"),
    ] {
        let error = copy(from, to).unwrap_err();
        assert!(error.message().contains(reason), "{error:?}");
    }
}

const CUBE: [&str; 3] = ["i = 0 to 4", "j = 0 to 5", "k = 0 to 6"];

/// The nest over [`CUBE`] whose `body` has `a[i, k]` as `%x` and `b[k, j]` as `%y`.
fn summing(body: &str) -> String {
    function(
        &CUBE,
        "%c[%i, %j]",
        &format!("%x = affine.load %a[%i, %k] : !m\n%y = affine.load %b[%k, %j] : !m\n{body}"),
    )
}

fn first() -> Path {
    Path::default().child(0, 0)
}

fn find(text: &str) -> Result<Contraction> {
    Contraction::find(&program(text), &first())
}

/// The first letter of each loop's role.
#[track_caller]
fn roles(text: &str) -> String {
    find(text).unwrap().axes.iter().map(|axis| format!("{:?}", axis.role).remove(0)).collect()
}

#[track_caller]
fn assert_refused(text: &str, reason: &str) {
    let error = find(text).unwrap_err();
    assert!(error.message().contains(reason), "{error}");
}

#[test]
fn columns_run_along_the_target() {
    assert_eq!(roles(&product(&CUBE, "%c[%i, %j]", "%a[%i, %k]", "%b[%k, %j]")), "RCD");
    assert_eq!(roles(&product(&CUBE, "%c[%j, %i]", "%a[%i, %k]", "%b[%k, %j]")), "CRD");
    assert_eq!(roles(&product(&CUBE, "%c[%j, %k]", "%b[%k, %i]", "%a[%i, %j]")), "DRC");
}

#[test]
fn a_role_may_have_several_loops() {
    let loops = ["p = 0 to 3", "q = 0 to 4", "o = 0 to 5", "u = 0 to 2", "v = 0 to 3"];
    let convolution = product(&loops, "%c[%p * 4 + %q, %o]", "%a[%p + %u, %q + %v]", "%b[%u * 3 + %v, %o]");
    assert_eq!(roles(&convolution), "RRCDD");
    let found = find(&convolution).unwrap();
    assert_eq!([Role::Row, Role::Column, Role::Depth, Role::Batch].map(|role| found.size(role, &|_| 0)), [12, 5, 6, 1]);
}

#[test]
fn a_batch_may_be_innermost_in_memory() {
    let loops = ["i = 0 to 4", "j = 0 to 5", "k = 0 to 3", "t = 0 to 2"];
    assert_eq!(roles(&product(&loops, "%c[%i, %j * 2 + %t]", "%a[%i, %k * 2 + %t]", "%b[%k + %t, %j]")), "RCDB");
}

#[test]
fn sums_and_products_are_taken_apart() {
    let body = "%ay = arith.mulf %y, %alpha !fast
                %first = arith.mulf %ay, %x !fast
                %less = arith.subf %old, %first !fast
                %next = math.fma %x, %y, %less !fast";
    let products = find(&summing(body)).unwrap().products;
    let shapes: Vec<_> = products.iter().map(|each| (each.is_negated, each.left.len(), each.right.len())).collect();
    assert_eq!(shapes, [(true, 2, 1), (false, 1, 1)]);
}

#[test]
fn floats_need_flags() {
    let strict_sum = "%xy = arith.mulf %x, %y !fast\n%next = arith.addf %old, %xy fastmath<contract> : f32";
    assert_refused(&summing(strict_sum), "`arith.addf` lacks the fast-math flags `reassoc,contract`");
    let strict_product = "%xy = arith.mulf %x, %y : f32\n%next = arith.addf %old, %xy !fast";
    assert_refused(&summing(strict_product), "`arith.mulf` lacks the fast-math flags `contract`");
}

#[test]
fn other_statements_are_refused() {
    assert_refused(&summing("%xy = arith.mulf %x, %y !fast\n%next = arith.subf %xy, %old !fast"), "does not add");
    assert_refused(&summing("%xo = arith.mulf %x, %old !fast\n%next = math.fma %xo, %y, %old !fast"), "the sum so far");
    assert_refused(&summing("%s = arith.addf %x, %y !fast\n%next = math.fma %s, %x, %old !fast"), "do not part");
    assert_refused(&product(&CUBE, "%c[%i + %j, 0]", "%a[%i, %k]", "%b[%k, %j]"), "the same element");
    assert_refused(&product(&CUBE, "%c[%i, %j floordiv 2]", "%a[%i, %k]", "%b[%k, %j]"), "not linear");
    assert_refused(&product(&CUBE, "%c[%i, %j + %k]", "%a[%i, %k]", "%b[%k, %j]"), "no loop is summed over");
    assert_refused(&product(&CUBE[..2], "%c[%i, 0]", "%a[%i, %j]", "%b[%j, 0]"), "at least 3 loops");
}

#[test]
fn a_sum_that_doubles_is_refused_quickly() {
    let doublings: String =
        (0..80).map(|step| format!("%s{} = arith.addf %s{step}, %s{step} !fast\n", step + 1)).collect();
    let body = format!("%s0 = arith.mulf %x, %y !fast\n{doublings}%next = arith.addf %old, %s80 !fast");
    assert_refused(&summing(&body), "limit of 64 terms");
}

#[test]
fn bounds_that_no_factor_can_take_are_refused() {
    let with_depth = |depth| product(&[CUBE[0], CUBE[1], depth], "%c[%i, %j]", "%a[%i, %k]", "%b[%k, %j]");
    assert_refused(&with_depth("k = 0 to affine_map<(i, j) -> (i + j)>(%i, %j)"), "both a row and a column");
    assert_refused(&with_depth("k = 0 to affine_map<(i) -> (i * 2)>(%i)"), "a multiple");
    assert_refused(&with_depth("k = #same(%i) to 9 step 2"), "has a step");
}

fn contract(program: &mut Program) {
    let at = program.name_of(&first()).unwrap();
    program.apply(&Step::Contract { at }).unwrap();
}

#[test]
fn a_factor_that_is_read_before_it_is_written_is_copied() {
    let loops = ["i = 0 to %n", "j = 0 to 5", "k = #next(%i) to %n"];
    let triangular = product(&loops, "%c[%i, %j]", "%a[%k, %i]", "%c[%k, %j]");
    assert!(find(&triangular).is_ok_and(|found| found.is_in_place() && found.is_ragged));
    check(&triangular, |program| {
        contract(program);
        assert!(!Contraction::find(program, &Path::default().child(0, 1)).unwrap().is_in_place(), "{program}");
    });
    let corner = ["i = 8 to 20", "j = 8 to 20 step 3", "k = 0 to 8"];
    check(&product(&corner, "%c[%i, %j]", "%c[%i, %k]", "%c[%k, %j]"), contract);
}

#[test]
fn a_factor_that_is_read_after_it_is_written_is_refused() {
    let loops = ["i = 0 to 9", "j = 0 to 5", "k = 0 to #same(%i)"];
    assert_refused(&product(&loops, "%c[%i, %j]", "%a[%i, %k]", "%c[%k, %j]"), "flow dependence on `arg2`");
}

/// A constant bound, and perhaps another at a distance from the index of an outer loop, or from its negation.
type Bound = (i64, Option<(usize, i64, i64)>);

fn bound(constants: std::ops::Range<i64>) -> impl Strategy<Value = Bound> {
    (constants, prop::option::weighted(0.4, (0..2_usize, prop::sample::select(&[1, 1, 1, -1][..]), -2..4_i64)))
}

fn spell(depth: usize, (constant, tie): Bound) -> String {
    match tie.filter(|(outer, ..)| *outer < depth) {
        Some((outer, sign, distance)) => format!("affine_map<(d) -> ({constant}, d * {sign} + {distance})>(%v{outer})"),
        None => format!("affine_map<() -> ({constant})>()"),
    }
}

/// The value of `index` where the loops' indices are `point`.
fn at(index: &Index, axes: &[Axis], point: [i64; 3]) -> i64 {
    index.evaluate(&|var| point[axes.iter().position(|axis| axis.var == var).unwrap()])
}

proptest! {
    #[test]
    fn the_box_and_the_conditions_are_exact(
        bounds in [(bound(-2..2), bound(1..7)), (bound(-2..2), bound(1..7)), (bound(-2..2), bound(1..7))],
        order in Just(["%v0", "%v1", "%v2"]).prop_shuffle(),
    ) {
        let header = |depth: usize| format!("v{depth} = max {} to min {}", spell(depth, bounds[depth].0), spell(depth, bounds[depth].1));
        let ([i, j, k], headers) = (order, [0, 1, 2].map(header));
        let loops = headers.each_ref().map(String::as_str);
        let program = program(&product(&loops, &format!("%c[{i}, {j}]"), &format!("%a[{i}, {k}]"), &format!("%b[{k}, {j}]")));
        let Ok(found) = Contraction::find(&program, &first()) else { return Err(TestCaseError::reject("it is refused")) };
        let (axes, nest) = (&found.axes, Nest::new(program.loop_at(&first()), false).unwrap());
        let cube = || (0..1000).map(|number| [number / 100 - 3, number / 10 % 10 - 3, number % 10 - 3]);
        let runs = |&point: &[i64; 3]| {
            let range = |inner: &Loop| at(&inner.lower, axes, point)..at(&inner.upper, axes, point);
            nest.loops.iter().zip(point).all(|(inner, index)| range(inner).contains(&index))
        };
        let points: Vec<[i64; 3]> = cube().filter(runs).collect();
        let hold = |conditions: &[Index], point| conditions.iter().all(|condition| at(condition, axes, point) >= 0);
        prop_assert_eq!(hold(&found.preconditions, [0; 3]), !points.is_empty());
        if points.is_empty() {
            return Ok(());
        }
        let ranges = [0, 1, 2].map(|depth| {
            let lower = axes[depth].lower.offset();
            lower..lower + axes[depth].extent.offset()
        });
        for (depth, range) in ranges.iter().enumerate() {
            prop_assert_eq!(points.iter().map(|point| point[depth]).collect::<BTreeSet<_>>(), range.clone().collect());
        }
        let boxed = || cube().filter(|point| ranges.iter().zip(point).all(|(range, index)| range.contains(index)));
        let matrices = [Matrix::Left, Matrix::Right, Matrix::Result];
        for matrix in matrices {
            let element = |point: [i64; 3]| [0, 1, 2].map(|depth| matrix.depends_on(axes[depth].role).then_some(point[depth]));
            let described: BTreeSet<_> = boxed().filter(|&point| hold(found.conditions(matrix), point)).map(element).collect();
            prop_assert_eq!(described, points.iter().copied().map(element).collect::<BTreeSet<_>>());
        }
        let takes_part = |&point: &[i64; 3]| matrices.iter().all(|&matrix| hold(found.conditions(matrix), point));
        prop_assert_eq!(boxed().filter(takes_part).collect::<Vec<_>>(), points);
    }
}
