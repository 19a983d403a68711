"""The strides that PyTorch expects. Tegula chooses its own inside a region, so they matter only at the edges."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import fx

import tegula

from .nodes import anchor_of, value_of, values_in
from .registry import Unsupported

Finish = Callable[[torch.Tensor], torch.Tensor]


def _numbers(value: object) -> tuple[Any, ...]:
    """The integers that describe a value, be it real or fake."""
    if isinstance(value, torch.Tensor):
        return (*value.shape, *value.stride(), value.storage_offset()) if value.layout == torch.strided else ()
    return (value,)


def _expressions(value: object) -> Iterator[Any]:
    return (number.node.expr for number in _numbers(value) if isinstance(number, torch.SymInt))


def binders_for(nodes: Iterable[fx.Node], candidates: Iterable[fx.Node]) -> Iterator[fx.Node]:
    """Some of `candidates`, from whose values the symbols in the layouts of `nodes` can be read."""
    expressions = {each for node in nodes for value in values_in(node) for each in _expressions(value)}
    needed = {symbol for expression in expressions for symbol in expression.free_symbols}
    for candidate in candidates:
        if bound := needed.intersection(_expressions(value_of(candidate))):
            needed -= bound
            yield candidate


class Symbols:
    """The values of the symbolic sizes in one call."""

    def __init__(self, inputs: Mapping[fx.Node, Any]) -> None:
        self._inputs = inputs
        self._known: dict[Any, int] = {}

    @functools.cached_property
    def _bindings(self) -> dict[Any, int]:
        bindings: dict[Any, int] = {}
        for node, real in self._inputs.items():
            for number, value in zip(_numbers(value_of(node)), _numbers(real), strict=True):
                if isinstance(number, torch.SymInt) and number.node.expr.is_Symbol:
                    bindings.setdefault(number.node.expr, value)
        return bindings

    def evaluate(self, number: Any) -> int:
        if isinstance(number, int):
            return number
        expression = number.node.expr
        if expression not in self._known:
            if not expression.free_symbols <= self._bindings.keys():
                raise Unsupported("no input tells a size that its layout depends on")
            self._known[expression] = int(expression.subs(self._bindings))
        return self._known[expression]

    def layout(self, node: fx.Node) -> tuple[tuple[int, ...], int]:
        """The strides and the storage offset."""
        fake = value_of(node)
        return tuple(map(self.evaluate, fake.stride())), self.evaluate(fake.storage_offset())

    def drift(self, node: fx.Node) -> int:
        """How much further into its storage it starts than when PyTorch traced it, which no guard forbids."""
        anchor = anchor_of(node, self._inputs)
        return 0 if anchor is None else int(self._inputs[anchor].storage_offset()) - self.layout(anchor)[1]


def is_dense(shape: Sequence[int], strides: Sequence[int], order: Sequence[int]) -> bool:
    """Whether the elements follow each other, with the axes in `order` from the outermost."""
    expected = 1
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != expected:
            return 0 in shape
        expected *= shape[axis]
    return True


def arranged(tensor: tegula.Tensor, strides: tuple[int, ...], offset: int) -> tuple[tegula.Tensor, Finish | None]:
    """What to store in row-major order, and what then gives that the shape of `tensor` and this layout."""
    shape, axes = tensor.shape, range(tensor.ndim)
    if offset == 0 and strides == torch._prims_common.make_contiguous_strides_for(shape):
        return tensor, None
    order = sorted(axes, key=lambda axis: -strides[axis])
    if offset == 0 and is_dense(shape, strides, order):
        stored = tensor if is_dense(shape, strides, axes) else tegula.permute_dims(tensor, tuple(order))
        return stored, lambda result: result.as_strided_(shape, strides)
    return tensor, functools.partial(_spread, strides, offset)


def _spread(strides: tuple[int, ...], offset: int, dense: torch.Tensor) -> torch.Tensor:
    """A copy in a layout with gaps or repeats."""
    memory = dense.new_empty(offset + _span(dense.shape, strides))
    distinct = [size if stride else min(size, 1) for size, stride in zip(dense.shape, strides, strict=True)]
    memory.as_strided(distinct, strides, offset).copy_(dense.as_strided(distinct, dense.stride()))
    return memory.as_strided_(dense.shape, strides, offset)


def aligned(tensor: torch.Tensor) -> torch.Tensor:
    """The same elements and strides, at a multiple of their size, which weights that are mapped from a file may not be.

    A parameter is moved there for good, as `Module.to` would move it, so that it is not copied in every call.
    """
    if tensor.data_ptr() % tensor.itemsize == 0:
        return tensor
    with torch.inference_mode(tensor.is_inference()):
        memory = tensor.detach().as_strided((_span(tensor.shape, tensor.stride()),), (1,)).clone()
        copy = memory.as_strided_(tensor.shape, tensor.stride())
        if isinstance(tensor, torch.nn.Parameter):
            tensor.data = copy
    return copy


def _span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements lie from the first to the last."""
    return 0 if 0 in shape else 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
