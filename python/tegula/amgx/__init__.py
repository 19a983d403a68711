"""Algebraic multigrid behind the interface of pyamgx.

    from tegula import amgx as pyamgx

Or, for code that says `import pyamgx` itself, call `tegula.amgx.alias_pyamgx()` first.
"""

import sys as _sys

from ._config import Config, Resources
from ._errors import RC, AMGXError, ConfigurationWarning, check_error, get_error_string
from ._files import read_system
from ._library import (
    finalize,
    get_api_version,
    initialize,
    install_signal_handler,
    pin_memory,
    register_print_callback,
    reset_signal_handler,
    unpin_memory,
)
from ._matrix import Matrix
from ._solver import Solver
from ._vector import Vector

__all__ = [
    "RC",
    "AMGXError",
    "Config",
    "ConfigurationWarning",
    "Matrix",
    "Resources",
    "Solver",
    "Vector",
    "alias_pyamgx",
    "check_error",
    "finalize",
    "get_api_version",
    "get_error_string",
    "initialize",
    "install_signal_handler",
    "pin_memory",
    "read_system",
    "register_print_callback",
    "reset_signal_handler",
    "unpin_memory",
]


def alias_pyamgx() -> None:
    """Makes `import pyamgx` give this module from now on, even if pyamgx is installed."""
    _sys.modules["pyamgx"] = _sys.modules[__name__]
