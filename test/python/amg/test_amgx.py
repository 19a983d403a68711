"""Configurations and solvers behind pyamgx's interface."""

import itertools
import json
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from systems import noise, poisson, residual

from tegula import amgx

pytestmark = pytest.mark.filterwarnings("ignore::tegula.amgx.ConfigurationWarning")

A = poisson(16, 16)
B = noise(A)
CYCLE = {"solver": "AMG", "max_iters": 1, "interpolator": "D2", "dense_lu_num_rows": 20}
WATCHED = {"monitor_residual": 1, "convergence": "RELATIVE_INI", "tolerance": 1e-8}


class System:
    """All of the objects for one solve. Keywords are the settings of the outermost solver."""

    def __init__(self, A=A, b=B, mode="dDDI", **settings):
        solver = {"solver": "PCG", "preconditioner": CYCLE} | WATCHED | settings
        self.config = amgx.Config().create_from_dict({"config_version": 2, "solver": solver})
        self.resources = amgx.Resources().create_simple(self.config)
        self.matrix = amgx.Matrix().create(self.resources, mode).upload_CSR(A)
        self.b, self.x = (amgx.Vector().create(self.resources, mode).upload(v) for v in (b, np.zeros_like(b)))
        self.solver = amgx.Solver().create(self.resources, self.config, mode)

    def solve(self):
        self.solver.setup(self.matrix)
        return self.again()

    def again(self, **options):
        self.solver.solve(self.b, self.x, **options)
        return self.x.download()

    def assert_solved(self, A=A, b=B, rtol=1e-8):
        assert self.solver.status == "success"
        assert residual(A, b, self.x.download()) <= rtol * np.linalg.norm(b) * 1.001


def solves(rtol=1e-8, **settings):
    (system := System(tolerance=rtol, **settings)).solve()
    system.assert_solved(rtol=rtol)
    return system.solver


@pytest.fixture
def printed():
    amgx.register_print_callback((lines := []).append)
    yield lines
    amgx.register_print_callback(None)


KRYLOV = ["CG", "PCG", "PCGF", "BICGSTAB", "PBICGSTAB", "GMRES", "FGMRES", "IDR", "IDRMSYNC"]
SMOOTHERS = ["BLOCK_JACOBI", "JACOBI_L1", "CF_JACOBI", "GS", "MULTICOLOR_GS", "FIXCOLOR_GS", "MULTICOLOR_DILU"]
SMOOTHERS += ["MULTICOLOR_ILU", "KACZMARZ", "CHEBYSHEV", "CHEBYSHEV_POLY", "POLYNOMIAL", "KPZ_POLYNOMIAL"]


@pytest.mark.parametrize("name", ["AMG", "DENSE_LU_SOLVER", *KRYLOV])
def test_solvers(name):
    assert 0 < solves(solver=name).iterations_number < 100


@pytest.mark.parametrize("name", SMOOTHERS)
def test_smoothers(name):
    assert solves(preconditioner=CYCLE | {"smoother": name}).iterations_number < 20


@pytest.mark.parametrize("cycle", ["V", "W", "F", "CG", "CGF"])
@pytest.mark.parametrize("settings", [{"selector": "HMIS"}, {"algorithm": "AGGREGATION", "selector": "SIZE_4"}])
def test_cycles(cycle, settings):
    assert solves(preconditioner=CYCLE | settings | {"cycle": cycle}).iterations_number < 40


@pytest.mark.parametrize("name", ["NOSOLVER", "BLOCK_JACOBI", "MULTICOLOR_GS", "PCG", "FGMRES", "PCIBCGSTAB"])
def test_the_preconditioners_that_fipy_sends(name):
    solves(preconditioner={"solver": name, "max_iters": 1}, max_iters=1000, convergence="RELATIVE_INI_CORE")


@pytest.mark.parametrize("mode", ["dDDI", "dDFI", "dFFI", "hDDI", "hDFI", "hFFI"])
def test_modes(mode):
    rtol = 1e-4 if mode[1] == "F" else 1e-10
    x = (system := System(mode=mode, tolerance=rtol)).solve()
    assert x.dtype == (np.float32 if mode[1] == "F" else np.float64)
    system.assert_solved(rtol=rtol)


def test_float32_claims_no_more_than_it_has():
    x = (system := System(mode="dFFI", tolerance=1e-12)).solve()
    assert system.solver.status == "not_converged"
    assert system.solver.get_residual() == pytest.approx(residual(A, B, x), rel=1e-3)


