"""Elementwise ops of two operands, which are broadcast and promoted."""

from ._base import Operand, Tensor, apply

__all__ = [
    "add",
    "atan2",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "copysign",
    "divide",
    "equal",
    "floor_divide",
    "fmod",
    "greater",
    "greater_equal",
    "hypot",
    "less",
    "less_equal",
    "logaddexp",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "nextafter",
    "not_equal",
    "pow",
    "remainder",
    "subtract",
    "trunc_divide",
]


def add(x1: Operand, x2: Operand, /) -> Tensor:
    """The sum. Integers wrap, and for bools it is their "or"."""
    return apply("add", x1, x2)


def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """The difference."""
    return apply("subtract", x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """The product."""
    return apply("multiply", x1, x2)


def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """The quotient, as a float."""
    return apply("divide", x1, x2)


def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """The quotient, rounded down. An integer divided by zero gives 0."""
    return apply("floor_divide", x1, x2)


def trunc_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """The quotient, rounded toward zero."""
    return apply("trunc_divide", x1, x2)


def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """What `floor_divide` leaves, which has the sign of `x2`."""
    return apply("remainder", x1, x2)


def fmod(x1: Operand, x2: Operand, /) -> Tensor:
    """What `trunc_divide` leaves, which has the sign of `x1`."""
    return apply("fmod", x1, x2)


def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` to the power of `x2`. A negative power of an integer rounds toward zero."""
    return apply("pow", x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The greater, or NaN if either is."""
    return apply("maximum", x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The lesser, or NaN if either is."""
    return apply("minimum", x1, x2)


def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """The angle, within ±π, of the point (`x2`, `x1`)."""
    return apply("atan2", x1, x2)


def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""
    return apply("copysign", x1, x2)


def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """`sqrt(x1² + x2²)`, with no overflow on the way."""
    return apply("hypot", x1, x2)


def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """`log(exp(x1) + exp(x2))`, with no overflow on the way."""
    return apply("logaddexp", x1, x2)


def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """The float next to `x1` in the direction of `x2`."""
    return apply("nextafter", x1, x2)


def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 == x2`."""
    return apply("equal", x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 != x2`."""
    return apply("not_equal", x1, x2)


def less(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 < x2`."""
    return apply("less", x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 <= x2`."""
    return apply("less_equal", x1, x2)


def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 > x2`."""
    return apply("greater", x1, x2)


def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >= x2`."""
    return apply("greater_equal", x1, x2)


def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in both."""
    return apply("bitwise_and", x1, x2)


def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether both are other than zero."""
    return apply("logical_and", x1, x2)


def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in either."""
    return apply("bitwise_or", x1, x2)


def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether either is other than zero."""
    return apply("logical_or", x1, x2)


def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """The bits that are set in just one."""
    return apply("bitwise_xor", x1, x2)


def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether just one is other than zero."""
    return apply("logical_xor", x1, x2)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 << x2`. A shift that is negative or too long leaves 0."""
    return apply("bitwise_left_shift", x1, x2)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >> x2`. A shift that is negative or too long leaves only the sign."""
    return apply("bitwise_right_shift", x1, x2)
