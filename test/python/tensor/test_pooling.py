"""Pools, patches, resampling and distances."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import check, check_gradient, through_torch

import tegula

rng = np.random.default_rng(0)
LINE, IMAGES, VOLUME = (rng.standard_normal(shape) for shape in [(2, 3, 8), (2, 2, 5, 6), (1, 2, 4, 4, 5)])
GRID = rng.uniform(-1.7, 1.7, (2, 3, 2, 2))
ROWS, OTHERS = rng.standard_normal((2, 5, 3))


def case(function, reference, x, *arguments, **options):
    return (
        lambda x: function(x, *arguments, **options),
        through_torch(lambda x: reference(x, *arguments, **options)),
        [x],
    )


def linear(x, size, align_corners=False):
    return tegula.interpolate(x, size, mode="linear", align_corners=align_corners)


def sampling(**options):
    options.setdefault("align_corners", False)
    return partial(tegula.grid_sample, **options), through_torch(partial(F.grid_sample, **options)), [IMAGES, GRID]


def distances(p):
    return partial(tegula.cdist, p=p), through_torch(partial(torch.cdist, p=p)), [ROWS, OTHERS[:4]]


def unfold(x, window, **options):
    return F.unfold(x, window, **options).reshape(2, 2, window, window, 3, 4)


def fold(x, size, **options):
    return F.fold(x.reshape(2, 8, 12), size, 2, **options)


OPS = {
    "max_pool": case(tegula.max_pool_with_indices, F.max_pool2d_with_indices, IMAGES, 3, stride=2, padding=1),
    "avg_pool": case(tegula.avg_pool, F.avg_pool2d, IMAGES, 3, stride=2, padding=1, count_include_pad=False),
    "adaptive_avg_pool": case(tegula.adaptive_avg_pool, F.adaptive_avg_pool1d, LINE, 3),
    "patches": case(tegula.patches, unfold, IMAGES, 2, stride=2, padding=1),
    "fold_patches": case(tegula.fold_patches, fold, rng.standard_normal((2, 2, 2, 2, 3, 4)), (4, 5)),
    "nearest": case(tegula.interpolate, F.interpolate, LINE, 13),
    "linear": case(linear, partial(F.interpolate, mode="linear"), LINE, 5),
    "grid_sample": sampling(),
    "cdist": distances(2),
    "pdist": case(tegula.pdist, F.pdist, ROWS),
}

VARIANTS = {
    "max_pool, tiled": case(tegula.max_pool, F.max_pool3d, VOLUME, 2),
    "max_pool, ceil": case(tegula.max_pool, F.max_pool1d, LINE, 3, stride=2, dilation=2, ceil_mode=True),
    "avg_pool, ceil": case(tegula.avg_pool, F.avg_pool1d, LINE, 3, stride=2, padding=1, ceil_mode=True),
    "avg_pool, divisor": (
        partial(tegula.avg_pool, window=2, divisor=3),
        through_torch(partial(F.avg_pool2d, kernel_size=2, divisor_override=3)),
        [IMAGES],
    ),
    "equal bins": case(tegula.adaptive_avg_pool, F.adaptive_avg_pool2d, IMAGES, (1, 2)),
    "more bins than places": case(tegula.adaptive_avg_pool, F.adaptive_avg_pool2d, IMAGES, (7, 4)),
    "bilinear": case(linear, partial(F.interpolate, mode="bilinear"), IMAGES, (8, 3), align_corners=True),
    "nearest at the border": sampling(mode="nearest", padding_mode="border"),
    "bicubic in a mirror": sampling(mode="bicubic", padding_mode="reflection", align_corners=True),
    **{f"cdist, p = {p}": distances(p) for p in (0, 1, 1.5, np.inf)},
}


@pytest.mark.parametrize("name", OPS)
def test_ops(name, on):
    function, reference, operands = OPS[name]
    check(function, reference, *operands, device=on, layouts=on == "cpu")
    check_gradient(function, *operands, device=on)


@pytest.mark.parametrize("name", VARIANTS)
def test_variants(name):
    function, reference, operands = VARIANTS[name]
    check(function, reference, *operands, layouts=False)
    check_gradient(function, *operands)


@pytest.mark.parametrize("name", OPS)
def test_an_empty_batch(name):
    function, _, operands = OPS[name]
    operands = [x[:0] for x in operands]
    results = function(*map(tegula.asarray, operands))
    assert all(result.tolist() == [] for result in (results if name == "max_pool" else [results]))
    check_gradient(function, *operands)


def test_ties_nan_and_infinity_in_a_max_pool():
    rows = np.array([[[1, 1, 0, 0, 0], [np.nan, np.nan, 9, -np.inf, -np.inf], [-np.inf] * 5]])
    function, reference, _ = case(tegula.max_pool_with_indices, F.max_pool1d_with_indices, rows, 3, stride=2, padding=1)
    check(function, reference, rows, layouts=False)
    x = tegula.asarray(rows[:, :1], requires_grad=True)
    assert tegula.grad(tegula.sum(function(x)[0]), x).tolist() == [[[1, 1, 0, 1, 0]]]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16])
def test_padding_never_wins_a_max_pool(dtype):
    x = np.array([-128, -100, 3]).astype(dtype)
    check(lambda x: tegula.max_pool(x, (2,), padding=1), lambda x: np.array([x[0], x[1:].max()]), x, layouts=False)


def test_an_infinity_stays_in_its_own_bins():
    function, reference, _ = OPS["adaptive_avg_pool"]
    check(function, reference, np.where(np.arange(8) == 0, np.inf, LINE), layouts=False)


def test_a_distance_of_zero_has_no_gradient():
    x = tegula.asarray(np.ones((3, 2)), requires_grad=True)
    assert tegula.grad(tegula.sum(tegula.pdist(x)), x).tolist() == [[0, 0]] * 3


def test_every_pair_is_found():
    x = np.arange(700.0)[:, None] ** 2
    check(tegula.pdist, through_torch(F.pdist), x, layouts=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: tegula.max_pool(x, 7), "does not fit"),
        (lambda x: tegula.max_pool(x, (1,) * 5), "has more axes"),
        (lambda x: tegula.max_pool(x, 2, padding=2), "more than half"),
        (lambda x: tegula.max_pool(x[0, 0], 2), "give a tuple"),
        (lambda x: tegula.avg_pool(x, 0), "`window` must be from 1"),
        (lambda x: tegula.avg_pool(x, 2, divisor=0), "cannot be 0"),
        (lambda x: tegula.adaptive_avg_pool(x[..., :0], 2), "no elements"),
        (lambda x: tegula.fold_patches(x, (9, 9)), r"has \[8, 8\] patches"),
        (lambda x: tegula.fold_patches(x, (9, 9, 9)), "need 6 axes"),
        (lambda x: tegula.interpolate(x, 2**40), "at most"),
        (lambda x: tegula.interpolate(x, 2, mode="area"), "`mode` must"),
        (lambda x: tegula.interpolate(x, 2, align_corners=True), "needs the mode"),
        (lambda x: tegula.interpolate(x, 2, scales=(1, 0)), "a positive number"),
        (lambda x: tegula.grid_sample(x, x), "cannot sample"),
        (lambda x: tegula.grid_sample(x, x[..., :2], padding_mode="wrap"), "`padding_mode` must"),
        (lambda x: tegula.cdist(x, x[..., :2]), "rows of one length"),
        (lambda x: tegula.cdist(x, x, -1), "cannot be -1"),
        (tegula.pdist, "needs a matrix"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(tegula.asarray(IMAGES))
