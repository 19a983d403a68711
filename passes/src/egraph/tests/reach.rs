//! Which ops enter a graph, and across what control flow.

use super::{operands, ops, returned, rules, run_with, simplified};
use crate::egraph::Saturation;

#[test]
fn expressions_span_loops_and_branches_and_effects_stay() {
    let ir = simplified(
        "func.func @f(%a: index, %b: index, %c: i1, %m: memref<index>) {
           %s = arith.addi %a, %b : index
           scf.for %i = %a to %b step %b {
             %x = memref.load %m[] : memref<index>
             scf.if %c {
               %y = memref.load %m[] : memref<index>
               %t = arith.subi %s, %b : index
               %d = arith.subi %x, %y : index
               %u = arith.xori %t, %d : index
               memref.store %u, %m[] : memref<index>
             }
           }
           return }",
    );
    assert_eq!(ops(&ir), "for load if load subi xori store");
}

#[test]
fn ops_with_several_results_regions_or_no_operands_are_found_equal() {
    let reduce =
        "tile.reduce %t axis 0 : tensor<4xi32> to i32 (%p, %q) { %m = arith.OP %p, %q : i32  tile.yield %m : i32 }";
    let [greatest, least] = ["maxsi", "minsi"].map(|op| reduce.replace("OP", op));
    let ir = simplified(&format!(
        "func.func @f(%a: i32, %b: i32, %t: tensor<4xi32>) -> (i32, i32, i32, i32, i32, i32) {{
           %low, %high = arith.mului_extended %a, %b : i32
           %low2, %high2 = arith.mului_extended %b, %a : i32
           %same = arith.subi %high, %high2 : i32
           %other = arith.subi %high, %low2 : i32
           %r = {greatest}
           %r2 = {greatest}
           %r3 = {least}
           %none = arith.subi %r, %r2 : i32
           %span = arith.subi %r, %r3 : i32
           %x = tile.program_id 0
           %x2 = tile.program_id 0
           %y = tile.program_id 1
           %here = arith.subi %x, %x2 : i32
           %there = arith.subi %x, %y : i32
           return %same, %other, %none, %span, %here, %there : i32, i32, i32, i32, i32, i32 }}"
    ));
    assert_eq!(returned(&ir), ["0", "arith.subi", "0", "arith.subi", "0", "arith.subi"]);
}

#[test]
fn any_op_folds_by_its_own_semantics() {
    let ir = simplified(
        "func.func @f(%a: i32, %i: index) -> (i32, i32, index) {
           %all = arith.constant -1 : i32
           %zero = arith.subi %a, %a : i32
           %ones = arith.addi %zero, %all : i32
           %count = math.ctpop %ones : i32
           %low, %high = arith.mului_extended %ones, %count : i32
           %none = arith.subi %i, %i : index
           %next = affine.apply affine_map<(d) -> (d + 5)>(%none)
           return %count, %high, %next : i32, i32, index }",
    );
    assert_eq!(returned(&ir), ["32", "31", "5"]);
}

#[test]
fn no_rule_matches_an_op_that_is_not_total() {
    let text = "func.func @f(%x: i32, %y: i32) -> (i32, i32) {
        %one = arith.constant 1 : i32
        %p = math.ipowi %x, %one : i32
        %q = math.ipowi %x, %one : i32
        %d = arith.subi %p, %q : i32
        return %p, %d : i32, i32 }";
    let (ir, reports) = run_with(&Saturation::new(&rules("ipowi(x, 1) => x\nx - x => 0")), text);
    assert_eq!(returned(&ir), ["math.ipowi", "0"]);
    assert!(matches!(&reports[..], [only] if only.message().contains("never applies, since `math.ipowi`")));
}

#[test]
fn a_masked_op_is_not_its_twin() {
    let ir = simplified(
        "func.func @f(%v: vector<4xi32>, %m: vector<4xi1>) -> i32 {
           %all = vector.reduction <add>, %v : vector<4xi32> into i32
           %some = vector.mask %m { vector.reduction <add>, %v : vector<4xi32> into i32 } : vector<4xi1> -> i32
           %rest = arith.subi %all, %some : i32
           return %rest : i32 }",
    );
    assert_eq!(ops(&ir), "reduction mask reduction subi");
}

#[test]
fn an_op_that_may_run_elsewhere_is_not_its_twin() {
    let ir = simplified(
        "func.func @f(%n: index, %m: memref<index>) {
           %outer = gpu.thread_id x
           gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
             %inner = gpu.thread_id x
             %sum = arith.addi %inner, %n : index
             %back = arith.subi %sum, %n : index
             %apart = arith.subi %back, %outer : index
             memref.store %apart, %m[] : memref<index>
             gpu.terminator
           }
           return }",
    );
    assert_eq!(ops(&ir), "thread_id launch thread_id subi store");
}

#[test]
fn unordered_and_unreachable_ops_are_left_alone() {
    let ir = simplified(
        r#"func.func @f(%a: i32) -> i32 {
           "other.graph"() ({
             %x = arith.addi %y, %a : i32
             %y = arith.subi %x, %a : i32
           }) : () -> ()
           %zero = arith.subi %a, %a : i32
           return %zero : i32
         ^never:
           %p = arith.addi %q, %zero : i32
           cf.br ^nor
         ^nor:
           %q = arith.subi %p, %a : i32
           cf.br ^never }"#,
    );
    assert_eq!((ops(&ir).as_str(), returned(&ir)), ("graph addi subi addi subi", vec!["0".to_owned()]));
}

#[test]
fn blocks_may_come_before_those_that_dominate_them() {
    let ir = simplified(
        "func.func @f(%a: i32, %b: i32) -> i32 {
           cf.br ^first
         ^second:
           %back = arith.subi %sum, %b : i32
           return %back : i32
         ^first:
           %sum = arith.addi %a, %b : i32
           cf.br ^second }",
    );
    assert_eq!(returned(&ir), ["%0"]);
}

#[test]
fn a_forwarded_value_joins_its_equal_sources() {
    let ir = simplified(
        "func.func @f(%a: index, %b: index, %c: i1) -> (index, index, index) {
           %either = scf.if %c -> index {
             %x = arith.addi %a, %b : index
             scf.yield %x : index
           } else {
             %y = arith.addi %b, %a : index
             scf.yield %y : index
           }
           %kept = scf.for %i = %a to %b step %b iter_args(%carried = %a) -> index {
             %up = arith.addi %carried, %i : index
             %down = arith.subi %up, %i : index
             scf.yield %down : index
           }
           %sum = arith.addi %a, %b : index
           %twice = arith.xori %sum, %a : index
           %again = arith.xori %twice, %a : index
           cf.cond_br %c, ^end(%sum : index), ^end(%again : index)
         ^end(%passed: index):
           %p = arith.subi %either, %sum : index
           %q = arith.subi %kept, %a : index
           %r = arith.subi %passed, %sum : index
           return %p, %q, %r : index, index, index }",
    );
    assert_eq!(returned(&ir), ["0", "0", "0"]);
}

#[test]
fn a_carried_value_is_not_the_next_one() {
    let ir = simplified(
        "func.func @f(%a: index, %b: index, %m: memref<index>) {
           %last = scf.for %i = %a to %b step %b iter_args(%carried = %a) -> index {
             %next = memref.load %m[] : memref<index>
             %change = arith.subi %next, %carried : index
             memref.store %change, %m[] : memref<index>
             scf.yield %next : index
           }
           return }",
    );
    assert_eq!(operands(&ir, "memref.store")[0], "arith.subi");
}
