"""Small functions for the code that launches a kernel."""

import operator
from collections.abc import Callable
from typing import Any, SupportsIndex


def cdiv(x: Any, y: Any) -> Any:
    """`x` divided by `y`, rounded up: how many blocks of `y` elements cover `x`."""
    return (x + (y - 1)) // y


def next_power_of_2(n: SupportsIndex) -> int:
    """The least power of two that is at least `n`, or zero if `n` is not positive."""
    count = operator.index(n)
    return 1 << (count - 1).bit_length() if count > 0 else 0


def set_allocator(allocator: Callable[[int, int, int | None], object]) -> None:
    """Does nothing. Triton needs memory for the descriptors that a kernel makes, and Tegula needs none."""
