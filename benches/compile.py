"""Measures the compile service: its scaling, what its pool and cache save, and its memory. `make bench` runs this.

The sides of a comparison take turns, so that a machine's drift falls on all of them, and each time is a median. A time
for `tegula` is that of the whole process. With `--smoke`, there are few kernels and each side runs once.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from compile_kernels import CAPABILITY, STAGES, WARPS, Kernel, kernels
from driver import BINARIES, ROOT, Array, launch, random

TARGET = ["--target", f"sm_{CAPABILITY}", "--num-warps", WARPS, "--num-stages", STAGES]


@dataclass
class Bench:
    """The kernels by their TTIR files, a folder to work in, and how much to do."""

    files: dict[Path, Kernel]
    folder: Path
    rounds: int
    compiles: int

    def command(self, files: Iterable[Path], output: str, *flags: object) -> list[object]:
        """Compiles `files` afresh into the folder `output`."""
        first, *others = files
        (self.folder / output).mkdir(exist_ok=True)
        target = self.folder / output / ("" if others else first.with_suffix(".ptx").name)
        return [BINARIES / "tegula", "compile", first, *others, *TARGET, "--no-cache", "-o", target, *flags]

    def in_turns(self, *sides: Callable[[], float]) -> list[float]:
        """The median of what each side gives. The order is reversed from round to round."""
        results: list[list[float]] = [[] for _ in sides]
        for turn in range(self.rounds):
            for position in range(len(sides))[:: -1 if turn % 2 else 1]:
                results[position].append(sides[position]())
        return [statistics.median(values) for values in results]

    def check_alike(self, *outputs: str) -> None:
        """Ends this program unless the folders hold the same PTX for every kernel."""
        for file in self.files:
            if len({(self.folder / output / file.with_suffix(".ptx").name).read_bytes() for output in outputs}) > 1:
                sys.exit(f"the PTX of {file.name} differs between {' and '.join(outputs)}")


def seconds(*commands: Sequence[object]) -> float:
    """Runs the commands at the same time, and gives the time until the last has ended."""
    start = time.perf_counter()
    processes = [subprocess.Popen([str(word) for word in command]) for command in commands]
    statuses = [process.wait() for process in processes]
    if any(statuses):
        sys.exit(1)
    return time.perf_counter() - start


def service(command: str, files: Iterable[Path]) -> list[list[str]]:
    """The words of each line that the program of `service.rs` prints."""
    program = BINARIES / "examples" / "bench-service"
    if not program.exists():
        sys.exit(f"there is no {program}; run `cargo build --release --example bench-service`")
    printed = subprocess.run([program, command, *files], check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split() for line in printed.splitlines()]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def jobs(bench: Bench) -> None:
    """Two jobs beside one. The control is the most that this machine gives: two processes that share nothing."""
    one, two, both = bench.in_turns(
        lambda: seconds(bench.command(bench.files, "one", "--jobs", 1)),
        lambda: seconds(bench.command(bench.files, "two", "--jobs", 2)),
        lambda: seconds(*(bench.command(bench.files, output, "--jobs", 1) for output in ("left", "right"))),
    )
    bench.check_alike("one", "two", "left", "right")
    sides = {"`--jobs 1`": one, "`--jobs 2`": two, "Control: half the time of two `--jobs 1` at once": both / 2}
    rows = ([name, f"{value:.2f} s", f"{one / value:.2f}x"] for name, value in sides.items())
    table(f"{len(bench.files)} kernels to PTX, with identical output:", ["Run", "Time", "Speed-up"], rows)


def pool(bench: Bench) -> None:
    """One worker for all the kernels, beside a new process for each."""
    seconds(bench.command(bench.files, "low", "--emit", "mlir"))
    hashes = set()

    def back_end(command: str, files: Iterable[Path]) -> float:
        [[taken, code]] = service(command, files)
        hashes.add(code)
        return float(taken)

    low = sorted((bench.folder / "low").iterdir())
    times = bench.in_turns(
        lambda: back_end("kept", low),
        lambda: back_end("fresh", low),
        lambda: seconds(bench.command(bench.files, "together", "--jobs", 1)),
        lambda: sum(seconds(bench.command([file], "apart")) for file in bench.files),
    )
    bench.check_alike("together", "apart")
    if len(hashes) > 1:
        sys.exit("a kept worker and new ones gave different PTX")
    each = [value / len(bench.files) * 1e3 for value in times]
    sides = {"The back end alone": each[:2], "All of `tegula compile`": each[2:]}
    rows = ([name, f"{kept:.1f} ms", f"{new:.1f} ms", f"{new / kept:.2f}x"] for name, (kept, new) in sides.items())
    table("The mean time for a kernel, with one job:", ["Work", "Pool", "A process for each", "Speed-up"], rows)


def triton(bench: Bench) -> None:
    """Tegula and Triton to PTX, one kernel at a time. Tegula starts from TTIR, so it is charged Triton's front end."""

    def compare(files: list[Path]) -> list[float]:
        bench.files[files[0]].time_triton()  # Whatever Triton loads on first use is not counted.
        front_ends = []

        def theirs() -> float:
            front_end, rest = map(sum, zip(*(bench.files[file].time_triton() for file in files), strict=True))
            front_ends.append(front_end)
            return rest

        times = bench.in_turns(lambda: seconds(bench.command(files, "ours", "--jobs", 1)), theirs)
        return [len(files), *times, statistics.median(front_ends)]

    def row(name: str, count: float, *times: float) -> list[str]:
        ours, theirs, front_end = (value / count * 1e3 for value in times)
        from_ttir = [f"{ours:.0f} ms", f"{theirs:.0f} ms", f"{theirs / ours:.1f}x"]
        from_python = [f"{theirs + front_end:.0f} ms", f"{(theirs + front_end) / (ours + front_end):.1f}x"]
        return [f"{name} ({count:.0f})", *from_ttir, *from_python]

    families: dict[str, list[Path]] = {}
    for file, kernel in bench.files.items():
        families.setdefault(kernel.family, []).append(file)
    results = {name: compare(files) for name, files in families.items()}
    results["all"] = [sum(column) for column in zip(*results.values(), strict=True)]
    header = [
        "Kernels",
        "Tegula from TTIR",
        "Triton from TTIR",
        "Speed-up",
        "Triton from Python",
        "Speed-up from Python",
    ]
    table("The mean time for a kernel to PTX:", header, (row(name, *values) for name, values in results.items()))


