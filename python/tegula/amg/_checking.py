"""Checks of arguments. Each gives the value in the form that the native module takes."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: A part of the native module's configuration, as JSON has it.
Settings = dict[str, Any]


def finite(what: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{what} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{what} must be finite, not {value}")
    return float(value)


def not_negative(what: str, value: object, most: float = math.inf) -> float:
    if not 0 <= (number := finite(what, value)) <= most:
        raise ValueError(f"{what} must be {'at least 0' if most == math.inf else f'from 0 to {most}'}, not {value}")
    return number


def pair(what: str, value: Any) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise TypeError(f"{what} must be a pair of numbers, not {value!r}") from None
    return first, second


def choice(what: str, value: str, *choices: str) -> str:
    if not isinstance(value, str) or value.lower() not in map(str.lower, choices):
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value.lower()


def real(what: str, value: object) -> Array:
    """`value` as an array of real numbers, of its own type. It is a copy only if it has to be."""
    array = np.asarray(value)
    if array.dtype.kind == "c":
        raise TypeError(f"{what} is {array.dtype}, but complex systems are not supported")
    if array.dtype.kind not in "biuf":
        found = array.dtype if array.ndim else type(value).__name__
        raise TypeError(f"{what} must be an array of real numbers, not {found}")
    return array


def laid_out(array: Array, dtype: type[np.generic] = np.float64) -> Array:
    """`array` as the native module reads it. It is a copy only if it has to be."""
    laid: Array = np.require(array, dtype, ["C", "A"])
    return laid


def is_single(array: Array) -> bool:
    return array.dtype.kind == "f" and array.dtype.itemsize <= 4
