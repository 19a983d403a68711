"""The phase from centres of mass."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tegula import stem

ROWS, COLUMNS = np.indices((40, 53))

# Neither periodic nor level at its edges.
BOWL = 0.01 * (ROWS - 5) ** 2 - 0.02 * ROWS * COLUMNS + 0.3 * COLUMNS
BOWL_GRADIENT = np.stack([0.02 * (ROWS - 5) - 0.02 * COLUMNS, -0.02 * ROWS + 0.3])

ATOM = np.exp(-((ROWS - 17) ** 2 + (COLUMNS - 30) ** 2) / 32)
ATOM_GRADIENT = np.stack([17 - ROWS, 30 - COLUMNS]) * ATOM / 16


def level(phase):
    return phase - np.nanmean(phase)


def test_a_bowl_comes_back_exactly():
    center_of_mass = BOWL_GRADIENT + np.reshape([64, 70], (2, 1, 1))
    assert_allclose(stem.dpc_phase(center_of_mass, center=(64, 70)), level(BOWL), atol=1e-9)


def test_an_atom_is_a_peak_and_the_mean_shift_is_dropped():
    assert_allclose(stem.dpc_phase(ATOM_GRADIENT + 31.5), level(ATOM), atol=0.015)


def test_steps_scale_each_axis():
    assert_allclose(stem.dpc_phase(BOWL_GRADIENT, center=(0, 0), step=3), 3 * level(BOWL), atol=1e-9)
    gradient = BOWL_GRADIENT / np.reshape([2, 0.5], (2, 1, 1))
    assert_allclose(stem.dpc_phase(gradient, center=(0, 0), step=(2, 0.5)), level(BOWL), atol=1e-9)


@pytest.mark.parametrize(
    ("shift", "options", "slope"),
    [
        ((0, 1), {}, COLUMNS),
        ((0, 1), {"rotation": 90}, ROWS),
        ((1, 0), {"rotation": 90}, -COLUMNS),
        ((0, 2), {"rotation": -30}, 3**0.5 * COLUMNS - ROWS),
        ((1, 2), {"flip": True}, 2 * COLUMNS - ROWS),
        ((1, 0), {"flip": True, "rotation": 90}, COLUMNS),
    ],
)
def test_a_shift_is_flipped_and_then_turned_clockwise(shift, options, slope):
    center_of_mass = np.multiply.outer(shift, np.ones(ROWS.shape))
    assert_allclose(stem.dpc_phase(center_of_mass, center=(0, 0), **options), level(slope), atol=1e-9)


def test_unknown_positions_do_not_disturb_the_others():
    is_unknown = ((ROWS % 4 == 1) & (COLUMNS % 5 == 2)) | stem.disk(ROWS.shape, (20, 20), 8) | (ROWS > 36)
    gradient = np.where(is_unknown, np.nan, BOWL_GRADIENT)
    gradient[:, 20, 20] = np.inf, 1
    assert_allclose(stem.dpc_phase(gradient, center=(0, 0)), level(np.where(is_unknown, np.nan, BOWL)), atol=1e-5)


def test_pieces_that_are_cut_apart_are_each_right():
    phase = stem.dpc_phase(np.where(COLUMNS == 20, np.nan, BOWL_GRADIENT), center=(0, 0))
    for piece in (np.s_[:, :20], np.s_[:, 21:]):
        assert_allclose(level(phase[piece]), level(BOWL[piece]), atol=1e-5)


def test_noise_gives_the_least_squares_fit(rng):
    shifts, basis = rng.normal(size=(2, 5, 6)), np.eye(30).reshape(5, 6, 30)
    differences = np.concatenate([np.diff(basis, axis=axis).reshape(-1, 30) for axis in (0, 1)])
    means = np.concatenate([(shifts[0, 1:] + shifts[0, :-1]).flat, (shifts[1, :, 1:] + shifts[1, :, :-1]).flat]) / 2
    expected = np.linalg.lstsq(differences, means, rcond=None)[0].reshape(5, 6)
    assert_allclose(stem.dpc_phase(shifts, center=(0, 0)), expected, atol=1e-9)


def test_each_image_of_a_series_is_on_its_own():
    phase = stem.dpc_phase(np.stack([ATOM_GRADIENT + 5, ATOM_GRADIENT * np.nan, 9 - 2 * ATOM_GRADIENT], axis=1))
    alone = stem.dpc_phase(ATOM_GRADIENT)
    assert_allclose(phase, [alone, alone * np.nan, -2 * alone], atol=1e-9)


def test_the_smallest_scans():
    assert_allclose(stem.dpc_phase(np.ones((2, 1, 3)), center=(0, 0)), [[-1, 0, 1]], atol=1e-12)
    assert stem.dpc_phase(np.ones((2, 1, 1))).tolist() == [[0]]
    assert not stem.dpc_phase(np.ones((2, 4, 4))).any()
    assert stem.dpc_phase(np.ones((2, 0, 4))).shape == (0, 4)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((4, 4, 2), {}, r"not \(4, 4, 2\)"),
        ((2, 4), {}, r"not \(2, 4\)"),
        ((2, 4, 4), {"step": 0}, "step"),
        ((2, 4, 4), {"step": (1, 2, 3)}, "step"),
        ((2, 4, 4), {"center": (1, np.nan)}, "centre"),
        ((2, 4, 4), {"rotation": np.inf}, "rotation"),
    ],
)
def test_bad_arguments_are_refused(shape, options, message):
    with pytest.raises(ValueError, match=message):
        stem.dpc_phase(np.ones(shape), **options)
