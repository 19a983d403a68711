"""Applies the lowerings of a region's nodes to stand-ins for its inputs."""

import functools
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import fx

import tegula

from .layouts import Symbols
from .nodes import name_of, value_of, values_in
from .registry import CONTEXT, LOWERINGS, Unsupported
from .types import DTYPES


class Refused(Exception):
    """A node must run in PyTorch after all."""

    def __init__(self, node: fx.Node, reason: str) -> None:
        self.node, self.reason = node, reason


class Step(NamedTuple):
    """A node, with all that is the same in every trace worked out."""

    node: fx.Node
    function: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    dtypes: list[Any]

    @classmethod
    def of(cls, node: fx.Node) -> "Step":
        if node.target not in LOWERINGS:
            return cls(node, node.target, node.args, node.kwargs, [])
        keywords = dict(node.kwargs)
        rest = [keywords.pop(name, default) for name, default in _positional(node.target)[len(node.args) :]]
        dtypes = [DTYPES[value.dtype] if isinstance(value, torch.Tensor) else None for value in values_in(node)]
        return cls(node, LOWERINGS[node.target], (*node.args, *rest), keywords, dtypes)


@functools.cache
def _positional(overload: Any) -> list[tuple[str, Any]]:
    return [(each.name, each.default_value) for each in overload._schema.arguments if not each.kwarg_only]


class Interpreter:
    """One trace of a region. It is the `Context` of each lowering."""

    _step: Step

    def __init__(self, device: str, symbols: Symbols, seed: tegula.Tensor | None) -> None:
        self.device, self.seeds_given = device, 0
        self._symbols, self._seed = symbols, seed

    def run(self, steps: Sequence[Step], values: dict[fx.Node, Any]) -> None:
        """Adds the value of each node to those of the inputs."""
        token = CONTEXT.set(self)
        try:
            for self._step in steps:
                node, function, arguments, keywords, dtypes = self._step
                with blaming(node):
                    arguments, keywords = fx.map_arg((arguments, keywords), values.__getitem__)
                    result = function(*arguments, **keywords)
                    values[node] = _converted(result, value_of(node), dtypes) if dtypes else result
        finally:
            CONTEXT.reset(token)

    @property
    def dtype(self) -> Any:
        return self._step.dtypes[0]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(map(self._symbols.evaluate, fake.shape)) for fake in values_in(self._step.node)]

    def seed(self) -> tegula.Tensor:
        if self._seed is None:
            raise Unsupported("it draws random numbers, which its tags do not say")
        self.seeds_given += 1
        return self._seed if self.seeds_given == 1 else self._seed + self.seeds_given

    def layout(self, position: int) -> tuple[tuple[int, ...], int]:
        argument = self._step.arguments[position]
        strides, offset = self._symbols.layout(argument)
        return strides, offset + self._symbols.drift(argument)


@contextmanager
def blaming(node: fx.Node) -> Iterator[None]:
    try:
        yield
    except Unsupported as reason:
        raise Refused(node.args[0] if node.target is operator.getitem else node, str(reason)) from None
    except Exception as error:
        error.add_note(f"while Tegula lowered {name_of(node)}")
        raise


def _converted(result: Any, fake: object, dtypes: list[Any]) -> Any:
    def convert(value: Any, dtype: Any) -> Any:
        return value if value is None or dtype is None or value.dtype == dtype else tegula.astype(value, dtype)

    if isinstance(fake, list | tuple):
        return [convert(value, dtype) for value, dtype in zip(result, dtypes, strict=True)]
    return convert(result, dtypes[0])
