"""Compiled vector code keeps to the table in docs/math.md on each processor, against the C library's `long double`.

The tests in `passes` hold the formulas in the interpreter. These add the vectoriser, LLVM and the instructions.
"""

import ctypes
import functools
import re

import ml_dtypes
import numpy as np
import processors
import pytest
from driver import ROOT

TABLE = re.findall(r"(?m)^\| `(\w+\.\w+)` \| (\d+) \| (\d+) \|", (ROOT / "docs/math.md").read_text())
TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
BLOCK = 256


def from_c(name):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.argtypes, function.restype = [ctypes.c_longdouble], ctypes.c_longdouble
    return lambda x, y, n: np.array([function(element) for element in x.astype(float).tolist()])


#: The ops that are not NumPy's function of the same name of `x`: their operands, and what they give.
SPECIAL = {
    "math.erf": ("%x : !T", from_c("erfl")),
    "math.erfc": ("%x : !T", from_c("erfcl")),
    "math.rsqrt": ("%x : !T", lambda x, y, n: 1 / np.sqrt(x)),
    "math.atan2": ("%x, %y : !T", lambda x, y, n: np.atan2(x, y)),
    "math.powf": ("%x, %y : !T", lambda x, y, n: np.pow(x, y)),
    "math.fpowi": ("%x, %n : !T, !N", lambda x, y, n: np.pow(x, n)),
    "math.clampf": ("%x to [%low, %high] : !T", lambda x, y, n: np.clip(x, -1, 2)),
    "arith.remf": ("%x, %y : !T", lambda x, y, n: np.fmod(x, y)),
}


def definition(op):
    return SPECIAL.get(op, ("%x : !T", lambda x, y, n: getattr(np, op.removeprefix("math."))(x)))


def kernel(name):
    """Writes each op of the table to a row of `%results`."""
    pointer, view = f"!tile.ptr<{name}>", f"!tile.view<{name}, 1>"
    rows = "".join(
        f"""%r{row} = {op} {definition(op)[0]}
        %at{row + 1} = arith.addi %at{row}, %size : i64
        tile.write %r{row}, %R[%at{row}] : !T
        """
        for row, (op, _, _) in enumerate(TABLE)
    )
    return f"""!T = tensor<{BLOCK}x{name}>
    !N = tensor<{BLOCK}xi32>
    func.func @{name}s(%xs: {pointer}, %ys: {pointer}, %ns: !tile.ptr<i32>, %results: {pointer},
                       %size: i64, %all: i64) {{
        %one = arith.constant 1 : i64
        %block = arith.constant {BLOCK} : i64
        %low = arith.constant dense<-1.0> : !T
        %high = arith.constant dense<2.0> : !T
        %id = tile.program_id 0
        %wide = arith.extsi %id : i32 to i64
        %at0 = arith.muli %wide, %block : i64
        %X = tile.view %xs[%size] strides [%one] : {view}
        %Y = tile.view %ys[%size] strides [%one] : {view}
        %N = tile.view %ns[%size] strides [%one] : !tile.view<i32, 1>
        %R = tile.view %results[%all] strides [%one] : {view}
        %x = tile.read %X[%at0] : !T
        %y = tile.read %Y[%at0] : !T
        %n = tile.read %N[%at0] : !N
        {rows}return
    }}"""


def bits(array):
    return array.view(f"u{array.itemsize}")


def edges(dtype):
    """Zeros, infinities, NaN, small whole numbers, the ends of each range, and their neighbours."""
    limits = ml_dtypes.finfo(dtype)
    ends = np.array([limits.smallest_subnormal, limits.smallest_normal, limits.max], float)
    sizes = abs(np.array([0, 0.5, 1, 2, 3, np.pi / 2, np.inf, *ends, *np.log(ends), *np.log2(ends)])).astype(dtype)
    sizes = np.concatenate([np.maximum(bits(sizes), 1) - 1, bits(sizes), bits(sizes) + 1]).view(dtype)
    return np.concatenate([sizes, -sizes])


def whole_range(dtype, rng):
    """Every number of 16 bits. Otherwise some between each two powers of two, subnormal ones too, and more near 0."""
    limits = ml_dtypes.finfo(dtype)
    if limits.bits == 16:
        return np.arange(1 << 16, dtype=np.uint16).view(dtype)
    exponents = np.resize(np.arange(limits.minexp - limits.nmant, limits.maxexp), 4 * 2098)
    sizes = np.ldexp(rng.uniform(1, 2, exponents.size), exponents)
    common = [rng.uniform(-radius, radius, 2000) for radius in (1, 4, 30, 160, 1100)]
    return np.concatenate([sizes, -sizes, *common, rng.uniform(0.55, 1.45, 2000)]).astype(dtype)


@functools.cache
def case(name):
    """The operands, and each op's correct results."""
    dtype, rng = TYPES[name], np.random.default_rng(0)
    with np.errstate(all="ignore"):
        special, ordinary = edges(dtype), whole_range(dtype, rng)
        size = -(-(special.size**2 + ordinary.size) // BLOCK) * BLOCK
        x = np.resize(np.concatenate([np.repeat(special, special.size), ordinary]), size)
        y = np.resize(np.concatenate([np.tile(special, special.size), rng.permutation(ordinary)]), size)
        n = (rng.integers(-(1 << 31), 1 << 31, size) >> rng.integers(0, 32, size)).astype(np.int32)
        wide = [column.astype(float).astype(np.longdouble) for column in (x, y, n)]
        return (x, y, n), np.array([definition(op)[1](*wide) for op, _, _ in TABLE], float).astype(dtype)


def distances(got, want):
    """In ULP. Only a NaN is near a NaN, and nothing is near a number of the other sign."""
    with np.errstate(invalid="ignore"):
        apart = np.maximum(bits(got), bits(want)) - np.minimum(bits(got), bits(want))
        return np.where(np.isnan(got) | np.isnan(want), np.where(np.isnan(got) == np.isnan(want), 0, np.inf), apart)


@pytest.fixture(scope="module", params=processors.TARGETS)
def code(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    for name in TYPES:
        (folder / f"{name}.mlir").write_text(kernel(name))
    return processors.compile_for(request.param, folder, {f"{name}s": [f"{name}.mlir"] for name in TYPES})


@pytest.mark.parametrize("name", TYPES)
def test_bounds(code, name):
    (x, y, n), wanted = case(name)
    storage = np.uint16 if name == "bf16" else x.dtype
    arrays = [x.view(storage), y.view(storage), n, np.zeros(wanted.shape, storage)]
    results = code.run(f"{name}s", [x.size // BLOCK], *arrays, x.size, wanted.size)[3].view(x.dtype)
    failures = []
    for (op, single, double), got, want in zip(TABLE, results, wanted, strict=True):
        bound = {"f32": int(single), "f64": int(double)}.get(name, min(int(single), 1))
        errors = distances(got, want)
        if errors[at := errors.argmax()] > bound:
            failures.append(f"{op} of {x[at]!r}, {y[at]!r}, {n[at]} gives {got[at]!r}, not {want[at]!r}")
    assert TABLE and not failures, "\n".join(failures)
