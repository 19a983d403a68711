"""A program's place in the grid, what it prints and asserts, and what it promises."""

from collections.abc import Sequence
from typing import NoReturn, TypeVar

from tegula._frontend import trace
from tegula._frontend.trace import builder
from tegula.language._arithmetic import boolean
from tegula.language._casts import cast
from tegula.language._constexpr import describe, integer, sequence, unwrap
from tegula.language._tensor import Operand, operand, tensor, to_tensor
from tegula.language._types import int1, int32

_Value = TypeVar("_Value")


def _grid_axis(axis: int) -> int:
    axis = integer(axis, "an axis of the grid")
    if axis not in range(3):
        raise ValueError(f"the grid has the axes 0, 1 and 2, not {axis}")
    return axis


def program_id(axis: int) -> tensor:
    """This program's place along an axis of the grid."""
    return tensor(builder().program_id(_grid_axis(axis)), int32)


def num_programs(axis: int) -> tensor:
    """The size of the grid along an axis."""
    return tensor(builder().num_programs(_grid_axis(axis)), int32)


def debug_barrier() -> None:
    """Finishes this program's accesses to memory before any later one starts."""
    builder().barrier()


def _text(value: object, what: str) -> str:
    text = unwrap(value)
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a string, not {describe(value)}")
    return text


def device_print(prefix: str, *args: Operand, hex: bool = False) -> None:
    """Prints a line for each element of each argument as the kernel runs. Numbers are in decimal, even with `hex`."""
    label, values = _text(prefix, "the first argument of `device_print`"), [to_tensor(each) for each in args]
    if values:
        label = label.removesuffix(" ").removesuffix(":") + ": "
    if label.strip(": ") and not label.startswith(" "):
        label = f" {label}"
    builder().print(label, [(value.handle, value.dtype.is_int_signed()) for value in values])


def device_assert(cond: Operand, msg: str = "", mask: Operand | None = None) -> None:
    """Ends the launch with `msg` unless `cond` is true wherever `mask` is. Only a launch that debugs checks it."""
    message = _text(msg, "the message of an assertion")
    if not trace.current().debug:
        return
    holds = cast(cond, int1)
    if unwrap(mask) is not None:
        holds |= ~boolean(mask, "`mask`")
    builder().assert_(holds.handle, message)


def expect_zero(x: tensor, mask: Operand) -> tensor:
    """`x`, with an assertion that it is zero wherever `mask` is true."""
    device_assert(to_tensor(x) == 0, "`expect_zero` found a value other than zero", mask)
    return x


def assume(cond: Operand) -> None:
    """Promises that a condition holds. The compiler has a use for `x >= c`, `x > c` and `x % c == 0`."""
    builder().assume(cast(cond, int1).handle)


def _promise(input: _Value, values: object, property: str) -> _Value:
    value, numbers = operand(input), [integer(each, "a hint") for each in sequence(values)]
    if not isinstance(value, tensor):
        return input
    if len(numbers) != max(len(value.shape), 1) or not all(0 <= number < 1 << 63 for number in numbers):
        raise ValueError(f"a hint for {describe(value)} needs a positive number for each axis, not {numbers}")
    if not value.dtype.is_floating():
        # A quotient of sizes may come to zero, which promises nothing.
        builder().hint(value.handle, **{property: [max(number, 1) for number in numbers]})
    return input


def multiple_of(input: _Value, values: int | Sequence[int]) -> _Value:
    """Promises that along each axis every run of consecutive numbers starts at a multiple, of bytes for pointers."""
    return _promise(input, values, "divisibility")


def max_contiguous(input: _Value, values: int | Sequence[int]) -> _Value:
    """Promises that along each axis the elements come in runs of so many consecutive numbers."""
    return _promise(input, values, "contiguity")


def max_constancy(input: _Value, values: int | Sequence[int]) -> _Value:
    """Promises that along each axis the elements come in runs of so many equal numbers."""
    return _promise(input, values, "constancy")


def inline_asm_elementwise(*arguments: object, **keywords: object) -> NoReturn:
    """Not supported."""
    raise NotImplementedError("`tl.inline_asm_elementwise` is not supported, since a kernel must run on every device")
