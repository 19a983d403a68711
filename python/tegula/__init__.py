"""Tegula: kernels in the language of Triton, for the CPU, the GPU and the simulator."""

from ._alias import alias_triton
from ._runtime.arguments import MockTensor, TensorWrapper, reinterpret
from ._runtime.compiled import CompiledKernel
from ._runtime.helpers import cdiv, next_power_of_2, set_allocator
from ._runtime.jit import JITFunction, KernelInterface, jit
from .language._aggregate import aggregate
from .language._compile_time import constexpr_function, must_use_result

__all__ = [
    "CompiledKernel",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "TensorWrapper",
    "aggregate",
    "alias_triton",
    "cdiv",
    "constexpr_function",
    "jit",
    "must_use_result",
    "next_power_of_2",
    "reinterpret",
    "set_allocator",
]
