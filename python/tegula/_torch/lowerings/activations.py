"""Activations, softmax and attention."""

from typing import Any

import torch

import tegula

from ..._tensor._base import Tensor, apply, apply_all
from ..adjoints import pull_back
from ..registry import Unsupported, lowers
from ..types import dtype_of

aten = torch.ops.aten

lowers(aten.leaky_relu.default)(tegula.leaky_relu)
lowers(aten.silu.default)(tegula.silu)
lowers(aten.gelu.default)(tegula.gelu)
lowers(aten.softplus.default)(tegula.softplus)
lowers(aten.hardtanh.default)(tegula.hardtanh)


@lowers(aten.elu.default)
def elu(x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    return tegula.elu(x, alpha, scale=scale, input_scale=input_scale)


@lowers(aten.gelu_backward.default)
def gelu_backward(cotangent: Tensor, x: Tensor, **options: Any) -> Tensor:
    return pull_back(lambda x: tegula.gelu(x, **options), [x], cotangent)[0]


@lowers(aten.silu_backward.default)
def silu_backward(cotangent: Tensor, x: Tensor) -> Tensor:
    return pull_back(tegula.silu, [x], cotangent)[0]


def along_rows(op: str, x: Tensor, axis: int, dtype: torch.dtype | None) -> Tensor:
    """PyTorch takes a tensor of no dimensions as a row of one."""
    rows = tegula.reshape(x if dtype is None else tegula.astype(x, dtype_of(dtype)), x.shape or (1,))
    return tegula.reshape(apply(op, rows, axis), x.shape)


@lowers(aten._softmax.default)
def softmax(x: Tensor, axis: int, widens: bool) -> Tensor:
    return along_rows("softmax", x, axis, torch.float32 if widens else None)


@lowers(aten._log_softmax.default)
def log_softmax(x: Tensor, axis: int, widens: bool) -> Tensor:
    return along_rows("log_softmax", x, axis, torch.float32 if widens else None)


@lowers(aten._safe_softmax.default)
def safe_softmax(x: Tensor, axis: int, dtype: torch.dtype | None) -> Tensor:
    return along_rows("safe_softmax", x, axis, dtype)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    if dropout:
        raise Unsupported("attention with dropout")
    return apply_all("attention_with_logsumexp", query, key, value, attn_mask, is_causal, scale)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def attention_backward(
    cotangent: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    logsumexp: Tensor,
    dropout: float,
    is_causal: bool,
    **options: Any,
) -> list[Tensor]:
    def forward(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return attention(query, key, value, dropout, is_causal, **options)[0]

    return pull_back(forward, [query, key, value], cotangent)
