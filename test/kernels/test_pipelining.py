"""Loads that feed dots, as asynchronous copies. Buffers end where the loop's reads do, so a copy too many is caught."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import exactly, integers, out, updated

STAGES = [1, 2, 3, 4, 5]


def small(rng, *shape, dtype=np.float16):
    """Small integers, whose products add up exactly in any order."""
    return integers(rng, -3, 4, *shape).astype(dtype)


def product(a, b):
    return (a.astype(float) @ b.astype(float)).astype(np.float32)


def prefixes(a, b, depth, counts):
    """The product over the first `count` steps of `depth`, for each count."""
    return np.stack([product(a[:, : count * depth], b[: count * depth]) for count in counts])


@triton.jit
def square(x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return x + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def carried_pointers(a, b, c, K, M: tl.constexpr, PRECISION: tl.constexpr):
    """Program `p` runs `p` iterations, with no mask."""
    left = a + tl.arange(0, M)[:, None] * K + tl.arange(0, 32)[None, :]
    right = square(b, 32, 32)
    total = tl.zeros((M, 32), tl.float32)
    for _ in range(tl.program_id(0)):
        total = tl.dot(tl.load(left), tl.load(right), total, input_precision=PRECISION)
        left += 32
        right += 32 * 32
    tl.store(square(c + tl.program_id(0) * M * 32, M, 32), total)


@pytest.mark.parametrize("stages", STAGES)
@pytest.mark.parametrize(("dtype", "rows", "precision"), [("f2", 64, "tf32"), ("f4", 16, "ieee"), ("f4", 64, "tf32")])
def test_every_trip_count(check, rng, stages, dtype, rows, precision):
    a, b = small(rng, rows, 7 * 32, dtype=dtype), small(rng, 7 * 32, 32, dtype=dtype)
    want = exactly(prefixes(a, b, 32, range(8)))
    check(carried_pointers, (8,), a, b, want, 7 * 32, M=rows, PRECISION=precision, num_stages=stages)


@triton.jit
def views(a, b, c, M, K):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [64, 32])
    right = tl.make_tensor_descriptor(b, [K, 128], [128, 1], [32, 128])
    total = tl.zeros((64, 128), tl.float32)
    for k in range(0, tl.program_id(0) * 32, 32):
        total = tl.dot(left.load([0, k]), right.load([k, 0]), total)
    result = tl.make_tensor_descriptor(c, [12, M, 128], [M * 128, 128, 1], [1, 64, 128])
    result.store([tl.program_id(0), 0, 0], total.to(tl.float16)[None])


@pytest.mark.parametrize("stages", STAGES)
def test_every_trip_count_through_views(check, rng, stages):
    a, b = small(rng, 50, 336), small(rng, 336, 128)
    check(
        views,
        (12,),
        a,
        b,
        exactly(prefixes(a, b, 32, range(12)), np.float16),
        50,
        336,
        capability=90,
        num_stages=stages,
    )


@triton.jit
def counted(a, b, c, start, stop, step):
    total = tl.zeros((64, 16), tl.float32)
    for i in range(start, stop, step):
        at = (i - start) // step
        total = tl.dot(tl.load(square(a + at * 1024, 64, 16)), tl.load(square(b + at * 256, 16, 16)), total)
    tl.store(square(c, 64, 16), total)


@pytest.mark.parametrize(
    ("start", "stop", "step"), [(2**31 - 22, 2**31 - 2, 7), (-(2**30), 2**29 + 1, 2**29), (9, -9, 3)]
)
def test_the_counter_goes_no_further_than_in_the_loop(check, rng, start, stop, step):
    count = len(range(start, stop, step))
    a, b = small(rng, max(count, 1), 64, 16), small(rng, max(count, 1), 16, 16)
    want = product(a[:count], b[:count]).sum(0)
    check(counted, (1,), a, b, exactly(want), start, stop, step, num_stages=5)


@triton.jit
def paged(a, b, pages, c, count):
    """The address of one tile is loaded, and the mask of the other is carried."""
    total = tl.zeros((64, 16), tl.float32)
    live = tl.arange(0, 64) < 60
    for i in range(count):
        left = tl.load(square(a, 64, 16), mask=live[:, None], other=0.0)
        total = tl.dot(left, tl.load(square(b + tl.load(pages + i) * 256, 16, 16)), total)
        live &= tl.arange(0, 64) % (i + 2) != 0
    tl.store(square(c, 64, 16), total)


@pytest.mark.parametrize("stages", [2, 4])
def test_loaded_addresses_and_carried_masks(check, rng, stages):
    a, b, pages = small(rng, 60, 16), small(rng, 4, 16, 16), integers(rng, 0, 4, 6)
    want, left = np.zeros((64, 16), np.float32), np.pad(a, ((0, 4), (0, 0)))
    for i, page in enumerate(pages):
        want += product(left, b[page])
        left[:: i + 2] = 0
    check(paged, (1,), a, b, pages, exactly(want), 6, num_stages=stages)


@triton.jit
def chained(x, w, count):
    for i in range(count):
        tile = tl.dot(tl.load(square(x + i * 1024, 64, 16)), tl.load(square(w + i * 256, 16, 16)))
        tl.store(square(x + (i + 1) * 1024, 64, 16), tile.to(tl.float16))


@pytest.mark.beyond_triton_compiler("it pipelines a load past the store that it reads")
def test_a_load_stays_below_the_store_that_it_reads(check, rng):
    x = small(rng, 6, 64, 16)
    w = np.stack([rng.permutation(np.eye(16, dtype=np.float16)) for _ in range(5)])
    want = x.copy()
    for i in range(5):
        want[i + 1] = want[i] @ w[i]
    check(chained, (1,), updated(x, want, 0), w, 5, num_stages=3)


@triton.jit
def persistent(a, b, c, tiles, K):
    """Tile `t` takes `t` steps. Each load of the right operand serves two dots, one of them transposed."""
    left = tl.make_tensor_descriptor(a, [tiles * 64, K], [K, 1], [64, 32])
    right = tl.make_tensor_descriptor(b, [K, 32], [32, 1], [32, 32])
    result = tl.make_tensor_descriptor(c, [tiles * 64, 32], [32, 1], [64, 32])
    for tile in range(tiles):
        plain, turned = tl.dot(left.load([tile * 64, 0]), right.load([0, 0])), tl.zeros((64, 32), tl.float32)
        for k in range(0, tile * 32, 32):
            x, y = left.load([tile * 64, k]), right.load([k, 0])
            plain, turned = tl.dot(x, y, plain), tl.dot(x, y.T, turned)
        result.store([tile * 64, 0], (plain - turned).to(tl.float16))


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_nested_loops_and_several_dots(check, rng, stages):
    a, b = small(rng, 6, 64, 160), small(rng, 160, 32)
    skew = b - b.reshape(5, 32, 32).swapaxes(1, 2).reshape(160, 32)
    want = [product(a[t, :, :32], b[:32]) + product(a[t, :, : t * 32], skew[: t * 32]) for t in range(6)]
    check(persistent, (1,), a, b, exactly(np.stack(want), np.float16), 6, 160, capability=90, num_stages=stages)


@triton.jit
def attention(q, k, v, o, length, first):
    """Each head has descriptors of its own. Keys go by descriptor and values by pointer."""
    head = (first + tl.program_id(1)) * length * 32
    query = tl.make_tensor_descriptor(q + head, [length, 32], [32, 1], [64, 32]).load([tl.program_id(0) * 64, 0])
    keys = tl.make_tensor_descriptor(k + head, [length, 32], [32, 1], [32, 32])
    top, mass = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 32), tl.float32)
    for start in range(0, length, 32):
        live = start + tl.arange(0, 32) < length
        logits = tl.where(live[None, :], tl.dot(query, keys.load([start, 0]).T) / 16, -float("inf"))
        new_top = tl.maximum(top, tl.max(logits, 1))
        weight, decay = tl.exp(logits - new_top[:, None]), tl.exp(top - new_top)
        value = tl.load(square(v + head + start * 32, 32, 32), mask=live[:, None], other=0.0)
        total = tl.dot(weight.to(tl.float16), value, total * decay[:, None])
        mass, top = mass * decay + tl.sum(weight, 1), new_top
    result = tl.make_tensor_descriptor(o + head, [length, 32], [32, 1], [64, 32])
    result.store([tl.program_id(0) * 64, 0], (total / mass[:, None]).to(tl.float16))


@pytest.mark.parametrize("stages", STAGES)
def test_attention_with_a_descriptor_for_each_head(check, rng, stages):
    q, k, v = (small(rng, 2, 170, 32) for _ in range(3))
    weight = np.exp(q.astype(float) @ k.astype(float).swapaxes(1, 2) / 16)
    want = weight / weight.sum(2, keepdims=True) @ v
    check(attention, (3, 2), q, k, v, out(want, np.float16, 5e-3), 170, 0, capability=90, num_stages=stages)


@triton.jit
def at_offset(a, b, c, rows, row, skip, ROWS: tl.constexpr):
    """The base goes up by a number that the host knows, and down by one that it does not."""
    base = a + skip * 16 - tl.program_id(0) * 16
    left = tl.make_tensor_descriptor(base, [rows, 16], [16, 1], [ROWS, 16]).load([row, 0])
    right = tl.make_tensor_descriptor(b + skip * 16, [16, 16], [16, 1], [16, 16]).load([0, 0])
    tl.store(square(c + tl.program_id(0) * ROWS * 16, ROWS, 16), tl.dot(left, right))


@pytest.mark.beyond_triton_compiler("it takes no empty view")
@pytest.mark.parametrize(
    ("rows", "row", "tile"), [(40, -9, 64), (0, 0, 64), (-5, 0, 64), (40, 2**31 - 8, 64), (300, 3, 512)]
)
def test_edges_of_views(check, rng, rows, row, tile):
    a, b = small(rng, max(rows, 0) + 1, 16), small(rng, 17, 16)
    places = row + np.arange(tile)
    inside = (places >= 0) & (places < rows)
    lefts = [np.where(inside[:, None], a[np.where(inside, places + 1 - program, 0)], 0) for program in range(2)]
    check(at_offset, (2,), a, b, exactly(product(np.stack(lefts), b[1:])), rows, row, 1, ROWS=tile, capability=90)


@triton.jit
def write_at(a, b, c, rows, columns, row):
    total = tl.dot(tl.load(square(a, 64, 16)), tl.load(square(b, 16, 64))).to(tl.float16)
    tl.make_tensor_descriptor(c, [rows, columns], [64, 1], [64, 64]).store([row, 0], total)


@pytest.mark.also_on("interp:sm_90")
@pytest.mark.beyond_triton_compiler("the hardware takes no negative coordinate, and clips only to 16 bytes")
@pytest.mark.parametrize(("rows", "columns", "row"), [(50, 48, 7), (50, 48, -7), (50, 43, 7), (0, 48, 0)])
def test_writes_are_clipped_exactly(check, rng, rows, columns, row):
    a, b, before = small(rng, 64, 16), small(rng, 16, 64), small(rng, 80, 64)
    want = before.copy()
    places = np.arange(max(row, 0), min(row + 64, rows))
    want[places, :columns] = product(a, b)[places - row, :columns]
    check(write_at, (1,), a, b, updated(before, want, 0), rows, columns, row, capability=90)


@triton.jit
def quantised(a, b, scales, c, count):
    total = tl.zeros((64, 64), tl.float32)
    weights = tl.make_tensor_descriptor(b, [count * 32, 64], [64, 1], [32, 64])
    for i in range(count):
        left = tl.load(square(a + i * 2048, 64, 32)).to(tl.float16)
        scale = tl.load(scales + i * 64 + tl.arange(0, 64))
        total = tl.dot(left, (weights.load([i * 32, 0]) * scale[None, :]).to(tl.float16), total)
    tl.store(square(c, 64, 64), total)


@pytest.mark.also_on("interp:sm_90")
@pytest.mark.parametrize("stages", [1, 2, 4])
def test_factors_that_are_computed_from_loads(check, rng, stages):
    a, b = small(rng, 5, 64, 32, dtype=np.float32), small(rng, 5, 32, 64, dtype=np.int8)
    scales = small(rng, 5, 1, 64, dtype=np.float32)
    check(quantised, (1,), a, b, scales, exactly(product(a, b * scales).sum(0)), 5, capability=90, num_stages=stages)
