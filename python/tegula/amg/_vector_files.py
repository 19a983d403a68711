"""Files of dense vectors: NumPy's, Matrix Market's, and text with a line for each row."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import TextIO

import numpy as np

from ._checking import Array, real

_BANNER = "%%MatrixMarket"


def read(path: Path, rows: int) -> Array:
    """The finite vector of `rows` in a file, or several as columns. The contents say what the format is."""
    # It is read only once, since it may be a pipe.
    contents = path.read_bytes()
    try:
        if contents.startswith(np.lib.format.MAGIC_PREFIX):
            array = real("it", np.load(io.BytesIO(contents), allow_pickle=False))
        else:
            array = _from_text(contents.decode("utf-8-sig"), rows)
        if array.shape == (1, rows):
            array = array.T
        _check_shape(array.shape, rows)
        if not (is_finite := np.isfinite(array)).all():
            raise ValueError(f"row {np.argwhere(~is_finite)[0, 0] + 1} has {array[~is_finite][0]}")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: it is neither text nor a .npy file") from None
    except (ValueError, TypeError, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None
    return array[:, 0] if array.shape[1:] == (1,) else array


def encoded(vectors: Array, suffix: str) -> bytes:
    """The contents of a file whose name ends in `suffix`. Text has enough digits to lose nothing."""
    file = io.BytesIO()
    if suffix.lower() == ".npy":
        np.save(file, vectors)
    elif suffix.lower() == ".mtx":
        columns = vectors.shape[1] if vectors.ndim == 2 else 1
        file.write(f"{_BANNER} matrix array real general\n{len(vectors)} {columns}\n".encode())
        np.savetxt(file, vectors.ravel(order="F"), "%.17g")
    else:
        np.savetxt(file, vectors, "%.17g")
    return file.getvalue()


def _check_shape(shape: tuple[int, ...], rows: int) -> None:
    if len(shape) not in (1, 2) or shape[0] != rows or shape[1:] == (0,):
        raise ValueError(f"it has the shape {shape}, but the matrix has {rows} rows")


def _from_text(text: str, rows: int) -> Array:
    file = io.StringIO(text, newline=None)
    if text[: len(_BANNER)].lower() != _BANNER.lower():
        return _table(file)
    kind = " ".join(file.readline().lower().split()[1:])
    match kind.split():
        case ["matrix", "array" | "coordinate" as layout, "real" | "integer", "general"]:
            sizes = next((line.split() for line in file if line.strip() and not line.startswith("%")), [])
        case _:
            raise ValueError(f"vectors are a `matrix array real general` or the same by `coordinate`, not a `{kind}`")
    if len(sizes) != (2 if layout == "array" else 3) or not all(size.isdecimal() for size in sizes):
        raise ValueError(f"`{' '.join(sizes)}` are not the sizes of a `{kind}`")
    height, width, *entries = map(int, sizes)
    if (height, width) != (1, rows):
        _check_shape((height, width), rows)
    table = _table(file)
    if layout == "coordinate":
        return _from_entries(table, (height, width), *entries)
    if table.size != height * width:
        raise ValueError(f"it has {table.size} values, but states {height} x {width}")
    return table.reshape(width, height).T


def _from_entries(table: Array, shape: tuple[int, int], count: int) -> Array:
    if len(table) != count or table.size != 3 * count:
        raise ValueError(f"it has {table.size} numbers on {len(table)} lines, but states {count} entries of 3")
    places, values = np.hsplit(table.reshape(count, 3), [2])
    if (is_bad := ~((places >= 1) & (places <= shape) & (places == np.floor(places))).all(axis=1)).any():
        raise ValueError(f"entry {np.argmax(is_bad) + 1} is not within {shape[0]} x {shape[1]}, counting from 1")
    array = np.zeros(shape)
    np.add.at(array, tuple(places.T.astype(np.intp) - 1), values[:, 0])
    return array


def _table(file: TextIO) -> Array:
    with warnings.catch_warnings():
        # NumPy warns of an empty table, which the caller either expects or refuses.
        warnings.simplefilter("ignore", UserWarning)
        return np.loadtxt(file, comments=("#", "%"), ndmin=2)
