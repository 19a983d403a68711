"""Reductions, scans and other common functions, written with the language's primitives.

Sums and products of 16-bit floats are kept in `float32` and rounded once, so that their accuracy does not depend on the
order in which a device combines the elements.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tegula.language._arithmetic import maximum, minimum, where
from tegula.language._casts import cast
from tegula.language._combining import associative_scan, reduce
from tegula.language._constexpr import integer, unwrap
from tegula.language._promotion import promote
from tegula.language._shapes import along, arange, axis_of, full, join, ravel, reshape, squeeze, unsqueeze
from tegula.language._sorting import bitonic_merge, sort, topk
from tegula.language._tensor import Operand, method, tensor, to_tensor
from tegula.language._types import dtype, element_type, float32, int32, uint32
from tegula.language.math import exp, fdiv

__all__ = [
    "argmax",
    "argmin",
    "bitonic_merge",
    "cdiv",
    "cumprod",
    "cumsum",
    "flip",
    "interleave",
    "max",
    "min",
    "ravel",
    "reduce_or",
    "sigmoid",
    "softmax",
    "sort",
    "squeeze",
    "sum",
    "swizzle2d",
    "topk",
    "unsqueeze",
    "xor_sum",
    "zeros",
    "zeros_like",
]

_Binary = Callable[[tensor, tensor], tensor]


def _log2(i: int) -> int:
    """The exponent of a power of two. Other projects' sorting kernels import it from Triton by this name."""
    return integer(i, "a size").bit_length() - 1


@method
def cdiv(x: Any, div: Any) -> Any:
    """`x / div` rounded up, for positive integers. It is a constant if they are."""
    return (x + (div - 1)) // div


def zeros(shape: Sequence[int], dtype: dtype) -> tensor:
    """A tile of zeros."""
    return full(shape, 0, dtype)


def zeros_like(input: Operand) -> tensor:
    """Zeros with the shape and the type of `input`."""
    model = to_tensor(input)
    return zeros(model.shape, model.dtype)


def _widened(x: tensor) -> tensor:
    """`x` as a `float32`, if it is a narrower float."""
    return cast(x, float32) if x.dtype.is_floating() and x.dtype.primitive_bitwidth < 32 else x


def _accumulate(what: str, input: Operand, result: dtype | None, combine: Callable[[tensor], tensor]) -> tensor:
    """Combines the elements as the type `result`, which by default is their own or an integer of 32 bits."""
    (source,) = promote(input, what=f"`{what}`")
    if unwrap(result) is not None:
        source = cast(source, element_type(result))
    elif source.dtype.is_int() and source.dtype.int_bitwidth < 32:
        source = cast(source, int32 if source.dtype.is_int_signed() else uint32)
    return cast(combine(_widened(source)), source.dtype)


@method
def sum(input: Operand, axis: int | None = None, keep_dims: bool = False, dtype: dtype | None = None) -> tensor:
    """The sum along `axis`, or of everything, as `dtype`. By default, booleans and narrow integers get 32 bits."""
    return _accumulate("sum", input, dtype, lambda source: reduce(source, axis, operator.add, keep_dims))


