"""What a kernel is being compiled for. The simulator counts as the NVIDIA GPU that it models."""

from typing import NamedTuple

from tegula._frontend import trace

__all__ = [
    "cuda_capability_geq",
    "current_target",
    "is_cuda",
    "is_hip",
    "is_hip_cdna3",
    "is_hip_cdna4",
    "is_hip_gfx1250",
]


class Target(NamedTuple):
    #: `"cuda"` or `"cpu"`.
    backend: str
    #: The compute capability, such as 90, or 0.
    arch: int
    warp_size: int


def current_target() -> Target | None:
    """The target of the kernel that calls this. On the host there is none, since each launch chooses its own."""
    if not trace.is_tracing():
        return None
    capability = trace.current().capability
    return Target("cpu", 0, 1) if capability is None else Target("cuda", capability, 32)


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    """Whether the target is an NVIDIA GPU of at least this compute capability."""
    target = current_target()
    return target is not None and target.backend == "cuda" and divmod(target.arch, 10) >= (major, minor)


def is_cuda() -> bool:
    """Whether the target is an NVIDIA GPU."""
    return cuda_capability_geq(0)


def is_hip() -> bool:
    """Whether the target is an AMD GPU, which it never is."""
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip_gfx1250 = is_hip
