"""A compiled kernel's text at each stage, made when it is first asked for."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, cast

from tegula import _native, ir
from tegula._frontend.kernel import Parameter
from tegula._frontend.structure import parts_of, rebuild

if TYPE_CHECKING:
    from tegula._runtime.compiled import CompiledKernel

_STAGES = ("source", "tile", "affine", "gpu", "threads", "mlir", "llvm", "asm", "ptx")

#: Triton's names for the stages that play the same parts as ours. Iterating leaves them out.
_ALIASES = {"ttir": "tile", "ttgir": "gpu", "llir": "llvm"}

#: What arrays are taken to be aligned to on a GPU, as they are in `warmup`.
_ALIGNMENT = 16


class Stages(Mapping[str, str]):
    """A kernel's text at each stage, on the way to one target.

    A stage that is not on that way comes from another: `affine` from `cpu`'s, and `gpu`, `threads` and `ptx` from
    `sm_80`'s. So every kernel has every stage, whatever it was launched on.
    """

    def __init__(self, kernel: CompiledKernel, target: str, num_warps: int | None, num_stages: int | None) -> None:
        self._kernel, self._target = kernel, target
        self._options = {"num_warps": num_warps, "num_stages": num_stages}
        self._is_gpu = _native.Machine(target, num_warps, num_stages).is_gpu
        self._texts: dict[str, str] = {}

    @cached_property
    def module(self) -> ir.Module:
        """The kernel as the front end builds it for the target, to print or to run passes on."""
        kernel, metadata = self._kernel, self._kernel.metadata
        if self._target == kernel.target:
            return ir.Module(kernel._module, kernel.name)
        # A kernel may ask what its target is. And a launch on the CPU does not note alignments, which a GPU needs.
        is_leaving_cpu = self._is_gpu and kernel.target == "cpu"
        arguments = {name: _aligned(value) if is_leaving_cpu else value for name, value in kernel._arguments.items()}
        capability = int(self._target.removeprefix("sm_")) if self._is_gpu else None
        built = kernel._function._build(arguments, capability, metadata.debug, metadata.enable_fp_fusion)
        return ir.Module(built.module, kernel.name)

    def for_target(self, target: str, *, num_warps: int | None = None, num_stages: int | None = None) -> Stages:
        """The stages on the way to another target, such as `sm_90` or `aarch64`, or with other options."""
        warps, stages = self._options.values()
        return Stages(self._kernel, target, num_warps or warps, num_stages or stages)

    def explore(self, path: ir._Path | None = None) -> ir.Page:
        """The page that shows what each pass does to the kernel, and which line of Python each line came from."""
        return self.module.explore(path, target=self._target, pipeline=None, **self._options)

    def __getitem__(self, key: str) -> str:
        if key not in self:
            raise KeyError(f"a kernel has no stage {key!r}; it has {', '.join(_STAGES)}")
        stage = _ALIASES.get(key, key)
        if stage not in self._texts:
            self._texts[stage] = str(self.module) if stage == "source" else self._emit(cast("ir._Stage", stage))
        return self._texts[stage]

    def _emit(self, stage: ir._Stage) -> str:
        if stage == "affine" if self._is_gpu else stage in ir._GPU_STAGES:
            return self.for_target("cpu" if self._is_gpu else ir._DEFAULT_GPU)[stage]
        return self.module.emit(stage, self._target, **self._options)

    def __contains__(self, key: object) -> bool:
        return key in _STAGES or key in _ALIASES

    def __iter__(self) -> Iterator[str]:
        return iter(_STAGES)

    def __len__(self) -> int:
        return len(_STAGES)

    def __repr__(self) -> str:
        return f"<the stages of {self._kernel.name} for {self._target}: {', '.join(_STAGES)}>"


def _aligned(argument: object) -> object:
    if isinstance(argument, Parameter):
        return Parameter(argument.dtype, _ALIGNMENT) if argument.dtype.is_ptr() else argument
    parts = parts_of(argument) or ()
    aligned = [_aligned(part) for part in parts]
    return argument if all(map(operator.is_, parts, aligned)) else rebuild(argument, aligned)
