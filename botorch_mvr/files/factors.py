"""Read a file of factors: a column for each with its levels or range, or a table of ranges."""

import re
import warnings

import pandas as pd

from ..loop import Range
from .candidates import IGNORE, Choices, ParsedCandidates, describe, refuse_lookalikes
from .cells import folded
from .problems import Problems
from .sheet import Sheet
from .summaries import ends_in_statistics, refuse_summaries

_FIELDS = {
    "low": r"min(imum)?|low(er)?|from|start",
    "high": r"max(imum)?|high(er)?|upper|to|end|stop",
    "step": r"step|increment",
    "log": r"log|scale|scaling",
    "unit": r"units?",
}
_NUMBER = r"([+-]?[\d.,]+(?:e[+-]?\d+)?)"
_PLAIN = re.compile(r"(?i)\de[+-]?\d+")  # The sign in 1e-3 is no dash.
_LIKE_A_RANGE = re.compile(r"\d\D{0,4}(?: to |\.\.|-|–)\s*[+-]?\d")
_NO_FACTOR = re.compile(r"column \d+|notes?|comments?|remarks?|description")
_UNNAMED = "but each factor needs a name of its own"
_RANGE = re.compile(rf"{_NUMBER} (?:to|\.\.) {_NUMBER}(?:,? step {_NUMBER})?(,? log)?")


def read_factors(sheet: Sheet, target: str, choices: Choices) -> ParsedCandidates:
    """Return each factor's levels or `Range`."""
    result, problems = ParsedCandidates({}, [], {}), Problems()
    ranges = _table_of_ranges(sheet, result.units)
    columns = (
        {name: sheet.filled(name) for name in sheet.cells.columns} if ranges is None else ranges
    )
    named = sheet.with_cells(pd.DataFrame(columns=list(columns)))
    choices, first = choices.within(named, target), next(iter(columns))
    if re.fullmatch(r"(factor|parameter|variable)s?( name)?", folded(first)) and (
        first not in choices.levels
    ):
        raise ValueError(
            f"{sheet.name} seems to have a row for each factor. Give it the columns factor, min "
            f"and max, or else a column for each factor. If {first} is one, name it with --levels."
        )
    for name, filled in columns.items():
        verdict = "ignored"
        if not (
            name in (*choices.ignore, *choices.outcomes)
            or name == named.find(target)
            or (_NO_FACTOR.fullmatch(folded(name)) and name not in choices.levels)
        ):
            with problems.noted(IGNORE):
                verdict = _read_factor(filled, name, choices, result)
        result.lines.append(f"{name}: {verdict}")
    with problems.noted():
        unnamed = [name for name in sheet.cells.columns if name not in choices.levels]
        refuse_summaries(sheet, unnamed, statistics=ends_in_statistics(sheet))
    problems.refuse()
    return result


def _read_factor(filled: Sheet, name: str, choices: Choices, result: ParsedCandidates) -> str:
    """Add a factor to ``result``, and describe it."""
    cells, as_typed = filled.cells[name], name in choices.levels
    alone = len(cells) == 1 and not as_typed
    if cells.empty:
        raise ValueError(f"{filled.name}: the factor {name} has no levels.")
    if alone and _LIKE_A_RANGE.search(_PLAIN.sub("1", folded(cells.iloc[0]))):
        with warnings.catch_warnings(record=True, action="always") as short:
            factor = result.space[name] = _range(filled, name)
        return (
            f"a number, {folded(cells.iloc[0])}"
            + f"; the steps end at {factor.last:.10g}" * bool(short)
        )
    filled.refuse(
        name,
        cells.str.contains("[,;] ") & alone,
        "which looks like a list. Give each level a row, or use --levels",
    )
    filled.refuse(
        name,
        cells.str.casefold().duplicated() & ~cells.duplicated() & (not as_typed),
        "which differs from another level only in letter case. Respell it, or keep both with "
        "--levels",
    )
    column = result.space[name] = choices.read(filled, name)
    if column.dtype.kind in "if":
        result.units[name] = filled.unit(name)
        if name not in choices.numbers:
            refuse_lookalikes(filled, column.to_frame(name), name, [name])
    return describe(column, result.units.get(name, ""))


def _fields(names: list[str]) -> dict[str, str]:
    """Return the name that stands for each field of a range, if there are both ends."""
    found = {
        field: name
        for name in names
        for field, pattern in _FIELDS.items()
        if re.fullmatch(rf"(?:{pattern})\.?(?:[ _]?(?:bound|limit|value|size))?", folded(name))
    }
    return found if {"low", "high"} <= set(found) else {}


def _table_of_ranges(sheet: Sheet, units: dict[str, str]) -> dict[str, Sheet] | None:
    """Return each factor's range as a cell, if rows or columns are called min and max."""
    cells, first = sheet.cells, sheet.cells.columns[0]
    fields = _fields(cells.columns.tolist())
    if fields and len(fields) < cells.shape[1]:
        first = next(name for name in cells.columns if name not in fields.values())
        rows, table = cells.index, cells.set_index(first)
        sheet.refuse(first, cells[first].map(folded).duplicated() | (cells[first] == ""), _UNNAMED)
    elif (fields := _fields(cells[first].tolist())) and len(fields) == len(cells):
        table = cells.set_index(first).T
        rows = cells.index[[0] * len(table)]
    else:
        return None
    for name in (name for name in table.columns if name not in fields.values()):
        if folded(name) != "type" and not _NO_FACTOR.fullmatch(folded(name)):
            raise ValueError(
                f"{sheet.name}: {name} is no part of a range, which has min, max, step, scale and "
                "unit. For factors with levels, give each factor a column."
            )
    ranges = {}
    for row, name, (_, values) in zip(rows, table.index, table.iterrows(), strict=True):
        low, high, step, log, unit = (values.get(fields.get(field), "") for field in _FIELDS)
        scale = "log" if folded(log) in ("yes", "true", "1") else folded(log)
        scale = "" if scale in ("no", "false", "0", "lin", "linear") else scale
        text = f"{low} to {high}" + f" step {step}" * bool(step) + f" {scale}" * bool(scale)
        cell = sheet.with_cells(pd.DataFrame({name: [text]}, [row], dtype="string"))
        cell.refuse(name, [not _RANGE.fullmatch(folded(text))], "which is no range of two numbers")
        ranges[name], units[name] = cell, unit
    return ranges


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
    low, high, *step = (int(v) if v % 1 == 0 else v for v in sheet.with_cells(cells).numbers(name))
    try:
        return Range(low, high, step=step[0] if step else None, log=bool(match[4]))
    except ValueError as error:
        needs = str(error).partition(") ")[2]
        raise ValueError(
            f"{sheet.name}, row {cells.index[0]}: the range of {name} {needs}"
        ) from None
