"""Kernels that mostly move data: that they are right, and that a GPU's code for them uses the instructions that fit."""

import re

import launch
import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import Buffer, any_integers, exactly, integers, normal, out, updated
from from_triton import specialise, to_ttir
from scipy import special


def instructions(folder, target, kernel, *args, **constants):
    """The opcodes of the kernel's PTX, with their modifiers."""
    source, ptx = folder / "read.ttir", folder / "read.ptx"
    args = [arg.before if isinstance(arg, Buffer) else arg for arg in args]
    source.write_text(to_ttir(specialise(kernel, args, constants), 80))
    launch.run(launch.TEGULA, "compile", source, "--target", target, "-o", ptx)
    return re.findall(r"^\s*(?:@!?%p\d+ )?([a-z][\w.:]*)\b.*;", ptx.read_text(), re.MULTILINE)


def starting(opcodes, *prefixes):
    return [opcode for opcode in opcodes if opcode.startswith(prefixes)]


@triton.jit
def wrapped_rows(x, to, rows, cols, groups, HINTED: tl.constexpr):
    """The addressing of Triton's matmul tutorials."""
    blocks = tl.cdiv(cols, 64)
    first = tl.program_id(0) // (groups * blocks) * groups
    size = min(tl.cdiv(rows, 16) - first, groups)
    m = (first + tl.program_id(0) % (groups * blocks) % size) * 16 + tl.arange(0, 16)
    n = tl.program_id(0) % (groups * blocks) // size * 64 + tl.arange(0, 64)
    wrapped = tl.max_contiguous(tl.multiple_of(tl.where(n < cols, n, 0), 64), 64) if HINTED else n % cols
    tile = tl.load(x + (m % rows)[:, None] * cols + wrapped[None, :])
    tl.store(to + m[:, None] * cols + n[None, :], tile, mask=(m[:, None] < rows) & (n[None, :] < cols))


@pytest.mark.parametrize("hinted", [False, True])
def test_wrapped_rows(check, rng, hinted):
    x = normal(rng, 40, 80, dtype=np.float16)
    check(wrapped_rows, (6,), x, exactly(x), 40, 80, 2, HINTED=hinted)


@pytest.mark.parametrize("hinted", [False, True])
def test_wrapped_rows_are_loaded_as_vectors(tmp_path, hinted):
    x = np.zeros(1, np.float16)
    opcodes = instructions(tmp_path, "sm_80", wrapped_rows, x, x, 40, 80, 2, HINTED=hinted)
    assert starting(opcodes, "ld.global", "st.global") == ["ld.global.v4.b32", "st.global.v4.b32"]


@triton.jit
def negative_remainders(x, to, n):
    at = (tl.program_id(0) - 1) * 512 + tl.arange(0, 512)
    tl.store(to + 512 + at, tl.load(x + n + at % n))


@pytest.mark.beyond_triton_compiler("it takes negative remainders to be consecutive")
def test_negative_remainders_are_not_consecutive(check, rng):
    x = normal(rng, 96)
    check(negative_remainders, (2,), x, exactly(x[48 + np.fmod(np.arange(-512, 512), 48)]), 48)


@triton.jit
def far_offsets(x, to, start, half):
    at = start + tl.arange(0, 512)
    tl.store(to + tl.arange(0, 512), tl.load(x + half + half + at, mask=at < 0, other=-1.0))


@pytest.mark.beyond_triton_compiler("it adds to a base whose offset has wrapped")
def test_a_masked_offset_that_wraps_gives_no_base_address(check, rng):
    """The offsets pass from the highest integer to the lowest, and only those after that are active."""
    x = normal(rng, 384)
    want = np.concatenate([np.full(129, -1, np.float32), x[:383]])
    check(far_offsets, (1,), x, exactly(want), 2**31 - 129, 2**30)


