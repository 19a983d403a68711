"""Joining tensors, moving their elements by a rule, and running totals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ._base import Axes, Device, DType, Operand, Shape, Tensor, apply, apply_all

__all__ = [
    "as_strided",
    "concat",
    "cumulative_max",
    "cumulative_min",
    "cumulative_prod",
    "cumulative_sum",
    "diagonal",
    "diff",
    "eye",
    "linspace",
    "meshgrid",
    "pad",
    "roll",
    "sliding_windows",
    "stack",
    "tile",
    "tril",
    "triu",
]


def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """The tensors one after another along an axis, or else all their elements in one vector."""
    return apply("concat", arrays, axis)


def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Tensors of one shape, along a new axis."""
    return apply("stack", arrays, axis)


def pad(
    x: Tensor,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    /,
    *,
    mode: Literal["constant", "edge", "replicate", "reflect", "symmetric", "wrap"] = "constant",
    constant_values: Operand | None = None,
) -> Tensor:
    """Adds places before and after each axis, as `numpy.pad` does. A negative width takes places off the result.

    `pad_width` is one width, one pair, or a pair for each axis. `constant_values` is one number, by default 0.
    """
    given = np.asarray(pad_width)
    if given.shape not in {(), (1,), (2,), (1, 1), (1, 2), (x.ndim, 1), (x.ndim, 2)} and x.ndim + given.size > 0:
        raise ValueError(f"pad: the widths {pad_width} do not fit the shape {x.shape}")
    widths = np.broadcast_to(given, (x.ndim, 2)).tolist() if x.ndim else []
    return apply("pad", x, widths, mode, constant_values)


def roll(x: Tensor, /, shift: Axes, *, axis: Axes | None = None) -> Tensor:
    """Moves the elements along some axes, or else in row-major order. Those that leave one end come in at the other."""
    return apply("roll", x, shift, axis)


def tile(x: Tensor, repetitions: Shape, /) -> Tensor:
    """Copies of all of `x`, so many along each axis. The shorter of its shape and `repetitions` gets leading ones."""
    return apply("tile", x, repetitions)


def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros above its diagonal `k`. The main one is 0, and those above it are positive."""
    return apply("tril", x, k)


def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros below its diagonal `k`."""
    return apply("triu", x, k)


def diagonal(x: Tensor, /, *, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Tensor:
    """A view of the elements whose place along `axis2` is `offset` more than along `axis1`, as the last axis."""
    return apply("diagonal", x, offset, axis1, axis2)


def as_strided(x: Tensor, shape: Shape, strides: Shape, /, *, offset: int = 0) -> Tensor:
    """The view whose element at `index` is the one at `offset + index · strides` in the row-major order of `x`."""
    return apply("as_strided", x, shape, strides, offset)


def sliding_windows(x: Tensor, size: int, /, *, axis: int = -1, step: int = 1) -> Tensor:
    """A view of the windows of `size` places along an axis, which start `step` apart. Each is along a new last axis."""
    return apply("sliding_windows", x, size, axis, step)


def diff(
    x: Tensor, /, *, axis: int = -1, n: int = 1, prepend: Operand | None = None, append: Operand | None = None
) -> Tensor:
    """Each element less the one before it along an axis, `n` times over. Of bools, it is whether they differ."""
    return apply("diff", x, axis, n, prepend, append)


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A matrix with ones on its diagonal `k`."""
    return apply("eye", n_rows, n_cols, k, dtype, device)


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` numbers at even steps from `start` to `stop`, which is the last of them if it is an `endpoint`."""
    return apply("linspace", start, stop, num, endpoint, dtype, device)


def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Views of each vector along an axis of its own, repeated along the others'. With `"xy"`, the first two swap."""
    return apply_all("meshgrid", arrays, indexing)


def cumulative_sum(
    x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Tensor:
    """The sum so far at each place, after a 0 if it is to `include_initial`. A vector needs no axis."""
    return apply("cumulative_sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Tensor, /, *, axis: int | None = None, dtype: DType | None = None, include_initial: bool = False
) -> Tensor:
    """The product so far at each place, after a 1 if it is to `include_initial`."""
    return apply("cumulative_prod", x, axis, dtype, include_initial)


def cumulative_max(x: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The greatest element so far at each place, or NaN once there has been one."""
    return apply("cumulative_max", x, axis)


def cumulative_min(x: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The least element so far at each place, or NaN once there has been one."""
    return apply("cumulative_min", x, axis)
