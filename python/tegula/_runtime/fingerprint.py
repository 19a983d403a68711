"""A description of kernels and constants that is the same in every run, and changes when they do.

A kernel is described by its text and by what its names stand for, so nothing is built to find its tuning record. Only
speed depends on this: a winner that no longer suits is still compiled from the kernel as it is.
"""

import enum
import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from tegula import language as tl
from tegula._frontend.function import Callee
from tegula._frontend.source import names_in
from tegula._frontend.values import admit

#: What a global must be to count. Anything else cannot be compiled into a kernel, or is a hook's changing state.
_CONSTANTS = (Callee, type, tl.constexpr, tl.dtype, enum.Enum, bool, int, float, str, tuple, type(None))


class _Unstable(Exception):
    """A value is known only by its address."""


def fingerprint(value: object) -> str | None:
    """The description of `value`, unless a part of it has none that another process would agree on."""
    try:
        return _Describer().value(value)
    except (_Unstable, RecursionError):
        return None


class _Describer:
    def __init__(self) -> None:
        #: The functions and classes so far. Each is described once, so they may refer to each other.
        self._seen: dict[int, str] = {}

    def value(self, value: Any) -> str:
        match value:
            case tl.constexpr():
                return self.value(value.value)
            case tuple() | list():
                return f"({', '.join(map(self.value, value))})"
            case dict():
                return self.value(sorted(map(self.value, value.items())))
            case set() | frozenset():
                return self.value(sorted(map(self.value, value)))
            case functools.partial():
                return self.value((value.func, value.args, value.keywords))
            case CodeType():
                return self.value((value.co_code, value.co_names, value.co_consts))
            case Callee() | FunctionType() | type():
                return self._definition(value)
        text = repr(value)
        if " at 0x" in text and not isinstance(value, str):
            raise _Unstable
        return text

    def _definition(self, value: Callee | FunctionType | type) -> str:
        name = value.__qualname__
        if id(value) in self._seen:
            return self._seen[id(value)]
        self._seen[id(value)] = f"{name}#{len(self._seen)}"
        if isinstance(value, type):
            return self.value((name, [each for each in vars(value).values() if _is_compiled(each)]))
        function = value.source.fn if isinstance(value, Callee) else inspect.unwrap(value)
        if not isinstance(function, FunctionType):
            return name
        body = value.source.text if isinstance(value, Callee) else function.__code__
        return self.value((name, body, function.__defaults__, list(_references(function))))


def _references(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The constants and functions that it names: in its closure, its module, or a module that it names."""
    names = list(dict.fromkeys(names_in(function.__code__)))
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            closure[name] = cell.cell_contents
        except ValueError:
            continue  # It has not been assigned yet.
    scopes = [closure, function.__globals__]
    for scope in scopes:
        for name in closure if scope is closure else filter(scope.__contains__, names):
            value = scope[name]
            if isinstance(value, ModuleType) and not any(vars(value) is other for other in scopes):
                scopes.append(vars(value))
            elif _is_constant(value, function):
                yield name, value


def _is_constant(value: object, user: FunctionType) -> bool:
    """A plain function of another module does not count, or the description would take in whole libraries."""
    if isinstance(value, FunctionType):
        return value.__globals__ is user.__globals__ or _is_compiled(value)
    if isinstance(value, tuple):
        return all(_is_constant(item, user) for item in value)
    return isinstance(value, _CONSTANTS) or isinstance(admit(value), _CONSTANTS)


def _is_compiled(value: object) -> bool:
    """Whether it is a jitted function or a `constexpr_function`."""
    return isinstance(value, Callee) or isinstance(value, FunctionType) and "_runs_while_compiling" in vars(value)
