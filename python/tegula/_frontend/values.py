"""What an expression can be: a tensor, a constant, or a tuple or structure of those.

A constant is the plain Python value. A number stays one, and so takes the type of the tensor that it meets, until it is
assigned to a variable. Then it is a tensor of its own type, as in Triton.
"""

import sys
from dataclasses import dataclass

from tegula.language import constexpr, int1, tensor, to_tensor

from .report import advised
from .structure import is_structure, parts_of, rebuild


@dataclass(frozen=True)
class Unbound:
    """Stands for a variable that control flow has left with no one value. Only reading it is an error."""

    message: str
    advice: str | None = None


def admit(value: object) -> object:
    """A value from ordinary Python as a kernel holds it: with no `constexpr` round it, and no NumPy number."""
    if isinstance(value, tensor):
        return value
    if isinstance(value, constexpr):
        return admit(value.value)
    if isinstance(value, tuple):
        parts = [admit(part) for part in value]
        return value if all(new is old for new, old in zip(parts, value, strict=True)) else rebuild(value, parts)
    numpy = sys.modules.get("numpy")
    return value.item() if numpy and isinstance(value, numpy.number | numpy.bool_) else value


def is_number(value: object) -> bool:
    """Whether it is a constant that a tensor could hold. A member of an `IntEnum` is not one."""
    return type(value) in (bool, int, float)


def is_constant(value: object) -> bool:
    """Whether there is no tensor in it."""
    return not isinstance(value, tensor) and all(map(is_constant, parts_of(value) or ()))


def assigned(value: object) -> object:
    """What a variable holds once `value` is assigned to it."""
    if is_number(value):
        return to_tensor(value)
    return rebuild(value, [assigned(part) for part in value]) if isinstance(value, tuple) else value


def truth(value: tensor) -> tensor:
    """Where it is not zero."""
    return value if value.dtype == int1 else value.to(int1)


def decision(value: object) -> tensor | bool:
    """What an `if` or a `while` makes of its condition: a scalar `int1`, or a constant."""
    if not isinstance(value, tensor):
        return bool(value)
    if any(size != 1 for size in value.shape):
        error = ValueError(f"a condition must be one value, and this is {describe(value)}")
        raise advised(error, "`tl.where` chooses for each element; `tl.max` and `tl.min` reduce a mask to one value")
    return truth(value.item() if value.shape else value)


def describe(value: object) -> str:
    """The type of a value, for a message."""
    if isinstance(value, tensor):
        return f"{value.dtype}{list(value.shape) or ''}"
    if isinstance(value, tuple):
        name = type(value).__name__ if hasattr(value, "_fields") else ""
        return f"{name}({', '.join(map(describe, value))}{',' if len(value) == 1 else ''})"
    if is_structure(value):
        return type(value).__name__ + describe(tuple(parts_of(value) or ()))
    return f"`{getattr(value, '__name__', value)}`"
