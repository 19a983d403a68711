"""`tl.math`, libdevice apart from its special functions, and what a kernel can ask about its target."""

import itertools
import math
from functools import partial

import numpy as np
import pytest
from scipy import special
from tiles import check, evaluate

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
on_interp = pytest.mark.parametrize("device", ["interp"], indirect=True)


def from_numpy(names):
    return {name: getattr(np, name) for name in names.split()}


BASIC = from_numpy("exp exp2 log log2 sin cos sqrt floor ceil")
BASIC |= {"rsqrt": lambda x: x**-0.5, "erf": special.erf, "sqrt_rn": np.sqrt, "abs": np.abs}

UNARY = BASIC | from_numpy("acos acosh asin asinh atan atanh cbrt cosh expm1 log10 log1p rint sinh tan tanh trunc")
UNARY |= {"erfc": special.erfc, "exp10": special.exp10, "normcdf": special.ndtr, "nearbyint": np.rint}
UNARY |= {"rcp_rn": np.reciprocal, "rsqrt_rn": BASIC["rsqrt"], "rcbrt": lambda x: 1 / np.cbrt(x)}
UNARY |= {"saturatef": lambda x: x.clip(0, 1), "round": lambda x: np.trunc(x + np.copysign(0.5, x))}
UNARY |= {
    f"fast_{name}f": UNARY[name] for name in ["cos", "exp", "exp10", "log", "log10", "log2", "sin", "tan", "tanh"]
}

BINARY = from_numpy("atan2 copysign fmod hypot pow") | {"fast_powf": np.pow}
BINARY |= {"add_rn": np.add, "sub_rn": np.subtract, "mul_rn": np.multiply, "div_rn": np.divide}


def hold(module, references, *arrays):
    results = evaluate(lambda *tiles: [getattr(module, name)(*tiles) for name in references], *arrays)
    for (name, reference), got in zip(references.items(), results, strict=True):
        want = reference(*(array.astype(np.float64) for array in arrays)).astype(arrays[0].dtype)
        np.testing.assert_allclose(got, want, rtol=8 * np.finfo(want.dtype).eps, err_msg=name, strict=True)


def edge_cases(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, 3 * limits.smallest_subnormal, limits.tiny, 0.75, 1, 2, 3, 5, 7, 1e9]
    sizes = np.array([*sizes, limits.max / 1.5, limits.max, np.inf, np.nan], dtype)
    return np.append(sizes, -sizes)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_basic_functions(device, rng, dtype):
    hold(tl, BASIC, rng.uniform(-2, 3, 37).astype(dtype))


@on_interp
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_each_name_of_libdevice_is_its_function(device, rng, dtype):
    x, y = rng.uniform(-2, 2, (2, 50)).astype(dtype)
    hold(libdevice, UNARY, x)
    hold(libdevice, BINARY, x, y)


@on_interp
def test_operands_are_promoted(device):
    x = np.int32([1, 4, 9])
    cases = [
        (tl.sqrt, np.float32([1, 2, 3])),
        (lambda x: tl.exp2(3), np.float32(8)),
        (lambda x: x.to(tl.bfloat16).sqrt().to(tl.int16, bitcast=True), np.int16([0x3F80, 0x4000, 0x4040])),
        (lambda x: tl.fma(x, 2, 1), 2 * x + 1),
        (lambda x: tl.fma(x.to(tl.float16), 0.5, 1), np.float16(x / 2 + 1)),
        (lambda x: tl.div_rn(x, 3), np.float32(x / 3)),
        (lambda x: tl.fdiv(1, x.to(tl.float16), ieee_rounding=True), np.float32(1 / x)),
        (lambda x: libdevice.fast_dividef(x, 2), np.float32(x / 2)),
        (lambda x: tl.umulhi(x, -1), x - 1),
        (lambda x: tl.math.pow(2.0, x), np.float32([2, 16, 512])),
        (lambda x: tl.extra.cuda.libdevice.pow(-x.to(tl.float64), 3), -(x**3.0)),
        (lambda x: tl.extra.hip.libdevice.ldexp(1.5, x), np.float32([3, 24, 768])),
        (lambda x: libdevice.scalbn(x.to(tl.float16)[:, None], -x[:2]), np.float16(x[:, None] / [2, 16])),
    ]
    check(cases, x)


