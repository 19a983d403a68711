"""NumPy's indexing, for a source.

A key is split in two: the positions that it needs along each axis, which are gathered a part at a time, and a key that
picks the result from those. So `[[7, 2, 7], 5:1:-2]` gathers rows 2 and 7 of columns 3 and 5, and picks
`[[1, 0, 1], ::-1]`.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .source import Array, Shape, Source

_BUDGET = 64 << 20


def select(source: Source, key: Any) -> Any:
    needed: list[Array] = []
    picks: list[Any] = []
    for item in _spell_out(key if isinstance(key, tuple) else (key,), source.shape):
        if item is None or item is Ellipsis:
            picks.append(item)
            continue
        axis = len(needed)
        size = source.shape[axis]
        if isinstance(item, slice):
            step = 1 if item.indices(size)[2] > 0 else -1
            needed.append(np.arange(*item.indices(size))[::step])
            picks.append(slice(None, None, step))
            continue
        if (outside := item[(item < -size) | (item >= size)]).size:
            raise IndexError(f"index {outside[0]} is out of bounds for axis {axis} with size {size}")
        item = item.astype(np.intp) % max(size, 1)
        needed.append(np.unique(item))
        picks.append(np.searchsorted(needed[-1], item))
    return _gather(source, needed)[tuple(picks)]


def _spell_out(key: tuple[Any, ...], shape: Shape) -> list[Any]:
    """The key with a slice or an array of integers for each axis. `None` and `...` stay, but stand for no axis."""
    items = [item if item is None or item is Ellipsis or isinstance(item, slice) else _as_index(item) for item in key]
    ellipses = sum(item is Ellipsis for item in items)
    if ellipses > 1:
        raise IndexError("an index can have only one `...`")
    given = sum(map(_axes_of, items))
    if given > len(shape):
        raise IndexError(f"too many indices: the data has {len(shape)} axes, but {given} were indexed")
    rest = [slice(None)] * (len(shape) - given)
    spelled: list[Any] = []
    axis = 0
    for item in items:
        if item is Ellipsis:
            spelled += [*rest, item]
            axis += len(rest)
        elif isinstance(item, np.ndarray) and item.dtype == bool:
            if item.shape != shape[axis : axis + item.ndim]:
                raise IndexError(f"a mask of {item.shape} does not fit axes of {shape[axis : axis + item.ndim]}")
            spelled += item.nonzero()
        else:
            spelled.append(item)
        axis += _axes_of(item)
    return spelled if ellipses else spelled + rest


def _as_index(item: Any) -> Array:
    index = np.asarray(item)
    if index.dtype.kind in "iu" or (index.dtype == bool and index.ndim):
        return index
    if index.size == 0:
        return index.astype(np.intp)
    raise IndexError(f"an index is an integer, a slice, `...`, None or an array of integers or bools, not {item!r}")


def _axes_of(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return item.ndim if isinstance(item, np.ndarray) and item.dtype == bool else 1


def _gather(source: Source, needed: list[Array]) -> Array:
    """The elements at every combination of the positions, which ascend along each axis."""
    result = np.empty([len(positions) for positions in needed], source.dtype)
    if result.size == 0:
        return result
    scan, frame = needed[:-2], needed[-2:]
    for groups in itertools.product(*map(_groups, scan, source.cuts(_BUDGET), source.chunks)):
        wanted = [positions[group] for positions, group in zip(scan, groups, strict=True)]
        frames = source.frames(tuple(slice(int(positions[0]), int(positions[-1]) + 1) for positions in wanted))
        for axis, positions in enumerate([*(positions - positions[0] for positions in wanted), *frame]):
            is_range = positions[-1] - positions[0] == len(positions) - 1
            frames = frames[(*[slice(None)] * axis, slice(positions[0], positions[-1] + 1) if is_range else positions)]
        result[groups] = frames
    return result


def _groups(positions: Array, cuts: list[int], chunk: int) -> list[slice]:
    """The stretches of positions to read together: those in one part, with no unwanted chunk between them."""
    breaks = (np.diff(np.searchsorted(cuts, positions, "right")) > 0) | (np.diff(positions // chunk) > 1)
    return [slice(*span) for span in itertools.pairwise([0, *np.flatnonzero(breaks) + 1, len(positions)])]
