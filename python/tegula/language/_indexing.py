"""Picking elements out of tiles, and putting tiles together.

Subscripts follow NumPy's basic indexing. A gather is the last resort, since a slice or a split is cheaper.
"""

from tegula._frontend.trace import builder
from tegula.language._arithmetic import maximum, minimum, where
from tegula.language._casts import cast
from tegula.language._constexpr import describe, integer, sequence, unwrap
from tegula.language._shapes import (
    along,
    arange,
    axis_of,
    join,
    of_one_type,
    permute,
    reshape,
    resized,
    split,
    squeeze,
    without,
)
from tegula.language._tensor import Operand, method, method_named, tensor, to_tensor
from tegula.language._types import block_type, int32, int64, shape_of


@method
def gather(src: Operand, index: Operand, axis: int) -> tensor:
    """Picks elements along one axis: with axis 1, `result[i, j]` is `src[i, index[i, j]]`."""
    source, indices = to_tensor(src), to_tensor(index)
    axis = axis_of(axis, len(source.shape))
    if not indices.dtype.is_int():
        raise TypeError(f"indices must be integers, not {describe(index)}")
    if len(indices.shape) != len(source.shape) or without(indices.shape, axis) != without(source.shape, axis):
        raise ValueError(
            f"the indices have the shape {list(indices.shape)} and the source {list(source.shape)}, "
            f"which may differ only along axis {axis}"
        )
    picked = builder().gather(source.handle, _signed(indices).handle, axis)
    return tensor(picked, block_type(source.dtype, indices.shape))


def _signed(indices: tensor) -> tensor:
    """The same numbers, in a signed type that holds the size of any axis."""
    return cast(indices, int64 if indices.dtype.int_bitwidth == 64 else int32)


def _take(source: tensor, places: tensor, axis: int) -> tensor:
    """The elements at the same `places` of every line along `axis`."""
    return gather(source, along(places, axis, resized(source.shape, axis, places.numel)), axis)


@method_named("__getitem__")
def _subscript(source: tensor, key: object) -> tensor:
    items = _spelled_out(source, key)
    picks = [_pick(item, axis, source) for axis, item in enumerate(item for item in items if item is not None)]
    result = source
    for axis, pick in enumerate(picks):
        result = _select(result, axis, pick) if isinstance(pick, range) else _take(result, pick, axis)
    sizes = iter(result.shape)
    kept = [(item, 1 if item is None else next(sizes)) for item in items]
    return reshape(result, [size for item, size in kept if item is None or isinstance(item, slice)])


def _spelled_out(source: tensor, key: object) -> list[object]:
    """The items of a subscript, with a `:` for each axis that `...` stands for or that is left out at the end."""
    items: list[object] = list(sequence(key)) if isinstance(unwrap(key), tuple) else [unwrap(key)]
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("a subscript can have only one `...`")
    missing = len(source.shape) - sum(item is not None and item is not Ellipsis for item in items)
    # Earlier releases of Triton pass over a `:` that has no axis, and kernels rely on it when a tile may be a scalar.
    while missing < 0 and (colons := [place for place, item in enumerate(items) if _is_colon(item)]) and not ellipses:
        del items[colons[-1]]
        missing += 1
    if missing < 0:
        raise IndexError(f"too many indices for {describe(source)}")
    place = ellipses[0] if ellipses else len(items)
    return [*items[:place], *[slice(None)] * missing, *items[place + 1 :]]


def _is_colon(item: object) -> bool:
    return isinstance(item, slice) and all(unwrap(bound) is None for bound in (item.start, item.stop, item.step))


def _pick(item: object, axis: int, source: tensor) -> range | tensor:
    """The places along an axis that an item of a subscript names."""
    size = source.shape[axis]
    if isinstance(item, slice):
        bounds = map(unwrap, (item.start, item.stop, item.step))
        places = range(size)[slice(*(None if each is None else integer(each, "a slice's bound") for each in bounds))]
        if not places:
            raise IndexError(f"the slice of axis {axis} of {describe(source)} is empty, which no tile can be")
        return places
    if isinstance(item, tensor):
        if item.shape or not item.dtype.is_int() or item.dtype.is_bool():
            raise TypeError(f"an index must be one integer, not {describe(item)}; use `tl.gather` or `tl.where`")
        index = _signed(item)
        return where(index < 0, index + size, index)
    place = integer(item, "an index")
    if not -size <= place < size:
        raise IndexError(f"the index {place} is out of range for axis {axis} of {describe(source)}")
    return range(place % size, place % size + 1)


def _select(source: tensor, axis: int, places: range) -> tensor:
    size, count, step = source.shape[axis], len(places), places.step
    if step == 1 or count == 1:
        return _cut(source, axis, places.start, count)
    if step < 0 or count * step > size:
        return _take(source, arange(0, count) * step + places.start, axis)
    # The places are one column of a matrix with rows of `step` elements.
    start, rank = min(places.start, size - count * step), len(source.shape)
    matrix = reshape(
        _cut(source, axis, start, count * step), *source.shape[:axis], count, step, *source.shape[axis + 1 :]
    )
    if step == 2:
        return split(permute(matrix, *range(axis + 1), *range(axis + 2, rank + 1), axis + 1))[places.start - start]
    return squeeze(_cut(matrix, axis + 1, places.start - start, 1), axis + 1)


def _cut(source: tensor, axis: int, start: int, count: int) -> tensor:
    if count == source.shape[axis]:
        return source
    offsets, shape = resized((0,) * len(source.shape), axis, start), resized(source.shape, axis, count)
    return tensor(builder().slice(source.handle, offsets, shape), block_type(source.dtype, shape))


def cat(input: Operand, other: Operand, can_reorder: bool = False, dim: int = 0) -> tensor:
    """`input` and then `other` along the axis `dim`, where their sizes may differ. Nothing is ever reordered."""
    first, second = of_one_type(input, other)
    rank = len(first.shape)
    axis = axis_of(dim, rank)
    if len(second.shape) != rank or without(first.shape, axis) != without(second.shape, axis):
        raise ValueError(f"the shapes {list(first.shape)} and {list(second.shape)} may differ only along axis {axis}")
    seam = first.shape[axis]
    shape = shape_of(resized(first.shape, axis, seam + second.shape[axis]))
    if first.shape == second.shape:
        return reshape(permute(join(first, second), *range(axis), rank, *range(axis, rank)), shape)
    places = arange(0, shape[axis])
    head, tail = _take(first, minimum(places, seam - 1), axis), _take(second, maximum(places - seam, 0), axis)
    return where(along(places < seam, axis, shape), head, tail)
