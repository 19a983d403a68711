"""Times kernels that are written in other ways than the examples, beside PyTorch. `make bench` runs this.

They have other block sizes, transposed operands, grouped programs, 64-bit offsets and an epilogue. A way of writing
that the compiler does not see through shows as a row that is much slower than its neighbours.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import variation_kernels as kernels
from timing import in_turn

import tegula
import tegula.language as tl


class Case(NamedTuple):
    """Both sides give their result."""

    ours: Callable[[], torch.Tensor]
    peer: Callable[[], torch.Tensor]


def matrix(rows: int, columns: int, is_transposed: bool = False) -> torch.Tensor:
    """Random numbers, in row-major order or the other."""
    return torch.randn(columns, rows).T if is_transposed else torch.randn(rows, columns)


def launching(
    kernel: Any, programs: int, out: torch.Tensor, *arguments: object, **options: object
) -> Callable[[], torch.Tensor]:
    """What launches a kernel, and gives its output."""

    def launch() -> torch.Tensor:
        kernel[(programs,)](*arguments, **options)
        return out

    return launch


def matmul(
    tile: tuple[int, int, int] = (128, 128, 64),
    transposed: str = "",
    size: int = 1024,
    has_bias: bool = False,
    **options: object,
) -> Case:
    """A square product."""
    a, b = (matrix(size, size, name in transposed) for name in "ab")
    c, spare, bias = torch.empty(size, size), torch.empty(size, size), torch.randn(size) if has_bias else None
    programs = tegula.cdiv(size, tile[0]) * tegula.cdiv(size, tile[1])
    ours = launching(kernels.matmul, programs, c, a, b, c, bias, (size,) * 3, a.stride(), b.stride(), tile, **options)
    if bias is None:
        return Case(ours, lambda: torch.mm(a, b, out=spare))
    return Case(ours, lambda: torch.nn.functional.silu(torch.addmm(bias, a, b, out=spare), inplace=True))


def rms_norm(block: int) -> Case:
    """Of long rows."""
    x, weight, out = matrix(2048, 3000), torch.randn(3000), torch.empty(2048, 3000)
    ours = launching(kernels.rms_norm, len(x), out, x, weight, out, len(weight), block)
    return Case(ours, lambda: torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6))


def softmax(tile: tuple[int, int], is_transposed: bool = False) -> Case:
    """Of short rows."""
    x = matrix(60_000, tile[1] - 3, is_transposed)
    out, spare = torch.empty_like(x), torch.empty_like(x)
    ours = launching(kernels.softmax, tegula.cdiv(len(x), tile[0]), out, x, out, *x.shape, x.stride(), tile)
    if is_transposed:
        return Case(ours, lambda: torch.softmax(x.T, 0, out=spare.T).T)
    return Case(ours, lambda: torch.softmax(x, 1, out=spare))


def column_sums(tile: tuple[int, int]) -> Case:
    """Of a tall matrix."""
    x, out, spare = matrix(4000, 2000), torch.empty(2000), torch.empty(2000)
    ours = launching(kernels.column_sums, tegula.cdiv(len(out), tile[1]), out, x, out, *x.shape, tile)
    return Case(ours, lambda: torch.sum(x, 0, out=spare))


CASES: dict[str, Callable[[], Case]] = {
    "matmul, 128 x 128 x 64": matmul,
    "matmul, 32 x 32 x 32": partial(matmul, (32, 32, 32)),
    "matmul, 64 x 256 x 16": partial(matmul, (64, 256, 16)),
    "matmul, 256 x 64 x 128": partial(matmul, (256, 64, 128)),
    "matmul, left transposed": partial(matmul, transposed="a"),
    "matmul, right transposed": partial(matmul, transposed="b"),
    "matmul, of 1000": partial(matmul, size=1000),
    "matmul, grouped and wrapped": partial(matmul, GROUP=4),
    "matmul, the same of 1000": partial(matmul, size=1000, GROUP=4),
    "matmul, the same, right transposed": partial(matmul, size=1000, transposed="b", GROUP=4),
    "matmul, 64-bit offsets": partial(matmul, OFFSET=tl.int64),
    "matmul, bias and SiLU": partial(matmul, has_bias=True),
    "RMS norm, blocks of 128": partial(rms_norm, 128),
    "RMS norm, blocks of 1024": partial(rms_norm, 1024),
    "softmax, 16 rows of 61": partial(softmax, (16, 64)),
    "softmax, 64 rows of 13": partial(softmax, (64, 16)),
    "softmax, 64 columns of 61": partial(softmax, (64, 64), True),
    "column sums, 32 x 128": partial(column_sums, (32, 128)),
}


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the cases whose name holds one of these")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| Kernel | Tegula, ms | PyTorch, ms | Speed against PyTorch |\n|---|--:|--:|--:|")
    for name, make in CASES.items():
        if not options.names or any(part in name for part in options.names):
            case = make()
            torch.testing.assert_close(case.ours(), case.peer(), rtol=1e-3, atol=1e-3)
            ours, peer = in_turn(case, options.rounds)
            print(f"| {name} | {ours * 1e3:.1f} | {peer * 1e3:.1f} | {peer / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
