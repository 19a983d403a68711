"""How other packages add functions to Triton's language: Python that runs while a kernel is built.

Such a function may use the language and NVIDIA's libdevice. It is also handed Triton's IR builder, which Tegula does
not have, so defining it always works, and what it cannot have is refused when a kernel calls it.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from ._casts import cast
from ._compile_time import constexpr_function
from ._tensor import Operand, tensor, to_tensor
from ._types import dtype

#: The parameters by which releases of Triton hand over their compiler.
_HANDLES = ("_semantic", "_builder", "_generator")


class _Handle:
    """Stands for a part of Triton's compiler."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> NoReturn:
        raise _internal(f"{self._name}.{name}")


def _internal(what: str) -> NotImplementedError:
    error = NotImplementedError(f"`{what}` is not supported: it is a part of Triton's own compiler")
    error.add_note("write the function with `@jit`")
    return error


def builtin(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a kernel call an ordinary function with tensors."""
    handles = {name: _Handle(name) for name in _HANDLES if name in inspect.signature(fn).parameters}

    @functools.wraps(fn)
    def handing_over(*args: Any, **keywords: Any) -> Any:
        try:
            return fn(*args, **handles | keywords)
        except TypeError as error:
            for name in handles:
                if f"unexpected keyword argument '{name}'" in str(error):
                    raise _internal(f"{name}=") from None
            raise

    return constexpr_function(handing_over)


def extern_elementwise(
    lib_name: str,
    lib_path: str,
    args: Sequence[Operand],
    arg_type_symbol_dict: Mapping[tuple[dtype, ...], tuple[str, dtype]],
    is_pure: bool,
    _semantic: object = None,
    _builder: object = None,
) -> tensor:
    """Calls the symbol that the dict has for the types of `args`. It must be one of NVIDIA's libdevice."""
    from .extra import libdevice

    operands = [to_tensor(each) for each in args]
    types = tuple(each.dtype for each in operands)
    if types not in arg_type_symbol_dict:
        raise TypeError(f"this external function has no symbol for operands of ({', '.join(map(str, types))})")
    symbol, result = arg_type_symbol_dict[types]
    name = symbol.removeprefix("__nv_")
    # The `float32` version of a function has an `f` after its name.
    function = getattr(libdevice, name, None) or getattr(libdevice, name.removesuffix("f"), None)
    if name == symbol or function is None:
        raise NotImplementedError(f"the external function `{symbol}` is not supported; those of `libdevice` are")
    return cast(function(*operands), result)
