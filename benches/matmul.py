"""Times matrix products of many shapes beside NumPy's OpenBLAS. `make bench` runs this.

Tegula has two sides: a kernel in Triton's language, whose tile `autotune` picks for each shape, and the `@` of its
tensors. The kernel and NumPy write into a buffer that they are given.
"""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import variation_kernels as kernels
from timing import in_turn

import tegula

#: Each is the rows, the columns and the depth.
SHAPES = {
    "square": [(256, 256, 256), (1024, 1024, 1024), (2048, 2048, 2048)],
    "skinny": [(4096, 16, 1024), (16, 4096, 1024), (1024, 1024, 16), (64, 64, 16384)],
    "odd": [(257, 511, 383), (1001, 999, 1003)],
    "small": [(16, 16, 16), (64, 64, 64), (100, 100, 100)],
}
TILES = [(16, 16, 16), (32, 64, 64), (128, 16, 128), (16, 256, 32), (128, 128, 64), (256, 256, 64)]

TUNED = tegula.autotune([tegula.Config({"TILE": tile}) for tile in TILES], key=["sizes"])(kernels.matmul)


def sides(shape: tuple[int, int, int], dtype: str) -> list[Callable[[], object]]:
    """The kernel, the tensors and NumPy, which are checked against each other first."""
    (rows, columns, depth), random = shape, np.random.default_rng(0)
    a, b = (random.standard_normal(size).astype(dtype) for size in [(rows, depth), (depth, columns)])
    (c, spare), left, right = np.empty((2, rows, columns), dtype), tegula.asarray(a), tegula.asarray(b)

    def grid(options: Mapping[str, Any]) -> tuple[int]:
        return (tegula.cdiv(rows, options["TILE"][0]) * tegula.cdiv(columns, options["TILE"][1]),)

    def with_kernel() -> object:
        TUNED[grid](a, b, c, None, shape, (depth, 1), (columns, 1))
        return c

    every: list[Callable[[], object]] = [
        with_kernel,
        lambda: np.from_dlpack(left @ right),
        lambda: np.matmul(a, b, out=spare),
    ]
    for side in every:
        np.testing.assert_allclose(np.asarray(side()), a @ b, atol=20 * depth * float(np.finfo(dtype).eps))
    return every


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("GFLOP/s, and in brackets the speed against OpenBLAS.\n")
    print("| Rows x columns x depth | `f32` kernel | Tensors | OpenBLAS | `f64` kernel | Tensors | OpenBLAS |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for shape in (shape for kind in options.only for shape in SHAPES[kind]):
        cells = [" x ".join(map(str, shape))]
        for dtype in ("float32", "float64"):
            *ours, peer = (2e-9 * np.prod(shape) / seconds for seconds in in_turn(sides(shape, dtype), options.rounds))
            cells += [*(f"{rate:.3g} ({rate / peer:.2f}x)" for rate in ours), f"{peer:.3g}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
