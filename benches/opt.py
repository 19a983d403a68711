"""Compares the time and memory of `tegula-opt` and `mlir-opt` on a large generated file. `make bench` runs this.

The file holds many loop nests in the style of dense linear algebra. Each figure is the median of its runs, and counts
the whole process: starting, reading, verifying, writing and ending. Both tools may use every core.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARIES = Path(os.environ.get("TEGULA_BIN", ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"))

BUFFERS = 4
SUBSCRIPTS = ["%i, %j", "%i, %k", "%k, %j", "%j, %i", "%i + 1, %k", "%k, %j * 2"]


@dataclass
class Cost:
    """What one run of a tool took."""

    seconds: float
    mebibytes: float


def nest(chance: random.Random, buffer_type: str) -> Iterator[str]:
    """The lines of three loops around a sum of products, with a little for a clean-up to find."""

    def place() -> str:
        return f"%m{chance.randrange(BUFFERS)}[{chance.choice(SUBSCRIPTS)}] : {buffer_type}"

    for depth, index in enumerate("ijk"):
        yield f"{'  ' * depth}affine.for %{index} = 0 to {chance.choice(['%n', '16', '24'])} {{"
    yield f"      %s0 = affine.load {place()}"
    terms = chance.randint(1, 3)
    for term in range(terms):
        yield f"      %x{term} = affine.load {place()}"
        yield f"      %p{term} = arith.mulf %x{term}, {chance.choice(['%alpha', '%alpha', '%one'])} : f64"
        yield f"      %s{term + 1} = arith.addf %s{term}, %p{term} : f64"
    yield f"      affine.store %s{terms}, {place()}"
    yield from ("    }", "  }", "}")


def functions(count: int) -> Iterator[str]:
    """The lines of `count` functions, the same on every run."""
    chance = random.Random(0)
    for number in range(count):
        buffer_type = f"memref<?x{chance.choice([48, 56, 64])}xf64>"
        buffers = ", ".join(f"%m{buffer}: {buffer_type}" for buffer in range(BUFFERS))
        yield f"func.func @kernel{number}(%n: index, %alpha: f64, {buffers}) {{"
        yield "  %one = arith.constant 1.0 : f64"
        for _ in range(chance.randint(2, 4)):
            yield from (f"  {line}" for line in nest(chance, buffer_type))
        yield from ("  return", "}")


def run(command: list[str]) -> Cost:
    """Runs a command to its end."""
    start = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"`{' '.join(command)}` failed")
    return Cost(seconds, usage.ru_maxrss / 1024)


def compare(tools: list[str], arguments: list[str], runs: int) -> list[Cost]:
    """The median cost for each tool. They take turns, so that other work on the machine slows both."""
    rounds = [[run([tool, *arguments, "-o", os.devnull]) for tool in tools] for _ in range(runs)]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), statistics.median(cost.mebibytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def main() -> None:
    """Prints the comparison as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=10_000, help="the size of the file")
    parser.add_argument("--runs", type=int, default=5, help="how often to run each tool on each job")
    parser.add_argument("--mlir-opt", default=shutil.which("mlir-opt-22") or shutil.which("mlir-opt"))
    options = parser.parse_args()
    if options.mlir_opt is None:
        sys.exit("`mlir-opt` was not found: install `mlir-22-tools`, or give its path with --mlir-opt")
    tools = [str(BINARIES / "tegula-opt"), options.mlir_opt]
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder) / "large.mlir"
        with large.open("w") as file:
            file.writelines(f"{line}\n" for line in functions(options.functions))
        print(f"{options.functions:,} functions, {large.stat().st_size / 2**20:.1f} MiB, {os.cpu_count()} cores\n")
        print("| Job | `tegula-opt` | `mlir-opt` | Speed-up | Peak memory | That of `mlir-opt` |")
        print("|---|--:|--:|--:|--:|--:|")
        for job, arguments in [
            ("Start on an empty file", [os.devnull]),
            ("Parse and print", [str(large)]),
            ("Canonicalize and CSE", [str(large), "--canonicalize", "--cse"]),
        ]:
            ours, theirs = compare(tools, arguments, options.runs)
            times = f"{ours.seconds * 1e3:,.0f} ms | {theirs.seconds * 1e3:,.0f} ms"
            memory = f"{ours.mebibytes:.0f} MiB | {theirs.mebibytes:.0f} MiB"
            print(f"| {job} | {times} | {theirs.seconds / ours.seconds:.1f}x | {memory} |", flush=True)


if __name__ == "__main__":
    main()
