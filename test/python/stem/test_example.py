"""The simulated crystal shows its atoms."""

import runpy
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

EXAMPLE = Path(__file__).parents[3] / "examples/stem/crystal.py"


@pytest.fixture(scope="module")
def crystal():
    return runpy.run_path(str(EXAMPLE))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crystal")
    (folder / "printed").write_bytes(subprocess.check_output([sys.executable, EXAMPLE], cwd=folder))
    return folder / "crystal-results"


def peaks(image, least):
    """The local maxima that are at least this share of the way from the median to the top."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(image, 2, "edge"), (5, 5)).max(axis=(2, 3))
    is_high = image - np.median(image) > least * (image.max() - np.median(image))
    return set(map(tuple, np.argwhere((image == around) & is_high).tolist()))


def test_the_pictures_show_each_atom_in_its_place(crystal, folder):
    def picture(name):
        image = np.asarray(Image.open(folder / f"{name}.png"), float)
        zoom = len(image) // crystal["SCAN"]
        return image[::zoom, ::zoom]

    atoms = crystal["atoms"]()
    heavy = {place for place, element in atoms.items() if element != "O"}
    assert peaks(picture("phase"), 0.1) == set(atoms)
    assert peaks(picture("dark_field"), 0.3) == heavy
    assert all(picture("bright_field")[place] < np.median(picture("bright_field")) - 40 for place in heavy)


def test_the_phase_is_the_crystals_as_the_probe_blurs_it(crystal, folder):
    with h5py.File(folder / "results.h5") as results:
        assert results.attrs["beam_center"] == pytest.approx([32, 32], abs=0.05)
        assert results.attrs["beam_radius"] == pytest.approx(crystal["APERTURE"], abs=0.1)
        phase = results["phase"][()] * 2 * np.pi / 32
    aperture = np.clip(crystal["APERTURE"] + 0.5 - np.hypot(*(np.indices((64, 64)) - 32)), 0, 1) ** 0.5
    probe = np.fft.fftshift(np.abs(np.fft.ifft2(aperture)) ** 2)
    blur = np.fft.fft2(np.fft.ifftshift(np.pad(probe / probe.sum(), 16)))
    expected = np.fft.ifft2(np.fft.fft2(crystal["crystal_phase"]()) * blur).real[::2, ::2]
    assert np.corrcoef(phase.ravel(), expected.ravel())[0, 1] > 0.99
    assert np.ptp(phase) == pytest.approx(np.ptp(expected), rel=0.15)


def test_the_table_tells_the_elements_apart(folder):
    rows = [line.split() for line in (folder.parent / "printed").read_text().splitlines()[-4:]]
    assert [row[0] for row in rows] == ["Sr", "Ti", "O", "vacancy"]
    for column in (2, 3):
        assert (np.diff([float(row[column]) for row in rows]) < 0).all()
