"""Pointer arithmetic and masks, above all the kind that looks like a plain block and is not."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, cdiv, exactly, integers, normal, out, updated
from tiles import offsets2, store_flat, store_rows


@triton.jit
def strided_copy(x, to, rows, cols, start, x_row, x_col, to_row, to_col):
    r = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    c = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    live = (r < rows) & (c < cols)
    tl.store(to + r * to_row + c * to_col, tl.load(x + start + r * x_row + c * x_col, mask=live), mask=live)


@pytest.mark.parametrize(
    ("start", "row", "col"),
    [(0, 90, 1), (0, 1, 21), (3, 90, 2), (1889, -90, -1), (5, 0, 1), (5, 1, 0), (0, 1, 1)],
    ids=["rows", "columns", "every_other", "backwards", "same_row", "same_column", "overlapping"],
)
def test_run_time_strides(check, rng, start, row, col):
    x = normal(rng, 1890)
    want = x[start + row * np.arange(21)[:, None] + col * np.arange(40)]
    check(strided_copy, (2, 2), x, exactly(want), 21, 40, start, row, col, 40, 1)


@triton.jit
def transpose(x, to, rows, cols):
    r = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    c = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    live = (r < rows) & (c < cols)
    tl.store(to + c * rows + r, tl.load(x + r * cols + c, mask=live), mask=live)


@pytest.mark.parametrize(("dtype", "rows", "cols"), [(np.float32, 80, 48), (np.float16, 33, 47), (np.int8, 64, 35)])
def test_transpose(check, rng, dtype, rows, cols):
    x = integers(rng, -70, 70, rows, cols).astype(dtype)
    check(transpose, (cdiv(rows, 32), cdiv(cols, 32)), x, exactly(x.T), rows, cols)


@triton.jit
def rotate(x, to, n, by):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(to + at, tl.load(x + (at + by) % n), mask=at < n)


@pytest.mark.parametrize("n", [300, 50])
def test_offsets_that_wrap_inside_a_tile(check, rng, n):
    x = normal(rng, n)
    check(rotate, (cdiv(n, 128),), x, exactly(np.roll(x, -41)), n, 41)


@triton.jit
def overflowing(x, to, large):
    at = tl.arange(0, 64)
    wrapped = at + large
    store_rows(to, (tl.load(x + (wrapped + large)), tl.load(x + at, mask=wrapped - 32 < 0, other=-1.0)))


def test_offsets_wrap_at_32_bits(check, rng):
    x = normal(rng, 64)
    check(overflowing, (1,), x, exactly([x, np.where(np.arange(64) >= 32, x, -1)]), -(2**31))


@triton.jit
def far_and_back(x, to, far, n):
    at = tl.program_id(0).to(tl.int64) * 64 + tl.arange(0, 64)
    tl.store(to + at, tl.load(x + far + (at - far), mask=at + far < n + far), mask=at < n)


def test_64_bit_offsets(check, rng):
    x = normal(rng, 150)
    check(far_and_back, (3,), x, exactly(x), np.int64(2**40), 150)


@triton.jit
def narrow_offsets(x, signed, unsigned, to):
    at = tl.arange(0, 32)
    store_rows(to, (tl.load(x + 128 + tl.load(signed + at)), tl.load(x + tl.load(unsigned + at))))


def test_8_bit_offsets(check, rng):
    x, signed, unsigned = normal(rng, 256), any_integers(rng, np.int8, 32), any_integers(rng, np.uint8, 32)
    check(narrow_offsets, (1,), x, signed, unsigned, exactly([x[128 + signed.astype(int)], x[unsigned]]))


@triton.jit
def five_point(x, to, rows, cols):
    r = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None]
    c = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
    live = (r < rows) & (c < cols)
    centre = x + r * cols + c
    total = tl.load(centre - 1, mask=live & (c > 0), other=0) + tl.load(centre - cols, mask=live & (r >= 1), other=0)
    total += tl.load(centre + 1, mask=live & (c + 1 < cols), other=0)
    total += tl.load(centre + cols, mask=live & (rows - 2 >= r), other=0)
    tl.store(to + r * cols + c, total, mask=live)


def test_stencil_with_lower_bounds(check, rng):
    x = integers(rng, -99, 99, 19, 37)
    p = np.pad(x, 1)
    check(five_point, (3, 3), x, exactly(p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1]), 19, 37)


@triton.jit
def odd_masks(x, to, n):
    r, c = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    at = x + r * 16 + c
    other = (r - c).to(tl.float32)
    masks = (c <= r, (r < 3) | (c < n), c % 3 == 1, 2 * c < n, ~(c < n), n - c > 0, c < -n, c != n)
    for index in tl.static_range(len(masks)):
        store_flat(to + 256 * index, tl.load(at, mask=masks[index], other=other))


def test_masks_that_are_no_box(check, rng):
    x, (r, c), n = normal(rng, 16, 16), np.indices((16, 16)), 11
    masks = [c <= r, (r < 3) | (c < n), c % 3 == 1, 2 * c < n, ~(c < n), n - c > 0, c < -n, c != n]
    check(odd_masks, (1,), x, exactly(np.where(masks, x, r - c), np.float32), n)


@triton.jit
def scalar_masks(x, to, n):
    row = tl.program_id(0)
    at = row * 16 + tl.arange(0, 16)
    first = tl.load(x + row * 16, mask=row < n, other=5.0)
    tl.store(to + at, tl.load(x + at, mask=row < n, other=1.0) * first, mask=row != 1)


@pytest.mark.beyond_triton_interpreter("it cannot broadcast a scalar mask")
def test_scalar_masks(check, rng):
    x, before = normal(rng, 3, 16), normal(rng, 5, 16)
    want = np.vstack([x * x[:, :1], np.full((2, 16), 5)])
    want[1] = before[1]
    check(scalar_masks, (5,), x, updated(before, want), 3)


@triton.jit
def embedding(table, ids, to, count, width):
    r, c = tl.program_id(0) * 8 + tl.arange(0, 8), tl.arange(0, 32)[None, :]
    row = tl.load(ids + r, mask=r < count, other=-1)[:, None]
    found = tl.load(table + row * width + c, mask=(row >= 0) & (c < width), other=0.0)
    tl.store(to + r[:, None] * width + c, found, mask=(r[:, None] < count) & (c < width))


def test_gather_rows(check, rng):
    table, ids = normal(rng, 9, 27), integers(rng, -1, 9, 21, dtype=np.int64)
    check(embedding, (3,), table, ids, exactly(np.where(ids[:, None] >= 0, table[ids], 0)), 21, 27)


@triton.jit
def scatter(x, places, to, n):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(to + tl.load(places + at, mask=at < n), tl.load(x + at, mask=at < n), mask=at < n)


def test_scatter(check, rng):
    x, places = normal(rng, 75), rng.permutation(75).astype(np.int32)
    check(scatter, (3,), x, places, exactly(x[np.argsort(places)]), 75)


@triton.jit
def channels_last(x, to, channels, height, width, n):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    c, w, h = at % channels, at // channels % width, at // (channels * width)
    tl.store(to + at, tl.load(x + (c * height + h) * width + w, mask=at < n), mask=at < n)


def test_offsets_from_a_flat_index(check, rng):
    x = normal(rng, 3, 7, 10)
    check(channels_last, (2,), x, exactly(x.transpose(1, 2, 0)), 3, 7, 10, 210)


@triton.jit
def box(x, to, a, b, c):
    i = tl.program_id(0) * 2 + tl.arange(0, 2)[:, None, None]
    j = tl.program_id(1) * 4 + tl.arange(0, 4)[None, :, None]
    k = tl.program_id(2) * 8 + tl.arange(0, 8)[None, None, :]
    at, live = (i * b + j) * c + k, (i < a) & (j < b) & (k < c)
    programs = tl.num_programs(0) * 100 + tl.num_programs(1) * 10 + tl.num_programs(2)
    tl.store(to + at, tl.load(x + at, mask=live) + programs, mask=live)


def test_three_axes(check, rng):
    x = integers(rng, 0, 99, 3, 10, 27)
    check(box, (2, 3, 4), x, exactly(x + 234), 3, 10, 27)


@triton.jit
def reverse_in_place(x):
    at = tl.arange(0, 512)
    v = tl.load(x + at)
    tl.debug_barrier()
    tl.store(x + (511 - at), v)


def test_load_finishes_before_store(check, rng):
    x = normal(rng, 512)
    check(reverse_in_place, (1,), updated(x, x[::-1], 0))


@triton.jit
def shift_and_swap(x, y):
    at = tl.arange(0, 256)
    a, b = tl.load(x + at), tl.load(y + at)
    tl.debug_barrier()
    tl.store(x + at + 1, b + a)
    tl.store(y + at, a)


def test_loaded_tiles_outlive_stores(check, rng):
    x, y = integers(rng, 0, 999, 257), integers(rng, 0, 999, 256)
    check(shift_and_swap, (1,), updated(x, [x[0], *(x[:-1] + y)]), updated(y, x[:-1]))


@triton.jit
def through_scratch(x, scratch, to):
    at = offsets2(16, 16)
    tl.store(scratch + at, tl.load(x + at) * 2)
    tl.debug_barrier()
    tl.store(to + at, tl.load(scratch + tl.trans(at)))


def test_store_finishes_before_load(check, rng):
    x = normal(rng, 16, 16)
    check(through_scratch, (1,), x, exactly(2 * x), exactly(2 * x.T))


@triton.jit
def choose_pointers(x, y, to):
    at = tl.arange(0, 32)
    whole = tl.where(tl.program_id(0) == 0, x, y)
    mixed = tl.where(at % 3 == 0, x + at, y + 31 - at)
    store_rows(to + tl.program_id(0) * 64, (tl.load(whole + at), tl.load(mixed)))


def test_pointer_selects(check, rng):
    x, y = normal(rng, 2, 32)
    mixed = np.where(np.arange(32) % 3 == 0, x, y[::-1])
    check(choose_pointers, (2,), x, y, exactly([x, mixed, y, mixed]))


@triton.jit
def pointer_table(x, y, table, to):
    POINTER: tl.constexpr = tl.pointer_type(tl.float32)
    tl.store(table, x.to(tl.int64))
    tl.store(table + 1, y.to(tl.int64))
    tl.debug_barrier()
    at = tl.arange(0, 16)
    second = tl.load(table + 1).to(POINTER)
    alternating = (tl.load(table + at % 2) + 4 * at).to(POINTER)
    store_rows(to, (tl.load(second + at), tl.load(alternating)))
    tl.debug_barrier()
    tl.store(table + tl.arange(0, 2), 0)


def test_pointers_kept_as_integers(check, rng):
    x, y = normal(rng, 2, 16)
    check(pointer_table, (1,), x, y, exactly([0, 0], np.int64), exactly([y, np.where(np.arange(16) % 2, y, x)]))


@triton.jit
def other_widths(words, halves, bytes_):
    at = tl.arange(0, 32)
    tl.store(halves + at, tl.load((words + 1).to(tl.pointer_type(tl.int16)) + at))
    tl.store(bytes_ + at, tl.load((words + at).to(tl.pointer_type(tl.int8)) + 2))


def test_pointer_casts(check, rng):
    words = any_integers(rng, np.int32, 32)
    check(other_widths, (1,), words, exactly(words.view(np.int16)[2:34]), exactly(words.view(np.int8)[2::4]))


@triton.jit
def hinted(x, to, start, n):
    tl.assume(n > 0)
    first = tl.multiple_of(start + tl.program_id(0) * 32, 8)
    at = tl.max_contiguous(tl.multiple_of(first + tl.arange(0, 32), 8), 32)
    v = tl.load(x + at, mask=at < n, cache_modifier=".cg", eviction_policy="evict_last")
    v += tl.load(x + tl.max_constancy(at // 8, 8), volatile=True)
    tl.store(to + at - start, v, mask=at < n, cache_modifier=".cs")


@pytest.mark.beyond_triton_compiler("ptxas refuses its mix of hints")
def test_hints_change_nothing(check, rng):
    x = normal(rng, 90)
    check(hinted, (3,), x, exactly((x + x[np.arange(90) // 8])[8:]), 8, 90)


@triton.jit
def normalise_rows(x, to, rows, step_by: tl.constexpr):
    at = tl.arange(0, 1024)
    for _ in range(rows):
        row = tl.load(x + at)
        tl.store(to + at, tl.exp(row) / tl.sum(row))
        if step_by == "bytes":
            x = (x.to(tl.pointer_type(tl.int8)) + 4096).to(x.dtype)
        elif step_by == "tile":
            x += (tl.arange(0, 1) + rows * 256).item()
        else:
            x += 1024
        to += 1024


@pytest.mark.parametrize("step_by", ["elements", "bytes", "tile"])
def test_a_scalar_pointer_that_steps_after_a_long_row(check, rng, step_by):
    """The next row is prefetched, so the step is needed before the loop has come to it."""
    x = rng.random((4, 1024), np.float32)
    want = np.exp(x.astype(float)) / x.sum(1, keepdims=True, dtype=float)
    check(normalise_rows, (1,), x, out(want), 4, step_by=step_by)
