"""Joins, pads, strided views, patterns and scans."""

from functools import partial

import numpy as np
import pytest
from cases import check, check_gradient
from numpy.lib.stride_tricks import sliding_window_view

import tegula

RNG = np.random.default_rng(0)
MATRIX, OTHER = RNG.standard_normal((2, 4, 3))

# Each is our function, and NumPy's.
OPS = {
    "concat": (lambda x: tegula.concat([x, x[:0], x[:1], x]), lambda x: np.concat([x, x[:1], x])),
    "concat last": (lambda x: tegula.concat([x[:, 1:], x], axis=-1), lambda x: np.concat([x[:, 1:], x], axis=-1)),
    "stack": (lambda x: tegula.stack([x, -x], axis=1), lambda x: np.stack([x, -x], axis=1)),
    "pad": (
        lambda x: tegula.pad(x, [(1, 2), (-1, 1)], constant_values=2.5),
        lambda x: np.pad(x[:, 1:], [(1, 2), (0, 1)], constant_values=2.5),
    ),
    "reflect": (lambda x: tegula.pad(x, (9, 2), mode="reflect"), lambda x: np.pad(x, (9, 2), mode="reflect")),
    "roll": (lambda x: tegula.roll(x, (-5, 1), axis=(0, 1)), lambda x: np.roll(x, (-5, 1), (0, 1))),
    "tile": (lambda x: tegula.tile(x, (2, 1, 2)), lambda x: np.tile(x, (2, 1, 2))),
    "repeat": (lambda x: tegula.repeat(x, 2, axis=1), lambda x: np.repeat(x, 2, 1)),
    "tril": (partial(tegula.tril, k=-1), partial(np.tril, k=-1)),
    "triu": (partial(tegula.triu, k=1), partial(np.triu, k=1)),
    "diagonal": (partial(tegula.diagonal, offset=-2), partial(np.diagonal, offset=-2)),
    "windows": (lambda x: tegula.sliding_windows(x, 2), lambda x: sliding_window_view(x, 2, -1)),
    "diff": (partial(tegula.diff, n=2, prepend=1.5), partial(np.diff, n=2, prepend=1.5)),
    "sum": (partial(tegula.cumulative_sum, axis=1), partial(np.cumulative_sum, axis=1)),
    "prod": (
        partial(tegula.cumulative_prod, axis=0, include_initial=True),
        partial(np.cumulative_prod, axis=0, include_initial=True),
    ),
    "max": (partial(tegula.cumulative_max, axis=0), partial(np.maximum.accumulate, axis=0)),
    "min": (partial(tegula.cumulative_min, axis=0), partial(np.minimum.accumulate, axis=0)),
}


@pytest.mark.parametrize("name", OPS)
def test_values_and_gradients(on, name):
    check(*OPS[name], MATRIX, device=on)
    check_gradient(OPS[name][0], MATRIX, device=on)


@pytest.mark.parametrize("name", [name for name in OPS if name != "reflect"])
def test_no_rows(on, name):
    check(*OPS[name], MATRIX[:0], device=on, layouts=False)
    check_gradient(OPS[name][0], MATRIX[:0], device=on)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16"])
@pytest.mark.parametrize("name", ["concat last", "tril", "sum", "max"])
def test_other_types(on, name, dtype):
    check(*OPS[name], (abs(MATRIX) * 200 * (OTHER > 0)).astype(dtype), device=on, layouts=False)


def test_no_axes(on):
    lone = np.array(2.5)
    check(lambda x: tegula.stack([x, x]), lambda x: np.stack([x, x]), lone, device=on)
    check(lambda x: tegula.concat([x, x], axis=None), lambda x: np.concat([x, x], axis=None), lone, device=on)
    check(lambda x: (tegula.roll(x, 1), tegula.tile(x, ()), tegula.pad(x, 1)), lambda x: (x, x, x), lone, device=on)
    check(lambda x: tegula.repeat(x, 2), lambda x: np.repeat(x, 2), lone, device=on)


def test_long_rows_of_one_length(on):
    halves = RNG.standard_normal((2, 3, 9))
    check(lambda *both: tegula.concat(both, axis=1), lambda *both: np.concat(both, axis=1), *halves, device=on)


def test_concat_promotes(on):
    arrays = np.array([-1, 2], np.int8), np.array([255, 3], np.uint8)
    check(lambda *both: tegula.concat(both), lambda *both: np.concat(both), *arrays, device=on, layouts=False)


def test_hundreds_of_pieces_take_few_kernels(on):
    arrays = [RNG.standard_normal((2, length)) for length in RNG.integers(0, 4, 200)]
    before = tegula.statistics()
    check(
        lambda *pieces: tegula.concat(pieces, axis=1),
        lambda *pieces: np.concat(pieces, axis=1),
        *arrays,
        device=on,
        layouts=False,
    )
    after = tegula.statistics()
    assert after.kernels - before.kernels <= 8
    assert after.launches - before.launches < len(arrays)
    check_gradient(lambda *pieces: tegula.concat(pieces, axis=1), *arrays[:7], device=on)


