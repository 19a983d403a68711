"""Products of matrices and vectors."""

from collections.abc import Sequence

from ._base import Csr, Operand, Tensor, apply

__all__ = [
    "matmul",
    "tensordot",
    "vecdot",
]


def matmul(x1: Operand | Csr, x2: Operand | Csr, /) -> Tensor:
    """The matrix product over the last two axes.

    The others broadcast. A vector is taken as a row on the left, and as a column on the right.
    """
    return apply("matmul", x1, x2)


def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The sum of the products along one axis, which counts among those of the broadcast operands."""
    return apply("vecdot", x1, x2, axis)


def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Tensor:
    """The sum of the products along pairs of axes, or along the last so many of `x1` and the first of `x2`.

    The other axes of `x1` come first, and then those of `x2`.
    """
    if isinstance(axes, int):
        if axes < 0:
            raise ValueError(f"tensordot: cannot sum along {axes} axes")
        axes = list(range(-axes, 0)), list(range(axes))
    return apply("tensordot", x1, x2, *axes)
