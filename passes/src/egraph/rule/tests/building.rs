use tegula_dialects::arith::{DivUI, ShRUI};
use tegula_dialects::tile::Transpose;
use tegula_ir::{AttrValue, Type};

use super::{check, rewrite};
use crate::egraph::Term;

/// Applies a rule to `op(x, constant)`.
#[track_caller]
fn with_constant(rule: &str, op: &str, constant: &str, expected: &str) {
    let (ty, (op, flags)) = (constant.split_once(": ").unwrap().1, op.split_once(' ').unwrap_or((op, "")));
    let body = format!("%k = arith.constant {constant}; %r = arith.{op} %x, %k {flags} : {ty}");
    check(rule, &format!("%x: {ty}"), &body, expected);
}

#[test]
fn literals_take_the_type_of_their_place() {
    with_constant("x * -1 => 0 - x", "muli", "-1 : i8", "subi(0 : i8, x) : i8");
    with_constant(
        "x * -1 => -x",
        "muli",
        "dense<-1> : vector<2xi8>",
        "subi(dense<0> : vector<2xi8>, x) : vector<2xi8>",
    );
    with_constant("x * -1.0 => -x", "mulf", "-1.0 : f16", "negf(x) : f16");
    with_constant("x + -0.0 => x", "addf", "-0.0 : f32", "x");
    with_constant("x + -0.0 => x", "addf", "0.0 : f32", "");
    with_constant("x + MIN => x ^ MIN", "addi", "-128 : i8", "xori(x, -128 : i8) : i8");
    with_constant("maxsi(x, MAX) => MAX", "maxsi", "32767 : i16", "32767 : i16");
    with_constant("x & 255 => x", "andi", "-1 : i8", "x");
    with_constant("x * 256 => x", "muli", "0 : i8", "");
    check("x + x => x * 2", "%x: i1", "%r = arith.addi %x, %x : i1", "");
    check("x - x => 0", "%x: i128", "%r = arith.subi %x, %x : i128", "");
    check("x - x => 0", "%x: tensor<?xi8>", "%r = arith.subi %x, %x : tensor<?xi8>", "");
}

#[test]
fn operators_are_on_integers_unless_something_says_float() {
    let floats =
        |rule, expected| check(rule, "%a: f32, %b: f32", "%r = arith.subf %a, %b fastmath<nsz> : f32", expected);
    floats("x - y => x + -y", "");
    floats("x - y => x + -y for float", "addf(x, negf(y) : f32) : f32");
    floats("x - y => -(y - x) if nsz", "negf(subf(y, x) : f32) : f32");
    floats("x - y => x + y * -1.0", "addf(x, mulf(y, -1.000000e+00 : f32) : f32) : f32");
    floats("x - y => x for f16, bf16", "");
    floats("x - y => x for f16, f32", "x");
    check("-x <=> x * -1.0", "%x: f32", "%r = arith.negf %x : f32", "mulf(x, -1.000000e+00 : f32) : f32");
    let compared = "%r = arith.cmpf une, %a, %b : f32";
    check(
        "x != y => !oeq(x, y)",
        "%a: f32, %b: f32",
        compared,
        "xori(cmpf(x, y, predicate = 1 : i64) : i1, true) : i1",
    );
}

#[test]
fn constants_are_computed_as_the_ops_would() {
    with_constant("x + K => x - -K", "addi", "-128 : i8", "subi(x, -128 : i8) : i8");
    with_constant("x + K => K * K / 2", "addi", "12 : i8", "-56 : i8");
    with_constant("x + K => 1 / K", "addi", "0 : i8", "");
    with_constant("x << K => x * (1 << K)", "shli", "3 : i8", "muli(x, 8 : i8) : i8");
    with_constant("x << K => x * (1 << K)", "shli", "8 : i8", "");
    with_constant("x + K => width(x) - 1", "addi", "0 : index", "63 : index");
    let shift = "divui(x, K) => shrui(x, log2(K)) if power_of_two(K)";
    with_constant(shift, "divui", "-128 : i8", "shrui(x, 7 : i8) : i8");
    with_constant(shift, "divui", "6 : i8", "");
    let reciprocal = "x / K => x * (1.0 / K) if exact_reciprocal(K)";
    with_constant(reciprocal, "divf", "-4.0 : f16", "mulf(x, -2.500000e-01 : f16) : f16");
    for inexact in ["3.0 : f16", "0.0 : f16", "32768.0 : f16", "0x7C00 : f16"] {
        with_constant(reciprocal, "divf", inexact, "");
    }
}

