"""Loads, stores and atomics through pointers, and what a program prints, asserts and promises."""

import numpy as np
import pytest
from tiles import flat, refusal, store_flat

import tegula
import tegula.language as tl


@tegula.jit
def masked(x, flags, out, n):
    at = tl.arange(0, 6)
    store_flat(out, tl.load(x + at, at < n, -1, cache_modifier=".cg", eviction_policy="evict_last", volatile=True))
    # The pointers of a load are broadcast to its mask.
    store_flat(out + 6, tl.load(x + at, mask=(at < n) & (tl.arange(0, 2)[:, None] == 1)))
    (out + 18 + at).store(2.9, mask=tl.load(flags + at), cache_modifier="wt")
    tl.store(flags + at, tl.load(x + at, at < n) * 128)


def test_masks_and_conversions(device):
    x, flags, out = np.array([4, 0, 2, 9]), np.array([0, 2, 1, 0, 0, 255], np.uint8), np.zeros((4, 6), np.int16)
    masked[(1,)](x, flags.view(bool), out, 4)
    assert out.tolist() == [[4, 0, 2, 9, -1, -1], [0] * 6, [4, 0, 2, 9, 0, 0], [0, 2, 2, 0, 0, 2]]
    assert flags.tolist() == [1, 0, 1, 1, 0, 0]


@tegula.jit
def halves(cells, table):
    rows = table.to(tl.pointer_type(cells.dtype))
    tl.store(flat(rows, (2,)), cells + 2 * tl.arange(0, 2))
    tl.atomic_add(tl.load(rows + 1), 1.5)
    tl.atomic_add(cells.to(tl.pointer_type(tl.bfloat16)), 1.875)
    tl.atomic_cas(cells + 1, 0, 4)


def test_atomics_on_halves_and_pointers_in_memory(device):
    cells = np.zeros(4, np.float16)
    halves[(1,)](cells, np.zeros(2, np.int64))
    assert cells.tolist() == [1.984375, 4, 1.5, 0]


@tegula.jit
def update(x, totals, old, UPDATES: tl.constexpr):
    at = tl.arange(0, 12)
    values = tl.load(x + tl.program_id(0) * 12 + at)
    for i in tl.static_range(len(UPDATES)):
        before = UPDATES[i](totals + i * 12 + at, values, mask=at < 11, sem="relaxed", scope="gpu")
        tl.store(old + (i * tl.num_programs(0) + tl.program_id(0)) * 12 + at, before)


@pytest.mark.parametrize("dtype", [np.int32, np.uint64, np.float32, np.float64])
def test_updates(device, rng, dtype):
    x = rng.integers(-50, 50, (4, 12)).astype(dtype)
    updates = {tl.atomic_add: np.add, tl.atomic_min: np.minimum, tl.atomic_max: np.maximum}
    if np.issubdtype(dtype, np.integer):
        updates |= {tl.atomic_and: np.bitwise_and, tl.atomic_or: np.bitwise_or, tl.atomic_xor: np.bitwise_xor}
    totals, old = np.tile(x[0], (len(updates), 1)), np.ones((len(updates), 3, 12), dtype)
    update[(3,)](x[1:], totals, old, tuple(updates))
    np.testing.assert_array_equal(totals[:, :11], [each.reduce(x[:, :11], dtype=dtype) for each in updates.values()])
    assert (totals[:, 11] == x[0, 11]).all() and not old[..., 11].any()
    assert (old == x[0])[..., :11].any(1).all(), "some program comes first"


@tegula.jit
def exchange(cells, out):
    tl.store(out, tl.atomic_cas(cells, 1, 5))
    tl.store(out + 1, tl.atomic_cas(cells + 1, 1, 5, sem="acquire", scope="cta"))
    tl.store(out + 2, (cells + 2).atomic_xchg(7, scope="sys"))
    tl.atomic_store(cells + 3, tl.atomic_load(cells + 2) + 1)
    pair = flat(cells.to(tl.pointer_type(tl.int32)), (2,))
    store_flat(out + 3, tl.atomic_poll(pair, tl.atomic_load(pair)[0], timeout_ns=200))


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_exchanges(device, dtype):
    cells, out = np.array([1, 2, 3, 4], dtype), np.zeros(5, dtype)
    exchange[(1,)](cells, out)
    assert (cells.tolist(), out.tolist()) == ([5, 2, 7, 8], [1, 2, 3, 1, 0])


