"""Vectors. They are kept on the host, and go to the device once for each solve."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._checking import whole
from ..amg._checking import Array
from . import _arrays
from ._config import Resources
from ._handles import Handle, Mode, state_of


@dataclass
class VectorState:
    mode: Mode
    #: In float64 whatever the mode, so that a residual is that of the system which was uploaded.
    values: Array = field(default_factory=lambda: np.zeros(0))
    block: int = 1


class Vector(Handle[VectorState]):
    """A right-hand side or a solution. Its sizes count blocks."""

    def create(self, rsrc: Resources, mode: str = "dDDI") -> Self:
        """An empty vector."""
        state_of("rsrc", rsrc, Resources)
        self._held = VectorState(Mode(mode))
        return self

    def upload(self, data: object, block_dim: int = 1) -> Self:
        """Copies an array of floats, from the host or from a GPU."""
        state, block, values = self._state, whole("block_dim", block_dim), _arrays.values("data", data)
        if len(values) % block:
            raise ValueError(f"data has {len(values)} values, which is no multiple of the block_dim {block}")
        state.values, state.block = values, block
        return self

    def upload_raw(self, ptr: int | ctypes.c_void_p, n: int, block_dim: int = 1) -> Self:
        """Copies `n` blocks of the mode's type from an address."""
        length = whole("n", n, 0) * whole("block_dim", block_dim)
        return self.upload(_arrays.at_address(ptr, length, self._state.mode.dtype), block_dim)

    def download(self, data: Any = None) -> Any:
        """Fills `data` and gives it, or else gives a new array of the mode's type."""
        state = self._state
        if data is None:
            return state.values.astype(state.mode.dtype)
        _arrays.fill(data, state.values)
        return data

    def download_raw(self, ptr: int | ctypes.c_void_p) -> None:
        """Writes the values to an address, in the mode's type."""
        self.download(_arrays.at_address(ptr, len(self._state.values), self._state.mode.dtype))

    def set_zero(self, n: int | None = None, block_dim: int | None = None) -> None:
        """Makes it `n` blocks of zeros. By default it keeps its sizes."""
        state, (blocks, block) = self._state, self.get_size()
        block = block if block_dim is None else whole("block_dim", block_dim)
        state.values, state.block = np.zeros((blocks if n is None else whole("n", n, 0)) * block), block

    def get_size(self) -> tuple[int, int]:
        """The number of blocks, and the values in each."""
        return len(self._state.values) // self._state.block, self._state.block
