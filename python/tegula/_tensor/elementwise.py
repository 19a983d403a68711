"""Elementwise ops that convert or choose."""

from ._base import Device, DType, Operand, Tensor, apply

__all__ = [
    "astype",
    "bitcast",
    "clip",
    "copy",
    "where",
]


def astype(x: Tensor, dtype: DType, /, *, copy: bool = True, device: Device | None = None) -> Tensor:
    """The same elements as another type. Floats round to the nearest, or toward zero if they become integers."""
    result = x if not copy and x.dtype is dtype else apply("astype", x, dtype)
    return result if device is None else result.to_device(device)


def bitcast(x: Tensor, dtype: DType, /) -> Tensor:
    """The same bits as another type that is as wide."""
    return apply("bitcast", x, dtype)


def copy(x: Tensor, /) -> Tensor:
    """The same elements in row-major order, in memory that nothing else shares."""
    return apply("copy", x)


def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where `condition` is true, and `x2` elsewhere."""
    return apply("where", condition, x1, x2)


def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`x`, but no less than `min` and then no more than `max`. At a bound, the gradient goes to `x`."""
    return apply("clip", x, min, max)
