"""Builds the module of one specialisation of a kernel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tegula._native import Builder, Location, Module, Value
from tegula.language import dtype, tensor
from tegula.language._tensor import constant

from . import trace
from .frame import Frame, Global, Walk
from .function import Callee, run
from .report import Placed
from .structure import parts_of, rebuild
from .values import admit


@dataclass(frozen=True)
class Parameter:
    """A number or a pointer that the kernel gets at run time, and what it is a multiple of: in bytes, for a pointer."""

    dtype: dtype
    divisor: int = 1
    #: The integer that it is, if that is known. The kernel then has a constant of the same type.
    value: int | None = None


class Built(NamedTuple):
    """A kernel's module, which is right for as long as the variables that it read from outside keep their values."""

    module: Module
    globals: list[Global]


def build(
    callee: Callee,
    arguments: Mapping[str, object],
    *,
    capability: int | None = None,
    debug: bool = False,
    fuses: bool = True,
) -> Built:
    """Builds a kernel. Each argument is a `Parameter`, a constant, or a tuple or structure of those.

    The kernel's parameters are the `Parameter`s, depth first.
    """
    source = callee.source
    parameters = [(each.dtype.ir, each.divisor) for value in arguments.values() for each in _parameters(value)]
    builder = Builder(source.name, parameters, Location(source.file, source.tree.lineno, source.tree.col_offset + 1))
    walk, handles = Walk(builder), iter(builder.arguments(builder.region))
    try:
        with trace.tracing(trace.Trace(builder, capability, debug, fuses)):
            variables = {name: admit(_received(value, handles)) for name, value in arguments.items()}
            run(Frame(walk, source, variables))
    except Placed as placed:
        error = placed.error
    else:
        return Built(builder.finish(), list(walk.globals.values()))
    raise error


def _parameters(value: object) -> Iterator[Parameter]:
    if isinstance(value, Parameter):
        yield value
    for part in parts_of(value) or ():
        yield from _parameters(part)


def _received(value: object, handles: Iterator[Value]) -> object:
    """An argument as the kernel sees it."""
    if isinstance(value, Parameter):
        given = tensor(next(handles), value.dtype)
        return given if value.value is None else constant(value.value, value.dtype)
    if not any(_parameters(value)):
        return value
    return rebuild(value, [_received(part, handles) for part in parts_of(value) or ()])
