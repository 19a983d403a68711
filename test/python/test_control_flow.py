"""Branches, loops and early exits. The reference for a function of integers is Python's own running of it."""

import itertools
import linecache
import random
from typing import NamedTuple

import numpy as np
import pytest

import tegula
import tegula.language as tl

on_interp = pytest.mark.parametrize("device", ["interp"], indirect=True)


@tegula.jit
def apply(cases, results, FUNCTION: tl.constexpr):
    case = cases + 3 * tl.program_id(0)
    tl.store(results + tl.program_id(0), FUNCTION(tl.load(case), tl.load(case + 1), tl.load(case + 2)))


def agrees_with_python(function, cases, dtype=np.int32, reference=None):
    cases = list(cases)
    results = np.full(len(cases), -77, np.int64)
    apply[(len(cases),)](np.array(cases, dtype), results, function)
    assert results.tolist() == [(reference or function.fn)(*case) for case in cases]


def define(text):
    """The namespace of a module that is made from `text`."""
    file = f"<generated {hash(text)}>"
    linecache.cache[file] = (0, None, text.splitlines(keepends=True), file)
    namespace = {"jit": tegula.jit, "tl": tl}
    exec(compile(text, file, "exec"), namespace)  # noqa: S102
    return namespace


def ir(kernel, *arguments):
    return str(kernel.warmup(*arguments)._module)


SMALL = list(itertools.product([0, 1, 4, 7], repeat=3))


@tegula.jit
def ranges(start, end, step):
    total = 0
    for i in range(start, end, step):
        total = 3 * total + i
    for i in range(start, end):
        total += i
    for i in range(end, start, -2):
        total = 2 * total + i
    for i in range(end):
        total -= i
    return total


@tegula.jit
def searched(start, end, step):
    last = -1
    for i in range(start, end, step):
        if i == 3:
            break
        last = i
    return last


@pytest.mark.parametrize("function", [ranges, searched])
def test_steps_of_either_sign(device, function):
    agrees_with_python(function, itertools.product([-4, 0, 5], [-3, 0, 6], [-4, -1, 1, 3]))


@tegula.jit
def trips(start, end, step):
    count = 0
    for _ in tl.range(start, end, step, num_stages=3, loop_unroll_factor=2, flatten=True, disable_licm=True):
        count += 1
    for i in range(end, start, -3):
        count += 100 * (i == start + 1)
    return count


@pytest.mark.parametrize(
    "dtype, start", [(np.uint32, 2**31 - 5), (np.int64, 2**40), (np.int64, -(2**40)), (np.uint64, 2**63 - 5)]
)
def test_wide_and_unsigned_bounds(device, dtype, start):
    @tegula.jit
    def upward(start, end, step):
        count = 0
        for i in range(start, end, step):
            count += (i - start).to(tl.int32) + 1
        return count

    cases = [(start, start + 10, 3), (start + 10, start, 1)]
    agrees_with_python(upward, cases, dtype, lambda start, end, step: sum(range(1, end - start + 1, step)))


@on_interp
def test_narrow_and_unsigned_bounds_do_not_wrap(device):
    agrees_with_python(trips, [(0, 127, 100), (-128, 127, 127), (127, -128, -128)], np.int8)
    agrees_with_python(trips, [(0, 10, 3), (7, 2, 1), (2**31 - 4, 2**31 + 6, 5)], np.uint32)

    @tegula.jit
    def down_to_zero(n, _b, _c):
        count = 0
        for _ in range(n, -1, -1):
            count += 1
        return count

    agrees_with_python(down_to_zero, [(0, 0, 0), (5, 0, 0)], np.uint32)
    agrees_with_python(searched, [(2**31 - 10, 2**31 - 1, 7), (0, 2**31 - 1, 1)])


@tegula.jit
def guards(a, b, c):
    if a == 0:
        return b
    elif a == 1:
        if b > c:
            return 100
        doubled = 2 * b
    else:
        doubled = c
        if b == 4:
            if c == 7:
                return -doubled
            doubled += 1
    if doubled < 2:
        doubled += 20
    else:
        return doubled
    return doubled + a


@tegula.jit
def exits(a, b, c):
    total = 0
    for i in range(a):
        if i == b:
            continue
        j = 0
        while True:
            j += 1
            if j > i:
                break
            if j * i == 2 * c:
                return 1000 + total
            if j == b:
                continue
            total += j
        if total > 30:
            break
    return total


