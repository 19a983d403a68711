"""What kind of node a node is, by its op and by PyTorch's description of its value."""

import operator
from collections.abc import Container, Iterable
from typing import Any

import torch
from torch import fx
from torch._ops import HigherOrderOperator, OpOverload

from .registry import LOWERINGS
from .types import DTYPES

aten = torch.ops.aten

NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
ASSERTIONS = {aten._assert_scalar.default, aten.sym_constrain_range.default, aten.sym_constrain_range_for_size.default}
DATA_DEPENDENT = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
UPDATES = {
    aten.as_strided_scatter.default,
    aten.copy.default,
    aten.diagonal_scatter.default,
    aten.select_scatter.default,
    aten.slice_scatter.default,
}
"""They stand for writes in place, so a result has the first argument's place in its storage."""


def value_of(node: fx.Node) -> Any:
    """A fake tensor, a number that may be symbolic, or a sequence of those."""
    return node.meta.get("val")


def values_in(node: fx.Node) -> list[Any]:
    value = value_of(node)
    return list(value) if isinstance(value, list | tuple) else [value]


def is_tensor(node: fx.Node) -> bool:
    return isinstance(value_of(node), torch.Tensor)


def is_part(node: fx.Node) -> bool:
    """Whether it picks one of another node's results."""
    return node.target is operator.getitem


def is_arithmetic(node: fx.Node) -> bool:
    """Whether it is a function of numbers alone, or an assertion about them."""
    if isinstance(node.target, OpOverload | HigherOrderOperator):
        return node.target in ASSERTIONS
    is_call = node.op == "call_function" and not is_part(node)
    return is_call and all(isinstance(value_of(each), NUMBERS) for each in (node, *node.all_input_nodes))


def is_view(node: fx.Node) -> bool:
    return node.target is aten._unsafe_view.default or isinstance(node.target, OpOverload) and node.target.is_view


def reads_offset(node: fx.Node) -> bool:
    """Whether its value depends on where in its storage its first argument starts."""
    position = {aten.as_strided.default: 3, aten.as_strided_scatter.default: 4}.get(node.target)
    if position is None:
        return node.target is aten.sym_storage_offset.default
    return (node.args[position] if position < len(node.args) else node.kwargs.get("storage_offset")) is not None


def anchor_of(node: Any, inputs: Container[fx.Node]) -> fx.Node | None:
    """The one of `inputs`, if any, whose storage offset moves this node's."""
    while node not in inputs:
        if not (node.target in UPDATES or is_part(node) or is_view(node) and not reads_offset(node)):
            return None
        node = node.args[0]
    anchor: fx.Node = node
    return anchor


def is_random(node: fx.Node) -> bool:
    return isinstance(node.target, OpOverload) and torch.Tag.nondeterministic_seeded in node.target.tags


def mutates(node: fx.Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def op_of(node: fx.Node) -> Any:
    """Its op, without the wrapper that AOTAutograd puts round one that writes to its arguments."""
    is_wrapped = isinstance(node.target, HigherOrderOperator) and node.target.name().startswith("auto_functionalized")
    return node.args[0] if is_wrapped else node.target


def name_of(node: fx.Node) -> str:
    op = op_of(node)
    return str(op if isinstance(op, OpOverload) else getattr(op, "__name__", op))


def main_device(nodes: Iterable[fx.Node]) -> torch.device:
    """The first GPU that a tensor is on, or else the CPU."""
    devices = (value.device for node in nodes for value in values_in(node) if isinstance(value, torch.Tensor))
    return next((device for device in devices if device.type == "cuda"), torch.device("cpu"))


def refusal(node: fx.Node, device: torch.device) -> str | None:
    """Why PyTorch must run a node, if that is plain before its lowering is tried."""
    if node.op == "get_attr" or is_part(node) or is_arithmetic(node):
        return None
    if node.target not in LOWERINGS:
        depends_on_data = isinstance(node.target, OpOverload) and not DATA_DEPENDENT.isdisjoint(node.target.tags)
        return "it gives a size or a number that depends on data" if depends_on_data else "it has no lowering"
    values = (value for each in (*node.all_input_nodes, node) for value in values_in(each))
    return next(filter(None, (refusal_of_value(value, device) for value in values)), None)


def refusal_of_value(value: object, device: torch.device) -> str | None:
    """Why a region can neither take nor give it."""
    if value is None or isinstance(value, NUMBERS):
        return None
    if not isinstance(value, torch.Tensor):
        return f"it takes a {type(value).__name__}"
    if value.dtype not in DTYPES:
        return f"Tegula has no {value.dtype}"
    if value.layout != torch.strided or value.is_nested:
        return f"a tensor is {'nested' if value.is_nested else value.layout}"
    if value.is_neg():
        return "a tensor is a negated view"
    return None if value.device == device else f"a tensor is on {value.device}, and the graph on {device}"
