"""Binding, specialising and launching."""

import copy
import gc
import pickle
import threading
import weakref
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import tegula
import tegula.language as tl
from tegula.errors import LaunchError


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "interp")


@tegula.jit
def add(x, y, out, n, BLOCK: tl.constexpr = 16):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@tegula.jit
def put(out, value):
    tl.store(out, value)


@tegula.jit
def ignore(value: tl.constexpr):
    pass


@tegula.jit
def count(out):
    tl.atomic_add(out, 1)


def operands(n=40):
    return np.arange(n, dtype=np.float32), np.ones(n, np.float32), np.zeros(n, np.float32), n


def programs(grid):
    out = np.zeros(1, np.int32)
    count[grid](out)
    return out[0]


def test_a_launch_runs_on_the_device_that_is_asked_for(device):
    x, y, out, n = operands()
    compiled = add[lambda meta: (tegula.cdiv(meta["n"], meta["BLOCK"]),)](x, y, out, n, BLOCK=8)
    np.testing.assert_array_equal(out, x + y)
    assert (compiled.name, compiled.device, compiled.target) == ("add", device, "sm_80" if device == "sim" else "cpu")


def test_the_environment_is_read_at_each_launch(monkeypatch):
    out = np.zeros(1, np.int32)
    assert put[1,](out, 2).device == "interp"
    monkeypatch.setenv("TEGULA_DEVICE", "")
    assert put[1,](out, 2).device == "cpu"
    monkeypatch.setenv("TEGULA_DEVICE", "sim")
    monkeypatch.setenv("TEGULA_TARGET", "sm_90")
    assert put[1,](out, 2).target == "sm_90"
    monkeypatch.setenv("TEGULA_TARGET", "sm_75")
    with pytest.raises(ValueError, match="TEGULA_TARGET is `sm_75`, but must be sm_80 or sm_90"):
        put[1,](out, 2)
    monkeypatch.setenv("TEGULA_DEVICE", "gpu")
    with pytest.raises(ValueError, match="TEGULA_DEVICE is `gpu`, but must be cpu, interp, sim or cuda"):
        put[1,](out, 2)


def test_arguments_bind_as_in_python():
    @tegula.jit
    def total(out, first=10, *rest, scale: tl.constexpr = 1):
        for term in tl.static_range(len(rest)):
            first += rest[term]
        tl.store(out, first * scale)

    out = np.zeros((), np.int32)
    for args, kwargs, expected in [((), {}, 10), ((), {"first": 3}, 3), ((2, 3, 4), {"scale": 2}, 18)]:
        total[1,](out, *args, **kwargs)
        assert out == expected


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {}, "the kernel `add` is missing the argument `n`"),
        ((3, 4, 5), {}, "takes at most 5 positional arguments, but got 6"),
        ((3,), {"n": 3}, "got two values for `n`"),
        ((3,), {"block": 4}, "no parameter or launch option `block`: did you mean `BLOCK`"),
        ((3,), {"num_wraps": 4}, "did you mean `num_warps`"),
        ((3,), {"z": 4}, "no parameter or launch option `z`$"),
        ((3,), {"": 4}, "no parameter or launch option ``$"),
        ((3,), {"num_warps": 3}, "`num_warps` must be a power of two, not 3"),
        ((3,), {"num_stages": -1}, "`num_stages` must be a count, not -1"),
        ((3,), {"launch_cooperative_grid": True}, "`launch_cooperative_grid` must be false"),
        (({},), {}, "cannot pass `n` to `add`: its type, `dict`, is not an array"),
        ((3, {}), {}, "cannot pass `BLOCK` to `add`: a constant must be hashable"),
        ((3, np.ones(1)), {}, "it is an array, but its parameter is a `tl.constexpr`"),
        ((1 << 64,), {}, "cannot pass `n` to `add`: it does not fit in 64 bits"),
    ],
)
def test_a_wrong_call_is_explained(args, kwargs, message):
    with pytest.raises((TypeError, ValueError, OverflowError), match=message):
        add[1,](*operands()[:3], *args, **kwargs)


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(TypeError, match="nested more than 64 deep"):
        ignore[1,](endless)


def test_a_kernel_needs_a_grid():
    with pytest.raises(RuntimeError, match=r"launch it as `add\[grid\]\(...\)`"):
        add(*operands())


def test_grids():
    grids = [(3,), [2, 3], (2, np.int64(2), np.array(3)), (tl.constexpr(2),), lambda _: [5], (4, 0), np.arange(2, 4)]
    assert [programs(grid) for grid in grids] == [3, 6, 12, 2, 5, 0, 6]
    assert programs((2, 1, 3, 1)) == 6


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (4, r"a grid is a tuple, such as `\(n,\)`"),
        (None, "not None"),
        (lambda _: 4, "a grid is a tuple"),
        ((), "one, two or three axes"),
        ((1, 1, 1, 2), "has 4"),
        ((2.0,), "must be of integers: `tegula.cdiv`"),
        ((-1,), "must be from 0 to"),
        ((1 << 31,), "must be from 0 to"),
    ],
)
def test_a_wrong_grid_is_explained(grid, message):
    with pytest.raises((TypeError, ValueError), match=message):
        programs(grid)


def type_of(value, annotation=None):
    """What a kernel sees of a number: its type, or else its value."""

    def kernel(seen: tl.constexpr, x):
        if isinstance(x, tuple):
            seen((x[0].dtype, x[1].dtype))
        else:
            seen(x.dtype if isinstance(x, tl.tensor) else x)

    if annotation is not None:
        kernel.__annotations__["x"] = annotation
    found = []
    tegula.jit(kernel).warmup(tegula.constexpr_function(lambda it: found.append(it)), value)
    return found[0]


def test_numbers_have_tritons_types():
    values = [0, -(1 << 31), 1 << 31, 1 << 63, 1.0, True, np.int64(5), np.float16(2), np.True_, 1, None, "a", tl.int8]
    types = [tl.int32, tl.int32, tl.int64, tl.uint64, tl.float32, tl.int1, tl.int32, tl.float32, tl.int1]
    assert [type_of(value) for value in values] == [*types, 1, None, "a", tl.int8]


def test_annotations_give_types():
    annotations = [tl.int64, "tl.uint8", "i16", int, float, bool, "fp64", tl.bfloat16, tl.tensor]
    types = [tl.int64, tl.uint8, tl.int16, tl.int32, tl.float32, tl.int1, tl.float64, tl.bfloat16, 1]
    assert [type_of(1, annotation) for annotation in annotations] == types
    assert type_of((1, 2), tl.int64) == (tl.int64, tl.int64)
    words = np.zeros(2, np.int32)
    for annotation in ["*fp32", tl.pointer_type(tl.float32), "tl.pointer_type(tl.float32)", "float*"]:
        assert type_of(words, annotation) == tl.pointer_type(tl.float32)
    for annotation in [tl.const, "tl.const", "*ki32", "const int32_t*"]:
        assert type_of(words, annotation) == tl.pointer_type(tl.int32, const=True)
    for value, annotation, message in [
        (256, tl.uint8, "256 does not fit in uint8"),
        (1.5, tl.int32, "it is a float, but annotated as int32"),
        (words, tl.int32, "it is an array, but annotated as int32"),
        (8, "*fp32", "it is a number, but annotated as a pointer"),
    ]:
        with pytest.raises((TypeError, OverflowError), match=message):
            type_of(value, annotation)


def test_numbers_keep_their_values(device):
    @tegula.jit
    def store(reals, integers, a, b: tl.float64, c: tl.float16, d: tl.bfloat16, e, f, g: tl.int8, h: tl.uint16, i):
        values = (a, b, c, d)
        for at in tl.static_range(4):
            tl.store(reals + at, values[at])
        values = (e, f, g, h, i)
        for at in tl.static_range(5):
            tl.store(integers + at, values[at])

    reals, integers = np.zeros(4), np.zeros(5, np.int64)
    store[1,](reals, integers, 0.1, 0.1, 0.1, 3, -(1 << 40), (1 << 64) - 2, -128, 65535, True)
    assert reals.tolist() == [float(np.float32(0.1)), 0.1, float(np.float16(0.1)), 3]
    assert integers.tolist() == [-(1 << 40), -2, -128, 65535, 1]


Pair = namedtuple("Pair", "source scale")
Other = namedtuple("Other", "source scale")


@dataclass(frozen=True)
class Colliding:
    value: int

    def __hash__(self):
        return 0


def test_tuples_hold_any_argument(device):
    @tegula.jit
    def scaled(out, pair, rest):
        tl.static_assert(rest[1][0] is None)
        tl.store(out, tl.load(pair.source) * pair.scale + rest[0] + tl.sum(tl.arange(0, rest[1][1])))

    out = np.zeros(1, np.float32)
    scaled[1,](out, Pair(np.float32([3]), 2.0), (5, (None, tl.constexpr(4))))
    assert out[0] == 3 * 2 + 5 + 6


def test_constants_that_differ_get_their_own_code():
    def constants():
        numbers = [1, 1.0, True, 0, 0.0, -0.0, False, None, float("nan"), 1 << 70, -1, -2]
        compounds = [(1,), (1.0,), [1], ((1,), 2), ((1, 2),), (1, 2), Pair(1, 2), Other(1, 2)]
        return [*numbers, *compounds, "".join("ab"), "1", tl.dtype("fp32"), tl.int32, add, put, *map(Colliding, (1, 2))]

    first = [ignore.warmup(value) for value in constants()]
    assert len(set(first)) == len(first)
    assert [ignore.warmup(value) for value in constants()] == first
    assert ignore.warmup(tl.constexpr(1)) is ignore.warmup(np.int16(1)) is first[0]


def test_the_cpu_recompiles_only_for_a_one(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "cpu")
    out = np.zeros(2, np.int32)
    first = put[1,](out, 16)
    assert put[1,](out[1:], 17, num_warps=8, num_stages=2, num_ctas=1, maxnreg=64, waves_per_eu=2) is first
    assert out.tolist() == [16, 17]
    assert put[1,](out, 1) is not first


def test_an_annotated_one_is_folded_and_keeps_its_type():
    @tegula.jit
    def shifted(out, x: tl.int64):
        tl.store(out, x << 40)

    out = np.zeros((), np.int64)
    assert "shli" in shifted[1,](out, 2).asm["ttir"]
    assert "shli" not in shifted[1,](out, 1).asm["ttir"] and out == 1 << 40


def test_a_gpu_specialises_on_multiples_unless_told_not_to(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "sim")
    out = np.zeros(2, np.int32)

    def variants(**options):
        kernel = tegula.jit(**options)(put.fn)
        return len({kernel.warmup(*args) for args in [(out, 16), (out, 32), (out, 17), (out, 1), (out[1:], 16)]})

    assert variants() == 4
    assert variants(do_not_specialize_on_alignment=[0, "value"]) == 2
    assert variants(do_not_specialize=["out", 1]) == 1


def test_an_option_may_be_a_parameter_too(monkeypatch):
    @tegula.jit
    def warps(out, num_warps: tl.constexpr):
        tl.store(out, num_warps)

    monkeypatch.setenv("TEGULA_DEVICE", "sim")
    out = np.zeros(1, np.int32)
    compiled = warps[1,](out, num_warps=2)
    assert compiled.metadata.num_warps == out[0] == 2
    assert compiled[1,](out) is compiled[1,](out, 2) is compiled


def test_assertions_are_kept_on_request(monkeypatch):
    def positive(x):
        tl.device_assert(x > 0, "x is not positive")

    def fails(kernel, **options):
        try:
            kernel[1,](-2, **options)
        except LaunchError as error:
            return "x is not positive" in str(error)
        return False

    plain = tegula.jit(positive)
    assert fails(plain)
    monkeypatch.setenv("TEGULA_DEVICE", "cpu")
    assert not fails(plain) and fails(plain, debug=True) and fails(tegula.jit(debug=True)(positive))
    monkeypatch.setenv("TRITON_DEBUG", "1")
    assert fails(plain)
    monkeypatch.setenv("TEGULA_DEBUG", "0")
    assert not fails(plain)


STEP = tl.constexpr(1000)


def test_a_changed_global_is_compiled_in_afresh(monkeypatch):
    offset = tl.constexpr(1)

    @tegula.jit
    def step():
        return STEP

    @tegula.jit
    def kernel(out):
        tl.store(out, step() + offset)

    out = np.zeros((), np.int32)
    first = kernel[1,](out)
    monkeypatch.setitem(globals(), "STEP", tl.constexpr(1000))
    assert kernel[1,](out) is first and out == 1001
    monkeypatch.setitem(globals(), "STEP", tl.constexpr(2000))
    kernel[1,](out)
    assert out == 2001
    offset = tl.constexpr(2)
    kernel[1,](out)
    assert out == 2002


def test_warmup_compiles_and_runs_nothing():
    x, y, out, n = operands()
    compiled = add.warmup(np.float32, x.dtype, out, n, BLOCK=64, grid=(1,))
    assert not out.any()
    assert compiled[1, 1, 1](x, y, out, n) is compiled[1,](x, y, out, n, 64) is compiled
    np.testing.assert_array_equal(out, x + y)
    assert compiled[1,](x, y, out, 1) is not compiled
    assert compiled._written == {"out"}


def test_hooks_and_a_replaced_run_see_each_launch():
    kernel, out, seen = tegula.jit(put.fn), np.zeros(1, np.int32), []
    run = kernel.run
    kernel.run = lambda *args, **kwargs: (seen.append(kwargs), run(*args, **kwargs))
    kernel[1,](out, 2)
    del kernel.run
    kernel.add_pre_run_hook(lambda out, value: seen.append(value))
    kernel[1,](out, value=3)
    assert seen == [{"grid": (1,), "warmup": False}, 3] and out[0] == 3


def test_a_kernel_describes_itself_and_pickles_by_name():
    assert (add.__name__, add.arg_names, add.constexprs) == ("add", ["x", "y", "out", "n", "BLOCK"], [4])
    assert [(param.num, param.default) for param in add.params if param.has_default] == [(4, 16)]
    assert add.src.startswith("def add(")
    assert pickle.loads(pickle.dumps(add)) is copy.deepcopy(add) is add


def test_a_dropped_kernel_is_freed_and_keeps_no_array():
    def make():
        @tegula.jit
        def kernel(out, itself: tl.constexpr):
            tl.store(out, 3)

        return kernel

    kernel, out = make(), np.zeros(1, np.int32)
    compiled, array = weakref.ref(kernel[1,](out, kernel)), weakref.ref(out)
    del out
    assert array() is None and compiled() is not None
    del kernel
    gc.collect()
    assert compiled() is None


def test_threads_launch_one_kernel_at_once(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "cpu")
    kernel, start, right = tegula.jit(add.fn), threading.Barrier(4), []

    def work(block):
        start.wait()
        for n in range(2, 200):
            x, y, out, _ = operands(n)
            kernel[tegula.cdiv(n, block),](x, y, out, n, block)
            right.append((out == x + y).all())

    threads = [threading.Thread(target=work, args=(block,)) for block in (16, 16, 32, 32)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert right == [True] * 4 * 198


def test_host_arithmetic():
    assert [tegula.cdiv(n, 4) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]
    assert [tegula.next_power_of_2(n) for n in (0, 1, 2, 3, np.int64(1025))] == [0, 1, 2, 4, 2048]

    @tegula.jit
    def kernel(out, N: tl.constexpr):
        tl.store(out, tl.sum(tl.arange(0, tegula.next_power_of_2(tegula.cdiv(N, 2)))))

    out = np.zeros((), np.int32)
    kernel[1,](out, 5)
    assert out == 6
