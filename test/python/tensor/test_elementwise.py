"""Elementwise ops. Many share one kernel, in which each row of the result takes another op."""

import math
import operator

import numpy as np
import pytest
from cases import TOLERANCES, check, check_gradient

import tegula

ANGLES = ["acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan", "tanh"]
POWERS = ["cbrt", "exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "reciprocal", "rsqrt", "sqrt"]
FUNCTIONS = [*ANGLES, *POWERS, "erf", "erfc"]
SIGNS = ["abs", "negative", "positive", "sign", "square", "ceil", "floor", "round", "trunc"]
TESTS = ["isfinite", "isinf", "isnan", "logical_not", "signbit"]
ARITHMETIC = ["add", "subtract", "multiply", "floor_divide", "trunc_divide", "remainder", "fmod", "maximum", "minimum"]
REAL = ["divide", "pow", "atan2", "copysign", "hypot", "logaddexp"]
LOGIC = ["logical_and", "logical_or", "logical_xor"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal", *LOGIC]
BITS = ["bitwise_and", "bitwise_or", "bitwise_xor"]
SHIFTS = ["bitwise_left_shift", "bitwise_right_shift"]

REFERENCES = {
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "trunc_divide": lambda a, b: np.trunc(a / b) if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
}

FLOATS = np.array([0.0, -0.0, 0.31, -0.7, 0.5, 1.0, -1.0, 1.5, 2.5, -3.25, 9.0, np.inf, -np.inf, np.nan])


def integers(dtype):
    limits = np.iinfo(dtype)
    return np.array(
        [0, 1, 2, 3, 7, 100, limits.max // 2 + 1, limits.max, limits.min] + [-1, -2, -7] * (limits.min < 0), dtype
    )


def pairs(values):
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def by_rows(results):
    """The tensor whose row `i` is that of `results[i]`."""
    rows = tegula.asarray(np.indices(results[0].shape, np.int32)[0], device=results[0].device)
    chosen = results[0]
    for row, result in enumerate(results[1:], 1):
        chosen = tegula.where(rows == row, result, chosen)
    return chosen


def check_each(names, arrays, device, dtype=None):
    """Floats are compared with NumPy's float64, rounded."""
    inputs = [tegula.asarray(np.tile(x, (len(names), 1)), device=device) for x in arrays]
    results, dtype = [getattr(tegula, name)(*inputs) for name in names], dtype or arrays[0].dtype.name
    assert {result.dtype.name for result in results} == {dtype}
    wide = [x.astype(np.float64) if dtype in TOLERANCES and names != ["nextafter"] else x for x in arrays]
    for name, got in zip(names, np.asarray(by_rows(results)), strict=True):
        with np.errstate(all="ignore"):
            want = (REFERENCES.get(name) or getattr(np, name))(*wide).astype(dtype)
        if dtype in TOLERANCES and name != "nextafter":
            np.testing.assert_allclose(got, want, TOLERANCES[dtype], TOLERANCES[dtype] / 10, err_msg=name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats(on, dtype):
    values = FLOATS.astype(dtype)
    check_each(FUNCTIONS + SIGNS, [values], on)
    check_each(TESTS, [values], on, "bool")
    check_each(ARITHMETIC + REAL, pairs(values), on)
    check_each(["nextafter"], pairs(values), on)
    check_each(COMPARISONS, pairs(values), on, "bool")


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64"])
def test_integers(on, dtype):
    values = integers(dtype)
    check_each([*SIGNS, "bitwise_invert"], [values], on)
    check_each(ARITHMETIC + BITS + SHIFTS, pairs(values), on)
    check_each(COMPARISONS, pairs(values), on, "bool")


def test_integers_as_floats_and_their_powers(on):
    values = np.array([0, 1, 2, 5, -1, -3], np.int32)
    check_each(["exp", "sqrt", "reciprocal"], [values], on, "float32")
    check_each(["divide", "atan2"], pairs(values), on, "float32")
    check_each(TESTS, [values], on, "bool")
    base, exponent = pairs(values)
    want = [int(b**e) if b or e >= 0 else 0 for b, e in zip(base.tolist(), exponent.tolist(), strict=True)]
    check(tegula.pow, lambda *_: np.array(want, np.int32), base, exponent, device=on, layouts=False)


def test_bools(on):
    both = pairs(np.array([False, True]))
    check_each(["add", "multiply", "maximum", "minimum", *BITS, *COMPARISONS], both, on)
    check_each(["abs", "bitwise_invert", "logical_not"], both[:1], on)


def test_bfloat16_rounds_once_in_each_op(on):
    x = tegula.asarray([1.0, 3.0, 256.0], dtype=tegula.bfloat16, device=on)
    result = (x + 1) / 3
    assert (result.dtype, result.tolist()) == (tegula.bfloat16, [0.66796875, 1.3359375, 85.5])


def test_gradients(on, rng):
    def unary(x):
        return by_rows([getattr(tegula, name)(x + 1 if name == "acosh" else x) for name in FUNCTIONS + SIGNS])

    def binary(a, b):
        return by_rows([getattr(tegula, name)(a, b) for name in ARITHMETIC + REAL])

    check_gradient(unary, rng.uniform(0.1, 0.9, (len(FUNCTIONS + SIGNS), 3)), device=on)
    shape = (len(ARITHMETIC + REAL), 4)
    check_gradient(binary, rng.uniform(0.2, 3, shape), rng.uniform(0.2, 2, shape) * [1, 1, -1, -1], device=on)


def test_powers_of_a_number(on):
    exponents = [1, 2, 3, 0.5, -0.5, -1, -2, 0, 1.7]
    x = np.tile([0.3, 1.0, 2.5], (len(exponents), 1))
    powers = lambda x: by_rows([x**exponent for exponent in exponents])
    check(powers, lambda x: x ** np.array(exponents)[:, None], x, device=on, layouts=False)
    check_gradient(powers, x, device=on)


@pytest.mark.parametrize("shapes", [((3, 4), (3, 4)), ((2, 1, 4), (3, 1)), ((), ()), ((0, 3), (3,))])
def test_shapes_and_layouts(on, rng, shapes):
    arrays = [np.asarray(rng.standard_normal(shape)) for shape in shapes]
    check(lambda a, b: a * b - a, lambda a, b: a * b - a, *arrays, device=on)
    check_gradient(lambda a, b: a * b - a, *arrays, device=on)


def test_choosing(on, rng):
    x, low, high = rng.standard_normal((3, 5, 4))
    ours = lambda x, low, high: tegula.where(low < high, tegula.clip(x, low, high), tegula.clip(x, max=0.25))
    theirs = lambda x, low, high: np.where(low < high, np.clip(x, low, high), np.minimum(x, 0.25))
    check_gradient(ours, x, low, high, device=on)
    x[0] = np.nan
    check(ours, theirs, x, low, high, device=on, layouts=False)


@pytest.mark.parametrize("source", ["bool", "int8", "uint32", "float64"])
def test_conversions(on, source):
    x = np.array([0, 1, 2.75, 100, 127]).astype(source)
    targets = ["bool", "uint8", "int64", "float16", "float32"]
    ours = lambda x: [tegula.astype(x, getattr(tegula, target)) for target in targets]
    check(ours, lambda x: [x.astype(target) for target in targets], x, device=on, layouts=False)


def test_bitcast_and_copy(on, rng):
    x = rng.standard_normal((3, 2), np.float32)
    check(lambda x: tegula.bitcast(x, tegula.uint32), lambda x: x.view(np.uint32), x, device=on, layouts=False)
    check(tegula.copy, np.copy, x, device=on)
    check_gradient(lambda x: tegula.copy(x.T).to_device("cpu").to_device(on), x, device=on)


OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor", "lshift", "rshift"]
OPERATORS += ["eq", "ne", "lt", "le", "gt", "ge"]


def test_operators_take_numbers_and_numpy_on_either_side():
    a, b = np.array([1, 2, 5], np.int32), np.array([3, 2, 1], np.int32)
    x = tegula.asarray(a)
    for name in OPERATORS:
        apply = getattr(operator, name)
        for got, want in [(apply(x, b), apply(a, b)), (apply(b, x), apply(b, a))]:
            np.testing.assert_allclose(np.asarray(got), want, 1e-6, err_msg=name)
        assert all(isinstance(each, tegula.Tensor) for each in (apply(2, x), apply(np.int8(2), x), apply(b, x))), name
    assert [(10 - x).tolist(), (abs(-x) + ~+x).tolist(), (b @ x).item()] == [[9, 8, 5], [-1, -1, -1], 12]
    assert (x == None) is False and (x != "x") is True


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("int8", "uint8", "int16"),
        ("bool", "uint16", "uint16"),
        ("int64", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("float32", "float64", "float64"),
        ("int8", 1, "int8"),
        ("bool", 1, "int64"),
        ("int8", 1.5, "float32"),
        ("float16", np.float64(1.5), "float16"),
        ("uint64", 2**64 - 1, "uint64"),
    ],
)
def test_promotion(left, right, result):
    left, right = (tegula.ones(2, dtype=getattr(tegula, x)) if isinstance(x, str) else x for x in (left, right))
    assert (left + right).dtype is (right * left).dtype is tegula.result_type(left, right) is getattr(tegula, result)


def test_a_number_that_does_not_fit_is_compared_exactly():
    x = tegula.asarray([0, 255], dtype=tegula.uint8)
    assert [(x < 256).tolist(), (x > -1).tolist()] == [[True, True]] * 2


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda x: x + tegula.ones(2), ValueError, r"add: the shapes \[3\] and \[2\] do not broadcast"),
        (lambda x: x + tegula.ones(3, device="sim"), ValueError, "on both cpu and sim"),
        (lambda x: x & x, TypeError, "bitwise_and: needs bools or integers, not float32"),
        (lambda x: -(x > 0), TypeError, "negative: needs integers or floats, not bool"),
        (lambda x: tegula.astype(x, tegula.int8) + 300, ValueError, "int8 cannot hold 300"),
        (lambda x: tegula.astype(x, tegula.uint64) + tegula.arange(3), TypeError, "no integer type holds both"),
        (lambda x: tegula.bitcast(x, tegula.int64), TypeError, "differ in width"),
        (lambda x: tegula.astype(x, np.float32), TypeError, "name a type as `tegula.float32`"),
        (lambda x: tegula.exp([1.0]), TypeError, "exp: `x` must be a tensor or a number, not a list"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: x + 2**64, OverflowError, "64 bits"),
        (lambda x: pow(x, 2, 3), TypeError, "no modulus"),
    ],
)
def test_an_error_is_raised_at_the_call(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt(tegula.asarray([1.0, 2.0, 3.0]))


def test_a_remainder_of_zero_has_the_sign_of_the_divisor(on):
    a, b = np.array([-0.0, 0.0, -4.0, 4.0]), np.array([1.0, -1.0, 2.0, -2.0])
    rest = np.asarray(tegula.asarray(a, device=on) % tegula.asarray(b, device=on))
    assert (rest.tolist(), np.signbit(rest).tolist()) == ([0] * 4, [False, True, False, True])


def test_a_truncated_quotient_is_rounded_to_its_type_first():
    a, b = np.array([1.0, 7.0], np.float16), np.array([0.1, 0.7], np.float16)
    assert tegula.trunc_divide(tegula.asarray(a), tegula.asarray(b)).tolist() == np.trunc(a / b).tolist() == [10, 10]
