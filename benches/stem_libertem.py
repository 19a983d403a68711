"""LiberTEM's side of stem.py, which runs this in an environment of its own.

Each case is timed, warm, on three executors, and with dense and sparse masks. The fastest counts. Its Dask executor is
left out, being slower than the pipelined one. It has no maximum, binning or corrected copy, so those are small UDFs.
"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sparse
import stem_cases as cases
from libertem import masks
from libertem.api import Context
from libertem.executor.inline import InlineJobExecutor
from libertem.executor.pipelined import PipelinedExecutor
from libertem.io.corrections import CorrectionSet
from libertem.udf import UDF
from libertem.udf.com import CoMUDF
from libertem.udf.masks import ApplyMasksUDF
from libertem.udf.stddev import StdDevUDF
from libertem.udf.sum import SumUDF
from stem_cases import Array, Timing, Way
from stem_numpy import binned

DISK = masks.circular(*cases.CENTER[::-1], *cases.SHAPE[::-1], cases.RADIUS)
RING = masks.ring(*cases.CENTER[::-1], *cases.SHAPE[::-1], cases.OUTER, cases.INNER)


class Maximum(UDF):  # type: ignore[misc]
    def get_preferred_input_dtype(self) -> Any:
        return self.USE_NATIVE_DTYPE

    def get_result_buffers(self) -> dict[str, Any]:
        return {"highest": self.buffer(kind="sig", dtype=np.uint16)}

    def process_tile(self, tile: Array) -> None:
        np.maximum(self.results.highest, tile.max(axis=0), out=self.results.highest)

    def merge(self, dest: Any, src: Any) -> None:
        np.maximum(dest.highest, src.highest, out=dest.highest)


class Binned(UDF):  # type: ignore[misc]
    def get_preferred_input_dtype(self) -> Any:
        return self.USE_NATIVE_DTYPE

    def get_result_buffers(self) -> dict[str, Any]:
        shape = tuple(size // cases.BINNING for size in cases.SHAPE)
        return {"frames": self.buffer(kind="nav", extra_shape=shape, dtype=np.uint32)}

    def process_frame(self, frame: Array) -> None:
        self.results.frames[:] = binned(frame[None])[0]


class Copied(UDF):  # type: ignore[misc]
    def get_result_buffers(self) -> dict[str, Any]:
        return {"frames": self.buffer(kind="nav", extra_shape=cases.SHAPE, dtype=np.float32)}

    def process_frame(self, frame: Array) -> None:
        self.results.frames[:] = frame


def applied(stack: Any, is_sparse: bool = False) -> Any:
    kind = "scipy.sparse" if is_sparse else False
    return ApplyMasksUDF(lambda: stack, use_sparse=kind, mask_count=len(stack), mask_dtype=np.float32)


def way(udf: Any, buffer: str, share: int = 1, **options: Any) -> Way:
    return Way(lambda run: run(udf, **options), lambda result: [result[buffer].data.squeeze()], share)


def ways(frames: int) -> dict[str, dict[str, Way]]:
    """For each case, its variants."""
    rings = cases.DISTANCES.astype(int) == np.arange(cases.BINS)[:, None, None]
    rings = sparse.COO((rings / rings.sum(axis=(1, 2), keepdims=True)).astype(np.float32))
    center = CoMUDF.with_params()
    corrections = CorrectionSet(cases.DARK, cases.GAIN, sparse.COO(cases.BAD_PIXELS))

    def both(mask: Array) -> dict[str, Way]:
        return {kind: way(applied(mask[None], kind == "sparse"), "intensity") for kind in ("dense", "sparse")}

    def together(results: Any) -> list[Array]:
        return [results[0]["intensity"].data, results[1]["raw_com"].data, results[2]["intensity"].data / frames]

    udfs = [applied(np.stack([DISK, RING])), center, SumUDF()]
    return {
        "disk": both(DISK),
        "ring": both(RING),
        "masks": {"": way(applied(cases.MASKS), "intensity")},
        "center_of_mass": {"": way(center, "raw_com")},
        "mean": {"": Way(lambda run: run(SumUDF())["intensity"].data / frames)},
        "max": {"": way(Maximum(), "highest")},
        "variance": {"": way(StdDevUDF(), "var")},
        "radial": {"sparse": way(applied(rings, is_sparse=True), "intensity")},
        "binning": {"": way(Binned(), "frames")},
        "correction": {"": way(Copied(), "frames", share=4, corrections=corrections)},
        "together": {"": Way(lambda run: run(udfs), together)},
    }


def contexts() -> Iterator[tuple[str, Any, str]]:
    """Each executor, with the kind of data set that it reads fastest. Other processes map the file."""
    with Context(InlineJobExecutor(inline_threads=cases.CORES)) as context:
        yield "inline", context, "memory"
    with Context.make_with("threads", cpus=cases.CORES) as context:
        yield "threads", context, "memory"
    workers = PipelinedExecutor.make_spec(cpus=sorted(os.sched_getaffinity(0)), cudas=[])
    with Context(PipelinedExecutor(workers, startup_timeout=300)) as context:
        yield "pipelined", context, "npy"


def load(context: Any, kind: str, path: Path, part: Array) -> Any:
    where = {"data": part} if kind == "memory" else {"path": str(path), "nav_shape": part.shape[:2]}
    return partial(context.run_udf, context.load(kind, **where))


def side(path: Path, names: Sequence[str]) -> dict[str, Timing]:
    data = np.load(path)
    wanted = {name: variants for name, variants in ways(data[..., 0, 0].size).items() if name in names}
    best: dict[str, Timing] = {}
    for executor, context, kind in contexts() if wanted else ():
        for name, variants in wanted.items():
            for variant, chosen in variants.items():
                timing = cases.measure(chosen, data, partial(load, context, kind, path))
                if name not in best or timing.seconds < best[name].seconds:
                    best[name] = timing._replace(note=" ".join(filter(None, [executor, kind, variant])))
    return best


if __name__ == "__main__":
    cases.serve(side)
