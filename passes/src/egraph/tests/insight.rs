//! Explanations, statistics and drawings.

use tegula_ir::{Diagnostic, Observer, PassManager, Pipeline};

use super::{REGISTRY, parse, rules, run_with};
use crate::egraph::{RuleSet, Saturation};

const DISGUISED: &str = "func.func @f(%x: i32, %y: i32, %z: i32) -> i32 {
    %a = arith.addi %x, %z : i32
    %b = arith.addi %y, %a : i32
    %c = arith.subi %b, %z : i32
    %d = arith.muli %c, %c : i32
    return %d : i32 }";

fn notes(report: &Diagnostic) -> Vec<&str> {
    report.notes().iter().map(|note| note.1.as_str()).collect()
}

#[test]
fn a_replacement_is_explained_at_its_line_by_the_rules_that_it_needs() {
    let rules = rules("regroup: (x + y) + z => x + (y + z)\n(x + y) - y => x\nx * 1 => x");
    let (_, reports) = run_with(&Saturation::new(&rules).explain(true), DISGUISED);
    let [report] = &reports[..] else { panic!("{reports:?}") };
    assert!(report.to_string().starts_with("test.mlir:4:10: remark: `arith.subi` becomes `arith.addi`"), "{report}");
    assert_eq!(notes(report), ["by `regroup: (x + y) + z => x + (y + z)`", "by `(x + y) - y => x`"]);
}

#[test]
fn a_step_that_is_no_rule_is_explained_too() {
    let text = "func.func @f(%n: i32, %m: memref<i32>) {
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        scf.for %i = %zero to %n step %one : i32 {
          %inside = arith.cmpi slt, %i, %n : i32
          %natural = arith.cmpi sge, %n, %n : i32
          %low = arith.andi %n, %one : i32
          %high = arith.shrui %low, %one : i32
          %bit = arith.extui %inside : i1 to i32
          %sum = arith.addi %bit, %high : i32
          memref.store %sum, %m[] : memref<i32>
        }
        return }";
    let (_, reports) = run_with(&Saturation::new(&RuleSet::default()).explain(true), text);
    let said: Vec<&str> = reports.iter().flat_map(notes).collect();
    for reason in ["by the bounds of a loop", "by ranges and divisors", "by folding constants"] {
        assert!(said.contains(&reason), "{reason}: {said:?}");
    }
}

#[test]
fn statistics_count_each_rule() {
    let rules = rules("regroup: (x + y) + z => x + (y + z)\ncancel: (x + y) - y => x\nnever: x * 1 => x");
    let (_, reports) = run_with(&Saturation::new(&rules).statistics(true), DISGUISED);
    let table = notes(&reports[0])[1];
    let applied = |name| table.lines().find(|row| row.ends_with(name))?.split_whitespace().nth(1);
    assert_eq!(["regroup", "cancel", "never"].map(applied), [Some("2"), Some("1"), None], "{table}");
}

#[derive(Default)]
struct Listener(Vec<Diagnostic>);

impl Observer for Listener {
    fn report(&mut self, diagnostic: &Diagnostic) {
        self.0.push(diagnostic.clone());
    }
}

#[test]
fn asking_changes_nothing_and_neither_do_threads() {
    let functions: String = (0..24).map(|n| DISGUISED.replace("@f", &format!("@f{n}")) + "\n").collect();
    let run = |pipeline, threading| {
        let (mut ir, mut listener) = (parse(&functions), Listener::default());
        let pipeline = Pipeline::parse(&REGISTRY, pipeline).unwrap();
        PassManager::new(&REGISTRY).threading(threading).observe(&mut listener).run(&pipeline, &mut ir).unwrap();
        (ir.to_string(), listener.0)
    };
    for pipeline in ["egraph{explain statistics}", "func.func(egraph{explain})"] {
        let (text, reports) = run(pipeline, true);
        assert!(
            reports.len() >= 24 && reports[..24].is_sorted_by_key(|report| report.location().position().unwrap().line)
        );
        assert_eq!((&text, reports), (&run("egraph", true).0, run(pipeline, false).1));
    }
}

#[test]
fn a_drawing_has_a_box_for_each_class_and_an_arrow_for_each_operand() {
    let folder = tempfile::tempdir().unwrap();
    let text = DISGUISED.replace("@f", r#"@"../f""#);
    run_with(&Saturation::new(&rules("x * x => x * x + 0")).draw_into(folder.path()), &text);
    let drawing = std::fs::read_to_string(folder.path().join("%2E%2E%2Ff.1.dot")).unwrap();
    let counts = ["subgraph", " -> ", "label=\"arith.addi\""].map(|part| drawing.matches(part).count());
    assert_eq!(counts, [8, 10, 3], "{drawing}");
}
