"""The options of `tegula-amg`."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

PROGRAM = "tegula-amg"

_DESCRIPTION = """\
Solves the sparse system in a Matrix Market file, prints the hierarchy and the outcome, and plots the convergence. With
AmgX's extension the file may hold a right-hand side and a first guess. By default they are all ones and all zeros."""

_EPILOG = """\
A file of vectors is .npy, Matrix Market, or text with a line for each row. The exit status is 0 if the true residual
met the tolerance, 1 for bad input, 2 for bad options, and 3 if the solve did not converge."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{PROGRAM} --help`\n")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Reads the command line, or exits with the status 2."""
    parser = _Parser(prog=PROGRAM, description=_DESCRIPTION, epilog=_EPILOG)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a real, square matrix")
    add("-b", "--rhs", type=Path, metavar="FILE", help="the right-hand side, or a column for each of several")
    add("-o", "--output", type=Path, metavar="FILE", help="gets the solution: as .npy, as .mtx, or else as text")
    add("--plot", type=Path, metavar="FILE", help="gets a picture of the convergence, such as .png; needs matplotlib")
    add("-q", "--quiet", action="store_true", help="print nothing but errors")

    add = parser.add_argument_group("the solver").add_argument
    add("-c", "--config", help="an AmgX configuration, or a file with one; by default the method suits the matrix")
    add("--near-nullspace", type=Path, metavar="FILE", help="vectors that the matrix nearly annihilates")
    add("--device", type=_device, default="cpu", help="cpu, cuda, cuda:N or sim; by default cpu")
    add("--dtype", choices=["float32", "float64"], default="float64", help="of the arithmetic; by default float64")

    add = parser.add_argument_group("when to stop", "These replace what a configuration says.").add_argument
    add("--rtol", type=_tolerance, help="at |b - A x| <= RTOL |b|; by default 1e-8, or 1e-4 in float32")
    add("--atol", type=_tolerance, help="or at |b - A x| <= ATOL")
    add("--maxiter", type=_count, metavar="N", help="or after N iterations; by default 1000")
    return parser.parse_args(arguments)


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|sim|cuda(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"needs cpu, cuda, cuda:N or sim, not {text!r}")
    return text


def _tolerance(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number of at least 0, such as 1e-6, not {text!r}")
    return number


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"needs a whole number of at least 0, such as 200, not {text!r}")
    return int(text)
