"""The class `Tensor`, its types, and the names of the package."""

import copy
import operator
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tegula
from tegula import _native

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]


def test_tensors_are_imported_only_when_they_are_used(run_script):
    run_script("""
        import sys, tegula
        tegula.alias_triton()
        import triton
        assert "tegula._tensor" not in sys.modules and not hasattr(triton, "sum") and "sum" not in tegula.__all__
        assert {"asarray", "float32", "jit", "testing"} <= set(dir(tegula))
        assert tegula.asarray([1, 2]).tolist() == [1, 2] and not hasattr(tegula, "unary")
    """)


def test_every_op_has_a_wrapper():
    """An op that only the back end for PyTorch needs is called from there. The other random ops are made of bits."""
    text = "".join(path.read_text() for path in Path(tegula.__file__).parent.rglob("*.py"))
    called = {*re.findall(r'\w\(\s*"(\w+)"', text), *dir(tegula)}
    assert {name for name, _ in _native.signatures()} - called == {"random_bits"}


@pytest.mark.parametrize("name", DTYPES)
def test_each_type_goes_to_a_device_and_back(on, name):
    array = np.array([[0, 1, -2], [3, 100, 5]]).astype(name)
    x = tegula.asarray(array, device=on)
    assert (x.dtype, x.shape, x.ndim, x.size, x.device, len(x)) == (getattr(tegula, name), (2, 3), 2, 6, on, 2)
    np.testing.assert_array_equal(np.asarray(x), array, strict=True)
    assert [[repr(item.item()) for item in row] for row in x] == [list(map(repr, row)) for row in array.tolist()]


@pytest.mark.parametrize(
    ("data", "name"),
    [(1.5, "float32"), ([[1, 2.5]], "float32"), ([], "float32"), ((1, 2), "int64"), (True, "bool"), (range(3), "int64")]
    + [(np.float64(0.1), "float64"), ([np.zeros(2), np.ones(2)], "float64")],
    ids=str,
)
def test_the_type_of_python_s_data(data, name):
    np.testing.assert_array_equal(np.asarray(tegula.asarray(data)), np.asarray(data, name), strict=True)


def test_a_type_that_is_asked_for_loses_nothing_on_the_way():
    assert tegula.asarray([0.1], dtype=tegula.float64).tolist() == [0.1]
    assert tegula.asarray(2**64 - 1, dtype=tegula.uint64).item() == 2**64 - 1
    assert tegula.asarray(np.array([1.9, -1.9]), dtype=tegula.int8).tolist() == [1, -1]


def test_arrays_of_any_layout_are_copied():
    array = np.arange(24.0).reshape(4, 6)
    packed = np.zeros(3, [("flag", "u1"), ("value", "<f8")])
    packed["value"] = 1, 2, 3
    for view in [array, array.T, array[::-1, ::2], array.astype(">f4"), packed["value"], np.broadcast_to(1, (2, 2))]:
        x, want = tegula.asarray(view), view.tolist()
        array += 1
        assert x.tolist() == want


@pytest.mark.parametrize(
    ("data", "options", "error", "words"),
    [
        (np.zeros(2, np.complex64), {}, TypeError, "complex64, is not supported"),
        ("text", {}, TypeError, "not supported"),
        ([[1], [2, 3]], {}, ValueError, "inhomogeneous"),
        ([tegula.ones(2)], {}, TypeError, "tegula.stack"),
        ([1], {"dtype": "float32"}, TypeError, "must be one of Tegula's"),
        ([1], {"requires_grad": True}, TypeError, "needs floats, not int64"),
        ([1], {"copy": False}, ValueError, "no memory to share"),
        (np.zeros(2), {"copy": False, "dtype": tegula.float32}, ValueError, "`copy` is false"),
        (np.zeros(2), {"copy": False, "device": "sim"}, ValueError, "`copy` is false"),
        (np.zeros(2, ">f4"), {"copy": False}, ValueError, "swapped"),
    ],
)
def test_what_asarray_refuses(data, options, error, words):
    with pytest.raises(error, match=words):
        tegula.asarray(data, **options)


def test_a_tensor_as_a_number():
    half, three = tegula.asarray([[0.5]], dtype=tegula.float16), tegula.asarray(3)
    assert (float(half), int(half), bool(half), f"{half:.2f}", "abcd"[three]) == (0.5, 0, True, "0.50", "d")
    for attempt, error in [(operator.index, TypeError), (bool, ValueError), (float, ValueError)]:
        pytest.raises(error, attempt, tegula.ones(2))
    for attempt in (len, iter):
        pytest.raises(TypeError, attempt, three)


def test_repr():
    x = tegula.asarray([[1.5, 2], [3, 4]], device="sim", requires_grad=True)
    assert repr(x) == "Tensor([[1.5, 2. ],\n        [3. , 4. ]], dtype=float32, device='sim', requires_grad=True)"
    assert str(tegula.zeros((0, 2), dtype=tegula.int8)) == "Tensor(shape=(0, 2), dtype=int8)"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(on, duplicate):
    x = tegula.asarray([1.0, 2.0], device=on, requires_grad=True)
    other = duplicate(x)
    tegula.sum(other).backward()
    assert (other.tolist(), other.device, other.grad.tolist(), x.grad) == ([1, 2], on, [1, 1], None)
    assert duplicate(tegula.bfloat16) is duplicate(tegula.ones(1, dtype=tegula.bfloat16)).dtype is tegula.bfloat16


