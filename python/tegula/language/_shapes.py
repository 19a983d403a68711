"""Making tiles, and rearranging their elements."""

import math
from collections.abc import Sequence

from tegula._frontend.trace import builder
from tegula.language._casts import cast
from tegula.language._constexpr import describe, integer, sequence, variadic
from tegula.language._tensor import Operand, constant, holds, method, operand, tensor, to_tensor
from tegula.language._types import (
    Shape,
    block_type,
    differ_at_most_in_sign,
    dtype,
    element_type,
    int32,
    shape_of,
    shaped,
)


def arange(start: int, end: int) -> tensor:
    """The `int32`s from `start` up to but not including `end`. There may be any number of them."""
    start, end = integer(start, "the start of `arange`"), integer(end, "the end of `arange`")
    if end <= start:
        raise ValueError(f"`arange({start}, {end})` would be empty: its end must be greater than its start")
    if not (holds(int32, start) and holds(int32, end - 1)):
        raise ValueError(f"`arange({start}, {end})` does not fit in int32")
    type = block_type(int32, end - start)
    return tensor(builder().range(start, type.numel, int32.ir), type)


def full(shape: Sequence[int], value: Operand, dtype: dtype) -> tensor:
    """A tile with `value` in every element, or a scalar if `shape` is empty."""
    sizes, element, filling = shape_of(shape), element_type(dtype), operand(value)
    if not isinstance(filling, tensor):
        return constant(filling, element, sizes)
    if filling.numel != 1:
        raise ValueError(f"`full` takes one value, not {describe(filling)}; use `tl.broadcast_to`")
    return broadcast_to(cast(item(filling), element), sizes)


def axis_of(axis: object, rank: int) -> int:
    """The axis that the user gave, which counts from the end if it is negative."""
    number = integer(axis, "an axis")
    if not -rank <= number < rank:
        raise ValueError(f"there is no axis {number} in a tensor of rank {rank}")
    return number % rank


def common_shape(*shapes: Shape) -> Shape:
    """The shape that all of these broadcast to, by NumPy's rule."""
    rank = max(map(len, shapes))
    columns = [set(sizes) - {1} for sizes in zip(*(_padded(shape, rank) for shape in shapes), strict=True)]
    if any(len(sizes) > 1 for sizes in columns):
        raise ValueError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes if shape)} do not broadcast")
    return tuple(max(sizes, default=1) for sizes in columns)


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


def broadcast_all(*inputs: Operand) -> list[tensor]:
    """The inputs, each in the shape that they have in common."""
    tensors = [to_tensor(input) for input in inputs]
    shape = common_shape(*(each.shape for each in tensors))
    return [broadcast_to(each, shape) for each in tensors]


def broadcast(input: Operand, other: Operand) -> tuple[tensor, tensor]:
    """Both tensors, in the shape that they have in common."""
    first, second = broadcast_all(input, other)
    return first, second


@method
def broadcast_to(input: Operand, *shape: int | Sequence[int]) -> tensor:
    """Repeats a tensor along its axes of size 1, and along new ones in front."""
    source, sizes = to_tensor(input), shape_of(variadic(shape))
    if source.shape == sizes:
        return source
    if not source.shape:
        return tensor(builder().splat(source.handle, sizes), block_type(source.dtype, sizes))
    padded = _padded(source.shape, len(sizes))
    if len(padded) > len(sizes) or any(have not in (1, want) for have, want in zip(padded, sizes, strict=True)):
        raise ValueError(f"cannot broadcast the shape {list(source.shape)} to {list(sizes)}")
    source = reshape(source, padded)
    if padded == sizes:
        return source
    return tensor(builder().broadcast(source.handle, sizes), block_type(source.dtype, sizes))


@method
def reshape(input: Operand, *shape: int | Sequence[int], can_reorder: bool = False) -> tensor:
    """The same elements in another shape. They keep their row-major order, even with `can_reorder`."""
    source, sizes = to_tensor(input), shape_of(variadic(shape))
    if math.prod(sizes) != source.numel:
        raise ValueError(f"cannot reshape {list(source.shape)} to {list(sizes)}, which has another number of elements")
    if not source.shape or source.shape == sizes:
        return broadcast_to(source, sizes)
    handle = builder().reshape(source.handle, sizes) if sizes else builder().extract(source.handle)
    return tensor(handle, shaped(source.dtype, sizes))


