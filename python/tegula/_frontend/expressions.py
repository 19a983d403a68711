"""Expressions, and assignment to their targets."""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import tegula.language as tl
from tegula.language import constexpr, tensor

from . import calls, flow, operators
from .frame import Frame, Node, entered, innermost
from .names import attribute, look_up, read_outer
from .report import advised, place, placing
from .structure import is_structure, rebuild
from .values import admit, assigned, decision, describe, is_constant

_Handler = TypeVar("_Handler", bound=Callable[..., Any])

#: The meaning of each kind of expression and statement.
HANDLERS: dict[type[ast.AST], Callable[[Frame, Any], Any]] = {}

#: What to call the rest, and what to do about it.
_UNSUPPORTED: dict[str, tuple[str, str | None]] = {
    "AsyncFunctionDef": ("a nested `async def`", None),
    "ClassDef": ("`class`", "define it outside the kernel, with `@aggregate`"),
    "Delete": ("`del`", None),
    "Dict": ("a dictionary", "use a tuple or a named tuple"),
    "DictComp": ("a dictionary", "use a tuple or a named tuple"),
    "FunctionDef": ("a nested `def`", "define it outside the kernel, with `@jit`, or use a `lambda`"),
    "Import": ("`import`", "import it outside the kernel"),
    "ImportFrom": ("`import`", "import it outside the kernel"),
    "Raise": ("`raise`", "use `tl.static_assert` or `tl.device_assert`"),
    "Set": ("a set", "use a tuple"),
    "SetComp": ("a set", "use a tuple"),
    "TryStar": ("`try`", None),
    "YieldFrom": ("`yield`", None),
}


def handles(*kinds: type[ast.AST]) -> Callable[[_Handler], _Handler]:
    """Makes a function the meaning of some kinds of node."""

    def register(handler: _Handler) -> _Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def visit(frame: Frame, node: Node) -> Any:
    """Builds the ops of an expression or a statement. Any error gets the place of the innermost."""
    with placing(frame, node):
        return HANDLERS.get(type(node), _refuse)(frame, node)


def _refuse(frame: Frame, node: Node) -> None:
    kind = type(node).__name__
    name, advice = _UNSUPPORTED.get(kind, (f"`{kind.lower()}`", None))
    raise advised(NotImplementedError(f"{name} is not supported in a kernel"), advice)


@handles(ast.Constant)
def _constant(frame: Frame, node: ast.Constant) -> object:
    return node.value


@handles(ast.Name)
def _name(frame: Frame, node: ast.Name) -> object:
    return look_up(frame, node.id)


@handles(ast.Attribute)
def _attribute(frame: Frame, node: ast.Attribute) -> object:
    owner = visit(frame, node.value)
    if node.attr == "value" and _names_a_constexpr(frame, node.value, owner):
        return owner
    frame.at(node)
    return attribute(frame.walk, owner, node.attr)


def _names_a_constexpr(frame: Frame, node: ast.expr, value: object) -> bool:
    """Whether Triton has a `constexpr` round `value`, so that `.value` is the whole of it, even of an enum's member."""
    if not isinstance(node, ast.Name) or isinstance(value, tensor | tuple) or is_structure(value):
        return False
    return node.id in frame.variables or isinstance(read_outer(frame.walk, frame.source.fn, node.id), constexpr)


@handles(ast.Tuple, ast.List)
def _tuple(frame: Frame, node: ast.Tuple | ast.List) -> object:
    return tuple(_spread(frame, node.elts))


def _spread(frame: Frame, nodes: list[ast.expr]) -> list[object]:
    values: list[object] = []
    for node in nodes:
        values += visit(frame, node) if isinstance(node, ast.Starred) else [visit(frame, node)]
    return values


@handles(ast.Starred)
def _starred(frame: Frame, node: ast.Starred) -> object:
    return calls.elements(visit(frame, node.value))


@handles(ast.Slice)
def _slice(frame: Frame, node: ast.Slice) -> object:
    return slice(*(part and visit(frame, part) for part in (node.lower, node.upper, node.step)))


