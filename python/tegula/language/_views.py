"""Arrays in memory that are read and written a block at a time, for descriptors and block pointers alike.

Control flow cannot carry a view of the IR, so both keep the scalars that make one, and make it where it is used.
"""

import math
from dataclasses import dataclass

from tegula._frontend.trace import builder
from tegula._native import Value
from tegula.language._access import type_of_pointers
from tegula.language._casts import cast
from tegula.language._constexpr import choice, describe, sequence
from tegula.language._shapes import broadcast_to, item
from tegula.language._tensor import constant, operand, tensor, to_tensor
from tegula.language._types import Shape, block_type, dtype, int64, shape_of


@dataclass(frozen=True)
class View:
    """An array, whose sizes and strides are `int64`. If it is `aligned`, its rows start at multiples of 16 bytes."""

    base: tensor
    shape: tuple[tensor, ...]
    strides: tuple[tensor, ...]
    aligned: bool

    def read(self, offsets: tuple[tensor, ...], block_shape: Shape, padding: str) -> tensor:
        type = type_of_pointers(self.base)
        filling = padding_value(padding, type.stored)
        handle = builder().read(self._handle(), _handles(offsets), block_shape, filling.handle)
        return cast(tensor(handle, block_type(type.stored, block_shape)), type.element_ty)

    def write(self, offsets: tuple[tensor, ...], block_shape: Shape, value: object) -> None:
        type = type_of_pointers(self.base, writes=True)
        block = cast(cast(block_of(value, block_shape), type.element_ty), type.stored)
        builder().write(self._handle(), _handles(offsets), block.handle)

    def _handle(self) -> Value:
        return builder().view(self.base.handle, _handles(self.shape), _handles(self.strides), self.aligned)


def _handles(values: tuple[tensor, ...]) -> list[Value]:
    return [value.handle for value in values]


def checked_block_shape(base: object, block_shape: object) -> Shape:
    """The shape of the blocks of the array at `base`, which must be one pointer."""
    type_of_pointers(base)
    if to_tensor(base).shape:
        raise TypeError(f"`base` must be one pointer, not {describe(base)}")
    return block_type(int64, shape_of(block_shape)).shape


def block_of(value: object, shape: Shape) -> tensor:
    """What the user gave to write: a whole block, or a scalar for each of its elements."""
    block = to_tensor(value)
    if block.shape not in ((), shape):
        raise ValueError(f"the value has the shape {list(block.shape)}, but a block has {list(shape)}")
    return broadcast_to(block, shape)


def for_each_axis(values: object, rank: int, what: str) -> tuple[tensor | int, ...]:
    """The integers that the user gave, one for each axis."""
    given = sequence(values)
    if len(given) != rank:
        raise ValueError(f"`{what}` needs a number for each of the block's {rank} axes, but it has {len(given)}")
    return tuple(_index(each, what) for each in given)


def _index(value: object, what: str) -> tensor | int:
    number = operand(value)
    if isinstance(number, int):
        return number
    if not (isinstance(number, tensor) and number.numel == 1 and number.dtype.is_int()):
        raise TypeError(f"each of `{what}` must be one integer, not {describe(value)}")
    return item(number)


def wide(values: object, rank: int, what: str) -> tuple[tensor, ...]:
    """The integers that the user gave, one for each axis, as `int64`."""
    return tuple(cast(each, int64) for each in for_each_axis(values, rank, what))


def checked_padding(option: object, element: dtype) -> str:
    padding = choice(option, "padding_option", ("zero", "nan"), "zero")
    if padding == "nan" and not element.is_floating():
        raise ValueError(f"{element} has no NaN to pad with")
    return padding


def padding_value(padding: str, element: dtype) -> tensor:
    return constant(math.nan if padding == "nan" else 0, element)
