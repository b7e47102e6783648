"""Read a file of factors: a column for each, with its levels or its range below the name."""

import re

from ..loop import Range
from .candidates import Choices, Understood, describe
from .cells import folded
from .sheet import Sheet

_NUMBER = r"([+-]?[\d.,]+(?:e[+-]?\d+)?)"
_RANGE = re.compile(rf"{_NUMBER} (?:to|\.\.) {_NUMBER}(?:,? step {_NUMBER})?(,? log)?")


def read_factors(sheet: Sheet, target: str, choices: Choices) -> Understood:
    """Return each factor's levels or `Range`."""
    choices, result = choices.within(sheet, target), Understood({}, [], {})
    for name in sheet.cells.columns:
        filled = sheet[sheet.cells[name] != ""]
        cells, alone = filled.cells[name], len(filled.cells) == 1 and name not in choices.levels
        if (
            name in choices.ignore
            or name == sheet.find(target)
            or re.fullmatch(r"column \d+", name)
        ):
            verdict = "ignored"
        elif cells.empty:
            raise ValueError(f"{sheet.name}: the factor {name} has no levels.")
        elif alone and re.search(r"(?i)\d\D{0,4}(?: to |\.\.|-|–)\s*[+-]?\d", cells.iloc[0]):
            result.space[name], verdict = _range(filled, name), f"a number, {folded(cells.iloc[0])}"
        else:
            filled.refuse(
                name,
                cells.str.contains("[,;] ") & alone,
                "which looks like a list. Give each level a row, or use --levels",
            )
            again = (
                cells.str.casefold().duplicated()
                & ~cells.duplicated()
                & (name not in choices.levels)
            )
            filled.refuse(
                name,
                again,
                "which differs from another level only in letter case. Respell it, or keep both "
                "with --levels",
            )
            column = result.space[name] = choices.read(filled, name)
            result.units[name] = filled.unit(name) if column.dtype.kind in "if" else ""
            verdict = describe(column, result.units[name])
        result.lines.append(f"{name}: {verdict}")
    return result


def _range(sheet: Sheet, name: str) -> Range:
    match = _RANGE.fullmatch(folded(sheet.cells[name].iloc[0]))
    sheet.refuse(
        name,
        [match is None],
        'which is no range. Write "20 to 120", "20 to 120 step 5" or "0.01 to 10 log", or use '
        "--levels",
    )
    assert match is not None
    given = [text for text in match.groups()[:3] if text]
    cells = sheet.cells.iloc[[0] * len(given)].assign(**{name: given}).astype("string")
    low, high, *step = (int(v) if v % 1 == 0 else v for v in Sheet(sheet.name, cells).numbers(name))
    try:
        return Range(low, high, step=step[0] if step else None, log=bool(match[4]))
    except ValueError as error:
        needs = str(error).partition(") ")[2]
        raise ValueError(
            f"{sheet.name}, row {cells.index[0]}: the range of {name} {needs}"
        ) from None
