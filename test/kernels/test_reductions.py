"""Reductions and scans, and the normalising kernels built on them."""

import itertools

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, exactly, integers, normal, out
from scipy import special
from tiles import offsets2, offsets3, store_flat, store_rows


@triton.jit
def bias_gelu(x, bias, to, cols):
    col = tl.program_id(0) * 512 + tl.arange(0, 512)
    at = tl.program_id(1) * cols + col
    v = tl.load(x + at, mask=col < cols) + tl.load(bias + col, mask=col < cols)
    tl.store(to + at, 0.5 * v * (1 + tl.erf(v * 0.7071067811865476)), mask=col < cols)


def test_bias_gelu(check, rng):
    x, bias = normal(rng, 3, 1037), normal(rng, 1037)
    v = x.astype(float) + bias
    check(bias_gelu, (3, 3), x, bias, out(v * special.ndtr(v)), 1037)


@triton.jit
def softmax(x, to, rows, cols):
    col = tl.arange(0, 1024)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        v = tl.load(x + row * cols + col, mask=col < cols, other=-float("inf"))
        e = tl.exp(v - tl.max(v, 0))
        tl.store(to + row * cols + col, e / tl.sum(e, 0), mask=col < cols)


def test_persistent_softmax(check, rng):
    x = 5 * normal(rng, 7, 781)
    check(softmax, (3,), x, out(special.softmax(x.astype(float), 1)), 7, 781)


@triton.jit
def layer_norm(x, scale, shift, to, cols, eps):
    col = tl.arange(0, 512)
    live, at = col < cols, tl.program_id(0) * cols + col
    v = tl.load(x + at, mask=live, other=0.0).to(tl.float32)
    centred = tl.where(live, v - tl.sum(v, 0) / cols, 0.0)
    unit = centred * tl.rsqrt(tl.sum(centred * centred, 0) / cols + eps)
    tl.store(to + at, unit * tl.load(scale + col, mask=live) + tl.load(shift + col, mask=live), mask=live)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_layer_norm(check, rng, dtype):
    x, (scale, shift) = normal(rng, 4, 333, dtype=dtype) + 3, normal(rng, 2, 333, dtype=dtype)
    v = x.astype(float)
    want = (v - v.mean(1, keepdims=True)) / np.sqrt(v.var(1, keepdims=True) + 1e-5) * scale + shift
    check(layer_norm, (4,), x, scale, shift, out(want, dtype), 333, 1e-5)


@triton.jit
def cross_entropy(logits, labels, loss, classes):
    row = logits + tl.program_id(0) * classes
    top, mass = -float("inf"), 0.0
    for start in range(0, classes, 64):
        col = start + tl.arange(0, 64)
        v = tl.load(row + col, mask=col < classes, other=-float("inf"))
        new_top = tl.maximum(top, tl.max(v))
        mass = mass * tl.exp(top - new_top) + tl.sum(tl.exp(v - new_top))
        top = new_top
    tl.store(loss + tl.program_id(0), top + tl.log(mass) - tl.load(row + tl.load(labels + tl.program_id(0))))


def test_online_cross_entropy(check, rng):
    logits, labels = 3 * normal(rng, 5, 150), integers(rng, 0, 150, 5, dtype=np.int64)
    check(cross_entropy, (5,), logits, labels, out(-special.log_softmax(logits, 1)[range(5), labels]), 150)


@triton.jit
def reduce_box(x, to, AXIS: tl.constexpr):
    v = tl.load(x + offsets3(4, 8, 32))
    store_rows(to, (tl.sum(v, AXIS), tl.min(v, AXIS), tl.max(v, AXIS, keep_dims=True)))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_each_axis(check, rng, dtype, axis):
    x = integers(rng, -50, 50, 4, 8, 32).astype(dtype)
    check(reduce_box, (1,), x, exactly([x.sum(axis), x.min(axis), x.max(axis)], np.float64), AXIS=axis)


@triton.jit
def both(a, b):
    return a & b


@triton.jit
def times(a, b):
    return a * b


@triton.jit
def to_scalars(x, to):
    v = tl.load(x + offsets2(8, 16))
    tl.store(to, tl.xor_sum(v))
    tl.store(to + 1, tl.reduce(v | 1, None, times))
    tl.store(to + 2, tl.reduce_or(v & 0x1111, None))
    tl.store(to + 3, tl.reduce(v != 0, None, both))
    tl.store(to + 4, tl.sum(v > 0))
    tl.store(to + 5, tl.sum(tl.load(x + tl.arange(0, 1)), 0))


def test_whole_tile_to_scalar(check, rng):
    x = any_integers(rng, np.int32, 128)
    want = [np.bitwise_xor.reduce(x), (x | 1).prod(dtype=np.int32), 0x1111, x.all(), (x > 0).sum(), x[0]]
    check(to_scalars, (1,), x, exactly(want, np.int32))


@triton.jit
def extreme_places(x, to, AXIS: tl.constexpr):
    v = tl.load(x + offsets2(16, 128))
    top, place = tl.max(v, AXIS, return_indices=True)
    store_rows(to, (tl.argmin(v, AXIS), place, top))


@pytest.mark.parametrize("axis", range(2))
def test_first_extreme_among_ties(check, rng, axis):
    x = integers(rng, -9, -4, 16, 128).astype(np.float32)
    check(extreme_places, (1,), x, exactly([x.argmin(axis), x.argmax(axis), x.max(axis)], np.int32), AXIS=axis)


