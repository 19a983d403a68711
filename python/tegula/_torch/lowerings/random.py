"""Random ops. They follow `torch.manual_seed` and have PyTorch's distributions, but not its numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

import tegula

from ..._tensor._base import Tensor, apply
from ..registry import Unsupported, context, lowers

aten = torch.ops.aten


def _draw(op: str, shape: Sequence[int] | int, *rest: Any, generator: Any = None, **_options: Any) -> Tensor:
    if generator is not None:
        raise Unsupported("it has a generator of its own")
    return apply(op, context().seed(), 0, shape, *rest)


@lowers(aten.rand.default)
def rand(shape: Sequence[int], **options: Any) -> Tensor:
    return _draw("random_uniform", shape, context().dtype, **options)


@lowers(aten.randn.default)
def randn(shape: Sequence[int], **options: Any) -> Tensor:
    return _draw("random_normal", shape, context().dtype, **options)


@lowers(aten.rand_like.default)
def rand_like(x: Tensor, **options: Any) -> Tensor:
    return rand(x.shape, **options)


@lowers(aten.randn_like.default)
def randn_like(x: Tensor, **options: Any) -> Tensor:
    return randn(x.shape, **options)


@lowers(aten.uniform.default)
def uniform(x: Tensor, low: float, high: float, **options: Any) -> Tensor:
    return rand(x.shape, **options) * (high - low) + low


@lowers(aten.normal_functional.default)
def normal(x: Tensor, mean: float, std: float, **options: Any) -> Tensor:
    return randn(x.shape, **options) * std + mean


@lowers(aten.normal.Tensor_float, aten.normal.float_Tensor, aten.normal.Tensor_Tensor)
def normal_around(mean: Tensor | float, std: Tensor | float = 1.0, **options: Any) -> Tensor:
    return randn(context().shapes[0], **options) * std + mean


@lowers(aten.randint.default, aten.randint.low)
def randint(*arguments: Any, **options: Any) -> Tensor:
    low, high, shape = (0, *arguments)[-3:]
    return _draw("random_integers", shape, low, high, context().dtype, **options)


@lowers(aten.randint_like.default, aten.randint_like.low_dtype)
def randint_like(x: Tensor, *bounds: int, **options: Any) -> Tensor:
    return randint(*bounds, x.shape, **options)


@lowers(aten.randperm.default)
def randperm(count: int, **options: Any) -> Tensor:
    return _draw("random_permutation", count, **options)


@lowers(aten.bernoulli.p, aten.bernoulli.Tensor)
def bernoulli(x: Tensor, chance: Tensor | float, **options: Any) -> Tensor:
    return _draw("random_uniform", x.shape, tegula.float32, **options) < chance


@lowers(aten.native_dropout.default)
def dropout(x: Tensor, chance: float, train: bool | None) -> tuple[Tensor, Tensor]:
    if train is False or chance == 0:
        return x, tegula.ones(x.shape, dtype=tegula.bool, device=x.device)
    kept = _draw("random_uniform", x.shape, tegula.float32) >= chance
    return dropout_backward(x, kept, 1 / (1 - chance) if chance < 1 else 0.0), kept


@lowers(aten.native_dropout_backward.default)
def dropout_backward(grad: Tensor, kept: Tensor, scale: float) -> Tensor:
    """It multiplies, since in PyTorch a NaN that is dropped stays one."""
    return grad * kept * scale
