"""pyamgx's functions on the library as a whole. Only the destination of printing is shared, so most do nothing."""

import sys
from collections.abc import Callable, Iterable

_callback: Callable[[str], object] | None = None


def initialize() -> None:
    """Does nothing: objects work without it."""


def finalize() -> None:
    """Does nothing: objects go on working, and each frees its memory when it is destroyed or collected."""


def get_api_version() -> str:
    """The version of AmgX's interface that this follows."""
    return "1.0"


def pin_memory(data: object) -> None:
    """Does nothing: uploads are copied within the host's memory."""


def unpin_memory(data: object) -> None:
    """Does nothing, like `pin_memory`."""


def install_signal_handler() -> None:
    """Does nothing: Python keeps its handlers, and Ctrl-C interrupts a set-up or a solve."""


def reset_signal_handler() -> None:
    """Does nothing, like `install_signal_handler`."""


def register_print_callback(f: Callable[[str], object] | None) -> None:
    """Has `f` called with each line that a solver prints, with its end. `None` goes back to the standard output."""
    global _callback
    if f is not None and not callable(f):
        raise TypeError(f"the callback must be a function, not {f!r}")
    _callback = f


def show(lines: Iterable[str]) -> None:
    for line in lines:
        (sys.stdout.write if _callback is None else _callback)(f"{line}\n")
