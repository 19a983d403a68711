"""Times `tegula.amg` beside PyAMG and SciPy. `make bench` runs this.

Every side starts from a SciPy matrix in float64 and a random right-hand side, has its default settings, and must reach
a true residual of 1e-8. PyAMG's hierarchies precondition its conjugate gradients. A time is the least of a few runs,
after a small problem has compiled the kernels. Each side and problem has a process of its own, so that its memory can
be measured, and so that idle threads take nothing from the next.
"""

import argparse
import ctypes
import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyamg
from numpy.typing import NDArray
from pyamg import gallery
from scipy.sparse import linalg

from tegula import amg

Array = NDArray[np.float64]
#: Takes a right-hand side, and gives the solution and the iterations, if there are any.
Solve = Callable[[Array], tuple[Array, int | None]]

RTOL = 1e-8
#: The other sides stop by an estimate of the residual, which may be a little below the true one.
SLACK = 2
RUNS = 5
#: No further run starts after this long.
ENOUGH_SECONDS = 10
WARM_UP_SIZE = 24

POISSON = "diffusion"
#: The axes of each problem's grid, and its points along each.
PROBLEMS = {POISSON: (2, 500), "diffusion in 3-D": (3, 64), "anisotropic": (2, 300), "elasticity": (2, 200)}
SIZES = (250, 500, 1000, 2000)


@dataclass
class Timing:
    """One side's outcome for one problem."""

    set_up: float
    solve: float
    iterations: int | None
    #: The most bytes that the process held, beyond those that it held with the matrix alone.
    memory: int

    @property
    def total(self) -> float:
        return self.set_up + self.solve


def system(problem: str, size: int) -> tuple[Any, Array | None]:
    """A problem's matrix, and its near-nullspace if it needs one."""
    grid = (size,) * PROBLEMS[problem][0]
    if problem == "elasticity":
        stiffness, modes = gallery.linear_elasticity(grid)
        return stiffness.tocsr(), modes
    if problem == "anisotropic":
        stencil = gallery.diffusion_stencil_2d(epsilon=0.01, theta=np.pi / 8)
        return gallery.stencil_grid(stencil, grid, format="csr"), None
    return gallery.poisson(grid, format="csr"), None


def with_tegula(A: Any, modes: Array | None) -> Solve:
    solver = amg.Solver(A, near_nullspace=modes)

    def solve(b: Array) -> tuple[Array, int]:
        result = solver.solve(b, rtol=RTOL)
        return np.asarray(result.x, np.float64), result.iterations

    return solve


def with_pyamg(is_classical: bool, A: Any, modes: Array | None) -> Solve:
    hierarchy = pyamg.ruge_stuben_solver(A) if is_classical else pyamg.smoothed_aggregation_solver(A, B=modes)

    def solve(b: Array) -> tuple[Array, int]:
        residuals: list[float] = []
        return hierarchy.solve(b, tol=RTOL, maxiter=1000, accel="cg", residuals=residuals), len(residuals) - 1

    return solve


def with_cg(A: Any, _: Array | None) -> Solve:
    def solve(b: Array) -> tuple[Array, int]:
        steps: list[None] = []
        return linalg.cg(A, b, rtol=RTOL, callback=lambda _: steps.append(None))[0], len(steps)

    return solve


def with_spsolve(A: Any, _: Array | None) -> Solve:
    return lambda b: (linalg.spsolve(A, b), None)


OURS, CLASSICAL, SMOOTHED = "Tegula", "PyAMG, classical", "PyAMG, smoothed"
SIDES: dict[str, Callable[[Any, Array | None], Solve]] = {
    OURS: with_tegula,
    CLASSICAL: partial(with_pyamg, True),
    SMOOTHED: partial(with_pyamg, False),
    "SciPy, cg": with_cg,
    "SciPy, spsolve": with_spsolve,
}


def resident_bytes(field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) << 10


def run(side: str, A: Any, modes: Array | None) -> Timing:
    """One set-up and solve."""
    b = np.random.default_rng(0).standard_normal(A.shape[0])
    # Freed memory goes back to Linux, so that reusing it counts. Then Linux forgets the peak so far.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    solve = SIDES[side](A, modes)
    middle = time.perf_counter()
    x, iterations = solve(b)
    timing = Timing(middle - start, time.perf_counter() - middle, iterations, resident_bytes("VmHWM") - before)
    # `norm` would wake the threads of BLAS, which would then spin through the next run.
    residual = math.sqrt(np.square(b - A @ x).sum() / np.square(b).sum())
    if not residual <= RTOL * (1 if side == OURS else SLACK):
        sys.exit(f"{side} left a residual of {residual:.1e}")
    return timing


def measure(side: str, problem: str, size: int) -> Timing:
    """The fastest run in this process, with the memory of the first, since later ones may reuse what it has kept."""
    run(side, *system(problem, min(size, WARM_UP_SIZE)))
    A, modes = system(problem, size)
    timings: list[Timing] = []
    while len(timings) < RUNS and sum(timing.total for timing in timings) < ENOUGH_SECONDS:
        timings.append(run(side, A, modes))
    best = min(timings, key=lambda timing: timing.total)
    return Timing(best.set_up, best.solve, best.iterations, timings[0].memory)


