//! `tegula-opt`, with the `poly` dialect and its passes.

fn main() -> std::process::ExitCode {
    tegula::opt::main(poly::registry())
}
