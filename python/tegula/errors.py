"""What Tegula raises. The text of each shows the source line at fault, where there is one."""

__all__ = [
    "AutotunerError",
    "CompilationError",
    "CompileTimeAssertionFailure",
    "Error",
    "EvaluationError",
    "LaunchError",
    "OutOfResources",
    "UnsupportedLanguageConstruct",
]


class Error(Exception):
    """The base of Tegula's own errors."""


class CompilationError(Error):
    """A kernel or a module cannot be compiled."""


class UnsupportedLanguageConstruct(CompilationError):
    """A kernel uses a part of Python, or of Triton, that Tegula lacks."""


class CompileTimeAssertionFailure(CompilationError):
    """A `static_assert` is false."""


class OutOfResources(CompilationError):
    """A kernel needs more shared memory, threads or scratch memory than its device has."""


class LaunchError(Error):
    """A launch was refused, or its kernel failed an assertion or a check."""


class EvaluationError(Error):
    """The ops that a tensor needs could not be compiled or run."""


class AutotunerError(Error):
    """Pruning has left a kernel no configuration."""
