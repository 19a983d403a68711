//! Compiles and runs kernels.

/// Passes make many small, short-lived lists, for which the system's allocator is slow, and slower on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tegula::cli::main(tegula::standard())
}
