"""Checks and times kernels on a GPU, beside cuBLAS, PyTorch and Triton. `make bench-gpu` runs this.

Every side is timed alike. Each run restores all buffers, clears the cache, and then has only the kernel between two
events. All runs are queued without a wait, so the GPU is never idle between events. The first quarter are warm-up, and
the time is the median of the rest. `tegula run --repeat N --cold` does that for Tegula, and `Gpu.time` for the others.

With `--smoke`, small sizes run on the simulator, which needs no GPU or PyTorch and gives counters instead of times.
"""

import argparse
import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import triton
from driver import BINARIES
from from_triton import specialise, to_ttir, type_of
from gpu_cases import CASES, Array, Case, Variant, widen

RUNS = 40
#: As `--cold` has it.
CACHE_SIZES = 4
#: A kernel that hangs must not take the other results with it.
PATIENCE_SECONDS = 30


@dataclass
class Result:
    """One side's outcome for one case."""

    side: str
    variant: str = ""
    seconds: float | None = None
    error: float | None = None
    failure: str = ""
    details: dict[str, int] = field(default_factory=dict)


def typical(run_seconds: list[float]) -> float:
    """The median after the warm-up."""
    return statistics.median(run_seconds[len(run_seconds) // 4 :])


def relative_error(got: Any, want: Any) -> float:
    """The larger of the errors in the 2-norm and in the largest element. Any NaN gives NaN."""
    difference = abs(got - want)
    return max(float((difference**2).sum() / (want**2).sum()) ** 0.5, float(difference.max() / abs(want).max()))


class Simulator:
    """Tegula on `sim`, checked with NumPy."""

    def __init__(self, capability: int) -> None:
        self.name, self.capability = f"The simulator, as sm_{capability}", capability
        self.flags = ["--device", "sim", "--target", f"sm_{capability}"]
        self.library: Any = np

    def exact(self, array: Array) -> Any:
        """The array in float64, where the reference is computed."""
        return widen(array)

    def peers(self, case: Case, variant: Variant | None, want: Any) -> Iterator[Result]:
        """There are none."""
        return iter(())


class Gpu:
    """Tegula on `cuda`, beside PyTorch and Triton."""

    def __init__(self) -> None:
        import torch

        if not torch.cuda.is_available():
            sys.exit("PyTorch finds no GPU; `--smoke` runs small sizes on the simulator")
        properties = torch.cuda.get_device_properties(0)
        self.name = f"{properties.name}, with PyTorch {torch.__version__} and Triton {triton.__version__}"
        # Tegula gets descriptors for Hopper, and otherwise the pointers that Triton turns them into for Ampere.
        self.capability = 90 if properties.major == 9 else 80
        self.flags = ["--device", "cuda", "--repeat", str(RUNS), "--cold"]
        self.library: Any = torch
        self.sweep = torch.empty(CACHE_SIZES * properties.L2_cache_size, dtype=torch.uint8, device="cuda")
        # Triton builds tensor maps on the device, in memory that it asks for.
        triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.uint8, device="cuda"))

    def tensor(self, array: Array) -> Any:
        """A copy on the GPU."""
        if array.dtype == np.uint16:
            return self.tensor(array.view(np.int16)).view(self.library.bfloat16)
        return self.library.from_numpy(array).to("cuda")

    def exact(self, array: Array) -> Any:
        """The array in float64, where the reference is computed."""
        return self.tensor(array).double()

    def peers(self, case: Case, variant: Variant | None, want: Any) -> Iterator[Result]:
        """Triton in one variant, or without one the case's libraries."""

        def with_triton(variant: Variant, _: Any, *tensors: Any) -> Any:
            variant.kernel[variant.grid](*tensors, *case.numbers, **variant.constants, **variant.options)
            return tensors[-1]

        for side, function in ({"Triton": functools.partial(with_triton, variant)} if variant else case.peers).items():
            result = Result(side, str(variant or ""))
            try:
                got, result.seconds = self.time(function, case.buffers)
                result.error = None if side == "copy" else relative_error(got.double(), want)
            except Exception as error:  # noqa: BLE001, since one side's failure must not end the run
                result.failure = f"{type(error).__name__}: {error}"
            yield result

    def time(self, function: Callable[..., Any], buffers: list[Array]) -> tuple[Any, float]:
        """Gives the last result of `function`, and its time."""
        torch = self.library
        inputs = [self.tensor(buffer) for buffer in buffers]
        tensors = [tensor.clone() for tensor in inputs]
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(RUNS)]
        got = function(torch, *tensors)  # Compiles it.
        torch.cuda.synchronize()
        # A GPU slows down under load. Tegula's runs start on one that has rested while its process started.
        time.sleep(0.2)
        for start, end in events:
            for tensor, original in zip(tensors, inputs, strict=True):
                tensor.copy_(original)
            self.sweep.zero_()
            start.record()
            got = function(torch, *tensors)
            end.record()
        torch.cuda.synchronize()
        return got, typical([start.elapsed_time(end) / 1e3 for start, end in events])


Machine = Simulator | Gpu


