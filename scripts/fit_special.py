"""Fits the series of libdevice's special functions, and prints python/tegula/language/extra/_coefficients.py.

    pip install mpmath
    python scripts/fit_special.py > python/tegula/language/extra/_coefficients.py

Each is a Chebyshev series, which stays close to the best polynomial of its degree wherever it is cut. One table
therefore serves every precision.
"""

import textwrap
from collections.abc import Callable
from typing import Any

from mpmath import mp

Real = Any
Function = Callable[[Real], Real]

mp.dps = 60
NODES = 80


def chebyshev(function: Function, low: float, high: float) -> list[float]:
    """The coefficients, up to the last that matters to a `float64`."""
    angles = [(node + mp.mpf(0.5)) / NODES for node in range(NODES)]
    values = [function(low + (high - mp.mpf(low)) * (1 + mp.cospi(angle)) / 2) for angle in angles]
    terms = [mp.fdot(values, [mp.cospi(n * angle) for angle in angles]) * 2 / NODES for n in range(NODES)]
    terms[0] /= 2
    least = max(map(abs, terms)) * 2**-57
    return [float(term) for term in terms[: 1 + max(n for n, term in enumerate(terms) if abs(term) > least)]]


def on_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def on_inverse_square(function: Function) -> Function:
    return lambda z: function(1 / mp.sqrt(z))


def stirling(x: Real) -> Real:
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def scaled_erfc(q: Real) -> Real:
    x = 4 * (1 + q) / (1 - q)
    return mp.erfc(x) * mp.exp(x * x) * (x + 0.5)


def inverse_erf(w: Real) -> Real:
    """`erfinv(x) / x`, where `w = -log(1 - x^2)`."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w)) / x


def regular_y(order: int) -> Function:
    """What is left of `Yn(x) / x^n` without its logarithm and its pole."""
    return lambda x: (mp.bessely(order, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)) / x**order


def hankel(order: int, x: Real) -> Real:
    """`P + i Q`, where `Jn(x) + i Yn(x) = sqrt(2 / pi x) (P + i Q) exp(i (x - (2 n + 1) pi / 4))`."""
    return mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)


def print_series(name: str, doc: str, function: Function, low: float, high: float) -> None:
    terms = textwrap.fill(", ".join(map(repr, chebyshev(function, low, high))), 116, break_on_hyphens=False)
    print(f"\n#: {doc}\n{name} = Series({low}, {high}, (\n{textwrap.indent(terms, '    ')}\n))")


def print_bessel(n: int) -> None:
    near, far = f"/ x^{n}`, in `x^2`.", "of Hankel's expansion, in `1 / x^2`."
    print_series(f"J{n}", f"`J{n}(x) {near}", on_square(lambda x: mp.besselj(n, x) / x**n), 0, 16)
    print_series(f"Y{n}", f"The regular part of `Y{n}(x) {near}", on_square(regular_y(n)), 0, 16)
    print_series(f"P{n}", f"`P{n}(x)` {far}", on_inverse_square(lambda x: hankel(n, x).real), 0, 1 / 16)
    print_series(f"Q{n}", f"`x Q{n}(x)` {far}", on_inverse_square(lambda x: x * hankel(n, x).imag), 0, 1 / 16)
    doc = f"`I{n}(x) sqrt(x) / exp(x)`, in `1 / x`."
    print_series(f"I{n}", doc, lambda r: mp.besseli(n, 1 / r) * mp.exp(-1 / r) / mp.sqrt(r), 0, 1 / 8)


# fmt: off
FITS: list[tuple[str, str, Function, float, float]] = [
    ("SINPI", "`sin(pi x) / x`, in `x^2`.", on_square(lambda x: mp.sinpi(x) / x), 0, 0.25),
    ("LOG_GAMMA", "`lgamma(x) / (x - 1) (x - 2)`.", lambda x: mp.loggamma(x) / ((x - 1) * (x - 2)), 1, 3),
    ("STIRLING", "`x` times what Stirling's formula for `lgamma(x)` lacks, in `1 / x^2`.",
        on_inverse_square(stirling), 0, 0.125),
    ("ERFCX", "`(x + 1/2) erfcx(x)`, in `(x - 4) / (x + 4)`.", scaled_erfc, -1, 1),
    ("ERFINV", "`erfinv(x) / x`, in `w = -log(1 - x^2)`.", inverse_erf, 0, 6),
    ("ERFINV_TAIL", "`erfinv(x) / x sqrt(w)`, in `log(w)`.",
        lambda t: inverse_erf(mp.exp(t)) / mp.exp(t / 2), 1.75, 6.625),
]
# fmt: on


def main() -> None:
    print('"""The series of the special functions. `scripts/fit_special.py` writes this file."""\n')
    print("from tegula.language.extra._series import Series\n\n# fmt: off")
    for fit in FITS:
        print_series(*fit)
    print_bessel(0)
    print_bessel(1)


if __name__ == "__main__":
    main()
