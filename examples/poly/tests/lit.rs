//! Runs the files under `tests/lit`.

fn main() -> std::process::ExitCode {
    let tools = [("poly-opt", env!("CARGO_BIN_EXE_poly-opt").as_ref()), ("poly", env!("CARGO_BIN_EXE_poly").as_ref())];
    tegula::lit::main("tests/lit".as_ref(), &tools)
}
