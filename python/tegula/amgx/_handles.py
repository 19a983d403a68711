"""What all of pyamgx's objects share: they are empty until `create`, and again after `destroy`."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from .._native import copy_array
from ..errors import Error
from ._errors import AMGXError

State = TypeVar("State")


class Handle(Generic[State]):
    _held: State | None = None

    @property
    def _state(self) -> State:
        if self._held is None:
            raise AMGXError(f"this {type(self).__name__} has not been created, or has been destroyed")
        return self._held

    def destroy(self) -> None:
        """Lets go of its memory. What was made from it goes on working, so the order does not matter."""
        self._held = None


def state_of(name: str, value: object, kind: type[Handle[State]]) -> State:
    """What an argument holds."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value._state


@dataclass(frozen=True)
class Mode:
    """The letters for the place, and for the types of vectors, of matrices and of indices."""

    name: str

    def __post_init__(self) -> None:
        if isinstance(self.name, str) and re.fullmatch("[hd][ZC][ZC]I", self.name):
            raise AMGXError(f"the mode {self.name} is complex, which is not supported")
        if not isinstance(self.name, str) or not re.fullmatch("[hd](DD|DF|FF)I", self.name):
            raise AMGXError(f"there is no mode {self.name!r}; there are dDDI, dDFI, dFFI, hDDI, hDFI and hFFI")

    @property
    def is_single(self) -> bool:
        return self.name[1] == "F"

    @property
    def dtype(self) -> np.dtype[np.floating]:
        """That of vectors."""
        return np.dtype(np.float32 if self.is_single else np.float64)

    def device(self) -> str:
        if asked := os.environ.get("TEGULA_DEVICE"):
            # Only the kernels of users are interpreted.
            return "cpu" if asked == "interp" else asked
        return "cuda" if self.name[0] == "d" and has_cuda() else "cpu"


@functools.cache
def has_cuda() -> bool:
    try:
        copy_array(np.zeros(1), "cuda")
    except Error:
        return False
    return True
