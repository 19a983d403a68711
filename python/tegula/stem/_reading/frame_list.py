"""Frames that are stored as a list, in one piece or several, and folded into a scan."""

from __future__ import annotations

import bisect
import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .source import LARGEST_PART, Block, Part, Shape, Source, extent, runs


class FrameList(Source):
    """Sources with a scan of one axis and equal frames, end to end.

    The rows of the scan need not end where chunks do. So a read goes on to the end of its last chunk, and keeps the
    frames that were not asked for until the next read, which usually starts with them.
    """

    def __init__(self, pieces: Sequence[Source], scan_shape: Shape) -> None:
        super().__init__((*scan_shape, *pieces[0].frame_shape), pieces[0].dtype)
        self.pieces = list(pieces)
        self.starts = [0, *itertools.accumulate(piece.scan_shape[0] for piece in pieces)]
        self.kept: tuple[int, Block] | None = None

    def read(self, part: Part) -> Block:
        count = math.prod(extent(part))
        frames = np.empty((0, self.pixels), self.dtype)
        done = 0
        for run in runs(part, self.scan_shape):
            for records, skip in self._blocks(run.start, run.stop):
                if len(records) == count:
                    return Block(records, skip)
                if not done:
                    frames = np.empty((count, self.pixels), self.dtype)
                frames[done : done + len(records)] = records[:, skip : skip + self.pixels]
                done += len(records)
        return Block(frames, 0)

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        # Some detectors write a file for each frame, so only the pieces of the part are named.
        needed = copy.copy(self)
        if spans := list(runs(part, self.scan_shape)):
            first, last = self._piece_of(spans[0].start), self._piece_of(spans[-1].stop - 1)
            needed.pieces, needed.starts = self.pieces[first : last + 1], self.starts[first : last + 2]
        return needed, part

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"kept": None}

    def _piece_of(self, frame: int) -> int:
        return bisect.bisect_right(self.starts, frame) - 1

    def _blocks(self, start: int, stop: int) -> Iterator[Block]:
        while start < stop:
            kept, self.kept = self.kept, None
            if kept is not None and 0 <= start - kept[0] < len(kept[1].records):
                records, skip = kept[1].records[start - kept[0] :], kept[1].skip
            else:
                records, skip = self._read_chunks(start, stop)
            records, rest = records[: stop - start], records[stop - start :]
            if len(rest):
                # A short rest is copied, so that it does not keep the whole part in memory.
                self.kept = stop, Block(rest.copy() if len(rest) < len(records) else rest, skip)
            start += len(records)
            yield Block(records, skip)

    def _read_chunks(self, start: int, stop: int) -> Block:
        """Frames from `start` to the end of the chunk that `stop` is in, or to the end of the piece."""
        index = self._piece_of(start)
        piece, base = self.pieces[index], self.starts[index]
        chunk = piece.chunks[0] if piece.chunks[0] * self.frame_bytes <= LARGEST_PART else 1
        end = -(-(stop - base) // chunk) * chunk
        return piece.read((slice(start - base, min(end, piece.scan_shape[0])),))


def fold(path: Path, pieces: Sequence[Source], scan_shape: Shape | None, origin: str = "scan_shape") -> Source:
    """The data of a file with the scan that `origin` gives it. Only a list of frames can take a new scan."""
    first = pieces[0]
    if len(pieces) == 1 and scan_shape in (None, first.scan_shape):
        return first
    if len(first.scan_shape) > 1:
        raise ValueError(f"{path} has a scan of its own, {first.scan_shape}, but {origin} gives {scan_shape}")
    for number, piece in enumerate(pieces, 1):
        if (piece.shape[1:], piece.dtype) != (first.shape[1:], first.dtype):
            raise ValueError(
                f"{path} has frames of {first.shape[1:]} and {first.dtype} in its first file, but of "
                f"{piece.shape[1:]} and {piece.dtype} in file {number}"
            )
    count = sum(piece.scan_shape[0] for piece in pieces)
    scan_shape = scan_shape or (count,)
    needed = math.prod(scan_shape)
    if needed != count:
        cause = "the data is truncated, or the scan has another shape" if count < needed else "the scan does not fit"
        advice = "" if origin == "scan_shape" else "; scan_shape= overrides it"
        raise ValueError(
            f"{path} has {count:,} frames, but {origin} gives {scan_shape}, which is {needed:,}: {cause}{advice}"
        )
    return FrameList(pieces, scan_shape)
