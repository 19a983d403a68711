"""The command `tegula-amg`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from systems import convection, noise, norm, poisson, residual

from tegula import amg
from tegula.amg import _command, _plots
from tegula.amg._command import main

A = convection(14)
B, ONES = noise(A), np.ones(196)
BANNER = "%%MatrixMarket matrix"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder has the matrix in a.mtx."""
    monkeypatch.chdir(tmp_path)
    scipy.io.mmwrite("a.mtx", A)


@pytest.fixture
def run(capsys):
    """Runs the command, checks its status, and gives what it printed: the one line of its error, if it has one."""

    def run(line, *more, status=0):
        try:
            assert main([*line.split(), *more]) == status
        except SystemExit as exit:
            assert exit.code == status
        out, err = capsys.readouterr()
        assert re.fullmatch(r"error: .+\n" if status else "", err)
        return err if status else out

    return run


def solution(run, line):
    run(f"{line} -o x.npy")
    return np.load("x.npy")


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_it_prints_the_hierarchy_the_plot_and_the_outcome(run):
    solver, printed = amg.Solver(A), run("a.mtx")
    result = solver.solve(ONES)
    assert printed.startswith(f"a.mtx: 196 rows, {A.nnz} entries\nnote: there is no right-hand side, so it is all ones")
    assert str(solver) in printed and _plots.as_text(result.residuals) in printed
    assert f"converged in {result.iterations} iterations: the residual went from 1.400e+01 to" in printed
    assert os.listdir() == ["a.mtx"] and run("a.mtx -q") == ""


def test_the_text_plot():
    assert _plots.as_text(np.array([8, 1, 0.02, 0.1])).splitlines() == [
        "1e+01 |*",
        "1e+00 |    *",
        "1e-01 |            *",
        "1e-02 |        *",
        "      +-------------",
        "       0           3  iterations",
    ]
    assert _plots.as_text(np.array([1, np.inf, np.nan, 0])).startswith("1e+00 |*   ^   ^\n1e-01 |            v\n")
    for residuals in ([0], [1], [5e-324, 1.7e308], np.geomspace(1e5, 1e-20, 5000)):
        lines = _plots.as_text(np.array(residuals)).splitlines()
        assert len(lines) <= 13 and max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("name", "load"), [("x.npy", np.load), ("x.mtx", scipy.io.mmread), ("x.txt", np.loadtxt), ("x", np.loadtxt)]
)
@pytest.mark.parametrize("b", [B, noise(A, 2)], ids=["one", "two"])
def test_the_solution_is_written_exactly_and_can_be_read_back(run, name, load, b):
    np.save("b.npy", b)
    assert f"wrote {name}\n" in run(f"a.mtx -b b.npy -o {name}")
    assert_array_equal(load(name).squeeze(), x := amg.solve(A, b).x)
    run(f"a.mtx -b {name} -o y.npy")
    assert_array_equal(np.load("y.npy"), amg.solve(A, x).x)


@pytest.mark.parametrize(
    "write",
    [
        lambda: scipy.io.mmwrite("b.mtx", B[:, None], comment="a comment"),
        lambda: scipy.io.mmwrite("b.mtx", sp.coo_matrix(B[:, None])),
        lambda: scipy.io.mmwrite("b.mtx", B[None]),
        lambda: np.savetxt("b.mtx", B[None], header="one line", newline="\r\n"),
    ],
    ids=["array", "coordinate", "row", "line"],
)
def test_a_right_hand_side_from_other_programs(run, write):
    write()
    assert_allclose(solution(run, "a.mtx --rhs b.mtx"), amg.solve(A, B).x)


def test_a_symmetric_file(run):
    scipy.io.mmwrite("s.mtx", symmetric := poisson(14, 14), symmetry="symmetric")
    assert residual(symmetric, ONES, solution(run, "s.mtx")) <= 1e-8 * norm(ONES)


def test_amgx_s_extension(run):
    matrix = f"{BANNER} coordinate real general\n%%AMGX rhs solution\n2 2 3\n1 1 2\n1 2 1\n2 2 4\n"
    Path("e.mtx").write_text(matrix + "2\n4\n8\n2\n1\n2\n")
    printed = run("e.mtx -o x.npy")
    assert "converged in 0 iterations" in printed and "first guess" in printed and "all ones" not in printed
    assert_array_equal(np.load("x.npy"), [1, 2])
    Path("b.txt").write_text("3 2\n4 0\n")
    assert "--rhs replaces" in run("e.mtx -b b.txt -o x.npy")
    assert_allclose(np.load("x.npy"), [[1, 1], [1, 0]], atol=1e-12)


def test_a_configuration_and_its_notes(run):
    config = "solver=GMRES, preconditioner=NOSOLVER, max_iters=3, monitor_residual=1, matrix_coloring_scheme=MIN_MAX"
    Path("gmres.cfg").write_text(config)
    assert "did not converge in 3 iterations" in run("a.mtx -c", config, status=3)
    printed = run("a.mtx -c gmres.cfg --maxiter 300 --rtol 1e-6")
    notes = amg.from_amgx(config).notes
    assert notes and all(f"\nnote: {note}\n" in printed for note in notes)


def test_the_options_reach_the_solver(run):
    np.save("modes.npy", modes := np.stack([ONES, np.arange(196)], axis=1))
    for line, options in {
        "--rtol 1e-3": {"rtol": 1e-3},
        "--atol 0.5": {"atol": 0.5},
        "--dtype float32": {"dtype": np.float32},
        "--device sim --rtol 0.1": {"device": "sim", "rtol": 0.1},
        "--near-nullspace modes.npy": {"near_nullspace": modes},
    }.items():
        assert_array_equal(solution(run, f"a.mtx {line}"), amg.solve(A, ONES, **options).x, strict=True)


