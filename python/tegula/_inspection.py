"""A compiled kernel's text at each stage, made when it is first asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import cast

from tegula import _native, ir

_STAGES = ("source", "tile", "affine", "gpu", "threads", "mlir", "llvm", "asm", "ptx")

#: Triton's names for the stages that play the same parts as ours. Iterating leaves them out.
_ALIASES = {"ttir": "tile", "ttgir": "gpu", "llir": "llvm"}


class Stages(Mapping[str, str]):
    """A kernel's text at each stage, on the way to one target.

    A stage that is not on that way comes from another: `affine` from `cpu`'s, and `gpu`, `threads` and `ptx` from
    `sm_80`'s. So every kernel has every stage, whatever it was launched on.
    """

    def __init__(
        self, module: _native.Module, name: str, target: str, num_warps: int | None, num_stages: int | None
    ) -> None:
        self._native, self._name, self._target = module, name, target
        self._options = {"num_warps": num_warps, "num_stages": num_stages}
        self._is_gpu = _native.Machine(target, num_warps, num_stages).is_gpu
        self._texts: dict[str, str] = {}
        #: The kernel as the front end built it, to print or to run passes on.
        self.module = ir.Module(module, name)

    def for_target(self, target: str) -> Stages:
        """The stages on the way to another target, such as `sm_90` or `aarch64`."""
        return Stages(self._native, self._name, target, **self._options)

    def explore(self, path: ir._Path | None = None, *, target: str | None = None) -> ir.Page:
        """The page that shows what each pass does to the kernel, and which line of Python each line came from."""
        return self.module.explore(path, target=target or self._target, pipeline=None, **self._options)

    def __getitem__(self, key: str) -> str:
        if key not in self:
            raise KeyError(f"a kernel has no stage {key!r}; it has {', '.join(_STAGES)}")
        stage = _ALIASES.get(key, key)
        if stage not in self._texts:
            self._texts[stage] = str(self.module) if stage == "source" else self._emit(cast("ir._Stage", stage))
        return self._texts[stage]

    def _emit(self, stage: ir._Stage) -> str:
        is_elsewhere = stage == "affine" if self._is_gpu else stage in ir._GPU_STAGES
        return self.module.emit(stage, None if is_elsewhere else self._target, **self._options)

    def __contains__(self, key: object) -> bool:
        return key in _STAGES or key in _ALIASES

    def __iter__(self) -> Iterator[str]:
        return iter(_STAGES)

    def __len__(self) -> int:
        return len(_STAGES)

    def __repr__(self) -> str:
        return f"<the stages of {self._name} for {self._target}: {', '.join(_STAGES)}>"
