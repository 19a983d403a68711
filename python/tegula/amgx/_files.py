"""Systems from Matrix Market files."""

from __future__ import annotations

import os

import numpy as np

from .._native import read_market
from ..amg._checking import Array
from ._errors import AMGXError
from ._handles import state_of
from ._matrix import Matrix
from ._vector import Vector

#: The most values that blocks may hold for each that the file has, so that a false block size cannot fill the memory.
_MOST_PADDING = 256


def read_system(A: Matrix, rhs: Vector | None, sol: Vector | None, fname: str | bytes | os.PathLike[str]) -> None:
    """Uploads a Matrix Market file, which may have AmgX's extension. Unlike pyamgx, this raises if it cannot.

    A missing solution is zeros. A missing right-hand side is ones, or `A @ ones` if the resources have `rhs_from_a=1`.
    """
    resources, path = state_of("A", A, Matrix).resources, os.fsdecode(fname)
    for name, vector in (("rhs", rhs), ("sol", sol)):
        if vector is not None:
            state_of(name, vector, Vector)
    try:
        matrix, side, solution, block = read_market(path)
    except ValueError as error:
        raise AMGXError(str(error)) from None

    (height, width), block = matrix.shape, block or 1
    starts, columns, values = map(np.frombuffer, matrix.parts(), ("int64", "int32", "float64"))
    rows = np.repeat(np.arange(height), np.diff(starts))
    shape = (height // block, width // block)
    parts = (starts, columns, values) if block == 1 else _blocks(path, rows, columns, values, shape, block)
    A.upload(*parts, (block, block), shape)
    if rhs is not None:
        weights = np.bincount(rows, values, height).astype(float) if resources["rhs_from_matrix"] else np.ones(height)
        rhs.upload(weights if side is None else np.frombuffer(side), block)
    if sol is not None:
        sol.upload(np.zeros(width) if solution is None else np.frombuffer(solution), block)


def _blocks(
    path: str, rows: Array, columns: Array, values: Array, shape: tuple[int, int], block: int
) -> tuple[Array, Array, Array]:
    """Compressed rows of the blocks that have any of these entries."""
    places, which = np.unique(rows // block * shape[1] + columns // block, return_inverse=True)
    if len(places) * block**2 > _MOST_PADDING * len(values):
        raise AMGXError(f"{path}: blocks of {block}x{block} would be almost empty")
    blocks = np.zeros((len(places), block, block))
    blocks[which, rows % block, columns % block] = values
    return np.searchsorted(places, np.arange(shape[0] + 1) * shape[1]), places % shape[1], blocks
