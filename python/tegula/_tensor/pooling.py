"""Pools, patches and resampling.

They work along the last axes: as many as `window` or `size` has numbers. One plain number stands for all the axes
after the first two, which are the batch and the channels.
"""

from collections.abc import Sequence
from typing import Literal

from ._base import Tensor, apply, apply_all

__all__ = [
    "adaptive_avg_pool",
    "avg_pool",
    "fold_patches",
    "grid_sample",
    "interpolate",
    "max_pool",
    "max_pool_with_indices",
    "patches",
]


def _spatial(x: Tensor, sizes: int | Sequence[int]) -> Sequence[int]:
    if isinstance(sizes, Sequence):
        return sizes
    shape = getattr(x, "shape", ())
    if len(shape) < 3:
        raise ValueError(f"one size needs a tensor of shape (batch, channels, ...), not {shape}; give a tuple")
    return [sizes] * (len(shape) - 2)


def max_pool(
    x: Tensor,
    /,
    window: int | Sequence[int],
    *,
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The greatest element of each window, or NaN if it has one. Of ties, the first gets the gradient.

    `stride` is by default the window's size. With `ceil_mode` a last window may hang over the end.
    """
    return apply("max_pool", x, _spatial(x, window), stride, padding, dilation, ceil_mode)


def max_pool_with_indices(
    x: Tensor,
    /,
    window: int | Sequence[int],
    *,
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
) -> tuple[Tensor, ...]:
    """`max_pool`, and where each result came from, in row-major order among the pooled axes."""
    return apply_all("max_pool_with_indices", x, _spatial(x, window), stride, padding, dilation, ceil_mode)


def avg_pool(
    x: Tensor,
    /,
    window: int | Sequence[int],
    *,
    stride: int | Sequence[int] | None = None,
    padding: int | Sequence[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: float | None = None,
) -> Tensor:
    """The mean of each window, among whose elements the zeros of the padding may count; or its sum over `divisor`."""
    return apply("avg_pool", x, _spatial(x, window), stride, padding, ceil_mode, count_include_pad, divisor)


def adaptive_avg_pool(x: Tensor, /, size: int | Sequence[int]) -> Tensor:
    """Brings the last axes to `size`. Each new place has the mean of the old ones that it overlaps."""
    return apply("adaptive_avg_pool", x, _spatial(x, size))


def patches(
    x: Tensor,
    /,
    window: int | Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """What a window sees at each place, with zeros beyond the edges.

    The result has the leading axes of `x`, then those of the window, and then those of its places.
    """
    return apply("patches", x, _spatial(x, window), stride, padding, dilation)


def fold_patches(
    x: Tensor,
    /,
    size: Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
) -> Tensor:
    """Puts `patches` back along last axes of this `size`, and adds them up where they overlap."""
    return apply("fold_patches", x, size, stride, padding, dilation)


def interpolate(
    x: Tensor,
    /,
    size: int | Sequence[int],
    *,
    mode: Literal["nearest", "linear"] = "nearest",
    align_corners: bool = False,
    scales: Sequence[float] | None = None,
) -> Tensor:
    """Resamples the last axes to `size`.

    "nearest" takes the element that each new place starts in. "linear" is bilinear along two axes, and with
    `align_corners` it matches the centres of the outer elements, not their edges. `scales` stand in for the ratios of
    the new sizes to the old.
    """
    return apply("interpolate", x, _spatial(x, size), mode, align_corners, scales)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    /,
    *,
    mode: Literal["nearest", "bilinear", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Samples `x`, (batch, channels, height, width), at the points of `grid`, (batch, rows, columns, 2).

    A point is its distance across and then down, from -1 to 1. Those are the image's edges, or with `align_corners` the
    centres of its outer elements.
    """
    return apply("grid_sample", x, grid, mode, padding_mode, align_corners)
