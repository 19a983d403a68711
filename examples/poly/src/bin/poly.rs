//! `tegula`, with the `poly` dialect and its passes.

fn main() -> std::process::ExitCode {
    tegula::cli::main(poly::registry())
}
