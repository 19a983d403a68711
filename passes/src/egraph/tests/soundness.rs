//! What must never be merged.

use proptest::prelude::*;
use tegula_dialects::arith::{self, Build, Overflow};
use tegula_dialects::func;
use tegula_ir::interp::{Datum, Machine, Scalar};
use tegula_ir::{Ir, Location, Type};

use super::{function, ops, returned, rules, run_with, simplified};
use crate::egraph::{CostModel, Operation, RuleSet, Saturation, Target};

#[test]
fn undefined_quotients_merge_no_constants() {
    let text = "func.func @f(%c: i1) -> (i32, i32, i32) {
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %r = scf.if %c -> i32 {
          %a = arith.divsi %zero, %zero : i32
          %b = arith.divsi %one, %zero : i32
          %p = arith.muli %b, %zero : i32
          %s = arith.addi %a, %p : i32
          scf.yield %s : i32
        } else { scf.yield %one : i32 }
        return %r, %zero, %one : i32, i32, i32 }";
    // Each of these holds wherever its left side is defined.
    let mut all = RuleSet::shipped();
    all.extend(rules("x / x => 1\n0 / x => 0\n(x / y) * y => x - x % y")).unwrap();
    let (ir, reports) = run_with(&Saturation::new(&all), text);
    assert_eq!((returned(&ir), reports), (vec!["scf.if".to_owned(), "0".to_owned(), "1".to_owned()], vec![]));
}

#[test]
fn a_float_difference_over_itself_is_not_one() {
    for flags in ["none", "reassoc", "nnan", "nnan,ninf", "fast"] {
        for inner in ["none", flags] {
            let ir = simplified(&format!(
                "func.func @f(%a: f32) -> f32 {{
                   %d = arith.subf %a, %a fastmath<{inner}> : f32
                   %q = arith.divf %d, %d fastmath<{flags}> : f32
                   return %q : f32 }}"
            ));
            let result = Machine::new(&ir).call(function(&ir), &[Datum::from(u64::from(2f32.to_bits()))]).unwrap();
            assert!(result[0].lane(0).bits().is_none_or(|bits| f32::from_bits(bits as u32).is_nan()), "{ir}");
        }
    }
}

const HALVED: &str = "%two = arith.constant 2 : i8
    %FLAGGED = arith.muli %x, %two overflow<nsw> : i8
    %PLAIN = arith.muli %x, %two : i8";

#[test]
fn a_promise_serves_only_the_op_that_makes_it() {
    for (first, second, expected) in [("a", "b", ["%0", "arith.divsi"]), ("b", "a", ["arith.divsi", "%0"])] {
        let products = HALVED.replace("FLAGGED", first).replace("PLAIN", second);
        let ir = simplified(&format!(
            "func.func @f(%x: i8) -> (i8, i8) {{ {products}
               %p = arith.divsi %a, %two : i8
               %q = arith.divsi %b, %two : i8
               return %p, %q : i8, i8 }}"
        ));
        let results = Machine::new(&ir).call(function(&ir), &[Datum::from(100u64)]).unwrap();
        let plain = expected.iter().position(|&op| op != "%0").unwrap();
        assert_eq!((returned(&ir)[1 - plain].as_str(), results[plain].lane(0).bits()), ("%0", Some(228)), "{ir}");
    }
}

#[test]
fn a_promise_in_one_branch_says_nothing_of_the_other() {
    let ir = simplified(
        "func.func @f(%x: i8, %c: i1) -> i1 {
           %one = arith.constant 1 : i8
           %r = scf.if %c -> i1 {
             %a = arith.addi %x, %one overflow<nsw> : i8
             %p = arith.cmpi slt, %x, %a : i8
             scf.yield %p : i1
           } else {
             %b = arith.addi %x, %one : i8
             %q = arith.cmpi slt, %x, %b : i8
             scf.yield %q : i1
           }
           return %r : i1 }",
    );
    assert_eq!(ops(&ir), "if addi cmpi");
    let result = Machine::new(&ir).call(function(&ir), &[Datum::from(127u64), Datum::from(0u64)]).unwrap();
    assert_eq!(result[0].lane(0).bits(), Some(0));
}

#[test]
fn a_permission_serves_only_the_op_that_has_it() {
    let ir = simplified(
        "func.func @f(%x: f32) -> (f32, f32) {
           %zero = arith.constant 0.0 : f32
           %a = arith.addf %x, %zero fastmath<nsz> : f32
           %b = arith.addf %x, %zero : f32
           return %a, %b : f32, f32 }",
    );
    assert_eq!(returned(&ir), ["%0", "arith.addf"]);
}

#[test]
fn a_promise_about_one_element_says_nothing_of_another() {
    // Were `%twice` taken never to overflow, `%x` would be below 64 in the transposed elements too.
    let ir = simplified(
        "func.func @f(%x: tensor<2x2xi8>) -> tensor<2x2xi8> {
           %two = arith.constant dense<2> : tensor<2x2xi8>
           %limit = arith.constant dense<64> : tensor<2x2xi8>
           %twice = arith.muli %x, %two overflow<nsw> : tensor<2x2xi8>
           %half = arith.divsi %twice, %two : tensor<2x2xi8>
           %other = tile.transpose %x [1, 0] : tensor<2x2xi8> to tensor<2x2xi8>
           %least = arith.minsi %other, %limit : tensor<2x2xi8>
           %sum = arith.addi %half, %least : tensor<2x2xi8>
           return %sum : tensor<2x2xi8> }",
    );
    assert_eq!(ops(&ir), "transpose minsi addi");
}

