"""Reductions and scans with the user's functions, maps, histograms and matrix products."""

import numpy as np
import pytest
from tiles import Plain, check, refusal

import tegula
import tegula.language as tl


@tegula.jit
def first_largest(x, i, y, j):
    if (x > y) | (x == y) & (i < j):
        return x, i
    return y, j


@tegula.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift


def recurrence(scales, shifts):
    totals = [0]
    for scale, shift in zip(scales, shifts, strict=True):
        totals.append(totals[-1] * scale + shift)
    return totals[1:]


def test_reduce_and_scan(device, rng):
    x, places = rng.integers(-2, 3, (3, 5, 7), np.int32), np.broadcast_to(np.arange(7, dtype=np.int32), (3, 5, 7))
    cases = [
        (lambda x, _: tl.reduce(x, -2, tl.add), x.sum(1)),
        (lambda x, _: x.reduce(0, tl.maximum, keep_dims=True), x.max(0, keepdims=True)),
        (lambda x, _: tl.reduce(x, None, tl.add), x.sum()),
        (lambda x, _: tl.reduce(x, None, tl.minimum, keep_dims=True), x.min(keepdims=True)),
        (lambda x, _: tl.reduce(x[0, 0, 0], None, tl.add), x[0, 0, 0]),
        (lambda x, i: tl.reduce((x, i), 2, first_largest)[1], x.argmax(2)),
        (lambda x, _: tl.associative_scan(x, 1, tl.add, reverse=True), x[:, ::-1].cumsum(1)[:, ::-1]),
        (lambda x, i: tl.associative_scan((x[0, 0], i[0, 0]), 0, compose)[1], recurrence(x[0, 0], range(7))),
    ]
    check(cases, x, places, typed=False)


@tegula.jit
def divide_or_keep(x, y):
    if y == 0:
        return x, False
    tl.assume(y > 0)
    return x // y, True


def test_map_and_histogram(device, rng):
    x, y = rng.integers(0, 12, (3, 10), np.int16), rng.integers(0, 3, 10, np.int16)
    cases = [
        (lambda x, y: tl.map_elementwise(divide_or_keep, x, y)[0], x // np.maximum(y, 1)),
        (lambda x, y: tl.map_elementwise(divide_or_keep, 5, y)[1], y != 0),
        (lambda x, y: tl.map_elementwise(lambda each: each + y[3], x), x + y[3]),
        (lambda x, y: tl.map_elementwise(tl.add, x[0, 0], 1), x[0, 0] + 1),
        (lambda x, y: tl.map_elementwise(lambda a, b, c, d: (a + c, b + d, a * c, b * d), x, y, pack=2)[1], x * y),
        (lambda x, _: tl.map_elementwise(lambda a, b, c: (-a, -b, -c), x, pack=3), -x),
        (lambda x, _: tl.histogram(x[0], 9), np.bincount(x[0], minlength=9)[:9]),
        (lambda x, y: x.histogram(12, mask=y > 0), np.bincount(x[:, y > 0].ravel(), minlength=12)),
    ]
    check(cases, x, y, typed=False)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.float64])
def test_dot(device, rng, dtype):
    a, b = rng.integers(-5, 5, (2, 2, 5, 7)).astype(dtype), rng.integers(-5, 5, (2, 2, 7, 3)).astype(dtype)
    product = a.astype(float) @ b
    cases = [
        (lambda a, b: tl.dot(a, b), product),
        (lambda a, b: tl.dot(a[0], b[0], tl.dot(a[1], b[1], allow_tf32=False)), product.sum(0)),
        (lambda a, b: tl.dot(a[0, 0, :1], b[0, 0], input_precision="ieee"), product[0, 0, :1]),
    ]
    check(cases, a, b, typed=False)


def test_the_type_that_dot_sums_in(device):
    x = np.full((16, 16), 3, np.float16)
    cases = [
        (lambda x: tl.dot(x, x, out_dtype=tl.float16).to(tl.int16, bitcast=True), (x @ x).view(np.int16)),
        (lambda x: tl.dot(x, x, x).to(tl.int16, bitcast=True), (x @ x + x).view(np.int16)),
        (lambda x: tl.dot(x.to(tl.bfloat16), x.to(tl.bfloat16)) + 0.01, (x @ x).astype(np.float32) + 0.01),
    ]
    check(cases, x, typed=False)


@pytest.mark.parametrize(
    ("keywords", "default", "may_round"),
    [
        ({}, "", True),
        ({}, "ieee", False),
        ({"input_precision": "TF32"}, "ieee", True),
        ({"input_precision": "tf32x3"}, "", False),
        ({"allow_tf32": False}, "", False),
    ],
)
def test_only_tf32_lets_factors_be_rounded(monkeypatch, keywords, default, may_round):
    monkeypatch.setenv("TRITON_F32_DEFAULT", default)

    @tegula.jit
    def square(x, PRODUCT: tl.constexpr):
        tl.store(x, PRODUCT(tl.load(x).reshape(1, 1)).item())

    compiled = square.warmup(np.zeros(1, np.float32), Plain(lambda x: tl.dot(x, x, **keywords)), grid=(1,))
    assert ("precision tf32" in str(compiled._module)) == may_round


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: tl.reduce(x, 2, tl.add), "no axis 2 in a tensor of rank 2"),
        (lambda x: tl.reduce(x, 0, "sum"), "expected a function"),
        (lambda x: tl.reduce((x, x.T), 0, compose), "tensors of one shape"),
        (lambda x: tl.reduce((x, x), 0, lambda a, b, c, d: a), "one value for each of the 2 tensors"),
        (lambda x: tl.reduce(x, 0, lambda a, b: a > b), "takes fp32, so it must return that and not int1"),
        (lambda x: tl.associative_scan(x, 0, lambda a, b: x), "must return that and not fp32[4, 6]"),
        (lambda x: tl.reduce(x, 0, lambda a, b: tl.debug_barrier() or a), "a combining function can only compute"),
        (lambda x: tl.map_elementwise(lambda a: x, x), "must return scalars"),
        (lambda x: tl.histogram(x, 4), "a tile of integers"),
        (lambda x: tl.dot(x, x), "[..., M, K] and [..., K, N], not [4, 6] and [4, 6]"),
        (lambda x: tl.dot(x, x[0]), "not [4, 6] and [6]"),
        (lambda x: tl.dot(x, x.T.to(tl.float16)), "not fp32 and fp16"),
        (lambda x: tl.dot(x, x.T, x), "must be fp32[4, 4], not fp32[4, 6]"),
        (lambda x: tl.dot(x, x.T, out_dtype=tl.bfloat16), "cannot sum fp32 in bf16"),
        (lambda x: tl.dot(x, x.T, input_precision="ieee", allow_tf32=True), "but not both"),
        (lambda x: tl.dot(x, x.T, input_precision="best"), "must be one of 'tf32'"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    assert message in refusal(mistake)
