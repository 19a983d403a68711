"""Checks of arguments that the libraries share."""

import operator
from typing import SupportsIndex


def whole(what: str, value: SupportsIndex, least: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}") from None
    if not least <= number < 2**63:
        raise ValueError(f"{what} must be from {least} to 2**63 - 1, not {number}")
    return number
