"""Python's operators. On constants they are Python's own, and on tensors the language's."""

import ast
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from tegula.language import tensor

from .report import advised
from .structure import is_structure
from .values import admit, describe, is_constant, truth

_BINARY: dict[type[ast.AST], Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: _contains(items, item),
    ast.NotIn: lambda item, items: negation(_contains(items, item)),
}

_MIRRORED: dict[type[ast.AST], str] = {ast.Lt: "__gt__", ast.LtE: "__ge__", ast.Gt: "__lt__", ast.GtE: "__le__"}

_UNARY: dict[type[ast.AST], Callable[[Any], object]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: lambda value: negation(value),
}


def binary(op: ast.operator | ast.cmpop, lhs: object, rhs: object) -> object:
    """An arithmetic operator or a comparison."""
    # A list that is written in a kernel is a tuple, and may meet one from outside.
    if isinstance(lhs, tuple | list) and isinstance(rhs, tuple | list) and not isinstance(op, ast.Is | ast.IsNot):
        lhs, rhs = tuple(lhs), tuple(rhs)
        if isinstance(op, ast.Eq | ast.NotEq) and len(lhs) == len(rhs):
            equal = conjunction(binary(ast.Eq(), *pair) for pair in zip(lhs, rhs, strict=True))
            return equal if isinstance(op, ast.Eq) else negation(equal)
    # The operators of a tensor raise an error for what they do not know, where Python's would give way.
    if isinstance(lhs, tensor) and is_structure(rhs) and hasattr(rhs, reflected := _reflected(op)):
        return admit(getattr(rhs, reflected)(lhs))
    return admit(_BINARY[type(op)](lhs, rhs))


def _reflected(op: ast.operator | ast.cmpop) -> str:
    """The name of an operator as a method of its right operand."""
    return _MIRRORED.get(type(op)) or f"__r{_BINARY[type(op)].__name__.rstrip('_')}__"


def unary(op: ast.unaryop, operand: object) -> object:
    return admit(_UNARY[type(op)](operand))


def negation(value: object) -> object:
    return ~truth(value) if isinstance(value, tensor) else not value


def conjunction(values: Iterable[object]) -> object:
    """`and`. A false constant ends it, but a tensor does not: both sides are computed, as in Triton."""
    return _connect(values, False, operator.and_)


def disjunction(values: Iterable[object]) -> object:
    """`or`, which a true constant ends."""
    return _connect(values, True, operator.or_)


def _connect(values: Iterable[object], decisive: bool, combine: Callable[[tensor, tensor], tensor]) -> object:
    tensors: list[tensor] = []
    value: object = not decisive
    for value in values:
        if isinstance(value, tensor):
            tensors.append(value)
        elif bool(value) is decisive:
            return value
    if len(tensors) > 1:
        return reduce(combine, map(truth, tensors))
    return tensors[0] if tensors else value


def _contains(items: Any, item: object) -> object:
    if isinstance(items, tuple | list):
        return disjunction(binary(ast.Eq(), item, admit(other)) for other in items)
    if is_constant(item) and is_constant(items):
        return item in items
    error = TypeError(f"`in` cannot look for {describe(item)} in {describe(items)}")
    raise advised(error, "it looks in tuples; for a tile, reduce a comparison with `tl.max`")
