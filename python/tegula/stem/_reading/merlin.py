"""Merlin's `.mib` files, in which each frame has a header of text before it, and the `.hdr` file about them.

A frame's header starts `MQ1,000001,00384,01,0256,0128,U08`: its number, the header's bytes, the chips, the width, the
height and the type. A long acquisition may be split over `scan1.mib`, `scan2.mib` and so on, beside `scan.hdr`.
"""

from __future__ import annotations

import math
import re
import string
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .flat import FlatFile, count_records
from .frame_list import fold
from .source import Shape, Source

_HEADER = re.compile(rb"MQ1,(\d+),(\d+),\d+,(\d+),(\d+),(\w+),")
_TYPES = {"U08": ">u1", "U16": ">u2", "U32": ">u4"}


class _Header(NamedTuple):
    number: int
    size: int
    frame_shape: Shape
    type: str


def open_merlin(path: Path, scan_shape: Shape | None) -> Source:
    if path.suffix.lower() == ".hdr":
        files = _series(_first_file(path))
        description: Path | None = path
    else:
        files = _series(path)
        description = _description(files[0])
    pieces = [_frames(file) for file in files]
    _check_order(files, pieces)
    if scan_shape is not None or description is None:
        return fold(path, pieces, scan_shape)
    return fold(path, pieces, _scan(description), description.name)


def _header(path: Path, offset: int = 0) -> _Header:
    with path.open("rb") as file:
        file.seek(offset)
        fields = _HEADER.match(file.read(64))
    if fields is None:
        raise ValueError(f"{path} has no Merlin frame header (`MQ1,...`) at byte {offset:,}")
    number, size, columns, rows = map(int, fields.groups()[:4])
    return _Header(number, size, (rows, columns), fields[5].decode().upper())


def _frames(path: Path) -> FlatFile:
    header = _header(path)
    if header.type not in _TYPES:
        kind = "R64, the detector's packed raw mode" if header.type == "R64" else header.type
        raise ValueError(f"{path} has pixels of the type {kind}, but only {', '.join(_TYPES)} can be read")
    dtype = np.dtype(_TYPES[header.type])
    if header.size == 0 or header.size % dtype.itemsize:
        raise ValueError(f"{path} is damaged: it gives its frame headers a size of {header.size} bytes")
    record = header.size + math.prod(header.frame_shape) * dtype.itemsize
    count = count_records(path, record)
    if _header(path, (count - 1) * record)[1:] != header[1:]:
        raise ValueError(f"{path} starts and ends with frames of different shapes or types")
    return FlatFile(path, (count, *header.frame_shape), dtype, header=header.size)


def _beside(path: Path, stem: str, suffix: str) -> Path | None:
    return next((file for end in (suffix, suffix.upper()) if (file := path.with_name(stem + end)).is_file()), None)


def _numbered(folder: Path, prefix: str) -> list[Path]:
    """The files that are named by a prefix and a number, in order."""
    pattern = re.compile(re.escape(prefix) + r"_?(\d+)\.(?i:mib)")
    found = [(int(name[1]), file) for file in folder.iterdir() if (name := pattern.fullmatch(file.name))]
    return [file for _, file in sorted(found)]


def _first_file(description: Path) -> Path:
    if own := _beside(description, description.stem, ".mib"):
        return own
    for file in _numbered(description.parent, description.stem):
        if _description(file) == description:
            return file
    raise FileNotFoundError(f"{description} has no {description.stem}.mib or {description.stem}1.mib beside it")


def _description(path: Path) -> Path | None:
    """The `.hdr` of the file's own name, or of that name less a number if no other file has that."""
    stem = path.stem
    while not (description := _beside(path, stem, ".hdr")):
        stem = stem[:-1]
        if not stem or not re.fullmatch(r"_?\d+", path.stem[len(stem) :]):
            return None
    return description if stem == path.stem or not _beside(path, stem, ".mib") else None


def _series(path: Path) -> list[Path]:
    """The files of the acquisition that one belongs to. Names cannot tell, but each acquisition starts at frame 1."""
    files = _numbered(path.parent, path.stem.rstrip(string.digits))
    if path not in files:
        return [path]
    first = last = files.index(path)
    while first > 0 and _continues(files[first]):
        first -= 1
    while last + 1 < len(files) and _continues(files[last + 1]):
        last += 1
    return files[first : last + 1]


def _continues(path: Path) -> bool:
    try:
        return _header(path).number > 1
    except ValueError:
        return False


def _check_order(files: list[Path], pieces: list[FlatFile]) -> None:
    expected = _header(files[0]).number
    for file, piece in zip(files, pieces, strict=True):
        if (number := _header(file).number) != expected:
            raise ValueError(
                f"{file} starts at frame {number:,}, not {expected:,}: a file before it is missing or short"
            )
        expected += piece.scan_shape[0]


def _scan(description: Path) -> Shape | None:
    """The scan that a `.hdr` states. Its lines are like `Frames per Trigger (Number):<tab>256`."""
    # The keys and numbers are ASCII, whatever the encoding of the rest.
    text = description.read_text("utf-8-sig", "replace")

    def number(key: str) -> int:
        line = re.search(rf"^\s*{key}\b[^:\n]*:(.*)", text, re.IGNORECASE | re.MULTILINE)
        value = line[1].strip() if line else "0"
        if not value.isdecimal():
            raise ValueError(f"{description} gives {key} as {value!r}, not a whole number: pass scan_shape=")
        return int(value)

    if not text.lstrip().startswith("HDR"):
        raise ValueError(f"{description} is not a Merlin header, which is ASCII and starts with HDR: pass scan_shape=")
    rows, columns = number("ScanY"), number("ScanX")
    if rows and columns:
        return rows, columns
    # A microscope that triggers once a line shows the width of its scan.
    count, line = number("Frames in Acquisition"), number("Frames per Trigger")
    if 1 < line < count and count % line == 0:
        return count // line, line
    return (count,) if count else None
