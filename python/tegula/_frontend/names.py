"""What a name or an attribute means. Whatever is read from outside the kernel is recorded, for the launcher to watch."""

import builtins
import inspect
from enum import Enum
from types import CellType, FunctionType, ModuleType
from typing import Any

from tegula.language import to_tensor

from .frame import Frame, Walk
from .layout import ABSENT
from .report import advised, is_ours, suggestion
from .source import names_in
from .values import Unbound, admit, describe, is_number


def look_up(frame: Frame, name: str) -> object:
    """The value of a variable, of a closure's cell, of a global or of a builtin."""
    value = frame.variables.get(name, ABSENT)
    if isinstance(value, Unbound):
        raise advised(NameError(value.message), value.advice)
    if value is not ABSENT:
        return value
    function = frame.source.fn
    value = read_outer(frame.walk, function, name)
    if value is not ABSENT:
        return _admit_outer(name, value)
    if hasattr(builtins, name):
        return getattr(builtins, name)
    if name in function.__code__.co_varnames:
        advice = "it is assigned only later, or under an `if` on constants that was not taken"
        raise advised(NameError(f"`{name}` has no value here"), advice)
    known = [*vars(builtins), *function.__globals__, *function.__code__.co_freevars, *frame.variables]
    raise advised(NameError(f"`{name}` is not defined"), suggestion(name, filter(str.isidentifier, known)))


def read_outer(walk: Walk, function: FunctionType, name: str) -> object:
    """A variable of the scopes round `function`, as it is."""
    if name in function.__code__.co_freevars and function.__closure__:
        return _read(walk, function.__closure__[function.__code__.co_freevars.index(name)], name)
    return _read(walk, function.__globals__, name)


def _read(walk: Walk, holder: dict[str, Any] | CellType, name: str) -> object:
    if isinstance(holder, CellType):
        value = ABSENT if holder == CellType() else holder.cell_contents
    else:
        value = holder.get(name, ABSENT)
    if value is not ABSENT:
        walk.globals[id(holder), name] = holder, name, value
    return value


def watch(walk: Walk, root: FunctionType) -> None:
    """Records what an ordinary function may read, itself or through `constexpr_function`s and others of its module."""
    functions = [root]
    for function in functions:
        for value in _read_all(walk, function):
            inner = inspect.unwrap(value) if isinstance(value, FunctionType) else None
            if not isinstance(inner, FunctionType) or inner in functions:
                continue
            if inner.__globals__ is function.__globals__ or hasattr(value, "_runs_while_compiling"):
                functions.append(inner)


def _read_all(walk: Walk, function: FunctionType) -> list[object]:
    """The outer variables that `function` names, and those that it may read from a module among them."""
    names = {*function.__code__.co_freevars, *names_in(function.__code__)}
    values = [read_outer(walk, function, name) for name in names]
    modules = set()
    for value in values:
        if isinstance(value, ModuleType) and not is_ours(value.__name__) and value not in modules:
            modules.add(value)
            values.extend(_read(walk, vars(value), name) for name in names)
    return values


def _admit_outer(name: str, value: object) -> object:
    if not _is_steady(value):
        kind = "class" if isinstance(value, type) else f"`{type(value).__name__}`"
        error = TypeError(f"a kernel cannot read `{name}`, a {kind}, since it could change unseen")
        raise advised(error, "pass it as an argument, or promise that it will not by wrapping it in `tl.constexpr`")
    return admit(value)


def _is_steady(value: object) -> bool:
    """Whether a value cannot change, unless its variable is assigned."""
    if isinstance(value, tuple | frozenset):
        return all(map(_is_steady, value))
    if isinstance(value, type):
        is_a_value = issubclass(value, tuple | Enum) or hasattr(value, "_from_parts")
        return is_a_value or is_ours(value.__module__) or value.__module__ == "builtins"
    if isinstance(value, int | float | str | bytes | range | Enum | ModuleType | None):
        return True
    return callable(value) or is_ours(type(value).__module__) or is_number(admit(value))


def attribute(walk: Walk, owner: object, name: str) -> object:
    """`owner.name`. A number has the attributes of a tensor, since an argument that is 1 becomes a constant."""
    try:
        value = getattr(owner, name)
    except AttributeError as error:
        if name == "value" and not isinstance(owner, ModuleType):
            return owner
        if is_number(owner) and hasattr(tensor := to_tensor(owner), name):
            return getattr(tensor, name)
        if error.name not in (name, None):
            raise
        message = f"{describe(owner)} has no attribute `{name}`" if error.obj is owner else str(error)
        raise advised(AttributeError(message), suggestion(name, dir(owner))) from None
    if isinstance(owner, ModuleType) and not is_ours(owner.__name__):
        _read(walk, vars(owner), name)
    return admit(value)
