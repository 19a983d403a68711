"""Reductions and products."""

import numpy as np
import pytest
from cases import check, check_gradient

import tegula


def logsumexp(x, axis=None, keepdims=False):
    return np.logaddexp.reduce(x, axis, keepdims=keepdims) if axis is not None else np.logaddexp.reduce(x.ravel())


def both(name, **options):
    reference = logsumexp if name == "logsumexp" else getattr(np, name)
    return lambda *x: getattr(tegula, name)(*x, **options), lambda *x: reference(*x, **options)


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "mean", "var", "std", "logsumexp"])
def test_reductions_of_floats(on, rng, name):
    x = rng.standard_normal((4, 5))
    check(*both(name, axis=1), x, device=on, layouts=False)
    check_gradient(both(name, axis=1)[0], x, device=on)


@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": (0, -1), "keepdims": True}, {"axis": ()}])
def test_axes_and_layouts(on, rng, options):
    check(*both("sum", **options), rng.standard_normal((2, 3, 4), np.float32), device=on)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("sum", "int8"), ("sum", "bool"), ("prod", "uint8"), ("max", "uint8"), ("min", "int16"), ("max", "bool")]
    + [("all", "float32"), ("any", "int32"), ("count_nonzero", "float32"), ("sum", "float16")],
)
def test_other_types(on, name, dtype):
    x = np.array([[0, 0, 0], [120, -3, 100], [0, 5, 0]]).astype(dtype)
    check(*both(name, axis=1), x, device=on, layouts=False)


def test_options(on):
    x = np.array([[120, 100, 7], [1, 2, 4]], np.int8)
    check(lambda x: tegula.sum(x, dtype=tegula.int8), lambda x: x.sum(dtype=np.int8), x, device=on, layouts=False)
    check(*both("mean", axis=1), x, device=on, dtype=tegula.float32, layouts=False)
    check(*both("var", axis=1, correction=1), x.astype(np.float64), device=on, layouts=False)


def test_half_floats_are_summed_in_float32(on):
    assert tegula.sum(tegula.asarray(np.ones(4096, np.float16), device=on)).item() == 4096


@pytest.mark.parametrize("name", ["argmax", "argmin", "max"])
def test_ties_and_nan(on, name):
    x = np.array([[1, 3, 3, 1], [0, np.nan, 5, np.nan], [-np.inf] * 4], np.float32)
    check(*both(name, axis=-1), x, device=on, layouts=False)
    check(*both(name, keepdims=True), x, device=on, layouts=False)


def test_ties_share_the_gradient_and_a_zero_factor_has_one(on):
    x = tegula.asarray([[2.0, 2.0, 0.0]] * 2, dtype=tegula.float64, device=on, requires_grad=True)
    assert tegula.grad(tegula.sum(tegula.max(x, axis=1)), x).tolist() == [[0.5, 0.5, 0.0]] * 2
    assert tegula.grad(tegula.sum(tegula.prod(x, axis=1)), x).tolist() == [[0.0, 0.0, 4.0]] * 2


def test_logsumexp_does_not_overflow(on):
    check(*both("logsumexp", axis=1), np.array([[1000.0, 1001.0], [-np.inf, -np.inf]]), device=on, layouts=False)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "all", "any"])
def test_no_elements_and_no_axes(on, name):
    check(*both(name, axis=1), np.zeros((2, 0)), device=on, layouts=False)
    check(*both(name, axis=1), np.zeros((0, 2)), device=on, layouts=False)
    check(*both(name), np.array(2.5), device=on, layouts=False)


PRODUCTS = [((3, 4), (4, 5)), ((4,), (4,)), ((2, 3, 4), (4,)), ((4,), (2, 4, 3)), ((2, 1, 3, 4), (2, 4, 2))]


@pytest.mark.parametrize("shapes", [*PRODUCTS, ((2, 0), (0, 3)), ((0, 2), (2, 3))], ids=str)
def test_matmul(on, rng, shapes):
    arrays = [rng.standard_normal(shape) for shape in shapes]
    check(tegula.matmul, np.matmul, *arrays, device=on, layouts=shapes == PRODUCTS[0])
    check_gradient(tegula.matmul, *arrays, device=on)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32"])
def test_matmul_of_other_types(on, rng, dtype):
    arrays = [rng.integers(-9, 9, shape).astype(dtype) for shape in [(19, 21), (21, 35)]]
    check(tegula.matmul, np.matmul, *arrays, device=on, layouts=False)


def test_other_products(on, rng):
    a, b = rng.standard_normal((2, 3, 4)), rng.standard_normal((3, 4, 2))
    for functions, arrays in [
        (both("vecdot"), (a[0], a[1, 0])),
        (both("tensordot"), (a, b)),
        (both("tensordot", axes=([0, 2], [2, 1])), (a, b)),
    ]:
        check(*functions, *arrays, device=on, layouts=False)
        check_gradient(functions[0], *arrays, device=on)


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda x: tegula.sum(x, axis=2), IndexError, "sum: there is no axis 2 among 2"),
        (lambda x: tegula.mean(x, axis=(0, -2)), ValueError, "names an axis twice"),
        (lambda x: tegula.sum(x, axis=1.0), TypeError, "`axis` must be an integer, not a float"),
        (lambda x: tegula.max(tegula.zeros((2, 0)), axis=1), ValueError, "no elements to choose from"),
        (lambda x: tegula.argmin(tegula.zeros(0)), ValueError, "no elements to choose from"),
        (lambda x: x @ x, ValueError, r"matmul: the shapes \[2, 3\] and \[2, 3\] do not make a product"),
        (lambda x: x @ 2, ValueError, "do not make a product"),
        (lambda x: tegula.vecdot(x, tegula.ones(1)), ValueError, "differ along axis -1"),
        (lambda x: tegula.tensordot(x, x, axes=1), ValueError, r"have the sizes \[3\] and \[2\]"),
    ],
)
def test_an_error_is_raised_at_the_call(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt(tegula.ones((2, 3)))


def test_the_deviation_of_equal_elements_has_no_gradient():
    x = tegula.asarray([[2.0, 2.0], [1.0, 3.0], [np.nan, 0.0]], requires_grad=True)
    deviation = tegula.std(x, axis=1)
    np.testing.assert_array_equal(deviation, [0, 1, np.nan])
    assert tegula.grad(tegula.sum(deviation), x)[:2].tolist() == [[0, 0], [-0.5, 0.5]]
