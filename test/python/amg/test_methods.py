"""Every method in every place, and all cycles and coarsenings."""

import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import linalg
from systems import COARSENINGS, KRYLOV, assert_solves, convection, name, noise, norm, poisson, residual, shifted

from tegula import _native, amg

METHODS = {
    **{method.__name__: method() for method in KRYLOV},
    "Jacobi": amg.Jacobi(weight=0.7),
    "L1Jacobi": amg.L1Jacobi(),
    "GaussSeidel": amg.GaussSeidel(),
    "symmetric": amg.GaussSeidel(symmetric=True),
    "DILU": amg.DILU(),
    "Chebyshev": amg.Chebyshev(),
    "DenseLU": amg.DenseLU(),
    "Multigrid": amg.Multigrid(coarse_rows=10),
}
CYCLES = ["V", "W", "F", "CG", "CGF"]

each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
each_dtype = pytest.mark.parametrize("dtype", [np.float64, np.float32])


@each_dtype
@each_method
def test_as_the_solver(method, dtype):
    result = assert_solves(shifted(poisson(13, 11), 1), method=method, dtype=dtype, within=200)
    assert result.x.dtype == dtype


@each_dtype
@each_method
def test_as_a_preconditioner(method, dtype):
    A = poisson(17, 15)
    plain = assert_solves(A, method=amg.FGMRES(restart=100), dtype=dtype)
    method = amg.FGMRES(replace(method, iterations=4), restart=100)
    assert_solves(A, method=method, dtype=dtype, within=0.8 * plain.iterations)


@each_dtype
@each_method
def test_as_a_smoother(method, dtype):
    cycle = amg.Multigrid(smoother=replace(method, iterations=2), coarse_rows=20)
    assert_solves(poisson(17, 15), method=amg.FGMRES(cycle), dtype=dtype, within=30 if method == amg.IDR() else 15)


@each_dtype
@each_method
def test_as_a_coarse_solver(method, dtype):
    """One that runs to a tolerance does as well as an exact one."""
    A, cycle = shifted(poisson(17, 15), 0.2), amg.Multigrid(max_levels=2, coarse_rows=10)
    exact = assert_solves(A, method=cycle, dtype=dtype)
    cycle = replace(cycle, coarse_solver=replace(method, iterations=300, rtol=1e-3))
    assert_solves(A, method=cycle, dtype=dtype, within=exact.iterations + 1)


@each_dtype
@pytest.mark.parametrize("krylov", KRYLOV, ids=name)
def test_multigrid_under_each_krylov_method(krylov, dtype):
    assert_solves(poisson(40, 37), method=krylov(amg.Multigrid()), dtype=dtype, within=20)


@pytest.mark.parametrize("krylov", KRYLOV[2:], ids=name)
@pytest.mark.parametrize("preconditioner", [None, amg.DILU(), amg.Multigrid()], ids=name)
def test_a_nonsymmetric_matrix(krylov, preconditioner):
    assert_solves(convection(16), method=krylov(preconditioner), within=200)


@each_dtype
@pytest.mark.parametrize("cycle", CYCLES)
@pytest.mark.parametrize("coarsening", COARSENINGS, ids=name)
def test_cycles_and_coarsenings(coarsening, cycle, dtype):
    A, method = poisson(40, 37), amg.FlexibleCG(amg.Multigrid(coarsening, cycle=cycle, coarse_rows=10))
    assert len(amg.Solver(A, method).levels) >= 3
    assert_solves(A, method=method, dtype=dtype, within=40)


@pytest.mark.parametrize("cycle", CYCLES[1:])
def test_a_longer_cycle_does_more_than_a_v(cycle):
    A, method = poisson(50, 50), amg.Multigrid(amg.Pairwise(), coarse_rows=10)
    plain = assert_solves(A, method=method, rtol=1e-4)
    assert_solves(A, method=replace(method, cycle=cycle), rtol=1e-4, within=0.7 * plain.iterations)


@pytest.mark.parametrize("selector", ["hmis", "pmis"])
@pytest.mark.parametrize("interpolation", ["distance_two", "direct"])
@pytest.mark.parametrize("limits", [{"max_weights": None, "truncation": 0}, {"max_weights": 3}], ids=["all", "few"])
def test_the_kinds_of_classical_coarsening(selector, interpolation, limits):
    coarsening = amg.Classical(selector=selector, interpolation=interpolation, **limits)
    assert_solves(poisson(12, 13, 11), method=amg.CG(amg.Multigrid(coarsening)), within=25)


