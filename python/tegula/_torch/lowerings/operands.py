"""PyTorch's rules for the types that an op works in."""

import functools
from typing import Any

import torch

import tegula
from tegula import Tensor

from ..registry import Unsupported, context
from ..types import TORCH_DTYPES, dtype_of

Operand = Tensor | bool | int | float


def converted(operand: Operand, dtype: Any) -> Tensor:
    """A tensor of `dtype`. An integer that is out of range wraps."""
    if isinstance(operand, Tensor):
        return operand if operand.dtype == dtype else tegula.astype(operand, dtype)
    if isinstance(operand, complex):
        raise Unsupported("Tegula has no complex numbers")
    if isinstance(operand, float) or dtype.kind == "f":
        exact = tegula.full((), float(operand), dtype=tegula.float64, device=context().device)
    else:
        exact = tegula.full((), (operand + 2**63) % 2**64 - 2**63, dtype=tegula.int64, device=context().device)
    return converted(exact, dtype)


def working(dtype: Any) -> Any:
    """16-bit floats are worked on as float32, so that an op of several steps rounds once."""
    return tegula.float32 if dtype.kind == "f" and dtype.itemsize == 2 else dtype


def promoted(*operands: Operand) -> list[Tensor]:
    """The operands of an op that works in the type of its result."""
    dtype = context().dtype
    rounded = (converted(operand, dtype) if isinstance(operand, Tensor) else operand for operand in operands)
    return [converted(operand, working(dtype)) for operand in rounded]


def common_dtype(first: Operand, second: Operand) -> Any:
    """The type in which two operands are compared."""
    return dtype_of(torch.result_type(*map(_specimen, (first, second))))


def _specimen(operand: Operand) -> Any:
    return _tensor_like(operand.dtype, min(operand.ndim, 1)) if isinstance(operand, Tensor) else operand


@functools.cache
def _tensor_like(dtype: Any, rank: int) -> Any:
    return torch.empty((0,) * rank, dtype=TORCH_DTYPES[dtype], device="cpu")
