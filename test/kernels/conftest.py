"""Runs every kernel test once for each destination: a device to run on, or a GPU to assemble for."""

import functools
import os
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import driver  # noqa: F401 (it keeps `tegula` away from the user's cache)

EVERY_TEST = "interp,cpu,sim:sm_80,sim:sm_90"

HELP = f"""destinations, separated by commas; by default {EVERY_TEST}, and those that a test's `also_on` names.
`interp`, `cpu`, `cuda`: devices of `tegula run`.
`sim:TARGET`: Tegula's PTX, assembled by ptxas and run on the simulator.
`cuda:TARGET`, `mock:TARGET`: on a GPU, or on the mock of its driver.
`interp:TARGET`: the threads that a GPU would run, interpreted.
`triton-ptx:TARGET`: Triton's own PTX on the simulator.
`TARGET`: only assembled.
`python:interp`, `python:cpu`, `python:sim:TARGET`, with no other kind: launched by Tegula's Python package.
`triton`, alone: holds the references against Triton's interpreter (needs PyTorch)"""


def pytest_addoption(parser):
    parser.addoption("--on", help=HELP)


def pytest_configure(config):
    config.addinivalue_line("markers", "also_on(*destinations): by default this runs there too")
    config.addinivalue_line("markers", "beyond_triton_interpreter(reason): Triton's interpreter cannot run this")
    config.addinivalue_line("markers", "beyond_triton_compiler(reason): Triton's own PTX does not do this")
    if config.getoption("on") == "triton":
        # `triton.jit` reads this when the test modules are imported.
        os.environ["TRITON_INTERPRET"] = "1"
    if is_for_python(config):
        import launch  # noqa: F401 (it needs the real Triton, and the test modules need Tegula)

        import tegula

        tegula.alias_triton()


def is_for_python(config):
    """Whether the kernels go through Tegula's front end. One process can define them for only one of the two."""
    kinds = {name.startswith("python:") for name in (config.getoption("on") or "").split(",")}
    if len(kinds) > 1:
        raise pytest.UsageError("`python:` destinations cannot be mixed with others")
    return kinds.pop()


def pytest_generate_tests(metafunc):
    if "destination" in metafunc.fixturenames:
        more = [name for marker in metafunc.definition.iter_markers("also_on") for name in marker.args]
        metafunc.parametrize(
            "destination", (metafunc.config.getoption("on") or ",".join([EVERY_TEST, *more])).split(",")
        )


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        if is_for_python(config):
            return "check" not in item.fixturenames
        destination = item.callspec.params.get("destination", "") if hasattr(item, "callspec") else ""
        marker = {"triton": "beyond_triton_interpreter", "triton-ptx": "beyond_triton_compiler"}
        return item.get_closest_marker(marker.get(destination.partition(":")[0], ""))

    config.hook.pytest_deselected(items=[item for item in items if is_left_out(item)])
    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture
def check(destination, tmp_path, request):
    """`launch.check`, bound to this test's destination and folder."""
    import launch  # Imports Triton, which must come after `pytest_configure`.

    if destination.startswith("python:"):
        device, _, target = destination.removeprefix("python:").partition(":")
        monkeypatch = request.getfixturevalue("monkeypatch")
        monkeypatch.setenv("TEGULA_DEVICE", device)
        monkeypatch.setenv("TEGULA_TARGET", target)
        return functools.partial(launch.check_in_python, request.getfixturevalue("capfd"))
    return functools.partial(launch.check, destination, tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
