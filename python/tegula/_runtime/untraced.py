"""Hides launches from `torch.compile`, to which each is then one graph break.

Otherwise it would compile the launcher's and the autotuner's own Python, again for each kernel.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_untraced_call: Callable[..., Any] | None = None


def bind(launch: Callable[..., T], /, *args: object, **kwargs: object) -> Callable[..., T]:
    """`functools.partial`, for a function that PyTorch is not to look into."""
    global _untraced_call
    if "torch._dynamo" not in sys.modules:
        return partial(launch, *args, **kwargs)
    if _untraced_call is None:
        _untraced_call = sys.modules["torch"].compiler.disable(_call)
    return partial(_untraced_call, launch, *args, **kwargs)


def _call(function: Callable[..., T], /, *args: object, **kwargs: object) -> T:
    return function(*args, **kwargs)
