"""Comparing the results of kernels."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Tolerance: TypeAlias = float | Callable[[Any], float] | None


def assert_close(x: Any, y: Any, atol: _Tolerance = None, rtol: _Tolerance = None, err_msg: str = "") -> None:
    """Raises AssertionError unless `abs(x - y) <= atol + rtol * abs(y)` everywhere, with NaN in the same places.

    Each of `x` and `y` is a number, a list, a NumPy array, a PyTorch tensor on any device, or a DLPack object. By
    default `atol` is 0.01 and `rtol` is 0. Either may be a function of the dtype of `x`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    actual, expected = _to_numpy(x), _to_numpy(y)
    dtype = getattr(x, "dtype", actual.dtype)

    def resolve(tolerance: _Tolerance, default: float) -> float:
        return default if tolerance is None else tolerance(dtype) if callable(tolerance) else tolerance

    np.testing.assert_allclose(actual, expected, atol=resolve(atol, 1e-2), rtol=resolve(rtol, 0.0), err_msg=err_msg)


def _to_numpy(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):
        # NumPy lacks PyTorch's narrow floats.
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
        return np.asarray(value.numpy())
    is_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    return np.from_dlpack(value) if is_only_dlpack else np.asarray(value)
