//! The compile service's worker: the only program that links MLIR and LLVM.

fn main() -> std::process::ExitCode {
    tegula_lowering::main()
}
