"""Atomic operations, within a tile and between programs."""

import numpy as np
import pytest
import triton
import triton.language as tl
from buffers import any_integers, cdiv, exactly, integers, normal, updated

pytestmark = pytest.mark.also_on("interp:sm_80")


@triton.jit
def count_values(x, counts, n):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.atomic_add(counts + tl.load(x + at, mask=at < n, other=0), 1, mask=at < n)


def test_colliding_lanes(check, rng):
    x = integers(rng, 0, 13, 2001)
    check(count_values, (cdiv(2001, 64),), x, updated(np.zeros(13, np.int32), np.bincount(x)), 2001)


@triton.jit
def integer_updates(x, to, n):
    at = tl.arange(0, 16)
    v, live = tl.load(x + tl.program_id(0) * n + at, mask=at < n), at < n
    tl.atomic_add(to + at, v, mask=live, sem="relaxed")
    tl.atomic_min(to + n + at, v, mask=live, sem="acquire")
    tl.atomic_max(to + 2 * n + at, v, mask=live, sem="release")
    tl.atomic_and(to + 3 * n + at, v, mask=live, scope="sys")
    tl.atomic_or(to + 4 * n + at, v, mask=live)
    tl.atomic_xor(to + 5 * n + at, v, mask=live)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_integer_updates(check, rng, dtype):
    x = any_integers(rng, dtype, 4, 13)
    functions = np.add, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor
    result = updated(np.tile(x[0], (6, 1)), [f.reduce(x, dtype=dtype) for f in functions])
    check(integer_updates, (3,), x[1:], result, 13)


@triton.jit
def column_sums(x, to):
    at = tl.arange(0, 32)
    tl.atomic_add(to + at, tl.load(x + tl.program_id(0) * 32 + at))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_addition(check, rng, dtype):
    x = (integers(rng, -40, 40, 20, 32) / 4).astype(dtype)
    check(column_sums, (20,), x, updated(np.zeros(32, dtype), x.sum(0), 0))


@triton.jit
def extremes(x, low, high, total):
    at = tl.arange(0, 32)
    v = tl.load(x + tl.program_id(0) * 32 + at)
    tl.atomic_min(low + at, v)
    tl.atomic_max(high + at, v)
    tl.atomic_add(total, tl.sum(v * v))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_extremes_and_a_scalar_sum(check, rng, dtype):
    x, far = normal(rng, 3, 32, dtype=dtype), np.full(32, np.inf, dtype)
    total = updated(np.zeros(1, dtype), (x.astype(float) ** 2).sum())
    check(extremes, (3,), x, updated(far, x.min(0), 0), updated(-far, x.max(0), 0), total)


@triton.jit
def exchange(x, y, old):
    at = tl.arange(0, 32)
    v = tl.load(y + at)
    tl.store(old + at, tl.atomic_xchg(x + at, v))
    tl.store(old + 32 + at, tl.atomic_cas(x + at, tl.where(at % 2 == 0, v, v + 1), v * 2))


@pytest.mark.parametrize(
    "dtype",
    [np.int32, np.int64, pytest.param(np.float32, marks=pytest.mark.beyond_triton_interpreter("it swaps no floats"))],
)
def test_exchange_gives_the_old_value(check, rng, dtype):
    x, y = integers(rng, 1, 50, 2, 32).astype(dtype)
    check(exchange, (1,), updated(x, np.where(np.arange(32) % 2, y, 2 * y), 0), y, exactly([x, y]))


@triton.jit
def take_tickets(counter, seen):
    first = tl.atomic_add(counter, 8)
    at = first + tl.arange(0, 8)
    tl.store(seen + at, at)


def test_scalar_atomic_happens_once(check):
    check(take_tickets, (25,), updated(np.zeros(1, np.int32), 200), exactly(np.arange(200), np.int32))


@triton.jit
def add_under_lock(x, total, lock):
    at = tl.arange(0, 64)
    v = tl.load(x + tl.program_id(0) * 64 + at)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + at, tl.load(total + at) + v)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


def test_spin_lock(check, rng):
    x = integers(rng, 0, 99, 40, 64)
    check(add_under_lock, (40,), x, updated(np.zeros(64, np.int32), x.sum(0)), np.zeros(1, np.int32))


@triton.jit
def publish(x, flags, to):
    at = tl.arange(0, 16)
    tl.atomic_store(flags + at, tl.atomic_load(x + at) + 1, mask=at < 10)
    tl.debug_barrier()
    tl.store(to, tl.atomic_poll(flags, 1))
    tl.store(to + 1, tl.atomic_poll(flags + 1, 9, timeout_ns=0))


def test_atomic_load_store_and_poll(check):
    x = np.arange(16, dtype=np.int32)
    check(publish, (1,), x, updated(0 * x, np.where(x < 10, x + 1, 0)), exactly([1, 0], np.int32))
