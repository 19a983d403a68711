"""What `make dist` packs, once it has been moved: its programs, completions and licences."""

import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run([sys.executable, ROOT / "scripts/dist.py", folder / "first"], check=True)
    yield (folder / "first").rename(folder / "moved here é")
    shutil.rmtree(folder)


def run(release, folder, program, *words, **options):
    """Runs a program with only the release on PATH."""
    variables = {"PATH": str(release / "bin"), "HOME": str(folder), "LANG": "C.UTF-8", "TERM": "dumb"}
    options |= {"capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run([program, *words], cwd=folder, env=variables, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_matmul_runs_through_a_link(release, tmp_path, rng):
    a, b = rng.standard_normal((2, 130, 130), np.float32)
    for name, array in {"a": a, "b": b, "c": np.zeros_like(a)}.items():
        np.save(tmp_path / name, array)
    (tmp_path / "link").symlink_to(release / "bin/tegula")
    words = ["--grid=2,2", "--save=out", "--", "a.npy", "b.npy", "c.npy", *["130"] * 3]
    run(release, tmp_path, "./link", "run", release / "share/doc/tegula/examples/matmul.mlir", *words)
    np.testing.assert_allclose(np.load(tmp_path / "out/arg2.npy"), a @ b, atol=1e-4)


def test_only_glibc_comes_from_the_machine(release, tmp_path):
    for name in ("tegula", "tegula-opt", "tegula-backend"):
        libraries = re.findall(
            r"lib([\w+]+)\S* => (.*)", run(release, tmp_path, shutil.which("ldd"), release / "bin" / name)
        )
        outside = {name for name, path in libraries if not path.startswith(str(release))}
        assert "c" in outside and outside <= {"c", "m", "dl", "rt", "pthread"}


def test_the_licences_are_there(release):
    documents = release / "share/doc/tegula"
    assert (documents / "LICENSE-MIT").is_file() and list(documents.glob("licences/clap-*/LICENSE-MIT"))
    assert re.search(r"(?m)^melior-\S+\tApache-2.0", (documents / "licences/crates.tsv").read_text())


def completed_by_fish(release, folder, line):
    script = "set fish_complete_path $argv[1]; complete --do-complete $argv[2]"
    words = ["--no-config", "-c", script, release / "share/fish/vendor_completions.d", line]
    offers = run(release, folder, shutil.which("fish"), *words).splitlines()
    return offers[0].partition("\t")[0] if len(offers) == 1 else line.split()[-1]


def completed_on_a_terminal(shell, release, folder, line):
    """Types the line and a tab, then has the shell write its words to a file."""
    (folder / ".bashrc").write_text(f'for file in "{release}"/share/bash-completion/completions/*; do . "$file"; done')
    (folder / ".zshrc").write_text(f'fpath+=("{release}/share/zsh/site-functions"); autoload compinit; compinit -u -D')
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as typed:
        keys.write(f"{line}\t\x01echo >words \nexit\n".encode())
        run(release, folder, shutil.which(shell), "-i", stdin=typed, start_new_session=True)
    return (folder / "words").read_text().split()[-1]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("tegula ru", "run"),  # Not the hidden `run-candidates`.
        ("tegula check-rules --ef", "--effort"),
        ("tegula compile --target aa", "aarch64"),
        ("tegula run ker", "kernel.mlir"),
        ("tegula-opt --canon", "--canonicalize"),
        ("tegula-opt --cse ker", "kernel.mlir"),
    ],
)
def test_completion(release, tmp_path, shell, line, word):
    (tmp_path / "kernel.mlir").touch()
    if shell == "fish":
        found = completed_by_fish(release, tmp_path, line)
    else:
        found = completed_on_a_terminal(shell, release, tmp_path, line)
    assert found.removesuffix("=") == word