@triton.jit
def merge_moments(mean_a, square_a, count_a, mean_b, square_b, count_b):
    count, gap = count_a + count_b, mean_b - mean_a
    share = tl.where(count == 0, 0.0, count_b / count)
    return mean_a + gap * share, square_a + square_b + gap * gap * count_a * share, count


@triton.jit
def welford(x, to, cols):
    col = tl.arange(0, 64)[None, :]
    v = tl.load(x + tl.arange(0, 4)[:, None] * cols + col, mask=col < cols, other=0.0)
    ones = tl.broadcast_to(col < cols, (4, 64)).to(tl.float32)
    mean, square, count = tl.reduce((v, tl.zeros_like(v), ones), 1, merge_moments)
    store_rows(to, (mean, square / count))


def test_welford(check, rng):
    x = normal(rng, 4, 50) + 2
    check(welford, (1,), x, out([x.mean(1, dtype=float), x.var(1, dtype=float)]), 50)


@triton.jit
def larger_in_size(a, b):
    if tl.abs(a) > tl.abs(b):
        return a
    return b


@triton.jit
def largest_in_size(x, to):
    store_flat(to, tl.reduce(tl.load(x + offsets2(8, 32)), 1, larger_in_size))


def test_combiner_with_early_return(check, rng):
    x = normal(rng, 8, 32)
    check(largest_in_size, (1,), x, exactly(x[range(8), abs(x).argmax(1)]))


@triton.jit
def running_sum(x, to, cols):
    carry = 0
    for start in range(0, cols, 256):
        col = start + tl.arange(0, 256)
        at = tl.program_id(0) * cols + col
        v = tl.load(x + at, mask=col < cols, other=0)
        tl.store(to + at, carry + tl.cumsum(v, 0), mask=col < cols)
        carry += tl.sum(v, 0)


def test_running_sum(check, rng):
    x = integers(rng, -99, 99, 3, 700)
    check(running_sum, (3,), x, exactly(x.cumsum(1), np.int32), 700)


@triton.jit
def scan_box(x, to, AXIS: tl.constexpr):
    v = tl.load(x + offsets3(4, 8, 16))
    store_rows(to, (tl.cumsum(v, AXIS), tl.cumsum(v, AXIS, reverse=True), tl.cumprod(v, AXIS)))


@pytest.mark.parametrize(("axis", "dtype"), [(0, np.float32), (1, np.float64), (2, np.float32)])
def test_scan_each_axis(check, rng, axis, dtype):
    x = rng.uniform(0.5, 1.5, (4, 8, 16)).astype(dtype)
    want = [x.cumsum(axis), np.flip(np.flip(x, axis).cumsum(axis), axis), x.cumprod(axis)]
    check(scan_box, (1,), x, out(want, dtype), AXIS=axis)


@triton.jit
def compose(gain_a, bias_a, gain_b, bias_b):
    return gain_a * gain_b, bias_a * gain_b + bias_b


@triton.jit
def recurrence(gains, biases, to, REVERSE: tl.constexpr):
    at = offsets2(2, 256)
    _, state = tl.associative_scan((tl.load(gains + at), tl.load(biases + at)), 1, compose, reverse=REVERSE)
    tl.store(to + at, state)


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_that_does_not_commute(check, rng, reverse):
    gains, biases = rng.uniform(0.5, 1, (2, 256)).astype(np.float32), normal(rng, 2, 256)
    order = slice(None, None, -1 if reverse else 1)
    steps = zip(gains.T[order], biases.T[order], strict=True)
    states = list(itertools.accumulate(steps, lambda state, step: state * step[0] + step[1], initial=np.zeros(2)))
    check(recurrence, (1,), gains, biases, out(np.transpose(states[1:][order])), REVERSE=reverse)


@triton.jit
def continue_segment(sum_a, starts_a, sum_b, starts_b):
    return tl.where(starts_b, sum_b, sum_a + sum_b), starts_a | starts_b


@triton.jit
def segmented_sum(x, starts, to):
    at = tl.arange(0, 128)
    sums, _ = tl.associative_scan((tl.load(x + at), tl.load(starts + at)), 0, continue_segment)
    tl.store(to + at, sums)


def test_scan_of_mixed_types(check, rng):
    x, starts = integers(rng, 0, 99, 128, dtype=np.int64), rng.random(128) < 0.1
    want = np.concatenate([part.cumsum() for part in np.split(x, np.flatnonzero(starts))])
    check(segmented_sum, (1,), x, starts, exactly(want))


@triton.jit
def compact(x, to):
    v = tl.load(x + tl.arange(0, 128))
    tl.store(to + tl.cumsum((v > 0).to(tl.int32), 0) - 1, v, mask=v > 0)


def test_stream_compaction(check, rng):
    x = normal(rng, 128)
    check(compact, (1,), x, exactly(x[x > 0]))


@triton.jit
def histogram(x, to, n):
    at = tl.arange(0, 256)
    v = tl.load(x + at)
    store_rows(to, (tl.histogram(v, 16), tl.histogram(v, 16, mask=at < n)))


def test_histogram(check, rng):
    x = integers(rng, 0, 16, 256)
    check(histogram, (1,), x, exactly([np.bincount(x), np.bincount(x[:99], minlength=16)], np.int32), 99)
