"""Calibrates the simulator's matrix and asynchronous instructions on Triton's own PTX, which is right on hardware.

Each kernel must give its reference with no fault reported. With one wait or fence removed, it must be reported.
"""

import math
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import Buffer, cdiv, exactly, from_bfloat16, integers, normal, out, to_bfloat16, updated
from from_triton import specialise
from launch import TEGULA, buffer_positions, compare, compile_with_triton, run, spell

on_both = pytest.mark.parametrize("capability", [80, 90])


@pytest.fixture
def simulate(tmp_path):
    """Runs Triton's PTX, which must hold `uses`. With `edit` (pattern, replacement), it must end in `fault`."""

    def simulate(capability, kernel, grid, *args, uses, warps=4, stages=3, edit=None, fault=None, **constants):
        args = [updated(arg, arg, 0) if isinstance(arg, np.ndarray) else arg for arg in args]
        source = specialise(kernel, [arg.before if isinstance(arg, Buffer) else arg for arg in args], constants)
        options = {"num_warps": warps, "num_stages": stages}
        (ptx, *flags), scratch = compile_with_triton(source, f"sm_{capability}", options, grid, tmp_path)
        assert re.search(uses, ptx.read_text()), f"Triton no longer emits {uses} here"
        if edit:
            text, edits = re.subn(*edit, ptx.read_text())
            assert edits
            ptx.write_text(text)
        words = [spell(arg, tmp_path / f"in{position}.npy") for position, arg in enumerate(args)]
        flags += ["--grid", ",".join(map(str, grid)), "--save", tmp_path / "out"]
        finished = run(TEGULA, "run", ptx, *flags, "--", *words, *scratch, status=1 if fault else 0)
        if fault:
            assert re.search(fault, finished.stderr), finished.stderr
        else:
            compare(args, {at: np.load(tmp_path / "out" / f"arg{at}.npy") for at in buffer_positions(args)})

    return simulate


@triton.jit
def matmul(
    a, b, c, M, N, K, TYPE: tl.constexpr, SUM: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, A_ROWS: tl.constexpr, B_ROWS: tl.constexpr,
):  # fmt: skip
    a, b = a.to(tl.pointer_type(TYPE)), b.to(tl.pointer_type(TYPE))
    m = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    n = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), SUM)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + (m * K + k[None, :] if A_ROWS else k[None, :] * M + m), (m < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + (k[:, None] * N + n if B_ROWS else n * K + k[:, None]), (k[:, None] < K) & (n < N), 0.0)
        total = tl.dot(left, right, total, out_dtype=SUM)
    tl.store(c + m * N + n, total, (m < M) & (n < N))


def small_floats(rng, shape, exponent_bits):
    """Bytes of an 8-bit float type, between 1/4 and 4 in size, and their values."""
    fraction_bits, bias = 7 - exponent_bits, 2 ** (exponent_bits - 1) - 1
    sign, exponent, fraction = (rng.integers(*span, shape) for span in [(0, 2), (-2, 2), (0, 2**fraction_bits)])
    bits = sign << 7 | (exponent + bias) << fraction_bits | fraction
    return bits.astype(np.uint8), (1 - 2 * sign) * 2.0**exponent * (1 + fraction / 2**fraction_bits)


def operand(rng, name, *shape):
    """What memory holds, and the values that tensor cores take from it."""
    if name in ("float8e4nv", "float8e5"):
        return small_floats(rng, shape, 4 if name == "float8e4nv" else 5)
    if name == "bfloat16":
        bits = to_bfloat16(normal(rng, *shape))
        return bits, from_bfloat16(bits).astype(float)
    if name == "float32":
        # Exact as tf32, so that it does not matter whether Triton rounds or leaves the cut to the hardware.
        x = normal(rng, *shape, dtype=np.float16).astype(np.float32)
    else:
        x = integers(rng, -128, 128, *shape, dtype=np.int8) if name == "int8" else normal(rng, *shape, dtype=name)
    return x, x.astype(float)


