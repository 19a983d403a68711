"""The kernels of `gpu.py`, in Triton's language. Tegula and Triton compile the same text."""

import triton
import triton.language as tl


@triton.jit
def grouped_tile(M: tl.tensor, N: tl.tensor, BM: tl.constexpr, BN: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The corner of this program's tile. Programs go down bands of 8 tiles, so that neighbours share cached operands."""
    per_band = 8 * tl.cdiv(N, BN)
    top = tl.program_id(0) // per_band * 8
    height = tl.minimum(tl.cdiv(M, BM) - top, 8)
    within = tl.program_id(0) % per_band
    return (top + within % height) * BM, within // height * BN


@triton.jit
def matmul_pointers(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    row, column = grouped_tile(M, N, BM, BN)
    m, n, k = row + tl.arange(0, BM), column + tl.arange(0, BN), tl.arange(0, BK)
    a_tile = a + m[:, None] * K + k[None, :]
    b_tile = b + k[:, None] * N + n[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        left = tl.load(a_tile, mask=(m[:, None] < M) & (k[None, :] < K - done), other=0.0)
        right = tl.load(b_tile, mask=(k[:, None] < K - done) & (n[None, :] < N), other=0.0)
        total = tl.dot(left, right, total)
        a_tile += BK
        b_tile += BK * N
    tl.store(c + m[:, None] * N + n[None, :], total.to(c.dtype.element_ty), mask=(m[:, None] < M) & (n[None, :] < N))


@triton.jit
def matmul_descriptors(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [K, N], [N, 1], [BK, BN])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    row, column = grouped_tile(M, N, BM, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        total = tl.dot(left.load([row, k]), right.load([k, column]), total)
    result.store([row, column], total.to(c.dtype.element_ty))


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.tensor,
    scale: tl.tensor,
    D: tl.constexpr,
    CAUSAL: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    """The length is a multiple of both blocks, and `scale` includes the factor that turns e^x into 2^x."""
    head = tl.program_id(1) * length * D
    m, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    query = tl.load(q + head + m[:, None] * D + d[None, :])
    top = tl.full((BM,), -float("inf"), tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    end = (tl.program_id(0) + 1) * BM if CAUSAL else length
    for start in range(0, end, BN):
        n = start + tl.arange(0, BN)
        at = head + n[:, None] * D + d[None, :]
        logits = tl.dot(query, tl.trans(tl.load(k + at)))
        if CAUSAL:
            logits = tl.where(n[None, :] <= m[:, None], logits, -float("inf"))
        new_top = tl.maximum(top, tl.max(logits, 1) * scale)
        weights = tl.exp2(logits * scale - new_top[:, None])
        decay = tl.exp2(top - new_top)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(v.dtype.element_ty), tl.load(v + at), total * decay[:, None])
        top = new_top
    tl.store(out + head + m[:, None] * D + d[None, :], (total / mass[:, None]).to(out.dtype.element_ty))


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=column < columns)


@triton.jit
def layer_norm(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    columns: tl.tensor,
    epsilon: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    column = tl.arange(0, BLOCK)
    live = column < columns
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=live, other=0.0)
    centred = tl.where(live, row - tl.sum(row, 0) / columns, 0.0)
    unit = centred * tl.rsqrt(tl.sum(centred * centred, 0) / columns + epsilon)
    tl.store(out + at, unit * tl.load(weight + column, mask=live) + tl.load(bias + column, mask=live), mask=live)
