"""Tensor descriptors. Triton rewrites them to pointers for sm_80, and keeps them for sm_90."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, exactly, integers, normal, out, updated
from tiles import store_flat

pytestmark = [pytest.mark.parametrize("capability", [80, 90]), pytest.mark.also_on("mock:sm_90", "interp:sm_90")]


@triton.jit
def matmul(a, b, c, M, N, K):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [32, 32])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [32, 32])
    m, n = tl.program_id(0) * 32, tl.program_id(1) * 32
    total = tl.zeros((32, 32), tl.float32)
    for k in range(0, K, 32):
        total = tl.dot(left.load([m, k]), right.load([n, k]).T, total)
    tl.make_tensor_descriptor(c, [M, N], [N, 1], [32, 32]).store([m, n], total)


def test_matmul(check, rng, capability):
    a, b = normal(rng, 50, 80, dtype=np.float16), normal(rng, 48, 80, dtype=np.float16)
    check(matmul, (2, 2), a, b, out(a.astype(float) @ b.astype(float).T), 50, 48, 80, capability=capability)


@triton.jit
def window(x, to, rows, cols, row, col, PADDING: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [rows, cols], [12, 1], [16, 16], padding_option=PADDING)
    store_flat(to, source.load([row, col]))


@pytest.mark.parametrize(("padding", "value"), [("zero", 0), ("nan", np.nan)])
def test_padding_on_every_side(check, rng, capability, padding, value):
    x = normal(rng, 7, 12)
    want = np.pad(x[:, :9], ((3, 6), (4, 3)), constant_values=value)
    check(window, (1,), x, exactly(want), 7, 9, -3, -4, PADDING=padding, capability=capability)


@triton.jit
def double_blocks(x, a, b, c):
    blocks = tl.make_tensor_descriptor(x, [a, b, c], [b * c, c, 1], [2, 4, 16])
    at = [tl.program_id(0) * 2, tl.program_id(1) * 4, tl.program_id(2) * 16]
    blocks.store(at, blocks.load(at) * 2)


def test_three_axes_in_place(check, rng, capability):
    x = integers(rng, -99, 99, 3, 6, 24, dtype=np.int16)
    check(double_blocks, (2, 2, 2), updated(x, 2 * x), 3, 6, 24, capability=capability)


@triton.jit
def reduce_into(x, total, low, high, parity, n):
    v = tl.make_tensor_descriptor(x + tl.program_id(0) * n, [n], [1], [16]).load([0])
    tl.make_tensor_descriptor(total, [n], [1], [16]).atomic_add([0], v)
    tl.make_tensor_descriptor(low, [n], [1], [16]).atomic_min([0], v)
    tl.make_tensor_descriptor(high, [n], [1], [16]).atomic_max([0], v)
    tl.make_tensor_descriptor(parity, [n], [1], [16]).atomic_xor([0], v)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
@pytest.mark.beyond_triton_interpreter("it lacks descriptor reductions")
def test_reductions(check, rng, capability, dtype):
    x = any_integers(rng, dtype, 5, 12)
    results = [updated(x[0], f.reduce(x, dtype=dtype)) for f in (np.add, np.minimum, np.maximum, np.bitwise_xor)]
    check(reduce_into, (4,), x[1:], *results, 12, capability=capability)


@triton.jit
def move_rows(x, sources, targets, to, rows, cols):
    at = tl.arange(0, 8)
    tile = tl.make_tensor_descriptor(x, [rows, cols], [cols, 1], [1, 16]).gather(tl.load(sources + at), 4)
    tl.make_tensor_descriptor(to, [8, cols], [cols, 1], [1, 16]).scatter(tile, tl.load(targets + at), 0)


@pytest.mark.beyond_triton_compiler("it emits instructions that sm_90 lacks")
def test_gather_and_scatter(check, rng, capability):
    x, sources, targets = normal(rng, 9, 12), integers(rng, 0, 11, 8), rng.permutation(8).astype(np.int32)
    want = np.pad(x, ((0, 2), (0, 4)))[sources, 4:][np.argsort(targets)]
    check(move_rows, (1,), x, sources, targets, exactly(want), 9, 12, capability=capability)


@triton.jit
def alternate(x, y, to, n):
    source = tl.make_tensor_descriptor(x, [n], [1], [16])
    for step in range(3):
        store_flat(to + step * 16, source.load([0]))
        if step == 1:
            source = tl.make_tensor_descriptor(y, [n - 4], [1], [16])


def test_descriptors_pass_through_control_flow(check, rng, capability):
    x, y = normal(rng, 2, 12)
    want = [np.pad(x, (0, 4)), np.pad(x, (0, 4)), np.pad(y[:8], (0, 8))]
    check(alternate, (1,), x, y, exactly(want), 12, capability=capability)
