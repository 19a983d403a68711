"""Tegula: kernels in the language of Triton, for the CPU, the GPU and the simulator."""

from ._alias import alias_triton
from ._runtime.helpers import cdiv, next_power_of_2, set_allocator

try:
    from ._runtime.arguments import MockTensor, TensorWrapper, reinterpret
    from ._runtime.compiled import CompiledKernel
    from ._runtime.jit import JITFunction, KernelInterface, jit
except ModuleNotFoundError:  # Until there is a front end.
    pass

__all__ = [
    "CompiledKernel",
    "JITFunction",
    "KernelInterface",
    "MockTensor",
    "TensorWrapper",
    "alias_triton",
    "cdiv",
    "jit",
    "next_power_of_2",
    "reinterpret",
    "set_allocator",
]
