"""The modules that stand in for Triton's."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import tegula

_triton = ModuleType(f"{__name__}.triton")
_triton.__spec__ = ModuleSpec(_triton.__name__, None)
vars(_triton).update(__version__="3.9.0", __getattr__=lambda name: getattr(tegula, name))
sys.modules[_triton.__name__] = _triton


def find(name: str) -> ModuleType:
    """The module for one of Triton's names."""
    if name == "triton":
        return _triton
    ours = "tegula" + name.removeprefix("triton")
    __import__(ours)
    return sys.modules[ours]
