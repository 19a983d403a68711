"""Gathers, scatters and subscripts."""

import numpy as np
import pytest
from cases import check, check_gradient

import tegula

RNG = np.random.default_rng(0)
MATRIX, BLOCK = RNG.standard_normal((4, 3)), RNG.standard_normal((3, 4, 5))
ROWS = np.array([[3, -1], [0, 3], [-4, 1]])
COMBINATIONS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


def updated(x, key, values, combine="assign"):
    x = x.copy()
    if combine == "assign":
        x[key] = values
    else:
        COMBINATIONS[combine].at(x, key, values)
    return x


def test_take(on):
    check(lambda x, i: tegula.take(x, i, axis=0), lambda x, i: np.take(x, i, 0), MATRIX, ROWS, device=on)
    check(tegula.take, np.take, MATRIX, ROWS, device=on, layouts=False)
    check_gradient(lambda x, i: tegula.take(x, i, axis=0), MATRIX, ROWS, device=on)


@pytest.mark.parametrize("mode", ["wrap", "clip"])
def test_take_brings_indices_into_range(on, mode):
    arrays = MATRIX[0], np.array([-7, -1, 2, 3, 2**40])
    check(
        lambda x, i: tegula.take(x, i, mode=mode),
        lambda x, i: x[i % 3 if mode == "wrap" else i.clip(0, 2)],
        *arrays,
        device=on,
        layouts=False,
    )


@pytest.mark.parametrize("dtype, index", [("bool", "uint8"), ("int8", "int32"), ("float16", "uint64")])
def test_types_of_elements_and_indices(on, dtype, index):
    x, i = (MATRIX > 0).astype(dtype), np.array([3, 3, 0], index)
    check(lambda x, i: x[i], lambda x, i: x[i], x, i, device=on, layouts=False)
    check(
        lambda x, i: tegula.put(x, i, x[:3], axis=0, combine="add"),
        lambda x, i: updated(x, i, x[:3], "add"),
        x,
        i,
        device=on,
        layouts=False,
    )


def test_empty_and_lone_indices(on):
    for x, i in [(MATRIX, ROWS[:0]), (MATRIX[:0], ROWS[:0]), (MATRIX[:, :0], ROWS), (MATRIX, np.array(-2))]:
        check(lambda x, i: tegula.take(x, i, axis=0), lambda x, i: x[i], x, i, device=on, layouts=False)
        check_gradient(lambda x, i: tegula.put(x, i, 1.0, axis=0), x, i, device=on)
    check(lambda x: tegula.take(x, 0), lambda x: x, np.array(2.5), device=on)


@pytest.mark.parametrize("index, mode", [(4, "raise"), (-5, "raise"), (-1, "strict")])
def test_an_index_out_of_range_is_named(on, index, mode):
    x = tegula.asarray(MATRIX, device=on)
    for indices in index, np.array([0, index, 1]):
        with pytest.raises(IndexError, match=f"take: the index {index} is outside axis 0, of size 4"):
            tegula.take(x, indices, axis=0, mode=mode)


def test_a_trace_checks_its_indices_in_each_run(on):
    rows = tegula.trace(lambda x, i: tegula.take(x, i, axis=0), MATRIX, ROWS, device=on)
    np.testing.assert_array_equal(rows(MATRIX, ROWS), MATRIX[ROWS])
    with pytest.raises(IndexError, match="an index is outside axis 0, of size 4"):
        rows(MATRIX, ROWS + 1)


def test_take_along_axis(on):
    for indices in ROWS.T, ROWS[:, :1]:
        arrays = MATRIX, indices
        check(
            lambda x, i: tegula.take_along_axis(x, i, axis=0),
            lambda x, i: np.take_along_axis(x, i, 0),
            *arrays,
            device=on,
        )
    check_gradient(lambda x, i: tegula.take_along_axis(x, i, axis=0), MATRIX, ROWS.T, device=on)


@pytest.mark.parametrize("combine", ["assign", *COMBINATIONS])
def test_put_along_axis(on, combine):
    def ours(x, indices, values):
        return tegula.put_along_axis(x, indices, values, axis=0, combine=combine)

    arrays = MATRIX, ROWS.T, RNG.standard_normal((2, 3))
    check(
        ours, lambda x, i, v: updated(x, (i, np.arange(3)), v, combine), *arrays, device=on, layouts=combine == "assign"
    )
    check_gradient(ours, *arrays, device=on)


