"""Algebraic multigrid and Krylov methods, for sparse linear systems.

    from tegula import amg

    result = amg.solve(A, b)
    assert result.converged

    solver = amg.Solver(A, amg.GMRES(amg.Multigrid(amg.Pairwise(), smoother=amg.DILU())))
    x = solver.solve(b, rtol=1e-6).x

Any method can be the solver, or another's preconditioner, smoother or coarse solver.
"""

from ._coarsenings import Classical, Coarsening, Pairwise, SmoothedAggregation
from ._from_amgx import AmgxMethod, from_amgx
from ._methods import (
    CG,
    CGS,
    DILU,
    FGMRES,
    GMRES,
    IDR,
    BiCGStab,
    Chebyshev,
    DenseLU,
    FlexibleCG,
    GaussSeidel,
    Jacobi,
    L1Jacobi,
    Method,
    Multigrid,
)
from ._solver import Result, Solver, solve

__all__ = [
    "CG",
    "CGS",
    "DILU",
    "FGMRES",
    "GMRES",
    "IDR",
    "AmgxMethod",
    "BiCGStab",
    "Chebyshev",
    "Classical",
    "Coarsening",
    "DenseLU",
    "FlexibleCG",
    "GaussSeidel",
    "Jacobi",
    "L1Jacobi",
    "Method",
    "Multigrid",
    "Pairwise",
    "Result",
    "SmoothedAggregation",
    "Solver",
    "from_amgx",
    "solve",
]
