"""Measures the cost of importing the Python package, of a first launch and of a warm one. `make bench` runs this.

The kernel adds two vectors of 16 numbers, so nearly all of the time is overhead. The sides take turns, so that a
machine's drift falls on all of them, and each time is a median. With `--smoke`, each side runs once.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

KERNEL = """
import {package} as triton
import {package}.language as tl

@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)
"""

OPERANDS = """
import numpy as np

n = 16
x, y, out = np.ones((3, n), np.float32)
"""

TENSORS = """
import torch
import tegula, tegula_kernel, triton_kernel

tx, ty, tout = map(torch.from_numpy, (x, y, out))
add, interpreted = tegula_kernel.add, triton_kernel.add
tuned = tegula.autotune([tegula.Config({"BLOCK": size}) for size in (16, 32)], key=["n"])(add)
grid = lambda meta: (tegula.cdiv(n, meta["BLOCK"]),)
"""

WARM = {
    "NumPy arrays": "add[(1,)](x, y, out, n, 16)",
    "NumPy arrays, keywords and a grid function": "add[grid](x, y, out, n, BLOCK=16, num_warps=4)",
    "PyTorch tensors": "add[(1,)](tx, ty, tout, n, 16)",
    "PyTorch tensors, keywords and a grid function": "add[grid](tx, ty, tout, n, BLOCK=16, num_warps=4)",
    "PyTorch tensors, through `autotune`": "tuned[grid](tx, ty, tout, n)",
    "`numpy.add`": "np.add(x, y, out=out)",
    "`torch.add`": "torch.add(tx, ty, out=tout)",
    "Triton's interpreter": "interpreted[grid](tx, ty, tout, n, BLOCK=16, num_warps=4)",
}

Side = Callable[[], float]


def report(title: str, unit: str, scale: float, sides: Mapping[str, Side], rounds: int) -> None:
    """Prints a table of the seconds that each side gives. The order is reversed from round to round."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(rounds):
        for name in list(sides)[:: -1 if turn % 2 else 1]:
            times[name].append(sides[name]() * scale)
    print(f"\n| {title} | Median, {unit} | Range |\n|---|--:|--:|")
    for name, values in times.items():
        print(f"| {name} | {statistics.median(values):.1f} | {min(values):.1f} to {max(values):.1f} |")


def in_new_process(folder: Path, setup: str, statement: str, **variables: str) -> float:
    """The seconds that `statement` takes the first time."""
    script = (
        f"{OPERANDS}\n{setup}\nfrom time import perf_counter as now\nstart = now()\n{statement}\nprint(now() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=os.environ | variables))


def first_use(folder: Path) -> dict[str, Side]:
    launch = partial(in_new_process, folder, "from tegula_kernel import add", WARM["NumPy arrays"])
    sides: dict[str, Side] = {
        "`import tegula, tegula.language`": partial(in_new_process, folder, "", "import tegula, tegula.language"),
        "`import triton, triton.language`": partial(in_new_process, folder, "", "import triton, triton.language"),
        "A first launch, with an empty cache": lambda: launch(TEGULA_CACHE_DIR=tempfile.mkdtemp(dir=folder)),
        "A first launch, from the cache": launch,
    }
    # This fills the cache, and Python's own of bytecode.
    for side in sides.values():
        side()
    return sides


def warm_launches(seconds: float) -> dict[str, Side]:
    """Checks each statement. Its side repeats it for about `seconds`."""
    names: dict[str, object] = {}
    exec(OPERANDS + TENSORS, names)  # noqa: S102

    def side(statement: str) -> Side:
        timeit.timeit(f"{statement}; assert (out == 2).all()", "out[:] = 0", number=1, globals=names)
        timer = timeit.Timer(statement, globals=names)
        count = max(1, round(seconds / min(timer.repeat(5, 1))))
        return lambda: timer.timeit(count) / count

    return {name: side(statement) for name, statement in WARM.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="only check that it works")
    rounds = 1 if parser.parse_args().smoke else 15
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for package in ("tegula", "triton"):
            (folder / f"{package}_kernel.py").write_text(KERNEL.format(package=package))
        sys.path.insert(0, name)
        os.environ |= {"TEGULA_CACHE_DIR": str(folder / "cache"), "TEGULA_DEVICE": "cpu", "TRITON_INTERPRET": "1"}
        # As after an installation, modules are not compiled again at each import.
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        report("In a new process that has imported NumPy", "ms", 1e3, first_use(folder), rounds)
        report("A warm launch", "µs", 1e6, warm_launches(0.05), rounds)


if __name__ == "__main__":
    main()
