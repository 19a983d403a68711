"""The Python side of reading arguments: stand-ins for arrays, and what the front end gets for each kind."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

from tegula import language as tl
from tegula._frontend.kernel import Parameter
from tegula.language._types import shape_of
from tegula.language._views import checked_padding

_SYNONYMS = {"bool": "int1", "bool_": "int1"}


def element_name(dtype: object) -> str:
    """The name in `tegula.language` of an element type of Tegula's, PyTorch's or NumPy's."""
    if isinstance(dtype, tl.dtype):
        return dtype.codegen_name()
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).rpartition(".")[2]
    return _SYNONYMS.get(name, name)


def is_array_dtype(value: object) -> bool:
    """Whether it is an element type of PyTorch's or NumPy's."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if numpy and (isinstance(value, numpy.dtype) or isinstance(value, type) and issubclass(value, numpy.generic)):
        return True
    return torch is not None and isinstance(value, torch.dtype)


class TensorWrapper:
    """An array whose bits a kernel is to read as another type. It has the other attributes of its `base`."""

    def __init__(self, base: Any, dtype: Any) -> None:
        self.base: Any = base.base if isinstance(base, TensorWrapper) else base
        self.dtype = dtype
        self._element = element_name(dtype)

    def __getattr__(self, name: str) -> Any:
        if name == "base" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.base, name)

    def __repr__(self) -> str:
        return f"reinterpret({self.base!r}, {self.dtype!r})"

    def clone(self) -> TensorWrapper:
        return TensorWrapper(self.base.clone(), self.dtype)

    def cpu(self) -> TensorWrapper:
        return self.to("cpu")

    def to(self, device: object) -> TensorWrapper:
        return TensorWrapper(self.base.to(device), self.dtype)

    def new_empty(self, sizes: Sequence[int]) -> TensorWrapper:
        return TensorWrapper(self.base.new_empty(sizes), self.dtype)

    def copy_(self, other: TensorWrapper) -> None:
        self.base.copy_(other.base)


def reinterpret(tensor: Any, dtype: Any) -> Any:
    """`tensor` as an argument whose elements have the type `dtype`. Nothing is converted or copied."""
    if isinstance(tensor, TensorWrapper) and element_name(dtype) == element_name(tensor.base.dtype):
        return tensor.base
    if not any(hasattr(tensor, name) for name in ("dtype", "__dlpack__", "__cuda_array_interface__")):
        raise TypeError(f"only an array can be reinterpreted, not a value of type `{type(tensor).__name__}`")
    return TensorWrapper(tensor, dtype)


class MockTensor:
    """Stands for an aligned array in `warmup`, which needs only its element type."""

    def __init__(self, dtype: Any, shape: Sequence[int] | None = None) -> None:
        self.dtype = dtype
        self.shape = [1] if shape is None else shape
        self._element = element_name(dtype)

    @staticmethod
    def wrap_dtype(arg: Any) -> Any:
        """A mock for an element type of PyTorch's or NumPy's. Anything else stays as it is."""
        return MockTensor(arg) if is_array_dtype(arg) else arg

    @staticmethod
    def data_ptr() -> int:
        return 0

    def stride(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))


# The native module calls what follows.


def fault_of_tensor(tensor: Any) -> str | None:
    """Why a kernel cannot be given the memory of this PyTorch tensor, if it cannot."""
    torch = sys.modules["torch"]
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"a `{type(tensor).__name__}` has no memory of its own: pass a plain tensor"
    if tensor.is_meta:
        return "a tensor on the meta device has no memory"
    if tensor.is_nested:
        return "it is a nested tensor: pass its `.values()`"
    if tensor.layout != torch.strided:
        return f"its layout is {tensor.layout}: pass its `.to_dense()`, or its indices and values"
    if tensor.is_quantized:
        return "it is quantised: pass its `.int_repr()`"
    if tensor.is_conj():
        return "it is a conjugate view of complex numbers: pass `torch.view_as_real(x.resolve_conj())`"
    if tensor.is_neg():
        return "it is a view that negates what is in memory: pass its `.resolve_neg()`"
    return None


def memory_of(view: Any) -> tuple[str, int, list[tuple[int, int]], int | None]:
    """The element type and the address of what has a `data_ptr`, the size and the stride of each axis, and its GPU."""
    for name in ("shape", "stride", "device"):
        if not hasattr(view, name):
            raise TypeError(f"it has a `data_ptr` but no `{name}`, so its memory cannot be checked: pass a tensor")
    kind, _, index = str(view.device).partition(":")
    if kind not in ("cpu", "cuda"):
        raise TypeError(f"it is on the device `{view.device}`, where no kernel runs")
    axes = list(zip(view.shape, view.stride(), strict=True))
    return element_name(view.dtype), view.data_ptr(), axes, int(index or 0) if kind == "cuda" else None


def scalar(dtype: str, divisor: int) -> Parameter:
    return Parameter(getattr(tl, dtype), divisor)


def one(dtype: str) -> Parameter:
    return Parameter(getattr(tl, dtype), value=1)


def pointer(element: str, is_const: bool, divisor: int) -> Parameter:
    return Parameter(tl.pointer_type(getattr(tl, element), const=is_const), divisor)


def descriptor(base: Any, shape: Any, strides: Any, block_shape: Sequence[int], padding: str) -> object:
    if not len(shape) == len(strides) == len(block := shape_of(block_shape)):
        raise ValueError(f"a descriptor has {len(shape)} sizes and {len(strides)} strides, but blocks of {list(block)}")
    return tl.tensor_descriptor(base, shape, strides, block, checked_padding(padding, base.dtype.element_ty))