@method
def view(input: Operand, *shape: int | Sequence[int]) -> tensor:
    """An older name of `reshape`."""
    return reshape(input, *shape)


@method
def ravel(x: Operand, can_reorder: bool = False) -> tensor:
    """The elements along one axis, in row-major order."""
    source = to_tensor(x)
    return reshape(source, source.numel)


@method
def item(input: Operand) -> tensor:
    """The scalar in a tile of one element."""
    source = to_tensor(input)
    if source.numel != 1:
        raise ValueError(f"`item` needs a tile of one element, not {describe(source)}")
    return reshape(source, ())


@method
def expand_dims(input: Operand, axis: int | Sequence[int]) -> tensor:
    """Adds an axis of size 1 at each of the given places in the result."""
    source, given = to_tensor(input), sequence(axis)
    rank = len(source.shape) + len(given)
    added, sizes = {axis_of(each, rank) for each in given}, iter(source.shape)
    if len(added) < len(given):
        raise ValueError(f"the axes {list(given)} name one place twice")
    return reshape(source, [1 if place in added else next(sizes) for place in range(rank)])


@method
def unsqueeze(x: Operand, dim: int) -> tensor:
    """Adds an axis of size 1."""
    return expand_dims(x, dim)


@method
def squeeze(x: Operand, dim: int) -> tensor:
    """Removes an axis of size 1."""
    source = to_tensor(x)
    axis = axis_of(dim, len(source.shape))
    if source.shape[axis] != 1:
        raise ValueError(f"cannot squeeze axis {axis} of {describe(source)}, whose size is not 1")
    return reshape(source, without(source.shape, axis))


def without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def along(line: tensor, axis: int, shape: Shape) -> tensor:
    """Lays a tile with one axis along `axis` of `shape`, and repeats it along the others."""
    return broadcast_to(reshape(line, resized((1,) * len(shape), axis, line.numel)), shape)


@method
def permute(input: Operand, *dims: int | Sequence[int]) -> tensor:
    """Reorders the axes: axis `i` of the result is axis `dims[i]` of `input`."""
    source = to_tensor(input)
    order, unchanged = [axis_of(axis, len(source.shape)) for axis in variadic(dims)], list(range(len(source.shape)))
    if sorted(order) != unchanged:
        raise ValueError(f"the order {order} must name each axis of {describe(source)} once")
    if order == unchanged:
        return source
    type = block_type(source.dtype, [source.shape[axis] for axis in order])
    return tensor(builder().transpose(source.handle, order), type)


@method
def trans(input: Operand, *dims: int | Sequence[int]) -> tensor:
    """`permute`, which by default swaps the last two axes."""
    source = to_tensor(input)
    if variadic(dims):
        return permute(source, *dims)
    if len(source.shape) < 2:
        raise ValueError(f"a transpose needs two axes, which {describe(source)} lacks")
    return permute(source, *range(len(source.shape) - 2), -1, -2)


def of_one_type(a: Operand, b: Operand) -> tuple[tensor, tensor]:
    """Two tensors that are to share a tile, which has the first one's type."""
    first, second = to_tensor(a), to_tensor(b)
    if not differ_at_most_in_sign(first.dtype, second.dtype):
        raise TypeError(f"cannot put {first.dtype} and {second.dtype} in one tile; convert one with `.to`")
    return first, cast(second, first.dtype)


def join(a: Operand, b: Operand) -> tensor:
    """Pairs up the elements of two tensors along a new last axis."""
    lhs, rhs = broadcast(*of_one_type(a, b))
    if not lhs.shape:
        return ravel(join(ravel(lhs), ravel(rhs)))
    type = block_type(lhs.dtype, (*lhs.shape, 2))
    return tensor(builder().join(lhs.handle, rhs.handle), type)


@method
def split(a: Operand) -> tuple[tensor, tensor]:
    """Takes apart a last axis of size 2. It undoes `join`."""
    source = to_tensor(a)
    if source.shape[-1:] != (2,):
        raise ValueError(f"`split` needs a last axis of size 2, not {describe(source)}")
    if len(source.shape) == 1:
        lhs, rhs = map(item, split(expand_dims(source, 0)))
    else:
        type = block_type(source.dtype, source.shape[:-1])
        lhs, rhs = (tensor(half, type) for half in builder().split(source.handle))
    return lhs, rhs
