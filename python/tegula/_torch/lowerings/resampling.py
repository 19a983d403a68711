"""Upsampling, sampling at a grid, and distances."""

from collections.abc import Sequence
from typing import Any

import torch

import tegula

from ..._tensor._base import Tensor, apply
from ..adjoints import pull_back
from ..registry import Unsupported, lowers
from .convolution import Sizes

aten = torch.ops.aten


def upsample(x: Tensor, size: Sizes | None, mode: str, aligns: bool, scales: Sequence[float | None] | None) -> Tensor:
    """Either the size or a scale may be missing, and then follows from the other."""
    olds, given = x.shape[2:], scales or [None] * (x.ndim - 2)
    size = size or [int(old * (scale or 1)) for old, scale in zip(olds, given, strict=True)]
    ratios = [scale or new / old for scale, new, old in zip(given, size, olds, strict=True)]
    if mode == "linear" and x.dtype.kind != "f":
        raise Unsupported("PyTorch interpolates integers in fixed point")
    return apply("interpolate", x, size, mode, aligns, ratios if any(given) else None)


@lowers(aten.upsample_nearest2d.vec)
def upsample_nearest(x: Tensor, size: Sizes | None, scales: Sequence[float] | None) -> Tensor:
    return upsample(x, size, "nearest", False, scales)


@lowers(aten.upsample_bilinear2d.vec)
def upsample_bilinear(x: Tensor, size: Sizes | None, aligns: bool, scales: Sequence[float] | None) -> Tensor:
    return upsample(x, size, "linear", aligns, scales)


@lowers(aten.grid_sampler_2d.default)
def grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, aligns: bool) -> Tensor:
    modes, paddings = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")
    return apply("grid_sample", x, grid, modes[mode], paddings[padding], aligns)


@lowers(aten.grid_sampler_2d_backward.default)
def grid_sample_backward(cotangent: Tensor, x: Tensor, grid: Tensor, *rest: Any) -> tuple[Tensor | None, Tensor]:
    *options, wanted = rest
    of_input, of_grid = pull_back(lambda x, grid: grid_sample(x, grid, *options), [x, grid], cotangent)
    return of_input if wanted[0] else None, of_grid


@lowers(aten._cdist_forward.default)
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return tegula.cdist(x1, x2, p)


@lowers(aten._cdist_backward.default)
def cdist_backward(cotangent: Tensor, x1: Tensor, x2: Tensor, p: float, distances: Tensor) -> Tensor:
    rows = tegula.broadcast_to(x1, (*cotangent.shape[:-1], x1.shape[-1]))
    return pull_back(lambda rows: tegula.cdist(rows, x2, p), [rows], cotangent)[0]


lowers(aten._pdist_forward.default)(tegula.pdist)


@lowers(aten._pdist_backward.default)
def pdist_backward(cotangent: Tensor, x: Tensor, p: float, distances: Tensor) -> Tensor:
    return pull_back(lambda x: tegula.pdist(x, p), [x], cotangent)[0]
