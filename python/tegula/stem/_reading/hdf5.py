"""HDF5, and the formats that are kept in it: EMD, HyperSpy's, and the master files of Dectris detectors."""

from __future__ import annotations

import contextlib
import functools
import os
import posixpath
import re
from collections import deque
from pathlib import Path
from typing import Any

from .arrays import Sliced
from .choosing import Entry, choose
from .flat import FlatFile
from .frame_list import fold
from .optional import require
from .source import Block, Part, Shape, Source

# A Dectris master file has one such link for each of its data files.
_NUMBERED = re.compile(r"data_\d{6}")


class NamedDataset(Source):
    """A dataset whose file is opened for each read."""

    def __init__(self, path: Path, dataset: Any) -> None:
        super().__init__(dataset.shape, dataset.dtype, dataset.chunks)
        self.path, self.name = path, dataset.name

    def read(self, part: Part) -> Block:
        with _open_file(self.path) as file:
            dataset = file.get(self.name)
            if (getattr(dataset, "shape", None), getattr(dataset, "dtype", None)) != (self.shape, self.dtype):
                raise ValueError(f"{self.path} has changed: {self.name} is no longer {self.shape} of {self.dtype.name}")
            _check_readable(dataset)
            try:
                return self.block_of(dataset[part])
            except OSError as error:
                raise OSError(f"{self.path}: cannot read {self.name}, which may be damaged: {error}") from error


class OpenDataset(Sliced):
    """A dataset that the caller has open."""

    def for_worker(self, part: Part) -> tuple[Source, Part]:
        return super().for_worker(part) if self._named is None else (self._named, part)

    @functools.cached_property
    def _named(self) -> Source | None:
        path = _path_of(self.array)
        return NamedDataset(path, self.array) if path and self.array.name else None


def source_of(dataset: Any) -> Source:
    """The source of an `h5py.Dataset`."""
    if not dataset:
        raise ValueError("the data is an HDF5 dataset whose file has been closed")
    _check_readable(dataset)
    path = _path_of(dataset)
    return (path and _as_flat(path, dataset)) or OpenDataset(dataset)


def open_hdf5(path: Path, scan_shape: Shape | None, wanted: str | None) -> Source:
    with _open_file(path) as file:
        entries, broken = _search(file)
        series = _series([*entries, *broken])
        for group, names in series.items():
            found = [entries[name] for name in names if name in entries]
            if any(len(entry.shape) != 3 for entry in found):
                continue
            if wanted is None or wanted.strip("/") == group.strip("/"):
                _check_series(path, names, broken)
                for name in names:
                    del entries[name]
                entries[group] = Entry((sum(entry.shape[0] for entry in found), *found[0].shape[1:]), found[0].dtype)
        # The search lists a dataset under only one of its names.
        if wanted and hasattr(dataset := file.get(wanted), "chunks"):
            entries[wanted] = Entry(dataset.shape or (), dataset.dtype)
        try:
            chosen = choose(path, entries, wanted)
        except ValueError as error:
            links = "".join(
                f"\nand {name} links to {target}, which cannot be opened" for name, target in broken.items()
            )
            raise ValueError(f"{error}{links}") from None
        return fold(path, [_detached(file[name]) for name in series.get(chosen, [chosen])], scan_shape)


def _open_file(path: Path) -> Any:
    h5py = require("h5py", "HDF5")
    try:
        try:
            return h5py.File(path, "r")
        except BlockingIOError:
            # The process that sent a worker this name may have the file open for writing.
            return h5py.File(path, "r", locking=False)
    except OSError as error:
        if error.errno:
            raise
        if sizes := re.search(r"truncated file: eof = (\d+).*stored_eof = (\d+)", str(error)):
            raise ValueError(
                f"{path} is truncated: it has {int(sizes[1]):,} bytes, but its header says {int(sizes[2]):,}"
            ) from None
        raise ValueError(f"{path} cannot be read as HDF5: {error}") from None


