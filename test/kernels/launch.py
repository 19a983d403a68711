"""Takes a Triton-language kernel through Triton's front end, then through `tegula`."""

import importlib.metadata
import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import triton
from buffers import Buffer, updated
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget

TEGULA = Path(os.environ.get("TEGULA_BIN", Path(__file__).parents[2] / "target" / "release")) / "tegula"


def check(destination, folder, kernel, grid, *args, capability=80, prints=(), fails=None, **constants):
    """Runs `kernel` on a device and compares every buffer, or compiles it for a GPU and assembles the PTX.

    `capability` is the GPU that Triton writes TTIR for. Each of `prints` must be a line of the output. With
    `fails`, the run must end in a diagnostic that holds that text.
    """
    args = [updated(arg, arg, 0) if isinstance(arg, np.ndarray) else arg for arg in args]
    if destination == "triton":
        compare(args, interpret_with_triton(kernel, grid, args, constants))
        return
    source = folder / "kernel.ttir"
    source.write_text(to_ttir(kernel, args, constants, capability))
    if destination.startswith("sm_"):
        assemble(source, destination)
        return
    words = [spell(arg, folder / f"in{position}.npy") for position, arg in enumerate(args)]
    device, _, target = destination.partition(":")
    flags = ["--device", device, "--target", target or "cpu", "--grid", ",".join(map(str, grid))]
    flags += ["--save", folder / "out"]
    finished = run(TEGULA, "run", source, *flags, "--", *words, status=1 if fails else 0)
    if fails:
        assert fails in finished.stderr
        return
    assert set(prints) <= set(finished.stdout.splitlines())
    compare(args, {position: np.load(folder / "out" / f"arg{position}.npy") for position in buffer_positions(args)})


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


def run(*command, status=0):
    words = [str(word) for word in command]
    finished = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    assert finished.returncode == status, f"{shlex.join(words)}\n{finished.stderr}"
    return finished


def assemble(source, target):
    ptx = source.with_suffix(".ptx")
    run(TEGULA, "compile", source, "--target", target, "--emit", "ptx", "-o", ptx)
    declared = re.search(rf"^\.target ({target}a?)\b", ptx.read_text(), re.MULTILINE)
    assert declared, f"{ptx} is not for {target}"
    run(find_ptxas(), "--gpu-name", declared[1], ptx, "-o", source.with_suffix(".cubin"))


def find_ptxas():
    if path := os.environ.get("PTXAS"):
        return path
    return importlib.metadata.distribution("nvidia-cuda-nvcc-cu12").locate_file("nvidia/cuda_nvcc/bin/ptxas")


def triton_type(arg):
    if isinstance(arg, Buffer):
        return "*" + triton_type(arg.before.dtype.type(0))
    if isinstance(arg, bool | np.bool_):
        return "u1"
    if isinstance(arg, np.generic):
        return {"f": "fp", "i": "i", "u": "u"}[arg.dtype.kind] + str(8 * arg.itemsize)
    return "i32" if isinstance(arg, int) else "fp32"


def to_ttir(kernel, args, constants, capability):
    """What `triton.compile` gives as `asm["ttir"]`, without the seconds that its later stages take."""
    signature = {name: triton_type(arg) for name, arg in zip(kernel.arg_names, args, strict=False)}
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = {
        (position,): [["tt.divisibility", 16]]
        for position, arg in enumerate(args)
        if isinstance(arg, Buffer) or (type(arg) is int and arg % 16 == 0)
    }
    target = GPUTarget("cuda", capability, 32)
    backend = triton.compiler.make_backend(target)
    options = backend.parse_options({"debug": bool(kernel.debug), "enable_fp_fusion": True})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    hooks = backend.get_codegen_implementation(options)
    module = source.make_ir(target, options, hooks, backend.get_module_map(), context)
    return str(backend.make_ttir(module, {}, options, capability))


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
