"""The state of the walk: a frame for each call that is being inlined, and what the frames of one kernel share."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CellType
from typing import TYPE_CHECKING, Any, TypeAlias

from tegula._native import Builder, Location

if TYPE_CHECKING:
    from .flow import Guard
    from .loops import Lesson
    from .source import Source

#: How deeply calls may nest.
CALL_DEPTH = 50
#: How many calls may be inlined, and turns of loops unrolled, in one kernel.
EXPANSIONS = 1 << 16

Node: TypeAlias = ast.expr | ast.stmt
Variables: TypeAlias = dict[str, object]
#: Where a value from outside the kernel is kept, its name, and what it was.
Global: TypeAlias = tuple[dict[str, Any] | CellType, str, object]


@dataclass
class Walk:
    """What lasts for the whole of a kernel."""

    builder: Builder
    globals: dict[tuple[int, str], Global] = field(default_factory=dict)
    lessons: dict[Node, list[Lesson]] = field(default_factory=dict)
    expansions: int = 0

    def expand(self, count: int = 1) -> None:
        """Counts copies of some code against the limit."""
        self.expansions += count
        if self.expansions > EXPANSIONS:
            raise ValueError(f"the limit of {EXPANSIONS} inlined calls and unrolled iterations is exceeded")


class Frame:
    """One call of a function."""

    def __init__(
        self, walk: Walk, source: Source, variables: Variables, caller: Frame | None = None, name: str | None = None
    ) -> None:
        self.name = name or source.name
        self.walk = walk
        self.builder = walk.builder
        self.source = source
        self.variables = variables
        self.caller = caller
        self.depth: int = caller.depth + 1 if caller else 0
        self.call_site = self.builder.location if caller else None
        #: What ops are being added for.
        self.node: Node = source.tree
        #: The line on which each variable was last assigned.
        self.assigned_on: dict[str, int] = {}
        #: The variables that were declared as `name: tl.constexpr`, and wait for their values.
        self.declared: set[str] = set()
        #: The branches of the innermost construct that control is still inside.
        self.guards: list[Guard] = []
        if self.depth > CALL_DEPTH:
            error = ValueError(f"the limit of {CALL_DEPTH} nested calls is exceeded")
            error.add_note("calls are inlined, so a recursion must end by an `if` on constants")
            raise error

    def at(self, node: Node) -> None:
        """Gives the ops that follow the location of `node`."""
        self.node = node
        self.builder.location = Location(self.source.file, node.lineno, node.col_offset + 1, self.call_site)


_INNERMOST: ContextVar[Frame] = ContextVar("frame")


def innermost() -> Frame:
    """The frame that is being walked."""
    return _INNERMOST.get()


@contextmanager
def entered(frame: Frame) -> Iterator[None]:
    """Makes `frame` the innermost."""
    token, location = _INNERMOST.set(frame), frame.builder.location
    try:
        yield
    finally:
        frame.builder.location = location
        _INNERMOST.reset(token)
