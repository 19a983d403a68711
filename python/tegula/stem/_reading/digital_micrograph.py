"""DigitalMicrograph's `.dm3` and `.dm4`. ncempy parses the tags, and the pixels are read as those of a flat file."""

from __future__ import annotations

import itertools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from .choosing import Entry, choose
from .flat import FlatFile
from .frame_list import fold
from .mapped import StridedFile
from .optional import require
from .source import Shape, Source

_IMAGE = re.compile(r"\.ImageList\.(\d+)\.ImageData\.Data\.arrayOffset")
_TYPES = {1: "<i2", 2: "<f4", 3: "<c8", 6: "u1", 7: "<i4", 9: "i1", 10: "<u2", 11: "<u4", 12: "<f8", 13: "<c16"}


def open_dm(path: Path, scan_shape: Shape | None, wanted: str | None) -> Source:
    tags = _tags(path)
    images = [f"ImageList.{found[1]}" for found in map(_IMAGE.fullmatch, tags) if found]
    entries = {image: _entry(tags, image) for image in images}
    image = choose(path, entries, wanted)
    shape, dtype = entries[image]
    offset, size = (int(tags[f".{image}.ImageData.Data.{tag}"]) for tag in ("arrayOffset", "arraySize"))
    if size != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"{path} is damaged: {image} is {shape} of {dtype.name}, but has {size:,} bytes")

    kind, is_swapped = (tags.get(f".{image}.ImageTags.Meta Data.{tag}") for tag in ("Format", "Data Order Swapped"))
    if len(shape) == 4 and str(kind).lower() == "diffraction image" and not is_swapped:
        # Older versions store an image of the whole scan for each pixel of the detector.
        strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(4)]
        source: Source = StridedFile(path, shape[2:] + shape[:2], dtype, offset, strides[2:] + strides[:2])
    else:
        source = FlatFile(path, shape, dtype, offset)
    return fold(path, [source], scan_shape)


def _tags(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        version = int.from_bytes(file.read(4), "big")
        if version not in (3, 4):
            raise ValueError(f"{path} is not a DM3 or DM4 file: it starts with the version {version}")
        stated = int.from_bytes(file.read(4 if version == 3 else 8), "big")
    if (size := path.stat().st_size) < stated:
        raise ValueError(f"{path} is truncated: it has {size:,} bytes, but its header says {stated:,}")
    reader = require("ncempy.io.dm", "DigitalMicrograph files").fileDM
    try:
        # ncempy counts tags in bytes, which overflow in the long lists of ordinary files.
        with np.errstate(over="ignore"), reader(path, on_memory=False) as parsed:
            return dict(parsed.allTags)
    except (AssertionError, LookupError, OSError, RuntimeError, ValueError) as error:
        raise ValueError(f"{path} is damaged or truncated: its tags cannot be read ({error!r})") from error


def _entry(tags: dict[str, Any], image: str) -> Entry:
    # The file lists the fastest axis first.
    names = (f".{image}.ImageData.Dimensions.{axis}" for axis in itertools.count(1))
    shape = [int(tags[name]) for name in itertools.takewhile(tags.__contains__, names)]
    return Entry(tuple(reversed(shape)), np.dtype(_TYPES.get(tags.get(f".{image}.ImageData.DataType", 0), "V")))
