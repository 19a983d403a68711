//! Runs the files under this folder. It is here because `cargo insta` looks for snapshots beside test targets.

#[allow(dead_code, reason = "these tests run the program themselves")]
#[path = "../../tools/tests/support/ptxas.rs"]
mod ptxas;

use std::path::Path;

fn main() -> std::process::ExitCode {
    let tools = [
        ("tegula", Path::new(env!("CARGO_BIN_EXE_tegula"))),
        ("tegula-opt", Path::new(env!("CARGO_BIN_EXE_tegula-opt"))),
        ("ptxas", &ptxas::path()),
    ];
    tegula::lit::main(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../test/lit"), &tools)
}
