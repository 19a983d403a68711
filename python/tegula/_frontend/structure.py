"""Compound values, which control flow takes apart and puts together again.

The IR has only numbers, pointers and tiles. A tuple, a descriptor or an aggregate exists while a kernel is built, and a
loop or a branch passes on the tensors in it.
"""

from collections.abc import Sequence
from typing import Any, Protocol, Self, runtime_checkable


@runtime_checkable
class Structure(Protocol):
    """A value that is made of tensors, constants and other structures."""

    def _parts(self) -> tuple[object, ...]:
        """What it is made of."""

    def _from_parts(self, parts: tuple[Any, ...]) -> Self:
        """One like it, made of `parts`."""


def is_structure(value: object) -> bool:
    """As `isinstance`, which is slow for a protocol."""
    return hasattr(type(value), "_from_parts")


def parts_of(value: Any) -> Sequence[object] | None:
    """The parts of a tuple, a list or a structure."""
    if isinstance(value, tuple | list):
        return value
    return value._parts() if is_structure(value) else None


def rebuild(like: Any, parts: Sequence[object]) -> object:
    """A value of the same kind as `like`, made of `parts`."""
    if is_structure(like):
        return like._from_parts(tuple(parts))
    return like._make(parts) if hasattr(like, "_fields") else tuple(parts)
