"""Turns results into pictures, as arrays of bytes.

The images of a series share one scale and are laid side by side, in rows, so a result is always one picture.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ._geometry import ring

Floats = NDArray[np.float64]
Picture = NDArray[np.uint8]

# A small picture is enlarged by a whole factor, to at least this many pixels along its longer side.
_LEAST_SIDE = 512

# The share of the values at each end that a scale leaves out, so that a few outliers do not flatten the rest.
_CLIPPED = 0.001


def in_grey(images: Floats) -> Picture:
    """Black for the low values and for NaN, and white for the high ones."""
    return _enlarged(_sheet(_scaled(images)[..., None]))[..., 0]


def in_color(center_of_mass: Floats) -> Picture:
    """Each shift from its image's mean. Its size is the brightness, and its direction the hue.

    Red is towards higher columns, and green and blue follow clockwise. NaN is black.
    """
    is_known = np.isfinite(center_of_mass).all(axis=0)
    known = np.where(is_known, center_of_mass, 0)
    counts = np.maximum(is_known.sum(axis=(-2, -1), keepdims=True), 1)
    row, column = (known - known.sum(axis=(-2, -1), keepdims=True) / counts) * is_known
    size = np.hypot(row, column)
    brightness = np.minimum(size / (np.quantile(size, 1 - _CLIPPED) or size.max() or 1), 1)
    hues = np.clip(0.5 + np.cos(np.arctan2(row, column)[..., None] - 2 * np.pi / 3 * np.arange(3)), 0, 1)
    return _enlarged(_sheet(hues * brightness[..., None]))


def with_detectors(pattern: Floats, center: Sequence[float], radius: float, radii: Sequence[float]) -> Picture:
    """A pattern on a logarithmic scale, with the rim of the bright field in red and those of the dark field in blue."""
    finite = pattern[np.isfinite(pattern)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    grey = in_grey(np.log((pattern - low) / (high - low or 1) + 1e-3))
    picture, zoom = np.stack([grey] * 3, axis=-1), len(grey) // len(pattern)
    middle = [(at + 0.5) * zoom - 0.5 for at in center]
    for distance, color in [*((distance, (60, 140, 255)) for distance in radii), (radius, (255, 60, 60))]:
        picture[ring(grey.shape, middle, max(distance * zoom - 0.5, 0), distance * zoom + 0.5)] = color
    return picture


def _scaled(values: Floats) -> Floats:
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return np.zeros(values.shape)
    low, high = np.quantile(values[is_finite], [_CLIPPED, 1 - _CLIPPED])
    if low == high:
        low, high = values[is_finite].min(), values[is_finite].max()
    scaled: Floats = np.clip((np.where(is_finite, values, low) - low) / (high - low or 1), 0, 1)
    return scaled


def _sheet(images: Floats) -> Picture:
    """`(..., rows, columns, channels)` from 0 to 1, as one picture with a white line between the images."""
    rows, columns, channels = images.shape[-3:]
    images = images.reshape(-1, rows, columns, channels)
    across = math.ceil(math.sqrt(len(images)))
    down = math.ceil(len(images) / across)
    sheet = np.full((down * (rows + 1) - 1, across * (columns + 1) - 1, channels), 255, np.uint8)
    for index, image in enumerate(images):
        top, left = index // across * (rows + 1), index % across * (columns + 1)
        sheet[top : top + rows, left : left + columns] = np.rint(255 * image)
    return sheet


def _enlarged(picture: Picture) -> Picture:
    zoom = math.ceil(_LEAST_SIDE / max(picture.shape[:2]))
    return picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
