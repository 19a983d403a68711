//! The pool with the real back end, which inline assembly makes crash, hang, grow and print.
//! `runtime/service/tests/scripted` has the tests that need a back end to act on cue.

mod command_line;
mod faults;
#[path = "../../../runtime/service/tests/support/processes.rs"]
mod processes;
mod reuse;
#[path = "../support/seeds.rs"]
mod seeds;
#[path = "../support/workspace.rs"]
mod workspace;

use std::path::Path;

use tegula::service::{Emit, Options, Pool, Request, Target};

/// Assembler directives that take for ever, and little memory.
const ENDLESS: &str = r".rept 10000\0A.rept 10000\0A.rept 10000\0A.endr\0A.endr\0A.endr";

/// LLVM aborts when it finds no instruction for a GPU's intrinsic on a CPU.
const ABORTS: &str = r#"func.func @main() -> i32 {
  %thread = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.tid.x"() : () -> i32
  return %thread : i32
}"#;

fn pool(reproducers: &Path, change: impl FnOnce(&mut Options)) -> Pool {
    let mut options = Options::default();
    (options.program, options.reproducers) = (env!("CARGO_BIN_EXE_tegula-backend").into(), reproducers.into());
    options.workers = 2.try_into().unwrap();
    change(&mut options);
    Pool::new(options)
}

fn request(mlir: impl Into<String>) -> Request {
    Request::new(mlir, Target::host(), Emit::Object).with_entry("main")
}

fn assembling(directives: &str) -> String {
    format!("func.func @main() {{\n  llvm.inline_asm has_side_effects \"{directives}\", \"\" : () -> ()\n  return\n}}")
}

/// A function whose code differs from that of every other number.
fn numbered(number: usize) -> String {
    format!(
        "func.func @main(%x: i64) -> i64 {{
          %factor = arith.constant {} : i64
          %product = arith.muli %x, %factor : i64
          return %product : i64
        }}",
        1_000_003 + 2 * number
    )
}
