"""A solver for FiPy 4, with its SciPy suite.

from tegula.amg.fipy import AMGSolver

equation.solve(var=phi, solver=AMGSolver(tolerance=1e-10))
"""

from __future__ import annotations

from typing import Any

import numpy as np
from fipy.solvers import convergence
from fipy.solvers.scipy.scipySolver import ScipySolver

from ._checking import Array
from ._methods import Method
from ._solver import Solver

__all__ = ["AMGSolver"]

_SUITE = "tegula"

# FiPy registers each of these when it is defined, and finds it by the suite and the code.


class _Converged(convergence.Convergence):  # type: ignore[misc]
    suite, status_code, status_name = _SUITE, "converged", "TEGULA_CONVERGED"


class _NotConverged(convergence.IterationDivergence):  # type: ignore[misc]
    suite, status_code, status_name = _SUITE, "not_converged", "TEGULA_NOT_CONVERGED"


class _Stalled(convergence.StagnatedDivergence):  # type: ignore[misc]
    suite, status_code, status_name = _SUITE, "stalled", "TEGULA_STALLED"


class _Diverged(convergence.ToleranceDivergence):  # type: ignore[misc]
    suite, status_code, status_name = _SUITE, "diverged", "TEGULA_DIVERGED"


class AMGSolver(ScipySolver):  # type: ignore[misc]
    """Solves FiPy's systems with `tegula.amg`, whose `method` and `device` it takes. The rest is as for SciPy's.

    It stops once the true residual is at most `absolute_tolerance`, or `tolerance` times what `criterion` names: "RHS"
    (as do "default" and "legacy"), "initial", "matrix" or "unscaled". Afterwards `convergence` says how it went, and a
    failure gives FiPy's `DivergenceWarning`.

    It keeps its hierarchy for as long as the matrix stays the same. So make one for each equation, outside the loop
    over time steps.
    """

    def __init__(
        self,
        tolerance: float | str = "default",
        absolute_tolerance: float = 0.0,
        criterion: str = "default",
        iterations: int | str = "default",
        *,
        method: Method | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(
            tolerance=tolerance, absolute_tolerance=absolute_tolerance, criterion=criterion, iterations=iterations
        )
        self._method, self._device = method, device
        #: What was set up for the last matrix. Printing it shows the levels.
        self.hierarchy: Solver | None = None
        self._rows: list[Array] = []

    def __exit__(self, *_: object) -> None:
        self.hierarchy, self._rows = None, []

    def _scale(self, L: Any, x: Array, b: Array) -> float:
        """What the tolerance is a part of."""
        norms: dict[str, Any] = dict.fromkeys(("default", "legacy", "RHS"), self._rhsNorm)
        norms |= {"initial": self._residualNorm, "matrix": self._matrixNorm, "unscaled": self._unscaledNorm}
        if self.criterion not in norms:
            raise ValueError(f"criterion must be one of {', '.join(map(repr, norms))}, not {self.criterion!r}")
        return float(norms[self.criterion](L, x, b))

    def _set_up(self, L: Any) -> Solver:
        rows = [L.indptr, L.indices, L.data]
        if self.hierarchy is None or not all(map(np.array_equal, rows, self._rows)):
            # The old one is freed first.
            self.hierarchy = None
            self._rows = [part.copy() for part in rows]
            self.hierarchy = Solver(L, self._method, device=self._device, dtype=np.float64)
        return self.hierarchy

    def _solve_(self, L: Any, x: Array, b: Array) -> Array:
        hierarchy, scale = self._set_up(L.tocsr()), self._scale(L, x, b)
        if not np.isfinite(scale):
            raise ValueError("the equation's right-hand side or its variable has NaN or an infinity")
        enough = max(self.tolerance * scale, self.absolute_tolerance)
        result = hierarchy.solve(b, rtol=0, atol=enough, maxiter=int(self.iterations), x0=x)
        self._setConvergence(
            suite=_SUITE,
            code=result.status,
            iterations=result.iterations,
            residual=float(result.residuals[-1]),
            tolerance_scale=scale,
        )
        self.convergence.warn()
        return result.x
