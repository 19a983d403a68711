"""Reading and updating the places that tensors pick, and finding places."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ._base import Operand, Tensor, apply, apply_all

__all__ = [
    "argsort",
    "masked_scatter",
    "nonzero",
    "put",
    "put_along_axis",
    "repeat",
    "searchsorted",
    "sort",
    "take",
    "take_along_axis",
    "top_k",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

Mode = Literal["raise", "strict", "wrap", "clip"]
Combine = Literal["assign", "add", "multiply", "min", "max"]


class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def take(x: Tensor, indices: Operand, /, *, axis: int | None = None, mode: Mode = "raise") -> Tensor:
    """What is at `indices` along an axis, or else among all the elements.

    A negative index counts from the end, and one that is out of range is an `IndexError`. With `mode="strict"` a
    negative one is too. With `"wrap"` or `"clip"` any index is brought into range, and nothing is checked.
    """
    return apply("take", x, indices, axis, mode)


def take_along_axis(x: Tensor, indices: Operand, /, *, axis: int = -1, mode: Mode = "raise") -> Tensor:
    """For each line along `axis`, its elements at that line of `indices`. The other axes broadcast."""
    return apply("take_along_axis", x, indices, axis, mode)


def put(
    x: Tensor,
    indices: Operand,
    values: Operand,
    /,
    *,
    axis: int | None = None,
    combine: Combine = "assign",
    mode: Mode = "raise",
) -> Tensor:
    """A new tensor: `x`, with `values` where `take` would read.

    Of several values for one place the last is assigned, or else all are combined with what was there.
    """
    return apply("put", x, indices, values, axis, combine, mode)


def put_along_axis(
    x: Tensor,
    indices: Operand,
    values: Operand,
    /,
    *,
    axis: int = -1,
    combine: Combine = "assign",
    mode: Mode = "raise",
) -> Tensor:
    """As `put`, where `take_along_axis` would read."""
    return apply("put_along_axis", x, indices, values, axis, combine, mode)


def masked_scatter(x: Tensor, mask: Operand, values: Operand, /) -> Tensor:
    """A new tensor: `x`, with the next of `values` wherever `mask` is true. Unlike `x[mask] = ...`, it can be traced."""
    return apply("masked_scatter", x, mask, values)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """For each axis, the places along it of the elements that are not zero. It computes `x` now."""
    return apply_all("nonzero", x)


def searchsorted(
    x1: Tensor, x2: Operand, /, *, side: Literal["left", "right"] = "left", sorter: Tensor | None = None
) -> Tensor:
    """Where each of `x2` would go in `x1`, which is sorted, or would be in the order `sorter`.

    If `x1` has several rows, each is searched for that row of `x2`.
    """
    return apply("searchsorted", x1, x2, side, sorter)


def repeat(x: Tensor, repeats: Operand, /, *, axis: int | None = None, total: int | None = None) -> Tensor:
    """Each place of an axis, or else each element, `repeats` times over: one count, or a tensor with one for each.

    The sum of a tensor's counts is computed now, unless it is given as `total`, which a trace needs.
    """
    return apply("repeat", x, repeats, axis, total)


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Each line along an axis, in order. NaN is the greatest, and the sort is always stable."""
    return apply("sort", x, axis, descending)


def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The places that `sort` takes its elements from."""
    return apply("argsort", x, axis, descending)


def top_k(x: Tensor, k: int, /, *, axis: int = -1, largest: bool = True) -> TopKResult:
    """The `k` largest or else least elements of each line along an axis, and their places, as `sort` orders them."""
    return TopKResult(*apply_all("top_k", x, k, axis, largest))


def unique_all(x: Tensor, /) -> UniqueAllResult:
    """The distinct elements in rising order, the first place of each, which of them each element is, and their counts.

    No two NaNs are the same. It computes `x` now.
    """
    return UniqueAllResult(*apply_all("unique_all", x))


def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """The distinct elements in rising order, and how many there are of each."""
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """The distinct elements in rising order, and which of them each element is."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: Tensor, /) -> Tensor:
    """The distinct elements in rising order."""
    return unique_all(x).values
