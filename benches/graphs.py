"""Times the programs of examples/graph, scheduled automatically and by hand, beside Halide. `make bench` runs this.

Halide is timed with its Adams2019 autoscheduler and with the schedules of halide_pipelines.py. Both compilers are told
the sizes, use every core and the host's widest vectors, and may reassociate floats, as Halide does by default. Each
writes into buffers that it is given. A time is the median of its runs, and all four results must agree.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import halide as hl
import halide_pipelines
import numpy as np
from driver import ROOT, Array, launch
from numpy.typing import NDArray

EXAMPLES = ROOT / "examples" / "graph"
CORES = len(os.sched_getaffinity(0))

generator = np.random.default_rng(0)


@dataclass
class Case:
    """A program's inputs, and the shape of each of its results."""

    inputs: list[NDArray[Any]]
    shape: tuple[int, ...]
    results: int = 1
    # Adams2019 rounds stages up to whole tiles, so an image with no boundary condition needs room around it.
    margin: int = 0

    def outputs(self) -> list[Array]:
        """Buffers for the results."""
        return [aligned(np.zeros(self.shape, np.float32)) for _ in range(self.results)]


@dataclass
class Timing:
    """What one schedule gave, and how long it took to run."""

    results: list[Array]
    seconds: float


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts at a multiple of 256 bytes, as the buffers of `tegula run` do."""
    room = np.empty(array.nbytes + 256, np.uint8)
    start = -room.ctypes.data % 256
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def uniform(*shape: int, low: float = 0.1) -> Array:
    """Random numbers from `low` to 1."""
    return aligned(generator.random(shape, np.float32) * np.float32(1 - low) + np.float32(low))


def counts(*shape: int) -> NDArray[np.uint16]:
    """What a 12-bit detector might give."""
    return aligned(generator.integers(0, 4096, shape, np.uint16))


CASES: dict[str, Callable[[], Case]] = {
    "blur": lambda: Case([uniform(2560, 4096)], (2560, 4096)),
    "unsharp": lambda: Case([uniform(3, 1536, 2560)], (3, 1536, 2560)),
    "harris": lambda: Case([uniform(3, 1536, 2560)], (1532, 2556), margin=64),
    "convolution": lambda: Case(
        [uniform(5, 82, 102, 128, low=-1), uniform(3, 3, 128, 128, low=-1), uniform(128)], (5, 80, 100, 128)
    ),
    "center_of_mass": lambda: Case([uniform(64, 64, 128, 128)], (64, 64), results=2),
    "virtual_image": lambda: Case([counts(64, 64, 128, 128), uniform(128, 128)], (64, 64)),
}


def with_tegula(name: str, case: Case, repeat: int, *flags: object) -> Timing:
    """Runs an example."""
    arguments: list[Array | float] = [*case.inputs, *case.outputs()]
    run = launch(EXAMPLES / f"{name}.mlir", [1], arguments, "--fast-math", "--repeat", repeat, *flags)
    return Timing(
        [run.buffers[at] for at in range(len(case.inputs), len(arguments))], statistics.median(run.run_seconds)
    )


def padded(image: NDArray[Any], margin: int) -> Any:
    """A Halide buffer that also has elements this far beyond each edge of the last two axes."""
    buffer = hl.Buffer(aligned(np.pad(image, [(0, 0)] * (image.ndim - 2) + [(margin, margin)] * 2)))
    buffer.set_min([-margin] * 2 + [0] * (image.ndim - 2))
    return buffer


def with_halide(name: str, case: Case, repeat: int, is_automatic: bool) -> Timing:
    """Runs the same program in Halide."""
    inputs = [padded(array, case.margin) if is_automatic and case.margin else hl.Buffer(array) for array in case.inputs]
    program = getattr(halide_pipelines, name)(*inputs)
    pipeline, target = hl.Pipeline(program.output), hl.get_host_target()
    for index, size in zip(program.output.args(), reversed(case.shape), strict=True):
        program.output.set_estimate(index, 0, size).bound(index, 0, size)
    if is_automatic:
        pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", {"parallelism": str(CORES)}))
    else:
        program.schedule()
    pipeline.compile_jit(target)
    results = case.outputs()
    buffers, times = [hl.Buffer(result) for result in results], []
    for _ in range(repeat):
        start = time.perf_counter()
        pipeline.realize(buffers, target)
        times.append(time.perf_counter() - start)
    return Timing(results, statistics.median(times))


def measure(name: str, repeat: int) -> list[float]:
    """The seconds with Tegula's automatic and hand schedules, and then with Halide's."""
    case = CASES[name]()
    timings = [
        with_tegula(name, case, repeat, "--autoschedule"),
        with_tegula(name, case, repeat, "--schedule", EXAMPLES / f"{name}.schedule"),
        with_halide(name, case, repeat, is_automatic=True),
        with_halide(name, case, repeat, is_automatic=False),
    ]
    for timing in timings:
        for result, expected in zip(timing.results, timings[-1].results, strict=True):
            if not np.abs(result - expected).max() <= 1e-4 * np.abs(expected).max():
                sys.exit(f"the results of {name} differ")
    return [timing.seconds for timing in timings]


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="the programs to time")
    parser.add_argument("--repeat", type=int, default=21, help="the runs of each")
    options = parser.parse_args()
    hl.load_plugin(str(next(Path(hl.install_dir()).glob("lib*/libautoschedule_adams2019.*"))))
    print(f"Milliseconds on {CORES} cores, and how many times as fast Tegula's automatic schedule is as Halide's:")
    print(
        f"{'program':16}{'automatic':>11}{'by hand':>9}{'Adams2019':>12}{'by hand':>9}{'vs Adams2019':>15}{'vs hand':>9}"
    )
    speedups = []
    for name in options.only:
        ours, own_hand, adams, hand = (seconds * 1e3 for seconds in measure(name, options.repeat))
        speedups.append((adams / ours, hand / ours))
        times = f"{ours:11.2f}{own_hand:9.2f}{adams:12.2f}{hand:9.2f}"
        print(f"{name:16}{times}{adams / ours:14.2f}x{hand / ours:8.2f}x", flush=True)
    over_adams, over_hand = (statistics.geometric_mean(column) for column in zip(*speedups, strict=True))
    print(f"{'geometric mean':57}{over_adams:14.2f}x{over_hand:8.2f}x")


if __name__ == "__main__":
    main()
