"""Sorting and searching."""

from functools import partial

import numpy as np
import pytest
from cases import check, check_gradient

import tegula

RNG = np.random.default_rng(0)
MATRIX = RNG.standard_normal((5, 3))
SPECIAL = np.array([np.nan, 0.0, -np.inf, -0.0, 1.5, -np.nan, np.inf, 0.0, -2.0])


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def test_sort(on):
    check(partial(tegula.sort, axis=0), partial(np.sort, axis=0), MATRIX, device=on)
    check_gradient(lambda x: (tegula.sort(x, axis=0), *tegula.top_k(x, 2)), MATRIX, device=on)
    for empty in MATRIX[:0], MATRIX[:, :0]:
        check(tegula.sort, np.sort, empty, device=on)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "bool", "int8", "uint32", "int64", "uint64"])
def test_order_is_stable_at_the_ends_of_each_type(on, dtype):
    if dtype.startswith("float"):
        x = SPECIAL.astype(dtype)
    else:
        least, greatest = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        x = np.array([greatest, 1, least, greatest // 2 + 1, 0, least, greatest], dtype)
    for descending in False, True:
        ours, theirs = partial(tegula.argsort, descending=descending), partial(stable_order, descending=descending)
        check(ours, theirs, x, device=on, layouts=False)


def test_every_length_and_count_with_the_same_kernels(on):
    def agrees(length):
        x = RNG.integers(0, 9, (2, length)).astype(np.float32)
        for k in {1, 2, 3, length // 2, length} & set(range(length + 1)):
            places = tegula.top_k(tegula.asarray(x, device=on), k).indices
            np.testing.assert_array_equal(places, stable_order(x, descending=True)[:, :k])

    for length in range(1, 10):
        agrees(length)
    before = tegula.statistics().kernels
    for length in 13, 16, 17, 70:
        agrees(length)
    assert tegula.statistics().kernels == before


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(on, side):
    ours, theirs = partial(tegula.searchsorted, side=side), partial(np.searchsorted, side=side)
    check(ours, theirs, np.sort(SPECIAL), SPECIAL.reshape(3, 3), device=on, layouts=side == "left")
    for length in 0, 1, 63, 64, 5000:
        ordered = np.sort(RNG.integers(0, 50, length)).astype(float)
        check(ours, theirs, ordered, np.arange(-1.0, 52.0), device=on, layouts=False)


def test_searchsorted_in_rows_and_through_a_sorter(on):
    def theirs(rows, keys):
        return np.array([np.searchsorted(np.sort(row), own) for row, own in zip(rows, keys, strict=True)])

    check(
        lambda x, keys: tegula.searchsorted(x, keys, sorter=tegula.argsort(x)),
        theirs,
        MATRIX,
        -MATRIX,
        device=on,
        layouts=False,
    )
    assert int(tegula.searchsorted(tegula.asarray([1, 2], dtype=tegula.int8, device=on), 256)) == 2


def test_nonzero(on):
    check(tegula.nonzero, np.nonzero, MATRIX.clip(0), device=on)
    for nothing in MATRIX[:0], 0 * MATRIX:
        check(tegula.nonzero, np.nonzero, nothing, device=on, layouts=False)


def test_repeat_by_counts(on):
    counts = np.array([0, 2, 0, 3, 0])
    check(partial(tegula.repeat, axis=0), partial(np.repeat, axis=0), MATRIX, counts, device=on, layouts=False)
    check(partial(tegula.repeat, axis=0), partial(np.repeat, axis=0), MATRIX, 0 * counts, device=on, layouts=False)
    check_gradient(partial(tegula.repeat, axis=0), MATRIX, counts, device=on)
    traced = tegula.trace(partial(tegula.repeat, axis=0, total=5), MATRIX, counts, device=on)
    np.testing.assert_array_equal(traced(MATRIX, np.roll(counts, 1)), np.repeat(MATRIX, np.roll(counts, 1), 0))


@pytest.mark.parametrize("x", [SPECIAL.reshape(3, 3), np.array(2.0), np.zeros(0)], ids=["special", "lone", "empty"])
def test_unique(on, x):
    def theirs(x):
        _, firsts, inverse, counts = np.unique(x, True, True, True, equal_nan=False)
        return x.ravel()[firsts], firsts, inverse, counts

    check(tegula.unique_all, theirs, x, device=on, layouts=False)
    check(
        lambda x: (tegula.unique_values(x), tegula.unique_counts(x).counts, tegula.unique_inverse(x).inverse_indices),
        lambda x: [theirs(x)[part] for part in (0, 3, 2)],
        x,
        device=on,
        layouts=False,
    )


def test_unique_values_have_gradients(on):
    check_gradient(tegula.unique_values, MATRIX, device=on)


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda x: tegula.sort(x[0, 0]), IndexError, "no axis -1"),
        (lambda x: tegula.top_k(x, 4), ValueError, "has no 4 elements"),
        (lambda x: tegula.nonzero(x[0, 0]), ValueError, "an axis or more"),
        (lambda x: tegula.searchsorted(x, x.T), ValueError, "differ before"),
        (lambda x: tegula.searchsorted(x, x, side="middle"), ValueError, "left or right"),
        (lambda x: tegula.repeat(x, -1), ValueError, "negative"),
        (lambda x: tegula.repeat(x, np.array([1, -1, 1]), axis=1), ValueError, "negative"),
        (lambda x: tegula.repeat(x, np.array([1, 1, 1]), axis=1, total=2), ValueError, "add up to 2"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action(tegula.asarray(MATRIX))
