"""Keeping a launch's arguments as they were given, while a tuner runs the kernel and its hooks on them."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any

from tegula._native import Snapshot, Tensor
from tegula.tools.tensor_descriptor import TensorDescriptor


class SavedArrays(ExitStack):
    """Leaving it, in any way, restores all that it has saved."""

    def __init__(self, arguments: Mapping[str, object], gpu: int | None) -> None:
        super().__init__()
        self._arguments, self._gpu = arguments, gpu
        self._snapshots: dict[str, Snapshot] = {}

    def save(self, names: Iterable[str]) -> list[Snapshot]:
        """Saves the arrays that these parameters have, unless that has been done, and gives their snapshots."""
        return [self._snapshot(name) for name in names]

    def save_all(self) -> None:
        """Saves every array, since a hook may write to any."""
        self.save(self._arguments)

    def _snapshot(self, name: str) -> Snapshot:
        if name not in self._snapshots:
            self._snapshots[name] = Snapshot(self._arguments.get(name), self._gpu)
            self.callback(self._snapshots[name].restore)
        return self._snapshots[name]


def unshared(value: Any) -> Any:
    """`value`, with a copy of each descriptor in it. The arrays stay the same."""
    if type(value) in (tuple, list):
        return type(value)(map(unshared, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(unshared, value))
    if isinstance(value, TensorDescriptor):
        value = copy.copy(value)
        value.block_shape = list(value.block_shape)
    return value


def tensors_in(value: object) -> list[Tensor]:
    """Each of Tegula's own tensors in `value`."""
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    if isinstance(value, TensorDescriptor):
        return tensors_in(value.base)
    return [value] if isinstance(value, Tensor) else []


def zero(value: Any) -> None:
    """Zeroes the elements of each array in `value`, and none of the gaps between them."""
    if isinstance(value, tuple | list):
        for item in value:
            zero(item)
    elif isinstance(value, TensorDescriptor):
        zero(value.base)
    elif isinstance(value, Tensor):
        value[...] = 0
    elif hasattr(value, "zero_"):
        value.detach().zero_()
    elif hasattr(value, "fill"):
        value.fill(0)
    elif hasattr(value, "__dlpack__"):
        import numpy

        numpy.from_dlpack(value).fill(0)
    elif value is not None:
        raise TypeError(f"`reset_to_zero` cannot zero a value of type `{type(value).__name__}`")
