//! Launches as a host makes them: on its own memory, and ready to be interrupted.

#![allow(unsafe_code, reason = "the kernels are given addresses")]

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use tegula::runtime::cpu::{self, Kernel, Launch, Value};
use tegula::{Compiler, Entry, Target};

fn load(mlir: &str) -> Kernel {
    let registry = tegula::standard();
    let mut module = registry.parse(mlir, "host.mlir").unwrap();
    let entry = Entry::select(&registry, &mut module, None).unwrap();
    cpu::handle_signals();
    Compiler::new(&registry, Target::Cpu).load(module, &entry).unwrap()
}

fn launch(kernel: &Kernel, arguments: &[Value], poll: &dyn Fn() -> ControlFlow<()>) -> Result<(), String> {
    let launch = Launch::default().with_threads(NonZeroUsize::new(3));
    // SAFETY: each test's kernel keeps within its memory, or else faults.
    let launched = unsafe { kernel.launch_foreign(arguments, &launch, &mut Vec::new(), poll) };
    launched.map(drop).map_err(|error| error.to_string())
}

fn go_on() -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn vector<'a>(first: &AtomicI32, shape: &'a [usize], strides: &'a [isize]) -> Value<'a> {
    Value::Strided { address: first.as_ptr().expose_provenance() as u64, shape, strides }
}

#[test]
fn a_memref_takes_any_strides_and_arguments_are_checked() {
    let kernel = load(
        "func.func @count(%out: memref<3xi32, strided<[?], offset: ?>>) {
          affine.for %i = 0 to 3 {
            %number = arith.index_cast %i : index to i32
            affine.store %number, %out[%i] : memref<3xi32, strided<[?], offset: ?>>
          }
          return
        }",
    );
    let out = [9; 6].map(AtomicI32::new);
    assert_eq!(launch(&kernel, &[vector(&out[5], &[3], &[-2])], &go_on), Ok(()));
    assert_eq!(out.each_ref().map(|number| number.load(Relaxed)), [9, 2, 9, 1, 9, 0]);
    for wrong in [vector(&out[0], &[4], &[1]), vector(&out[0], &[3], &[]), Value::Address(8)] {
        assert!(launch(&kernel, &[wrong], &go_on).unwrap_err().starts_with("argument 0 of `count` (memref<3xi32>)"));
    }
    assert!(launch(&kernel, &[], &go_on).unwrap_err().contains("takes 1 argument"));
}

/// Each iteration of a loop on all cores counts for as long as `flags[0]` is zero. Then `flags[1]` is asserted.
const WAITING: &str = r#"func.func @wait(%flags: memref<3xi32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %go = arith.constant 0 : index
    %fine = arith.constant 1 : index
    %count = arith.constant 2 : index
    affine.parallel (%i) = (0) to (3) {
      scf.while : () -> () {
        %flag = memref.atomic_rmw addi %zero, %flags[%go] : (i32, memref<3xi32>) -> i32
        %waits = arith.cmpi eq, %flag, %zero : i32
        scf.condition(%waits)
      } do {
        %old = memref.atomic_rmw addi %one, %flags[%count] : (i32, memref<3xi32>) -> i32
        scf.yield
      }
    } {schedule.mode = "cores"}
    %flag = memref.load %flags[%fine] : memref<3xi32>
    %is_fine = arith.cmpi ne, %flag, %zero : i32
    cf.assert %is_fine, "not fine"
    return
  }"#;

#[test]
fn a_parallel_loop_is_left_on_every_thread_when_the_poll_breaks_or_it_faults() {
    let (kernel, flags, polls) = (load(WAITING), [0; 3].map(AtomicI32::new), Cell::new(0));
    let third = || if polls.replace(polls.get() + 1) < 2 { go_on() } else { ControlFlow::Break(()) };
    assert_eq!(launch(&kernel, &[vector(&flags[0], &[3], &[1])], &third), Err("the launch was interrupted".into()));
    assert_eq!(polls.get(), 3);

    let unmapped = Value::Strided { address: 64, shape: &[3], strides: &[1] };
    assert!(launch(&kernel, &[unmapped], &go_on).unwrap_err().contains("faulted with an invalid memory access"));
}

#[test]
fn a_poll_may_launch_and_the_program_then_goes_on() {
    let (kernel, outer, inner) = (load(WAITING), [0; 3].map(AtomicI32::new), [1, 1, 0].map(AtomicI32::new));
    let release = || {
        assert_eq!(launch(&kernel, &[vector(&inner[0], &[3], &[1])], &go_on), Ok(()));
        outer[0].store(1, Relaxed);
        go_on()
    };
    let failure = launch(&kernel, &[vector(&outer[0], &[3], &[1])], &release).unwrap_err();
    assert!(failure.ends_with("assertion failed: not fine"), "{failure}");
}
