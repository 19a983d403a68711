"""Tegula in PyTorch: the back end of `torch.compile`, and kernels as PyTorch's ops. Importing this imports PyTorch."""

from ._torch.backend import backend
from ._torch.fallbacks import Fallback, FallbackError, report
from ._torch.kernels import op

__all__ = ["Fallback", "FallbackError", "backend", "op", "report"]
