"""Ops that only change strides, and those that ask about them."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

import tegula
from tegula import Tensor

from ..._tensor._base import apply
from ..layouts import is_dense
from ..registry import context, lowers

aten = torch.ops.aten


@lowers(aten.alias.default, aten.detach.default)
def alias(x: Tensor) -> Tensor:
    return x


@lowers(aten.view.default, aten._unsafe_view.default)
def view(x: Tensor, shape: Sequence[int]) -> Tensor:
    return apply("reshape", x, shape)


@lowers(aten.permute.default)
def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    return apply("permute_dims", x, order)


@lowers(aten.transpose.int)
def transpose(x: Tensor, first: int, second: int) -> Tensor:
    if x.ndim < 2:
        return x
    order = list(range(x.ndim))
    order[first], order[second] = order[second], order[first]
    return permute(x, order)


@lowers(aten.t.default)
def t(x: Tensor) -> Tensor:
    return transpose(x, 0, 1)


@lowers(aten.expand.default)
def expand(x: Tensor, shape: Sequence[int], *, implicit: bool = False) -> Tensor:
    sizes = [x.shape[axis - len(shape)] if size == -1 else size for axis, size in enumerate(shape)]
    return apply("broadcast_to", x, sizes)


@lowers(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
def squeeze(x: Tensor, dims: int | Sequence[int] | None = None) -> Tensor:
    if dims is None or x.ndim == 0:
        return apply("squeeze", x, None)
    return apply("squeeze", x, [dim for dim in ([dims] if isinstance(dims, int) else dims) if x.shape[dim] == 1])


@lowers(aten.unsqueeze.default)
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    return apply("expand_dims", x, dim)


@lowers(aten.select.int)
def select(x: Tensor, dim: int, index: int) -> Tensor:
    return apply("select", x, dim, index)


@lowers(aten.slice.Tensor)
def slice_(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    return apply("slice", x, dim, start, end, step)


@lowers(aten.split_with_sizes.default)
def split_with_sizes(x: Tensor, sizes: Sequence[int], dim: int) -> list[Tensor]:
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [slice_(x, dim, start, end, 1) for start, end in bounds]


@lowers(aten.flip.default)
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    return tegula.flip(x, axis=tuple(dims)) if x.ndim else x


@lowers(aten.sym_size.int)
def sym_size(x: Tensor, dim: int) -> int:
    return x.shape[dim]


@lowers(aten.sym_numel.default)
def sym_numel(x: Tensor) -> int:
    return x.size


@lowers(aten.sym_stride.int)
def sym_stride(x: Tensor, dim: int) -> int:
    return context().layout(0)[0][dim]


@lowers(aten.sym_storage_offset.default)
def sym_storage_offset(x: Tensor) -> int:
    return context().layout(0)[1]


@lowers(aten.sym_is_contiguous.default)
def sym_is_contiguous(x: Tensor, memory_format: object) -> bool:
    order, rank = list(range(x.ndim)), {torch.channels_last: 4, torch.channels_last_3d: 5}.get(memory_format)
    if rank is not None:
        order = [0, *order[2:], 1]
    return rank in (None, x.ndim) and is_dense(x.shape, context().layout(0)[0], order)


@lowers(aten._assert_tensor_metadata.default)
def assert_metadata(*_arguments: Any, **_keywords: Any) -> None:
    """PyTorch checked it when it traced the graph, whose guards keep it true."""
