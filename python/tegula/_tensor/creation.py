"""Ops that make tensors from nothing, on the CPU by default. They take no memory until something needs it."""

from ._base import Device, DType, Number, Shape, Tensor, apply

__all__ = [
    "arange",
    "empty",
    "empty_like",
    "full",
    "full_like",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def full(
    shape: Shape, fill_value: Number | Tensor, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor that has `fill_value` everywhere."""
    own = fill_value.device if isinstance(fill_value, Tensor) else None
    return apply("full", shape, fill_value, dtype, device or own)


def zeros(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros."""
    return apply("zeros", shape, dtype, device)


def ones(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones."""
    return apply("ones", shape, dtype, device)


def empty(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor for a tile kernel to write, which saves clearing it. Ops read it as zeros."""
    return apply("empty", shape, dtype, device)


def full_like(
    x: Tensor, /, fill_value: Number | Tensor, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """As `full`, with the shape of `x`, and by default its type and its device."""
    return apply("full", x.shape, fill_value, dtype or x.dtype, device or x.device)


def zeros_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """As `zeros`, with the shape of `x`, and by default its type and its device."""
    return apply("zeros", x.shape, dtype or x.dtype, device or x.device)


def ones_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """As `ones`, with the shape of `x`, and by default its type and its device."""
    return apply("ones", x.shape, dtype or x.dtype, device or x.device)


def empty_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """As `empty`, with the shape of `x`, and by default its type and its device."""
    return apply("empty", x.shape, dtype or x.dtype, device or x.device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """The numbers from `start` on, `step` apart, that come before `stop`. One number alone is the stop."""
    start, stop = (0, start) if stop is None else (start, stop)
    return apply("arange", start, stop, step, dtype, device)
