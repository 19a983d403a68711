"""The fused op that `nn.TransformerEncoderLayer` calls for inference."""

import math

import torch

import tegula
from tegula import Tensor

from ..registry import Unsupported, lowers

aten = torch.ops.aten

PADDING = 1
"""The kind of mask that has a row of keys for each batch. The others broadcast against the scores as they are."""


def self_attention(packed: Tensor, heads: int, mask: Tensor | None) -> Tensor:
    """Of queries, keys and values that lie side by side. A mask hides a key where it is not 0, even if it is floats."""
    batch, length, width = *packed.shape[:2], packed.shape[2] // 3
    parts = tegula.permute_dims(tegula.reshape(packed, (batch, length, 3, heads, width // heads)), (2, 0, 3, 1, 4))
    scores = parts[0] @ parts[1].mT / math.sqrt(width // heads)
    if mask is not None:
        scores = tegula.where(tegula.astype(mask, tegula.bool), -math.inf, scores)
    return tegula.reshape(tegula.moveaxis(tegula.softmax(scores) @ parts[2], 1, 2), (batch, length, width))


@lowers(aten._transformer_encoder_layer_fwd.default)
def encoder_layer(
    x: Tensor,
    _width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    uses_gelu: bool,
    normalises_first: bool,
    eps: float,
    first_scale: Tensor,
    first_shift: Tensor,
    second_scale: Tensor,
    second_shift: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None,
    mask_kind: int | None,
) -> Tensor:
    if x.dtype != in_weight.dtype:
        raise Unsupported("the input and the weights differ in type")
    if mask is not None and mask_kind == PADDING:
        mask = mask[:, None, None]

    def attend(x: Tensor) -> Tensor:
        return tegula.linear(self_attention(tegula.linear(x, in_weight, in_bias), heads, mask), out_weight, out_bias)

    def feed(x: Tensor) -> Tensor:
        hidden = tegula.linear(x, up_weight, up_bias)
        return tegula.linear(tegula.gelu(hidden) if uses_gelu else tegula.relu(hidden), down_weight, down_bias)

    for block, scale, shift in (attend, first_scale, first_shift), (feed, second_scale, second_shift):
        if normalises_first:
            x = x + block(tegula.layer_norm(x, scale, shift, eps=eps))
        else:
            x = tegula.layer_norm(x + block(x), scale, shift, eps=eps)
    return x