#[test]
fn flags_are_asked_of_every_op_that_can_carry_them() {
    let rule = "(x * 2) / 2 => x if nsw";
    let body = |flags| {
        format!("%k = arith.constant 2 : i8; %p = arith.muli %x, %k {flags} : i8; %r = arith.divsi %p, %k : i8")
    };
    check(rule, "%x: i8", &body("overflow<nsw, nuw>"), "x");
    check(rule, "%x: i8", &body("overflow<nuw>"), "");
    with_constant("x + 0.0 => x if nsz", "addf fastmath<fast>", "0.0 : f32", "x");
    with_constant("x + 0.0 => x if nsz and nnan", "addf fastmath<nsz>", "0.0 : f32", "");
    with_constant("x >> K => x if exact", "shrsi exact", "1 : i8", "x");
    with_constant("?f(x, K) => ?f(K, x) if nsw", "addi overflow<nsw>", "1 : i8", "addi(1 : i8, x) : i8");
    with_constant("?f(x, K) => ?f(K, x) if nsw", "addi", "1 : i8", "");
}

#[test]
fn casts_take_their_types_from_the_match_or_from_what_is_written() {
    let body =
        "%n = arith.trunci %x : vector<2xi32> to vector<2xi8>; %r = arith.extui %n : vector<2xi8> to vector<2xi32>";
    let casts = |rule, expected| check(rule, "%x: vector<2xi32>", body, expected);
    casts("extui(trunci(x): T) => x & ((1 << width(T)) - 1)", "andi(x, dense<255> : vector<2xi32>) : vector<2xi32>");
    casts("extui(trunci(x): T) => extsi(trunci(x): T)", "extsi(trunci(x) : vector<2xi8>) : vector<2xi32>");
    casts("extui(trunci(x)) => extsi(trunci(x): i16)", "extsi(trunci(x) : vector<2xi16>) : vector<2xi32>");
    casts("extui(trunci(x): T) => x if fits_unsigned(x, T)", "");
    casts("extui(trunci(x): i16) => x", "");
    casts("extui(trunci(x: [3])) => x", "");
    casts("extui(trunci(x: [2])) => x", "x");
    // Neither right side would verify.
    casts("extui(trunci(x)) => trunci(x)", "");
    casts("extui(x) => x", "");
}

#[test]
fn attributes_are_matched_and_computed() {
    let body = "%t = tile.transpose %x [1, 2, 0] : tensor<2x3x4xf32> to tensor<3x4x2xf32>
                %r = tile.transpose %t [1, 0, 2] : tensor<3x4x2xf32> to tensor<4x3x2xf32>";
    let twice = |inner: &str, outer: &str, right: &str, expected| {
        let rule = format!("tile.transpose(tile.transpose(x, order = {inner}), order = {outer}) => {right}");
        check(&rule, "%x: tensor<2x3x4xf32>", body, expected);
    };
    let merged = "transpose(x, order = array<i64: 2, 1, 0>) : tensor<4x3x2xf32>";
    twice("P", "Q", "tile.transpose(x, order = permute(P, Q))", merged);
    twice("[1, 2, 0]", "`[1, 0, 2]`", "tile.transpose(x, order = [rank(x) - 1, 1, 0])", merged);
    twice("P", "Q", "tile.transpose(x, order = permute(Q, P))", "");
    twice("P", "P", "tile.reshape(x)", "");
    twice("inverse(Q)", "Q", "tile.reshape(x)", "");
    twice("P", "permute(inverse(P), [2, 1, 0])", "tile.reshape(x)", "reshape(x) : tensor<4x3x2xf32>");

    let compared = |rule, expected| check(rule, "%a: i8, %b: i8", "%r = arith.cmpi ult, %a, %b : i8", expected);
    compared("cmpi(x, y, predicate = P) => cmpi(y, x, predicate = swapped(P))", "cmpi(y, x, predicate = 8 : i64) : i1");
    compared("cmpi(x, y, predicate = P) => true if P != ult", "");
    compared("cmpi(x, y, predicate = ult) => ugt(y, x)", "cmpi(y, x, predicate = 8 : i64) : i1");
    compared("x < y => true", "");
    check(
        "tile.range(start = S) => tile.range() + S",
        "",
        "%r = tile.range from 3 : tensor<2xi8>",
        "addi(range() : tensor<2xi8>, dense<3> : tensor<2xi8>) : tensor<2xi8>",
    );
}

