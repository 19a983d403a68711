//! A dialect that the rules know nothing of.

use tegula_dialects::arith::Overflow;
use tegula_dialects::tile::pointee;
use tegula_ir::constraint::INT_LIKE;
use tegula_ir::{Dialect, Type, Value, op, ops};

use super::check;
use crate::egraph::Typing;

/// The sum of any number of values.
#[op("outside.sum", Pure, result = first)]
struct Sum {
    #[ty(INT_LIKE)]
    first: Value,
    #[ty(same_as(first))]
    rest: Vec<Value>,
    #[attr(default)]
    bias: i32,
    #[attr(default)]
    promises: Overflow,
}

/// What a pointer to a constant points to.
#[op("outside.peek", Pure, result = pointee(pointer))]
struct Peek {
    pointer: Value,
}

/// The sums of a matrix's rows.
#[op("outside.rows", Pure)]
struct Rows {
    matrix: Value,
    #[result]
    result: Type,
}

pub(super) static DIALECT: Dialect = Dialect::new("outside", ops![Sum, Peek, Rows]);

#[test]
fn operands_attributes_and_flags_come_from_the_declaration() {
    let sum = |flags| format!(r#"%r = "outside.sum"(%x, %x, %y) <{{bias = 2 : i32{flags}}}> : (i8, i8, i8) -> i8"#);
    let rule = "outside.sum(x, x, y, bias = B) => outside.sum(x * 2, y, bias = B - 1) + 1 if nsw";
    let expected = "addi(sum(muli(x, 2 : i8) : i8, y, bias = 1 : i32) : i8, 1 : i8) : i8";
    check(rule, "%x: i8, %y: i8", &sum(", promises = #arith.overflow<nsw>"), expected);
    check(rule, "%x: i8, %y: i8", &sum(""), "");
    check("outside.sum(x, x, y, bias = B) => outside.sum(y, bias = B << 31)", "%x: i8, %y: i8", &sum(""), "");
}

#[test]
fn a_derived_type_is_computed_by_its_own_rule() {
    let body = r#"%r = "outside.peek"(%p) : (!tile.ptr<i8>) -> i8; %w = arith.extsi %r : i8 to i32"#;
    check("extsi(outside.peek(p)) => extui(outside.peek(p))", "%p: !tile.ptr<i8>", body, "extui(peek(p) : i8) : i32");
    check("?f(outside.peek(p: `!tile.ptr<i8>`)) => 0", "%p: !tile.ptr<i8>", body, "0 : i32");
    check("?f(outside.peek(p: `!tile.ptr<i16>`)) => 0", "%p: !tile.ptr<i8>", body, "");
}

#[test]
fn a_shape_rule_can_be_attached() {
    Typing::new().keeps_element().shape(|_, shapes| Some(vec![*shapes[0].first()?])).attach::<Rows>();
    let body = r#"%w = arith.extsi %x : tensor<2x3xi8> to tensor<2x3xi32>
                  %r = "outside.rows"(%w) : (tensor<2x3xi32>) -> tensor<2xi32>
                  %s = tile.reshape %r : tensor<2xi32> to tensor<2x1xi32>"#;
    let rule = "tile.reshape(outside.rows(extsi(x))) => extsi(tile.reshape(outside.rows(x)))";
    check(
        rule,
        "%x: tensor<2x3xi8>",
        body,
        "extsi(reshape(rows(x) : tensor<2xi8>) : tensor<2x1xi8>) : tensor<2x1xi32>",
    );
}
