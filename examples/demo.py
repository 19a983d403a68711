"""Takes `matmul.mlir` through every stage, checks and times it, and writes its PTX. `make demo` runs this."""

import os
import statistics
import sys

import numpy as np
from driver import ROOT, Run, blocks, execute, launch, random, tegula

KERNEL = ROOT / "examples" / "matmul.mlir"
OUTPUT = ROOT / "build" / "demo"
TILE = 128

STAGES = [
    ("cpu", "tile", "matmul.tile.mlir", "optimised tiles"),
    ("cpu", "affine", "matmul.affine.mlir", "loops over buffers"),
    ("cpu", "mlir", "matmul.vector.mlir", "vector code, as MLIR gets it"),
    ("cpu", "llvm", "matmul.ll", "LLVM IR"),
    ("cpu", "asm", "matmul.s", "assembly for this processor"),
    ("sm_80", "gpu", "matmul.gpu.mlir", "tiles laid out over threads"),
    ("sm_80", "mlir", "matmul.nvvm.mlir", "one thread's code, as MLIR gets it"),
    ("sm_80", "ptx", "matmul.sm_80.ptx", "PTX for Ampere, assembled by ptxas"),
    ("sm_90", "ptx", "matmul.sm_90a.ptx", "PTX for Hopper, assembled by ptxas"),
]


def write_stages() -> None:
    """Writes the kernel at each stage."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for target, stage, name, description in STAGES:
        file = OUTPUT / name
        tegula("compile", KERNEL, "--target", target, "--emit", stage, "-o", file)
        if stage == "ptx":
            ptxas = os.environ.get("PTXAS", ROOT / ".venv" / "bin" / "ptxas")
            execute(ptxas, "--gpu-name", file.suffixes[0].lstrip("."), file, "--output-file", os.devnull)
        print(f"  {file.relative_to(ROOT)!s:32}{len(file.read_text().splitlines()):6} lines  {description}")


def multiply(device: str, m: int, n: int, k: int, repeat: int = 1) -> Run:
    """Multiplies random matrices, and ends the program unless NumPy agrees with the result."""
    a, b, c = random(m, k), random(k, n), np.zeros((m, n), np.float32)
    run = launch(KERNEL, [blocks(m, TILE), blocks(n, TILE)], [a, b, c, m, n, k], "--device", device, "--repeat", repeat)
    exact = a.astype(np.float64) @ b
    error = np.abs(run.buffers[2] - exact).max() / np.abs(exact).max()
    if not error < 1e-5:
        sys.exit(f"the product on {device} is wrong: its relative error is {error:.1e}")
    print(f"  {device:7}{m} x {n} x {k}: agrees with NumPy, to {error:.0e}")
    return run


def main() -> None:
    """Runs the demo."""
    print(f"Compiling {KERNEL.relative_to(ROOT)}")
    write_stages()
    print("Running it")
    multiply("interp", 130, 70, 45)
    multiply("cpu", 130, 70, 45)
    size = 1024
    run = multiply("cpu", size, size, size, repeat=30)
    rate = 2 * size**3 / statistics.median(run.run_seconds) / 1e9
    print(f"Compiled in {run.compile_seconds:.2f} s, and ran at {rate:.0f} GFLOP/s (the median of 30 runs)")


if __name__ == "__main__":
    main()
