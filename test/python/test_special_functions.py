"""The error bounds of libdevice's special functions.

SciPy is the reference for `float32` and for special values. It is too inexact for `float64`, so there mpmath is.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from mpmath import mp
from scipy import special
from tiles import assert_same, evaluate

from tegula.language.extra import libdevice

# In ULP, as docs/triton-support.md states them.
BOUNDS = {np.float32: 1, np.float64: 10}


class Reference(NamedTuple):
    scipy: Callable
    mpmath: Callable
    #: Intervals to draw from evenly. Numbers of every magnitude are drawn too.
    spans: list
    #: Where the bound is in ULP of 1 for results that are smaller.
    is_absolute: Callable = lambda x: False


def inverse_erfc(y):
    y, sign = (y, 1) if y < 1 else (2 - y, -1)
    return sign * mp.findroot(lambda root: mp.log(mp.erfc(root) / y), special.erfcinv(max(float(y), 1e-300)))


def scaled_erfc(x):
    return mp.erfc(x) * mp.exp(x * x) if x < 1e10 else 1 / (x * mp.sqrt(mp.pi))


def bessel(kind, precise, order):
    def far(x):
        """SciPy gives up on the phase of large numbers, where the function is as good as zero."""
        return np.where(x > 1e15, 0, np.where((x < -1e15) & (kind is special.jv), 0, kind(order, x)))

    return Reference(far, partial(precise, order), [(-5, 5), (0, 40)], lambda x: True)


def modified_bessel(scaled, order):
    def whole(x):
        return np.where(np.isinf(x), x ** (2 - order), scaled(x) * np.exp(abs(x) / 2) * np.exp(abs(x) / 2))

    return Reference(whole, partial(mp.besseli, order), [(-10, 10), (0, 95), (0, 715)])


def half_turns(function):
    return lambda x: np.where(np.isfinite(x), function(180 * np.fmod(x, 2)), np.nan)


REFERENCES = {
    "sinpi": Reference(half_turns(special.sindg), mp.sinpi, [(-4, 4)]),
    "cospi": Reference(half_turns(special.cosdg), mp.cospi, [(-4, 4)]),
    "lgamma": Reference(
        lambda x: np.where(x == -np.inf, np.inf, special.gammaln(x)),
        lambda x: mp.loggamma(x).real,
        [(0, 4), (-20, 20)],
        lambda x: x < 0,
    ),
    "tgamma": Reference(special.gamma, mp.gamma, [(-4, 4), (-45, 36), (-185, 172)]),
    "erfcx": Reference(special.erfcx, scaled_erfc, [(-4, 8), (-27, 27)]),
    "erfinv": Reference(special.erfinv, mp.erfinv, [(-1, 1), (0.99, 1), (1 - 1e-6, 1)]),
    "erfcinv": Reference(special.erfcinv, inverse_erfc, [(0, 2), (0, 0.01)]),
    "normcdfinv": Reference(special.ndtri, lambda p: -mp.sqrt(2) * inverse_erfc(2 * p), [(0, 1), (0.99, 1)]),
    "j0": bessel(special.jv, mp.besselj, 0),
    "j1": bessel(special.jv, mp.besselj, 1),
    "y0": bessel(special.yv, mp.bessely, 0),
    "y1": bessel(special.yv, mp.bessely, 1),
    "cyl_bessel_i0": modified_bessel(special.i0e, 0),
    "cyl_bessel_i1": modified_bessel(special.i1e, 1),
}


def draw(rng, reference, dtype, count):
    limits = np.finfo(dtype)
    sizes = 2 ** rng.uniform(np.log2(limits.smallest_subnormal), limits.maxexp - 1, count)
    edges = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 8, limits.max, np.inf, np.nan])
    spans = [rng.uniform(*span, count) for span in reference.spans]
    return np.concatenate([*spans, sizes * rng.choice([-1, 1, 1], count), edges, -edges]).astype(dtype)


@np.errstate(all="ignore")
def hold(name, x, got, want):
    rounded = want.astype(x.dtype)
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite], f"{name} of {x[~is_finite]}")
    unit = np.spacing(np.maximum(abs(rounded), REFERENCES[name].is_absolute(x)))
    errors = np.where(is_finite & (got != want), abs(got - want) / unit, 0)
    assert errors.max() <= BOUNDS[x.dtype.type], f"{name} of {x[errors.argmax()]!r}"


def compute(inputs):
    functions = [getattr(libdevice, name) for name in inputs]
    results = evaluate(lambda *tiles: [f(x) for f, x in zip(functions, tiles, strict=True)], *inputs.values())
    return zip(inputs, inputs.values(), results, strict=True)


@np.errstate(all="ignore")
def test_single_precision(device, rng):
    count = 3000 if device == "interp" else 24
    for name, x, got in compute({name: draw(rng, each, np.float32, count) for name, each in REFERENCES.items()}):
        hold(name, x, got, REFERENCES[name].scipy(x.astype(np.float64)))


@np.errstate(all="ignore")
@mp.workdps(30)
def test_double_precision(device, rng):
    for name, x, got in compute({name: draw(rng, each, np.float64, 24) for name, each in REFERENCES.items()}):
        want = REFERENCES[name].scipy(x)
        is_ordinary = np.isfinite(want) & np.isfinite(x) & (x != 0)
        want[is_ordinary] = [float(REFERENCES[name].mpmath(mp.mpf(each))) for each in x[is_ordinary]]
        hold(name, x, got, want)


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("device", ["interp"], indirect=True)
def test_exact_values(device, dtype):
    cases = {
        "sinpi": ([-0.0, 0.5, 1, -3, -2.5], [-0.0, 1, 0, -0.0, -1]),
        "cospi": ([0, 0.5, 1, 1.5, 2**60], [1, 0, -1, 0, 1]),
        "lgamma": ([1, 2], [0, 0]),
        "tgamma": (range(1, 13), special.factorial(range(12))),
        "erfinv": ([0, -0.0], [0, -0.0]),
        "normcdfinv": ([0.5], [0]),
        "j0": ([0], [1]),
        "j1": ([0, -0.0], [0, -0.0]),
        "cyl_bessel_i0": ([0], [1]),
    }
    for name, _, got in compute({name: np.array(x, dtype) for name, (x, _) in cases.items()}):
        assert_same(got, np.array(cases[name][1], dtype))
