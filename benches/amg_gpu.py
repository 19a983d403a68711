"""Checks and times `tegula.amg` on a GPU, on Poisson's equation. `make bench-gpu` runs this.

The first table has the default solver on the GPU and on the host's cores, to a true residual of 1e-8. The second has an
iteration of plain conjugate gradients, beside the same in PyTorch, whose sparse product is cuSPARSE's. All is in
float64, and a time is the least of a few runs after a warm-up. A solve includes its vectors' trips to and from the GPU.

It needs only NumPy, and leaves out PyTorch if that is missing. With `--smoke`, a small grid runs on the simulator and
PyTorch on the CPU: that checks the results, but the times mean nothing.
"""

import argparse
import importlib
import io
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

import tegula
from tegula import amg
from tegula.errors import Error

Array = NDArray[np.floating]
T = TypeVar("T")

RTOL = 1e-8
SIZES, SMOKE_SIZE = (500, 2000), 24
RUNS = 4
#: The iterations of plain conjugate gradients that are timed, which are too few to converge.
STEPS, SMOKE_STEPS = 200, 5
#: How far the residuals of the two sides may then differ, relatively.
AGREEMENT = 1e-3


class Poisson:
    """The five-point Laplacian of a square grid in compressed rows, and a random right-hand side."""

    def __init__(self, size: int) -> None:
        self.size, self.name, self.shape = size, f"{size}x{size}", (size * size, size * size)
        grid = np.pad(np.arange(size * size, dtype=np.int32).reshape(size, size), 1, constant_values=-1)
        stencil = np.stack(self._neighbours(grid), axis=-1).reshape(-1, 5)
        is_inside = stencil >= 0
        self.starts = np.concatenate([[0], is_inside.sum(axis=1).cumsum()]).astype(np.int32)
        self.columns = stencil[is_inside]
        self.values = np.broadcast_to([-1.0, -1.0, 4.0, -1.0, -1.0], stencil.shape)[is_inside]
        self.matrix = tegula.sparse.csr_matrix((self.values, self.columns, self.starts), self.shape)
        self.b = np.random.default_rng(0).standard_normal(size * size)

    @staticmethod
    def _neighbours(padded: NDArray[np.number]) -> list[NDArray[np.number]]:
        return [padded[:-2, 1:-1], padded[1:-1, :-2], padded[1:-1, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1]]

    def residual(self, x: Array) -> float:
        """The true residual, relative to the right-hand side."""
        above, left, middle, right, below = self._neighbours(np.pad(x.reshape(self.size, self.size), 1))
        product = 4 * middle - above - left - right - below
        # `norm` would wake the threads of BLAS, which would then spin through the next run.
        return float(np.sqrt(np.square(self.b - product.ravel()).sum() / np.square(self.b).sum()))


def timed(work: Callable[[], T], runs: int) -> tuple[float, T]:
    """The least seconds of several runs, and the last one's result."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def multigrid(problem: Poisson, device: str, runs: int) -> bool:
    """Prints a row of the first table, and says whether the solution was right."""
    set_up, solver = timed(partial(amg.Solver, problem.matrix, device=device), runs)
    solve, result = timed(partial(solver.solve, problem.b, rtol=RTOL), runs)
    residual = problem.residual(result.x)
    is_right = result.converged and residual <= RTOL
    times = " | ".join(f"{seconds * 1e3:.1f}" for seconds in (set_up, solve, set_up + solve))
    print(f"| {problem.name} | {device} | {result.iterations} | {times} | {residual:.1e}{' FAILED' * (not is_right)} |")
    return is_right


def cg_in_tegula(problem: Poisson, device: str) -> Callable[[int], Array]:
    solver = amg.Solver(problem.matrix, amg.CG(), device=device)
    return lambda steps: solver.solve(problem.b, rtol=0, maxiter=steps).x


def cg_in_torch(problem: Poisson, device: str) -> Callable[[int], Array]:
    """It never looks at its residual, so unlike Tegula it waits for the GPU only at the end."""
    import torch

    parts = (torch.from_numpy(part).to(device) for part in (problem.starts, problem.columns, problem.values))
    with warnings.catch_warnings(action="ignore"):
        matrix = torch.sparse_csr_tensor(*parts, problem.shape)

    def solve(steps: int) -> Array:
        residual = torch.tensor(problem.b, device=device)
        x, direction, square = torch.zeros_like(residual), residual.clone(), residual @ residual
        for _ in range(steps):
            product = matrix @ direction
            step = square / (direction @ product)
            x.addcmul_(direction, step)
            residual.addcmul_(product, step, value=-1)
            previous, square = square, residual @ residual
            direction = torch.addcmul(residual, direction, square / previous)
        return np.asarray(x.cpu())

    return solve


def torch_device(device: str) -> str | None:
    """Where PyTorch runs beside `device`, if it can."""
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        return None
    if not device.startswith("cuda"):
        return "cpu"
    return device if torch.cuda.is_available() else None


def conjugate_gradients(problem: Poisson, device: str, steps: int, runs: int) -> bool:
    """Prints rows of the second table, and says whether the sides agree."""
    sides = {f"Tegula on {device}": cg_in_tegula(problem, device)}
    if peer := torch_device(device):
        sides[f"PyTorch on {peer}"] = cg_in_torch(problem, peer)
    residuals = []
    for side, solve in sides.items():
        # The difference between two lengths leaves out the copies.
        short, _ = timed(partial(solve, 1), runs)
        long, x = timed(partial(solve, 1 + steps), runs)
        residuals.append(problem.residual(x))
        each = f"{(long - short) / steps * 1e6:.0f}" if runs > 1 and long > short else "-"
        print(f"| {problem.name} | {side} | {short * 1e3:.1f} | {long * 1e3:.1f} | {each} | {residuals[-1]:.4e} |")
    return bool(np.allclose(residuals, residuals[-1], rtol=AGREEMENT, atol=RTOL))


def main() -> None:
    """Prints the tables. The exit status is 1 if any result was wrong."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, help="the widths of the grids; by default 500 and 2000")
    parser.add_argument("--device", help="by default cuda")
    parser.add_argument("--smoke", action="store_true", help="run a small grid once, by default on the simulator")
    options = parser.parse_args()
    # A run that is cut short must not lose the rows so far.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)
    device = options.device or ("sim" if options.smoke else "cuda")
    sizes, steps, runs = ((SMOKE_SIZE,), SMOKE_STEPS, 1) if options.smoke else (SIZES, STEPS, RUNS)
    if min(sizes := options.sizes or sizes) < 2:
        parser.error("--sizes must be 2 or more")
    try:
        amg.Solver(np.eye(1), device=device)
    except (Error, ValueError, RuntimeError) as error:
        sys.exit(f"{error}\n`--smoke` runs a small grid on the simulator")

    problems = [Poisson(size) for size in sizes]
    print("| Poisson | Device | Iterations | Set-up, ms | Solve, ms | Both, ms | Residual |\n|---|---|" + "--:|" * 5)
    checks = [multigrid(problem, where, runs) for problem in problems for where in dict.fromkeys([device, "cpu"])]
    print(f"\n| Poisson | Plain CG | 1 iteration, ms | {1 + steps}, ms | Each further, us | Residual |")
    print("|---|---|" + "--:|" * 4)
    checks += [conjugate_gradients(problem, device, steps, runs) for problem in problems]
    if not all(checks):
        sys.exit(f"{checks.count(False)} results were wrong")


if __name__ == "__main__":
    main()