def test_bad_modes():
    for mode, message in [("dZZI", "dZZI is complex"), ("hCCI", "complex"), ("dFDI", "no mode"), (None, "no mode")]:
        with pytest.raises(amgx.AMGXError, match=message):
            System(mode=mode)
    system = System()
    with pytest.raises(amgx.AMGXError, match="A has the mode dFFI, but the solver has dDDI"):
        system.solver.setup(System(mode="dFFI").matrix)


def test_the_environment_chooses_the_device(monkeypatch):
    assert System(mode="hDDI").solver.device == "cpu"
    expected = System().solve()
    monkeypatch.setenv("TEGULA_DEVICE", "sim")
    system = System()
    assert system.solver.device == "sim"
    np.testing.assert_allclose(system.solve(), expected, atol=1e-9)


@pytest.mark.parametrize(("name", "order"), [("L1", 1), ("L2", 2), ("LMAX", np.inf)])
def test_residuals_are_absolute_and_the_tolerance_is_of_the_first(name, order):
    system, guess = System(norm=name, tolerance=1e-3), 1e4 * noise(A)
    system.x.upload(guess)
    x, solver = system.solve(), system.solver
    assert solver.get_residual(0) == pytest.approx(np.linalg.norm(B - A @ guess, order))
    assert solver.get_residual() == pytest.approx(np.linalg.norm(B - A @ x, order))
    assert solver.get_residual() == solver.get_residual(solver.iterations_number)
    assert solver.get_residual() <= 1e-3 * solver.get_residual(0) < solver.get_residual(solver.iterations_number - 1)
    for arguments in [(solver.iterations_number + 1,), (-2,), (0, 1)]:
        with pytest.raises(amgx.AMGXError):
            solver.get_residual(*arguments)
    system.again(zero_initial_guess=True)
    assert solver.get_residual(0) == pytest.approx(np.linalg.norm(B, order))


@pytest.mark.parametrize("monitor", [0, 1])
def test_the_status_is_honest(monitor):
    (system := System(solver="BLOCK_JACOBI", max_iters=7, monitor_residual=monitor)).solve()
    assert (system.solver.status, system.solver.iterations_number) == ("not_converged", 7)
    (system := System(solver="BLOCK_JACOBI", relaxation_factor=2, max_iters=5000, monitor_residual=monitor)).solve()
    assert system.solver.status == "diverged"
    solves(monitor_residual=monitor)


def test_a_zero_right_hand_side_meets_a_tolerance_of_zero():
    system = System(b=0 * B, convergence="ABSOLUTE", tolerance=0)
    assert not system.solve().any() and (system.solver.status, system.solver.iterations_number) == ("success", 0)


@pytest.mark.parametrize("reuse", [0, -1])
def test_a_solver_follows_its_matrix(reuse):
    system = System(preconditioner=CYCLE | {"structure_reuse_levels": reuse})
    system.solve()
    for scale, solve in [(2, system.solve), (3, system.again)]:
        system.matrix.replace_coefficients(scale * A.data)
        system.x.set_zero()
        solve()
        system.assert_solved(scale * A)
    for other, solve in [(poisson(32, 8), system.solve), (poisson(8, 8, 4), system.again)]:
        system.matrix.upload_CSR(other)
        system.x.set_zero()
        solve()
        system.assert_solved(other)


@pytest.mark.parametrize("name", ["AMG", "FGMRES"])
def test_blocks(name):
    blocks = sp.kron(A, [[2.0, 0.5], [0.25, 1.0]]).tobsr((2, 2))
    system = System(blocks, b := noise(blocks), solver=name)
    with pytest.warns(amgx.ConfigurationWarning, match="BLOCK_JACOBI is replaced by JACOBI_L1"):
        system.solve()
    system.assert_solved(blocks, b)
    assert len(system.solver.notes) > 2 and system.solver.get_residual(0, 1) == pytest.approx(np.linalg.norm(b))


def test_a_vector_may_be_both_sides():
    system = System()
    system.b = system.x.upload(B)
    system.solver.setup(system.matrix)
    system.again(zero_initial_guess=True)
    system.assert_solved()


def test_mistakes_in_solving():
    system = System()
    with pytest.raises(amgx.AMGXError, match="until a solve has run"):
        system.solver.get_residual()
    with pytest.raises(RuntimeError, match="call setup first"):
        system.again()
    with pytest.raises(amgx.AMGXError, match="nothing has been uploaded"):
        system.solver.setup(amgx.Matrix().create(system.resources))
    with pytest.raises(TypeError, match="A must be a Matrix"):
        system.solver.setup(A)
    with pytest.raises(ValueError, match="b has 3 values"):
        System(b=np.ones(3)).solve()
    with pytest.raises(ValueError, match="must be square"):
        System(A[:, :-1]).solve()

    system.solve()
    system.b.upload(np.nan * B)
    with pytest.raises(ValueError, match="NaN|finite"):
        system.again()
    assert system.solver.status == "failed"


