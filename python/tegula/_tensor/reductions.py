"""Ops that combine the elements along some axes, or along all. With `keepdims`, those stay with a size of 1."""

from ._base import Axes, DType, Tensor, apply

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


def sum(x: Tensor, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    """The sum, in any order. By default, integers are added in 64 bits."""
    return apply("sum", x, axis, dtype, keepdims)


def prod(x: Tensor, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False) -> Tensor:
    """The product, in any order. By default, integers are multiplied in 64 bits."""
    return apply("prod", x, axis, dtype, keepdims)


def max(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """The greatest element, or NaN if there is one. Ties share the gradient."""
    return apply("max", x, axis, keepdims)


def min(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """The least element, or NaN if there is one. Ties share the gradient."""
    return apply("min", x, axis, keepdims)


def all(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return apply("all", x, axis, keepdims)


def any(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return apply("any", x, axis, keepdims)


def count_nonzero(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return apply("count_nonzero", x, axis, keepdims)


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The first place that has the greatest element, or NaN: along one axis, or among all in row-major order."""
    return apply("argmax", x, axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The first place that has the least element, or NaN: along one axis, or among all in row-major order."""
    return apply("argmin", x, axis, keepdims)


def mean(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """The mean. That of no elements is NaN."""
    return apply("mean", x, axis, keepdims)


def var(x: Tensor, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """The sum of the squared distances from the mean, over their number less `correction`."""
    return apply("var", x, axis, correction, keepdims)


def std(x: Tensor, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    """The square root of `var`."""
    return apply("std", x, axis, correction, keepdims)


def logsumexp(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(x)))`, with no overflow on the way."""
    return apply("logsumexp", x, axis, keepdims)
