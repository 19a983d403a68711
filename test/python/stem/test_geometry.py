"""Masks, the beam and hot pixels."""

import math

import numpy as np
import pytest

from tegula import stem

SHAPE, CENTER, RADIUS = (96, 110), (45.3, 58.6), 9.4


def soft_disk(center=CENTER, radius=RADIUS, shape=SHAPE, rim=1.0):
    rows, columns = np.indices(shape)
    return np.clip((radius - np.hypot(rows - center[0], columns - center[1])) / rim + 0.5, 0, 1)


def with_bragg_disks(brightness, spacing, center=CENTER):
    """The beam with six disks around it, `spacing` radii away."""
    angles = 0.3 + np.arange(6) * np.pi / 3
    places = center + spacing * RADIUS * np.stack([np.sin(angles), np.cos(angles)], axis=1)
    return soft_disk(center) + brightness * sum(map(soft_disk, places))


def with_faults():
    pattern = soft_disk()
    pattern[5::13, 3::17] = 1e6
    pattern[:2, :2] = pattern[76:78, 10:12] = 1e6
    pattern[:, 62] = 0
    pattern[44, 55], pattern[9, 9], pattern[80, 80] = np.nan, np.inf, -np.inf
    return pattern


def assert_beam(pattern, center=CENTER, radius=RADIUS, within=0.15):
    beam = stem.find_beam(pattern)
    assert (*beam.center, beam.radius) == pytest.approx((*center, radius), abs=within)


def test_a_disk_has_its_rim():
    assert stem.disk((3, 4), (1, 2), 1).astype(int).tolist() == [[0, 0, 1, 0], [0, 1, 1, 1], [0, 0, 1, 0]]
    assert stem.disk((11, 11), (5, 5), 5).sum() == 81
    assert np.argwhere(stem.disk((3, 4), (2, 1), 0)).tolist() == [[2, 1]]
    assert np.argwhere(stem.disk((3, 4), (-1, 0.5), 1.2)).tolist() == [[0, 0], [0, 1]]


def test_a_disk_and_its_rings_cover_each_pixel_once():
    masks = [stem.disk(SHAPE, (40, 50), 5), stem.ring(SHAPE, (40, 50), 5, 13), stem.ring(SHAPE, (40, 50), 13, math.inf)]
    assert (np.sum(masks, axis=0) == 1).all()
    assert masks[0][43, 54] and masks[1][45, 62]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stem.disk((4, 4), (1, 1), -1), "radius must be 0 or more"),
        (lambda: stem.disk((4, 4), (1, 1), math.nan), "radius must be 0 or more"),
        (lambda: stem.disk((2, 2, 4, 4), (1, 1), 1), r"not \(2, 2, 4, 4\)"),
        (lambda: stem.disk((4, 4), (1, math.nan), 1), "finite"),
        (lambda: stem.ring((4, 4), (1, 1), 3, 2), "not 3 and 2"),
        (lambda: stem.find_beam(np.ones((2, 4, 4))), r"shape \(2, 4, 4\)"),
        (lambda: stem.find_beam(np.ones((0, 4))), r"shape \(0, 4\)"),
        (lambda: stem.find_beam(np.zeros((8, 8))), "flat pattern; every pixel is 0"),
        (lambda: stem.find_beam(np.full((8, 8), 7)), "flat pattern; every pixel is 7"),
        (lambda: stem.find_beam(np.full((8, 8), np.nan)), "no finite value"),
        (lambda: stem.find_hot_pixels(np.ones((4, 4)), -1), "threshold"),
        (lambda: stem.find_hot_pixels(np.ones((4, 4)), 1, rank=0), "rank"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


PATTERNS = {
    "plain": soft_disk,
    "blurred": lambda: soft_disk(rim=5),
    "big-endian counts": lambda: (60000 * soft_disk()).astype(">u2"),
    "faint": lambda: 1e-12 * soft_disk(),
    "hot and dead pixels": with_faults,
    "sloping background": lambda: soft_disk() - 5 + np.indices(SHAPE)[1] / 100,
    "halo": lambda: soft_disk() + 0.8 * soft_disk(radius=20, rim=40),
    "amorphous ring": lambda: soft_disk() + 0.2 * (soft_disk(radius=38, rim=3) - soft_disk(radius=33, rim=3)),
    "bright Bragg disks": lambda: with_bragg_disks(0.85, 2.3),
    "brighter Bragg disks": lambda: with_bragg_disks(1.6, 2.3),
    "touching Bragg disks": lambda: with_bragg_disks(0.7, 2),
    "overlapping Bragg disks": lambda: with_bragg_disks(0.3, 1.4),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_the_beam_is_found(name):
    assert_beam(PATTERNS[name]())


@pytest.mark.parametrize("center", [(3.2, 50.5), (0.0, 40.3), (60.4, 106.1), (5.5, 4.2)])
def test_the_edge_may_cut_the_beam(center):
    assert_beam(with_bragg_disks(0.5, 2.4, center), center, within=0.2)


@pytest.mark.parametrize(("center", "radius"), [((3.5, 3.5), 2.0), ((4.2, 3.1), 1.5), ((4.0, 4.0), 3.9)])
def test_the_beam_is_found_on_a_tiny_detector(center, radius):
    assert_beam(soft_disk(center, radius, (8, 8)), center, radius, within=0.25)


@pytest.mark.parametrize(("dose", "background", "within"), [(100, 10, 0.1), (3, 1, 0.4), (0.4, 0.003, 1)])
def test_the_beam_is_found_in_noise(rng, dose, background, within):
    assert_beam(rng.poisson(dose * soft_disk(radius=15) + background), radius=15, within=within)


@pytest.mark.parametrize("shape", [(1, 9), (3, 3), (40, 50)])
def test_a_beam_may_be_one_pixel(shape):
    pattern, center = np.ones(shape), (shape[0] // 2, shape[1] // 3)
    pattern[center] = 100
    assert_beam(pattern, center, math.pi**-0.5, within=1e-9)


@pytest.mark.parametrize("mean", [0.02, 0.3, 50])
@pytest.mark.parametrize("side", [32, 128])
def test_noise_has_no_beam(rng, mean, side):
    with pytest.raises(ValueError, match="no disk stands out"):
        stem.find_beam(rng.poisson(mean, (side, side)))


def test_hot_pixels_are_found_but_not_the_beam(rng):
    pattern = 1000 * soft_disk() + rng.uniform(0, 5, SHAPE)
    hot = [[0, 0], [20, 109], [45, 58], [95, 0]]
    pattern[*np.transpose(hot)] += 100
    pattern[20, 0] = np.nan
    assert np.argwhere(stem.find_hot_pixels(pattern, 50)).tolist() == sorted([*hot, [20, 0]])


def test_a_hot_pixel_must_exceed_the_threshold_and_a_pair_needs_a_rank():
    pattern = np.zeros((7, 7), np.uint8)
    pattern[3, 3] = 10
    assert not stem.find_hot_pixels(pattern, 10).any()
    pattern[3, 5] = 10
    assert not stem.find_hot_pixels(pattern, 9).any()
    assert np.argwhere(stem.find_hot_pixels(pattern, 9, rank=2)).tolist() == [[3, 3], [3, 5]]
    assert not stem.find_hot_pixels([[5]], 0).any()