def test_masked_scatter(on):
    arrays = MATRIX, MATRIX > 0, np.arange(12.0)
    check(tegula.masked_scatter, lambda x, m, v: updated(x, m, v[: m.sum()]), *arrays, device=on, layouts=False)
    check_gradient(tegula.masked_scatter, *arrays, device=on)
    with pytest.raises(ValueError, match="true at more than 1 places"):
        tegula.masked_scatter(tegula.asarray(MATRIX, device=on), MATRIX > 0, np.ones(1))


s = np.s_
BASIC = [
    s[1],
    s[-1, 2, 3],
    s[...],
    s[None, ..., None, 1],
    s[::-1, 1:9:2],
    s[:, 3:1],
    s[..., -9::-1],
    s[:, :: 10**30],
    (),
]
ADVANCED = [
    s[[2, 0]],
    s[:, [[1], [3]], [0, -1]],
    s[[0, 2], 1:, [4, 1]],
    s[1, :, [0, 2]],
    s[:, [1, 2], None, [0, 2]],
    s[:, [1, 2], ..., [0, 2]],
    s[::-2, BLOCK[0] > 0],
    s[np.array([True, False, True]), :, [1, 2]],
    s[BLOCK > 0],
    s[True, 1],
    s[False],
    s[[]],
]


@pytest.mark.parametrize("key", BASIC + ADVANCED, ids=lambda key: " ".join(str(key).split())[:40])
def test_subscripts_follow_numpy(on, key):
    def assigned(x, values):
        x[key] = values
        return x

    check(lambda x: x[key], lambda x: x[key], BLOCK, device=on, layouts=False)
    values = RNG.standard_normal(BLOCK[key].shape)
    check(assigned, lambda x, v: updated(x, key, v), BLOCK, values, device=on, layouts=False)


@pytest.mark.parametrize("key", [s[::-2, 1:], s[[2, 0, 2], 1:], MATRIX > 0], ids=["slices", "indices", "mask"])
def test_gradients_of_subscripts(on, key):
    def both(x, values):
        y = x * 1
        y[key] = values
        return x[key], y

    check_gradient(both, MATRIX, RNG.standard_normal(MATRIX[key].shape), device=on)


def test_assignment_converts_and_broadcasts(on):
    x, want = tegula.zeros((2, 3), dtype=tegula.int32, device=on), np.zeros((2, 3), np.int32)
    before = x[0]
    for key, values in [
        (0, 7.9),
        (s[:, 1], [1, 2]),
        (1, np.full((1, 1, 3), 4.5)),
        (s[:, [True, False, False]], [[5], [6]]),
    ]:
        x[key], want[key] = values, values
    np.testing.assert_array_equal(x, want)
    np.testing.assert_array_equal(before, [0, 0, 0])


def test_a_number_under_a_mask_can_be_traced(on):
    def floored(x):
        x[x < 0] = 0
        return x

    np.testing.assert_array_equal(tegula.trace(floored, MATRIX, device=on)(MATRIX), MATRIX.clip(0))
    with pytest.raises(ValueError, match="cannot be traced"):
        tegula.trace(lambda x: x[x < 0], MATRIX, device=on)


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda x: x[4], IndexError, "the index 4 is outside axis 0"),
        (lambda x: x[0, 0, 0], IndexError, "there are 3 indices"),
        (lambda x: x[..., ...], IndexError, "only one"),
        (lambda x: x[1.0], IndexError, "an index is an integer"),
        (lambda x: x[x], IndexError, "not float64"),
        (lambda x: x[[True, False]], IndexError, "a mask of shape"),
        (lambda x: x[[0, 1], [0, 1, 2]], IndexError, "do not broadcast"),
        (lambda x: x[::0], ValueError, "step"),
        (lambda x: x.__setitem__(0, [1, 2]), ValueError, "does not broadcast"),
        (lambda x: tegula.take(x, x), TypeError, "needs integers"),
        (lambda x: tegula.take(x, 0, mode="drop"), ValueError, "`mode` must be"),
        (lambda x: tegula.take(x[:0], 0, mode="clip"), IndexError, "no elements"),
        (lambda x: tegula.take_along_axis(x, ROWS[0]), ValueError, "as many axes"),
        (lambda x: tegula.put(x, 0, 1, combine="mean"), ValueError, "`combine` must be"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action(tegula.asarray(MATRIX))
