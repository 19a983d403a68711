"""The `_foreach` ops, which optimisers use, as one plain op for each tensor."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

aten = torch.ops.aten

SAME = [
    "abs",
    "add",
    "clamp_max",
    "clamp_min",
    "div",
    "exp",
    "lerp",
    "log",
    "mul",
    "neg",
    "pow",
    "reciprocal",
    "rsqrt",
    "sign",
    "sqrt",
    "sub",
]
PLAIN: dict[str, Callable[..., Any]] = {name: getattr(torch, name) for name in SAME} | {
    "addcdiv": lambda x, first, second, value=1: torch.addcdiv(x, first, second, value=value),
    "addcmul": lambda x, first, second, value=1: torch.addcmul(x, first, second, value=value),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "zero": torch.zeros_like,
}
FORMS = ["default", "List", "Scalar", "ScalarAndTensor", "ScalarList", "Tensor"]

# Their last tensor holds a factor for each of the others.
PACKED = [aten._foreach_addcdiv.Tensor, aten._foreach_addcmul.Tensor]


def each(plain: Callable[..., Any], *arguments: Any, **keywords: Any) -> list[Any]:
    """An argument that is not a list goes to every call."""
    count = next(len(argument) for argument in arguments if isinstance(argument, Sequence))
    columns = [argument if isinstance(argument, Sequence) else [argument] * count for argument in arguments]
    return [plain(*row, **keywords) for row in zip(*columns, strict=True)]


def list_decompositions() -> dict[Any, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {}
    for name, plain in PLAIN.items():
        packet = getattr(aten, f"_foreach_{name}")
        overloads = (getattr(packet, form) for form in FORMS if form in packet.overloads())
        table |= {overload: partial(each, plain) for overload in overloads if overload not in PACKED}
    return table
