"""`x[key]` and `x[key] = values`, by NumPy's rules.

A key is taken in two steps. Its integers and slices cut out a region, which is a view. Its arrays and masks then pick
places in that.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any

import numpy as np

from ._base import Tensor, apply
from .arrays import asarray

Item = int | slice | Tensor | EllipsisType | None


def _item(item: Any, device: str) -> Item:
    """One part of a key, with any kind of array as a tensor."""
    if item is None or isinstance(item, EllipsisType | slice) or type(item) is int:
        return item
    if not isinstance(item, Tensor):
        if isinstance(item, np.integer):
            return int(item)
        array = np.asarray(item)
        if array.size == 0 and isinstance(item, list | tuple):
            array = array.astype(np.int64)
        if array.dtype.kind not in "biu":
            if array.dtype.kind == "O" and hasattr(item, "__index__"):
                return operator.index(item)
            raise IndexError(f"an index is an integer, a slice, `...`, None, or integers or bools, not {item!r}")
        return asarray(array, device=device)
    if item.dtype.kind == "f":
        raise IndexError(f"an index must have integers or bools, not {item.dtype.name}")
    return item


def _is_mask(item: Item) -> bool:
    return isinstance(item, Tensor) and item.dtype.kind == "b"


def _width(item: Item) -> int:
    """How many axes an item stands for, unless it is `...`."""
    if isinstance(item, Tensor) and _is_mask(item):
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1


@dataclass
class _Key:
    """What a key means for a tensor of some shape."""

    region: list[range] = field(default_factory=list)
    """The places that it covers along each axis."""
    shape: list[int] = field(default_factory=list)
    """The region's shape, with the new axes, and without those that integers drop."""
    picks: list[Tensor | int | None] = field(default_factory=list)
    """The index for each axis of that, or for as many as a mask has. None takes all."""
    order: list[int] | None = None
    """If the picked axes are moved to the front before they are picked, the order of all."""

    @property
    def has_arrays(self) -> bool:
        return any(pick is not None for pick in self.picks)

    def add(self, item: Item, sizes: tuple[int, ...], has_arrays: bool) -> None:
        """Adds an item that is not `...`, for axes of these sizes."""
        if isinstance(item, int):
            (size,), axis = sizes, len(self.region)
            if not -size <= item < size:
                raise IndexError(f"the index {item} is outside axis {axis}, of size {size}")
            self.region.append(range(item % size, item % size + 1))
            # Beside an array, an integer is one too.
            if has_arrays:
                self.shape.append(1)
                self.picks.append(0)
        elif isinstance(item, slice):
            places = range(*item.indices(sizes[0]))
            # A step that is never taken may be of any size, and an empty slice may start anywhere.
            self.region.append(places if len(places) > 1 else range(places[0], places[0] + 1) if places else range(0))
            self.shape.append(len(places))
            self.picks.append(None)
        else:
            self.region += map(range, sizes)
            self.shape += sizes or [1]
            pick = item if isinstance(item, Tensor) else None
            self.picks.append(pick if sizes or pick is None else apply("reshape", pick, [1]))

    def move_picks_to_front(self) -> None:
        is_whole = [pick is None for pick in self.picks for _ in range(max(_width(pick), 1))]
        self.order = sorted(range(len(self.shape)), key=is_whole.__getitem__)
        self.picks = [pick for pick in self.picks if pick is not None]

    def view(self, x: Tensor) -> Tensor:
        """What the picks apply to."""
        for axis, (places, size) in enumerate(zip(self.region, x.shape, strict=True)):
            if places != range(size):
                x = apply("slice", x, axis, places.start, places.stop if places.stop >= 0 else None, places.step)
        x = apply("reshape", x, self.shape)
        return x if self.order is None else apply("permute_dims", x, self.order)

    def restore(self, x: Tensor, view: Tensor) -> Tensor:
        """`x`, with other elements in that view."""
        if self.order is not None:
            view = apply("moveaxis", view, list(range(view.ndim)), self.order)
        values = apply("reshape", view, [len(places) for places in self.region])
        starts, steps = [places.start for places in self.region], [places.step for places in self.region]
        return apply("update_slice", x, values, starts, steps)


def _parse(x: Tensor, key: Any) -> _Key:
    items = [_item(item, x.device) for item in (key if isinstance(key, tuple) else (key,))]
    ellipses, left = sum(item is Ellipsis for item in items), x.ndim - sum(map(_width, items))
    if ellipses > 1:
        raise IndexError("a key may have only one `...`")
    if left < 0:
        raise IndexError(f"there are {x.ndim - left} indices for the shape {x.shape}")
    parsed, has_arrays = _Key(), any(isinstance(item, Tensor) for item in items)
    for item in items if ellipses else [*items, Ellipsis]:
        for part in [slice(None)] * left if item is Ellipsis else [item]:
            parsed.add(part, x.shape[len(parsed.region) :][: _width(part)], has_arrays)
    # Even a `...` that stands for no axes parts the arrays on either side of it.
    picking = [place for place, item in enumerate(items) if isinstance(item, Tensor | int)]
    if has_arrays and picking[-1] - picking[0] >= len(picking):
        parsed.move_picks_to_front()
    return parsed


def getitem(x: Tensor, key: Any) -> Tensor:
    """`x[key]`. It is a view unless the key has arrays. A mask is computed now."""
    parsed = _parse(x, key)
    return apply("index", parsed.view(x), parsed.picks, "raise") if parsed.has_arrays else parsed.view(x)


def setitem(x: Tensor, key: Any, values: Any) -> Tensor:
    """What `x` is after `x[key] = values`."""
    parsed = _parse(x, key)
    if not isinstance(values, Tensor | bool | int | float):
        values = asarray(values, dtype=x.dtype, device=x.device)
    if parsed.has_arrays:
        return parsed.restore(x, apply("index_put", parsed.view(x), parsed.picks, values, "assign", "raise"))
    if isinstance(values, Tensor):
        if values.device != x.device:
            raise ValueError(f"the values are on {values.device}, but the tensor is on {x.device}")
        extra = max(values.ndim - len(parsed.shape), 0)
        values = apply("reshape", values, values.shape[extra:]) if math.prod(values.shape[:extra]) == 1 else values
    return parsed.restore(x, apply("full", parsed.shape, values, x.dtype, x.device))
