"""Gathers, scatters and embeddings. Where PyTorch refuses a negative index, the mode is `strict`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

import tegula

from ..._tensor._base import Tensor, apply
from ..registry import Unsupported, context, lowers
from .operands import converted

aten = torch.ops.aten

COMBINATIONS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "max", "amin": "min"}
SUM, MEAN, MAX = range(3)

# Gives a tensor with values that are combined into it, at places that it knows.
Update = Callable[[Tensor, Any, str], Tensor]


def at_least_vector(x: Tensor) -> Tensor:
    """PyTorch lets a tensor of no dimensions stand for a vector of one element."""
    return x if x.ndim else tegula.reshape(x, (1,))


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (tegula.bool, tegula.uint8)


@lowers(aten.gather.default)
def gather(x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    if index.size == 0:
        return tegula.zeros(index.shape, dtype=x.dtype, device=x.device)
    return tegula.reshape(apply("gather", at_least_vector(x), at_least_vector(index), dim, "strict"), index.shape)


@lowers(aten.index_select.default)
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    taken = tegula.take(at_least_vector(x), at_least_vector(index), axis=dim, mode="strict")
    return taken if x.ndim else tegula.reshape(taken, ())


@lowers(aten.take.default)
def take(x: Tensor, index: Tensor) -> Tensor:
    return tegula.take(x, index)


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    if any(map(_is_mask, indices)):
        raise Unsupported("the size of what a mask picks depends on the data")
    return apply("index", x, list(indices), "raise")


@lowers(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool) -> Tensor:
    picks = [tegula.astype(pick, tegula.bool) if pick is not None and _is_mask(pick) else pick for pick in indices]
    given = [(axis, pick) for axis, pick in enumerate(picks) if pick is not None]
    if any(map(_is_mask, picks)):
        axis, mask = given[0]
        trailing = x.ndim - axis - mask.ndim
        if len(given) > 1 or mask.ndim == 0 or (values.ndim > trailing and values.shape[-trailing - 1] != 1):
            raise Unsupported("the number of places that a mask picks depends on the data")
    return apply("index_put", x, picks, values, "add" if accumulate else "assign", "raise")


def _scattering(dim: int, index: Tensor) -> Update:
    def update(x: Tensor, values: Any, combine: str) -> Tensor:
        if index.size == 0:
            return x
        places = at_least_vector(index)
        if isinstance(values, Tensor) and values.ndim:
            values = values[tuple(map(slice, places.shape))]
        return tegula.reshape(apply("scatter", at_least_vector(x), places, values, dim, combine, "strict"), x.shape)

    return update


def _putting(dim: int, index: Tensor, mode: str = "strict") -> Update:
    def update(x: Tensor, values: Any, combine: str) -> Tensor:
        updated = apply("put", at_least_vector(x), at_least_vector(index), values, dim, combine, mode)
        return tegula.reshape(updated, x.shape)

    return update


def _neutral(reduce: str, dtype: Any) -> Any:
    """What leaves any element as it is."""
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    if dtype.kind in "fb":
        least, greatest = (-math.inf, math.inf) if dtype.kind == "f" else (0, 1)
    else:
        least, greatest = tegula.iinfo(dtype).min, tegula.iinfo(dtype).max
    return least if reduce == "amax" else greatest


def _reduced(update: Update, x: Tensor, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    start = x if include_self else update(x, _neutral(reduce, x.dtype), "assign")
    total = update(start, source, COMBINATIONS[reduce])
    if reduce != "mean":
        return total
    counts = tegula.maximum(update(tegula.full(x.shape, int(include_self), device=x.device), 1, "add"), 1)
    return total / counts if x.dtype.kind == "f" else total // counts


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str = "assign") -> Tensor:
    return _scattering(dim, index)(x, converted(source, x.dtype), reduce)


@lowers(aten.scatter_add.default)
def scatter_add(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _scattering(dim, index)(x, source, "add")


@lowers(aten.scatter_reduce.two)
def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    return _reduced(_scattering(dim, index), x, source, reduce, include_self)


@lowers(aten.index_reduce.default)
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    return _reduced(_putting(dim, index), x, source, reduce, include_self)


@lowers(aten.index_add.default)
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    return _putting(dim, index)(x, source if alpha == 1 else source * converted(alpha, x.dtype), "add")


@lowers(aten.index_copy.default)
def index_copy(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _putting(dim, index)(x, source, "assign")


@lowers(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    return _putting(dim, index, "raise")(x, converted(value, x.dtype), "assign")


@lowers(aten.masked_scatter.default)
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    return tegula.masked_scatter(tegula.broadcast_arrays(x, mask)[0], mask, source)


@lowers(aten.embedding.default)
def embedding(weight: Tensor, indices: Tensor, *_for_the_gradient: Any) -> Tensor:
    return tegula.take(weight, indices, axis=0, mode="strict")


@lowers(aten.embedding_dense_backward.default)
def embedding_dense_backward(grad: Tensor, indices: Tensor, count: int, padding_idx: int, by_frequency: bool) -> Tensor:
    """The forward op has checked the indices."""
    if by_frequency:
        uses = tegula.put(tegula.zeros(count, dtype=tegula.int64, device=grad.device), indices, 1, combine="add")
        grad = grad / tegula.take(uses, indices, mode="clip")[..., None]
    if padding_idx >= 0:
        grad = tegula.where((indices == padding_idx)[..., None], 0, grad)
    zeros = tegula.zeros((count, grad.shape[-1]), dtype=grad.dtype, device=grad.device)
    return tegula.put(zeros, indices, grad, axis=0, combine="add", mode="clip")


def _greatest_in_bags(rows: Tensor, indices: Tensor, slots: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """For each bag and column, the greatest element and the index of the first row that has it, or else zeros."""
    shape, count, device = (sizes.size, rows.shape[1]), indices.size, rows.device
    lowest = tegula.full(shape, -math.inf, dtype=rows.dtype, device=device)
    greatest = tegula.put(lowest, slots, rows, axis=0, combine="max", mode="clip")
    wins = (rows == tegula.take(greatest, slots, axis=0, mode="clip")) | tegula.isnan(rows)
    turns = tegula.where(wins, tegula.arange(count, device=device)[:, None], count)
    first = tegula.put(tegula.full(shape, count, device=device), slots, turns, axis=0, combine="min", mode="clip")
    return tegula.where(sizes[:, None] > 0, greatest, 0), tegula.take(tegula.pad(indices, (0, 1)), first, mode="clip")


@lowers(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _by_frequency: bool,
    mode: int,
    _sparse: bool,
    scales: Tensor | None,
    include_last_offset: bool,
    padding_idx: int,
) -> tuple[Tensor, ...]:
    """Gives the bags, and for the gradient each index's bag, each bag's size, and where each maximum came from."""
    count, device = offsets.size - include_last_offset, weight.device
    rows = tegula.take(weight, indices, axis=0, mode="strict")
    rows = rows if scales is None else rows * scales[:, None]
    bags = tegula.searchsorted(offsets[:count], tegula.arange(indices.size, device=device), side="right") - 1
    # What is in no bag goes to one more, which is dropped.
    slots = tegula.where((indices == padding_idx) | (bags < 0), count, bags)
    sizes = tegula.put(tegula.zeros(count + 1, dtype=tegula.int64, device=device), slots, 1, combine="add", mode="clip")
    if mode == MAX:
        output, winners = _greatest_in_bags(rows, indices, slots, sizes)
    else:
        zeros = tegula.zeros((count + 1, weight.shape[1]), dtype=weight.dtype, device=device)
        output = tegula.put(zeros, slots, rows, axis=0, combine="add", mode="clip")
        output = output / tegula.maximum(sizes, 1)[:, None] if mode == MEAN else output
        winners = sizes = sizes if mode == MEAN else tegula.zeros_like(sizes)
    # PyTorch leaves out what the gradient of its own kernel would not need.
    lengths = [shape[0] for shape in context().shapes]
    return tuple(result[:length] for result, length in zip((output, bags, sizes, winners), lengths, strict=True))
