"""The examples agree with NumPy in the code for each named processor. No tile or vector divides their sizes."""

import numpy as np
import processors
import pytest
import test_graphs
from buffers import cdiv, normal, out
from driver import ROOT
from scipy.special import softmax

EXAMPLES = ROOT / "examples"
KERNELS = {name: [EXAMPLES / f"{name}.mlir"] for name in ("add", "attention", "layer_norm", "matmul", "matmul_f16")}
KERNELS |= {
    "softmax": [EXAMPLES / "softmax.mlir"],
    "harris": [EXAMPLES / "graph/harris.mlir", "--schedule", EXAMPLES / "graph/harris.schedule"],
    "blur": [EXAMPLES / "graph/blur.mlir", "--autoschedule"],
}


@pytest.fixture(scope="module", params=processors.TARGETS)
def compare(request, tmp_path_factory):
    """Runs a kernel, and compares its one output."""
    code = processors.compile_for(request.param, tmp_path_factory.mktemp(request.param), KERNELS)

    def run(name, grid, inputs, output, *numbers, sizes=None):
        results = code.run(name, grid, *inputs, output.before, *numbers, sizes=sizes)
        output.compare(results[len(inputs)], name)

    return run


def test_add(compare, rng):
    x, y = normal(rng, 2, 2501)
    compare("add", [3], [x, y], out(x + y), 2501)


@pytest.mark.parametrize(("name", "dtype"), [("matmul", np.float32), ("matmul_f16", np.float16)])
def test_matmul(compare, rng, name, dtype):
    m, n, k = 131, 152, 72
    a, b = normal(rng, m, k, dtype=dtype), normal(rng, k, n, dtype=dtype)
    compare(name, [2, 2], [a, b], out(a.astype(float) @ b.astype(float), dtype), m, n, k)


def test_softmax(compare, rng):
    x = 5 * normal(rng, 7, 781)
    compare("softmax", [7], [x], out(softmax(x.astype(float), axis=1)), 781)


def test_layer_norm(compare, rng):
    x, (weight, bias) = normal(rng, 7, 781), normal(rng, 2, 781)
    want = (x - x.mean(1, float, keepdims=True)) / np.sqrt(x.var(1, float, keepdims=True) + 1e-5) * weight + bias
    compare("layer_norm", [7], [x, weight, bias], out(want), 781, 1e-5)


def test_attention(compare, rng):
    q, k, v = normal(rng, 3, 2, 77, 64)
    want = softmax(0.125 * q.astype(float) @ k.transpose(0, 2, 1), axis=2) @ v
    compare("attention", [cdiv(77, 64), 2], [q, k, v], out(want), 77, 0.125)


@pytest.mark.parametrize("example", [test_graphs.harris, test_graphs.blur])
def test_graph_on_cores_and_vectors(compare, example):
    [image], [want] = example(75, 301)
    compare(example.__name__, None, [image], out(want, tolerance=1e-3), sizes=[image.shape[-2:], want.shape])