def test_the_settings_shape_the_hierarchy():
    def levels(*coarsening, **settings):
        return amg.Solver(poisson(12, 13, 11), amg.Multigrid(*coarsening, **settings)).levels

    assert len(levels(max_levels=2)) == 2 and len(levels(coarse_rows=2000, coarse_solver=None)) == 1
    assert levels(coarse_rows=30)[-1][0] <= 30 < levels(coarse_rows=30)[-2][0]
    assert levels(amg.Classical(max_weights=2))[1][1] < levels(amg.Classical(max_weights=None))[1][1]
    for passes in (1, 2, 3):
        (fine, _), (coarse, _), *_ = levels(amg.Pairwise(passes=passes))
        assert fine / coarse == pytest.approx(2**passes, rel=0.3)


@pytest.mark.parametrize(
    "settings",
    [{"sweeps": (0, 2)}, {"sweeps": (2, 0)}, {"coarse_solver": None, "coarse_rows": 4}, {"scales_correction": True}],
    ids=str,
)
def test_other_cycles(settings):
    assert_solves(poisson(30, 30), method=amg.FGMRES(amg.Multigrid(**settings)), within=20)


def test_methods_nest_deeply():
    inner = amg.BiCGStab(amg.Multigrid(amg.SmoothedAggregation(), smoother=amg.DILU(), coarse_rows=5), iterations=2)
    smoother = amg.GMRES(amg.Chebyshev(amg.GaussSeidel(symmetric=True)), iterations=2)
    cycle = amg.Multigrid(amg.Pairwise(), cycle="W", smoother=smoother, coarse_solver=inner, max_levels=3)
    assert_solves(poisson(30, 30), method=amg.FGMRES(amg.FlexibleCG(cycle, iterations=2)), within=8)


@pytest.mark.parametrize("krylov", [amg.CG, amg.FlexibleCG, amg.BiCGStab, amg.CGS], ids=name)
def test_the_iterates_are_scipy_s(krylov):
    A = poisson(9, 8) + sp.diags(np.linspace(0, 5, 72))
    theirs = {amg.BiCGStab: linalg.bicgstab, amg.CGS: linalg.cgs}.get(krylov, linalg.cg)
    expected, _ = theirs(A, b := noise(A), maxiter=4, M=sp.diags(1 / A.diagonal()))
    assert_allclose(amg.solve(A, b, method=krylov(amg.Jacobi()), maxiter=4).x, expected, rtol=1e-8)


@pytest.mark.parametrize("krylov", [amg.GMRES, amg.FGMRES], ids=name)
def test_gmres_restarts_as_scipy_s_does(krylov):
    A = convection(9)
    expected, _ = linalg.gmres(A, b := noise(A), restart=4, maxiter=3)
    assert_allclose(amg.solve(A, b, method=krylov(restart=4), maxiter=12).x, expected, rtol=1e-8)


@pytest.mark.parametrize("method", [amg.IDR(shadows=1), amg.IDR(shadows=9), amg.GMRES(restart=1)], ids=repr)
def test_the_sizes_of_subspaces(method):
    assert_solves(shifted(convection(10), 1), method=method)


def test_jacobi_is_its_formula():
    A = convection(7) + sp.diags(np.linspace(0, 5, 49))
    b, guess = noise(A, 2).T
    for method, divisor in ((amg.Jacobi, A.diagonal()), (amg.L1Jacobi, abs(A) @ np.ones(49))):
        result = amg.solve(A, b, method=method(weight=0.8), x0=guess, maxiter=1)
        assert_allclose(result.x, guess + 0.8 * (b - A @ guess) / divisor, rtol=1e-12)


@pytest.mark.parametrize("method", [amg.GaussSeidel(symmetric=True), amg.DILU()], ids=name)
def test_a_multicolour_sweep_is_exact_without_fill(method):
    """Each row is joined to one other, by an entry on one side only."""
    A = sp.block_diag([[[2.0, 1.0], [0.0, 3.0]], [[4.0, 0.0], [-1.0, 5.0]]] * 10, format="csr")
    assert_solves(A, method=method, within=1)


@pytest.mark.parametrize("degree", [1, 2, 5])
def test_chebyshev_leaves_its_polynomial_of_the_residual(degree):
    eigenvalues, (least, greatest) = np.linspace(0.5, 9, 50), (1, 10)
    method = amg.Chebyshev(None, degree=degree, bounds=(least, greatest))
    x = amg.solve(sp.diags(eigenvalues), np.ones(50), method=method, maxiter=1).x
    polynomial = np.polynomial.Chebyshev.basis(degree, domain=[least, greatest])
    assert_allclose(1 - eigenvalues * x, polynomial(eigenvalues) / polynomial(0), atol=1e-12)


def test_dense_lu_pivots():
    A = sp.csr_matrix(np.random.default_rng(0).standard_normal((40, 40)) * (1 - np.eye(40)))
    assert_solves(A, method=amg.DenseLU(), within=1)


