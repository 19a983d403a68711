"""Ops that make tensors or copy them.

A copy is free here: tensors are values, and it is the region that gives each output its own memory and its strides. So
a dtype or a memory format that an op is asked for is met without its help, and their keywords go unread.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from tegula import Tensor

from ..._tensor._base import apply
from ..registry import Unsupported, context, lowers
from .operands import Operand, converted

aten, prims = torch.ops.aten, torch.ops.prims


@lowers(aten.full.default)
def full(shape: Sequence[int], value: Operand, **options: Any) -> Tensor:
    if options.get("pin_memory"):
        raise Unsupported("it pins memory")
    return apply("broadcast_to", converted(value, context().dtype), shape)


def uniform(value: int, shape: Sequence[int], *_strides: Any, **options: Any) -> Tensor:
    return full(shape, value, **options)


lowers(aten.zeros.default, aten.empty.memory_format, aten.empty_strided.default, aten.empty_permuted.default)(
    partial(uniform, 0)
)
lowers(aten.ones.default)(partial(uniform, 1))


@lowers(aten.full_like.default, aten.fill.Scalar, aten.fill.Tensor)
def full_like(x: Tensor, value: Operand, **options: Any) -> Tensor:
    return full(x.shape, value, **options)


@lowers(aten.new_empty_strided.default)
def new_empty_strided(_x: Tensor, shape: Sequence[int], _strides: Sequence[int], **options: Any) -> Tensor:
    return full(shape, 0, **options)


@lowers(aten.scalar_tensor.default)
def scalar_tensor(value: Operand, **options: Any) -> Tensor:
    return full((), value, **options)


@lowers(aten.arange.start_step)
def arange(start: float, end: float, step: float, **_options: Any) -> Tensor:
    dtype = context().dtype
    if dtype.kind != "f" and any(isinstance(number, float) for number in (start, end, step)):
        # PyTorch steps by the rounded numbers. Which ones it counts by differs from release to release.
        return int(start) + iota(context().shapes[0][0], start=0, step=1) * int(step)
    return apply("arange", start, end, step, dtype, context().device)


@lowers(prims.iota.default)
def iota(length: int, *, start: int, step: int, **_options: Any) -> Tensor:
    return arange(start, start + length * step, step)


@lowers(aten.clone.default, aten.lift_fresh_copy.default, aten._to_copy.default, prims.convert_element_type.default)
def copy_of(x: Tensor, *_dtype: Any, **options: Any) -> Tensor:
    if options.get("pin_memory"):
        raise Unsupported("it pins memory")
    return x


@lowers(aten.copy.default)
def copy(x: Tensor, source: Operand, _non_blocking: bool) -> Tensor:
    return full(x.shape, source)
