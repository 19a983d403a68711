"""Ops that combine elements along axes, and products of matrices."""

from collections.abc import Sequence
from functools import partial

import torch

import tegula
from tegula import Tensor

from ..._tensor._base import apply
from ..registry import context, lowers
from .operands import Operand, converted, promoted
from .pointwise import scaled

aten = torch.ops.aten

Dims = int | Sequence[int] | None


def axes_of(x: Tensor, dims: Dims) -> Dims:
    """To PyTorch an empty list means every axis, and a tensor of no dimensions has the axis 0."""
    return None if x.ndim == 0 or not isinstance(dims, int) and not dims else dims


def total(name: str, x: Tensor, dims: Dims = None, keepdim: bool = False, *, dtype: object = None) -> Tensor:
    return apply(name, x, axes_of(x, dims), context().dtype, keepdim)


def reduction(name: str, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return apply(name, x, axes_of(x, dims), keepdim)


def truth(name: str, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    """Here an empty list means no axis."""
    return apply(name, x, dims if x.ndim else None, keepdim)


def extreme_and_place(name: str, x: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    return reduction(name, x, dim, keepdim), reduction(f"arg{name}", x, dim, keepdim)


lowers(aten.sum.default, aten.sum.dim_IntList)(partial(total, "sum"))
lowers(aten.prod.default, aten.prod.dim_int)(partial(total, "prod"))
lowers(aten.amax.default, aten.max.default)(partial(reduction, "max"))
lowers(aten.amin.default, aten.min.default)(partial(reduction, "min"))
lowers(aten.argmax.default)(partial(reduction, "argmax"))
lowers(aten.argmin.default)(partial(reduction, "argmin"))
lowers(aten.any.default, aten.any.dim, aten.any.dims)(partial(truth, "any"))
lowers(aten.all.default, aten.all.dim, aten.all.dims)(partial(truth, "all"))
lowers(aten.max.dim)(partial(extreme_and_place, "max"))
lowers(aten.min.dim)(partial(extreme_and_place, "min"))


@lowers(aten.mean.default, aten.mean.dim)
def mean(x: Tensor, dims: Dims = None, keepdim: bool = False, *, dtype: object = None) -> Tensor:
    return reduction("mean", converted(x, context().dtype), dims, keepdim)


@lowers(aten.var.correction)
def var(x: Tensor, dims: Dims, *, correction: float | None = None, keepdim: bool = False) -> Tensor:
    return apply("var", x, axes_of(x, dims), 1.0 if correction is None else float(correction), keepdim)


@lowers(aten.var_mean.correction)
def var_mean(x: Tensor, dims: Dims, *, correction: float | None = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return var(x, dims, correction=correction, keepdim=keepdim), mean(x, dims, keepdim)


@lowers(aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default)
def product(left: Tensor, right: Tensor) -> Tensor:
    return tegula.matmul(left, right)


@lowers(aten.addmm.default, aten.baddbmm.default, aten.addmv.default)
def biased_product(bias: Tensor, left: Tensor, right: Tensor, *, beta: Operand = 1, alpha: Operand = 1) -> Tensor:
    """A factor of zero drops its term, NaNs and all."""
    result, bias = promoted(tegula.matmul(left, right), bias)
    result = tegula.zeros_like(result) if alpha == 0 else scaled(result, alpha)
    return result if beta == 0 else result + scaled(bias, beta)
