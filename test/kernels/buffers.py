"""The arguments of a launch, each with what it must hold afterwards.

A plain array is an input, and must not change. `out` and `updated` mark what the kernel writes:

    check(add, (1,), x, y, out(x + y), BLOCK=64)
"""

from dataclasses import dataclass

import numpy as np

TOLERANCES = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-12}


@dataclass
class Buffer:
    before: np.ndarray
    after: np.ndarray
    #: Relative to each element's size plus the typical element's; zero asks for equality.
    tolerance: float

    def compare(self, got: np.ndarray, name: str) -> None:
        assert (got.shape, got.dtype) == (self.before.shape, self.before.dtype), name
        if self.tolerance == 0:
            np.testing.assert_array_equal(got, self.after.astype(got.dtype), err_msg=name)
            return
        sizes = np.abs(self.after[np.isfinite(self.after)].astype(float))
        slack = self.tolerance * float(np.median(sizes))
        np.testing.assert_allclose(got, self.after, rtol=self.tolerance, atol=slack, err_msg=name)


def updated(before, after, tolerance=None) -> Buffer:
    """A buffer that the kernel changes from `before` to `after`."""
    if tolerance is None:
        tolerance = TOLERANCES.get(before.dtype.name, 0)
    return Buffer(np.ascontiguousarray(before), np.asarray(after).reshape(before.shape), tolerance)


def out(want, dtype=np.float32, tolerance=None) -> Buffer:
    """An output whose untouched elements cannot pass for a result."""
    want = np.atleast_1d(want)
    filler = np.nan if np.issubdtype(dtype, np.floating) else 77
    return updated(np.full(want.shape, filler).astype(dtype), want, tolerance)


def exactly(want, dtype=None) -> Buffer:
    """An output that must equal `want`, by default in the type of `want`."""
    return out(want, dtype or np.asarray(want).dtype, 0)


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def integers(rng, low, high, *shape, dtype=np.int32):
    return rng.integers(low, high, shape, dtype=dtype)


def any_integers(rng, dtype, *shape):
    """Integers from the whole range of `dtype`."""
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype=dtype, endpoint=True)


def to_bfloat16(x):
    """The bits of the nearest bfloat16, since `.npy` has no such type."""
    bits = x.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def cdiv(a, b):
    return -(-a // b)
