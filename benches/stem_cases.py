"""The data and the analyses of stem.py, and how a side is timed. The peers' own Pythons import this, with any NumPy.

A side's results are a list of arrays, with the scan's axes first, and are kept in a file for stem.py to compare.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CORES = len(os.sched_getaffinity(0))

CASES = {
    "disk": "virtual image, disk",
    "ring": "virtual image, ring",
    "masks": "8 dense masks",
    "center_of_mass": "centre of mass",
    "mean": "mean pattern",
    "max": "maximum pattern",
    "variance": "variance pattern",
    "radial": "radial profiles",
    "binning": "binning by 4",
    "correction": "dark, gain, bad pixels",
    "disks": "Bragg disks",
    "together": "disk, ring, centre, mean",
}

# No pixel is at a whole distance from this centre, so it does not matter that the tools differ in `<` and `<=`.
SHAPE, CENTER = (256, 256), (127.3, 128.55)
RADIUS, INNER, OUTER = 20.0, 40.0, 120.0
BINS, BINNING = 120, 4

DISK_RADIUS, DISKS = 8.0, 25
SIGMA, MIN_RELATIVE, MIN_SPACING, EDGE, MAX_DISKS = 2.0, 0.005, 16, 20, 70

ROWS, COLUMNS = np.indices(SHAPE)
DISTANCES = np.hypot(ROWS - CENTER[0], COLUMNS - CENTER[1])
DISK, RING = DISTANCES <= RADIUS, (DISTANCES > INNER) & (DISTANCES <= OUTER)

# NumPy keeps the stream of `RandomState` the same from version to version.
_random = np.random.RandomState(0)
MASKS = _random.uniform(0, 1, (8, *SHAPE)).astype(np.float32)
DARK, GAIN = _random.uniform(0, 2, SHAPE).astype(np.float32), _random.uniform(0.9, 1.1, SHAPE).astype(np.float32)
BAD_PIXELS = (ROWS % 37 == 5) & (COLUMNS % 41 == 7)

# Runs go on until they have taken this long in all.
_SECONDS = 0.5
_MOST_RUNS = 15
# Of a larger result, only the first rows of the scan are compared.
_KEPT_ELEMENTS = 4 << 20


def soft_disk(center: Sequence[float]) -> Array:
    """A disk whose rim is a pixel wide."""
    return np.asarray(np.clip(DISK_RADIUS + 0.5 - np.hypot(ROWS - center[0], COLUMNS - center[1]), 0, 1))


PROBE = soft_disk(CENTER)


def planted(count: int) -> tuple[Array, Array]:
    """Noisy frames of a square lattice of disks, each turned and strained in its own way, and where the disks are."""
    random = np.random.RandomState(1)
    orders = np.indices((5, 5)).reshape(2, DISKS).T - 2
    heights = 2000 / (1 + (orders**2).sum(axis=1))
    frames, positions = np.empty((count, *SHAPE), np.uint16), np.empty((count, DISKS, 2))
    for index in range(count):
        angle, spacing = random.uniform(0, np.pi / 2), random.uniform(30, 34)
        lattice = spacing * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        positions[index] = CENTER + random.uniform(-1, 1, 2) + orders @ lattice
        frames[index] = random.poisson(1 + sum(map(np.multiply, heights, map(soft_disk, positions[index]))))
    return frames, positions


def padded(peaks: Iterable[Sequence[Array]], scan: Sequence[int]) -> list[Array]:
    """The rows, columns and intensities of each frame's disks, as `(*scan, MAX_DISKS, 3)`, filled with NaN."""
    table = np.full((*scan, MAX_DISKS, 3), np.nan)
    for slot, fields in zip(table.reshape(-1, MAX_DISKS, 3), peaks, strict=True):
        slot[: len(fields[0])] = np.transpose(fields)
    return [table]


@dataclass
class Way:
    """How a side does one analysis."""

    # Only this is timed. It is given what the side's `load` made of the data.
    run: Callable[[Any], Any]
    tidy: Callable[[Any], Sequence[Array]] = lambda result: [result]
    # What is slow, or gives a large result, runs on one in so many rows of the scan. Its time is scaled to all.
    share: int = 1


class Timing(NamedTuple):
    seconds: float
    is_scaled: bool
    results: list[Array]
    note: str = ""


def measure(way: Way, data: Array, load: Callable[[Array], Any] = lambda part: part) -> Timing:
    """The median of some runs, after one that compiles and warms what it will."""
    rows = max(1, len(data) // way.share)
    loaded = load(data[:rows])
    results = [np.asarray(result) for result in way.tidy(way.run(loaded))]
    results = [result[: max(1, _KEPT_ELEMENTS // result[0].size)].copy() for result in results]
    times: list[float] = []
    while sum(times) < _SECONDS and len(times) < _MOST_RUNS:
        start = time.perf_counter()
        way.run(loaded)
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times) * len(data) / rows, rows < len(data), results)


def serve(side: Callable[[Path, Sequence[str]], Mapping[str, Timing]]) -> None:
    """The `main` of a peer, which times the cases that it has on a file and leaves the timings in a folder."""
    parser = argparse.ArgumentParser(description="Times one side for stem.py, which runs this.")
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", choices=CASES)
    options = parser.parse_args()
    for name, (seconds, is_scaled, results, note) in side(options.data, options.cases).items():
        np.savez(options.folder / f"{name}.npz", *results, seconds=seconds, is_scaled=is_scaled, note=note)


def collect(folder: Path) -> dict[str, Timing]:
    """What `serve` left."""
    timings = {}
    for path in folder.glob("*.npz"):
        with np.load(path) as file:
            results = [file[f"arr_{index}"] for index in range(len(file.files) - 3)]
            timings[path.stem] = Timing(float(file["seconds"]), bool(file["is_scaled"]), results, str(file["note"]))
    return timings