def run_matmul(simulate, rng, capability, name="float16", total="float32", tile=(64, 64, 32), rows=(1, 1), **options):
    (BM, BN, BK), (a_rows, b_rows) = tile, rows
    M, N, K = BM + 16, BN - 16 or BN, 5 * BK + 16
    (a, left), (b, right) = operand(rng, name, M, K), operand(rng, name, K, N)
    a, b = (a if a_rows else a.T.copy()), (b if b_rows else b.T.copy())
    c = out(left @ right, np.dtype(total), 3e-2 if total == "float16" else None)
    options.setdefault("uses", r"\bmma\.sync" if capability == 80 else "wgmma")
    constants = {"TYPE": getattr(tl, name), "SUM": getattr(tl, total), "A_ROWS": a_rows, "B_ROWS": b_rows}
    simulate(capability, matmul, (cdiv(M, BM), 1), a, b, c, M, N, K, BM=BM, BN=BN, BK=BK, **constants, **options)


@on_both
@pytest.mark.parametrize(
    ("name", "total"), [("bfloat16", "float32"), ("float16", "float16"), ("float32", "float32"), ("int8", "int32")]
)
@pytest.mark.parametrize("rows", [(1, 0), (0, 1)])
def test_types(simulate, rng, capability, name, total, rows):
    run_matmul(simulate, rng, capability, name, total, rows=rows, uses=r"mma")


@on_both
def test_doubles(simulate, rng, capability):
    run_matmul(simulate, rng, capability, "float64", "float64", (32, 32, 16), uses=r"mma\.sync.*f64")


@pytest.mark.parametrize("name", ["float8e4nv", "float8e5"])
@pytest.mark.parametrize(("capability", "uses"), [(89, r"\bmma\.sync.*e\dm\d"), (90, r"wgmma.*e\dm\d")])
def test_eight_bit_floats(simulate, rng, capability, name, uses):
    run_matmul(simulate, rng, capability, name, tile=(64, 64, 64), rows=(1, 0), uses=uses)


@on_both
@pytest.mark.parametrize(
    ("tile", "rows", "warps", "stages"),
    [
        ((64, 16, 16), (1, 1), 4, 1),
        ((64, 32, 16), (0, 0), 4, 2),
        ((64, 32, 32), (0, 1), 4, 5),
        ((128, 128, 64), (0, 0), 8, 4),
        ((64, 256, 128), (1, 1), 8, 2),
        ((256, 128, 32), (1, 0), 8, 3),
    ],
)
def test_tiles(simulate, rng, capability, tile, rows, warps, stages):
    run_matmul(simulate, rng, capability, tile=tile, rows=rows, warps=warps, stages=stages)


@triton.jit
def matmul_descriptors(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, B_ROWS: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    if B_ROWS:
        right = tl.make_tensor_descriptor(b, [K, N], [N, 1], [BK, BN])
    else:
        right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    n = tl.program_id(0) * BN
    for m in range(0, M, BM):
        total = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            total = tl.dot(left.load([m, k]), right.load([k, n]) if B_ROWS else right.load([n, k]).T, total)
        result.store([m, n], total.to(tl.float16))


def run_descriptors(simulate, rng, tile=(64, 64, 64), b_rows=True, **options):
    BM, BN, BK = tile
    M, N, K = BM + 16, BN + 16, 4 * BK + 16
    a, b = normal(rng, M, K, dtype=np.float16), normal(rng, K, N, dtype=np.float16)
    c = out(a.astype(float) @ b.astype(float), np.float16)
    constants = {"BM": BM, "BN": BN, "BK": BK, "B_ROWS": b_rows}
    options.setdefault("uses", r"cp\.async\.bulk\.tensor")
    simulate(90, matmul_descriptors, (2,), a, b if b_rows else b.T.copy(), c, M, N, K, **constants, **options)


@pytest.mark.parametrize(
    ("tile", "b_rows", "warps", "stages"),
    [
        ((64, 16, 16), True, 4, 1),
        ((64, 32, 32), False, 4, 2),
        ((64, 64, 64), True, 4, 3),
        ((128, 128, 128), False, 8, 2),
        ((128, 256, 32), True, 8, 4),
    ],
)
def test_descriptor_tiles(simulate, rng, tile, b_rows, warps, stages):
    run_descriptors(simulate, rng, tile, b_rows, warps=warps, stages=stages)


@triton.jit
def matmul_specialised(a, b, c, M, N, K):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [128, 64])
    result = tl.make_tensor_descriptor(c, [M, N], [N, 1], [128, 128])
    m, n = tl.program_id(0) * 128, tl.program_id(1) * 128
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(tl.cdiv(K, 64), warp_specialize=True):
        total = tl.dot(left.load([m, k * 64]), right.load([n, k * 64]).T, total)
    result.store([m, n], total.to(tl.float16))


