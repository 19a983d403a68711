"""Finds bright disks in an image by their rims.

On the rim of a bright disk of radius r, the gradient points at the centre, which is r away. So `vote` lets each steep
pixel vote for the point r along its gradient, for a range of r, and the votes pile up at the centres of disks when r
is right. That gives circles to a pixel or two, and `fit_edge` makes one exact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float64]

_MOST_VOTERS = 20_000
_MOST_CIRCLES = 24
_RAYS = 180


class Circle(NamedTuple):
    row: float
    column: float
    radius: float


def shifted(image: Image, offsets: Sequence[tuple[int, int]], fill: float | None = None) -> Image:
    """The image as seen from each offset, along a new first axis. Beyond its edges is `fill`, or its mirror image."""
    reach = int(np.abs(offsets).max())
    padded = np.pad(image, reach, "reflect") if fill is None else np.pad(image, reach, constant_values=fill)
    rows, columns = image.shape
    return np.stack([padded[reach + row :, reach + column :][:rows, :columns] for row, column in offsets])


def blurred(image: Image, passes: int) -> Image:
    """Nearly a Gaussian blur, with a variance of half a square pixel for each pass."""
    for _ in range(passes):
        for offset in ((1, 0), (0, 1)):
            image = (shifted(image, [offset, (-offset[0], -offset[1])]).sum(axis=0) + 2 * image) / 4
    return image


def vote(image: Image) -> list[Circle]:
    """Roughly, the disk with the clearest rim, and then the others of its radius."""
    if min(image.shape) < 3:
        return []
    gradient = np.array(np.gradient(blurred(image, 1 if min(image.shape) < 32 else 3))).reshape(2, -1)
    steepness = np.hypot(*gradient)
    voters = np.flatnonzero(steepness > 0.05 * steepness.max())
    if not voters.size:
        return []
    voters = voters[np.argsort(steepness[voters])[-_MOST_VOTERS:]]
    places, weights = np.stack(np.unravel_index(voters, image.shape)), steepness[voters]
    directions = gradient[:, voters] / weights

    def tally(radius: float) -> Image:
        cell = _cell(radius)
        # One cell beyond each edge, for a centre that is on the edge.
        rows, columns = (int(size / cell) + 3 for size in image.shape)
        row, column = np.rint((places + radius * directions) / cell).astype(np.intp) + 1
        is_inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        votes = np.bincount((row * columns + column)[is_inside], weights[is_inside], rows * columns)
        return blurred(np.pad(votes.reshape(rows, columns).astype(np.float64), 1), 1)[1:-1, 1:-1]

    # Votes grow with the radius. As they are, a faint wide ring would beat the beam; over the radius, any speck would.
    radii = 1.08 ** np.arange(math.log(0.75 * max(image.shape), 1.08))
    radius = float(max(radii, key=lambda radius: tally(radius).max() / radius**0.65))
    votes, cell = tally(radius), _cell(radius)
    rows, columns = (np.indices(votes.shape) - 1) * cell
    circles: list[Circle] = []
    least = 0.2 * votes.max()
    while len(circles) < _MOST_CIRCLES and votes.max() > least:
        at = np.unravel_index(np.argmax(votes), votes.shape)
        circles.append(Circle(float(rows[at]), float(columns[at]), radius))
        votes[np.hypot(rows - rows[at], columns - columns[at]) <= max(0.7 * radius, 2)] = 0
    return circles


def fit_edge(image: Image, circle: Circle) -> Circle:
    """Moves a circle onto the steepest fall near it. Parts of the rim that stray, or are cut off, are left out."""
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    # How far the rim moves along each ray when the row, the column and the radius grow by one.
    slopes = np.stack([np.sin(angles), np.cos(angles), np.ones(_RAYS)], axis=1)
    for _ in range(12):
        offsets, strengths = _edges(image, circle, slopes[:, :2])
        if np.count_nonzero(strengths) < _RAYS // 8:
            break
        step = _robust_solution(slopes, offsets, strengths)
        circle = Circle(circle.row + float(step[0]), circle.column + float(step[1]), circle.radius + float(step[2]))
        circle = circle._replace(radius=max(circle.radius, 0.5))
        if np.abs(step).max() < 1e-3:
            break
    return circle


def _cell(radius: float) -> float:
    """The width of a cell of votes. An error in a gradient's direction misses the centre by more from further away."""
    return max(1.0, radius / 10)


def _edges(image: Image, circle: Circle, directions: Image) -> tuple[Image, Image]:
    """For each ray from the centre, how far outside the circle the image falls most steeply, and how steeply."""
    reach = max(2.5, 0.3 * circle.radius)
    distances = np.linspace(max(circle.radius - reach, 0), circle.radius + reach, max(41, int(4 * reach)))
    row, column = (circle[axis] + np.outer(directions[:, axis], distances) for axis in (0, 1))
    is_inside = (row >= 0) & (row <= image.shape[0] - 1) & (column >= 0) & (column <= image.shape[1] - 1)
    falls = np.where(is_inside[:, 1:] & is_inside[:, :-1], -np.diff(_interpolated(image, row, column)), 0)
    strengths = np.maximum(falls.max(axis=1), 0)

    # Only the run of steep samples around the steepest counts, since another disk's rim may cross the ray too.
    excess = np.maximum(falls - 0.25 * strengths[:, None], 0)
    runs = np.cumsum(excess == 0, axis=1)
    excess *= runs == np.take_along_axis(runs, falls.argmax(axis=1)[:, None], axis=1)
    totals = excess.sum(axis=1)
    edges = excess @ ((distances[1:] + distances[:-1]) / 2) / np.where(totals > 0, totals, 1)

    # A fall that the image's edge cuts short would seem nearer than it is. A tiny image may have no other kind.
    is_cut = (~is_inside & (np.abs(distances - edges[:, None]) < 1)).any(axis=1)
    if np.count_nonzero(strengths[~is_cut]) >= _RAYS // 4:
        strengths[is_cut] = 0
    return edges - circle.radius, strengths


def _interpolated(image: Image, row: Image, column: Image) -> Image:
    """Bilinear samples. Beyond an edge they are those of the edge."""
    row, column = np.clip(row, 0, image.shape[0] - 1), np.clip(column, 0, image.shape[1] - 1)
    top, left = (
        np.minimum(row.astype(np.intp), image.shape[0] - 2),
        np.minimum(column.astype(np.intp), image.shape[1] - 2),
    )
    upper, lower = (
        image[at, left] + (image[at, left + 1] - image[at, left]) * (column - left) for at in (top, top + 1)
    )
    samples: Image = upper + (lower - upper) * (row - top)
    return samples


def _robust_solution(slopes: Image, offsets: Image, strengths: Image) -> Image:
    """Least squares, reweighted until the rays that disagree with the rest count for next to nothing."""
    trust = np.minimum(strengths / np.quantile(strengths[strengths > 0], 0.75), 1)
    weights, solution = trust, np.zeros(3)
    for _ in range(8):
        solution = np.linalg.lstsq(slopes * weights[:, None], offsets * weights, rcond=1e-3)[0].astype(np.float64)
        errors = np.abs(offsets - slopes @ solution)
        weights = trust / (1 + (errors / max(3 * float(np.median(errors[trust > 0.3])), 0.5)) ** 2)
    return solution
