"""Activations, softmax and cross-entropy."""

from typing import Literal

from ._base import Tensor, apply

__all__ = [
    "cross_entropy",
    "elu",
    "gelu",
    "hardtanh",
    "leaky_relu",
    "log_softmax",
    "relu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
]


def relu(x: Tensor, /) -> Tensor:
    """0 where `x` is not positive, and `x` elsewhere. The gradient at 0 is 0."""
    return apply("relu", x)


def leaky_relu(x: Tensor, /, negative_slope: Tensor | float = 0.01) -> Tensor:
    """`x` where it is positive, and `negative_slope * x` elsewhere."""
    return apply("leaky_relu", x, negative_slope)


def elu(x: Tensor, /, alpha: float = 1.0, *, scale: float = 1.0, input_scale: float = 1.0) -> Tensor:
    """`scale` times: `x` where it is positive, and `alpha * expm1(input_scale * x)` elsewhere."""
    return apply("elu", x, alpha, scale, input_scale)


def sigmoid(x: Tensor, /) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return apply("sigmoid", x)


def silu(x: Tensor, /) -> Tensor:
    """`x * sigmoid(x)`."""
    return apply("silu", x)


def gelu(x: Tensor, /, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """`x` times the chance that a standard normal number is below it."""
    return apply("gelu", x, approximate)


def softplus(x: Tensor, /, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` is above `threshold`."""
    return apply("softplus", x, beta, threshold)


def hardtanh(x: Tensor, /, min: Tensor | float = -1, max: Tensor | float = 1) -> Tensor:
    """As `clip`, but the gradient of `x` at a bound is 0."""
    return apply("hardtanh", x, min, max)


def softmax(x: Tensor, /, axis: int = -1, *, safe: bool = False) -> Tensor:
    """`exp(x)` over its sum along an axis. A row that is all minus infinity gives NaN, or zeros if it is `safe`."""
    return apply("safe_softmax" if safe else "softmax", x, axis)


def log_softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, accurate even where that is too small to hold."""
    return apply("log_softmax", x, axis)


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    /,
    *,
    weight: Tensor | None = None,
    axis: int = -1,
    ignore_index: int | None = None,
    reduction: Literal["none", "sum", "mean"] = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of the softmax of `logits`, whose classes lie along `axis`.

    `target` has integers, the class of each row, or floats, the probability of each class. `weight` has a factor for
    each class. For integers the mean is over the weights of the rows' classes, and rows whose class is `ignore_index`
    do not count.
    """
    return apply("cross_entropy", logits, target, weight, axis, ignore_index, reduction, label_smoothing)
