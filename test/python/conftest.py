"""Fixtures for the tests of the Python package."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, away from the user's caches and settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TEGULA_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            patch.setenv(name, str(tmp_path_factory.mktemp("cache")))
        for name in ("TEGULA_DEVICE", "TEGULA_TARGET", "TEGULA_DEBUG", "TRITON_DEBUG", "TEGULA_NO_CACHE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job starts with Ctrl-C ignored, and so would the processes that tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["cpu", "interp", "sim"])
def device(request, monkeypatch):
    """Runs a test on each device that needs no GPU. `parametrize("device", [...], indirect=True)` chooses others."""
    monkeypatch.setenv("TEGULA_DEVICE", request.param)
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run_script(tmp_path):
    """Runs source text as `script.py` in a new Python, and gives the finished process, whose output is text.

    Keywords are environment variables. Unless `check` is false, the script must succeed.
    """

    def run(source, *arguments, check=True, python=sys.executable, **variables):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        command = [python, script, *map(str, arguments)]
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run
