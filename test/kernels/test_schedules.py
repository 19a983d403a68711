"""Finding, saving, replaying and tuning schedules from the command line."""

import re
import subprocess

import numpy as np
import pytest
from driver import BINARIES, ROOT

BLUR = ROOT / "examples" / "graph" / "blur.mlir"


def blurred(image):
    padded = np.pad(image, 1, mode="edge")
    rows = (padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]) / 3
    return (rows[:-2] + rows[1:-1] + rows[2:]) / 3


@pytest.fixture
def tegula(tmp_path):
    """Runs `tegula` on the blur, in a folder that has its arguments, and checks the result if there is one."""

    def run(command, *flags, shape=(150, 333), status=0):
        image = np.random.default_rng(0).random(shape, dtype=np.float32)
        np.save(tmp_path / "in.npy", image)
        np.save(tmp_path / "out.npy", np.zeros_like(image))
        line = [BINARIES / "tegula", command, BLUR, *flags, "--save", "saved", "--", "in.npy", "out.npy"]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        if status == 0:
            np.testing.assert_allclose(np.load(tmp_path / "saved" / "arg1.npy"), blurred(image), rtol=1e-5)
        return done

    return run


def test_a_saved_schedule_replays_at_any_size(tegula, tmp_path):
    tegula("run", "--autoschedule", "--threads", "4", "--save-schedule", "found")
    found = (tmp_path / "found").read_text()
    assert "\nparallelize " in found and "\nvectorize " in found
    for shape, device in [((1, 1), "cpu"), ((37, 1029), "cpu"), ((5, 19), "interp")]:
        tegula("run", "--schedule", "found", "--save-schedule", "again", "--device", device, shape=shape)
        assert (tmp_path / "again").read_text() == found


def test_the_arguments_are_the_estimates(tegula, tmp_path):
    tegula("run", "--autoschedule", "--threads", "4", "--save-schedule", "small", shape=(8, 16))
    tegula("run", "--autoschedule", "--threads", "1", "--save-schedule", "alone")
    assert "parallelize" not in (tmp_path / "small").read_text() + (tmp_path / "alone").read_text()


def test_the_schedule_in_the_manual_is_right(tegula, tmp_path):
    (tmp_path / "manual").write_text((ROOT / "docs" / "schedules.md").read_text().split("```text\n")[1].split("```")[0])
    tegula("run", "--schedule", "manual")


@pytest.mark.parametrize("search", ["random", "exhaustive"])
def test_the_other_searches_are_right(tegula, search):
    tegula("run", "--search", search, shape=(40, 70))


def test_tune_writes_the_fastest_that_it_timed(tegula, tmp_path):
    said = tegula("tune", "--candidates", "3", "--budget", "600", "--verbose", "-o", "best").stderr
    trials = re.findall(r"^\d: (.*) \(predicted [\d.]+ ms\): (?:took|dropped at) ([\d.]+) ms(.*)$", said, re.MULTILINE)
    assert "tried all 3 candidates" in said and "wrong" not in said
    written = [line for line in (tmp_path / "best").read_text().splitlines()[3:] if not line.startswith("#")]
    times = {steps: float(time) for steps, time, final in trials if final} or {trials[0][0]: float(trials[0][1])}
    assert times["; ".join(written)] <= 1.02 * min(times.values())
    tegula("run", "--schedule", "best")


def test_tune_with_no_budget_times_one(tegula):
    done = tegula("tune", "--budget", "0")
    assert "tried 1 candidate, as many as `--budget` allows" in done.stderr and done.stdout.startswith("version 1\n")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", "--schedule", "missing"], 1, "cannot read `missing`"),
        (["run", "--schedule", "missing", "--autoschedule"], 2, "cannot be used with"),
        (["run", "--save-schedule", "s"], 2, "needs `--autoschedule` or `--schedule`"),
        (["tune", "--device", "interp"], 2, "say nothing of a machine"),
        (["tune", "--budget=-1"], 2, "not a number of seconds"),
    ],
)
def test_wrong_flags_are_refused(tegula, words, status, message):
    assert message in tegula(*words, status=status).stderr