@triton.jit
def scale_and_add(x, y, to, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    a, b = tl.load(x + at, mask=at < n), tl.load(y + at, mask=at < n, other=1.0)
    tl.store(to + at, tl.where(at < 512, -a, a * b + tl.abs(b)), mask=at < n)


def test_halves(check, rng):
    x, y = (integers(rng, -9, 9, 1040).astype(np.float16) for _ in range(2))
    check(scale_and_add, (2,), x, y, exactly(np.where(np.arange(1040) < 512, -x, x * y + abs(y))), 1040)


def test_halves_stay_packed(tmp_path):
    x = np.zeros(1, np.float16)
    opcodes = instructions(tmp_path, "sm_80", scale_and_add, x, x, x, 1040)
    assert starting(opcodes, "fma") == ["fma.rn.f16x2"] * 4
    assert not [opcode for opcode in opcodes if opcode.endswith(("b16", "f16"))] + starting(opcodes, "prmt", "bra")


@triton.jit
def delayed_copy(x, to, rows):
    at = tl.arange(0, 1024)
    row = tl.load(x + at)
    for index in range(1, rows):
        tl.store(to + (index - 1) * 1024 + at, row)
        row = tl.load(x + index * 1024 + at)
    tl.store(to + (rows - 1) * 1024 + at, row)


def test_bytes_carried_round_a_loop(check, rng):
    x = any_integers(rng, np.int8, 3, 1024)
    check(delayed_copy, (1,), x, exactly(x), 3)


def test_bytes_stay_packed_round_a_loop(tmp_path):
    x = np.zeros(1, np.int8)
    assert not starting(instructions(tmp_path, "sm_80", delayed_copy, x, x, 3), "prmt", "cvt.u16", "bfe", "bfi")


@triton.jit
def softmax(x, to, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + col
    v = tl.load(x + at, mask=col < cols, other=-float("inf")).to(tl.float32)
    e = tl.exp(v - tl.max(v, 0))
    tl.store(to + at, e / tl.sum(e, 0), mask=col < cols)


def test_softmax_of_halves(check, rng):
    x = normal(rng, 2, 2000, dtype=np.float16)
    check(softmax, (2,), x, out(special.softmax(x.astype(float), 1), np.float16), 2000, BLOCK=2048)


def test_softmax_is_one_straight_run_of_vectors(tmp_path):
    x = np.zeros(1, np.float16)
    opcodes = instructions(tmp_path, "sm_90", softmax, x, x, 2000, BLOCK=2048)
    assert starting(opcodes, "ld.global", "st.global") == ["ld.global.v4.b32"] * 2 + ["st.global.v4.b32"] * 2
    assert starting(opcodes, "cvt.rn") == ["cvt.rn.f16x2.f32"] * 8
    assert not starting(opcodes, "bra")


@triton.jit
def transpose(x, to, ROWS: tl.constexpr, COLS: tl.constexpr):
    r, c = tl.arange(0, ROWS)[:, None], tl.arange(0, COLS)[None, :]
    tl.store(to + c * ROWS + r, tl.load(x + r * COLS + c))


@pytest.mark.parametrize(
    ("dtype", "rows", "cols"), [(np.int8, 64, 64), (np.int16, 64, 128), (np.int32, 8, 16), (np.int64, 128, 64)]
)
def test_transposes(check, rng, dtype, rows, cols):
    x = any_integers(rng, dtype, rows, cols)
    check(transpose, (1,), x, exactly(x.T), ROWS=rows, COLS=cols)


@triton.jit
def transposed_product(a, b, to):
    i, k = tl.arange(0, 128), tl.arange(0, 32)
    product = tl.dot(tl.load(a + i[:, None] * 32 + k[None, :]), tl.load(b + k[:, None] * 128 + i[None, :]))
    tl.store(to + i[:, None] + i[None, :] * 128, product)


def test_a_product_stored_transposed(check, rng):
    a, b = (integers(rng, -4, 4, *shape).astype(np.float16) for shape in [(128, 32), (32, 128)])
    check(transposed_product, (1,), a, b, exactly((a @ b).T))


def test_a_product_is_transposed_by_stmatrix(tmp_path):
    x = np.zeros(1, np.float16)
    opcodes = instructions(tmp_path, "sm_90", transposed_product, x, x, x)
    assert set(starting(opcodes, "stmatrix")) == {"stmatrix.sync.aligned.m8n8.x4.trans.shared.b16"}


@triton.jit
def accumulate(x, to, n, SEM: tl.constexpr):
    at = tl.arange(0, 1024)
    tl.atomic_add(to + at, tl.load(x + tl.program_id(0) * n + at, mask=at < n), mask=at < n, sem=SEM)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
def test_vectors_of_atomics(check, rng, dtype):
    x = integers(rng, -9, 9, 3, 1008).astype(dtype)
    check(accumulate, (3,), x, updated(np.ones(1008, dtype), 1 + x.sum(0), 0), 1008, SEM="relaxed")


@pytest.mark.parametrize(
    ("target", "dtype", "sem", "want"),
    [
        ("sm_80", np.float32, "relaxed", ["red.relaxed.gpu.global.add.f32"] * 8),
        ("sm_80", np.float16, "release", ["red.release.gpu.global.add.noftz.f16x2"] * 4),
        ("sm_90", np.float32, "acq_rel", ["atom.acq_rel.gpu.global.add.v4.f32"] * 2),
        ("sm_90", np.float16, "relaxed", ["red.relaxed.gpu.global.add.noftz.v4.f16x2"]),
    ],
)
def test_an_atomic_is_one_instruction(tmp_path, target, dtype, sem, want):
    x = np.zeros(1, dtype)
    opcodes = instructions(tmp_path, target, accumulate, x, x, 1008, SEM=sem)
    assert starting(opcodes, "red", "atom", "fence", "membar", "bra") == want
