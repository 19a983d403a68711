"""The operators of tensors, and the elementwise functions that are as basic."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from tegula._frontend import trace
from tegula.language._casts import cast, compare
from tegula.language._constexpr import describe, unwrap
from tegula.language._promotion import promote
from tegula.language._shapes import broadcast, broadcast_all, broadcast_to, common_shape
from tegula.language._tensor import Operand, constant, elementwise, method, method_named, tensor, to_tensor
from tegula.language._types import dtype, float32, int1, int32, int64

_Binary = Callable[[Operand, Operand], tensor]


class PropagateNan(Enum):
    """Whether the least or the greatest of a number and NaN is the number (`NONE`) or NaN (`ALL`)."""

    NONE = 0
    ALL = 0xFFFF


class _Variants(NamedTuple):
    """What an operation is called in the IR for each sort of number."""

    signed: str
    unsigned: str
    floating: str | None = None

    def select(self, element: dtype, what: str) -> str:
        if element.is_int():
            return self.signed if element.is_int_signed() else self.unsigned
        if self.floating is None:
            raise TypeError(f"{what} applies to integers, not to {element}")
        return self.floating


def _apply(what: str, ops: _Variants, x: Operand, y: Operand, divides: bool = False) -> tensor:
    lhs, rhs = promote(x, y, what=what, divides=divides)
    return elementwise(f"arith.{ops.select(lhs.dtype, what)}", [lhs, rhs], exact=not trace.current().fuses)


def _operator(name: str) -> Callable[[_Binary], _Binary]:
    """Makes a function an operator of `tensor`, on whichever side the tensor is."""

    def attach(function: _Binary) -> _Binary:
        method_named(f"__r{name}__")(lambda rhs, lhs: function(lhs, rhs))
        return method_named(f"__{name}__")(function)

    return attach


def _is_pointer(value: Operand) -> bool:
    return isinstance(value, tensor) and value.dtype.is_ptr()


def _move(pointer: Operand, distance: Operand, backwards: bool = False) -> tensor:
    steps = to_tensor(distance)
    if not steps.dtype.is_int():
        raise TypeError(f"a pointer moves by an integer, not by {describe(distance)}")
    # The op takes its offset as signed.
    if steps.dtype.is_int_unsigned():
        steps = cast(steps, int64)
    if backwards:
        steps = -cast(steps, int32 if steps.dtype.int_bitwidth < 32 else steps.dtype)
    return elementwise("tile.offset", broadcast(pointer, steps))


def add(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    """`x + y`. Integers wrap, and a pointer moves by whole elements."""
    if _is_pointer(x) or _is_pointer(y):
        return _move(x, y) if _is_pointer(x) else _move(y, x)
    return _apply("`+`", _Variants("addi", "addi", "addf"), x, y)


def sub(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    """`x - y`. Integers wrap, and a pointer moves by whole elements."""
    if _is_pointer(x) and not _is_pointer(y):
        return _move(x, y, backwards=True)
    return _apply("`-`", _Variants("subi", "subi", "subf"), x, y)


def mul(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    """`x * y`. Integers wrap."""
    return _apply("`*`", _Variants("muli", "muli", "mulf"), x, y)


_operator("add")(add)
_operator("sub")(sub)
_operator("mul")(mul)
_operator("floordiv")(lambda x, y: _apply("`//`", _Variants("divsi", "divui"), x, y, divides=True))
_operator("mod")(lambda x, y: _apply("`%`", _Variants("remsi", "remui", "remf"), x, y, divides=True))
_operator("and")(lambda x, y: _apply("`&`", _Variants("andi", "andi"), x, y))
_operator("or")(lambda x, y: _apply("`|`", _Variants("ori", "ori"), x, y))
_operator("xor")(lambda x, y: _apply("`^`", _Variants("xori", "xori"), x, y))
_operator("lshift")(lambda x, y: _apply("`<<`", _Variants("shli", "shli"), x, y))


@_operator("truediv")
def _divide(x: Operand, y: Operand) -> tensor:
    operands = promote(x, y, what="`/`", divides=True)
    return elementwise("arith.divf", [cast(each, float32) if each.dtype.is_int() else each for each in operands])


@_operator("rshift")
def _shift_right(x: Operand, y: Operand) -> tensor:
    """It keeps the sign of a signed tensor, even if the amount is unsigned."""
    op = "shrsi" if to_tensor(x if isinstance(x, tensor) else y).dtype.is_int_signed() else "shrui"
    return _apply("`>>`", _Variants(op, op), x, y)


def _comparison(name: str, symbol: str, predicates: _Variants) -> None:
    @method_named(f"__{name}__")
    def apply(x: tensor, y: Operand) -> tensor:
        lhs, rhs = promote(x, y, what=f"`{symbol}`")
        return compare(predicates.select(lhs.dtype, symbol), lhs, rhs)


_comparison("lt", "<", _Variants("slt", "ult", "olt"))
_comparison("le", "<=", _Variants("sle", "ule", "ole"))
_comparison("gt", ">", _Variants("sgt", "ugt", "ogt"))
_comparison("ge", ">=", _Variants("sge", "uge", "oge"))
_comparison("eq", "==", _Variants("eq", "eq", "oeq"))
_comparison("ne", "!=", _Variants("ne", "ne", "une"))


@method_named("__pos__")
def _keep(x: tensor) -> tensor:
    return x


@method_named("__neg__")
def _negate(x: tensor) -> tensor:
    (x,) = promote(x, what="`-`")
    return elementwise("arith.negf", [x]) if x.dtype.is_floating() else sub(False, x)


@method_named("__invert__")
def _invert(x: tensor) -> tensor:
    if not x.dtype.is_int():
        raise TypeError(f"`~` applies to integers, not to {x.dtype}")
    return x ^ constant(-1, x.dtype, x.shape)


def boolean(value: object, what: str) -> tensor:
    """`value`, which must be of type `int1`."""
    flags = to_tensor(value)
    if not flags.dtype.is_bool():
        raise TypeError(f"{what} must be boolean, not {describe(value)}; compare it with zero")
    return flags


@method
def logical_and(self: tensor, other: Operand) -> tensor:
    """`&` of booleans."""
    return boolean(self, "an operand of `and`") & boolean(other, "an operand of `and`")


@method
def logical_or(self: tensor, other: Operand) -> tensor:
    """`|` of booleans."""
    return boolean(self, "an operand of `or`") | boolean(other, "an operand of `or`")


def where(condition: Operand, x: Operand, y: Operand) -> tensor:
    """`x` where `condition` is true, and `y` elsewhere. Both are computed, so it does not guard a load: a mask does."""
    flags = cast(condition, int1)
    if _is_pointer(x) or _is_pointer(y):
        choices = broadcast_all(x, y)
        if choices[0].dtype != choices[1].dtype:
            raise TypeError(f"`where` cannot choose between {describe(x)} and {describe(y)}")
    else:
        choices = promote(x, y)
    shape = common_shape(flags.shape, choices[0].shape)
    operands = [broadcast_to(each, shape) for each in (flags, *choices)]
    return elementwise("arith.select", operands, choices[0].dtype)


def _propagates(propagate_nan: object) -> bool:
    if not isinstance(unwrap(propagate_nan), PropagateNan):
        raise TypeError(f"`propagate_nan` must be `tl.PropagateNan.NONE` or `.ALL`, not {describe(propagate_nan)}")
    return unwrap(propagate_nan) is PropagateNan.ALL


def minimum(x: Operand, y: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The lesser of each pair of elements."""
    floating = "minimumf" if _propagates(propagate_nan) else "minnumf"
    return _apply("`minimum`", _Variants("minsi", "minui", floating), x, y)


def maximum(x: Operand, y: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """The greater of each pair of elements."""
    floating = "maximumf" if _propagates(propagate_nan) else "maxnumf"
    return _apply("`maximum`", _Variants("maxsi", "maxui", floating), x, y)


def clamp(x: Operand, min: Operand, max: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    """Each element, or the bound that it is beyond. NaN becomes `min` unless it is propagated."""
    value, low, high = promote(x, min, max, what="`clamp`")
    return minimum(maximum(value, low, propagate_nan), high, propagate_nan)


@method
def abs(x: Operand) -> tensor:
    """The magnitude of each element. The least integer of a signed type stays as it is."""
    (value,) = promote(x, what="`abs`")
    if value.dtype.is_int_unsigned():
        return value
    return elementwise("math.absf" if value.dtype.is_floating() else "math.absi", [value])
