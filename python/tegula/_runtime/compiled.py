"""What a launch gives back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from tegula._runtime import untraced

if TYPE_CHECKING:
    from os import PathLike

    from tegula._inspection import Stages
    from tegula._native import Module
    from tegula._runtime.jit import Grid, JITFunction
    from tegula.ir import Page


class Metadata(NamedTuple):
    """How a kernel was compiled. What is `None` was the compiler's to choose, or means nothing on its device."""

    name: str
    target: str
    num_warps: int | None
    num_stages: int | None
    debug: bool
    enable_fp_fusion: bool
    #: The bytes of shared memory in a block. Off a GPU it is 1: see `CompiledKernel.n_regs`.
    shared: int = 1


class CompiledKernel:
    """A kernel as it was compiled for some types, constants and options, and for one device."""

    # Only a GPU's driver knows these. Code for Triton divides by the first to choose how many programs to launch, and
    # these stand-ins put no limit on that.
    n_regs, n_spills = 1, 0

    def __init__(
        self,
        function: JITFunction[Any],
        module: Module,
        arguments: Mapping[str, object],
        device: str,
        capability: int | None,
        options: Mapping[str, Any],
        written: Iterable[str],
    ) -> None:
        self.name = function.source.name
        #: `"cpu"`, `"interp"`, `"sim"` or `"cuda"`.
        self.device = device
        #: `"cpu"`, `"sm_80"` or `"sm_90"`.
        self.target = f"sm_{capability}" if capability else "cpu"
        self.metadata = Metadata(self.name, self.target, **options)
        self._function, self._module, self._arguments, self._options = function, module, arguments, options
        self._fitted = self.metadata.num_warps, self.metadata.num_stages
        self._constants = {param.name: arguments[param.name] for param in function.params if param.is_constexpr}
        #: The parameters that it may write through, or through a part of.
        self._written = frozenset(re.split(r"[.\[]", operand)[0] for operand in written)

    @cached_property
    def asm(self) -> Stages:
        """Its text at each stage, such as `asm["tile"]` or `asm["ptx"]`, whatever it was launched on."""
        from tegula._inspection import Stages

        return Stages(self, self.target, *self._fitted)

    def explore(self, path: str | PathLike[str] | None = None, *, target: str | None = None) -> Page:
        """The page that shows what each pass does to it, which a notebook displays. It is also written to `path`."""
        return self.asm.for_target(target or self.target).explore(path)

    def __getitem__(self, grid: Grid) -> Callable[..., CompiledKernel]:
        """Launches with the same options. The constants may be left out.

        Arguments that this code does not suit get the code that does, as in any other launch.
        """
        return untraced.bind(self._launch, grid)

    __iter__ = None

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name} for {self.device}>"

    def _launch(self, grid: Grid, /, *args: Any, **kwargs: Any) -> CompiledKernel:
        names = [param.name for param in self._function.params if param._is_positional]
        variables = [name for name in names if name not in self._constants]
        if len(args) <= len(names):
            args, kwargs = (
                (),
                dict(zip(variables if len(args) == len(variables) else names, args, strict=False), **kwargs),
            )
        known = {name: value for name, value in self._options.items() if name not in self._function.arg_names}
        known |= {name: value for name, value in self._constants.items() if name not in names[: len(args)]}
        return self._function[grid](*args, **known | kwargs)

    def _note_compiled(
        self, warps: int | None, stages: int | None, shared: int, num_warps: int, n_regs: int | None, n_spills: int
    ) -> None:
        """Takes the options with which it fitted its GPU, and what it needs there."""
        self._fitted = warps, stages
        self.metadata = self.metadata._replace(shared=shared, num_warps=num_warps, num_stages=stages)
        if n_regs is not None:
            self.n_regs, self.n_spills = n_regs, n_spills

    def _init_handles(self) -> None:
        """Triton's users call this to have a kernel loaded, which it already is."""
