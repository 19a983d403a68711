"""Runs many small expressions of the language in one kernel."""

import numpy as np
import pytest

import tegula
import tegula.language as tl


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
    return pointer + tl.arange(0, tl.full(SHAPE, 0, tl.int8).numel).reshape(SHAPE)


@tegula.jit
def store_flat(pointer, value):
    tl.store(flat(pointer, value.shape), value)


@tegula.jit
def evaluate(inputs, outputs, SHAPES: tl.constexpr, EXPRESSIONS: tl.constexpr, RESULTS: tl.constexpr):
    tiles = [tl.load(flat(inputs[i], SHAPES[i])) for i in range(len(inputs))]
    for i in tl.static_range(len(outputs)):
        tl.store(flat(outputs[i], RESULTS[i]), exactly(EXPRESSIONS[i](*tiles), RESULTS[i]))


@tegula.jit
def exactly(value, SHAPE: tl.constexpr):
    tl.static_assert(value.shape == SHAPE)
    return value


def check_all(arrays, *cases):
    """Each case is a function of a tile for each array, and the array that it must give."""
    expressions, expected = zip(*((Plain(expression), np.asarray(want)) for expression, want in cases), strict=True)
    outputs = tuple(np.zeros(want.shape, want.dtype) for want in expected)
    shapes, results = (tuple(array.shape for array in group) for group in (arrays, expected))
    evaluate[(1,)](tuple(map(np.ascontiguousarray, arrays)), outputs, shapes, expressions, results)
    for number, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        np.testing.assert_array_equal(got, want, err_msg=f"case {number}")


@tegula.jit
def attempt(pointer, MISTAKE: tl.constexpr, ON_POINTER: tl.constexpr):
    MISTAKE(pointer if ON_POINTER else tl.load(flat(pointer, (4, 6))))


def refusal(mistake, on_pointer=False, error=tegula.errors.CompilationError):
    """The error of a function of an `fp32[4, 6]`, or of a pointer to one."""
    with pytest.raises(error) as raised:
        attempt.warmup(np.zeros((4, 6), np.float32), Plain(mistake), on_pointer, grid=(1,))
    return str(raised.value)
