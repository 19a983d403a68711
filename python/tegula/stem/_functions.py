"""A function for each analysis, for when it is the only one. Each also takes the keywords of `run`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, TypeVar, Unpack

from numpy.typing import ArrayLike

from .._native import Tensor
from . import _analyses as analyses
from ._cluster import Client
from ._disks import BraggDisks, Disks
from ._reading.source import Array
from ._run import run

_Result = TypeVar("_Result")


class Options(TypedDict, total=False):
    dark: ArrayLike | None
    gain: ArrayLike | None
    bad_pixels: ArrayLike | None
    device: str
    client: Client
    progress: Callable[[int], object] | None


def _only(data: object, analysis: analyses.Analysis[_Result], options: Any) -> _Result:
    result: _Result = run(data, analysis, **options)[0]
    return result


def virtual_images(data: object, masks: ArrayLike, **options: Unpack[Options]) -> Array:
    """The sum of each frame under each mask, with the masks' axis first. See `VirtualImages`."""
    return _only(data, analyses.VirtualImages(masks), options)


def center_of_mass(data: object, mask: ArrayLike | None = None, **options: Unpack[Options]) -> Array:
    """The row and the column of each frame's centre of mass, along the first axis. See `CenterOfMass`."""
    return _only(data, analyses.CenterOfMass(mask), options)


def mean_pattern(data: object, **options: Unpack[Options]) -> Array:
    """The mean of all frames. See `MeanPattern`."""
    return _only(data, analyses.MeanPattern(), options)


def max_pattern(data: object, **options: Unpack[Options]) -> Array:
    """The greatest value of each pixel. See `MaxPattern`."""
    return _only(data, analyses.MaxPattern(), options)


def variance_pattern(data: object, **options: Unpack[Options]) -> Array:
    """The variance of each pixel. See `VariancePattern`."""
    return _only(data, analyses.VariancePattern(), options)


def radial_profiles(
    data: object,
    center: Sequence[float] | None = None,
    width: float = 1.0,
    bins: int | None = None,
    **options: Unpack[Options],
) -> Array:
    """The mean of each frame over rings. See `RadialProfiles`."""
    return _only(data, analyses.RadialProfiles(center, width, bins), options)


def bin(
    data: object, detector: int | Sequence[int] = 1, scan: int | Sequence[int] = 1, **options: Unpack[Options]
) -> Array:
    """The sums of boxes of the detector and of the scan. See `Binning`."""
    return _only(data, analyses.Binning(detector, scan), options)


def correct(data: object, **options: Unpack[Options]) -> Array:
    """The corrected data. See `CorrectedFrames`."""
    return _only(data, analyses.CorrectedFrames(), options)


def find_disks(data: object, probe: ArrayLike, **options: Any) -> Disks:
    """The Bragg disks of each frame. It takes the keywords of `BraggDisks` too."""
    settings = {name: options.pop(name) for name in list(options) if name not in Options.__annotations__}
    return _only(data, BraggDisks(probe, **settings), options)


def map_frames(data: object, function: Callable[[Tensor], Tensor], **options: Unpack[Options]) -> Array:
    """What a function in tensor ops gives for each frame. See `PerFrame`."""
    return _only(data, analyses.PerFrame(function), options)
