//! Compiles and runs kernels.

fn main() -> std::process::ExitCode {
    tegula::cli::main(tegula::standard())
}
