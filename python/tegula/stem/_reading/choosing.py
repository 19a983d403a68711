"""Finds the diffraction patterns among the arrays of a file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .source import Shape, is_supported


class Entry(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]


def choose(path: Path, entries: Mapping[str, Entry], wanted: str | None) -> str:
    """The name that is wanted, or else that of the one array with four axes or more, or else of the one with three."""
    usable = {name: entry for name, entry in entries.items() if len(entry.shape) >= 3 and is_supported(entry.dtype)}
    if wanted is not None:
        for name in entries:
            if name.strip("/") == wanted.strip("/"):
                return name
        raise ValueError(f"{path} has no dataset {wanted!r}; it has:{_listing(usable or entries)}")
    candidates = {name: entry for name, entry in usable.items() if len(entry.shape) >= 4} or usable
    if not candidates:
        raise ValueError(f"{path} has no dataset of real numbers with three axes or more; it has:{_listing(entries)}")
    if len(candidates) > 1:
        raise ValueError(f"{path} has {len(candidates)} datasets; choose one with dataset=:{_listing(candidates)}")
    return next(iter(candidates))


def _listing(entries: Mapping[str, Entry], most: int = 30) -> str:
    lines = [f"\n  {name}  {shape} of {dtype.name}" for name, (shape, dtype) in sorted(entries.items())]
    more = f"\n  and {len(lines) - most:,} more" if len(lines) > most else ""
    return "".join(lines[:most]) + more or " nothing"
