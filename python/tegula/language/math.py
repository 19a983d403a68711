"""Elementary functions. Those of libdevice can be reached here too, as `tl.math.tanh`.

An integer is taken as a `float32`. A 16-bit float is computed as one, and the result is rounded back.
"""

from collections.abc import Callable

from tegula._frontend.trace import builder
from tegula.language._arithmetic import abs
from tegula.language._casts import cast
from tegula.language._promotion import floats, promote
from tegula.language._tensor import Operand, elementwise, method, tensor

__all__ = [
    "abs",
    "ceil",
    "cos",
    "div_rn",
    "erf",
    "exp",
    "exp2",
    "fdiv",
    "floor",
    "fma",
    "log",
    "log2",
    "rsqrt",
    "sin",
    "sqrt",
    "sqrt_rn",
    "umulhi",
]


def _apply(op: str, *operands: Operand, exact: bool = False) -> tensor:
    values, result = floats(*operands, what=op.partition(".")[2])
    return cast(elementwise(op, values, exact=exact), result)


@method
def exp(x: Operand) -> tensor:
    """`e^x`. On a GPU it is the hardware's approximation."""
    return _apply("math.exp", x)


@method
def exp2(x: Operand) -> tensor:
    """`2^x`. On a GPU it is the hardware's approximation."""
    return _apply("math.exp2", x)


@method
def log(x: Operand) -> tensor:
    """The natural logarithm."""
    return _apply("math.log", x)


@method
def log2(x: Operand) -> tensor:
    """The logarithm to base 2."""
    return _apply("math.log2", x)


@method
def sin(x: Operand) -> tensor:
    """The sine of an angle in radians."""
    return _apply("math.sin", x)


@method
def cos(x: Operand) -> tensor:
    """The cosine of an angle in radians."""
    return _apply("math.cos", x)


@method
def sqrt(x: Operand) -> tensor:
    """The square root. On a GPU it is the hardware's approximation."""
    return _apply("math.sqrt", x)


@method
def sqrt_rn(x: Operand) -> tensor:
    """The square root, correctly rounded."""
    return _apply("math.sqrt", x, exact=True)


@method
def rsqrt(x: Operand) -> tensor:
    """`1 / sqrt(x)`. On a GPU it is the hardware's approximation."""
    return _apply("math.rsqrt", x)


@method
def erf(x: Operand) -> tensor:
    """The error function."""
    return _apply("math.erf", x)


@method
def floor(x: Operand) -> tensor:
    """The greatest whole number that is at most `x`, as a float."""
    return _apply("math.floor", x)


@method
def ceil(x: Operand) -> tensor:
    """The least whole number that is at least `x`, as a float."""
    return _apply("math.ceil", x)


def fma(x: Operand, y: Operand, z: Operand) -> tensor:
    """`x * y + z`, rounded once."""
    x, y, z = promote(x, y, z, what="`fma`")
    return x * y + z if x.dtype.is_int() else elementwise("math.fma", [x, y, z])


def div_rn(x: Operand, y: Operand) -> tensor:
    """`x / y`, correctly rounded."""
    return _apply("arith.divf", x, y, exact=True)


def fdiv(x: Operand, y: Operand, ieee_rounding: bool = False, approx: bool = False) -> tensor:
    """`x / y`, which a GPU approximates unless `ieee_rounding` is set. As for `/`, 16-bit floats give a `float32`."""
    if ieee_rounding and approx:
        raise ValueError("a division cannot have both `ieee_rounding` and `approx`")
    return _apply("arith.divf", *promote(x, y, what="`fdiv`", divides=True), exact=bool(ieee_rounding))


def umulhi(x: Operand, y: Operand) -> tensor:
    """The high half of the product of two integers, which are taken as unsigned."""
    x, y = promote(x, y, what="`umulhi`")
    if not x.dtype.is_int() or x.dtype.int_bitwidth < 32:
        raise TypeError(f"`umulhi` applies to integers of 32 or 64 bits, not to {x.dtype}")
    return tensor(builder().high_product(x.handle, y.handle), x.type)


def __getattr__(name: str) -> Callable[..., tensor]:
    if not name.startswith("_"):
        from tegula.language.extra import libdevice

        if name in libdevice.__all__:
            function: Callable[..., tensor] = getattr(libdevice, name)
            return function
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
