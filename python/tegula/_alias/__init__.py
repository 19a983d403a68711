"""Makes `import triton` give Tegula.

Who asks decides what they get. PyTorch's compiler reaches deep into Triton, and Triton into itself, so their modules go
on seeing the real Triton, or its absence. Everything else sees the stand-ins of `modules`. `sys.modules` cannot do
that, having one answer for all, so the three functions that look a module up by name are wrapped.

Some code imports a name and then reads it from `sys.modules`, as `pytest.importorskip` does. So the stand-ins are lent
to `sys.modules` while the real Triton is not there, and taken back when PyTorch asks for it.
"""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType

# The packages that need the real Triton.
_INSIDERS = frozenset({"torch", "triton"})

_importer: "_Importer | None" = None


def alias_triton() -> None:
    """Makes `import triton` give Tegula from now on, so that files written for Triton run unchanged.

    PyTorch, and Triton itself if it is installed, still see the real one. A second call changes nothing.
    """
    global _importer
    if _importer is None:
        _importer = _Importer()
        builtins.__import__ = _importer.import_statement
        importlib.import_module = _importer.import_module
        importlib.util.find_spec = _importer.find_spec


class _Importer:
    """Wraps the functions that were in place when it was made."""

    def __init__(self) -> None:
        from . import modules, pytorch

        self._find = modules.find
        self._import = builtins.__import__
        self._import_module = importlib.import_module
        self._find_spec = importlib.util.find_spec
        self._lent: set[str] = set()
        self._admit_kernels = pytorch.admit_kernels
        self._are_admitted = self._admit_kernels()

    def import_statement(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        __tracebackhide__ = True
        # An empty list is how the C API asks, for `pickle` say. It ignores the result, and reads `sys.modules`.
        if level == 0 and _is_of_triton(name) and not (fromlist == [] and name in sys.modules):
            if self._is_asked_by_user():
                module = self._stand_in(name)
                return self._import(module.__name__, fromlist=fromlist) if fromlist else self._find("triton")
            if _package(globals or {}) not in {None, *_INSIDERS}:
                # PyTorch is tracing a user's function. Refused, it leaves the statement to Python.
                raise ImportError(f"`{name}` is Tegula's here", name=name)
        module = self._import(name, globals, locals, fromlist, level)
        if not self._are_admitted and name.startswith("torch"):
            self._are_admitted = self._admit_kernels()
        return module

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        __tracebackhide__ = True
        if _is_of_triton(name) and self._is_asked_by_user():
            return self._stand_in(name)
        return self._import_module(name, package)

    def find_spec(self, name: str, package: str | None = None) -> ModuleSpec | None:
        if not (_is_of_triton(name) and self._is_asked_by_user()):
            return self._find_spec(name, package)
        try:
            return self._find(name).__spec__
        except ModuleNotFoundError:
            return None

    # What `torch.compiler.assume_constant_result` does. PyTorch assumes that of the function that this replaces.
    find_spec._dynamo_marked_constant = True  # type: ignore[attr-defined]

    def _is_asked_by_user(self) -> bool:
        """If not, this makes way for the real Triton."""
        if _asker() not in _INSIDERS:
            return True
        while self._lent:
            sys.modules.pop(self._lent.pop(), None)
        return False

    def _stand_in(self, name: str) -> ModuleType:
        module = self._find(name)
        if self._lent or "triton" not in sys.modules:
            sys.modules.update({"triton": self._find("triton"), name: module})
            self._lent.update(("triton", name))
        return module


def _is_of_triton(name: object) -> bool:
    return isinstance(name, str) and name.partition(".")[0] == "triton"


def _asker() -> str | None:
    """The package of the nearest caller that has one."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and _package(frame.f_globals) is None:
        frame = frame.f_back
    return frame and _package(frame.f_globals)


def _package(namespace: Mapping[str, object]) -> str | None:
    """The top package of a module. This module and the standard library have none, since they import for others."""
    name = namespace.get("__name__")
    if not isinstance(name, str) or name == __name__:
        return None
    package = name.partition(".")[0]
    return None if package in sys.stdlib_module_names else package
