"""Compares the pipelines with and without the `egraph` pass: run time on `cpu`, instructions on `sim`, and compile time.

The two sides take turns, so that a machine's drift falls on both, and each time is a median. Every result is checked
against NumPy. `make bench` runs this. With `--smoke`, the sizes are small and each side runs once.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import egraph_kernels as kernels
import numpy as np
from driver import ROOT, Array, Run, blocks, launch, random
from from_triton import specialise, to_ttir

#: The size that a case is asked for on `cpu`, and on `sim`, which is some thousand times as slow.
LARGE, SMALL = 512, 2


@dataclass
class Case:
    """One kernel with its arguments. A kernel in Triton's language comes with its constants."""

    kernel: Path | tuple[Any, dict[str, int]]
    grid: list[int]
    arguments: list[Array | float]
    output: int
    want: Array
    flags: Sequence[str] = ()
    tolerance: float = 1e-4


def example(name: str) -> Path:
    """The file of an example."""
    return ROOT / "examples" / f"{name}.mlir"


def numpy_softmax(x: Array) -> Array:
    """The softmax along the last axis."""
    weights: Array = np.exp(x - x.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def add(size: int) -> Case:
    """Adds two vectors."""
    x, y = random(size * 4096), random(size * 4096)
    return Case(example("add"), [blocks(len(x), 1024)], [x, y, np.zeros_like(x), len(x)], 2, x + y)


def softmax(size: int) -> Case:
    """Takes the softmax of each row."""
    x = random(size * 4, 1000)
    return Case(example("softmax"), [len(x)], [x, np.zeros_like(x), 1000], 1, numpy_softmax(x))


def layer_norm(size: int) -> Case:
    """Normalises each row."""
    x, weight, bias = random(size * 4, 1000), random(1000), random(1000)
    want = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * weight + bias
    return Case(example("layer_norm"), [len(x)], [x, weight, bias, np.zeros_like(x), 1000, 1e-5], 3, want)


def matmul(size: int, name: str = "matmul", element: Any = np.float32, tolerance: float = 1e-4) -> Case:
    """Multiplies two square matrices."""
    side = 128 * blocks(size, 128)
    a, b = random(side, side).astype(element), random(side, side).astype(element)
    want = a.astype(np.float32) @ b.astype(np.float32)
    return Case(example(name), [side // 128] * 2, [a, b, np.zeros_like(a), side, side, side], 2, want, (), tolerance)


def matmul_f16(size: int) -> Case:
    """Multiplies two square matrices of `f16`."""
    return matmul(size, "matmul_f16", np.float16, 1e-3)


def attention(size: int) -> Case:
    """Attends within each head."""
    heads, length = blocks(size, 256), max(128, size)
    q, k, v = (random(heads, length, 64) for _ in range(3))
    want = numpy_softmax(q @ k.swapaxes(1, 2) / np.float32(8)) @ v
    return Case(example("attention"), [length // 64, heads], [q, k, v, np.zeros_like(q), length, 1 / 8], 3, want)


def flattened(size: int) -> Case:
    """Adds two batches of images."""
    x, y = random(size, 32, 96), random(size, 32, 96)
    kernel = kernels.flattened, {"W": 96, "H": 32, "B": 1024}
    return Case(kernel, [x.size // 1024], [x, y, np.zeros_like(x)], 2, x + y)


def tiled_bias(size: int) -> Case:
    """Adds a bias to each row."""
    x, bias = random(size * 32, 128), random(128)
    return Case((kernels.tiled_bias, {"ROWS": 16, "W": 128}), [len(x) // 16], [x, bias, np.zeros_like(x)], 2, x + bias)


def plane_sum(size: int) -> Case:
    """Adds up the planes of each volume."""
    x = random(blocks(size, 8), 32, 1024)
    want = x.sum(axis=1)
    return Case((kernels.plane_sum, {"B": 512}), [2, len(x)], [x, np.zeros_like(want), 32, 1024], 1, want)


def chain(size: int) -> Case:
    """Multiplies three matrices in the worse order."""
    a, b, c = random(size, 128, 16), random(size, 16, 128), random(size, 128, 16)
    kernel = kernels.chain, {"N": 128, "R": 16}
    return Case(kernel, [size], [a, b, c, np.zeros_like(a)], 3, a @ b @ c, ["--fast-math"])


CASES: dict[str, Callable[[int], Case]] = {
    case.__name__: case
    for case in (add, softmax, layer_norm, matmul, matmul_f16, attention, flattened, tiled_bias, plane_sum, chain)
}


def compare(name: str, size: int, rounds: int, *flags: object) -> tuple[list[Run], list[Run]]:
    """The checked runs without the pass, and those with it."""
    case = CASES[name](size)
    runs: tuple[list[Run], list[Run]] = [], []
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(case.kernel, Path):
            file = case.kernel
        else:
            file = Path(folder) / f"{name}.ttir"
            file.write_text(to_ttir(specialise(case.kernel[0], case.arguments, case.kernel[1]), 80))
        for turn in range(2 * rounds):
            # Without, with, with, without, and so on: neither side always goes first.
            side = (turn + 1) // 2 % 2
            run = launch(file, case.grid, case.arguments, *flags, *case.flags, *([] if side else ["--no-egraph"]))
            if not np.abs(run.buffers[case.output] - case.want).max() <= case.tolerance * np.abs(case.want).max():
                sys.exit(f"{name} gave a wrong result {'with' if side else 'without'} the pass")
            run.buffers.clear()
            runs[side].append(run)
    return runs


def measure(name: str, size: int, rounds: int, repeat: int) -> str:
    """One row of the table."""
    cpu, sim = compare(name, size, rounds, "--repeat", repeat), compare(name, SMALL, rounds, "--device", "sim")
    slow, fast = (statistics.median(seconds for run in runs for seconds in run.run_seconds) for runs in cpu)
    many, few = (runs[0].counters["warp_instructions"] for runs in sim)
    row = f"{name:11}{slow * 1e3:9.2f}{fast * 1e3:8.2f}{slow / fast:6.2f}x{many:10}{few:9}{many / few:6.2f}x"
    for sides in (cpu, sim):
        before, after = (statistics.median(run.compile_seconds for run in runs) for runs in sides)
        row += f"{before * 1e3:9.0f}{after * 1e3:6.0f}{after / before - 1:+6.0%}"
    return row


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="the kernels to compare")
    parser.add_argument("--rounds", type=int, default=9, help="the processes of each side")
    parser.add_argument("--repeat", type=int, default=15, help="the runs in each process")
    parser.add_argument("--smoke", action="store_true", help="only check that everything runs and is right")
    options = parser.parse_args()
    settings = (SMALL, 1, 1) if options.smoke else (LARGE, options.rounds, options.repeat)
    print("Without the egraph pass, and with it:")
    print(
        f"{'kernel':11}{'run on cpu, ms':>24}{'instructions on sim':>26}{'compile cpu, ms':>21}{'compile sm_80, ms':>21}"
    )
    for name in options.only:
        print(measure(name, *settings), flush=True)


if __name__ == "__main__":
    main()
