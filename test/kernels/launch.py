"""Takes a Triton-language kernel through Triton's front end, then through `tegula`; or through Tegula's package."""

import importlib.metadata
import math
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import triton
from buffers import Buffer, updated
from from_triton import specialise, to_ttir
from triton.backends.compiler import GPUTarget

ROOT = Path(__file__).parents[2]
BINARIES = Path(os.environ.get("TEGULA_BIN", ROOT / "target" / "release")).resolve()
TEGULA = BINARIES / "tegula"


def check(destination, folder, kernel, grid, *args, capability=80, prints=(), fails=None, **constants):
    """Runs `kernel` at a destination, and compares every buffer.

    `capability` is the GPU that Triton writes TTIR for. Each of `prints` must be a line of the output. With
    `fails`, the run must end in a diagnostic that holds that text. As in Triton, `num_warps` and `num_stages` may be
    among the constants.
    """
    args = [updated(arg, arg, 0) if isinstance(arg, np.ndarray) else arg for arg in args]
    if destination == "triton":
        compare(args, interpret_with_triton(kernel, grid, args, constants))
        return
    options = {name: constants.pop(name) for name in ("num_warps", "num_stages") if name in constants}
    source = specialise(kernel, [arg.before if isinstance(arg, Buffer) else arg for arg in args], constants)
    words = [spell(arg, folder / f"in{position}.npy") for position, arg in enumerate(args)]
    device, _, target = ("", "", destination) if destination.startswith("sm_") else destination.partition(":")
    if device == "triton-ptx":
        program, scratch = compile_with_triton(source, target, options, grid, folder)
        words += scratch
    else:
        program = prepare(to_ttir(source, capability), device, target, options, folder)
    if not device:
        return
    flags = ["--grid", ",".join(map(str, grid)), "--save", folder / "out"]
    environment = with_mock(target, folder) if device == "mock" else None
    finished = run(TEGULA, "run", *program, *flags, "--", *words, status=1 if fails else 0, environment=environment)
    assert "mock libcuda:" not in finished.stderr
    if fails:
        assert fails in finished.stderr
        return
    assert set(prints) <= set(finished.stdout.splitlines())
    compare(args, {position: np.load(folder / "out" / f"arg{position}.npy") for position in buffer_positions(args)})


def check_in_python(output, kernel, grid, *args, capability=None, prints=(), fails=None, **constants):
    """As `check`, for a kernel of `tegula.jit`, on the device that the environment names. `output` is `capfd`."""
    from tegula.errors import LaunchError

    args = [updated(arg, arg, 0) if isinstance(arg, np.ndarray) else arg for arg in args]
    values = [aligned_copy(arg.before) if isinstance(arg, Buffer) else arg for arg in args]
    if fails:
        with pytest.raises(LaunchError, match=re.escape(fails)):
            kernel[grid](*values, **constants)
        return
    kernel[grid](*values, **constants)
    assert set(prints) <= set(output.readouterr().out.splitlines())
    compare(args, values)


def aligned_copy(array):
    """A copy that is aligned as `tegula run` aligns its buffers."""
    memory = np.empty(array.nbytes + 256, np.uint8)
    copy = memory[-memory.ctypes.data % 256 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def prepare(ttir, device, target, options, folder):
    """The file and the flags that `tegula run` is to get. PTX for the simulator is held against `ptxas` first."""
    source = folder / "kernel.ttir"
    source.write_text(ttir)
    flags = ["--target", target] if target else []
    if target or device == "cuda":
        flags += [f"--{name.replace('_', '-')}={count}" for name, count in options.items()]
    if device not in ("", "sim"):
        return [source, "--device", "cuda" if device == "mock" else device, *flags]
    ptx = source.with_suffix(".ptx")
    run(TEGULA, "compile", source, *flags, "-o", ptx)
    assemble(ptx, target)
    return [ptx, "--device", "sim"]


def compile_with_triton(source, target, options, grid, folder):
    """The file and the flags that run Triton's PTX, and the two scratch pointers that it takes after the arguments."""
    gpu = GPUTarget("cuda", int(target.removeprefix("sm_")), 32)
    compiled = triton.compile(source, gpu, options | {"debug": bool(source.fn.debug), "enable_fp_fusion": True})
    ptx, scratch = folder / "kernel.ptx", folder / "scratch.npy"
    ptx.write_text(compiled.asm["ptx"])
    np.save(scratch, np.zeros(compiled.metadata.global_scratch_size * math.prod(grid), np.uint8))
    return [ptx, "--device", "sim", "--shared-bytes", compiled.metadata.shared], [scratch, 0]


def with_mock(target, folder):
    """An environment in which the CUDA driver is the mock."""
    (folder / "libcuda.so").unlink(missing_ok=True)
    (folder / "libcuda.so").symlink_to((BINARIES / "deps" / "libtegula_mock_cuda.so").resolve(strict=True))
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "MOCK_CUDA_CAPABILITY": target.removeprefix("sm_")}


def buffer_positions(args):
    return [position for position, arg in enumerate(args) if isinstance(arg, Buffer)]


def compare(args, results):
    for position in buffer_positions(args):
        args[position].compare(results[position], f"argument {position}")


def spell(arg, path):
    """An argument as the command line takes it."""
    if isinstance(arg, Buffer):
        np.save(path, arg.before)
        return path
    return int(arg) if isinstance(arg, bool) else arg


def run(*command, status=0, environment=None):
    words = [str(word) for word in command]
    finished = subprocess.run(words, capture_output=True, text=True, timeout=300, env=environment, check=False)
    assert finished.returncode == status, f"{shlex.join(words)}\n{finished.stdout[-4000:]}{finished.stderr}"
    return finished


def assemble(ptx, target):
    declared = re.search(rf"^\.target ({target}a?)\b", ptx.read_text(), re.MULTILINE)
    assert declared, f"{ptx} is not for {target}"
    run(find_ptxas(), "--gpu-name", declared[1], ptx, "-o", ptx.with_suffix(".cubin"))


def find_ptxas():
    if path := os.environ.get("PTXAS"):
        return path
    return importlib.metadata.distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")


def interpret_with_triton(kernel, grid, args, constants):
    import torch

    def convert(arg):
        if isinstance(arg, Buffer):
            return torch.from_numpy(arg.before.copy())
        return arg.item() if isinstance(arg, np.generic) else arg

    values = [convert(arg) for arg in args]
    with np.errstate(all="ignore"):
        kernel[grid](*values, **constants)
    return {position: values[position].numpy() for position in buffer_positions(args)}
