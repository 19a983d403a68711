"""Branches and early exits as structured control flow, with no code copied.

When one arm of a branch always leaves, by `return`, `break` or `continue`, what follows is simply built in the other
arm. That branch is a *guard*, and stays open until the construct round it ends. When both arms may go on, the branch
also yields which way control left it, and a guard tests that:

    if a:                    %exit = scf.if %a {
        f()                      f()
        if b: return             yield scf.if %b { yield RETURN } else { yield NEXT }
                             } else { yield NEXT }
    g()                      scf.if %exit == NEXT { g() }

Walking some code gives `None` if control goes on in the builder's region, and otherwise the `End` by which it has left.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from tegula._native import Location, Region, Type, Value
from tegula.language import tensor, where

from . import trace
from .frame import Frame, Node, Variables
from .layout import ABSENT, Fixed, Layout, Mismatch, layout_of, pack, types, unpack, widen
from .report import advised, place
from .values import Unbound, describe

NEXT, CONTINUE, BREAK, RETURN = range(4)

#: More open guards than this are folded into one, so that the IR's depth does not grow with the length of a function.
_GUARDS = 16

SAME_TYPE = "give it the same type and shape on both, with `.to(...)`, `tl.full` or `tl.zeros`"


@dataclass(frozen=True)
class End:
    """How control leaves a region."""

    #: The ways in which it may.
    exits: frozenset[int]
    #: The way in which it does: a tensor, if there are several.
    exit: tensor | int
    #: The variables, unless it always returns.
    variables: Variables | None
    #: What it returns, if it does, and the statement that says so.
    result: object = ABSENT
    origin: Node | None = None

    @staticmethod
    def by(exit: int, variables: Variables | None) -> End:
        """The end with one way out."""
        return End(frozenset([exit]), exit, variables)

    def among(self, exits: frozenset[int]) -> End:
        """This end, where it is known to take one of `exits`."""
        exit = self.exit if len(exits) > 1 else min(exits)
        return replace(self, exits=exits, exit=exit, variables=None if exits == {RETURN} else self.variables)

    def turning(self, old: int, new: int) -> End:
        """This end, with one way out taken for another."""
        if old not in self.exits:
            return self
        exits = self.exits - {old} | {new}
        return replace(self, exit=where(self.exit == old, new, self.exit) if len(exits) > 1 else new).among(exits)


Code: TypeAlias = Callable[[], End | None]


@dataclass(frozen=True)
class Cargo:
    """The layout of an `End`: what a branch yields, or a loop carries."""

    exits: frozenset[int]
    exit: Layout
    variables: dict[str, Layout]
    result: Layout

    def layouts(self) -> list[Layout]:
        return [*self.variables.values(), self.exit, self.result]

    def types(self) -> list[Type]:
        return [type for layout in self.layouts() for type in types(layout)]

    def pack(self, end: End) -> list[Value]:
        held = [(end.variables or {}).get(name, ABSENT) for name in self.variables]
        values = [*(ABSENT if isinstance(value, Unbound) else value for value in held), end.exit, end.result]
        return [handle for pair in zip(self.layouts(), values, strict=True) for handle in pack(*pair)]

    def unpack(self, handles: list[Value], others: Variables | None, origin: Node | None = None) -> End:
        """The end that `handles` make, with `others` as the variables that did not travel."""
        rest = iter(handles)
        *values, exit, result = [unpack(layout, rest) for layout in self.layouts()]
        assert isinstance(exit, tensor | int)
        variables = None if others is None else others | dict(zip(self.variables, values, strict=True))
        return End(self.exits, exit, variables, result, origin)


@dataclass
class Branch:
    """An `scf.if` that is being built."""

    condition: tensor
    #: The region that it will be in, its location, and the variables in front of it.
    parent: Region
    location: Location
    entry: Variables
    arms: tuple[Region, Region]

    @staticmethod
    def on(frame: Frame, condition: tensor) -> Branch:
        builder = frame.builder
        arms = builder.new_region(), builder.new_region()
        return Branch(condition, builder.region, builder.location, frame.variables, arms)


@dataclass
class Guard:
    """A branch, one of whose arms has left. Ops go to the other."""

    branch: Branch
    left_arm: int
    end: End


def branch(frame: Frame, condition: tensor, then: Code, otherwise: Code) -> End | None:
    """An `if` statement whose condition is known only at run time."""
    choice = Branch.on(frame, condition)
    first = _fill(frame, choice, 0, then)
    if NEXT not in first.exits:
        _open(frame, Guard(choice, 0, first))
        return otherwise()
    second = _fill(frame, choice, 1, otherwise)
    if NEXT not in second.exits:
        _open(frame, Guard(choice, 1, second))
        return resume(frame, first)
    return resume(frame, _join(frame, choice, first, second))


def choose(frame: Frame, condition: tensor, then: Callable[[], object], otherwise: Callable[[], object]) -> object:
    """The value of one of two expressions. Only that one is computed."""

    def giving(value: object) -> End:
        return End(frozenset([NEXT]), NEXT, frame.variables, value)

    choice = Branch.on(frame, condition)
    first = _fill(frame, choice, 0, lambda: giving(then()))
    end = _join(frame, choice, first, _fill(frame, choice, 1, lambda: giving(otherwise())))
    resume(frame, end)
    return end.result


def resume(frame: Frame, end: End) -> End | None:
    """Goes on after a construct that ended so, where control has not left."""
    if NEXT not in end.exits:
        return end
    assert end.variables is not None
    frame.variables = end.variables
    if isinstance(end.exit, tensor):
        _open(frame, Guard(Branch.on(frame, end.exit == NEXT), 1, end.among(end.exits - {NEXT})))
    return None


def enclose(frame: Frame, code: Code, turning: tuple[int, int] | None = None) -> End:
    """Walks `code`, and closes the guards that it opened. With `turning`, the first way out counts as the second."""
    outer, frame.guards = frame.guards, []
    end = _close(frame, code() or End.by(NEXT, frame.variables), turning)
    frame.guards = outer
    return end


def limit_depth(frame: Frame) -> None:
    """Folds the open guards into one, if there are many."""
    if len(frame.guards) > _GUARDS:
        resume(frame, _close(frame, End.by(NEXT, frame.variables), None))


def _fill(frame: Frame, choice: Branch, arm: int, code: Code) -> End:
    frame.variables = dict(choice.entry)
    with trace.inside(choice.arms[arm]):
        return enclose(frame, code)


def _open(frame: Frame, guard: Guard) -> None:
    frame.guards.append(guard)
    frame.variables = dict(guard.branch.entry)
    frame.builder.region = guard.branch.arms[1 - guard.left_arm]


def _close(frame: Frame, end: End, turning: tuple[int, int] | None) -> End:
    end = end.turning(*turning) if turning else end
    while frame.guards:
        guard = frame.guards.pop()
        with trace.inside(guard.branch.arms[guard.left_arm]):
            left = guard.end.turning(*turning) if turning else guard.end
        end = _join(frame, guard.branch, *((end, left) if guard.left_arm else (left, end)))
    return end


def _join(frame: Frame, choice: Branch, first: End, second: End) -> End:
    """Makes the `scf.if`, and gives how control leaves it."""
    builder = frame.builder
    builder.region, builder.location = choice.parent, choice.location
    travelling: dict[str, Layout] = {}
    others: Variables = {}
    for name, fate in _fates(frame, choice.entry, first, second):
        if isinstance(fate, Unbound | Fixed):
            others[name] = fate.value if isinstance(fate, Fixed) else fate
        else:
            travelling[name] = fate
    exits = first.exits | second.exits
    result = layout_of(second.result) if first.result is ABSENT else _join_results(frame, first, second)
    cargo = Cargo(exits, widen(Fixed(first.exit), second.exit), travelling, result)
    for arm, end in zip(choice.arms, (first, second), strict=True):
        with trace.inside(arm):
            builder.close(arm, cargo.pack(end))
    handles = builder.if_(choice.condition.handle, *choice.arms)
    return cargo.unpack(handles, None if exits == {RETURN} else others, first.origin or second.origin)


def _fates(frame: Frame, entry: Variables, first: End, second: End) -> Iterator[tuple[str, Layout | Unbound]]:
    """What becomes of each variable where two paths meet."""
    ours, theirs = first.variables or {}, second.variables or {}
    for name in ours | theirs:
        values = [ours.get(name, ABSENT), theirs.get(name, ABSENT)]
        if values[0] is values[1]:
            yield name, Fixed(values[0])
            continue
        # A path that has left does not need to have assigned it.
        paths = zip(values, (first, second), strict=True)
        held = [value for value, end in paths if NEXT in end.exits or not _is_missing(value)]
        yield name, _fate(name, held or [ABSENT], entry.get(name, ABSENT), frame.assigned_on.get(name))


def _fate(name: str, values: list[object], initial: object, line: int | None) -> Layout | Unbound:
    for value in values:
        if isinstance(value, Unbound):
            return value
        if value is ABSENT:
            message = f"`{name}` is assigned on line {line}, but not on every path to here"
            return Unbound(message, "give it a value in front of the `if`")
    if len(values) == 1:
        return Fixed(initial) if values[0] is initial else layout_of(values[0])
    try:
        return widen(Fixed(values[0]), values[1])
    except Mismatch:
        first, second = map(describe, values)
        message = f"`{name}` is {first} on one path to here, and {second} on another; it is assigned on line {line}"
        return Unbound(message, SAME_TYPE)


def _is_missing(value: object) -> bool:
    return value is ABSENT or isinstance(value, Unbound)


def _join_results(frame: Frame, first: End, second: End) -> Layout:
    if second.result is ABSENT:
        return layout_of(first.result)
    try:
        return widen(Fixed(first.result), second.result)
    except Mismatch:
        ours, theirs = describe(first.result), describe(second.result)
    if not (first.origin and second.origin):
        raise advised(TypeError(f"this gives {ours} on one path, and {theirs} on the other"), SAME_TYPE)
    error = TypeError(f"this returns {theirs}, but line {first.origin.lineno} returns {ours}")
    raise place(advised(error, SAME_TYPE), frame, second.origin)
