//! Plants bugs in passes, and has the tools find them. This program is also the drivers that have those passes.

use std::fmt::Write;
use std::process::{Command, ExitCode};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use tegula::dialects::arith::{Build as _, DivSI, RemUI, ShRSI};
use tegula::ir::{Ir, Match, Registry, Result, Rewrite, pass, patterns};
use tegula::reduce::count_ops;

/// Names the driver that this program is to be.
const TOOL: &str = "PLANTED_TOOL";

/// Wrong for negative numbers, which a division rounds up and a shift rounds down.
fn divide_by_shifting(m: Match, division: DivSI) -> Rewrite {
    m.require(m.constant_int(division.rhs)? == 4)?;
    let ty = m.ty(division.lhs);
    m.rewrite(|b| {
        let two = b.int(ty, 2);
        vec![b.value(ShRSI::new(division.lhs, two))]
    })
}

/// Turns divisions into shifts.
#[pass("strength-reduce")]
fn strength_reduce(ir: &mut Ir) -> Result {
    ir.apply_greedily(patterns![divide_by_shifting])
}

/// Panics at a remainder inside a region.
#[pass("fragile")]
fn fragile(ir: &mut Ir) -> Result {
    assert!(ir.all::<RemUI>().into_iter().all(|op| ir.parent_op(op) == Some(ir.root())), "a nested remainder");
    Ok(())
}

fn registry() -> Registry {
    let mut registry = tegula::standard();
    registry.pass(&STRENGTH_REDUCE).pass(&FRAGILE);
    registry
}

/// Over 300 ops. The one division is in a conditional, in a loop, in a callee, amid chains that all feed the results.
fn haystack() -> String {
    let chain = |name: &str, start: &str, other: &str| {
        let mut text = format!("%{name}0 = arith.addi %{start}, %{other} : i32\n");
        for (step, op) in (1..=75).zip(["addi", "xori", "subi"].iter().cycle()) {
            let operand = if step % 2 == 0 { start } else { other };
            writeln!(text, "%{name}{step} = arith.{op} %{name}{}, %{operand} : i32", step - 1).unwrap();
        }
        text
    };
    let [a, b, c, d] = [("a", "x", "y"), ("b", "carried", "x"), ("c", "sum", "y"), ("d", "got", "x")]
        .map(|(name, start, other)| chain(name, start, other));
    format!(
        "func.func private @inner(%x: i32, %y: i32) -> i32 {{
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %four = arith.constant 4 : i32
          {a}
          %sum = scf.for %i = %zero to %four step %one iter_args(%carried = %a75) -> i32 : i32 {{
            {b}
            %parity = arith.remui %i, %four : i32
            %first = arith.cmpi eq, %parity, %zero : i32
            %next = scf.if %first -> i32 {{
              %quarter = arith.divsi %b75, %four : i32
              scf.yield %quarter : i32
            }} else {{
              scf.yield %b75 : i32
            }}
            scf.yield %next : i32
          }}
          {c}
          return %c75 : i32
        }}
        func.func @outer(%x: i32, %y: i32, %out: memref<i32>) {{
          %got = func.call @inner(%x, %y) : (i32, i32) -> i32
          {d}
          memref.store %d75, %out[] : memref<i32>
          return
        }}"
    )
}

/// Runs a driver on `text`, and gives its exit status, output and errors.
fn run(tool: &str, arguments: &[&str], text: &str) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input.mlir"), text).unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.env(TOOL, tool).args(arguments).arg("input.mlir").current_dir(&folder).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn ops(text: &str) -> usize {
    count_ops(&registry().parse(text, "input.mlir").unwrap())
}

fn the_wrong_pass_is_named() {
    let (status, _, errors) = run("opt", &["--cse", "--strength-reduce", "--dce", "--check-semantics"], &haystack());
    assert_eq!(status, Some(1), "{errors}");
    assert!(errors.contains("the pass `strength-reduce` changes what `@outer` does: argument 2 was"), "{errors}");
    assert!(errors.contains("argument 0: i32 = "), "{errors}");
}

fn right_passes_are_not_blamed() {
    let (status, _, errors) = run("opt", &["--inline", "--canonicalize", "--cse", "--check-semantics"], &haystack());
    assert_eq!((status, errors.as_str()), (Some(0), ""));
}

fn a_miscompile_is_reduced() {
    assert!(ops(&haystack()) > 300);
    let (status, reduced, errors) = run("tegula", &["reduce", "-p", "cse,strength-reduce"], &haystack());
    assert_eq!(status, Some(0), "{errors}");
    assert!(ops(&reduced) < 10, "{reduced}");
    let (_, _, errors) = run("opt", &["--strength-reduce", "--check-semantics"], &reduced);
    assert!(errors.contains("the pass `strength-reduce` changes"), "{errors}");
}

fn a_crash_is_reduced() {
    let (status, reduced, errors) = run("tegula", &["reduce", "-p", "fragile"], &haystack());
    assert_eq!(status, Some(0), "{errors}");
    assert_eq!(errors.matches("a nested remainder").count(), 1, "{errors}");
    assert!(ops(&reduced) < 10 && reduced.contains("arith.remui"), "{reduced}");
}

fn main() -> ExitCode {
    let trial = |name, test: fn()| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    match env::var(TOOL).as_deref() {
        Ok("opt") => tegula::opt::main(registry()),
        Ok(_) => tegula::cli::main(registry()),
        Err(_) => {
            let trials = vec![
                trial("the_wrong_pass_is_named", the_wrong_pass_is_named),
                trial("right_passes_are_not_blamed", right_passes_are_not_blamed),
                trial("a_miscompile_is_reduced", a_miscompile_is_reduced),
                trial("a_crash_is_reduced", a_crash_is_reduced),
            ];
            libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
        }
    }
}
