"""Elementwise ops of one operand. Those that give fractions take integers as float32."""

from ._base import Operand, Tensor, apply

__all__ = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bitwise_invert",
    "cbrt",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "isfinite",
    "isinf",
    "isnan",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_not",
    "negative",
    "positive",
    "reciprocal",
    "round",
    "rsqrt",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
    "trunc",
]


def abs(x: Operand, /) -> Tensor:
    """The magnitude."""
    return apply("abs", x)


def acos(x: Operand, /) -> Tensor:
    """The angle, from 0 to π, that has this cosine."""
    return apply("acos", x)


def acosh(x: Operand, /) -> Tensor:
    """The inverse of `cosh`."""
    return apply("acosh", x)


def asin(x: Operand, /) -> Tensor:
    """The angle, within ±π/2, that has this sine."""
    return apply("asin", x)


def asinh(x: Operand, /) -> Tensor:
    """The inverse of `sinh`."""
    return apply("asinh", x)


def atan(x: Operand, /) -> Tensor:
    """The angle, within ±π/2, that has this tangent."""
    return apply("atan", x)


def atanh(x: Operand, /) -> Tensor:
    """The inverse of `tanh`."""
    return apply("atanh", x)


def bitwise_invert(x: Operand, /) -> Tensor:
    """Flips each bit."""
    return apply("bitwise_invert", x)


def cbrt(x: Operand, /) -> Tensor:
    """The cube root."""
    return apply("cbrt", x)


def ceil(x: Operand, /) -> Tensor:
    """Rounds up to a whole number."""
    return apply("ceil", x)


def cos(x: Operand, /) -> Tensor:
    """The cosine of an angle in radians."""
    return apply("cos", x)


def cosh(x: Operand, /) -> Tensor:
    """The hyperbolic cosine."""
    return apply("cosh", x)


def erf(x: Operand, /) -> Tensor:
    """The error function."""
    return apply("erf", x)


def erfc(x: Operand, /) -> Tensor:
    """`1 - erf(x)`, accurate for large `x`."""
    return apply("erfc", x)


def exp(x: Operand, /) -> Tensor:
    """e to the power of `x`."""
    return apply("exp", x)


def exp2(x: Operand, /) -> Tensor:
    """2 to the power of `x`."""
    return apply("exp2", x)


def expm1(x: Operand, /) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return apply("expm1", x)


def floor(x: Operand, /) -> Tensor:
    """Rounds down to a whole number."""
    return apply("floor", x)


def isfinite(x: Operand, /) -> Tensor:
    """Whether it is neither NaN nor an infinity."""
    return apply("isfinite", x)


def isinf(x: Operand, /) -> Tensor:
    """Whether it is an infinity."""
    return apply("isinf", x)


def isnan(x: Operand, /) -> Tensor:
    """Whether it is NaN."""
    return apply("isnan", x)


def log(x: Operand, /) -> Tensor:
    """The natural logarithm."""
    return apply("log", x)


def log10(x: Operand, /) -> Tensor:
    """The logarithm to base 10."""
    return apply("log10", x)


def log1p(x: Operand, /) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return apply("log1p", x)


def log2(x: Operand, /) -> Tensor:
    """The logarithm to base 2."""
    return apply("log2", x)


def logical_not(x: Operand, /) -> Tensor:
    """Whether it is zero."""
    return apply("logical_not", x)


def negative(x: Operand, /) -> Tensor:
    """`-x`."""
    return apply("negative", x)


def positive(x: Operand, /) -> Tensor:
    """`+x`."""
    return apply("positive", x)


def reciprocal(x: Operand, /) -> Tensor:
    """`1 / x`."""
    return apply("reciprocal", x)


def round(x: Operand, /) -> Tensor:
    """Rounds to the nearest whole number, with ties to even."""
    return apply("round", x)


def rsqrt(x: Operand, /) -> Tensor:
    """The reciprocal of the square root."""
    return apply("rsqrt", x)


def sign(x: Operand, /) -> Tensor:
    """-1, 0 or 1; or NaN."""
    return apply("sign", x)


def signbit(x: Operand, /) -> Tensor:
    """Whether it is negative, as -0 is."""
    return apply("signbit", x)


def sin(x: Operand, /) -> Tensor:
    """The sine of an angle in radians."""
    return apply("sin", x)


def sinh(x: Operand, /) -> Tensor:
    """The hyperbolic sine."""
    return apply("sinh", x)


def sqrt(x: Operand, /) -> Tensor:
    """The square root."""
    return apply("sqrt", x)


def square(x: Operand, /) -> Tensor:
    """`x * x`."""
    return apply("square", x)


def tan(x: Operand, /) -> Tensor:
    """The tangent of an angle in radians."""
    return apply("tan", x)


def tanh(x: Operand, /) -> Tensor:
    """The hyperbolic tangent."""
    return apply("tanh", x)


def trunc(x: Operand, /) -> Tensor:
    """Rounds toward zero to a whole number."""
    return apply("trunc", x)
