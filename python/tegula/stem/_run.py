"""One pass over a scan: its parts are read in turn, or by the workers of a cluster, and their results put together."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import itertools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _checking as check
from . import _cluster
from ._analyses import Analysis
from ._gathering import Gatherer
from ._job import Job
from ._reading import Block, Part, Source, as_source, read_ahead
from ._reading.source import Array, extent, whole

# The bytes of frames that are read at a time.
PART_BYTES = 64 << 20

_CHOICE: contextvars.ContextVar[Literal["auto", "none"] | dict[str, str]]
_CHOICE = contextvars.ContextVar("schedules", default="auto")


def run(
    data: object,
    /,
    *analyses: Analysis[Any],
    dark: ArrayLike | None = None,
    gain: ArrayLike | None = None,
    bad_pixels: ArrayLike | None = None,
    device: str = "cpu",
    client: _cluster.Client = None,
    progress: Callable[[int], object] | None = None,
) -> tuple[Any, ...]:
    """The result of each analysis, from one pass over `data`: a `Dataset`, or any array that can be sliced.

    Each frame first becomes `(frame - dark) * gain`. Each pixel that is true in the image `bad_pixels` then becomes the
    mean of the good ones among its eight neighbours, or 0 if there are none.

    `device` is `cpu`, `cuda`, `cuda:N` or `sim`. With `client`, a `distributed.Client`, its workers read and analyse the
    parts of the scan. `progress` is called with the number of frames in each part that is done.
    """
    source = as_source(data)
    for analysis in analyses:
        if not isinstance(analysis, Analysis):
            raise TypeError(f"{analysis!r} is not an analysis, such as `MeanPattern()`")
    corrections = _corrections(source, dark, gain, bad_pixels)
    is_corrected = any(image is not None for image in corrections)
    gatherers = [analysis._gatherer(source, is_corrected) for analysis in analyses]
    choice = _CHOICE.get()
    schedules = choice if isinstance(choice, dict) else {} if choice == "auto" else None
    job = Job(source.frame_shape, analyses, corrections, device, schedules)
    if not analyses:
        return ()

    if 0 in source.scan_shape:
        parts = [whole(source.scan_shape)]
        results = _of_no_frames(job, source)
    elif client is None:
        parts = source.parts(PART_BYTES)
        results = _here(job, source, parts, gatherers)
    else:
        parts = source.parts(_cluster.budget(client, source, PART_BYTES))
        results = _cluster.results(client, job, source, parts)
    with contextlib.closing(results):
        for part, arrays in zip(parts, map(iter, results), strict=True):
            for gatherer in gatherers:
                gatherer.add(part, *itertools.islice(arrays, gatherer.arity))
            if progress is not None:
                progress(math.prod(extent(part)))
    return tuple(gatherer.result() for gatherer in gatherers)


def _corrections(
    source: Source, dark: ArrayLike | None, gain: ArrayLike | None, bad_pixels: ArrayLike | None
) -> list[Array | None]:
    def image(what: str, value: ArrayLike | None, *, may_be_number: bool = True) -> Array | None:
        if value is None:
            return None
        array = check.real(what, value)
        is_number = may_be_number and array.ndim == 0
        return np.full(source.frame_shape, array) if is_number else check.fitting(what, array, source.frame_shape)

    bad = image("the image of bad pixels", bad_pixels, may_be_number=False)
    flags = (bad != 0).view(np.uint8) if bad is not None and bad.any() else None
    return [image("the dark frame", dark), image("the gain map", gain), flags]


def _of_no_frames(job: Job, source: Source) -> Generator[list[Array], None, None]:
    yield job.analyse(Block(np.empty((0, source.pixels), source.dtype), 0))


def _here(
    job: Job, source: Source, parts: Sequence[Part], gatherers: Sequence[Gatherer[Any]]
) -> Generator[list[Array], None, None]:
    owners = [gatherer for gatherer in gatherers for _ in range(gatherer.arity)]

    def room(part: Part, position: int, dtype: str, shape: Sequence[int]) -> Array:
        return owners[position].room(part, dtype, shape)

    with contextlib.closing(read_ahead(source, parts)) as blocks:
        for part in parts:
            yield job.analyse(next(blocks), functools.partial(room, part))


@contextlib.contextmanager
def scheduled(choice: Literal["auto", "none"] | dict[str, str]) -> Iterator[None]:
    """For benchmarks: kernels get no schedule, or the texts that are given for them by name."""
    token = _CHOICE.set(choice)
    try:
        yield
    finally:
        _CHOICE.reset(token)
