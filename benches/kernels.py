"""Times the example kernels beside NumPy and PyTorch, and against this machine's own limits. `make bench` runs this.

All three use every core, and each time is the median of its runs. Tegula writes into a buffer that it is given; the
others do too where they have an `out=`, and otherwise their time includes allocating the result.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from driver import ROOT, Array, blocks, launch, random

BENCHES = ROOT / "benches"

# Large enough to leave any cache.
ROWS, COLUMNS = 32768, 1024


@dataclass
class Case:
    """One example at one size. Its work is `flops` if it is bound by arithmetic, and `bytes` if by memory."""

    shape: str
    grid: list[int]
    arguments: list[Array | float]
    output: int
    numpy: Callable[[], Array]
    torch: Callable[[], object]
    flops: int = 0
    bytes: int = 0


def add() -> Case:
    """Adds two vectors."""
    size = ROWS * COLUMNS
    x, y, out = random(size), random(size), np.zeros(size, np.float32)
    left, right, result = map(torch.from_numpy, (x, y, out.copy()))
    spare = out.copy()
    return Case(
        f"{size}",
        [blocks(size, 1024)],
        [x, y, out, size],
        output=2,
        numpy=lambda: np.add(x, y, out=spare),
        torch=lambda: torch.add(left, right, out=result),
        bytes=3 * x.nbytes,
    )


def numpy_softmax(x: Array) -> Array:
    """The softmax along the last axis."""
    weights: Array = x - x.max(axis=-1, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def softmax() -> Case:
    """Takes the softmax of each row."""
    x = random(ROWS, COLUMNS)
    source, result = torch.from_numpy(x), torch.zeros(ROWS, COLUMNS)
    return Case(
        f"{ROWS}x{COLUMNS}",
        [ROWS],
        [x, np.zeros_like(x), COLUMNS],
        output=1,
        numpy=lambda: numpy_softmax(x),
        torch=lambda: torch.softmax(source, -1, out=result),
        bytes=2 * x.nbytes,
    )


def layer_norm() -> Case:
    """Normalises each row."""
    x, weight, bias, epsilon = random(ROWS, COLUMNS), random(COLUMNS), random(COLUMNS), 1e-5
    source, scale, shift = map(torch.from_numpy, (x, weight, bias))

    def with_numpy() -> Array:
        y: Array = x - x.mean(axis=-1, keepdims=True)
        y /= np.sqrt(np.einsum("ij,ij->i", y, y)[:, None] / COLUMNS + epsilon)
        y *= weight
        y += bias
        return y

    return Case(
        f"{ROWS}x{COLUMNS}",
        [ROWS],
        [x, weight, bias, np.zeros_like(x), COLUMNS, epsilon],
        output=3,
        numpy=with_numpy,
        torch=lambda: torch.nn.functional.layer_norm(source, [COLUMNS], scale, shift, epsilon),
        bytes=2 * x.nbytes,
    )


def matmul() -> Case:
    """Multiplies two square matrices."""
    size = 2048
    a, b, out = random(size, size), random(size, size), np.zeros((size, size), np.float32)
    left, right, result = map(torch.from_numpy, (a, b, out.copy()))
    spare = out.copy()
    return Case(
        f"{size}x{size}x{size}",
        [blocks(size, 128)] * 2,
        [a, b, out, size, size, size],
        output=2,
        numpy=lambda: np.matmul(a, b, out=spare),
        torch=lambda: torch.matmul(left, right, out=result),
        flops=2 * size**3,
    )


def attention() -> Case:
    """Attends within each head."""
    heads, length, width = 8, 2048, 64
    q, k, v = (random(heads, length, width) for _ in range(3))
    queries, keys, values = (torch.from_numpy(x)[None] for x in (q, k, v))
    scale: float = width**-0.5
    return Case(
        f"{heads}x{length}x{width}",
        [blocks(length, 64), heads],
        [q, k, v, np.zeros_like(q), length, scale],
        output=3,
        numpy=lambda: numpy_softmax(q * np.float32(scale) @ k.swapaxes(1, 2)) @ v,
        torch=lambda: torch.nn.functional.scaled_dot_product_attention(queries, keys, values),
        flops=4 * heads * length**2 * width,
    )


CASES = {case.__name__: case for case in (add, softmax, layer_norm, matmul, attention)}


def peak_flops(repeat: int) -> float:
    """The highest rate of fused multiply-adds, counted as two operations each, over the usual widths of vector."""
    programs, steps, rates = 16 * (os.cpu_count() or 1), 200_000, []
    with tempfile.TemporaryDirectory() as folder:
        for width in (4, 8, 16):
            kernel, lanes = Path(folder) / "peak_fma.mlir", 12 * width
            text = (BENCHES / kernel.name).read_text()
            kernel.write_text(text.replace("<12x16x", f"<12x{width}x").replace("<192x", f"<{lanes}x"))
            run = launch(kernel, [programs], [random(programs, lanes), 0.5, steps], "--repeat", repeat)
            rates.append(2 * lanes * steps * programs / min(run.run_seconds))
    return max(rates)


def peak_bandwidth(repeat: int) -> float:
    """The highest rate of STREAM's triad, in bytes read and written."""
    array = random(ROWS * COLUMNS // 65536, 65536)
    run = launch(BENCHES / "triad.mlir", [len(array)], [array, array, array, 0.5], "--repeat", repeat)
    return 3 * array.nbytes / min(run.run_seconds)


def median_seconds(function: Callable[[], object], repeat: int) -> float:
    """Times `function`, and then lets its library's threads stop spinning."""
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    time.sleep(0.3)
    return statistics.median(times)


def measure(name: str, repeat: int, flops: float, bandwidth: float) -> str:
    """Times and checks one example, and gives its row of the table."""
    case = CASES[name]()
    run = launch(ROOT / "examples" / f"{name}.mlir", case.grid, case.arguments, "--repeat", repeat)
    expected = case.numpy()
    if not np.abs(run.buffers[case.output] - expected).max() <= 1e-4 * np.abs(expected).max():
        sys.exit(f"{name} gave a wrong result")
    ours = statistics.median(run.run_seconds)
    times = [ours, median_seconds(case.numpy, repeat), median_seconds(case.torch, repeat)]
    work, peak, unit = (case.flops, flops, "GFLOP/s") if case.flops else (case.bytes, bandwidth, "GB/s")
    columns = "".join(f"{seconds * 1e3:9.1f} {work / seconds / peak:4.0%}" for seconds in times)
    return f"{name:11}{case.shape:15}{columns}{times[2] / ours:11.2f}x{work / ours / 1e9:7.0f} {unit}"


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="the kernels to time")
    parser.add_argument("--repeat", type=int, default=15, help="the runs of each")
    options = parser.parse_args()
    flops, bandwidth = peak_flops(options.repeat), peak_bandwidth(options.repeat)
    print(f"This machine: {flops / 1e9:.0f} GFLOP/s of f32 FMA, and {bandwidth / 1e9:.0f} GB/s in a triad.")
    print("Milliseconds, and the share of whichever of those bounds the kernel:")
    print(f"{'kernel':11}{'shape':15}{'Tegula':>14}{'NumPy':>14}{'PyTorch':>14}{'vs PyTorch':>12}{'rate':>7}")
    for name in options.only:
        print(measure(name, options.repeat, flops, bandwidth), flush=True)


if __name__ == "__main__":
    main()
