"""A solver that is kept: updates, SciPy, threads, determinism and devices."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import linalg
from systems import (
    COARSENINGS,
    KRYLOV,
    RTOL,
    assert_honest,
    assert_solves,
    convection,
    name,
    noise,
    norm,
    poisson,
    residual,
    shifted,
)

from tegula import amg

A = poisson(30, 28)
B = noise(A)


def test_a_solve_leaves_nothing_behind():
    solver = amg.Solver(A)
    first = solver.solve(B)
    solver.solve(np.ones(len(B)), x0=B * 1e30, maxiter=2)
    solver.solve(B, rtol=0)
    again = solver.solve(B)
    assert_array_equal(again.x, first.x)
    assert_array_equal(again.residuals, first.residuals)


def test_several_right_hand_sides():
    solver, sides = amg.Solver(A), noise(A, 3) * [1, 0, 1e5]
    result = solver.solve(sides)
    assert result.converged and result.residuals.shape == (result.iterations + 1, 3)
    for side, x, last in zip(sides.T, result.x.T, result.residuals[-1], strict=True):
        alone = solver.solve(side)
        assert_array_equal(x, alone.x)
        assert last == alone.residuals[-1]
    assert solver.solve(sides, maxiter=1).status == "not_converged"
    assert solver.solve(sides, x0=result.x).iterations == 0
    assert solver.solve(sides[:, :1]).x.shape == (len(B), 1) and solver.solve(sides[:, :0]).x.shape == (len(B), 0)


def test_it_describes_itself():
    solver = amg.Solver(A, amg.CG(amg.Multigrid(coarse_rows=20)))
    rows, entries = np.transpose(solver.levels)
    assert (solver.shape, rows[0], entries[0]) == (A.shape, A.shape[0], A.nnz) and (np.diff(rows) < 0).all()
    description, _, *table, last = str(solver).splitlines()
    assert description in repr(solver)
    assert [tuple(map(int, line.split()[1:3])) for line in table] == solver.levels
    assert last == f"grid complexity {rows.sum() / rows[0]:.2f}, operator complexity {entries.sum() / A.nnz:.2f}"
    assert repr(solver.solve(B, maxiter=2)).startswith("Result(status='not_converged', iterations=2, residual=")


@pytest.mark.parametrize("smoother", [None, amg.DILU(), amg.Chebyshev()], ids=name)
@pytest.mark.parametrize("coarsening", COARSENINGS, ids=name)
def test_an_update_keeps_the_coarsening(coarsening, smoother, rng):
    method = amg.CG(amg.Multigrid(coarsening, smoother=smoother, coarse_rows=20))
    solver = amg.Solver(A, method)
    levels, first = solver.levels, solver.solve(B)
    changed = 1000 * (A + sp.diags(rng.random(len(B)) / 10))
    solver.update(changed)
    result = solver.solve(B)
    assert_honest(changed, B, result)
    assert result.converged and result.iterations <= first.iterations + 1
    assert [rows for rows, _ in solver.levels] == [rows for rows, _ in levels]
    solver.update(A.tocoo())
    assert_allclose(solver.solve(B).residuals[:4], first.residuals[:4], rtol=1e-6)


@pytest.mark.parametrize(
    "changed", [-A, A + sp.diags([-0.1, 0.2, -0.1], [-2, 0, 2], shape=A.shape)], ids=["-", "wider"]
)
def test_an_update_may_change_the_sign_or_the_pattern(changed):
    solver = amg.Solver(A)
    solver.update(changed)
    assert_honest(changed, B, result := solver.solve(B))
    assert result.converged and result.iterations < 25


def test_the_default_follows_an_update_that_breaks_the_symmetry():
    solver, changed = amg.Solver(poisson(30, 30)), convection(30, peclet=2)
    solver.update(changed)
    assert_honest(changed, b := noise(changed), result := solver.solve(b))
    assert result.converged and result.iterations < 60


def test_an_update_that_fails_changes_nothing():
    solver = amg.Solver(A, amg.CG(amg.Multigrid(smoother=amg.GaussSeidel())))
    expected = solver.solve(B).x
    for matrix in (poisson(5, 5), A * np.nan, shifted(A, -4)):
        with pytest.raises(ValueError):
            solver.update(matrix)
        assert_array_equal(solver.solve(B).x, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("theirs", [linalg.cg, linalg.minres, linalg.gmres, linalg.bicgstab, linalg.lgmres], ids=name)
def test_as_scipy_s_preconditioner(theirs, dtype):
    steps = []
    legacy = {"callback_type": "pr_norm"} if theirs is linalg.gmres else {}
    x, info = theirs(A, B, M=amg.Solver(A, dtype=dtype), rtol=1e-9, callback=steps.append, **legacy)
    assert info == 0 and len(steps) < 25 and residual(A, B, x) < 1e-6 * norm(B)


def test_as_a_preconditioner_for_eigenvalues():
    [value], _ = linalg.lobpcg(A, noise(A, 1), M=amg.Solver(A), largest=False, tol=1e-7, maxiter=25)
    assert value == pytest.approx(4 - 2 * np.cos(np.pi / 31) - 2 * np.cos(np.pi / 29))


def test_the_preconditioner_is_linear():
    solver, sides = amg.Solver(A), noise(A, 2)
    assert_allclose(solver @ (sides @ [2, -3e5]), (solver @ sides) @ [2, -3e5], atol=1e-7)
    assert_array_equal(solver @ (0 * B), 0)
    assert_allclose(amg.Solver(A, amg.CG(amg.Jacobi())) @ B, B / 4)
    assert_allclose(A @ (amg.Solver(A, amg.DenseLU()) @ B), B, atol=1e-10)


def test_threads_share_a_solver_and_make_their_own():
    solver, sides = amg.Solver(A), noise(A, 16).T
    expected = [solver.solve(side).x for side in sides]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(lambda side: solver.solve(side).x, sides)), expected)
        assert_array_equal(list(pool.map(lambda side: amg.solve(A, side).x, sides)), expected)


def test_a_solve_during_an_update_sees_one_matrix_or_the_other():
    solver, matrices = amg.Solver(A), [A, shifted(A, 1)]
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(solver.solve, [B] * 20)
        for turn in range(10):
            solver.update(matrices[turn % 2])
    for result in results:
        assert result.converged and min(residual(matrix, B, result.x) for matrix in matrices) <= 1e-8 * norm(B)


@pytest.fixture
def run(run_script):
    """Runs a script that can import the tests' matrices."""
    path = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    return lambda source, **variables: run_script(source, PYTHONPATH=path, **variables).stdout


