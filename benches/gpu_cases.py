"""What `gpu.py` measures: the inputs, configurations, reference, peers and targets of each case.

NumPy has no bf16, so here an array of `uint16` holds the bits of one. A reference gets the buffers in float64 and the
library that they belong to, which is PyTorch on a GPU and NumPy for the simulator.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gpu_kernels as kernels
import numpy as np
from driver import blocks, random
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Variant:
    """One kernel in one configuration, which Tegula and Triton both get."""

    kernel: Any
    grid: tuple[int, ...]
    constants: dict[str, int]
    options: dict[str, int]
    #: The earliest GPU that has the shared memory for it.
    capability: int = 80

    def __str__(self) -> str:
        tile = "x".join(str(size) for name, size in self.constants.items() if name.startswith("B"))
        options = "".join(f" {count} {name.removeprefix('num_')}" for name, count in self.options.items())
        return f"{self.kernel.__name__.removeprefix('matmul_')} {tile}{options}"


@dataclass
class Case:
    """One computation at one size. The kernel takes `buffers`, of which the last is its output, and then `numbers`."""

    buffers: list[Array]
    numbers: list[float]
    variants: list[Variant]
    reference: Callable[..., Any]
    tolerance: float
    #: Each takes `torch` and the buffers, and gives the result. The one called `copy` is a ceiling, and is not checked.
    peers: dict[str, Callable[..., Any]]
    #: The least speed that is wanted of Tegula, as a multiple of a peer's.
    targets: dict[str, float]
    flops: int = 0
    bytes: int = 0


def narrow(x: Array, element: str) -> Array:
    """Rounds f32 to f16, or cuts it to bf16."""
    return (x.view(np.uint32) >> 16).astype(np.uint16) if element == "bf16" else x.astype(np.float16)


def widen(x: Array) -> Array:
    """The same numbers in float64."""
    return ((x.astype(np.uint32) << 16).view(np.float32) if x.dtype == np.uint16 else x).astype(np.float64)


def unwritten(like: Array) -> Array:
    """An output that is all NaN, whatever its type."""
    return np.full(like.nbytes, 0xFF, np.uint8).view(like.dtype).reshape(like.shape)


def unfused_softmax(library: Any, x: Any) -> Any:
    """The softmax along the last axis, in five passes."""
    weights = library.exp(x - library.amax(x, -1)[..., None])
    return weights / weights.sum(-1)[..., None]


def copy(torch: Any, x: Any, *others: Any) -> Any:
    """Moves the bytes that a kernel must, and does nothing else."""
    return others[-1].copy_(x)


def matmul(size: int, element: str, small: bool) -> Case:
    """Multiplies two square matrices."""
    size = size // 64 + 208 if small else size
    a, b = (narrow(random(size, size), element) for _ in range(2))
    variants = [
        Variant(
            kernel,
            (blocks(size, m) * blocks(size, n),),
            {"BM": m, "BN": n, "BK": 64},
            {"num_warps": warps, "num_stages": stages},
            capability,
        )
        for m, n, warps, stages, capability in [(128, 256, 8, 3, 80), (128, 128, 4, 3, 80), (256, 128, 8, 4, 90)]
        for kernel in (kernels.matmul_descriptors, kernels.matmul_pointers)
    ]
    return Case(
        [a, b, unwritten(a)],
        [size, size, size],
        variants,
        reference=lambda _, a, b: a @ b,
        tolerance=8e-3 if element == "bf16" else 1e-3,
        peers={"cuBLAS": lambda torch, a, b, c: torch.matmul(a, b, out=c)},
        targets={"cuBLAS": 0.9},
        flops=2 * size**3,
    )


def attention(width: int, causal: bool, small: bool) -> Case:
    """Attends within each head, in f16."""
    heads, length = (2, 256) if small else (64, 4096)
    q, k, v = (narrow(random(heads, length, width), "f16") for _ in range(3))

    def unfused(library: Any, q: Any, k: Any, v: Any, *_: Any) -> Any:
        logits = (q * width**-0.5) @ k.swapaxes(-1, -2)
        if causal:
            position = library.arange(length, device=q.device)
            logits = library.where(position[None, :] <= position[:, None], logits, -math.inf)
        return (unfused_softmax(np, logits) if library is np else library.softmax(logits, -1)) @ v

    def fused(torch: Any, q: Any, k: Any, v: Any, _: Any) -> Any:
        return torch.nn.functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]

    variants = [
        Variant(
            kernels.attention,
            (length // m, heads),
            {"D": width, "CAUSAL": causal, "BM": m, "BN": n},
            {"num_warps": warps, "num_stages": stages},
            capability,
        )
        for m, n, warps, stages, capability in [
            (128, 64, 8, 3, 80),
            (128, 128, 8, 3, 90),
            (128, 64, 8, 4, 90),
            (64, 64, 4, 3, 80),
        ]
    ]
    return Case(
        [q, k, v, unwritten(q)],
        [length, width**-0.5 * math.log2(math.e)],
        variants,
        # A head at a time, since all the logits in float64 would take gigabytes.
        reference=lambda library, *qkv: library.stack([unfused(library, *head) for head in zip(*qkv, strict=True)]),
        tolerance=5e-3,
        peers={"PyTorch fused": fused, "PyTorch unfused": unfused},
        targets={"Triton": 1.0},
        flops=(2 if causal else 4) * heads * length**2 * width,
    )


def by_rows(kernel: Any, x: Array) -> list[Variant]:
    """A program for each row."""
    return [Variant(kernel, (len(x),), {"BLOCK": x.shape[1]}, {"num_warps": warps}) for warps in (8, 4, 16)]


def softmax(small: bool) -> Case:
    """Takes the softmax of each row, in f32."""
    x = random(4 if small else 16384, 4096)

    def fused(torch: Any, x: Any, _: Any) -> Any:
        return torch.softmax(x, -1)

    def unfused(torch: Any, x: Any, _: Any) -> Any:
        return unfused_softmax(torch, x)

    return Case(
        [x, unwritten(x)],
        [x.shape[1]],
        by_rows(kernels.softmax, x),
        reference=unfused_softmax,
        tolerance=1e-5,
        peers={"copy": copy, "PyTorch fused": fused, "PyTorch unfused": unfused},
        targets={"copy": 0.9, "PyTorch unfused": 2.0},
        bytes=2 * x.nbytes,
    )


def layer_norm(small: bool) -> Case:
    """Normalises each row, in f32."""
    columns, epsilon = 4096, 1e-5
    x = random(4 if small else 16384, columns)

    def unfused(library: Any, x: Any, weight: Any, bias: Any, *_: Any) -> Any:
        centred = x - x.mean(-1)[:, None]
        return centred / library.sqrt((centred * centred).mean(-1)[:, None] + epsilon) * weight + bias

    def fused(torch: Any, x: Any, weight: Any, bias: Any, _: Any) -> Any:
        return torch.nn.functional.layer_norm(x, [columns], weight, bias, epsilon)

    return Case(
        [x, random(columns), random(columns), unwritten(x)],
        [columns, epsilon],
        by_rows(kernels.layer_norm, x),
        reference=unfused,
        tolerance=1e-5,
        peers={"copy": copy, "PyTorch fused": fused, "PyTorch unfused": unfused},
        targets={},
        bytes=2 * x.nbytes,
    )


#: Each makes its case at full size, or small enough for the simulator with the same tiles.
CASES: dict[str, Callable[[bool], Case]] = {
    "softmax": softmax,
    "layer_norm": layer_norm,
    "attention_64_causal": functools.partial(attention, 64, True),
    "attention_128": functools.partial(attention, 128, False),
    **{
        f"matmul_{size}_{element}": functools.partial(matmul, size, element)
        for size in (4096, 8192)
        for element in ("f16", "bf16")
    },
}
