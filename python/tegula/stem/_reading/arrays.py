"""Arrays in memory, and arrays of other libraries that are read by slicing."""

from __future__ import annotations

import bisect
import functools
import itertools
import sys
from typing import Any

import numpy as np

from .optional import is_instance, require
from .source import Array, Block, Part, Source, extent, unsupported, whole


class InMemory(Source):
    """A NumPy array. A view that is not contiguous is copied a part at a time."""

    def __init__(self, array: Array) -> None:
        super().__init__(array.shape, array.dtype)
        self.array = array
        self.is_resident = array.flags.c_contiguous and array.flags.aligned

    def read(self, part: Part) -> Block:
        return self.block_of(self.array[part])

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        # Pickling a view writes only its own elements, so nothing is copied until then.
        return InMemory(self.array[part]), whole(extent(part))

    def __reduce__(self) -> tuple[Any, ...]:
        # NumPy's own pickles may change the byte order.
        return _from_bytes, (np.ascontiguousarray(self.array).view(np.uint8), self.dtype.str)


def _from_bytes(data: Array, dtype: str) -> InMemory:
    return InMemory(data.view(dtype))


class Sliced(Source):
    """Anything with a shape, a type and slicing. Its `chunks`, if any, are sizes, or lists of sizes, for each axis."""

    def __init__(self, array: Any) -> None:
        if not all(isinstance(size, int | np.integer) for size in array.shape):
            raise ValueError(f"the data has the shape {tuple(array.shape)}, but every size must be known")
        chunks = getattr(array, "chunks", None)
        if not isinstance(chunks, tuple | list) or len(chunks) != len(array.shape):
            chunks = [1] * len(array.shape)
        super().__init__(array.shape, _type_of(array), [np.max(sizes, initial=1) for sizes in chunks])
        self.array = array
        self.chunk_ends = [list(itertools.accumulate(sizes)) if np.ndim(sizes) else None for sizes in chunks[:-2]]

    def cuts(self, budget: int) -> list[list[int]]:
        axes = zip(super().cuts(budget), self.chunk_ends, self.tile(budget), strict=True)
        return [even if ends is None else _uneven_cuts(ends, step) for even, ends, step in axes]

    def read(self, part: Part) -> Block:
        return self.block_of(to_numpy(self.array[(*part, *whole(self.frame_shape))]))

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        return InMemory(self.frames(part)), whole(extent(part))


class DaskArray(Sliced):
    """A Dask array. A worker is sent the tasks that its part needs, and runs them itself."""

    def __init__(self, array: Any, scheduler: str | None = None) -> None:
        super().__init__(array)
        self.scheduler = scheduler

    def read(self, part: Part) -> Block:
        return self.block_of(to_numpy(self.array[part].compute(scheduler=self.scheduler)))

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        if self._is_persisted:
            return super().for_worker(part)
        (piece,) = require("dask", "a Dask array").optimize(self.array[part])
        return DaskArray(piece, "synchronous"), whole(extent(part))

    @functools.cached_property
    def _is_persisted(self) -> bool:
        """Whether it needs results that a cluster holds, which only that cluster's scheduler can fetch."""
        return "distributed" in sys.modules and bool(sys.modules["distributed"].futures_of(self.array))


def to_numpy(array: Any) -> Array:
    if is_instance(array, "torch", "Tensor"):
        array = array.detach().cpu()
    elif is_instance(array, "cupy", "ndarray"):
        array = array.get()
    return np.asarray(array)


def _type_of(array: Any) -> np.dtype[Any]:
    if isinstance(array.dtype, np.dtype):
        return array.dtype
    # A library with types of its own knows best which of NumPy's they are.
    try:
        return to_numpy(array[tuple(slice(0, min(size, 1)) for size in array.shape)]).dtype
    except TypeError as error:
        raise unsupported(array.dtype) from error


def _uneven_cuts(chunk_ends: list[int], step: int) -> list[int]:
    """Cuts at most `step` apart, at the ends of chunks wherever a chunk is no longer than that."""
    cuts = [0]
    while cuts[-1] < chunk_ends[-1]:
        end = [0, *chunk_ends][bisect.bisect_right(chunk_ends, cuts[-1] + step)]
        cuts.append(end if end > cuts[-1] else cuts[-1] + step)
    return cuts
