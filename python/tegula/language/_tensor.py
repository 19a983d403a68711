"""Run-time values, and how Python's numbers become them.

The operators and methods of `tensor` are the language's functions, and each is attached where it is defined.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar

from tegula._frontend.trace import builder
from tegula._native import Value
from tegula.language._constexpr import constexpr, describe, unwrap
from tegula.language._types import (
    Shape,
    block_type,
    dtype,
    float32,
    float64,
    int1,
    int32,
    int64,
    shaped,
    uint32,
    uint64,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_LEAST_FLOAT32, _GREATEST_FLOAT32 = 2.0**-126, 2.0**128 - 2.0**104


class tensor:
    """A value that a kernel computes: a number, a pointer, or a tile of either."""

    __slots__ = ("dtype", "handle", "shape", "type")
    # NumPy's scalars leave an operator to the tensor.
    __array_ufunc__ = None

    def __init__(self, handle: Value, type: dtype) -> None:
        self.handle, self.type, self.dtype = handle, type, type.scalar
        self.shape: Shape = type.shape if isinstance(type, block_type) else ()

    @property
    def numel(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def T(self) -> tensor:
        """The tile with its last two axes swapped."""
        transposed: tensor = self.trans()
        return transposed

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape) if self.shape else ''}"

    def __bool__(self) -> NoReturn:
        raise TypeError(f"the truth of {describe(self)} is not known at compile time; use `tl.where`")

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{describe(self)} cannot be unpacked or looped over; index it, or use `tl.split`")

    if TYPE_CHECKING:

        def _binary(self, other: Operand, /) -> tensor: ...
        def _unary(self) -> tensor: ...
        def __eq__(self, other: Operand) -> tensor: ...  # type: ignore[override]
        def __ne__(self, other: Operand) -> tensor: ...  # type: ignore[override]
        def __getitem__(self, key: object) -> tensor: ...
        def to(self, dtype: dtype, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> tensor: ...
        def __getattr__(self, name: str) -> Callable[..., Any]: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _binary
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _binary
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = _binary
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _binary
        __lt__ = __le__ = __gt__ = __ge__ = logical_and = logical_or = _binary
        __neg__ = __pos__ = __invert__ = _unary


Operand: TypeAlias = tensor | constexpr | float


def method(function: _Function) -> _Function:
    """Makes a function a method of `tensor` too."""
    return method_named(function.__name__)(function)


def method_named(name: str) -> Callable[[_Function], _Function]:
    """Makes a function the method `name` of `tensor`."""

    def attach(function: _Function) -> _Function:
        setattr(tensor, name, function)
        return function

    return attach


def operand(value: object) -> tensor | float:
    """A tensor, or a number as Python's own `bool`, `int` or `float`."""
    value = unwrap(value)
    if isinstance(value, tensor | bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    raise TypeError(f"expected a number or a tensor, not {describe(value)}")


def literal_type(number: float) -> dtype:
    """The type that a number has when nothing gives it one: the first that holds it."""
    if isinstance(number, bool):
        return int1
    if isinstance(number, float):
        is_single = number == 0 or not math.isfinite(number) or _LEAST_FLOAT32 <= abs(number) <= _GREATEST_FLOAT32
        return float32 if is_single else float64
    for candidate in (int32, uint32, int64, uint64):
        if holds(candidate, number):
            return candidate
    raise ValueError(f"the integer {number} does not fit in 64 bits")


def holds(integers: dtype, number: float) -> bool:
    """Whether a number is in the range of a type of integers."""
    return integers.get_int_min_value() <= number <= integers.get_int_max_value()


def constant(number: float, element: dtype, shape: Shape = ()) -> tensor:
    """A number of a given type, or a tile of it. An integer loses the bits that do not fit."""
    type = shaped(element, shape)
    if element.is_floating():
        return tensor(builder().real(type.ir, float(number)), type)
    if not element.is_int() or number % 1 != 0:
        raise TypeError(f"{number} is not a value of type {element}")
    bits = bool(number) if element.is_bool() else int(number) % (1 << 64)
    return tensor(builder().integer(type.ir, bits), type)


def to_tensor(x: object) -> tensor:
    """A tensor as it is, or a number as a scalar: `int1`, `int32` or `float32`, or a wider type if it needs one."""
    x = operand(x)
    return x if isinstance(x, tensor) else constant(x, literal_type(x))


def elementwise(op: str, operands: Sequence[tensor], element: dtype | None = None, exact: bool = False) -> tensor:
    """Applies an op of the IR to tensors of one shape. The result is of the first one's type, or has `element`s."""
    type = operands[0].type if element is None else operands[0].type.with_element_ty(element)
    return tensor(builder().elementwise(op, [each.handle for each in operands], type.scalar.ir, exact), type)


def handle_of(value: tensor | None) -> Value | None:
    return None if value is None else value.handle
