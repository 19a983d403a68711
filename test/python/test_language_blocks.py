"""Tensor descriptors and block pointers."""

import numpy as np
import pytest
from tiles import flat, refusal, store_flat

import tegula
import tegula.language as tl


@tegula.jit
def window(x, out, rows, columns, row, column, PADDING: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [rows, columns], [12, 1], [13, 15], padding_option=PADDING)
    target = tl.make_tensor_descriptor(out, [12, 14], [16, 1], source.block_shape)
    tl.store_tensor_descriptor(target, [0, 0], tl.load_tensor_descriptor(source, [row, column]) + source.shape[0])


@pytest.mark.parametrize(("padding", "value"), [("zero", 0), ("nan", np.nan)])
def test_a_descriptor_pads_loads_and_clips_stores(device, rng, padding, value):
    x, out = rng.normal(size=(7, 12)).astype(np.float32), np.zeros((13, 16), np.float32)
    window[(1,)](x, out, 7, 9, -3, -4, padding)
    np.testing.assert_array_equal(
        out, np.pad(np.pad(x[:, :9], ((3, 2), (4, 1)), constant_values=value) + 7, ((0, 1), (0, 2)))
    )


@tegula.jit
def alternate(x, y, out, n):
    source = tl.make_tensor_descriptor(x, [n], [1], [16])
    for step in range(3):
        store_flat(out + step * 16, source.load([0]))
        if step == 1:
            source = tl.make_tensor_descriptor(y, [8], [1], [16])


def test_descriptors_pass_through_control_flow(device):
    x, y, out = np.arange(12), -np.arange(12), np.zeros((3, 16), np.int64)
    alternate[(1,)](x, y, out, 12)
    np.testing.assert_array_equal(out, [np.pad(x, (0, 4)), np.pad(x, (0, 4)), np.pad(y[:8], (0, 8))])


@tegula.jit
def accumulate(x, totals):
    row = tl.make_tensor_descriptor(x, [4, 8], [8, 1], [1, 8]).load([tl.program_id(0), 0])
    target = tl.make_tensor_descriptor(totals, [3, 7], [8, 1], [1, 8])
    target.atomic_add([0, 0], row)
    target.atomic_min([1, 0], row)
    target.atomic_max([2, 0], row)


@pytest.mark.parametrize("dtype", [np.uint32, np.float32])
def test_updates_through_a_descriptor(device, rng, dtype):
    x = rng.integers(-99, 99, (5, 8)).astype(dtype)
    totals = np.tile(x[4], (3, 1))
    accumulate[(4,)](x, totals)
    np.testing.assert_array_equal(totals[:, :7], np.array([x.sum(0, dtype), x.min(0), x.max(0)])[:, :7])
    assert (totals[:, 7] == x[4, 7]).all()


@tegula.jit
def move_rows(x, sources, targets, out):
    tile = tl.make_tensor_descriptor(x, [9, 12], [12, 1], [1, 16]).gather(tl.load(flat(sources, (5,))), 4)
    tl.make_tensor_descriptor(out, [5, 12], [12, 1], [1, 16]).scatter(tile, tl.load(flat(targets, (5,))), 0)


def test_gather_and_scatter(device):
    x, out = np.arange(108.0).reshape(9, 12), np.ones((5, 12))
    sources, targets = np.array([8, 10, 0, 3, -1]), np.array([2, 0, 1, 4, 3])
    move_rows[(1,)](x, sources, targets, out)
    np.testing.assert_array_equal(out[targets], np.pad(x, ((0, 2), (0, 4)))[sources, 4:])


@tegula.jit
def matmul(a, b, c, M, N, K, BLOCK: tl.constexpr):
    m, n = tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK
    left = tl.make_block_ptr(a, (M, K), (K, 1), (m, 0), (BLOCK, BLOCK), (1, 0))
    right = tl.make_block_ptr(b, shape=(K, N), strides=(1, K), offsets=(0, n), block_shape=(BLOCK, BLOCK), order=(0, 1))
    total = tl.full((BLOCK, BLOCK), 0, tl.float32)
    for _ in range(0, K, BLOCK):
        total += tl.dot(tl.load(left, boundary_check=(0, 1)), tl.load(right, boundary_check=(0, 1)))
        left, right = tl.advance(left, (0, BLOCK)), right.advance((BLOCK, 0))
    out = tl.make_block_ptr(c, (M, N), (N, 1), (m, n), (BLOCK, BLOCK), (1, 0))
    tl.store(out, total.to(out.dtype.element_ty), boundary_check=(0, 1))


