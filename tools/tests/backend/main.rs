//! The back end, its client and the CPU device together, on MLIR written by hand.

mod cpu;
mod gpu;
#[path = "../support/ptxas.rs"]
mod ptxas;

use std::process::Command;

use tegula::service::{Backend, Emit, Request, Target};

fn backend() -> Backend {
    Backend::start_at(env!("CARGO_BIN_EXE_tegula-backend").as_ref()).unwrap()
}

fn request(mlir: &str, target: Target, emit: Emit) -> Request {
    Request { mlir: mlir.into(), target, emit, entry: Some("main".into()) }
}

/// The code, or else the log.
fn compile(mlir: &str, target: Target, emit: Emit) -> Result<Vec<u8>, String> {
    let reply = backend().compile(&request(mlir, target, emit)).unwrap();
    reply.code.ok_or_else(|| reply.log.iter().map(|entry| format!("{entry}\n")).collect())
}

fn assembly(mlir: &str, target: Target) -> String {
    String::from_utf8(compile(mlir, target, Emit::Assembly).unwrap()).unwrap()
}

#[test]
fn one_process_serves_many_requests_alike_until_it_is_killed() {
    let mut backend = backend();
    let good = request("func.func @main() { return }", Target::host(), Emit::Object);
    let first = backend.compile(&good).unwrap();
    assert!(first.code.is_some());
    assert_eq!(backend.compile(&request("nonsense", Target::host(), Emit::Object)).unwrap().code, None);
    assert_eq!(backend.compile(&good).unwrap(), first);

    assert!(Command::new("sh").args(["-c", &format!("kill -9 {}", backend.id())]).status().unwrap().success());
    let message = backend.compile(&good).unwrap_err().to_string();
    assert!(message.contains("died before it replied (signal: 9"), "{message}");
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
