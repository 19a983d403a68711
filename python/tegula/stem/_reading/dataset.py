"""An opened file, as its user sees it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .source import Array, Shape, Source
from .subscripts import select


class Dataset:
    """A read-only array `(*scan, rows, columns)` in a file, which `stem.open` gives.

    Indexing reads only the frames that it needs, follows NumPy's rules and gives a NumPy array; `np.asarray` reads
    everything. No file stays open between reads, so there is nothing to close, though `with` is allowed. A pickle holds
    the file's absolute path and none of its data.
    """

    def __init__(self, source: Source, path: Path, format: str) -> None:
        self._source = source
        self._path = path
        self._format = format

    @property
    def shape(self) -> Shape:
        return self._source.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the pixels, in the file's own byte order."""
        return self._source.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the pixels once they are read."""
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        return select(self._source, key)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(f"{self._path} cannot become an array without a copy")
        return np.asarray(self[...], dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<stem.Dataset {self.shape} of {self.dtype.name}, {self._format} {str(self._path)!r}>"
