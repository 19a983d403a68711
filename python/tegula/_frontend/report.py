"""Turns what is raised while a kernel is built into an error at the user's line.

The front end and the language raise Python's own exceptions, with any advice as a note. The innermost expression or
statement that one passes through gives it its place.
"""

import ast
import linecache
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from traceback import walk_tb
from typing import TypeVar

from tegula._native import Location, render
from tegula.errors import CompilationError, UnsupportedLanguageConstruct

from .frame import Frame, Node
from .source import Source

_Error = TypeVar("_Error", bound=Exception)

#: The exceptions whose text is written for the user. Any other is shown with its class, and kept as the cause.
_EXPECTED = (TypeError, ValueError, IndexError, NameError, AttributeError, ArithmeticError, NotImplementedError)
#: How many callers are shown.
_CALLERS = 8


class Placed(Exception):
    """Carries a finished error out of the walk, so that its traceback has none of the walk in it."""

    def __init__(self, error: CompilationError) -> None:
        self.error = error


def advised(error: _Error, advice: str | None) -> _Error:
    """`error`, with something that the user can do about it."""
    if advice:
        error.add_note(advice)
    return error


def suggestion(name: str, names: Iterable[str]) -> str | None:
    """Advice for a name that may be misspelt."""
    import difflib

    by_case = {other.lower(): other for other in names if other != name and not other.startswith("__")}
    close = difflib.get_close_matches(name.lower(), by_case, 1, 0.7)
    return f"did you mean `{by_case[close[0]]}`?" if close else None


class placing:
    """Gives the place of `node` to whatever is raised inside."""

    def __init__(self, frame: Frame, node: Node) -> None:
        self.frame, self.node = frame, node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, Placed):
            raise place(error, self.frame, self.node) from None


def place(error: Exception, frame: Frame, node: Node) -> Placed:
    """`error` at `node`."""
    message, kind = str(error), type(error) if isinstance(error, CompilationError) else CompilationError
    if isinstance(error, CompilationError) and "-->" in message:
        return Placed(error.with_traceback(None))
    if isinstance(error, NotImplementedError):
        kind = UnsupportedLanguageConstruct
    is_expected = isinstance(error, (CompilationError, RecursionError, *_EXPECTED))
    if isinstance(error, RecursionError):
        message = "the kernel is nested more deeply than Python's recursion limit allows"
    elif not is_expected:
        message = f"{type(error).__name__}: {message}".removesuffix(": ")
    advice = "\n".join(getattr(error, "__notes__", ())) or None
    placed = kind("\n".join([_show(message, frame.source, node, advice), *_raised_at(error), *_callers(frame)]))
    placed.__cause__ = None if is_expected else error
    return Placed(placed)


def _raised_at(error: Exception) -> Iterator[str]:
    """A note of the user's ordinary Python, such as a `constexpr_function`, if `error` comes from there."""
    if isinstance(error, RecursionError) or not error.__traceback__:
        return
    *_, (python, line) = walk_tb(error.__traceback__)
    if not is_ours(python.f_globals.get("__name__")) and not python.f_code.co_filename.startswith("<string"):
        file = python.f_code.co_filename
        text = linecache.getline(file, line)
        yield "note: " + render("raised here", Location(file, line, len(text) - len(text.lstrip()) + 1))


def is_ours(module: object) -> bool:
    """Whether this is the name of a module of Tegula."""
    return isinstance(module, str) and module.partition(".")[0] == "tegula"


def _callers(frame: Frame) -> Iterator[str]:
    calls = []
    while frame.caller:
        calls.append((frame.name, frame.caller.source, frame.caller.node))
        frame = frame.caller
    runs = [(call, len(list(run))) for call, run in groupby(calls)]
    for position, ((name, source, node), count) in enumerate(runs):
        if position < _CALLERS - 1 or position == len(runs) - 1:
            times = f", {count} times over" if count > 1 else ""
            yield "note: " + _show(f"in `{name}`, called from here{times}", source, node)
        elif position == _CALLERS - 1:
            yield f"note: {len(runs) - _CALLERS} more in between"


def _show(message: str, source: Source, node: Node, advice: str | None = None) -> str:
    """Renders the lines that were compiled, whatever the file holds by now."""
    line, column = _caret(source.lines, node)
    cached = linecache.cache.get(source.file)
    linecache.cache[source.file] = (0, None, source.lines, source.file)
    try:
        return render(message, Location(source.file, line, column + 1), advice)
    finally:
        linecache.cache.pop(source.file, None)
        if cached:
            linecache.cache[source.file] = cached


def _caret(lines: list[str], node: Node) -> tuple[int, int]:
    """The line and the column of the most telling word of `node`: its operator, or the method that it calls."""
    match node:
        case ast.Call(func=ast.Attribute() as method):
            return _caret(lines, method)
        case ast.BinOp(left=before) | ast.Compare(left=before) | ast.AugAssign(target=before):
            return _after(lines, before)
        case ast.Attribute(value=before) if not isinstance(before, ast.Name | ast.Attribute):
            return _after(lines, before)
    return node.lineno, node.col_offset


def _after(lines: list[str], node: ast.expr) -> tuple[int, int]:
    """Where the token after `node` and its brackets starts."""
    line, column = node.end_lineno or node.lineno, node.end_col_offset or 0
    while not (token := re.compile(rb"[\s)\\]*(?=[^\s)\\#])").match(lines[line - 1].encode(), column)):
        line, column = line + 1, 0
    return line, token.end()
