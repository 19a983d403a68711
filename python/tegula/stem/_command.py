"""The command `tegula-stem`: a first look at a file, in one pass."""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import stem
from ..errors import Error
from . import _output, _pictures
from ._command_line import in_terms_of_options, parse
from ._reading import as_source

Arrays = Mapping[str, NDArray[Any]]

_PICTURES = ("bright_field", "dark_field", "center_of_mass", "phase", "mean_pattern")
_CORRECTIONS = ("dark", "gain", "bad_pixels")

# The beam is found in up to this many parts of the scan, and in fewer if they are large chunks.
_SAMPLE_PARTS = 16
_SAMPLE_BYTES = 32 << 20

# The dark field starts this many radii out, beyond the blurred rim of the beam.
_DARK_FIELD_START = 1.25


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command. The status is 1 for bad input, 2 for bad options and 130 after Ctrl-C."""
    options = parse(arguments)
    # As an exception, `kill` cleans up too.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run(options)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except (Error, OSError, EOFError, ValueError, TypeError, RuntimeError, ImportError, MemoryError) as error:
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0


def _run(options: argparse.Namespace) -> None:
    for module in ("h5py", "PIL.Image"):
        _output.library(module)
    layout = {name: getattr(options, name) for name in ("scan_shape", "frame_shape", "dtype", "offset", "dataset")}
    data = stem.open(options.file, format=options.format, **layout)
    if not data.size:
        raise ValueError(f"{options.file} has no frames: its shape is {data.shape}")
    files = {name: path for name in _CORRECTIONS if (path := getattr(options, name)) is not None}
    corrections = {name: _reference(name, path, data.shape[-2:]) for name, path in files.items()}
    folder = options.output or Path(f"{options.file.resolve().stem}-results")
    _output.check_free(folder, _PICTURES, [options.file, *files.values()])

    with _output.staged(folder) as stage:
        beam = _beam(data, corrections, options)
        radii = options.ring or (_DARK_FIELD_START * beam.radius, math.inf)
        masks = _masks(data.shape[-2:], beam, radii, is_ring_given=options.ring is not None)
        arrays = _analyse(data, masks, corrections, options)
        settings = {
            "source": _printable(options.file.absolute()),
            "source_shape": data.shape,
            "source_dtype": data.dtype.str,
            "beam_center": beam.center,
            "beam_radius": beam.radius,
            "ring": radii,
            **{name: getattr(options, name) for name in ("dataset", "offset", "rotation", "flip", "device")},
        }
        used = {"masks/bright_field": masks[0], "masks/dark_field": masks[1]}
        used |= {f"corrections/{name}": image for name, image in corrections.items()}
        _output.write(stage, {**arrays, **used}, settings, _draw(arrays, beam, radii))

    if not options.quiet:
        scan, frame = ("x".join(map(str, shape)) for shape in (data.shape[:-2], data.shape[-2:]))
        print(f"data: {scan} frames of {frame} {data.dtype.name}")
        print(f"beam: row {beam.center[0]:.2f}, column {beam.center[1]:.2f}, radius {beam.radius:.2f}")
        if data.ndim == 3:
            print("note: the file states no scan, so the frames are one row; --scan-shape folds them")
        if not masks[1].any():
            print("note: the beam fills the detector, so the dark field is empty; --ring sets it")
        print(f"wrote {_printable(folder)}: {_output.ARRAYS}, {', '.join(f'{name}.png' for name in _PICTURES)}")


def _reference(name: str, path: Path, shape: tuple[int, ...]) -> NDArray[Any]:
    """The image for a correction."""
    option, suffix = "--" + name.replace("_", "-"), path.suffix.lower()
    image: NDArray[Any]
    try:
        if suffix in (".tif", ".tiff", ".png"):
            with _output.library("PIL.Image").open(path) as picture:
                if (pages := getattr(picture, "n_frames", 1)) > 1:
                    raise ValueError(f"it has {pages} pages, not one")
                image = np.asarray(picture)
        elif suffix == ".npy" and (array := np.lib.format.open_memmap(path, "r")).ndim < 3:
            image = np.array(array)
        else:
            image = stem.mean_pattern(stem.open(path))
    except (OSError, EOFError, ValueError, TypeError) as error:
        reason = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise ValueError(f"cannot read {option} {path}: {reason}") from None
    if image.shape != shape or image.dtype.kind not in "biuf":
        raise ValueError(f"{option} {path} is {image.shape} of {image.dtype}, but must be real numbers, {shape}")
    return image != 0 if name == "bad_pixels" else image.astype(np.float64)


def _beam(data: stem.Dataset, corrections: Arrays, options: argparse.Namespace) -> stem.Beam:
    """The beam as the options give it, and as the data does where they are silent."""
    if options.center is not None and options.radius is not None:
        return stem.Beam(options.center, options.radius)
    with np.errstate(all="ignore"):
        pattern = (_sample_mean(data) - corrections.get("dark", 0)) * corrections.get("gain", 1)
    try:
        found = stem.find_beam(np.where(corrections.get("bad_pixels", False), np.nan, pattern))
    except ValueError as error:
        reason = str(error).removeprefix("find_beam: ")
        raise ValueError(f"cannot find the beam in {options.file}, so give --center and --radius: {reason}") from None
    return stem.Beam(options.center or found.center, options.radius or found.radius)


def _sample_mean(data: stem.Dataset) -> NDArray[np.float64]:
    """The mean of some frames from all over the scan. Pixels that are not finite are left out of it."""
    parts = as_source(data).parts(max(_SAMPLE_BYTES // _SAMPLE_PARTS, data.nbytes >> 16))
    count = min(len(parts), _SAMPLE_PARTS, max(1, _SAMPLE_BYTES * len(parts) // data.nbytes))
    total, counts = np.zeros(data.shape[-2:]), np.zeros(data.shape[-2:])
    for index in range(count):
        frames = data[parts[(2 * index + 1) * len(parts) // (2 * count)]].reshape(-1, *total.shape)
        if frames.dtype.kind == "f" and not (is_finite := np.isfinite(frames)).all():
            frames = np.where(is_finite, frames, 0)
            counts -= (~is_finite).sum(axis=0)
        total += frames.sum(axis=0, dtype=np.float64)
        counts += len(frames)
    return total / counts


def _masks(shape: Sequence[int], beam: stem.Beam, radii: Sequence[float], is_ring_given: bool) -> NDArray[np.bool_]:
    """The bright field and the dark field."""
    masks = np.stack([stem.disk(shape, *beam), stem.ring(shape, beam.center, *radii)])
    where = f"of ({beam.center[0]:g}, {beam.center[1]:g}) on a detector of {tuple(shape)}"
    if not masks[0].any():
        raise ValueError(f"the bright field is empty: no pixel is within {beam.radius:g} {where}")
    if is_ring_given and not masks[1].any():
        raise ValueError(f"the dark field is empty: no pixel is between {radii[0]:g} and {radii[1]:g} {where}")
    return masks


def _analyse(data: stem.Dataset, masks: NDArray[np.bool_], corrections: Arrays, options: argparse.Namespace) -> Arrays:
    with _progress(math.prod(data.shape[:-2]), options.quiet) as progress:
        images, center_of_mass, mean = stem.run(
            data,
            stem.VirtualImages(masks),
            stem.CenterOfMass(),
            stem.MeanPattern(),
            dark=corrections.get("dark"),
            gain=corrections.get("gain"),
            bad_pixels=corrections.get("bad_pixels"),
            device=options.device,
            progress=progress,
        )
    phase = stem.dpc_phase(_as_images(center_of_mass), rotation=options.rotation, flip=options.flip)
    return dict(zip(_PICTURES, (*images, center_of_mass, phase.reshape(data.shape[:-2]), mean), strict=True))


@contextlib.contextmanager
def _progress(frames: int, is_quiet: bool) -> Iterator[Callable[[int], object] | None]:
    if is_quiet or not sys.stderr.isatty():
        yield None
        return
    with _output.library("tqdm").tqdm(total=frames, unit=" frames", leave=False) as bar:
        yield bar.update


def _as_images(center_of_mass: NDArray[np.float64]) -> NDArray[np.float64]:
    """A scan with one axis is an image of one row."""
    return center_of_mass[:, None] if center_of_mass.ndim == 2 else center_of_mass


def _draw(arrays: Arrays, beam: stem.Beam, radii: Sequence[float]) -> dict[str, _pictures.Picture]:
    return {
        **{name: _pictures.in_grey(np.atleast_2d(arrays[name])) for name in ("bright_field", "dark_field", "phase")},
        "center_of_mass": _pictures.in_color(_as_images(arrays["center_of_mass"])),
        "mean_pattern": _pictures.with_detectors(arrays["mean_pattern"], beam.center, beam.radius, radii),
    }


def _printable(path: Path) -> str:
    """A name may have bytes that are not UTF-8, which neither HDF5 nor a strict terminal takes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return in_terms_of_options(str(error)) or type(error).__name__
