"""`float32` results that are rounded towards zero (`rz`), down (`rd`) or up (`ru`).

Each is first found in `float64`. There a product is exact, and a quotient or a root is never so close to a `float32`
that it would be rounded to one.
"""

from collections.abc import Callable
from math import inf

from tegula.language._arithmetic import abs, where
from tegula.language._casts import cast
from tegula.language._promotion import floats
from tegula.language._tensor import Operand, constant, tensor
from tegula.language._types import dtype, float32, float64, int32, uint32
from tegula.language.extra._calls import call, typed


def _narrow(wide: tensor, rounding: str) -> tensor:
    nearest = cast(wide, float32)
    if rounding == "rz":
        overshoots, goal = abs(nearest) > abs(wide), 0.0
    else:
        overshoots, goal = (nearest > wide, -inf) if rounding == "rd" else (nearest < wide, inf)
    return where(overshoots, call("nextafter", nearest, constant(goal, float32, wide.shape)), nearest)


def directed(rounding: str) -> dict[str, Callable[..., tensor]]:
    """The functions with this rounding, by name."""

    def compute(name: str, *operands: Operand) -> tensor:
        values, result = floats(*operands, what=f"{name}_{rounding}")
        if result != float32:
            raise NotImplementedError(f"`libdevice.{name}_{rounding}` is supported for fp32, but not for {result}")
        return _narrow(call(f"d{name}_rn", *(cast(value, float64) for value in values)), rounding)

    def convert(value: Operand, source: dtype) -> tensor:
        return _narrow(cast(typed(value, source), float64), rounding)

    return {
        f"div_{rounding}": lambda arg0, arg1: compute("div", arg0, arg1),
        f"mul_{rounding}": lambda arg0, arg1: compute("mul", arg0, arg1),
        f"rcp_{rounding}": lambda arg0: compute("rcp", arg0),
        f"sqrt_{rounding}": lambda arg0: compute("sqrt", arg0),
        f"double2float_{rounding}": lambda arg0: convert(arg0, float64),
        f"int2float_{rounding}": lambda arg0: convert(arg0, int32),
        f"uint2float_{rounding}": lambda arg0: convert(arg0, uint32),
    }
