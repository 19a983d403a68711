"""Files that hold one array and little else: `.npy`, and raw data."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from .flat import FlatFile, count_records
from .frame_list import fold
from .mapped import StridedFile
from .source import Shape, Source, is_supported, unsupported


def open_npy(path: Path, scan_shape: Shape | None) -> Source:
    with path.open("rb") as file:
        try:
            # Version 3 differs from 2 only in the names of fields, and types with fields are refused anyway.
            is_first = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
            shape, is_fortran, dtype = read_header(file)
        except ValueError as error:
            raise ValueError(f"{path} has no whole .npy header: {error}") from None
        offset = file.tell()
    if is_fortran and 0 not in shape:
        strides = [dtype.itemsize * math.prod(shape[:axis]) for axis in range(len(shape))]
        return fold(path, [StridedFile(path, shape, dtype, offset, strides)], scan_shape)
    return fold(path, [FlatFile(path, shape, dtype, offset)], scan_shape)


def open_raw(
    path: Path, scan_shape: Shape | None, frame_shape: Shape | None, dtype: DTypeLike | None, offset: int
) -> Source:
    if frame_shape is None or dtype is None:
        raise ValueError(f"{path} is raw data, which needs both frame_shape= and dtype=")
    dtype = np.dtype(dtype)
    if not is_supported(dtype):
        raise unsupported(dtype)
    count = count_records(path, math.prod(frame_shape) * dtype.itemsize, offset)
    return fold(path, [FlatFile(path, (count, *frame_shape), dtype, offset)], scan_shape)