def test_specialised_warps(simulate, rng):
    a, b = normal(rng, 144, 400, dtype=np.float16), normal(rng, 112, 400, dtype=np.float16)
    c = out(a.astype(float) @ b.astype(float).T, np.float16)
    simulate(90, matmul_specialised, (2, 1), a, b, c, 144, 112, 400, stages=2, uses="setmaxnreg")


@triton.jit
def attention(q, k, v, to, length, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    start = tl.program_id(0) * BM
    query = tl.make_tensor_descriptor(q, [length, D], [D, 1], [BM, D]).load([start, 0])
    keys = tl.make_tensor_descriptor(k, [length, D], [D, 1], [BN, D])
    values = tl.make_tensor_descriptor(v, [length, D], [D, 1], [BN, D])
    top, mass = tl.full((BM,), -float("inf"), tl.float32), tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    for n in range(0, length, BN):
        logits = tl.dot(query, keys.load([n, 0]).T) * 0.125
        new_top = tl.maximum(top, tl.max(logits, 1))
        weight, decay = tl.exp(logits - new_top[:, None]), tl.exp(top - new_top)
        total = tl.dot(weight.to(tl.float16), values.load([n, 0]), total * decay[:, None])
        top, mass = new_top, mass * decay + tl.sum(weight, 1)
    tl.make_tensor_descriptor(to, [length, D], [D, 1], [BM, D]).store([start, 0], total / mass[:, None])


@on_both
@pytest.mark.parametrize(("D", "BM", "BN", "warps"), [(32, 64, 32, 4), (128, 128, 64, 8)])
def test_attention(simulate, rng, capability, D, BM, BN, warps):
    q, k, v = (normal(rng, 256, D, dtype=np.float16) for _ in range(3))
    weights = np.exp(q.astype(float) @ k.astype(float).T * 0.125)
    want = out(weights / weights.sum(1, keepdims=True) @ v.astype(float), tolerance=5e-3)
    simulate(capability, attention, (256 // BM,), q, k, v, want, 256, D=D, BM=BM, BN=BN, warps=warps, uses="mma")


@triton.jit
def move_box(x, to, SHAPE: tl.constexpr, STRIDES: tl.constexpr, BOX: tl.constexpr, AT: tl.constexpr, PAD: tl.constexpr):
    box = tl.make_tensor_descriptor(x, SHAPE, STRIDES, BOX, padding_option=PAD).load(AT)
    nans = tl.sum(tl.where(box >= 0, 0, 1))
    tl.make_tensor_descriptor(to, SHAPE, STRIDES, BOX).store(AT, box + nans.to(box.dtype))


@pytest.mark.parametrize(
    ("dtype", "shape", "box", "at", "padding"),
    [
        (np.float32, (100,), (64,), (48,), "nan"),
        (np.int8, (9, 48), (8, 32), (3, 32), "zero"),
        (np.float16, (3, 10, 40), (2, 8, 32), (2, 4, 16), "nan"),
        (np.float64, (2, 3, 9, 20), (2, 2, 8, 16), (1, 0, 2, 6), "zero"),
        (np.int32, (2, 2, 3, 5, 72), (1, 2, 2, 8, 64), (1, 0, 2, 1, 12), "zero"),
    ],
)
def test_boxes_are_padded_and_clipped(simulate, rng, dtype, shape, box, at, padding):
    x = rng.integers(0, 99, shape).astype(dtype)
    inside = tuple(slice(start, start + size) for start, size in zip(at, box, strict=True))
    want = np.zeros_like(x)
    want[inside] = x[inside] + (math.prod(box) - x[inside].size if padding == "nan" else 0)
    constants = {"SHAPE": shape, "STRIDES": tuple(stride // x.itemsize for stride in x.strides), "BOX": box, "AT": at}
    to = updated(np.zeros_like(x), want, 0)
    simulate(90, move_box, (1,), x, to, **constants, PAD=padding, uses=rf"tensor\.{len(shape)}d")


@triton.jit
def reduce_into(x, total, low, high, rows):
    box = tl.make_tensor_descriptor(x + tl.program_id(0) * rows * 32, [rows, 32], [32, 1], [16, 32]).load([0, 0])
    tl.make_tensor_descriptor(total, [rows, 32], [32, 1], [16, 32]).atomic_add([0, 0], box)
    if box.dtype == tl.int32:
        tl.make_tensor_descriptor(low, [rows, 32], [32, 1], [16, 32]).atomic_min([0, 0], box)
        tl.make_tensor_descriptor(high, [rows, 32], [32, 1], [16, 32]).atomic_max([0, 0], box)


@pytest.mark.parametrize("dtype", [np.int32, np.float16, np.float32])
def test_reductions(simulate, rng, dtype):
    x = rng.integers(-99, 99, (6, 11, 32)).astype(dtype)
    first = x[0]
    low, high = (x.min(0), x.max(0)) if dtype == np.int32 else (first, first)
    results = [updated(first, want, 0) for want in (x.sum(0) + first, low, high)]
    simulate(90, reduce_into, (6,), x, *results, 11, uses=r"cp\.reduce\.async\.bulk\.tensor")


@triton.jit
def transpose_product(a, b, to):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(to + at, tl.dot(tl.load(a + at), tl.load(b + at)).to(tl.float16).T)


def test_matrices_are_stored(simulate, rng):
    a, b = (integers(rng, -3, 4, 64, 64).astype(np.float16) for _ in range(2))
    simulate(90, transpose_product, (1,), a, b, exactly((a @ b).T), uses="stmatrix")


@pytest.mark.parametrize(
    ("capability", "pattern", "replacement", "fault"),
    [
        (80, r"cp\.async\.wait_group\s+[1-9];", "", "asynchronous write that has not been waited for"),
        (90, r"cp\.async\.wait_group\s+2;", "cp.async.wait_group 3;", "write that has not been waited for"),
        (90, r"fence\.proxy\.async.*;", "", "no `fence.proxy.async`"),
        (90, r"wgmma\.fence.*;", "", "no `wgmma.fence`"),
        (90, r"wgmma\.wait_group.* 1;", "", "asynchronous read that has not been waited for"),
        (90, r"wgmma\.wait_group.* 0;", "", "a read of the accumulator"),
    ],
)
def test_broken_copy_pipelines(simulate, rng, capability, pattern, replacement, fault):
    run_matmul(simulate, rng, capability, edit=(pattern, replacement), fault=fault)


@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (r"mbarrier\.try_wait.*;", "mov.pred complete, 1;", "write that this thread has not seen complete"),
        (r"(mbarrier\.try_wait.*, )%r\d+;", r"\g<1>0;", "deadlock.*parity"),
        (r"(expect_tx.*, )16384;", r"\g<1>8192;", "too few arrivals or bytes"),
        (r"(expect_tx.*, )16384;", r"\g<1>16400;", "expects 16400 bytes in its phase 0, but gets 16384"),
        (r".*fence\.proxy\.tensormap.*;", "", "fence.proxy.tensormap"),
        (r"cp\.async\.bulk\.wait_group.*;", "cp.async.bulk.commit_group;", "read that has not been waited for"),
    ],
)
def test_broken_bulk_pipelines(simulate, rng, pattern, replacement, fault):
    run_descriptors(simulate, rng, edit=(pattern, replacement), fault=fault)
