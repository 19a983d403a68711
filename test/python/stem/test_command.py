"""The command `tegula-stem`."""

import contextlib
import errno
import os
import pty
import signal
import subprocess
import sys
import termios
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tegula import stem
from tegula.stem._command import main

SCAN, SHAPE, CENTER, RADIUS = (6, 8), (32, 40), (14.3, 21.6), 6.2
PICTURES = ["bright_field.png", "center_of_mass.png", "dark_field.png", "mean_pattern.png", "phase.png"]
PIXELS = np.indices(SHAPE)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch, rng):
    """A scan in scan.npy, in the current folder. The position (2, 5) scatters, and (4, 1) deflects to the right."""
    monkeypatch.chdir(tmp_path)
    beam = 1000 * np.clip(RADIUS + 0.5 - np.hypot(PIXELS[0] - CENTER[0], PIXELS[1] - CENTER[1]), 0, 1)
    expected = np.tile(beam + 2, (*SCAN, 1, 1))
    expected[2, 5] = beam / 2 + 10
    expected[4, 1] = np.roll(beam, 1, axis=1) + 2
    data = rng.poisson(expected).astype(np.uint16)
    np.save("scan.npy", data)
    return data


def run(line):
    """Runs the command, and gives the arrays and the attributes that it wrote."""
    assert main([*line.split(), "-o", "out"]) == 0
    with h5py.File("out/results.h5") as file:
        return {name: item[()] for name, item in file.items() if isinstance(item, h5py.Dataset)} | dict(file.attrs)


def assert_results(results, data):
    center, radius = results["beam_center"], results["beam_radius"]
    distances, (inner, outer) = np.hypot(PIXELS[0] - center[0], PIXELS[1] - center[1]), results["ring"]
    data = data.astype(np.float64)
    assert_allclose(results["bright_field"], data[..., distances <= radius].sum(axis=-1), rtol=1e-5)
    assert_allclose(
        results["dark_field"], data[..., (inner < distances) & (distances <= outer)].sum(axis=-1), rtol=1e-4
    )
    with np.errstate(invalid="ignore"):
        center_of_mass = np.tensordot(PIXELS, data, ([1, 2], [-2, -1])) / data.sum(axis=(-2, -1))
    assert_allclose(results["center_of_mass"], center_of_mass, rtol=1e-5)
    assert_allclose(results["mean_pattern"], data.reshape(-1, *SHAPE).mean(axis=0), rtol=1e-4)


def picture(name, shape=SCAN):
    image = np.asarray(Image.open(f"out/{name}.png"))
    zoom = len(image) // shape[0]
    assert image.shape[:2] == (zoom * shape[0], zoom * shape[1])
    return image[::zoom, ::zoom]


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_it_finds_the_beam_and_writes_arrays_and_pictures(data):
    results = run("scan.npy")
    assert sorted(os.listdir("out")) == [*PICTURES, "results.h5"]
    assert (results["format"], results["format_version"]) == ("tegula-stem", 1)
    assert results["source"] == str(Path("scan.npy").absolute())
    assert (*results["beam_center"], results["beam_radius"]) == pytest.approx((*CENTER, RADIUS), abs=0.1)
    assert_results(results, data)
    assert_allclose(results["phase"], stem.dpc_phase(results["center_of_mass"]))
    assert np.argwhere(picture("bright_field") < 128).tolist() == [[2, 5]]
    assert np.argwhere(picture("dark_field") > 128).tolist() == [[2, 5]]
    red, green, blue = picture("center_of_mass")[4, 1]
    assert red == 255 and max(green, blue) < 20
    assert picture("mean_pattern", SHAPE)[14, 22].min() > 250


