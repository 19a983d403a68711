"""Calls functions of tiles on NumPy arrays, many in one program of a kernel."""

import math

import numpy as np
import pytest

import tegula
import tegula.language as tl

# The bytes that the results of one kernel may take.
SPACE = 1 << 22


class Plain:
    """An ordinary function that a kernel may call on tensors, as it calls those of the language."""

    _runs_while_compiling = True

    def __init__(self, function):
        self.function = function

    def __call__(self, *arguments):
        return self.function(*arguments)


@tegula.jit
def flat(pointer, SHAPE: tl.constexpr):
    """The pointers to a contiguous array."""
    return pointer + tl.arange(0, math.prod(SHAPE)).reshape(SHAPE) if SHAPE else pointer


@tegula.jit
def store_flat(pointer, value):
    tl.store(flat(pointer, value.shape), value)


@tegula.jit
def apply(BODY: tl.constexpr, arguments):
    BODY(*arguments)


def evaluate(function, *arrays):
    """What `function` returns for tiles that hold `arrays`: an array, or a list of them, of its own shape and type."""
    output, results, is_single = np.zeros(SPACE, np.uint8), [], []

    def body(space, *pointers):
        tiles = (tl.load(flat(pointer, array.shape)) for pointer, array in zip(pointers, arrays, strict=True))
        returned = function(*tiles)
        is_single.append(isinstance(returned, tl.tensor))
        start = 0
        for tile in [returned] if is_single[0] else returned:
            dtype = np.dtype(bool if tile.dtype.is_bool() else tile.dtype.codegen_name())
            store_flat((space + start).to(tl.pointer_type(tile.dtype)), tile)
            results.append(np.ndarray(tile.shape, dtype, output, start))
            start += tl.cdiv(results[-1].nbytes, 16) * 16

    apply[(1,)](Plain(body), (output, *(np.array(array, order="C") for array in arrays)))
    return results[0] if is_single[0] else results


def assert_same(got, want, message=""):
    """Equal in shape, type and value. NaN equals NaN, and a zero has a sign."""
    np.testing.assert_array_equal(got, want, message, strict=True)
    if got.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(want) & (want == 0), message)


def check(cases, *arrays, typed=True):
    """Each case is a function of tiles, and what it must give: unless `typed`, in any type that holds the values."""
    functions, wanted = zip(*cases, strict=True)
    results = evaluate(lambda *tiles: [function(*tiles) for function in functions], *arrays)
    for number, (got, want) in enumerate(zip(results, map(np.asarray, wanted), strict=True)):
        assert_same(got if typed else got.astype(want.dtype), want, f"case {number}")


def refusal(mistake, on_pointer=False, error=tegula.errors.CompilationError):
    """The error of a function of an `fp32[4, 6]`, or of a pointer to one."""
    body = mistake if on_pointer else lambda pointer: mistake(tl.load(flat(pointer, (4, 6))))
    with pytest.raises(error) as raised:
        apply.warmup(Plain(body), (np.zeros((4, 6), np.float32),), grid=(1,))
    return str(raised.value)
