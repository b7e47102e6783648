"""Read the results out of a plate."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..numerics.picks import Floats
from ..runs.censoring import parsed, written
from ..runs.plausibility import Mask
from ..runs.results import FAILED
from ..runs.table import RunTable, differ

PENDING = ("", "pending", "-", "\N{EN DASH}", "\N{EM DASH}")
"""What a cell holds while its run has no result."""

ADVICE = (
    'Write a number, a limit such as "<0.1" or ">99", or "n.d." for not detected. Leave it empty '
    f'if the run is pending, and write "{FAILED}" only if it gave no reading at all'
)


def one_column(plate: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the column of this name."""
    if sum(column == name for column in plate.columns) != 1:
        raise ValueError(f"The plate needs one column {name!r}; it has {list(plate)}.")
    return plate[name]


def outcomes(cells: pd.Series, places: Any) -> tuple[NDArray[np.bool_], NDArray[np.object_]]:
    """Return which cells are filled in, and each one's number or limit; NaN if there is none."""
    words = cells.astype("string").str.strip().str.lower().fillna("")
    values = cells.where(~words.isin([*PENDING, FAILED])).to_numpy(object, na_value=np.nan)
    readings = np.empty(len(values), object)
    for i, (place, cell) in enumerate(zip(places, values, strict=True)):
        try:
            value, code = parsed(cell)
            if isinstance(cell, str) and np.isnan(value):
                raise ValueError  # The text "nan" could mean pending or failed.
        except (TypeError, ValueError):
            raise ValueError(
                f"{place}: {cells.name} is {cell!r}, not a number. {ADVICE}."
            ) from None
        readings[i] = written(value, code)
    return ~words.isin(PENDING).to_numpy(bool), readings


Noise = Hashable | Mapping[Hashable, Hashable] | None
"""The column of standard deviations; with several outcomes, one for each of some."""


def noise_columns(sd: Noise, names: Sequence[Hashable]) -> list[Hashable | None]:
    """Return each outcome's column of standard deviations, if it has one."""
    if isinstance(sd, Mapping):
        for name in (name for name in sd if name not in names):
            raise ValueError(f"sd names {name!r}, which is no outcome that is measured.")
        return list(map(sd.get, names))
    if sd is not None and len(names) > 1:
        raise ValueError(
            f"Say which outcome {sd!r} is the noise of, as in {{{names[0]!r}: {sd!r}}}."
        )
    return [sd] * len(names)


def results_in(
    plate: pd.DataFrame, names: Sequence[Hashable], sd: Noise, places: Any
) -> tuple[NDArray[np.bool_], NDArray[np.object_], Floats]:
    """Return which rows say something, and their ``n x t`` readings and noise variances."""
    columns = [_with_limits(plate, name, len(names)) for name in names]
    filled, cells = map(np.column_stack, zip(*(outcomes(c, places) for c in columns), strict=True))
    cells[filled & pd.isna(cells)] = FAILED
    noise = np.column_stack([_variances(plate, each, places) for each in noise_columns(sd, names)])
    rows = np.asarray(filled.any(1))
    return rows, cells[rows], noise[rows]


def limits_column(name: Hashable, outcomes: int) -> str:
    """Return the history's column for the text of an outcome's censored readings."""
    return "censored" if outcomes == 1 else f"{name}_censored"


def _with_limits(plate: pd.DataFrame, name: Hashable, outcomes: int) -> pd.Series:
    """Return an outcome's cells; those of a history that are unchanged get their signs back."""
    cells = one_column(plate, name)
    if list(plate.columns).count(title := limits_column(name, outcomes)) != 1:
        return cells

    def restored(cell: Any, text: Any) -> Any:
        with suppress(TypeError, ValueError):
            value, code = parsed(text)
            return text if code and parsed(cell) == (value, 0) else cell
        return cell

    return pd.Series(list(map(restored, cells, plate[title])), cells.index, object, name)


def news(old: RunTable, new: RunTable) -> list[Mask]:
    """Tell which runs have a new value, which have only a new failure, and which a correction."""
    fresh, valued = new.told & ~old.told, ~np.isnan(new.values)
    mended = old.told & (differ(old.values, new.values) | (old.censoring != new.censoring))
    measured, failed, changed = (
        np.asarray(cells.reshape(-1, old.outcomes).any(1))
        for cells in (fresh & valued, fresh, mended)
    )
    return [measured & ~changed, failed & ~measured & ~changed, changed]


def _variances(plate: pd.DataFrame, sd: Hashable | None, places: Any) -> Floats:
    """Return the noise variance of each row from a column of standard deviations, or NaN."""
    if sd is None:
        return np.full(len(plate), np.nan)
    readings = outcomes(one_column(plate, sd), places)[1]
    for place, cell in zip(places, readings, strict=True):
        if isinstance(cell, str):
            raise ValueError(f"{place}: {sd} is {cell!r}, but must be a number or empty.")
    values: Floats = readings.astype(float)
    return values * np.abs(values)  # A negative one stays so, and is refused.
