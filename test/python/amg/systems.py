"""Matrices that the tests share, and the check of a result against SciPy's arithmetic."""

import functools

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from pytest import approx

from tegula import amg

KRYLOV = [amg.CG, amg.FlexibleCG, amg.GMRES, amg.FGMRES, amg.BiCGStab, amg.CGS, amg.IDR]
COARSENINGS = [amg.Classical(), amg.Pairwise(), amg.SmoothedAggregation()]
RTOL = {np.float64: 1e-8, np.float32: 1e-4}


def name(value):
    """A test's name for a method, a coarsening or a class."""
    return getattr(value, "__name__", None) or (value if isinstance(value, str) else type(value).__name__)


def on_grid(*lines):
    return functools.reduce(sp.kronsum, lines).tocsr()


def line(size, lower=-1.0, middle=2.0, upper=-1.0):
    return sp.diags([lower, middle, upper], [-1, 0, 1], shape=(size, size), format="csr")


def poisson(*sizes):
    return on_grid(*map(line, sizes))


def neumann(*sizes):
    """Its nullspace is the constants."""
    A = poisson(*sizes)
    return (A - sp.diags(A @ np.ones(A.shape[0]))).tocsr()


def convection(size, peclet=1.0):
    """Upwind differences for a constant, oblique flow, with the Péclet number of a cell."""
    return on_grid(line(size, -1 - peclet, 2 + peclet), line(size, -1 - peclet / 2, 2 + peclet / 2))


def shifted(A, shift):
    return (A + shift * sp.identity(A.shape[0])).tocsr()


def noise(A, *columns):
    """A right-hand side."""
    return np.random.default_rng(A.shape[0]).standard_normal((A.shape[0], *columns))


def norm(vector):
    """Unlike NumPy's, it neither overflows nor underflows."""
    return scipy.linalg.norm(np.asarray(vector, np.float64), check_finite=False)


def residual(A, b, x):
    return norm(b - A.astype(np.float64) @ x.astype(np.float64))


def assert_honest(A, b, result, rtol=1e-8):
    """The status and the last residual are those of the `x` that was returned."""
    assert result.x.shape == b.shape and len(result.residuals) == result.iterations + 1
    if not np.isfinite(true := residual(A, b, result.x)):
        assert result.status == "diverged"
        return
    # Two ways to add up a row differ by about this much.
    rounding = 4 * np.finfo(np.float64).eps * norm(abs(A).astype(np.float64) @ abs(result.x))
    assert result.residuals[-1] == approx(true, rel=1e-6, abs=rounding)
    if result.converged:
        assert true <= rtol * norm(b) * (1 + 1e-4)
    else:
        assert true + rounding > rtol * norm(b)


def assert_solves(A, b=None, *, within=1000, **options):
    """Solves in at most `within` iterations, and gives the result."""
    b = noise(A) if b is None else b
    result = amg.solve(A, b, **options)
    assert result.converged and result.iterations <= within, result
    assert_honest(A, b, result, options.get("rtol", RTOL[result.x.dtype.type]))
    return result
