"""What the text of a loop says about its variables. Each answer is worked out once."""

import ast
from collections.abc import Iterator
from functools import lru_cache


@lru_cache(maxsize=1024)
def assigned_names(node: ast.AST) -> tuple[str, ...]:
    """The variables that anything in `node` may assign."""
    names: dict[str, None] = {}
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name | ast.Subscript) and isinstance(inner.ctx, ast.Store):
            while isinstance(inner, ast.Subscript):
                inner = inner.value
            if isinstance(inner, ast.Name):
                names[inner.id] = None
    return tuple(names)


@lru_cache(maxsize=1024)
def private_targets(function: ast.FunctionDef, loop: ast.For) -> tuple[str, ...]:
    """The targets of a `for` loop that nothing outside it can read."""
    read = set(_reads(function, loop))
    return tuple(name for name in assigned_names(loop.target) if name not in read)


def _reads(function: ast.FunctionDef, loop: ast.For) -> Iterator[str]:
    """The names that are read outside `loop`, except as the targets of other loops that are not round it."""
    pending: list[tuple[ast.AST, frozenset[str]]] = [(function, frozenset())]
    while pending:
        node, rebound = pending.pop()
        match node:
            case ast.For(target, source, body) if node is loop or not _holds(node, loop):
                pending.append((source, rebound))
                if node is not loop:
                    pending += [(inner, rebound.union(assigned_names(target))) for inner in body]
                continue
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)) if name not in rebound:
                yield name
        pending += [(inner, rebound) for inner in ast.iter_child_nodes(node)]


def _holds(outer: ast.For, inner: ast.For) -> bool:
    return outer.lineno < inner.lineno <= (outer.end_lineno or 0)
