"""Reductions, scans, sorting and the other functions of `tegula.language.standard`."""

import numpy as np
import pytest
from tiles import assert_same, check, evaluate

import tegula
import tegula.language as tl

on_interp = pytest.mark.parametrize("device", ["interp"], indirect=True)


def test_reductions_along_each_axis(device, rng):
    x = rng.integers(-4, 4, (3, 5, 6), dtype=np.int32)
    cases = []
    for axis, keep in [(None, False), (None, True), (0, False), (1, True), (-1, False)]:
        references = {
            tl.sum: np.sum,
            tl.max: np.max,
            tl.min: np.min,
            tl.argmax: np.argmax,
            tl.argmin: np.argmin,
            tl.xor_sum: np.bitwise_xor.reduce,
            tl.reduce_or: np.bitwise_or.reduce,
        }
        for function, reference in references.items():
            want = reference(x, axis=axis, keepdims=keep).astype(np.int32)
            cases.append((lambda x, f=function, axis=axis, keep=keep: f(x, axis, keep_dims=keep), want))
    check(cases, x)


def test_scans_flips_and_interleaving(device, rng):
    x = rng.integers(-2, 3, (5, 7)).astype(np.float32) + 0.5
    cases = [
        (lambda x: x.cumsum(), x.cumsum(0)),
        (lambda x: tl.cumsum(x, 1, reverse=True), x[:, ::-1].cumsum(1)[:, ::-1]),
        (lambda x: x.cumprod(-1), x.cumprod(1)),
        (lambda x: tl.cumprod(x, 0, True, tl.float64), x[::-1].cumprod(0, np.float64)[::-1]),
        (lambda x: x.flip(), x[:, ::-1]),
        (lambda x: tl.flip(x, -2), x[::-1]),
        (lambda x: tl.interleave(x, -x), np.stack([x, -x], -1).reshape(5, 14)),
        (lambda x: tl.interleave(1, 2), np.int32([1, 2])),
        (lambda x: tl.zeros_like(x), np.zeros_like(x)),
        (lambda x: tl.zeros((3,), tl.uint8), np.zeros(3, np.uint8)),
    ]
    check(cases, x)


@on_interp
@pytest.mark.parametrize(
    "source, summed, widened",
    [
        (bool, np.uint32, np.int32),
        (np.int8, np.int32, np.int32),
        (np.uint8, np.uint32, np.int32),
        (np.uint32, np.uint32, np.uint32),
        (np.int64, np.int64, np.int64),
        (np.float16, np.float16, np.float32),
        (np.float64, np.float64, np.float64),
    ],
)
def test_result_types(device, source, summed, widened):
    x = np.array([100, -3, 0, 120, 100]).astype(source)
    cases = [
        (tl.sum, x.sum(dtype=summed)),
        (tl.cumsum, x.cumsum(dtype=summed)),
        (lambda x: tl.sum(x, dtype=tl.float64), x.sum(dtype=np.float64)),
        (tl.max, x.max().astype(widened)),
        (tl.min, x.min().astype(widened)),
        (lambda x: tl.max(x, 0, return_indices=True)[0], x.max()),
        (lambda x: tl.min(x, 0, return_indices=True)[1], np.int32(x.argmin())),
    ]
    check(cases, x)


def test_sums_of_half_floats_do_not_stall(device):
    ones = np.ones(3000, np.float16)
    cases = [
        (tl.sum, np.float16(3000)),
        (tl.cumsum, np.arange(1, 3001).astype(np.float16)),
        (lambda x: tl.sum(x.to(tl.bfloat16)).to(tl.float32), np.float32(3008)),
    ]
    check(cases, ones)


def test_nan_loses_to_any_number_and_ties_go_left(device):
    x = np.full((4, 70), np.nan, np.float32)
    x[0, [3, 40, 69]], x[1, [5, 68]], x[2] = [1, 2, 2], -np.inf, 7
    cases = [
        (lambda x: x.max(1), np.float32([2, -np.inf, 7, np.nan])),
        (lambda x: x.min(1, return_indices=True)[0], np.float32([1, -np.inf, 7, np.nan])),
        (lambda x: x.argmax(1), np.int32([40, 5, 0, 0])),
        (lambda x: x.argmin(1, tie_break_left=False), np.int32([3, 5, 0, 0])),
    ]
    check(cases, x)


def test_sigmoid_and_softmax(device, rng):
    x = (rng.standard_normal((6, 11)) * 5 + 200).astype(np.float32)
    down, across, logistic = evaluate(lambda x: [x.softmax(), tl.softmax(x, 1), ((x - 200) * 20).sigmoid()], x)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(down, powers / powers.sum(0), rtol=1e-5)
    np.testing.assert_allclose(across, powers / powers.sum(1, keepdims=True), rtol=1e-5)
    np.testing.assert_allclose(logistic, 1 / (1 + (np.exp(200) / powers) ** 20), rtol=1e-4, atol=1e-37)


