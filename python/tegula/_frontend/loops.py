"""Loops that run on the device.

A loop carries the tensors of the variables that its body may assign, and the body is built once. Triton accepts nothing
else. But the body may turn out to change a constant or a type, or to leave by `break` or `return`. Then it is thrown
away and built again with a wider cargo. What was learnt is kept, so that the attempts of nested loops do not multiply.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from tegula._native import Region
from tegula.language import tensor, to_tensor

from . import trace
from .bounds import Bounds
from .flow import BREAK, CONTINUE, NEXT, RETURN, SAME_TYPE, Cargo, Code, End, choose, enclose
from .frame import Frame, Node, Variables
from .layout import ABSENT, Fixed, Layout, Mismatch, Slot, layout_of, widen
from .report import advised
from .values import Unbound, describe

#: The variable that counts for a `for` loop that can be left early. No user's variable has such a name.
_COUNTER = "the counter of line {}"


@dataclass(frozen=True)
class Plan:
    """What a loop carries, and the variables that it cannot, since their types change."""

    cargo: Cargo
    lost: dict[str, Unbound]


@dataclass(frozen=True)
class Lesson:
    """The plan that a loop needed, when the variables in front of it were of these types."""

    entry: dict[str, Layout]
    plan: Plan


class Loop:
    """A `for` or `while` statement, whose body may assign `names`."""

    def __init__(self, frame: Frame, node: Node, names: Iterable[str]) -> None:
        self.frame, self.builder, self.node = frame, frame.builder, node
        self.names = list(names)
        self.entry = frame.variables

    def count(self, bounds: Bounds, body: Callable[[tensor], End | None]) -> End:
        """Builds a `for` loop. It is an `scf.while` if it can be left early."""
        counter = _COUNTER.format(self.node.lineno)

        def test() -> tensor:
            return bounds.goes_on(self.frame.variables[counter])

        def turn() -> End | None:
            count = self.frame.variables[counter]
            self.frame.variables[counter] = bounds.advance(count)
            return body(bounds.index(count))

        def attempt(plan: Plan) -> End | Plan:
            if plan.cargo.exits == {NEXT}:
                return self._attempt_for(plan, bounds, body)
            cargo = replace(plan.cargo, variables=plan.cargo.variables | {counter: Slot(bounds.lower)})
            return self._attempt_while(replace(plan, cargo=cargo), test, turn)

        self.entry = self.entry | {counter: bounds.lower}
        end = self._settle(attempt)
        if end.variables:
            del end.variables[counter]
        return end

    def repeat(self, test: Callable[[], tensor | bool], body: Code) -> End:
        """Builds a `while` loop."""
        return self._settle(lambda plan: self._attempt_while(plan, test, body))

    def _settle(self, attempt: Callable[[Plan], End | Plan]) -> End:
        lessons = self.frame.walk.lessons.setdefault(self.node, [])
        entry = _layouts(self.entry, self.entry) if lessons else {}
        first = next((lesson.plan for lesson in lessons if lesson.entry == entry), None)
        cargo = Cargo(frozenset([NEXT]), Fixed(NEXT), _layouts(self.entry, self.names), Fixed(ABSENT))
        plan = first = first or Plan(cargo, {})
        while isinstance(outcome := attempt(plan), Plan):
            plan = outcome
        if plan is not first:
            lessons.append(Lesson(_layouts(self.entry, self.entry), plan))
        return outcome

    def _attempt_for(self, plan: Plan, bounds: Bounds, body: Callable[[tensor], End | None]) -> End | Plan:
        cargo, others = plan.cargo, self.entry | plan.lost
        self.frame.at(self.node)
        region = self.builder.new_region([bounds.lower.type.ir, *cargo.types()])
        count, *carried = self.builder.arguments(region)
        head = cargo.unpack(carried, others)
        end = self._fill(region, head, lambda: body(bounds.index(tensor(count, bounds.lower.type))))
        if (wider := self._widened(plan, end)) != plan:
            self.builder.discard(region)
            return wider
        with trace.inside(region):
            self.builder.close(region, cargo.pack(end))
        initial = cargo.pack(End.by(NEXT, self.entry))
        limits = bounds.lower.handle, bounds.upper.handle, bounds.step.handle
        results = self.builder.for_(*limits, initial, region, bounds.is_unsigned)
        return cargo.unpack(results, self._locals(end) | others)

    def _attempt_while(self, plan: Plan, test: Callable[[], tensor | bool], body: Code) -> End | Plan:
        self.frame.at(self.node)
        before = self.builder.new_region(plan.cargo.types())
        head = plan.cargo.unpack(self.builder.arguments(before), self.entry | plan.lost)
        with trace.inside(before):
            condition, constant = self._test(head, test)
            # The test may have assigned, with `:=`.
            others = self.frame.variables
            passed = replace(plan.cargo, variables=_layouts(others, [*plan.cargo.variables, *self.names]))
            self.builder.close(before, passed.pack(replace(head, variables=others)), condition.handle)
        after = self.builder.new_region(passed.types())
        head = passed.unpack(self.builder.arguments(after), others)
        end = self._fill(after, head, (lambda: None) if constant is False else body)
        if (wider := self._widened(plan, end)) != plan:
            self.builder.discard(after)
            self.builder.discard(before)
            return wider
        with trace.inside(after):
            self.builder.close(after, plan.cargo.pack(end))
        # `while True` ends only by its exits, if it has any.
        exits = (passed.exits - {NEXT} if constant else None) or passed.exits
        results = self.builder.while_(plan.cargo.pack(End.by(NEXT, self.entry)), before, after)
        return passed.unpack(results, self._locals(end) | others, end.origin).among(exits).turning(BREAK, NEXT)

    def _test(self, head: End, test: Callable[[], tensor | bool]) -> tuple[tensor, bool | None]:
        """Whether the loop goes on, and the value of its own condition if that is a constant."""
        constant = None

        def own() -> tensor:
            nonlocal constant
            condition = test()
            constant = None if isinstance(condition, tensor) else condition
            self.frame.at(self.node)
            return to_tensor(condition)

        self.frame.variables = dict(head.variables or {})
        condition = choose(self.frame, head.exit == NEXT, own, bool) if isinstance(head.exit, tensor) else own()
        return to_tensor(condition), constant

    def _fill(self, region: Region, head: End, body: Code) -> End:
        self.frame.variables = dict(head.variables or {})
        with trace.inside(region):
            end = enclose(self.frame, body, turning=(CONTINUE, NEXT))
        self.frame.at(self.node)
        return end

    def _widened(self, plan: Plan, end: End) -> Plan:
        """A plan that also holds what the body ends with."""
        carried, lost = {}, dict(plan.lost)
        for name, layout in plan.cargo.variables.items():
            value = ABSENT if end.variables is None else end.variables[name]
            try:
                carried[name] = widen(layout, value)
            except Mismatch:
                lost[name] = value if isinstance(value, Unbound) else self._changed(name, value)
        exits = plan.cargo.exits | end.exits
        exit = plan.cargo.exit if exits == plan.cargo.exits else Slot(to_tensor(RETURN))
        return Plan(Cargo(exits, exit, carried, _widened_result(plan.cargo.result, end.result)), lost)

    def _changed(self, name: str, value: object) -> Unbound:
        before = f"`{name}` is {describe(self.entry[name])} in front of the loop on line {self.node.lineno}"
        message = f"{before}, but line {self.frame.assigned_on[name]} makes it {describe(value)}"
        return Unbound(message, "what a loop carries keeps its type and shape; use `.to(...)`, `tl.full` or `tl.zeros`")

    def _locals(self, end: End) -> Variables:
        """The variables that the body introduced, which end with it."""
        advice = "give it a value in front of the loop"
        return {
            name: Unbound(f"`{name}` is assigned only inside the loop on line {self.node.lineno}", advice)
            for name in self.names
            if name in (end.variables or ())
        }


def _layouts(variables: Variables, names: Iterable[str]) -> dict[str, Layout]:
    bound = (name for name in names if name in variables and not isinstance(variables[name], Unbound))
    return {name: layout_of(variables[name]) for name in bound}


def _widened_result(layout: Layout, result: object) -> Layout:
    try:
        return layout_of(result) if layout == Fixed(ABSENT) else widen(layout, result)
    except Mismatch:
        raise advised(TypeError("what this loop returns changes its type"), SAME_TYPE) from None
