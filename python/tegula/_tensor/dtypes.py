"""The types of elements, and the array API's constants."""

import builtins
import math
from typing import NamedTuple

from tegula import _native

from ._base import DType, Number, Tensor, apply

__all__ = [
    "DType",
    "bfloat16",
    "bool",
    "can_cast",
    "e",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "nan",
    "newaxis",
    "pi",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

bool = DType.named("bool")
int8, int16, int32, int64 = (DType.named(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (DType.named(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (DType.named(f"float{bits}") for bits in (16, 32, 64))
bfloat16 = DType.named("bfloat16")

e, inf, nan, pi = math.e, math.inf, math.nan, math.pi
newaxis = None

_FRACTION_BITS = {float16: 10, bfloat16: 7, float32: 23, float64: 52}

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "",
    "numeric": "iuf",
}


class FloatInfo(NamedTuple):
    """The limits of a type of floats. `eps` is the distance from 1 to the next."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of a type of integers."""

    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: DType | Tensor) -> DType:
    if not isinstance(value, DType | Tensor):
        raise TypeError(f"{value!r} is not a tensor, or a dtype such as `tegula.float32`")
    return value if isinstance(value, DType) else value.dtype


def finfo(type: DType | Tensor, /) -> FloatInfo:
    """The limits of a type of floats."""
    if (dtype := _dtype_of(type)).kind != "f":
        raise TypeError(f"finfo: needs floats, not {dtype.name}")
    bits, fraction = 8 * dtype.itemsize, _FRACTION_BITS[dtype]
    eps, bias = 2.0**-fraction, (1 << bits - fraction - 2) - 1
    greatest = math.ldexp(2 - eps, bias)
    return FloatInfo(bits, eps, greatest, -greatest, math.ldexp(1, 1 - bias), dtype)


def iinfo(type: DType | Tensor, /) -> IntegerInfo:
    """The limits of a type of integers."""
    if (dtype := _dtype_of(type)).kind not in "iu":
        raise TypeError(f"iinfo: needs integers, not {dtype.name}")
    bits = 8 * dtype.itemsize
    least = -1 << bits - 1 if dtype.kind == "i" else 0
    return IntegerInfo(bits, least + (1 << bits) - 1, least, dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether it is that type, or of a kind such as `"integral"` or `"real floating"`, or is any of several."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, DType):
        return dtype is kind
    if kind not in _KINDS:
        raise ValueError(f"isdtype: there is no kind {kind!r}; there are {', '.join(_KINDS)}")
    return _dtype_of(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | DType | Number) -> DType:
    """The type in which an elementwise op on such operands works.

    Between kinds, the higher kind's type wins, however narrow. A number counts only if it is of a higher kind than all
    the rest.
    """
    if not arrays_and_dtypes:
        raise TypeError("result_type: needs a tensor or a dtype")
    operands = [apply("empty", (), each, None) if isinstance(each, DType) else each for each in arrays_and_dtypes]
    return _native.result_type(operands)


def can_cast(from_: DType | Tensor, to: DType, /) -> builtins.bool:
    """Whether promotion can take one type to the other, and they are both integers, both floats or both bool."""
    source, target = _dtype_of(from_), _dtype_of(to)
    kinds = {source.kind, target.kind}
    if kinds == {"i", "u"}:
        return target.kind == "i" and target.itemsize > source.itemsize
    return len(kinds) == 1 and result_type(source, target) is target