def test_an_update_changes_the_handle_and_nothing_made_before_it():
    x = same = tegula.asarray([1.0, 2.0])
    view, result = tegula.flip(x), x * 2
    x += np.array([10.0, 20.0])
    x[0] = 5
    assert x is same and x.dtype is tegula.float32 and {x: 1}[same] == 1
    assert [x.tolist(), view.tolist(), result.tolist()] == [[5, 22], [2, 1], [2, 4]]


def test_an_update_keeps_the_kind_and_the_shape():
    x = tegula.arange(3)
    with pytest.raises(TypeError, match="the result is float32, which a tensor of int64 cannot hold"):
        x /= 2
    with pytest.raises(ValueError, match=r"its new value is int64\[2, 3\]"):
        x += tegula.zeros((2, 3), dtype=tegula.int64)
    with pytest.raises(TypeError, match="cannot be updated with a `list`"):
        x += [1, 2, 3]


def test_gradients_add_up_and_a_variable_is_updated_without_them(on):
    w = tegula.asarray([1.0, 2.0], device=on, requires_grad=True)
    for _ in range(2):
        tegula.sum(w * w).backward()
    with pytest.raises(ValueError, match="only while tracking is off"):
        w -= w.grad
    with tegula.no_grad():
        w -= 0.5 * w.grad
        assert not (w * 2).requires_grad
    w.grad = None
    (w * w.detach()).backward(tegula.ones_like(w))
    assert (w.tolist(), w.grad.tolist(), w.requires_grad) == ([-1, -2], [-1, -2], True)


def test_no_grad_as_a_decorator_ends_with_its_call():
    @tegula.no_grad()
    def nested(depth):
        assert not (w + 1).requires_grad
        return nested(depth - 1) if depth else 1 / 0

    w = tegula.asarray(1.0, requires_grad=True)
    pytest.raises(ZeroDivisionError, nested, 2)
    assert (w + 1).requires_grad


def test_a_gradient_has_a_gradient():
    x, unused = (tegula.asarray(2.0, requires_grad=True) for _ in range(2))
    slope, none = tegula.grad(x**3, [x, unused])
    assert (slope.item(), none.item(), tegula.grad(slope, x).item(), x.grad) == (12, 0, 12, None)
    pytest.raises(ValueError, tegula.grad, x * tegula.ones(2), x).match("needs a cotangent")
    pytest.raises(ValueError, tegula.ones(()).backward).match("depends on no variable")


def test_ops_fuse_and_a_new_size_compiles_nothing(on):
    def run(rows):
        x = tegula.asarray(np.ones((rows, rows + 1), np.float32), device=on)
        before, result = tegula.statistics(), tegula.sum(tegula.exp(x - 1) * 2 + x, axis=1)
        assert tegula.statistics() == before and result.tolist() == [3 * (rows + 1)] * rows
        return [after - earlier for after, earlier in zip(tegula.statistics(), before, strict=True)]

    run(3)
    kernels, launches = run(20)
    assert kernels == 0 and launches <= (1 if on == "cpu" else 2)


def test_the_limits_of_types():
    for name in DTYPES[1:]:
        ours, theirs = (xp.finfo if "float" in name else xp.iinfo for xp in (tegula, np))
        limits = ours(getattr(tegula, name))._asdict()
        assert limits.pop("dtype").name == name and limits == {key: getattr(theirs(name), key) for key in limits}
    assert tegula.finfo(tegula.ones(1, dtype=tegula.bfloat16))[:3] == (16, 2**-7, 255 * 2.0**120)
    pytest.raises(TypeError, tegula.finfo, tegula.int8)
    pytest.raises(TypeError, tegula.iinfo, tegula.bool)


def test_kinds_of_types():
    for source in DTYPES:
        for target in DTYPES:
            kinds = {np.dtype(name).kind.replace("u", "i") for name in (source, target)}
            want = len(kinds) == 1 and np.can_cast(source, target)
            assert tegula.can_cast(getattr(tegula, source), getattr(tegula, target)) == want
        for kind in ["bool", "signed integer", "integral", "numeric", ("unsigned integer", "real floating")]:
            assert tegula.isdtype(getattr(tegula, source), kind) == np.isdtype(np.dtype(source), kind)


def test_the_namespace():
    assert tegula.ones(1).__array_namespace__(api_version="2023.12") is tegula
    pytest.raises(ValueError, tegula.ones(1).__array_namespace__, api_version="1999.12")


def test_threads_add_to_one_gradient():
    w = tegula.asarray(np.ones(3), requires_grad=True)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: tegula.sum(w * 2).backward(), range(300)))
    assert w.grad.tolist() == [600] * 3


def test_a_loop_of_assignments_is_cut_into_small_kernels():
    x = tegula.asarray(np.zeros((36, 2)))
    for row in range(36):
        x[row] = row
    before = tegula.statistics()
    assert x.tolist() == [[row, row] for row in range(36)]
    assert tegula.statistics().launches - before.launches == 3
