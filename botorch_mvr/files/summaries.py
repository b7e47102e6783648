"""Refuse rows of totals and averages, which would pass for runs or candidates."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .cells import folded
from .sheet import Sheet

_TOTALS = r"(?:grand |sub-? ?)?totals?|summe|gesamt"
# These are also levels, as of a pooling layer.
_STATISTICS = r"sum|average|avg|mean|median|std|stdev|std dev|mittelwert"
_LAST = 3


def refuse_summaries(
    sheet: Sheet, names: Iterable[str], *, statistics: bool = True, known: Collection[Any] = ()
) -> None:
    """Refuse such a word in these columns, unless it is a level.

    If the levels are not ``known``, a word that ends the table is taken for none, and nor is a
    lone total or a subtotal.
    """
    pattern = f"(?:{_TOTALS}|{_STATISTICS if statistics else _TOTALS})[:.]?"
    for name in names:
        found = sheet.cells[name].str.fullmatch(pattern, case=False).to_numpy(bool, copy=True)
        if not found.any():
            continue
        words = sheet.cells[name][found].map(folded)
        if known:
            level = words.isin(list(map(folded, known)))
        else:
            total = words.str.match(_TOTALS)
            level = words.isin(words[: found[: max(len(found) - _LAST, 2)].sum()])
            level &= ~total | words.duplicated(keep=False) & ~words.str.startswith("sub")
            level |= ~total & bool(found[:2].any())
        found[found] = ~level
        advice = "" if known else ", or use --levels"
        sheet.refuse(name, found, f"which looks like a summary. Delete that row{advice}")


def ends_in_statistics(sheet: Sheet) -> bool:
    """Tell whether the last row has the sum, mean or median of some column's other numbers."""
    for name in sheet.cells:
        *above, last = sheet.numbers_if_any(name)
        numbers = pd.Series(above, dtype=float).dropna()
        if (
            len(numbers) > 1
            and np.isclose(numbers.agg(["sum", "mean", "median"]), last, 0.01).any()
        ):
            return True
    return False