def test_block_pointers_advance_through_a_loop(device, rng):
    a, b = (rng.integers(-3, 4, (size, 41)).astype(np.float16) for size in (19, 27))
    c = np.zeros((19, 27), np.float16)
    matmul[(2, 2)](a, b, c, 19, 27, 41, 16)
    np.testing.assert_array_equal(c, a @ b.T)


@tegula.jit
def square(x, out, n):
    left = tl.make_tensor_descriptor(x, [n, n], [n, 1], [64, 64]).load([0, 0])
    tl.make_tensor_descriptor(out, [n, n], [n, 1], [64, 64]).store([0, 0], tl.dot(left, left))


@pytest.mark.parametrize("device", ["sim"], indirect=True)
def test_hopper_copies_blocks_in_bulk(device, monkeypatch, rng):
    monkeypatch.setenv("TEGULA_TARGET", "sm_90")
    x, (first, second) = rng.integers(-3, 4, (48, 48)).astype(np.float16), np.zeros((2, 48, 48), np.float16)
    for compiled in (square[(1,)](x, first, 48), matmul[(1, 1)](x, x.T.copy(), second, 48, 48, 48, 64)):
        assert "cp.async.bulk.tensor" in compiled.asm["ptx"]
    np.testing.assert_array_equal([first, second], [x @ x] * 2)


@tegula.jit
def overhang(x, out, CHECKED: tl.constexpr):
    # The array that it names is the middle of the buffer, and the block hangs over it on every side.
    block = tl.make_block_ptr(x + 14, [2, 2], [6, 1], [-1, -1], [4, 4], [1, 0])
    store_flat(out, tl.load(block, boundary_check=CHECKED, padding_option="nan"))
    tl.store(block, -1, boundary_check=CHECKED)


@pytest.mark.parametrize("checked", [(), (0,), (1,), (0, 1)])
def test_only_the_checked_axes_are_clipped(device, checked):
    before, out = np.arange(36.0).reshape(6, 6), np.zeros((4, 4))
    x, inside = before.copy(), np.zeros((6, 6), bool)
    inside[tuple(slice(2, 4) if axis in checked else slice(1, 5) for axis in range(2))] = True
    overhang[(1,)](x, out, checked)
    np.testing.assert_array_equal(out, np.where(inside, before, np.nan)[1:5, 1:5])
    np.testing.assert_array_equal(x, np.where(inside, -1, before))


def descriptor(pointer, **changes):
    return tl.make_tensor_descriptor(pointer, **{"shape": [4, 8], "strides": [8, 1], "block_shape": [2, 4]} | changes)


def block(pointer, order=(0,)):
    return tl.make_block_ptr(pointer, [8], [1], [0], [4], order)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: descriptor(flat(p, (2,))), "`base` must be one pointer"),
        (lambda p: descriptor(p, shape=[4]), "`shape` needs a number for each of the block's 2 axes"),
        (lambda p: descriptor(p, strides=[6, 1]), "a multiple of 16 bytes, which 6 elements of fp32 are not"),
        (lambda p: descriptor(p.to(tl.pi32_t), padding_option="nan"), "int32 has no NaN"),
        (lambda p: descriptor(p).load([0, 0.5]), "each of `offsets` must be one integer"),
        (lambda p: descriptor(p).store([0, 0], tl.arange(0, 4)), "the shape [4], but a block has [2, 4]"),
        (lambda p: descriptor(p).gather(tl.arange(0, 4), 0), "blocks of the shape [1, N]"),
        (lambda p: tl.load_tensor_descriptor(p, [0]), "expected a tensor descriptor"),
        (lambda p: block(p, order=(1,)), "`order` must name each"),
        (lambda p: tl.load(block(p), mask=True), "not `mask` and `other`"),
        (lambda p: tl.load(block(p), boundary_check=(1,)), "no axis 1"),
        (lambda p: tl.advance(p, [1]), "`advance` moves a block pointer"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    assert message in refusal(mistake, on_pointer=True)
