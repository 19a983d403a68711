//! The back end, its client and the CPU device together, on MLIR written by hand.

mod cpu;
mod foreign;
mod gpu;
#[path = "../support/ptxas.rs"]
mod ptxas;

use tegula::service::{Emit, Pool, Request, Target};

fn request(mlir: &str, target: Target, emit: Emit) -> Request {
    Request::new(mlir, target, emit).with_entry("main")
}

/// The code, or else the log.
fn compile(mlir: &str, target: Target, emit: Emit) -> Result<Vec<u8>, String> {
    let reply = Pool::shared().compile(request(mlir, target, emit)).unwrap();
    reply.code.ok_or_else(|| reply.log.iter().map(|entry| format!("{entry}\n")).collect())
}

fn assembly(mlir: &str, target: Target) -> String {
    String::from_utf8(compile(mlir, target, Emit::Assembly).unwrap()).unwrap()
}

#[test]
fn errors_come_back_with_their_locations() {
    for (mlir, expected) in [
        ("func.func @main() {\n  oops\n}", "-:2:3: error: custom op 'oops' is unknown"),
        (r#"func.func @main() -> i32 { return loc("k.mlir":7:3) }"#, "k.mlir:7:3: error: 'func.return' op has 0"),
        (
            r#"func.func @main() { %t = tensor.empty() : tensor<4xf32> loc("x"("k.mlir":2:5)) return }"#,
            "k.mlir:2:5: error: the back end cannot convert this `tensor.empty`",
        ),
        ("func.func @other() { return }", "error: the module defines no function `main`"),
        ("func.func @main(%v: vector<4xf32>) { return }", "error: `main` cannot be launched"),
    ] {
        let log = compile(mlir, Target::host(), Emit::Object).unwrap_err();
        assert!(log.starts_with(expected), "{log}");
    }
}
