"""The table from an op's name, a device and a layout to what does the work."""

from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any, Literal, TypeVar

from tegula import _native

from ._base import Device, Tensor, call

__all__ = ["Registration", "call", "register"]

_Layout = Literal["strided", "csr"]
_Gradient = TypeVar("_Gradient", bound=Callable[..., Tensor | Sequence[Tensor | None]])


class Registration:
    """A user's entry of the table. `register` makes one. Calling it calls its op, through the table."""

    def __init__(self, name: str, device: Device | None, layout: _Layout, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"register: needs a function, not {function!r}")
        update_wrapper(self, function, updated=())
        self._name, self._enter = name, partial(_native.Registration, name, device, layout, function)
        self._entry: _native.Registration | None = self._enter(None)

    def __call__(self, *arguments: object) -> Any:
        return call(self._name, *arguments)

    def gradient(self, function: _Gradient) -> _Gradient:
        """Decorates its gradient, `function(cotangent, result, *arguments)`.

        That gives a cotangent or None for each tensor among the arguments, in order.
        """
        if self._entry is None:
            raise ValueError(f"this kernel for `{self._name}` has been removed")
        without, self._entry = self._entry, self._enter(function)
        without.remove()
        return function

    def remove(self) -> None:
        """Gives its place back to the entry that it replaced."""
        if self._entry is not None:
            self._entry.remove()
        self._entry = None


def register(
    name: str, *, device: Device | None = None, layout: _Layout = "strided"
) -> Callable[[Callable[..., Any]], Registration]:
    """Has a function do the op of this name, which may be a new one, on one kind of device or else on all.

    The function gets all the op's arguments by position, and usually launches a `jit` kernel. It returns the result, or
    `NotImplemented` to leave the call to the entry that it has replaced. If it calls the op itself, it gets that entry
    too. With no `gradient` of its own, it has that of the entry that it has replaced, or else of the ops that it uses.
    """
    if not isinstance(name, str):
        raise TypeError('register: needs the name of an op, as in `@tegula.register("exp")`')
    return partial(Registration, name, device, layout)
