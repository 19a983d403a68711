"""Sorting along an axis of any length.

Elements are sorted as integer keys, which map one to one to their bits. So every element survives, with -0 before 0 and
NaN after everything else. The complements of keys are in the opposite order.

The network is Batcher's bitonic one. A rising run and a falling one merge by putting each key in order with the one
half their length away, then a quarter, and so on. If only the least keys are wanted, the greater half is dropped after
the first of those steps.
"""

import operator
from collections.abc import Callable

from tegula._frontend import trace
from tegula.language._arithmetic import maximum, minimum, where
from tegula.language._casts import cast
from tegula.language._combining import reduce
from tegula.language._constexpr import integer, unwrap
from tegula.language._indexing import cat
from tegula.language._promotion import promote
from tegula.language._shapes import arange, axis_of, full, join, permute, reshape, without
from tegula.language._tensor import Operand, method, tensor, to_tensor
from tegula.language._types import dtype, get_int_dtype, int32

# Keys


def _mirror_negatives(bits: tensor) -> tensor:
    """Turns a sign and a magnitude into an integer of the same order, and back."""
    return where(bits < 0, bits ^ bits.dtype.get_int_max_value(), bits)


def _negative_nans(element: dtype) -> int:
    """How many NaNs would come before minus infinity. Keys are lowered by so much, which wraps those to the top."""
    return (1 << element.fp_mantissa_width) - 1


def _to_keys(x: tensor, descending: bool) -> tensor:
    keys = x
    if x.dtype.is_floating():
        bits = cast(x, get_int_dtype(x.dtype.primitive_bitwidth, signed=True), bitcast=True)
        keys = _mirror_negatives(bits) - _negative_nans(x.dtype)
    return ~keys if descending else keys


def _from_keys(keys: tensor, element: dtype, descending: bool) -> tensor:
    keys = ~keys if descending else keys
    if not element.is_floating():
        return keys
    return cast(_mirror_negatives(keys + _negative_nans(element)), element, bitcast=True)


# The network, on the rows of a matrix of keys


def _rows(keys: tensor, length: int) -> tensor:
    return reshape(keys, keys.numel // length, length)


def _repeat(times: int, step: Callable[[tensor], tensor], start: tensor) -> tensor:
    """Applies `step` in a loop that is not unrolled."""
    build = trace.builder()
    body = build.new_region([int32.ir, start.type.ir])
    with trace.inside(body):
        build.close(body, [step(tensor(build.arguments(body)[1], start.type)).handle])
    lower, upper, stride = (to_tensor(bound).handle for bound in (0, times, 1))
    return tensor(build.for_(lower, upper, stride, [start.handle], body)[0], start.type)


def _shuffle(runs: tensor) -> tensor:
    """Orders the halves of each row and interleaves them, which leaves the next step's partners in the halves."""
    half = runs.shape[1] // 2
    front, back = runs[:, :half], runs[:, half:]
    return reshape(join(minimum(front, back), maximum(front, back)), runs.shape)


def _exchange(runs: tensor, distance: int) -> tensor:
    """Orders keys that are `distance` apart. The `^` of a pair gives each key its partner, without moving either."""
    pairs = reshape(runs, runs.numel // (2 * distance), 2, distance)
    partners = pairs ^ reduce(pairs, 1, operator.xor, keep_dims=True)
    is_front = arange(0, 2)[:, None] == 0
    return reshape(where(is_front, minimum(pairs, partners), maximum(pairs, partners)), runs.shape)


def _merge(runs: tensor) -> tensor:
    """Sorts bitonic rows, whose length is a power of two."""
    steps = runs.shape[1].bit_length() - 1
    if trace.current().capability is None and steps > 0:
        # On a CPU each step is a loop nest to compile, so all of them share one.
        return _repeat(steps, _shuffle, runs) if steps > 1 else _shuffle(runs)
    # On a GPU most of these stay within a thread or a warp, where a perfect shuffle would go through shared memory.
    for step in reversed(range(steps)):
        runs = _exchange(runs, 1 << step)
    return runs


def _merge_alternately(runs: tensor) -> tensor:
    """As `_merge`, but every other row falls."""
    falls = (arange(0, runs.shape[0]) & 1 == 1)[:, None]
    merged = _merge(where(falls, ~runs, runs))
    return where(falls, ~merged, merged)


def _least(keys: tensor, count: int) -> tensor:
    """The `count` least keys of each row, in order."""
    if count == 1:
        return reduce(keys, 1, minimum, keep_dims=True)
    (rows, size), kept = keys.shape, 1 << (count - 1).bit_length()
    if padding := (1 << (size - 1).bit_length()) - size:
        keys = cat(keys, full((rows, padding), keys.dtype.get_int_max_value(), keys.dtype), dim=1)
    runs = _rows(keys, 1)
    while runs.shape[0] > rows:
        pairs, length = runs.shape[0] // 2, runs.shape[1]
        runs = _rows(runs, 2 * length) if length < kept else reduce(reshape(runs, pairs, 2, length), 1, minimum)
        runs = _merge(runs) if pairs == rows else _merge_alternately(runs)
    return runs[:, :count]


def _arrange(what: str, x: Operand, dim: int | None, descending: bool, network: Callable[[tensor], tensor]) -> tensor:
    """Applies a network to the keys of each line along `dim`."""
    (source,) = promote(x, what=f"`{what}`")
    rank = len(source.shape)
    axis = axis_of(-1 if unwrap(dim) is None else dim, rank)
    lines = _rows(permute(source, *without(tuple(range(rank)), axis), axis), source.shape[axis])
    lines = _from_keys(network(_to_keys(lines, descending)), source.dtype, descending)
    arranged = reshape(lines, *without(source.shape, axis), lines.shape[1])
    return permute(arranged, *range(axis), rank - 1, *range(axis, rank - 1))


@method
def sort(x: Operand, dim: int | None = None, descending: bool = False) -> tensor:
    """Sorts along `dim`, which by default is the last axis. NaN is greater than any number."""
    return _arrange("sort", x, dim, descending, lambda keys: _least(keys, keys.shape[1]))


def topk(x: Operand, k: int, dim: int | None = None, descending: bool = True) -> tensor:
    """The first `k` elements that `sort` would give along `dim`: by default the greatest, along the last axis."""
    count = integer(k, "`k`")

    def network(keys: tensor) -> tensor:
        if not 1 <= count <= keys.shape[1]:
            raise ValueError(f"`k` must be from 1 to the length of the axis, {keys.shape[1]}, not {count}")
        return _least(keys, count)

    return _arrange("topk", x, dim, descending, network)


def bitonic_merge(x: Operand, dim: int | None = None, descending: bool = False) -> tensor:
    """`sort`, for elements that rise and then fall, or that some rotation would make do so."""

    def network(keys: tensor) -> tensor:
        return _merge(keys) if keys.shape[1].bit_count() == 1 else _least(keys, keys.shape[1])

    return _arrange("bitonic_merge", x, dim, descending, network)
