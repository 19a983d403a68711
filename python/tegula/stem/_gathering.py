"""Putting the results of the parts of a scan together. Parts come in a fixed order, so sums are reproducible."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from ._reading.source import Array, Part, Shape, extent

Result_co = TypeVar("Result_co", covariant=True)


class Gatherer(Generic[Result_co]):
    """Takes what a pass gives for one analysis."""

    # How many arrays that is.
    arity = 1

    def room(self, part: Part, dtype: str, shape: Sequence[int]) -> Array:
        """An array for the pass to fill."""
        return np.empty(shape, dtype)

    def add(self, part: Part, *arrays: Array) -> None:
        raise NotImplementedError

    def result(self) -> Result_co:
        raise NotImplementedError


class Stack(Gatherer[Array]):
    """Something for each frame, in an array of `(*scan, ...)`, which `finish` may change."""

    def __init__(self, scan_shape: Shape, finish: Callable[[Array], Array] = np.asarray) -> None:
        self._scan_shape, self._finish = scan_shape, finish
        self._all: Array | None = None

    def _share(self, part: Part, dtype: np.dtype[np.generic], shape: Sequence[int]) -> Array:
        if self._all is None:
            self._all = np.empty((*self._scan_shape, *shape[1:]), dtype)
        return self._all[part]

    def room(self, part: Part, dtype: str, shape: Sequence[int]) -> Array:
        share = self._share(part, np.dtype(dtype), shape)
        return share.reshape(shape) if share.flags.c_contiguous else np.empty(shape, dtype)

    def add(self, part: Part, *arrays: Array) -> None:
        (values,) = arrays
        share = self._share(part, values.dtype, values.shape)
        if values.base is not self._all:
            share[...] = values.reshape(share.shape)

    def result(self) -> Array:
        assert self._all is not None, "even an empty scan has a part"
        return self._finish(self._all)


class Fold(Gatherer[Array]):
    """One pattern for all frames, which `finish` is given with their number."""

    def __init__(self, combine: np.ufunc, finish: Callable[[Array, int], Array]) -> None:
        self._combine, self._finish, self._count = combine, finish, 0
        self._total: Array | None = None

    def add(self, part: Part, *arrays: Array) -> None:
        (pattern,) = arrays
        with np.errstate(invalid="ignore"):
            self._total = pattern if self._total is None else self._combine(self._total, pattern)
        self._count += math.prod(extent(part))

    def result(self) -> Array:
        assert self._total is not None, "even an empty scan has a part"
        return self._finish(self._total, self._count)


class Variance(Gatherer[Array]):
    """Merges means and sums of squared distances from them, by the formula of Chan, Golub and LeVeque."""

    arity = 2

    def __init__(self, frame_shape: Shape) -> None:
        self._mean, self._squares, self._count = np.zeros(frame_shape), np.zeros(frame_shape), 0

    def add(self, part: Part, *arrays: Array) -> None:
        (mean, squares), count = arrays, math.prod(extent(part))
        share = count / (self._count + count)
        with np.errstate(invalid="ignore", over="ignore"):
            step = mean - self._mean
            self._squares += squares + (step * (self._count * share)) * step
            self._mean += step * share
        self._count += count

    def result(self) -> Array:
        return self._squares / self._count


class ScanBins(Gatherer[Array]):
    """Sums over boxes of the scan. A box may lie across several parts."""

    def __init__(self, scan_shape: Shape, factors: Shape, widen: Callable[[Array], np.dtype[np.generic]]) -> None:
        self._shape = tuple(size // factor for size, factor in zip(scan_shape, factors, strict=True))
        self._factors, self._widen = factors, widen
        self._all: Array | None = None

    def add(self, part: Part, *arrays: Array) -> None:
        (values,) = arrays
        frame = values.shape[1:]
        if self._all is None:
            self._all = np.zeros((*self._shape, *frame), self._widen(values))
        values = values.reshape(*extent(part), *frame)
        for piece in itertools.product(*map(_stretches, part, self._factors, self._shape)):
            bins, frames = zip(*piece, strict=True)
            counts = extent(bins)
            split = itertools.chain(
                *((count, size // count) for count, size in zip(counts, extent(frames), strict=True))
            )
            within = tuple(range(1, 2 * len(counts), 2))
            self._all[bins] += values[frames].reshape(*split, *frame).sum(within, self._all.dtype)

    def result(self) -> Array:
        assert self._all is not None, "even an empty scan has a part"
        return self._all


def _stretches(span: slice, factor: int, bins: int) -> Iterator[tuple[slice, slice]]:
    """Cuts a span of the scan where its share of a bin changes. It gives the bins, and their frames within the span."""
    stop = min(span.stop, bins * factor)
    first_whole = min(-(-span.start // factor) * factor, stop)
    for low, high in itertools.pairwise([span.start, first_whole, max(first_whole, stop // factor * factor), stop]):
        if span.start <= low < high:
            yield slice(low // factor, -(-high // factor)), slice(low - span.start, high - span.start)