def test_as_a_program_it_names_its_folder_and_shows_no_bar_in_a_pipe():
    done = subprocess.run([sys.executable, "-m", "tegula.stem", "scan.npy"], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert done.stdout.startswith("data: 6x8 frames of 32x40 uint16\nbeam: row 14.")
    assert sorted(os.listdir("scan-results")) == [*PICTURES, "results.h5"]


@pytest.mark.parametrize("is_quiet", [False, True])
def test_a_terminal_shows_a_progress_bar(is_quiet):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "tegula.stem", "scan.npy", *["--quiet"] * is_quiet]
    subprocess.run(command, stdout=theirs, stderr=theirs, env=os.environ | {"TQDM_MININTERVAL": "0"}, check=True)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert shown == b"" if is_quiet else b"48/48" in shown


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_options_set_the_detectors(data, device):
    results = run(f"scan.npy --center 12,20.5 --radius 4 --ring 7,11 --rotation -30 --flip --device {device}")
    assert (*results["beam_center"], results["beam_radius"], *results["ring"]) == (12, 20.5, 4, 7, 11)
    assert (results["rotation"], results["flip"], results["device"]) == (-30, True, device)
    assert_results(results, data)
    assert_allclose(results["phase"], stem.dpc_phase(results["center_of_mass"], rotation=-30, flip=True))


def test_what_the_options_leave_of_the_beam_is_found():
    assert run("scan.npy --radius 3")["beam_center"] == pytest.approx(CENTER, abs=0.1)
    assert run("scan.npy --center 10,10")["beam_radius"] == pytest.approx(RADIUS, abs=0.1)


def test_the_beam_is_found_though_the_scan_starts_in_the_dark(data):
    series = np.zeros((60, *data.shape), data.dtype)
    series[50:] = data
    np.save("series.npy", series)
    assert run("series.npy")["beam_center"] == pytest.approx(CENTER, abs=0.1)


def test_raw_data(data):
    Path("scan.bin").write_bytes(bytes(10) + data.astype(">u2").tobytes())
    assert_results(run("scan.bin --scan-shape 6x8 --frame-shape 32x40 --dtype >u2 --offset 10"), data)


def test_one_of_several_datasets(data):
    with h5py.File("two.h5", "w") as file:
        file["first"], file["second"] = data, data[::-1]
    assert_results(run("two.h5 --dataset second"), data[::-1])


def test_a_list_of_frames_is_one_row(data, capsys):
    np.save("list.npy", frames := data.reshape(-1, *SHAPE))
    assert_results(run("list.npy"), frames)
    assert "--scan-shape" in capsys.readouterr().out
    assert picture("dark_field", (1, 48)).argmax() == 2 * 8 + 5


def test_a_series_is_laid_side_by_side_on_one_scale(data):
    np.save("series.npy", series := np.stack([data, 2 * data, 3 * data]))
    results = run("series.npy")
    assert_results(results, series)
    assert_allclose(results["phase"][2], results["phase"][0], atol=1e-6)
    sheet = picture("bright_field", (13, 17))
    assert [sheet[0, 0], sheet[0, 9], sheet[7, 0]] == pytest.approx([51, 153, 255], abs=6)


def test_empty_frames_and_frames_of_nan(data):
    data = data.astype(np.float32)
    data[0, 0], data[5, 7] = 0, np.nan
    np.save("holes.npy", data)
    results = run("holes.npy")
    assert results["beam_center"] == pytest.approx(CENTER, abs=0.1)
    assert_results(results, data)
    assert np.argwhere(np.isnan(results["phase"])).tolist() == [[0, 0], [5, 7]]
    assert not picture("center_of_mass")[0, 0].any()


def test_corrections_apply_to_the_beam_and_to_the_results(data):
    dark, gain, is_bad = 5000 * stem.disk(SHAPE, (8, 8), 5), 1 + (PIXELS[1] > 20), stem.disk(SHAPE, (25, 30), 0)
    np.save("scan.npy", (data / gain + dark + 999 * is_bad).astype(np.float32))
    np.save("dark.npy", np.stack([dark - 1, dark + 1]))
    Image.fromarray(gain.astype(np.float32)).save("gain.tif")
    np.save("bad.npy", is_bad)
    results = run("scan.npy --dark dark.npy --gain gain.tif --bad-pixels bad.npy")
    assert results["beam_center"] == pytest.approx(CENTER, abs=0.1)
    repaired = data.astype(np.float64)
    repaired[..., 25, 30] = (repaired[..., 24:27, 29:32].sum(axis=(2, 3)) - repaired[..., 25, 30]) / 8
    assert_results(results, repaired)
    with h5py.File("out/results.h5") as file:
        assert_array_equal(file["corrections/dark"], dark)