#[test]
fn an_attribute_that_is_not_written_must_have_its_default() {
    let body = |precision| {
        format!("%r = tile.dot %x, %x, %x {precision} : tensor<2x2xf32>, tensor<2x2xf32> to tensor<2x2xf32>")
    };
    let dot = |rule, precision, expected| check(rule, "%x: tensor<2x2xf32>", &body(precision), expected);
    dot("tile.dot(a, b, c) => c", "", "c");
    dot("tile.dot(a, b, c) => c", "precision tf32", "");
    dot("tile.dot(a, b, c, precision = ieee) => c", "", "c");
    let kept = "tile.dot(a, b, c, precision = P) => tile.dot(b, a, c, precision = P)";
    dot(kept, "", "dot(b, a, c) : tensor<2x2xf32>");
    dot(kept, "precision tf32", "dot(b, a, c, precision = #tile.precision<tf32>) : tensor<2x2xf32>");
}

#[test]
fn a_chain_of_products_is_regrouped_with_no_written_type() {
    let arguments = "%a: tensor<2x3xi8>, %b: tensor<3x4xi8>, %c: tensor<4x5xi8>, %d: tensor<2x5xi8>";
    let body = "%z = arith.constant dense<0> : tensor<2x4xi8>
                %p = tile.dot %a, %b, %z : tensor<2x3xi8>, tensor<3x4xi8> to tensor<2x4xi8>
                %r = tile.dot %p, %c, %d : tensor<2x4xi8>, tensor<4x5xi8> to tensor<2x5xi8>";
    let regrouped = "dot(a, dot(b, c, dense<0> : tensor<3x5xi8>) : tensor<3x5xi8>, d) : tensor<2x5xi8>";
    check("tile.dot(a, tile.dot(b, c, 0), d) <=> tile.dot(tile.dot(a, b, 0), c, d)", arguments, body, regrouped);
}

#[test]
fn any_elementwise_op_moves_to_another_shape() {
    let body = "%b = tile.broadcast %x : tensor<1xf32> to tensor<4xf32>
                %k = arith.constant dense<1.0> : tensor<4xf32>
                %r = arith.cmpf olt, %b, %k fastmath<nnan> : tensor<4xf32>";
    let sunk =
        "broadcast(cmpf(x, dense<1.000000e+00> : tensor<1xf32>, predicate = 4 : i64) : tensor<1xi1>) : tensor<4xi1>";
    check("?f(tile.broadcast(x), K) => tile.broadcast(?f(x, K))", "%x: tensor<1xf32>", body, sunk);

    let body = "%s = tile.splat %x : tensor<4xi8>; %r = arith.extsi %s : tensor<4xi8> to tensor<4xi32>";
    check("?f(tile.splat(x)) => tile.splat(?f(x))", "%x: i8", body, "splat(extsi(x) : i32) : tensor<4xi32>");

    let body = "%b = tile.broadcast %x : tensor<1xi8> to tensor<4xi8>; %r = arith.select %c, %b, %b : tensor<4xi8>";
    let rule = "?f(c, tile.broadcast(x), tile.broadcast(y)) => tile.broadcast(?f(c, x, y))";
    check(rule, "%c: i1, %x: tensor<1xi8>", body, "broadcast(select(c, x, y) : tensor<1xi8>) : tensor<4xi8>");

    let twice = |inner| format!("%i = arith.{inner} %x, %y : i8; %r = arith.andi %i, %y : i8");
    check("?f(?f(x, y), y) => ?f(x, y)", "%x: i8, %y: i8", &twice("andi"), "andi(x, y) : i8");
    check("?f(?f(x, y), y) => ?f(x, y)", "%x: i8, %y: i8", &twice("ori"), "");
}

