"""Libraries launch through `torch.library.wrap_triton`, which takes only the real Triton's kernels."""

import functools
import sys
from typing import Any

from tegula._runtime.jit import KernelInterface


def admit_kernels() -> bool:
    """Has it give Tegula's kernels back as they are, as it does any in eager mode. False if it is not imported yet."""
    library = sys.modules.get("torch.library")
    original = getattr(library, "wrap_triton", None)
    if original is None:
        return False

    @functools.wraps(original)
    def wrap_triton(kernel: Any, /) -> Any:
        return kernel if isinstance(kernel, KernelInterface) else original(kernel)

    vars(library).update(wrap_triton=wrap_triton)
    return True