def test_the_bits_do_not_depend_on_the_threads(run):
    source = """
    import zlib
    from systems import *

    for A in (poisson(300, 280), convection(200)):
        for method in (None, *(amg.BiCGStab(amg.Multigrid(coarsening)) for coarsening in COARSENINGS[1:])):
            result = amg.solve(A, noise(A), method=method, maxiter=4)
            print(zlib.crc32(result.x), result.residuals.tolist())
    """
    alone = run(source, TEGULA_THREADS=1)
    assert len(alone.splitlines()) == 6 and run(source, TEGULA_THREADS=3) == alone


def test_ctrl_c_ends_a_solve_and_a_forked_process_can_solve(run):
    source = """
    import os, signal, pytest
    from systems import *

    A = poisson(100_000)
    solver = amg.Solver(A, amg.L1Jacobi())
    expected = solver.solve(b := noise(A), maxiter=3).x
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        solver.solve(b, maxiter=10**6)
    assert (solver.solve(b, maxiter=3).x == expected).all()

    assert amg.solve(A, b, rtol=1e-4).converged
    if not os.fork():
        os._exit(not (amg.solve(A, b, rtol=1e-4).converged and (solver.solve(b, maxiter=3).x == expected).all()))
    print(os.wait()[1])
    """
    assert run(source) == "0\n"


ON_SIM = {
    **{krylov.__name__: krylov(amg.Jacobi()) for krylov in KRYLOV},
    "Classical": amg.Multigrid(smoother=amg.GaussSeidel(), coarse_rows=10),
    "Pairwise": amg.Multigrid(amg.Pairwise(), cycle="CGF", smoother=amg.DILU(), coarse_rows=10, scales_correction=True),
    "Smoothed": amg.Multigrid(amg.SmoothedAggregation(), cycle="W", smoother=amg.Chebyshev(), coarse_rows=10),
}


@pytest.mark.parametrize("method", ON_SIM.values(), ids=ON_SIM)
def test_the_simulator_takes_the_same_steps(method):
    matrix = poisson(9, 8) + sp.diags(np.linspace(0, 1, 72))
    cpu, sim = (amg.solve(matrix, noise(matrix), method=method, maxiter=3, device=device) for device in ("cpu", "sim"))
    assert_allclose(sim.residuals, cpu.residuals, rtol=1e-9)
    assert_allclose(sim.x, cpu.x, atol=1e-11)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("matrix", [poisson(17, 15), convection(16)], ids=["symmetric", "not"])
def test_the_simulator_gives_the_same_answer(matrix, dtype):
    cpu, sim = (assert_solves(matrix, dtype=dtype, device=device) for device in ("cpu", "sim"))
    assert sim.iterations == cpu.iterations
    assert_allclose(sim.x, cpu.x, atol=RTOL[dtype] / 10 * abs(cpu.x).max())
