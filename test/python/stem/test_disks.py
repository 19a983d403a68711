"""Bragg disks: those that were planted, and the same steps in SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from tegula import stem
from tegula.stem import _run


def spot(shape, center, radius=4.0):
    rows, columns = np.indices(shape)
    return 1 / (1 + np.exp(np.minimum(2 * (np.hypot(rows - center[0], columns - center[1]) - radius), 50)))


def places(disks):
    return np.stack([disks["row"], disks["column"]], -1)


@pytest.mark.parametrize(
    ("where", "shape", "scan"), [("cpu", (96, 96), (3, 4)), ("cpu", (75, 83), (5,)), ("sim", (64, 64), (2,))]
)
def test_planted_disks_are_found_within_a_tenth_of_a_pixel(rng, monkeypatch, where, shape, scan):
    monkeypatch.setattr(_run, "PART_BYTES", 30_000)
    lattice = np.array([(32, 32), (14, 16), (50, 14), (15, 49), (48, 50)])
    planted = lattice + rng.uniform(-2, 2, (*scan, 5, 2))
    data = np.zeros((*scan, *shape))
    for index in np.ndindex(scan):
        data[index] = sum(
            height * spot(shape, at) for height, at in zip((9000, 5000, 3000, 2000, 1000), planted[index], strict=True)
        )
    disks = stem.find_disks(
        rng.poisson(data + 1).astype("u2"), spot(shape, (30.3, 33.6)), min_relative=0.02, device=where
    )
    assert (disks.counts == 5).all()
    for index in np.ndindex(scan):
        assert np.hypot(*(places(disks[index]) - planted[index]).T).max() < 0.1


def reference(frame, template, power, sigma, edge, spacing, relative, most):
    spectrum = np.fft.fft2(frame) * np.conj(np.fft.fft2(template))
    correlation = np.fft.ifft2(np.abs(spectrum) ** power * np.exp(1j * np.angle(spectrum))).real
    smooth = ndimage.gaussian_filter(np.maximum(correlation, 0), sigma)
    is_peak = (smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > 0)
    peaks = sorted(np.argwhere(is_peak[edge:-edge, edge:-edge]) + edge, key=lambda at: -smooth[tuple(at)])
    kept = []
    for at in peaks:
        if smooth[tuple(at)] >= relative * smooth[tuple(peaks[0])] and all(
            np.hypot(*(at - k)) >= spacing for k in kept
        ):
            kept.append(at)
    return np.array(kept[:most]), np.array([smooth[tuple(at)] for at in kept[:most]])


@pytest.mark.parametrize(
    "settings",
    [(1.0, 2.0, 1, 0, 0, 1000), (0.5, 1.0, 5, 6, 0.5, 1000), (0.0, 0.0, 2, 3, 0.1, 7), (1.0, 0.7, 1, 0, 0, 1)],
)
def test_the_steps_are_those_of_the_manual(rng, settings):
    data, probe = rng.normal(size=(3, 40, 45)), rng.random((40, 45)) * spot((40, 45), (20, 20), 2)
    names = ("power", "sigma", "edge", "min_spacing", "min_relative", "max_disks")
    disks = stem.find_disks(data, probe, center=(20, 20), subpixel=False, **dict(zip(names, settings, strict=True)))
    for position, frame in enumerate(data):
        want, intensities = reference(frame, np.roll(probe / probe.sum(), (-20, -20), (0, 1)), *settings)
        assert np.array_equal(places(disks[position]), want)
        np.testing.assert_allclose(disks[position]["intensity"], intensities, atol=1e-4 * intensities[0])


def test_frames_with_no_disks():
    probe = spot((32, 32), (16, 16))
    data = np.stack([np.zeros((32, 32)), 100 * probe, np.full((32, 32), np.nan), probe])
    disks = stem.find_disks(data, probe, min_intensity=5)
    assert disks.counts.tolist() == [0, 1, 0, 0]
    assert len(disks[0]) == len(disks[-1]) == 0
    assert stem.find_disks(data, probe, edge=16).counts.tolist() == [0] * 4
    assert stem.find_disks(data[:0], probe).table.shape == (0,)
    for shape in ((1, 1), (2, 5), (5, 2)):
        assert stem.find_disks(np.ones((1, *shape)), np.ones(shape), center=(0, 0), min_spacing=0).counts.tolist() == [
            0
        ]


def test_a_template_of_zero_mean_ignores_a_background():
    probe = spot((64, 64), (32, 32))
    plain, raised = (
        stem.find_disks(spot((64, 64), (20.5, 41))[None] + level, probe, zero_mean=True)[0] for level in (0, 3)
    )
    assert len(plain) == len(raised) == 1
    np.testing.assert_allclose(raised.tolist(), plain.tolist(), atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"power": 2}, "`power` must be from 0 to 1"),
        ({"sigma": np.nan}, "`sigma` must be"),
        ({"edge": 0}, "`edge` must be"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        stem.find_disks(np.ones((1, 32, 32)), spot((32, 32), (16, 16)), **settings)
