"""What `run` can be asked for. Each analysis says what a pass is to work out, and how its parts are put together."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic

import numpy as np
from numpy.typing import ArrayLike

from .._checking import whole
from .._native import StemAnalysis, Tensor
from . import _checking as check
from ._gathering import Fold, Gatherer, Result_co, ScanBins, Stack, Variance
from ._reading.source import Array, Shape

if TYPE_CHECKING:
    from ._reading import Source


class Analysis(abc.ABC, Generic[Result_co]):
    """Something that `run` can work out. For one of your own, use `PerFrame`."""

    @abc.abstractmethod
    def _native(self, frame_shape: Shape) -> StemAnalysis: ...

    @abc.abstractmethod
    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Result_co]: ...


class _OfEachFrame(Analysis[Array]):
    def _finish(self, values: Array) -> Array:
        return values

    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Array]:
        return Stack(source.scan_shape, self._finish)


class VirtualImages(_OfEachFrame):
    """The sum of each frame under each mask: `(masks, *scan)` of `float64`, or `(*scan)` for one 2-D mask.

    Weights are any finite numbers. A pixel of weight 0 does not count, even if it is NaN.
    """

    def __init__(self, masks: ArrayLike) -> None:
        self._masks = check.real("a mask", masks)
        if self._masks.size == 0:
            raise ValueError("there must be at least one mask")

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.masks(check.fitting("a mask", self._masks, frame_shape, stacked=True))

    def _finish(self, values: Array) -> Array:
        return np.ascontiguousarray(values[..., 0] if self._masks.ndim == 2 else np.moveaxis(values, -1, 0))


class CenterOfMass(_OfEachFrame):
    """The centre of mass of each frame, under `mask` if there is one: `(2, *scan)` of `float64`, rows first.

    It is a position on the detector, not a shift. It is NaN for a frame whose sum is 0.
    """

    def __init__(self, mask: ArrayLike | None = None) -> None:
        self._mask = None if mask is None else check.real("the mask", mask)

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.moments(None if self._mask is None else check.fitting("the mask", self._mask, frame_shape))

    def _finish(self, values: Array) -> Array:
        mass, centers = values[..., 0], np.full((2, *values.shape[:-1]), np.nan)
        with np.errstate(invalid="ignore"):
            np.divide(np.moveaxis(values[..., 1:], -1, 0), mass, out=centers, where=mass != 0)
        return centers


def _require_frames(source: Source, what: str) -> None:
    if 0 in source.scan_shape:
        raise ValueError(f"a scan of {source.scan_shape} has no frames, so it has no {what} pattern")


class MeanPattern(Analysis[Array]):
    """The mean of all frames, in `float64`."""

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.sum()

    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Array]:
        _require_frames(source, "mean")
        return Fold(np.add, np.divide)


class MaxPattern(Analysis[Array]):
    """The greatest value of each pixel, or NaN if any is. With no corrections it is of the data's type."""

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.maximum()

    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Array]:
        _require_frames(source, "maximum")
        return Fold(np.maximum, lambda most, _: most if is_corrected else most.astype(source.dtype.newbyteorder("=")))


class VariancePattern(Analysis[Array]):
    """The variance of each pixel over all frames, in `float64`. It divides by their number, as `numpy.var` does."""

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.spread()

    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Array]:
        _require_frames(source, "variance")
        return Variance(source.frame_shape)


class RadialProfiles(_OfEachFrame):
    """The mean of each frame over rings around `center`: `(*scan, bins)` of `float64`.

    A pixel at the distance `d` is in the ring `floor(d / width)`, and a ring with no pixels gives NaN. By default the
    centre is the middle of the detector, `((rows - 1) / 2, (columns - 1) / 2)`, and the rings reach its corners.
    """

    def __init__(self, center: Sequence[float] | None = None, width: float = 1.0, bins: int | None = None) -> None:
        if not 0 < width < math.inf:
            raise ValueError(f"the width of a ring must be above 0, not {width}")
        self._center = None if center is None else check.point("the centre", center)
        self._width, self._bins = float(width), None if bins is None else whole("`bins`", bins)

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        center = self._center or [(size - 1) / 2 for size in frame_shape]
        down, across = (np.arange(size) - middle for size, middle in zip(frame_shape, center, strict=True))
        rings = np.minimum(np.sqrt(down[:, None] ** 2 + across**2) / self._width, 2**31).astype(np.uint32)
        return StemAnalysis.profiles(rings, self._bins or int(rings.max()) + 1)


class Binning(Analysis[Array]):
    """The sums of boxes of the detector, of the scan, or of both. What is left over at the ends is dropped.

    `detector` is one factor or (rows, columns). `scan` is one for the scan's last two axes, or one for each of its
    axes. Integers are summed in 32 or 64 bits, whichever cannot wrap, or else in `float64`.
    """

    def __init__(self, detector: int | Sequence[int] = 1, scan: int | Sequence[int] = 1) -> None:
        self._detector, self._scan = check.factors("`detector`", detector), check.factors("`scan`", scan)
        self._is_one_factor = np.ndim(scan) == 0
        if len(self._detector) not in (1, 2):
            raise ValueError(f"`detector` must be one factor or two, not {detector!r}")

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.binning(self._detector[0], self._detector[-1])

    def _gatherer(self, source: Source, is_corrected: bool) -> Gatherer[Array]:
        shape, factors = source.scan_shape, self._scan
        if self._is_one_factor:
            factors = ((1,) * len(shape) + factors * 2)[-len(shape) :]
        if len(factors) != len(shape) or any(
            factor > max(size, 1) for factor, size in zip(factors, shape, strict=True)
        ):
            raise ValueError(f"a scan of {shape} cannot be binned by {factors}")
        if set(factors) == {1}:
            return Stack(shape)
        terms = math.prod(factors) * self._detector[0] * self._detector[-1]
        bits = 8 * source.dtype.itemsize + (terms - 1).bit_length()

        def widen(values: Array) -> np.dtype[np.generic]:
            kind = values.dtype.kind
            return np.dtype("f8" if kind == "f" or bits > 64 else f"{kind}{4 if bits <= 32 else 8}")

        return ScanBins(shape, factors, widen)


class CorrectedFrames(_OfEachFrame):
    """The corrected data: `float32`, or `float64` for `float64` and for integers of more than 16 bits."""

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.corrected()


class PerFrame(_OfEachFrame):
    """What `function` gives for each frame: `(*scan, ...)`.

    It is written in tensor ops, takes one frame as `CorrectedFrames` would give it, and returns one tensor. It is called
    once, on a stand-in that has no elements to read, and compiled.
    """

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        if not callable(function):
            raise TypeError(f"needs a function of a frame, not {function!r}")
        self._function = function

    def _checked(self, frame: Tensor) -> Tensor:
        result: object = self._function(frame)
        if not isinstance(result, Tensor):
            raise TypeError(f"a function of a frame must return one tensor, not a `{type(result).__name__}`")
        if result.dtype.name == "bfloat16":
            raise TypeError("a function of a frame cannot return bfloat16, which NumPy lacks")
        return result

    def _native(self, frame_shape: Shape) -> StemAnalysis:
        return StemAnalysis.custom(self._checked)