@tegula.jit
def report(x):
    values = tl.load(flat(x, (2,)))
    tl.device_print("start")
    tl.device_print("x", values)
    tl.device_print("both: ", values[1].to(tl.int8), 0.5)


def test_print(device, capfd):
    report[(1,)](np.array([3, 250], np.uint8))
    assert sorted(capfd.readouterr().out.splitlines()) == [
        "pid (0, 0, 0) idx () both: (operand 0) -6",
        "pid (0, 0, 0) idx () both: (operand 1) 0.5",
        "pid (0, 0, 0) idx (0) x: 3",
        "pid (0, 0, 0) idx (1) x: 250",
        "pid (0, 0, 0) start",
    ]


@tegula.jit
def positive(x, n):
    at = tl.arange(0, 4)
    tl.device_assert(tl.load(x + at) > 0, "not positive", mask=at < n)


def test_assertions_are_kept_for_debugging_and_by_the_checkers(device):
    x = np.array([1, 2, 0, 4])
    positive[(1,)](x, 2, debug=True)
    if device == "cpu":
        positive[(1,)](x, 3)
    with pytest.raises(tegula.errors.LaunchError, match="not positive"):
        positive[(1,)](x, 3, debug=device == "cpu")


@tegula.jit
def hinted(x, out, start, n):
    tl.assume(start >= 0)
    at = tl.max_contiguous(tl.multiple_of(tl.multiple_of(start, 4) + tl.arange(0, 512), 4), 512)
    tl.debug_barrier()
    tl.store(out + at, tl.load(x + at, tl.max_constancy(at < tl.multiple_of(n, 4 // 8), [4])) * tl.multiple_of(2, 2))


def test_hints_widen_accesses_and_change_no_result(device):
    x, out = np.arange(516, dtype=np.float32), np.zeros(516, np.float32)
    compiled = hinted[(1,)](x, out, 4, 508)
    np.testing.assert_array_equal(out, 2 * x * (x >= 4) * (x < 508))
    assert device != "sim" or "ld.global.v4" in compiled.asm["ptx"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda p: tl.load(3), "expected a pointer or a tile of them, not `3`"),
        (lambda p: tl.load(p, other=0), "needs a `mask`"),
        (lambda p: tl.load(p, mask=tl.program_id(0)), "a mask must be boolean, not a run-time int32"),
        (lambda p: tl.load(p, mask=tl.arange(0, 4) < 2), "the mask has the shape [4], but there is one pointer"),
        (lambda p: tl.load(p, cache_modifier=".wb"), "`cache_modifier` must be one of"),
        (lambda p: tl.load(p, boundary_check=(0,)), "are for block pointers"),
        (lambda p: tl.store(flat(p, (4,)), tl.full((2, 4), 0, tl.int8)), "[2, 4], but the pointers have [4]"),
        (lambda p: tl.store(p, p), "cannot cast a run-time pointer<fp32> to fp32"),
        (lambda p: tl.store(p.to(tl.pointer_type(tl.float32, const=True)), 0), "`tl.const`"),
        (lambda p: tl.atomic_or(p, 1), "`atomic_or` applies to integers of at least 32 bits, not to fp32"),
        (lambda p: tl.atomic_max(p.to(tl.pointer_type(tl.float16)), 1), "floats of at least 32, not to fp16"),
        (lambda p: tl.atomic_add(p, 1, sem="strong"), "`sem` must be one of"),
        (lambda p: tl.atomic_load(p, sem="release"), "one of 'acquire', 'relaxed', not `'release'`"),
        (lambda p: tl.atomic_poll(p.to(tl.pi32_t), 1, timeout_ns=-1), "`timeout_ns` must be"),
        (lambda p: tl.program_id(3), "the axes 0, 1 and 2"),
        (lambda p: tl.device_print(p), "must be a string"),
        (lambda p: tl.multiple_of(flat(p, (2, 2)), 16), "a positive number for each axis"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    assert message in refusal(mistake, on_pointer=True)
