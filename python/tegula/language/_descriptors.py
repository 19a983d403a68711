"""Tensor descriptors: an array in memory, whose blocks are read and written with no masks.

A block's load or store is one access of a view, which Hopper can do as a bulk copy. The other accesses use pointers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from tegula._frontend.structure import Structure
from tegula.language import _atomics, _memory, _types
from tegula.language._access import type_of_pointers
from tegula.language._casts import cast
from tegula.language._constexpr import describe
from tegula.language._shapes import along, arange, full
from tegula.language._tensor import Operand, tensor, to_tensor
from tegula.language._types import Shape, int1, int32, int64
from tegula.language._views import (
    View,
    block_of,
    checked_block_shape,
    checked_padding,
    for_each_axis,
    padding_value,
    wide,
)

_ALIGNMENT = 16


def _update(atomic: Callable[..., tensor]) -> Callable[[tensor_descriptor, Sequence[Operand], Operand], None]:
    def update(self: tensor_descriptor, offsets: Sequence[Operand], value: Operand) -> None:
        """Updates each element of a block that is inside the array atomically, with no order among other accesses."""
        starts = zip(self._wide(offsets, "offsets"), self.block_shape, strict=True)
        pointers, inside = self._locate([_consecutive(start, count) for start, count in starts])
        atomic(pointers, block_of(value, self.block_shape), inside, sem="relaxed")

    return update


def _consecutive(start: tensor, count: int) -> tensor:
    return start + cast(arange(0, count), int64)


@dataclass(frozen=True, eq=False, repr=False)
class tensor_descriptor(Structure):
    """What `make_tensor_descriptor` gives, and what a `TensorDescriptor` of the host is inside a kernel."""

    base: tensor
    shape: Sequence[tensor | int]
    strides: Sequence[tensor | int]
    block_shape: Shape
    padding: str = "zero"

    @property
    def dtype(self) -> _types.dtype:
        """The type of an element."""
        return type_of_pointers(self.base).element_ty

    @property
    def block_type(self) -> _types.block_type:
        """The type of a block."""
        return _types.block_type(self.dtype, self.block_shape)

    def load(self, offsets: Sequence[Operand]) -> tensor:
        """The block whose first element is at `offsets`. What is outside the array is the padding."""
        return self._view().read(self._wide(offsets, "offsets"), self.block_type.shape, self.padding)

    def store(self, offsets: Sequence[Operand], value: Operand) -> None:
        """Writes the block whose first element is at `offsets`, less what is outside the array."""
        self._view().write(self._wide(offsets, "offsets"), self.block_type.shape, value)

    atomic_add = _update(_atomics.atomic_add)
    atomic_min = _update(_atomics.atomic_min)
    atomic_max = _update(_atomics.atomic_max)
    atomic_and = _update(_atomics.atomic_and)
    atomic_or = _update(_atomics.atomic_or)
    atomic_xor = _update(_atomics.atomic_xor)

    def gather(self, x_offsets: tensor, y_offset: Operand) -> tensor:
        """The blocks of one row that start at each of the rows `x_offsets`, and at the column `y_offset`."""
        pointers, inside = self._locate_rows(x_offsets, y_offset)
        return _memory.load(pointers, inside, padding_value(self.padding, self.dtype))

    def scatter(self, value: Operand, x_offsets: tensor, y_offset: Operand) -> None:
        """Writes the rows of `value` where `gather` would read them."""
        pointers, inside = self._locate_rows(x_offsets, y_offset)
        _memory.store(pointers, block_of(value, pointers.shape), inside)

    def _wide(self, values: object, what: str) -> tuple[tensor, ...]:
        return wide(values, len(self.block_shape), what)

    def _view(self) -> View:
        return View(self.base, self._wide(self.shape, "shape"), self._wide(self.strides, "strides"), aligned=True)

    def _locate(self, places: Sequence[tensor]) -> tuple[tensor, tensor]:
        """The pointers to a tile whose elements are at `places` along each axis, and which of them are inside."""
        view, shape = self._view(), tuple(line.numel for line in places)
        pointers, inside = self.base, full(shape, True, int1)
        for axis, line in enumerate(places):
            pointers += along(line * view.strides[axis], axis, shape)
            inside &= along((line >= 0) & (line < view.shape[axis]), axis, shape)
        return pointers, inside

    def _locate_rows(self, x_offsets: tensor, y_offset: Operand) -> tuple[tensor, tensor]:
        rows, (column,) = to_tensor(x_offsets), wide([y_offset], 1, "y_offset")
        if len(self.block_shape) != 2 or self.block_shape[0] != 1:
            raise ValueError(f"`gather` and `scatter` need blocks of the shape [1, N], not {list(self.block_shape)}")
        if len(rows.shape) != 1 or not rows.dtype.is_int():
            raise TypeError(f"the rows must be a tile of integers with one axis, not {describe(x_offsets)}")
        return self._locate([cast(rows, int64), _consecutive(column, self.block_shape[1])])

    def _parts(self) -> tuple[object, ...]:
        return self.base, tuple(self.shape), tuple(self.strides), tuple(self.block_shape), self.padding

    def _from_parts(self, parts: tuple[Any, ...]) -> Self:
        return type(self)(*parts)

    def __repr__(self) -> str:
        return f"tensor_descriptor<{self.base.dtype}, {list(self.block_shape)}>"


def make_tensor_descriptor(
    base: tensor,
    shape: Sequence[Operand],
    strides: Sequence[Operand],
    block_shape: Sequence[int],
    padding_option: str = "zero",
) -> tensor_descriptor:
    """Describes the array at `base`. Its address, and each stride but the last, must be a multiple of 16 bytes.

    Outside the array a load gives `padding_option`, which is `"zero"` or `"nan"`.
    """
    block, type = checked_block_shape(base, block_shape), type_of_pointers(base)
    steps = for_each_axis(strides, len(block), "strides")
    for stride in steps[:-1]:
        if isinstance(stride, int) and stride * type.stored.itemsize % _ALIGNMENT:
            raise ValueError(
                f"each stride of a descriptor but the last must be a multiple of {_ALIGNMENT} bytes, "
                f"which {stride} elements of {type.element_ty} are not"
            )
    sizes = (to_tensor(size) for size in for_each_axis(shape, len(block), "shape"))
    return tensor_descriptor(
        base,
        tuple(cast(size, int32 if size.dtype.get_int_max_value() < 1 << 31 else int64) for size in sizes),
        wide(steps, len(block), "strides"),
        block,
        checked_padding(padding_option, type.element_ty),
    )


def _descriptor(value: object) -> tensor_descriptor:
    if not isinstance(value, tensor_descriptor):
        raise TypeError(f"expected a tensor descriptor, not {describe(value)}")
    return value


def load_tensor_descriptor(desc: tensor_descriptor, offsets: Sequence[Operand]) -> tensor:
    """`desc.load(offsets)`."""
    return _descriptor(desc).load(offsets)


def store_tensor_descriptor(desc: tensor_descriptor, offsets: Sequence[Operand], value: Operand) -> None:
    """`desc.store(offsets, value)`."""
    _descriptor(desc).store(offsets, value)
