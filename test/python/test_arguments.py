"""Arrays of each library as arguments, and what keeps their memory safe."""

import ctypes
import mmap
import sys
import types

import ml_dtypes
import numpy as np
import pytest
import torch

import tegula
import tegula.language as tl
from tegula.errors import LaunchError
from tegula.tools.tensor_descriptor import TensorDescriptor


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    monkeypatch.setenv("TEGULA_DEVICE", "interp")


@tegula.jit
def copy(source, target, n, step=1):
    at = tl.arange(0, 8)
    tl.store(target + at, tl.load(source + at * step, at < n), at < n)


def read(source, n, step=1):
    out = np.zeros(n)
    copy[1,](source, out, n, step)
    return out.tolist()


def refusal(source):
    with pytest.raises(TypeError, match="cannot pass `source` to `copy`: ") as caught:
        read(source, 2)
    return str(caught.value)


# NumPy


def test_each_element_type_is_read():
    for dtype in [*"bhilqBHILQefd", ml_dtypes.bfloat16]:
        values = np.array([3, -2]).astype(dtype)
        assert read(values, 2) == values.astype(float).tolist(), dtype
    assert read(np.array([True, False]), 2) == [1, 0]


def test_views_are_used_where_they_are(device):
    x = np.arange(12.0)
    assert read(x[9::-3], 4, -3) == [9, 6, 3, 0]
    assert read(x.reshape(3, 4).T[1], 3, 4) == [1, 5, 9]
    assert read(np.broadcast_to(x[5], 3), 3, 0) == [5, 5, 5]
    assert read(np.array(7.0), 1, 0) == [7]
    assert read(x[:0], 0, 0) == []
    copy[1,](np.zeros(2), x[3:5], 2, 0)
    assert x[2:6].tolist() == [2, 0, 0, 5]


def test_unfit_arrays_are_refused():
    assert "bytes are swapped" in refusal(np.ones(2, ">f4"))
    assert "not aligned to their size, 4 bytes" in refusal(np.zeros(9, np.uint8)[1:].view(np.float32))
    assert "not aligned" in refusal(np.zeros(2, "f4,u1")["f0"])
    for dtype in ["complex64", "object", "datetime64[s]", "<U2", ml_dtypes.float8_e5m2, ml_dtypes.int4]:
        assert f"element type, {np.dtype(dtype)}, is not supported" in refusal(np.zeros(2, dtype))
    assert "it is a list" in refusal([1.0, 2.0])


def test_bits_can_be_reinterpreted():
    bits = np.float32([1.5, -2]).view(np.int32)
    for dtype in (tl.float32, np.float32, torch.float32):
        assert read(tegula.reinterpret(bits, dtype), 2) == [1.5, -2]
    wrapped = tegula.reinterpret(torch.from_numpy(bits), tl.float32)
    assert read(wrapped.clone(), 2) == [1.5, -2] and wrapped.stride() == (1,)
    assert tegula.reinterpret(wrapped, torch.int32) is wrapped.base
    assert "not aligned for f64" in refusal(tegula.reinterpret(np.zeros(5, np.int32)[1:], tl.float64))
    assert "float8e5, is not supported" in refusal(tegula.reinterpret(bits, tl.float8e5))


def test_a_mock_is_only_for_warming_up():
    mock = tegula.MockTensor(torch.float64)
    assert copy.warmup(mock, torch.float64, 2) is copy[1,](np.ones(2), np.ones(2), 2)
    with pytest.raises(LaunchError, match="`source` is a `MockTensor`"):
        read(mock, 2)


# PyTorch


class Subclass(torch.Tensor):
    pass


def test_tensors_are_used_where_they_are(device):
    x = torch.arange(12.0)
    for tensor in (x, x.clone().requires_grad_() * 1, torch.nn.Parameter(x), x.as_subclass(Subclass), x.bfloat16()):
        assert read(tensor.view(3, 4)[:, 2], 3, 4) == [2, 6, 10]
    assert read(x > 0, 2, 4) == [0, 1] and read(x[:0], 0, 4) == [] and read(x[3], 1, 4) == [3]
    copy[torch.tensor(1),](x[8:], x[1:], 2, 2)
    assert x[:4].tolist() == [0, 8, 10, 3]


