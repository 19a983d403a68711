"""Checks of the arguments that several analyses take."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._checking import whole
from ._reading.source import Array, Shape


def real(what: str, value: ArrayLike) -> Array:
    """A copy of `value` in `float64`, so that a later change to it changes nothing here."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must hold real numbers, not {array.dtype}")
    return np.array(array, np.float64, order="C")


def fitting(what: str, image: Array, frame_shape: Shape, *, stacked: bool = False) -> Array:
    """`image`, which must be of the detector's shape, or if `stacked` a stack of those."""
    if image.shape[-2:] != frame_shape or image.ndim > 2 + stacked:
        raise ValueError(f"{what} has the shape {image.shape}, but a frame has {frame_shape}")
    return image


def factors(what: str, value: int | Sequence[int]) -> Shape:
    return tuple(whole(what, factor) for factor in np.atleast_1d(np.asarray(value, object)))


def point(what: str, value: Sequence[float]) -> tuple[float, float]:
    place = real(what, value)
    if place.shape != (2,) or not np.isfinite(place).all():
        raise ValueError(f"{what} must be a finite (row, column), not {value!r}")
    return float(place[0]), float(place[1])
