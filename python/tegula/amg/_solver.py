"""Setting up and solving."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._checking import whole
from .._native import AmgSolver
from ._checking import Array, Settings, is_single, laid_out, not_negative, real
from ._matrices import as_matrix
from ._methods import Method, config_of

Status = Literal["converged", "not_converged", "stalled", "diverged"]

_WORST_LAST: tuple[Status, ...] = ("converged", "not_converged", "stalled", "diverged")
_DOUBLE_RTOL = 1e-8
# Rounding the exact solution to float32 leaves a residual of about 1e-7 |A| |x|, which is often 1e-5 |b|.
_SINGLE_RTOL = 1e-4


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of a solve. With several right-hand sides, `status` and `iterations` are the worst of them."""

    #: The solution, of the shape of `b`.
    x: NDArray[np.floating[Any]]
    #: "converged" if the true residual of `x` meets the tolerance. Otherwise "not_converged" if the iterations ran out,
    #: "stalled" if more would not help, or "diverged".
    status: Status
    #: The norm of the residual at first and after each iteration, with a column for each that `b` has. The last is of
    #: `b - A @ x` in float64. A column that has finished repeats it.
    residuals: NDArray[np.float64]

    @property
    def converged(self) -> bool:
        """Whether the true residual meets the tolerance."""
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        """How many iterations the outermost method ran."""
        return len(self.residuals) - 1

    def __repr__(self) -> str:
        residual = self.residuals[-1].max(initial=0)
        return f"Result(status={self.status!r}, iterations={self.iterations}, residual={residual:.2e})"


class Solver:
    """A method that is set up for a matrix, to solve any number of systems. Several threads may use it at once.

    `A` is a square matrix of SciPy or of `tegula.sparse`, or a dense one, and is copied. By default `method` is
    multigrid under a Krylov method, both chosen to suit it. `near_nullspace` has a column for each vector that `A`
    nearly annihilates, such as the rigid motions of an elastic body. `device` is "cpu", "cuda", "cuda:N" or "sim".
    `dtype` is float32 or float64; by default it is float32 only if `A` is.

    It is also a preconditioner for SciPy: `scipy.sparse.linalg.cg(A, b, M=solver)`.
    """

    def __init__(
        self,
        A: object,
        method: Method | None = None,
        *,
        near_nullspace: ArrayLike | None = None,
        device: str = "cpu",
        dtype: DTypeLike | None = None,
    ) -> None:
        config = config_of("method", method, "automatic") or {}
        matrix = as_matrix(A)
        self._rows: int = matrix.native.shape[0]
        self._is_single = matrix.is_single if dtype is None else _names_single(dtype)
        self._stop: Settings = config.get("stop") or {"of_rhs": _SINGLE_RTOL if self._is_single else _DOUBLE_RTOL}
        vectors = None
        if near_nullspace is not None:
            vectors = laid_out(_columns(_vectors("near_nullspace", near_nullspace, self._rows)))
            if not vectors.shape[1]:
                raise ValueError("near_nullspace has no columns; without any, leave it None")
        self._native = AmgSolver(matrix.native, json.dumps(config), vectors, matrix.block, device, self._is_single)

    @property
    def shape(self) -> tuple[int, int]:
        """The matrix's shape."""
        return self._rows, self._rows

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        """The type of its arithmetic and of its solutions."""
        return np.dtype(np.float32 if self._is_single else np.float64)

    @property
    def levels(self) -> list[tuple[int, int]]:
        """The rows and the entries of each level's matrix, from the finest."""
        return self._native.levels

    def solve(
        self,
        b: ArrayLike,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        maxiter: int | None = None,
        x0: ArrayLike | None = None,
    ) -> Result:
        """Solves `A @ x = b` from `x0` or from 0, until `|b - A @ x| <= max(rtol * |b|, atol)`.

        `b` is a vector, or has a column for each system. By default `rtol` and `maxiter` are the method's. If it has
        none they are 1e-8, or 1e-4 in float32, and 1000. Failing to converge is no error: the result says so.
        """
        b = _vectors("b", b, self._rows)
        stop = self._stop if rtol is None else {"of_rhs": not_negative("rtol", rtol)}
        if atol is not None:
            stop = stop | {"absolute": not_negative("atol", atol)}
        limits = (None if maxiter is None else whole("maxiter", maxiter, 0), json.dumps(stop))

        # Each system is a row of these.
        sides = laid_out(_columns(b).T)
        solutions = np.zeros(sides.shape)
        if x0 is not None:
            if (x0 := _vectors("x0", x0, self._rows)).size != b.size:
                raise ValueError(f"x0 has the shape {x0.shape}, but b has {b.shape}")
            solutions[:] = _columns(x0).T
        native = self._native
        outcomes = [native.solve(side, solution, *limits) for side, solution in zip(sides, solutions, strict=True)]

        length = max((len(history) for _, history in outcomes), default=1)
        residuals = np.array([history + history[-1:] * (length - len(history)) for _, history in outcomes])
        status = max((cast(Status, status) for status, _ in outcomes), key=_WORST_LAST.index, default=_WORST_LAST[0])
        x = solutions.T.reshape(b.shape).astype(self.dtype, copy=False)
        return Result(x, status, residuals.T.reshape(length, *b.shape[1:]))

    def update(self, A: object) -> None:
        """Takes a matrix of the same shape with new values, and keeps the coarsening. An error changes nothing."""
        self._native = self._native.updated(as_matrix(A).native)

    def matvec(self, b: ArrayLike) -> NDArray[np.floating[Any]]:
        """One application of the preconditioner, or of the method if it is no Krylov method. SciPy calls this."""
        b = _vectors("b", b, self._rows)
        sides = laid_out(_columns(b).T)
        solutions = np.zeros(sides.shape)
        for side, solution in zip(sides, solutions, strict=True):
            self._native.precondition(side, solution)
        # A caller in float64 would lose its precision by going on with vectors of float32.
        return solutions.T.reshape(b.shape).astype(self.dtype if is_single(b) else np.float64, copy=False)

    __matmul__ = matvec

    def __repr__(self) -> str:
        return f"<Solver for {self._rows} rows of {self.dtype}: {self._native.description}>"

    def __str__(self) -> str:
        """The methods and the hierarchy."""
        levels = self.levels
        lines = [self._native.description, f"{'level':>5}{'rows':>12}{'entries':>12}{'per row':>9}"]
        for number, (rows, entries) in enumerate(levels):
            lines.append(f"{number:5}{rows:12}{entries:12}{entries / max(rows, 1):9.1f}")
        grid, operator = (sum(sizes) / sizes[0] if sizes[0] else 1 for sizes in zip(*levels, strict=True))
        return "\n".join([*lines, f"grid complexity {grid:.2f}, operator complexity {operator:.2f}"])


