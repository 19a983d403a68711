"""Conversions among the types of elements."""

from tegula._frontend.trace import builder
from tegula.language._constexpr import choice, describe
from tegula.language._tensor import Operand, constant, elementwise, method, method_named, tensor, to_tensor
from tegula.language._types import dtype, element_type, float32, int1, int64


@method
@method_named("to")
def cast(input: Operand, dtype: dtype, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> tensor:
    """Converts each element to `dtype`, or with `bitcast` reads its bits as one.

    A float becomes an integer by truncation, and a narrower float by rounding to the nearest (`"rtne"`) or towards zero
    (`"rtz"`). Anything but zero becomes true.
    """
    source, target = to_tensor(input), element_type(dtype)
    rounding = choice(fp_downcast_rounding, "fp_downcast_rounding", ("rtne", "rtz"))
    if source.dtype == target:
        return source
    are_floats = source.dtype.is_floating() and target.is_floating()
    if rounding and not bitcast and not (are_floats and target.primitive_bitwidth < source.dtype.primitive_bitwidth):
        raise ValueError(
            f"`fp_downcast_rounding` is for casts to a narrower float, not from {source.dtype} to {target}"
        )
    if source.dtype.is_ptr() or target.is_ptr():
        return _cast_address(source, target)
    if bitcast:
        return _reinterpret(source, target)
    if are_floats:
        converted = builder().convert_float(source.handle, target.ir, toward_zero=rounding == "rtz")
        return tensor(converted, source.type.with_element_ty(target))
    if source.dtype.is_floating() and source.dtype.primitive_bitwidth < 32:
        source = cast(source, float32)
    if target.is_bool():
        zero = constant(0, source.dtype, source.shape)
        return compare("une" if source.dtype.is_floating() else "ne", source, zero)
    if source.dtype.is_floating():
        return elementwise("arith.fptosi" if target.is_int_signed() else "arith.fptoui", [source], target)
    if target.is_floating():
        return elementwise("arith.sitofp" if source.dtype.is_int_signed() else "arith.uitofp", [source], target)
    return _resize(source, target)


def compare(predicate: str, lhs: tensor, rhs: tensor) -> tensor:
    """Compares tensors of one type by a predicate of the IR."""
    return tensor(builder().compare(predicate, lhs.handle, rhs.handle), lhs.type.with_element_ty(int1))


def _relabel(source: tensor, target: dtype) -> tensor:
    """The same value of the IR, where an integer has no sign."""
    return tensor(source.handle, source.type.with_element_ty(target))


def _resize(source: tensor, target: dtype) -> tensor:
    if target.primitive_bitwidth > source.dtype.primitive_bitwidth:
        return elementwise("arith.extsi" if source.dtype.is_int_signed() else "arith.extui", [source], target)
    if target.primitive_bitwidth < source.dtype.primitive_bitwidth:
        return elementwise("arith.trunci", [source], target)
    return _relabel(source, target)


def _reinterpret(source: tensor, target: dtype) -> tensor:
    have, want = source.dtype.primitive_bitwidth, target.primitive_bitwidth
    if have != want:
        raise ValueError(f"a bitcast keeps the size, but {source.dtype} has {have} bits and {target} has {want}")
    if source.dtype.is_int() and target.is_int():
        return _relabel(source, target)
    return elementwise("arith.bitcast", [source], target)


def _cast_address(source: tensor, target: dtype) -> tensor:
    if source.dtype.is_int():
        # An address has no sign.
        return elementwise("tile.cast", [_zero_extend(source)], target)
    if source.dtype.is_ptr() and target.is_bool():
        return cast(cast(source, int64), int1)
    if not (source.dtype.is_ptr() and target.primitive_bitwidth == 64 and not target.is_floating()):
        raise TypeError(f"cannot cast {describe(source)} to {target}: an address converts to and from 64-bit integers")
    return elementwise("tile.cast", [source], target)


def _zero_extend(source: tensor) -> tensor:
    return source if source.dtype.primitive_bitwidth == 64 else elementwise("arith.extui", [source], int64)
