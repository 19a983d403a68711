"""Branches, loops, calls and early returns; printing and assertions."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import exactly, integers, normal, out, updated
from scipy import sparse
from tiles import store_flat, store_rows

pytestmark = pytest.mark.also_on("interp:sm_80")


@triton.jit
def branches(x, y, to):
    which, at = tl.program_id(0), tl.arange(0, 32)
    if which == 0:
        source, v, scale = x, tl.load(y + at), 2
    elif which % 2 == 1:
        source, v, scale = y + 1, tl.load(x + at) * 3, which
    else:
        source, v, scale = y, at, -1
    store_flat(to + which * 32, v * scale + tl.load(source + at))


def test_branches_give_tiles_and_pointers(check, rng):
    x, y = integers(rng, 0, 99, 32), integers(rng, 0, 99, 33)
    want = [2 * y[:32] + x, 3 * x + y[1:], y[:32] - np.arange(32), 9 * x + y[1:]]
    check(branches, (4,), x, y, exactly(want, np.int32))


@triton.jit
def leave_early(x, to, n):
    row = tl.program_id(0)
    if row >= n:
        return
    at = row * 16 + tl.arange(0, 16)
    v = tl.load(x + at)
    if row % 2 == 0:
        tl.store(to + at, -v)
        if tl.sum(v) > 0:
            return
        v += 100
    elif row == 3:
        return
    tl.store(to + at, v * 2)


def test_nested_early_returns(check):
    x = np.outer([1, 2, -3, 4, 5], np.arange(16)).astype(np.int32)
    want = [-x[0], 2 * x[1], 2 * (x[2] + 100), 0 * x[3], -x[4]]
    check(leave_early, (8,), x, updated(0 * x, want), 5)


@triton.jit
def leave_at(v, counts, BIT: tl.constexpr):
    if (v >> BIT) & 1:
        tl.atomic_add(counts, 1)
        if (v >> (BIT + 1)) & 1:
            return BIT
    if BIT < 20:
        return leave_at(v, counts, BIT + 1)
    else:
        return -1


@triton.jit
def first_pair_of_bits(x, to, counts):
    tl.store(to + tl.program_id(0), leave_at(tl.load(x + tl.program_id(0)), counts + tl.program_id(0), 0))


def test_a_long_chain_of_returns(check):
    """Copying the code after a branch into both of its arms would double the kernel twenty times."""
    x = np.array([0b11, 0b110101, 0b10101, 3 << 19], np.int32)
    check(first_pair_of_bits, (4,), x, exactly([0, 4, -1, 19], np.int32), updated(0 * x, [1, 3, 3, 1]))


@triton.jit
def activate(v, kind):
    if kind == 0:
        return tl.maximum(v, 0), 1
    if kind == 1:
        return v * v, 2
    return -v, 3


@triton.jit
def activate_in_turn(x, to, n):
    v, calls = tl.load(x + tl.arange(0, 32)), 0
    for kind in range(n):
        v, weight = activate(v - 1, kind)
        calls += weight
    store_flat(to, v + calls)


def test_early_return_called_in_a_loop(check, rng):
    x = integers(rng, -9, 9, 32)
    check(activate_in_turn, (1,), x, exactly(1 - (np.maximum(x - 1, 0) - 1) ** 2 + 6), 3)


@triton.jit(noinline=True)
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@triton.jit(noinline=True)
def store_reduced(to, a, b):
    if b == 0:
        return
    tl.store(to + tl.arange(0, 2), tl.join(a, b) // gcd(a, b))


@triton.jit
def reduce_fractions(x, to):
    at = 2 * tl.program_id(0)
    store_reduced(to + at, tl.load(x + at), tl.load(x + at + 1))


def test_functions_that_are_not_inlined(check):
    x = np.array([[12, 18], [5, 0], [35, 14]], np.int32)
    check(reduce_fractions, (3,), x, updated(0 * x, [[2, 3], [0, 0], [5, 2]]))


@triton.jit
def csr_times_vector(starts, columns, values, x, to):
    row = tl.program_id(0)
    at, end = tl.load(starts + row), tl.load(starts + row + 1)
    total = tl.zeros((32,), tl.float64)
    while at < end:
        entry = at + tl.arange(0, 32)
        column = tl.load(columns + entry, mask=entry < end, other=0)
        total += tl.load(values + entry, mask=entry < end, other=0.0) * tl.load(x + column)
        at += 32
    tl.store(to + row, tl.sum(total, 0))


def test_sparse_rows(check, rng):
    dense = rng.standard_normal((12, 90)) * (rng.random((12, 90)) < np.linspace(0, 0.9, 12)[:, None])
    a, x = sparse.csr_matrix(dense), rng.standard_normal(90)
    check(csr_times_vector, (12,), a.indptr, a.indices, a.data, x, out(dense @ x, np.float64))


@triton.jit
def search(table, keys, to, n):
    at = tl.arange(0, 32)
    key, low, high = tl.load(keys + at), tl.zeros((32,), tl.int32), tl.full((32,), n, tl.int32)
    while tl.max(high - low) > 0:
        middle, open_ = (low + high) // 2, low < high
        below = tl.load(table + middle, mask=open_) < key
        low, high = tl.where(open_ & below, middle + 1, low), tl.where(open_ & ~below, middle, high)
    tl.store(to + at, low)


def test_while_on_a_reduction(check, rng):
    table, keys = np.sort(normal(rng, 77)), normal(rng, 32)
    check(search, (1,), table, keys, exactly(np.searchsorted(table, keys), np.int32), 77)


@triton.jit
def rotate_tiles(x, to, n):
    at = tl.arange(0, 64)
    a, b, c = tl.load(x + at), tl.load(x + 64 + at), at
    for _ in range(n):
        a, b, c = b, a, a + c
    store_rows(to, (a, b, c))


@pytest.mark.parametrize("n", [0, 5])
def test_carried_tiles_change_places(check, rng, n):
    x = integers(rng, 0, 99, 2, 64)
    a, b, c = *x, np.arange(64)
    for _ in range(n):
        a, b, c = b, a, a + c
    check(rotate_tiles, (1,), x, exactly([a, b, c], np.int32), n)


@triton.jit
def transpose_repeatedly(x, to, n):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    start = tl.load(x + at)
    v = start
    for _ in range(n):
        v = tl.trans(v) + tl.sum(v, 0)[None, :]
    tl.store(to + at, v - start)


def test_carried_tile_is_read_out_of_order(check, rng):
    v = x = integers(rng, -9, 9, 16, 16)
    for _ in range(3):
        v = v.T + v.sum(0)
    check(transpose_repeatedly, (1,), x, exactly(v - x, np.int32), 3)


@triton.jit
def ping_pong(x, y, n):
    at = tl.arange(0, 32)
    source, target = x + at, y + at
    for _ in range(n):
        tl.store(target, tl.load(source) + tl.load(source - 1, mask=at > 0, other=0))
        tl.debug_barrier()
        source, target = target, source


def test_carried_pointers_change_places(check, rng):
    states = [integers(rng, 0, 9, 32)]
    for _ in range(3):
        states.append(states[-1] + np.r_[0, states[-1][:-1]])
    check(ping_pong, (1,), updated(states[0], states[2]), exactly(states[3], np.int32), 3)


@triton.jit
def walk(x, to, n):
    at = tl.arange(0, 8)
    growing, spreading, sometimes = x + at, x + at, x + at
    total = tl.zeros((8,), tl.int32)
    for step in range(n):
        total += tl.load(growing) + tl.load(spreading) + tl.load(sometimes)
        growing += step
        spreading += at
        if step % 2 == 0:
            sometimes += 8
    store_rows(to, (total, tl.load(growing), tl.load(spreading), tl.load(sometimes)))


def test_carried_pointers_with_uneven_steps(check, rng):
    x, at = integers(rng, 0, 999, 64), np.arange(8)
    steps = np.array([[x[at + s * (s - 1) // 2], x[at * (s + 1)], x[at + (s + 1) // 2 * 8]] for s in range(6)])
    check(walk, (1,), x, exactly([steps[:5].sum((0, 1)), *steps[5]], np.int32), 5)


@triton.jit
def nested(x, to, rows, cols):
    at = tl.arange(0, 8)
    source = x + at
    for row in range(rows):
        total = tl.zeros((8,), tl.int32)
        for _ in range(row % cols + 1):
            total += tl.load(source)
            source += 8
        store_flat(to + row * 8, total)


def test_pointer_carried_through_nested_loops(check, rng):
    x = integers(rng, 0, 99, 9, 8)
    check(nested, (1,), x, exactly(np.add.reduceat(x, [0, 1, 3, 6, 7]), np.int32), 5, 3)


@triton.jit
def count(to, start, stop, step):
    down, up, wide, unrolled = 0, 0, tl.zeros((), tl.int64), 0
    for i in range(stop, start, -3):
        down = down * 2 + i
    for i in range(start, stop, step):
        up = up * 2 + i
    for i in range(start.to(tl.int64) << 33, stop.to(tl.int64) << 33, 1 << 35):
        wide += i
    for i in tl.range(start, stop, loop_unroll_factor=4, disable_licm=True):
        unrolled = unrolled * 2 + i
    tl.store(to, down)
    tl.store(to + 1, up)
    tl.store(to + 2, wide)
    tl.store(to + 3, unrolled)


@pytest.mark.parametrize(("start", "stop"), [(-4, 11), (5, 5)])
def test_loop_bounds_and_steps(check, start, stop):
    def fold(values):
        return sum(value << place for place, value in enumerate(reversed(values)))

    wide = sum(range(start << 33, stop << 33, 1 << 35))
    want = [fold(range(stop, start, -3)), fold(range(start, stop, 2)), wide, fold(range(start, stop))]
    check(count, (1,), exactly(want, np.int64), start, stop, 2)


@triton.jit
def forward_substitution(lower, x, n):
    col = tl.arange(0, 16)
    for row in range(n):
        known = tl.load(x + col, mask=col < row, other=0.0)
        rest = tl.sum(tl.load(lower + row * n + col, mask=col < row, other=0.0) * known)
        tl.store(x + row, (tl.load(x + row) - rest) / tl.load(lower + row * n + row))
        tl.debug_barrier()


def test_iterations_depend_through_memory(check, rng):
    lower, x = np.tril(rng.standard_normal((11, 11))) + 5 * np.eye(11), rng.standard_normal(11)
    check(forward_substitution, (1,), lower, updated(x, np.linalg.solve(lower, x)), 11)


@triton.jit
def show(x, whole):
    tl.device_print("starting")
    tl.device_print("x", tl.load(x + tl.arange(0, 2)))
    tl.device_print("n", whole + tl.program_id(0))


@pytest.mark.also_on("mock:sm_80")
@pytest.mark.beyond_triton_compiler("it prints six decimals")
def test_print(check):
    lines = ["pid (0, 0, 0) starting", "pid (1, 0, 0) idx (1) x: -2.5", "pid (1, 0, 0) idx () n: -6"]
    check(show, (2,), np.array([1, -2.5], np.float32), -7, prints=lines)


@triton.jit(debug=True)
def guarded_copy(x, to, limit):
    at = tl.program_id(0) * 16 + tl.arange(0, 16)
    v = tl.load(x + at)
    tl.device_assert(v < limit, "a value is over the limit")
    tl.store(to + at, v)


def test_assertion_that_holds(check):
    x = np.arange(32, dtype=np.int32)
    check(guarded_copy, (2,), x, exactly(x), 32)


@pytest.mark.beyond_triton_interpreter("it raises an exception")
@pytest.mark.also_on("mock:sm_80")
def test_assertion_that_fails(check):
    x = np.arange(32, dtype=np.int32)
    check(guarded_copy, (2,), x, exactly(x), 31, fails="a value is over the limit")
