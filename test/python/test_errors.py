"""What the front end refuses, and how it says so."""

import importlib.util
import textwrap
import traceback
from itertools import pairwise

import numpy as np
import pytest

import tegula
import tegula.language as tl
from tegula.errors import CompilationError, CompileTimeAssertionFailure, UnsupportedLanguageConstruct

PRELUDE = """\
import math
import numpy as np
import tegula
import tegula.language as tl

TABLE = {"a": 1}

class Settings:
    size = 4

@tegula.aggregate
class Pair:
    x: tl.tensor
    N: tl.constexpr

def ordinary(x):
    return x

@tegula.constexpr_function
def look_up(key):
    return TABLE[key]

@tegula.must_use_result("it changes nothing in place")
@tegula.jit
def advance(x, step=1):
    return x + step

@tegula.jit
def forever(x):
    return forever(x + 1)

@tegula.jit
def branching(N):
    return 0 if N == 0 else branching(N - 1) + branching(N - 1)

@tegula.jit
def mixed(x):
    if x > 0:
        return x
    return x, x

@tegula.jit
def inner(x):
    return x + tl.arange(0, 8)

@tegula.jit
def outer(x):
    return inner(x)

@tegula.jit
def kernel(p, n, BLOCK: tl.constexpr):
    tile = tl.load(p + tl.arange(0, BLOCK))
"""


@pytest.fixture
def refusal(tmp_path):
    """The error for a kernel that ends with `body`."""

    def compile(body, kind=CompilationError):
        file = tmp_path / "user.py"
        file.write_text(PRELUDE + textwrap.indent(body, "    ") + "\n", encoding="utf-8")
        spec = importlib.util.spec_from_file_location("user", file)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        with pytest.raises(CompilationError) as caught:
            module.kernel[(1,)](np.zeros(4, np.float32), 3, 4)
        assert type(caught.value) is kind
        return caught.value

    return compile


def underlined(error):
    """Each shown line of source, from its caret on."""
    lines = str(error).splitlines()
    return [above[line.index("^") :] for above, line in pairwise(lines) if line.endswith("^")]


@pytest.mark.parametrize(
    "body, caret, words",
    [
        ("x = tlie + 1", "tlie + 1", "did you mean `tile`?"),
        ("x = block", "block", "did you mean `BLOCK`?"),
        ("x = tl.laod(p)", "tl.laod(p)", "did you mean `load`?"),
        ("x = (tile + 1).shpe", ".shpe", "did you mean `shape`?"),
        ("x = tl.load(p, maks=n > 0)", "tl.load(p, maks=n > 0)", "did you mean `mask`?"),
        ("x = advance(n, stpe=2)", "advance(n, stpe=2)", "did you mean `step`?"),
        ("x = advance()", "advance()", "`advance(x, step)`: missing a required argument: 'x'"),
        ("advance(n)", "advance(n)", "it changes nothing in place"),
        ("x = ('é', (tile) # ) +\n  * tl.arange(0, 8))", "* tl.arange(0, 8))", "[8]"),
        ("x = 'größe', 1 + BLOCK // 0 + 2", "// 0 + 2", "by zero"),
        ("x = n(1)", "n(1)", "int32 cannot be called"),
        ("x = ordinary(n)", "ordinary(n)", "`ordinary` is an ordinary Python function"),
        ("half = BLOCK // 2; x = tl.arange(0, half)", "tl.arange(0, half)", "`HALF: tl.constexpr = N // 2`"),
        ("x = ordinary(1)", "ordinary(1)", "@constexpr_function"),
        ("x = math.exp(tile)", "math.exp(tile)", "use `tl.exp`"),
        ("x = np.exp(tile)", "np.exp(tile)", "use `tl.exp`"),
        ("x = TABLE['a']", "TABLE['a']", "`TABLE`, a `dict`"),
        ("x = Settings.size", "Settings.size", "`Settings`, a class, since it could change unseen"),
        ("x = len(n, n)", "len(n, n)", "len() takes 1"),
        ("x = int(n)", "int(n)", ".to(tl.int32)"),
        ("x = max(tile)", "max(tile)", "`tl.max` reduces a tile"),
        ("x = 1 in tile", "in tile", "it looks in tuples"),
        ("if tile > 0: pass", "> 0: pass", "must be one value, and this is int1[4]"),
        ("if n: x = 1\ny = x", "x", "not on every path"),
        ("if BLOCK > 9: x = 1\ny = x", "x", "an `if` on constants that was not taken"),
        ("x = 0\nif n: x = 0.5\ny = x", "x", "`x` is fp32 on one path to here, and int32 on another"),
        ("x = n if n else tile", "n if n else tile", "int32 on one path, and fp32[4] on the other"),
        ("for i in range(n): x = i\ny = x", "x", "assigned only inside the loop"),
        ("x = 0\nfor i in range(n): x += tile", "x += tile", "`x` is int32 in front of the loop on line 54, but line"),
        ("x = (n,)\nwhile n: x = x + (n,)", "x + (n,)", "makes it (int32, int32)"),
        ("x = Pair(n, 1)\nif n: x = Pair(n, 2)\ny = x", "x", "Pair(int32, `2`) on one path"),
        ("x = Pair(n, n)", "Pair(n, n)", "`Pair.N` is a `constexpr`"),
        ("x = Pair(n)", "Pair(n)", "needs a value for `N`"),
        ("for i in range(0.5): pass", "range(0.5): pass", "must be scalar integers"),
        ("for i in range(0, n, 0): pass", "range(0, n, 0): pass", "cannot be zero"),
        ("for i in tl.static_range(n): pass", "tl.static_range(n): pass", "must be constants"),
        ("for i in tl.static_range(10**30): pass", "tl.static_range(10**30): pass", "limit of 65536"),
        ("for x in tile: pass", "tile: pass", "fp32[4] is not a tuple"),
        ("x, y = 1, 2, 3", "x, y = 1, 2, 3", "a tuple of 3 cannot be unpacked into 2"),
        ("x = (1, 2)[n]", "(1, 2)[n]", "must be a constant"),
        ("x = (1, 2)[2]", "(1, 2)[2]", "no item 2"),
        ("x = [i for i in (1, 2) if n]", "n]", "must be a constant"),
        ("tl.static_assert(n > 0)", "tl.static_assert(n > 0)", "`tl.device_assert`"),
        ("x = mixed(n)", "return x, x", "returns (int32, int32), but line 39 returns int32"),
        ("x = forever(n)", "forever(x + 1)", "limit of 50 nested calls"),
    ],
)
def test_a_mistake_is_shown_at_its_place(refusal, body, caret, words):
    error = refusal(body)
    assert underlined(error)[0] == caret, str(error)
    assert words in str(error) and "user.py:" in str(error)
    assert len(str(error).splitlines()) < 20


