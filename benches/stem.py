"""Times each analysis of `tegula.stem` beside NumPy, LiberTEM and py4DSTEM. `make bench` runs this.

Tegula runs with its automatic schedules, with those of stem_schedules, and with none. The data is in memory, every side
may use every core, and a time is the median of warm runs. The results of all sides must agree, and disks must be found
where they were planted. LiberTEM and py4DSTEM are installed in environments of their own, in build/peers.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import stem_cases as cases
from stem_cases import CASES, CORES, Array, Timing, Way

from tegula import stem
from tegula.stem._run import scheduled

BENCHES = Path(__file__).resolve().parent
ENVIRONMENTS = BENCHES.parent / "build" / "peers"
PEERS = {"NumPy": [], "LiberTEM": ["libertem==0.16.*"], "py4DSTEM": ["py4DSTEM==0.14.*", "numpy<2"]}
SCHEDULES = ("automatic", "by hand", "none")

DIFFERENT_FRAMES = 61
# Of the largest value. The peers add in float32.
TOLERANCE = 1e-4
# In pixels: from the planted disks and another method of refinement, and from the same method.
DISK_TOLERANCE, SAME_METHOD_TOLERANCE = 0.1, 0.01

Timings = Mapping[str, Mapping[str, Timing]]


def scan_first(result: Array) -> list[Array]:
    return [np.moveaxis(result, 0, -1)]


def disk_table(disks: Any) -> list[Array]:
    found = (disks[index] for index in np.ndindex(*disks.counts.shape))
    return cases.padded(((peaks["row"], peaks["column"], peaks["intensity"]) for peaks in found), disks.counts.shape)


def tegula_ways() -> dict[str, Way]:
    disk = stem.disk(cases.SHAPE, cases.CENTER, cases.RADIUS)
    ring = stem.ring(cases.SHAPE, cases.CENTER, cases.INNER, cases.OUTER)
    several = (stem.VirtualImages(np.stack([disk, ring])), stem.CenterOfMass(), stem.MeanPattern())
    find_disks = partial(
        stem.find_disks,
        probe=cases.PROBE,
        center=cases.CENTER,
        sigma=cases.SIGMA,
        min_relative=cases.MIN_RELATIVE,
        min_spacing=cases.MIN_SPACING,
        edge=cases.EDGE,
        max_disks=cases.MAX_DISKS,
    )
    return {
        "disk": Way(lambda data: stem.virtual_images(data, disk)),
        "ring": Way(lambda data: stem.virtual_images(data, ring)),
        "masks": Way(lambda data: stem.virtual_images(data, cases.MASKS), scan_first),
        "center_of_mass": Way(stem.center_of_mass, scan_first),
        "mean": Way(stem.mean_pattern),
        "max": Way(stem.max_pattern),
        "variance": Way(stem.variance_pattern),
        "radial": Way(lambda data: stem.radial_profiles(data, center=cases.CENTER, bins=cases.BINS)),
        "binning": Way(lambda data: stem.bin(data, detector=cases.BINNING)),
        "correction": Way(
            partial(stem.correct, dark=cases.DARK, gain=cases.GAIN, bad_pixels=cases.BAD_PIXELS), share=4
        ),
        "disks": Way(find_disks, disk_table, share=4),
        "together": Way(
            lambda data: stem.run(data, *several),
            lambda results: [*scan_first(results[0]), *scan_first(results[1]), results[2]],
        ),
    }


def with_tegula(schedule: str, data: Array, names: Sequence[str]) -> dict[str, Timing]:
    """Times Tegula in this process."""
    ways = tegula_ways()
    by_hand = {path.stem: path.read_text() for path in (BENCHES / "stem_schedules").glob("*.schedule")}
    if schedule == "by hand" and not by_hand:
        sys.exit(f"there are no schedules in {BENCHES / 'stem_schedules'}")
    if schedule == "none":
        for name, share in {"masks": 8, "center_of_mass": 4, "disks": 16}.items():
            ways[name] = replace(ways[name], share=share)
    with scheduled(by_hand if schedule == "by hand" else "auto" if schedule == "automatic" else "none"):
        return {name: cases.measure(ways[name], data) for name in names}


def execute(*command: object) -> None:
    """Runs a command, and shows what it printed only if it fails."""
    words = [str(word) for word in command]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\n`{' '.join(words)}` failed")


def python_of(peer: str) -> Path:
    """The Python that has a peer, which is installed the first time."""
    if not (packages := PEERS[peer]):
        return Path(sys.executable)
    folder = ENVIRONMENTS / peer.lower()
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text().split() != packages:
        print(f"installing into {folder} with pip: {' '.join(packages)}", file=sys.stderr)
        execute(sys.executable, "-m", "venv", folder)
        execute(python, "-m", "pip", "install", *packages)
        installed.write_text("\n".join(packages))
    return python


def with_peer(peer: str, data: Path, names: Sequence[str]) -> dict[str, Timing]:
    """Times a peer in a process of its own, so that its idle threads take nothing from the next side."""
    folder = data.with_name(peer)
    folder.mkdir()
    execute(python_of(peer), BENCHES / f"stem_{peer.lower()}.py", data, folder, *names)
    return cases.collect(folder)


def read_seconds(data: Array) -> float:
    """The least time in which all cores read the data, with loops that do next to nothing else."""
    pieces = np.array_split(data.reshape(-1).view(np.uint64), CORES)
    loops = (np.bitwise_or.reduce, lambda piece: piece.view(np.uint32).max())
    with ThreadPoolExecutor(CORES) as pool:

        def read(loop: Any) -> None:
            list(pool.map(loop, pieces))

        return min(min(timeit.repeat(partial(read, loop), number=1, repeat=15)) for loop in loops)


def difference(results: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest, relative to the largest value, over the rows of the scan that both have."""
    differences = []
    for result, wanted in zip(results, expected, strict=True):
        if result.shape[1:] != wanted.shape[1:]:
            return np.inf
        rows = min(len(result), len(wanted))
        differences.append(np.abs(result[:rows].astype(np.float64) - wanted[:rows]).max() / np.abs(wanted).max())
    return float(np.max(differences))


