"""Linear layers, convolutions, normalisation and attention."""

from functools import partial

import numpy as np
import pytest
import torch.nn.functional as F
from cases import check, check_gradient, through_torch

import tegula


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape) for shape in shapes]


def layer(function, reference, *shapes, **options):
    return partial(function, **options), through_torch(partial(reference, **options)), normal(*shapes)


def norm(function, reference, *shapes):
    return function, through_torch(reference), normal(*shapes)


def attention(*shapes, **options):
    reference = partial(F.scaled_dot_product_attention, enable_gqa=True)
    return layer(tegula.attention, reference, *shapes, **options)


def by_statistics(batch_norm):
    return lambda x, mean, deviation, *affine: batch_norm(x, mean, deviation * deviation, *affine)


LAYERS = {
    "linear": layer(tegula.linear, F.linear, (3, 4), (5, 4), 5),
    "conv": layer(tegula.conv, F.conv2d, (2, 3, 5, 4), (2, 3, 3, 2), 2, stride=(2, 1), padding=1),
    "conv_transpose": layer(
        tegula.conv_transpose, F.conv_transpose1d, (2, 2, 4), (2, 3, 3), 3, stride=2, padding=1, output_padding=1
    ),
    "layer_norm": norm(tegula.layer_norm, lambda x, *affine: F.layer_norm(x, (5,), *affine), (3, 5), 5, 5),
    "rms_norm": norm(tegula.rms_norm, lambda x, weight: F.rms_norm(x, (5,), weight, 1e-6), (3, 5), 5),
    "group_norm": norm(
        lambda x, *affine: tegula.group_norm(x, 2, *affine),
        lambda x, *affine: F.group_norm(x, 2, *affine),
        (2, 4, 3),
        4,
        4,
    ),
    "batch_norm": norm(tegula.batch_norm, lambda x: F.batch_norm(x, None, None, training=True), (2, 4, 3)),
    "attention": attention((2, 3, 4), (2, 5, 4), (2, 5, 2), is_causal=True),
}

VARIANTS = {
    "linear of a vector": layer(tegula.linear, F.linear, 4, (5, 4)),
    "groups and dilation": layer(tegula.conv, F.conv1d, (2, 4, 9), (6, 2, 3), groups=2, dilation=2, stride=3),
    "depthwise": layer(tegula.conv, F.conv2d, (2, 3, 4, 4), (3, 1, 3, 3), groups=3, padding=1),
    "pointwise": layer(tegula.conv, F.conv2d, (2, 3, 4, 4), (2, 3, 1, 1)),
    "three axes, no batch": layer(tegula.conv, F.conv3d, (2, 3, 3, 4), (2, 2, 2, 1, 2)),
    "transposed groups": layer(
        tegula.conv_transpose, F.conv_transpose2d, (1, 4, 3, 2), (4, 2, 2, 2), groups=2, dilation=2, output_padding=1
    ),
    "transposed, with gaps": layer(
        tegula.conv_transpose, F.conv_transpose2d, (1, 2, 3, 2), (2, 2, 3, 2), stride=(2, 3), dilation=(3, 1)
    ),
    "grouped heads and a bias": attention((4, 3, 4), (2, 5, 4), (2, 5, 2), (3, 5), scale=0.3),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, on):
    function, reference, operands = LAYERS[name]
    check(function, reference, *operands, device=on, layouts=on == "cpu")
    check_gradient(function, *operands, device=on)


@pytest.mark.parametrize("name", VARIANTS)
def test_variants(name):
    function, reference, operands = VARIANTS[name]
    check(function, reference, *operands, layouts=False)
    check_gradient(function, *operands)


@pytest.mark.parametrize("name", LAYERS)
def test_an_empty_batch(name):
    function, reference, operands = LAYERS[name]
    operands = [x[:0] if at == 0 or name == "attention" else x for at, x in enumerate(operands)]
    check(function, reference, *operands, layouts=False)
    check_gradient(function, *operands)


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_convolutions_of_integers_are_exact(name):
    function, reference, operands = LAYERS[name]
    check(function, reference, *((x * 1e8).astype(np.int64) for x in operands), layouts=False)


def test_a_number_serves_as_a_weight_or_a_mask(on):
    (x,) = normal((3, 5))
    doubled = through_torch(lambda x: F.layer_norm(x, (5,)) * 2)
    check(lambda x: tegula.layer_norm(x, 2.0), doubled, x, device=on, layouts=False)
    check(lambda x: tegula.attention(x, x, x, False), np.zeros_like, x, device=on, layouts=False)


def test_no_input_channels_leave_the_bias():
    x, weight, bias = normal((1, 0, 3), (2, 0, 2), 2)
    check(partial(tegula.conv, padding=1), lambda *_: np.tile(bias[:, None], (1, 1, 4)), x, weight, bias, layouts=False)


