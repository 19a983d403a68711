"""Running jobs on all cores.

This is no `ThreadPoolExecutor`, which refuses work once the main thread has ended, though others may still launch.
"""

import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue


def run_at_once(jobs: Sequence[Callable[[], object]]) -> None:
    """Waits for them all. After an error, or Ctrl-C, it starts no more, and does not wait for those under way."""
    waiting = list(reversed(jobs))
    outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def work() -> None:
        while True:
            try:
                job = waiting.pop()
            except IndexError:
                return
            try:
                job()
            except BaseException as error:  # noqa: BLE001 (the caller raises it)
                outcomes.put(error)
                return
            outcomes.put(None)

    try:
        for _ in range(min(len(jobs), len(os.sched_getaffinity(0)))):
            try:
                threading.Thread(target=work, name="tegula-autotune").start()
            except RuntimeError:
                work()  # From 3.12, Python starts no thread while it exits.
        for _ in jobs:
            if error := outcomes.get():
                raise error
    finally:
        waiting.clear()
