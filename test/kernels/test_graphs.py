"""Each program of examples/graph agrees with NumPy: as a graph, with no schedule, and with each of its schedules."""

import numpy as np
import pytest
from driver import ROOT, launch
from numpy.lib.stride_tricks import sliding_window_view

EXAMPLES = ROOT / "examples" / "graph"


def uniform(*shape):
    return np.random.default_rng(shape).uniform(0.1, 1, shape).astype(np.float32)


def correlate(image, kernel):
    return np.einsum("yxij,ij->yx", sliding_window_view(image, np.shape(kernel)), kernel)


def gray(image):
    return np.einsum("cyx,c->yx", image, [0.299, 0.587, 0.114])


def blur(h, w):
    image = uniform(h, w)
    return [image], [correlate(np.pad(image, 1, "edge"), np.full((3, 3), 1 / 9))]


def unsharp(h, w):
    image, taps = uniform(3, h, w), [0.0366, 0.1113, 0.2167, 0.2707, 0.2167, 0.1113, 0.0366]
    soft = correlate(np.pad(gray(image), 3, "edge"), np.outer(taps, taps))
    return [image], [image * (2 - soft / gray(image))]


def harris(h, w):
    image, sobel = uniform(3, h + 4, w + 4), np.outer([1, 2, 1], [-1, 0, 1]) / 12
    ix, iy = correlate(gray(image), sobel), correlate(gray(image), sobel.T)
    xx, yy, xy = (correlate(product, np.ones((3, 3))) for product in (ix * ix, iy * iy, ix * iy))
    return [image], [xx * yy - xy * xy - 0.04 * (xx + yy) ** 2]


def convolution(h, w):
    images, weights, bias = uniform(2, h % 7 + 2, w % 23 + 2, 5), uniform(3, 3, 5, 19) - 0.55, uniform(19)
    sums = np.einsum("nyxkij,ijkc->nyxc", sliding_window_view(images, (3, 3), (1, 2)), weights)
    return [images, weights, bias], [np.maximum(sums + bias, 0)]


def center_of_mass(h, w):
    data = uniform(3, 2, h, w)
    return [data], [(data * places).sum((2, 3), float) / data.sum((2, 3), float) for places in np.indices((h, w))]


def virtual_image(h, w):
    data, mask = (uniform(3, 2, h, w) * 65535).astype(np.uint16), uniform(h, w)
    return [data, mask], [np.einsum("yxrc,rc->yx", data.astype(float), mask)]


@pytest.mark.parametrize("example", [blur, unsharp, harris, convolution, center_of_mass, virtual_image])
@pytest.mark.parametrize("way", ["interp", "unscheduled", "by hand", "by hand on interp", "automatic"])
def test_example(example, way):
    name = example.__name__
    by_hand = ["--schedule", EXAMPLES / f"{name}.schedule"]
    flags = {
        "interp": ["--device", "interp"],
        "unscheduled": [],
        "by hand": by_hand,
        "by hand on interp": [*by_hand, "--device", "interp"],
        "automatic": ["--autoschedule"],
    }[way]
    # One size is below every tile and vector, and no tile divides the other.
    for size in [(1, 1), (9, 21) if "interp" in way else (75, 301)]:
        inputs, expected = example(*size)
        outputs = [np.full(result.shape, np.nan, np.float32) for result in expected]
        run = launch(EXAMPLES / f"{name}.mlir", [1], [*inputs, *outputs], *flags)
        for position, result in enumerate(expected, len(inputs)):
            np.testing.assert_allclose(run.buffers[position], result, rtol=0, atol=1e-4 * np.abs(result).max())
