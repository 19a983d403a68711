"""Matrix products, alone and inside larger kernels."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, cdiv, exactly, from_bfloat16, integers, normal, out, to_bfloat16, updated
from scipy import signal, special
from tiles import offsets2, offsets3


@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.program_id(0) * BM + tl.arange(0, BM)
    n = tl.program_id(1) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    a_tile = a + m[:, None] * K + k[None, :]
    b_tile = b + k[:, None] * N + n[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for done in range(0, K, BK):
        left = tl.load(a_tile, mask=(m[:, None] < M) & (k[None, :] < K - done), other=0)
        right = tl.load(b_tile, mask=(k[:, None] < K - done) & (n[None, :] < N), other=0)
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=total.dtype)
        a_tile += BK
        b_tile += BK * N
    tl.store(c + m[:, None] * N + n[None, :], total, mask=(m[:, None] < M) & (n[None, :] < N))


def check_matmul(check, a, b, result, BM, BN, BK):
    (M, K), N = a.shape, b.shape[1]
    check(matmul, (cdiv(M, BM), cdiv(N, BN)), a, b, result, M, N, K, BM=BM, BN=BN, BK=BK)


@pytest.mark.also_on("mock:sm_80", "triton-ptx:sm_80", "triton-ptx:sm_90")
@pytest.mark.parametrize(
    ("dtype", "shape", "blocks"),
    [
        (np.float32, (67, 45, 83), (32, 32, 16)),
        (np.float32, (1, 130, 5), (16, 128, 16)),
        (np.float16, (128, 144, 80), (128, 128, 32)),
        (np.float16, (70, 91, 53), (64, 64, 32)),
        (np.float64, (37, 21, 40), (32, 16, 16)),
    ],
    ids=["f32", "f32_one_row", "f16_aligned", "f16_ragged", "f64"],
)
def test_matmul(check, rng, dtype, shape, blocks):
    M, N, K = shape
    a, b = normal(rng, M, K, dtype=dtype), normal(rng, K, N, dtype=dtype)
    check_matmul(check, a, b, out(a.astype(float) @ b.astype(float), np.result_type(dtype, np.float32)), *blocks)


def test_matmul_i8(check, rng):
    a, b = any_integers(rng, np.int8, 40, 70), any_integers(rng, np.int8, 70, 35)
    check_matmul(check, a, b, exactly(a.astype(np.int32) @ b.astype(np.int32)), 32, 32, 32)


def test_matmul_accumulating_in_f16(check, rng):
    a, b = integers(rng, -3, 4, 20, 40).astype(np.float16), integers(rng, -3, 4, 40, 24).astype(np.float16)
    check_matmul(check, a, b, exactly(a @ b), 32, 32, 16)


@triton.jit
def bfloat16_product(a, b, c):
    POINTER: tl.constexpr = tl.pointer_type(tl.bfloat16)
    product = tl.dot(tl.load(a.to(POINTER) + offsets2(32, 16)), tl.load(b.to(POINTER) + offsets2(16, 64)))
    tl.store(c + offsets2(32, 64), product)


@pytest.mark.beyond_triton_interpreter("it computes on the bits of a bfloat16")
@pytest.mark.also_on("interp:sm_80")
def test_dot_bfloat16(check, rng):
    a, b = to_bfloat16(normal(rng, 32, 16)), to_bfloat16(normal(rng, 16, 64))
    check(bfloat16_product, (1,), a, b, out(from_bfloat16(a).astype(float) @ from_bfloat16(b)))


@triton.jit
def grouped_matmul(a, b, c, M, N, K, a_m, a_k, b_k, b_n, GROUP: tl.constexpr):
    per_group = GROUP * tl.cdiv(N, 32)
    first = tl.program_id(0) // per_group * GROUP
    height = min(tl.cdiv(M, 32) - first, GROUP)
    m = (first + tl.program_id(0) % per_group % height) * 32 + tl.arange(0, 32)
    n = tl.program_id(0) % per_group // height * 32 + tl.arange(0, 32)
    k = tl.arange(0, 16)
    a_tile = a + ((m % M)[:, None] * a_m + k[None, :] * a_k)
    b_tile = b + (k[:, None] * b_k + (n % N)[None, :] * b_n)
    total = tl.zeros((32, 32), tl.float32)
    for step in range(tl.cdiv(K, 16)):
        left = tl.load(a_tile, mask=k[None, :] < K - step * 16, other=0.0)
        total += tl.dot(left, tl.load(b_tile, mask=k[:, None] < K - step * 16, other=0.0))
        a_tile += 16 * a_k
        b_tile += 16 * b_k
    leaky = tl.where(total >= 0, total, 0.01 * total).to(tl.float16)
    tl.store(c + m[:, None] * N + n[None, :], leaky, mask=(m[:, None] < M) & (n[None, :] < N))


@pytest.mark.parametrize("transposed", [False, True])
def test_grouped_programs_and_wrapped_rows(check, rng, transposed):
    a, b = normal(rng, 75, 40, dtype=np.float16), normal(rng, 40, 50, dtype=np.float16)
    product = a.astype(float) @ b.astype(float)
    result = out(np.maximum(product, 0.01 * product), np.float16)
    a, b, strides = (a.T, b.T, (1, 75, 1, 40)) if transposed else (a, b, (40, 1, 50, 1))
    check(grouped_matmul, (6,), a, b, result, 75, 50, 40, *strides, GROUP=2)


@triton.jit
def batched(a, b, c):
    left, right = tl.load(a + offsets3(4, 16, 32)), tl.load(b + offsets3(4, 32, 16))
    at = c + offsets3(4, 16, 16)
    tl.store(at, tl.dot(left, right, tl.load(at), input_precision="ieee"))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_batched_dot(check, rng, dtype):
    a, b, c = normal(rng, 4, 16, 32, dtype=dtype), normal(rng, 4, 32, 16, dtype=dtype), normal(rng, 4, 16, 16)
    check(batched, (1,), a, b, updated(c, c + a.astype(float) @ b.astype(float)))


@triton.jit
def powers(x, to, n):
    at = offsets2(16, 16)
    power = tl.load(x + at)
    for _ in range(n):
        power = tl.dot(power, power.T, power) - power * 2
    tl.store(to + at, power)


def test_accumulator_is_also_an_operand(check, rng):
    """The entries stay small enough for the default precision, tf32, to be exact."""
    want = x = (rng.random((16, 16)) < 0.2).astype(np.float32)
    for _ in range(2):
        want = want @ want.T - want
    check(powers, (1,), x, exactly(want), 2)


@triton.jit
def split_k(a, b, c, K):
    k = tl.program_id(0) * 16 + tl.arange(0, 16)
    left = tl.load(a + tl.arange(0, 16)[:, None] * K + k[None, :], mask=k[None, :] < K, other=0.0)
    right = tl.load(b + k[:, None] * 32 + tl.arange(0, 32)[None, :], mask=k[:, None] < K, other=0.0)
    tl.atomic_add(c + offsets2(16, 32), tl.dot(left, right, input_precision="ieee"), sem="relaxed")


def test_split_k(check, rng):
    a, b, c = normal(rng, 16, 70), normal(rng, 70, 32), normal(rng, 16, 32)
    check(split_k, (5,), a, b, updated(c, c + a.astype(float) @ b), 70)


@triton.jit
def convolve(x, weights, to, height, width):
    pixel, channel = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 16)[None, :]
    total = tl.zeros((32, 16), tl.float32)
    for tap in range(9):
        r, c = pixel // width + tap // 3 - 1, pixel % width + tap % 3 - 1
        inside = (r >= 0) & (r < height) & (c >= 0) & (c < width)
        patch = tl.load(x + (r * width + c) * 16 + channel, mask=inside, other=0.0)
        total = tl.dot(patch, tl.load(weights + tap * 256 + offsets2(16, 16)), total, input_precision="ieee")
    tl.store(to + pixel * 16 + channel, total, mask=pixel < height * width)


def test_convolution(check, rng):
    x, weights = normal(rng, 6, 7, 16), normal(rng, 3, 3, 16, 16)
    padded = np.pad(x.astype(float), ((1, 1), (1, 1), (0, 0)))
    want = np.concatenate([signal.correlate(padded, weights[..., o].astype(float), "valid") for o in range(16)], 2)
    check(convolve, (2,), x, weights, out(want), 6, 7)


@triton.jit
def attention(q, k, v, to, length, scale, D: tl.constexpr, BLOCK: tl.constexpr):
    head = tl.program_id(1) * length * D
    m, d = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, D)
    query = tl.load(q + head + m[:, None] * D + d[None, :], mask=m[:, None] < length, other=0.0)
    top = tl.full((BLOCK,), -float("inf"), tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, tl.minimum((tl.program_id(0) + 1) * BLOCK, length), BLOCK):
        n = start + tl.arange(0, BLOCK)
        at = head + n[:, None] * D + d[None, :]
        key = tl.load(k + at, mask=n[:, None] < length, other=0.0)
        logits = tl.dot(query, tl.trans(key), input_precision="ieee") * scale
        logits = tl.where(n[None, :] <= m[:, None], logits, -float("inf"))
        new_top = tl.maximum(top, tl.max(logits, 1))
        weight, decay = tl.exp(logits - new_top[:, None]), tl.exp(top - new_top)
        value = tl.load(v + at, mask=n[:, None] < length, other=0.0)
        total = tl.dot(weight.to(value.dtype), value, total * decay[:, None], input_precision="ieee")
        mass = mass * decay + tl.sum(weight, 1)
        top = new_top
    tl.store(to + head + m[:, None] * D + d[None, :], total / mass[:, None], mask=m[:, None] < length)


@pytest.mark.parametrize(
    ("dtype", "length", "D", "block", "tolerance"),
    [(np.float32, 75, 16, 32, 2e-5), (np.float16, 80, 64, 64, 5e-3)],
    ids=["f32", "f16"],
)
def test_causal_attention(check, rng, dtype, length, D, block, tolerance):
    q, k, v = normal(rng, 3, 2, length, D, dtype=dtype)
    logits = q.astype(float) @ k.astype(float).mT * D**-0.5
    want = special.softmax(np.where(np.tri(length, dtype=bool), logits, -np.inf), 2) @ v.astype(float)
    result = out(want, tolerance=tolerance)
    check(attention, (cdiv(length, block), 2), q, k, v, result, length, D**-0.5, D=D, BLOCK=block)
