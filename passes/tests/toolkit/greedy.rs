use std::cell::Cell;

use tegula_dialects::arith::{AddF, AddI, Build, NegF, SubF, SubI};
use tegula_ir::{Builder, Greedy, Match, ParseOptions, Pattern, Rewrite, Type, patterns};

use crate::{assert_same, function, registry};

const NEGATIONS: &str = "func.func @f(%a: f32, %b: f32) -> f32 {
  %0 = arith.negf %b : f32
  %1 = arith.negf %0 : f32
  %2 = arith.subf %a, %1 : f32
  return %2 : f32
}";

fn subtract_negation(m: Match, sub: SubF) -> Rewrite {
    let negation: NegF = m.def(sub.rhs)?;
    m.replace_with(AddF::new(sub.lhs, negation.operand))
}

fn add_negation(m: Match, add: AddF) -> Rewrite {
    let negation: NegF = m.def(add.rhs)?;
    m.replace_with(SubF::new(add.lhs, negation.operand))
}

#[test]
fn new_ops_are_rewritten_and_dead_ones_erased() {
    let mut ir = function(NEGATIONS);
    let refuse = |m: Match, _: SubF| m.refuse("a refusal lets the next pattern try");
    ir.apply_greedily(patterns![refuse, subtract_negation, add_negation]).unwrap();
    let expected = "func.func @f(%a: f32, %b: f32) -> f32 { %0 = arith.subf %a, %b : f32  return %0 : f32 }";
    assert_same(&ir, &function(expected));
    assert_eq!(ir.location(ir.all::<SubF>()[0]).position().map(|position| position.line), Some(4));
}

#[test]
fn a_cycle_of_patterns_is_stopped() {
    let spin = |m: Match, _: SubF| m.edit(|_| {});
    let error = function(NEGATIONS).apply_greedily(patterns![spin]).unwrap_err();
    assert!(error.to_string().starts_with("test.mlir:4:8: error: the limit of "), "{error}");
    assert!(error.message().ends_with("rewrites was reached while rewriting `arith.subf`"), "{error}");
}

#[test]
fn a_chain_that_unravels_backwards_takes_linear_work() {
    const LENGTH: usize = 2000;
    let mut ir = function("func.func @f(%a: i32) -> i32 { return %a : i32 }");
    let exit = ir.all_ops()[0];
    let start = ir.operands(exit)[0];
    let mut b = Builder::before(&mut ir, exit);
    let one = b.int(Type::I32, 1);
    let end = (0..LENGTH).fold(start, |sum, _| b.addi(sum, one));
    ir.set_operand(exit, 0, end);

    let visits = Cell::new(0);
    let mut all = patterns![|m: Match, add: AddI| {
        m.require(m.users(m.result()).all(|user| !m.is::<AddI>(user)))?;
        m.replace_with(SubI::new(add.lhs, add.rhs))
    }];
    all.push(Pattern::any(|_| {
        visits.set(visits.get() + 1);
        None
    }));
    ir.apply_greedily(all).unwrap();
    assert_eq!(ir.all::<SubI>().len(), LENGTH);
    assert!(visits.get() < 10 * LENGTH, "{} visits", visits.get());
}

#[test]
fn constants_stay_inside_unregistered_ops() {
    let text = r#"func.func @f() {
      %0 = arith.constant 1 : i32
      "other.isolated"(%0) ({
        %1 = arith.constant 1 : i32
        "other.use"(%1) : (i32) -> ()
      }) : (i32) -> ()
      return
    }"#;
    let (registry, mut options) = (registry(), ParseOptions::default());
    options.allow_unregistered = true;
    let before = registry.parse_with(text, "test.mlir", &options).unwrap();
    let mut after = before.clone();
    after.for_each_child(false, |ir| Greedy::new([]).canonicalizing(&registry).apply(ir)).unwrap();
    assert_same(&after, &before);
}