@pytest.mark.parametrize(
    ("name", "launches"), [(name, 1) for name in LAYERS if "norm" in name] + [("linear", 1), ("attention", 3)]
)
def test_fusion(name, launches):
    function, _, operands = LAYERS[name]
    operands, before = [tegula.asarray(x) for x in operands], tegula.statistics().launches
    tegula.evaluate(function(*operands))
    assert tegula.statistics().launches - before == launches


def test_a_convolution_of_another_size_is_not_compiled_again():
    function, _, operands = LAYERS["conv"]
    tegula.evaluate(function(*map(tegula.asarray, operands)))
    before = tegula.statistics().kernels
    tegula.evaluate(function(*map(tegula.asarray, normal((3, 5, 9, 7), (4, 5, 3, 2), 4))))
    assert tegula.statistics().kernels == before


@pytest.mark.parametrize(("name", "dtype"), [("conv", "float16"), ("layer_norm", "bfloat16"), ("attention", "float16")])
def test_short_floats_are_rounded_once(name, dtype):
    function, reference, operands = LAYERS[name]
    short = [tegula.asarray(x, dtype=getattr(tegula, dtype)) for x in operands]
    exact = reference(*(np.array(x.tolist()) for x in short)).numpy()
    assert function(*short).tolist() == tegula.asarray(exact, dtype=short[0].dtype).tolist()


def test_given_statistics():
    operands = normal((2, 4, 3), 4, 4, 4, 4)
    check(by_statistics(tegula.batch_norm), through_torch(by_statistics(F.batch_norm)), *operands, layouts=False)
    check_gradient(by_statistics(tegula.batch_norm), *operands)


def test_statistics_are_accurate_far_from_zero():
    def reference(x):
        mean, variance = x.mean(1, keepdims=True), x.var(1, keepdims=True)
        return (x - mean) / np.sqrt(variance + 1e-5), mean, variance, 1 / np.sqrt(variance + 1e-5)

    check(tegula.standardize, reference, np.arange(8, dtype=np.float32).reshape(2, 4) + 1e6, layouts=False)


def test_a_query_that_sees_no_key_gives_zeros(on):
    function, reference, operands = attention((2, 3, 4), (2, 5, 4), (2, 5, 2))
    mask = np.tri(3, 5, -1, dtype=bool)
    check(function, reference, *operands, mask, device=on, layouts=False)
    check_gradient(function, *operands, mask, device=on)


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (tegula.linear, [(2, 3), (4, 5)], "takes 5 channels, not 3"),
        (tegula.linear, [(), (4, 5)], "does not fit"),
        (tegula.linear, [(2, 3), (3,)], "must be a matrix"),
        (tegula.linear, [(2, 3), (4, 3), (3,)], r"`bias` must have the shape \[4\]"),
        (tegula.conv, [(2, 3), (3,)], "does not fit"),
        (tegula.conv, [(1, 2, 3), (2, 2, 4)], r"spans \[4\] does not fit"),
        (tegula.conv, [(1, 2, 3), (2, 2, 0)], "`window` must be from 1"),
        (partial(tegula.conv, groups=2), [(1, 4, 3), (3, 2, 1)], "3 channels do not make 2 groups"),
        (partial(tegula.conv, groups=0), [(1, 4, 3), (3, 2, 1)], "0 groups"),
        (partial(tegula.conv, stride=0), [(1, 2, 3), (2, 2, 1)], "`stride` must be from 1"),
        (partial(tegula.conv, padding=2**62), [(1, 2, 3), (2, 2, 1)], "`padding` must be from 0"),
        (partial(tegula.conv, dilation=(1, 1)), [(1, 2, 3), (2, 2, 1)], "one number or 1"),
        (partial(tegula.conv_transpose, output_padding=1), [(1, 2, 3), (2, 2, 1)], "below the stride"),
        (partial(tegula.conv_transpose, padding=2), [(1, 2, 3), (2, 2, 1)], "gives no result"),
        (tegula.layer_norm, [(3, 1), (5,)], "does not broadcast"),
        (partial(tegula.group_norm, groups=2), [(2, 3)], "3 channels do not make 2 groups"),
        (tegula.batch_norm, [()], "one for channels"),
        (tegula.batch_norm, [(2, 3), (3,)], "both `mean` and `variance`"),
        (tegula.batch_norm, [(2, 3), (3,), (2,)], "`variance` must have"),
        (tegula.attention, [(3, 4), (5, 3), (5, 2)], "do not fit"),
        (tegula.attention, [(3, 3, 4), (2, 5, 4), (2, 5, 2)], "3 heads of queries do not make 2 groups"),
        (tegula.attention, [(3, 4), (5, 4), (5, 2), (2, 3, 5)], "does not broadcast"),
    ],
)
def test_refusals(function, shapes, message):
    with pytest.raises(ValueError, match=message):
        function(*map(tegula.zeros, shapes))
