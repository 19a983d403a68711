"""What every kind of data gives: a division of its scan into boxes, and the frames of one box.

A scan of (6, 8) in chunks of (2, 3), with a budget of 12 frames, is cut at rows 0, 2, 4, 6 and columns 0, 6, 8.
"""

from __future__ import annotations

import abc
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]

# A box of the scan: a slice for each of its axes, with a start, a stop and no step.
Part = tuple[slice, ...]

# A part outgrows its budget to hold whole chunks, up to this many bytes. Beyond that, chunks are decoded repeatedly.
LARGEST_PART = 256 << 20


class Block(NamedTuple):
    """The frames of a part, in C order. Those of frame `i` are the pixels `records[i, skip : skip + rows * columns]`.

    `records` is contiguous and aligned, has the data's own type and byte order, and must not be written to.
    """

    records: Array
    skip: int


class Source(abc.ABC):
    """Data of the shape `(*scan_shape, *frame_shape)`."""

    # Whether the data is in memory and read with no copy, so that reading ahead gains nothing.
    is_resident = False

    def __init__(self, shape: Sequence[int], dtype: DTypeLike, chunks: Sequence[int] | None = None) -> None:
        shape = tuple(int(size) for size in shape)
        if len(shape) < 3:
            raise ValueError(
                f"the data needs the axes (*scan, rows, columns), three or more, but has the shape {shape}"
            )
        if 0 in shape[-2:]:
            raise ValueError(f"the data has the shape {shape}, so its frames have no pixels")
        self.scan_shape: Shape = shape[:-2]
        self.frame_shape = (shape[-2], shape[-1])
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        if not is_supported(self.dtype):
            raise unsupported(self.dtype)
        # The box of the scan that is stored, and so decoded, as one.
        self.chunks: Shape = tuple(
            max(1, min(int(chunk), size)) for chunk, size in zip(chunks or [1] * len(shape), shape[:-2], strict=False)
        )

    @property
    def shape(self) -> Shape:
        return (*self.scan_shape, *self.frame_shape)

    @property
    def pixels(self) -> int:
        return math.prod(self.frame_shape)

    @property
    def frame_bytes(self) -> int:
        return self.pixels * self.dtype.itemsize

    @abc.abstractmethod
    def read(self, part: Part) -> Block:
        """The frames of any box of the scan. Those that `parts` gives are the fastest to read."""

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        """What to pickle so that another process can read `part`."""
        return self, part

    def parts(self, budget: int) -> list[Part]:
        """Boxes of whole chunks and about `budget` bytes that cover the scan once, in C order of their corners."""
        spans = ([slice(*span) for span in itertools.pairwise(cuts)] for cuts in self.cuts(budget))
        return list(itertools.product(*spans))

    def cuts(self, budget: int) -> list[list[int]]:
        """For each axis of the scan, where its parts start, and then its size."""
        return [[*range(0, size, step), size] for size, step in zip(self.scan_shape, self.tile(budget), strict=True)]

    def tile(self, budget: int) -> Shape:
        """The shape of the largest part."""
        tile = list(self.chunks)
        axes = self.fastest_axes()
        most = max(1, LARGEST_PART // self.frame_bytes)
        if math.prod(tile) > most:
            for axis in reversed(axes):
                pieces = -(-tile[axis] // max(1, most // (math.prod(tile) // tile[axis])))
                tile[axis] = -(-tile[axis] // pieces)
            return tuple(tile)
        for axis in axes:
            grown = tile[axis] * max(1, budget // self.frame_bytes // math.prod(tile))
            tile[axis] = max(1, min(grown, self.scan_shape[axis]))
            if grown < self.scan_shape[axis]:
                break
        return tuple(tile)

    def fastest_axes(self) -> list[int]:
        """The axes of the scan, from the one whose neighbours are stored closest together."""
        return list(reversed(range(len(self.scan_shape))))

    def frames(self, part: Part) -> Array:
        """The frames of a part, in the shape `(*box, rows, columns)`."""
        records, skip = self.read(part)
        return records[:, skip : skip + self.pixels].reshape(*extent(part), *self.frame_shape)

    def block_of(self, frames: Array) -> Block:
        """Frames as a block, copied only if they must be."""
        return Block(np.require(frames, self.dtype, ["C", "ALIGNED", "ENSUREARRAY"]).reshape(-1, self.pixels), 0)


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf" and dtype.itemsize <= 8


def unsupported(dtype: object) -> TypeError:
    return TypeError(f"the data has the type {dtype}, but must be bool, an integer, float16, float32 or float64")


def extent(part: Part) -> Shape:
    return tuple(span.stop - span.start for span in part)


def whole(scan_shape: Shape) -> Part:
    return tuple(slice(0, size) for size in scan_shape)


def runs(part: Part, scan_shape: Shape) -> Iterator[range]:
    """The frames of a box, numbered in C order of the scan, as the fewest ranges."""
    box = extent(part)
    if 0 in box:
        return
    axis = len(box) - 1
    while axis > 0 and box[axis] == scan_shape[axis]:
        axis -= 1
    strides = [math.prod(scan_shape[outer + 1 :]) for outer in range(axis + 1)]
    for position in itertools.product(*(range(span.start, span.stop) for span in part[:axis])):
        first = sum(index * stride for index, stride in zip((*position, part[axis].start), strides, strict=True))
        yield range(first, first + box[axis] * strides[axis])
