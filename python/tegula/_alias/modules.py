"""The modules that stand in for Triton's: Tegula's own where it has one of the same name, and else a made-up one."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

import tegula
from tegula import errors, language, testing, tools
from tegula._runtime.arguments import MockTensor, TensorWrapper, reinterpret
from tegula._runtime.autotune import Autotuner, Heuristics, autotune, heuristics
from tegula._runtime.compiled import CompiledKernel
from tegula._runtime.config import Config
from tegula._runtime.jit import JITFunction, KernelInterface, jit

from .driver import Driver, GPUTarget
from .internals import Knobs, refused

# The release of Triton whose language this is.
_VERSION = "3.9.0"

_SHARED = {"language", "testing", "tools"}

_made_up: dict[str, ModuleType] = {}


def find(name: str) -> ModuleType:
    """The module for a name such as `triton.language.math`."""
    if name in _made_up:
        return _made_up[name]
    path = name.removeprefix("triton.")
    ours = f"tegula.{path}"
    if path.partition(".")[0] in _SHARED:
        try:
            __import__(ours)
            return sys.modules[ours]
        except ModuleNotFoundError as error:
            if not f"{ours}.".startswith(f"{error.name}."):
                raise
    raise ModuleNotFoundError(f"No module named {name!r}: here `triton` is Tegula, which has no such part", name=name)


def _make(name: str, *members: Callable[..., object], **named: object) -> ModuleType:
    """Makes a module, in which each of `members` has its own name. Its submodules must have been made."""
    module = _made_up[name] = ModuleType(f"{__name__}.{name}", f"Tegula's stand-in for `{name}`.")
    children = {path.rpartition(".")[2]: child for path, child in _made_up.items() if path.rpartition(".")[0] == name}
    contents = {member.__name__: member for member in members} | named | children
    vars(module).update(contents, __file__=__file__, __spec__=ModuleSpec(module.__name__, None))
    sys.modules[module.__name__] = module
    return module


_compile_errors = (errors.CompilationError, errors.CompileTimeAssertionFailure, errors.UnsupportedLanguageConstruct)
_run_errors = {"OutOfResources": errors.OutOfResources, "InterpreterError": errors.LaunchError}
_functions = (JITFunction, KernelInterface, MockTensor, TensorWrapper, reinterpret)
_compiler = (refused("triton.compile"), refused("triton.compiler.ASTSource"), CompiledKernel)
_tuning = (Autotuner, Config, Heuristics, autotune, heuristics)

_make("triton.backends.compiler", GPUTarget)
_make("triton.backends", backends={})
_make("triton.compiler.compiler", *_compiler)
_make("triton.compiler.errors", *_compile_errors)
_make("triton.compiler", errors.CompilationError, *_compiler)
_make("triton.errors", TritonError=errors.Error)
_make("triton.knobs", runtime=Knobs("runtime", interpret=False, launch_enter_hook=None, launch_exit_hook=None))
_make("triton.runtime.autotuner", *_tuning, errors.OutOfResources)
_driver = _make("triton.runtime.driver", active=Driver())
vars(_driver)["driver"] = _driver
_make("triton.runtime.errors", errors.AutotunerError, **_run_errors)
_make("triton.runtime.jit", *_functions, jit, tegula.constexpr_function)
_make("triton.runtime", *_functions, *_tuning, **_run_errors)
_public = {name: getattr(tegula, name) for name in tegula.__all__}
_public |= {"language": language, "testing": testing, "tools": tools, "TritonError": errors.Error}
_make("triton", errors.CompilationError, _compiler[0], **_public, **_run_errors, __version__=_VERSION)
