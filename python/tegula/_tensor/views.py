"""Ops that only change strides. They cost nothing, apart from a reshape that strides cannot express."""

from collections.abc import Sequence

from ._base import Axes, Shape, Tensor, apply, apply_all

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "reshape",
    "squeeze",
    "unstack",
]


def reshape(x: Tensor, /, shape: Shape, *, copy: bool | None = None) -> Tensor:
    """The same elements, in row-major order, in another shape. One size may be -1, for whatever is left."""
    if copy is False:
        raise ValueError("reshape: `copy` cannot be false, since no view shares later updates with its tensor")
    return apply("reshape", apply("copy", x) if copy else x, shape)


def broadcast_to(x: Tensor, /, shape: Shape) -> Tensor:
    """Repeats `x` along new leading axes, and along those of size 1."""
    return apply("broadcast_to", x, shape)


def broadcast_arrays(*arrays: Tensor) -> tuple[Tensor, ...]:
    """Each tensor, broadcast to the shape that they all broadcast to."""
    return apply_all("broadcast_arrays", arrays)


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape that all of these broadcast to."""
    return broadcast_arrays(*(apply("empty", shape, None, None) for shape in ((), *shapes)))[0].shape


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    """The tensor whose axis `i` is `axes[i]` of `x`."""
    return apply("permute_dims", x, axes)


def moveaxis(x: Tensor, source: Axes, destination: Axes, /) -> Tensor:
    """Moves some axes to other places. The rest keep their order."""
    return apply("moveaxis", x, source, destination)


def matrix_transpose(x: Tensor, /) -> Tensor:
    """Swaps the last two axes."""
    return apply("matrix_transpose", x)


def expand_dims(x: Tensor, /, axis: Axes = 0) -> Tensor:
    """Adds axes of size 1, which have these places in the result."""
    return apply("expand_dims", x, axis)


def squeeze(x: Tensor, /, axis: Axes | None = None) -> Tensor:
    """Removes axes of size 1: these, or all."""
    return apply("squeeze", x, axis)


def flip(x: Tensor, /, *, axis: Axes | None = None) -> Tensor:
    """Reverses the order along some axes."""
    return apply("flip", x, axis)


def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """What is at each place of an axis."""
    return apply_all("unstack", x, axis)
