"""Atomic accesses through pointers.

Each update gives what memory held before, or zero where its mask is false. `sem` orders the accesses around it, as in
C++: `"acq_rel"` (the default of an update), `"acquire"`, `"release"` or `"relaxed"`. `scope` says who must see it as
atomic: `"gpu"` (the default), `"cta"` for this program alone, or `"sys"` for the host too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING
from typing import cast as assume_type

from tegula._frontend.trace import builder
from tegula.language._access import Access
from tegula.language._arithmetic import where
from tegula.language._casts import cast
from tegula.language._constexpr import choice, describe, unwrap
from tegula.language._tensor import Operand, handle_of, method, operand, tensor
from tegula.language._types import get_int_dtype, int1, pointer_type, uint64

if TYPE_CHECKING:
    from tegula._native import _Ordering, _Scope, _Update

_SCOPES: dict[str, _Scope] = {"gpu": "device", "cta": "program", "sys": "system"}
# The orderings of each sort of access, with its default first.
_UPDATING = ("acq_rel", "acquire", "release", "relaxed")
_READING = ("acquire", "relaxed")
_WRITING = ("release", "relaxed")


def _semantics(sem: str | None, scope: str | None, orderings: tuple[str, ...] = _UPDATING) -> tuple[_Ordering, _Scope]:
    ordering = assume_type("_Ordering", choice(sem, "sem", orderings, orderings[0]))
    return ordering, _SCOPES[choice(scope, "scope", list(_SCOPES), "gpu")]


def _target(
    name: str, pointer: tensor, mask: Operand | None, *, least_float: int | None, least_int: int = 32
) -> Access:
    """The access of `atomic_{name}`, which applies to integers and floats of at least so many bits."""
    access = Access(pointer, mask, writes=name != "poll")
    element = access.type.element_ty
    least = least_int if element.is_int() else least_float if element.is_floating() else None
    if least is None or element.primitive_bitwidth < least:
        floats = f" and floats of at least {least_float}" if least_float else ""
        raise TypeError(f"`atomic_{name}` applies to integers of at least {least_int} bits{floats}, not to {element}")
    return access


def _update(kind: _Update, access: Access, val: Operand, sem: str | None, scope: str | None) -> tensor:
    operands = access.pointer.handle, access.to_memory(val).handle, handle_of(access.mask)
    return access.from_memory(builder().atomic(kind, *operands, *_semantics(sem, scope)))


def _extreme(is_max: bool, access: Access, val: Operand, sem: str | None, scope: str | None) -> tensor:
    element = access.type.element_ty
    if element.is_int_signed():
        return _update("maxs" if is_max else "mins", access, val, sem, scope)
    if element.is_int():
        return _update("maxu" if is_max else "minu", access, val, sem, scope)
    # Against a float with no sign, floats are ordered as signed integers are. Against one with a sign, they are in the
    # reverse order of unsigned integers.
    integers = get_int_dtype(element.primitive_bitwidth, signed=True)
    bits, pointer = cast(access.to_memory(val), integers, bitcast=True), cast(access.pointer, pointer_type(integers))
    has_sign = bits < 0

    def update(kind: _Update, lanes: tensor) -> tensor:
        mask = lanes if access.mask is None else access.mask & lanes
        return _update(kind, Access(pointer, mask, writes=True), bits, sem, scope)

    positive, negative = update("maxs" if is_max else "mins", ~has_sign), update("minu" if is_max else "maxu", has_sign)
    return cast(where(has_sign, negative, positive), element, bitcast=True)


@method
def atomic_add(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Adds `val` to what is in memory."""
    return _update("add", _target("add", pointer, mask, least_float=16), val, sem, scope)


@method
def atomic_max(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Keeps the greater of `val` and what is in memory."""
    return _extreme(True, _target("max", pointer, mask, least_float=32), val, sem, scope)


@method
def atomic_min(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Keeps the lesser of `val` and what is in memory."""
    return _extreme(False, _target("min", pointer, mask, least_float=32), val, sem, scope)


@method
def atomic_and(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Clears the bits in memory that `val` lacks."""
    return _update("and", _target("and", pointer, mask, least_float=None), val, sem, scope)


@method
def atomic_or(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Sets the bits in memory that `val` has."""
    return _update("or", _target("or", pointer, mask, least_float=None), val, sem, scope)


@method
def atomic_xor(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Flips the bits in memory that `val` has."""
    return _update("xor", _target("xor", pointer, mask, least_float=None), val, sem, scope)


@method
def atomic_xchg(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Replaces what is in memory with `val`."""
    return _update("exchange", _target("xchg", pointer, mask, least_float=32), val, sem, scope)


@method
def atomic_cas(pointer: tensor, cmp: Operand, val: Operand, sem: str | None = None, scope: str | None = None) -> tensor:
    """Replaces what is in memory with `val` where it has the bits of `cmp`."""
    access = _target("cas", pointer, None, least_float=16, least_int=16)
    operands = access.pointer.handle, access.to_memory(cmp).handle, access.to_memory(val).handle
    return access.from_memory(builder().compare_and_swap(*operands, *_semantics(sem, scope)))


@method
def atomic_load(
    pointer: tensor, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> tensor:
    """Reads each element whole. `sem` is `"acquire"` or `"relaxed"`."""
    access, (ordering, _) = Access.reading(pointer, mask), _semantics(sem, scope, _READING)
    return access.from_memory(builder().load(access.pointer.handle, handle_of(access.mask), None, ordering=ordering))


@method
def atomic_store(
    pointer: tensor, val: Operand, mask: Operand | None = None, sem: str | None = None, scope: str | None = None
) -> None:
    """Writes each element whole. `sem` is `"release"` or `"relaxed"`."""
    access, (ordering, _) = Access(pointer, mask, writes=True), _semantics(sem, scope, _WRITING)
    builder().store(access.pointer.handle, access.to_memory(val).handle, handle_of(access.mask), ordering)


@method
def atomic_poll(
    pointer: tensor,
    expected_value: Operand,
    sem: str | None = None,
    scope: str | None = None,
    timeout_ns: Operand | None = None,
) -> tensor:
    """Reads until each element has been `expected_value` or the time is up, and gives which of them have."""
    access = _target("poll", pointer, None, least_float=None, least_int=16)
    expected, (ordering, _) = access.to_memory(expected_value), _semantics(sem, scope, _READING)
    timeout = None if unwrap(timeout_ns) is None else _duration(timeout_ns)
    seen = builder().poll(access.pointer.handle, expected.handle, handle_of(timeout), ordering)
    return tensor(seen, expected.type.with_element_ty(int1))


def _duration(nanoseconds: object) -> tensor:
    value = operand(nanoseconds)
    if not (value.type.is_int() if isinstance(value, tensor) else isinstance(value, int) and value >= 0):
        raise ValueError(f"`timeout_ns` must be one integer that is not negative, not {describe(value)}")
    return cast(value, uint64)
