"""Products on tensor cores: every type, storage order and warp count, and the machine code that they become."""

import importlib.metadata
import os
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import cdiv, exactly, integers, normal, out, to_bfloat16
from from_triton import specialise, to_ttir
from launch import TEGULA, find_ptxas, run
from scipy import special
from tiles import offsets2, offsets3

# The element's name in Triton, and how small integers are stored as it. Their products are exact in every type.
TYPES = {
    "f16": (tl.float16, lambda x: x.astype(np.float16)),
    "bf16": (tl.bfloat16, to_bfloat16),
    "tf32": (tl.float32, lambda x: x.astype(np.float32)),
    "i8": (tl.int8, lambda x: x.astype(np.int8)),
}


@triton.jit
def load_factor(pointer, rows, columns, height, width, STORED: tl.constexpr):
    """A block of a matrix that is stored by "rows", by "columns", or by columns and loaded as its "transpose"."""
    if STORED == "transpose":
        live = (rows[None, :] < height) & (columns[:, None] < width)
        block = tl.trans(tl.load(pointer + columns[:, None] * height + rows[None, :], mask=live, other=0))
    else:
        at = rows[:, None] * width + columns[None, :] if STORED == "rows" else rows[:, None] + columns[None, :] * height
        block = tl.load(pointer + at, mask=(rows[:, None] < height) & (columns[None, :] < width), other=0)
    return block


@triton.jit
def matmul(
    a, b, c, M, N, K,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, TYPE: tl.constexpr, A: tl.constexpr, B: tl.constexpr,
):  # fmt: skip
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    a, b = a.to(tl.pointer_type(TYPE)), b.to(tl.pointer_type(TYPE))
    total = tl.zeros((BM, BN), tl.int32 if TYPE == tl.int8 else tl.float32)
    for done in range(0, K, BK):
        k = done + tl.arange(0, BK)
        total = tl.dot(load_factor(a, m, k, M, K, A), load_factor(b, k, n, K, N, B), total, out_dtype=total.dtype)
    tl.store(c + m[:, None] * N + n[None, :], total, mask=(m[:, None] < M) & (n[None, :] < N))


def check_matmul(check, rng, name, shape, blocks, stored=("rows", "rows"), result=None, **options):
    (M, N, K), (BM, BN, BK), (element, encode) = shape, blocks, TYPES[name]
    a, b = integers(rng, -3, 4, M, K), integers(rng, -3, 4, K, N)
    buffers = [encode(np.ascontiguousarray(x if how == "rows" else x.T)) for x, how in zip((a, b), stored, strict=True)]
    want = exactly(a @ b, result or (np.int32 if name == "i8" else np.float32))
    constants = {"BM": BM, "BN": BN, "BK": BK, "TYPE": element, "A": stored[0], "B": stored[1]}
    check(matmul, (cdiv(M, BM), cdiv(N, BN)), *buffers, want, M, N, K, **constants, **options)


pytestmark = pytest.mark.beyond_triton_interpreter("it has no bfloat16, and these choose among instructions it lacks")


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(
    "stored", [("rows", "rows"), ("rows", "transpose"), ("transpose", "columns"), ("columns", "rows")], ids="-".join
)
def test_types_and_storage(check, rng, name, stored):
    check_matmul(check, rng, name, (80, 48, 144), (64, 64, 32), stored)


@pytest.mark.parametrize(
    ("blocks", "warps"),
    [
        ((16, 16, 16), 1),
        ((16, 16, 16), 8),
        ((32, 64, 64), 2),
        ((64, 16, 128), 8),
        ((64, 128, 16), 8),
        ((128, 128, 64), 4),
        ((128, 256, 64), 8),
        ((256, 64, 32), 16),
        ((128, 128, 32), 32),
    ],
    ids=str,
)
def test_blocks_and_warps(check, rng, blocks, warps):
    check_matmul(check, rng, "f16", (blocks[0] + 16, blocks[1], 4 * blocks[2] + 16), blocks, num_warps=warps)


@pytest.mark.parametrize("shape", [(128, 96, 64), (61, 35, 47)], ids=["aligned", "ragged"])
def test_result_in_f16(check, rng, shape):
    check_matmul(check, rng, "f16", shape, (128, 128, 32), result=np.float16)


@triton.jit
def quantised(a, b, scales, bias, c, K, LEFT: tl.constexpr):
    """One factor is stored in eight bits, and the result is scaled by rows and shifted by columns."""
    total = tl.zeros((64, 64), tl.float32)
    line = tl.arange(0, 64)
    for done in range(0, K, 32):
        k = done + tl.arange(0, 32)
        left, right = tl.load(a + line[:, None] * K + k[None, :]), tl.load(b + k[:, None] * 64 + line[None, :])
        total = tl.dot(left.to(tl.float16), right, total) if LEFT else tl.dot(left, right.to(tl.float16), total)
    tl.store(c + offsets2(64, 64), total * tl.load(scales + line)[:, None] + tl.load(bias + line)[None, :])


