"""Tensor descriptors that are made on the host."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

__all__ = ["TensorDescriptor"]


@dataclass
class TensorDescriptor:
    """An array with its shape and strides, which a kernel loads and stores a block at a time.

    The kernel gets a `tl.tensor_descriptor`. `base` is any array that a launch takes. `strides` count elements: the
    last must be 1, and the others multiples of 16 bytes, as must the address. `padding`, which is `"zero"` or `"nan"`,
    is what a load gives outside the shape. The fields may be changed between launches, as the `pre_hook` of a tuner's
    configuration does with `block_shape`.
    """

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]
    block_shape: Sequence[int]
    padding: str = "zero"
    round_f32_to_tf32: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.shape) == len(self.strides) == len(self.block_shape):
            raise ValueError(
                f"a descriptor needs a size, a stride and a block size for each axis, but has the shape "
                f"{list(self.shape)}, the strides {list(self.strides)} and the block shape {list(self.block_shape)}"
            )
        if self.padding not in ("zero", "nan"):
            raise ValueError(f"`padding` must be 'zero' or 'nan', not {self.padding!r}")
        if self.round_f32_to_tf32:
            raise NotImplementedError("`round_f32_to_tf32` is not supported")

    @classmethod
    def from_tensor(
        cls, tensor: Any, block_shape: Sequence[int], padding: str = "zero", round_f32_to_tf32: bool = False
    ) -> TensorDescriptor:
        """Describes the whole of a PyTorch tensor, or of an array with NumPy's attributes."""
        if hasattr(tensor, "stride"):
            strides = tensor.stride()
        else:
            strides = tuple(stride // tensor.itemsize for stride in tensor.strides)
        return cls(tensor, tensor.shape, strides, block_shape, padding, round_f32_to_tf32)
