"""Traced functions, and the bundles that are made of them."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_dispatch import scaled

import tegula

ROOT = Path(__file__).parents[3]


def test_a_call_only_launches_and_keeps_the_weights_as_they_were(on, rng):
    calls, array = [], rng.standard_normal(4)
    w = tegula.asarray(array, device=on)
    traced = tegula.trace(lambda x: calls.append(x) or tegula.tanh(x * w) + 1, np.zeros((3, 4)), device=on)
    w += 1
    before = tegula.statistics()
    for x in rng.standard_normal((2, 3, 4)):
        np.testing.assert_allclose(np.asarray(traced(x)), np.tanh(x * array) + 1)
    assert (traced.launches, tegula.statistics()) == (1, (before.kernels, before.launches + 2))
    assert [repr(x).split(", dtype")[0] for x in calls] == ["Tensor(shape=(3, 4)"]


def test_a_step_of_training_can_be_traced(on):
    def step(w):
        w = tegula.asarray(w, requires_grad=True)
        loss = tegula.sum(w * w)
        return w - 0.25 * tegula.grad(loss, w), loss

    w = tegula.asarray([4.0, 8.0], device=on)
    w, loss = (traced := tegula.trace(step, w))(traced(w)[0])
    assert (w.tolist(), loss.item()) == ([1, 2], 20)


def test_what_a_trace_refuses():
    x = tegula.ones(2)
    pytest.raises(ValueError, tegula.trace, lambda x: x if tegula.any(x) else -x, x).match("no elements to read")
    pytest.raises(TypeError, tegula.trace, lambda x: {"x": x}, x).match("must return a tensor")
    pytest.raises(ZeroDivisionError, tegula.trace, lambda x: 1 / 0, x)
    traced = tegula.trace(lambda x: x, x)
    pytest.raises(ValueError, traced, tegula.ones(3)).match(r"was traced as float32\[2\] on cpu")
    pytest.raises(TypeError, traced).match("takes 1 tensors, not 0")


def test_an_export_runs_without_python(tmp_path, rng):
    x, w = rng.standard_normal((3, 4), np.float32), rng.standard_normal((4, 2), np.float32)
    tegula.export(lambda x: scaled(x @ w, 3.0) + 1, [x], tmp_path / "model.bundle")
    np.save(tmp_path / "x.npy", x)
    program = Path(os.environ.get("TEGULA_BIN", ROOT / "target/release")) / "tegula"
    subprocess.run([program, "run", "model.bundle", "--save", ".", "--", "x.npy"], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "output0.npy"), x @ w * 3 + 1, 1e-5, 1e-5)
    with pytest.raises(ValueError, match="nowhere"):
        tegula.export(tegula.exp, [x], tmp_path / "other.bundle", targets="nowhere")
