"""The types of numbers, of pointers, and of tiles of either."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import Enum
from functools import cached_property
from typing import ClassVar

from tegula._native import Type
from tegula.language._constexpr import describe, integer, sequence, unwrap

Shape = tuple[int, ...]

#: The most elements that a tile can have.
TRITON_MAX_TENSOR_NUMEL = 1 << 20

# The bits of each integer.
_SIGNED = {"int8": 8, "int16": 16, "int32": 32, "int64": 64}
_UNSIGNED = {"int1": 1, "uint8": 8, "uint16": 16, "uint32": 32, "uint64": 64}
# The bits of each float, those of its fraction, and the bias of its exponent.
_FLOATS = {
    "fp8e4b15": (8, 3, 15),
    "fp8e4nv": (8, 3, 7),
    "fp8e4b8": (8, 3, 8),
    "fp8e5": (8, 2, 15),
    "fp8e5b16": (8, 2, 16),
    "fp16": (16, 10, 15),
    "bf16": (16, 7, 127),
    "fp32": (32, 23, 127),
    "fp64": (64, 52, 1023),
}
_NATIVE_FLOATS = {"fp16": Type("f16"), "bf16": Type("bf16"), "fp32": Type("f32"), "fp64": Type("f64")}
_NATIVE_INTEGERS = {1: Type("i1"), 8: Type("i8"), 16: Type("i16"), 32: Type("i32"), 64: Type("i64")}


def _is_named(*names: str) -> Callable[[dtype], bool]:
    return lambda self: self.name in names


class dtype:
    """The type of a number, and the base of the types of pointers and tiles. Types are equal if their names are."""

    SINT_TYPES: ClassVar = list(_SIGNED)
    UINT_TYPES: ClassVar = list(_UNSIGNED)
    FP_TYPES: ClassVar = list(_FLOATS)
    STANDARD_FP_TYPES: ClassVar = list(_NATIVE_FLOATS)
    OTHER_TYPES: ClassVar = ["void"]

    class SIGNEDNESS(Enum):
        SIGNED = 0
        UNSIGNED = 1

    class KIND(Enum):
        BOOLEAN = 0
        INTEGRAL = 1
        FLOATING = 2

    def __init__(self, name: str) -> None:
        self.name: str = unwrap(name)
        if not self.is_dtype(self.name):
            raise ValueError(f"there is no type named {describe(name)}")
        self.primitive_bitwidth = 0
        if self.is_floating():
            self.primitive_bitwidth, self.fp_mantissa_width, self.exponent_bias = _FLOATS[self.name]
        elif self.is_int():
            self.primitive_bitwidth = self.int_bitwidth = (_SIGNED | _UNSIGNED)[self.name]
            self.int_signedness = self.SIGNEDNESS.SIGNED if self.is_int_signed() else self.SIGNEDNESS.UNSIGNED
        self.itemsize = self.primitive_bitwidth // 8

    is_int1 = is_bool = _is_named("int1")
    is_int8, is_uint8 = _is_named("int8"), _is_named("uint8")
    is_int16, is_uint16 = _is_named("int16"), _is_named("uint16")
    is_int32, is_uint32 = _is_named("int32"), _is_named("uint32")
    is_int64, is_uint64 = _is_named("int64"), _is_named("uint64")
    is_int_signed, is_int_unsigned = _is_named(*_SIGNED), _is_named(*_UNSIGNED)
    is_int = _is_named(*_SIGNED, *_UNSIGNED)
    is_fp8 = _is_named(*_FLOATS.keys() - _NATIVE_FLOATS.keys())
    is_fp8e4b15, is_fp8e4nv, is_fp8e4b8 = _is_named("fp8e4b15"), _is_named("fp8e4nv"), _is_named("fp8e4b8")
    is_fp8e5, is_fp8e5b16 = _is_named("fp8e5"), _is_named("fp8e5b16")
    is_fp16, is_bf16, is_fp32, is_fp64 = _is_named("fp16"), _is_named("bf16"), _is_named("fp32"), _is_named("fp64")
    is_floating, is_standard_floating = _is_named(*_FLOATS), _is_named(*_NATIVE_FLOATS)
    is_void = _is_named("void")

    @staticmethod
    def is_dtype(type_str: str) -> bool:
        """Whether a type has this name."""
        return type_str in (*_SIGNED, *_UNSIGNED, *_FLOATS, "void")

    def is_ptr(self) -> bool:
        return isinstance(self, pointer_type)

    def is_block(self) -> bool:
        return isinstance(self, block_type)

    def is_const(self) -> bool:
        return isinstance(self, pointer_type) and self.const

    def kind(self) -> KIND:
        if not (self.is_int() or self.is_floating()):
            raise TypeError(f"{self} is not a type of numbers")
        return self.KIND.BOOLEAN if self.is_bool() else self.KIND.INTEGRAL if self.is_int() else self.KIND.FLOATING

    def get_int_min_value(self) -> int:
        return self.get_int_max_value() + 1 - (1 << self.int_bitwidth)

    def get_int_max_value(self) -> int:
        if not self.is_int():
            raise TypeError(f"{self} is not a type of integers")
        return (1 << self.int_bitwidth - self.is_int_signed()) - 1

    @property
    def scalar(self) -> dtype:
        """The type of one element."""
        return self

    def with_element_ty(self, element_ty: dtype) -> dtype:
        """The type with this one's shape and other elements."""
        return element_ty

    def codegen_name(self) -> str:
        """Its name in `tegula.language`."""
        return self.name.replace("fp", "float").replace("bf", "bfloat")

    @cached_property
    def ir(self) -> Type:
        """The type in the IR."""
        if self.is_int():
            return _NATIVE_INTEGERS[self.int_bitwidth]
        if self.is_fp8():
            raise NotImplementedError(f"8-bit floats, such as `tl.{self.codegen_name()}`, are not supported")
        if self.is_void():
            raise TypeError("no value has the type `tl.void`")
        return _NATIVE_FLOATS[self.name]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "ir"}

    def __eq__(self, other: object) -> bool:
        other = unwrap(other)
        return isinstance(other, dtype) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tegula.language.{self.codegen_name()}" if self.is_dtype(self.name) else self.name


