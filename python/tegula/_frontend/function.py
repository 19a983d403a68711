"""A function that a kernel can call."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from . import statements, trace
from .frame import Frame, Variables, innermost
from .source import Source
from .structure import is_structure
from .values import admit


class Callee:
    """A jitted function. Calling it while a kernel is built inlines its body."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        self.source = Source(fn)
        self.fn = fn
        self.__name__, self.__qualname__ = self.source.name, self.source.fn.__qualname__
        self.__module__, self.__doc__ = fn.__module__, fn.__doc__

    def __call__(self, *args: object, **keywords: object) -> Any:
        source = self.source
        if not trace.is_tracing():
            raise RuntimeError(
                f"`{source.name}` can be called only in a kernel; launch it as `{source.name}[grid](...)`"
            )
        caller = innermost()
        caller.walk.expand()
        return statements.run(Frame(caller.walk, source, _bind(source, args, keywords), caller))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """It is a method of an aggregate. In any other class it stays a kernel."""
        return MethodType(self, instance) if is_structure(instance) else self


def _bind(source: Source, args: tuple[object, ...], keywords: dict[str, object]) -> Variables:
    if source.tree.args.kwarg:
        raise NotImplementedError(f"`{source.name}` has a `**` parameter, which is not supported in a kernel")
    for keyword in keywords.keys() - source.signature.parameters.keys():
        raise TypeError(f"`{source.name}` got an unexpected keyword argument '{keyword}'")
    try:
        bound = source.signature.bind(*args, **keywords)
    except TypeError as error:
        raise TypeError(f"`{source.name}({', '.join(source.signature.parameters)})`: {error}") from None
    bound.apply_defaults()
    return {name: admit(value) for name, value in bound.arguments.items()}
