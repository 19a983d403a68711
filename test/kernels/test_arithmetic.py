"""Elementwise arithmetic and casts, on every element type."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, exactly, from_bfloat16, integers, normal, out, to_bfloat16
from tiles import store_rows

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, np.float32, np.float64]


@triton.jit
def integer_ops(x, y, to, BITS: tl.constexpr):
    at = tl.arange(0, 64)
    a, b = tl.load(x + at), tl.load(y + at)
    by = b & (BITS - 1)
    store_rows(to, (a + b, a - b, a * b, a & b, a | b, a ^ b, a << by, a >> by, tl.minimum(a, b), tl.maximum(a, b)))
    store_rows(to + 640, (a < b, a <= b, a > b, a >= b, a == b, a != b, tl.abs(a)))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_ops(check, rng, dtype):
    a, b = any_integers(rng, dtype, 2, 64)
    b[::5] = a[::5]
    bits = 8 * a.itemsize
    by = b & (bits - 1)
    want = [a + b, a - b, a * b, a & b, a | b, a ^ b, a << by, a >> by, np.minimum(a, b), np.maximum(a, b)]
    want += [a < b, a <= b, a > b, a >= b, a == b, a != b, np.abs(a)]
    check(integer_ops, (1,), a, b, exactly(np.array(want, dtype)), BITS=bits)


@triton.jit
def guarded_shifts(x, y, to):
    at = tl.arange(0, 4)
    a, by = tl.load(x + at), tl.load(y + at)
    store_rows(to, (tl.where(by < 64, a << by, 0), tl.where(by < 64, a >> by, 0)))


def test_a_guard_sees_all_64_bits_of_a_shift(check):
    a, by = np.full(4, 6, np.uint64), np.array([1, 64, 2**32 + 1, 2**63], np.uint64)
    check(guarded_shifts, (1,), a, by, exactly(np.array([[12, 0, 0, 0], [3, 0, 0, 0]], np.uint64)))


@triton.jit
def divide(x, y, quotient, remainder, n):
    at = tl.arange(0, 128)
    a, b = tl.load(x + at, mask=at < n), tl.load(y + at, mask=at < n, other=0)
    tl.store(quotient + at, a // b, mask=at < n)
    tl.store(remainder + at, a % b, mask=at < n)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_division_truncates_and_masked_lanes_divide_by_zero(check, rng, dtype):
    a = any_integers(rng, dtype, 100)
    b = rng.choice([-7, -2, 3, 8], 100).astype(dtype)
    check(divide, (1,), a, b, exactly((a - np.fmod(a, b)) // b), exactly(np.fmod(a, b)), 100)


@triton.jit
def discarded_lanes(x, y, real, to):
    at = tl.arange(0, 8)
    a, b, v = tl.load(x + at), tl.load(y + at), tl.load(real + at)
    quotient = tl.where(b > 0, a // b + a % b, 0)
    shifted = (a << b) * ((b >= 0) & (b < 32))
    rounded = v.to(tl.int32) * (tl.abs(v) < 100)
    store_rows(to, (quotient, shifted, rounded))


def test_unspecified_lanes_can_be_discarded(check):
    """Overflowing divisions, shifts and conversions give some value, which a product with zero removes."""
    a = np.array([-(2**31), 5, 9, -9, 1, 7, 3, 4], np.int32)
    b = np.array([-1, 0, 2, 4, 40, 7, -3, 1], np.int32)
    real = np.array([np.nan, np.inf, 1e20, -2.5, 3.9, -1e20, 0, 7], np.float32)
    want = [[0, 0, 5, -3, 1, 1, 0, 4], [0, 5, 36, -144, 0, 896, 0, 8], [0, 0, 0, -2, 3, 0, 0, 7]]
    check(discarded_lanes, (1,), a, b, real, exactly(want, np.int32))


@triton.jit
def float_ops(x, y, to):
    at = tl.arange(0, 64)
    a, b = tl.load(x + at), tl.load(y + at)
    store_rows(to, (a + b, a - b, a * b, a / b, a % b, -a, tl.abs(a), tl.fma(a, b, a), tl.clamp(a, -0.5, 0.25)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_ops(check, rng, dtype):
    x, y = normal(rng, 2, 64, dtype=dtype)
    a, b = x.astype(float), y.astype(float)
    want = [a + b, a - b, a * b, a / b, np.fmod(a, b), -a, np.abs(a), a * b + a, np.clip(a, -0.5, 0.25)]
    check(float_ops, (1,), x, y, out(want, dtype))


@triton.jit
def special_values(x, y, to):
    at = tl.arange(0, 32)
    a, b = tl.load(x + at), tl.load(y + at)
    ALL: tl.constexpr = tl.PropagateNan.ALL
    store_rows(to, (a < b, a <= b, a > b, a >= b, a == b, a != b))
    store_rows(to + 192, (tl.minimum(a, b), tl.maximum(a, b), tl.minimum(a, b, ALL), tl.maximum(a, b, ALL)))
    store_rows(to + 320, (tl.clamp(a, -1.0, 1.0, ALL),))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.beyond_triton_compiler("it cannot compile this in float64 for sm_90")
def test_nan_and_infinity(check, dtype):
    values = np.array([np.nan, np.inf, -np.inf, 0, 1.5], dtype)
    a, b = np.resize(np.repeat(values, 5), 32), np.resize(values, 32)
    want = [a < b, a <= b, a > b, a >= b, a == b, a != b]
    want += [np.fmin(a, b), np.fmax(a, b), np.minimum(a, b), np.maximum(a, b), np.clip(a, -1, 1)]
    check(special_values, (1,), a, b, exactly(want, dtype))


@triton.jit
def bfloat16_ops(x, y, to, wide):
    at = tl.arange(0, 64)
    POINTER: tl.constexpr = tl.pointer_type(tl.bfloat16)
    a, b = tl.load(x.to(POINTER) + at), tl.load(y.to(POINTER) + at)
    store_rows(to.to(POINTER), (a + b, a * b, tl.maximum(a, b), tl.where(a < b, -a, b), tl.load(wide + at)))


@pytest.mark.beyond_triton_interpreter("it computes on the bits of a bfloat16")
def test_bfloat16_ops(check, rng):
    x, y = to_bfloat16(normal(rng, 2, 64))
    a, b, wide = from_bfloat16(x), from_bfloat16(y), normal(rng, 64)
    want = np.array([a + b, a * b, np.maximum(a, b), np.where(a < b, -a, b), wide])
    check(bfloat16_ops, (1,), x, y, exactly(to_bfloat16(want)), wide)


@triton.jit
def logic(x, y, to, flag):
    at = tl.arange(0, 32)
    a, b = tl.load(x + at), tl.load(y + at, mask=at < 20, other=1)
    store_rows(to, (a & b, a | b, a ^ b, ~a, a == b, tl.where(a, b, flag), a > b))


def test_booleans(check, rng):
    a, y = rng.random((2, 32)) < 0.5
    b = y | (np.arange(32) >= 20)
    check(logic, (1,), a, y, exactly([a & b, a | b, a ^ b, ~a, a == b, np.where(a, b, True), a > b]), True)


@triton.jit
def cast_to_all(x, i1, i8, u8, i16, i32, u32, i64, f16, f32, f64):
    at = tl.arange(0, 32)
    v = tl.load(x + at)
    outputs = (i1, i8, u8, i16, i32, u32, i64, f16, f32, f64)
    for index in tl.static_range(len(outputs)):
        tl.store(outputs[index] + at, v.to(outputs[index].dtype.element_ty))


@pytest.mark.parametrize("dtype", [np.bool_, *INTEGERS, *FLOATS])
def test_casts(check, rng, dtype):
    x = any_integers(rng, dtype, 32) if dtype in INTEGERS else rng.uniform(0, 127, 32).astype(dtype)
    x[::7] = 0
    types = [np.bool_, np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, *FLOATS]
    with np.errstate(over="ignore"):
        outputs = [exactly(x.astype(to)) for to in types]
    check(cast_to_all, (1,), x, *outputs)


@triton.jit
def through_bfloat16(x, to):
    at = tl.arange(0, 32)
    tl.store(to + at, tl.load(x + at).to(tl.bfloat16).to(to.dtype.element_ty))


@pytest.mark.beyond_triton_interpreter("it computes on the bits of a bfloat16")
@pytest.mark.parametrize(
    ("source", "target"), [(np.float16, np.float64), (np.float64, np.int32), (np.int32, np.float16)]
)
def test_casts_through_bfloat16(check, rng, source, target):
    x = integers(rng, -2000, 2000, 32).astype(source)
    check(through_bfloat16, (1,), x, exactly(from_bfloat16(to_bfloat16(x)), target))


@triton.jit
def reinterpret(x, bits, halved, truncated):
    at = tl.arange(0, 64)
    v = tl.load(x + at)
    word = v.to(tl.int32, bitcast=True)
    tl.store(bits + at, word)
    tl.store(halved + at, (word - (1 << 23)).to(tl.float32, bitcast=True))
    tl.store(truncated + at, v.to(tl.int32))


def test_bitcasts_and_truncation(check, rng):
    x = 9 * normal(rng, 64)
    check(reinterpret, (1,), x, exactly(x.view(np.int32)), exactly(x / 2), exactly(x.astype(np.int32)))


@triton.jit
def round_towards_zero(x, half, brain):
    at = tl.arange(0, 64)
    v = tl.load(x + at)
    tl.store(half + at, v.to(tl.float16, fp_downcast_rounding="rtz"))
    tl.store(brain + at, v.to(tl.bfloat16, fp_downcast_rounding="rtz").to(tl.uint16, bitcast=True))


@pytest.mark.beyond_triton_interpreter("it rounds overflowing and subnormal values otherwise than a GPU")
def test_rounding_towards_zero(check, rng):
    x = normal(rng, 64)
    x[:6] = 1e9, -1e9, np.inf, 1e-7, -4e-8, 0.5
    with np.errstate(over="ignore"):
        nearest = x.astype(np.float16)
    half = np.where(np.abs(nearest) > np.abs(x), np.nextafter(nearest, np.float16(0)), nearest)
    check(round_towards_zero, (1,), x, exactly(half), exactly(x.view(np.uint32) >> 16, np.uint16))


@triton.jit
def high_product(x, y, to):
    at = tl.arange(0, 32)
    tl.store(to + at, tl.umulhi(tl.load(x + at), tl.load(y + at)))


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_high_product(check, rng, dtype):
    a, b = any_integers(rng, dtype, 2, 32)
    want = [int(p) * int(q) >> 8 * a.itemsize for p, q in zip(a, b, strict=True)]
    check(high_product, (1,), a, b, exactly(np.array(want, dtype)))


@triton.jit
def scalar_parameters(whole, real, byte: tl.int8, short: tl.int16, long, single, double: tl.float64):
    tl.store(whole, long + byte * short)
    tl.store(real, double * single)


@pytest.mark.beyond_triton_interpreter("it picks the types of scalar parameters itself")
def test_scalar_parameters(check):
    scalars = np.int8(-3), np.int16(1000), np.int64(2**40), -2.5, np.float64(1 + 2**-40)
    check(scalar_parameters, (1,), exactly(2**40 - 3000, np.int64), exactly(-2.5 * (1 + 2**-40)), *scalars)


@triton.jit
def unpack_nibbles(packed, scale, to):
    at = tl.arange(0, 64)
    nibble = (tl.load(packed + at // 8) >> (at % 8 * 4)) & 15
    tl.store(to + at, (nibble - 8).to(tl.float16) * tl.load(scale + at // 32))


def test_dequantise(check, rng):
    packed, scale, at = any_integers(rng, np.int32, 8), normal(rng, 2, dtype=np.float16), np.arange(64)
    want = ((packed[at // 8] >> at % 8 * 4 & 15) - 8) * scale[at // 32]
    check(unpack_nibbles, (1,), packed, scale, out(want, np.float16))


@triton.jit
def order_pair(a, b):
    if a > b:
        return b, a
    if a == b:
        return a, a + 100
    return a, b


@triton.jit
def map_with_branches(x, y, to):
    at = tl.arange(0, 32)
    store_rows(to, tl.map_elementwise(order_pair, tl.load(x + at), tl.load(y + at)))


@pytest.mark.beyond_triton_interpreter("it lacks map_elementwise")
def test_map_elementwise(check, rng):
    a, b = integers(rng, 0, 4, 2, 32)
    check(map_with_branches, (1,), a, b, exactly([np.minimum(a, b), np.maximum(a, b) + 100 * (a == b)], np.int32))
