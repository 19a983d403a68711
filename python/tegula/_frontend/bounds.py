"""From the arguments of a `range` to those of an `scf.for`, which counts upward."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import tegula.language as tl
from tegula.language import tensor

from . import trace
from .values import describe


@dataclass(frozen=True)
class Bounds:
    """A count from `lower` up to `upper` by a positive `step`, and the user's index for each count."""

    lower: tensor
    upper: tensor
    step: tensor
    index: Callable[[Any], tensor]
    index_type: tl.dtype

    @property
    def is_unsigned(self) -> bool:
        return not self.lower.dtype.is_int_signed()

    def goes_on(self, count: Any) -> tensor:
        return tl.to_tensor(count < self.upper)

    def advance(self, count: Any) -> tensor:
        """The next count. It stops at the upper bound, and so never wraps."""
        unsigned = tl.uint32 if self.lower.dtype.primitive_bitwidth == 32 else tl.uint64
        return tl.where((self.upper - count).to(unsigned) > self.step.to(unsigned), count + self.step, self.upper)


def bounds_of(loop: tl.range) -> Bounds:
    """The bounds of a loop whose step may have either sign."""
    given = [_checked(bound) for bound in (loop.start, loop.end, loop.step)]
    known = [trace.builder().constant_of(bound.handle) for bound in given]
    if known[2] == 0:
        raise ValueError("the step of a loop cannot be zero")
    index_type = reduce(_promoted, (bound.dtype for bound in given))
    pairs = zip(given, known, strict=True)
    *negative_ends, negative_step = (bound.dtype.is_int_signed() and (at is None or at < 0) for bound, at in pairs)
    count_type = _count_type(index_type, any(negative_ends) or (negative_step and known[2] is None))
    start, end, step = (bound.to(count_type) for bound in given)
    if not negative_step or trace.builder().is_positive(given[2].handle):
        return Bounds(start, end, step, lambda count: count.to(index_type), index_type)
    if known[2] is not None:
        upward = tl.full((), -known[2], count_type)
        return Bounds(end, start, upward, lambda count: (start - count + end).to(index_type), index_type)
    # Unlike a choice between two indices, a product is still known to be a multiple of what the start and step are.
    sign = tl.where(step < 0, -1, 1).to(count_type)
    return Bounds(start * sign, end * sign, step * sign, lambda count: (count * sign).to(index_type), index_type)


def _checked(bound: object) -> tensor:
    value = tl.to_tensor(bound) if isinstance(bound, int) else bound
    if not (isinstance(value, tensor) and value.dtype.is_int() and all(size == 1 for size in value.shape)):
        raise TypeError(f"the bounds and the step of a loop must be scalar integers, and one is {describe(bound)}")
    return value.item() if value.shape else value


def _count_type(index_type: tl.dtype, may_be_negative: bool) -> tl.dtype:
    """A type that holds every bound: `range(n, -1, -1)` must run even if `n`, and so the index, is unsigned."""
    if index_type.primitive_bitwidth < 32:
        return tl.int32
    return tl.int64 if may_be_negative and not index_type.is_int_signed() else index_type


def _promoted(first: tl.dtype, second: tl.dtype) -> tl.dtype:
    """The wider, or else the unsigned."""
    return max(first, second, key=lambda type: (type.primitive_bitwidth, not type.is_int_signed()))
