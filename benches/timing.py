"""Timing several sides of one case in a single process."""

import statistics
import time
from collections.abc import Callable, Sequence

#: The threads of OpenBLAS and of OpenMP spin for a while after their work, which would slow the next side.
REST_SECONDS = 0.12
#: A side is repeated for about this long in each round.
ROUND_SECONDS = 0.06


def in_turn(sides: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The median seconds of a call of each side. They take turns, so that a machine's drift falls on all of them."""
    medians: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for side, own in zip(sides, medians, strict=True):
            time.sleep(REST_SECONDS)
            side()
            times: list[float] = []
            spent = 0.0
            while len(times) < 3 or spent < ROUND_SECONDS:
                start = time.perf_counter()
                side()
                times.append(time.perf_counter() - start)
                spent += times[-1]
            own.append(statistics.median(times))
    return [statistics.median(own) for own in medians]