@method
def cumsum(input: Operand, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> tensor:
    """The running sums along `axis`, each with its own element. Their type is as for `sum`."""
    return _accumulate("cumsum", input, dtype, lambda source: associative_scan(source, axis, operator.add, reverse))


@method
def cumprod(input: Operand, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> tensor:
    """The running products along `axis`, each with its own element. Their type is as for `sum`."""
    return _accumulate("cumprod", input, dtype, lambda source: associative_scan(source, axis, operator.mul, reverse))


@method
def xor_sum(input: Operand, axis: int | None = None, keep_dims: bool = False) -> tensor:
    """The `^` of integers along `axis`, or of all of them."""
    return reduce(input, axis, operator.xor, keep_dims)


@method
def reduce_or(input: Operand, axis: int | None = None, keep_dims: bool = False) -> tensor:
    """The `|` of integers along `axis`, or of all of them."""
    return reduce(input, axis, operator.or_, keep_dims)


def _extreme(pick: _Binary, input: Operand, axis: int | None, keep_dims: bool) -> tensor:
    (source,) = promote(input, what="a search for the least or the greatest")
    if source.dtype.primitive_bitwidth < 32:
        source = cast(source, float32 if source.dtype.is_floating() else int32)
    return reduce(source, axis, pick, keep_dims)


def _first_extreme(pick: _Binary, lhs: tensor, lhs_index: tensor, rhs: tensor, rhs_index: tensor) -> tuple[tensor, ...]:
    """It is commutative even with NaN, which equals nothing and so loses to any number."""
    best = pick(lhs, rhs)
    is_lhs, is_rhs = lhs == best, rhs == best
    return best, where(is_lhs == is_rhs, minimum(lhs_index, rhs_index), where(is_lhs, lhs_index, rhs_index))


def _indexed_extreme(pick: _Binary, input: Operand, axis: int | None, keep_dims: bool) -> tuple[tensor, tensor]:
    (source,) = promote(input, what="a search for the least or the greatest")
    if unwrap(axis) is None:
        indices = reshape(arange(0, source.numel), source.shape)
    else:
        axis = axis_of(axis, len(source.shape))
        indices = along(arange(0, source.shape[axis]), axis, source.shape)
    best, index = reduce((_widened(source), indices), axis, partial(_first_extreme, pick), keep_dims)
    return cast(best, source.dtype), index


@method
def max(
    input: Operand,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """The greatest element along `axis`, or of all, widened to 32 bits. NaN counts only if there is nothing else.

    With `return_indices` it is a pair: that element in its own type, and its `argmax`.
    """
    return (_indexed_extreme if return_indices else _extreme)(maximum, input, axis, keep_dims)


@method
def min(
    input: Operand,
    axis: int | None = None,
    return_indices: bool = False,
    return_indices_tie_break_left: bool = True,
    keep_dims: bool = False,
) -> Any:
    """As `max`, for the least element."""
    return (_indexed_extreme if return_indices else _extreme)(minimum, input, axis, keep_dims)


@method
def argmax(input: Operand, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> tensor:
    """The index of the greatest element along `axis`, or in row-major order. Of equal ones it is always the first."""
    return _indexed_extreme(maximum, input, axis, keep_dims)[1]


@method
def argmin(input: Operand, axis: int | None, tie_break_left: bool = True, keep_dims: bool = False) -> tensor:
    """As `argmax`, for the least element."""
    return _indexed_extreme(minimum, input, axis, keep_dims)[1]


@method
def sigmoid(x: Operand) -> tensor:
    """`1 / (1 + e^-x)`. A 16-bit float gives a `float32`."""
    (source,) = promote(x, what="`sigmoid`")
    return 1 / (1 + exp(-(source if source.dtype.is_fp64() else cast(source, float32))))


@method
def softmax(x: Operand, dim: int | None = None, keep_dims: bool | None = None, ieee_rounding: bool = False) -> tensor:
    """`e^x` over its sum along `dim`, which by default is the first axis. `keep_dims` has no effect."""
    axis = 0 if unwrap(dim) is None else dim
    powers = exp(to_tensor(x) - _extreme(maximum, x, axis, keep_dims=True))
    return fdiv(powers, sum(powers, axis, keep_dims=True), ieee_rounding)


@method
def flip(x: Operand, dim: int | None = None) -> tensor:
    """Reverses the elements along `dim`, which by default is the last axis."""
    source = to_tensor(x)
    axis = axis_of(-1 if unwrap(dim) is None else dim, len(source.shape))
    return source[(slice(None),) * axis + (slice(None, None, -1),)]


def interleave(a: Operand, b: Operand) -> tensor:
    """The elements of `a` and `b` in turn, along a last axis that is twice as long."""
    pairs = join(a, b)
    return pairs if len(pairs.shape) == 1 else reshape(pairs, *pairs.shape[:-2], 2 * pairs.shape[-2])


def swizzle2d(i: Any, j: Any, size_i: Any, size_j: Any, size_g: Any) -> tuple[tensor, tensor]:
    """The cell that a walk reaches at the step where a row-major one reaches `(i, j)`.

    The walk takes the `size_i` by `size_j` cells in bands of `size_g` rows, and each band column by column.
    """
    step, band_cells = to_tensor(i * size_j + j), size_g * size_j
    top, within = step // band_cells * size_g, step % band_cells
    height = minimum(size_i - top, size_g)
    return top + within % height, within // height