@pytest.mark.parametrize("left", [True, False], ids=["left", "right"])
def test_widened_factor_and_epilogue(check, rng, left):
    a, b = integers(rng, -9, 9, 64, 160), integers(rng, -9, 9, 160, 64)
    scales, bias = (integers(rng, -3, 4, 64).astype(np.float32) for _ in range(2))
    types = (np.int8, np.float16) if left else (np.float16, np.int8)
    want = exactly(a @ b * scales[:, None] + bias, np.float32)
    check(quantised, (1,), a.astype(types[0]), b.astype(types[1]), scales, bias, want, 160, LEFT=left)


@triton.jit
def batched(a, b, c, B: tl.constexpr, M: tl.constexpr):
    tl.store(c + offsets3(B, M, 16), tl.dot(tl.load(a + offsets3(B, M, 32)), tl.load(b + offsets3(B, 32, 16))))


@pytest.mark.parametrize(("batch", "rows", "warps"), [(2, 16, 4), (8, 32, 2), (2, 64, 4), (4, 64, 8)])
def test_batches(check, rng, batch, rows, warps):
    a, b = integers(rng, -3, 4, batch, rows, 32), integers(rng, -3, 4, batch, 32, 16)
    halves = a.astype(np.float16), b.astype(np.float16)
    check(batched, (1,), *halves, exactly(a @ b, np.float32), B=batch, M=rows, num_warps=warps)


@triton.jit
def gated(a, b, c, both, apart, K):
    """Two products into one sum, and two that are in flight together, with a factor that is used both ways round."""
    line = tl.arange(0, 64)
    shared, first, second = (
        tl.zeros((64, 64), tl.float32),
        tl.zeros((64, 64), tl.float32),
        tl.zeros((64, 64), tl.float32),
    )
    for done in range(0, K, 64):
        at = (done + line[:, None]) * 64 + line[None, :]
        x, y, z = tl.load(a + at), tl.load(b + at), tl.load(c + at)
        shared = tl.dot(x, z, tl.dot(x, y, shared))
        first, second = tl.dot(tl.trans(x), y, first), tl.dot(z, tl.trans(y), second)
    tl.store(both + offsets2(64, 64), shared)
    tl.store(apart + offsets2(64, 64), first - second)


def test_several_products_in_a_loop(check, rng):
    x, y, z = (integers(rng, -3, 4, 4, 64, 64) for _ in range(3))
    both, apart = (x @ (y + z)).sum(0), (x.swapaxes(1, 2) @ y - z @ y.swapaxes(1, 2)).sum(0)
    halves = [tile.astype(np.float16) for tile in (x, y, z)]
    check(gated, (1,), *halves, exactly(both, np.float32), exactly(apart, np.float32), 256)


@triton.jit
def attention(q, k, v, result, length, scale, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0) * BM * D + offsets2(BM, D)
    query = tl.load(q + rows)
    top, mass, total = (
        tl.full((BM,), -float("inf"), tl.float32),
        tl.zeros((BM,), tl.float32),
        tl.zeros((BM, D), tl.float32),
    )
    for start in range(0, length, BN):
        at = start * D + offsets2(BN, D)
        logits = tl.dot(query, tl.trans(tl.load(k + at)))
        new_top = tl.maximum(top, tl.max(logits, 1) * scale)
        weight, decay = tl.exp2(logits * scale - new_top[:, None]), tl.exp2(top - new_top)
        total = tl.dot(weight.to(query.dtype), tl.load(v + at), total * decay[:, None])
        mass, top = mass * decay + tl.sum(weight, 1), new_top
    tl.store(result + rows, total / tl.maximum(mass, 1.0)[:, None])


@pytest.mark.parametrize(
    ("dtype", "BM", "BN", "D", "options"),
    [
        (np.float16, 128, 64, 64, {}),
        (np.float16, 128, 64, 64, {"num_warps": 4}),
        (np.float16, 128, 128, 128, {}),
        (np.float16, 64, 32, 32, {"num_warps": 8}),
        (np.float16, 16, 64, 64, {}),
        (np.float32, 64, 32, 32, {}),
    ],
)
def test_attention(check, rng, dtype, BM, BN, D, options):
    q, k, v = (normal(rng, rows, D, dtype=dtype) for rows in (BM, 3 * BN, 3 * BN))
    want = out(special.softmax(q.astype(float) @ k.T.astype(float) / 8, 1) @ v.astype(float), dtype, 5e-3)
    check(attention, (1,), q, k, v, want, 3 * BN, float(np.log2(np.e) / 8), D=D, BM=BM, BN=BN, **options)


