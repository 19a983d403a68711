"""Joins, pads, strided views and their updates, scans and sorts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

import tegula

from ..._tensor._base import Tensor, apply
from ..adjoints import pull_back
from ..registry import Unsupported, context, lowers
from .indexing import at_least_vector
from .operands import converted

aten = torch.ops.aten


def _zeros(shape: Sequence[int], like: Tensor) -> Tensor:
    return tegula.zeros(tuple(shape), dtype=like.dtype, device=like.device)


def _adjoint(function: Callable[[Tensor], Tensor], shape: Sequence[int], grad: Tensor) -> Tensor:
    """The gradient of a linear `function` of a tensor of this shape, given that of its result."""
    if grad.dtype.kind != "f":
        raise Unsupported("only floats have gradients")
    return pull_back(function, [_zeros(shape, grad)], grad)[0]


@lowers(aten.cat.default)
def cat(tensors: Sequence[Tensor], dim: int) -> Tensor:
    # An empty vector goes with any shape.
    pieces = [tegula.astype(piece, context().dtype) for piece in tensors if piece.shape != (0,)]
    return tegula.concat(pieces, axis=dim) if pieces else tensors[0]


def _widths(x: Tensor, flat: Sequence[int]) -> list[Sequence[int]]:
    """PyTorch's pairs start at the last axis, and may stop short."""
    pairs = [flat[start : start + 2] for start in range(0, len(flat), 2)]
    return [*[(0, 0)] * (x.ndim - len(pairs)), *reversed(pairs)]


@lowers(aten.constant_pad_nd.default)
def constant_pad(x: Tensor, widths: Sequence[int], value: Any) -> Tensor:
    return apply("pad", x, _widths(x, widths), "constant", converted(value, x.dtype))


def _pad(mode: str, x: Tensor, widths: Sequence[int]) -> Tensor:
    return apply("pad", x, _widths(x, widths), mode, None)


def _pad_backward(mode: str, grad: Tensor, x: Tensor, widths: Sequence[int]) -> Tensor:
    return _adjoint(lambda x: _pad(mode, x, widths), x.shape, grad)


for _name, _mode in [("reflection", "reflect"), ("replication", "edge")]:
    for _rank in (1, 2, 3):
        lowers(getattr(aten, f"{_name}_pad{_rank}d").default)(partial(_pad, _mode))
        lowers(getattr(aten, f"{_name}_pad{_rank}d_backward").default)(partial(_pad_backward, _mode))


@lowers(aten.repeat.default)
def repeat(x: Tensor, repeats: Sequence[int]) -> Tensor:
    return apply("tile", x, repeats)


@lowers(aten.repeat_interleave.Tensor)
def repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    if output_size is None:
        raise Unsupported("with no `output_size`, the size depends on the data")
    return tegula.repeat(tegula.arange(repeats.size, device=repeats.device), repeats, total=output_size)


@lowers(aten.roll.default)
def roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int]) -> Tensor:
    return tegula.roll(x, shifts, axis=dims if dims and x.ndim else None)


lowers(aten.tril.default)(partial(apply, "tril"))
lowers(aten.triu.default)(partial(apply, "triu"))
lowers(aten.diagonal.default)(partial(apply, "diagonal"))


@lowers(aten.diagonal_backward.default)
def diagonal_backward(grad: Tensor, shape: Sequence[int], *where: int) -> Tensor:
    return diagonal_scatter(_zeros(shape, grad), grad, *where)


@lowers(aten.diagonal_scatter.default)
def diagonal_scatter(x: Tensor, source: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    steps = tegula.arange(source.shape[-1], device=x.device)
    indices = [None] * (x.ndim - 2) + [steps + max(-offset, 0), steps + max(offset, 0)]
    updated = apply("index_put", tegula.moveaxis(x, (dim1, dim2), (-2, -1)), indices, source, "assign", "clip")
    return tegula.moveaxis(updated, (-2, -1), (dim1, dim2))


@lowers(aten.unfold.default)
def unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    return tegula.sliding_windows(x, size, axis=dim, step=step) if x.ndim else at_least_vector(x)[:size]


@lowers(aten.unfold_backward.default)
def unfold_backward(grad: Tensor, shape: Sequence[int], dim: int, size: int, step: int) -> Tensor:
    return _adjoint(lambda x: unfold(x, dim, size, step), shape, grad)


@lowers(aten.as_strided.default)
def as_strided(x: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int | None) -> Tensor:
    """The strides run through PyTorch's storage, of which a tensor shows all of one stretch only if it has no gaps."""
    own, start = context().layout(0)
    if 0 in shape:
        return _zeros(shape, x)
    order = sorted(range(x.ndim), key=lambda axis: -own[axis])
    stored = tegula.permute_dims(x[tuple(slice(None if stride else 1) for stride in own)], order)
    length = 1
    for axis, size in zip(reversed(order), reversed(stored.shape), strict=True):
        if size > 1 and own[axis] != length:
            raise Unsupported("the input has gaps or overlaps in its storage")
        length *= size
    first = 0 if offset is None else offset - start
    if first < 0 or first + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) >= length:
        raise Unsupported("the view reaches beyond its input")
    return apply("as_strided", stored, shape, strides, first)


