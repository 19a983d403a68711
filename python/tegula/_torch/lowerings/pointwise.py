"""Ops that work on each element by itself."""

from functools import partial
from typing import Any

import torch
from torch._inductor import inductor_prims

import tegula
from tegula import Tensor

from ..._tensor._base import apply
from ..registry import Unsupported, context, lowers
from .operands import Operand, common_dtype, converted, promoted, working

aten = torch.ops.aten

SAME = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "fmod",
    "hypot",
    "log",
    "log10",
    "log1p",
    "log2",
    "logaddexp",
    "maximum",
    "minimum",
    "reciprocal",
    "remainder",
    "round",
    "rsqrt",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bitwise_left_shift",
    "bitwise_right_shift",
]
ARITHMETIC = {name: name for name in SAME} | {
    "__lshift__": "bitwise_left_shift",
    "__rshift__": "bitwise_right_shift",
    "bitwise_not": "bitwise_invert",
    "neg": "negative",
}
SCALINGS = {"div": "divide", "floor_divide": "floor_divide", "mul": "multiply", "true_divide": "divide"}
TESTS = ["isinf", "isnan", "logical_and", "logical_not", "logical_or", "logical_xor", "signbit"]
COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}


def overloads_of(name: str) -> list[Any]:
    """Those that take only the operands, as tensors or numbers."""
    packet, forms = getattr(aten, name), ("default", "Tensor", "Scalar", "Tensor_Scalar", "Scalar_Tensor")
    overloads = [getattr(packet, form) for form in forms if form in packet.overloads()]
    return [overload for overload in overloads if "Tensor" in str(overload._schema.returns[0].type)]


def arithmetic(name: str, *operands: Operand) -> Tensor:
    return apply(name, *promoted(*operands))


def scaling(name: str, x: Operand, factor: Operand) -> Tensor:
    """A factor of no dimensions is like a number: it is not rounded to 16 bits, which a loss's scale would overflow."""
    if isinstance(factor, Tensor) and factor.ndim == 0:
        return apply(name, *promoted(x), converted(factor, working(context().dtype)))
    return arithmetic(name, x, factor)


def comparison(name: str, first: Operand, second: Operand) -> Tensor:
    dtype = common_dtype(first, second)
    return apply(name, converted(first, dtype), converted(second, dtype))


for theirs, ours in ARITHMETIC.items():
    lowers(*overloads_of(theirs))(partial(arithmetic, ours))
for theirs, ours in SCALINGS.items():
    lowers(*overloads_of(theirs))(partial(scaling, ours))
for theirs, ours in COMPARISONS.items():
    lowers(*overloads_of(theirs))(partial(comparison, ours))
for theirs in TESTS:
    lowers(*overloads_of(theirs))(partial(apply, theirs))


def scaled(x: Tensor, factor: Operand) -> Tensor:
    return x if factor == 1 else x * converted(factor, x.dtype)


@lowers(aten.add.Tensor, aten.add.Scalar)
def add(x: Operand, other: Operand, alpha: Operand = 1) -> Tensor:
    first, second = promoted(x, other)
    return first + scaled(second, alpha)


@lowers(aten.sub.Tensor, aten.sub.Scalar)
def sub(x: Operand, other: Operand, alpha: Operand = 1) -> Tensor:
    first, second = promoted(x, other)
    return first - scaled(second, alpha)


@lowers(aten.rsub.Tensor, aten.rsub.Scalar)
def rsub(x: Operand, other: Operand, alpha: Operand = 1) -> Tensor:
    return sub(other, x, alpha)


@lowers(inductor_prims.fma)
def multiply_add(x: Operand, factor: Operand, term: Operand) -> Tensor:
    """Dynamo writes it for `add_` and `addcmul_` with a factor, whatever the back end."""
    x, factor, term = promoted(x, factor, term)
    return x * factor + term


@lowers(aten.div.Tensor_mode, aten.div.Scalar_mode)
def div(x: Operand, other: Operand, *, rounding_mode: str | None) -> Tensor:
    return scaling({None: "divide", "floor": "floor_divide", "trunc": "trunc_divide"}[rounding_mode], x, other)


@lowers(aten.pow.Tensor_Tensor, aten.pow.Tensor_Scalar, aten.pow.Scalar)
def power(x: Operand, exponent: Operand) -> Tensor:
    first, second = promoted(x, exponent)
    if first.dtype.kind == "b":
        return first | ~second
    # As a plain number, a small exponent becomes products.
    return apply("pow", first, exponent if isinstance(exponent, int | float) and abs(exponent) <= 3 else second)


@lowers(aten.nextafter.default)
def nextafter(x: Tensor, other: Tensor) -> Tensor:
    return apply("nextafter", converted(x, context().dtype), converted(other, context().dtype))


@lowers(aten.sign.default, aten.sgn.default)
def sign(x: Tensor) -> Tensor:
    """That of NaN is 0."""
    return x if x.dtype.kind == "b" else converted(x > 0, x.dtype) - converted(x < 0, x.dtype)


def ignoring_nan(name: str, x: Tensor, other: Tensor) -> Tensor:
    x, other = promoted(x, other)
    return tegula.where(tegula.isnan(x), other, tegula.where(tegula.isnan(other), x, apply(name, x, other)))


lowers(aten.fmax.default)(partial(ignoring_nan, "maximum"))
lowers(aten.fmin.default)(partial(ignoring_nan, "minimum"))


@lowers(aten.relu.default)
def relu(x: Tensor) -> Tensor:
    return arithmetic("maximum", x, 0)


@lowers(aten.sigmoid.default)
def sigmoid(x: Tensor) -> Tensor:
    return tegula.reciprocal(1 + tegula.exp(-promoted(x)[0]))


@lowers(aten.threshold_backward.default)
def threshold_backward(cotangent: Tensor, x: Tensor, threshold: Operand) -> Tensor:
    return where(comparison("less_equal", x, threshold), 0, cotangent)


@lowers(aten.sigmoid_backward.default)
def sigmoid_backward(cotangent: Tensor, result: Tensor) -> Tensor:
    cotangent, result = promoted(cotangent, result)
    return cotangent * (1 - result) * result


@lowers(aten.tanh_backward.default)
def tanh_backward(cotangent: Tensor, result: Tensor) -> Tensor:
    cotangent, result = promoted(cotangent, result)
    return cotangent * (1 - result * result)


@lowers(aten.where.self)
def where(condition: Tensor, x: Operand, other: Operand) -> Tensor:
    return tegula.where(condition, converted(x, context().dtype), converted(other, context().dtype))


@lowers(aten.masked_fill.Scalar, aten.masked_fill.Tensor)
def masked_fill(x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return where(mask, value, x)


@lowers(aten.clamp.default, aten.clamp.Tensor)
def clamp(x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    (x,) = promoted(x)
    for name, bound in (("maximum", low), ("minimum", high)):
        if isinstance(bound, int) and x.dtype.kind in "iu":
            limits = tegula.iinfo(x.dtype)
            if not limits.min <= bound <= limits.max:
                raise Unsupported(f"a bound is outside {x.dtype.name}")
        if bound is not None:
            x = apply(name, x, *promoted(bound))
    return x


@lowers(aten.clamp_min.default, aten.clamp_min.Tensor)
def clamp_min(x: Tensor, low: Operand) -> Tensor:
    return clamp(x, low, None)


@lowers(aten.clamp_max.default, aten.clamp_max.Tensor)
def clamp_max(x: Tensor, high: Operand) -> Tensor:
    return clamp(x, None, high)
