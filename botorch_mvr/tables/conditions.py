"""Compare the conditions on a plate that comes back with those that its runs asked for."""

from collections.abc import Callable, Hashable
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..loop import View
from ..space.factors import Factor
from .encoding import Encoding, folded

_SAME = 1e-6  # Relatively; float32 and spreadsheets keep more digits than this.
_ROUNDED = 0.03  # A number further off than this was changed, however few digits it has.


class ChangedConditionsError(ValueError):
    """Rows of a plate are not the runs that their ids stand for.

    Attributes:
        changed: For each row with a result, and each column that was compared, whether it differs.
    """

    changed: pd.DataFrame


def changed_cells(
    plate: pd.DataFrame, asked: pd.DataFrame, encoding: Encoding, view: View
) -> pd.DataFrame:
    """Tell which of the plate's factors, and candidate numbers, differ from those ``asked``.

    An empty cell differs from nothing. Nor does the number of a candidate whose factors all agree.
    """
    changed, factors = {}, cache(view.factors)
    for position, name in enumerate(encoding.columns):
        if name in plate.columns and name in encoding.levels:
            changed[name] = _other_level(plate[name], asked[name], encoding.levels[name])
        elif name in plate.columns:
            changed[name] = _other_number(plate[name], asked[name], position, factors)
    if "candidate" in plate.columns and len(changed) < len(encoding.columns):
        seen = pd.to_numeric(plate["candidate"], errors="coerce").to_numpy(float, na_value=np.nan)
        changed["candidate"] = ~np.isnan(seen) & (seen != asked["candidate"].to_numpy())
    return pd.DataFrame(changed, index=plate.index, dtype=bool)


def conditions_as_run(
    plate: pd.DataFrame, asked: pd.DataFrame, changed: pd.DataFrame
) -> pd.DataFrame:
    """Return the conditions that were asked for, but for the cells that were changed."""
    actual = asked.astype(object).set_axis(plate.index)
    name: Hashable
    for name, differs in changed.items():
        actual[name] = plate[name].astype(object).where(differs.to_numpy(), actual[name])
    return actual


def _texts(cells: Any) -> pd.Series:
    return pd.Series(["" if pd.isna(cell) else folded(cell) for cell in cells], dtype="string")


def _other_level(cells: pd.Series, wanted: pd.Series, levels: list[Any]) -> NDArray[np.bool_]:
    if list(map(str, cells)) == list(map(str, wanted)):
        return np.zeros(len(cells), bool)
    seen, expected, known = _texts(cells), _texts(wanted), _texts(levels)
    # A spreadsheet turns some labels into dates or numbers, or loses their accents.
    fragile = expected.str.contains(r"[^ -~]|^[=+@-]") & seen.str.contains(r"[^ -~]|[?#]") | (
        expected.str.contains(r"\d") & seen.str.match(r"[\d#]")
    )
    ours, theirs = (pd.to_numeric(t, errors="coerce").astype(float) for t in (seen, expected))
    other = (seen != expected) & (seen != "") & (seen.isin(known) | ~fragile)
    exact = set(map(str, levels))  # Co and CO are the same when folded.
    swapped = [
        a != b and a in exact for a, b in zip(map(str, cells), map(str, wanted), strict=True)
    ]
    return np.asarray((other | np.array(swapped, bool)) & (ours != theirs), bool)


def _other_number(
    cells: pd.Series, asked: pd.Series, position: int, factors: Callable[[], list[Factor]]
) -> NDArray[np.bool_]:
    """Tell which numbers differ by more than rounding, or are another value of their factor."""
    seen = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    wanted = asked.to_numpy(float)
    if (changed := ~np.isclose(seen, wanted, _SAME, 0)).any():
        changed &= (_texts(cells) != "").to_numpy(bool)
    near = np.flatnonzero(changed & (np.abs(seen - wanted) <= _ROUNDED * np.abs(wanted)))
    if len(near):
        last = [Decimal(str(x)).normalize().as_tuple().exponent for x in seen[near]]
        rounded = np.abs(seen - wanted)[near] <= 0.5001 * 10.0 ** np.minimum(last, 0)
        factor = factors()[position]
        listed = (factor.count < np.inf) & np.isclose(
            factor.nearest(seen[near]), seen[near], 1e-9, 0
        )
        changed[near] = listed | ~rounded
    return np.asarray(changed)
