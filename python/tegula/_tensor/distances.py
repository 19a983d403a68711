"""Distances between rows, in the `p`-norm. A distance of 0 has a gradient of 0."""

from ._base import Tensor, apply

__all__ = ["cdist", "pdist"]


def cdist(x1: Tensor, x2: Tensor, /, p: float = 2.0) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`. Leading axes broadcast."""
    return apply("cdist", x1, x2, p)


def pdist(x: Tensor, /, p: float = 2.0) -> Tensor:
    """The distance from each row of a matrix to each later row, in row-major order."""
    return apply("pdist", x, p)
