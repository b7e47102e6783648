"""Conditions on points, as trees that are walked and never executed."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .polytope import Constraint

Mask = NDArray[np.bool_]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "nonzero": lambda *xs: sum(1.0 * (x != 0) for x in xs),
    "sum": lambda *xs: sum(xs),
    "min": lambda *xs: reduce(np.minimum, xs),
    "max": lambda *xs: reduce(np.maximum, xs),
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "log10")},
}
_OF_SEVERAL = ("nonzero", "sum", "min", "max")
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# Given the left side less the right, and what rounding may have done to that.
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: lambda gap, slack: gap >= -slack,
    ast.Lt: lambda gap, slack: gap < -slack,
    ast.Eq: lambda gap, slack: np.abs(gap) <= slack,
    ast.NotEq: lambda gap, slack: np.abs(gap) > slack,
}
_ROUNDING = 4e-8  # Of the size of the terms: what float32 can do, and less than a code's step.
_DEEPEST, _LONGEST = 200, 10**5


def tree_of(code: str) -> ast.expr:
    """Parse an expression, which must not be so deep that a walk of it could fail."""
    try:
        nodes: list[ast.AST] = [tree := ast.parse(code.strip()[: _LONGEST + 1], mode="eval").body]
    except (RecursionError, MemoryError):
        raise SyntaxError from None
    for _ in range(_DEEPEST):
        nodes = [child for node in nodes for child in ast.iter_child_nodes(node)]
    if nodes or len(code) > _LONGEST:
        raise ValueError("is too long; for many terms, use sum(a, b, ...).")
    return tree


@dataclass(frozen=True)
class Rule:
    """A condition: its ``text`` as it was given, and its ``code`` over columns x0, x1, ..."""

    text: str
    code: str

    def __post_init__(self) -> None:
        """Refuse all but comparisons of arithmetic."""
        self.holds(np.ones((0, max(self.columns, default=0) + 1)))

    @cached_property
    def _tree(self) -> ast.expr:
        return tree_of(self.code)

    @cached_property
    def columns(self) -> list[int]:
        """The columns that it names."""
        return sorted({c for c in map(_column, ast.walk(self._tree)) if c is not None})

    def negated(self) -> "Rule":
        """Return the opposite."""
        return Rule(f"not ({self.text})", f"not ({self.code})")

    def holds(self, X: NDArray[Any]) -> Mask:
        """Tell which points meet it, up to rounding. A comparison with 0 / 0 is false."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(_truth(self._tree, X), len(X))

    def _comparisons(
        self, node: ast.expr | None = None
    ) -> Iterator[tuple[ast.expr, type, ast.expr]]:
        """Yield the comparisons that must all hold."""
        node = node or self._tree
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            for part in node.values:
                yield from self._comparisons(part)
        elif isinstance(node, ast.Compare):
            yield from zip(
                [node.left, *node.comparators], map(type, node.ops), node.comparators, strict=False
            )

    def linear(self) -> tuple[list[Constraint], list[Constraint]]:
        """Return the linear inequalities and equalities that follow from it, in BoTorch's form."""
        result: tuple[list[Constraint], list[Constraint]] = [], []
        corners = np.eye(max(self.columns, default=0) + 2)[[*self.columns, -1]]
        for left, sign, right in self._comparisons():
            if (
                sign in _COMPARISONS
                and sign is not ast.NotEq
                and max(map(_degree, (left, right))) == 1
            ):
                with np.errstate(all="ignore"):
                    gaps = _value(left, corners) - _value(right, corners)
                gaps *= -1 if sign in (ast.Lt, ast.LtE) else 1
                if np.isfinite(gaps).all():
                    result[sign is ast.Eq].append((self.columns, gaps[:-1] - gaps[-1], -gaps[-1]))
        return result

    def sparsities(self) -> list[tuple[list[int], int, int]]:
        """Return each set of columns with the fewest and the most of them that may be nonzero."""
        result = []
        for left, sign, right in self._comparisons():
            for call, other, way in ((left, right, 1), (right, left, -1)):
                counts = isinstance(call, ast.Call) and getattr(call.func, "id", "") == "nonzero"
                if counts and sign in _COMPARISONS and _degree(other) == 0:
                    columns = list(map(_column, call.args))  # type: ignore[attr-defined]
                    gaps = way * (np.arange(len(columns) + 1) - _value(other, np.empty((1, 0))))
                    allowed = np.flatnonzero(_COMPARISONS[sign](gaps, 0))
                    if None not in columns and len(allowed) and allowed[-1] < len(columns):
                        result.append((columns, int(allowed[0]), int(allowed[-1])))
        return result  # type: ignore[return-value]

    def pins(self) -> list[tuple[int, float]]:
        """Return the columns and single values that it singles out, and that chance would miss."""
        pairs: list[tuple[ast.expr, ast.expr]] = []
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                pairs += [
                    (node.left, v) for v in getattr(node.comparators[0], "elts", node.comparators)
                ]
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "nonzero":
                pairs += [(each, ast.Constant(0)) for each in node.args]
        return [
            (column, float(_value(value, np.empty((1, 0)))))
            for name, value in (*pairs, *(pair[::-1] for pair in pairs))
            if (column := _column(name)) is not None and _degree(value) == 0
        ]


