"""Operations that combine the elements of tiles: with a function of the user's, by counting, or as matrices."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, overload

from tegula._frontend.trace import builder, inside
from tegula._native import Region
from tegula.language._arithmetic import boolean
from tegula.language._casts import cast
from tegula.language._constexpr import choice, describe, integer, sequence, unwrap
from tegula.language._shapes import axis_of, broadcast_all, broadcast_to, ravel, reshape, resized, without
from tegula.language._tensor import Operand, constant, handle_of, method, operand, tensor, to_tensor
from tegula.language._types import (
    bfloat16,
    block_type,
    differ_at_most_in_sign,
    dtype,
    element_type,
    float16,
    float32,
    float64,
    int8,
    int32,
    shaped,
)

_Function = Callable[..., Any]


def _is_several(value: object) -> bool:
    return isinstance(unwrap(value), list | tuple)


def _sources(input: object) -> list[tensor]:
    sources = [to_tensor(each) for each in sequence(input)]
    if len({source.shape for source in sources}) != 1:
        raise ValueError(f"expected one or more tensors of one shape, not {sources}")
    return sources


def _function(value: _Function) -> _Function:
    if not callable(unwrap(value)):
        raise TypeError(f"expected a function, not {describe(value)}")
    return value


def _call(function: _Function, types: Sequence[dtype]) -> tuple[Region, object]:
    """A region that calls `function` on its arguments, which are scalars, and what the call gives."""
    function = _function(function)
    region = builder().new_region([type.ir for type in types])
    with inside(region):
        return region, function(*map(tensor, builder().arguments(region), types))


def _combiner(function: _Function, sources: Sequence[tensor]) -> Region:
    types = [source.dtype for source in sources]
    region, returned = _call(function, types * 2)
    results = sequence(returned)
    if returned is None or len(results) != len(types):
        raise TypeError(f"the combining function must return one value for each of the {len(types)} tensors")
    with inside(region):
        builder().close(region, [_combined(*pair).handle for pair in zip(results, types, strict=True)])
    return region


def _combined(returned: object, type: dtype) -> tensor:
    """What a combiner returned, as an element of a source."""
    result = operand(returned)
    if not isinstance(result, tensor):
        return constant(result, type)
    if not differ_at_most_in_sign(result.type, type):
        raise TypeError(f"the combining function takes {type}, so it must return that and not {result}; use `.to`")
    return result


@overload
def reduce(input: Operand, axis: int | None, combine_fn: _Function, keep_dims: bool = False) -> tensor: ...
@overload
def reduce(
    input: Sequence[tensor], axis: int | None, combine_fn: _Function, keep_dims: bool = False
) -> tuple[tensor, ...]: ...
@method
def reduce(input: object, axis: int | None, combine_fn: _Function, keep_dims: bool = False) -> object:
    """Combines the elements along `axis`, or all of them if it is `None`, in any order.

    `combine_fn` must be associative and commutative. For a tuple of tiles it takes an element of each and then another
    of each, and returns a tuple.
    """
    sources = _sources(input)
    shape = sources[0].shape
    if unwrap(axis) is None:
        sources, axis, kept = [ravel(source) for source in sources], 0, (1,) * len(shape)
    else:
        axis = axis_of(axis, len(shape))
        kept = resized(shape, axis, 1)
    handles = builder().reduce([source.handle for source in sources], axis, _combiner(combine_fn, sources))
    results = map(tensor, handles, (shaped(source.dtype, without(source.shape, axis)) for source in sources))
    reduced = tuple(reshape(result, kept) if keep_dims else result for result in results)
    return reduced if _is_several(input) else reduced[0]


@overload
def associative_scan(input: Operand, axis: int, combine_fn: _Function, reverse: bool = False) -> tensor: ...
@overload
def associative_scan(
    input: Sequence[tensor], axis: int, combine_fn: _Function, reverse: bool = False
) -> tuple[tensor, ...]: ...
@method
def associative_scan(input: object, axis: int, combine_fn: _Function, reverse: bool = False) -> object:
    """Combines each element with all before it along `axis`, or in `reverse` with all after it.

    `combine_fn` is as for `reduce`, but need not be commutative: what has been combined so far comes first.
    """
    sources = _sources(input)
    axis = axis_of(axis, len(sources[0].shape))
    handles = builder().scan([source.handle for source in sources], axis, _combiner(combine_fn, sources), bool(reverse))
    results = tuple(map(tensor, handles, (source.type for source in sources)))
    return results if _is_several(input) else results[0]


def map_elementwise(scalar_fn: _Function, *args: Operand, pack: int = 1) -> tensor | tuple[tensor, ...]:
    """Applies a function of scalars, which may branch, to each element of the broadcast arguments.

    The function takes `pack` elements of each argument in turn, and returns as many of each result.
    """
    if (pack := integer(pack, "`pack`")) != 1:
        scalar_fn = _unpacked(_function(scalar_fn), pack)
    if not args:
        raise TypeError("`map_elementwise` needs a tensor to map over")
    sources = broadcast_all(*args)
    if not sources[0].shape:
        mapped: tensor | tuple[tensor, ...] = _function(scalar_fn)(*sources)
        return mapped
    region, returned = _call(scalar_fn, [source.dtype for source in sources])
    with inside(region):
        scalars = [to_tensor(result) for result in sequence(returned)]
    if any(scalar.shape for scalar in scalars):
        raise TypeError(f"the function of `map_elementwise` must return scalars, not {scalars}")
    builder().close(region, [scalar.handle for scalar in scalars])
    handles = builder().map([source.handle for source in sources], region)
    results = tuple(map(tensor, handles, (shaped(scalar.dtype, sources[0].shape) for scalar in scalars)))
    return results if _is_several(returned) else results[0]


def _unpacked(function: _Function, pack: int) -> _Function:
    """A function of packs as one of elements. Which elements share a pack is not defined, so each fills its own."""
    if pack < 1:
        raise ValueError(f"`pack` must be positive, not {pack}")

    def single(*elements: tensor) -> object:
        results = sequence(function(*(element for element in elements for _ in range(pack))))
        if len(results) % pack:
            raise TypeError(f"the function must return {pack} values for each result, and it returns {len(results)}")
        return results[::pack] if len(results) > pack else results[0]

    return single


@method
def histogram(input: Operand, num_bins: int, mask: Operand | None = None) -> tensor:
    """How many of the elements, where `mask` is true, are each of the integers from 0 up to `num_bins`."""
    source, type = to_tensor(input), block_type(int32, integer(num_bins, "`num_bins`"))
    if not (source.shape and source.dtype.is_int() and source.dtype.int_bitwidth <= 32):
        raise TypeError(f"`histogram` counts a tile of integers of at most 32 bits, not {describe(input)}")
    counted = None if unwrap(mask) is None else broadcast_to(boolean(mask, "`mask`"), source.shape)
    return tensor(builder().histogram(cast(source, int32).handle, handle_of(counted), type.numel), type)


# The type that products are summed in, by the type of the factors.
_SUMS = {int8: int32, float16: float32, bfloat16: float32, float32: float32, float64: float64}


def dot(
    input: Operand,
    other: Operand,
    acc: tensor | None = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    max_num_imprecise_acc: int | None = None,
    out_dtype: dtype | None = None,
) -> tensor:
    """`acc` plus the matrix product over the last two axes, of any sizes. The axes before them are a batch.

    A GPU may cut `float32` factors to 10 bits of fraction unless `input_precision` is other than `"tf32"`. Sums are
    `int32` for `int8`, `float64` for that type, and else `float32`; `float16` factors may ask for `float16` sums.
    """
    lhs, rhs = to_tensor(input), to_tensor(other)
    addend = None if unwrap(acc) is None else to_tensor(acc)
    if len(lhs.shape) < 2 or rhs.shape[:-1] != without(lhs.shape, len(lhs.shape) - 2):
        raise ValueError(
            f"`dot` needs the shapes [..., M, K] and [..., K, N], not {list(lhs.shape)} and {list(rhs.shape)}"
        )
    type = block_type(_sum_type(lhs.dtype, rhs.dtype, addend, out_dtype), (*lhs.shape[:-1], rhs.shape[-1]))
    if addend is None:
        addend = constant(0, type.element_ty, type.shape)
    elif addend.type != type:
        raise TypeError(f"the accumulator of this `dot` must be {type.element_ty}{list(type.shape)}, not {addend}")
    may_round = _allows_tf32(input_precision, unwrap(allow_tf32)) and lhs.dtype == float32
    lhs, rhs, addend = map(_one_batch_axis, (lhs, rhs, addend))
    return reshape(tensor(builder().dot(lhs.handle, rhs.handle, addend.handle, may_round), addend.type), type.shape)


def _one_batch_axis(matrices: tensor) -> tensor:
    batch = matrices.shape[:-2]
    return reshape(matrices, math.prod(batch), *matrices.shape[-2:]) if batch else matrices


def _sum_type(lhs: dtype, rhs: dtype, addend: tensor | None, out_dtype: dtype | None) -> dtype:
    if lhs != rhs or lhs not in _SUMS:
        raise TypeError(
            f"`dot` multiplies two tiles of one type among {', '.join(map(str, _SUMS))}, not {lhs} and {rhs}"
        )
    if unwrap(out_dtype) is not None:
        wanted = element_type(out_dtype, "`out_dtype`")
    else:
        wanted = _SUMS[lhs] if addend is None else addend.dtype
    if lhs.is_floating() and wanted == bfloat16 or lhs == float16 and wanted not in (float16, float32):
        raise ValueError(f"`dot` cannot sum {lhs} in {wanted}; sum in {_SUMS[lhs]} and convert with `.to`")
    return wanted if lhs == float16 else _SUMS[lhs]


def _allows_tf32(input_precision: str | None, allow_tf32: bool | None) -> bool:
    word = unwrap(input_precision)
    if word is not None and allow_tf32 is not None:
        raise ValueError("`dot` takes `input_precision` or `allow_tf32`, but not both")
    if word is None:
        word = os.environ.get("TRITON_F32_DEFAULT")
    default = "tf32" if allow_tf32 is None or allow_tf32 else "ieee"
    precisions = ("tf32", "tf32x3", "bf16x3", "bf16x6", "ieee")
    return choice(word.lower() if isinstance(word, str) else word, "input_precision", precisions, default) == "tf32"


def dot_scaled(*arguments: object, **keywords: object) -> NoReturn:
    """Not supported."""
    raise NotImplementedError("`tl.dot_scaled` is not supported, nor are microscaling formats")