def with_tegula(machine: Machine, case: Case, variant: Variant, files: list[Path], want: Any) -> Result:
    """Runs one variant with `tegula run`."""
    result, folder, arguments = Result("Tegula", str(variant)), files[0].parent, [*case.buffers, *case.numbers]
    types = [type_of(argument).replace("*u16", "*bf16") for argument in arguments]
    source = folder / "kernel.ttir"
    source.write_text(to_ttir(specialise(variant.kernel, arguments, variant.constants, types), machine.capability))
    command = [BINARIES / "tegula", "run", source, *machine.flags, "--grid", ",".join(map(str, variant.grid))]
    command += [f"--{name.replace('_', '-')}={count}" for name, count in variant.options.items()]
    command += ["--save", folder / "out", "--report", folder / "report.json", "--", *files, *case.numbers]
    patience = PATIENCE_SECONDS if isinstance(machine, Gpu) else None
    try:
        subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=patience, check=True)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        result.failure = error.stderr if isinstance(error.stderr, str) and error.stderr else str(error)
        return result
    report = json.loads((folder / "report.json").read_text())
    result.error = relative_error(machine.exact(np.load(folder / "out" / f"arg{len(files) - 1}.npy")), want)
    result.details = report.get("counters") or {name: report[name] for name in ("registers", "local_bytes")}
    result.seconds = None if "counters" in report else typical(report["run_seconds"])
    return result


def measure(machine: Machine, case: Case, deadline: float) -> Iterator[Result]:
    """Runs every side. After the deadline, it starts no variant but the first."""
    want = case.reference(machine.library, *map(machine.exact, case.buffers[:-1]))
    yield from machine.peers(case, None, want)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"in{position}.npy" for position in range(len(case.buffers))]
        for file, buffer in zip(files, case.buffers, strict=True):
            np.save(file, buffer)
        variants = [variant for variant in case.variants if variant.capability <= machine.capability]
        for position, variant in enumerate(variants):
            if position and time.monotonic() > deadline:
                print(f"  out of time: left out {len(variants) - position} variants")
                return
            yield with_tegula(machine, case, variant, files, want)
            yield from machine.peers(case, variant, want)


def speed(case: Case, seconds: float) -> str:
    """A time, and the rate that it makes."""
    rate = f"{case.flops / seconds / 1e12:5.0f} TFLOP/s" if case.flops else f"{case.bytes / seconds / 1e9:5.0f} GB/s"
    return f"{seconds * 1e3:7.3f} ms {rate}"


def describe(case: Case, result: Result) -> str:
    """One line of the log."""
    parts = [f"FAILED: {result.failure.strip()[:600]}"] if result.failure else []
    parts += [speed(case, result.seconds)] if result.seconds else []
    parts += [] if result.error is None else [f"error {result.error:.0e}"]
    parts += [f"{name} {count}" for name, count in result.details.items() if count]
    return f"  {f'{result.side} {result.variant}':48}{', '.join(parts)}"


def summarise(name: str, case: Case, results: list[Result]) -> Iterator[str]:
    """Tegula's best right variant against each other side's."""
    best: dict[str, float] = {}
    for result in results:
        if result.seconds and not result.failure:
            best[result.side] = min(result.seconds, best.get(result.side, result.seconds))
    ours = best.pop("Tegula", None)
    if ours is None:
        yield f"{name:20}no result"
        return
    yield f"{name:20}{'Tegula':16}{speed(case, ours)}"
    for side, seconds in best.items():
        ratio, target = seconds / ours, case.targets.get(side)
        verdict = f"  target {target:.2f}x: {'met' if ratio >= target else 'MISSED'}" if target else ""
        yield f"{'':20}{side:16}{speed(case, seconds):25} Tegula is {ratio:5.2f}x as fast{verdict}"


def main() -> None:
    """Prints each result as it comes, and then the table. The exit status is 1 if any side failed or was wrong."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="the cases to run")
    parser.add_argument("--smoke", nargs="?", const="sm_90", choices=["sm_80", "sm_90"], help="run on the simulator")
    parser.add_argument("--budget", type=float, default=270, help="the seconds after which a GPU runs fewer variants")
    parser.add_argument("--json", type=Path, help="a file for all the results")
    options, start = parser.parse_args(), time.monotonic()
    machine = Simulator(int(options.smoke.removeprefix("sm_"))) if options.smoke else Gpu()
    print(machine.name)
    table: list[str] = []
    results: dict[str, list[Result]] = {}
    # A case's share of the budget goes by its variants, of which a matmul has the most.
    shares = np.cumsum([2 if name.startswith("matmul") else 1 for name in options.only])
    deadlines = np.interp(shares, [0, shares[-1]], [time.monotonic(), start + options.budget])
    for name, deadline in zip(options.only, deadlines, strict=True):
        print(name, flush=True)
        case, results[name] = CASES[name](bool(options.smoke)), []
        for result in measure(machine, case, np.inf if options.smoke else deadline):
            if result.error is not None and not result.error <= case.tolerance:
                result.failure = f"the error is over {case.tolerance:.0e}"
            print(describe(case, result), flush=True)
            results[name].append(result)
        table += summarise(name, case, results[name])
        if options.json:
            cases = {name: [asdict(result) for result in listed] for name, listed in results.items()}
            options.json.write_text(json.dumps({"version": 1, "machine": machine.name, "cases": cases}, indent=1))
    if not options.smoke:
        print("", *table, f"This took {time.monotonic() - start:.0f} s.", sep="\n")
    if failures := sum(bool(result.failure) for listed in results.values() for result in listed):
        sys.exit(f"{failures} runs failed")


if __name__ == "__main__":
    main()
