"""Solvers, and what they print."""

from __future__ import annotations

import operator
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._native import AmgSolver
from ._blocks import adapted
from ._config import Config, Parsed, Resources
from ._errors import AMGXError, report
from ._handles import Handle, Mode, state_of
from ._library import show
from ._matrix import Matrix, MatrixState, Upload
from ._vector import Vector

_STATUSES = {"converged": "success", "diverged": "diverged", "stalled": "not_converged"}


@dataclass
class SolverState:
    mode: Mode
    parsed: Parsed
    device: str
    matrix: MatrixState | None = None
    #: What `native` was set up for.
    upload: Upload | None = None
    native: AmgSolver | None = None
    status: str = "not_converged"
    residuals: list[float] = field(default_factory=list)

    @property
    def block(self) -> int:
        return 1 if self.upload is None else self.upload.pattern.block


class Solver(Handle[SolverState]):
    """The solver that a configuration describes."""

    def create(self, rsrc: Resources, cfg: Config, mode: str = "dDDI") -> Self:
        """A solver that is not yet set up. The mode gives its precision and its device."""
        state_of("rsrc", rsrc, Resources)
        self._held = SolverState(Mode(mode), state_of("cfg", cfg, Config), Mode(mode).device())
        return self

    def setup(self, A: Matrix) -> None:
        """Builds the hierarchy. With `structure_reuse_levels`, the same pattern keeps its coarsening."""
        state, matrix = self._state, state_of("A", A, Matrix)
        self._check_mode("A", matrix.mode)
        upload = matrix.upload
        # If the set-up fails, a solve must not fall back on the matrix before.
        state.matrix = matrix
        self._set_up(upload, state.parsed["reuses_structure"])

    def _set_up(self, upload: Upload, may_reuse: bool) -> None:
        state, start = self._state, time.perf_counter()
        earlier, native, state.upload, state.native = state.upload, state.native, None, None
        rows, columns = upload.native.shape
        if rows != columns:
            # pyamgx leaves this error to `solve`.
            return
        block = upload.pattern.block
        config, notes = adapted(state.parsed["config"], block)
        report(notes)
        try:
            if may_reuse and native and earlier and earlier.pattern.is_like(upload.pattern):
                native = native.updated(upload.native)
            else:
                native = AmgSolver(upload.native, config, None, block, state.device, state.mode.is_single)
        except ValueError as error:
            raise AMGXError(str(error)) from None
        state.upload, state.native = upload, native
        seconds = time.perf_counter() - start
        if state.parsed["prints_grid"]:
            show(_grid_lines(native))
        if state.parsed["prints_timings"]:
            show([f"set-up on {state.device}: {seconds:.6f} s"])

    def solve(self, b: Vector, x: Vector, zero_initial_guess: bool = False) -> None:
        """Improves `x`. Failing to converge is no error: `status` says so.

        The system is that of the matrix as it is now. If it has new values since `setup`, the coarsening is kept.
        """
        state, side, solution = self._state, state_of("b", b, Vector), state_of("x", x, Vector)
        state.status, state.residuals = "failed", []
        if state.matrix is None:
            raise RuntimeError("solve needs a matrix: call setup first")
        upload = state.matrix.upload
        rows, columns = upload.native.shape
        if rows != columns:
            raise ValueError(f"the matrix must be square, but has the shape {(rows, columns)}")
        for name, vector in (("b", side), ("x", solution)):
            self._check_mode(name, vector.mode)
            if len(vector.values) != rows:
                raise ValueError(f"{name} has {len(vector.values)} values, but the matrix has {rows} rows")
        if upload is not state.upload:
            self._set_up(upload, state.upload is not None and state.upload.pattern is upload.pattern)
        assert state.native is not None

        # With a copy, `x` may be `b`, and an interrupted solve leaves it as it was.
        start, guess = time.perf_counter(), np.zeros(rows) if zero_initial_guess else solution.values.copy()
        status, state.residuals = state.native.solve(side.values, guess, None, None)
        solution.values, state.status = guess, _STATUSES.get(status, status)
        seconds = time.perf_counter() - start
        if state.parsed["prints_residuals"]:
            show(_residual_lines(state.residuals, state.status))
        if state.parsed["prints_timings"]:
            show([f"solve on {state.device}: {seconds:.6f} s"])

    def _check_mode(self, name: str, mode: Mode) -> None:
        if mode != self._state.mode:
            raise AMGXError(f"{name} has the mode {mode.name}, but the solver has {self._state.mode.name}")

    @property
    def status(self) -> str:
        """Of the last solve: "success" if the true residual met the tolerance, or else "not_converged" or "diverged".

        It is "failed" if the solve raised an error.
        """
        return self._state.status

    @property
    def iterations_number(self) -> int:
        """How many iterations the last solve ran."""
        return max(len(self._state.residuals) - 1, 0)

    def get_residual(self, iteration: int = -1, block_idx: int = 0) -> float:
        """The norm of the residual after so many iterations. -1 is the last, which is the true one."""
        state = self._state
        if not state.residuals:
            raise AMGXError("there are no residuals until a solve has run")
        if not -1 <= operator.index(iteration) < len(state.residuals):
            raise AMGXError(f"there is no iteration {iteration}: the solve ran {self.iterations_number}")
        if not 0 <= operator.index(block_idx) < state.block:
            raise AMGXError(f"block_idx is {block_idx}, but must be below the size of a block, {state.block}")
        return state.residuals[iteration]

    @property
    def device(self) -> str:
        """Where it solves. pyamgx has no such attribute."""
        return self._state.device

    @property
    def notes(self) -> list[str]:
        """Those of its configuration, and of its matrix."""
        state = self._state
        return [*state.parsed["notes"], *adapted(state.parsed["config"], state.block)[1]]


def _grid_lines(solver: AmgSolver) -> Iterator[str]:
    yield solver.description
    yield f"{'level':>9}{'rows':>14}{'entries':>14}"
    for number, (rows, entries) in enumerate(solver.levels):
        yield f"{number:9}{rows:14}{entries:14}"


def _residual_lines(residuals: Sequence[float], status: str) -> Iterator[str]:
    yield f"{'iteration':>9}{'residual':>14}{'rate':>14}"
    for number, residual in enumerate(residuals):
        rate = f"{residual / residuals[number - 1]:14.4f}" if number and residuals[number - 1] else ""
        yield f"{number:9}{residual:14.6e}{rate}"
    yield f"status: {status}, iterations: {len(residuals) - 1}"
