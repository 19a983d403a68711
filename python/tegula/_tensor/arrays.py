"""Tensors from Python's data and from other libraries' arrays, and back."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tegula._native import copy_array, share_array

from ._base import Device, DType, Tensor, apply
from .dtypes import bfloat16, float32

__all__ = ["Tensor", "asarray", "from_dlpack"]

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def asarray(
    obj: object,
    /,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of a number, of nested lists, or of an array of NumPy's, PyTorch's or any library's that has DLPack.

    An array is copied, so that changing it later changes nothing here. With `copy=False` it is shared, as by
    `from_dlpack`. It keeps its type and its device, and Python's floats become float32. With `requires_grad` the tensor
    is a new variable, whose gradient `backward` adds up in its `grad`.
    """
    if dtype is not None and not isinstance(dtype, DType):
        raise TypeError(f"`dtype` must be one of Tegula's, such as `tegula.float32`, not {dtype!r}")
    if copy is False:
        tensor = _shared(obj, dtype, device)
    elif isinstance(obj, Tensor):
        tensor = _converted(apply("copy", obj) if copy else obj, dtype, device)
    elif isinstance(obj, np.ndarray | np.generic):
        tensor = from_numpy(obj, dtype, device)
    elif _is_array(obj):
        tensor = _converted(copy_array(obj, device), dtype)
    else:
        tensor = from_numpy(*_listed(obj, dtype), device)
    return tensor._variable() if requires_grad else tensor


def from_dlpack(x: object, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of another library's array. One that is read-only or on another device is copied.

    The tensor sees later changes to the array. So that no result does, each op on it runs at once.
    """
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"a `{type(x).__name__}` has no `__dlpack__`: use `tegula.asarray`")
    if not copy:
        try:
            return _share(x, device)
        except BufferError:
            if copy is not None:
                raise
    return asarray(x, device=device, copy=True)


def _is_array(obj: object) -> bool:
    return hasattr(obj, "__dlpack__") or hasattr(obj, "__cuda_array_interface__")


def _converted(tensor: Tensor, dtype: DType | None, device: Device | None = None) -> Tensor:
    if dtype not in (None, tensor.dtype):
        tensor = apply("astype", tensor, dtype)
    return tensor if device is None or _is_on(tensor, device) else tensor.to_device(device)


def _is_on(tensor: Tensor, device: Device) -> bool:
    return tensor.device in (device, f"{device}:0")


def _share(array: Any, device: Device | None) -> Tensor:
    if isinstance(array, Tensor):
        if device is not None and not _is_on(array, device):
            raise BufferError(f"a tensor on {array.device} cannot be shared with {device}, only copied")
        return array
    if isinstance(array, np.ndarray) and not (array.dtype.isnative and array.flags.aligned):
        raise BufferError("an array whose bytes are swapped or not aligned cannot be shared, only copied")
    # PyTorch's own tensor could later swap its storage for another, and free this one.
    torch = sys.modules.get("torch")
    return share_array(array.detach() if torch and isinstance(array, torch.Tensor) else array, device)


def _shared(obj: object, dtype: DType | None, device: Device | None) -> Tensor:
    try:
        if not _is_array(obj):
            raise BufferError(f"a `{type(obj).__name__}` has no memory to share")
        tensor = _share(obj, device)
        if dtype not in (None, tensor.dtype):
            raise BufferError(f"its elements are {tensor.dtype}, not {dtype}")
    except BufferError as refusal:
        raise ValueError(f"`copy` is false, but {refusal}") from None
    return tensor


def _listed(obj: Any, dtype: DType | None) -> tuple[np.ndarray[Any, Any], DType | None]:
    """A NumPy array of Python's data, and the type that it is to have."""
    first = obj
    for _ in range(64):
        first = first[0] if isinstance(first, list | tuple) and first else first
    if isinstance(first, Tensor):
        raise TypeError("`asarray` takes no list of tensors: use `tegula.stack`")
    array = np.asarray(obj, None if dtype in (None, bfloat16) else dtype and dtype.name)
    is_pythons = type(first) in (bool, int, float, list, tuple)
    return array, float32 if dtype is None and is_pythons and array.dtype == np.float64 else dtype


# The native module calls what follows.


def from_numpy(array: np.ndarray[Any, Any] | np.generic, dtype: DType | None, device: Device | None) -> Tensor:
    """NumPy puts the elements in order and converts them, which saves compiling a kernel."""
    is_converted = dtype not in (None, bfloat16) and array.dtype.kind in "biuf"
    element = dtype.name if dtype and is_converted else array.dtype.newbyteorder("=")
    with np.errstate(all="ignore"):
        plain = np.require(array, element, ["C", "A", "E"])
    return _converted(copy_array(plain, device), dtype)


def to_numpy(tensor: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    """A copy, from any device, unless `copy` is false. NumPy has no bfloat16, so gets that as float32."""
    if copy is False:
        if tensor.device != "cpu" or tensor.dtype is bfloat16 or dtype is not None and dtype != tensor.dtype.name:
            raise ValueError(f"`copy` is false, but NumPy cannot share {tensor.dtype} on {tensor.device} as asked")
        return np.from_dlpack(tensor)
    array: np.ndarray[Any, Any]
    if tensor.dtype is bfloat16:
        array = (np.frombuffer(tensor._bytes(), np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        array = np.frombuffer(tensor._bytes(), tensor.dtype.name)
    return np.asarray(array.reshape(tensor.shape), dtype)


def describe(tensor: Tensor) -> str:
    has_elements = tensor.size > 0 and not tensor._is_symbolic
    parts = [
        np.array2string(to_numpy(tensor), separator=", ", prefix="Tensor(")
        if has_elements
        else f"shape={tensor.shape}",
        f"dtype={tensor.dtype.name}",
    ]
    parts += [f"device={tensor.device!r}"] * (tensor.device != "cpu") + ["requires_grad=True"] * tensor.requires_grad
    return f"Tensor({', '.join(parts)})"


def pickled(tensor: Tensor) -> tuple[Callable[..., Tensor], tuple[object, ...]]:
    """One that requires a gradient comes back as a new variable, with no `grad`."""
    return _unpickled, (to_numpy(tensor), tensor.dtype, tensor.device, tensor.requires_grad)


def _unpickled(array: np.ndarray[Any, Any], dtype: DType, device: Device, requires_grad: bool) -> Tensor:
    return asarray(array, dtype=dtype, device=device, requires_grad=requires_grad)


def namespace(api_version: str | None) -> ModuleType:
    if api_version not in (None, *_API_VERSIONS):
        raise ValueError(f"the array API has no version {api_version!r}; it has {', '.join(_API_VERSIONS)}")
    return sys.modules["tegula"]