@handles(ast.Subscript)
def _subscript(frame: Frame, node: ast.Subscript) -> object:
    owner, index = visit(frame, node.value), visit(frame, node.slice)
    frame.at(node)
    if isinstance(owner, tuple | list):
        _check_index(owner, index)
    return admit(owner[index])


def _check_index(items: Sequence[object], index: object) -> None:
    if not is_constant((index.start, index.stop, index.step) if isinstance(index, slice) else index):
        advice = "loop with `tl.static_range`, and annotate a variable that is an index with `: tl.constexpr`"
        raise advised(TypeError("the index of a tuple must be a constant, and this is known only at run time"), advice)
    if isinstance(index, int) and not -len(items) <= index < len(items):
        raise IndexError(f"there is no item {index} in a tuple of {len(items)}")


@handles(ast.BinOp)
def _binary(frame: Frame, node: ast.BinOp) -> object:
    # A long sum leans to the left, and would otherwise recurse once for each term.
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = visit(frame, chain[-1].left)
    for link in reversed(chain):
        operand = visit(frame, link.right)
        frame.at(link)
        with placing(frame, link):
            value = operators.binary(link.op, value, operand)
    return value


@handles(ast.UnaryOp)
def _unary(frame: Frame, node: ast.UnaryOp) -> object:
    operand = visit(frame, node.operand)
    frame.at(node)
    return operators.unary(node.op, operand)


@handles(ast.BoolOp)
def _boolean(frame: Frame, node: ast.BoolOp) -> object:
    def operands() -> Iterator[object]:
        for operand in node.values:
            yield visit(frame, operand)
        frame.at(node)

    return (operators.conjunction if isinstance(node.op, ast.And) else operators.disjunction)(operands())


@handles(ast.Compare)
def _compare(frame: Frame, node: ast.Compare) -> object:
    def comparisons() -> Iterator[object]:
        lhs = visit(frame, node.left)
        for op, operand in zip(node.ops, node.comparators, strict=True):
            rhs = visit(frame, operand)
            frame.at(node)
            yield operators.binary(op, lhs, rhs)
            lhs = rhs

    return operators.conjunction(comparisons())


@handles(ast.IfExp)
def _conditional(frame: Frame, node: ast.IfExp) -> object:
    condition = test(frame, node.test)
    if isinstance(condition, tensor):
        then, otherwise = (lambda: visit(frame, node.body)), (lambda: visit(frame, node.orelse))
        return assigned(flow.choose(frame, condition, then, otherwise))
    return visit(frame, node.body if condition else node.orelse)


def test(frame: Frame, node: ast.expr) -> tensor | bool:
    """The value of a condition."""
    value = visit(frame, node)
    frame.at(node)
    with placing(frame, node):
        return decision(admit(value.condition) if isinstance(value, tl.condition) else value)


@handles(ast.NamedExpr)
def _walrus(frame: Frame, node: ast.NamedExpr) -> object:
    value = visit(frame, node.value)
    frame.at(node)
    bind(frame, node.target, value := assigned(value))
    return value


@handles(ast.JoinedStr)
def _text(frame: Frame, node: ast.JoinedStr) -> object:
    return "".join(visit(frame, part) for part in node.values)


@handles(ast.FormattedValue)
def _formatted(frame: Frame, node: ast.FormattedValue) -> object:
    value = visit(frame, node.value)
    if not is_constant(value):
        error = NotImplementedError(f"an f-string can hold only constants, and this one holds {describe(value)}")
        raise advised(error, 'print a tensor as `print("x", x)`')
    conversion = f"!{chr(node.conversion)}" if node.conversion >= 0 else ""
    return f"{{0{conversion}:{{1}}}}".format(value, visit(frame, node.format_spec) if node.format_spec else "")


