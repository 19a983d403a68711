//! That the work ends, and what is left of the pass on a large function.

use super::{ops, returned, rules, run_with, simplified};
use crate::egraph::survey::WINDOW;
use crate::egraph::{RuleSet, Saturation};

/// A chain of sums and products of four inputs.
fn chain(length: usize) -> String {
    let link = |this: usize| {
        let (op, input) =
            (["addi", "muli", "subi", "addi", "muli"][this * this % 5], ["a", "b", "c", "v0"][this * 7 / 3 % 4]);
        format!("%v{} = arith.{op} %v{this}, %{input} : i32\n", this + 1)
    };
    let links: String = (0..length).map(link).collect();
    format!("func.func @f(%v0: i32, %a: i32, %b: i32, %c: i32) -> i32 {{ {links} return %v{length} : i32 }}")
}

/// A sum of distinct inputs, which can be regrouped in endless ways.
fn sum(length: usize) -> String {
    let inputs: String = (1..=length).map(|n| format!(", %x{n}: i32")).collect();
    let links: String = (1..=length).map(|n| format!("%v{n} = arith.addi %v{}, %x{n} : i32\n", n - 1)).collect();
    format!("func.func @f(%v0: i32{inputs}) -> i32 {{ {links} return %v{length} : i32 }}")
}

/// The number of nodes, and why saturation stopped.
fn work(saturation: Saturation, text: &str) -> (usize, String) {
    let (_, reports) = run_with(&saturation.statistics(true), text);
    let [report] = &reports[..] else { panic!("{reports:?}") };
    let nodes = report.message().split(", ").find_map(|part| part.strip_prefix("nodes ")).unwrap();
    (nodes.parse().unwrap(), report.notes()[0].1.clone())
}

#[test]
fn explosive_rules_stop_within_the_bounds() {
    for text in [
        "x * y => (x + 0) * (y * 1) + 0",
        "x * (y + z) <=> x * y + x * z\n(x + y) + z <=> x + (y + z)\n(x * y) * z <=> x * (y * z)",
        "x + y => (x + 1) + (y - 1)",
        "x - y => (x + y) - (y + y)",
    ] {
        let (rules, length) = (rules(text), 60);
        for function in [chain(length), sum(length)] {
            let (nodes, _) = work(Saturation::new(&rules).max_iterations(u32::MAX).nodes_per_op(10), &function);
            assert!(nodes < 13 * length, "{nodes} nodes from {text}");
        }
    }
}

#[test]
fn each_bound_is_named_when_it_is_reached() {
    let (endless, text) = (rules("(x + y) + z => x + (y + z)"), sum(24));
    let ample = Saturation::new(&endless).max_iterations(u32::MAX).nodes_per_op(u16::MAX).matches_per_op(u16::MAX);
    assert_eq!(work(ample.clone().max_iterations(2), &text).1, "graphs: 1 reached `max-iterations`");
    assert_eq!(work(ample.clone().nodes_per_op(4), &text).1, "graphs: 1 reached `nodes-per-op`");
    assert_eq!(work(ample.matches_per_op(4), &text).1, "graphs: 1 reached `matches-per-op`");
    assert_eq!(work(Saturation::new(&rules("x + 0 => x")), &text).1, "graphs: 1 saturated");
}

#[test]
fn growing_rules_do_not_starve_the_others() {
    let mut all = rules("x + y => (x + 1) + (y - 1)\nx * y => (x + 1) * y - y");
    all.extend(RuleSet::shipped()).unwrap();
    let end = "%p = arith.addi %v40, %a : i32  %q = arith.addi %p, %b : i32  %r = arith.subi %q, %b : i32
               %s = arith.subi %r, %a : i32  %t = arith.xori %s, %v40 : i32  return %t";
    let (ir, _) = run_with(&Saturation::new(&all).nodes_per_op(2), &chain(40).replace("return %v40", end));
    assert_eq!(returned(&ir), ["0"]);
}

#[test]
fn a_form_that_a_rule_adds_can_open_the_way_for_another() {
    let text = "func.func @f(%a: i32, %b: i32, %c: i32) -> i32 {
        %one = arith.constant 1 : i32
        %x = arith.xori %a, %b : i32
        %less = arith.subi %c, %one : i32
        %part = arith.muli %x, %less : i32
        %sum = arith.addi %part, %x : i32
        return %sum : i32 }";
    let rules = rules("x ^ y => (x ^ y) * 1\nx * y + x * z => x * (y + z)\n(x - y) + y => x");
    assert_eq!(ops(&run_with(&Saturation::new(&rules), text).0), "xori muli");
}

#[test]
fn a_window_holds_whole_expressions_however_far_apart_their_ops_are() {
    let count = WINDOW;
    let stage = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let text = [
        "func.func @f(%a: i32, %b: i32, %m: memref<i32>) {".to_owned(),
        stage(&|n| format!("%x{n} = memref.load %m[] : memref<i32>\n%p{n} = arith.xori %x{n}, %a : i32\n")),
        stage(&|n| format!("%q{n} = arith.addi %p{n}, %b : i32\n")),
        stage(&|n| format!("%r{n} = arith.subi %q{n}, %b : i32\n")),
        stage(&|n| format!("%s{n} = arith.xori %r{n}, %a : i32\nmemref.store %s{n}, %m[] : memref<i32>\n")),
        "return }".to_owned(),
    ];
    assert_eq!(ops(&simplified(&text.concat())), ["load ".repeat(count), "store ".repeat(count)].concat().trim_end());
}

#[test]
fn a_cut_through_an_expression_hides_no_match() {
    let pair = |n: usize| format!("%u{n} = arith.addi %v{n}, %a : i32\n%v{} = arith.subi %u{n}, %a : i32\n", n + 1);
    let pairs: String = (0..WINDOW).map(pair).collect();
    let ir = simplified(&format!(
        "func.func @f(%x: i32, %a: i32) -> i32 {{ %v0 = arith.xori %x, %a : i32 {pairs} return %v{WINDOW} : i32 }}"
    ));
    assert_eq!(ops(&ir), "xori");
}
