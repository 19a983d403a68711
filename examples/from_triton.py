"""Takes a Triton-language kernel through Triton's front end, which needs no GPU, to the TTIR that Tegula reads."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget


def type_of(argument: object) -> str:
    """Triton's name for the type of an array or a number."""
    if isinstance(argument, np.ndarray):
        return "*" + type_of(argument.dtype.type(0))
    if isinstance(argument, bool | np.bool_):
        return "u1"
    if isinstance(argument, np.generic):
        return {"f": "fp", "i": "i", "u": "u"}[argument.dtype.kind] + str(8 * argument.itemsize)
    return "i32" if isinstance(argument, int) else "fp32"


def specialise(
    kernel: Any, arguments: Sequence[object], constants: Mapping[str, object], types: Sequence[str] = ()
) -> Any:
    """The kernel for such arguments. As in a launch by Triton, it knows which of them are multiples of 16."""
    signature = dict(zip(kernel.arg_names, types or map(type_of, arguments), strict=False))
    aligned = {
        (position,): [["tt.divisibility", 16]]
        for position, argument in enumerate(arguments)
        if isinstance(argument, np.ndarray) or (type(argument) is int and argument % 16 == 0)
    }
    return triton.compiler.ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned)


def front_end(source: Any, capability: int, **choices: object) -> tuple[Any, Any, Any]:
    """Runs `triton.compile` as far as TTIR. Gives Triton's back end, its options and the module."""
    target = GPUTarget("cuda", capability, 32)
    backend = triton.compiler.make_backend(target)
    options = backend.parse_options({"debug": bool(source.fn.debug), "enable_fp_fusion": True, **choices})
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    hooks = backend.get_codegen_implementation(options)
    module = source.make_ir(target, options, hooks, backend.get_module_map(), context)
    return backend, options, backend.make_ttir(module, {}, options, capability)


def to_ttir(source: Any, capability: int) -> str:
    """What `triton.compile` gives as `asm["ttir"]`, without the seconds that its later stages take."""
    return str(front_end(source, capability)[2])
