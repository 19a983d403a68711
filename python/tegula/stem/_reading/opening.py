"""Tells a file's format, and hands it to the reader of that."""

from __future__ import annotations

import operator
import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import DTypeLike

from . import digital_micrograph, empad, hdf5, merlin, plain, zarr_store
from .dataset import Dataset
from .source import Shape

_SCANS = {"npy": plain.open_npy, "empad": empad.open_empad, "mib": merlin.open_merlin}
_CONTAINERS = {"hdf5": hdf5.open_hdf5, "zarr": zarr_store.open_zarr, "dm": digital_micrograph.open_dm}
_FORMATS = ", ".join(map(repr, sorted(["raw", *_SCANS, *_CONTAINERS])))

_SIGNATURES = {b"\x93NUMPY": "npy", b"\x89HDF\r\n\x1a\n": "hdf5", b"MQ1,": "mib"}
_SUFFIXES = {
    **dict.fromkeys([".h5", ".hdf5", ".hdf", ".emd", ".hspy", ".nxs"], "hdf5"),
    **dict.fromkeys([".mib", ".hdr"], "mib"),
    **dict.fromkeys([".dm3", ".dm4"], "dm"),
    ".npy": "npy",
    ".xml": "empad",
}


def open(
    path: str | os.PathLike[str],
    *,
    scan_shape: Sequence[int] | None = None,
    frame_shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    offset: int = 0,
    dataset: str | None = None,
    format: str | None = None,
) -> Dataset:
    """Opens a file of diffraction patterns as a lazy, read-only array `(*scan, rows, columns)`.

    `scan_shape` folds a list of frames into a scan, slowest axis first, and overrides what a `.hdr` or XML file says.
    Frames whose scan nothing states stay a list, `(frames, rows, columns)`.

    `frame_shape`, `dtype` and `offset` describe raw data: the frames' (rows, columns), the pixels' type with its byte
    order, and the bytes before the first frame.

    `dataset` names the array to read in an HDF5, zarr or DigitalMicrograph file that has several.

    `format` is "npy", "raw", "empad", "mib", "hdf5", "zarr" or "dm". By default the file's first bytes or name tell.
    """
    path = Path(path).expanduser().absolute()
    scan = None if scan_shape is None else _sizes("scan_shape", scan_shape)
    frame = None if frame_shape is None else _sizes("frame_shape", frame_shape)
    if frame is not None and (len(frame) != 2 or 0 in frame):
        raise ValueError(f"frame_shape must be (rows, columns), both above 0, not {frame}")
    if (offset := operator.index(offset)) < 0:
        raise ValueError(f"offset must be 0 or more, not {offset}")
    if dataset is not None and not isinstance(dataset, str):
        raise TypeError(f"dataset must be a name, not {dataset!r}")
    path.stat()

    is_described = frame is not None or dtype is not None or offset != 0
    format = _detect(path, is_described) if format is None else format
    if format != "raw" and format not in _SCANS and format not in _CONTAINERS:
        raise ValueError(f"format must be one of {_FORMATS}, not {format!r}")
    if is_described and format != "raw":
        raise ValueError(f"{path} has the format {format!r}, but frame_shape, dtype and offset are only for 'raw'")
    if format in _CONTAINERS:
        return Dataset(_CONTAINERS[format](path, scan, dataset), path, format)
    if dataset is not None:
        raise ValueError(f"{path} has the format {format!r}, which has no datasets to choose from")
    source = plain.open_raw(path, scan, frame, dtype, offset) if format == "raw" else _SCANS[format](path, scan)
    return Dataset(source, path, format)


def _sizes(option: str, sizes: Sequence[int]) -> Shape:
    try:
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        raise TypeError(f"{option} must be a sequence of integers, such as (256, 256), not {sizes!r}") from None
    if not shape or min(shape) < 0:
        raise ValueError(f"{option} must have one size or more, and none below 0, not {shape}")
    return shape


def _detect(path: Path, is_described: bool) -> str:
    if path.is_dir():
        return "zarr"
    with path.open("rb") as file:
        start = file.read(8)
    for signature, format in _SIGNATURES.items():
        if start.startswith(signature):
            return format
    if path.suffix.lower() in _SUFFIXES:
        return _SUFFIXES[path.suffix.lower()]
    if is_described:
        return "raw"
    if empad.is_empad(path):
        return "empad"
    raise ValueError(
        f"cannot tell the format of {path}, which has {path.stat().st_size:,} bytes: "
        f"for raw data pass frame_shape= and dtype=, or else pass format=, one of {_FORMATS}"
    )
