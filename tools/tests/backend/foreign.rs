//! Launches as a host makes them: on its own memory, and ready to be interrupted.

#![allow(unsafe_code, reason = "the kernels are given addresses")]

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

fn pointer(number: &AtomicI32) -> Value<'static> {
    Value::Address(number.as_ptr().expose_provenance() as u64)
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

/// Each of three iterations on the cores counts itself as `%arrived` and waits for `%go`. Then an assertion fails.
const WAITING: &str = r#"func.func @wait(%arrived: !tile.ptr<i32>, %go: !tile.ptr<i32>) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    affine.parallel (%i) = (0) to (3) {
      %earlier = tile.atomic add %arrived, %one : !tile.ptr<i32>
      scf.while : () -> () {
        %flag = tile.load %go volatile : !tile.ptr<i32>
        %waits = arith.cmpi eq, %flag, %zero : i32
        scf.condition(%waits)
      } do {
        scf.yield
      }
    } {schedule.mode = "cores"}
    %count = tile.atomic exchange %arrived, %zero : !tile.ptr<i32>
    %is_none = arith.cmpi eq, %count, %zero : i32
    cf.assert %is_none, "some arrived"
    return
  }"#;

#[test]
fn every_thread_leaves_a_parallel_loop_when_the_poll_breaks_or_it_faults() {
    let (kernel, [arrived, go]) = (load(WAITING), [0; 2].map(AtomicI32::new));
    let until_one = || if arrived.load(Relaxed) == 0 { go_on() } else { ControlFlow::Break(()) };
    // While another test has the pool, the loop runs on one thread.
    while arrived.swap(0, Relaxed) < 3 {
        let interrupted = launch(&kernel, &[pointer(&arrived), pointer(&go)], &until_one);
        assert_eq!(interrupted, Err("the launch was interrupted".into()));
        assert!(arrived.load(Relaxed) > 0, "the code after the loop has run");
    }

    let faulted = launch(&kernel, &[pointer(&arrived), Value::Address(64)], &go_on);
    assert!(faulted.unwrap_err().contains("faulted with an invalid memory access"));
}

#[test]
fn a_poll_may_launch_and_the_program_then_goes_on() {
    let (kernel, [outer, inner, go]) = (load(WAITING), [0; 3].map(AtomicI32::new));
    let fails = |arrived, poll: &dyn Fn() -> _| {
        let failure = launch(&kernel, &[pointer(arrived), pointer(&go)], poll).unwrap_err();
        assert!(failure.ends_with("assertion failed: some arrived"), "{failure}");
    };
    fails(&outer, &|| {
        go.store(1, Relaxed);
        fails(&inner, &go_on);
        go_on()
    });
}
