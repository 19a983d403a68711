"""Shapes on the detector: masks, the central beam and hot pixels.

Positions are (row, column), and the centres of pixels are at integers. All of this works on one pattern, in NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._circles import Circle, Image, blurred, fit_edge, shifted, vote

# By how many standard errors a disk is brighter than what is around it. A search of pure noise finds up to about 5.
_SIGNIFICANT = 7.0
_CERTAIN = 20.0


class Beam(NamedTuple):
    """The disk of the unscattered beam, in pixels. `center` is (row, column)."""

    center: tuple[float, float]
    radius: float


def disk(shape: Sequence[int], center: Sequence[float], radius: float) -> NDArray[np.bool_]:
    """The mask of the pixels whose centres are at a distance `d <= radius` from `center`.

    The centre may be between pixels or off the detector. What falls off the detector is left out.
    """
    if not radius >= 0:
        raise ValueError(f"disk: the radius must be 0 or more, not {radius}")
    return _squared_distances("disk", shape, center) <= float(radius) ** 2


def ring(shape: Sequence[int], center: Sequence[float], inner: float, outer: float) -> NDArray[np.bool_]:
    """The mask of the pixels whose centres are at a distance `inner < d <= outer` from `center`.

    So a ring shares no pixel with the disk of radius `inner`, and leaves no gap. `outer` may be `math.inf`.
    """
    if not 0 <= inner <= outer:
        raise ValueError(f"ring: the radii must be 0 <= inner <= outer, not {inner} and {outer}")
    squares = _squared_distances("ring", shape, center)
    return (squares > float(inner) ** 2) & (squares <= float(outer) ** 2)


def find_hot_pixels(pattern: ArrayLike, threshold: float, *, rank: int = 1) -> NDArray[np.bool_]:
    """The mask, for `bad_pixels=`, of the pixels that exceed their brightest neighbour by more than `threshold`.

    Give it a mean pattern. The neighbours are the other 20 pixels of a 5x5 window without its corners. The window stops
    at the detector's edges and does not wrap. `rank=2` compares with the second brightest neighbour, which also finds
    hot pixels in pairs, and so on. A pixel with fewer than `rank` neighbours is not hot. One that is NaN or infinite
    is always hot, and is nobody's neighbour.
    """
    image = _as_image("find_hot_pixels", pattern)
    if not threshold >= 0:
        raise ValueError(f"find_hot_pixels: the threshold must be 0 or more, not {threshold}")
    if not 1 <= rank <= 20:
        raise ValueError(f"find_hot_pixels: the rank must be from 1 to 20, not {rank}")
    is_finite = np.isfinite(image)
    image = np.where(is_finite, image, -np.inf)
    offsets = [(row, column) for row in range(-2, 3) for column in range(-2, 3) if 0 < row**2 + column**2 < 8]
    neighbour = np.sort(shifted(image, offsets, fill=-np.inf), axis=0)[-rank]
    is_hot: NDArray[np.bool_] = ~is_finite | (image > np.where(np.isfinite(neighbour), neighbour, np.inf) + threshold)
    return is_hot


def find_beam(pattern: ArrayLike) -> Beam:
    """The centre and radius of the central disk of a pattern, such as the mean pattern or an image of the probe.

    The circle is fitted to where the intensity falls most steeply. So a background, contrast within the disk and other
    disks that overlap it do not move it, and the detector's edge may cut it, as long as about a third of its rim shows.

    - The central disk is the brightest, unless that and another nearly as bright lie on opposite sides of a third.
    - Hot and dead pixels, in clusters of up to four or in lines one pixel wide, are ignored. So are NaN and infinity.
    - If that leaves no disk, the beam is such a cluster: its centre of mass, and the radius of a disk of its area.
    - A pattern that is flat, or in which nothing stands out from the noise, raises `ValueError`.
    """
    image = _as_image("find_beam", pattern)
    is_finite = np.isfinite(image)
    if not is_finite.any():
        raise ValueError("find_beam: the pattern has no finite value")
    low, high = image[is_finite].min(), image[is_finite].max()
    if low == high:
        raise ValueError(f"find_beam: there is no beam in a flat pattern; every pixel is {low:g}")
    image = np.where(is_finite, image, low) - low

    median = np.median(_windows(image, fill=0.0), axis=0)
    # The median alone would round the disk off, and shrink it.
    around = _windows(median)
    cleaned = np.clip(image, around.min(axis=0), around.max(axis=0))
    capped = np.minimum(image, cleaned.max())
    noise = float(np.sqrt(np.mean((capped - np.median(_windows(capped), axis=0)) ** 2)))

    best, most = None, _SIGNIFICANT
    # At less than a count a pixel, the beam is all lone counts, which look hot. Blurring keeps them.
    for view in (cleaned, blurred(capped, 6)):
        if most < _CERTAIN and (circles := vote(view)):
            circle = fit_edge(view, _central(view, circles))
            if (significance := _significance(capped, circle, noise)) > most:
                best, most = circle, significance
    return _spot(image) if best is None else Beam((best.row, best.column), best.radius)


def _as_image(function: str, pattern: ArrayLike) -> Image:
    array = np.asarray(pattern)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{function}: needs one pattern of rows and columns, not an array of shape {array.shape}")
    if array.dtype.kind not in "buif":
        raise TypeError(f"{function}: needs real numbers, not {array.dtype}")
    return array.astype(np.float64)


def _squared_distances(function: str, shape: Sequence[int], center: Sequence[float]) -> Image:
    if len(shape) != 2 or min(shape) < 0:
        raise ValueError(f"{function}: the shape must be the detector's (rows, columns), not {tuple(shape)}")
    if len(center) != 2 or not all(map(math.isfinite, center)):
        raise ValueError(f"{function}: the centre must be a finite (row, column), not {tuple(center)}")
    rows, columns = (np.arange(size, dtype=np.float64) - float(at) for size, at in zip(shape, center, strict=True))
    return np.add.outer(rows**2, columns**2)


def _windows(image: Image, fill: float | None = None) -> Image:
    """The nine values around each pixel, along a new first axis."""
    return shifted(image, [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1)], fill)


def _central(image: Image, circles: list[Circle]) -> Circle:
    """Which of several disks is the unscattered beam. In a thick crystal, Bragg disks can outshine it."""
    floor = np.quantile(image, 0.1)
    brightness = {}
    for circle in circles:
        inside = image[disk(image.shape, circle[:2], max(0.8 * circle.radius, 1))]
        brightness[circle] = inside.mean() - floor if inside.size else 0.0
    brightest = max(circles, key=brightness.__getitem__)
    for opposite in circles:
        if opposite != brightest and brightness[opposite] >= 0.75 * brightness[brightest]:
            middle = ((brightest.row + opposite.row) / 2, (brightest.column + opposite.column) / 2)
            for circle in circles:
                is_between = math.dist(circle[:2], middle) <= max(0.4 * circle.radius, 1)
                if is_between and brightness[circle] < brightness[opposite]:
                    return circle
    return brightest


def _significance(image: Image, circle: Circle, noise: float) -> float:
    inside, most = image[disk(image.shape, circle[:2], circle.radius)], 0.0
    # A wide ring has less noise, and a narrow one fits between the disk and its neighbours.
    for width in (2, circle.radius + 2):
        outside = image[ring(image.shape, circle[:2], circle.radius, circle.radius + width)]
        if inside.size and outside.size and (contrast := float(inside.mean() - outside.mean())) > 0:
            error = noise * math.sqrt(1 / inside.size + 1 / outside.size)
            most = max(most, contrast / error if error else math.inf)
    return most


def _spot(image: Image) -> Beam:
    """A beam too small to have a rim."""
    peak = np.unravel_index(np.argmax(image), image.shape)
    is_near = disk(image.shape, (int(peak[0]), int(peak[1])), 1.5)
    rest = np.zeros(1) if is_near.all() else image[~is_near]
    signal = image - np.median(rest)
    # Lone counts are far beyond the spread of a pattern that is mostly empty, but not beyond each other.
    if not signal[peak] > max(_SIGNIFICANT * rest.std(), 2 * (rest.max() - np.median(rest))):
        raise ValueError("find_beam: no disk stands out from the noise of the pattern")
    weights = np.where(is_near, np.maximum(signal, 0), 0)
    row, column = (float(np.average(index, weights=weights)) for index in np.indices(image.shape))
    return Beam((row, column), math.sqrt(weights.sum() / signal[peak] / math.pi))
