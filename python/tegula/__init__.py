"""Tegula: kernels in the language of Triton, for the CPU, the GPU and the simulator."""

from importlib import import_module as _import_module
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
    from . import ir as ir
    from . import testing as testing
    from . import tools as tools
else:

    def __getattr__(name: str) -> object:
        """Imports the modules that few programs need when they are first used."""
        if name not in ("ir", "testing", "tools"):
            raise AttributeError(f"module 'tegula' has no attribute {name!r}")
        return _import_module(f"tegula.{name}")
