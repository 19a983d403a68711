"""Libraries that only some formats need."""

from __future__ import annotations

import importlib
import sys
from typing import Any


def require(module: str, purpose: str) -> Any:
    """Imports a module, or says what to install."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ModuleNotFoundError(f"reading {purpose} needs {package}: `pip install {package}`", name=package) from None


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether a value is of a library's class. A library that has not been imported has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