def distance(found: Array, expected: Array) -> float:
    """How far the furthest expected disk is from one that was found. It is infinite if their numbers differ."""
    rows = min(len(found), len(expected))
    found, expected = found[:rows, ..., :2], expected[:rows, ..., :2]
    if not np.array_equal(np.isfinite(found).sum(axis=2), np.isfinite(expected).sum(axis=2)):
        return np.inf
    found, expected = found[:, :, None, : cases.DISKS], expected[:, :, : cases.DISKS, None]
    return float(np.linalg.norm(found - expected, axis=-1).min(axis=-1).max())


def compare(timings: Timings, names: Sequence[str], positions: Array) -> list[tuple[str, str, float, float]]:
    """For each check against the first side: the case, what was compared, the difference and its limit."""
    (_, ours), *others = timings.items()
    checks = [
        (name, side, difference(theirs[name].results, ours[name].results), TOLERANCE)
        for name in names
        for side, theirs in others
        if name in theirs and name != "disks"
    ]
    if "disks" in names:
        (found,) = ours["disks"].results
        checks.append(("disks", "planted", distance(found, positions), DISK_TOLERANCE))
        for side, theirs in others:
            if "disks" in theirs:
                checks.append(("disks", side, distance(theirs["disks"].results[0], found), SAME_METHOD_TOLERANCE))
            if "multicorr" in theirs:
                checks.append(("disks", "multicorr", distance(theirs["multicorr"].results[0], found), DISK_TOLERANCE))
    return checks


def print_times(timings: Timings, names: Sequence[str], floor: float) -> None:
    """Prints the table of times, with the speed of the first side as a multiple of others'."""
    (first, ours), *others = timings.items()
    rivals = [side for side, _ in others if side in PEERS]
    print(f"\nMilliseconds; ~ marks a time scaled up from part of the scan. The ratios are speeds of {first!r}.")
    print("Bandwidth is against the time to read all the data, which a small mask need not.")
    headings = [*timings, "bandwidth", *(f"vs {side}" for side in rivals)]
    print(f"{'analysis':25}" + "".join(f"{heading:>12}" for heading in headings))
    for name in names:
        row = [side.get(name) for side in timings.values()]
        cells = [f"{'~' * timing.is_scaled}{timing.seconds * 1e3:.1f}" if timing else "-" for timing in row]
        cells.append(f"{floor / ours[name].seconds:.0%}")
        for timing in (timings[side].get(name) for side in rivals):
            cells.append(f"{timing.seconds / ours[name].seconds:.1f}x" if timing else "-")
        print(f"{CASES[name]:25}" + "".join(f"{cell:>12}" for cell in cells))
    for side, theirs in timings.items():
        if notes := [f"{name}: {theirs[name].note}" for name in names if name in theirs and theirs[name].note]:
            print(f"\n{side} was fastest with:\n  " + "\n  ".join(notes))


def main() -> None:
    """Prints the tables."""
    sides = [*SCHEDULES, *PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="the analyses to time")
    parser.add_argument("--without", nargs="+", choices=sides[1:], default=[], help="the sides to leave out")
    parser.add_argument("--scan", type=int, default=64, help="the rows, and the columns, of the scan")
    options = parser.parse_args()
    if options.scan < 2:
        parser.error("--scan must be 2 or more")

    frames, positions = cases.planted(DIFFERENT_FRAMES)
    which = np.random.default_rng(0).integers(DIFFERENT_FRAMES, size=(options.scan, options.scan))
    data = frames[which]
    floor = read_seconds(data)
    print(f"{'x'.join(map(str, data.shape))} of {data.dtype}, {data.nbytes / 1e6:.0f} MB.", end=" ")
    print(f"{CORES} cores read it in {floor * 1e3:.1f} ms, at {data.nbytes / floor / 1e9:.1f} GB/s.", flush=True)

    timings = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.npy"
        with path.open("wb") as file:
            np.save(file, data)
            # Otherwise the system writes it back while a side is being timed.
            os.fsync(file.fileno())
        for side in (side for side in sides if side not in options.without):
            print(f"timing: {side}", file=sys.stderr)
            is_peer = side in PEERS
            timings[side] = with_peer(side, path, options.only) if is_peer else with_tegula(side, data, options.only)
    print_times(timings, options.only, floor)

    checks = compare(timings, options.only, positions[which])
    print("\nLargest differences from 'automatic', relative to the largest value; for disks, in pixels:")
    for name in options.only:
        print(f"{CASES[name]:25}" + ", ".join(f"{side} {value:.2g}" for case, side, value, _ in checks if case == name))
    if failed := [f"{name} ({side})" for name, side, value, limit in checks if not value <= limit]:
        sys.exit(f"the results differ: {', '.join(failed)}")


if __name__ == "__main__":
    main()
