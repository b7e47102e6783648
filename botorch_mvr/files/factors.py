"""Read a file of factors: a column for each, with its levels or its range below the name."""

import re
from typing import Any

from ..loop import Range
from .candidates import Choices, describe
from .cells import folded
from .sheet import Sheet

_NUMBER = r"([+-]?[\d.,]+(?:e[+-]?\d+)?)"
_RANGE = re.compile(rf"{_NUMBER} (?:to|\.\.) {_NUMBER}(?:,? step {_NUMBER})?(,? log)?")


def read_factors(sheet: Sheet, target: str, choices: Choices) -> tuple[dict[str, Any], list[str]]:
    """Return each factor's levels or `Range`, and a line on each."""
    ignored, numbers, levels = (
        {sheet.column(name).name for name in names} for names in vars(choices).values()
    )
    factors: dict[str, Any] = {}
    lines = []
    for name in sheet.cells.columns:
        filled = sheet[sheet.cells[name] != ""]
        if name in ignored or name == sheet.find(target):
            lines.append(f"{name}: ignored")
        elif filled.cells.empty:
            raise ValueError(f"{sheet.name}: the factor {name} has no levels.")
        elif (
            name not in levels
            and filled.cells[name].str.contains(r"(?i)\d\s*(?:to|\.\.|-|–)\s*[+-]?\d").any()
            and len(filled.cells) == 1
        ):
            factors[name] = _range(filled, name)
            lines.append(f"{name}: a number, {folded(filled.cells[name].iloc[0])}")
        else:
            column = (
                filled.numbers
                if name in numbers
                else filled.levels
                if name in levels
                else filled.typed
            )(name)
            factors[name] = (
                column.astype(int)
                if column.dtype.kind == "f" and (column % 1 == 0).all()
                else column
            )
            lines.append(f"{name}: {describe(column)}")
    return factors, lines


def _range(sheet: Sheet, name: str) -> Range:
    match = _RANGE.fullmatch(folded(sheet.cells[name].iloc[0]))
    sheet.refuse(
        name,
        [match is None],
        'which is no range. Write "20 to 120", "20 to 120 step 5" or "0.01 to 10 log"',
    )
    assert match is not None
    given = [text for text in match.groups()[:3] if text]
    cells = sheet.cells.iloc[[0] * len(given)].assign(**{name: given}).astype("string")
    low, high, *step = (int(v) if v % 1 == 0 else v for v in Sheet(sheet.name, cells).numbers(name))
    try:
        return Range(low, high, step=step[0] if step else None, log=bool(match[4]))
    except ValueError as error:
        raise ValueError(f"{sheet.name}, row {cells.index[0]}, {name}: {error}") from None
