"""Outputs that are large enough to be stored past the caches."""

import numpy as np
import pytest

import tegula
import tegula.language as tl


@tegula.jit
def increment(x, out, columns, BLOCK: tl.constexpr):
    for start in range(0, columns, BLOCK):
        column = start + tl.arange(0, BLOCK)
        at = tl.program_id(0) * columns + column
        tl.store(out + at, tl.load(x + at, column < columns) + 1, column < columns)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize(("columns", "offset"), [(4096, 0), (4096, 1), (5001, 0)])
def test_every_element_is_stored_at_any_alignment_and_nothing_else(dtype, columns, offset):
    rows = (13 << 20) // (columns * np.dtype(dtype).itemsize)
    x = np.resize(np.arange(101, dtype=dtype), rows * columns)
    padded = np.zeros(x.size + 64, dtype)
    increment[(rows,)](x, padded[offset : offset + x.size], columns, BLOCK=2048)
    np.testing.assert_array_equal(padded, np.pad(x + 1, (offset, 64 - offset)))
