"""Calls the `tegula` command of this checkout on NumPy arrays."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
BINARIES = Path(os.environ.get("TEGULA_BIN", ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"))

# Examples, benchmarks and tests compile afresh, and whatever they keep stays out of the user's cache.
os.environ.update(TEGULA_NO_CACHE="1", TEGULA_CACHE_DIR=str(ROOT / "target" / "cache"))

Array = NDArray[np.float32]


@dataclass
class Run:
    """What a launch left: its buffers by their position, its times, and on `sim` its counters."""

    buffers: dict[int, Array]
    compile_seconds: float
    run_seconds: list[float]
    counters: dict[str, int]


def execute(*command: object) -> None:
    """Runs a command. If it fails, it has said why, and so this program just ends."""
    try:
        status = subprocess.run([str(word) for word in command], check=False).returncode
    except OSError as error:
        sys.exit(f"{error}; run `make build` first")
    if status:
        sys.exit(1)


def tegula(*words: object) -> None:
    """Runs `tegula`."""
    execute(BINARIES / "tegula", *words)


def launch(kernel: Path, grid: Sequence[int], arguments: Sequence[Array | float], *flags: object) -> Run:
    """Runs a kernel with `tegula run`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {at: folder / f"arg{at}.npy" for at, value in enumerate(arguments) if isinstance(value, np.ndarray)}
        for at, file in files.items():
            np.save(file, arguments[at])
        words = [files.get(at, value) for at, value in enumerate(arguments)]
        outputs = ["--save", folder, "--report", folder / "report.json"]
        tegula("run", kernel, "--grid", ",".join(map(str, grid)), *outputs, *flags, "--", *words)
        report = json.loads((folder / "report.json").read_text())
        buffers = {at: np.load(file) for at, file in files.items()}
        return Run(buffers, report["compile_seconds"], report["run_seconds"], report.get("counters", {}))


def random(*shape: int) -> Array:
    """Normally distributed numbers, which differ from call to call but not from run to run."""
    return _generator.standard_normal(shape, dtype=np.float32)


def blocks(size: int, block: int) -> int:
    """How many blocks cover `size` elements."""
    return -(-size // block)


_generator = np.random.default_rng(0)
