"""What `torch.compile` calls."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._decomp import _core_aten_decompositions_post_autograd, get_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from . import lowerings  # noqa: F401
from .lists import list_decompositions
from .nodes import main_device, refusal
from .options import Options
from .partition import Graph
from .registry import LOWERINGS

aten = torch.ops.aten

# PyTorch does not decompose these by default, but can write them with ops that have lowerings.
MORE_DECOMPOSITIONS = [aten.linalg_vector_norm, aten.tril_indices, aten.triu_indices]


def backend(
    module: fx.GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, **settings: Any
) -> Any:
    """Compiles a graph of Dynamo's. Pass it to `torch.compile`, or its name, `"tegula"`."""
    if "mode" in settings:
        raise ValueError(f"Tegula has no modes, so leave out mode={settings['mode']!r}")
    compiler = functools.partial(compile_graph, options=Options.read(options or {}))
    # The cut recomputes elementwise work in the backward graph, where it fuses, rather than store it.
    partition = min_cut_rematerialization_partition
    return aot_autograd(fw_compiler=compiler, decompositions=decompositions(), partition_fn=partition)(module, inputs)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """Those to Core ATen, of the ops that have no lowering."""
    table = _core_aten_decompositions_post_autograd() | get_decompositions(MORE_DECOMPOSITIONS) | list_decompositions()
    # It gives the weights where the op's backward, which has no decomposition, expects their log-sum-exp.
    table.pop(aten._scaled_dot_product_flash_attention_for_cpu.default, None)
    return {overload: function for overload, function in table.items() if overload not in LOWERINGS}


def compile_graph(module: fx.GraphModule, _inputs: Sequence[Any], options: Options) -> Any:
    """A function from a list of the inputs of a graph of ATen ops to its outputs."""
    nodes = list(module.graph.nodes)
    for node in nodes:
        if node.op == "get_attr" and "val" not in node.meta:
            node.meta["val"] = operator.attrgetter(node.target)(module)
    inputs = [node for node in nodes if node.op == "placeholder"]
    body = [node for node in nodes if node.op not in ("placeholder", "output")]
    device = main_device(nodes)
    if options.device is not None and device.type != "cpu":
        raise ValueError(f"the option 'device' is for tensors on the CPU, and these are on {device}")
    refused = {node: reason for node in body if (reason := refusal(node, device))}
    return make_boxed_func(Graph(module, inputs, body, nodes[-1].args[0], device, options).assemble(refused))
