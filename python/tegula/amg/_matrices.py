"""Matrices of any format, as the native module's.

The native module checks compressed rows itself, so those go to it as they are. SciPy converts most other formats, but
trusts their indices, and writes outside its arrays if they are wrong. So those are checked first.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._native import AmgMatrix, Csr
from ._checking import Array, is_single, laid_out, real

_WHAT = "the matrix"


class Matrix(NamedTuple):
    native: AmgMatrix
    #: The unknowns of each node, if the format says so.
    block: int | None = None
    is_single: bool = False


class _Rows(NamedTuple):
    starts: Array
    columns: Array
    values: Array


def as_matrix(source: Any) -> Matrix:
    """A copy of a matrix of SciPy or of `tegula.sparse`, or of a dense one."""
    if isinstance(source, Matrix):
        return source
    # A library that has not been imported has no instances.
    sparse = sys.modules.get("scipy.sparse")
    is_scipy = sparse is not None and sparse.issparse(source)
    if not is_scipy and not isinstance(source, Csr):
        source = real(_WHAT, source)
    if len(shape := tuple(source.shape)) != 2 or shape[0] != shape[1]:
        raise ValueError(f"the matrix must be square, but has the shape {shape}")

    if isinstance(source, np.ndarray):
        rows, sample = _from_dense(source), source
    elif is_scipy:
        sample = real(_WHAT, np.empty(0, source.dtype))
        rows = _CONVERSIONS.get(source.format, _from_other)(source, sparse)
    else:
        rows = _from_csr(source, None)
        sample = rows.values
    width = np.int32 if rows.starts.dtype == rows.columns.dtype == np.int32 else np.int64
    native = AmgMatrix(shape, laid_out(rows.starts, width), laid_out(rows.columns, width), laid_out(rows.values))
    return Matrix(native, _block(source), is_single(sample))


def _block(source: Any) -> int | None:
    height, width = getattr(source, "blocksize", (1, 1))
    return int(height) if height == width > 1 else None


def _from_dense(array: Array) -> _Rows:
    rows, columns = np.nonzero(array)
    return _Rows(np.searchsorted(rows, np.arange(len(array) + 1)), columns, array[rows, columns])


def _from_csr(source: Any, _: Any) -> _Rows:
    starts, columns = _integers("indptr", source.indptr), _integers("indices", source.indices)
    values = _values(source.data, 1)
    # The arrays may have room to spare.
    if len(starts) and 0 <= (count := starts[-1]) <= min(len(columns), len(values)):
        columns, values = columns[:count], values[:count]
    return _Rows(starts, columns, values)


def _from_csc(source: Any, sparse: Any) -> _Rows:
    parts = _compressed(source, _values(source.data, 1), source.shape, "row")
    return _from_other(sparse.csc_matrix(parts, shape=source.shape), sparse)


def _from_bsr(source: Any, sparse: Any) -> _Rows:
    blocks, size = _values(source.data, 3), source.shape[0]
    _, height, width = blocks.shape
    if not height or not width or size % height or size % width:
        raise ValueError(f"the matrix has blocks of {height}x{width}, which do not divide its shape {source.shape}")
    parts = _compressed(source, blocks, (size // height, size // width), "block column")
    return _from_other(sparse.bsr_matrix(parts, shape=source.shape), sparse)


def _from_coo(source: Any, sparse: Any) -> _Rows:
    rows, columns, values = _integers("row", source.row), _integers("col", source.col), _values(source.data, 1)
    if not len(rows) == len(columns) == len(values):
        raise ValueError(f"the matrix has {len(rows)} rows and {len(columns)} columns for its {len(values)} values")
    _check_range("row", rows, source.shape[0])
    _check_range("column", columns, source.shape[1])
    # Duplicates are added now, which must not wrap or round in a narrow type.
    return _from_other(sparse.coo_matrix((laid_out(values), (rows, columns)), shape=source.shape), sparse)


def _from_dia(source: Any, sparse: Any) -> _Rows:
    offsets, diagonals = _integers("offsets", source.offsets), _values(source.data, 2)
    if len(offsets) != len(diagonals):
        raise ValueError(f"the matrix has {len(offsets)} offsets for its {len(diagonals)} diagonals")
    # A diagonal may lie wholly outside.
    inside = (-source.shape[0] < offsets) & (offsets < source.shape[1])
    return _from_other(sparse.dia_matrix((laid_out(diagonals[inside]), offsets[inside]), shape=source.shape), sparse)


def _from_lil(source: Any, _: Any) -> _Rows:
    lengths = list(map(len, source.rows))
    if lengths != list(map(len, source.data)):
        raise ValueError("the matrix has rows whose lists of columns and of values differ in length")
    columns, values = (list(itertools.chain.from_iterable(lists)) for lists in (source.rows, source.data))
    return _Rows(np.cumsum([0, *lengths]), _integers("rows", columns), _values(values, 1))


def _from_other(source: Any, _: Any) -> _Rows:
    return _from_csr(source.tocsr(), None)


_CONVERSIONS: dict[str, Callable[[Any, Any], _Rows]] = {
    "bsr": _from_bsr,
    "coo": _from_coo,
    "csc": _from_csc,
    "csr": _from_csr,
    "dia": _from_dia,
    "lil": _from_lil,
}


def _compressed(source: Any, values: Array, counts: tuple[int, int], index: str) -> tuple[Array, Array, Array]:
    """The checked `(data, indices, indptr)` of `counts[0]` lists, whose indices are below `counts[1]`."""
    starts, indices = _integers("indptr", source.indptr), _integers("indices", source.indices)
    if len(starts) != counts[0] + 1:
        raise ValueError(f"the matrix's indptr has {len(starts)} elements, but needs {counts[0] + 1}")
    room = min(len(indices), len(values))
    if starts[0] != 0 or starts[-1] > room or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"the matrix's indptr must start at 0, never fall, and end within its {room} entries")
    _check_range(index, indices[: starts[-1]], counts[1])
    return laid_out(values[: starts[-1]]), indices[: starts[-1]], starts


def _check_range(what: str, indices: Array, count: int) -> None:
    if len(indices) and (indices.min() < 0 or indices.max() >= count):
        entry = np.argmax((indices < 0) | (indices >= count))
        raise ValueError(
            f"entry {entry} of the matrix is in {what} {indices[entry]}, out of the range 0 to {count - 1}"
        )


def _integers(name: str, value: object) -> Array:
    array = np.asarray(value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"the matrix's {name} must be a vector of integers, not {array.shape} of {array.dtype}")
    return array


def _values(value: object, axes: int) -> Array:
    if (array := real(_WHAT, value)).ndim != axes:
        raise ValueError(f"the matrix's data has the shape {array.shape}, but its format has data of rank {axes}")
    return array