def test_rounded_operations_never_fuse(device):
    x = np.float32([1 + 2**-12])
    cases = [
        (lambda x: libdevice.mul_rn(x, x) - 1, np.float32([2**-11])),
        (lambda x: libdevice.fma_rn(x, x, -1), np.float32([2**-11 + 2**-24])),
        (lambda x: tl.div_rn(x, 3), x / 3),
        (tl.sqrt_rn, np.sqrt(x)),
    ]
    check(cases, x)


def test_directed_rounding(device, rng):
    x, y = np.append(rng.choice(edge_cases(np.float32), (2, 150)), rng.standard_normal((2, 50), np.float32), 1)
    words, wide = x.view(np.int32) | 1, x.astype(np.float64)
    operations = {
        "div": (lambda x, y, words: (x, y), wide / y),
        "mul": (lambda x, y, words: (x, y), wide * y),
        "rcp": (lambda x, y, words: (x,), 1 / wide),
        "sqrt": (lambda x, y, words: (x,), np.sqrt(wide)),
        "double2float": (lambda x, y, words: (x.to(tl.float64) / 0.3,), wide / 0.3),
        "int2float": (lambda x, y, words: (words,), words),
        "uint2float": (lambda x, y, words: (words,), words.view(np.uint32)),
    }
    cases = []
    for name, (operands, exact) in operations.items():
        nearest = exact.astype(np.float32)
        down = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
        up = np.where(nearest < exact, np.nextafter(nearest, np.inf), nearest)
        for mode, want in {"rd": down, "ru": up, "rz": np.where(exact < 0, up, down)}.items():
            function = getattr(libdevice, f"{name}_{mode}")
            cases.append((lambda *tiles, f=function, operands=operands: f(*operands(*tiles)), want))
    check(cases, x, y, words)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_classes_and_exponents(device, dtype):
    x = edge_cases(dtype)
    is_ordinary, exponents = np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1
    cases = [
        (libdevice.isnan, np.isnan(x)),
        (libdevice.isinf, np.isinf(x)),
        (libdevice.finitef if dtype is np.float32 else libdevice.isfinited, np.isfinite(x)),
        (libdevice.signbit, np.signbit(x).astype(np.int32)),
        (libdevice.ilogb, np.select([is_ordinary, np.isinf(x)], [exponents, 2**31 - 1], -(2**31))),
        (libdevice.logb, np.where(is_ordinary, exponents.astype(dtype), np.log2(abs(x)))),
    ]
    check(cases, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_functions_of_two_floats(device, dtype):
    def remainder(x, y):
        return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)

    x, y = np.array(list(itertools.product(edge_cases(dtype), repeat=2))).T
    cases = [
        (libdevice.remainder, np.array(list(map(remainder, x, y)), dtype)),
        (libdevice.fdim, np.where(x <= y, 0, x - y)),
        (libdevice.nextafter, np.where(x == y, y, np.nextafter(x, y))),
    ]
    check(cases, x, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lengths_neither_overflow_nor_underflow(device, rng, dtype):
    parts = rng.choice(edge_cases(dtype), (4, 300))
    parts[:, :30] = edge_cases(dtype)
    arities = {"rhypot": 2, "norm3d": 3, "rnorm3d": 3, "norm4d": 4, "rnorm4d": 4}
    results = evaluate(lambda *x: [getattr(libdevice, name)(*x[:count]) for name, count in arities.items()], *parts)
    for (name, count), got in zip(arities.items(), results, strict=True):
        length = np.hypot.reduce(parts[:count].astype(np.longdouble))
        want, limits = (1 / length if name[0] == "r" else length).astype(dtype), np.finfo(dtype)
        np.testing.assert_allclose(got, want, rtol=2 * limits.eps, atol=limits.smallest_subnormal, err_msg=name)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_integer_functions(device, rng, dtype):
    arrays = rng.integers(0, 2**32, (3, 40), np.uint32).view(dtype)
    arrays[0, :3] = np.uint32([0, 2**31, 2**32 - 1]).view(dtype)

    def low_24(x):
        return x % 2**24 - (2**24 if dtype is np.int32 and x & 2**23 else 0)

    def permute(x, y, z):
        pool = (x % 2**32 | y % 2**32 << 32).to_bytes(8, "little")
        return int.from_bytes([pool[z >> shift & 7] for shift in (0, 4, 8, 12)], "little")

    references = {
        "clz": (1, lambda x: 32 - (x % 2**32).bit_length(), np.int32),
        "popc": (1, lambda x: (x % 2**32).bit_count(), np.int32),
        "ffs": (1, lambda x: (x & -x).bit_length(), np.int32),
        "brev": (1, lambda x: int(f"{x % 2**32:032b}"[::-1], 2), dtype),
        "mulhi": (2, lambda x, y: x * y >> 32, dtype),
        "mul24": (2, lambda x, y: low_24(x) * low_24(y), dtype),
        "hadd": (2, lambda x, y: (x + y) // 2, dtype),
        "rhadd": (2, lambda x, y: (x + y + 1) // 2, dtype),
        "sad": (3, lambda x, y, z: abs(x - y) + z, dtype),
        "byte_perm": (3, permute, np.int32),
    }
    cases = []
    for name, (count, reference, result) in references.items():
        want = np.array(list(map(reference, *arrays[:count].tolist()))).astype(result)
        cases.append((lambda *x, name=name, count=count: getattr(libdevice, name)(*x[:count]), want))
    check(cases, *arrays)


@on_interp
def test_conversions(device):
    x = np.array([0.5, 1.5, 2.5, 2.75, 1000.25])
    high, low = x.view(np.int32)[1::2], (x / 7).view(np.int32)[::2]
    cases = [
        (libdevice.llrint, np.int64([0, 2, 2, 3, 1000])),
        (libdevice.llround, np.int64([1, 2, 3, 3, 1000])),
        (libdevice.double2float_rn, np.float32(x)),
        (libdevice.double2hiint, high),
        (lambda x: libdevice.double2loint(x / 7), low),
        (lambda x: libdevice.hiloint2double(0x3FF00000, -1), np.uint64(0x3FF00000FFFFFFFF).view(np.float64)),
        (lambda x: libdevice.longlong_as_double(libdevice.double_as_longlong(x)), x),
        (lambda x: libdevice.int_as_float(libdevice.float_as_int(x) + 2**23), np.float32(2 * x)),
        (lambda x: libdevice.uint_as_float(libdevice.float_as_uint(x)), np.float32(x)),
    ]
    floats = {"float": np.float32, "double": np.float64}
    integers = {"int": np.int32, "uint": np.uint32, "ll": np.int64, "ull": np.uint64}
    for (real, real_type), (whole, whole_type) in itertools.product(floats.items(), integers.items()):
        convert = getattr(libdevice, f"{whole}2{real}_rn")
        cases.append((lambda x, convert=convert: convert(-1), np.array(-1).astype(whole_type).astype(real_type)))
        sign, signed = 1 if whole[0] == "u" else -1, f"i{np.dtype(whole_type).itemsize}"
        for mode, rounding in {"rn": np.rint, "rz": np.trunc, "rd": np.floor, "ru": np.ceil}.items():
            convert = getattr(libdevice, f"{real}2{whole}_{mode}")
            cases.append((lambda x, f=convert, sign=sign: f(sign * x), rounding(sign * x).astype(signed)))
    check(cases, x)


@tegula.jit
def ask_target(out):
    tl.extra.cuda.gdc_wait()
    tl.store(out, tl.target_info.is_cuda())
    tl.store(out + 1, tl.target_info.cuda_capability_geq(7, 5))
    tl.store(out + 2, tl.target_info.cuda_capability_geq(10) or tl.target_info.is_hip())
    tl.store(out + 3, tl.target_info.current_target().backend == "cpu")
    tl.extra.cuda.gdc_launch_dependents()


def test_target_info(device):
    answers, is_gpu = np.zeros(4, bool), device == "sim"
    ask_target[(1,)](answers)
    assert list(answers) == [is_gpu, is_gpu, False, not is_gpu]
    assert tl.target_info.current_target() is None


@pytest.mark.parametrize(
    "function, message",
    [
        (libdevice.popc, "`popc` needs an integer, not fp32"),
        (lambda x: libdevice.ldexp(x, x), "`ldexp` needs an integer, not fp32"),
        (lambda x: libdevice.nextafter(x.to(tl.float16), 0), "`nextafter` applies to fp32 and fp64, not to fp16"),
        (lambda x: libdevice.div_rz(x.to(tl.float64), 3), "`libdevice.div_rz` is supported for fp32, but not for fp64"),
        (lambda x: tl.umulhi(x, x), "`umulhi` applies to integers"),
        (partial(tl.fdiv, 1, ieee_rounding=True, approx=True), "cannot have both"),
        (lambda x: tl.exp(x.to(tl.int64).to(tl.pi32_t)), "`exp` does not apply to pointers"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(tegula.errors.CompilationError, match=message):
        evaluate(function, np.zeros(4, np.float32))
