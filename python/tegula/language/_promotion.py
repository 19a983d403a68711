"""The type that the operands of an operator are brought to.

A Python number is weak: it takes the type of the tensor beside it, unless it is of a higher kind (a boolean is below an
integer, which is below a float). So `x * 0.5` is `float16` if `x` is, and `float32` if `x` is `int8`.
"""

from functools import reduce

from tegula.language._casts import cast
from tegula.language._shapes import broadcast_to, common_shape
from tegula.language._tensor import Operand, constant, holds, literal_type, operand, tensor
from tegula.language._types import Shape, bfloat16, dtype, float16, float32, float64


def promote(*operands: Operand, what: str = "this operation", divides: bool = False) -> list[tensor]:
    """Numbers, in the type and the shape that they have in common. `what` names the operation for messages."""
    values = [operand(each) for each in operands]
    tensors = [value for value in values if isinstance(value, tensor)]
    if any(each.dtype.is_ptr() for each in tensors):
        raise TypeError(f"{what} does not apply to pointers; `.to(tl.int64)` gives an address as a number")
    strong = [each.dtype for each in tensors]
    weak = [literal_type(value) for value in values if not isinstance(value, tensor)]
    types = _deciding_types(strong, weak)
    element = _quotient_type(types, what) if divides else reduce(_wider, types)
    shape = common_shape((), *(each.shape for each in tensors))
    return [_convert(value, element, shape) for value in values]


def floats(*operands: Operand, what: str) -> tuple[list[tensor], dtype]:
    """The operands of the function `what` as `float32` or `float64`, and the type of its result."""
    values = promote(*operands, what=f"`{what}`")
    result = values[0].dtype if values[0].dtype.is_floating() else float32
    return [value if result.is_fp64() else cast(value, float32) for value in values], result


def _deciding_types(strong: list[dtype], weak: list[dtype]) -> list[dtype]:
    if not (strong and weak):
        return strong or weak
    typed, literal = reduce(_wider, strong), reduce(_wider, weak)
    return strong if literal.kind().value <= typed.kind().value else [typed, literal]


def _wider(first: dtype, second: dtype) -> dtype:
    """As in C, with no widening to `int`. A `bfloat16` goes to `float16` with that type, and else to `float32`."""
    if first == second:
        return first
    if first.is_int() and second.is_int():
        return max(first, second, key=lambda type: (type.int_bitwidth, type.is_int_unsigned()))
    return next((type for type in (float64, float32, float16) if type in (first, second)), float32)


def _quotient_type(types: list[dtype], what: str) -> dtype:
    common = reduce(_wider, types)
    if common.is_int() and len({type.int_signedness for type in types}) > 1:
        raise TypeError(f"{what} needs integers of one signedness, not {types[0]} and {types[1]}; cast one with `.to`")
    return float32 if common in (float16, bfloat16) else common


def _convert(value: tensor | float, element: dtype, shape: Shape) -> tensor:
    if isinstance(value, tensor):
        return broadcast_to(cast(value, element), shape)
    if element.is_int() and not holds(element, value):
        raise ValueError(f"{value} is out of range for {element}, the type of the other operand; cast that with `.to`")
    return constant(value, element, shape)
