"""Layer, group, batch and weight normalisation."""

from collections.abc import Sequence

import torch

import tegula

from ..._tensor._base import Tensor
from ..registry import context, lowers

aten = torch.ops.aten

Gradients = tuple[Tensor | None, ...]


def shaped(x: Tensor | None, shape: Sequence[int]) -> Tensor | None:
    return None if x is None else tegula.reshape(x, tuple(shape))


def widened(x: Tensor) -> Tensor:
    return x if x.dtype == tegula.float64 else tegula.astype(x, tegula.float32)


def gradients(
    cotangent: Tensor,
    x: Tensor,
    mean: Tensor,
    factor: Tensor,
    weight: Tensor | None,
    axes: tuple[int, ...] | None,
    shared: tuple[int, ...],
) -> tuple[Tensor, Tensor, Tensor]:
    """Those of the input, the weight and the bias, of `(x - mean) * factor * weight + bias`.

    The statistics were taken along `axes`, unless they are constants, and the weight is `shared` along others. This is
    written out because PyTorch passes the statistics but not `eps`, so the forward op cannot be run again.
    """
    cotangent = widened(cotangent)
    standard = (widened(x) - mean) * factor
    inner = cotangent if weight is None else cotangent * weight
    if axes is not None:
        drift, stretch = (tegula.mean(term, axis=axes, keepdims=True) for term in (inner, inner * standard))
        inner = inner - drift - standard * stretch
    return inner * factor, tegula.sum(cotangent * standard, axis=shared), tegula.sum(cotangent, axis=shared)


def only(wanted: Sequence[bool], *results: Tensor) -> Gradients:
    return tuple(result if is_wanted else None for is_wanted, result in zip(wanted, results, strict=True))


@lowers(aten.native_layer_norm.default)
def layer_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    result, mean, _, factor = tegula.standardize(x, weight, bias, axis=tuple(range(-len(shape), 0)), eps=eps)
    # PyTorch takes the mean of no elements as 0.
    return result, tegula.zeros_like(mean) if 0 in shape else mean, factor


@lowers(aten.native_layer_norm_backward.default)
def layer_norm_backward(
    cotangent: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    factor: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> Gradients:
    outer, inner = tuple(range(x.ndim - len(shape))), tuple(range(-len(shape), 0))
    wanted = wanted[0], wanted[1] and weight is not None, wanted[2] and bias is not None
    return only(wanted, *gradients(cotangent, x, mean, factor, weight, inner, outer))


@lowers(aten.native_group_norm.default)
def group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, batch: int, channels: int, area: int, groups: int, eps: float
) -> tuple[Tensor, ...]:
    each = (groups, channels // groups, 1)
    grouped = tegula.reshape(x, (batch, groups, channels // groups, area))
    result, mean, _, factor = tegula.standardize(
        grouped, shaped(weight, each), shaped(bias, each), axis=(2, 3), eps=eps
    )
    return tegula.reshape(result, x.shape), *(tegula.reshape(it, (batch, groups)) for it in (mean, factor))


@lowers(aten.native_group_norm_backward.default)
def group_norm_backward(
    cotangent: Tensor,
    x: Tensor,
    mean: Tensor,
    factor: Tensor,
    weight: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    wanted: Sequence[bool],
) -> Gradients:
    shape, weight = x.shape, shaped(weight, (groups, channels // groups, 1))
    cotangent, x = (tegula.reshape(it, (batch, groups, channels // groups, area)) for it in (cotangent, x))
    mean, factor = (tegula.reshape(it, (batch, groups, 1, 1)) for it in (mean, factor))
    of_input, *others = gradients(cotangent, x, mean, factor, weight, (2, 3), (0, 3))
    return only(wanted, tegula.reshape(of_input, shape), *(tegula.reshape(it, (channels,)) for it in others))


def channels_of(x: Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The shape in which a vector of channels broadcasts against `x`, and the other axes."""
    return (x.shape[1], *[1] * (x.ndim - 2)), (0, *range(2, x.ndim))


def by_batch(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> tuple[Tensor, ...]:
    """As `standardize`, with the statistics as vectors."""
    each, axes = channels_of(x)
    result, *statistics = tegula.standardize(x, shaped(weight, each), shaped(bias, each), axis=axes, eps=eps)
    return result, *(tegula.reshape(it, each[:1]) for it in statistics)


@lowers(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_statistics(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, training: bool, momentum: float, eps: float
) -> tuple[Tensor, ...]:
    result, mean, _, factor = by_batch(x, weight, bias, eps)
    return result, mean, factor


@lowers(aten._native_batch_norm_legit_no_training.default)
def batch_norm_for_inference(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, variance: Tensor, momentum: float, eps: float
) -> tuple[Tensor, ...]:
    result = tegula.batch_norm(x, mean, variance, weight, bias, eps=eps)
    # PyTorch saves the statistics on a GPU, and nothing on a CPU.
    if context().device == "cuda":
        return result, mean, tegula.rsqrt(widened(variance) + eps)
    return result, mean[:0], variance[:0]


@lowers(aten._native_batch_norm_legit_functional.default)
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    if not training:
        results = batch_norm_for_inference(x, weight, bias, running_mean, running_variance, momentum, eps)
        return *results, running_mean, running_variance
    result, mean, variance, factor = by_batch(x, weight, bias, eps)
    count = x.size // max(x.shape[1], 1)
    pairs = (running_mean, mean), (running_variance, variance * count / (count - 1))
    return result, mean, factor, *(widened(old) * (1 - momentum) + new * momentum for old, new in pairs)


@lowers(aten.native_batch_norm_backward.default)
def batch_norm_backward(
    cotangent: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor,
    running_variance: Tensor,
    mean: Tensor,
    factor: Tensor,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> Gradients:
    each, axes = channels_of(x)
    if not training:
        mean, factor = running_mean, tegula.rsqrt(widened(running_variance) + eps)
    mean, factor = tegula.reshape(mean, each), tegula.reshape(factor, each)
    found = gradients(cotangent, x, mean, factor, shaped(weight, each), axes if training else None, axes)
    return only((True, *wanted[1:]), *found)


@lowers(aten._weight_norm_interface_backward.default)
def weight_norm_backward(cotangent: Tensor, direction: Tensor, length: Tensor, norm: Tensor, dim: int) -> Gradients:
    others = tuple(axis for axis in range(direction.ndim) if axis != dim)
    unit = widened(direction) / norm
    along = tegula.sum(cotangent * unit, axis=others, keepdims=True)
    return (cotangent - unit * along) * length / norm, along
