"""Calls, constants, tuples, aggregates, and what a kernel reads from outside."""

import enum
import functools
import math
import sys
import types
from typing import NamedTuple

import numpy as np
import pytest

import tegula
import tegula.language as tl

pytestmark = [pytest.mark.parametrize("device", ["interp"], indirect=True), pytest.mark.usefixtures("device")]


@tegula.jit
def put(out, values):
    for position, value in enumerate(values):
        tl.store(out + position, value)


def results(kernel, *arguments, **keywords):
    """What a kernel stores at the start of its first argument."""
    out = np.full(32, np.nan)
    kernel[(1,)](out, *arguments, **keywords)
    return out[~np.isnan(out)].tolist()


@tegula.jit
def affine(x, scale=2, *more, shift: tl.constexpr = tl.constexpr(10)):  # noqa: B008
    return x * scale + shift + sum(more)


def test_keywords_defaults_and_variable_arguments():
    @tegula.jit
    def kernel(out, x):
        rest = (3, x, x)
        put(out, [affine(x), affine(scale=x, x=3), affine(x, *rest, shift=0), affine(*(1, 1), 1, shift=x)])

    assert results(kernel, 5) == [20, 25, 25, 7]


@tegula.jit
def factorial(n):
    if n == 0:
        return 1
    return n * factorial(n - 1)


