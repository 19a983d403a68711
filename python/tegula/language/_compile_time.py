"""What steers the building of a kernel, and adds no op itself."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, Self, TypeVar

from tegula.errors import CompileTimeAssertionFailure

from ._constexpr import constexpr
from ._tensor import tensor

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Range:
    def __init__(self, arg1: Any, arg2: Any = None, step: Any = None) -> None:
        self.start: Any = 0 if arg2 is None else arg1
        self.end = arg1 if arg2 is None else arg2
        self.step = 1 if step is None else step

    def _parts(self) -> tuple[object, ...]:
        return self.start, self.end, self.step

    def _from_parts(self, parts: tuple[Any, ...]) -> Self:
        return type(self)(*parts)

    def _constant(self) -> builtins.range:
        """Its indices, for a loop that is unrolled."""
        if any(isinstance(bound, tensor) for bound in (self.start, self.end, self.step)):
            error = TypeError("this range is unrolled, so its bounds must be constants; one is known only at run time")
            error.add_note("annotate a parameter or a variable with `: tl.constexpr`, or loop over a plain `range`")
            raise error
        return builtins.range(self.start, self.end, self.step)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._constant())


class range(_Range):
    """The indices of a loop that runs on the device, as Python's `range` gives them.

    The other arguments are hints for Triton's compiler. They change no result, and Tegula does without them.
    """

    def __init__(
        self,
        arg1: Any,
        arg2: Any = None,
        step: Any = None,
        num_stages: int | None = None,
        loop_unroll_factor: int | None = None,
        disallow_acc_multi_buffer: bool = False,
        flatten: bool = False,
        warp_specialize: bool = False,
        disable_licm: bool = False,
    ) -> None:
        super().__init__(arg1, arg2, step)


class static_range(_Range):
    """The indices of a loop that is unrolled. Its bounds are constants, and so is each index."""


class condition:
    """The condition of a `while` loop, with a hint for Triton's compiler that Tegula does without."""

    def __init__(self, arg1: Any, disable_licm: bool = False) -> None:
        self.condition = arg1


def static_assert(cond: Any, msg: str = "") -> None:
    """Stops the compilation unless the constant `cond` is true."""
    if isinstance(cond, tensor):
        error = TypeError("the condition of `static_assert` must be a constant, and this is known only at run time")
        error.add_note("`tl.device_assert` checks at run time")
        raise error
    if not cond:
        raise CompileTimeAssertionFailure(f"static assertion failed: {msg}" if msg else "static assertion failed")


def static_print(*values: object, sep: str = " ", end: str = "\n", file: Any = None, flush: bool = False) -> None:
    """Prints while the kernel is compiled. A tensor shows its type."""
    print(*values, sep=sep, end=end, file=file, flush=flush)


def constexpr_function(fn: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Lets a kernel call an ordinary function, which Python runs while the kernel is compiled."""

    @functools.wraps(fn)
    def unwrapping(*args: Any, **keywords: Any) -> _Result:
        return fn(*map(_plain, args), **{name: _plain(value) for name, value in keywords.items()})

    vars(unwrapping).update(fn=fn, _runs_while_compiling=True)
    return unwrapping


def _plain(value: object) -> Any:
    return value.value if isinstance(value, constexpr) else value


def must_use_result(x: Any, s: str | bool = True) -> Any:
    """Makes it an error to call a function and drop its result. Given only a text, it is a decorator that adds that."""
    if isinstance(x, str):
        return functools.partial(must_use_result, s=x)
    x._must_use_result = s
    return x
