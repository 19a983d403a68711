"""Times diffusion problems in FiPy with `tegula.amg.fipy`, beside FiPy's SciPy solvers. `make bench` runs this.

A square is held at 1 on its left and at 0 on its right, has a source, and conducts ten times as well in a disk. Every
side has the same tolerance and a new solver for each run. A time is the least of a few runs, after a small problem has
compiled the kernels. The answers of all sides must agree.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

# FiPy chooses its suite when it is imported.
os.environ["FIPY_SOLVERS"] = "scipy"

import fipy
import numpy as np
from numpy.typing import NDArray

from tegula.amg.fipy import AMGSolver

TOLERANCE = 1e-10
#: Of the largest value.
AGREEMENT = 1e-6
TIME_STEP = 1e-3
WARM_UP_SIZE = 24
#: No further run starts after this long.
ENOUGH_SECONDS = 20

OURS, DIRECT = "Tegula", "SciPy's default (LU)"
SIDES: dict[str, Callable[..., Any]] = {
    OURS: AMGSolver,
    DIRECT: fipy.DefaultSolver,
    "SciPy's PCG": partial(fipy.LinearPCGSolver, iterations=100_000),
}
#: The time steps of each problem.
PROBLEMS = {"steady": 0, "5 time steps": 5}


@dataclass
class Timing:
    """One side's outcome for one problem."""

    #: All of the calls of `equation.solve`, in which FiPy also builds the matrix.
    seconds: float
    #: The part of that which is the solver's.
    solver_seconds: float
    iterations: int
    answer: NDArray[np.float64]


def problem(size: int, is_steady: bool) -> tuple[Any, Any]:
    """The equation and its variable."""
    mesh = fipy.Grid2D(nx=size, ny=size, dx=1 / size, dy=1 / size)
    phi = fipy.CellVariable(mesh=mesh, value=0.0)
    phi.constrain(1.0, mesh.facesLeft)
    phi.constrain(0.0, mesh.facesRight)
    x, y = mesh.faceCenters.value
    conductivity = fipy.FaceVariable(mesh=mesh, value=np.where(np.hypot(x - 0.4, y - 0.6) < 0.2, 10.0, 1.0))
    change = fipy.DiffusionTerm(conductivity) + 1.0
    return (change == 0 if is_steady else fipy.TransientTerm() == change), phi


def run(side: str, size: int, steps: int) -> Timing:
    """Solves one problem once."""
    (equation, phi), solver = problem(size, not steps), SIDES[side](tolerance=TOLERANCE)
    timing, solve = Timing(0, 0, 0, phi.value), solver._solve_

    def timed(*system: object) -> object:
        start = time.perf_counter()
        solution = solve(*system)
        timing.solver_seconds += time.perf_counter() - start
        return solution

    solver._solve_ = timed
    start = time.perf_counter()
    for _ in range(max(steps, 1)):
        equation.solve(var=phi, solver=solver, dt=TIME_STEP)
        if not isinstance(solver.convergence, fipy.solvers.convergence.Convergence):
            sys.exit(f"{side} did not converge: {solver.convergence}")
        timing.iterations += solver.convergence.iterations
    timing.seconds, timing.answer = time.perf_counter() - start, phi.value.copy()
    return timing


def best(side: str, size: int, steps: int, runs: int) -> Timing:
    """The quickest of some runs."""
    run(side, WARM_UP_SIZE, steps)
    timings: list[Timing] = []
    while len(timings) < runs and sum(timing.seconds for timing in timings) < ENOUGH_SECONDS:
        timings.append(run(side, size, steps))
    return min(timings, key=lambda timing: timing.seconds)


def difference(timing: Timing, reference: Timing) -> float:
    """The largest, relative to the largest value."""
    return float(np.abs(timing.answer - reference.answer).max() / np.abs(reference.answer).max())


def print_times(title: str, timings: Mapping[str, Timing]) -> None:
    """Prints one problem's table."""
    ours = timings[OURS]
    headings = ("whole, s", "vs Tegula", "solver, s", "vs Tegula", "iterations", "from LU")
    print(f"\n{title:24}" + "".join(f"{heading:>12}" for heading in headings))
    for side, timing in timings.items():
        cells = [f"{timing.seconds:.3f}", f"{timing.seconds / ours.seconds:.1f}x"]
        cells += [f"{timing.solver_seconds:.3f}", f"{timing.solver_seconds / ours.solver_seconds:.1f}x"]
        cells += [str(timing.iterations), f"{difference(timing, timings[DIRECT]):.1e}"]
        print(f"{side:24}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main() -> None:
    """Prints the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=500, help="the cells along each side")
    parser.add_argument("--runs", type=int, default=3, help="the most runs of each side")
    options = parser.parse_args()
    if options.size < 2 or options.runs < 1:
        parser.error("--size must be 2 or more, and --runs 1 or more")

    print(
        f"FiPy {fipy.__version__}, {options.size}x{options.size} cells, {len(os.sched_getaffinity(0))} cores.", end=" "
    )
    print("The whole includes FiPy's building of each matrix.")
    for title, steps in PROBLEMS.items():
        timings = {side: best(side, options.size, steps, options.runs) for side in SIDES}
        print_times(title, timings)
        if failed := [side for side in SIDES if not difference(timings[side], timings[DIRECT]) <= AGREEMENT]:
            sys.exit(f"the answers differ: {', '.join(failed)}")


if __name__ == "__main__":
    main()