def solve(
    A: object,
    b: ArrayLike,
    *,
    method: Method | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    maxiter: int | None = None,
    x0: ArrayLike | None = None,
    near_nullspace: ArrayLike | None = None,
    device: str = "cpu",
    dtype: DTypeLike | None = None,
) -> Result:
    """Solves `A @ x = b`. The arguments are those of `Solver` and its `solve`.

    By default `dtype` is float32 only if both `A` and `b` are.
    """
    matrix = as_matrix(A)
    b = _vectors("b", b, matrix.native.shape[0])
    if dtype is None and not is_single(b):
        dtype = np.float64
    solver = Solver(matrix, method, near_nullspace=near_nullspace, device=device, dtype=dtype)
    return solver.solve(b, rtol=rtol, atol=atol, maxiter=maxiter, x0=x0)


def _names_single(dtype: DTypeLike) -> bool:
    if (named := np.dtype(dtype)) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {named}")
    return bool(named == np.float32)


def _vectors(what: str, value: object, rows: int) -> Array:
    if (array := real(what, value)).ndim not in (1, 2) or len(array) != rows:
        raise ValueError(f"{what} has the shape {array.shape}, but the matrix needs ({rows},) or ({rows}, k)")
    if not (is_finite := np.isfinite(array)).all():
        place = np.argwhere(~is_finite)[0].tolist()
        raise ValueError(f"{what} must be finite, but {what}{place} is {array[tuple(place)]}")
    return array


def _columns(vectors: Array) -> Array:
    return vectors if vectors.ndim == 2 else vectors[:, None]
