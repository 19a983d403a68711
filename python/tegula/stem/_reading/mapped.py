"""Arrays that lie in a file with any strides: a caller's `np.memmap`, and files that are not in C order.

Each page of a mapping that is touched counts as the process's memory until it is given back. Giving back a page of a
shared mapping loses nothing, even one that was written to: it stays in the page cache.
"""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
from collections.abc import Sequence
from io import FileIO
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .arrays import InMemory
from .flat import FlatFile, check_size
from .source import Array, Block, Part, Source

# A copy touches a stretch of the file of at most this many bytes before it gives the pages back.
_STRETCH = 32 << 20

# A fault also maps the pages around it, as far as this many bytes away.
_FAULT_REACH = 2 << 20


class Mapped(InMemory):
    """A view of a shared mapping. It is read through that mapping, whatever has become of the file's name."""

    def __init__(self, array: Array, mapping: mmap.mmap) -> None:
        super().__init__(array)
        self.is_resident = False
        self.mapping = mapping
        self.start = _address(np.frombuffer(mapping, np.uint8))

    def fastest_axes(self) -> list[int]:
        return _by_stride(self.array.strides[:-2])

    def read(self, part: Part) -> Block:
        view = self.array[part]
        if view.size and view.flags.c_contiguous and view.flags.aligned:
            # Takes the page faults here, which is ahead of the computing.
            view.reshape(-1).view(np.uint8)[:: mmap.PAGESIZE].max()
            return self.block_of(np.asarray(_Loan(self, view)))
        frames = np.empty(view.shape, self.dtype)
        if view.size:
            self._copy(view, frames)
        return self.block_of(frames)

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        return super().for_worker(part) if self._file is None else (self._file, part)

    def give_back(self, view: Array) -> None:
        low, high = _reach(view.shape, view.strides, view.itemsize)
        offset = _address(view) - self.start
        first = max(0, offset + low - _FAULT_REACH) // mmap.PAGESIZE * mmap.PAGESIZE
        # Locked pages cannot be given back, and those of a closed mapping need not be.
        with contextlib.suppress(OSError, ValueError):
            self.mapping.madvise(mmap.MADV_DONTNEED, first, offset + high + _FAULT_REACH - first)

    def _copy(self, view: Array, frames: Array) -> None:
        low, high = _reach(view.shape, view.strides, view.itemsize)
        if high - low <= _STRETCH:
            frames[...] = view
            self.give_back(view)
            return
        axis = max(range(view.ndim), key=lambda axis: abs(view.strides[axis]) * (view.shape[axis] > 1))
        for halves in zip(np.array_split(view, 2, axis), np.array_split(frames, 2, axis), strict=True):
            self._copy(*halves)

    @functools.cached_property
    def _file(self) -> Source | None:
        """The same data by its file's name, if it has one. `np.memmap.filename` may by now be another file's."""
        address = _address(self.array)
        with contextlib.suppress(OSError):
            for line in Path("/proc/self/maps").read_bytes().splitlines():
                span, _, offset, _, _, *name = line.split(maxsplit=5)
                low, high = (int(bound, 16) for bound in span.split(b"-"))
                # The name of a file that was removed or replaced has " (deleted)" after it.
                if low <= address < high and name and (path := Path(os.fsdecode(name[0]))).is_file():
                    self.mapping.flush()
                    start = int(offset, 16) + address - low
                    if self.array.flags.c_contiguous:
                        return FlatFile(path, self.shape, self.dtype, start)
                    return StridedFile(path, self.shape, self.dtype, start, self.array.strides)
        return None


class _Loan:
    """The base of an array whose pages are given back when its last view goes."""

    def __init__(self, source: Mapped, view: Array) -> None:
        self.source, self.view = source, view
        self.__array_interface__ = view.__array_interface__

    def __del__(self) -> None:
        self.source.give_back(self.view)


class StridedFile(Source):
    """An array in a file, whose first element is at `offset`. The strides are in bytes."""

    def __init__(self, path: Path, shape: Sequence[int], dtype: DTypeLike, offset: int, strides: Sequence[int]) -> None:
        super().__init__(shape, dtype)
        self.path, self.offset, self.strides = path, offset, tuple(strides)
        self.end = offset + _reach(shape, strides, self.dtype.itemsize)[1]
        check_size(self, path, path.stat().st_size, self.end)

    def fastest_axes(self) -> list[int]:
        return _by_stride(self.strides[:-2])

    def read(self, part: Part) -> Block:
        with FileIO(self.path) as file:
            check_size(self, self.path, os.fstat(file.fileno()).st_size, self.end)
            mapping = mmap.mmap(file.fileno(), self.end, access=mmap.ACCESS_READ)
        return Mapped(np.ndarray(self.shape, self.dtype, mapping, self.offset, self.strides), mapping).read(part)


def shared_mapping(array: Array) -> mmap.mmap | None:
    """The mapping of the `np.memmap` that an array is a view of, unless it is copy-on-write."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap):
            return owner.base if owner.mode in ("r", "r+", "w+") else None
        owner = owner.base
    return None


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _reach(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> tuple[int, int]:
    """Where the bytes of an array start and end, counted from its first element."""
    steps = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(min(step, 0) for step in steps), sum(max(step, 0) for step in steps) + itemsize


def _by_stride(strides: Sequence[int]) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: (abs(strides[axis]), -axis))
