"""The folder that `tegula-stem` writes. Its files appear together, once all are whole."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ._pictures import Picture

ARRAYS = "results.h5"
FORMAT = "tegula-stem"
FORMAT_VERSION = 1


def library(module: str) -> Any:
    """Imports a module that only the command needs, or says what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"the command needs {error.name}: `pip install 'tegula[stem]'`") from None


def check_free(folder: Path, pictures: Sequence[str], inputs: Sequence[Path]) -> None:
    """Refuses a folder where writing would replace an input, or an HDF5 file that is not an earlier result."""
    advice = "choose another folder with --output"
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder: {advice}")
    for source in inputs:
        if folder.resolve().is_relative_to(source.resolve()):
            raise ValueError(f"the results would be inside the input {source}: {advice}")
    for target in (folder / ARRAYS, *(folder / f"{name}.png" for name in pictures)):
        if target.is_dir():
            raise ValueError(f"{target} is a folder: {advice}")
        if target.exists() and any(map(target.samefile, inputs)):
            raise ValueError(f"the results would replace the input {target}: {advice}")
    if (folder / ARRAYS).exists() and not _is_result(folder / ARRAYS):
        raise ValueError(f"{folder / ARRAYS} is not a result of this command, so it is not replaced: {advice}")


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A place to write files, which move to `folder` if the block ends well. If not, nothing is left."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    stage = None
    try:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stage = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder))
        except OSError as error:
            raise OSError(f"cannot write in {folder}: {error.strerror}") from None
        yield stage
        try:
            _move_all(stage, folder)
        except (KeyboardInterrupt, SystemExit):
            # Stopping now would leave a mixture of old results and new.
            _move_all(stage, folder)
            raise
    finally:
        if stage is not None:
            shutil.rmtree(stage, ignore_errors=True)
        for path in made:
            with contextlib.suppress(OSError):
                path.rmdir()


def write(
    folder: Path, arrays: Mapping[str, NDArray[Any]], settings: Mapping[str, object], pictures: Mapping[str, Picture]
) -> None:
    """Writes the arrays, with those settings that are not `None` as attributes, and each picture as NAME.png."""
    # HDF5 does not recover from a full disk: it fails again at every close, and may crash. Python's own write does.
    contents = io.BytesIO()
    with library("h5py").File(contents, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        file.attrs.update({name: value for name, value in settings.items() if value is not None})
        for name, array in arrays.items():
            file[name] = array
    (folder / ARRAYS).write_bytes(contents.getbuffer())
    for name, picture in pictures.items():
        library("PIL.Image").fromarray(picture).save(folder / f"{name}.png", compress_level=1)


def _is_result(path: Path) -> bool:
    try:
        with library("h5py").File(path, "r") as file:
            return str(file.attrs.get("format")) == FORMAT
    except OSError:
        return False


def _move_all(stage: Path, folder: Path) -> None:
    for path in sorted(stage.iterdir()):
        os.replace(path, folder / path.name)
