"""Writing to another library's array on a GPU."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import language as tl
from .._native import copy_array
from .._runtime.helpers import cdiv
from .._runtime.jit import jit
from ..amg._checking import Array

_BLOCK = 1024


@jit
def _copy(source: Any, target: Any, length: Any, stride: Any, BLOCK: tl.constexpr) -> None:
    index = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)  # type: ignore[arg-type]
    is_inside = index < length
    tl.store(target + index * stride, tl.load(source + index, is_inside), is_inside)


def write(target: object, source: Array, stride: int) -> None:
    """The values are there when this returns."""
    tensor = copy_array(source, "cuda")
    # A launch does not mix tensors with other arrays, so this one goes as any library's would.
    staged = SimpleNamespace(__dlpack__=tensor.__dlpack__, __dlpack_device__=tensor.__dlpack_device__)
    _copy[(cdiv(len(source), _BLOCK),)](staged, target, len(source), stride, _BLOCK)
    # A read waits for the kernel.
    np.asarray(copy_array(target, "cpu"))