def test_a_failed_set_up_leaves_no_stale_one():
    system = System(solver="BLOCK_JACOBI")
    system.solve()
    system.matrix.replace_coefficients(np.minimum(A.data, 0))
    for solve in (system.solve, system.again):
        with pytest.raises(amgx.AMGXError, match="diagonal"):
            solve()


def test_objects_are_destroyed_in_any_order():
    for order in itertools.permutations(["config", "resources", "matrix"]):
        amgx.initialize()
        system = System()
        system.solver.setup(system.matrix)
        amgx.finalize()
        for name in 2 * order:
            getattr(system, name).destroy()
        system.again()
        system.assert_solved()
    system.solver.destroy()
    for use in (system.again, system.matrix.get_size, amgx.Vector().download):
        with pytest.raises(amgx.AMGXError, match="has not been created, or has been destroyed"):
            use()


def test_configurations_come_in_three_ways(tmp_path):
    settings = {"solver": "GS", "max_iters": np.int64(3), "monitor_residual": 1}
    (path := tmp_path / "é.json").write_text(json.dumps(settings, default=int), encoding="utf-8-sig")
    for create in (
        lambda: amgx.Config().create_from_dict(settings),
        lambda: amgx.Config().create(b"solver=GS, max_iters=3, monitor_residual=1"),
        lambda: amgx.Config().create_from_file(path),
    ):
        with pytest.warns(amgx.ConfigurationWarning, match="solver=GS is replaced") as caught:
            assert create().notes == ["solver=GS is replaced by MULTICOLOR_GS"]
        assert [warning.filename for warning in caught] == [__file__]


def test_a_configuration_that_is_followed_gives_no_warning(capsys):
    with warnings.catch_warnings(action="error"):
        assert solves().notes == []
    assert capsys.readouterr().out == ""


def test_bad_configurations(tmp_path):
    with pytest.raises(amgx.AMGXError, match="did you mean `tolerance`"):
        System(tolerence=1)
    with pytest.raises(OSError, match="absent"):
        amgx.Config().create_from_file(tmp_path / "absent")
    for text, message in [("solver=XYZ", "bad: solver: unknown value"), ("\n", "bad: the file is empty")]:
        (tmp_path / "bad").write_text(text)
        with pytest.raises(amgx.AMGXError, match=message):
            amgx.Config().create_from_file(tmp_path / "bad")
    with pytest.raises(TypeError, match="create_from_dict"):
        amgx.Config().create({})


def test_printing(printed, capsys):
    solver = solves(preconditioner=CYCLE | {"print_grid_stats": 1}, print_solve_stats=1, obtain_timings=1)
    words = [line.split() for line in printed]
    assert ["0", "256", str(A.nnz)] in words and ["0", f"{np.linalg.norm(B):.6e}"] in words
    assert printed[-2] == f"status: success, iterations: {solver.iterations_number}\n"
    assert printed[-1].startswith("solve on ") and capsys.readouterr().out == ""
    amgx.register_print_callback(None)
    solves(obtain_timings=1)
    assert capsys.readouterr().out.startswith("set-up on ")


def test_return_codes():
    amgx.check_error(amgx.RC.OK)
    assert [*amgx.RC] == [*range(16)] and "99" in amgx.get_error_string(99)
    with pytest.raises(amgx.AMGXError, match="bad mode"):
        amgx.check_error(9)


def test_the_alias_needs_only_numpy(run_script):
    source = """
    import sys

    sys.modules.update(scipy=None, torch=None)
    import tegula.amgx; tegula.amgx.alias_pyamgx()
    import atexit, numpy as np, pyamgx

    pyamgx.initialize()
    atexit.register(pyamgx.finalize)
    pyamgx.install_signal_handler()
    pyamgx.pin_memory(values := np.array([2.0, 4.0]))
    resources = pyamgx.Resources().create_simple(config := pyamgx.Config().create("monitor_residual=1"))
    b, x = (pyamgx.Vector().create(resources).upload(np.ones(2)) for _ in range(2))
    solver = pyamgx.Solver().create(resources, config)
    solver.setup(pyamgx.Matrix().create(resources).upload([0, 1, 2], [0, 1], values))
    solver.solve(b, x)
    pyamgx.unpin_memory(values)
    pyamgx.reset_signal_handler()
    print(pyamgx.get_api_version(), x.download())
    """
    done = run_script(source)
    assert (done.stdout, done.stderr) == ("1.0 [0.5  0.25]\n", "")