@pytest.mark.filterwarnings("ignore")
def test_unfit_tensors_are_refused():
    x, z = torch.ones(2), torch.ones(2, dtype=torch.complex64)
    assert "complex64, is not supported" in refusal(z)
    assert "conjugate" in refusal(z.conj())
    assert "resolve_neg" in refusal(z.conj().imag)
    assert "sparse_coo" in refusal(x.to_sparse())
    assert "meta device" in refusal(x.to("meta"))
    assert "float8, is not supported" in refusal(x.to(torch.float8_e5m2))
    assert "nested" in refusal(torch.nested.nested_tensor([x, x]))
    assert "`FakeTensor` has no memory" in refusal(torch._subclasses.FakeTensorMode().from_tensor(x))
    assert torch.vmap(lambda row: torch.tensor(refusal(row).endswith("storage")))(x).all()
    x.untyped_storage().resize_(0)
    assert "no memory" in refusal(x)


def test_a_release_without_the_c_exchange_works(run_script):
    run_script("""
        import torch, tegula, tegula.language as tl
        del torch.Tensor.__dlpack_c_exchange_api__

        @tegula.jit
        def double(x):
            tl.store(x, 2 * tl.load(x))

        x = torch.ones(2, requires_grad=True)
        double[1,](x[1:])
        assert x.tolist() == [1, 2]
    """)


# DLPack


