"""Find a table's header among titles and remarks, and refuse one that may have been misread."""

from typing import Any

import numpy as np
import pandas as pd

from ..tables.outcomes import FAILED, PENDING
from .cells import HEADER_ROWS, folded

_NUMBER = r"[+−–-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?(?: ?%)?"
_SERIES = 8  # So many rising numbers are names, as wavelengths are.
_DESIGNED = 8  # In so many rows, levels that all repeat are no accident.


def under_header(
    name: str, cells: pd.DataFrame, key: str, ragged: bool, commas: bool
) -> tuple[int, pd.DataFrame]:
    """Return the header's row number, and the rows below it with its names as their columns.

    Args:
        name: The file's name, for messages.
        cells: Its rows.
        key: A name that the header may hold.
        ragged: Each column has its own length.
        commas: The cells were split at commas.
    """
    first = _header_row(cells.head(HEADER_ROWS), key, ragged)
    header = cells.loc[first].map(lambda text: " ".join(text.split()))
    body = cells[cells.index > first]
    body = body.loc[:, (header != "") | (body != "").any()]
    header = header[body.columns]
    body = body[(body != header).any(axis=1)]  # Pasted tables repeat the header.
    names = pd.Series([text or f"column {column + 1}" for column, text in header.items()])
    for wrong, why in (
        (
            _is_data(names, body.head(HEADER_ROWS * 20)),
            f"{names.tolist()} does not look like a header. Give each column a name, and quote "
            f"cells that hold a comma",
        ),
        (
            names.map(folded).duplicated().any(),
            f"each column needs a name of its own, but they are {names.tolist()}",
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
    if (not ragged or folded(key) in set(names.map(folded))) and _starts_with_a_header(body):
        raise ValueError(
            f"{name}, rows {first} and {body.index[0]} both look like a header. Keep one row of "
            'names, with any units in them, as in "T (°C)".'
        )
    for column in body.columns[1:][header.iloc[1:] == ""]:
        spilt = body[column].str.fullmatch(r"\d+%?")
        beyond = (header.loc[column:] == "").all() and body[column].str.fullmatch(_NUMBER).all()
        if beyond and not (commas and spilt.all()):
            raise ValueError(
                f"{name}, row {first} is taken for the header, but has no name for the numbers in "
                f"column {column + 1}."
            )
        if commas and spilt.any():
            raise ValueError(
                f"{name}, row {spilt.idxmax()} has more cells than the header. In a file with "
                f"commas between cells, write decimals with a point."
            )
    return first, body.set_axis(names.tolist(), axis=1)


def _kinds(cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Tell which cells are numbers, and which are words other than those for a missing result."""
    flat = pd.Series(cells.to_numpy(object).ravel(), dtype="string")
    numbers = flat.str.fullmatch(_NUMBER).to_numpy(bool)
    words = ~numbers & ~flat.str.casefold().isin([FAILED, *PENDING]).to_numpy(bool)
    return numbers.reshape(cells.shape), words.reshape(cells.shape)


def _header_row(top: pd.DataFrame, key: str, ragged: bool) -> Any:
    """Return the first row that is as wide as the table, unless ``key`` is sure to mark another."""
    (numbers, words), filled = _kinds(top), (top != "").to_numpy(bool)
    is_key, widths = top.map(folded).eq(folded(key)).to_numpy(bool) & filled, filled.sum(1)
    if top.shape[1] == 1 and not is_key.any():
        # Above a column of numbers, the last words are its name.
        starts = top.iloc[:, 0].str.match(_NUMBER).to_numpy(bool)
        titled = len(top) > 2 and not starts[:2].any() and starts[2:].all()
        return top.index[int(titled and top.index[1] > top.index[0] + 1)]
    possible = (widths >= min(2, widths.max())) & ~top.iloc[:, 0].str.endswith(":").to_numpy(bool)
    widths += ~filled[:, 0]  # The first column's name is often left out, as by pandas.
    usual = np.append(widths[1:], 0) - 1 if ragged else pd.Series(widths).mode().max()
    wide = possible & (widths >= usual)
    first, is_data = int(wide.argmax()), wide & numbers.any(1)
    for row in np.flatnonzero(possible & is_key.any(1) & ~numbers.any(1))[::-1]:
        # Above the first full row it is the header only if that row is data. Below it, it is so
        # only if results follow under the key, and no more than one title may have a number.
        below = slice(row + 1, None), is_key[row].argmax()
        heads = words[below].sum() <= numbers[below].sum() // 2 and row + 1 < len(top)
        later = heads and is_data[:row].sum() <= (top.index[row] > top.index[row - 1] + 1)
        repeats = (top.iloc[:row] == top.iloc[row]).all(axis=1).any()
        if row == first or (is_data[first] if row < first else later and not repeats):
            return top.index[row]
    return top.index[first]


def _is_data(names: pd.Series, body: pd.DataFrame) -> bool:
    """Tell whether would-be names are numbers in no order, or mostly recur in their columns."""
    numbers = names[names.str.fullmatch(_NUMBER)]
    values = pd.to_numeric(numbers, errors="coerce").to_numpy(float)
    counted = (values == np.arange(len(values)) + (values[:1] == 1) * (len(values) > 2)).all()
    if not counted and not (len(values) >= _SERIES and (np.diff(values) > 0).all()):
        return True
    recur = (body.to_numpy(object) == names.to_numpy(object)).any(0)
    recur[numbers.index[2:]] = False  # Numbered columns may well hold their own number.
    return bool(recur.sum() >= max(2, len(names) / 2))


def _starts_with_a_header(body: pd.DataFrame) -> bool:
    """Tell whether the first row is words that never recur, above numbers or repeated levels."""
    numbers, words = _kinds(body.head(HEADER_ROWS))
    if min(body.shape) < 2 or numbers[0].any() or words[0].sum() < 2:
        return False
    if ((body.iloc[1:] == body.iloc[0]) & (body.iloc[0] != "")).any(axis=None):
        return False
    if (numeric := numbers[1:].any(0) & ~words[1:].any(0)).any():
        return bool(words[0, numeric].all())
    rest = body.iloc[1:]
    return len(rest) >= _DESIGNED and all(c.duplicated(keep=False).all() for _, c in rest.items())
