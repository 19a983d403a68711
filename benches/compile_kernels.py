"""The kernels that `compile.py` compiles, and Triton's own way from them to PTX."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gpu_kernels
import numpy as np
from from_triton import front_end, specialise, to_ttir

CAPABILITY, WARPS, STAGES = 80, 4, 3


@dataclass
class Kernel:
    """One kernel of Triton's language, specialised. The members of a family differ in their tiles and types."""

    family: str
    source: Any

    def ttir(self) -> str:
        """What Tegula starts from."""
        return to_ttir(self.source, CAPABILITY)

    def time_triton(self) -> tuple[float, float]:
        """Triton's seconds to TTIR, and from there to PTX. Its cache and `ptxas` take no part."""
        start = time.perf_counter()
        backend, options, module = front_end(self.source, CAPABILITY, num_warps=WARPS, num_stages=STAGES)
        stages: dict[str, Any] = {}
        backend.add_stages(stages, options, self.source.language)
        middle, code, metadata = time.perf_counter(), module, dict(vars(options))
        for stage in ("ttgir", "llir", "ptx"):
            code = stages[stage](code, metadata)
        if ".entry" not in code:
            raise RuntimeError(f"Triton gave no PTX for a {self.family}")
        return middle - start, time.perf_counter() - middle


def family(function: Any, arguments: Sequence[object], choices: Mapping[str, Sequence[object]]) -> Iterator[Kernel]:
    """`function` with each combination of constants."""
    for values in itertools.product(*choices.values()):
        yield Kernel(function.__name__, specialise(function, arguments, dict(zip(choices, values, strict=True))))


def kernels() -> list[Kernel]:
    """64 different kernels, such as a tuner would try: 24 products, 16 attentions, 12 softmaxes and 12 norms."""
    half, single, size = np.zeros(1, np.float16), np.zeros(1, np.float32), 4096
    tiles = {"BM": [32, 64, 128], "BN": [16, 32, 64, 128], "BK": [32, 64]}
    heads: dict[str, list[int]] = {"D": [64, 128], "CAUSAL": [False, True], "BM": [64, 128], "BN": [32, 64]}
    rows = {"BLOCK": [256, 512, 1024, 2048, 4096, 8192]}
    families = [
        family(gpu_kernels.matmul_pointers, [half, half, half, size, size, size], tiles),
        family(gpu_kernels.attention, [half, half, half, half, size, 1.0], heads),
        *(family(gpu_kernels.softmax, [array, array, size], rows) for array in (half, single)),
        *(family(gpu_kernels.layer_norm, [array] * 4 + [size, 1e-5], rows) for array in (half, single)),
    ]
    return list(itertools.chain(*families))
