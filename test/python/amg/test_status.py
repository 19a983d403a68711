"""A status is checked against a residual that SciPy computes, on systems that can be solved and on some that cannot."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from systems import (
    COARSENINGS,
    KRYLOV,
    RTOL,
    assert_honest,
    assert_solves,
    convection,
    name,
    neumann,
    noise,
    norm,
    poisson,
    residual,
    shifted,
)

from tegula import amg

METHODS = {
    "default": None,
    **{krylov.__name__: krylov() for krylov in KRYLOV},
    **{f"{krylov.__name__}-Multigrid": krylov(amg.Multigrid(coarse_rows=20)) for krylov in KRYLOV},
    "Multigrid": amg.Multigrid(coarse_rows=20),
    "K-cycle": amg.Multigrid(amg.Pairwise(), cycle="CGF", coarse_rows=10, scales_correction=True),
    "DenseLU": amg.DenseLU(),
}
A = poisson(16, 15)

each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
each_dtype = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def attempt(A, b, rtol=1e-8, **options):
    result = amg.solve(A, b, rtol=rtol, **options)
    assert_honest(A, b, result, rtol)
    return result


@each_method
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-18), (np.float64, 0), (np.float32, 1e-10)])
def test_an_unreachable_tolerance(method, dtype, rtol):
    """The residual that a Krylov method updates falls below any tolerance, though the true one does not."""
    result = attempt(A, b := noise(A), rtol, method=method, dtype=dtype, maxiter=400)
    assert result.status in ("stalled", "not_converged")
    assert result.residuals[-1] < 1e3 * np.finfo(dtype).eps * norm(b)


@each_dtype
def test_the_default_gives_up_soon_on_an_unreachable_tolerance(dtype):
    result = attempt(A, noise(A), 1e-20, dtype=dtype)
    assert result.status == "stalled" and result.iterations < 100


@each_method
def test_tolerances_around_what_float32_can_reach(method):
    """The matrix is not exact in float32, and the status is about the one that was given."""
    matrix, b = A / 3, np.ones(A.shape[0])
    solver = amg.Solver(matrix, method, dtype=np.float32)
    for rtol in np.geomspace(1e-5, 1e-7, 7):
        assert_honest(matrix, b, solver.solve(b, rtol=rtol, maxiter=150), rtol)


@each_method
@each_dtype
def test_a_singular_system_with_solutions(method, dtype):
    singular = neumann(16, 15)
    result = assert_solves(singular, singular @ noise(singular), method=method, dtype=dtype)
    assert abs(result.x).max() < 100


@each_method
@each_dtype
def test_a_singular_system_with_none(method, dtype):
    singular = neumann(16, 15)
    assert not attempt(singular, noise(singular) + 1, RTOL[dtype], method=method, dtype=dtype, maxiter=200).converged


@each_method
def test_an_indefinite_matrix(method):
    attempt(shifted(A, -1.3), noise(A), method=method, maxiter=150)


@pytest.mark.parametrize("method", [amg.CG(), amg.CG(amg.Multigrid()), amg.FlexibleCG(amg.GaussSeidel())], ids=name)
def test_conjugate_gradients_on_a_nonsymmetric_matrix(method):
    attempt(matrix := convection(16, peclet=20), noise(matrix), method=method, maxiter=200)


@pytest.mark.parametrize("krylov", KRYLOV, ids=name)
@pytest.mark.parametrize("matrix", [[[0, 1], [1, 0]], [[0, 1], [-1, 0]], [[0, 1], [0, 0]], [[0, 0], [0, 0]]], ids=str)
def test_a_breakdown_leaves_finite_numbers(krylov, matrix):
    """The first residual is orthogonal to its product with the matrix."""
    result = attempt(sp.csr_matrix(np.array(matrix, float)), np.array([1.0, 0.0]), method=krylov(), maxiter=50)
    assert np.isfinite(result.x).all()


@each_dtype
def test_divergence_ends_early(dtype):
    result = attempt(A, noise(A), method=amg.Jacobi(weight=3), dtype=dtype)
    assert result.status == "diverged" and result.iterations < 500


@each_method
@pytest.mark.parametrize("maxiter", [0, 1, 2])
def test_the_iterations_run_out(method, maxiter):
    result = attempt(A, b := noise(A), 1e-30, method=method, maxiter=maxiter)
    assert result.iterations == maxiter or method == amg.DenseLU()
    assert not result.converged and result.residuals[0] == pytest.approx(norm(b))


@each_method
def test_a_zero_right_hand_side(method):
    zeros = np.zeros(A.shape[0])
    for guess in (None, noise(A)):
        result = amg.solve(A, zeros, method=method, x0=guess)
        assert result.converged and result.residuals[-1] == 0
        assert_array_equal(result.x, zeros)


@each_method
def test_a_guess_that_is_right_is_kept(method):
    result = assert_solves(A, A @ (x := noise(A)), method=method, x0=x, within=0)
    assert_array_equal(result.x, x)


def test_the_tolerance_is_of_the_right_hand_side_and_not_of_the_first_residual():
    assert_solves(A, x0=np.full(A.shape[0], 1e6))


def test_it_stops_at_the_looser_tolerance():
    b = noise(A)
    for rtol, atol in ((1e-3, 1e-12), (1e-12, 1e-2), (0, 1e-5)):
        result = amg.solve(A, b, method=amg.CG(), rtol=rtol, atol=atol)
        assert result.converged and residual(A, b, result.x) <= max(rtol * norm(b), atol) < result.residuals[-2]


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize(
    "method",
    [amg.Jacobi(), amg.GaussSeidel(), amg.Chebyshev(), amg.CG(amg.Jacobi()), amg.Multigrid(smoother=amg.Jacobi())],
    ids=name,
)
def test_a_zero_diagonal_is_refused_by_a_method_that_divides_by_it(method, is_stored):
    matrix = A.copy()
    matrix[37, 37] = 0
    if not is_stored:
        matrix.eliminate_zeros()
    with pytest.raises(ValueError, match=r"(?=.*diagonal).*row 37\b"):
        amg.Solver(matrix, method)


@pytest.mark.parametrize("method", [amg.GMRES(restart=240), amg.DenseLU()], ids=name)
def test_a_zero_diagonal_is_solved_by_a_method_that_does_not(method):
    matrix = A.copy()
    matrix[37, 37] = 0
    assert_solves(matrix, method=method)


@each_method
def test_a_negative_definite_matrix(method):
    assert_solves(-A, method=method, within=assert_solves(A, method=method).iterations + 1)


@pytest.mark.parametrize("smoother", [amg.L1Jacobi(), amg.GaussSeidel(), amg.DILU(), amg.Chebyshev()], ids=name)
@pytest.mark.parametrize("coarsening", COARSENINGS, ids=name)
@pytest.mark.parametrize("scale", [-1, 1e100, -1e-100])
def test_a_hierarchy_does_not_depend_on_the_scale(coarsening, smoother, scale):
    method = amg.CG(amg.Multigrid(coarsening, smoother=smoother, coarse_rows=20))
    assert_solves(A * scale, method=method, within=assert_solves(A, method=method).iterations + 2)


@each_method
@pytest.mark.parametrize("of_matrix", [1e-100, 1e100])
@pytest.mark.parametrize("of_rhs", [1e-100, 1, 1e100])
def test_a_badly_scaled_system(method, of_matrix, of_rhs):
    assert_solves(A * of_matrix, noise(A) * of_rhs, method=method)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_a_right_hand_side_whose_squares_are_out_of_range(scale):
    assert_solves(A, noise(A) * scale)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_a_badly_scaled_system_in_float32(scale):
    assert_solves(A * scale, noise(A) * scale, dtype=np.float32, within=15)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_a_solution_that_float32_cannot_hold_is_no_success(scale):
    assert not attempt(A, noise(A) * scale, 1e-4, dtype=np.float32).converged


@each_method
def test_no_rows(method):
    solver = amg.Solver(sp.csr_matrix((0, 0)), method)
    result = solver.solve([])
    assert result.converged and result.x.shape == solver.matvec([]).shape == (0,) and result.iterations == 0
    assert "level" in str(solver)


@each_method
@each_dtype
def test_one_row(method, dtype):
    assert assert_solves(sp.csr_matrix([[-4.0]]), np.array([2.0]), method=method, dtype=dtype).x == pytest.approx(-0.5)


@each_method
def test_a_multiple_of_the_identity(method):
    """The first step is exact, so the next would divide 0 by 0."""
    assert_solves(2 * sp.identity(300, format="csr"), method=method, within=2)


@pytest.mark.parametrize("coarsening", [None, *COARSENINGS], ids=name)
def test_a_large_diagonal_matrix(coarsening, rng):
    """It cannot be coarsened, and is too large for dense LU."""
    diagonal = rng.choice([-1, 1], 50_000) * 10 ** rng.uniform(-6, 6, 50_000)
    result = assert_solves(sp.diags(diagonal), diagonal, method=coarsening and amg.GMRES(amg.Multigrid(coarsening)))
    assert result.iterations <= 3
    assert_allclose(result.x, 1)
