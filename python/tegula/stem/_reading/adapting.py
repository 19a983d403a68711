"""Chooses how to read an array."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from . import hdf5, zarr_store
from .arrays import DaskArray, InMemory, Sliced, to_numpy
from .dataset import Dataset
from .mapped import Mapped, shared_mapping
from .optional import is_instance
from .source import Source


def as_source(data: Any) -> Source:
    """The source of a `Dataset`, or of anything with a shape, a type and slicing."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Dataset):
        return data._source
    if isinstance(data, np.ndarray):
        if is_instance(data, "numpy.ma", "MaskedArray") and np.ma.is_masked(data):
            raise TypeError("the data is a masked array, whose mask would be ignored: pass `data.filled(0)`")
        mapping = shared_mapping(data) if data.size else None
        return InMemory(np.asarray(data)) if mapping is None else Mapped(np.asarray(data), mapping)
    if is_instance(data, "h5py", "Dataset"):
        return hdf5.source_of(data)
    if is_instance(data, "zarr", "Array"):
        return zarr_store.ZarrArray(data)
    if is_instance(data, "dask.array", "Array"):
        return DaskArray(data)
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"the data must be an array, not a path: pass `stem.open({os.fspath(data)!r})`")
    if not all(hasattr(data, name) for name in ("shape", "dtype", "__getitem__")):
        raise TypeError(f"the data must be an array, with a shape, a dtype and slicing, not a `{type(data).__name__}`")
    source = Sliced(data)
    if is_instance(data, "torch", "Tensor") and data.device.type == "cpu":
        return InMemory(to_numpy(data))
    return source
