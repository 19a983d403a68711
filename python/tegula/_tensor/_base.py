"""What the modules of ops share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tegula._native import Csr, DType, Tensor, call

__all__ = ["Axes", "Csr", "DType", "Device", "Number", "Operand", "Shape", "Tensor", "apply", "apply_all", "call"]

Number: TypeAlias = bool | int | float

#: A number takes the type of the tensors beside it, and a NumPy array is copied to their device.
Operand: TypeAlias = Tensor | Number | np.ndarray[Any, Any] | np.generic

Axes: TypeAlias = int | Sequence[int]
Shape: TypeAlias = int | Sequence[int]

#: `cpu`, `sim`, `cuda` or `cuda:N`.
Device: TypeAlias = str

#: Calls an op that gives one tensor, by its name and with all its arguments.
apply: Callable[..., Tensor] = call

#: The same, for an op that gives several.
apply_all: Callable[..., tuple[Tensor, ...]] = call
