"""4D-STEM analysis, of arrays and of files larger than memory.

    from tegula import stem

    data = stem.open("scan.mib")
    beam = stem.find_beam(stem.mean_pattern(data[:4]))
    bright, shift = stem.run(data, stem.VirtualImages(stem.disk(data.shape[-2:], *beam)), stem.CenterOfMass())

Data has the axes `(*scan, rows, columns)`. Positions are (row, column), and the centres of pixels are at integers.
"""

from ._analyses import (
    Analysis,
    Binning,
    CenterOfMass,
    CorrectedFrames,
    MaxPattern,
    MeanPattern,
    PerFrame,
    RadialProfiles,
    VariancePattern,
    VirtualImages,
)
from ._disks import BraggDisks, Disks
from ._functions import bin as bin
from ._functions import (
    center_of_mass,
    correct,
    find_disks,
    map_frames,
    max_pattern,
    mean_pattern,
    radial_profiles,
    variance_pattern,
    virtual_images,
)
from ._geometry import Beam, disk, find_beam, find_hot_pixels, ring
from ._phase import dpc_phase
from ._reading import Dataset
from ._reading import open as open
from ._run import run

# `bin` and `open` are left out, since they are the names of Python's own functions.
__all__ = [
    "Analysis",
    "Beam",
    "Binning",
    "BraggDisks",
    "CenterOfMass",
    "CorrectedFrames",
    "Dataset",
    "Disks",
    "MaxPattern",
    "MeanPattern",
    "PerFrame",
    "RadialProfiles",
    "VariancePattern",
    "VirtualImages",
    "center_of_mass",
    "correct",
    "disk",
    "dpc_phase",
    "find_beam",
    "find_disks",
    "find_hot_pixels",
    "map_frames",
    "max_pattern",
    "mean_pattern",
    "radial_profiles",
    "ring",
    "run",
    "variance_pattern",
    "virtual_images",
]
