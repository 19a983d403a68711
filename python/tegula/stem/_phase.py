"""Differential phase contrast: a thin specimen deflects the beam by the gradient of its phase, so integrate that."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_TOLERANCE = 1e-8
_MOST_ITERATIONS = 500


def dpc_phase(
    center_of_mass: ArrayLike,
    *,
    center: Sequence[float] | None = None,
    rotation: float = 0.0,
    flip: bool = False,
    step: float | Sequence[float] = 1.0,
) -> Floats:
    """The phase whose gradient best fits the shifts of the centre of mass. `(2, *scan)` gives `scan`, in float64.

    The last two axes of the scan are integrated, and each image along the axes before them by itself.

    A shift is the centre of mass less `center`, the (row, column) of the undeflected beam. By default that is the mean
    of each image, which takes the specimen to have no overall slope. The phase rises in the direction of the shift, so
    atoms, which draw the beam towards them, are peaks. If they are pits, add 180 to `rotation`.

    `flip` and `rotation` take a shift from the detector's axes to the scan's. First `flip` negates its row. Then it
    turns by `rotation` degrees, clockwise in a picture whose rows go down: at 90, a shift towards higher columns of
    the detector is one towards higher rows of the scan.

    `step` is the distance between scan positions, or one for rows and one for columns. The phase is in detector pixels
    times that unit. For radians, multiply it by 2 pi times the width of a pixel in the inverse unit.

    - The edges are free, not periodic. The difference between each two neighbours is fitted to the mean of their two
      shifts, by least squares, so a slope or a bowl comes back exactly.
    - A position whose centre of mass is NaN or infinite takes no part in the fit, and its phase is NaN. If such
      positions cut an image apart, the data cannot say how high the pieces are beside each other.
    - The mean of each image, over its other positions, is 0.
    """
    shifts = np.array(center_of_mass, dtype=np.float64)
    if shifts.ndim < 3 or len(shifts) != 2:
        raise ValueError(f"dpc_phase: needs centres of mass of shape (2, ..., rows, columns), not {shifts.shape}")
    steps = np.asarray(step, dtype=np.float64)
    if steps.shape not in ((), (2,)) or not (np.isfinite(steps) & (steps > 0)).all():
        raise ValueError(f"dpc_phase: the step must be one or two positive numbers, not {step}")
    if center is not None and (len(center) != 2 or not all(map(math.isfinite, center))):
        raise ValueError(f"dpc_phase: the centre must be a finite (row, column), not {tuple(center)}")
    if not math.isfinite(rotation):
        raise ValueError(f"dpc_phase: the rotation must be finite, not {rotation}")

    cosine, sine = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
    to_scan = np.array([[cosine, sine], [-sine, cosine]]) @ np.diag([-1.0 if flip else 1.0, 1.0])
    phase = np.full(shifts.shape[1:], np.nan)
    for index in np.ndindex(phase.shape[:-2]):
        image = shifts[:, *index]
        is_known = np.isfinite(image[0]) & np.isfinite(image[1])
        if is_known.any():
            origin = image[:, is_known].mean(axis=1) if center is None else np.asarray(center)
            gradient = np.tensordot(to_scan, np.where(is_known, image - origin[:, None, None], 0), axes=1)
            heights = _integrate(gradient, is_known, np.broadcast_to(steps, 2))
            phase[index] = np.where(is_known, heights - heights[is_known].mean(), np.nan)
    return phase


def _integrate(gradient: Floats, is_known: NDArray[np.bool_], steps: Floats) -> Floats:
    """Solves the normal equations of the fit by conjugate gradients.

    They are preconditioned with the solution for an image without holes, so such an image takes one iteration.
    """
    down, across = is_known[1:] & is_known[:-1], is_known[:, 1:] & is_known[:, :-1]

    def gather(downwards: Floats, sideways: Floats) -> Floats:
        """The transpose of taking slopes between known neighbours."""
        rows = np.diff(downwards * down, axis=0, prepend=0, append=0) / steps[0]
        columns = np.diff(sideways * across, axis=1, prepend=0, append=0) / steps[1]
        total: Floats = -(rows + columns)
        return total

    residual = gather((gradient[0, 1:] + gradient[0, :-1]) / 2, (gradient[1, :, 1:] + gradient[1, :, :-1]) / 2)
    enough = _TOLERANCE * np.linalg.norm(residual)
    heights, direction, previous = np.zeros(is_known.shape), np.zeros(is_known.shape), 1.0
    for _ in range(_MOST_ITERATIONS):
        if np.linalg.norm(residual) <= enough:
            break
        guess = _solve_poisson(residual, steps)
        agreement = float(np.vdot(residual, guess))
        direction = guess + agreement / previous * direction
        change = gather(np.diff(direction, axis=0) / steps[0], np.diff(direction, axis=1) / steps[1])
        length = agreement / float(np.vdot(direction, change))
        heights, residual, previous = heights + length * direction, residual - length * change, agreement
    return heights


def _solve_poisson(source: Floats, steps: Floats) -> Floats:
    """Inverts the negated five-point Laplacian with free edges. Mirrored, the image is periodic, and an FFT does it."""
    rows, columns = source.shape
    mirrored = np.pad(source, [(0, rows), (0, columns)], "symmetric")
    eigenvalues = np.add.outer(
        (2 * np.sin(np.pi * np.fft.fftfreq(2 * rows)) / steps[0]) ** 2,
        (2 * np.sin(np.pi * np.fft.rfftfreq(2 * columns)) / steps[1]) ** 2,
    )
    eigenvalues[0, 0] = np.inf
    return np.fft.irfft2(np.fft.rfft2(mirrored) / eigenvalues, mirrored.shape)[:rows, :columns]
