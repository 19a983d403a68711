"""Makes PyTorch's ops of tile kernels, so that `torch.compile` can keep them in its graphs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from tegula._runtime import untraced
from tegula._runtime.jit import Grid, KernelInterface

_OVERLOADS: set[Any] = set()


def is_kernel(overload: object) -> bool:
    """Whether `op` made it. PyTorch calls such an op, but Tegula does the work."""
    return overload in _OVERLOADS


def op(
    name: str,
    function: Callable[..., Any] | KernelInterface[Any] | None = None,
    /,
    *,
    writes: Sequence[str] = (),
    gradient: Callable[..., Any] | None = None,
    fake: Callable[..., Any] | None = None,
    schema: str | None = None,
    grid: Grid | None = None,
) -> Any:
    """Makes the `torch.library` op `name`, such as `"mine::scale"`. Without `function`, it is a decorator.

    `function` launches kernels, and has annotations or else a `schema`. It returns new tensors, and `writes` names the
    arguments that it changes. Or it is a kernel, which needs a `grid`, and a `schema` that marks what it writes.

    To learn the shapes of the results, PyTorch calls `fake`: by default `function`, with its launches left out.

    `gradient(cotangent, result, *arguments)` gives the cotangent of each positional argument, or `None`. With several
    results, the first two are tuples. PyTorch traces it, so it must call ops rather than launch kernels.
    """
    if function is None:
        return lambda body: op(name, body, writes=writes, gradient=gradient, fake=fake, schema=schema, grid=grid)
    if isinstance(function, KernelInterface):
        if schema is None or grid is None:
            raise TypeError(f"{name} is made of a kernel, so it needs a `schema` and a `grid`")
        parameters = torch._C.parse_schema(name + schema).arguments
        writes = [each.name for each in parameters if each.alias_info is not None and each.alias_info.is_write]
        function = _launcher(function, grid, [each.name for each in parameters])
    elif grid is not None:
        raise TypeError(f"{name} is made of a function, so it takes no `grid`")
    made = torch.library.custom_op(name, function, mutates_args=writes, schema=schema)
    made.register_fake(fake or untraced.without_launches(function))
    if gradient is not None:
        _register_gradient(made, gradient)
    _OVERLOADS.add(made._opoverload)
    return made


def _launcher(kernel: KernelInterface[Any], grid: Grid, names: list[str]) -> Callable[..., None]:
    def launch(*arguments: Any, **keywords: Any) -> None:
        kernel[grid](**dict(zip(names, arguments, strict=False)), **keywords)

    return launch


def _register_gradient(made: Any, gradient: Callable[..., Any]) -> None:
    # PyTorch passes these by name.
    def save(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: dict[str, Any] | None = None) -> None:
        leaves, ctx.structure = torch.utils._pytree.tree_flatten((output, inputs, keyword_only_inputs or {}))
        ctx.save_for_backward(*(leaf if isinstance(leaf, torch.Tensor) else None for leaf in leaves))
        ctx.others = [None if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]

    def backward(ctx: Any, *cotangents: Any) -> Any:
        leaves = [other if saved is None else saved for saved, other in zip(ctx.saved_tensors, ctx.others, strict=True)]
        result, arguments, keywords = ctx.structure.unflatten(leaves)
        return gradient(cotangents if isinstance(result, tuple) else cotangents[0], result, *arguments, **keywords)

    made.register_autograd(backward, setup_context=save)
