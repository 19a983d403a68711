"""Bragg disks: the template that they are matched with, and the lists of those that are found."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from .._checking import whole
from .._native import StemAnalysis
from . import _checking as check
from ._analyses import Analysis
from ._gathering import Gatherer
from ._geometry import find_beam
from ._reading import Source
from ._reading.source import Array, Part, Shape, extent

_DISK = np.dtype([("row", np.float32), ("column", np.float32), ("intensity", np.float32)])


class Disks:
    """The disks of each frame. `disks[i, j]` is an array with the fields `row`, `column` and `intensity`.

    `counts` says how many each frame has. `table` has them all, frame after frame and the strongest of each first.
    """

    def __init__(self, counts: Array, table: Array) -> None:
        self.counts, self.table = counts, table
        self._ends = np.cumsum(counts).reshape(counts.shape)

    def __getitem__(self, position: SupportsIndex | tuple[SupportsIndex, ...]) -> Array:
        indices = tuple(map(operator.index, position if isinstance(position, tuple) else (position,)))
        if len(indices) != self.counts.ndim:
            raise IndexError(f"a position in a scan of {self.counts.shape} has {self.counts.ndim} indices")
        return self.table[self._ends[indices] - self.counts[indices] : self._ends[indices]]

    def __repr__(self) -> str:
        return f"<{len(self.table)} disks in a scan of {self.counts.shape}>"


class BraggDisks(Analysis[Disks]):
    """The disks in each frame, found by its circular cross-correlation with `probe`, an image of the central disk.

    - `center` is where that disk is in `probe`. By default `find_beam` says.
    - `zero_mean` takes a wider, smooth disk off the template, so that a background gives no correlation.
    - `power` is that of the magnitudes in the spectrum, from 1 down to 0 for phase correlation.
    - `sigma` is the width of the Gaussian that smooths the correlation, after it is clipped at 0.
    - `subpixel` refines each maximum by a parabola along each axis.

    Maxima within `edge` pixels of an edge are dropped. The others are taken from the strongest down, while they reach
    `min_intensity` and `min_relative` of the strongest, and until there are `max_disks`. One that is nearer than
    `min_spacing` to an earlier one is skipped; by default that is the probe's radius.
    """

    def __init__(
        self,
        probe: ArrayLike,
        *,
        center: Sequence[float] | None = None,
        zero_mean: bool = False,
        power: float = 1.0,
        sigma: float = 2.0,
        subpixel: bool = True,
        min_intensity: float = 0.0,
        min_relative: float = 0.005,
        min_spacing: float | None = None,
        edge: int = 1,
        max_disks: int = 70,
    ) -> None:
        image = check.real("the probe", probe)
        if image.ndim != 2 or not np.isfinite(image).all() or not image.sum() > 0:
            raise ValueError("the probe must be one finite image whose sum is above 0")
        radius = 0.0
        if center is None:
            center, radius = find_beam(image)
        elif zero_mean or min_spacing is None:
            radius = find_beam(image).radius
        self._template = _centered(image / image.sum(), check.point("the centre", center))
        if zero_mean:
            self._template -= _surroundings(image.shape, radius)
        least = (min_intensity, min_relative, radius if min_spacing is None else min_spacing)
        counts = whole("`edge`", edge), whole("`max_disks`", max_disks)
        self._settings = (power, sigma, bool(subpixel), least, *counts)

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.disks(check.fitting("the probe", self._template, frame_shape), *self._settings)

    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Disks]:
        return _Lists(source.scan_shape)


def _centered(image: Array, center: tuple[float, float]) -> Array:
    """`image`, rolled so that `center` is at (0, 0). A shift of its phases does that without blurring it."""
    down, across = (np.fft.fftfreq(size) * place for size, place in zip(image.shape, center, strict=True))
    return np.ascontiguousarray(np.fft.ifft2(np.fft.fft2(image) * np.exp(2j * np.pi * (down[:, None] + across))).real)


def _surroundings(shape: Shape, radius: float) -> Array:
    """A disk at (0, 0) that sums to 1. It is level out to `radius`, and falls as a squared cosine to twice that."""
    down, across = (np.fft.fftfreq(size, 1 / size) for size in shape)
    profile: Array = np.cos(np.pi / 2 * np.clip(np.hypot(down[:, None], across) / radius - 1, 0, 1)) ** 2
    profile /= profile.sum()
    return profile


class _Lists(Gatherer[Disks]):
    arity = 2

    def __init__(self, scan_shape: Shape) -> None:
        self._counts = np.zeros(scan_shape, np.int64)
        self._frames = np.arange(self._counts.size).reshape(scan_shape)
        self._found: list[Array] = []
        self._owners: list[Array] = []

    def add(self, part: Part, *arrays: Array) -> None:
        counts, disks = arrays
        self._counts[part] = counts.reshape(extent(part))
        self._found.append(disks[np.arange(disks.shape[1]) < counts[:, None]])
        self._owners.append(np.repeat(self._frames[part].ravel(), counts))

    def result(self) -> Disks:
        order = np.argsort(np.concatenate(self._owners), kind="stable")
        return Disks(self._counts, np.concatenate(self._found)[order].view(_DISK).reshape(-1))