@pytest.mark.parametrize("blocks", [0, 1, 2, 5])
def test_attention_of_any_length(check, rng, blocks):
    """The first and the last iteration of a skewed loop are apart from it."""
    q, k, v = (normal(rng, rows, 32, dtype=np.float16) for rows in (64, 160, 160))
    keys, values = k[: 32 * blocks].astype(float), v[: 32 * blocks].astype(float)
    want = special.softmax(q @ keys.T, 1) @ values if blocks else np.zeros((64, 32))
    check(attention, (1,), q, k, v, out(want, tolerance=5e-3), 32 * blocks, float(np.log2(np.e)), D=32, BM=64, BN=32)


@triton.jit
def weights_and_product(q, k, v, weights, result, blocks, USE: tl.constexpr):
    """The left factor of the second product is needed again while that is in flight."""
    at = offsets2(64, 64)
    query, total, last = tl.load(q + at), tl.zeros((64, 64), tl.float32), tl.zeros((64, 64), tl.float16)
    for block in range(blocks):
        weight = tl.dot(query, tl.load(k + block * 4096 + at)).to(tl.float16)
        total = tl.dot(weight, tl.load(v + block * 4096 + at), total)
        if USE == "added":
            last += weight
        elif USE == "stored":
            tl.store(weights + block * 4096 + at, weight)
        else:
            tl.store(weights + block * 4096 + at, tl.trans(weight))
    if USE == "added":
        tl.store(weights + at, last)
    tl.store(result + at, total)


@pytest.mark.also_on("sim:sm_90")
@pytest.mark.parametrize("use", ["added", "stored", "transposed"])
def test_a_factor_in_registers_is_used_again(check, rng, use):
    q, k, v = integers(rng, -1, 2, 64, 64), integers(rng, -1, 2, 4, 64, 64), integers(rng, -1, 2, 4, 64, 64)
    weights = {"added": (q @ k).sum(0), "stored": q @ k, "transposed": (q @ k).swapaxes(1, 2).copy()}[use]
    wants = exactly(weights, np.float16), exactly((q @ k @ v).sum(0), np.float32)
    check(weights_and_product, (1,), *(x.astype(np.float16) for x in (q, k, v)), *wants, 4, USE=use)


def find_nvdisasm():
    if path := os.environ.get("NVDISASM"):
        return path
    return next(file.locate() for file in importlib.metadata.files("nvidia-cuda-nvdisasm") if file.name == "nvdisasm")


def main_loop(folder, target, kernel, args, constants):
    """The machine code of the loop of products, once `ptxas` has neither spilled nor serialised anything."""
    source, ptx, cubin = (folder / f"kernel.{suffix}" for suffix in ("ttir", "ptx", "cubin"))
    source.write_text(to_ttir(specialise(kernel, args, constants), 80))
    run(TEGULA, "compile", source, "--target", target, "-o", ptx)
    report = run(find_ptxas(), "-v", "--gpu-name", target.replace("90", "90a"), ptx, "-o", cubin).stderr
    assert " 0 bytes spill stores" in report and not re.search(r"\(C75\d\d\)", report), report
    code = run(find_nvdisasm(), "--print-code", cubin).stdout
    loops = [match[2] for match in re.finditer(r"^(\.L_\w+):(?=(.*?)BRA[^\n]*`\(\1\))", code, re.DOTALL | re.MULTILINE)]
    return min((loop for loop in loops if "MMA" in loop), key=len)


HALVES = np.zeros(1, np.float16)


@pytest.mark.parametrize("columns", [128, 256])
@pytest.mark.parametrize(
    ("target", "instruction", "counts"), [("sm_80", "HMMA", (128, 128)), ("sm_90", "HGMMA", (8, 4))]
)
def test_machine_code_of_matmul(tmp_path, columns, target, instruction, counts):
    constants = {"BM": 128, "BN": columns, "BK": 64, "TYPE": tl.float16, "A": "rows", "B": "rows"}
    loop = main_loop(tmp_path, target, matmul, [HALVES] * 3 + [4096] * 3, constants)
    assert len(re.findall(rf"\b{instruction}\.", loop)) == counts[columns == 256]
    assert len(re.findall(r"\bMOV\b", loop)) < 32, "the sums move between registers"


@pytest.mark.parametrize("columns", [64, 128])
@pytest.mark.parametrize("head", [64, 128])
def test_softmax_overlaps_a_product(tmp_path, columns, head):
    loop = main_loop(tmp_path, "sm_90", attention, [HALVES] * 4 + [4096, 1.0], {"D": head, "BM": 128, "BN": columns})
    _, overlapped, _ = re.split(r"WARPGROUP\.DEPBAR", loop)
    assert overlapped.count("MUFU.EX2") >= columns // 2
    assert not re.search(r"\b(STS|LDSM)\b", loop), "a factor leaves its registers"
