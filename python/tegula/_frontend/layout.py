"""How a value crosses the edge of a region.

A layout says which parts of a value travel as IR values, and which are the same on every path. For `(x, 4, "max")` on
one path and `(y, 8, "max")` on the other it is `Compound(Slot(x's type), Slot(int32), Fixed("max"))`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tegula._native import Type, Value
from tegula.language import full, tensor, to_tensor

from . import trace
from .structure import is_structure, parts_of, rebuild
from .values import is_number

#: The value on a path that never reads it.
ABSENT: Any = object()


class Mismatch(Exception):
    """No layout holds both values."""


@dataclass(frozen=True, eq=False)
class Fixed:
    """A value that need not travel."""

    value: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and _is_same(self.value, other.value)


@dataclass(frozen=True, eq=False)
class Slot:
    """Any tensor of the same type as `like`."""

    like: tensor

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Slot) and self.like.type == other.like.type


@dataclass(frozen=True)
class Compound:
    """A tuple or a structure of the same kind as `like`."""

    like: object = field(compare=False)
    kind: type
    parts: tuple[Layout, ...]


Layout: TypeAlias = Fixed | Slot | Compound


def layout_of(value: object) -> Layout:
    """The layout in which each tensor of `value` travels."""
    if isinstance(value, tensor):
        return Slot(value)
    parts = parts_of(value)
    return Fixed(value) if parts is None else Compound(value, type(value), tuple(map(layout_of, parts)))


def widen(layout: Layout, value: object, *, lifts: bool = True) -> Layout:
    """The narrowest layout that holds `value` too. With `lifts`, two numbers that differ become a tensor."""
    match layout:
        case _ if value is ABSENT:
            return layout
        case Slot(like):
            if like.type == value.type if isinstance(value, tensor) else _fits(value, like):
                return layout
        case Compound(like, kind, layouts):
            parts = parts_of(value)
            if parts is not None and type(value) is kind and len(parts) == len(layouts):
                # The constants of a structure are its type: the shape of a descriptor's block, say.
                lifts = lifts and not is_structure(like)
                pairs = zip(layouts, parts, strict=True)
                return Compound(like, kind, tuple(widen(*pair, lifts=lifts) for pair in pairs))
        case Fixed(held):
            return layout if _is_same(held, value) else _loosen(held, value, lifts)
    raise Mismatch


def _loosen(held: object, value: object, lifts: bool) -> Layout:
    """The layout of two values that differ."""
    if (parts := parts_of(held)) is not None:
        return widen(Compound(held, type(held), tuple(map(Fixed, parts))), value, lifts=lifts)
    if isinstance(held, tensor):
        return widen(Slot(held), value)
    if isinstance(value, tensor):
        return widen(Slot(value), held)
    if lifts and is_number(held) and is_number(value):
        first = to_tensor(held)
        return Slot(first) if _fits(value, first) else widen(Slot(to_tensor(value)), held)
    raise Mismatch


def _is_same(first: object, second: object) -> bool:
    if first is second or type(first) is not type(second):
        return first is second
    if isinstance(first, tensor) and isinstance(second, tensor):
        return first.handle == second.handle and first.type == second.type
    if isinstance(first, slice) and isinstance(second, slice):
        return all(_is_same(getattr(first, part), getattr(second, part)) for part in ("start", "stop", "step"))
    if isinstance(first, float):
        return repr(first) == repr(second)  # Which tells the zeros apart, and not the NaNs.
    return parts_of(first) is None and (first == second) is True


def _fits(value: object, like: tensor) -> bool:
    """Whether `value` is a number that can take the type of `like`."""
    element = like.dtype
    if element.is_int() and isinstance(value, int):
        return bool(element.get_int_min_value() <= value <= element.get_int_max_value()) and is_number(value)
    return is_number(value) and element.is_floating()


def types(layout: Layout) -> list[Type]:
    """The types of what travels."""
    match layout:
        case Slot(like):
            return [like.type.ir]
        case Compound(parts=parts):
            return [type for part in parts for type in types(part)]
    return []


def pack(layout: Layout, value: Any) -> list[Value]:
    """What travels of a value that `layout` holds."""
    match layout:
        case _ if value is ABSENT:
            return [trace.builder().placeholder(type) for type in types(layout)]
        case Slot(like):
            return [(value if isinstance(value, tensor) else full(like.shape, value, like.dtype)).handle]
        case Compound(parts=layouts):
            return [handle for pair in zip(layouts, parts_of(value) or (), strict=True) for handle in pack(*pair)]
    return []


def unpack(layout: Layout, handles: Iterator[Value]) -> object:
    """The value that the next of `handles` make."""
    match layout:
        case Slot(like):
            return tensor(next(handles), like.type)
        case Compound(like, _, parts):
            return rebuild(like, [unpack(part, handles) for part in parts])
    return layout.value
