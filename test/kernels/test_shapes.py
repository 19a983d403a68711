"""Ops that move a tile's elements about."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import exactly, integers, normal, out, updated
from tiles import offsets2, offsets3, store_flat, store_rows


@triton.jit
def permute(x, to, ORDER: tl.constexpr):
    store_flat(to, tl.permute(tl.load(x + offsets3(4, 8, 16)), ORDER))


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 2, 0), (2, 0, 1)], ids=str)
def test_permute(check, rng, order):
    x = normal(rng, 4, 8, 16)
    check(permute, (1,), x, exactly(x.transpose(order)), ORDER=order)


@triton.jit
def pool(x, to):
    windows = tl.reshape(tl.load(x + offsets2(16, 32)), 8, 2, 8, 4)
    tl.store(to + offsets2(8, 8), tl.max(tl.max(windows, 3), 1))


def test_reshape_splits_axes(check, rng):
    x = normal(rng, 16, 32)
    check(pool, (1,), x, exactly(x.reshape(8, 2, 8, 4).max((1, 3))))


@triton.jit
def regroup(x, to):
    pointers = tl.reshape(tl.trans(x + offsets2(8, 32)), 16, 16)
    live = tl.reshape(tl.arange(0, 256) < 200, 16, 16)
    tl.store(to + offsets2(16, 16), tl.load(pointers, mask=live, other=0.0))


def test_reshape_of_pointers_and_masks(check, rng):
    x = normal(rng, 8, 32)
    check(regroup, (1,), x, exactly(np.where(np.arange(256) < 200, x.T.ravel(), 0)))


@triton.jit
def outer(x, y, to):
    a, b = tl.load(x + tl.arange(8, 16)), tl.load(y + offsets2(4, 16))
    first = tl.load(x + tl.arange(0, 1)).item()
    tl.store(to + offsets3(4, 8, 16), a[None, :, None] * b[:, None, :] + first)


def test_broadcasts(check, rng):
    x, y = normal(rng, 16), normal(rng, 4, 16)
    check(outer, (1,), x, y, out(x[None, 8:, None] * y[:, None, :] + x[0]))


@triton.jit
def rotate_pairs(x, angles, to):
    real, imaginary = tl.split(tl.load(x + offsets3(4, 16, 2)))
    angle = tl.load(angles + offsets2(4, 16))
    cos, sin = tl.cos(angle), tl.sin(angle)
    tl.store(to + offsets3(4, 16, 2), tl.join(real * cos - imaginary * sin, real * sin + imaginary * cos))


def test_split_and_join(check, rng):
    x, angles = normal(rng, 4, 32), normal(rng, 4, 16)
    check(rotate_pairs, (1,), x, angles, out((x.view(np.complex64) * np.exp(1j * angles.astype(float))).view(float)))


@triton.jit
def swap_scalars(x):
    a, b = tl.split(tl.load(x + tl.arange(0, 2)))
    tl.store(x + 2 + tl.arange(0, 2), tl.join(b, a + b))


def test_split_and_join_of_scalars(check):
    x = np.array([3, 4, 0, 0], np.int32)
    check(swap_scalars, (1,), updated(x, [3, 4, 4, 7]))


@triton.jit
def combine(x, y, to):
    a, b = tl.load(x + offsets2(4, 16)), tl.load(y + offsets2(4, 16))
    store_rows(to, (tl.interleave(a, b), tl.cat(a, b, dim=0), tl.cat(a, b, dim=1)))


def test_interleave_and_concatenate(check, rng):
    a, b = normal(rng, 2, 4, 16)
    check(combine, (1,), a, b, exactly([tile.ravel() for tile in (np.dstack([a, b]), np.r_[a, b], np.c_[a, b])]))


@triton.jit
def pool_in_any_order(x, y, to):
    at = tl.arange(0, 8)
    store_flat(to, tl.sort(tl.cat(tl.load(x + at), tl.load(y + at), can_reorder=True)))


@pytest.mark.filterwarnings("ignore:tl.cat")
def test_concatenate_in_any_order(check, rng):
    a, b = integers(rng, 0, 99, 2, 8)
    check(pool_in_any_order, (1,), a, b, exactly(np.sort(np.r_[a, b])))


@triton.jit
def flip(x, to):
    v = tl.load(x + offsets2(4, 32))
    store_rows(to, (tl.flip(v, 0), tl.flip(v, 1)))


def test_flip(check, rng):
    x = normal(rng, 4, 32)
    check(flip, (1,), x, exactly([x[::-1], x[:, ::-1]]))


@triton.jit
def sort(x, to, DESCENDING: tl.constexpr):
    store_flat(to, tl.sort(tl.load(x + offsets2(2, 32)), descending=DESCENDING))


@pytest.mark.parametrize(("dtype", "descending"), [(np.float32, False), (np.int16, True)])
def test_sort(check, rng, dtype, descending):
    x = (20 * normal(rng, 2, 32)).astype(dtype)
    check(sort, (1,), x, exactly(-np.sort(-x) if descending else np.sort(x)), DESCENDING=descending)


@triton.jit
def top_four(x, to):
    store_flat(to, tl.topk(tl.load(x + tl.arange(0, 32)), 4))


def test_top_k(check, rng):
    x = normal(rng, 32)
    check(top_four, (1,), x, exactly(np.sort(x)[:-5:-1]))


@triton.jit
def gather(x, indices, to, AXIS: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr):
    at = offsets2(ROWS, COLS)
    tl.store(to + at, tl.gather(tl.load(x + offsets2(8, 16)) * 2, tl.load(indices + at), AXIS))


@pytest.mark.parametrize(("axis", "rows", "cols", "dtype"), [(0, 32, 16, np.int32), (1, 8, 4, np.int64)])
def test_gather_within_a_tile(check, rng, axis, rows, cols, dtype):
    x = normal(rng, 8, 16)
    indices = integers(rng, 0, x.shape[axis], rows, cols, dtype=dtype)
    check(gather, (1,), x, indices, exactly(np.take_along_axis(2 * x, indices, axis)), AXIS=axis, ROWS=rows, COLS=cols)
