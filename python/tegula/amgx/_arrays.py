"""Other libraries' arrays and raw pointers, on the host or on a GPU."""

from __future__ import annotations

import ctypes
import operator
import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._native import copy_array
from ..amg._checking import Array
from ._handles import has_cuda


def _is_on_gpu(array: object) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def _on_host(array: object) -> Array:
    return np.asarray(copy_array(array, "cpu") if _is_on_gpu(array) else array)


def indices(name: str, array: object) -> Array:
    """A copy of a vector of integers."""
    if (host := _on_host(array)).ndim != 1 or (host.size and host.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a vector of integers, not {host.shape} of {host.dtype}")
    return host.astype(np.int32 if host.dtype == np.int32 else np.int64)


def values(name: str, array: object) -> Array:
    """A flat copy in float64."""
    host = _on_host(array)
    _check_floats(name, host.dtype)
    return host.astype(np.float64, order="C").reshape(-1)


def _check_floats(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise ValueError(f"{name} is {dtype}, but complex systems are not supported")
    if dtype.kind != "f":
        raise ValueError(f"{name} must be an array of float64 or float32, not of {dtype}")


def fill(target: Any, source: Array) -> None:
    """Writes a vector to the start of an array that has room for it."""
    if _is_on_gpu(target):
        interface = target.__cuda_array_interface__
        dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    elif hasattr(target, "__array_interface__"):
        target = np.asarray(target)
        dtype, shape = target.dtype, target.shape
    else:
        raise TypeError(f"data must be an array, not {type(target).__name__}")
    _check_floats("data", dtype)
    if len(shape) != 1 or shape[0] < len(source):
        raise ValueError(f"data has the shape {shape}, but the vector needs ({len(source)},)")
    if not _is_on_gpu(target):
        target[: len(source)] = source
    elif len(source):
        # Few programs need it, and it imports the language.
        from ._gpu import write

        write(target, source.astype(dtype), (interface.get("strides") or [dtype.itemsize])[0] // dtype.itemsize)


def at_address(ptr: int | ctypes.c_void_p, length: int, dtype: np.dtype[Any]) -> object:
    """An array of the memory at a pointer, which may be the host's or the GPU's."""
    address = (ptr.value or 0) if isinstance(ptr, ctypes.c_void_p) else operator.index(ptr)
    if not length:
        return np.empty(0, dtype)
    interface = {"version": 3, "typestr": dtype.str, "shape": (length,), "data": (address, False)}
    last = address + length * dtype.itemsize - 1
    if 0 < address and last < 2**63:
        if _is_readable(address):
            if _is_readable(last):
                return SimpleNamespace(__array_interface__=interface)
        elif has_cuda():
            return SimpleNamespace(__cuda_array_interface__=interface)
    raise ValueError(f"there are not {length} values of {dtype} at the address {address:#x}")


def _is_readable(address: int) -> bool:
    """Whether the host can read a byte. The system is asked to, since it fails where this process would crash."""
    reader, writer = os.pipe()
    try:
        return os.write(writer, (ctypes.c_char * 1).from_address(address)) == 1
    except OSError:
        return False
    finally:
        os.close(reader)
        os.close(writer)