@on_interp
def test_swizzle_walks_bands_by_column(device):
    i, j = np.indices((7, 5), np.int32)
    rows, columns = evaluate(lambda i, j: tl.swizzle2d(i, j, 7, 5, 3), i, j)
    walk = sorted(np.ndindex(7, 5), key=lambda cell: (cell[0] // 3, cell[1], cell[0]))
    assert list(zip(rows.flat, columns.flat, strict=True)) == walk


@on_interp
def test_cdiv_of_constants_is_a_constant(device):
    x = np.arange(9, dtype=np.int32)
    check([(lambda x: x.cdiv(4), -(-x // 4)), (lambda x: tl.arange(0, tl.cdiv(9, 4)), x[:3])], x)
    assert tl.standard._log2(tl.constexpr(64)) == 6


@pytest.mark.parametrize("shape", [(2,), (3, 7), (16, 64), (1000,)], ids=str)
def test_sort(device, rng, shape):
    x = rng.standard_normal(shape, np.float32).round(1) + 0
    k = min(5, shape[-1])
    check([(tl.sort, np.sort(x)), (lambda x: tl.topk(x, k), np.sort(x)[..., ::-1][..., :k])], x)


@pytest.mark.parametrize("device", ["interp", "sim"], indirect=True)
def test_sort_along_each_axis(device, rng):
    x = rng.integers(-9, 9, (3, 6, 1, 4), dtype=np.int32)
    cases = [(lambda x, axis=axis: x.sort(axis), np.sort(x, axis)) for axis in range(4)]
    cases += [(lambda x, k=k: tl.topk(x, k, 1, descending=False), np.sort(x, 1)[:, :k]) for k in (1, 2, 3, 6)]
    check(cases, x)


@on_interp
def test_every_length_and_count(device, rng):
    x = rng.permutation(18).astype(np.int32)
    pairs = [(size, k) for size in range(1, 19) for k in {1, 2, 3, 5, 8, size} if k <= size]
    check([(lambda x, n=n, k=k: tl.topk(x[:n], k), np.sort(x[:n])[::-1][:k]) for n, k in pairs], x)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.uint32, np.int64])
def test_sort_integers_at_their_limits(device, rng, dtype):
    limits = [0, 1] if dtype is bool else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x = rng.permutation(np.array([*limits, *limits, 0, 1, 5], dtype))
    check([(tl.sort, np.sort(x)), (lambda x: tl.sort(x, descending=True), np.sort(x)[::-1])], x)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_sort_keeps_every_bit(device, rng, dtype):
    bits, tiny = f"u{np.dtype(dtype).itemsize}", np.finfo(dtype).smallest_subnormal
    numbers = np.array([-np.inf, -2, -tiny, -0.0, -0.0, 0, tiny, 1, np.inf], dtype)
    nans = np.append(np.array([np.nan, -np.nan], dtype).view(bits), np.array([np.iinfo(bits).max], bits)).view(dtype)
    x = rng.permutation(np.append(numbers, nans))
    rising, falling = evaluate(lambda x: [tl.sort(x), tl.sort(x, descending=True)], x)
    assert_same(rising[:9], numbers)
    assert sorted(rising[9:].view(bits)) == sorted(nans.view(bits))
    assert_same(falling[::-1].view(bits), rising.view(bits))


@tegula.jit
def sort_rows(x, rows):
    for row in range(rows):
        at = x + row * 12 + tl.arange(0, 12)
        if row % 2 == 0:
            tl.store(at, tl.load(at).to(tl.bfloat16).sort())


def test_sort_inside_control_flow(device, rng):
    x = rng.integers(-99, 99, (3, 12)).astype(np.float32)
    want = np.array([np.sort(x[0]), x[1], np.sort(x[2])])
    sort_rows[(1,)](x, 3)
    assert_same(x, want)


def test_bitonic_merge(device):
    x = np.roll(np.float32([1, 4, 6, 9, 8, 5, 3, 2]), 3)
    cases = [
        (tl.bitonic_merge, np.sort(x)),
        (lambda x: tl.bitonic_merge(x, descending=True), np.sort(x)[::-1]),
        (lambda x: tl.bitonic_merge(x[:7]), np.sort(x[:7])),
    ]
    check(cases, x)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda x: tl.topk(x, 5), "`k` must be from 1 to the length of the axis, 4, not 5"),
        (lambda x: tl.topk(x, x.argmax(0)), "`k` must be an integer that is known at compile time"),
        (lambda x: tl.sort(x, 1), "there is no axis 1"),
        (lambda x: tl.argmax(x, -2), "there is no axis -2"),
        (tl.xor_sum, "applies to integers, not to fp32"),
        (lambda x: tl.sum(x, dtype="float32"), "must be a type"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(tegula.errors.CompilationError, match=message):
        evaluate(function, np.zeros(4, np.float32))
