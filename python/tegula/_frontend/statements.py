"""Statements. Each gives `None` if control goes on after it, and otherwise the `End` by which it has left."""

import ast

import tegula.language as tl
from tegula.language import tensor

from . import flow, operators
from .bounds import bounds_of
from .calls import elements
from .expressions import bind, call, handles, test, visit
from .flow import BREAK, CONTINUE, NEXT, RETURN, End
from .frame import Frame, entered
from .layout import ABSENT
from .loops import Loop
from .report import advised, placing
from .source import says_constexpr
from .syntax import assigned_names, private_targets
from .values import assigned


def body(frame: Frame) -> object:
    """Builds the body of a function, and gives what it returns."""
    tree = frame.source.tree
    with entered(frame), placing(frame, tree):
        frame.at(tree)
        end = flow.enclose(frame, lambda: _block(frame, tree.body), turning=(NEXT, RETURN))
    return None if end.result is ABSENT else end.result


def _block(frame: Frame, statements: list[ast.stmt]) -> End | None:
    for statement in statements:
        end: End | None = visit(frame, statement)
        if end:
            return end
        flow.limit_depth(frame)
    return None


@handles(ast.Pass)
def _pass(frame: Frame, node: ast.Pass) -> None:
    pass


@handles(ast.Expr)
def _expression(frame: Frame, node: ast.Expr) -> None:
    if not isinstance(node.value, ast.Call):
        visit(frame, node.value)
        return
    with placing(frame, node.value):
        call(frame, node.value, is_used=False)


@handles(ast.Assign)
def _assign(frame: Frame, node: ast.Assign) -> None:
    value = visit(frame, node.value)
    frame.at(node)
    for target in node.targets:
        _store(frame, target, value)


@handles(ast.AugAssign)
def _update(frame: Frame, node: ast.AugAssign) -> None:
    old, operand = visit(frame, node.target), visit(frame, node.value)
    frame.at(node)
    _store(frame, node.target, operators.binary(node.op, old, operand))


@handles(ast.AnnAssign)
def _declare(frame: Frame, node: ast.AnnAssign) -> None:
    value = node.value and visit(frame, node.value)
    if isinstance(node.target, ast.Name) and says_constexpr(ast.unparse(node.annotation), frame.source.fn.__globals__):
        frame.declared.add(node.target.id)
    if node.value:
        frame.at(node)
        _store(frame, node.target, value)


def _store(frame: Frame, target: ast.expr, value: object) -> None:
    """Assigns. Numbers become tensors, except in a variable that has just been declared a `constexpr`."""
    if not frame.declared or not (declared := frame.declared.intersection(assigned_names(target))):
        bind(frame, target, assigned(value))
        return
    bind(frame, target, value)
    frame.declared -= declared
    frame.variables |= {
        name: assigned(frame.variables[name]) for name in assigned_names(target) if name not in declared
    }


@handles(ast.Assert)
def _assert(frame: Frame, node: ast.Assert) -> None:
    condition, message = visit(frame, node.test), visit(frame, node.msg) if node.msg else ""
    frame.at(node)
    tl.device_assert(condition, message)


@handles(ast.Return)
def _return(frame: Frame, node: ast.Return) -> End:
    result = node.value and visit(frame, node.value)
    # A kernel's result goes nowhere, so its `return`s need not agree.
    return End(frozenset([RETURN]), RETURN, None, result if frame.caller else ABSENT, node)


@handles(ast.Break, ast.Continue)
def _leave(frame: Frame, node: ast.Break | ast.Continue) -> End:
    return End.by(BREAK if isinstance(node, ast.Break) else CONTINUE, frame.variables)


@handles(ast.If)
def _if(frame: Frame, node: ast.If) -> End | None:
    # A chain of `elif`s on constants would otherwise recurse once for each.
    while not isinstance(condition := test(frame, node.test), tensor):
        if condition or len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
            return _block(frame, node.body if condition else node.orelse)
        node = node.orelse[0]
    frame.at(node)
    return flow.branch(frame, condition, lambda: _block(frame, node.body), lambda: _block(frame, node.orelse))


@handles(ast.While)
def _while(frame: Frame, node: ast.While) -> End | None:
    _refuse_else(node)
    loop = Loop(frame, node, assigned_names(node))
    return flow.resume(frame, loop.repeat(lambda: test(frame, node.test), lambda: _block(frame, node.body)))


@handles(ast.For)
def _for(frame: Frame, node: ast.For) -> End | None:
    _refuse_else(node)
    source = visit(frame, node.iter)
    frame.at(node)
    # The index is not carried out of the loop, unless something may read it there.
    private = private_targets(frame.source.tree, node)
    outer = {name: frame.variables.pop(name) for name in private if name in frame.variables}
    with placing(frame, node.iter):
        end = _count(frame, node, source, private) if isinstance(source, tl.range) else _unroll(frame, node, source)
    if end.variables is not None:
        for name in private:
            end.variables.pop(name, None)
        end.variables.update(outer)
    return flow.resume(frame, end)


def _count(frame: Frame, node: ast.For, source: tl.range, private: tuple[str, ...]) -> End:
    bounds = bounds_of(source)
    if isinstance(node.target, ast.Name) and not private:
        earlier = frame.variables.get(node.target.id)
        if not (isinstance(earlier, tensor) and earlier.type == bounds.index_type):
            bind(frame, node.target, tl.full((), 0, bounds.index_type))

    def turn(index: tensor) -> End | None:
        bind(frame, node.target, index)
        return _block(frame, node.body)

    return Loop(frame, node, assigned_names(node)).count(bounds, turn)


def _unroll(frame: Frame, node: ast.For, source: object) -> End:
    items = elements(source)
    frame.walk.expand(len(items))

    def turns() -> End | None:
        for item in items:
            bind(frame, node.target, item)
            if end := flow.resume(frame, flow.enclose(frame, lambda: _block(frame, node.body), (CONTINUE, NEXT))):
                return end
            flow.limit_depth(frame)
        return None

    return flow.enclose(frame, turns, turning=(BREAK, NEXT))


def _refuse_else(node: ast.For | ast.While) -> None:
    if node.orelse:
        error = NotImplementedError("`else` after a loop is not supported in a kernel")
        raise advised(error, "set a variable in front of the `break`, and test it after the loop")
