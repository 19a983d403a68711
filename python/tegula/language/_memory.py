"""Loads and stores through pointers."""

from collections.abc import Sequence

from tegula._frontend.trace import builder
from tegula.language._access import Access
from tegula.language._block_pointers import block_pointer
from tegula.language._constexpr import choice, sequence, unwrap
from tegula.language._tensor import Operand, handle_of, method, tensor


def load(
    pointer: tensor | block_pointer,
    mask: Operand | None = None,
    other: Operand | None = None,
    boundary_check: Sequence[int] = (),
    padding_option: str = "",
    cache_modifier: str = "",
    eviction_policy: str = "",
    volatile: bool = False,
) -> tensor:
    """Reads through each pointer. Where `mask` is false it touches no memory, and gives `other` or else zero.

    A block pointer has no mask. Along the axes in `boundary_check`, what is outside its array is `padding_option`:
    `"zero"` or `"nan"`. The hints to a GPU's caches are checked, and then dropped.
    """
    _check_cache_hints(cache_modifier, (".ca", ".cg", ".cs", ".cv"), eviction_policy)
    mask, other = unwrap(mask), unwrap(other)
    _check_bounds_options(pointer, (mask, other), (boundary_check, padding_option))
    if isinstance(pointer, block_pointer):
        return pointer._load(boundary_check, padding_option)
    if mask is None and other is not None:
        raise ValueError("`other` is what a load gives where its mask is false, so it needs a `mask`")
    access = Access.reading(pointer, mask, other)
    filling = None if other is None else access.to_memory(other)
    loaded = builder().load(access.pointer.handle, handle_of(access.mask), handle_of(filling), bool(volatile))
    return access.from_memory(loaded)


@method
def store(
    pointer: tensor | block_pointer,
    value: Operand,
    mask: Operand | None = None,
    boundary_check: Sequence[int] = (),
    cache_modifier: str = "",
    eviction_policy: str = "",
) -> None:
    """Writes `value`, converted to the type in memory, through each pointer where `mask` is true.

    A block pointer has no mask. Along the axes in `boundary_check`, what is outside its array is not written.
    """
    _check_cache_hints(cache_modifier, (".wb", ".cg", ".cs", ".wt"), eviction_policy)
    _check_bounds_options(pointer, (mask,), (boundary_check,))
    if isinstance(pointer, block_pointer):
        pointer.store(value, boundary_check=boundary_check)
        return
    access = Access(pointer, mask, writes=True)
    builder().store(access.pointer.handle, access.to_memory(value).handle, handle_of(access.mask))


def _check_cache_hints(modifier: str, modifiers: Sequence[str], policy: str) -> None:
    """A modifier's dot may be left out."""
    if f".{unwrap(modifier)}" not in modifiers and unwrap(modifier) != "none":
        choice(modifier, "cache_modifier", modifiers)
    choice(policy, "eviction_policy", ("evict_first", "evict_last", "evict_normal"))


def _check_bounds_options(pointer: object, of_pointers: Sequence[object], of_blocks: Sequence[object]) -> None:
    if isinstance(pointer, block_pointer):
        if any(unwrap(option) is not None for option in of_pointers):
            raise ValueError("a block pointer takes `boundary_check` and `padding_option`, not `mask` and `other`")
    elif any(sequence(option) not in ((), ("",), (None,)) for option in of_blocks):
        raise ValueError("`boundary_check` and `padding_option` are for block pointers; use `mask` and `other`")
