"""Simulates a 4D-STEM scan of a crystal, saves it, and analyses the file. The pictures show its atoms.

    python examples/stem/crystal.py [FOLDER]

The crystal is one layer of strontium titanate, thin enough that it only shifts the phase of the wave. One strontium
atom is missing. The dark field shows the heavy atoms, and the phase shows the oxygen between them too.
"""

import argparse
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tegula import stem

# Lengths are in steps of the scan, which is 0.24 angstrom. The wave is sampled at half a step.
CELL = 16
SCAN = 48
SAMPLES = 2

# The detector's side and the radius of the beam on it, in pixels, and the electrons in a frame.
DETECTOR = 64
APERTURE = 10.3
DOSE = 100_000

# Each element's places in the cell, and the phase at its centre in radians.
ELEMENTS = {"Sr": ([(4, 4)], 1.0), "Ti": ([(12, 12)], 0.7), "O": ([(4, 12), (12, 4)], 0.3)}
VACANCY = (20, 20)
ATOM_WIDTH = 1.0


def atoms() -> dict[tuple[int, int], str]:
    """The element at each (row, column) of the scan that has an atom."""
    found = {
        (top + row, left + column): element
        for top, left in product(range(0, SCAN, CELL), repeat=2)
        for element, (places, _) in ELEMENTS.items()
        for row, column in places
    }
    del found[VACANCY]
    return found


def crystal_phase() -> NDArray[np.float64]:
    """A Gaussian for each atom. The crystal repeats beyond the scan."""
    phase, places = np.zeros((SCAN * SAMPLES,) * 2), np.arange(SCAN * SAMPLES) / SAMPLES
    for place, element in atoms().items():
        row, column = (np.exp(-0.5 * (((places - at + SCAN / 2) % SCAN - SCAN / 2) / ATOM_WIDTH) ** 2) for at in place)
        phase += ELEMENTS[element][1] * np.outer(row, column)
    return phase


def simulate() -> NDArray[np.uint16]:
    """The counts, `(scan rows, scan columns, detector rows, detector columns)`."""
    middle = DETECTOR // 2
    distances = np.hypot(*(np.indices((DETECTOR, DETECTOR)) - middle))
    aperture = np.clip(APERTURE - distances + 0.5, 0, 1) ** 0.5
    probe = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(aperture))) * np.sqrt(DOSE / np.sum(aperture**2))
    transmission = np.pad(np.exp(1j * crystal_phase()), middle, "wrap")
    under_probe = np.lib.stride_tricks.sliding_window_view(transmission, probe.shape)[:-1:SAMPLES, :-1:SAMPLES]
    random = np.random.default_rng(0)
    data = np.empty((SCAN, SCAN, DETECTOR, DETECTOR), np.uint16)
    for row, specimen in enumerate(under_probe):
        data[row] = random.poisson(np.abs(np.fft.fftshift(np.fft.fft2(probe * specimen), axes=(1, 2))) ** 2)
    return data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("crystal-results"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "crystal.npy"
    np.save(path, simulate())

    # The command `tegula-stem` writes the pictures.
    if subprocess.run([sys.executable, "-m", "tegula.stem", path, "--output", folder], check=False).returncode:
        sys.exit(1)

    # The library does the same, and more. Analyses that are asked for together share one pass over the file.
    data = stem.open(path)
    beam = stem.find_beam(stem.mean_pattern(data))
    ring = stem.ring(data.shape[-2:], beam.center, 1.25 * beam.radius, 3 * beam.radius)
    dark_field, center_of_mass = stem.run(data, stem.VirtualImages(ring), stem.CenterOfMass())
    # A pixel of the detector is one cycle over the width of the probe's window.
    phase = stem.dpc_phase(center_of_mass) * 2 * np.pi / (DETECTOR / SAMPLES)
    phase -= np.median(phase)

    print(f"\n{'site':8}{'atoms':>6}{'dark field, electrons':>24}{'phase, radians':>17}")
    sites = {element: [place for place, found in atoms().items() if found == element] for element in ELEMENTS}
    for name, places in (sites | {"vacancy": [VACANCY]}).items():
        at = tuple(np.transpose(places))
        print(f"{name:8}{len(places):6}{dark_field[at].mean():24.0f}{phase[at].mean():17.2f}")


if __name__ == "__main__":
    main()
