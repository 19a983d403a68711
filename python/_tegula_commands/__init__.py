"""The commands that pip puts on PATH. They live outside `tegula` so that they start without importing it."""

import os
import sys


def tegula() -> None:
    _become("tegula")


def tegula_opt() -> None:
    _become("tegula-opt")


def tegula_backend() -> None:
    _become("tegula-backend")


def _become(name: str) -> None:
    program = os.path.join(os.path.dirname(os.path.dirname(__file__)), "tegula", "bin", name)
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(
            f"error: cannot start {program}: {error.strerror}\n"
            "help: install Tegula with `pip install .`; maturin alone does not build its programs"
        )