@pytest.mark.parametrize("mode", ["edge", "symmetric", "wrap", "reflect"])
def test_pads_longer_than_the_axis(on, mode):
    for x in MATRIX[0], MATRIX[0, :1]:
        check(
            lambda x: tegula.pad(x, (8, -2), mode=mode),
            lambda x: np.pad(x, (8, 0), mode)[:-2],
            x,
            device=on,
            layouts=False,
        )


def test_the_fill_of_a_pad_has_a_gradient(on):
    check_gradient(lambda x, fill: tegula.pad(x, 1, constant_values=fill), MATRIX[0], np.array(0.5), device=on)


def test_as_strided(on):
    def view(x):
        return tegula.as_strided(x, (3, 4), (-1, 2), offset=3)

    check(view, lambda x: x.ravel()[3 - np.arange(3)[:, None] + 2 * np.arange(4)], MATRIX, device=on)
    check_gradient(view, MATRIX, device=on)


def test_views_launch_nothing(on):
    x, before = tegula.asarray(MATRIX, device=on), tegula.statistics().launches
    tegula.evaluate(tegula.diagonal(x), tegula.sliding_windows(x, 2, axis=0, step=2), tegula.as_strided(x, 3, 4))
    assert tegula.statistics().launches == before


def test_results_that_need_no_kernel_are_not_views_of_an_array():
    array = np.ones(1)
    x = tegula.from_dlpack(array)
    results = [tegula.concat([x]), tegula.tile(x, 3), tegula.repeat(x, 3), tegula.put(x, np.zeros(0, int), 5.0)]
    array[0] = 2
    assert [float(result[0]) for result in results] == [1] * 4


def test_patterns(on):
    check(lambda: tegula.eye(3, 4, k=1, device=on), lambda: np.eye(3, 4, 1, np.float32), device=on, layouts=False)
    check(lambda: tegula.eye(0, dtype=tegula.bool, device=on), lambda: np.eye(0, dtype=bool), device=on, layouts=False)
    for count, endpoint in [(7, True), (7, False), (1, True), (0, True)]:
        ours = tegula.linspace(0.1, -3, count, endpoint=endpoint, dtype=tegula.float64, device=on)
        np.testing.assert_allclose(ours, np.linspace(0.1, -3, count, endpoint=endpoint), rtol=1e-14)
    for indexing in "xy", "ij":
        grids = partial(tegula.meshgrid, indexing=indexing), partial(np.meshgrid, indexing=indexing)
        check(*grids, MATRIX[0], MATRIX[:, 0], MATRIX[1, :2], device=on)
    check_gradient(tegula.meshgrid, MATRIX[0], MATRIX[:, 0], device=on)


def test_scans_of_special_values(on):
    check(tegula.cumulative_max, np.maximum.accumulate, np.array([-np.inf, 1, np.nan, 2]), device=on, layouts=False)
    check_gradient(OPS["prod"][0], MATRIX * (OTHER > 0), device=on)
    # A sum that was kept in 16 bits would stop at 2048.
    assert float(tegula.cumulative_sum(tegula.ones(3000, dtype=tegula.float16, device=on))[-1]) == 3000


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda x: tegula.concat([]), ValueError, "needs a tensor"),
        (lambda x: tegula.concat([x, x.T]), ValueError, "may differ only along axis 0"),
        (lambda x: tegula.concat([x, x], axis=2), IndexError, "no axis 2"),
        (lambda x: tegula.stack([x, x[1:]]), ValueError, "differ"),
        (lambda x: tegula.pad(x, -2), ValueError, "cannot take the widths"),
        (lambda x: tegula.pad(x, (1, 2, 3)), ValueError, "do not fit"),
        (lambda x: tegula.pad(x, 1, mode="mean"), ValueError, "`mode` must be"),
        (lambda x: tegula.pad(x[:0], 1, mode="edge"), ValueError, "no elements"),
        (lambda x: tegula.roll(x, (1, 2, 3), axis=(0, 1)), ValueError, "do not go with"),
        (lambda x: tegula.tile(x, (2**62, 2**62)), ValueError, "too large"),
        (lambda x: tegula.tril(x[0]), ValueError, "two axes"),
        (lambda x: tegula.diagonal(x, axis1=1), ValueError, "twice"),
        (lambda x: tegula.as_strided(x, 3, 6), IndexError, "from 0 to 12"),
        (lambda x: tegula.sliding_windows(x, 4), ValueError, "does not fit"),
        (lambda x: tegula.meshgrid(x), ValueError, "one axis"),
        (lambda x: tegula.cumulative_sum(x), ValueError, "needs an axis"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action(tegula.asarray(MATRIX))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tegula.pad(x, 1),
        lambda x: tegula.cumulative_sum(x, include_initial=True),
        lambda x: tegula.masked_scatter(tegula.ones(2), tegula.zeros(2, dtype=tegula.bool), x),
    ],
)
def test_a_gradient_passes_through_an_empty_operand(function):
    w = tegula.asarray([1.0, 2.0], requires_grad=True)
    tegula.sum(function(w[:0])).backward()
    assert w.grad.tolist() == [0, 0]


@pytest.mark.parametrize("key", [slice(0), []])
def test_a_gradient_passes_through_an_empty_assignment(key):
    w, x = tegula.asarray([1.0, 2.0], requires_grad=True), tegula.ones(2)
    x[key] = w[:0]
    tegula.sum(x).backward()
    assert w.grad.tolist() == [0, 0]
