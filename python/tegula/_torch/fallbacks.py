"""The record of what ran in PyTorch."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tegula.errors import Error


class FallbackError(Error):
    """An op would have to run in PyTorch, and the options forbid that."""


class Fallback(NamedTuple):
    """An op that ran in PyTorch, why, and how many times."""

    op: str
    reason: str
    calls: int


_calls: Counter[tuple[str, str]] = Counter()
_lock = threading.Lock()


def record(calls: Iterable[tuple[str, str]]) -> None:
    with _lock:
        _calls.update(calls)


def report(*, clear: bool = False) -> list[Fallback]:
    """The ops that compiled graphs have left to PyTorch, the most frequent first. `clear` starts a new count."""
    with _lock:
        fallbacks = [Fallback(op, reason, calls) for (op, reason), calls in _calls.most_common()]
        if clear:
            _calls.clear()
    return fallbacks
