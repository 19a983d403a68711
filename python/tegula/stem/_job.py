"""What is done to each part of a scan. It is pickled for other machines, and compiled wherever it first meets frames."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._native import StemPass
from ._analyses import Analysis
from ._reading import Block
from ._reading.source import Array, Shape

# Gives an array for the result at this position, of this type and shape.
Room = Callable[[int, str, Sequence[int]], Array]


class Job:
    def __init__(
        self,
        frame_shape: Shape,
        analyses: Sequence[Analysis[Any]],
        corrections: Sequence[Array | None],
        device: str,
        schedules: dict[str, str] | None,
    ) -> None:
        self._arguments = (frame_shape, analyses, corrections, device, schedules)
        self._natives = [analysis._native(frame_shape) for analysis in analyses]
        self._passes: dict[tuple[str, int, int], StemPass] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        import cloudpickle

        # Dask would send each array as a buffer of its own, which may arrive at any alignment.
        return _unpickled, (cloudpickle.dumps(self._arguments),)

    def analyse(self, block: Block, room: Room = lambda _, dtype, shape: np.empty(shape, dtype)) -> list[Array]:
        """The results of every analysis for the frames of `block`."""
        stored = block.records.dtype
        records = block.records.view(np.uint8 if stored.kind == "b" else stored.newbyteorder("="))
        (rows, columns), _, corrections, device, schedules = self._arguments
        with self._lock:
            key = (stored.str, records.shape[1], block.skip)
            if key not in self._passes:
                layout = (rows, columns, block.skip, not stored.isnative)
                self._passes[key] = StemPass(records, layout, corrections, self._natives, device, schedules)
        forms = self._passes[key].results(len(records))
        results = [room(position, dtype, shape) for position, (dtype, shape) in enumerate(forms)]
        self._passes[key].run(records, results)
        return results


def _unpickled(arguments: bytes) -> Job:
    return Job(*pickle.loads(arguments))
