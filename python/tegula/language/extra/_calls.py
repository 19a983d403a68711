"""Calls of the functions of libdevice that the compiler has, in `passes/src/triton/libdevice.rs`."""

from collections.abc import Callable
from typing import NoReturn

from tegula._frontend.trace import builder
from tegula.language._casts import cast
from tegula.language._promotion import floats
from tegula.language._tensor import Operand, constant, operand, tensor
from tegula.language._types import dtype


def call(symbol: str, *operands: tensor, result: dtype | None = None) -> tensor:
    """The operands have one shape. The result has the type of the first, or `result`s."""
    type = operands[0].type.with_element_ty(result or operands[0].dtype)
    return tensor(builder().libdevice(symbol, [each.handle for each in operands], type.scalar.ir), type)


def call_on_floats(symbol: str, *operands: Operand, result: dtype | None = None) -> tensor:
    """As `call`, for any numbers that have a type and a shape in common."""
    values, common = floats(*operands, what=symbol)
    return call(symbol, *values, result=result) if result else cast(call(symbol, *values), common)


def typed(value: Operand, type: dtype) -> tensor:
    """`value` as a `type`. A constant goes there directly, and so is not rounded to `float32` on the way."""
    number = operand(value)
    return cast(number, type) if isinstance(number, tensor) else constant(number, type)


def refused(name: str) -> Callable[..., NoReturn]:
    """A function that can be imported, but not called."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise NotImplementedError(f"`{name}` is not supported")

    return refuse
