"""Functions of the digits and the exponents of floats, and the lengths of vectors."""

from functools import reduce
from math import inf

from tegula.language._arithmetic import abs, maximum, where
from tegula.language._casts import cast
from tegula.language._promotion import floats
from tegula.language._shapes import broadcast
from tegula.language._tensor import Operand, tensor
from tegula.language._types import float64, get_int_dtype, int32, int64, uint32
from tegula.language.extra._calls import call, typed
from tegula.language.extra._integers import integers


def fdim(arg0: Operand, arg1: Operand) -> tensor:
    """The difference if it is positive, and otherwise zero."""
    (x, y), result = floats(arg0, arg1, what="fdim")
    return cast(where(x <= y, 0, x - y), result)


def remainder(arg0: Operand, arg1: Operand) -> tensor:
    """`x - n y` exactly, where `n` is `x / y` rounded to the nearest, and to even in a tie."""
    (x, y), result = floats(arg0, arg1, what="remainder")
    step = abs(y)
    # This takes an even number of steps off, so the first tie stays and the second goes on.
    rest = call("fmod", abs(x), step + step)
    once = rest - step
    nearest = where(rest > -once, where(once >= step - once, once - step, once), rest)
    return cast(where(call("signbit", x, result=int32) != 0, -nearest, nearest), result)


def ldexp(arg0: Operand, arg1: Operand) -> tensor:
    """`x * 2^n`."""
    (x,), result = floats(arg0, what="ldexp")
    return cast(call("ldexp", *broadcast(x, *integers(arg1, what="ldexp"))), result)


def nextafter(arg0: Operand, arg1: Operand) -> tensor:
    """The next float after `x` in the direction of `y`."""
    (x, y), result = floats(arg0, arg1, what="nextafter")
    if result.primitive_bitwidth < 32:
        raise TypeError(f"`nextafter` applies to fp32 and fp64, not to {result}")
    return where(x == y, y, call("nextafter", x, y))


def _exponent(x: tensor) -> tensor:
    """`floor(log2(|x|))`, for a finite `x` that is not zero."""
    digits, bias = x.dtype.fp_mantissa_width, x.dtype.exponent_bias
    is_subnormal = abs(x) < 2.0 ** (1 - bias)
    normal = abs(where(is_subnormal, x * 2.0**digits, x))
    field = cast(normal, get_int_dtype(x.dtype.primitive_bitwidth, signed=True), bitcast=True) >> digits
    return cast(field, int32) - where(is_subnormal, bias + digits, bias)


def ilogb(arg0: Operand) -> tensor:
    """The exponent of a float. It is the least `int32` for zero and NaN, and the greatest for infinity."""
    (x,), _ = floats(arg0, what="ilogb")
    finite = where(abs(x) > 0, _exponent(x), int32.get_int_min_value())
    return where(abs(x) == inf, int32.get_int_max_value(), finite)


def logb(arg0: Operand) -> tensor:
    """The exponent of a float, as a float."""
    (x,), result = floats(arg0, what="logb")
    return cast(where(x == 0, -inf, where(abs(x) < inf, _exponent(x), abs(x))), result)


def rcbrt(arg0: Operand) -> tensor:
    """The reciprocal of the cube root."""
    (x,), result = floats(arg0, what="rcbrt")
    return cast(call("frcp_rn", call("cbrt", x)), result)


def _length(what: str, *components: Operand, inverse: bool = False) -> tensor:
    """A power of two keeps the squares in range. As in C, an infinite component outweighs a NaN."""
    values, result = floats(*components, what=what)
    sizes = [abs(cast(value, float64)) for value in values]
    greatest = reduce(maximum, sizes)
    scale = where(greatest > 2.0**500, 2.0**-600, where(greatest < 2.0**-500, 2.0**600, 1))
    first, *others = [(size * scale) * (size * scale) for size in sizes]
    root = where(greatest == inf, inf, call("sqrt", sum(others, first)))
    return cast(scale / root if inverse else root / scale, result)


def rhypot(arg0: Operand, arg1: Operand) -> tensor:
    """The reciprocal of the length of a vector of two components."""
    return _length("rhypot", arg0, arg1, inverse=True)


def norm3d(arg0: Operand, arg1: Operand, arg2: Operand) -> tensor:
    """The length of a vector of three components."""
    return _length("norm3d", arg0, arg1, arg2)


def rnorm3d(arg0: Operand, arg1: Operand, arg2: Operand) -> tensor:
    """The reciprocal of `norm3d`."""
    return _length("rnorm3d", arg0, arg1, arg2, inverse=True)


def norm4d(arg0: Operand, arg1: Operand, arg2: Operand, arg3: Operand) -> tensor:
    """The length of a vector of four components."""
    return _length("norm4d", arg0, arg1, arg2, arg3)


def rnorm4d(arg0: Operand, arg1: Operand, arg2: Operand, arg3: Operand) -> tensor:
    """The reciprocal of `norm4d`."""
    return _length("rnorm4d", arg0, arg1, arg2, arg3, inverse=True)


def hiloint2double(arg0: Operand, arg1: Operand) -> tensor:
    """The `float64` with these high and low words."""
    high, low = (cast(cast(word, uint32), int64) for word in integers(arg0, arg1, what="hiloint2double"))
    return cast(high << 32 | low, float64, bitcast=True)


def _bits(x: Operand) -> tensor:
    return cast(typed(x, float64), int64, bitcast=True)


def double2hiint(arg0: Operand) -> tensor:
    """The high word of a `float64`."""
    return cast(_bits(arg0) >> 32, int32)


def double2loint(arg0: Operand) -> tensor:
    """The low word of a `float64`."""
    return cast(_bits(arg0), int32)
