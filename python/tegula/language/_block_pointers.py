"""Block pointers: an array in memory, and a block of it that moves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tegula._frontend.structure import Structure
from tegula.language._access import type_of_pointers
from tegula.language._constexpr import describe, integer, sequence, unwrap
from tegula.language._shapes import axis_of
from tegula.language._tensor import Operand, constant, tensor
from tegula.language._types import Shape, int64, pointer_type
from tegula.language._views import View, checked_block_shape, checked_padding, wide


@dataclass(frozen=True, eq=False, repr=False)
class block_pointer(Structure):
    """What `make_block_ptr` gives, and `load` and `store` take."""

    base: tensor
    shape: tuple[tensor, ...]
    strides: tuple[tensor, ...]
    offsets: tuple[tensor, ...]
    block_shape: Shape

    @property
    def dtype(self) -> pointer_type:
        """The type of `base`."""
        return type_of_pointers(self.base)

    type = dtype

    def advance(self, offsets: Sequence[Operand]) -> Self:
        """A block pointer that is so many elements further along each axis. This one stays as it is."""
        steps = wide(offsets, len(self.offsets), "offsets")
        return replace(self, offsets=tuple(offset + step for offset, step in zip(self.offsets, steps, strict=True)))

    def store(self, value: Operand, *, boundary_check: Sequence[int] = ()) -> None:
        """As `tl.store`."""
        view, offsets = self._window(boundary_check)
        view.write(offsets, self.block_shape, value)

    def _load(self, boundary_check: Sequence[int], padding_option: str) -> tensor:
        view, offsets = self._window(boundary_check)
        return view.read(offsets, self.block_shape, checked_padding(padding_option, self.dtype.element_ty))

    def _window(self, boundary_check: Sequence[int]) -> tuple[View, tuple[tensor, ...]]:
        """A view, and the block's place in it. A view clips, so along an axis that is not checked it is the block."""
        rank = len(self.block_shape)
        checked = () if unwrap(boundary_check) is None else [axis_of(axis, rank) for axis in sequence(boundary_check)]
        base, shape, offsets = self.base, list(self.shape), list(self.offsets)
        for axis, size in enumerate(self.block_shape):
            if axis not in checked:
                base += offsets[axis] * self.strides[axis]
                shape[axis], offsets[axis] = constant(size, int64), constant(0, int64)
        return View(base, tuple(shape), self.strides, aligned=False), tuple(offsets)

    def _parts(self) -> tuple[object, ...]:
        return self.base, self.shape, self.strides, self.offsets, self.block_shape

    def _from_parts(self, parts: tuple[Any, ...]) -> Self:
        return self.__class__(*parts)

    def __repr__(self) -> str:
        return f"block_pointer<{self.dtype.element_ty}{list(self.block_shape)}>"


def make_block_ptr(
    base: tensor,
    shape: Sequence[Operand],
    strides: Sequence[Operand],
    offsets: Sequence[Operand],
    block_shape: Sequence[int],
    order: Sequence[int],
) -> block_pointer:
    """Points to the block at `offsets` in the array at `base`. `order` lists the axes, and has no effect."""
    block = checked_block_shape(base, block_shape)
    rank, axes = len(block), [integer(axis, "each of `order`") for axis in sequence(order)]
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"`order` must name each of the block's {rank} axes once, but it is {axes}")
    return block_pointer(
        base, wide(shape, rank, "shape"), wide(strides, rank, "strides"), wide(offsets, rank, "offsets"), block
    )


def advance(base: block_pointer, offsets: Sequence[Operand]) -> block_pointer:
    """A block pointer that is so many elements further along each axis. `base` stays as it is."""
    if not isinstance(base, block_pointer):
        raise TypeError(f"`advance` moves a block pointer, not {describe(base)}")
    return base.advance(offsets)
