"""A function that a kernel can call."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from . import trace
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
        self.__globals__ = self.source.fn.__globals__

    def __call__(self, *args: object, **keywords: object) -> Any:
        if not trace.is_tracing():
            name = self.source.name
            raise RuntimeError(f"`{name}` can be called only in a kernel; launch it as `{name}[grid](...)`")
        caller = innermost()
        caller.walk.expand()
        return run(Frame(caller.walk, self.source, _bind(self.source, args, keywords), caller))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """It is a method of an aggregate. In any other class it stays a kernel."""
        return MethodType(self, instance) if is_structure(instance) else self


def run(frame: Frame) -> object:
    """Builds the body of a frame's function, and gives what it returns."""
    # Imported when the first kernel is built, to keep `import tegula` quick.
    from .statements import body

    return body(frame)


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
