"""Sparse matrices in compressed rows.

A `Csr` has `@` with a dense tensor on either side, `*` and `/`, `.T` and `.to_dense()`. Gradients reach the dense
operand and the stored values.
"""

from __future__ import annotations

from typing import Any

from ._tensor._base import Csr, Device, DType, Tensor, call
from ._tensor.arrays import asarray

__all__ = ["Csr", "csr_matrix"]


def csr_matrix(
    source: Any, /, shape: tuple[int, int] | None = None, *, dtype: DType | None = None, device: Device | None = None
) -> Csr:
    """The sparse matrix of a SciPy matrix, of a dense matrix, or of the arrays `(data, indices, indptr)` and a shape.

    Row `i` has `data[indptr[i]:indptr[i + 1]]`, in the columns that `indices` has there. Those may be in any order,
    and elements in one place add up.
    """
    if isinstance(source, tuple) and shape is None:
        raise ValueError("csr_matrix: (data, indices, indptr) need a shape")
    own: Any
    if isinstance(source, Csr):
        parts, own = (source.data, source.indices, source.indptr), source.shape
    elif hasattr(source, "tocsr"):
        source = source.tocsr()
        parts, own = (source.data[: source.nnz], source.indices[: source.nnz], source.indptr), source.shape
    elif isinstance(source, tuple):
        parts, own = source, shape
    else:
        parts, own = None, (source := asarray(source, dtype=dtype, device=device)).shape
    if shape is not None and tuple(shape) != tuple(own):
        raise ValueError(f"csr_matrix: the matrix has the shape {own}, not {shape}")
    matrix: Csr = call("to_csr", source) if parts is None else _from_parts(parts, own, dtype, device)
    return matrix


def _from_parts(parts: tuple[Any, ...], shape: Any, dtype: DType | None, device: Device | None) -> Any:
    if len(parts) != 3:
        raise ValueError(f"csr_matrix: needs (data, indices, indptr), not {len(parts)} arrays")
    data: Tensor = asarray(parts[0], dtype=dtype, device=device)
    indices, indptr = (asarray(part, device=data.device) for part in parts[1:])
    # An empty list has no integers to give its tensor their type.
    return call("csr_matrix", data, indices if indices.size else asarray(indices, dtype=indptr.dtype), indptr, shape)
