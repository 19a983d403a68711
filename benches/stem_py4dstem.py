"""py4DSTEM's side of stem.py, which runs this in an environment with NumPy 1. py4DSTEM calls rows x and columns y.

It has no variance pattern, and repairs bad pixels by another rule. The rest is its own functions, on data in memory.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import py4DSTEM
import stem_cases as cases
from py4DSTEM.process.utils import get_CoM, radial_reduction
from stem_cases import Array, Timing, Way

KERNEL = py4DSTEM.Probe.get_probe_kernel_flat(cases.PROBE, origin=cases.CENTER)


def image(mode: str, geometry: object, cube: Any) -> Any:
    return cube.get_virtual_image(mode, geometry, verbose=False).data


def by_frame(function: Callable[[Array], Any], cube: Any) -> Array:
    return np.array([[function(frame) for frame in row] for row in cube.data])


def profile(frame: Array) -> Any:
    return radial_reduction(frame, *cases.CENTER, coords=(cases.ROWS, cases.COLUMNS))[: cases.BINS]


def disks(subpixel: str, cube: Any) -> Any:
    return cube.find_Bragg_disks(
        KERNEL,
        subpixel=subpixel,
        sigma_cc=cases.SIGMA,
        minRelativeIntensity=cases.MIN_RELATIVE,
        minPeakSpacing=cases.MIN_SPACING,
        edgeBoundary=cases.EDGE,
        maxNumPeaks=cases.MAX_DISKS,
    )


def table(vectors: Any) -> list[Array]:
    found = (vectors.raw[index] for index in np.ndindex(*vectors.Rshape))
    return cases.padded(((peaks.qx, peaks.qy, peaks.I) for peaks in found), vectors.Rshape)


disk = partial(image, "circle", (cases.CENTER, cases.RADIUS))
ring = partial(image, "annulus", (cases.CENTER, (cases.INNER, cases.OUTER)))

WAYS = {
    "disk": Way(disk),
    "ring": Way(ring),
    "masks": Way(lambda cube: np.stack([image("mask", mask, cube) for mask in cases.MASKS], axis=-1), share=4),
    "center_of_mass": Way(partial(by_frame, get_CoM), share=4),
    "mean": Way(lambda cube: cube.get_dp_mean().data),
    "max": Way(lambda cube: cube.get_dp_max().data),
    "radial": Way(partial(by_frame, profile), share=32),
    # Binning replaces a cube's data, so each run has its own cube.
    "binning": Way(lambda cube: py4DSTEM.DataCube(cube.data).bin_Q(cases.BINNING, np.uint32).data, share=4),
    "disks": Way(partial(disks, "poly"), table, share=16),
    "together": Way(
        lambda cube: [np.stack([disk(cube), ring(cube)], axis=-1), by_frame(get_CoM, cube), cube.get_dp_mean().data],
        list,
    ),
}


def side(path: Path, names: Sequence[str]) -> dict[str, Timing]:
    data = np.load(path)
    ways = {name: WAYS[name] for name in names if name in WAYS}
    if "disks" in ways:
        ways["multicorr"] = Way(partial(disks, "multicorr"), table, share=len(data))
    return {name: cases.measure(way, data, py4DSTEM.DataCube) for name, way in ways.items()}


if __name__ == "__main__":
    cases.serve(side)
