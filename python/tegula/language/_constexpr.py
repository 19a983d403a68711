"""Values that are known when a kernel is compiled.

Inside a kernel such a value is a plain Python object. `constexpr` is the annotation that asks for one, and the wrapper
that marks a module's variable as fit for kernels to read.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: constexpr(function(*map(unwrap, operands)))


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _forward(function), _forward(lambda right, left: function(left, right))


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(unwrap, operands))


class constexpr:
    """As an annotation, a parameter whose value is compiled into the kernel. As a call, a constant of a module.

    On the host the wrapper acts as its `value` does: `BLOCK = tl.constexpr(64)` can be compared, added and used as a
    size.
    """

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value: Any = unwrap(value)

    def __repr__(self) -> str:
        return f"constexpr[{self.value!r}]"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.value(*arguments, **keywords)

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __class_getitem__(cls, _: object) -> type["constexpr"]:
        return cls

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __neg__, __pos__, __invert__ = _forward(operator.neg), _forward(operator.pos), _forward(operator.invert)
    __lt__, __le__, __eq__ = _plain(operator.lt), _plain(operator.le), _plain(operator.eq)
    __gt__, __ge__, __ne__ = _plain(operator.gt), _plain(operator.ge), _plain(operator.ne)
    __bool__, __int__, __float__, __index__ = _plain(bool), _plain(int), _plain(float), _plain(operator.index)
    __hash__, __len__, __getitem__ = _plain(hash), _plain(len), _plain(operator.getitem)
    logical_and = _forward(lambda left, right: left and right)
    logical_or = _forward(lambda left, right: left or right)


class const:
    """The annotation of a pointer parameter that the kernel only reads through."""


def unwrap(value: Any) -> Any:
    """What `value` holds if it is a `constexpr`, or else itself."""
    return value.value if isinstance(value, constexpr) else value


def describe(value: object) -> str:
    """How a message names a value that the user gave."""
    if getattr(value, "handle", None) is not None:
        return f"a run-time {value}"
    return f"`{unwrap(value)!r}`"


def integer(value: object, what: str) -> int:
    """`value`, which must be an integer that is known now."""
    value = unwrap(value)
    if hasattr(value, "__index__"):
        return operator.index(value)
    error = TypeError(f"{what} must be an integer that is known at compile time, not {describe(value)}")
    if hasattr(value, "handle"):
        error.add_note("annotate each parameter and variable that it comes from, as in `HALF: tl.constexpr = N // 2`")
    raise error


def sequence(values: object) -> tuple[Any, ...]:
    """The items of a list or a tuple. Anything else is its own only item."""
    values = unwrap(values)
    return tuple(map(unwrap, values)) if isinstance(values, list | tuple) else (values,)


def variadic(values: Sequence[object]) -> tuple[Any, ...]:
    """The items of `f(1, 2)` or of `f((1, 2))`."""
    return sequence(values[0] if len(values) == 1 else values)


def choice(value: object, what: str, allowed: Sequence[str], default: str = "") -> str:
    """`value`, which must be one of some words, or `default` if it is `None` or empty."""
    value = unwrap(value)
    if value is None or isinstance(value, str) and value in ("", *allowed):
        return value or default
    raise ValueError(f"`{what}` must be one of {', '.join(map(repr, allowed))}, not {describe(value)}")
