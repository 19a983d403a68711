"""Times `tegula-stem` on a small file with a cold compile cache, and on a large one. `make bench` runs this.

Each time is that of a whole process, from the start of Python to the last picture. The large file is written in a
temporary folder and removed afterwards. Its frames are known, so the results are checked.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import stem_cases as cases
from stem_cases import Array

BUILD = Path(__file__).resolve().parent.parent / "build"
COLUMNS = 256

COMMAND = ["-m", "tegula.stem", "data.npy", "--output", "results", "--quiet"]
LIBRARY = [
    "-c",
    "from tegula import stem; stem.virtual_images(stem.open('data.npy'), stem.disk((256, 256), (128, 128), 20))",
]


class Usage(NamedTuple):
    seconds: float
    # Peaks, in bytes: with the pages of mapped files, which belong to the page cache, and without.
    resident: int
    anonymous: int


def run_python(arguments: Sequence[str], folder: Path, cache: Path) -> Usage:
    """Runs a new Python in `folder`, and looks at its memory every 10 ms."""
    environment = os.environ | {"TEGULA_CACHE_DIR": str(cache), "TEGULA_NO_CACHE": "0"}
    start, resident, anonymous = time.perf_counter(), 0, 0
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment) as process:
        while process.poll() is None:
            lines = (line.split() for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
            sizes = {words[0]: int(words[1]) << 10 for words in lines if words[-1] == "kB"}
            resident = max(resident, sizes.get("VmHWM:", 0))
            anonymous = max(anonymous, sizes.get("RssAnon:", 0) + sizes.get("RssShmem:", 0))
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"`python {' '.join(arguments)}` failed")
    return Usage(time.perf_counter() - start, resident, anonymous)


def write(path: Path, frames: Array, which: Array) -> None:
    """Saves `frames[which]`, a row at a time."""
    with path.open("wb") as file:
        header = {"descr": frames.dtype.str, "fortran_order": False, "shape": (*which.shape, *cases.SHAPE)}
        np.lib.format.write_array_header_1_0(file, header)
        for row in which:
            file.write(frames[row].data)
        file.flush()
        os.fsync(file.fileno())


def evict(path: Path) -> None:
    """Drops a file from the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_seconds(path: Path) -> float:
    """How long one thread takes just to read a file."""
    start, buffer = time.perf_counter(), bytearray(8 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.perf_counter() - start


def check(folder: Path, frames: Array, which: Array) -> None:
    with h5py.File(folder / "results" / "results.h5") as results:
        expected = {name: frames[:, results["masks"][name][()]].sum(axis=1)[which] for name in results["masks"]}
        moments = np.tensordot([cases.ROWS, cases.COLUMNS], frames, ([1, 2], [1, 2]))
        expected["center_of_mass"] = (moments / frames.sum(axis=(1, 2)))[:, which]
        expected["mean_pattern"] = np.average(frames, 0, np.bincount(which.ravel(), minlength=len(frames)))
        for name, wanted in expected.items():
            if not np.allclose(results[name], wanted, rtol=1e-6, atol=0):
                sys.exit(f"{name} is wrong")


def first_result(folder: Path, frames: Array, repeat: int) -> None:
    which = np.random.default_rng(0).integers(len(frames), size=(16, 16))
    write(folder / "data.npy", frames, which)
    print("\n| A file of 16x16x256x256, in a new process | Cold cache, s | Warm cache, s |\n|---|--:|--:|")
    for name, arguments in {"`stem.virtual_images`": LIBRARY, "`tegula-stem`": COMMAND}.items():
        caches = [Path(tempfile.mkdtemp(dir=folder)) for _ in range(repeat)]
        cold = statistics.median(run_python(arguments, folder, cache).seconds for cache in caches)
        warm = statistics.median(run_python(arguments, folder, cache).seconds for cache in caches)
        print(f"| {name} | {cold:.2f} | {warm:.2f} |", flush=True)
    check(folder, frames, which)


def large_file(folder: Path, frames: Array, gigabytes: float) -> None:
    rows = max(1, round(gigabytes * 2**30 / (COLUMNS * frames[0].nbytes)))
    which, path = np.random.default_rng(0).integers(len(frames), size=(rows, COLUMNS)), folder / "data.npy"
    size, free = which.size * frames[0].nbytes, shutil.disk_usage(folder).free
    if free < size + 2**30:
        sys.exit(f"{folder} has {free / 1e9:.1f} GB free, and the file needs {size / 1e9:.1f}; see --folder")
    write(path, frames, which)
    print(f"\n| `tegula-stem` on {size / 1e9:.1f} GB | Seconds | GB/s | Only reading, s | Peak resident, MB |", end="")
    print(" Without mapped files, MB |\n|---|--:|--:|--:|--:|--:|")
    for name, prepare in {"From the disk": evict, "From the page cache, if it fits": read_seconds}.items():
        prepare(path)
        reading = read_seconds(path)
        prepare(path)
        seconds, resident, anonymous = run_python(COMMAND, folder, folder / "cache")
        times = f"{seconds:.1f} | {size / seconds / 1e9:.1f} | {reading:.1f}"
        print(f"| {name} | {times} | {resident / 1e6:.0f} | {anonymous / 1e6:.0f} |", flush=True)
        check(folder, frames, which)


def main() -> None:
    """Prints the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["first", "large"], help="the first result, or the large file")
    parser.add_argument("--size", type=float, default=16, help="of the large file, in GiB")
    parser.add_argument("--folder", type=Path, default=BUILD, help="a place on a disk; /tmp is often in memory")
    parser.add_argument("--repeat", type=int, default=5, help="the runs for the first result")
    options = parser.parse_args()
    frames, _ = cases.planted(13)
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.folder.resolve()) as folder:
        if options.only != "large":
            first_result(Path(folder), frames, options.repeat)
        if options.only != "first":
            large_file(Path(folder), frames, options.size)


if __name__ == "__main__":
    main()
