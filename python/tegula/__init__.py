"""Tegula: kernels in the language of Triton, and tensors, for the CPU, the GPU and the simulator."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._alias import alias_triton
from ._runtime.arguments import MockTensor, TensorWrapper, reinterpret
from ._runtime.autotune import autotune, heuristics
from ._runtime.compiled import CompiledKernel
from ._runtime.config import Config
from ._runtime.helpers import cdiv, next_power_of_2, set_allocator
from ._runtime.jit import JITFunction, KernelInterface, jit
from .language._aggregate import aggregate
from .language._compile_time import constexpr_function, must_use_result

# The names of tensors are left out, since some are those of Python's own functions.
__all__ = [
    "CompiledKernel",
    "Config",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "TensorWrapper",
    "aggregate",
    "alias_triton",
    "autotune",
    "cdiv",
    "constexpr_function",
    "heuristics",
    "jit",
    "must_use_result",
    "next_power_of_2",
    "reinterpret",
    "set_allocator",
]

if _TYPE_CHECKING:
    from . import amg as amg
    from . import amgx as amgx
    from . import ir as ir
    from . import random as random
    from . import sparse as sparse
    from . import stem as stem
    from . import testing as testing
    from . import tools as tools
    from . import torch as torch
    from ._tensor import *
else:
    _MODULES = ("amg", "amgx", "ir", "random", "sparse", "stem", "testing", "tools", "torch")

    def _tensor_names() -> dict[str, object]:
        members = vars(_import_module("tegula._tensor")).items()
        return {name: value for name, value in members if name[0] != "_" and not isinstance(value, _ModuleType)}

    def __getattr__(name: str) -> object:
        """Imports tensors, and the modules that few programs need, when they are first used."""
        if name in _MODULES:
            return _import_module(f"tegula.{name}")
        if not name.startswith("_"):
            globals().update(_tensor_names())
        if name not in globals():
            raise AttributeError(f"module 'tegula' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        # What inspects each name must not import PyTorch, which may not be there.
        return sorted({*globals(), *_tensor_names(), *_MODULES} - {"torch"})
