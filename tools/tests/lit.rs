//! Runs the files under `test/lit`.

#[allow(dead_code, reason = "these tests run the program themselves")]
#[path = "support/ptxas.rs"]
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
