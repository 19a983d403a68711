"""Elementary functions, libdevice and random numbers."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, exactly, normal, out
from scipy import special
from tiles import store_rows
from triton.language.extra import libdevice

uses_libdevice = pytest.mark.beyond_triton_interpreter("it has no libdevice")
both_widths = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@triton.jit
def elementary(x, to):
    v = tl.load(x + tl.arange(0, 64))
    size = tl.abs(v)
    store_rows(to, (tl.exp(v), tl.exp2(v), tl.sin(v), tl.cos(v), tl.erf(v), tl.floor(v), tl.ceil(v), tl.sigmoid(v)))
    store_rows(to + 512, (tl.log(size), tl.log2(size), tl.sqrt(size), tl.rsqrt(size)))


@both_widths
def test_elementary_functions(check, rng, dtype):
    x = 4 * normal(rng, 64, dtype=dtype)
    v = x.astype(float)
    want = [f(v) for f in (np.exp, np.exp2, np.sin, np.cos, special.erf, np.floor, np.ceil, special.expit)]
    want += [np.log(abs(v)), np.log2(abs(v)), np.sqrt(abs(v)), abs(v) ** -0.5]
    check(elementary, (1,), x, out(want, dtype))


@triton.jit
def at_the_edges(x, to):
    v = tl.load(x + tl.arange(0, 8))
    store_rows(to, (tl.exp(v), tl.exp2(v), tl.log(v), tl.sqrt(v), tl.erf(v), tl.sigmoid(v)))


@both_widths
def test_functions_at_their_edges(check, dtype):
    v = np.array([np.nan, np.inf, -np.inf, 0, -1, 2000, -2000, 1e-30], dtype)
    with np.errstate(all="ignore"):
        want = [f(v) for f in (np.exp, np.exp2, np.log, np.sqrt, special.erf, special.expit)]
    check(at_the_edges, (1,), v, out(want, dtype))


@triton.jit
def scalar_functions(to, v):
    tl.store(to, tl.exp(v) + tl.log(v) * tl.sqrt(v) - tl.sin(v))


def test_functions_of_scalars(check):
    check(scalar_functions, (1,), out(np.exp(1.5) + np.log(1.5) * np.sqrt(1.5) - np.sin(1.5)), 1.5)


@triton.jit
def correctly_rounded(x, y, to):
    at = tl.arange(0, 64)
    a, b = tl.load(x + at), tl.load(y + at)
    store_rows(to, (tl.div_rn(a, b), tl.sqrt_rn(tl.abs(a))))


def test_precise_division_and_root(check, rng):
    a, b = normal(rng, 2, 64)
    check(correctly_rounded, (1,), a, b, exactly([a / b, np.sqrt(abs(a))]))


@triton.jit
def library_function(x, to, NAMES: tl.constexpr):
    at = tl.arange(0, 64)
    for row in tl.static_range(len(NAMES)):
        tl.store(to + row * 64 + at, getattr(libdevice, NAMES[row])(tl.load(x + at)))


FAMILIES = {
    "exponential": (-6, 6, {"exp": np.exp, "exp2": np.exp2, "exp10": special.exp10, "expm1": np.expm1}),
    "logarithmic": (0.01, 50, {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p}),
    "roots": (1, 50, {"sqrt": np.sqrt, "rsqrt": lambda v: v**-0.5, "cbrt": np.cbrt, "acosh": np.acosh}),
    "circular": (-1, 1, {"sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.asin, "acos": np.acos}),
    "inverse": (-0.99, 0.99, {"atan": np.atan, "asinh": np.asinh, "atanh": np.atanh}),
    "hyperbolic": (-8, 8, {"sinh": np.sinh, "cosh": np.cosh, "tanh": np.tanh}),
    "error": (-4, 4, {"erf": special.erf, "erfc": special.erfc, "normcdf": special.ndtr}),
}


@uses_libdevice
@both_widths
@pytest.mark.parametrize("family", FAMILIES)
def test_libdevice_functions(check, rng, family, dtype):
    low, high, functions = FAMILIES[family]
    x = rng.uniform(low, high, 64).astype(dtype)
    want = [function(x.astype(float)) for function in functions.values()]
    check(library_function, (1,), x, out(want, dtype), NAMES=tuple(functions))


@uses_libdevice
@both_widths
def test_libdevice_rounding_and_classes(check, dtype):
    v = np.array([*np.arange(-30, 30) / 4, np.nan, np.inf, -np.inf, -0.0], dtype)
    away = np.trunc(v + np.copysign(0.5, v))
    want = [np.floor(v), np.ceil(v), np.trunc(v), np.rint(v), np.rint(v), away, abs(v), np.isnan(v), np.isinf(v)]
    names = "floor", "ceil", "trunc", "rint", "nearbyint", "round", "abs", "isnan", "isinf"
    check(library_function, (1,), v, exactly(want, dtype), NAMES=names)


@triton.jit
def library_pairs(x, y, to):
    at = tl.arange(0, 64)
    a, b, n = tl.load(x + at), tl.load(y + at), at % 7 - 3
    store_rows(to, (libdevice.pow(tl.abs(a), b), libdevice.pow(a, n), libdevice.atan2(a, b), libdevice.fmod(a, b)))
    store_rows(to + 256, (libdevice.copysign(a, b), libdevice.hypot(a, b), libdevice.ldexp(a, n)))
    store_rows(to + 448, (libdevice.fma(a, b, a), libdevice.llrint(a * 4), libdevice.signbit(a) != 0))


@uses_libdevice
@both_widths
def test_libdevice_with_several_operands(check, rng, dtype):
    x, y = normal(rng, 2, 64, dtype=dtype)
    a, b, n = x.astype(float), y.astype(float), np.arange(64) % 7 - 3
    want = [abs(a) ** b, a**n, np.atan2(a, b), np.fmod(a, b), np.copysign(a, b), np.hypot(a, b), np.ldexp(a, n)]
    check(library_pairs, (1,), x, y, out([*want, a * b + a, np.rint(a * 4), a < 0], dtype))


@uses_libdevice
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_libdevice_bits(check, rng, dtype):
    x = any_integers(rng, dtype, 64) >> np.arange(64, dtype=dtype) % 31
    x[0] = 0
    bits = [np.binary_repr(v, 8 * x.itemsize) for v in x.tolist()]
    want = [
        [word.count("1") for word in bits],
        [len(word) - len(word.lstrip("0")) for word in bits],
        [word[::-1].find("1") + 1 for word in bits],
        [int(word[::-1], 2) for word in bits],
    ]
    check(library_function, (1,), x, exactly(np.array(want, np.uint64), dtype), NAMES=("popc", "clz", "ffs", "brev"))


@triton.jit
def library_edges(x, y, to):
    at = tl.arange(0, 64)
    a, b = tl.load(x + at), tl.load(y + at)
    store_rows(to, (libdevice.nextafter(a, b), libdevice.hypot(a, b), libdevice.saturatef(a)))
    store_rows(to + 192, (libdevice.ldexp(a, at * 9 - 280), libdevice.rcp_rn(a), libdevice.finitef(a)))


@uses_libdevice
@pytest.mark.beyond_triton_compiler("its libdevice flushes subnormal numbers")
def test_libdevice_at_the_edges(check):
    values = np.array([0, -0.0, 1, -1, 2.0**100, -(2.0**-100), np.inf, -np.inf], np.float32)
    a, b = np.repeat(values, 8), np.tile(values, 8)
    with np.errstate(all="ignore"):
        want = [np.nextafter(a, b), np.hypot(a, b), np.clip(a, 0, 1), np.ldexp(a, np.arange(64) * 9 - 280), 1 / a]
    check(library_edges, (1,), a, b, exactly([*want, np.isfinite(a)], np.float32))


@triton.jit
def signed_high_product(x, y, to):
    at = tl.arange(0, 32)
    tl.store(to + at, libdevice.mulhi(tl.load(x + at), tl.load(y + at)))


@uses_libdevice
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_libdevice_high_product(check, rng, dtype):
    a, b = any_integers(rng, dtype, 2, 32)
    want = [int(p) * int(q) >> 8 * a.itemsize for p, q in zip(a, b, strict=True)]
    check(signed_high_product, (1,), a, b, exactly(want, dtype))


def philox(seed, counters):
    """The first word of Philox 4x32 with ten rounds."""
    low = np.uint64(0xFFFFFFFF)
    a, b, c, d = counters.astype(np.uint64), np.uint64(0), np.uint64(0), np.uint64(0)
    for step in range(10):
        keys = np.uint64(seed + step * 0x9E3779B9) & low, np.uint64(step * 0xBB67AE85) & low
        p, q = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = q >> 32 ^ b ^ keys[0], q & low, p >> 32 ^ d ^ keys[1], p & low
    return a.astype(np.uint32)


@triton.jit
def dropout(x, to, words, n, p, seed):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    kept = tl.where(tl.rand(seed, at) > p, tl.load(x + at, mask=at < n) / (1 - p), 0.0)
    tl.store(to + at, kept, mask=at < n)
    tl.store(words + at, tl.randint(seed, at), mask=at < n)


def test_seeded_dropout(check, rng):
    x, words = normal(rng, 150), philox(123, np.arange(150))
    signed = words.view(np.int32)
    uniform = np.where(signed < 0, ~signed, signed) / 2**31
    check(dropout, (3,), x, out(np.where(uniform > 0.25, x / 0.75, 0)), exactly(words), 150, 0.25, 123)
