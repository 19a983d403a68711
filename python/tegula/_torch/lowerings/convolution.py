"""Convolutions and pools."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import torch

import tegula

from ..._tensor._base import Tensor, apply, apply_all
from ..adjoints import pull_back
from ..registry import lowers

aten = torch.ops.aten

Sizes = Sequence[int]


def each(sizes: Sizes, rank: int) -> list[int]:
    """PyTorch lets one size stand for all."""
    return [*sizes] * rank if len(sizes) == 1 else [*sizes]


@lowers(aten.convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Tensor:
    if not transposed:
        return apply("conv", x, weight, bias, stride, padding, dilation, groups)
    return apply("conv_transpose", x, weight, bias, stride, padding, dilation, groups, output_padding)


@lowers(aten.convolution_backward.default)
def convolution_backward(
    cotangent: Tensor, x: Tensor, weight: Tensor, bias_shape: Sizes | None, *rest: Any
) -> list[Tensor | None]:
    *options, wanted = rest
    bias = tegula.zeros(cotangent.shape[1], dtype=x.dtype, device=x.device)
    found = pull_back(lambda *operands: convolution(*operands, *options), [x, weight, bias], cotangent)
    return [gradient if is_wanted else None for gradient, is_wanted in zip(found, wanted, strict=True)]


@lowers(aten.col2im.default)
def col2im(x: Tensor, size: Sizes, window: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Tensor:
    axes = zip(size, window, dilation, padding, stride, strict=True)
    counts = [
        (size + 2 * padding - dilation * (taps - 1) - 1) // stride + 1 for size, taps, dilation, padding, stride in axes
    ]
    patches = tegula.reshape(x, (*x.shape[:-2], x.shape[-2] // prod(window), *window, *counts))
    return tegula.fold_patches(patches, size, stride=stride, padding=padding, dilation=dilation)


def max_pool(rank: int, x: Tensor, window: Sizes, stride: Sizes, *options: Any) -> tuple[Tensor, ...]:
    return apply_all("max_pool_with_indices", x, each(window, rank), stride or None, *options)


def max_pool_backward(rank: int, cotangent: Tensor, x: Tensor, window: Sizes, stride: Sizes, *rest: Any) -> Tensor:
    *options, indices = rest
    return apply("max_pool_gradient", cotangent, indices, x, each(window, rank), stride or None, *options)


def avg_pool(rank: int, x: Tensor, window: Sizes, stride: Sizes, *options: Any) -> Tensor:
    # The mean of integers is truncated by the cast of the result, so it must be exact until then.
    exact = x if x.dtype.kind == "f" else tegula.astype(x, tegula.float64)
    return apply("avg_pool", exact, each(window, rank), stride or None, *options)


def avg_pool_backward(rank: int, cotangent: Tensor, x: Tensor, *options: Any) -> Tensor:
    return pull_back(lambda x: avg_pool(rank, x, *options), [x], cotangent)[0]


def adaptive_avg_pool(rank: int, x: Tensor, size: Sizes) -> Tensor:
    return tegula.adaptive_avg_pool(x, each(size, rank))


def adaptive_avg_pool_backward(rank: int, cotangent: Tensor, x: Tensor) -> Tensor:
    return pull_back(lambda x: tegula.adaptive_avg_pool(x, cotangent.shape[-rank:]), [x], cotangent)[0]


@lowers(aten.avg_pool1d.default)
def avg_pool1d(x: Tensor, *options: Any) -> Tensor:
    return avg_pool(1, x, *options, None)


POOLS: dict[str, Callable[..., Any]] = {
    "max_pool{}d_with_indices": max_pool,
    "max_pool{}d_with_indices_backward": max_pool_backward,
    "avg_pool{}d": avg_pool,
    "avg_pool{}d_backward": avg_pool_backward,
    "_adaptive_avg_pool{}d": adaptive_avg_pool,
    "_adaptive_avg_pool{}d_backward": adaptive_avg_pool_backward,
}

lowers(aten.adaptive_avg_pool1d.default)(partial(adaptive_avg_pool, 1))
for name, lowering in POOLS.items():
    for rank in 2, 3:
        lowers(getattr(aten, name.format(rank)).default)(partial(lowering, rank))
