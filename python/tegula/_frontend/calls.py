"""What may be called in a kernel, and what Python's builtins mean there."""

import builtins
import inspect
from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

import tegula.language as tl
from tegula.language import tensor

from .frame import EXPANSIONS, Walk, innermost
from .layout import ABSENT
from .names import attribute, watch
from .operators import conjunction, disjunction
from .report import advised, is_ours, suggestion
from .values import admit, describe, is_constant, truth


def call(walk: Walk, function: Any, args: list[object], keywords: dict[str, object], is_global: bool) -> object:
    """Calls a function. `is_global` says that the kernel names it directly, and not as a `constexpr`."""
    if vars(builtins).get(getattr(function, "__name__", ""), ABSENT) is function:
        if function not in _BUILTINS:
            raise NotImplementedError(f"Python's `{function.__name__}` is not supported in a kernel")
        function = _BUILTINS[function]
    else:
        _vet(walk, function, is_global, (*args, *keywords.values()))
    try:
        return admit(function(*args, **keywords))
    except TypeError as error:
        raise advised(error, _misspelt_keyword(function, keywords, error)) from None


def _vet(walk: Walk, function: Any, is_global: bool, arguments: tuple[object, ...]) -> None:
    """Refuses a function that is not written for a kernel, unless it only computes constants."""
    if not callable(function):
        raise TypeError(f"{describe(function)} cannot be called")
    function = function.func if isinstance(function, partial) else function
    function = function.__func__ if isinstance(function, MethodType) else function
    if _is_native(function):
        return
    name, is_python = getattr(function, "__name__", type(function).__name__), isinstance(function, FunctionType)
    if not hasattr(function, "_runs_while_compiling"):
        if is_python and (is_global or not is_constant(arguments)):
            advice = "decorate it with `@jit`, or with `@constexpr_function` if it computes a constant from constants"
            raise advised(TypeError(f"`{name}` is an ordinary Python function, which a kernel cannot call"), advice)
        if not is_constant(arguments):
            error = TypeError(f"`{name}` is ordinary Python, and in a kernel takes only constants")
            raise advised(error, f"use `tl.{name}`" if hasattr(tl, name) else None)
    if is_python and isinstance(inner := inspect.unwrap(function), FunctionType):
        watch(walk, inner)


def _is_native(function: object) -> bool:
    """Whether it is of the language, is jitted, or makes a named tuple."""
    if isinstance(function, FunctionType):
        return is_ours(function.__module__) or function.__module__ == "collections"
    if isinstance(function, type):
        return is_ours(function.__module__) or issubclass(function, tuple)
    return any(is_ours(kind.__module__) for kind in type(function).__mro__)


def _misspelt_keyword(function: Any, keywords: dict[str, object], error: TypeError) -> str | None:
    for keyword in keywords:
        if f"unexpected keyword argument '{keyword}'" in str(error):
            return suggestion(keyword, inspect.signature(getattr(function, "fn", function)).parameters)
    return None


def elements(value: Any) -> tuple[object, ...]:
    """The items of something that is iterated over while the kernel is built."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, tl.range | tl.static_range):
        value = value._constant()
    if isinstance(value, tensor) or not hasattr(value, "__len__"):
        raise TypeError(f"{describe(value)} is not a tuple, so it cannot be unpacked or iterated over")
    if isinstance(value, range) and value[EXPANSIONS:]:
        raise ValueError(f"the limit of {EXPANSIONS} unrolled iterations is exceeded")
    return tuple(map(admit, value))


def _extreme(python: Callable[..., object], name: str) -> Callable[..., object]:
    """`min` or `max`."""

    def extreme(*args: Any, **keywords: object) -> object:
        values = elements(args[0]) if len(args) == 1 and not isinstance(args[0], tensor) else args
        if is_constant(values):
            return python(values, **keywords)
        if len(values) == 1 and isinstance(args[0], tensor):
            error = TypeError(f"Python's `{python.__name__}` takes two values or more")
            raise advised(error, f"`tl.{python.__name__}` reduces a tile")
        return reduce(partial(getattr(tl, name), **keywords), values)

    return extreme


def _of_constants(python: Callable[..., object], advice: str | None = None) -> Callable[..., object]:
    def checked(*args: object, **keywords: object) -> object:
        for value in args:
            if not is_constant(value):
                message = f"Python's `{python.__name__}` takes only constants, and this is {describe(value)}"
                raise advised(TypeError(message), advice)
        return python(*args, **keywords)

    return checked


def _getattr(owner: object, name: str, default: object = ABSENT) -> object:
    return attribute(innermost().walk, owner, name) if default is ABSENT or hasattr(owner, name) else default


def _isinstance(value: object, kinds: Any) -> bool:
    return isinstance(value, kinds) or (isinstance(value, tuple) and issubclass(list, kinds))


def _print(*args: Any, **keywords: Any) -> None:
    if not (args and isinstance(args[0], str)):
        args = ("", *args)
    tl.device_print(*args, **keywords)


def _truth(value: object = False) -> object:
    return truth(value) if isinstance(value, tensor) else bool(value)


_BUILTINS: dict[Any, Callable[..., object]] = {
    abs: lambda value: tl.abs(value) if isinstance(value, tensor) else abs(value),
    all: lambda values: _truth(conjunction(elements(values))),
    any: lambda values: _truth(disjunction(elements(values))),
    bool: _truth,
    enumerate: lambda values, start=0: tuple(enumerate(elements(values), start)),
    float: _of_constants(float, "convert a tensor with `.to(tl.float32)`"),
    getattr: _getattr,
    hasattr: hasattr,
    int: _of_constants(int, "convert a tensor with `.to(tl.int32)`"),
    isinstance: _isinstance,
    len: lambda value: len(elements(value) if isinstance(value, tl.range | tl.static_range) else value),
    list: lambda values=(): tuple(elements(values)),
    max: _extreme(max, "maximum"),
    min: _extreme(min, "minimum"),
    print: _print,
    range: tl.range,
    reversed: lambda values: elements(values)[::-1],
    slice: slice,
    sum: lambda values, start=0: sum(elements(values), start),  # type: ignore[arg-type]
    tuple: lambda values=(): tuple(elements(values)),
    type: lambda value: type(value),
    zip: lambda *values, strict=False: tuple(zip(*map(elements, values), strict=strict)),
    **{python: _of_constants(python) for python in (callable, divmod, pow, repr, round, sorted, str)},
}

# So that a call with the wrong arguments names what the user wrote.
for _python, _ours in _BUILTINS.items():
    if isinstance(_ours, FunctionType):
        _ours.__qualname__ = _python.__name__
