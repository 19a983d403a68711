"""Tegula: kernels in the language of Triton, for the CPU, the GPU and the simulator."""
