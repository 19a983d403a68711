"""Runs code for a named processor on any machine.

| Target | Is compiled to | Runs as |
|---|---|---|
| `aarch64` | A shared library | That, called from C under QEMU |
| `x86-64-v3`, `x86-64-v4` | Assembly | The back end's input, with its vectors of 256 or 512 bits, on this processor |

QEMU has no AVX-512. On a machine that has it, the other tests run it as the target `cpu`.
"""

import os
import subprocess

import numpy as np
from driver import BINARIES

TARGETS = ["aarch64", "x86-64-v3", "x86-64-v4"]
CROSS_COMPILER = "aarch64-linux-gnu-gcc"
EMULATOR = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", "/usr/aarch64-linux-gnu"]

HOST = """
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "kernels.h"

static void *mapped(const char *file, size_t bytes) {
    return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, open(file, O_RDWR), 0);
}

int main(void) {
    if (CALL == KERNELS_OK) return 0;
    fprintf(stderr, "%s\\n", kernels_last_error());
    return 1;
}
"""


def execute(folder, *command, **variables):
    words = [str(word) for word in command]
    environment = os.environ | variables
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"


def compile_for(target, folder, kernels):
    """Compiles `kernels`, which has a file and flags under each entry's name, and gives a way to run them."""
    return (Emulated if target == "aarch64" else Retargeted)(target, folder, kernels)


class Emulated:
    def __init__(self, target, folder, kernels):
        self.folder = folder
        tegula = BINARIES / "tegula"
        for name, words in kernels.items():
            execute(folder, tegula, "compile", *words, "--target", target, "--emit=bundle", "-o", f"{name}.bundle")
        bundles = [f"{name}.bundle" for name in kernels]
        execute(folder, tegula, "compile", *bundles, "--emit=library", "-o", "libkernels.so", CC=CROSS_COMPILER)
        (folder / "host.c").write_text(HOST)

    def run(self, name, grid, *args, sizes=None):
        """Gives the arguments after the run. A graph has no grid, and its `sizes` are each array's dynamic ones."""
        words = [*(*grid, 1, 1)[:3], 0] if grid else [0]
        for position, arg in enumerate(args):
            if isinstance(arg, np.ndarray):
                arg.tofile(self.folder / f"arg{position}")
                words += [f'mapped("arg{position}", {arg.nbytes})', *(sizes[position] if sizes else ())]
            else:
                words.append(arg)
        call = f"-DCALL=kernels_{name}({', '.join(map(str, words))})"
        execute(
            self.folder, CROSS_COMPILER, "-Werror", call, "host.c", "-L.", "-lkernels", "-Wl,-rpath,.", "-o", "host"
        )
        execute(self.folder, *EMULATOR, "host")
        return [
            np.fromfile(self.folder / f"arg{position}", arg.dtype).reshape(arg.shape) if np.ndim(arg) else arg
            for position, arg in enumerate(args)
        ]


class Retargeted:
    def __init__(self, target, folder, kernels):
        self.folder = folder
        for name, words in kernels.items():
            command = [BINARIES / "tegula", "compile", "--target", target]
            execute(folder, *command, *words, "--emit=mlir", "-o", f"{name}.mlir")
            execute(folder, *command, f"{name}.mlir", "--emit=asm", "-o", f"{name}.s")
            assert {"x86-64-v3": "%ymm", "x86-64-v4": "%zmm"}[target] in (folder / f"{name}.s").read_text(), name

    def run(self, name, grid, *args, sizes=None):
        words = list(args)
        for position, arg in enumerate(args):
            if isinstance(arg, np.ndarray):
                words[position] = self.folder / f"arg{position}.npy"
                np.save(words[position], arg)
        flags = ["--grid", ",".join(map(str, grid or [1])), "--save", "."]
        execute(self.folder, BINARIES / "tegula", "run", f"{name}.mlir", *flags, "--", *words)
        return [np.load(word) if np.ndim(arg) else arg for word, arg in zip(words, args, strict=True)]
