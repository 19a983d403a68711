"""The gamma function, and the sine of half turns that reflects it to negative numbers."""

from math import inf, log, nan, pi, sqrt, tau

from tegula.language._arithmetic import abs, minimum, where
from tegula.language._tensor import tensor
from tegula.language.extra._calls import call
from tegula.language.extra._coefficients import LOG_GAMMA, SINPI, STIRLING
from tegula.language.extra._series import special
from tegula.language.math import floor


def _sine(whole: tensor, rest: tensor, tolerance: float) -> tensor:
    """`sin(pi (whole + rest))`, where `rest` is within a half of zero."""
    sine = where(abs(rest) == 0.5, rest * 2, rest * SINPI.at(rest * rest, tolerance))
    return where(floor(whole * 0.5) * 2 == whole, sine, -sine)


def _sinpi(x: tensor, tolerance: float) -> tensor:
    whole = call("rint", x)
    return where(x - whole == 0, x * 0, _sine(whole, x - whole, tolerance))


@special
def sinpi(x: tensor, tolerance: float) -> tensor:
    """`sin(pi x)`, which is exact at multiples of a half."""
    return _sinpi(x, tolerance)


@special
def cospi(x: tensor, tolerance: float) -> tensor:
    """`cos(pi x)`, which is exact at multiples of a half."""
    whole = call("rint", x)
    rest = 0.5 - abs(x - whole)
    return where(rest == 0, 0, _sine(whole, rest, tolerance))


def _log_gamma_near(size: tensor, tolerance: float) -> tensor:
    """`lgamma(size)` from 1 to 3, and `lgamma(size + 1)` below. Its two zeros are factors, and so are exact."""
    is_small = size < 1
    return (size - 1) * where(is_small, size, size - 2) * LOG_GAMMA.at(where(is_small, size + 1, size), tolerance)


def _stirling_error(size: tensor, tolerance: float) -> tensor:
    inverse = 1 / size
    return inverse * STIRLING.at(inverse * inverse, tolerance)


@special
def lgamma(x: tensor, tolerance: float) -> tensor:
    """The logarithm of the magnitude of the gamma function."""
    size = abs(x)
    logarithm = call("log", size)
    near = _log_gamma_near(size, tolerance) + where(size < 1, -logarithm, 0)
    far = (size - 0.5) * (logarithm - 1) + (_stirling_error(size, tolerance) + (log(tau) - 1) / 2)
    positive = where(size < 3, near, far)
    reflected = call("log", pi / abs(x * _sinpi(x, tolerance))) - positive
    return where(x < -(2.0**-60), where(x == floor(x), inf, reflected), positive)


@special
def tgamma(x: tensor, tolerance: float) -> tensor:
    """The gamma function."""
    # Any greater size overflows too. The result is kept as two factors, so that its reflection can be subnormal.
    size, is_whole = minimum(abs(x), 200), x == floor(x)
    root = call("pow", size, size * 0.5 - 0.25)
    growth = call("exp", where(size < 3, _log_gamma_near(size, tolerance), _stirling_error(size, tolerance)))
    first = where(size < 3, 1, root * call("exp", -size))
    second = where(size < 3, growth, root * growth * sqrt(tau))
    positive = first * second / where(size < 1, x, 1)
    reflected = pi / (_sinpi(x, tolerance) * where(size < 1, 1, size) * first) / second
    return where(x >= 0, where(is_whole, call("rint", positive), positive), where(is_whole, nan, reflected))
