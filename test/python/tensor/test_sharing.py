"""Sharing memory with NumPy and PyTorch. However it is later written, no earlier result changes."""

import weakref

import numpy as np
import pytest
import torch

import tegula
from tegula import _native


class Legacy:
    """An array from before DLPack had versions."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("name", ["bool", "uint8", "int16", "int64", "float16", "bfloat16", "float32", "float64"])
def test_each_type_goes_to_pytorch_and_back_with_no_copy(name):
    original = torch.arange(6).reshape(2, 3).to(getattr(torch, name)).T
    x = tegula.from_dlpack(original)
    back = torch.from_dlpack(x)
    assert (x.dtype.name, x.tolist(), tegula.asarray(original).tolist()) == (name, *[original.tolist()] * 2)
    assert (back.dtype, back.stride(), back.data_ptr()) == (original.dtype, original.stride(), original.data_ptr())


@pytest.mark.parametrize("share", [tegula.from_dlpack, lambda x: tegula.from_dlpack(Legacy(x))])
def test_a_shared_tensor_sees_a_write_but_its_results_do_not(share):
    array, w = np.array([1.0, 2.0, 3.0]), tegula.asarray(np.ones(3), requires_grad=True)
    x = share(array[::-1])
    doubled, loss, copy = x * 2, tegula.sum(x * w), tegula.from_dlpack(array, copy=True)
    array[:] = 0
    loss.backward()
    assert [each.tolist() for each in (x, doubled, w.grad, copy)] == [[0, 0, 0], [6, 4, 2], [3, 2, 1], [1, 2, 3]]


def test_an_op_with_nothing_to_do_does_not_give_shared_memory():
    array, w, assigned = np.ones(1), tegula.asarray(np.ones(1), requires_grad=True), tegula.asarray(np.zeros(1))
    x = tegula.from_dlpack(array)
    assigned[...] = x
    results = [tegula.sum(x), tegula.astype(x, x.dtype), tegula.clip(x), tegula.grad(w, w, x), assigned]
    array[:] = 0
    assert [each.item() for each in results] == [1] * 5


@pytest.mark.parametrize("take", [np.from_dlpack, torch.from_dlpack, lambda x: np.asarray(x, copy=False)])
def test_a_write_to_an_export_changes_only_its_tensor(take):
    x = tegula.asarray([1.0, 2.0]) + 1
    earlier, view = x * 2, tegula.flip(x)
    exported = take(x)
    later = x * 2
    exported[:] = 0
    assert [each.tolist() for each in (x, earlier, view, later)] == [[0, 0], [4, 6], [3, 2], [4, 6]]


def test_a_copy_is_not_shared():
    source = torch.ones(2, requires_grad=True)
    x = tegula.asarray(source)
    for array in (source.detach(), np.asarray(x), np.from_dlpack(x, copy=True)):
        array[:] = 0
    assert (x.tolist(), x.requires_grad) == ([1, 1], False)


def test_any_tensor_can_be_exported():
    x = tegula.asarray([[1.0, 2.0, 3.0]])
    views = [tegula.flip(x), tegula.broadcast_to(x, (2, 3)), tegula.ones((2, 1)), tegula.zeros((0, 2)), x[0, 1], x.T]
    for view in views:
        want, strides, exported = view.tolist(), view.strides, torch.from_dlpack(Legacy(view))
        assert (exported.tolist(), exported.shape, exported.stride()) == (want, view.shape, strides)


def test_memory_lasts_while_it_is_shared_and_no_longer():
    array = np.arange(4.0)
    alive, x = weakref.ref(array), tegula.from_dlpack(array)
    exported, untaken = np.from_dlpack(x[1:]), x.__dlpack__(max_version=(1, 0))
    del array, x
    assert exported.tolist() == [1, 2, 3]
    del exported
    assert alive() is not None and "dltensor_versioned" in repr(untaken)
    del untaken
    # A reference that is dropped outside our own calls is given up at the next.
    tegula.statistics()
    assert alive() is None


def test_a_read_only_array_is_only_copied():
    array = np.frombuffer(b"\1\2", np.uint8)
    np.from_dlpack(tegula.from_dlpack(array))[:] = 0
    assert array.tolist() == [1, 2]
    pytest.raises(BufferError, tegula.from_dlpack, array, copy=False).match("read-only")


def test_the_simulator_s_tensors_leave_only_as_copies():
    x = tegula.from_dlpack(np.arange(3), device="sim")
    assert (x.device, np.from_dlpack(x, device="cpu").tolist()) == ("sim", [0, 1, 2])
    pytest.raises(BufferError, np.from_dlpack, x).match("simulator")
    pytest.raises(BufferError, np.from_dlpack, x, device="cpu", copy=False).match("only as a copy")
    pytest.raises(ValueError, np.asarray, x, copy=False).match("`copy` is false")


def test_what_dlpack_refuses():
    pytest.raises(BufferError, tegula.ones(1).__dlpack__, dl_device=(8, 0)).match("cannot be moved")
    pytest.raises(ValueError, tegula.ones(1).__dlpack__, stream=5).match("no stream 5 on cpu")
    pytest.raises(TypeError, tegula.from_dlpack, [1]).match("has no `__dlpack__`")
    pytest.raises(TypeError, tegula.asarray, torch.ones(1, device="meta")).match("meta device")


def test_a_trace_runs_on_pytorch_s_tensors(on):
    def function(inputs):
        x, y = inputs
        total = x + y
        return [total, total.T, x.T, tegula.flip(total), tegula.broadcast_to(y, (2, 3)), tegula.ones_like(y), x[:0]]

    traced = _native.Traced([(tegula.float32, (2, 3), (1, 2)), (tegula.float32, (3,), None)], on, function, True)
    x, y = torch.randn(3, 2).T, torch.randn(3, requires_grad=True)
    outputs, total = traced.run_torch([x, y]), x + y
    wanted = [total, total.T, x.T, total.flip(0, 1), y.expand(2, 3), torch.ones(3), x[:0]]
    torch.testing.assert_close(outputs, wanted)
    assert all(each.is_contiguous() for each in outputs) and len({each.data_ptr() for each in [x, *outputs[:-1]]}) == 7
    for others in ([x.contiguous(), y], [x, y.double()], [x, y[:2]], [x]):
        assert traced.run_torch(others) is None


def test_a_trace_with_nothing_to_do_does_not_give_shared_memory():
    array = np.ones((1, 2))
    traced = tegula.trace(lambda x: (tegula.sum(x, axis=0), tegula.astype(x, x.dtype)[0]), array)
    results = traced(tegula.from_dlpack(array))
    array[:] = 0
    assert [each.tolist() for each in results] == [[1, 1]] * 2
