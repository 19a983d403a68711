"""Kernels as people write them, each in another way than the examples."""

from typing import Any

import tegula
import tegula.language as tl


@tegula.jit
def matmul(
    a: Any,
    b: Any,
    c: Any,
    bias: Any,
    sizes: Any,
    a_strides: Any,
    b_strides: Any,
    TILE: tl.constexpr,
    GROUP: tl.constexpr = 0,
    OFFSET: tl.constexpr = tl.int32,
) -> None:
    """`c = a @ b`, or with a `bias` the SiLU of that plus it. A `GROUP` of rows of tiles is finished before the next."""
    M, N, K = sizes
    BM: tl.constexpr = TILE[0]
    BN: tl.constexpr = TILE[1]
    BK: tl.constexpr = TILE[2]
    program, down, across = tl.program_id(0), tl.cdiv(M, BM), tl.cdiv(N, BN)
    if GROUP:
        first = program // (GROUP * across) * GROUP
        height, within = tl.minimum(down - first, GROUP), program % (GROUP * across)
        row, column = first + within % height, within // height
    else:
        row, column = program % down, program // down
    m, n = row.to(OFFSET) * BM + tl.arange(0, BM), column.to(OFFSET) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK).to(OFFSET)
    if GROUP:
        # Rows and columns beyond the edge wrap round, so only the depth needs a mask.
        rows, columns, has_row, has_column = m % M, n % N, True, True
    else:
        rows, columns, has_row, has_column = m, n, m[:, None] < M, n[None, :] < N
    left = a + rows[:, None] * a_strides[0] + k[None, :] * a_strides[1]
    right = b + k[:, None] * b_strides[0] + columns[None, :] * b_strides[1]
    total = tl.zeros((BM, BN), a.dtype.element_ty)
    for done in range(0, K, BK):
        x = tl.load(left, has_row & (k[None, :] < K - done), 0.0)
        y = tl.load(right, (k[:, None] < K - done) & has_column, 0.0)
        total = tl.dot(x, y, total, input_precision="ieee", out_dtype=total.dtype)
        left += BK * a_strides[1]
        right += BK * b_strides[0]
    if bias is not None:
        total += tl.load(bias + n, n < N)[None, :]
        total *= tl.sigmoid(total)
    tl.store(c + m[:, None] * N + n[None, :], total, (m[:, None] < M) & (n[None, :] < N))


@tegula.jit
def rms_norm(x: Any, weight: Any, out: Any, columns: Any, BLOCK: tl.constexpr) -> None:
    """Goes through a row twice, a block at a time, with 64-bit offsets."""
    start = tl.program_id(0).to(tl.int64) * columns
    squares = tl.zeros((BLOCK,), tl.float32)
    for done in range(0, columns, BLOCK):
        at = done + tl.arange(0, BLOCK)
        value = tl.load(x + start + at, at < columns, 0.0)
        squares += value * value
    scale = tl.rsqrt(tl.sum(squares) / columns + 1e-6)
    for done in range(0, columns, BLOCK):
        at = done + tl.arange(0, BLOCK)
        value = tl.load(x + start + at, at < columns) * scale * tl.load(weight + at, at < columns)
        tl.store(out + start + at, value, at < columns)


@tegula.jit
def softmax(x: Any, out: Any, rows: Any, columns: Any, strides: Any, TILE: tl.constexpr) -> None:
    """Takes several short rows at once, which may lie across memory."""
    row = tl.program_id(0) * TILE[0] + tl.arange(0, TILE[0])[:, None]
    column = tl.arange(0, TILE[1])[None, :]
    at, is_inside = row * strides[0] + column * strides[1], (row < rows) & (column < columns)
    value = tl.load(x + at, is_inside, -float("inf"))
    weight = tl.exp(value - tl.max(value, 1, keep_dims=True))
    tl.store(out + at, weight / tl.sum(weight, 1, keep_dims=True), is_inside)


@tegula.jit
def column_sums(x: Any, out: Any, rows: Any, columns: Any, TILE: tl.constexpr) -> None:
    """Adds tiles down a strip of columns."""
    column = tl.program_id(0) * TILE[1] + tl.arange(0, TILE[1])
    totals = tl.zeros(TILE, tl.float32)
    for done in range(0, rows, TILE[0]):
        row = done + tl.arange(0, TILE[0])[:, None]
        totals += tl.load(x + row * columns + column[None, :], (row < rows) & (column[None, :] < columns), 0.0)
    tl.store(out + column, tl.sum(totals, 0), column < columns)
