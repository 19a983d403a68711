"""Bessel functions of orders 0 and 1: a series near zero, and Hankel's asymptotic form beyond."""

from math import factorial, inf, pi, sqrt

from tegula.language._arithmetic import abs, where
from tegula.language._tensor import constant, tensor
from tegula.language.extra._calls import call
from tegula.language.extra._coefficients import I0, I1, J0, J1, P0, P1, Q0, Q1, Y0, Y1
from tegula.language.extra._series import special
from tegula.language.math import fma

# Where the asymptotic forms take over.
_WAVES, _GROWTH = sqrt(J0.high), 1 / I0.high


def _waves(order: int, size: tensor, tolerance: float) -> tuple[tensor, tensor]:
    """`Jn` and `Yn` far from zero. Adding the sine and the cosine shifts the phase, and loses none of its digits."""
    inverse, sine, cosine = 1 / size, call("sin", size), call("cos", size)
    p, q = (series.at(inverse * inverse, tolerance) for series in ((P0, Q0), (P1, Q1))[order])
    real, imaginary = (sine - cosine, -sine - cosine) if order else (sine + cosine, sine - cosine)
    first, second = p * real - q * inverse * imaginary, p * imaginary + q * inverse * real
    scale = sqrt(pi) * call("sqrt", size)
    return where(size == inf, 0, first / scale), where(size == inf, 0, second / scale)


@special
def j0(x: tensor, tolerance: float) -> tensor:
    """The Bessel function of the first kind, of order 0."""
    size = abs(x)
    return where(size < _WAVES, where(x == 0, 1, J0.at(x * x, tolerance)), _waves(0, size, tolerance)[0])


@special
def j1(x: tensor, tolerance: float) -> tensor:
    """The Bessel function of the first kind, of order 1."""
    size = abs(x)
    far = _waves(1, size, tolerance)[0]
    return where(size < _WAVES, x * J1.at(x * x, tolerance), where(x < 0, -far, far))


@special
def y0(x: tensor, tolerance: float) -> tensor:
    """The Bessel function of the second kind, of order 0."""
    near = 2 / pi * call("log", x) * J0.at(x * x, tolerance) + Y0.at(x * x, tolerance)
    return where(x < _WAVES, near, _waves(0, x, tolerance)[1])


@special
def y1(x: tensor, tolerance: float) -> tensor:
    """The Bessel function of the second kind, of order 1."""
    near = x * (2 / pi * call("log", x) * J1.at(x * x, tolerance) + Y1.at(x * x, tolerance)) - 2 / pi / x
    return where(x == 0, -inf, where(x < _WAVES, near, _waves(1, x, tolerance)[1]))


def _modified(order: int, x: tensor, tolerance: float) -> tuple[tensor, tensor]:
    """`In(x) / (x / 2)^n` by its Taylor series, whose terms are all positive, and `In(|x|)` far from zero."""
    size, near, quarter_square = abs(x), constant(0, x.dtype), x * x * 0.25
    for power in reversed(range(30)):
        coefficient = 1 / (factorial(power) * factorial(power + order))
        if coefficient * (_GROWTH / 2) ** (2 * power) > tolerance:
            near = fma(near, quarter_square, coefficient)
    # In two halves, the exponential overflows only if the result does.
    half = call("exp", size * 0.5)
    return near, where(size == inf, inf, half * (I0, I1)[order].at(1 / size, tolerance) / call("sqrt", size) * half)


@special
def cyl_bessel_i0(x: tensor, tolerance: float) -> tensor:
    """The modified Bessel function of the first kind, of order 0."""
    return where(abs(x) < _GROWTH, *_modified(0, x, tolerance))


@special
def cyl_bessel_i1(x: tensor, tolerance: float) -> tensor:
    """The modified Bessel function of the first kind, of order 1."""
    near, far = _modified(1, x, tolerance)
    return where(abs(x) < _GROWTH, near * x * 0.5, call("copysign", far, x))
