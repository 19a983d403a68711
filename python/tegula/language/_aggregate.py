"""Classes whose instances a kernel can hold."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar, dataclass_transform

from tegula._frontend.source import says_constexpr

from ._constexpr import constexpr
from ._tensor import tensor, to_tensor

_Value = TypeVar("_Value")

#: Marks an instance whose `__init__` has not returned yet.
_UNFINISHED = "_is_unfinished"


@dataclass_transform(eq_default=False)
def aggregate(cls: type[_Value]) -> type[_Value]:
    """Makes a class of annotated fields into an immutable value, which loops carry and functions take and return.

    A field holds a tensor, a `constexpr`, a tuple or another aggregate. Methods are `jit` functions or
    `constexpr_function`s. A class with no `__init__` takes its fields in order, or by name.
    """
    fields: dict[str, object] = {}
    for base in reversed(cls.__mro__[:-1]):
        if base is not cls and "_annotations" not in vars(base):
            raise TypeError(f"`{cls.__name__}` can derive only from aggregates, and `{base.__name__}` is not one")
        fields |= inspect.get_annotations(base)
    initialise = vars(cls).get("__init__", _fill)

    def __init__(self: Any, *args: object, **keywords: object) -> None:
        is_outermost = _UNFINISHED not in vars(self)
        vars(self)[_UNFINISHED] = True
        initialise(self, *args, **keywords)
        for name in fields.keys() - vars(self).keys():
            raise TypeError(f"`{cls.__name__}.__init__` does not set `{name}`")
        if is_outermost:
            del vars(self)[_UNFINISHED]

    members = {"__init__": __init__, "__setattr__": _set, "_parts": _parts, "_from_parts": _from_parts}
    for name, member in (members | {"_annotations": fields, "_runs_while_compiling": True}).items():
        setattr(cls, name, member)
    return cls


def aggregate_replace(instance: _Value, **changes: object) -> _Value:
    """A copy of an aggregate, with new values for some fields."""
    if not hasattr(instance, "_annotations"):
        raise TypeError(f"`aggregate_replace` takes an aggregate, not a `{type(instance).__name__}`")
    copy = object.__new__(type(instance))
    vars(copy).update(vars(instance), **{name: _field(instance, name, value) for name, value in changes.items()})
    return copy


def _fill(self: Any, *args: object, **keywords: object) -> None:
    cls, names = type(self), list(self._annotations)
    if len(args) > len(names):
        raise TypeError(f"`{cls.__name__}` has {len(names)} fields, and gets {len(args)} values")
    for name in keywords.keys() & names[: len(args)]:
        raise TypeError(f"`{cls.__name__}` gets two values for `{name}`")
    defaults = {name: getattr(cls, name) for name in names if hasattr(cls, name)}
    values = defaults | dict(zip(names, args, strict=False)) | keywords
    for name, value in values.items():
        setattr(self, name, value)
    for name in names:
        if name not in values:
            raise TypeError(f"`{cls.__name__}` needs a value for `{name}`")


def _set(self: Any, name: str, value: object) -> None:
    if _UNFINISHED not in vars(self):
        raise AttributeError(f"a `{type(self).__name__}` cannot be changed; `aggregate_replace` makes a new one")
    vars(self)[name] = _field(self, name, value)


def _field(self: Any, name: str, value: object) -> object:
    """`value` as the field holds it."""
    owner = type(self).__name__
    if name not in self._annotations:
        raise AttributeError(f"`{owner}` has no field `{name}`")
    annotation = self._annotations[name]
    value = value.value if isinstance(value, constexpr) else value
    if says_constexpr(annotation, {}):
        if isinstance(value, tensor):
            raise TypeError(f"`{owner}.{name}` is a `constexpr`, and this value is known only at run time")
        return constexpr(value)
    return to_tensor(value) if annotation is tensor or str(annotation).rpartition(".")[2] == "tensor" else value


def _parts(self: Any) -> tuple[object, ...]:
    values = (vars(self)[name] for name in self._annotations)
    return tuple(value.value if isinstance(value, constexpr) else value for value in values)


def _from_parts(self: Any, parts: tuple[object, ...]) -> object:
    return aggregate_replace(self, **dict(zip(self._annotations, parts, strict=True)))
