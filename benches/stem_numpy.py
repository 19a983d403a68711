"""NumPy's side of stem.py. It converts a few frames at a time, so that they stay in the cache, and uses BLAS."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import stem_cases as cases
from stem_cases import Array, Timing, Way

BLOCK = 8
MOMENTS = np.stack([cases.ROWS, cases.COLUMNS, np.ones(cases.SHAPE)])
NEIGHBOURS = [(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column]


def blocks(data: Array) -> Iterator[Array]:
    frames = data.reshape(-1, *cases.SHAPE)
    return (frames[start : start + BLOCK] for start in range(0, len(frames), BLOCK))


def by_block(function: Callable[[Array], Array], data: Array) -> Array:
    results = np.concatenate([function(block) for block in blocks(data)])
    return results.reshape(*data.shape[:2], *results.shape[1:])


def masked(mask: Array, data: Array) -> Array:
    """Reads only the box around the mask."""
    box = tuple(slice(at.min(), at.max() + 1) for at in mask.nonzero())
    weights = mask[box].astype(np.float32).ravel()
    return by_block(lambda block: block[:, *box].astype(np.float32).reshape(len(block), -1) @ weights, data)


def weighted(masks: Array, data: Array) -> Array:
    weights = masks.astype(np.float32).reshape(len(masks), -1).T
    return by_block(lambda block: block.astype(np.float32).reshape(len(block), -1) @ weights, data)


def center_of_mass(data: Array) -> Array:
    sums = weighted(MOMENTS, data)
    return sums[..., :2] / sums[..., 2:]


def mean(data: Array) -> Array:
    return np.asarray(np.mean([row.sum(axis=0, dtype=np.uint32) / len(row) for row in data], axis=0))


def variance(data: Array) -> Array:
    middle, total = mean(data).astype(np.float32), np.zeros(cases.SHAPE)
    for block in blocks(data):
        deviations = block - middle
        total += np.einsum("fij,fij->ij", deviations, deviations)
    return total / data[..., 0, 0].size


def radial(data: Array) -> Array:
    bins = cases.DISTANCES.astype(np.intp).ravel()
    counts = np.bincount(bins)[: cases.BINS]
    order, starts = np.argsort(bins, kind="stable")[: counts.sum()], np.cumsum(counts) - counts

    def profiles(block: Array) -> Array:
        return np.asarray(np.add.reduceat(block.reshape(len(block), -1).take(order, 1), starts, 1, np.uint32) / counts)

    return by_block(profiles, data)


def binned(frames: Array) -> Array:
    rows = frames.reshape(len(frames), -1, cases.BINNING, cases.SHAPE[1]).sum(axis=2, dtype=np.uint32)
    return np.asarray(sum(rows[..., start :: cases.BINNING] for start in range(cases.BINNING)))


def corrected(data: Array) -> Array:
    """No bad pixel is at an edge or beside another."""
    result, (rows, columns) = np.empty(data.shape, np.float32), cases.BAD_PIXELS.nonzero()
    for block, frames in zip(blocks(data), blocks(result), strict=True):
        np.multiply(np.subtract(block, cases.DARK, out=frames), cases.GAIN, out=frames)
        frames[:, rows, columns] = sum(frames[:, rows + down, columns + across] for down, across in NEIGHBOURS) / 8
    return result


def disks(data: Array) -> Array:
    """The blur is part of the kernel, which is the same away from the edges. No two peaks are near each other."""
    down, across = np.fft.fftfreq(cases.SHAPE[0])[:, None], np.fft.rfftfreq(cases.SHAPE[1])
    shift = np.exp(-2j * np.pi * (down * cases.CENTER[0] + across * cases.CENTER[1]))
    blur = np.exp(-2 * (np.pi * cases.SIGMA) ** 2 * (down**2 + across**2))
    kernel = (np.fft.rfft2(cases.PROBE / cases.PROBE.sum()).conj() * shift * blur).astype(np.complex64)

    def peaks(frame: Array) -> Sequence[Array]:
        image = np.fft.irfft2(np.fft.rfft2(frame.astype(np.float32)) * kernel)
        inner = image[cases.EDGE : -cases.EDGE, cases.EDGE : -cases.EDGE]
        rows, columns = (at + cases.EDGE for at in np.nonzero(inner >= cases.MIN_RELATIVE * inner.max()))
        for row, column in NEIGHBOURS:
            is_higher = image[rows, columns] > image[rows + row, columns + column]
            rows, columns = rows[is_higher], columns[is_higher]
        top = image[rows, columns]
        up, below, left, right = (
            image[rows + row, columns + column] for row, column in [(-1, 0), (1, 0), (0, -1), (0, 1)]
        )
        return (
            rows + (below - up) / (4 * top - 2 * (below + up)),
            columns + (right - left) / (4 * top - 2 * (right + left)),
            top,
        )

    return cases.padded(map(peaks, data.reshape(-1, *cases.SHAPE)), data.shape[:2])[0]


def together(data: Array) -> list[Array]:
    sums = weighted(np.stack([cases.DISK, cases.RING, *MOMENTS]), data)
    return [sums[..., :2], sums[..., 2:4] / sums[..., 4:], mean(data)]


WAYS = {
    "disk": Way(partial(masked, cases.DISK)),
    "ring": Way(partial(masked, cases.RING)),
    "masks": Way(partial(weighted, cases.MASKS)),
    "center_of_mass": Way(center_of_mass),
    "mean": Way(mean),
    "max": Way(lambda data: data.max(axis=(0, 1))),
    "variance": Way(variance),
    "radial": Way(radial),
    "binning": Way(partial(by_block, binned)),
    "correction": Way(corrected, share=4),
    "disks": Way(disks, share=16),
    "together": Way(together, list),
}


def side(path: Path, names: Sequence[str]) -> dict[str, Timing]:
    data = np.load(path)
    return {name: cases.measure(WAYS[name], data) for name in names}


if __name__ == "__main__":
    cases.serve(side)