@tegula.jit
def unrolled_exits(a, b, c):
    total = 0
    for i in tl.static_range(40):
        if i == 30:
            break
        if i == a:
            continue
        if i == 5 * b:
            break
        if i == 3 * c + 1:
            return -total
        total += i
    return total


@tegula.jit
def chosen_range(a, b, c):
    if a:
        if a == 7:
            return -1
        indices = range(b + 1)
    else:
        indices = range(c, b)
    for i in indices:
        a += i
    return a


@tegula.jit
def only_returns(a, b, c):
    while True:
        a += 3
        if a > b + c:
            return a


@tegula.jit
def index_afterwards(a, b, c):
    i = -1
    for i in range(a):  # noqa: B007
        pass
    for j in range(2):
        for j in range(b + 1):  # noqa: B007
            pass
        c += j
    return 100 * i + c


@tegula.jit
def conditions(a, b, c):
    total = a if b else -c
    total += 10 if 0 < a <= b < 7 else 20
    total += 100 if (a > 1 and not b) or c == 4 else 200
    total += 1000 if a in (1, 7) and b not in (c, 0) else 0
    while (rest := a - b) > 0:
        total += rest
        a -= 2
    return total + rest


class Span(NamedTuple):
    low: object
    high: object


@tegula.jit
def carried_tuples(a, b, c):
    pair, span = (a, (b, "kept")), Span(a, c)
    items = [0, 0, 0]
    for i in range(c):
        pair = (pair[1][0], (pair[0] + pair[1][0], "kept"))
        if i < b:
            span = Span(span.low - 1, span.high)
            items[1] += i
        else:
            span = span._replace(high=span.high + i)
    first, (second, word) = pair
    return first + second * len(word) + span.low * span.high + items[1]


@pytest.mark.parametrize(
    "function",
    [guards, exits, unrolled_exits, chosen_range, only_returns, index_afterwards, conditions, carried_tuples],
)
def test_as_python_runs_it(device, function):
    agrees_with_python(function, SMALL)


@tegula.jit
def find(rows, count, wanted):
    for row in range(count):
        pointers = rows + 8 * row + tl.arange(0, 8)
        if tl.max(tl.load(pointers)) == wanted:
            return pointers, row
    return rows + tl.arange(0, 8), -1


def test_a_loop_returns_a_tile_of_pointers(device):
    @tegula.jit
    def copy_row(rows, out, wanted):
        pointers, row = find(rows, 4, wanted)
        tl.store(out + tl.arange(0, 8), tl.load(pointers) * row)

    rows, out = np.arange(32, dtype=np.int32).reshape(4, 8), np.zeros(8, np.int32)
    rows.flags.writeable = False
    for wanted, want in [(23, 2 * rows[2]), (5, -rows[0])]:
        copy_row[(1,)](rows, out, wanted)
        np.testing.assert_array_equal(out, want)


def test_a_pointer_that_only_one_path_assigns(device):
    @tegula.jit
    def kernel(x, out):
        pid = tl.program_id(0)
        if pid > 0:
            if pid == 2:
                return
            target = out + pid
        else:
            target = out
        tl.store(target, tl.load(x + pid))

    x, out = np.arange(1, 5, dtype=np.int32), np.zeros(4, np.int32)
    x.flags.writeable = False
    kernel[(4,)](x, out)
    assert out.tolist() == [1, 2, 0, 4]


@on_interp
def test_a_constant_that_changes_becomes_a_tensor(device):
    @tegula.jit
    def accumulate(total, x, n):
        while n > 0:
            total += x
            n -= 1
        return total

    @tegula.jit
    def kernel(out, n):
        total = accumulate(0, tl.full([2], 1.5, tl.float16), n)
        tl.static_assert(total.dtype == tl.float16)
        tl.store(out + tl.arange(0, 2), total)

    out = np.zeros(2, np.float32)
    for n in (1, 3):  # One is a constant in the kernel.
        kernel[(1,)](out, n)
        assert out.tolist() == [1.5 * n] * 2


@on_interp
def test_a_temporary_may_change_its_type(device):
    @tegula.jit
    def function(a, b, c):
        scratch = 0.5
        for i in range(a):
            scratch = i + b
            c += scratch
        if b:
            scratch = (1, 2)
        return c

    agrees_with_python(function, SMALL)