class Lender:
    """Shows nothing of an array but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class LegacyLender(Lender):
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = lambda stream=None: array.__dlpack__(), array.__dlpack_device__


class Versioned(ctypes.Structure):
    """A `DLManagedTensorVersioned` of two `float64`s, with no strides, that lends itself."""

    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    ]

    def __init__(self, **fields):
        self.array, self.deleted, self.streams = np.arange(4.0), [], []
        usual = {"major": 1, "data": self.array.ctypes.data, "device": (1, 0), "rank": 1, "dtype": (2, 64, 1, 0)}
        super().__init__(shape=ctypes.pointer(ctypes.c_int64(2)), **usual | fields)
        self.deleter = dict(self._fields_)["deleter"](self.deleted.append)

    def __dlpack_device__(self):
        return tuple(self.device)

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return signature(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(self), b"dltensor_versioned", None)


@pytest.mark.parametrize("lender", [Lender, LegacyLender])
def test_any_dlpack_object_is_borrowed_and_given_back(lender):
    x = np.arange(6.0)
    source, target = lender(x[:2:-1]), lender(x)
    references = sys.getrefcount(x)
    copy[1,](source, target, 3, -1)
    left = sys.getrefcount(x)
    assert x.tolist() == [5, 4, 3, 3, 4, 5] and left == references


def test_an_object_with_a_data_ptr_stands_for_a_tensor():
    x = torch.arange(6.0)
    fields = {"data_ptr": x[5:].data_ptr, "dtype": x.dtype, "shape": (3,), "stride": lambda: (-2,), "device": x.device}
    backwards = types.SimpleNamespace(**fields)
    assert read(backwards, 3, -2) == [5, 3, 1]
    with pytest.raises(LaunchError):
        read(backwards, 4, -2)
    assert "on the device `meta`" in refusal(types.SimpleNamespace(**fields | {"device": "meta"}))
    assert "but no `shape`" in refusal(types.SimpleNamespace(data_ptr=x.data_ptr, dtype=x.dtype))


def test_dlpacks_fields_are_honoured():
    offset = Versioned(byte_offset=16)
    assert read(offset, 2) == [2, 3]
    assert offset.deleted == [ctypes.addressof(offset)] and offset.streams == [None]
    for flags in (1, 2):
        with pytest.raises(LaunchError, match="`target` is read-only"):
            copy[1,](np.ones(2), Versioned(flags=flags), 2)
    for fields, message in [
        ({"major": 2}, "version 2.0 of DLPack"),
        ({"dtype": (2, 32, 2, 0)}, "float32x2, is not supported"),
        ({"data": None, "byte_offset": 8}, "no memory"),
        ({"byte_offset": 4}, "not aligned"),
    ]:
        unfit = Versioned(**fields)
        assert message in refusal(unfit) and len(unfit.deleted) == 1
    assert "device of DLPack's type 8" in refusal(Versioned(device=(8, 0)))


# Arrays on a GPU. These launches are refused before any driver is needed.


class Interface:
    def __init__(self, **fields):
        usual = {"version": 3, "typestr": "<f4", "shape": (2,), "data": (256, False)}
        self.__cuda_array_interface__ = usual | fields


def test_arrays_must_be_on_one_device():
    first, second = Versioned(device=(2, 0)), Versioned(device=(2, 1))
    with pytest.raises(LaunchError, match="`source` is on cuda:0, but `target` is on cuda:1"):
        copy[1,](first, second, 2, stream=0)
    with pytest.raises(LaunchError, match="`target` is on cuda:1, but `source` is on the CPU"):
        copy[1,](torch.ones(2), second, 2, stream=64)
    assert second.streams == [1, 64]
    with pytest.raises(LaunchError, match="`source` is on cuda:0, but `target` is on the CPU"):
        read(Interface(), 2)
    assert copy.warmup(Versioned(device=(3, 0)), first, 2) is copy.warmup(np.ones(2), np.ones(2), 2)


def test_the_cuda_array_interface_is_checked():
    assert "version 4" in refusal(Interface(version=4))
    assert "`<c8`, is not supported" in refusal(Interface(typestr="<c8"))
    assert "masked" in refusal(Interface(mask=Interface()))
    assert "has no `shape`" in refusal(Interface(shape=None))
    assert "outside memory" in refusal(Interface(strides=(-512,)))
    with pytest.raises(LaunchError, match="`target` is read-only"):
        copy[1,](Interface(), Interface(data=(512, True)), 2)


# Descriptors


@tegula.jit
def move_block(source, target):
    target.store([0, 0], source.load([2, 4]) + source.shape[0])


@pytest.mark.parametrize("library", [np.asarray, torch.from_numpy])
def test_a_descriptor_is_made_on_the_host(device, library):
    x, out = np.arange(32, dtype=np.float32).reshape(4, 8), np.zeros((4, 8), np.float32)
    source = TensorDescriptor.from_tensor(library(x), [1, 1], padding="nan")
    source.block_shape = [4, 8]
    move_block[1,](source, TensorDescriptor(library(out), [3, 8], [8, 1], [4, 8]))
    expected = np.full((4, 8), np.nan)
    expected[:2, :4], expected[3] = x[2:, 4:] + 4, 0
    np.testing.assert_array_equal(out, expected)


def test_a_wrong_descriptor_is_refused():
    x = np.zeros((4, 8), np.float32)
    with pytest.raises(ValueError, match="a size, a stride and a block size for each axis"):
        TensorDescriptor.from_tensor(x, [4])
    for unfit, message in [(x.T, "must be 1"), (x[:, 1:], "16 bytes"), (np.zeros((4, 6), np.float32), "16 bytes")]:
        assert message in refusal(TensorDescriptor.from_tensor(unfit, [4, 4]))
    with pytest.raises(ValueError, match="int32 has no NaN"):
        read(TensorDescriptor.from_tensor(x.view(np.int32), [4, 4], "nan"), 2)
    x.flags.writeable = False
    descriptor = TensorDescriptor.from_tensor(x, [4, 8])
    with pytest.raises(LaunchError, match="`target.base` is read-only"):
        move_block[1,](descriptor, descriptor)


# Safety


def test_a_read_only_array_is_read_but_never_written(device):
    frozen = np.frombuffer(np.arange(2.0).tobytes())
    assert read(frozen, 2) == [0, 1]
    for target in (frozen, Lender(frozen), tegula.reinterpret(frozen, tl.float64)):
        with pytest.raises(LaunchError, match=r"(?s)`target` is read-only.*tl\.store\(target \+ at"):
            copy[1,](np.full(2, 9.0), target, 2)
    assert frozen.tolist() == [0, 1]


def test_arrays_may_overlap(device):
    @tegula.jit
    def twice(source, target):
        tl.store(target, tl.load(source) + 1)
        tl.store(target + 1, tl.load(source) + 1)

    @tegula.jit
    def shift(source, target):
        at = tl.arange(0, 256)
        tl.store(target + at, tl.load(source + at))

    x, y = np.zeros(2), np.zeros(2)
    twice[1,](x, y)
    twice[1,](x, x)
    assert (y.tolist(), x.tolist()) == ([1, 1], [1, 2])
    z = np.arange(257.0)
    shift[1,](z[:-1], torch.from_numpy(z)[1:], num_warps=1)
    assert z.tolist() == [0, *range(256)]


def test_a_large_array_needs_wide_offsets(monkeypatch):
    @tegula.jit
    def mark(x, stride, WIDE: tl.constexpr):
        row = tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)
        tl.store(x + row * stride, 7)

    monkeypatch.setenv("TEGULA_DEVICE", "cpu")
    # Only the pages that are touched take memory.
    large = np.frombuffer(mmap.mmap(-1, (1 << 31) + 1), np.int8)
    with pytest.raises(LaunchError, match=r"(?s)overflow 32 bits.*row \* stride.*the array is `x`"):
        mark[3,](large, 1 << 30, False)
    assert large[0] == 0
    mark[3,](large, 1 << 30, True)
    assert large[:: 1 << 30].tolist() == [7, 7, 7]
