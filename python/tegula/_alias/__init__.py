"""Makes `import triton` give Tegula.

Who asks decides what they get. PyTorch's compiler reaches deep into Triton, and Triton into itself, so their modules go
on seeing the real Triton, or its absence. Everything else sees the stand-ins of `modules`. That cannot be done through
`sys.modules`, which has one answer for all, so the three functions that look a module up by name are wrapped.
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
        self._import = builtins.__import__
        self._import_module = importlib.import_module
        self._find_spec = importlib.util.find_spec

    def import_statement(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not _is_ours(name):
            return self._import(name, globals, locals, fromlist, level)
        module = _stand_in(name)
        return self._import(module.__name__, fromlist=fromlist) if fromlist else _stand_in("triton")

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        return _stand_in(name) if _is_ours(name) else self._import_module(name, package)

    def find_spec(self, name: str, package: str | None = None) -> ModuleSpec | None:
        if not _is_ours(name):
            return self._find_spec(name, package)
        try:
            return _stand_in(name).__spec__
        except ModuleNotFoundError:
            return None


_importer: _Importer | None = None


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] == "triton" and _asker() not in _INSIDERS


def _asker() -> str:
    """The package of the nearest caller that is neither this module nor the standard library."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        name = str(frame.f_globals.get("__name__"))
        package = name.partition(".")[0]
        if name != __name__ and package not in sys.stdlib_module_names:
            return package
        frame = frame.f_back
    return "__main__"


def _stand_in(name: str) -> ModuleType:
    from . import modules

    return modules.find(name)
