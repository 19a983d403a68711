"""What code for Triton asks its driver: where to put tensors, and how large the device is.

The answers describe where PyTorch can keep tensors. So on a machine with no GPU they describe the CPU even when kernels
go to the simulator, since code that is told of a GPU goes on to call `torch.cuda`.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class GPUTarget:
    """A kind of device: `("cuda", 90, 32)`, or `("cpu", "x86_64", 1)`."""

    backend: str
    arch: int | str
    warp_size: int


class Utilities:
    """`triton.runtime.driver.active.utils`."""

    def get_device_properties(self, device: int | None = None) -> dict[str, int]:
        """The sizes from which callers work out how many programs to launch.

        A CPU runs one program on each core, so its registers and shared memory are given as enough for one or a few.
        """
        if (cuda := _cuda()) is None:
            cores = len(os.sched_getaffinity(0))
            return {"multiprocessor_count": cores, "warpSize": 1, "max_num_regs": 64, "max_shared_mem": 1 << 20}
        gpu = cuda.get_device_properties(device)
        return {
            "multiprocessor_count": gpu.multi_processor_count,
            "warpSize": 32,
            "max_num_regs": gpu.regs_per_multiprocessor,
            "max_shared_mem": gpu.shared_memory_per_block_optin,
        }


class Driver:
    """`triton.runtime.driver.active`."""

    utils = Utilities()

    def get_current_device(self) -> int:
        return int(cuda.current_device()) if (cuda := _cuda()) else 0

    def get_current_stream(self, device: int | None = None) -> int:
        return int(cuda.current_stream(device).cuda_stream) if (cuda := _cuda()) else 0

    def get_current_target(self) -> GPUTarget:
        if (cuda := _cuda()) is None:
            return GPUTarget("cpu", os.uname().machine, 1)
        major, minor = cuda.get_device_capability()
        return GPUTarget("cuda", 10 * major + minor, 32)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", self.get_current_device()) if _cuda() else torch.device("cpu")

    def get_device_interface(self) -> Any:
        import torch

        return _cuda() or torch.cpu

    def get_benchmarker(self) -> Callable[..., Any]:
        from tegula.testing import do_bench

        return do_bench


def _cuda() -> Any:
    """`torch.cuda`, if PyTorch is installed and has a GPU, and `TEGULA_DEVICE` does not ask for the CPU."""
    if os.environ.get("TEGULA_DEVICE") == "cpu":
        return None
    try:
        import torch
    except ImportError:
        return None
    return torch.cuda if torch.cuda.is_available() else None