@on_interp
def test_a_loop_that_only_an_assertion_ends(device):
    @tegula.jit(debug=True)
    def kernel(counter):
        while True:
            assert tl.atomic_add(counter, 1) < 5, "that is enough"

    with pytest.raises(tegula.errors.LaunchError, match="that is enough"):
        kernel[(1,)](np.zeros(1, np.int32))


def test_a_guard_is_one_branch_and_a_loop_carries_only_what_changes():
    @tegula.jit
    def kernel(out, n, CHECKED: tl.constexpr):
        pid = tl.program_id(0)
        if CHECKED:  # noqa: SIM102
            if pid >= n:
                return
        total = 0
        for i in range(pid, n, 2 * tl.num_programs(0), num_stages=2):
            if not CHECKED:
                break
            total += i
        for i in range(n):
            total += i
        tl.store(out, total)

    text = ir(kernel, np.int32, 5, True)
    assert text.count("scf.if") == 1 and "scf.while" not in text and "select" not in text
    assert [line.partition("->")[2].split()[0] for line in text.splitlines() if "scf." in line and "->" in line] == [
        "(i32)",
        "(i32)",
    ]


@on_interp
def test_early_returns_copy_no_code_and_nest_no_deeper(device):
    body = "".join(f"    if a > {n}:\n        if b == {n}: return c\n    c += 7777\n" for n in range(300))
    function = define(f"@jit\ndef f(a, b, c):\n{body}    return -c\n")["f"]
    agrees_with_python(function, [(0, 0, 0), (250, 200, 1), (250, 260, 1)])
    text = ir(apply, np.int32, np.int64, function)
    assert text.count("constant 7777") == 300
    assert max(len(line) - len(line.lstrip()) for line in text.splitlines()) < 60


@on_interp
@pytest.mark.parametrize("leaving, most", [("pass", 1), ("if c > 1000: break", 20)])
def test_nested_loops_are_not_built_exponentially_often(device, capsys, leaving, most):
    depth = 12
    heads = "".join(f"{' ' * n}for i{n} in range(a):\n{' ' * n} {leaving}\n" for n in range(1, depth + 1))
    text = f"@jit\ndef f(a, b, c):\n{heads}{' ' * depth} c += b; tl.static_print('built')\n return c\n"
    agrees_with_python(define(text)["f"], [(1, 5, 2), (0, 5, 2)], reference=lambda a, b, c: c + a * b)
    assert 1 <= capsys.readouterr().out.count("built") <= most


class Generator:
    """Writes a random function of three integers, which stay between 0 and 255."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def expression(self, names):
        first, second = self.random.choice(names), self.random.choice([*names, "1", "3", "10"])
        return f"(({first} {self.random.choice('+*^|')} {second}) + {self.random.randrange(9)} & 255)"

    def condition(self, names):
        return f"{self.expression(names)} & 3 {self.random.choice(['==', '<', '>'])} {self.random.randrange(1, 3)}"

    def block(self, names, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth, in_loop)
        if depth < 3 and self.random.random() < 0.3:
            lines.append(self.random.choice([f"return {self.expression(names)}", *in_loop * ["break", "continue"]]))
        return ["    " + line for line in lines]

    def statement(self, names, depth, in_loop):
        kind = self.random.choice(["assign"] + (depth > 0) * ["if", "if", "else", "for", "unroll", "while"])
        index, bound = f"i{depth}", f"{self.random.choice(names)} & 3"
        if kind == "assign":
            return [f"{self.random.choice('abc')} = {self.expression(names)}"]
        if kind in ("if", "else"):
            lines = [f"if {self.condition(names)}:", *self.block(names, depth - 1, in_loop)]
            return lines + (["else:", *self.block(names, depth - 1, in_loop)] if kind == "else" else [])
        head = {
            "for": [f"for {index} in range({self.random.choice([bound, bound + ', 0, -1'])}):"],
            "unroll": [f"for {index} in (0, 1):"],
            "while": [f"{index} = {bound}", f"while {index} > 0:", f"    {index} -= 1"],
        }
        return head[kind] + self.block([*names, index], depth - 1, True)

    def function(self):
        lines = ["@jit", "def f(a, b, c):", *self.block(list("abc"), 3, False), "    return a + 256 * b + 65536 * c"]
        return define("\n".join(lines) + "\n")["f"]


def test_random_programs(device):
    for seed in range(60 if device == "interp" else 6):
        agrees_with_python(Generator(seed).function(), SMALL[::3])
