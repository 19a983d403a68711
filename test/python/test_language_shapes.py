"""Making, rearranging, slicing and joining tiles, of sizes that are not powers of two."""

import numpy as np
import pytest
from tiles import check, refusal, store_flat

import tegula
import tegula.language as tl

s = np.s_


def test_rearranging(device):
    x = np.arange(30, dtype=np.float32).reshape(2, 3, 5)
    cases = [
        (lambda t: t[:, None], x[:, None]),
        (lambda t: tl.expand_dims(t, (0, -1)), x[None, ..., None]),
        (lambda t: tl.squeeze(tl.unsqueeze(t, -2), 2), x),
        (lambda t: t.reshape(5, 6), x.reshape(5, 6)),
        (lambda t: tl.view(t, (15, 2)), x.reshape(15, 2)),
        (lambda t: t.T.ravel(), x.swapaxes(1, 2).ravel()),
        (lambda t: tl.permute(t, (2, 0, 1)), x.transpose(2, 0, 1)),
        (lambda t: t.trans(1, 0, 2), x.transpose(1, 0, 2)),
        (lambda t: t[:, None].broadcast_to(3, 2, 2, 3, 5), np.broadcast_to(x[:, None], (3, 2, 2, 3, 5))),
        (lambda t: tl.broadcast(tl.arange(-2, 3), t)[0], np.broadcast_to(np.arange(-2, 3), x.shape)),
        (lambda t: tl.join(t, -t), np.stack([x, -x], -1)),
        (lambda t: tl.join(1.0, 2.0).split()[1], np.float32(2)),
        (lambda t: t.reshape(15, 2).split()[1], x.ravel()[1::2]),
        (lambda t: tl.full((3, 7), t[1:, :1, 2:3], tl.int32), np.full((3, 7), 17)),
        (lambda t: t[1:, 2:, 4:].item(), x[1, 2, 4]),
        (lambda t: t[0, 1, 2][None, None, :], x[None, None, 0, 1, 2]),
        (lambda t: t[0, 1][:, None, :], x[0, 1, :, None]),
    ]
    check(cases, x, typed=False)


SUBSCRIPTS = [
    *(s[1:4], s[:, 2:10], s[-3:, :-2], s[2:99], s[3], s[-1, 4], s[..., 7], s[None, 2, ..., None], s[()]),
    *(s[::2], s[:, 1::3], s[1::2, 2::2], s[:, 2::3], s[::-1, ::-1], s[4:0:-2, 3], s[:, 5::20], s[1:5, None, 9:2:-3]),
]


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
def test_subscripts_are_numpy_s(device, rng, dtype):
    x = rng.integers(0, 2 if dtype is np.bool_ else 99, (6, 11)).astype(dtype)
    check([(lambda t, key=key: t[key], x[key]) for key in SUBSCRIPTS], x)


@tegula.jit
def rows_in_turn(x, out, column):
    pointers = x + tl.arange(0, 5)[:, None] * 12 + tl.arange(0, 12)
    tile = tl.load(pointers[:, 1:8])
    for row in range(-2, 3):
        store_flat(out + (row + 2) * 7, tile[row] + tile[row, column] + tl.load(pointers[row, 0]))


def test_an_index_may_be_known_only_at_run_time(device, rng):
    x, out, rows = rng.integers(0, 99, (5, 12)), np.zeros((5, 7), np.int64), range(-2, 3)
    rows_in_turn[(1,)](x, out, -3)
    np.testing.assert_array_equal(out, x[rows, 1:8] + x[rows, 5:6] + x[rows, :1])


@pytest.mark.parametrize("device", ["interp"], indirect=True)
def test_the_checker_finds_an_index_out_of_range(device):
    with pytest.raises(tegula.errors.LaunchError, match="poison"):
        rows_in_turn[(1,)](np.zeros((5, 12)), np.zeros((5, 7)), 7)


def test_cat_and_gather(device, rng):
    x, y = rng.normal(size=(2, 3, 7)).astype(np.float32)
    places = rng.integers(0, 3, (5, 7)).astype(np.uint8)
    cases = [
        (lambda x, y, _: tl.cat(x, y), np.concatenate([x, y])),
        (lambda x, y, _: tl.cat(x, y, dim=-1), np.concatenate([x, y], 1)),
        (lambda x, y, _: tl.cat(x[:1], y), np.concatenate([x[:1], y])),
        (lambda x, y, _: tl.cat(x, y[:, 5:], dim=1), np.concatenate([x, y[:, 5:]], 1)),
        (lambda x, y, _: tl.cat(x[0], y[1, :3], can_reorder=True), np.concatenate([x[0], y[1, :3]])),
        (lambda x, _, places: x.gather(places, 0), np.take_along_axis(x, places, 0)),
        (lambda x, _, places: tl.gather(x, places.T[:3], -1), np.take_along_axis(x, places.T[:3], 1)),
    ]
    check(cases, x, y, places, typed=False)


def test_unsigned_indices_reach_past_the_sign_bit(device):
    x, places = np.arange(200, dtype=np.int32), np.array([199, 128, 0], np.uint8)
    check([(lambda x, places: tl.gather(x, places, 0), places)], x, places, typed=False)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: tl.arange(0, x[0, 0]), "known at compile time, not a run-time fp32"),
        (lambda x: tl.arange(4, 4), "would be empty"),
        (lambda x: tl.arange(2**31 - 1, 2**31 + 1), "does not fit in int32"),
        (lambda x: tl.arange(0, 2**20 + 1), "over the tile size limit of 1048576"),
        (lambda x: tl.arange(0, 2048)[:, None] + tl.arange(0, 1024), "[2048, 1024] has 2097152 elements"),
        (lambda x: tl.full((4, 0), 1, tl.int8), "must be positive"),
        (lambda x: tl.full((4,), 1.5, tl.int8), "1.5 is not a value of type int8"),
        (lambda x: tl.full((4,), x, tl.int8), "takes one value"),
        (lambda x: tl.full((4,), 0, "float32"), "a type such as `tl.float32`"),
        (lambda x: x + x.T, "the shapes [4, 6] and [6, 4] do not broadcast"),
        (lambda x: x.broadcast_to(6), "cannot broadcast the shape [4, 6] to [6]"),
        (lambda x: x.reshape(5, 5), "another number of elements"),
        (lambda x: x.item(), "a tile of one element"),
        (lambda x: x.expand_dims((0, -4)), "one place twice"),
        (lambda x: x.expand_dims(3), "no axis 3"),
        (lambda x: x.squeeze(0), "whose size is not 1"),
        (lambda x: x.permute(0, 0), "each axis"),
        (lambda x: x[0].T, "needs two axes"),
        (lambda x: x.split(), "a last axis of size 2"),
        (lambda x: tl.join(x, 1), "cannot put fp32 and int32 in one tile"),
        (lambda x: tl.cat(x, x.T), "may differ only along axis 0"),
        (lambda x: x.gather(x, 0), "indices must be integers"),
        (lambda x: x.gather(tl.arange(0, 4), 0), "may differ only along axis 0"),
        (lambda x: x[4], "the index 4 is out of range for axis 0"),
        (lambda x: x[:, 3:3], "is empty"),
        (lambda x: x[::0], "step cannot be zero"),
        (lambda x: x[0, 0, 0], "too many indices"),
        (lambda x: x[..., ...], "only one `...`"),
        (lambda x: x[x > 0], "use `tl.gather` or `tl.where`"),
        (lambda x: x[tl.program_id(0) :], "a slice's bound must be an integer that is known at compile time"),
        (lambda x: x[[0, 1]], "an index must be an integer"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    assert message in refusal(mistake)