def test_a_solve_that_fails_has_its_own_status_and_still_writes(run):
    assert "did not converge in 1 iteration:" in run("a.mtx --maxiter 1 -q -o x.npy", status=3)
    assert_array_equal(np.load("x.npy"), amg.solve(A, ONES, maxiter=1).x)
    assert "stalled after" in run("a.mtx --rtol 0", status=3)
    assert "diverged after" in run("a.mtx --plot p.svg -c", "solver=BLOCK_JACOBI, relaxation_factor=1.99", status=3)
    assert "a.mtx: diverged" in Path("p.svg").read_text()


def test_a_picture(run):
    run("a.mtx --plot p.PNG")
    assert Path("p.PNG").read_bytes().startswith(b"\x89PNG")
    np.save("zeros.npy", 0 * B)
    run("a.mtx -b zeros.npy --plot p.svg")
    assert "<svg" in Path("p.svg").read_text()


def test_only_a_picture_needs_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "tegula[amg]" in run("a.mtx --plot p.png", status=1)
    run("a.mtx")


@pytest.mark.parametrize(
    "options",
    ["-o a.mtx", "-o ./sub/../a.mtx", "-o soft", "-o hard", "--plot soft.png", "-b b.txt -o b.txt", "-c c.cfg -o c.cfg"]
    + ["--near-nullspace b.txt -o b.txt"],
)
def test_an_input_is_never_replaced(run, options):
    os.mkdir("sub")
    os.link("a.mtx", "hard")
    for name in ("soft", "soft.png"):
        os.symlink("a.mtx", name)
    np.savetxt("b.txt", B)
    Path("c.cfg").write_text("solver=CG")
    before = files()
    assert "would replace the input" in run(f"a.mtx {options}", status=1)
    assert files() == before


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "required: FILE"),
        ("a.mtx --rtol -1", 2, "--rtol: needs a number of at least 0"),
        ("a.mtx --atol nan", 2, "--atol: needs a number"),
        ("a.mtx --maxiter 1.5", 2, "--maxiter: needs a whole number"),
        ("a.mtx --device gpu", 2, "--device: needs cpu, cuda"),
        ("a.mtx --dtype int8", 2, "--dtype: invalid choice"),
        ("absent.mtx", 1, "absent.mtx"),
        (".", 1, "directory"),
        ("a.mtx -b absent", 1, "absent: No such file"),
        ("a.mtx -c absent.json", 1, "absent.json: No such file"),
        ("a.mtx -c max_itres=3", 1, "max_itres"),
        ("a.mtx --device cuda:99", 1, "(?i)cuda|gpu"),
        ("a.mtx -o .", 1, "--output . is a folder"),
        ("a.mtx -o absent/x.npy", 1, "there is no folder absent"),
        ("a.mtx -o x.svg --plot ./x.svg", 1, "the same file"),
        ("a.mtx --plot x.txt", 1, "must end in the name of a format"),
    ],
)
def test_bad_options(run, line, status, message):
    assert re.search(message, run(line, status=status))
    assert os.listdir() == ["a.mtx"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "bad.mtx"),
        (f"{BANNER} coordinate real general\n2 3 1\n1 1 1\n", r"bad.mtx.*square"),
        (f"{BANNER} coordinate real general\n2 2 2\n1 1 1\n", "bad.mtx"),
        (f"{BANNER} coordinate real general\n2 2 1\n3 1 1\n", "bad.mtx"),
        (f"{BANNER} coordinate real general\n1 1 1\n1 1 nan\n", "(?i)nan|finite"),
        (f"{BANNER} coordinate complex general\n1 1 1\n1 1 1 1\n", "complex"),
    ],
)
def test_a_bad_matrix(run, text, message):
    Path("bad.mtx").write_text(text)
    assert re.search(message, run("bad.mtx", status=1))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "it has the shape (0, 1), but the matrix has 196 rows"),
        ("1\n2\n", "it has the shape (2, 1), but the matrix has 196 rows"),
        ("1\nx\n", "could not convert string 'x'"),
        ("1\nnan\n" + "1\n" * 194, "row 2 has nan"),
        ("\xff\xfe", "it is neither text nor a .npy file"),
        ("\x93NUMPY\x01", ""),
        (f"{BANNER} array complex general\n196 1\n", "vectors are a `matrix array real general`"),
        (f"{BANNER} array real general\n196\n", "`196` are not the sizes"),
        (f"{BANNER} array real general\n196 1\n1\n", "it has 1 values, but states 196 x 1"),
        (f"{BANNER} coordinate real general\n196 1 2\n1 1 1\n", "it has 3 numbers on 1 lines, but states 2 entries"),
        (f"{BANNER} coordinate real general\n196 1 1\n0 1 1\n", "entry 1 is not within 196 x 1"),
    ],
    ids=lambda text: ascii(text[-24:]),
)
def test_a_bad_right_hand_side(run, contents, message):
    Path("b").write_text(contents, encoding="latin-1")
    assert run("a.mtx -b b", status=1).startswith(f"error: b: {message}")


def test_ctrl_c(monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(_command.Solver, "solve", interrupt)
    assert main(["a.mtx", "-o", "x.npy"]) == 130
    assert capsys.readouterr().err == "interrupted\n" and os.listdir() == ["a.mtx"]


def test_the_solution_is_written_though_nothing_reads_the_rest():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tegula.amg", "a.mtx", "-o", "x.npy"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert residual(A, ONES, np.load("x.npy")) <= 1e-8 * norm(ONES)