@handles(ast.ListComp, ast.GeneratorExp)
def _comprehension(frame: Frame, node: ast.ListComp | ast.GeneratorExp) -> object:
    def passes(condition: ast.expr) -> bool:
        if isinstance(outcome := test(frame, condition), tensor):
            raise place(TypeError("the `if` of a comprehension must be a constant"), frame, condition)
        return outcome

    def items(clauses: list[ast.comprehension]) -> Iterator[object]:
        for item in calls.elements(visit(frame, clauses[0].iter)):
            frame.walk.expand()
            bind(frame, clauses[0].target, item)
            if all(map(passes, clauses[0].ifs)):
                yield from items(clauses[1:]) if clauses[1:] else [visit(frame, node.elt)]

    outer, frame.variables = frame.variables, dict(frame.variables)
    values = tuple(items(node.generators))
    own = {name.id for clause in node.generators for name in ast.walk(clause.target) if isinstance(name, ast.Name)}
    frame.variables = outer | {name: value for name, value in frame.variables.items() if name not in own}
    return values


@handles(ast.Lambda)
def _lambda(frame: Frame, node: ast.Lambda) -> object:
    given = node.args
    if given.vararg or given.kwarg or given.kwonlyargs or given.defaults:
        raise NotImplementedError("a `lambda` with defaults, `*` or `**` is not supported in a kernel")
    names = [parameter.arg for parameter in given.posonlyargs + given.args]

    def function(*args: object) -> object:
        if len(args) != len(names):
            raise TypeError(f"the `lambda` on line {node.lineno} takes {len(names)} arguments, and gets {len(args)}")
        frame.walk.expand()
        variables = frame.variables | dict(zip(names, map(admit, args), strict=True))
        inner = Frame(frame.walk, frame.source, variables, innermost(), name="lambda")
        with entered(inner):
            return visit(inner, node.body)

    function.__name__ = "lambda"
    return function


@handles(ast.Call)
def call(frame: Frame, node: ast.Call, *, is_used: bool = True) -> object:
    function = visit(frame, node.func)
    if not is_used and (reason := getattr(function, "_must_use_result", False)):
        error = ValueError(f"the result of `{ast.unparse(node.func)}` is not used")
        raise advised(error, reason if isinstance(reason, str) else None)
    args = _spread(frame, node.args[:1])
    # The message of an assertion that holds need not make sense.
    if function is tl.static_assert and args and is_constant(args[0]) and args[0]:
        return None
    args += _spread(frame, node.args[1:])
    keywords: dict[str, object] = {}
    for keyword in node.keywords:
        value = visit(frame, keyword.value)
        keywords |= {keyword.arg: value} if keyword.arg else {name: admit(value[name]) for name in value}
    frame.at(node)
    is_global = isinstance(node.func, ast.Name) and not _names_a_constexpr(frame, node.func, function)
    return calls.call(frame.walk, function, args, keywords, is_global)


def bind(frame: Frame, target: ast.expr, value: object) -> None:
    """Assigns `value`, as it is."""
    match target:
        case ast.Name(name):
            frame.variables[name] = value
            frame.assigned_on[name] = target.lineno
        case ast.Tuple(targets) | ast.List(targets):
            for part, item in zip(targets, _unpacked(targets, calls.elements(value)), strict=True):
                bind(frame, part.value if isinstance(part, ast.Starred) else part, item)
        case ast.Subscript(holder, position):
            bind(frame, holder, _with_item(visit(frame, holder), visit(frame, position), value))
        case _:
            advice = "make a new value, with `aggregate_replace` or a named tuple's `_replace`"
            raise advised(NotImplementedError("assignment to an attribute is not supported in a kernel"), advice)


def _unpacked(targets: list[ast.expr], items: tuple[object, ...]) -> tuple[object, ...]:
    """An item for each target."""
    star = next((position for position, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        end = star + len(items) - len(targets) + 1
        return (*items[:star], items[star:end], *items[end:])
    if len(items) != len(targets):
        raise ValueError(f"a tuple of {len(items)} cannot be unpacked into {len(targets)} targets")
    return items


def _with_item(items: object, index: Any, value: object) -> object:
    """A tuple is a value, so assigning an item assigns the whole."""
    if not isinstance(items, tuple):
        error = NotImplementedError(f"assignment to an item of {describe(items)} is not supported")
        raise advised(error, "change a tile with `tl.where`, and memory with `tl.store`")
    _check_index(items, index)
    changed = list(items)
    changed[index] = value
    return rebuild(items, changed)
