//! Reads IR, runs passes on it, and prints it.

/// Reading and rewriting make many small, short-lived lists, for which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tegula::opt::main(tegula::standard())
}
