"""The build back end of the Python package (PEP 517): maturin's, but it first builds the programs of `tegula/bin`."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import maturin
from maturin import build_sdist, prepare_metadata_for_build_editable, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, object] | None

PROGRAMS = Path("python/tegula/bin")

# Otherwise maturin downloads a toolchain where there is none, and warns that it is not the back end.
os.environ.update(MATURIN_NO_INSTALL_RUST="1", MATURIN_NO_MISSING_BUILD_BACKEND_WARNING="1")


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    """The first hook of a build, and so the place to say what the machine lacks."""
    _run("bash", "scripts/setup.sh", "--check")
    return []


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    _build_programs()
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _build_programs()
    return maturin.build_editable(wheel_directory, config_settings, metadata_directory)


def _build_programs() -> None:
    get_requires_for_build_wheel()
    # The native module is named too, so that the dependencies get the features that they have in maturin's build.
    packages = ["--package", "tegula", "--package", "tegula-python"]
    report = _run("cargo", "build", "--release", "--locked", *packages, "--message-format", "json-render-diagnostics")
    if PROGRAMS.is_symlink():
        PROGRAMS.unlink()
    shutil.rmtree(PROGRAMS, ignore_errors=True)
    PROGRAMS.mkdir()
    for message in map(json.loads, report.splitlines()):
        if program := message.get("executable"):
            _run("strip", "-o", PROGRAMS / Path(program).name, program)


def _run(*command: str | Path) -> bytes:
    """Gives a command's output. If it fails, it has said why, and so the build just ends."""
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout
