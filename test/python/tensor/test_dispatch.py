"""Users' own kernels on tensors, and in the table of ops."""

import numpy as np
import pytest
from cases import check, check_gradient

import tegula
import tegula.language as tl
from tegula.errors import CompilationError, LaunchError
from tegula.tools.tensor_descriptor import TensorDescriptor


@tegula.jit
def accumulate(x, out, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(out + i, i < n) + tl.load(x + i, i < n) * factor, i < n)


@tegula.jit(do_not_specialize=["row_stride", "column_stride"])
def gather(x, out, row_stride, column_stride):
    rows, columns = tl.arange(0, 2)[:, None], tl.arange(0, 4)[None, :]
    tl.store(out + rows * 4 + columns, tl.load(x + rows * row_stride + columns * column_stride))


def scaled(x, factor):
    out = tegula.zeros_like(x)
    accumulate[(tegula.cdiv(x.size, 16),)](tegula.copy(x), out, x.size, factor, BLOCK=16)
    return out


@pytest.fixture
def register():
    """As `tegula.register`, until the test ends."""
    entries = []

    def register(name, **options):
        return lambda function: entries.append(tegula.register(name, **options)(function)) or entries[-1]

    yield register
    for entry in entries:
        entry.remove()


def test_a_launch_is_recorded_and_changes_only_its_handle(on):
    x, out = tegula.asarray([1.0, 2.0, 3.0], device=on), tegula.asarray([5.0, 5.0, 5.0], device=on)
    earlier, before = out + 0, tegula.statistics().launches
    kernel = accumulate[lambda meta: (tegula.cdiv(meta["n"], meta["BLOCK"]),)](x + 1, out, 2, 10.0, BLOCK=16)
    assert (kernel.device, tegula.statistics().launches) == (on, before)
    assert (out.tolist(), earlier.tolist()) == ([25, 35, 5], [5, 5, 5])


def test_a_kernel_gets_the_strides_that_it_is_told(on):
    x = tegula.asarray(np.arange(32, dtype=np.float32).reshape(4, 8), device=on)
    views = [
        lambda: x[1:3, 1:5],
        lambda: (x + 1)[::2, ::2],
        lambda: (x[:, :2] + 1).T,
        lambda: tegula.flip(x[:2, :4]),
        lambda: tegula.broadcast_to(x[0, :4], (2, 4)),
        lambda: tegula.ones((2, 4), device=on) * 3,
    ]
    for make in views:
        view, out = make(), tegula.empty((2, 4), device=on)
        gather[(1,)](view, out, *view.stride())
        del view
        assert (out.tolist(), out.strides) == (make().tolist(), (4, 1))


def test_a_tensor_that_is_passed_twice_is_one_array(on):
    @tegula.jit
    def chain(first, second, third):
        tl.store(second, tl.load(first) + 1)
        tl.store(third + 1, tl.load(first) * 10)

    x = tegula.asarray([1, 0, 7], device=on)
    chain[(1,)](x, x, x)
    assert x.tolist() == [2, 20, 7]


def test_a_descriptor_of_a_tensor(on):
    @tegula.jit
    def double(tiles):
        tiles.store([0, 0], tiles.load([0, 0]) * 2)

    x = tegula.ones((2, 4), device=on)
    double[(1,)](TensorDescriptor(x, x.shape, x.strides, [1, 4]))
    assert x.tolist() == [[2] * 4, [1] * 4]


def test_what_a_launch_refuses():
    x, w = tegula.ones((2, 2)), tegula.asarray([1.0], requires_grad=True)
    for source, out, error, words in [
        (np.ones(4, np.float32), x, LaunchError, "`out` is a tensor on cpu, but `x` is another kind of array"),
        (x, tegula.ones(4, device="sim"), LaunchError, "`out` is on sim"),
        (x, tegula.asarray(np.ones((2, 2), np.float32)).T, LaunchError, "`out` is not row-major"),
        (tegula.reinterpret(x, tl.int32), tegula.ones(4), LaunchError, "tegula.bitcast"),
        (x, w, ValueError, "only while tracking is off"),
    ]:
        with pytest.raises(error, match=words):
            accumulate[(1,)](source, out, 1, 1.0, BLOCK=16)
    pytest.raises(CompilationError, accumulate[(1,)], x, x, 1, 1.0, BLOCK=None)


@pytest.mark.parametrize("is_traced", [False, True])
def test_tuning_leaves_no_mark(on, is_traced):
    configs = [tegula.Config({"BLOCK": block}) for block in (16, 32)]
    heuristic = tegula.heuristics({"n": lambda arguments: arguments["x"].size})(accumulate)
    tuned = tegula.autotune(configs, key=["x"], cache_results=False)(heuristic)

    def function(x):
        out = tegula.ones_like(x)
        tuned[(1,)](x, out, factor=2.0)
        return out

    x = tegula.asarray([1.0, 2.0, 3.0], device=on)
    assert (tegula.trace(function, x) if is_traced else function)(x).tolist() == [3, 5, 7]
    assert (len(tuned.cache), len(tuned.configs_timings)) == (not is_traced, 2 * (on == "cpu" and not is_traced))


def test_a_new_op_with_its_gradient(on, rng, register):
    scale, x = register("scale")(scaled), rng.standard_normal((3, 2))
    check(lambda x: tegula.call("scale", x, 3.0), lambda x: 3 * x, x, device=on, layouts=False)
    with pytest.raises(ValueError, match="`scale` was registered with no gradient"):
        scale(tegula.asarray(x, device=on, requires_grad=True), 3.0)

    @scale.gradient
    def _(cotangent, result, x, factor):
        return scaled(cotangent, factor)

    check_gradient(lambda x: scale(x * x, 3.0), x, device=on)
    scale.remove()
    pytest.raises(TypeError, scale, tegula.ones(1), 3.0).match("`scale` has no kernel for these arguments on cpu")


def test_a_kernel_replaces_an_op_on_one_device_and_keeps_its_gradient(register):
    @register("negative", device="sim")
    def wrong(x):
        return scaled(x, -2.0) if x.dtype is tegula.float32 else NotImplemented

    x = tegula.asarray([1.0, 2.0, 3.0], device="sim", requires_grad=True)
    tegula.sum(result := -x).backward()
    assert (result.tolist(), x.grad.tolist()) == ([-2, -4, -6], [-1, -1, -1])
    assert (-x.to_device("cpu")).tolist() == (-tegula.astype(x, tegula.int32)).tolist() == [-1, -2, -3]
    wrong.remove()
    assert (-x).tolist() == [-1, -2, -3]


def test_a_kernel_gets_each_argument_and_may_call_what_it_replaced(register):
    @register("sum")
    def counted(x, *others):
        calls.append(others)
        return tegula.call("sum", x, *others) + 1

    calls = []
    assert tegula.sum(tegula.asarray([1.0, 2.0]), axis=0, dtype=tegula.float32).item() == 4
    assert calls == [((0,), tegula.float32, False)]


def test_an_exception_comes_back_as_itself(register):
    def fail(*arguments):
        raise error

    error, x = KeyError("mine"), tegula.asarray(1.0, requires_grad=True)
    register("exp")(fail)
    register("log")(tegula.log).gradient(fail)
    assert pytest.raises(KeyError, tegula.exp, x).value is error
    assert pytest.raises(KeyError, tegula.log(x).backward).value is error


def test_what_the_table_refuses(register):
    pytest.raises(ValueError, register("exp", layout="coo"), abs).match("there is no layout `coo`")
    pytest.raises(TypeError, tegula.register, abs).match("needs the name of an op")
    pytest.raises(TypeError, tegula.call, "exp").match(r"takes 1 arguments \(x\), not 0")
    register("exp")(lambda x: None)
    pytest.raises(TypeError, tegula.exp, tegula.ones(1)).match("`the result` must be a tensor")


def test_a_traced_launch_keeps_a_shared_tensor_as_it_was():
    array = np.arange(8, dtype=np.float32).reshape(4, 2)
    shared, expected = tegula.from_dlpack(array.T), array.T.tolist()

    def overwrite(out):
        gather[(1,)](shared, out, *shared.stride())
        return out

    traced = tegula.trace(overwrite, tegula.zeros((2, 4)))
    array[:] = 0
    assert traced(tegula.zeros((2, 4))).tolist() == expected
