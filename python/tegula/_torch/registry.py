"""The table of lowerings, and what a lowering may ask about the node that it is lowering.

A lowering takes an ATen overload's own arguments, with tensors of Tegula's for tensors and plain numbers for symbolic
ones. Every positional argument of the schema is passed by position, defaults included; a keyword-only one is passed
if the call gave it. The back end casts each result to the dtype that PyTorch expects.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from .._tensor._base import Tensor

Lowering = TypeVar("Lowering", bound=Callable[..., Any])

LOWERINGS: dict[Any, Callable[..., Any]] = {}


class Unsupported(Exception):
    """Raised by a lowering, with the reason, to leave its node to PyTorch."""


def lowers(*overloads: Any) -> Callable[[Lowering], Lowering]:
    """Makes a function the lowering of each of `overloads`, which are then no longer decomposed."""

    def register(lowering: Lowering) -> Lowering:
        for overload in overloads:
            if overload in LOWERINGS:
                raise ValueError(f"{overload} already has a lowering")
            LOWERINGS[overload] = lowering
        return lowering

    return register


class Context(Protocol):
    """The node that is being lowered."""

    @property
    def device(self) -> str:
        """Where new tensors go."""

    @property
    def dtype(self) -> Any:
        """The dtype of the first result."""

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape of each result."""

    def seed(self) -> Tensor:
        """An int64 of no dimensions, drawn from PyTorch's generator for each run. Each call gives another."""

    def layout(self, position: int) -> tuple[tuple[int, ...], int]:
        """The strides and the storage offset that PyTorch gives an argument. Tegula's tensor may have others."""


CONTEXT: ContextVar[Context] = ContextVar("lowering")


def context() -> Context:
    """The node that is being lowered."""
    return CONTEXT.get()
