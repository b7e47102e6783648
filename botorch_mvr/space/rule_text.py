"""Rules as people write them, turned into `Rule`. Nothing in a rule is ever executed."""

import ast
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from .rules import FUNCTIONS, Rule, tree_of

_LONGEST = 4000
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "^": "**", "×": "*", "−": "-", "=": "==", "<>": "!="}
_SIGNS |= {"&": " and ", "&&": " and ", "|": " or ", "||": " or "}
_WORDS = {"and", "or", "not", "in", "if", "then", *FUNCTIONS}
_UNIT = re.compile(r"\s*(\(.*\)|\[.*\]|/.*)$")
_TOKENS = (
    r"""(?P<level>'[^']*'|"[^"]*"|‘[^’]*’|“[^”]*”)|`(?P<quoted>[^`]*)`|(?P<name>{names})"""
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)|(?P<word>\w+)|(?P<sign>[<>=!]=|<>|&&|\|\||\S)"
)
_HOW = """Write it as in: solvent != 'THF' or temperature <= 66"""


def _plain(text: Any) -> str:
    return " ".join(str(text).split()).casefold()


def without_unit(name: Any) -> str:
    """Return "T" for "T (°C)", "T [K]" or "T / K"."""
    return _UNIT.sub("", str(name))


def read_rule(text: Any, names: Sequence[Any], levels: Mapping[Any, Sequence[Any]]) -> Rule:
    """Return a rule over the factors ``names``, of which some have ``levels``."""
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _LONGEST:
        raise ValueError(f"A rule must be text of at most {_LONGEST} letters, not {text!r:.80}.")
    try:
        coder = _Coder(names, {list(names).index(name): own for name, own in levels.items()})
        code = ast.unparse(coder.visit(tree_of(_numbered(text, names))))
        return Rule(text.strip(), code)
    except SyntaxError:
        raise ValueError(f'The rule "{text}" cannot be read. {_HOW}') from None
    except ValueError as error:
        raise ValueError(f'The rule "{text}" {error}') from None


def _numbered(text: str, names: Sequence[Any]) -> str:
    """Return the text in Python's syntax, with x0, x1, ... for names, with or without units."""
    short = [_plain(without_unit(name)) for name in names]
    columns = {name: i for i, name in enumerate(short) if name and short.count(name) == 1}
    columns |= {_plain(name): i for i, name in enumerate(names)}
    exact = {str(name): i for i, name in enumerate(names)}
    spelled = (r"\s+".join(map(re.escape, name.split())) for name in sorted(columns, key=len)[::-1])
    known = "|".join(rf"{name}(?!(?<=\w)\w)" for name in spelled if not name.isdigit()) or "(?!)"

    def token(match: re.Match[str]) -> str:
        kind, found = match.lastgroup, match[str(match.lastgroup)]
        if kind == "level":
            return repr(found[1:-1])
        if kind in ("number", "sign"):
            return _SIGNS.get(found, found)
        if kind != "word" and (column := exact.get(found, columns.get(_plain(found)))) is not None:
            return f"x{column}"
        if found.lower() in ("true", "false"):
            return repr(found.title())
        if found.lower() not in _WORDS:
            raise ValueError(
                f"names {found!r}, which is no factor.{_close(found, names)} A level needs quotes, "
                f"as in '{found}'."
            )
        return found.lower()

    result = re.sub(_TOKENS.format(names=known), token, " ".join(text.split()), flags=re.I)
    return re.sub(r"^if\b(.*?),?\s*\bthen\b(.*)", r"not (\1) or (\2)", result)


def _close(word: str, among: Sequence[Any]) -> str:
    found = get_close_matches(word, list(map(str, among[:5000])), 1)
    return f" Did you mean {found[0]!r}?" if found else ""


class _Coder(ast.NodeTransformer):
    """Turns each comparison of levels into one of their codes."""

    def __init__(self, names: Sequence[Any], levels: Mapping[int, Sequence[Any]]) -> None:
        self._names, self._levels = names, levels

    def _column(self, node: ast.AST) -> int | None:
        named = isinstance(node, ast.Name) and node.id[1:].isdigit()
        return column if named and (column := int(node.id[1:])) in self._levels else None  # type: ignore[attr-defined]

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if (column := self._column(node)) is not None:
            raise ValueError(
                f"calculates with {self._names[column]}, which has levels; use == or in."
            )
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str):
            raise ValueError(f"has the level {node.value!r} where a number belongs.")
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        left, right, sign = node.left, node.comparators[0], node.ops[0]
        left, right = (right, left) if self._column(left) is None else (left, right)
        column, other = self._column(left), self._column(right)
        if (
            column is None
            or len(node.ops) > 1
            or type(sign) not in (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
        ):
            return self.generic_visit(node)
        if other is None:
            given = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            same = f"x{column} in {[self._code(column, each) for each in given]}"
        else:
            theirs = {str(level): code for code, level in enumerate(self._levels[other])}
            shared = [
                (i, theirs[str(v)]) for i, v in enumerate(self._levels[column]) if str(v) in theirs
            ]
            same = (
                " or ".join(f"x{column} == {i} and x{other} == {j}" for i, j in shared) or "0 == 1"
            )
        return tree_of(same if isinstance(sign, ast.Eq | ast.In) else f"not ({same})")

    def _code(self, column: int, node: ast.AST) -> int:
        levels, text = self._levels[column], str(getattr(node, "value", ast.unparse(node)))
        for spelling in (str, _plain):
            codes = [code for code, level in enumerate(levels) if spelling(level) == spelling(text)]
            if len(codes) == 1:
                return codes[0]
        name = self._names[column]
        raise ValueError(f"names {text!r}, which is no level of {name}.{_close(text, levels)}")
