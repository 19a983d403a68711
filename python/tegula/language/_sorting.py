"""Sorting along an axis of any length.

Elements are sorted as integer keys, which map one to one to their bits. So every element survives, with -0 before 0 and
NaN after everything else.

The network is a bitonic one in which every comparator puts the lesser key first. Merging two sorted runs compares each
place with its mirror image in the pair, and then with the places half a run away, a quarter, and so on. A partner is
always `place ^ mask`; for 8 elements the masks are 1; 3, 1; 7, 2, 1. Keys beyond the end of the axis would be infinite
and never move, so a comparator that reaches there is left out.
"""

from collections.abc import Iterable

from tegula.language._arithmetic import maximum, minimum, where
from tegula.language._casts import cast
from tegula.language._constexpr import integer, unwrap
from tegula.language._indexing import gather
from tegula.language._promotion import promote
from tegula.language._shapes import along, arange, axis_of
from tegula.language._tensor import Operand, method, tensor
from tegula.language._types import dtype, get_int_dtype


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


def _exchange(keys: tensor, axis: int, mask: int) -> tensor:
    """Puts each key in order with the one at `place ^ mask`."""
    size = keys.shape[axis]
    places = along(arange(0, size), axis, keys.shape)
    partners = places ^ mask
    if size.bit_count() > 1:
        partners = where(partners < size, partners, places)
    others = gather(keys, partners, axis)
    return where(places < partners, minimum(keys, others), maximum(keys, others))


def _network(keys: tensor, axis: int, masks: Iterable[int]) -> tensor:
    for mask in masks:
        keys = _exchange(keys, axis, mask)
    return keys


def _halvings(levels: int) -> list[int]:
    return [1 << level for level in reversed(range(levels))]


def _sorted(keys: tensor, axis: int) -> tensor:
    for level in range((keys.shape[axis] - 1).bit_length()):
        keys = _network(keys, axis, [(2 << level) - 1, *_halvings(level)])
    return keys


def _operands(x: Operand, dim: int | None, what: str) -> tuple[tensor, int]:
    (source,) = promote(x, what=f"`{what}`")
    return source, axis_of(-1 if unwrap(dim) is None else dim, len(source.shape))


@method
def sort(x: Operand, dim: int | None = None, descending: bool = False) -> tensor:
    """Sorts along `dim`, which by default is the last axis. NaN is greater than any number."""
    source, axis = _operands(x, dim, "sort")
    return _from_keys(_sorted(_to_keys(source, descending), axis), source.dtype, descending)


def topk(x: Operand, k: int, dim: int | None = None, descending: bool = True) -> tensor:
    """The first `k` elements that `sort` would give along `dim`: by default the greatest, along the last axis."""
    (source, axis), count = _operands(x, dim, "topk"), integer(k, "`k`")
    if not 1 <= count <= source.shape[axis]:
        raise ValueError(f"`k` must be from 1 to the length of the axis, {source.shape[axis]}, not {count}")
    return sort(source, axis, descending)[(slice(None),) * axis + (slice(count),)]


def bitonic_merge(x: Operand, dim: int | None = None, descending: bool = False) -> tensor:
    """`sort`, for elements that rise and then fall, or that some rotation would make do so."""
    source, axis = _operands(x, dim, "bitonic_merge")
    size = source.shape[axis]
    if size.bit_count() > 1:
        return sort(source, axis, descending)
    keys = _network(_to_keys(source, descending), axis, _halvings(size.bit_length() - 1))
    return _from_keys(keys, source.dtype, descending)