class pointer_type(dtype):
    """The type of an address in the device's memory. Nothing can be written through a `const` one."""

    def __init__(self, element_ty: dtype, address_space: int | str = "global", const: bool = False) -> None:
        self.element_ty = element_type(element_ty, "what a pointer points to")
        if unwrap(address_space) not in (1, "global"):
            raise NotImplementedError(f"the address space {describe(address_space)} is not supported")
        self.address_space, self.const = "global", bool(const)
        self.name = f"{'const_' * self.const}pointer<{self.element_ty}>"
        self.primitive_bitwidth, self.itemsize = 64, 8

    @property
    def stored(self) -> dtype:
        """The type of what is in memory. A boolean is a byte there, which is true unless it is zero."""
        return int8 if self.element_ty.is_bool() else self.element_ty

    @cached_property
    def ir(self) -> Type:
        return self.stored.ir.pointer()


class block_type(dtype):
    """The type of a tile. Its sizes need not be powers of two."""

    def __init__(self, element_ty: dtype, shape: object) -> None:
        self.element_ty, self.shape = element_type(element_ty, "the type of a tile's elements"), shape_of(shape)
        if not self.shape:
            raise ValueError("a tile needs at least one axis")
        self.numel = math.prod(self.shape)
        self.name = f"<{self.shape}, {self.element_ty}>"

    @property
    def scalar(self) -> dtype:
        return self.element_ty

    @property
    def nbytes(self) -> int:
        return self.numel * self.element_ty.itemsize

    def with_element_ty(self, element_ty: dtype) -> block_type:
        return block_type(element_ty, self.shape)

    def get_block_shapes(self) -> Shape:
        return self.shape

    @cached_property
    def ir(self) -> Type:
        return self.element_ty.ir.shaped(self.shape)


def element_type(value: object, what: str = "`dtype`") -> dtype:
    """The type of the elements of the type that the user gave."""
    value = unwrap(value)
    if not isinstance(value, dtype):
        raise TypeError(f"{what} must be a type such as `tl.float32`, not {describe(value)}")
    return value.scalar


def shape_of(sizes: object) -> Shape:
    """The shape that the user gave, if a tile can have it."""
    shape = tuple(integer(size, "the size of a tile") for size in sequence(sizes))
    if any(size < 1 for size in shape):
        raise ValueError(f"the sizes of a tile must be positive, but they are {list(shape)}")
    if math.prod(shape) > TRITON_MAX_TENSOR_NUMEL:
        raise ValueError(
            f"a tile of shape {list(shape)} has {math.prod(shape)} elements, which is over the tile size limit of "
            f"{TRITON_MAX_TENSOR_NUMEL} (`tl.TRITON_MAX_TENSOR_NUMEL`); loop over smaller tiles"
        )
    return shape


def shaped(element: dtype, shape: Shape) -> dtype:
    """The type of a tile or, with no axes, of a scalar."""
    return block_type(element, shape) if shape else element


def differ_at_most_in_sign(first: dtype, second: dtype) -> bool:
    """Whether two types are one in the IR."""
    return first == second or first.is_int() and second.is_int() and first.int_bitwidth == second.int_bitwidth


def get_int_dtype(bitwidth: int, signed: bool) -> dtype:
    """The type of integers with so many bits."""
    bits = integer(bitwidth, "`bitwidth`")
    return int1 if bits == 1 else dtype(f"int{bits}" if signed else f"uint{bits}")


void = dtype("void")
int1 = dtype("int1")
int8 = dtype("int8")
int16 = dtype("int16")
int32 = dtype("int32")
int64 = dtype("int64")
uint8 = dtype("uint8")
uint16 = dtype("uint16")
uint32 = dtype("uint32")
uint64 = dtype("uint64")
float8e4b15 = dtype("fp8e4b15")
float8e4nv = dtype("fp8e4nv")
float8e4b8 = dtype("fp8e4b8")
float8e5 = dtype("fp8e5")
float8e5b16 = dtype("fp8e5b16")
float16 = dtype("fp16")
bfloat16 = dtype("bf16")
float32 = dtype("fp32")
float64 = dtype("fp64")
pi32_t = pointer_type(int32)
