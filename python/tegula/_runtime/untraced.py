"""Hides launches from `torch.compile`, to which each is then one graph break.

Otherwise it would compile the launcher's and the autotuner's own Python, again for each kernel.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_untraced_call: Callable[..., Any] | None = None
_is_rehearsing = ContextVar("is_rehearsing", default=False)


def bind(launch: Callable[..., T], /, *args: object, **kwargs: object) -> Callable[..., T]:
    """`functools.partial`, for a function that PyTorch is not to look into."""
    global _untraced_call
    if "torch._dynamo" not in sys.modules:
        return partial(launch, *args, **kwargs)
    if _untraced_call is None:
        _untraced_call = sys.modules["torch"].compiler.disable(_call)
    return partial(_untraced_call, launch, *args, **kwargs)


def without_launches(function: Callable[..., T]) -> Callable[..., T]:
    """`function`, for PyTorch to call on tensors that have no elements. `torch._dynamo` must have been imported."""

    def rehearse(*args: object, **kwargs: object) -> T:
        token = _is_rehearsing.set(True)
        try:
            return function(*args, **kwargs)
        finally:
            _is_rehearsing.reset(token)

    return rehearse


def _call(function: Callable[..., T], /, *args: object, **kwargs: object) -> T | None:
    return None if _is_rehearsing.get() else function(*args, **kwargs)
