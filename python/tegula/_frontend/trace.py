"""The kernel that this thread is building.

The functions of `tegula.language` are ordinary Python. They add ops to the current builder, at the location of the
user's expression that called them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from tegula._native import Builder, Region


@dataclass(frozen=True)
class Trace:
    """One building of a kernel."""

    builder: Builder
    #: The compute capability of the GPU that it is for, such as 90, if it is for one or for the simulator.
    capability: int | None
    #: Whether assertions are kept.
    debug: bool
    #: Whether a multiply and an add may fuse.
    fuses: bool = True


_CURRENT: ContextVar[Trace | None] = ContextVar("trace", default=None)


def is_tracing() -> bool:
    """Whether a kernel is being built."""
    return _CURRENT.get() is not None


def current() -> Trace:
    """The trace in progress."""
    trace = _CURRENT.get()
    if trace is None:
        raise RuntimeError("this can be called only inside a kernel, which is launched as `kernel[grid](...)`")
    return trace


def builder() -> Builder:
    """The builder of the trace in progress."""
    return current().builder


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    """Makes `trace` the one in progress."""
    token = _CURRENT.set(trace)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def inside(region: Region) -> Iterator[None]:
    """Adds ops to the end of `region`."""
    build = builder()
    outer, build.region = build.region, region
    try:
        yield
    finally:
        build.region = outer
