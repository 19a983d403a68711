"""What a kernel's signature and annotations say of each parameter."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable

from tegula import language as tl

# How else an annotation can spell an element type.
_SPELLINGS = {"bool": "int1", "u1": "int1", "uint1": "int1", "int": "int32"}
_SPELLINGS |= {"half": "float16", "float": "float32", "double": "float64"}
_PREFIXES = {"i": "int", "u": "uint", "fp": "float", "bf": "bfloat"}

_POINTER = re.compile(
    r"pointer_type\((?P<call>[\w.]+)\)|\*(?P<k>k)?(?P<triton>\w+)|(?P<const>const )?(?P<c>[\w.]+) ?\*"
)


class KernelParam:
    """One parameter of a kernel."""

    def __init__(
        self, num: int, parameter: inspect.Parameter, do_not_specialize: bool, do_not_specialize_on_alignment: bool
    ) -> None:
        self.num = num
        self.name = parameter.name
        self.default = parameter.default
        self.has_default = parameter.default is not parameter.empty
        self.do_not_specialize = do_not_specialize
        self.do_not_specialize_on_alignment = do_not_specialize_on_alignment
        #: As text, since that is all that there is after `from __future__ import annotations`.
        self.annotation = "" if parameter.annotation is parameter.empty else _text(parameter.annotation)
        self.is_constexpr = "constexpr" in self.annotation

        pointer = _POINTER.search(self.annotation)
        spelt = pointer and (pointer["call"] or pointer["triton"] or pointer["c"]) or self.annotation
        self.is_const = spelt.rpartition(".")[2] == "const" or bool(pointer and (pointer["k"] or pointer["const"]))
        self._element = _element(spelt)
        self._is_pointer = pointer is not None and self._element is not None
        self._is_positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        self._is_variadic = parameter.kind is parameter.VAR_POSITIONAL


def parameters(
    signature: inspect.Signature, unspecialised: Iterable[int | str], unaligned: Iterable[int | str]
) -> list[KernelParam]:
    """Those of a kernel. `jit`'s two lists hold names or positions, and may name parameters that it lacks."""
    lists = [{chosen} if isinstance(chosen, str) else set(chosen) for chosen in (unspecialised, unaligned)]
    found = []
    for num, parameter in enumerate(signature.parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            raise TypeError(f"a kernel cannot take `**{parameter.name}`: name each of its parameters")
        found.append(KernelParam(num, parameter, *(not chosen.isdisjoint((num, parameter.name)) for chosen in lists)))
    return found


def _text(annotation: object) -> str:
    if isinstance(annotation, tl.pointer_type):
        return f"*{'k' * annotation.const}{annotation.element_ty}"
    return annotation.__name__ if isinstance(annotation, type) else str(annotation).strip(" '\"")


def _element(spelt: str) -> str | None:
    """The name in `tegula.language` of the type that is spelt so, if any is."""
    word = spelt.rpartition(".")[2].removesuffix("_t")
    name = _SPELLINGS.get(word) or re.sub(r"^(i|u|fp|bf)(?=\d)", lambda prefix: _PREFIXES[prefix[0]], word)
    return name if re.fullmatch(r"u?int(8|16|32|64)|int1|float(16|32|64)|bfloat16", name) else None
