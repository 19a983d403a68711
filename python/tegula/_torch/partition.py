"""Cuts a graph into as few regions as the nodes that PyTorch must run allow.

Each node gets the earliest stage that its inputs permit: even for Tegula, odd for PyTorch. Views and arithmetic on
sizes need no kernel, so they are repeated wherever they are used. A view that is an output is thus made by PyTorch, and
shares memory just as it would in eager mode.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import fx

from . import fallbacks
from .kernels import is_kernel
from .layouts import binders_for
from .nodes import (
    ASSERTIONS,
    NUMBERS,
    is_arithmetic,
    is_part,
    is_random,
    is_tensor,
    is_view,
    mutates,
    name_of,
    op_of,
    refusal_of_value,
    value_of,
)
from .options import Options
from .region import Region

Refusals = Mapping[fx.Node, str]

BEFORE = -1
"""The stage of inputs."""


@dataclass(frozen=True)
class Graph:
    """Some nodes of `module`, in order."""

    module: fx.GraphModule
    inputs: list[fx.Node]
    body: list[fx.Node]
    outputs: Any
    device: torch.device
    options: Options

    def assemble(self, refused: Refusals) -> Callable[..., Any]:
        """A function of the inputs that calls the regions, and has PyTorch run the rest."""
        reasons = [(name_of(node), reason) for node, reason in refused.items() if not is_kernel(op_of(node))]
        if reasons and not self.options.fallback:
            return functools.partial(_forbid, reasons)
        cut, outer = Cut(self, refused), fx.Graph()
        copies = {node: outer.placeholder(f"input_{position}") for position, node in enumerate(self.inputs)}
        if reasons:
            outer.call_function(fallbacks.record, (tuple(reasons),))
        for stage in sorted(set(cut.stages.values())):
            if stage in cut.regions:
                self._call_region(outer, copies, cut, stage)
            for node in (node for node in self.body if node in cut.outside and cut.stages[node] == stage):
                copies[node] = outer.node_copy(node, copies.__getitem__)
                if node in cut.free and is_view(node) and stage != BEFORE:
                    copies[node].target = _untracked(node.target)
        outer.output(fx.map_arg(self.outputs, copies.__getitem__))
        forward: Callable[..., Any] = fx.GraphModule(self.module, outer).forward
        return forward

    def _call_region(self, outer: fx.Graph, copies: dict[fx.Node, fx.Node], cut: "Cut", stage: int) -> None:
        body = cut.regions[stage]
        members = set(body)
        outputs = _tensors_first([node for node in body if node in cut.wanted and node not in cut.free])
        sources = [source for node in body for source in node.all_input_nodes if source not in members]
        readable = (node for node in copies if not refusal_of_value(value_of(node), self.device))
        inputs = _tensors_first([*sources, *binders_for(body, readable)])
        part = replace(self, inputs=inputs, body=body, outputs=outputs)
        region = Region(inputs, body, outputs, self.device, self.options.device, part.assemble)
        results = outer.call_function(region.run, tuple(copies[node] for node in inputs))
        for position, node in enumerate(outputs):
            copies[node] = outer.call_function(operator.getitem, (results, position))


class Cut:
    """Where each node of a graph runs."""

    def __init__(self, graph: Graph, refused: Refusals) -> None:
        self.stages = dict.fromkeys(graph.inputs, BEFORE)
        self.free: set[fx.Node] = set()
        """The nodes that need no kernel."""
        self.outside: set[fx.Node] = set()
        """Those that PyTorch runs."""
        self.wanted: set[fx.Node] = set()
        """Those whose values PyTorch must have."""
        self.regions: dict[int, list[fx.Node]] = {}
        fx.map_arg(graph.outputs, self.wanted.add)
        self._choose_stages(graph.body, refused)
        self._fill_regions(graph.body)

    def _choose_stages(self, body: list[fx.Node], refused: Refusals) -> None:
        last_write = last_draw = BEFORE
        for node in body:
            sources = node.all_input_nodes
            stage = max([last_write, *(self.stages[source] for source in sources)])
            if node in refused or node.op == "get_attr" or is_part(node) and sources[0] in self.outside:
                self.outside.add(node)
                stage |= 1
                if mutates(node):
                    last_write = stage = max([stage, *self.stages.values()]) | 1
                if is_random(node):
                    last_draw = stage = max(stage, last_draw)
            elif is_part(node):
                stage = self.stages[sources[0]]
                self.free.update([node] if sources[0] in self.free else [])
            elif is_view(node) or is_arithmetic(node) or stage % 2 and isinstance(value_of(node), NUMBERS):
                self.free.add(node)
            else:
                stage += stage % 2
            self.stages[node] = stage

    def _fill_regions(self, body: list[fx.Node]) -> None:
        homes: defaultdict[fx.Node, set[int]] = defaultdict(set)
        for node in reversed(body):
            if node in self.free and (node in self.wanted or node.target in ASSERTIONS):
                self.outside.add(node)
            if node in self.outside:
                self.wanted.update(node.all_input_nodes)
            elif node in self.wanted:
                homes[node].add(self.stages[node])
            for stage in homes[node]:
                for source in node.all_input_nodes:
                    if source in self.free or self.stages[source] == stage:
                        homes[source].add(stage)
                    else:
                        self.wanted.add(source)
        for node in body:
            for stage in homes[node]:
                self.regions.setdefault(stage, []).append(node)


def _tensors_first(nodes: list[fx.Node]) -> list[fx.Node]:
    return sorted(dict.fromkeys(nodes), key=lambda node: not is_tensor(node))


@functools.cache
def _untracked(view: Any) -> Callable[..., Any]:
    """Autograd lets nobody write to an output that it knows for a view of something that the graph computed."""

    def untracked(*arguments: Any, **keywords: Any) -> Any:
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return view(*arguments, **keywords)

    return untracked


def _forbid(reasons: list[tuple[str, str]], *_inputs: object) -> None:
    listed = "; ".join(f"{op}, because {reason}" for op, reason in dict.fromkeys(reasons))
    raise fallbacks.FallbackError(f"'fallback' is False, but PyTorch would have to run {listed}")