#[test]
fn a_shape_can_be_written_and_tested() {
    let body = "%r = tile.transpose %x [1, 0] : tensor<1x6xi8> to tensor<6x1xi8>";
    let moved = |right: &str, expected| {
        check(&format!("tile.transpose(x, order = P) => {right}"), "%x: tensor<1x6xi8>", body, expected)
    };
    moved("tile.reshape(tile.reshape(x): [count(x)])", "reshape(reshape(x) : tensor<6xi8>) : tensor<6x1xi8>");
    moved("tile.reshape(tile.reshape(x): [5])", "");
    moved("tile.reshape(tile.reshape(x): [-6])", "");
    moved("(tile.reshape(x): shape(x))", "");
    moved("tile.reshape(x) if size(x, -2) == 1 and element(x) == i8 and not scalar(x)", "reshape(x) : tensor<6x1xi8>");
    moved("tile.reshape(x) if size(x, 2) == 1 or not size(x, 2) == 1", "");
}

#[test]
fn rules_in_rust_are_the_same_rules() {
    let rules = crate::rules! { |x, y, K, P|
        (x + y) - y => x, as cancel;
        -x => x * -1.0, both ways, for [Type::F32];
        Term::op::<DivUI>((x, K)) => Term::op::<ShRUI>((x, Term::int(move |m| Some(m.int(K)?.ilog2().into())))),
            if Term::test(move |m| m.int(K).is_some_and(|k| k > 0 && k.count_ones() == 1));
        x % K => x, if Term::call("not", Term::test(move |m| m.is_within(x, i64::MIN..=-1)));
        Term::op::<Transpose>(x).with("order", P) => x,
            if Term::test(move |m| m.attribute(P) == Some(vec![0i64].to_attr()))
                .and(Term::test(move |m| m.ty(x).is_some_and(Type::is_tensor)));
    };
    let rules = rules.unwrap();
    assert_eq!(
        rules.iter().take(3).map(|rule| rule.name()).collect::<Vec<_>>(),
        ["cancel", "-x => x * -1.0", "-x => x * -1.0 (reversed)"]
    );
    let on = |op, k| rewrite(&rules, "%x: i8", &format!("%k = arith.constant {k} : i8; %r = arith.{op} %x, %k : i8"));
    assert_eq!(on("divui", 16).as_deref(), Some("shrui(x, 4 : i8) : i8"));
    assert_eq!(on("divui", 12), None);
    // That a closure could not tell is no proof of the opposite.
    assert_eq!(on("remsi", 12), None);
    assert_eq!(rewrite(&rules, "%x: f32", "%r = arith.negf %x : f32").unwrap(), "mulf(x, -1.000000e+00 : f32) : f32");
    assert_eq!(rewrite(&rules, "%x: f64", "%r = arith.negf %x : f64"), None);
    assert_eq!(
        rewrite(&rules, "%x: tensor<2xi8>", "%r = tile.transpose %x [0] : tensor<2xi8> to tensor<2xi8>").unwrap(),
        "x"
    );

    let error = crate::rules! { |x, y| x + 0 => y; }.unwrap_err();
    assert_eq!(error.message(), "`y` is not bound by the side that is matched");
    assert_eq!(error.location().position().unwrap().file.as_str(), file!());
    assert_eq!(error.notes()[0].1, "in the rule `x + 0 => y`");
}
