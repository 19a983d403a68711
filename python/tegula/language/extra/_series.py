"""What the special functions are made of.

Each is computed in `float64`, without branches, and rounded once. A narrower result takes fewer terms of each series.
"""

from collections.abc import Callable
from typing import NamedTuple

from tegula.language._casts import cast
from tegula.language._promotion import floats
from tegula.language._tensor import Operand, constant, tensor
from tegula.language._types import float64
from tegula.language.math import fma


class Series(NamedTuple):
    """A sum of Chebyshev polynomials on an interval."""

    low: float
    high: float
    coefficients: tuple[float, ...]

    def at(self, x: tensor, tolerance: float) -> tensor:
        """Clenshaw's recurrence, without the last terms that are below `tolerance` times the greatest."""
        terms, least = list(self.coefficients), tolerance * max(map(abs, self.coefficients))
        while abs(terms[-1]) < least:
            terms.pop()
        place = (x - (self.low + self.high) / 2) * (2 / (self.high - self.low))
        twice, later, latest = place + place, constant(0, x.dtype), constant(terms.pop(), x.dtype)
        for term in reversed(terms[1:]):
            later, latest = latest, fma(twice, latest, term - later)
        return fma(place, latest, terms[0] - later)


def special(formula: Callable[[tensor, float], tensor]) -> Callable[[Operand], tensor]:
    """Makes a function of any float from a formula, which takes a `float64` and the tolerance for its series."""

    def function(arg0: Operand) -> tensor:
        (x,), result = floats(arg0, what=formula.__name__)
        return cast(formula(cast(x, float64), 2.0 ** -(x.dtype.fp_mantissa_width + 6)), result)

    function.__name__, function.__doc__ = formula.__name__, formula.__doc__
    return function