#[test]
fn an_unsound_rule_gets_a_warning_and_changes_nothing() {
    let text = "func.func @f(%x: i32) -> (i32, i32) {
        %d = arith.subi %x, %x : i32
        %e = arith.addi %d, %x : i32
        return %d, %e : i32, i32 }";
    let mut all = RuleSet::shipped();
    all.extend(rules("wrong: x - x => 1")).unwrap();
    let (ir, reports) = run_with(&Saturation::new(&all), text);
    let [warning] = &reports[..] else { panic!("{reports:?}") };
    assert!(warning.to_string().contains("warning: a rule is unsound"), "{warning}");
    let blamed =
        warning.notes().iter().find_map(|(place, note)| Some((place.position()?.file.as_str(), note.as_str())));
    assert_eq!((ops(&ir).as_str(), blamed), ("subi addi", Some(("test.rules", "`wrong` took part"))));
}

#[test]
fn a_rule_that_contradicts_a_range_gets_a_warning() {
    let text = "func.func @f(%x: i32) -> i32 {
        %mask = arith.constant 7 : i32
        %low = arith.andi %x, %mask : i32
        return %low : i32 }";
    let (ir, reports) = run_with(&Saturation::new(&rules("wrong: x & K => K + 1")), text);
    assert_eq!((ops(&ir).as_str(), reports.len()), ("andi", 1));
    assert!(reports[0].notes().iter().any(|note| note.1 == "`wrong` took part"), "{reports:?}");
}

/// A function of three `i8`. Each step names an op, and its operands by how far back they are.
fn program(steps: &[(usize, usize, usize)]) -> Ir {
    Ir::build(Location::Unknown, |b| {
        let body = b.region(&[Type::I8; 3], |b, arguments| {
            let mut values = arguments.to_vec();
            for &(kind, left, right) in steps {
                let [lhs, rhs] = [left, right].map(|back| values[values.len() - 1 - back % values.len()]);
                let small = b.int(Type::I8, right as i64 + 1);
                values.push(match kind {
                    0 | 1 => b.value(arith::AddI::new(lhs, rhs)),
                    2 | 3 => b.value(arith::SubI::new(lhs, rhs)),
                    4 => b.value(arith::MulI::new(lhs, rhs)),
                    5 => b.value(arith::AndI::new(lhs, rhs)),
                    6 => b.value(arith::OrI::new(lhs, rhs)),
                    7 | 8 => b.value(arith::XOrI::new(lhs, rhs)),
                    9 => b.value(arith::ShLI::new(lhs, rhs)),
                    10 => b.value(arith::AddI { lhs, rhs, flags: Overflow::NSW }),
                    11 => b.value(arith::MulI { lhs, rhs: small, flags: Overflow::NSW }),
                    12 => b.value(arith::DivSI::new(lhs, small)),
                    13 => b.value(arith::RemUI::new(lhs, small)),
                    14 => b.value(arith::MinSI::new(lhs, rhs)),
                    _ => b.int(Type::I8, left as i64 - 1),
                });
            }
            b.build(func::Return { operands: values.split_off(values.len() - 3) });
        });
        func::Func::new("f", Type::function(vec![Type::I8; 3], vec![Type::I8; 3]), body)
    })
}

fn cost(ir: &Ir) -> u64 {
    let cost = |op| {
        let (operands, results) = (ir.types(ir.operands(op)), ir.result_types(op));
        Target::Generic.cost(&Operation::new(ir.info(op), ir.attrs(op), &operands, &results))
    };
    ir.walk(ir.root()).map(cost).sum()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn the_pass_refines_and_costs_no_more(
        steps in prop::collection::vec((0..17usize, 0..6usize, 0..6usize), 1..20),
        runs in prop::collection::vec(prop::array::uniform3(prop::option::weighted(0.8, 0..256u64)), 16),
    ) {
        let before = program(&steps);
        let mut after = before.clone();
        let complain = |_: &Ir, warning| panic!("{warning:?}\n{before}");
        Saturation::new(&RuleSet::shipped()).run_reporting(&mut after, false, &complain).unwrap();
        after.verify().unwrap();
        prop_assert!(cost(&after) <= cost(&before), "{before}{after}");
        for arguments in runs {
            let arguments = arguments.map(|bits| Datum::from(Scalar::from(bits)));
            let [old, new] = [&before, &after].map(|ir| Machine::new(ir).call(ir, &arguments).unwrap());
            for (old, new) in old.iter().zip(&new).map(|(old, new)| (old.lane(0), new.lane(0))) {
                prop_assert!(old == new || old == Scalar::POISON, "{arguments:?}\n{before}{after}");
            }
        }
    }
}
