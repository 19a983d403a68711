"""The command `tegula-amg`: solves the system in a Matrix Market file."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._native import read_market, write_file
from ..errors import Error
from . import _plots, _vector_files
from ._checking import Array
from ._command_line import parse
from ._from_amgx import from_amgx, names_file
from ._matrices import Matrix
from ._solver import Result, Solver

_BAD_INPUT, _NOT_CONVERGED = 1, 3

_OUTCOMES = {
    "converged": "converged in",
    "not_converged": "did not converge in",
    "stalled": "stalled after",
    "diverged": "diverged after",
}


class _System(NamedTuple):
    matrix: Matrix
    rhs: Array
    guess: Array | None
    near_nullspace: Array | None
    #: What was assumed, or left unused.
    notes: list[str]


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command. The status is 1 for bad input, 2 for bad options, 3 if unconverged and 130 after Ctrl-C."""
    options = parse(arguments)
    try:
        result = _run(options)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except (Error, OSError, ValueError, TypeError, RuntimeError, ImportError, MemoryError) as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        return _BAD_INPUT
    if not result.converged:
        print(f"error: the solve {_outcome(result)}", file=sys.stderr)
    return 0 if result.converged else _NOT_CONVERGED


def _run(options: argparse.Namespace) -> Result:
    def say(*lines: object) -> None:
        if not options.quiet:
            _print("\n".join(map(str, lines)))

    _check_outputs(options)
    picture = options.plot and _plots.Picture(options.plot)
    method = None if options.config is None else from_amgx(options.config)
    system = _read(options)
    name, native = _printable(options.file), system.matrix.native
    notes = [*system.notes, *(method.notes if method else ())]
    say(f"{name}: {native.shape[0]} rows, {native.entries} entries", *(f"note: {note}" for note in notes))

    start = time.perf_counter()
    solver = Solver(
        system.matrix, method, near_nullspace=system.near_nullspace, device=options.device, dtype=options.dtype
    )
    set_up_seconds = time.perf_counter() - start
    say("", solver)

    start = time.perf_counter()
    result = solver.solve(system.rhs, rtol=options.rtol, atol=options.atol, maxiter=options.maxiter, x0=system.guess)
    times = f"set-up {set_up_seconds:.3f} s, solve {time.perf_counter() - start:.3f} s"
    say("", _plots.as_text(_greatest(result)), "", _outcome(result), f"{times}, in {options.dtype} on {options.device}")

    if options.output:
        write_file(options.output, _vector_files.encoded(result.x, options.output.suffix))
        say(f"wrote {_printable(options.output)}")
    if picture:
        title = f"{_printable(Path(options.file.name))}: {result.status.replace('_', ' ')}"
        write_file(options.plot, picture.draw(result.residuals, title))
        say(f"wrote {_printable(options.plot)}")
    return result


def _check_outputs(options: argparse.Namespace) -> None:
    """Refuses, before any work is done, a file that would replace an input or that has no folder to go in."""
    inputs = [options.file, options.rhs, options.near_nullspace]
    if options.config is not None and names_file(options.config):
        inputs.append(Path(options.config))
    for option, path in (("--output", options.output), ("--plot", options.plot)):
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"{option} {path} is a folder")
        if not path.parent.is_dir():
            raise ValueError(f"{option} {path} cannot be written, since there is no folder {path.parent}")
        for source in inputs:
            if source is not None and _is_same_file(path, source):
                raise ValueError(f"{option} {path} would replace the input {source}")
    if options.output and options.plot and _is_same_file(options.output, options.plot):
        raise ValueError(f"--output and --plot are the same file, {options.plot}")


def _is_same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def _read(options: argparse.Namespace) -> _System:
    native, rhs_bytes, guess_bytes, block = read_market(options.file)
    rows, columns = native.shape
    if rows != columns:
        raise ValueError(f"{options.file}: the matrix must be square, but has the shape {native.shape}")
    rhs, guess = (None if held is None else np.frombuffer(held, np.float64) for held in (rhs_bytes, guess_bytes))
    notes = []
    if options.rhs is not None:
        if rhs is not None:
            notes.append("--rhs replaces the file's right-hand side")
        rhs = _vector_files.read(options.rhs, rows)
    elif rhs is None:
        notes.append("there is no right-hand side, so it is all ones")
        rhs = np.ones(rows)
    if guess is not None:
        notes.append("the file's solution is the first guess")
        guess = np.broadcast_to(guess, rhs.T.shape).T
    near_nullspace = None if options.near_nullspace is None else _vector_files.read(options.near_nullspace, rows)
    return _System(Matrix(native, block), rhs, guess, near_nullspace, notes)


def _greatest(result: Result) -> Array:
    """The residual at each iteration, or the greatest among several right-hand sides."""
    greatest: Array = result.residuals.reshape(len(result.residuals), -1).max(axis=1)
    return greatest


def _outcome(result: Result) -> str:
    first, last = _greatest(result)[[0, -1]]
    iterations = f"{result.iterations} iteration{'s' * (result.iterations != 1)}"
    return f"{_OUTCOMES[result.status]} {iterations}: the residual went from {first:.3e} to {last:.3e}"


def _print(text: str) -> None:
    """Prints at once. A reader that has had enough, such as `head`, must not cost the files that are still to come."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere, contextlib.suppress(OSError):
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _printable(path: Path) -> str:
    """A name may have bytes that are not UTF-8, which a strict terminal does not take."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _describe(error: BaseException) -> str:
    """An error on one line."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    lines = [line.strip() for line in str(error).removeprefix("error: ").splitlines() if line.strip()]
    return "; ".join(lines) or type(error).__name__
