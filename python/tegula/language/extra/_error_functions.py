"""The scaled and the inverse error functions."""

from math import inf, sqrt

from tegula.language._arithmetic import abs, minimum, where
from tegula.language._tensor import tensor
from tegula.language.extra._calls import call
from tegula.language.extra._coefficients import ERFCX, ERFINV, ERFINV_TAIL
from tegula.language.extra._series import special
from tegula.language.math import fma


@special
def erfcx(x: tensor, tolerance: float) -> tensor:
    """`exp(x^2) erfc(x)`, which does not underflow."""
    size = abs(x)
    positive = ERFCX.at(1 - 8 / (size + 4), tolerance) / (size + 0.5)
    # What rounding takes from the square would be magnified by the exponential. A greater size overflows too.
    size = minimum(size, 27)
    square = call("fmul_rn", size, size)
    return where(x < 0, call("exp", square) * (2 + 2 * fma(size, size, -square)) - positive, positive)


def _inverse(x: tensor, gap: tensor, tolerance: float) -> tensor:
    """`erfinv(x)`, given also `1 - |x|`, which has the digits that `x` lacks in the tails."""
    depth = -call("log", gap * (2 - gap))
    tail = call("sqrt", depth) * ERFINV_TAIL.at(call("log", depth), tolerance)
    return x * where(depth < ERFINV.high, ERFINV.at(depth, tolerance), where(gap == 0, inf, tail))


@special
def erfinv(x: tensor, tolerance: float) -> tensor:
    """The inverse of `erf`."""
    return _inverse(x, 1 - abs(x), tolerance)


@special
def erfcinv(x: tensor, tolerance: float) -> tensor:
    """The inverse of `erfc`."""
    return _inverse(1 - x, minimum(x, 2 - x), tolerance)


@special
def normcdfinv(x: tensor, tolerance: float) -> tensor:
    """The quantile of the standard normal distribution."""
    return sqrt(2) * _inverse(2 * x - 1, 2 * minimum(x, 1 - x), tolerance)
