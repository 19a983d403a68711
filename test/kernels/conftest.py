"""Runs every kernel test once for each destination: a device to run on, or a GPU to assemble for."""

import functools
import os

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--on",
        default="interp,cpu,interp:sm_80,sm_80,sm_90",
        help="devices of `tegula run` and targets of `tegula compile`, separated by commas; "
        "`interp:sm_80` interprets the threads that a GPU would run; "
        "or `triton` alone, to hold the references against Triton's interpreter (needs PyTorch)",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "beyond_triton_interpreter(reason): Triton's interpreter cannot run this")
    if config.getoption("on") == "triton":
        # `triton.jit` reads this when the test modules are imported.
        os.environ["TRITON_INTERPRET"] = "1"


def pytest_generate_tests(metafunc):
    if "destination" in metafunc.fixturenames:
        metafunc.parametrize("destination", metafunc.config.getoption("on").split(","))


def pytest_collection_modifyitems(config, items):
    if config.getoption("on") == "triton":
        items[:] = [item for item in items if not item.get_closest_marker("beyond_triton_interpreter")]


@pytest.fixture
def check(destination, tmp_path):
    """`launch.check`, bound to this test's destination and folder."""
    import launch  # Imports Triton, which must come after `pytest_configure`.

    return functools.partial(launch.check, destination, tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
