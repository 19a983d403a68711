//! A pass that panics. This program is both the test and, when the test starts it, a driver that has such a pass.

use std::process::{Command, ExitCode};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use tegula::dialects::arith::MulI;
use tegula::ir::{Ir, Result, pass};

const AS_DRIVER: &str = "TEGULA_TEST_AS_DRIVER";

const INPUT: &str = "func.func @first() { return }
func.func @second(%x: i32) -> i32 {
  %unused = arith.subi %x, %x : i32
  %square = arith.muli %x, %x : i32
  return %square : i32
}";

/// Breaks a function that multiplies, and then panics.
#[pass("fragile")]
fn fragile(
    ir: &mut Ir,
    /** What to say. */
    message: String,
) -> Result {
    for op in ir.all::<MulI>() {
        ir.set_attr(op, "half_changed", tegula::ir::Attr::Unit);
        assert!(message.is_empty(), "{message}");
    }
    Ok(())
}

fn the_pass_is_named_and_its_reproducer_panics_too() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("input.mlir"), INPUT).unwrap();
    let panics = |command: &mut Command| {
        let output = command.env(AS_DRIVER, "1").env("TMPDIR", folder.path()).current_dir(&folder).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(101), "{errors}");
        assert!(errors.contains("oh no") && errors.contains("error: the pass `fragile` panicked"), "{errors}");
        errors
    };
    let driver = || Command::new(env::current_exe().unwrap());
    let pipeline = "--pass-pipeline=builtin.module(func.func(dce,fragile{message='oh no'},cse))";

    let errors = panics(driver().args(["input.mlir", pipeline]));
    let (_, command) = errors.trim().split_once("to run it alone on its input: ").unwrap();
    panics(Command::new("sh").args(["-c", command]));

    panics(driver().args(["input.mlir", pipeline, "--mlir-pass-pipeline-crash-reproducer=kept.mlir"]));
    let reproducer = fs::read_to_string(folder.path().join("kept.mlir")).unwrap();
    assert!(reproducer.contains("builtin.module(func.func(fragile{message=\"oh no\"}))"), "{reproducer}");
    assert!(reproducer.contains("arith.muli"), "{reproducer}");
    assert!(!reproducer.contains("arith.subi") && !reproducer.contains("half_changed"), "{reproducer}");
}

fn main() -> ExitCode {
    if env::var_os(AS_DRIVER).is_some() {
        let mut registry = tegula::standard();
        registry.pass(&FRAGILE);
        return tegula::opt::main(registry);
    }
    let test = Trial::test("the_pass_is_named_and_its_reproducer_panics_too", || {
        the_pass_is_named_and_its_reproducer_panics_too();
        Ok(())
    });
    libtest_mimic::run(&Arguments::from_args(), vec![test]).exit_code()
}
