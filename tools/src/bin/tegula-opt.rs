//! Reads IR, runs passes on it, and prints it.

fn main() -> std::process::ExitCode {
    tegula::opt::main(tegula::standard())
}