def test_a_name_need_not_be_utf8():
    os.rename("scan.npy", name := os.fsdecode(b"\xb5m.npy"))
    assert run(name)["source"].endswith(r"\xb5m.npy")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "required: FILE"),
        ("scan.npy --center 5", 2, "needs a row and a column"),
        ("scan.npy --radius nan", 2, "needs a number above 0"),
        ("scan.npy --ring 9,3", 2, "needs a smaller radius and a larger"),
        ("scan.npy --scan-shape 0x4", 2, "needs sizes above 0"),
        ("scan.npy --dtype word", 2, "needs a type of NumPy"),
        ("scan.npy --device tpu", 2, "invalid choice"),
        ("missing.npy", 1, "missing.npy: No such file"),
        ("short.npy", 1, "bytes"),
        ("text", 1, "pass --frame-shape and --dtype"),
        ("two.h5", 1, "choose one with --dataset: /first  (6, 8, 32, 40) of uint16; /second"),
        ("scan.npy --scan-shape 5x5", 1, "(6, 8), but --scan-shape gives (5, 5)"),
        ("image.npy", 1, "(4, 4)"),
        ("none.npy", 1, "has no frames"),
        ("flat.npy -o new/deep", 1, "give --center and --radius: there is no beam in a flat pattern"),
        ("scan.npy --center 500,500", 1, "the bright field is empty"),
        ("scan.npy --ring 90,99", 1, "the dark field is empty"),
        ("scan.npy --dark image.npy", 1, "--dark image.npy is (4, 4) of float64, but must be real numbers, (32, 40)"),
        ("scan.npy --gain missing.tif", 1, "cannot read --gain missing.tif: No such file"),
        ("scan.npy --gain text", 1, "cannot read --gain text"),
        ("scan.npy --gain nan.npy --center 9,9 --radius 3", 1, "finite"),
        ("scan.npy -o text", 1, "text is not a folder"),
        ("scan.npy -o text/below", 1, "cannot write in text/below"),
        ("scan.npy -o .", 1, "results.h5 is not a result of this command"),
        ("results.h5 --dataset first -o .", 1, "would replace the input"),
        ("two.h5 --dataset first -o .", 1, "would replace the input"),
    ],
)
def test_bad_input_gives_one_line_and_changes_no_file(data, capsys, line, status, message):
    Path("short.npy").write_bytes(Path("scan.npy").read_bytes()[:-100])
    Path("text").write_text("not data")
    arrays = {"image": np.ones((4, 4)), "flat": 0 * data, "none": data[:0], "nan": np.full(SHAPE, np.nan)}
    for name, array in arrays.items():
        np.save(name, array)
    with h5py.File("results.h5", "w") as file:
        file["first"] = file["second"] = data
    Path("two.h5").symlink_to("results.h5")
    before = files()
    with pytest.raises(SystemExit) as ending:
        sys.exit(main(line.split()))
    (error,) = capsys.readouterr().err.splitlines()
    assert error.startswith("error: ") and message in error
    assert ending.value.code == status
    assert files() == before


def test_a_missing_library_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert main(["scan.npy"]) == 1
    assert capsys.readouterr().err == "error: the command needs h5py: `pip install 'tegula[stem]'`\n"


def test_a_full_disk_leaves_the_earlier_results(monkeypatch, capsys):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run("scan.npy")
    before = files()
    monkeypatch.setattr(Image.Image, "save", fail)
    assert main(["scan.npy", "--radius", "2", "-o", "out"]) == 1
    assert "No space left" in capsys.readouterr().err
    assert files() == before


@pytest.mark.parametrize(("number", "said"), [(signal.SIGINT, "interrupted\n"), (signal.SIGTERM, "")])
def test_a_signal_in_the_pass_leaves_nothing(run_script, number, said):
    script = """
        import signal, sys
        from tegula import stem
        from tegula.stem._command import main

        def run(*arguments, run=stem.run, **options):
            return run(*arguments, **options | {"progress": lambda _: signal.raise_signal(int(sys.argv[1]))})

        stem.run = run
        sys.exit(main(["scan.npy"]))
    """
    done = run_script(script, int(number), check=False)
    assert (done.returncode, done.stderr) == (128 + number, said)
    assert sorted(os.listdir()) == ["scan.npy", "script.py"]