@tegula.jit
def power(x, n: tl.constexpr):
    return x if n == 1 else power(x, n // 2) * power(x, n - n // 2)


@tegula.jit
def twice(function: tl.constexpr, x):
    return function(function(x))


def test_constant_results_recursion_and_functions_as_arguments():
    @tegula.jit
    def kernel(out, x, FUNCTION: tl.constexpr):
        tl.static_assert(factorial(20) == 2432902008176640000 and factorial(45) > 0)
        chosen = FUNCTION if FUNCTION is not None else affine
        total = tl.sum(tl.arange(0, factorial(3)))
        put(out, (total, power(x, 5), twice(chosen, x), twice(lambda y: y - x, 100)))

    assert results(kernel, 3, None) == [15, 243, 42, 94]
    assert results(kernel, 3, tl.abs) == [15, 243, 3, 94]


def test_a_combiner_is_a_lambda_or_a_function_with_branches():
    @tegula.jit
    def larger(a, b):
        if a > b:
            return a
        return b

    @tegula.jit
    def kernel(out, x):
        values = (tl.arange(0, 8) * 5) % 8
        put(out, (tl.reduce(values, 0, larger), tl.reduce(values + x, 0, lambda a, b: a + b - larger(a, b))))

    assert results(kernel, 3) == [7, 3]


class Point(NamedTuple):
    x: object
    y: object = 9


def test_tuples():
    @tegula.jit
    def kernel(out, a, b, given):
        first, *middle, last = [a, 2, 3, b]
        a, b = b, a
        c = d = middle[::-1] + (first,) * 2
        d[0] = last
        point = Point(a)
        squares = [n * n + m for n in (a, b) for m in range(3) if m != 1]
        pairs = tuple(x * y for x, y in zip(given, reversed(given), strict=True))
        put(out, (*c, d[0], len(d[1:]), point.x, point[-1], given.y, *squares, *pairs, (a, b) == (7, 5)))

    assert results(kernel, 5, 7, Point(2, 4.0)) == [3, 2, 5, 5, 7, 3, 7, 9, 4, 49, 51, 25, 27, 8, 8, 1]


def test_builtins():
    @tegula.jit
    def kernel(out, x, N: tl.constexpr, WORD: tl.constexpr):
        tl.static_assert(min(N, 3) == 3 and max((N, 9)) == 9 and abs(-N) == N and int(N / 3) == 1 and -N // 3 == -2)
        tl.static_assert(isinstance(x, tl.tensor) and isinstance(N, int) and isinstance([x], (list, str)))
        tl.static_assert(hasattr(x, "dtype") and getattr(x, "absent", N) == N and getattr(tl, WORD) is tl.exp)
        tl.static_assert(WORD.upper() in ("EXP", "LOG") and "x" in WORD and f"{WORD!r}:{N:03}" == "'exp':004")
        tl.static_assert(math.log2(N) == 2 and tegula.cdiv(N, 3) == 2 and tegula.next_power_of_2(N + 1) == 8)
        tl.static_assert(N.value == N and [N] + list(x.shape) == (4,), f"{x} is never worked out")
        put(out, (min(x, N, 9), max(x, 2.5), abs(x), float("-inf"), any([x > 0, N > 9]), all((x, N)), N.to(tl.int8)))

    assert results(kernel, -3, 4, "exp") == [-3, 2.5, 3, -math.inf, 0, 1, 4]


def test_print_and_assert(capfd):
    @tegula.jit(debug=True)
    def kernel(out, x):
        tl.static_print("built for", x, out.dtype, sep=": ")
        print("x", x)
        assert x > 0, "x must be positive"

    results(kernel, 7)
    assert capfd.readouterr().out.splitlines() == ["built for: int32: pointer<fp64>", "pid (0, 0, 0) idx () x: 7"]


def test_a_branch_on_constants_is_not_compiled():
    @tegula.jit
    def kernel(out, absent, MODE: tl.constexpr):
        if absent is not None and tl.load(absent) > 0:
            raise NotImplementedError
        elif MODE == "a" or undefined:  # noqa: F821
            SIZE: tl.constexpr = 4
        else:
            SIZE: tl.constexpr = undefined  # noqa: F821
        LATER: tl.constexpr
        LATER, other = SIZE * 2, 1
        put(out, [tl.sum(tl.arange(0, LATER)) + other if SIZE else undefined])  # noqa: F821

    assert results(kernel, None, "a") == [29]


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


SCALE = 2.0
WRAPPED = tl.constexpr([3, Mode.EXACT])
ELEMENT = tl.int8
settings = types.ModuleType("settings")
settings.OFFSET = np.int64(100)


@tegula.constexpr_function
def scaled(n):
    return [n * SCALE for _ in range(2)]


def test_globals_and_closures_are_read_again_when_they_change(monkeypatch):
    step = 1

    @tegula.jit
    def kernel(out, x, MODE: tl.constexpr):
        tl.static_assert(MODE.value == MODE == WRAPPED.value[1] == Mode(2) and Mode.FAST.value == 1)
        put(out, (x + step, x.to(ELEMENT), settings.OFFSET, scaled(WRAPPED[0])[1]))

    assert results(kernel, 300, Mode.EXACT) == [301, 44, 100, 6]
    step = 2
    assert results(kernel, 300, Mode.EXACT) == [302, 44, 100, 6]
    monkeypatch.setattr(sys.modules[__name__], "ELEMENT", tl.int16)
    assert results(kernel, 300, Mode.EXACT) == [302, 300, 100, 6]
    monkeypatch.setattr(settings, "OFFSET", 7)
    assert results(kernel, 300, Mode.EXACT) == [302, 300, 7, 6]
    monkeypatch.setattr(sys.modules[__name__], "SCALE", 0.5)
    assert results(kernel, 300, Mode.EXACT) == [302, 300, 7, 1.5]
    assert scaled(tl.constexpr(4)) == [2, 2]


def test_what_a_constexpr_function_reads_from_other_modules_is_read_again(monkeypatch):
    library = types.ModuleType("library")
    library.FACTOR, library.settings, library.library = 2, settings, library
    library.times = tegula.constexpr_function(eval("lambda n: n * FACTOR", vars(library)))

    @tegula.constexpr_function
    def size():
        return library.times(library.library.settings.OFFSET)

    @tegula.jit
    def kernel(out):
        put(out, [size()])

    assert results(kernel) == [200]
    monkeypatch.setattr(settings, "OFFSET", 7)
    assert results(kernel) == [14]
    library.FACTOR = 3
    assert results(kernel) == [21]


def test_a_class_or_an_ordinary_function_as_a_constant():
    class Sizes:
        BLOCK = 8

    @tegula.jit
    def kernel(out, SIZES: tl.constexpr, HALF: tl.constexpr):
        put(out, [tl.sum(tl.arange(0, HALF(SIZES.BLOCK)))])

    assert results(kernel, Sizes, lambda n: n // 2) == [6]


def test_an_ordinary_function_in_a_constexpr():
    @tl.constexpr
    def widest(type):
        return tl.core.get_int_dtype(64, type.is_int_signed())

    @tegula.jit
    def kernel(out, n):
        put(out, [n.to(widest(n.dtype)) << 40])

    assert results(kernel, 3) == [3 << 40]


def test_a_callee_that_is_replaced_is_compiled_again():
    helper = affine

    @tegula.jit
    def kernel(out):
        put(out, [helper(3)])

    assert results(kernel) == [16]
    helper = factorial
    assert results(kernel) == [6]


@tegula.aggregate
class Cursor:
    position: tl.tensor
    STEP: tl.constexpr = 2

    @tegula.jit
    def advanced(self):
        return tl.aggregate_replace(self, position=self.position + self.STEP)

    @tegula.jit
    def __add__(self, other):
        return Cursor(self.position + other, self.STEP)

    @tegula.jit
    def __rsub__(self, other):
        return other - self.position

    @tegula.jit
    def __gt__(self, other):
        return self.position > other

    @tegula.constexpr_function
    def width(self):
        return 2 * self.STEP.value


@tl.core._aggregate
class Window(Cursor):
    inner: Cursor

    @tegula.constexpr_function
    def __init__(self, position, inner):
        self.position, self.inner, self.STEP = position, inner, tl.constexpr(100)

    @staticmethod
    @tegula.jit
    def starting_at(position):
        return Window(position, Cursor(position, STEP=3))


def test_aggregates():
    @tegula.jit
    def kernel(out, n):
        cursor, window = Cursor(0), Window.starting_at(n)
        for i in range(n):
            cursor = cursor.advanced() + 10
            if i % 2:
                window = Window(window.advanced().position, window.inner.advanced())
        tl.static_assert(cursor.width() == 4 and isinstance(window, Cursor) and window.inner.STEP.value == 3)
        put(out, (cursor.position, window.position, window.inner.position, n - cursor, n < cursor))

    assert results(kernel, 5) == [60, 205, 11, -55, 1]


def test_a_kernel_in_an_ordinary_class_stays_a_kernel():
    class Layer:
        @tegula.jit
        def kernel(out):
            put(out, [affine(1)])

    assert results(Layer().kernel) == results(Layer.kernel) == [12]


def test_other_decorators_and_annotations_as_text():
    def logged(function):
        return functools.wraps(function)(lambda *arguments: function(*arguments))

    @tegula.jit
    @logged
    def kernel(out: "tl.tensor", N: "tl.constexpr"):
        HALF: "tl.constexpr" = N // 2  # noqa: UP037
        total: tl.int32 = tl.sum(tl.arange(0, HALF))
        put(out, [total])

    assert results(kernel, 8) == [6]
    assert kernel.src.startswith("def kernel(out") and kernel.__name__ == "kernel"
