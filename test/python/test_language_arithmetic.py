"""The values of the operators and casts on each device, and what is refused."""

import copy
import pickle

import numpy as np
import pytest
from tiles import check, refusal

import tegula
import tegula.language as tl


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint64])
def test_integers(device, rng, dtype):
    limits = np.iinfo(dtype)
    x, y = rng.integers(limits.min + 1, limits.max, (2, 21), dtype)
    y, amounts = y >> 4 | 1, rng.integers(0, limits.bits, 21, dtype)
    cases = [
        (lambda x, y, _: (x + y) * x - 3 * y, (x + y) * x - 3 * y),
        (lambda x, y, _: x // y, (x - np.fmod(x, y)) // y),
        (lambda x, y, _: x % y, np.fmod(x, y)),
        (lambda x, y, _: ~x & y | 5 ^ -x, ~x & y | 5 ^ -x),
        (lambda x, _, n: (x >> n) + (1 << n), (x >> amounts) + (1 << amounts)),
        (lambda x, y, _: (x < y).logical_or(7 >= y), (x < y) | (y <= 7)),
        (lambda x, y, _: tl.clamp(x, 3, 100) + tl.abs(x), np.clip(x, 3, 100) + abs(x)),
        (lambda x, y, _: tl.where(x & 1, tl.minimum(x, y), 0), np.where(x & 1, np.minimum(x, y), 0)),
        (lambda x, *_: x.to(tl.float64), x.astype(float)),
    ]
    check(cases, x, y, amounts, typed=False)


def test_floats(device):
    x, y = np.array([[1.5, -7.25, np.nan, 4, -0.0, 60000], [2, 2, 1, np.nan, 8, -0.5]], np.float16)
    cases = [
        (lambda x, _: x * 0.1, (x * np.float16(0.1)).astype(float)),
        (lambda x, y: x / y, x.astype(np.float32) / y),
        (lambda x, y: x % y, np.fmod(x, y)),
        (lambda x, y: 1 / -x[4], np.float32(np.inf)),
        (lambda x, y: tl.minimum(x, y), np.fmin(x, y)),
        (lambda x, y: tl.maximum(x, y, propagate_nan=tl.PropagateNan.ALL), np.maximum(x, y)),
        (lambda x, _: tl.clamp(x, -1, 2), np.fmin(np.fmax(x, -1), 2)),
        (lambda x, y: (x != y) & ~(x < y), (x != y) & ~(x < y)),
        (lambda x, _: x.to(tl.int1), x != 0),
        (lambda x, _: x.to(tl.uint16, bitcast=True), x.view(np.uint16)),
        (lambda x, _: tl.cast(1.9999, tl.float16, "rtz"), np.nextafter(np.float16(2), 0, dtype=np.float16)),
        (lambda x, _: np.float32(2) * x[:2] + np.int64(1), 2 * x[:2] + 1),
    ]
    check(cases, x, y, typed=False)


@tegula.jit
def walk(x, out, n):
    middle = x + 300
    tl.store(out, tl.load(middle + n.to(tl.uint8)))
    tl.store(out + 1, tl.load(middle - n.to(tl.uint32)))
    tl.store(2 + out, tl.load(middle - tl.full((), -128, tl.int8) + (n > 0)))
    tl.store(out + 3, tl.load((middle.to(tl.uint64) + 8).to(x.dtype)))
    tl.store(out + 4, tl.load(middle.to(tl.pointer_type(tl.uint8)) + 1))
    tl.store(out + 5, tl.load(tl.where(middle.to(tl.int1), x + 7, middle)))


def test_pointers_move_by_the_value_of_an_integer_of_any_type(device):
    out = np.zeros(6, np.int32)
    walk[(1,)](np.arange(600, dtype=np.int32), out, 200)
    assert out.tolist() == [500, 100, 429, 302, 1, 7]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x // 2, "`//` applies to integers, not to fp32"),
        (lambda x: ~x, "`~` applies to integers"),
        (lambda x: x + None, "expected a number or a tensor, not `None`"),
        (lambda x: x.to(tl.int8) + 200, "200 is out of range for int8"),
        (lambda x: tl.map_elementwise(tl.add, x, pack=2), "must return 2 values for each result"),
        (lambda x: x.to(tl.uint32) > -1, "-1 is out of range for uint32"),
        (lambda x: x.to(tl.uint32) % x.to(tl.int32), "integers of one signedness, not uint32 and int32"),
        (lambda x: x + 2**64, "does not fit in 64 bits"),
        (lambda x: x.to(tl.int16, bitcast=True), "fp32 has 32 bits and int16 has 16"),
        (lambda x: x.to(tl.float64, "rtz"), "casts to a narrower float"),
        (lambda x: x.to(tl.float16, "up"), "one of 'rtne', 'rtz'"),
        (lambda x: x.to(tl.void), "no value has the type `tl.void`"),
        (lambda x: x.logical_and(x), "must be boolean"),
        (lambda x: tl.minimum(x, x, True), "`tl.PropagateNan.NONE` or `.ALL`"),
        (lambda x: 1 if x else 2, "not known at compile time"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    assert message in refusal(mistake)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: p + 0.5, "a pointer moves by an integer, not by `0.5`"),
        (lambda p: p + p, "not by a run-time pointer<fp32>"),
        (lambda p: p - p, "`-` does not apply to pointers; `.to(tl.int64)`"),
        (lambda p: p < p + 1, "`<` does not apply to pointers"),
        (lambda p: p.to(tl.int32), "64-bit integers"),
        (lambda p: tl.where(True, p, 0), "cannot choose between"),
    ],
)
def test_mistakes_with_pointers_are_explained(mistake, message):
    assert message in refusal(mistake, on_pointer=True)


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda x: x.to(tl.float8e4nv), "tl.float8e4nv"),
        (lambda x: tl.full((2,), 0, tl.float8e5), "tl.float8e5"),
        (lambda x: tl.dot_scaled(x, None, "e4m3", x, None, "e4m3"), "tl.dot_scaled"),
        (lambda x: tl.inline_asm_elementwise("", "", [x], tl.float32, True, 1), "tl.inline_asm_elementwise"),
    ],
)
def test_what_is_not_supported_is_named(use, name):
    assert name in refusal(use, error=tegula.errors.UnsupportedLanguageConstruct)


def test_a_constexpr_acts_as_its_value_on_the_host():
    block = tl.constexpr(tl.constexpr(6))
    assert block.value == 6 and block == 6 and block < 7 and {6: "six"}[block] == "six"
    assert (20 // block + block * block - 2**block % 5).value == 35
    assert np.zeros(block).shape == (6,) and list(range(block)) == [0, 1, 2, 3, 4, 5]
    assert tl.constexpr(tl.float16) == tl.float16 and tl.constexpr((3, 4))[1] == 4 and not tl.constexpr(None)


def test_types_can_be_copied_and_pickled():
    for type in (tl.bfloat16, tl.pointer_type(tl.int1, const=True), tl.block_type(tl.pi32_t, [3, 5])):
        assert type.ir is not None
        assert copy.deepcopy(type) == pickle.loads(pickle.dumps(type)) == type


def test_the_language_is_for_kernels_only():
    with pytest.raises(RuntimeError, match="only inside a kernel"):
        tl.arange(0, 4)
