//! A process that has compiled forks, as Python's `multiprocessing` does, and both sides go on compiling.
//!
//! It is the only test of this program, so that no other thread is inside a pass at the fork.

#![allow(unsafe_code, reason = "the test forks")]

use std::{io, panic};

use tegula::loops::search::Strategy;
use tegula::runtime::{Scalar, cpu::Launch};
use tegula::{Compiler, Entry, Target};

/// So many functions are read, verified, optimised and printed in parallel.
const FUNCTIONS: i32 = 2000;

/// Runs all that uses more than one thread.
fn compile_and_run(factor: i32) {
    let registry = tegula::standard();
    let compiler = Compiler::new(&registry, Target::Cpu);
    let function = |number| {
        format!(
            "func.func @times{number}(%x: i32) -> i32 {{\n  %factor = arith.constant {number} : i32\n  \
             %product = arith.muli %x, %factor : i32\n  return %product : i32\n}}\n"
        )
    };
    let mut module = registry.parse(&(0..FUNCTIONS).map(function).collect::<String>(), "times.mlir").unwrap();
    let entry = Entry::select(&registry, &mut module, Some(&format!("times{factor}"))).unwrap();
    let kernel = compiler.load(module, &entry).unwrap();
    let results = kernel.launch(&mut [7.into()], &Launch::default(), &mut io::sink()).unwrap();
    assert_eq!(results, [Scalar::from(7 * factor)]);

    let mut blur = registry.parse(include_str!("../../examples/graph/blur.mlir"), "blur.mlir").unwrap();
    assert!(compiler.autoschedule(&mut blur, Strategy::Beam, 0).unwrap()[0].schedule().steps().count() > 0);
}

#[test]
fn parent_and_child_both_compile() {
    compile_and_run(2);
    // SAFETY: the child never returns to the test harness, and the parent waits for it.
    let status = unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            // A child that hangs must fail the test.
            libc::alarm(300);
            libc::_exit(panic::catch_unwind(|| compile_and_run(3)).is_err().into());
        }
        compile_and_run(5);
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        status
    };
    assert_eq!(status, 0);
}