@lowers(aten.as_strided_scatter.default)
def as_strided_scatter(
    x: Tensor, source: Tensor, shape: Sequence[int], strides: Sequence[int], offset: int | None
) -> Tensor:
    if any(size > 1 and stride == 0 for size, stride in zip(x.shape, context().layout(0)[0], strict=True)):
        raise Unsupported("the input has gaps or overlaps in its storage")
    places = as_strided(tegula.reshape(tegula.arange(x.size, device=x.device), x.shape), shape, strides, offset)
    return tegula.put(x, places, tegula.astype(source, x.dtype), mode="clip")


@lowers(aten.slice_scatter.default)
def slice_scatter(x: Tensor, source: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    starts, steps = [0] * x.ndim, [1] * x.ndim
    starts[dim], _, steps[dim] = slice(start, end, step).indices(x.shape[dim])
    return apply("update_slice", x, source, starts, steps)


@lowers(aten.select_scatter.default)
def select_scatter(x: Tensor, source: Tensor, dim: int, index: int) -> Tensor:
    return slice_scatter(x, tegula.expand_dims(source, axis=dim % x.ndim), dim, index, None, 1)


@lowers(aten.slice_backward.default)
def slice_backward(grad: Tensor, shape: Sequence[int], dim: int, start: int, end: int, step: int) -> Tensor:
    return slice_scatter(_zeros(shape, grad), grad, dim, start, end, step)


@lowers(aten.select_backward.default)
def select_backward(grad: Tensor, shape: Sequence[int], dim: int, index: int) -> Tensor:
    return select_scatter(_zeros(shape, grad), grad, dim, index)


@lowers(aten.eye.default, aten.eye.m)
def eye(rows: int, columns: int | None = None, **_options: Any) -> Tensor:
    return tegula.eye(rows, columns, dtype=context().dtype, device=context().device)


def _running(op: str, x: Tensor, dim: int, **_options: Any) -> Tensor:
    return tegula.reshape(apply(op, at_least_vector(x), dim, context().dtype, False), x.shape)


def _running_extreme(op: str, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The index is that of the latest element that is as extreme."""
    lines = tegula.moveaxis(at_least_vector(x), dim, -1)
    values = apply(op, lines, -1)
    records = tegula.where((lines == values) | tegula.isnan(lines), tegula.arange(lines.shape[-1], device=x.device), 0)
    values, indices = (tegula.moveaxis(part, -1, dim) for part in (values, tegula.cumulative_max(records, axis=-1)))
    return tegula.reshape(values, x.shape), tegula.reshape(indices, x.shape)


lowers(aten.cumsum.default)(partial(_running, "cumulative_sum"))
lowers(aten.cumprod.default)(partial(_running, "cumulative_prod"))
lowers(aten.cummax.default)(partial(_running_extreme, "cumulative_max"))
lowers(aten.cummin.default)(partial(_running_extreme, "cumulative_min"))


@lowers(aten.topk.default)
def topk(x: Tensor, k: int, dim: int, largest: bool, _sorted: bool = True) -> tuple[Tensor, ...]:
    if x.ndim == 0:
        return x, tegula.zeros((), dtype=tegula.int64, device=x.device)
    return tuple(tegula.top_k(x, k, axis=dim, largest=largest))


@lowers(aten.sort.default, aten.sort.stable)
def sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> tuple[Tensor, ...]:
    return topk(x, x.shape[dim] if x.ndim else 1, dim, descending)


@lowers(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    rows: Tensor, keys: Any, *, right: bool = False, side: str | None = None, sorter: Any = None, **_options: Any
) -> Tensor:
    return tegula.searchsorted(rows, keys, side="right" if right or side == "right" else "left", sorter=sorter)


@lowers(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(keys: Any, boundaries: Tensor, **options: Any) -> Tensor:
    return searchsorted(boundaries, keys, **options)
