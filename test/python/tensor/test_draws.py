"""Random tensors."""

import math

import numpy as np
import pytest
from cases import check_gradient

import tegula
from tegula.random import Generator

COUNT = 4096
# Of Kolmogorov and Smirnov's statistic, for a chance of one in a thousand. The seeds are fixed.
BOUND = 1.95 / math.sqrt(COUNT)


def distance_from_uniform(fractions):
    return np.abs(np.sort(fractions) - (np.arange(COUNT) + 0.5) / COUNT).max()


def threefry(key, counter):
    """The cipher, on Python's integers."""
    keys = [key % 2**32, key >> 32, (key ^ key >> 32 ^ 0x1BD11BDA) % 2**32]
    x, y = (counter + keys[0]) % 2**32, ((counter >> 32) + keys[1]) % 2**32
    for turn in range(20):
        rotation, group = [13, 15, 26, 6, 17, 29, 16, 24][turn % 8], turn // 4 + 1
        x = (x + y) % 2**32
        y = (y << rotation | y >> 32 - rotation) % 2**32 ^ x
        if turn % 4 == 3:
            x, y = (x + keys[group % 3]) % 2**32, (y + keys[(group + 1) % 3] + group) % 2**32
    return y << 32 | x


def test_the_bits_are_those_of_threefry(on):
    # The known answers of Random123.
    assert threefry(0, 0) == 0x99BA4EFE_6B200159
    assert threefry(0x03707344_13198A2E, 0x85A308D3_243F6A88) == 0x483DF7A0_C4923A9C
    key, offset = 0x03707344_13198A2E, 2**32 - 3
    bits = tegula.call("random_bits", tegula.asarray(key, device=on), offset, (2, 3))
    assert np.asarray(bits).ravel().tolist() == [threefry(key, offset + place) for place in range(6)]


@pytest.mark.parametrize("dtype", [tegula.bfloat16, tegula.float32, tegula.float64], ids=str)
def test_uniform(on, dtype):
    drawn = Generator(7).uniform(COUNT, dtype=dtype, device=on)
    assert (drawn.dtype, drawn.device) == (dtype, on)
    assert 0 <= np.asarray(drawn).min() and np.asarray(drawn).max() < 1
    assert distance_from_uniform(np.asarray(drawn)) < BOUND


@pytest.mark.parametrize("dtype", [tegula.float32, tegula.float64], ids=str)
def test_normal(on, dtype):
    drawn = np.asarray(Generator(7).normal(COUNT, mean=3, std=2, dtype=dtype, device=on))
    assert distance_from_uniform([(1 + math.erf((x - 3) / 2 / math.sqrt(2))) / 2 for x in drawn]) < BOUND


@pytest.mark.parametrize("low, high", [(-3, 4), (-(2**63), 2**62 + 12345)])
def test_integers_scale_the_bits(on, low, high):
    span, drawn = high - low, np.asarray(Generator(7).integers(low, high, 50, device=on)).tolist()
    words = [threefry(7, place) << 64 | (threefry(7, 2**64 - 1 - place) if span > 2**32 else 0) for place in range(50)]
    assert drawn == [low + (word * span >> 128) for word in words]


def test_permutation(on):
    order = np.asarray(Generator(7).permutation(20, device=on))
    assert sorted(order) == list(range(20)) != list(order)
    x = np.arange(40.0).reshape(2, 20)
    np.testing.assert_array_equal(Generator(7).permutation(tegula.asarray(x, device=on), axis=1), x[:, order])


def test_a_stream_goes_on_whatever_the_shapes_and_devices(on):
    whole = np.asarray(Generator(-5).uniform(9))
    tegula.random.seed(-5)
    parts = [tegula.random.uniform(shape, device=on) for shape in [(2, 3), (0, 2), (), 2]]
    np.testing.assert_array_equal(np.concat([np.asarray(part) for part in parts], axis=None), whole)
    assert not np.array_equal(Generator().uniform(9), Generator().uniform(9))


def test_a_trace_draws_from_a_seed_that_it_is_given(on):
    traced = tegula.trace(lambda seed: Generator(seed).uniform(9) * 2, np.int64(0), device=on)
    assert traced.launches == 1
    np.testing.assert_array_equal(traced(np.int64(11)), Generator(11).uniform(9) * 2)


def test_gradients_reach_the_parameters(on):
    def draw(mean, std):
        return Generator(7).normal(3, mean=mean, std=std, dtype=tegula.float64, device=on)

    check_gradient(draw, np.array([0.0, 1.0, 2.0]), np.array(0.5), device=on)


@pytest.mark.parametrize(
    "action, error, message",
    [
        (lambda: tegula.random.uniform(2, dtype=tegula.int32), TypeError, "needs floats"),
        (lambda: tegula.random.normal(-1), ValueError, "negative"),
        (lambda: tegula.random.integers(2, 2), ValueError, "no integers"),
        (lambda: tegula.random.integers(0, 257, dtype=tegula.uint8), ValueError, "uint8 cannot hold 256"),
        (lambda: Generator(1.5), TypeError, "integer"),
        (lambda: Generator(tegula.arange(2)).uniform(), ValueError, "one integer"),
    ],
)
def test_refusals(action, error, message):
    with pytest.raises(error, match=message):
        action()
