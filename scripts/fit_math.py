"""Fits the approximations that `expand-math` uses, and prints passes/src/math/coefficients.rs.

    pip install mpmath
    python scripts/fit_math.py | rustfmt --edition 2024 > passes/src/math/coefficients.rs

Each fit minimises the worst weighted error on Chebyshev nodes, by Lawson's reweighted least squares. Coefficients are
rounded to their format one at a time, lowest first, and the rest are fitted again to make up for each rounding.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp

Real = Any
Function = Callable[[Real], Real]

mp.dps = 90
NODES = 160
PRECISIONS = {"single": 24, "double": 53}


@dataclass
class Fit:
    """A polynomial, or a ratio of two, that is close to `target`."""

    name: str
    doc: str
    target: Function
    interval: tuple[float, float]
    # What an error in the fit counts for in the final result.
    weight: Function
    # The number of coefficients for `f32`, then for `f64`.
    terms: tuple[int, ...]
    # A ratio is as near as can be at zero, where its denominator is 1.
    denominator_terms: int = 0
    # Points at which the fit must be exact.
    pinned: tuple[int, ...] = ()


def horner(coefficients: list[Real], x: Real) -> Real:
    return mp.polyval(coefficients[::-1], x)


def solve(fit: Fit, terms: int, precision: int) -> tuple[list[Real], list[Real], Real]:
    """Gives the numerator, the denominator and the worst weighted error."""
    low, high = map(mp.mpf, fit.interval)
    nodes = [(low + high) / 2 + (high - low) / 2 * mp.cospi((k + 0.5) / mp.mpf(NODES)) for k in range(NODES)]
    nodes += map(mp.mpf, fit.pinned)
    targets = [fit.target(x) for x in nodes]
    weights = [abs(fit.weight(x)) * (1e6 if x in fit.pinned else 1) for x in nodes]
    # The residual `P - target * Q` is linear in the coefficients. These are its columns, as (is of Q, power).
    unknowns = sorted([(False, n) for n in range(terms)] + [(True, n) for n in range(fit.denominator_terms)],
                      key=lambda unknown: unknown[1])  # fmt: skip
    columns = {
        (of_q, n): [(-y if of_q else 1) * x**n for x, y in zip(nodes, targets, strict=True)] for of_q, n in unknowns
    }
    values = {(True, 0): mp.mpf(1)}
    if fit.denominator_terms:
        values[False, 0] = mp.mpf(fit.target(mp.mpf(1e-40)), prec=precision)
    columns[True, 0] = [-y for y in targets]
    free = [unknown for unknown in unknowns if unknown not in values]
    shares, divisors = [mp.mpf(1)] * len(nodes), [mp.mpf(1)] * len(nodes)

    def measure() -> tuple[list[Real], list[Real], list[Real]]:
        p, q = ([values[key] for key in sorted(values) if key[0] == of_q] for of_q in (False, True))
        divisors[:] = [horner(q, x) for x in nodes]
        return (
            p,
            q,
            [abs(horner(p, x) / d - y) * w for x, d, y, w in zip(nodes, divisors, targets, weights, strict=True)],
        )

    def refit() -> None:
        scales = [
            share * (weight / divisor) ** 2 for share, weight, divisor in zip(shares, weights, divisors, strict=True)
        ]
        fixed = [key for key in values if key not in free]
        rest = [-mp.fdot((values[key], columns[key][k]) for key in fixed) for k in range(len(nodes))]
        rows = [[scale * entry for scale, entry in zip(scales, columns[key], strict=True)] for key in free]
        gram = mp.matrix([[mp.fdot(row, columns[key]) for key in free] for row in rows])
        values.update(zip(free, mp.lu_solve(gram, mp.matrix([mp.fdot(row, rest) for row in rows])), strict=True))

    for _ in range(20):
        refit()
        errors = measure()[2]
        shares[:NODES] = [share * error / max(errors) for share, error in zip(shares, errors[:NODES], strict=False)]
    while free:
        refit()
        lowest = free.pop(0)
        values[lowest] = mp.mpf(values[lowest], prec=precision)
    p, q, errors = measure()
    return p, q, max(errors[:NODES])


def on_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def odd(name: str, function: Function, bound: float, terms: tuple[int, int]) -> Fit:
    """Fits `function(x) = x + x^3 P(x^2)`."""
    doc = f"`{name.lower()}(x) = x + x^3 P(x^2)` up to {bound}."
    target = on_square(lambda x: (function(x) - x) / x**3)
    return Fit(name, doc, target, (0, bound**2), on_square(lambda x: x**3 / function(x)), terms)


def scaled_erfc(q: Real) -> Real:
    x = 3 * (1 + q) / (1 - q)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def erf_over_x(z: Real) -> Real:
    return mp.erf(mp.sqrt(z)) / mp.sqrt(z)


def tanh_over_x(z: Real) -> Real:
    return mp.tanh(mp.sqrt(z)) / mp.sqrt(z)


# fmt: off
FITS = [
    Fit("EXP", "`exp(r) = 1 + r P(r)` within ln 2 of zero.",
        lambda r: mp.expm1(r) / r, (-0.694, 0.694), lambda r: r / mp.exp(r), (7, 14)),
    Fit("EXP2", "`exp2(r) = 1 + r P(r)` within 1 of zero, and exactly at both ends.",
        lambda r: (2**r - 1) / r, (-1, 1), lambda r: r / 2**r, (7, 14), pinned=(-1, 1)),
    Fit("EXPM1", "`expm1(r) = r + r^2 P(r)` within ln 2 of zero.",
        lambda r: (mp.expm1(r) - r) / r**2, (-0.694, 0.694), lambda r: r**2 / mp.expm1(r), (7, 13)),
    Fit("LOG1P", "`log(1 + f) = f + f^2 P(f)` where `1 + f` is within a factor of sqrt 2 of 1.",
        lambda f: (mp.log1p(f) - f) / f**2, (-0.293, 0.4143), lambda f: f**2 / mp.log1p(f), (8, 20)),
    Fit("ATANH_TAIL", "`2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2)` up to 0.1716, to more than the format's precision.",
        on_square(lambda s: (2 * mp.atanh(s) - 2 * s - 2 * s**3 / 3) / s**5), (0, 0.02945), lambda z: z**2, (3, 7)),
    odd("SIN", mp.sin, 0.792, (3, 6)),
    Fit("COS", "`cos(x) = 1 + x^2 P(x^2)` up to 0.792.",
        on_square(lambda x: (mp.cos(x) - 1) / x**2), (0, 0.792**2), lambda z: z, (4, 7)),
    odd("ASIN", mp.asin, 0.5, (5, 12)),
    odd("ATAN", mp.atan, 1, (8, 20)),
    odd("SINH", mp.sinh, 1, (4, 7)),
    Fit("ERF", "`erf(x) = x + x P(x^2)` up to 1.",
        lambda z: erf_over_x(z) - 1, (0, 1), lambda z: 1 / erf_over_x(z), (7, 12)),
    Fit("ERFC", "`erfc(x) = exp(-x^2) P(q) / (1 + 2 x)` from 0 to 28, with `q = (x - 3) / (x + 3)`.",
        scaled_erfc, (-1, 25 / 31), lambda q: 1 / scaled_erfc(q), (12, 24)),
    Fit("ERF_RATIO", "`erf(x) = x P(x^2) / Q(x^2)` up to 3.92, for `f32`.",
        erf_over_x, (0, 3.92**2), lambda z: 1 / erf_over_x(z), (6,), 6),
    Fit("TANH_RATIO", "`tanh(x) = x P(x^2) / Q(x^2)` up to 9, for `f32`.",
        tanh_over_x, (0, 81), lambda z: 1 / tanh_over_x(z), (5,), 5),
]
# fmt: on


def literals(values: list[Real], precision: int) -> str:
    """The shortest decimals that round to the values."""

    def rounded(value: float) -> float:
        return value if precision == 53 else float(struct.unpack("f", struct.pack("f", value))[0])

    def shortest(value: float) -> str:
        return next(repr(near) for digits in range(17) if rounded(near := float(f"{value:.{digits}e}")) == value)

    return "&[" + ", ".join(shortest(float(value)) for value in values) + "]"


def print_fit(fit: Fit) -> None:
    solved = [solve(fit, terms, precision) for terms, precision in zip(fit.terms, PRECISIONS.values(), strict=False)]
    errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, _, error in solved)
    print(f"\n/// {fit.doc}\n/// The fit's error: {errors}.")
    if fit.denominator_terms:
        p, q, _ = solved[0]
        print(f"pub(super) const {fit.name}: [&[f32]; 2] = [{literals(p, 24)}, {literals(q, 24)}];")
    else:
        fields = (
            f"{name}: {literals(p, bits)}" for (name, bits), (p, _, _) in zip(PRECISIONS.items(), solved, strict=False)
        )
        print(f"pub(super) const {fit.name}: Polynomial = Polynomial {{ {', '.join(fields)} }};")


def print_reductions() -> None:
    """The digits of 2 / pi, as the two reductions of large angles need them."""
    with mp.workprec(1400):
        print("\n/// For each `k`: from `2^k` on, an `f32` times these two terms is that `f32` times 2 / pi, modulo 4.")
        rows = []
        for k in (0, 44, 65, 86, 107):
            kept = mp.fmod(2 / mp.pi, mp.mpf(2) ** (25 - k))
            rows.append(f"({k}, {float(kept)!r}, {float(kept - float(kept))!r})")
        print(f"pub(super) const TWO_OVER_PI_RANGES: [(i32, f64, f64); 5] = [{', '.join(rows)}];")
        words = [f"{int(mp.ldexp(2 / mp.pi, 64 * n)) % 2**64:#018x}" for n in range(20)]
        print("\n/// 2 / pi in base 2^64, starting with its integer part.")
        print(f"pub(super) const TWO_OVER_PI_WORDS: [u64; 20] = [{', '.join(words)}];")


def main() -> None:
    print("//! Coefficients, lowest power first. `scripts/fit_math.py` writes this file.\n")
    print('#![allow(clippy::approx_constant, reason = "some fitted terms are close to named constants")]\n')
    print("use super::formula::Polynomial;")
    for fit in FITS:
        print_fit(fit)
    print_reductions()


if __name__ == "__main__":
    main()
