"""The kernels of `egraph.py`, in Triton's language: index arithmetic as people and generators write it, and a chain."""

import triton
import triton.language as tl


@triton.jit
def flattened(x: tl.tensor, y: tl.tensor, out: tl.tensor, W: tl.constexpr, H: tl.constexpr, B: tl.constexpr) -> None:
    """`out = x + y`. Like a generated kernel, it splits a flat index into coordinates, and puts them together again."""
    flat = tl.program_id(0) * B + tl.arange(0, B)
    column, row, image = flat % W, flat // W % H, flat // W // H
    at = (image * H + row) * W + column
    tl.store(out + at, tl.load(x + at) + tl.load(y + at))


@triton.jit
def tiled_bias(x: tl.tensor, bias: tl.tensor, out: tl.tensor, ROWS: tl.constexpr, W: tl.constexpr) -> None:
    """Adds a bias to each row. It recovers the coordinates from a tiled index, and checks bounds that always hold."""
    within = tl.arange(0, ROWS)[:, None] * W + tl.arange(0, W)[None, :]
    row, column = within // W, within % W
    at = tl.program_id(0) * ROWS * W + row * W + column
    inside = (row < ROWS) & (column >= 0) & (column < W)
    tl.store(out + at, tl.load(x + at, mask=inside) + tl.load(bias + column, mask=inside), mask=inside)


@triton.jit
def plane_sum(x: tl.tensor, out: tl.tensor, depth: tl.tensor, plane: tl.tensor, B: tl.constexpr) -> None:
    """Adds up the planes of each volume. Its loop mixes what changes with what does not, and scales each term alone."""
    lanes, total = tl.arange(0, B), tl.zeros((B,), tl.float32)
    block, volume = tl.program_id(0), tl.program_id(1)
    for z in range(depth):
        total += tl.load(x + (lanes + z * plane + block * B + volume * depth * plane))
    tl.store(out + (volume * plane + lanes + block * B), total)


@triton.jit
def chain(a: tl.tensor, b: tl.tensor, c: tl.tensor, out: tl.tensor, N: tl.constexpr, R: tl.constexpr) -> None:
    """`(A B) C` for each of a batch, with `A` and `C` N x R and `B` R x N. `A (B C)` takes R / N of the work."""
    start, long, short = tl.program_id(0) * N * R, tl.arange(0, N), tl.arange(0, R)
    tall, wide = start + long[:, None] * R + short[None, :], start + short[:, None] * N + long[None, :]
    square = tl.dot(tl.load(a + tall), tl.load(b + wide), input_precision="ieee")
    tl.store(out + tall, tl.dot(square, tl.load(c + tall), input_precision="ieee"))