@pytest.mark.parametrize(
    "body, name",
    [
        ("try: pass\nfinally: pass", "`try`"),
        ("with p: pass", "`with`"),
        ("raise ValueError", "`raise`"),
        ("import os", "`import`"),
        ("global TABLE", "`global`"),
        ("del n", "`del`"),
        ("match n:\n case 1: pass", "`match`"),
        ("yield n", "`yield`"),
        ("def f(): pass", "a nested `def`"),
        ("class C: pass", "`class`"),
        ("x = {1: 2}", "a dictionary"),
        ("x = {1}", "a set"),
        ("x = f'{n}'", "an f-string"),
        ("x = open('f')", "Python's `open`"),
        ("x = lambda *a: 1", "a `lambda` with"),
        ("tile[0] = 1", "assignment to an item of fp32[4]"),
        ("p.x = 1", "assignment to an attribute"),
        ("for i in range(n): pass\nelse: pass", "`else` after a loop"),
    ],
)
def test_an_unsupported_construct_is_named(refusal, body, name):
    error = refusal(body, UnsupportedLanguageConstruct)
    assert str(error).startswith(name) and underlined(error)


def test_a_static_assertion(refusal):
    error = refusal("tl.static_assert(BLOCK > 8, f'{BLOCK} is too small')", CompileTimeAssertionFailure)
    assert str(error).startswith("static assertion failed: 4 is too small")


def test_the_chain_of_calls_is_shown_and_the_front_end_is_not(refusal):
    error = refusal("x = outer(tile)")
    assert underlined(error) == ["+ tl.arange(0, 8)", "inner(x)", "outer(tile)"]
    assert "note: in `inner`, called from here" in str(error)
    shown = "".join(traceback.format_exception(error))
    assert shown.count("Traceback") == 1 and shown.count("_frontend") == 1


def test_an_exception_of_ordinary_python_shows_where_it_was_raised(refusal):
    error = refusal("x = look_up('b')")
    assert str(error).startswith("KeyError: 'b'")
    assert underlined(error) == ["look_up('b')", "return TABLE[key]"]


def test_inlining_is_limited(refusal, monkeypatch):
    monkeypatch.setattr("tegula._frontend.frame.EXPANSIONS", 500)
    assert "limit of 500 inlined calls" in str(refusal("x = branching(40)"))


def test_long_chains_compile_and_deep_nests_are_refused(refusal):
    chain = "".join(f"elif BLOCK == {-n}: pass\n" for n in range(500))
    body = f"x = {' + '.join(['n'] * 900)}\nif BLOCK == 0: pass\n{chain}else: tl.static_assert(False)"
    refusal(body, CompileTimeAssertionFailure)
    assert "nested more deeply" in str(refusal("x = " + "-" * 700 + "n"))


def test_a_checker_points_at_the_line_and_its_caller(monkeypatch):
    @tegula.jit
    def beyond(p):
        return 1 + tl.load(p + 1000)

    @tegula.jit
    def kernel(p):
        tl.store(p, beyond(p))

    monkeypatch.setenv("TEGULA_DEVICE", "interp")
    with pytest.raises(tegula.errors.LaunchError) as caught:
        kernel[(1,)](np.zeros(4, np.float32))
    assert underlined(caught.value) == ["tl.load(p + 1000)", "beyond(p))"]
