"""Find a table's header among titles and remarks, and refuse one that was misread."""

import re
from typing import Any

import pandas as pd

from .cells import HEADER_ROWS, folded

_NUMBER = r"[+−–-]?\d+(?:[.,]\d+)?"


def under_header(name: str, cells: pd.DataFrame, key: str, ragged: bool) -> pd.DataFrame:
    """Return the rows below the first that names ``key``, or else below the first full one."""
    first = _header_row(cells.head(HEADER_ROWS), key, ragged)
    header = cells.loc[first].map(lambda text: " ".join(text.split()))
    body = cells[cells.index > first]
    body = body.loc[:, (header != "") | (body != "").any()]
    body = body[(body != header[body.columns]).any(axis=1)]  # Pasted tables repeat the header.
    names = pd.Series([header[column] or f"column {int(column) + 1}" for column in body.columns])
    numbers = names[names.str.fullmatch(_NUMBER)].tolist()
    twice = names[names.map(folded).duplicated()]
    for wrong, why in (
        (twice.size, f"each column needs a name of its own, but they are {names.tolist()}"),
        (
            len(numbers) in (1, 2) and numbers != ["0", "1"][: len(numbers)],
            f"{names.tolist()} does not look like a header. Give each column a name, and quote "
            f"cells that hold a comma",
        ),
        (
            names.str.contains(r"\S;\S").any(),
            "cells seem to be split at commas and at semicolons; save it as xlsx",
        ),
    ):
        if wrong:
            raise ValueError(f"{name}, row {first}: {why}.")
    if body.empty:
        raise ValueError(f"{name} has no rows below its header.")
    for column in body.columns[1:][header[body.columns[1:]] == ""]:
        spilt = body[column].str.fullmatch(r"\d+%?")
        if cells.attrs.get("delimiter") == "," and spilt.any():
            raise ValueError(
                f"{name}, row {spilt.idxmax()} has more cells than the header. In a file with "
                f"commas between cells, write decimals with a point."
            )
    return body.set_axis(names.tolist(), axis=1)


def _header_row(top: pd.DataFrame, key: str, ragged: bool) -> Any:
    widths = (top != "").astype(bool).sum(axis=1)
    possible = (widths >= min(2, widths.max())) & ~top.iloc[:, 0].str.endswith(":").astype(bool)
    named = possible & top.map(folded).eq(folded(key)).any(axis=1)
    if named.any():
        return named.idxmax()
    if top.shape[1] == 1:
        # Above a column of numbers, the last words are its name.
        words = ~top.iloc[:, 0].map(lambda text: bool(re.match(_NUMBER, text))).astype(bool)
        titled = len(top) > 2 and words.iloc[:2].all() and not words.iloc[2:].any()
        return top.index[int(titled and top.index[1] > top.index[0] + 1)]
    # The first column's name is often left out, as by pandas.
    widths += (top.iloc[:, 0] == "").astype(bool)
    return (
        possible & (widths >= (widths.shift(-1).fillna(0) - 1 if ragged else widths.mode().max()))
    ).idxmax()
