"""Tegula's IR from Python: parse it, print it, run passes on it, compile it to any stage, and explore it.

>>> module = tegula.ir.load("softmax.mlir")
>>> print(module.run("canonicalize,cse"))
>>> print(module.emit("ptx", target="sm_90"))
"""

from __future__ import annotations

import html
import os
from typing import Literal, TypeAlias

from tegula import _native

__all__ = ["Module", "Page", "load", "parse"]

_Path: TypeAlias = str | os.PathLike[str]
_Stage: TypeAlias = Literal["tile", "affine", "gpu", "threads", "mlir", "llvm", "asm", "ptx"]

#: The stages that are only on the way to a GPU, and the target that they have by default.
_GPU_STAGES = ("gpu", "threads", "ptx")
_DEFAULT_GPU = "sm_80"


def parse(text: str, name: str = "<text>") -> Module:
    """Reads Tegula's IR or Triton's TTIR, and verifies it. Errors and locations call the text `name`."""
    if not isinstance(text, str):
        raise TypeError(f"`parse` takes text, not {type(text).__name__}; `tegula.ir.load` reads a file")
    source = _native.Source(name, text)
    return Module(source.parse(), name, source)


def load(path: _Path) -> Module:
    """Reads a file of Tegula's IR or Triton's TTIR, and verifies it."""
    with open(os.fspath(path), "rb") as file:
        source = _native.Source.decode(os.fspath(path), file.read())
    return Module(source.parse(), os.fspath(path), source)


class Module:
    """A module of IR, from `parse`, `load` or a compiled kernel's `asm.module`. It never changes."""

    def __init__(self, module: _native.Module, name: str, source: _native.Source | None = None) -> None:
        if not isinstance(module, _native.Module):
            raise TypeError("a Module comes from `tegula.ir.parse` or `tegula.ir.load`")
        self._module, self._name, self._source = module, name, source

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<tegula.ir.Module {self._name}>"

    def text(self, *, generic: bool = False, locations: bool = False) -> str:
        """Its text, which `parse` reads back: with each op in MLIR's generic form, or with its location, if asked."""
        return self._module.text(generic, locations)

    def run(self, pipeline: str) -> Module:
        """What a pipeline, such as `"inline,canonicalize"`, makes of it. `tegula-opt --help` lists the passes."""
        return Module(self._module.run(pipeline, self._source), self._name, self._source)

    def emit(
        self, stage: _Stage, target: str | None = None, *, num_warps: int | None = None, num_stages: int | None = None
    ) -> str:
        """Its text at a stage on the way to `target`: by default `cpu`, or `sm_80` for a stage that only a GPU has."""
        if target is None:
            target = _DEFAULT_GPU if stage in _GPU_STAGES else "cpu"
        return self._module.emit(stage, _native.Machine(target, num_warps, num_stages), self._source)

    def explore(
        self,
        path: _Path | None = None,
        *,
        target: str | None = None,
        pipeline: str | None = None,
        num_warps: int | None = None,
        num_stages: int | None = None,
    ) -> Page:
        """The page that shows what each pass does, on the way to `target` (by default `cpu`) or in a `pipeline`.

        It is also written to `path`, if that is given. A pass that fails ends the page, which then shows the error.
        """
        if pipeline is not None and (target, num_warps, num_stages) != (None, None, None):
            raise TypeError("`explore` follows either a `pipeline` or the way to a `target`, not both")
        route = _native.Machine(target or "cpu", num_warps, num_stages) if pipeline is None else pipeline
        page = Page(self._name, *self._module.explore(self._name, route, self._source))
        if path is not None:
            _native.write_file(path, page.html.encode())
        return page


class Page:
    """An explorer page. A notebook shows it inline."""

    def __init__(self, title: str, html: str, error: str | None) -> None:
        self._title = title
        #: The whole page, which needs no other file.
        self.html = html
        #: What stopped the passes early, if anything did.
        self.error = error

    def __repr__(self) -> str:
        return f"<tegula.ir.Page {self._title}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and keys apart from the notebook's.
        return (
            f'<iframe title="{html.escape(self._title)}" srcdoc="{html.escape(self.html)}" sandbox="allow-scripts" '
            'style="width: 100%; height: 600px; border: 0; resize: vertical"></iframe>'
        )
