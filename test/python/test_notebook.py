"""Kernels in the cells of a real IPython kernel, whose source is in no file."""

import re
import sys
import textwrap

import pytest
from jupyter_client.manager import KernelManager

SCALE = """
    @tegula.jit
    def scale(x, FACTOR: tl.constexpr):
        at = tl.arange(0, 3)
        tl.store(x + at, {value})
"""


@pytest.fixture(scope="module")
def run_cell(tmp_path_factory):
    """Runs a cell, and gives all that it shows, as one text for each MIME type and `error` for its traceback."""
    folder = tmp_path_factory.mktemp("notebook")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            patch.setenv(name, str(folder))
        manager = KernelManager()
        manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        manager.start_kernel(cwd=folder)
    client = manager.client()

    def run(source):
        shown = {}

        def show(message):
            content = message["content"]
            shown.update(content.get("data", {}))
            if "text" in content:
                shown["text/plain"] = shown.get("text/plain", "") + content["text"]
            if "traceback" in content:
                shown["error"] = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(content["traceback"]))

        client.execute_interactive(textwrap.dedent(source), output_hook=show, timeout=300)
        return shown

    try:
        client.start_channels()
        client.wait_for_ready(timeout=300)
        assert run("import numpy as np, tegula, tegula.language as tl") == {}
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_cell_that_is_run_again_replaces_its_kernel(run_cell):
    launch = "x = np.arange(3); scale[(1,)](x, 5); x.tolist()"
    run_cell(SCALE.format(value="tl.load(x + at) * FACTOR"))
    assert run_cell(launch) == {"text/plain": "[0, 5, 10]"}
    run_cell(SCALE.format(value="tl.load(x + at) + FACTOR"))
    assert run_cell(launch) == {"text/plain": "[5, 6, 7]"}


def test_a_kernel_calls_a_function_of_another_cell(run_cell):
    run_cell("%time pass\n@tegula.jit\ndef square(x):\n    return x * x")
    run_cell(SCALE.format(value="square(at) * FACTOR"))
    assert run_cell("x = np.arange(3); scale[(1,)](x, 2); x.tolist()") == {"text/plain": "[0, 2, 8]"}


def test_an_error_shows_the_line_of_the_cell(run_cell):
    run_cell(SCALE.format(value="at * missing"))
    error = run_cell("scale[(1,)](np.arange(3), 5)")["error"]
    assert re.search(r"tl.store\(x \+ at, at \* missing\)\n[ |]*\^{7}(?!\^)", error), error


def test_the_checkers_show_the_line_of_the_cell(run_cell):
    run_cell("%env TEGULA_DEVICE=interp")
    run_cell(SCALE.format(value="at"))
    error = run_cell("scale[(1,)](np.arange(2), 5)")["error"]
    run_cell("%env TEGULA_DEVICE=cpu")
    assert "LaunchError" in error and "tl.store(x + at, at)" in error, error


def test_the_explorer_is_shown_inline(run_cell):
    run_cell(SCALE.format(value="at * FACTOR"))
    page = run_cell("scale[(1,)](np.arange(3), 5).explore()")["text/html"]
    assert page.startswith("<iframe") and "at * FACTOR" in page
