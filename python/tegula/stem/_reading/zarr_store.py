"""Zarr, in formats 2 and 3, and HyperSpy's `.zspy`, which is kept in it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .arrays import Sliced
from .choosing import Entry, choose
from .frame_list import fold
from .optional import require
from .source import Block, Part, Shape, Source

MARKERS = ("zarr.json", ".zarray", ".zgroup")


class NamedArray(Source):
    """An array in a folder, which is opened for each read."""

    def __init__(self, folder: Path, array: Any) -> None:
        super().__init__(array.shape, array.dtype, array.chunks)
        self.folder = folder

    def read(self, part: Part) -> Block:
        array = _open_folder(self.folder)
        # In format 3, an array has the byte order that it was created with only until it is opened again.
        if getattr(array, "shape", None) != self.shape or array.dtype.name != self.dtype.name:
            raise ValueError(f"{self.folder} has changed: it is no longer {self.shape} of {self.dtype.name}")
        try:
            return self.block_of(array[part])
        except (RuntimeError, ValueError, EOFError) as error:
            raise OSError(f"{self.folder}: cannot read a chunk, which may be damaged: {error}") from error


class ZarrArray(Sliced):
    """An array that the caller has open."""

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        store = self.array.store
        kind = type(store).__name__
        if kind in ("LocalStore", "DirectoryStore"):
            root = store.root if kind == "LocalStore" else store.path
            return NamedArray(Path(root, self.array.path).absolute(), self.array), part
        # These pickle as an address. Any other store may hold the data itself.
        if kind in ("FsspecStore", "FSStore", "ObjectStore"):
            return self, part
        return super().for_worker(part)


def open_zarr(path: Path, scan_shape: Shape | None, wanted: str | None) -> Source:
    if not any((path / marker).is_file() for marker in MARKERS):
        raise ValueError(f"{path} is not a zarr folder, which has one of {', '.join(MARKERS)}")
    arrays = {}
    nodes = [("", _open_folder(path))]
    while nodes:
        name, node = nodes.pop()
        if hasattr(node, "shape"):
            arrays[name or "/"] = node
        else:
            nodes += [(f"{name}/{key}", child) for key, child in (*node.arrays(), *node.groups())]
    name = choose(path, {name: Entry(array.shape, array.dtype) for name, array in arrays.items()}, wanted)
    return fold(path, [NamedArray(path / name.strip("/"), arrays[name])], scan_shape)


def _open_folder(folder: Path) -> Any:
    zarr = require("zarr", "zarr")
    # A path given as text would be taken for a URL if it had "::" in it.
    store = getattr(zarr.storage, "DirectoryStore", Path)(str(folder))
    return zarr.open(store, mode="r")
