"""Gradients. `Tensor.backward` is the other way to get them."""

import threading
from collections.abc import Sequence
from contextlib import ContextDecorator
from typing import TypeAlias, overload

from tegula._native import gradients, set_tracking

from ._base import Tensor

__all__ = ["grad", "no_grad"]

_Cotangents: TypeAlias = Tensor | Sequence[Tensor | None] | None


class no_grad(ContextDecorator):
    """Within it, this thread's ops keep nothing for gradients, and variables may be updated. It is a decorator too."""

    def __init__(self) -> None:
        # As a decorator it serves each call of its function, on any thread.
        self._thread = threading.local()

    def __enter__(self) -> None:
        vars(self._thread).setdefault("before", []).append(set_tracking(False))

    def __exit__(self, *exception: object) -> None:
        set_tracking(self._thread.before.pop())


@overload
def grad(outputs: Tensor | Sequence[Tensor], inputs: Tensor, cotangents: _Cotangents = None) -> Tensor: ...


@overload
def grad(
    outputs: Tensor | Sequence[Tensor], inputs: Sequence[Tensor], cotangents: _Cotangents = None
) -> tuple[Tensor, ...]: ...


def grad(
    outputs: Tensor | Sequence[Tensor], inputs: Tensor | Sequence[Tensor], cotangents: _Cotangents = None
) -> Tensor | tuple[Tensor, ...]:
    """For each of `inputs`, the gradient of the sum of the `outputs`, each times its cotangent.

    An output that is one number needs no cotangent. Unlike `backward`, this changes no `grad` and computes nothing: it
    is recorded as any op is, so it works in a trace and has gradients of its own.
    """
    ends = [outputs] if isinstance(outputs, Tensor) else outputs
    seeds = [cotangents] if isinstance(cotangents, Tensor) else cotangents or [None] * len(ends)
    if len(seeds) != len(ends):
        raise ValueError(f"grad: there are {len(ends)} outputs, but {len(seeds)} cotangents")
    found = gradients(list(zip(ends, seeds, strict=True)), [inputs] if isinstance(inputs, Tensor) else inputs)
    return found[0] if isinstance(inputs, Tensor) else tuple(found)