def _search(file: Any) -> tuple[dict[str, Entry], dict[str, str]]:
    """Every dataset under one of its names, and the file of each external link that leads nowhere."""
    h5py = require("h5py", "HDF5")
    entries, broken = {}, {}
    seen = {hash(file["/"])}
    groups = deque([("/", file["/"])])
    while groups:
        prefix, group = groups.popleft()
        for key in group:
            name, item = posixpath.join(prefix, os.fsdecode(key)), group.get(key)
            if item is None:
                if isinstance(link := group.get(key, getlink=True), h5py.ExternalLink):
                    broken[name] = link.filename
            elif hash(item) not in seen:
                seen.add(hash(item))
                if isinstance(item, h5py.Group):
                    groups.append((name, item))
                elif isinstance(item, h5py.Dataset):
                    entries[name] = Entry(item.shape or (), item.dtype)
    return entries, broken


def _series(names: list[str]) -> dict[str, list[str]]:
    """The numbered datasets of each group that has some, in order."""
    series: dict[str, list[str]] = {}
    for name in sorted(names):
        group, key = posixpath.split(name)
        if _NUMBERED.fullmatch(key):
            series.setdefault(group, []).append(name)
    return series


def _check_series(path: Path, names: list[str], broken: dict[str, str]) -> None:
    if missing := [broken[name] for name in names if name in broken]:
        raise FileNotFoundError(
            f"{path} links to {len(names):,} data files, of which {len(missing):,} cannot be opened, "
            f"the first being {missing[0]}"
        )


def _detached(dataset: Any) -> Source:
    """A source that outlives the dataset's open file."""
    _check_readable(dataset)
    path = Path(dataset.file.filename).absolute()
    return _as_flat(path, dataset) or NamedDataset(path, dataset)


def _path_of(dataset: Any) -> Path | None:
    """The name under which others see what the dataset holds now, if there is one."""
    file = dataset.file
    if file.driver != "sec2":
        return None
    if file.mode != "r":
        file.flush()
    # The name that it was opened by may be relative to another folder, or by now another file's.
    with contextlib.suppress(OSError):
        descriptor = file.id.get_vfd_handle()
        path = Path(os.readlink(f"/proc/self/fd/{descriptor}"))
        if os.path.samestat(path.stat(), os.fstat(descriptor)):
            return path
    return None


def _as_flat(path: Path, dataset: Any) -> Source | None:
    """The dataset as a flat file, if its bytes there are those of a NumPy array."""
    offset = dataset.id.get_offset()
    if offset is None or dataset.chunks or dataset.external or dataset.id.get_storage_size() != dataset.nbytes:
        return None
    # HDF5 also has, say, integers of 12 bits in 16, which it converts as it reads.
    if dataset.id.get_type() != require("h5py", "HDF5").h5t.py_create(dataset.dtype):
        return None
    return FlatFile(path, dataset.shape, dataset.dtype, offset)


def _check_readable(dataset: Any) -> None:
    """Loads the dataset's filters, and looks for the files of a virtual one: HDF5 reads a missing one as zeros."""
    h5py = require("h5py", "HDF5")
    path = Path(dataset.file.filename)
    if dataset.is_virtual:
        _load_filters()
        for name in {source.file_name for source in dataset.virtual_sources()}:
            places = (path.parent / name, path.parent / Path(name).name, Path(name))
            is_elsewhere = "%" in name or "HDF5_VDS_PREFIX" in os.environ
            if not is_elsewhere and not any(place.exists() for place in places):
                raise FileNotFoundError(f"{path}: {dataset.name} takes frames from {name}, which is missing")
    properties = dataset.id.get_create_plist()
    for index in range(properties.get_nfilters()):
        code, _, _, label = properties.get_filter(index)
        if h5py.h5z.filter_avail(code):
            continue
        has_plugins = _load_filters()
        if not h5py.h5z.filter_avail(code):
            label = f" ({label.decode(errors='replace').partition(';')[0]})" if label else ""
            problem = f"{path}: {dataset.name} needs the HDF5 filter {code}{label}"
            if has_plugins:
                raise ValueError(f"{problem}, which neither h5py nor hdf5plugin has")
            raise ModuleNotFoundError(f"{problem}: `pip install hdf5plugin`", name="hdf5plugin")


def _load_filters() -> bool:
    try:
        require("hdf5plugin", "compressed HDF5")
    except ModuleNotFoundError:
        return False
    return True