def in_new_process(side: str, problem: str, size: int) -> Timing:
    command = [sys.executable, __file__, "--measure", side, problem, str(size)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{side} failed on {problem} at {size}, with the status {done.returncode}")
    return Timing(**json.loads(done.stdout))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(first: str) -> None:
    print()
    print_row(first, "Side", "Iterations", "Set-up, s", "Solve, s", "Both, s", "Beside Tegula", "Memory, MiB")
    print("|---|---|" + "--:|" * 6)


def print_timing(name: str, side: str, timing: Timing, ours: Timing) -> None:
    seconds = (f"{time:.3f}" for time in (timing.set_up, timing.solve, timing.total))
    ratio = "" if side == OURS else f"{timing.total / ours.total:.1f}x"
    print_row(name if side == OURS else "", side, timing.iterations or "", *seconds, ratio, timing.memory >> 20)


def compare(shrink: int) -> None:
    """Prints the table of problems. Classical coarsening has no use for a near-nullspace, so it skips elasticity."""
    print_heading("Problem")
    for problem, (axes, full_size) in PROBLEMS.items():
        size, timings = full_size // shrink, {}
        for side in (OURS, SMOOTHED) if problem == "elasticity" else (OURS, CLASSICAL, SMOOTHED):
            timings[side] = in_new_process(side, problem, size)
            print_timing(f"{problem}, {'x'.join([str(size)] * axes)}", side, timings[side], timings[OURS])


def scale(sizes: Sequence[int], patience: float) -> dict[str, dict[int, Timing]]:
    """Prints the table of sizes. A peer is left out once it would take longer than `patience`."""
    print_heading("Poisson")
    timings: dict[str, dict[int, Timing]] = {side: {} for side in SIDES}
    for size in sizes:
        for side, known in timings.items():
            # In 2-D, both conjugate gradients and sparse LU take the cube of the grid's width.
            power = 3 if side.startswith("SciPy") else 2
            expected = known[last].total * (size / last) ** power if (last := max(known, default=0)) else 0
            if side != OURS and expected > patience:
                print_row("", side, "", "", "", f"left out: about {expected:.0f}", "", "")
                continue
            known[size] = in_new_process(side, POISSON, size)
            print_timing(f"{size}x{size}", side, known[size], timings[OURS][size])
    return timings


def print_growth(ours: Mapping[int, Timing]) -> None:
    (small, first), (large, last) = min(ours.items()), max(ours.items())
    print(f"\nFrom {small}x{small} to {large}x{large}, Tegula goes", end=" ")
    print(f"from {first.iterations} to {last.iterations} iterations,", end=" ")
    print(f"from {first.total / small**2 * 1e9:.0f} to {last.total / large**2 * 1e9:.0f} ns a row,", end=" ")
    print(f"and from {first.memory / small**2:.0f} to {last.memory / large**2:.0f} bytes a row.")


def plot(timings: Mapping[str, Mapping[int, Timing]], path: Path) -> None:
    """Draws iterations, time and memory against the rows. On these axes, linear growth follows the dotted line."""
    from matplotlib.figure import Figure

    measures: dict[str, Callable[[Timing], float]] = {
        "iterations": lambda timing: timing.iterations or math.nan,
        "set-up and solve, s": lambda timing: timing.total,
        "peak memory, MiB": lambda timing: timing.memory / 2**20 or math.nan,
    }
    figure, sizes = Figure(figsize=(11, 3.6), layout="constrained"), sorted(timings[OURS])
    rows = np.square(sizes)
    for axes, (label, value) in zip(figure.subplots(1, len(measures)), measures.items(), strict=True):
        for side, known in timings.items():
            axes.loglog(np.square(list(known)), [value(timing) for timing in known.values()], marker="o", label=side)
        if label != "iterations":
            axes.loglog(rows, value(timings[OURS][sizes[-1]]) * rows / rows[-1], "k:", label="linear")
        axes.set(xlabel="grid", title=label)
        axes.set_xticks(rows, [f"{size}²" for size in sizes])
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"The plot is {path}.")


def main() -> None:
    """Prints the tables, and draws the plot."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=["problems", "scaling"], help="one of the tables")
    add("--sizes", nargs="+", type=int, default=SIZES, help="the widths of the grids in the table of scaling")
    add("--patience", type=float, default=120, metavar="SECONDS", help="a peer that would take longer is left out")
    add("--plot", type=Path, default=Path("build/amg-scaling.png"), metavar="FILE", help="by default %(default)s")
    add("--smoke", action="store_true", help="divide all widths by 8")
    add("--measure", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        side, problem, size = options.measure
        print(json.dumps(asdict(measure(side, problem, int(size)))))
        return
    shrink = 8 if options.smoke else 1
    if min(sizes := sorted({size // shrink for size in options.sizes})) < 2:
        parser.error(f"--sizes must be {2 * shrink} or more")

    print(f"{len(os.sched_getaffinity(0))} cores, PyAMG {pyamg.__version__}, SciPy {sys.modules['scipy'].__version__}")
    if options.only != "scaling":
        compare(shrink)
    if options.only != "problems":
        timings = scale(sizes, options.patience)
        print_growth(timings[OURS])
        plot(timings, options.plot)


if __name__ == "__main__":
    main()
