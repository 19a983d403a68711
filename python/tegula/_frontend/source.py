"""The source of a jitted function.

Its file's lines are taken when it is decorated, so a later edit changes nothing. They are parsed when it is first used.
"""

import __future__

import ast
import inspect
import linecache
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from types import CodeType, FunctionType
from typing import Any

from tegula._native import render
from tegula.errors import CompilationError

#: A file that is older than this is as it was when Python read it. The margin is for coarse file systems.
_STARTED = time.time() - 2


class Source:
    """A function's signature and syntax."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        function = inspect.unwrap(fn)
        if not isinstance(function, FunctionType) or function.__code__.co_name == "<lambda>":
            raise TypeError(f"`jit` takes a function that is defined with `def`, not {fn!r}")
        self.fn = function
        self.name = function.__name__
        self.file = function.__code__.co_filename
        self.signature = inspect.signature(function)
        self.constexpr_names = frozenset(
            name
            for name, parameter in self.signature.parameters.items()
            if says_constexpr(parameter.annotation, function.__globals__)
        )
        #: Every line of the file, or of the notebook's cell.
        self.lines = _read(function)

    @cached_property
    def tree(self) -> ast.FunctionDef:
        """The definition, with the lines and columns that it has in its file."""
        code = self.fn.__code__
        match _parse_statement(self.lines, code.co_firstlineno):
            case ast.FunctionDef(name=code.co_name) as tree:
                return tree
            case ast.AsyncFunctionDef(name=code.co_name):
                raise CompilationError(f"`{self.name}` cannot be a kernel, since it is `async`")
        raise _edited(self.fn)

    @cached_property
    def text(self) -> str:
        """The definition, without its decorators or its indentation."""
        return textwrap.dedent("".join(self.lines[self.tree.lineno - 1 : self.tree.end_lineno]))


def says_constexpr(annotation: object, namespace: dict[str, Any]) -> bool:
    """Whether an annotation is `tl.constexpr`. It may be text, in which case it may be a name in `namespace`."""
    if isinstance(annotation, str):
        annotation = namespace.get(annotation, annotation)
    return "constexpr" in (annotation.__name__ if isinstance(annotation, type) else str(annotation))


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that `code` names, with those of its lambdas and comprehensions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def _read(function: FunctionType) -> list[str]:
    file = function.__code__.co_filename
    linecache.checkcache(file)
    if lines := linecache.getlines(file, function.__globals__):
        match linecache.cache.get(file):
            case (_, float(modified), _, _) if modified > _STARTED and not _defines(lines, function.__code__):
                raise _edited(function)
        return lines
    if lines := _typed_at_a_prompt(function):
        return lines
    advice = "define it in a file or in a notebook; for `exec`, put the text in `linecache.cache` first"
    raise CompilationError(render(f"the source of `{function.__name__}` is not to be found in {file}", None, advice))


def _typed_at_a_prompt(function: FunctionType) -> list[str]:
    """The lines of `python -c`, or of the prompt of a Python that keeps them."""
    for flag, command in zip(sys.orig_argv, sys.orig_argv[1:], strict=False):
        if flag == "-c" and _defines(lines := [line + "\n" for line in command.split("\n")], function.__code__):
            return lines
    try:
        return inspect.findsource(function)[0]
    except OSError:
        return []


def _edited(function: FunctionType) -> CompilationError:
    message = f"{function.__code__.co_filename} has changed since Python read `{function.__name__}` from it"
    return CompilationError(render(message, None, "reload the module, or start Python again"))


def _defines(lines: list[str], code: CodeType) -> bool:
    """Whether `code` was compiled from `lines`."""
    # pytest rewrites assertions, so there is nothing to compare with.
    if "@pytest_ar" in code.co_names:
        return True
    return code in _compile("".join(lines), code.co_flags & __future__.annotations.compiler_flag)


@lru_cache(maxsize=1)
def _compile(text: str, flags: int) -> list[CodeType]:
    """Every function in `text`."""
    try:
        found = [compile(text, "<source>", "exec", flags, dont_inherit=True)]
    except (SyntaxError, ValueError):
        return []
    for code in found:
        found.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return found


def _parse_statement(lines: list[str], first: int) -> ast.stmt | None:
    """The statement that starts on a line, counted from one. Parsing the whole file would take far longer."""
    if first > len(lines):
        return None
    is_indented = _indentation(lines[first - 1]) > 0
    prefix = "\n" * (first - 2) + "if 1:\n" if is_indented else "\n" * (first - 1)
    for end in _possible_ends(lines, first):
        try:
            body = ast.parse(prefix + "".join(lines[first - 1 : end])).body
        except SyntaxError:
            continue  # That was a decorator's end, or inside brackets or a string.
        if is_indented and isinstance(body[0], ast.If):
            body = body[0].body
        return body[0] if body else None
    return None


def _possible_ends(lines: list[str], first: int) -> Iterator[int]:
    depth = _indentation(lines[first - 1])
    for end in range(first, len(lines)):
        if _indentation(lines[end]) <= depth and lines[end].lstrip()[:1] not in ("", "#"):
            yield end
    yield len(lines)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))
