"""The package as a newcomer meets it: the wheel, its commands, and the code of the README and the tutorial."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial(run_script, tmp_path):
    def without_positions(text):
        return re.sub(r"(?m)^ *--> .*\n|^[ \d]*\|| +$", "", text)

    printed = without_positions(run_script("\n".join(blocks("docs/python.md", "python"))).stdout)
    for shown in blocks("docs/python.md", "text"):
        assert without_positions(shown) in printed
    assert "tl.exp(row - tl.max(row))" in (tmp_path / "softmax.html").read_text()


def test_the_page_on_tensors(run_script, tmp_path):
    printed = run_script("\n".join(blocks("docs/tensors.md", "python"))).stdout
    assert printed == "".join(blocks("docs/tensors.md", "text"))
    assert (tmp_path / "predict.bundle").exists()


@pytest.mark.parametrize("page", ["docs/stem.md", "docs/amg.md", "docs/amgx.md"])
def test_the_page_of_a_library(run_script, page):
    assert run_script("\n".join(blocks(page, "python"))).stdout == "".join(blocks(page, "text"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs a command of a new virtual environment that has only the wheel and NumPy, with only itself on PATH."""
    wheels = list(ROOT.glob("build/wheels/*.whl"))
    assert len(wheels) == 1, "run `make wheel` first"
    folder = tmp_path_factory.mktemp("wheel") / "new environment é"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    variables = {"PATH": str(folder / "bin"), "TEGULA_CACHE_DIR": str(folder / "cache")}

    def run(*command, **more):
        done = subprocess.run(command, cwd=folder, env=variables | more, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout

    # NumPy is lent, so that no index is needed. pip would refuse the wheel if it required anything else.
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (next(folder.glob("lib/*/site-packages")) / part.name).symlink_to(part)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-index", *wheels)
    run.folder = folder
    yield run
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["cpu", "sim"])
def test_the_readme_runs_from_the_wheel(installed, name):
    [kernel] = blocks("README.md", "python")
    (installed.folder / "readme.py").write_text(kernel)
    assert kernel.endswith("# " + installed("python", "readme.py", TEGULA_DEVICE=name))


def test_the_commands_are_on_the_path(installed):
    example = ROOT / "examples/add.mlir"
    assert installed("python", "-m", "tegula", "--version") == installed("tegula", "--version")
    assert "tile.store" in installed("tegula-opt", example, "--canonicalize")
    installed("tegula", "compile", example, "--target", "sm_80", "-o", "add.ptx")
    assert ".entry add" in (installed.folder / "add.ptx").read_text()


def test_a_system_is_solved_with_only_numpy(installed):
    (installed.folder / "a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 2\n2 2 4\n")
    assert "converged in" in installed("tegula-amg", "a.mtx", "-o", "x.txt")
    np.testing.assert_allclose(np.loadtxt(installed.folder / "x.txt"), [0.5, 0.25])


def test_the_wheel_has_types_and_needs_only_what_every_linux_has(installed):
    [package] = installed.folder.glob("lib/*/site-packages/tegula")
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
    for binary in (package / "_native.abi3.so", *package.glob("bin/*")):
        libraries = re.findall(r"lib([\w+]+)\S* => (.*) \(", installed(shutil.which("ldd"), binary))
        outside = {name for name, path in libraries if not path.startswith(str(installed.folder))}
        assert "c" in outside and outside <= {"c", "m", "dl", "rt", "pthread", "gcc_s", "stdc++", "z"}


def test_a_build_says_what_the_machine_lacks(tmp_path):
    def refusal(**variables):
        command = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "-w", tmp_path, ROOT]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
        assert done.returncode != 0
        return done.stderr

    assert "no MLIR 22 in /absent" in refusal(MLIR_SYS_220_PREFIX="/absent")
    for program in ("bash", "dirname"):
        (tmp_path / program).symlink_to(shutil.which(program))
    assert "rustup.rs" in refusal(PATH=str(tmp_path))