@pytest.mark.parametrize("cycle", ["V", "W"])
@pytest.mark.parametrize("smoother", [None, *list(METHODS.values())[len(KRYLOV) : -2]], ids=name)
def test_a_cycle_is_symmetric_and_definite(smoother, cycle):
    """Conjugate gradients rely on that."""
    A = poisson(9, 8)
    inverse = amg.Solver(A, amg.Multigrid(cycle=cycle, smoother=smoother, coarse_rows=5)).matvec(np.eye(72))
    assert_allclose(inverse, inverse.T, atol=1e-12)
    assert np.linalg.eigvalsh(inverse).min() > 0


@pytest.mark.parametrize(
    ("method", "config"),
    [
        (amg.Multigrid(amg.Classical()), {"kind": "multigrid", "coarsening": {"kind": "classical"}}),
        (amg.Multigrid(amg.Pairwise()), {"kind": "multigrid", "coarsening": {"kind": "pairwise"}}),
        (amg.Multigrid(amg.SmoothedAggregation()), {"kind": "multigrid", "coarsening": {"kind": "smoothed"}}),
        (amg.GMRES(), {"kind": "krylov", "variant": "gmres"}),
        (amg.IDR(), {"kind": "krylov", "variant": "idr"}),
        (amg.Chebyshev(), {"kind": "chebyshev"}),
        (amg.L1Jacobi(), {"kind": "relaxation"}),
    ],
    ids=name,
)
def test_the_defaults_are_rust_s(method, config):
    A = poisson(12, 13, 11)
    matrix, x = _native.AmgMatrix(A.shape, A.indptr, A.indices, A.data), np.zeros(A.shape[0])
    _native.AmgSolver(matrix, json.dumps({"method": config}), None, None, "cpu", False).solve(noise(A), x, 35, None)
    assert_array_equal(amg.solve(A, noise(A), method=method, maxiter=35).x, x)


def test_a_method_has_limits_that_a_solve_can_replace():
    A, b = poisson(20, 20), np.ones(400)
    solver = amg.Solver(A, amg.CG(iterations=25, rtol=0.1))
    result = solver.solve(b)
    assert result.converged and 1e-3 < residual(A, b, result.x) / norm(b) <= 0.1
    assert solver.solve(b, rtol=1e-10).iterations == 25
    assert solver.solve(b, rtol=1e-10, maxiter=500).converged


def test_a_configuration_of_amgx_is_a_method(tmp_path):
    A, b = poisson(20, 20), np.ones(400)
    settings = {"solver": "CG", "max_iters": np.int64(7), "monitor_residual": 1}
    (path := tmp_path / "cg.cfg").write_text(text := "solver=CG, max_iters=7, monitor_residual=1")
    expected = amg.solve(A, b, method=amg.CG(iterations=7)).x
    for source in ({"config_version": 2, "solver": settings}, text, path, str(path)):
        assert_array_equal(amg.solve(A, b, method=amg.from_amgx(source)).x, expected)
    assert_solves(A, method=replace(amg.from_amgx(text), iterations=200, rtol=1e-8))
    assert_solves(A, method=amg.FGMRES(amg.from_amgx(text)), within=20)

    path.write_text("solver=CG, max_itres=7")
    with pytest.raises(ValueError, match=r"cg\.cfg: .*max_itres"):
        amg.from_amgx(path)
    with pytest.raises(FileNotFoundError):
        amg.from_amgx("absent.json")


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("amg.CG(amg.Jacobi)", TypeError, "preconditioner must be a method"),
        ("amg.CG(iterations=-1)", ValueError, "iterations must be from 0"),
        ("amg.CG(iterations=1.5)", TypeError, "iterations must be an integer"),
        ("amg.CG(rtol=np.nan)", ValueError, "rtol must be finite"),
        ("amg.GMRES(restart=0)", ValueError, "restart must be from 1"),
        ("amg.IDR(shadows=0)", ValueError, "shadows must be from 1"),
        ("amg.Jacobi(weight=0)", ValueError, "weight must be above 0"),
        ("amg.Chebyshev(bounds=(2, 1))", ValueError, "least < greatest"),
        ("amg.Multigrid(amg.Jacobi())", TypeError, "coarsening must be a coarsening"),
        ("amg.Multigrid(cycle='X')", ValueError, "cycle must be one of 'V', 'W'"),
        ("amg.Multigrid(sweeps=2)", TypeError, "sweeps must be a pair"),
        ("amg.Multigrid(smoother='jacobi')", TypeError, "smoother must be a method"),
        ("amg.Classical(strength=2)", ValueError, "strength must be from 0 to 1"),
        ("amg.Pairwise(passes=0)", ValueError, "passes must be from 1"),
        ("amg.Solver(np.eye(2), 'cg')", TypeError, "method must be a method"),
        ("amg.from_amgx(3)", TypeError, "a dictionary, a string or a path"),
    ],
)
def test_a_bad_setting_is_refused_where_it_is_written(source, error, message):
    with pytest.raises(error, match=message):
        eval(source)
