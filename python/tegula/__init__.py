"""Tegula: kernels in the language of Triton, for the CPU, the GPU and the simulator."""

from ._alias import alias_triton

__all__ = ["alias_triton"]
