"""The options of `tegula-stem`."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np

PROGRAM = "tegula-stem"

_DESCRIPTION = """\
Finds the beam in a 4D-STEM file, and in one pass makes its bright-field, dark-field and centre-of-mass images, its DPC
phase and its mean pattern. Writes them as PNG pictures, and as arrays in results.h5. Positions are ROW,COLUMN and
lengths are in pixels of the detector."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{PROGRAM} --help`\n")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Reads the command line, or exits with the status 2."""
    parser = _Parser(prog=PROGRAM, description=_DESCRIPTION)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="npy, raw, EMPAD, Merlin MIB, HDF5, EMD, zarr or DM4")
    add("-o", "--output", type=Path, metavar="FOLDER", help="by default NAME-results in the current folder")
    add("--device", choices=["cpu", "cuda", "sim"], default="cpu", help="by default cpu")
    add("-q", "--quiet", action="store_true", help="print nothing but errors")

    add = parser.add_argument_group("the file").add_argument
    add("--scan-shape", type=_shape, metavar="ROWSxCOLUMNS", help="folds a list of frames; a series is like 5x64x64")
    add("--dataset", metavar="NAME", help="the array to read, in a file that has several")
    add("--format", help="npy, raw, empad, mib, hdf5, zarr or dm, if neither the name nor the contents tell")
    add("--frame-shape", type=_shape, metavar="ROWSxCOLUMNS", help="of raw data")
    add("--dtype", type=_dtype, help="of raw data, such as uint16, or '>u2' if it is big-endian")
    add("--offset", type=int, default=0, metavar="BYTES", help="where the first frame of raw data starts")

    add = parser.add_argument_group("the detectors").add_argument
    add("--center", type=_position, metavar="ROW,COLUMN", help="of the beam; by default it is found")
    add("--radius", type=_positive, help="of the beam and of the bright field, d <= RADIUS; by default it is found")
    add(
        "--ring",
        type=_radii,
        metavar="INNER,OUTER",
        help="the dark field, INNER < d <= OUTER; by default 1.25 radii,inf",
    )
    add("--rotation", type=_finite, default=0.0, metavar="DEGREES", help="turns shifts clockwise into the scan's axes")
    add("--flip", action="store_true", help="negates the rows of shifts before they are turned")

    add = parser.add_argument_group(
        "corrections", "A FILE is one image in npy, TIFF or PNG, or else a recording whose frames are averaged."
    ).add_argument
    add("--dark", type=Path, metavar="FILE", help="is subtracted from each frame")
    add("--gain", type=Path, metavar="FILE", help="then multiplies it")
    add("--bad-pixels", type=Path, metavar="FILE", help="where it is not 0, a pixel becomes the mean of its neighbours")
    return parser.parse_args(arguments)


def in_terms_of_options(message: str) -> str:
    """A message of the library, on one line, with options where it names keywords of `stem.open`."""
    message = re.sub(
        r"(?<!\S)(scan_shape=?|frame_shape=?|dtype=|offset=|dataset=|format=)(?=$|[\s:,;])",
        lambda keyword: "--" + keyword[1].rstrip("=").replace("_", "-"),
        message,
    )
    first, *rest = (line.strip() for line in message.strip().splitlines() or [""])
    return (" " if first.endswith(":") else "; ").join([first, "; ".join(rest)]) if rest else first


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]*([x,][1-9][0-9]*)*", text):
        raise argparse.ArgumentTypeError(f"needs sizes above 0, such as 256x256, not {text!r}")
    return tuple(map(int, re.split("[x,]", text)))


def _dtype(text: str) -> str:
    try:
        return np.dtype(text).str
    except (TypeError, ValueError, SyntaxError):
        raise argparse.ArgumentTypeError(f"needs a type of NumPy, such as uint16 or '>f4', not {text!r}") from None


def _number(text: str) -> float:
    """NaN for what is not a number, which no check lets through."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _finite(text: str) -> float:
    if not math.isfinite(number := _number(text)):
        raise argparse.ArgumentTypeError(f"needs a number, not {text!r}")
    return number


def _positive(text: str) -> float:
    if not 0 < (number := _number(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"needs a number above 0, not {text!r}")
    return number


def _position(text: str) -> tuple[float, float]:
    row, _, column = text.partition(",")
    if not math.isfinite(_number(row) + _number(column)):
        raise argparse.ArgumentTypeError(f"needs a row and a column, such as 63.5,64, not {text!r}")
    return float(row), float(column)


def _radii(text: str) -> tuple[float, float]:
    inner, _, outer = text.partition(",")
    if not 0 <= _number(inner) < _number(outer):
        raise argparse.ArgumentTypeError(f"needs a smaller radius and a larger, such as 30,90 or 30,inf, not {text!r}")
    return float(inner), float(outer)
