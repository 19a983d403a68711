"""Backward ops as the gradients of their forward ops."""

from collections.abc import Callable, Sequence

from tegula._native import gradients, set_tracking

from .._tensor._base import Tensor


def pull_back(function: Callable[..., Tensor], inputs: Sequence[Tensor], cotangent: Tensor) -> list[Tensor]:
    """The cotangent of each of `inputs` under `function`. Its result is computed only if they need it."""
    variables = [x._variable() for x in inputs]
    was_tracking = set_tracking(True)
    try:
        result = function(*variables)
        set_tracking(False)
        return list(gradients([(result, cotangent)], variables))
    finally:
        set_tracking(was_tracking)
