"""Timing one call, by the clock that suits where its work is done."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import TypeAlias

from tegula import _native

#: Makes a call, and gives its seconds.
Clock: TypeAlias = Callable[[Callable[[], object]], float]


def wall_clock(call: Callable[[], object]) -> float:
    """The clock for work that is done when the call returns."""
    start = perf_counter()
    call()
    return perf_counter() - start


def clock_for(gpu: int | None, stream: int | None = None) -> Clock:
    """The clock for work that is queued on the GPU with this number, if on any."""
    return wall_clock if gpu is None else _native.GpuClock(gpu, stream).time


def repeat(seconds: float) -> Iterator[None]:
    """Yields once, and again until so much time has passed."""
    end = perf_counter() + seconds
    yield
    while perf_counter() < end:
        yield
