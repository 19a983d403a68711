"""The kernel language, with the names and the meaning of `triton.language`."""

import importlib as _importlib
import typing as _typing

from tegula.language import math as math
from tegula.language import target_info as target_info
from tegula.language.core import *
from tegula.language.math import *
from tegula.language.random import *
from tegula.language.standard import *


def __getattr__(name: str) -> _typing.Any:
    """Loads `extra` when it is first used, since most programs never need it."""
    if name == "extra":
        return _importlib.import_module(f"{__name__}.extra")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
