"""EMPAD: a raw file of 130 by 128 floats a frame, whose last two rows are not pixels, and an XML file about it."""

from __future__ import annotations

import contextlib
import math
import re
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from .flat import FlatFile, count_records
from .frame_list import fold
from .source import Shape, Source

_SIDE = 128
_TRAILER = 2 * _SIDE * 4
_RECORD = _SIDE * _SIDE * 4 + _TRAILER
_NAME = re.compile(r"scan_x(\d+)_y(\d+)", re.IGNORECASE)


def is_empad(raw: Path) -> bool:
    return raw.suffix.lower() == ".raw" and bool(_NAME.search(raw.stem) or _descriptions(raw))


def open_empad(path: Path, scan_shape: Shape | None) -> Source:
    if path.suffix.lower() == ".xml":
        root = _parse(path)
        raw, descriptions = _raw_file(path, root), {path: root}
        if raw is None:
            raise ValueError(f"{path} does not describe EMPAD data: it has no <raw_file filename=...>")
        if not raw.is_file():
            raise FileNotFoundError(f"{path} describes {raw.name}, which is not beside it")
    else:
        raw, descriptions = path, _descriptions(path)
    count = count_records(raw, _RECORD)
    frames = FlatFile(raw, (count, _SIDE, _SIDE), "<f4", trailer=_TRAILER)
    if scan_shape is not None:
        return fold(raw, [frames], scan_shape)
    stated = [(shape, xml.name) for xml, root in descriptions.items() for shape in _scans(xml, root)]
    if named := _NAME.search(raw.stem):
        stated.append(((int(named[2]), int(named[1])), "its name"))
    fitting = [(shape, origin) for shape, origin in stated if math.prod(shape) == count]
    return fold(raw, [frames], *(fitting or stated)[0]) if stated else frames


def _parse(xml: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(xml).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"{xml} is not valid XML: {error}") from None


def _raw_file(xml: Path, root: ElementTree.Element) -> Path | None:
    """The name may have the folders of the microscope's computer before it."""
    element = root.find("raw_file[@filename]")
    return None if element is None else xml.parent / PureWindowsPath(element.attrib["filename"]).name


def _descriptions(raw: Path) -> dict[Path, ElementTree.Element]:
    """The XML files beside a raw file that name it."""
    found = {}
    for xml in sorted(raw.parent.glob("*.[xX][mM][lL]")):
        with contextlib.suppress(OSError, ValueError):
            if _raw_file(xml, root := _parse(xml)) == raw:
                found[xml] = root
    return found


def _scans(xml: Path, root: ElementTree.Element) -> list[Shape]:
    """The scans that a description states, the most trusted first. The data is sometimes that of the search scan."""
    places = [["pix_y", "pix_x"]]
    for mode in ("acquire", "search"):
        places.append([f"scan_parameters[@mode='{mode}']/scan_resolution_{axis}" for axis in "yx"])
    if root.findtext("type", "").strip() == "series":
        places = [["count"]]
    scans = []
    for place in places:
        sizes = [root.findtext(size, "").strip() for size in place]
        if all(sizes):
            if not all(size.isdecimal() for size in sizes):
                raise ValueError(
                    f"{xml} gives the scan as {' by '.join(sizes)}, not in whole numbers: pass scan_shape="
                )
            scans.append(tuple(map(int, sizes)))
    return scans
