"""Calls a function of tiles on NumPy arrays, in one program of a kernel."""

import numpy as np
from language_tiles import Plain

import tegula
import tegula.language as tl

SPACE = 1 << 22


@tegula.jit
def kernel(inputs, output, BODY: tl.constexpr):
    BODY(inputs, output)


def places(shape):
    return tl.arange(0, int(np.prod(shape))).reshape(shape) if shape else 0


def evaluate(function, *arrays):
    """What `function` returns for tiles that hold `arrays`: an array, or a list of them, of its own shape and type."""
    output, results, is_single = np.zeros(SPACE, np.uint8), [], []

    def body(pointers, space):
        loaded = [tl.load(pointer + places(array.shape)) for pointer, array in zip(pointers, arrays, strict=True)]
        returned = function(*(x != 0 if a.dtype == bool else x for x, a in zip(loaded, arrays, strict=True)))
        is_single.append(isinstance(returned, tl.tensor))
        start = 0
        for tile in [returned] if is_single[0] else returned:
            dtype = np.dtype(bool if tile.dtype.is_bool() else tile.dtype.codegen_name())
            tl.store((space + start).to(tl.pointer_type(tile.dtype)) + places(tile.shape), tile)
            results.append(np.ndarray(tile.shape, dtype, output, start))
            start += tl.cdiv(results[-1].nbytes, 16) * 16

    kernel[(1,)](tuple(np.array(array, order="C") for array in arrays), output, Plain(body))
    return results[0] if is_single[0] else results


def assert_same(got, want):
    """Equal in shape, type and value. NaN equals NaN, and a zero has a sign."""
    np.testing.assert_array_equal(got, want, strict=True)
    if got.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(want) & (want == 0))


def check(cases, *arrays):
    """Each case is a function of tiles, and what it must give. They share one kernel."""
    functions, wanted = zip(*cases, strict=True)
    results = evaluate(lambda *tiles: [function(*tiles) for function in functions], *arrays)
    for got, want in zip(results, wanted, strict=True):
        assert_same(got, np.asarray(want))
