"""PyTorch's dtypes and Tegula's."""

from __future__ import annotations

from typing import Any

import torch

import tegula

from .registry import Unsupported

NAMES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
]
DTYPES = {getattr(torch, name): getattr(tegula, name) for name in NAMES}
TORCH_DTYPES = {ours: theirs for theirs, ours in DTYPES.items()}


def dtype_of(dtype: torch.dtype) -> Any:
    """Tegula's dtype for one of PyTorch's."""
    if dtype not in DTYPES:
        raise Unsupported(f"Tegula has no {dtype}")
    return DTYPES[dtype]
