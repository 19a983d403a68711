"""The layers of neural networks: linear, convolution, normalisation and attention."""

from collections.abc import Sequence

from ._base import Tensor, apply, apply_all

__all__ = [
    "attention",
    "batch_norm",
    "conv",
    "conv_transpose",
    "group_norm",
    "layer_norm",
    "linear",
    "rms_norm",
    "standardize",
]


def linear(x: Tensor, /, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, for a weight that is (outputs, inputs)."""
    return apply("linear", x, weight, bias)


def conv(
    x: Tensor,
    /,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """The convolution of `x`, (..., channels, sizes...), with `weight`, (outputs, channels / groups, taps...).

    It runs along as many axes as `weight` has taps. As is usual in neural networks, the filters are not flipped. The
    padding is zeros, on both sides.
    """
    return apply("conv", x, weight, bias, stride, padding, dilation, groups)


def conv_transpose(
    x: Tensor,
    /,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    output_padding: int | Sequence[int] = 0,
) -> Tensor:
    """The adjoint of `conv`, so `weight` is (channels, outputs / groups, taps...).

    Several sizes may have the same convolution. `output_padding` says how far above the least of them the result's are.
    """
    return apply("conv_transpose", x, weight, bias, stride, padding, dilation, groups, output_padding)


def layer_norm(
    x: Tensor,
    /,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int | Sequence[int] = -1,
    eps: float = 1e-5,
) -> Tensor:
    """`(x - mean) / sqrt(variance + eps) * weight + bias` along some axes. `weight` and `bias` broadcast."""
    return apply("layer_norm", x, weight, bias, axis, eps)


def standardize(
    x: Tensor,
    /,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    axis: int | Sequence[int] = -1,
    eps: float = 1e-5,
) -> tuple[Tensor, ...]:
    """`layer_norm`, and then its mean, its variance and `1 / sqrt(variance + eps)`.

    Those three keep the axes, with a size of 1, and have at least 32 bits.
    """
    return apply_all("standardize", x, weight, bias, axis, eps)


def rms_norm(
    x: Tensor, /, weight: Tensor | None = None, *, axis: int | Sequence[int] = -1, eps: float = 1e-6
) -> Tensor:
    """`x / sqrt(mean(x * x) + eps) * weight`, with the mean along some axes."""
    return apply("rms_norm", x, weight, axis, eps)


def group_norm(
    x: Tensor, /, groups: int, weight: Tensor | None = None, bias: Tensor | None = None, *, eps: float = 1e-5
) -> Tensor:
    """Normalises each group of channels in each item of `x`, which is (batch, channels, ...).

    `weight` and `bias` have an element for each channel.
    """
    return apply("group_norm", x, groups, weight, bias, eps)


def batch_norm(
    x: Tensor,
    /,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    eps: float = 1e-5,
) -> Tensor:
    """Normalises each channel of `x`, (batch, channels, ...), by `mean` and `variance`, or else by the batch's own.

    Those, `weight` and `bias` have an element for each channel. To keep running statistics, use `standardize`.
    """
    return apply("batch_norm", x, mean, variance, weight, bias, eps)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    /,
    mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`, for operands that are (..., heads, length, features).

    Leading axes broadcast, and a head of `key` or `value` may serve several neighbouring heads of `query`. A `mask` of
    bools is true where a query may see a key. With `is_causal`, query `i` sees keys 0 to `i`. A query that sees none
    gives zeros. `scale` is by default one over the root of the number of features.
    """
    return apply("attention", query, key, value, mask, is_causal, scale)
