"""Matrices of compressed rows, whose entries may be square blocks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._checking import whole
from .._native import AmgMatrix
from ..amg._checking import Array, pair
from . import _arrays
from ._config import Parsed, Resources
from ._errors import AMGXError
from ._handles import Handle, Mode, state_of


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where the blocks are, in the order in which they were uploaded."""

    shape: tuple[int, int]
    starts: Array
    columns: Array
    block: int

    def is_like(self, other: Pattern) -> bool:
        is_of_a_size = (self.shape, self.block) == (other.shape, other.block)
        return (
            is_of_a_size and np.array_equal(self.starts, other.starts) and np.array_equal(self.columns, other.columns)
        )

    def filled(self, values: Array) -> AmgMatrix:
        """The matrix of scalars with these values, which are row-major within each block."""
        block, count = self.block, len(self.columns)
        if len(values) != count * block**2:
            raise ValueError(f"data has {len(values)} values, but {count} blocks of {block}x{block} are stored")
        if block == 1:
            return AmgMatrix(self.shape, self.starts, self.columns, values)
        # This checks the indices, in the units that they were given in.
        AmgMatrix(self.shape, self.starts, self.columns, np.zeros(count))
        lengths, within = np.diff(self.starts).astype(np.int64), np.arange(block)
        rows = np.repeat(np.arange(self.shape[0]) * block, lengths)[:, None] + within
        # Each row of a block moves as a whole.
        order = np.argsort(rows.reshape(-1), kind="stable")
        columns = self.columns[order // block, None].astype(np.int64) * block + within
        starts = np.concatenate([[0], np.cumsum(np.repeat(lengths * block, block))])
        shape = (self.shape[0] * block, self.shape[1] * block)
        return AmgMatrix(shape, starts, columns.reshape(-1), values.reshape(-1, block)[order].reshape(-1))


@dataclass(frozen=True)
class Upload:
    pattern: Pattern
    native: AmgMatrix


@dataclass
class MatrixState:
    mode: Mode
    resources: Parsed
    latest: Upload | None = None

    @property
    def upload(self) -> Upload:
        if self.latest is None:
            raise AMGXError("nothing has been uploaded to the Matrix")
        return self.latest


class Matrix(Handle[MatrixState]):
    """A sparse matrix. Its sizes count blocks."""

    def create(self, rsrc: Resources, mode: str = "dDDI") -> Self:
        """An empty matrix."""
        self._held = MatrixState(Mode(mode), state_of("rsrc", rsrc, Resources))
        return self

    def upload(
        self,
        row_ptrs: object,
        col_indices: object,
        data: object,
        block_dims: Sequence[int] = (1, 1),
        shape: Sequence[int] | None = None,
    ) -> Self:
        """Copies compressed rows, from the host or from a GPU. They may be unsorted, and duplicates are added.

        `data` has each block in turn, row by row. By default `shape` is square if the columns allow that.
        """
        state = self._state
        height, width = (whole("block_dims", size) for size in pair("block_dims", block_dims))
        if height != width:
            raise ValueError(f"blocks must be square, not {height}x{width}")
        starts, columns = _arrays.indices("row_ptrs", row_ptrs), _arrays.indices("col_indices", col_indices)
        if starts.dtype != columns.dtype:
            starts, columns = starts.astype(np.int64), columns.astype(np.int64)
        if shape is None:
            rows = max(len(starts) - 1, 0)
            shape = rows, max(rows, int(columns.max(initial=-1)) + 1)
        rows, across = (whole("shape", size, 0) for size in pair("shape", shape))
        pattern = Pattern((rows, across), starts, columns, height)
        state.latest = Upload(pattern, pattern.filled(_arrays.values("data", data)))
        return self

    def upload_CSR(self, csr: Any) -> Self:
        """Copies a matrix of SciPy or of CuPy. One in the format BSR keeps its blocks."""
        # CSC has the same attributes, and would be taken for its transpose.
        if getattr(csr, "format", "csr") not in ("csr", "bsr"):
            csr = csr.tocsr()
        if not all(hasattr(csr, name) for name in ("indptr", "indices", "data", "shape")):
            raise TypeError(f"csr must be a sparse matrix, not {type(csr).__name__}")
        block_dims = getattr(csr, "blocksize", (1, 1))
        shape = [size // block for size, block in zip(pair("the shape", csr.shape), block_dims, strict=True)]
        return self.upload(csr.indptr, csr.indices, csr.data, block_dims, shape)

    def replace_coefficients(self, data: object) -> None:
        """Takes new values, in the order of the last upload. A solver uses them at its next solve."""
        state = self._state
        pattern = state.upload.pattern
        state.latest = Upload(pattern, pattern.filled(_arrays.values("data", data)))

    def get_size(self) -> tuple[int, tuple[int, int]]:
        """The rows of blocks, and the shape of a block."""
        if (upload := self._state.latest) is None:
            return 0, (1, 1)
        return upload.pattern.shape[0], (upload.pattern.block, upload.pattern.block)

    def get_nnz(self) -> int:
        """The number of blocks that were uploaded."""
        return 0 if (upload := self._state.latest) is None else len(upload.pattern.columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns of blocks."""
        return (0, 0) if (upload := self._state.latest) is None else upload.pattern.shape