def all_hold(rules: Sequence[Rule], X: NDArray[Any]) -> Mask:
    """Tell which points meet every rule."""
    return reduce(np.logical_and, (rule.holds(X) for rule in rules), np.ones(len(X), bool))


def to_blame(rules: Sequence[Rule], leave_some: Callable[[list[Rule]], bool]) -> ValueError:
    """Return the error for rules that leave nothing, naming as few as do that by themselves."""
    needed = list(rules)
    for rule in rules:
        others = [each for each in needed if each is not rule]
        needed = others if others and not leave_some(others) else needed
    named = " and ".join(f'"{rule.text}"' for rule in needed)
    return ValueError(
        f"No candidate was found that meets the rule{'s' * (len(needed) > 1)} {named}."
    )


def _column(node: ast.AST) -> int | None:
    name = getattr(node, "id", "")
    return int(name[1:]) if name[:1] == "x" and name[1:].isdigit() and len(name) < 8 else None


def _truth(node: ast.expr, X: NDArray[Any]) -> Any:
    if isinstance(node, ast.BoolOp):
        join = np.logical_and if isinstance(node.op, ast.And) else np.logical_or
        return reduce(join, (_truth(part, X) for part in node.values))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return np.logical_not(_truth(node.operand, X))
    if not isinstance(node, ast.Compare):
        raise ValueError("is no condition; it needs a comparison such as <= or ==.")
    steps = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
    return reduce(np.logical_and, (_compared(*step, X) for step in steps))


def _compared(left: ast.expr, sign: ast.cmpop, right: ast.expr, X: NDArray[Any]) -> Any:
    if isinstance(sign, ast.In | ast.NotIn):
        each = (_compared(left, ast.Eq(), value, X) for value in getattr(right, "elts", [right]))
        return reduce(np.logical_or, each, False) ^ isinstance(sign, ast.NotIn)
    slack = _ROUNDING * np.nan_to_num(_size(left, X) + _size(right, X), posinf=0)
    return _COMPARISONS[type(sign)](_value(left, X) - _value(right, X), slack)


def _size(node: ast.expr, X: NDArray[Any]) -> Any:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        return _size(node.left, X) + _size(node.right, X)
    return np.abs(_value(node, X))


def _value(node: ast.expr, X: NDArray[Any]) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return np.float64(min(number, 1e308))
        case ast.Name() if (column := _column(node)) is not None:
            return X[:, column].astype(float)
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            return _ARITHMETIC[type(sign)](_value(left, X), _value(right, X))
        case ast.UnaryOp(way, operand) if type(way) in _ARITHMETIC:
            return _ARITHMETIC[type(way)](_value(operand, X))
        case ast.Call(ast.Name(name), [_, *more] as terms, []) if name in FUNCTIONS and (
            not more or name in _OF_SEVERAL
        ):
            return FUNCTIONS[name](*(_value(term, X) for term in terms))
    raise ValueError(f"may calculate only with + - * / ^ and {', '.join(FUNCTIONS)}.")


def _degree(node: ast.expr) -> int:
    """Return 0 for a constant, 1 for a linear expression, and more for any other."""
    if not any(_column(part) is not None for part in ast.walk(node)):
        return 0
    match node:
        case ast.Name():
            return 1
        case ast.UnaryOp(_, operand):
            return _degree(operand)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return max(_degree(left), _degree(right))
        case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
            return _degree(left) + _degree(right) * (1 + isinstance(sign, ast.Div))
        case ast.Call(ast.Name("sum"), terms):
            return max(map(_degree, terms))
    return 2