def cached(bench: Bench) -> None:
    """The `compile_seconds` of `tegula run`, with an empty cache and then with a warm one."""
    row, square = random(1, 1000), random(128, 128)
    cases: dict[str, tuple[list[int], list[Array | float]]] = {
        "add": ([1], [row, row, np.zeros_like(row), 1000]),
        "softmax": ([1], [row, np.zeros_like(row), 1000]),
        "matmul": ([1, 1], [square, square, np.zeros_like(square), 128, 128, 128]),
        "attention": ([1, 1], [*(random(64, 64) for _ in range(4)), 64, 1 / 8]),
    }

    def measure(name: str, device: str) -> list[str]:
        grid, arguments = cases[name]
        file = ROOT / "examples" / f"{name}.mlir"
        cold, *warm = (launch(file, grid, arguments, "--device", device) for _ in range(1 + 3 * bench.rounds))
        if not all(np.array_equal(run.buffers[at], want) for run in warm for at, want in cold.buffers.items()):
            sys.exit(f"{name} gave another result from the cache")
        times = [cold.compile_seconds, statistics.median(run.compile_seconds for run in warm)]
        return [f"{name} on `{device}`", *(f"{value * 1e3:.1f} ms" for value in times)]

    os.environ.update(TEGULA_NO_CACHE="0", TEGULA_CACHE_DIR=str(bench.folder / "cache"))
    rows = (measure(name, device) for device in ("cpu", "sim") for name in cases)
    table("The time until a kernel is ready:", ["Kernel", "Compiled", "From the cache"], rows)


def memory(bench: Bench) -> None:
    """One process compiles kernels that all differ, and then a quarter of them again.

    The owner interns each new type for good. Its worst case is therefore a new size of tile in every kernel.
    """
    names = ["add", "softmax", "layer_norm"]

    def watch(size: Callable[[int], int]) -> list[list[str]]:
        files = []
        # In a scattered order, so that the kernels do not grow as time passes.
        for number in np.random.default_rng(0).permutation(bench.compiles):
            name = names[number % len(names)]
            text = (ROOT / "examples" / f"{name}.mlir").read_text()
            files.append(bench.folder / f"{name}_{number}.mlir")
            files[-1].write_text(text.replace("1024", str(size(number))).replace(f"@{name}", f"@{name}_{number}"))
        samples = np.array(service("memory", files + files[: max(1, len(files) // 4)]), dtype=np.int64)
        parts = [*np.array_split(samples[: len(files)], 4), samples[len(files) :]]
        peaks = (part.max(axis=0) for part in parts)
        return [[f"{owner / 1024:.1f}", f"{worker / 1024:.1f}", str(started)] for owner, worker, started in peaks]

    counts = [*(f"{bench.compiles * quarter // 4:,}" for quarter in (1, 2, 3, 4)), "A quarter again"]
    header = ["Compiles", "Owner, MiB", "Worker, MiB", "Workers started"]
    sizes: dict[str, Callable[[int], int]] = {
        "tiles of 32 to 2,048, in powers of two": lambda number: 32 << number % 7,
        "a new size of tile in every kernel": lambda number: 64 + number,
    }
    for title, size in sizes.items():
        rows = ([count, *row] for count, row in zip(counts, watch(size), strict=True))
        table(f"The most private resident memory since the row before, with {title}:", header, rows)


PARTS = {part.__name__: part for part in (jobs, pool, triton, cached, memory)}


def main() -> None:
    """Prints a table for each part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    parser.add_argument("--rounds", type=int, default=5, help="how often each side runs")
    parser.add_argument("--compiles", type=int, default=2000, help="the kernels of the part `memory`")
    parser.add_argument("--smoke", action="store_true", help="only check that everything runs and agrees")
    options = parser.parse_args()
    chosen, rounds, compiles = (
        (kernels()[::24], 1, 6) if options.smoke else (kernels(), options.rounds, options.compiles)
    )
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder) / f"{kernel.family}_{number}.ttir": kernel for number, kernel in enumerate(chosen)}
        for file, kernel in files.items():
            file.write_text(kernel.ttir())
        print(f"{len(os.sched_getaffinity(0))} cores")
        for name in options.only:
            PARTS[name](Bench(files, Path(folder), rounds, compiles))


if __name__ == "__main__":
    main()
