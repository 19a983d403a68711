"""The solver for FiPy, against FiPy's own."""

from pathlib import Path

import fipy
import numpy as np
import pytest
from fipy.solvers import convergence
from fipy.solvers.scipy import LinearLUSolver
from scipy.sparse import linalg

from tegula import amg
from tegula.amg.fipy import AMGSolver


def variable(size=24, start=0.0, is_held=True):
    mesh = fipy.Grid2D(nx=size, ny=size, dx=1 / size, dy=1 / size)
    phi = fipy.CellVariable(mesh=mesh, value=start)
    if is_held:
        phi.constrain(1.0, mesh.facesLeft)
        phi.constrain(0.0, mesh.facesTop)
    return phi


def steady(solver):
    fipy.DiffusionTerm().solve(phi := variable(), solver=solver)
    return phi.value


def transient(solver):
    phi, equation = variable(), fipy.TransientTerm() == fipy.DiffusionTerm()
    for step in (0.01, 0.01, 0.02):
        equation.solve(phi, solver=solver, dt=step)
    return phi.value


def convection(solver):
    (fipy.DiffusionTerm() - fipy.PowerLawConvectionTerm((20.0, 5.0))).solve(phi := variable(), solver=solver)
    return phi.value


def nonlinear(solver):
    phi = variable()
    equation = fipy.DiffusionTerm(1 + 5 * phi.faceValue**2)
    for _ in range(4):
        equation.sweep(phi, solver=solver)
    return phi.value


def coupled(solver):
    u = variable()
    v = fipy.CellVariable(mesh=u.mesh, value=0.5)

    def exchange(one, other):
        source = fipy.ImplicitSourceTerm(2.0, var=other) - fipy.ImplicitSourceTerm(3.0, var=one)
        return fipy.TransientTerm(var=one) == fipy.DiffusionTerm(var=one) + source

    (exchange(u, v) & exchange(v, u)).solve(solver=solver, dt=0.1)
    return np.stack([u.value, v.value])


@pytest.mark.parametrize("problem", [steady, transient, convection, nonlinear, coupled])
def test_the_answer_is_scipy_s(problem):
    solver = AMGSolver(tolerance=1e-11)
    np.testing.assert_allclose(problem(solver), problem(LinearLUSolver(tolerance=1e-13)), atol=1e-8)
    assert isinstance(solver.convergence, convergence.Convergence) and 0 < solver.convergence.iterations < 40


@pytest.mark.parametrize("criterion", ["default", "legacy", "RHS", "initial", "matrix", "unscaled"])
def test_it_stops_as_soon_as_the_criterion_is_met(criterion):
    def solve(**options):
        phi, term = variable(start=30.0), fipy.DiffusionTerm(1000.0)
        term.cacheMatrix()
        term.cacheRHSvector()
        term.solve(phi, solver=(solver := AMGSolver(1e-6, criterion=criterion, **options)))
        return solver.convergence, term.matrix.matrix, term.RHSvector, phi.value

    outcome, A, b, x = solve()
    initial = np.linalg.norm(b - A @ np.full(len(b), 30.0))
    scale = {"initial": initial, "matrix": linalg.norm(A, np.inf), "unscaled": 1}.get(criterion, np.linalg.norm(b))
    assert (outcome.criterion, outcome.tolerance_scale) == (criterion, pytest.approx(scale))
    assert outcome.residual == pytest.approx(np.linalg.norm(b - A @ x), rel=1e-3)
    assert outcome.residual <= 1e-6 * scale
    with pytest.warns(convergence.DivergenceWarning, match="TEGULA_NOT_CONVERGED"):
        short, *_ = solve(iterations=outcome.iterations - 1)
    assert isinstance(short, convergence.IterationDivergence) and short.iterations == outcome.iterations - 1
    assert short.residual > 1e-6 * scale


def test_an_absolute_tolerance_can_end_it_sooner():
    steady(solver := AMGSolver(tolerance=0, absolute_tolerance=1e-3))
    assert 1e-7 < solver.convergence.residual <= 1e-3


def test_a_tolerance_beyond_reach_is_a_divergence():
    with pytest.warns(convergence.DivergenceWarning):
        answer = steady(AMGSolver(tolerance=1e-30))
    np.testing.assert_allclose(answer, steady(LinearLUSolver()), atol=1e-10)


def test_a_zero_right_hand_side():
    phi = variable(start=3.0, is_held=False)
    phi.constrain(0.0, phi.mesh.exteriorFaces)
    fipy.DiffusionTerm().solve(phi, solver=(solver := AMGSolver()))
    assert solver.convergence.status_code == "converged" and not phi.value.any()


def test_the_hierarchy_lasts_as_long_as_the_matrix():
    phi, equation, used = variable(), fipy.TransientTerm() == fipy.DiffusionTerm(), []
    with AMGSolver() as solver:
        for step in (0.01, 0.01, 0.02):
            equation.solve(phi, solver=solver, dt=step)
            used.append(solver.hierarchy)
        fipy.DiffusionTerm().solve(variable(10), solver=solver)
        assert solver.hierarchy.shape == (100, 100)
    assert used[0] is used[1] and used[1] is not used[2] and solver.hierarchy is None


def test_it_takes_a_method_and_a_device():
    solver = AMGSolver(tolerance=1e-10, method=amg.BiCGStab(amg.Multigrid(amg.Pairwise())), device="sim")
    np.testing.assert_allclose(steady(solver), steady(LinearLUSolver()), atol=1e-7)


def test_mistakes():
    with pytest.raises(ValueError, match="criterion must be one of .* not 'natural'"):
        steady(AMGSolver(criterion="natural"))
    with pytest.raises(ValueError, match="NaN"):
        (fipy.DiffusionTerm() + np.nan).solve(variable(), solver=AMGSolver())


def test_the_benchmark_agrees_with_itself(run_script):
    bench = Path(__file__).parents[3] / "benches" / "amg_fipy.py"
    printed = run_script(bench.read_text(), "--size", 16, "--runs", 1).stdout
    assert printed.count("SciPy's PCG") == 2
