"""Clang's PTX for CUDA C on the simulator, optimised and not. Arithmetic is held against the same C on the host."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest
from launch import TEGULA, assemble, run

CLANG = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22")) / "bin" / "clang++"
SOURCE = Path(__file__).with_suffix(".cu")
FLAGS = ["-ffp-contract=off", "-fwrapv", "-fno-math-errno"]
THREADS = 256


@pytest.fixture(scope="module", params=["sm_80 -O0", "sm_80 -O2", "sm_90 -O3"])
def launch(request, tmp_path_factory):
    """Runs a kernel on two blocks, and gives its buffers afterwards and the finished process."""
    target, level = request.param.split()
    folder = tmp_path_factory.mktemp("cuda")
    ptx = folder / "kernels.ptx"
    device = ["--cuda-device-only", "-nocudainc", "-nocudalib", f"--cuda-gpu-arch={target}", "--cuda-feature=+ptx83"]
    run(CLANG, *device, *FLAGS, level, "-gline-tables-only", "-S", SOURCE, "-o", ptx)
    assemble(ptx, target)

    def launch(kernel, *buffers, status=0):
        paths = [folder / f"arg{position}.npy" for position in range(len(buffers))]
        for path, buffer in zip(paths, buffers, strict=True):
            np.save(path, buffer)
        flags = ["--device", "sim", "--entry", kernel, "--grid", 2, "--block", THREADS // 2, "--save", folder]
        finished = run(TEGULA, "run", ptx, *flags, "--", *paths, status=status)
        return [np.load(path) for path in paths], finished

    return launch


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "kernels.so"
    run(CLANG, "-x", "c++", *FLAGS, "-O1", "-shared", "-fPIC", SOURCE, "-o", library)
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize("kernel", ["integers", "floats", "control"])
def test_the_host_computes_the_same(launch, host, rng, kernel):
    x = rng.integers(0, 2**64, (THREADS, 2), np.uint64) >> rng.choice([0, 0, 33, 59], (THREADS, 2)).astype(np.uint64)
    x[:16] = [[a, b] for a in (0, 1, 2**63, 2**64 - 1) for b in (0, 1, 2**31, 2**64 - 1)]
    want = np.zeros((THREADS, 32), np.uint64)
    (_, got), _ = launch(kernel, x, want)
    getattr(host, kernel)(x.ctypes, want.ctypes, THREADS)
    np.testing.assert_array_equal(got, want)


def test_threads_cooperate(launch, rng):
    x = rng.integers(0, 100, THREADS, np.int32)
    (_, result), finished = launch("sum_with_a_lock", x, np.zeros(2, np.int32))
    assert result.tolist() == [x.sum(), 0]
    assert finished.stdout.splitlines() == [
        f"block {at}: {part.sum() / 2:.1f}" for at, part in enumerate(np.split(x, 2))
    ]


def test_a_race_is_reported_at_both_its_lines(launch):
    _, finished = launch("reverse_without_a_barrier", np.arange(THREADS, dtype=np.int32), status=1)
    lines = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if "// Races." in line]
    assert len(lines) == 2
    assert all(f"{SOURCE.name}:{number}" in finished.stderr for number in lines), finished.stderr
