"""Files of equal records, one for each frame, which are read by mapping a part at a time."""

from __future__ import annotations

import contextlib
import math
import mmap
import os
from collections.abc import Sequence
from io import FileIO
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .source import Array, Block, Part, Source, extent, runs

# Below this many bytes, a copy costs less than a mapping.
_SMALLEST_MAPPING = 1 << 18


class FlatFile(Source):
    """Records from `offset` on: each is `header` bytes, a frame in C order, and `trailer` bytes.

    A header and a trailer are whole numbers of elements, so they can stay in the block.
    """

    def __init__(
        self, path: Path, shape: Sequence[int], dtype: DTypeLike, offset: int = 0, header: int = 0, trailer: int = 0
    ) -> None:
        super().__init__(shape, dtype)
        self.path = path
        self.offset = offset
        self.skip = header // self.dtype.itemsize
        self.record_bytes = header + self.frame_bytes + trailer
        self.end = offset + math.prod(self.scan_shape) * self.record_bytes
        check_size(self, path, path.stat().st_size, self.end)

    def read(self, part: Part) -> Block:
        spans = [
            (self.offset + run.start * self.record_bytes, len(run) * self.record_bytes)
            for run in runs(part, self.scan_shape)
        ]
        with FileIO(self.path) as file:
            # Touching a mapping beyond the end of its file would kill the process.
            check_size(self, self.path, os.fstat(file.fileno()).st_size, self.end)
            data = self._map(file, *spans[0]) if len(spans) == 1 else None
            if data is None:
                data = self._copy(file, spans)
        length = self.record_bytes // self.dtype.itemsize
        return Block(data.view(self.dtype).reshape(math.prod(extent(part)), length), self.skip)

    def _map(self, file: FileIO, start: int, size: int) -> Array | None:
        """The bytes, mapped for as long as an array refers to them. This thread takes their page faults."""
        if size >= _SMALLEST_MAPPING and start % self.dtype.alignment == 0:
            lead = start % mmap.ALLOCATIONGRANULARITY
            flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
            # Some file systems cannot map.
            with contextlib.suppress(OSError):
                mapping = mmap.mmap(file.fileno(), lead + size, flags, mmap.PROT_READ, offset=start - lead)
                return np.frombuffer(mapping, np.uint8, size, lead)
        return None

    def _copy(self, file: FileIO, spans: list[tuple[int, int]]) -> Array:
        data = np.empty(sum(size for _, size in spans), np.uint8)
        rest = data.data
        for start, size in spans:
            file.seek(start)
            while size:
                count = file.readinto(rest[:size])
                if not count:
                    raise ValueError(f"{self.path} is truncated: it ends at byte {file.tell():,} of {self.end:,}")
                rest, size = rest[count:], size - count
        return data


def check_size(source: Source, path: Path, size: int, needed: int) -> None:
    if size < needed:
        raise ValueError(
            f"{path} is truncated: it has {size:,} bytes, but {source.shape} of {source.dtype.name} needs {needed:,}"
        )


def count_records(path: Path, record_bytes: int, offset: int = 0) -> int:
    """The number of frames in a file that has nothing after them."""
    size = path.stat().st_size
    if size < offset:
        raise ValueError(f"{path} has {size:,} bytes, fewer than the offset of {offset:,}")
    count, rest = divmod(size - offset, record_bytes)
    if rest:
        after = f" after the offset of {offset:,}" if offset else ""
        raise ValueError(
            f"{path} is truncated, or its frames have another size: its {size - offset:,} bytes{after} are "
            f"{count:,} frames of {record_bytes:,} bytes, and {rest:,} bytes more"
        )
    return count
